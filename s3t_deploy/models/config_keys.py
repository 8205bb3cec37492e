"""The keys of the authors' configs, for telling a slip from a key that does not concern us."""

import difflib
from collections.abc import Collection, Iterable
from pathlib import Path

from s3t_deploy.errors import DeployError, warn

SECTIONS = ("model_args", "test_feeder_args", "train_args", "data_args", "live_args")
# Top-level keys of both models' authors, with their names in train_args.
TRAINING = {
    "num_epoch": "epochs",
    "batch_size": "batch_size",
    "base_lr": "learning_rate",
    "min_lr": "final_learning_rate",
    "warmup_epochs": "warm_up_epochs",
    "warm_up_epoch": "warm_up_epochs",
    "weight_decay": "weight_decay",
    "betas": "betas",
    "max_grad_norm": "max_grad_norm",
    "grad_max": "max_grad_norm",
    "seed": "seed",
}
TOP_LEVEL = (*SECTIONS, *TRAINING, "_base_")
FEEDER = ("window_size", "bone", "vel", "p_interval", "absent_person", "data_type", "partition", "uniform")
# fmt: off
TOP_LEVEL_UNUSED = (
    "model", "feeder", "train_feeder_args", "test_batch_size", "eval_interval", "save_interval", "device",
    "num_worker", "pin_memory", "use_amp", "optimizer", "optimizer_args", "use_cosine_annealing", "step",
    "lr_decay_rate", "work_dir", "phase", "lr_scheduler", "warmup_lr", "warmup_prefix", "nesterov", "grad_clip",
    "loss_type", "weights", "save_epoch", "start_epoch",
)
# Paths, loading, and augmentation, which is off at test time.
FEEDER_UNUSED = (
    "data_path", "label_path", "split", "use_mmap", "debug", "repeat", "thres", "normalization", "random_choose",
    "random_shift", "random_move", "random_rot", "random_noise", "noise_std", "random_scale", "scale_range",
    "random_mask", "mask_ratio", "temporal_warp", "warp_sigma", "warp_knot", "random_flip", "flip_prob",
    "gaussian_blur", "blur_kernel_size", "blur_sigma", "random_dropout_frames", "dropout_ratio", "aug_method",
    "intra_p", "inter_p",
)
# fmt: on


def check_keys(
    keys: Iterable[str], known: Collection[str], place: str, path: Path | None, only_near: bool = False
) -> None:
    """Refuse a known key in other capitals, and warn of any other or, with `only_near`, of a likely misspelling."""
    for key in (key for key in keys if key not in known):
        if (plain := key.strip().lower().replace("-", "_")) in known:
            raise DeployError(f"{path} sets {key} {place}, which training would not have read. Spell it {plain}.")
        near = difflib.get_close_matches(plain, known, 1, 0.8) or {"motion": ["vel"], "velocity": ["vel"]}.get(plain)
        if near or not only_near:
            hint = f"Did you mean {near[0]}?" if near else "Remove it if it does not."
            warn(f"{path} sets {key} {place}, which is unknown and ignored. Results differ if it matters. {hint}")
