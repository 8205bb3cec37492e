"""How time and memory grow: with clips, with the model, and in a live stream."""

import json
import time

import numpy as np
import torch
import yaml

import s3t_deploy
from benchmarks.common import SCRATCH, bundle, first_clip, measure, ucla
from s3t_deploy.models.s3t_former import S3TFormer
from s3t_deploy.models.settings import Settings


def _evaluate(label: str, path: object, data: object) -> None:
    run = measure("evaluate", path, "--data", data, "--threads", 1, "--json")
    result = json.loads(run.output)
    each = 1e3 * result["seconds"] / result["clips"]
    print(f"evaluate {label}, {result['clips']:,} clips: {run}; inference {each:.1f} ms a clip")


def many_clips() -> None:
    tenfold = SCRATCH / "tenfold"
    tenfold.mkdir()
    for copy in range(10):
        for path in (ucla() / "val").iterdir():
            (tenfold / f"{copy}{path.name}").symlink_to(path)
    for data in (ucla() / "val", tenfold):
        _evaluate("ucla-full", bundle("ucla-full"), data)


def largest_model() -> None:
    """Random weights, with batch norms fitted to random walks so that every layer fires."""
    torch.manual_seed(0)
    model = S3TFormer(Settings(embed_dim=384))
    random = np.random.default_rng(0)
    clips = (random.normal(0, 0.3, (32, 1, 2, 25, 3)) + random.normal(0, 0.02, (32, 32, 2, 25, 3)).cumsum(1)).astype(
        "f"
    )
    for module in model.modules():
        module.momentum = 1.0
    with torch.no_grad():
        model(torch.tensor(clips[:4] - clips[:4, :1, :1, :1]).permute(0, 4, 1, 3, 2))
    folder = SCRATCH / "largest"
    folder.mkdir()
    torch.save(model.state_dict(), folder / "model.pt")
    config = {"model_args": {"embed_dim": 384}, "test_feeder_args": {"window_size": 32}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    np.savez(folder / "clips.npz", x_test=clips.reshape(32, 32, 150), y_test=np.eye(60)[:32])
    print("export D=384, 25 joints, two persons, T=32:", measure("export", folder / "model.pt", "--out", folder / "b"))
    rates = s3t_deploy.simulate(folder / "b", stream=folder / "clips.npz", clip=0, backend="native").firing_rates
    _evaluate(f"it (mean firing rate {np.mean(list(rates.values())):.0%})", folder / "b", folder / "clips.npz")


def live_stream() -> None:
    frames = np.array(json.loads(first_clip().read_text())["skeletons"])
    for name in ("ucla-small", "ucla-full"):
        with s3t_deploy.Session(bundle(name)) as session:
            times = []
            for index in range(3000):
                started = time.perf_counter()
                session.push(frames[index % len(frames)])
                times.append(1e3 * (time.perf_counter() - started))
        median, worst = np.percentile(times[100:], [50, 99])
        print(f"A frame of a live stream, {name} on native: median {median:.2f} ms, 99th percentile {worst:.2f} ms")
