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


def in_a_room(fps: int = 15) -> tuple[np.ndarray, list[tuple[int, int, str]]]:
    """(frames, actions): the person stands, sits down, sits, stands up and stands, under a tracker's jitter."""
    action = sitting_down(2 * fps)
    still = [np.repeat(action[end][None], 3 * fps, axis=0) for end in (0, -1)]
    frames = np.concatenate([still[0], action, still[1], action[::-1], still[0]])
    actions = [(3 * fps, 5 * fps, "sit down"), (8 * fps, 10 * fps, "stand up")]
    return (frames + np.random.default_rng(0).normal(0, 0.003, frames.shape)).astype(np.float32), actions


@click.command(help=__doc__)
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path), default="skel.npy")
@click.option("--stand-up", is_flag=True, help="Play it backwards.")
@click.option("--recording", is_flag=True, help="13 s at 15 fps: sit down and stand up, with OUT.events.csv beside it.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
def main(out: Path, stand_up: bool, recording: bool, force: bool) -> None:
    events = out.with_suffix(".events.csv")
    if not force and (out.exists() or (recording and events.exists())):
        raise click.ClickException(f"{out} or its events already exist. Pass --force to replace them.")
    clip, actions = in_a_room() if recording else (sitting_down()[:: -1 if stand_up else 1], [])
    with out.open("wb") as file:
        np.save(file, clip.astype(np.float32))
    if recording:
        events.write_text("start,end,class\n" + "".join(f"{start},{end},{name}\n" for start, end, name in actions))
    does = "sits down and stands up" if recording else "stands up" if stand_up else "sits down"
    print(f"Wrote {out}: {len(clip)} frames of a person who {does}.")


if __name__ == "__main__":
    main()
