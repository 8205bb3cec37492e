"""Files that a bundle can also hold, for other tools. Running the bundle reads none of them."""

from collections.abc import Callable, Iterable
from pathlib import Path

from s3t_deploy.compiler.passes.partition import stages
from s3t_deploy.converters.to_float_onnx import to_float_onnx
from s3t_deploy.converters.to_netx import CANNOT_HOLD, chains, write_netx
from s3t_deploy.converters.to_nir import to_nir, write_nir
from s3t_deploy.ir.graph import Graph


def _nir_float(folder: Path, lowered: Graph, integer: Graph) -> None:
    for index, stage in enumerate(stage for stage in stages(lowered) if isinstance(stage, tuple)):
        write_nir(folder / f"stage_{index}.nir", to_nir(stage, lowered))


def _netx(folder: Path, lowered: Graph, integer: Graph) -> None:
    for chain in chains(integer):
        write_netx(folder / f"{chain[-1].name}.net", chain, integer)


def _onnx(folder: Path, lowered: Graph, integer: Graph) -> None:
    (folder / "model.onnx").write_bytes(to_float_onnx(lowered).SerializeToString())


WRITERS: dict[str, Callable[[Path, Graph, Graph], None]] = {"nir-float": _nir_float, "netx": _netx, "onnx": _onnx}
CONTENTS = {
    "nir-float": "the unquantised, unpruned chip stages of the paper's partition",
    "netx": f"each chain of projections, named after its last layer. {CANNOT_HOLD}",
    "onnx": "the whole float model, a frame a call, with explicit state",
}


def write_extras(bundle: Path, formats: Iterable[str], lowered: Graph, integer: Graph) -> list[str]:
    """Write each format into a folder of its name, and list the files."""
    written = []
    for name in formats:
        (bundle / name).mkdir(parents=True)
        WRITERS[name](bundle / name, lowered, integer)
        written += sorted(f"{name}/{path.name}" for path in (bundle / name).iterdir())
    return written
