"""A hardware profile at work. Its fields are those of the newest stored format."""

from collections.abc import Iterator
from typing import Any

from s3t_deploy.formats.profile_v1 import Fact
from s3t_deploy.formats.profile_v2 import ProfileV2


class Profile(ProfileV2):
    def facts(self) -> Iterator[tuple[str, Fact[Any]]]:
        for section in ("capabilities", "arithmetic", "core", "chip", "boards", "costs"):
            for name, fact in dict(getattr(self, section)).items():
                if fact is not None:
                    yield f"{section}.{name}", fact

    def lacks(self, *capabilities: str) -> str:
        """In words, those of the capabilities that the target does not have."""
        return " and ".join(c.replace("_", " ") for c in capabilities if not getattr(self.capabilities, c).value)

    def accumulator_bits(self, programmed: bool) -> int:
        wide = self.arithmetic.programmed_accumulator_bits
        return (wide if wide and programmed else self.arithmetic.accumulator_bits).value

    def reset_steps(self, steps: int) -> int:
        """The shortest interval between resets that holds so many steps."""
        limited = self.capabilities.periodic_reset.value and self.capabilities.reset_interval.value == "power-of-two"
        return 1 << (steps - 1).bit_length() if limited else steps
