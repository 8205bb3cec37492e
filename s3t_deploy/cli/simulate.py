"""`s3t-deploy simulate`."""

import re
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import click

import s3t_deploy
from s3t_deploy.cli import options
from s3t_deploy.cli.contract import Output, command
from s3t_deploy.cli.terminal import bar, table
from s3t_deploy.engines.backends import BACKENDS

if TYPE_CHECKING:
    from s3t_deploy.workflows.simulation import Simulation

_TOP_CLASSES = 5


@click.command()
@options.bundle
@click.option("--stream", type=options.PATH, required=True, help="A skeleton file.")
@click.option(
    "--backend",
    type=click.Choice(BACKENDS),
    default="auto",
    show_default=True,
    help="auto is Lava if installed.",
)
@options.layout
@options.split
@options.clip
@options.stall_timeout
@command
def simulate(**arguments: Any) -> Output:
    """Run a clip through a bundle: the top classes, how they formed, and firing rates."""
    result = s3t_deploy.simulate(**arguments)
    document = {
        "backend": result.backend,
        "prediction": result.prediction,
        "class_name": result.class_names[result.prediction],
        "label": result.label,
        "logits": result.logits,
        "prefix_logits": result.prefix_logits,
        "class_names": result.class_names,
        "spikes": result.spikes,
        "firing_rates": result.firing_rates,
        "basis": "simulated",
    }
    return Output(document, _describe(result))


def _describe(result: "Simulation") -> list[str]:
    from s3t_deploy.reports.scores import confidence

    names = result.class_names
    shares = [confidence(logits, frames) for frames, logits in enumerate(result.prefix_logits, 1)]
    ranked = (-result.logits).argsort(kind="stable")[:_TOP_CLASSES]
    top = [(names[i], f"{result.logits[i]:.1f}", f"{shares[-1][i]:.0%}", bar(shares[-1][i])) for i in ranked]
    frames = [
        (frame, names[share.argmax()], f"{share.max():.0%}", bar(share.max())) for frame, share in enumerate(shares, 1)
    ]
    known = result.label is not None and 0 <= result.label < len(names)
    return [
        f"Prediction: {names[result.prediction]} (class {result.prediction}), simulated on {result.backend}",
        *([f"The file's label: {names[result.label or 0]}"] if known else []),
        "",
        "Top classes (share: softmax of the mean logit a frame)",
        *table(["class", "logit", "share", ""], top, "<>><"),
        "",
        "How the prediction formed",
        *table(["frame", "leading class", "share", ""], frames, "><><"),
        "",
        "Firing rates (simulated; spikes a neuron and frame)",
        *_rates(result.firing_rates),
    ]


def _rates(rates: dict[str, float]) -> list[str]:
    """A row a layer, and a column a block."""
    rows = defaultdict(list)
    for name, rate in rates.items():
        rows[re.sub(r"^blocks\.\d+", "blocks.*", name)].append(f"{rate:.1%}")
    blocks = max(map(len, rows.values()))
    cells = [[name, *values, *[""] * (blocks - len(values))] for name, values in rows.items()]
    return table(["layer", *(f"block {index}" for index in range(blocks))], cells, "<" + ">" * blocks)
