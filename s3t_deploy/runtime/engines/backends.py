"""Choosing and starting an engine for a bundle. Each is imported only when it is used."""

from functools import partial
from typing import TYPE_CHECKING

from s3t_deploy.errors import DeployError, listing, warn
from s3t_deploy.runtime.defaults import BACKENDS, STALL_SECONDS
from s3t_deploy.runtime.engines.lava.install import require_lava, why_unavailable

if TYPE_CHECKING:
    from s3t_deploy.runtime.bundle import AnyBundle, Bundle
    from s3t_deploy.runtime.engines.base import Engine

HOST_ONLY = "onnxruntime"  # what runs a bundle with no chip part


def resolve(backend: str, bundle: "AnyBundle") -> str:
    """The backend that will run: `auto` is Lava where it is installed, else native."""
    if backend not in BACKENDS:
        raise DeployError(f"Unknown backend '{backend}'. Choose {listing(BACKENDS, len(BACKENDS))}.")
    if not bundle.graph.nodes:
        if backend not in ("auto", "native"):
            raise DeployError(f"{bundle.path} is host-only, with no spikes for --backend {backend}. Leave that out.")
        return HOST_ONLY
    if backend.startswith("lava"):
        require_lava()
    if backend != "auto":
        return backend
    if reason := why_unavailable():
        warn(f"Running on the native engine, which gives the same spikes as Lava. {reason}")
        return "native"
    return "lava"


def open_engine(bundle: "AnyBundle", backend: str, stall_seconds: float = STALL_SECONDS) -> "Engine":
    """Start a resolved backend."""
    from s3t_deploy.runtime.bundle import HostBundle

    if isinstance(bundle, HostBundle):
        from s3t_deploy.runtime.engines.host_only import HostOnlyEngine

        return HostOnlyEngine(bundle)
    if backend == "native":
        from s3t_deploy.runtime.engines.native.engine import NativeEngine

        return NativeEngine(bundle.graph)
    if backend == "reference":
        from s3t_deploy.converters.from_onnx import with_host_ops
        from s3t_deploy.runtime.engines.reference import ReferenceEngine

        return ReferenceEngine(with_host_ops(bundle.graph))
    return _open_lava(bundle, stall_seconds) if backend == "lava" else _open_cores(bundle, backend, stall_seconds)


def _open_lava(bundle: "Bundle", stall_seconds: float) -> "Engine":
    from s3t_deploy.mapping.schedule import schedule
    from s3t_deploy.runtime.engines.lava.chip import LavaChip
    from s3t_deploy.runtime.engines.pipeline import PipelineEngine

    plan = schedule(bundle.graph, bundle.manifest.profile)
    return PipelineEngine(plan, lambda: LavaChip(plan, stall_seconds))


def _open_cores(bundle: "Bundle", backend: str, stall_seconds: float) -> "Engine":
    from s3t_deploy.mapping.mapped import map_graph
    from s3t_deploy.runtime.engines.cores.chip import CoresChip, LocalCarrier
    from s3t_deploy.runtime.engines.pipeline import PipelineEngine

    mapped = map_graph(bundle.graph, bundle.manifest.profile, bundle.manifest.persons_run == "in-turn")
    if backend == "cores":
        return PipelineEngine(mapped.tiling.schedule, lambda: CoresChip(mapped, LocalCarrier))
    from s3t_deploy.runtime.engines.lava.core_carrier import LavaCarrier

    carrier = partial(LavaCarrier, stall_seconds=stall_seconds)
    return PipelineEngine(mapped.tiling.schedule, lambda: CoresChip(mapped, carrier))
