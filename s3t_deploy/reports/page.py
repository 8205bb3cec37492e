"""The report as one self-contained HTML page."""

import re
from collections import defaultdict
from pathlib import Path

import jinja2
import yaml

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.reports import drawings, numbers
from s3t_deploy.reports.core_table import describe_slices
from s3t_deploy.reports.figures import Figures
from s3t_deploy.reports.summaries import neurobench_table
from s3t_deploy.reports.tables import in_words
from s3t_deploy.runtime.bundle import Bundle
from s3t_deploy.runtime.tasks.clips import ClipTask


def terms() -> dict[str, str]:
    return yaml.safe_load((Path(__file__).parent / "templates/glossary.yaml").read_bytes())


def _share_of(parts: dict[str, list[float]], name: str) -> str:
    shares = sorted(parts[name][end] / (sum(each[end] for each in parts.values()) or 1) for end in (0, 1))
    return " to ".join(dict.fromkeys(f"{share:.0%}" for share in shares))


def to_html(record: Figures, bundle: Bundle, first_clip: dict[str, Array]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("s3t_deploy.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "span": numbers.span,
        "brief": numbers.count,
        "rounded": numbers.rounded,
        "whole": "{:,.0f}".format,
        "percent": "{:.1%}".format,
        "words": lambda name: name.replace("_", " "),
        "slices": describe_slices,
        "ends": numbers.ends,
        "in_words": in_words,
        "anchor": lambda name: re.sub(r"\W|_", "-", name),
        "constant": lambda value: (
            " to ".join(dict.fromkeys(f"{end:g}" for end in value)) if isinstance(value, list) else value
        ),
        "pairs": lambda parts: {name: [each["low"], each["high"]] for name, each in parts.items()},
        "share_of": _share_of,
    }
    environment.tests["matching"] = lambda name, pattern: name.startswith("costs.") and re.search(pattern, name)
    rates = defaultdict(list)
    for layer, rate in (record["activity"]["firing_rates"] if record["activity"] else {}).items():
        block, name = drawings.block_and_name(layer)
        rates[block].append((name, rate))
    return environment.get_template("report.html").render(
        r=record,
        fullest=max(record["cores"], key=lambda core: core["use"]),
        terms=terms(),
        neurobench=neurobench_table(record["neurobench"], ""),
        back_to_back=numbers.BACK_TO_BACK,
        partition=drawings.partition_diagram(record, bundle.graph),
        mesh=drawings.mesh_drawing(record),
        rates=rates,
        rasters=drawings.rasters(first_clip),
        routing=drawings.routing_drawings(bundle.graph, bundle.task.recipe.body)
        if isinstance(bundle.task, ClipTask)
        else None,
        raster_neurons=drawings.RASTER_NEURONS,
        routing_links=drawings.ROUTING_LINKS,
    )
