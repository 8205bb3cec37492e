"""Format 2 of a bundle's manifest.json: everything about a bundle that NIR and ONNX cannot hold."""

import hashlib
import json
from typing import Annotated, Literal

from pydantic import Field, PositiveInt, model_validator

from s3t_deploy.formats import bundle_v1 as v1
from s3t_deploy.formats import profile_v2
from s3t_deploy.formats.bundle_v1 import ChipStage, Origin
from s3t_deploy.formats.profile_v2 import ProfileV2
from s3t_deploy.formats.record import Record
from s3t_deploy.formats.skeleton import MAX_JOINTS, SkeletonV1

Axes = Annotated[list[PositiveInt], Field(min_length=1, max_length=4)]  # channels, then space


class Live(Record):
    """Of a model that is never reset. Its last class is idle."""

    fps: float = Field(default=15, ge=1, le=1000)  # of the training data, and so of a camera whose rate is not given
    steps_a_second: float = Field(default=5, ge=0.1, le=1000)
    origin_steps: float = Field(default=4, gt=0)  # the time constant of the running mean that poses are centred on
    evidence_keep: float = Field(default=0.9, ge=0, lt=1)  # of the classes' evidence a step, during an action
    idle_keep: float = Field(default=0.5, ge=0, lt=1)
    tell_at: float = Field(default=0.65, gt=0, le=1)  # the share of the evidence at which an action is told


class Recipe(Record):
    revision: Literal["current", "first", "skateformer"] = "current"
    joints: int = Field(ge=2, le=MAX_JOINTS)
    persons: Literal[1, 2]
    window: int = Field(default=16, ge=1, le=1024)  # of a live model, the steps of a training example
    bone: bool = False
    vel: bool = False
    crop: float = Field(default=0.95, gt=0, le=1)  # the share of a clip that the first revision keeps, and SkateFormer
    absent_person: Literal["zeros", "copy"] = "zeros"
    skeleton: SkeletonV1 | None = None  # None is NW-UCLA's for 20 joints, and NTU's for 25
    live: Live | None = None

    @model_validator(mode="after")
    def _has_a_skeleton(self) -> "Recipe":
        if self.joints not in ((len(self.skeleton.joints),) if self.skeleton else (20, 25)):
            raise ValueError(f"no skeleton of {self.joints} joints is named")
        return self


class Conventions(Record):
    """What a NIR file does not say."""

    framework: Literal["snntorch", "norse", "sinabs", "spikingjelly", "rockpool"] | None = None
    dt: float | None = Field(default=None, gt=0)
    reset: Literal["zero", "subtract"] | None = None
    reset_delay: bool | None = None


class Port(Record):
    name: str  # of a NIR node
    signal: str
    shape: list[PositiveInt]  # as the NIR graph has it


class NirSource(Record):
    """How a NIR graph was read."""

    conventions: Conventions
    assumed: list[str]
    inputs: list[Port]
    outputs: list[Port]
    layers: list[Port]
    folded: dict[str, list[str]]  # for each linear node, the populations whose synapses hold it


class Optimised(Record):
    """All that it takes to find the mapping again."""

    objective: Literal["cores", "latency", "power"]
    cores: PositiveInt | None = None  # over which it is spread
    rates: dict[str, list[Annotated[float, Field(ge=0, le=1)]]] = Field(default_factory=dict)  # by signal and position


class Input(Record):
    name: str
    shape: Axes
    values: Literal["spikes", "current", "real"]
    peak: int = Field(default=1, ge=1, lt=2**15)
    pulse: Literal["start", "always"] | None = None


class Program(Record):
    inputs: list[Input] = Field(min_length=1)
    outputs: list[str] = Field(min_length=1)
    layers: list[str]  # the model's own, as against gates
    copies: int = Field(ge=1, le=2)
    reset: PositiveInt | None  # frames; None is never


