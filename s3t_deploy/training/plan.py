"""A training run's settings: the `train_args` of a config, and the recipes that ship."""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.files import PathLike

RECIPES = Path(__file__).with_name("recipes")
Share = Annotated[float, Field(ge=0, lt=1)]


class Plan(BaseModel):
    """The optimiser's defaults are the paper's appendix B."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    epochs: int = Field(250, ge=1, le=100_000)
    batch_size: int = Field(64, ge=2)  # over all processes together
    learning_rate: float = Field(0.01, gt=0)
    final_learning_rate: float = Field(1e-5, ge=0)
    warm_up_epochs: int = Field(10, ge=0)
    weight_decay: float = Field(5e-4, ge=0)
    betas: tuple[Share, Share] = (0.9, 0.999)
    muon: bool = False  # for the blocks' weight matrices, with the first of `betas` as its momentum
    max_grad_norm: float | None = Field(None, gt=0)
    detach_reset: bool = True  # cut the gradient through a LIF's reset; the authors keep it
    initial_values: Literal["pytorch", "authors"] = "pytorch"
    bfloat16: bool = False  # for the blocks' activations, on a CPU that multiplies them natively
    # The paper scores the running sum of logits at every frame. Scoring the clip's mean logit alone gives up
    # some accuracy early in a clip for more at its end.
    loss_at: Literal["every-frame", "last-frame"] = "every-frame"
    label_smoothing: float = Field(0, ge=0, lt=1)
    residual_bias: float = 0  # the first bias of each residual branch's last batch norm
    topology_spread: float = Field(0, ge=0)  # of LSTR's learned topology at the start; 0 leaves the initial values
    # So that channels start out different: the longest time constant of an S3 memory, and the largest gain of the
    # embedding. Both are spread evenly in their logarithm, from 1. None leaves the initial values.
    memory_frames: float | None = Field(None, ge=1, le=100)
    embedding_gain: float | None = Field(None, ge=1, le=100)
    firing_penalty: float = Field(0, ge=0)
    rotation_degrees: tuple[float, float, float] = (0, 0, 0)  # the most about x, y and z
    scale: float = Field(0, ge=0, lt=1)  # the most by which each axis shrinks or grows
    trim: float = Field(0, ge=0, lt=0.5)  # the largest share cut from each end
    pause: float = Field(0, ge=0, le=1)  # or the largest share added to each end, for which the pose stands still
    mirror: bool = False  # only where left and right make no difference to a class
    jitter: float = Field(0, ge=0)  # noise on each coordinate, in metres
    joint_shift: float = Field(0, ge=0)  # how far trackers differ on where the face is, in metres; other joints a third
    time_warp: float = Field(0, ge=0, le=2)  # the log of the most by which a third of a clip is sped up or slowed
    holdout: Share = 0  # of the subjects or clips, which are kept out of training to be scored
    held_out_subjects: tuple[str, ...] = ()  # in place of that share
    average: Share = 0  # that a running mean of the weights keeps a step; that mean is saved
    # For --continuous:
    steps_an_epoch: int | None = Field(50, ge=1)  # None takes it from the minutes of data
    speed: float = Field(0.35, ge=0, le=2)  # the log of the most by which an action is sped up or slowed
    amplitude: Share = 0  # the most by which the limbs' movements shrink or grow
    recorded_share: float = Field(0.5, ge=0, le=1)  # of stretches that are taken from recordings as they are
    tracker_faults: float = Field(0, ge=0, le=1)  # the share of a 2-D model's examples that get a tracker's faults
    # The share of the epochs after which the detector is fitted on the `holdout`, which is then learnt from too.
    held_out_until: float = Field(1, gt=0, le=1)
    fit_detector: bool = True  # its onset_above and tell_share, on the held-out data
    weight_bits: int | None = Field(None, ge=2, le=8)  # fine-tune with the exporter's quantiser in the loop
    target: str = "loihi2"  # whose ranges that quantiser keeps
    seed: int = Field(0, ge=0, lt=2**32)

    def rate(self, epoch: float) -> float:
        """Linear warm-up, then a cosine."""
        warm_up = min(self.warm_up_epochs, self.epochs / 5)
        if epoch < warm_up:
            return self.learning_rate * epoch / warm_up
        remaining = (1 + math.cos(math.pi * (epoch - warm_up) / (self.epochs - warm_up))) / 2
        return self.final_learning_rate + (self.learning_rate - self.final_learning_rate) * remaining


def find_config(name: PathLike) -> Path:
    shipped = {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}
    if Path(name).is_file():
        return Path(name)
    if str(name) not in shipped:
        raise DeployError(f"{name} is no file and no recipe. Give a YAML config, or one of {listing(shipped, 30)}.")
    return shipped[str(name)]
