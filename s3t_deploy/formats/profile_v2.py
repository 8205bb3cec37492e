"""Format 2 of a hardware profile. It only adds values, so a user's file of format 1 is one of format 2."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from s3t_deploy.formats import profile_v1 as v1
from s3t_deploy.formats.profile_v1 import Fact

_LOIHI2_RESET = {"value": True, "mark": "published", "source": "logs"}


class Capabilities(v1.Capabilities):
    reset_interval: Fact[Literal["any", "power-of-two"]]  # in steps, of the periodic reset

    @model_validator(mode="before")
    @classmethod
    def _as_in_format_1(cls, given: Any) -> Any:
        """A profile that has Loihi 2's periodic reset gets Loihi 2's limit on it."""
        if not isinstance(given, dict):
            return given
        reset = given.get("periodic_reset")
        is_loihi2 = isinstance(reset, dict) and _LOIHI2_RESET.items() <= reset.items()
        assumed = {"value": "any", "mark": "assumed", "source": "the profile states no limit"}
        return {"reset_interval": _LOIHI2_RESET | {"value": "power-of-two"} if is_loihi2 else assumed} | given


class Arithmetic(v1.Arithmetic):
    # Of a programmable neuron; without it, that of the stock one.
    programmed_accumulator_bits: Fact[Annotated[int, Field(strict=True, ge=10, le=24)]] | None = None


class ProfileV2(v1.ProfileV1):
    arithmetic: Arithmetic
    capabilities: Capabilities

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle cannot name the generic classes of the facts, so a profile travels as JSON."""
        return type(self).model_validate_json, (self.model_dump_json(),)


def upgrade(profile: v1.ProfileV1) -> ProfileV2:
    return ProfileV2.model_validate(profile.model_dump())
