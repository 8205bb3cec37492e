"""What a hardware profile holds. Every value comes with its source and a mark of how well it is known."""

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool

T = TypeVar("T")
Mark = Literal["published", "second-hand", "derived", "assumed"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Fact(Section, Generic[T]):
    value: T
    mark: Mark
    source: str = Field(min_length=1)  # a key of the profile's `sources`, or the reason for an assumption
    note: str = ""


class Capabilities(Section):
    graded_spikes: Fact[StrictBool]


class Arithmetic(Section):
    """The upper bounds are those of Lava's LIF model, whose rule every engine follows."""

    weight_bits: Fact[Annotated[int, Field(strict=True, ge=2, le=8)]]
    accumulator_bits: Fact[Annotated[int, Field(strict=True, ge=10, le=16)]]
    threshold_bits: Fact[Annotated[int, Field(strict=True, ge=6, le=17)]]
    bias_mantissa_bits: Fact[Annotated[int, Field(strict=True, ge=6, le=13)]]
    bias_exponent_max: Fact[Annotated[int, Field(strict=True, ge=0, le=7)]]
    max_delay_steps: Fact[Annotated[int, Field(strict=True, ge=0, le=63)]]


class Profile(Section):
    name: str = Field(min_length=1, max_length=60)
    description: str = ""
    sources: dict[str, str] = Field(default_factory=dict)
    capabilities: Capabilities
    arithmetic: Arithmetic
