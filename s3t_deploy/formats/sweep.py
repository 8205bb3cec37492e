"""An explore folder's results.json."""

from typing import Any, Literal

from s3t_deploy.formats import profile_v1
from s3t_deploy.formats.record import Record

VERSION = 2
# Format 1 hashed the whole profile. These are the entries of loihi2 that have been corrected since, as they were.
_NOTES_THEN = {
    "kernel_synop_pj": "whole-system ratios: Hala Point's peak, and PilotNet",
    "sparse_synop_pj": "as for kernels; no separate figure is public",
}


class Point(Record):
    weight_bits: int
    prune_routing: float
    partition: str
    top1: float
    clips: int
    cores: int
    limited_by: str
    synapse_bytes: int
    synops: float
    energy_mj: tuple[float, float]
    latency_ms: tuple[float, float]


class SweepV1(Record):
    format_version: Literal[1]
    identity: str
    points: list[Point]


class PointV2(Point):
    optimise: str | None = None
    fps: float | None = None  # at which the next two hold
    power_mw: tuple[float, float] | None = None
    delay_ms: tuple[float, float] | None = None
    costed: bool = True  # else its accuracy holds, and its costs must be worked out again


class SweepV2(Record):
    format_version: Literal[2] = 2
    identity: str  # a hash of everything but the swept options that a result depends on
    points: list[PointV2]


def upgrade(old: SweepV1, identity: str) -> SweepV2:
    """`identity` replaces the stored one, which the caller has checked. Format 1 did not cost idle steps."""
    return SweepV2(identity=identity, points=[PointV2(**dict(point), costed=False) for point in old.points])


def profiles_in_format_1(profile: dict[str, Any]) -> list[str]:
    """The texts that format 1 may have hashed for this profile: a user's own, or one that extends loihi2."""

    def text(fields: dict[str, Any]) -> str:
        sections: dict[str, type[Record]] = {
            "capabilities": profile_v1.Capabilities,
            "arithmetic": profile_v1.Arithmetic,
        }
        then = {name: {key: fields[name][key] for key in kind.model_fields} for name, kind in sections.items()}
        return profile_v1.ProfileV1.model_validate(fields | then).model_dump_json()

    costs = {
        name: fact | {"source": "logs", "note": _NOTES_THEN[name]}
        for name, fact in profile["costs"].items()
        if name in _NOTES_THEN and fact["source"] == "retold"
    }
    return [text(profile), text(profile | {"costs": profile["costs"] | costs})]
