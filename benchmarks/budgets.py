"""What `--optimise` gains, and how mapping grows. Name parts to run only those."""

import re
import time

import torch
import yaml

import s3t_deploy
from benchmarks.common import SCRATCH, bundle, checkpoint, first_clip, run_parts, ucla
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.mapping.mapped import map_graph
from s3t_deploy.mapping.schedule import schedule
from s3t_deploy.mapping.tiling import tile
from s3t_deploy.reports.numbers import span
from s3t_deploy.runtime.bundle import load_bundle


def cores() -> None:
    stock, folded = bundle("ucla-full"), bundle("ucla-full", optimise="cores", max_chips=1)
    for path in (stock, folded):
        r = s3t_deploy.report(path, data=ucla() / "val", fps=30).figures
        power = r["power_mw"]["low"], r["power_mw"]["high"]
        print(
            f"ucla-full, optimised for {r['optimised']}: {r['fit']}; bound {r['lower_bound_cores']}; {span(power)} mW"
        )
        for name, each in r["partitions"].items():
            print(
                f"  {name}: {each['cores']} cores, {span(each['latency_ms'])} ms, {span(each['energy_mj'])} mJ a clip"
            )
    before, after = (s3t_deploy.evaluate(path, data=ucla() / "val").scores for path in (stock, folded))
    print(f"  {(before != after).sum()} of {before.size:,} scores differ")
    native = s3t_deploy.simulate(stock, stream=first_clip(), backend="native").spike_trains
    for backend in ("cores", "lava-cores"):
        trains = s3t_deploy.simulate(folded, stream=first_clip(), backend=backend).spike_trains
        firing, differing = (
            sum(t.any() for t in trains.values()),
            sum((t != native[n]).sum() for n, t in trains.items()),
        )
        print(f"  {backend}: {firing} of {len(native)} layers fire, and {differing} spikes differ from native")


def latency() -> None:
    steps = []
    for options in ({}, {"optimise": "latency", "max_chips": 1}):
        r = s3t_deploy.report(bundle("example", calibrate=ucla() / "train", **options), data=ucla() / "val").figures
        steps.append(r["cost"]["step_us"])
        print(f"example {options}: {len(r['cores'])} cores, a step of {span(steps[-1])} us")
    print("  the step is 1/{:.1f} and 1/{:.1f} at the two ends".format(*(a / b for a, b in zip(*steps, strict=True))))


def _deeper(times: int) -> object:
    weights = torch.load(checkpoint("ucla-full"), weights_only=True)["model_state_dict"]
    deep = {
        re.sub(r"^blocks\.(\d+)", lambda match, copy=copy: f"blocks.{int(match[1]) + 6 * copy}", key): value
        for copy in range(times)
        for key, value in weights.items()
    }
    config = yaml.safe_load(checkpoint("ucla-full").with_name("config.yaml").read_text())
    config["model_args"]["depth"] = 6 * times
    (SCRATCH / "deep.yaml").write_text(yaml.safe_dump(config))
    return load_bundle(s3t_deploy.export(deep, config=SCRATCH / "deep.yaml", out=SCRATCH / "deep").bundle).graph


def growth() -> None:
    """More cores through more blocks, and through the same model on smaller cores."""
    graph, cases = load_bundle(bundle("ucla-full")).graph, {}
    for neurons in (1000, 100):
        (path := SCRATCH / f"{neurons}.toml").write_text(f'extends = "loihi2"\n[core]\nneurons = {neurons}')
        cases[neurons] = graph, load_profile(path)
    loihi2 = load_profile("loihi2")
    pairs = {
        "ten times the blocks": [(graph, loihi2), (_deeper(10), loihi2)],
        "a tenth of the neurons a core": cases.values(),
    }
    for title, pair in pairs.items():
        for work, run in (("tile", lambda g, p: tile(schedule(g, p), p)), ("map", lambda g, p: map_graph(g, p).tiling)):
            measured = []
            for case in pair:
                times = []
                for _ in range(2):
                    started = time.process_time()
                    count = len(run(*case).cores)
                    times.append(time.process_time() - started)
                measured.append((count, min(times)))
            (few, short), (many, long) = measured
            print(f"{title}, to {work}: {few:,} cores in {short:.2f} s, {many:,} in {long / short:.1f} times that")


if __name__ == "__main__":
    run_parts(cores, latency, growth)
