"""Loading a bundle: checksums, then the files, then the wiring and every range."""

import hashlib
import io
import json
from dataclasses import dataclass
from pathlib import Path

import nir
from pydantic import ValidationError

from s3t_deploy.converters.from_nir import from_nir
from s3t_deploy.errors import DeployError, field_problems, first_line
from s3t_deploy.files import MIB, PathLike, require_file
from s3t_deploy.formats.bundle_v1 import FORMAT, FORMAT_VERSION, MANIFEST, ChipStage, HostManifest, HostStage, Manifest
from s3t_deploy.ir.chip_ops import Kernel, Routing
from s3t_deploy.ir.graph import LOGITS, SKELETON, START, Graph, Node
from s3t_deploy.ir.host_ops import HostProgram
from s3t_deploy.ir.nir_names import DT
from s3t_deploy.ir.ranges import check_ranges

MAX_MANIFEST_BYTES = 16 * MIB
MAX_STAGE_BYTES = 1024 * MIB
_REMEDY = "Export the bundle again, or restore it from a copy."


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path
    manifest: Manifest
    graph: Graph  # integer populations, and a HostProgram for each host stage


@dataclass(frozen=True, eq=False)
class HostBundle:
    path: Path
    manifest: HostManifest
    graph: Graph  # with no nodes
    model: bytes


AnyBundle = Bundle | HostBundle


def load_bundle(path: PathLike) -> Bundle:
    return on_chip(load_runnable(path))


def on_chip(bundle: AnyBundle) -> Bundle:
    if isinstance(bundle, HostBundle):
        raise DeployError(
            f"{bundle.path} is a host-only bundle (--target cpu), so nothing of it goes on a chip. "
            "Give an S3T-Former's bundle, or use `s3t-deploy compare` for this one's operations and energy."
        )
    return bundle


def load_runnable(path: PathLike) -> AnyBundle:
    folder = Path(path)
    manifest = read_manifest(folder)
    recipe = manifest.recipe
    if isinstance(manifest, HostManifest) != (recipe.revision == "skateformer"):
        raise _damaged(folder, "its preprocessing is another model's")
    if isinstance(manifest, HostManifest):
        empty = Graph((), recipe.joints, recipe.persons, recipe.window)
        return HostBundle(folder, manifest, empty, _checked_content(folder, manifest))
    nodes = [node for stage in manifest.stages for node in _read_stage(folder, stage)]
    graph = Graph(tuple(nodes), recipe.joints, recipe.persons, recipe.window)
    if fault := _wiring_fault(graph, manifest):
        raise _damaged(folder, fault)
    check_ranges(graph, manifest.profile, f"{folder} was changed after export. {_REMEDY}")
    return Bundle(folder, manifest, graph)


def read_manifest(folder: Path) -> Manifest | HostManifest:
    path = folder / MANIFEST
    if not path.exists():
        state = f"has no {MANIFEST}" if folder.is_dir() else "is a file" if folder.exists() else "does not exist"
        raise DeployError(
            f"There is no bundle at {folder}: it {state}. Make one with `s3t-deploy export CHECKPOINT`, "
            "or give a bundle's folder."
        )
    require_file(path, "manifest", MAX_MANIFEST_BYTES)
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise _damaged(folder, f"{MANIFEST} is not JSON ({first_line(error)})") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DeployError(f"{path} is not an s3t-deploy manifest. Give a folder that `s3t-deploy export` wrote.")
    if isinstance(found := document.get("format_version"), int) and found > FORMAT_VERSION:
        raise DeployError(
            f"{folder} is in bundle format {found}, newer than format {FORMAT_VERSION} that this s3t-deploy "
            "reads. Upgrade s3t-deploy, or export again with this version."
        )
    try:
        return (HostManifest if "target" in document else Manifest).model_validate(document)
    except ValidationError as error:
        raise _damaged(folder, f"in {MANIFEST}, {field_problems(error)}") from error


def _damaged(folder: Path, cause: str) -> DeployError:
    return DeployError(f"The bundle {folder} is damaged: {cause}. {_REMEDY}")


def _checked_content(folder: Path, stage: ChipStage | HostStage | HostManifest) -> bytes:
    path = folder / stage.file
    if not path.is_file():
        raise _damaged(folder, f"{stage.file} is missing")
    if path.stat().st_size > MAX_STAGE_BYTES:
        raise _damaged(folder, f"{stage.file} is over {MAX_STAGE_BYTES // MIB:,} MiB")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != stage.sha256:
        raise _damaged(folder, f"{stage.file} does not match its checksum")
    return content


def _read_stage(folder: Path, stage: ChipStage | HostStage) -> list[Node]:
    content = _checked_content(folder, stage)
    if isinstance(stage, HostStage):
        return [HostProgram(stage.output, tuple(stage.inputs), stage.channels, stage.kind, content, stage.limit)]
    try:
        return list(from_nir(nir.read(io.BytesIO(content)), stage.populations))
    except (ValueError, LookupError, OSError, TypeError, AssertionError) as error:
        raise _damaged(folder, f"in {stage.file}, {first_line(error)}") from error


def _wiring_fault(graph: Graph, manifest: Manifest) -> str | None:
    """Compiled kernels check no bounds, so every shape must be known to fit before they run."""
    known = {SKELETON, START}
    for node in graph.nodes:
        if node.name in known or not node.sources or not known.issuperset(node.sources):
            return f"{node.name} is made twice, or before its inputs"
        known.add(node.name)
    if LOGITS not in known or graph.channels(LOGITS) != len(manifest.class_names):
        return f"the head does not give {len(manifest.class_names)} classes"
    if manifest.dt != DT:
        return f"dt is not {DT}"
    for population in graph.populations:
        for group in population.synapses:
            wanted = group.weight.shape[1] if isinstance(group, Kernel) else population.channels
            fits = all(graph.channels(s) == wanted and s not in (SKELETON, LOGITS) for s in group.sources)
            if isinstance(group, Kernel):
                fits &= len(group.weight) == population.channels and not any(map(graph.is_current, group.sources))
            if isinstance(group, Routing):
                fits &= group.weight.shape[1:] == (graph.joints, graph.joints)
            if not fits or not 0 <= group.lag <= graph.window:
                return f"the synapses of {population.name} do not fit their inputs"
    return None
