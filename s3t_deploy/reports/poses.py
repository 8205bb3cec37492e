"""Drawing a skeleton as it was read: for the terminal, and as a picture."""

from typing import TYPE_CHECKING

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.recipe import present
from s3t_deploy.skeletons.skeleton import Skeleton

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS, _COLUMNS = 17, 25
_VIEWS = {"from the camera": (0, -1), "from the side": (2, 1)}  # the axis that runs to the right, and its sign


def _some_frames(frames: Array, count: int) -> list[int]:
    seen = np.flatnonzero(present(frames).any(axis=1))
    return sorted(set(seen[np.linspace(0, len(seen) - 1, count).astype(int)].tolist())) if len(seen) else []


def as_text(frames: Array, skeleton: Skeleton) -> list[str]:
    """The first person's first, middle and last pose from the camera. Joints are l and r by side, and the head is O."""
    marks = ["O" if m in ("head", "nose") else m[0] if m.startswith(("left", "right")) else "o" for m in skeleton.marks]
    panels = []
    for frame in _some_frames(frames, 3):
        points = frames[frame][present(frames[frame])][0, :, :2].astype(float) * [-2, -1]  # a cell is twice as tall
        points -= (points.min(axis=0) + points.max(axis=0)) / 2
        half = np.array([_COLUMNS - 1, _ROWS - 1]) / 2
        points = points / max((np.abs(points) / half).max(), 1e-9) + half
        cells = np.full((_COLUMNS, _ROWS), " ")
        for child, parent in skeleton.links:
            cells[tuple(np.rint(np.linspace(points[child], points[parent], 30)).astype(int).T)] = "."
        cells[tuple(np.rint(points).astype(int).T)] = marks
        panels.append([f"frame {frame}".center(_COLUMNS), *map("".join, cells.T)])
    return [" ".join(row).rstrip() for row in zip(*panels, strict=True)]


def as_picture(frames: Array, skeleton: Skeleton, title: str) -> "Figure":
    from matplotlib.figure import Figure

    shown, views = _some_frames(frames, 5), list(_VIEWS.items())[: skeleton.dimensions - 1]
    figure = Figure(figsize=(12, 0.6 + 3.2 * len(views)), layout="constrained")
    grid = figure.subplots(len(views), max(len(shown), 1), squeeze=False, sharey=True)
    colours = [
        "tab:blue" if m.startswith("left") else "tab:red" if m.startswith("right") else "k" for m in skeleton.marks
    ]
    for row, (view, (axis, sign)) in zip(grid, views, strict=True):
        for axes, frame in zip(row, shown, strict=False):
            for body in frames[frame][present(frames[frame])]:
                for child, parent in skeleton.links:
                    axes.plot(body[[child, parent], axis], body[[child, parent], 1], color=colours[child])
                axes.scatter(body[:, axis], body[:, 1], 9, colours, zorder=3)
            axes.set(title=f"frame {frame}", xlabel=f"{'xyz'[axis]}, {view}", aspect="equal")
            across = frames[frame][present(frames[frame])][..., axis]
            reach = max(0.6 * np.ptp(across), 0.4 * np.ptp(frames[present(frames)][..., 1]), 1e-6)
            axes.set_xlim((across.min() + across.max()) / 2 + sign * reach * np.array([-1, 1]))
        row[0].set_ylabel("y")
    figure.suptitle(f"{title}; left is blue, and right red", parse_math=False)
    return figure
