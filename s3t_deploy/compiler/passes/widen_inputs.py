"""Letting a graph take larger counts than it was quantised for, where its sums have the room anyway."""

from dataclasses import replace

from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.ranges import range_problems


def with_widest_inputs(graph: Graph, profile: Profile) -> Graph:
    for peak in () if profile.lacks("graded_spikes") else (255, 127, 63, 31):
        inputs = (
            each
            if each.pulse or each.signal.values != "spikes"
            else replace(each, signal=replace(each.signal, peak=max(peak, each.signal.peak)))
            for each in graph.inputs
        )
        if not range_problems(wider := replace(graph, inputs=tuple(inputs)), profile):
            return wider
    return graph
