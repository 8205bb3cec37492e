"""Top-1 on NW-UCLA's `val` clips: at 8 bits, in streaming, and against the share of a clip seen."""

import json

import numpy as np

import s3t_deploy
from benchmarks.common import bundle, checkpoint, ucla
from s3t_deploy.bundle.reader import load_bundle
from s3t_deploy.engines.backends import open_engine
from s3t_deploy.workflows.inputs import DataSet


def against_float(name: str, **options: object) -> str:
    expected = np.load(checkpoint(name).with_name("expected.npz"))
    result = s3t_deploy.evaluate(bundle(name, **options), data=ucla() / "val")
    theirs = expected["logits"].argmax(1)
    kept = (result.scores.argmax(1) == theirs).mean()
    return f"float {(theirs == expected['labels']).mean():.1%}, bundle {result.top1:.1%}, predictions kept {kept:.1%}"


def joined_clips() -> tuple[np.ndarray, np.ndarray]:
    """(frames, each frame's label). Shuffled, since in name order a window would rarely meet another class."""
    clips = [json.loads(path.read_text()) for path in sorted((ucla() / "val").iterdir())]
    clips = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]
    frames = np.concatenate([clip["skeletons"] for clip in clips])
    return frames, np.concatenate([[clip["label"] - 1] * len(clip["skeletons"]) for clip in clips])


def streaming(name: str, frames: np.ndarray, labels: np.ndarray, **mode: int) -> str:
    with s3t_deploy.Session(bundle(name), **mode) as session:
        answers = [answer for frame in frames for answer in session.push(frame)]
    # A prediction is judged by the class that fills most of the frames that it covers.
    right = np.array([a.prediction == np.bincount(labels[a.first_frame : a.frame + 1]).argmax() for a in answers])
    ends = np.array([answer.steps == 16 for answer in answers])
    return f"{right.mean():.1%}" + ("" if "window" in mode else f" at every step, {right[ends].mean():.1%} at the 16th")


def by_share_seen(name: str) -> str:
    loaded = load_bundle(bundle(name))
    samples = [sample for batch in DataSet(ucla() / "val", [loaded.manifest]).batches(64) for sample in batch]
    with open_engine(loaded, "native") as engine:
        right = np.mean(
            [engine.run(s.inputs[0][None]).prefix_logits[:, 0].argmax(1) == s.label for s in samples], axis=0
        )
    return ", ".join(f"{steps / 16:.0%}: {right[steps - 1]:.1%}" for steps in (2, 4, 8, 12, 16))


def main() -> None:
    print("All simulated, on the native engine")
    for name in ("ucla-small", "ucla-small-first", "ucla-full"):
        print(f"{name} at 8 bits: {against_float(name)}")
    frames, labels = joined_clips()
    for name in ("ucla-small", "ucla-full"):
        print(f"{name} by share of the clip seen: {by_share_seen(name)}")
        for mode in ({"stride": 1}, {"stride": 2}, {"stride": 3}, {"window": 32, "hop": 8}, {"window": 48, "hop": 8}):
            print(f"{name} on {len(frames):,} joined frames, {mode}: {streaming(name, frames, labels, **mode)}")


if __name__ == "__main__":
    main()
