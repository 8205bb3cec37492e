"""Format 1 of a skeleton: a file of its own, and a part of configs and manifests."""

from typing import Literal

from pydantic import Field, model_validator

from s3t_deploy.formats.record import Record

MAX_JOINTS = 256


class SkeletonV1(Record):
    name: str = Field(min_length=1, max_length=60)
    joints: tuple[str, ...] = Field(min_length=2, max_length=MAX_JOINTS)
    bones: tuple[tuple[str, str], ...] = Field(default=(), max_length=8 * MAX_JOINTS)  # (child, parent)
    sides: tuple[tuple[str, str], ...] = ()  # (left, right)
    dimensions: Literal[2, 3] = 3
    # As its files have them. A model always takes metres with y up or, in 2-D, any scale.
    axes: str = "x,y,z"
    unit: Literal["m", "cm", "mm", "image"] = "m"

    @model_validator(mode="after")
    def _names_are_known(self) -> "SkeletonV1":
        if len(set(self.joints)) < len(self.joints):
            raise ValueError(f"the joint {max(self.joints, key=self.joints.count)} is listed twice")
        if unknown := {name for pair in (*self.bones, *self.sides) for name in pair} - set(self.joints):
            raise ValueError(f"bones or sides name {min(unknown)}, which is not among the joints")
        return self
