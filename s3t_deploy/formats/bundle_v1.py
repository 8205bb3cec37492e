"""Format 1 of a bundle's manifest.json."""

from typing import Annotated, Literal

from pydantic import Field

from s3t_deploy.formats.profile_v1 import ProfileV1
from s3t_deploy.formats.record import Record


class Recipe(Record):
    revision: Literal["current", "first", "skateformer"] = "current"
    joints: Literal[20, 25]
    persons: Literal[1, 2]
    window: int = Field(16, ge=1, le=1024)
    bone: bool = False
    vel: bool = False
    crop: float = Field(0.95, gt=0, le=1)
    absent_person: Literal["zeros", "copy"] = "zeros"


class ChipStage(Record):
    place: Literal["chip"] = "chip"
    file: str = Field(pattern=r"^chip/[\w.-]+\.nir$")
    sha256: str
    inputs: list[str]
    outputs: list[str]
    populations: list[str]  # in the order in which they run


class HostStage(Record):
    place: Literal["host"] = "host"
    file: str = Field(pattern=r"^host/[\w.-]+\.onnx$")
    sha256: str
    inputs: list[str] = Field(min_length=1)
    output: str
    kind: Literal["embedding", "s3-engine", "lif", "head"]
    channels: int = Field(ge=1)
    limit: int | None  # of the current that it sends, if it sends one


class Origin(Record):
    """The checkpoint that a bundle was made from."""

    checkpoint: str
    weights_sha256: str
    parameters: int
    settings: dict[str, str | bool | int | float]


class _Common(Record):
    format: Literal["s3t-bundle"] = "s3t-bundle"
    format_version: Literal[1] = 1
    written_by: str
    origin: Origin
    recipe: Recipe  # its window is also the reset interval, and its persons share the chip's weights
    input_rms: float = Field(ge=0)  # of the preprocessed training clips, from the input batch norm
    class_names: list[str]


class HostManifest(_Common):
    """Of a bundle with no chip part."""

    target: Literal["cpu"] = "cpu"
    file: Literal["host/model.onnx"] = "host/model.onnx"
    sha256: str
    macs: int = Field(ge=0)  # multiply-accumulates a clip


class Manifest(_Common):
    profile: ProfileV1
    persons_run: Literal["side-by-side", "in-turn"]
    partition: Literal["paper", "on-chip"] = "paper"
    calibration_clips: int = Field(0, ge=0)
    pruned_routing: float = Field(0, ge=0, lt=1)  # the share of LSTR's entries that was dropped
    also_written: list[str] = Field(default_factory=list)  # files for other tools; running the bundle reads none
    dt: float  # seconds a step, as the NIR files count them
    rounding: Literal["lava-bit-accurate"] = "lava-bit-accurate"
    scales: dict[str, float]  # for each LIF layer, the integer input units in 1.0 of the model
    stages: list[Annotated[ChipStage | HostStage, Field(discriminator="place")]]