class HostStage(Record):
    place: Literal["host"] = "host"
    file: str = Field(pattern=r"^host/[\w.-]+\.onnx$")
    sha256: str
    inputs: list[str] = Field(min_length=1)
    output: str
    kind: Literal["embedding", "s3-engine", "lif", "head", "whole-model"]
    shape: Axes
    limit: int | None  # of the current that it sends, if it sends one


class HostNeurons(Record):
    place: Literal["host-neurons"] = "host-neurons"
    file: str = Field(pattern=r"^host/[\w.-]+\.nir$")
    sha256: str
    populations: dict[str, str]  # in the order in which they run, each with the reason why it is not on the chip


class Manifest(Record):
    format: Literal["s3t-bundle"] = "s3t-bundle"
    format_version: Literal[1, 2] = 2  # in which it is stored
    written_by: str
    origin: Origin
    recipe: Recipe | None = None  # of a model that takes skeletons
    network: NirSource | None = None  # of any other
    input_rms: float = Field(default=0, ge=0)  # of the preprocessed training clips, from the input batch norm
    class_names: list[str]
    program: Program
    profile: ProfileV2 | None  # None for a bundle with no chip part
    macs: int | None = Field(None, ge=0)  # a clip, of such a bundle
    persons_run: Literal["side-by-side", "in-turn"] = "side-by-side"
    partition: Literal["paper", "on-chip"] = "paper"
    optimised: Optimised | None = None
    calibration_clips: int = Field(0, ge=0)
    pruned_routing: float = Field(0, ge=0, lt=1)  # the share of LSTR's entries that was dropped
    also_written: list[str] = Field(default_factory=list)  # files for other tools; running the bundle reads none
    dt: float = 1e-4  # seconds a step, as the NIR files count them
    rounding: Literal["lava-bit-accurate"] = "lava-bit-accurate"
    scales: dict[str, float] = Field(default_factory=dict)  # for each layer, the integer input units in 1.0
    stages: list[Annotated[ChipStage | HostStage | HostNeurons, Field(discriminator="place")]]
    seal: str = ""

    @model_validator(mode="after")
    def _says_what_it_takes(self) -> "Manifest":
        if (self.recipe is None) == (self.network is None):
            raise ValueError("recipe: Field required, or else network")
        return self

    def expected_seal(self) -> str:
        """A hash of what decides the scores and lies in no other file. Class names may be edited."""
        content = self.model_dump(mode="json", include={"recipe", "network", "program"})
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def sealed(self) -> "Manifest":
        return self.model_copy(update={"seal": self.expected_seal()})


def upgrade(old: v1.Manifest | v1.HostManifest) -> Manifest:
    """Format 1 held an S3T-Former or a SkateFormer, so its recipe implies its program."""
    recipe, fields = old.recipe, old.model_dump(exclude={"target", "file", "sha256"})
    program = {"outputs": ["head"], "copies": recipe.persons, "reset": recipe.window}
    if isinstance(old, v1.HostManifest):
        inputs = [Input(name="skeleton", shape=[4, recipe.joints], values="real")]
        stage = {"file": old.file, "sha256": old.sha256, "inputs": ["skeleton"], "output": "head", "limit": None}
        whole = stage | {"place": "host", "kind": "whole-model", "shape": [len(old.class_names)]}
        fields |= {"profile": None, "stages": [whole], "program": program | {"inputs": inputs, "layers": []}}
        return Manifest.model_validate(fields).sealed()
    inputs = [
        Input(name="skeleton", shape=[3, recipe.joints], values="real"),
        Input(name="start", shape=[1, recipe.joints], values="spikes", pulse="start"),
    ]
    for stage in (stage for stage in fields["stages"] if stage["place"] == "host"):
        stage["shape"] = [stage.pop("channels"), *[recipe.joints] * (stage["kind"] != "head")]
    fields |= {
        "profile": profile_v2.upgrade(old.profile),
        "program": program | {"inputs": inputs, "layers": [*old.scales]},
    }
    return Manifest.model_validate(fields).sealed()
