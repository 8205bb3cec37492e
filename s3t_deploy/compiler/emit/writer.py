"""Writing a bundle."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

from s3t_deploy.compiler.passes.partition import stages
from s3t_deploy.converters.to_nir import ports, to_nir, write_nir
from s3t_deploy.converters.to_onnx import to_onnx
from s3t_deploy.formats.bundle_v1 import MANIFEST, ChipStage, HostManifest, HostStage, Manifest
from s3t_deploy.ir.chip_ops import Population
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.host_ops import HostOp
from s3t_deploy.ir.nir_names import DT


def write_bundle(folder: Path, graph: Graph, **facts: Any) -> None:
    """Write an integer graph into a new folder. `facts` are the manifest's other fields."""
    for place in ("chip", "host"):
        (folder / place).mkdir()
    records: list[ChipStage | HostStage] = []
    for stage in stages(graph):
        if isinstance(stage, HostOp):
            records.append(_write_host(folder, stage, graph))
        else:
            index = sum(record.place == "chip" for record in records)
            records.append(_write_chip(folder, f"chip/stage_{index}.nir", stage, graph))
    _write_manifest(folder, Manifest, dt=DT, stages=records, **facts)


def write_host_bundle(folder: Path, model: bytes, **facts: Any) -> None:
    path = folder / HostManifest.model_fields["file"].default
    path.parent.mkdir(parents=True)
    path.write_bytes(model)
    _write_manifest(folder, HostManifest, sha256=_checksum(path), **facts)


def _write_manifest(folder: Path, kind: type[Manifest | HostManifest], **facts: Any) -> None:
    manifest = kind(written_by=f"s3t-deploy {version('s3t-deploy')}", **facts)
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _write_chip(folder: Path, file: str, stage: tuple[Population, ...], graph: Graph) -> ChipStage:
    write_nir(folder / file, to_nir(stage, graph))
    inputs, outputs = ports(stage, graph)
    names = [population.name for population in stage]
    return ChipStage(file=file, sha256=_checksum(folder / file), inputs=inputs, outputs=outputs, populations=names)


def _write_host(folder: Path, op: HostOp, graph: Graph) -> HostStage:
    program, file = to_onnx(op, graph), f"host/{op.name}.onnx"
    (folder / file).write_bytes(program.model)
    return HostStage(
        file=file,
        sha256=_checksum(folder / file),
        inputs=list(op.sources),
        output=op.name,
        kind=program.kind,
        channels=op.channels,
        limit=program.limit,
    )
