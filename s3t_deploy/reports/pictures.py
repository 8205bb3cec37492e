"""Pictures of results. Figures are made without pyplot, so they need no screen and keep no global state."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.files import require_writable, staged
from s3t_deploy.ir.arithmetic import Array

FORMATS = (".png", ".svg", ".pdf")
# Names come from users' files, so a dollar sign in one is no formula.
literal_text = matplotlib.rc_context({"text.parse_math": False})


def require_picture(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in FORMATS:
        raise DeployError(f"Cannot draw {path}. End its name with {listing(FORMATS)}.")
    require_writable(path, overwrite)


def save(figure: Figure, path: Path) -> None:
    with staged(path) as scratch:
        figure.savefig(scratch, dpi=130)


@literal_text
def confusion_matrix(counts: Array, names: Sequence[str], basis: str) -> Figure:
    small = len(names) <= 20
    side = 7 if small else min(4 + 0.13 * len(names), 24)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), shrink=0.6, label="share of the true class")
    axes.set_xticks(range(len(names)), names, rotation=45 if small else 90, ha="right" if small else "center")
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(labelsize=9 if small else 7)
    axes.set(xlabel="predicted class", ylabel="true class", title=f"{counts.sum():,} clips, {basis}")
    for row, column in np.argwhere(counts) if small else ():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    return figure
