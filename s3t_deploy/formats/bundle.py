"""A manifest in any released format, as one in the newest."""

from typing import Any

from s3t_deploy.formats import bundle_v1, bundle_v2
from s3t_deploy.formats.bundle_v2 import ChipStage, HostNeurons, HostStage, Input, Manifest, Origin, Program, Recipe

__all__ = [
    "FORMAT",
    "MANIFEST",
    "VERSION",
    "ChipStage",
    "HostNeurons",
    "HostStage",
    "Input",
    "Manifest",
    "Origin",
    "Program",
    "Recipe",
    "parse",
]

FORMAT = "s3t-bundle"
VERSION = 2
MANIFEST = "manifest.json"


def parse(document: dict[str, Any]) -> Manifest:
    if document.get("format_version") == 1:
        stored = bundle_v1.HostManifest if "target" in document else bundle_v1.Manifest
        return bundle_v2.upgrade(stored.model_validate(document))
    return Manifest.model_validate(document)
