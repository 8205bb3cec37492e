"""The report as one self-contained HTML page."""

from collections import defaultdict

import jinja2

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.reports import drawings, numbers
from s3t_deploy.reports.core_table import describe_slices
from s3t_deploy.reports.figures import Figures
from s3t_deploy.runtime.bundle import Bundle
from s3t_deploy.runtime.tasks.clips import ClipTask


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
    }
    rates = defaultdict(list)
    for layer, rate in (record["activity"]["firing_rates"] if record["activity"] else {}).items():
        block, name = drawings.block_and_name(layer)
        rates[block].append((name, rate))
    return environment.get_template("report.html").render(
        r=record,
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
