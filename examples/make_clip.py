"""Write a synthetic clip of a person sitting down, as (frames, 20, 3) in metres.

The figure is drawn from limb lengths and joint angles; no recorded data is in it.
"""

from pathlib import Path

import click
import numpy as np

SHIN, THIGH, UPPER_ARM, FOREARM = 0.36, 0.42, 0.27, 0.25
FORWARD, UP, RIGHT = np.array([0.0, 0, -1]), np.array([0.0, 1, 0]), np.array([1.0, 0, 0])  # facing the camera


def tilted(degrees: float) -> np.ndarray:
    """The upward direction, leaning forward."""
    return np.cos(np.radians(degrees)) * UP + np.sin(np.radians(degrees)) * FORWARD


def pose(seated: float) -> np.ndarray:
    """NW-UCLA's 20 joints, from standing (0) to seated (1), with the feet fixed."""
    knees = SHIN * tilted(10 * seated)
    hips = knees + THIGH * tilted(-85 * seated)
    trunk = tilted(5 + 30 * np.sin(np.pi * seated))
    spine = [hips + trunk * height for height in (0.08, 0.14, 0.48, 0.67)]
    arms, legs = [], []
    for side in (-RIGHT, RIGHT):
        shoulder = hips + 0.38 * trunk + 0.17 * side
        elbow = shoulder - UPPER_ARM * tilted(-10 * seated) + 0.04 * side
        forearm = -tilted(-10 - 50 * seated)
        arms += [shoulder, elbow, elbow + FOREARM * forearm, elbow + (FOREARM + 0.08) * forearm]
        legs += [hips + 0.08 * side, knees + 0.12 * side, 0.11 * side, 0.12 * side + 0.08 * FORWARD - 0.05 * UP]
    return np.array([*spine, *arms, *legs])


def sitting_down(frames: int = 36, turn_degrees: float = 30) -> np.ndarray:
    progress = np.clip(np.linspace(-0.15, 1.15, frames), 0, 1)
    clip = np.array([pose(share) for share in (1 - np.cos(np.pi * progress)) / 2])
    cos, sin = np.cos(np.radians(turn_degrees)), np.sin(np.radians(turn_degrees))
    return clip @ np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]]) + [0.0, -0.8, 2.5]


@click.command(help=__doc__)
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path), default="skel.npy")
@click.option("--stand-up", is_flag=True, help="Play it backwards.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
def main(out: Path, stand_up: bool, force: bool) -> None:
    if out.exists() and not force:
        raise click.ClickException(f"{out} already exists. Pass --force to replace it.")
    clip = sitting_down()[:: -1 if stand_up else 1]
    with out.open("wb") as file:
        np.save(file, clip.astype(np.float32))
    print(f"Wrote {out}: {len(clip)} frames of a person who {'stands up' if stand_up else 'sits down'}.")


if __name__ == "__main__":
    main()
