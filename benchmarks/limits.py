"""Time and memory of whole commands. Name parts to run only those: python -m benchmarks.limits lava npz."""

import json
import subprocess
import sys
import zipfile

import numpy as np

from benchmarks.common import SCRATCH, bundle, checkpoint, first_clip, measure, run_parts


def export() -> None:
    print("export ucla-full:", measure("export", checkpoint("ucla-full"), "--out", SCRATCH / "exported"))


def lava() -> None:
    trains = {}
    for backend in ("lava", "native", "reference"):
        spikes = SCRATCH / f"{backend}.npz"
        run = measure(
            "simulate", bundle("ucla-full"), "--stream", first_clip(), "--backend", backend, "--save-spikes", spikes
        )
        trains[backend] = dict(np.load(spikes))
        print(f"one clip of ucla-full on {backend}: {run}")
    firing = sum(train.any() for train in trains["reference"].values())
    differing = sum(
        (each[name] != train).sum() for each in trains.values() for name, train in trains["reference"].items()
    )
    print(f"  {firing} of {len(trains['reference'])} layers fire; {differing} spikes differ between the engines")


def npz() -> None:
    clips, path = 40_091, SCRATCH / "NTU60_CS.npz"  # as many rows as the real x_train
    row = np.zeros((300, 150), np.float32)
    row[:80, :75] = np.random.default_rng(0).normal(0, 0.3, (80, 75))
    np.savez(path, y_train=np.eye(60)[np.arange(clips) % 60])
    with zipfile.ZipFile(path, "a") as archive, archive.open("x_train.npy", "w", force_zip64=True) as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (clips, 300, 150)})
        for _ in range(clips):
            file.write(row.tobytes())
    run = measure("evaluate", bundle("variants/plain"), "--data", path, "--split", "train", "--json")
    print(f"evaluate {json.loads(run.output)['clips']:,} clips of a {path.stat().st_size / 1e9:.1f} GB npz: {run}")
    path.unlink()


def streams() -> None:
    frames = json.loads(first_clip().read_text())["skeletons"]
    source = "import itertools as i, sys; sys.stdout.writelines(i.islice(i.cycle(sys.argv[2:]), int(sys.argv[1])))"
    for backend, count, mode in (
        ("native", 10**6, ()),
        ("native", 10**6, ("--window", 32, "--hop", 16)),
        ("lava", 1000, ()),
        ("lava", 1000, ("--window", 32, "--hop", 32)),
    ):
        feed = [sys.executable, "-c", source, str(count), *(f"{frame}\n" for frame in frames)]
        with subprocess.Popen(feed, stdout=subprocess.PIPE) as camera:
            arguments = ("simulate", bundle("ucla-small"), "--stream", "-", "--backend", backend, *mode)
            run = measure(*arguments, stdin=camera.stdout, quiet=True)
        early, late = (
            run.samples_mb[int(len(run.samples_mb) * share)] for share in (0.6 if backend == "lava" else 0.1, 0.9)
        )
        print(f"{count:,} frames on {backend} {mode}: {run.seconds:.0f} s, {early:.0f} MB early and {late:.0f} MB late")


if __name__ == "__main__":
    run_parts(export, lava, npz, streams)
