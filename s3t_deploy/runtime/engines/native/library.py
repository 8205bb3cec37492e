"""Compiling kernels for this CPU, and keeping them in the user's cache folder.

S3T_DEPLOY_CACHE names another folder. S3T_DEPLOY_CPU names a CPU of LLVM's to compile for, such as x86-64-v3.
"""

import hashlib
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import platformdirs

from s3t_deploy.errors import DeployError
from s3t_deploy.files import staged
from s3t_deploy.ir import arithmetic
from s3t_deploy.runtime.engines.native.forms import Form

_DIGEST_BYTES = 32


class Tuning(NamedTuple):
    """Sizes that suit a CPU's vector registers and caches. They change no result."""

    vector: int  # the bytes of a register
    tile_inputs: int  # the lines of inputs in a tile of a kernel's weights
    tile_outputs: int  # and of outputs, whose 16-bit sums stay in registers
    s3_lines: int  # of the S3-Engine's outputs, whose 32-bit sums stay in registers
    compress: bool  # whether the CPU can gather chosen lanes in one instruction


# With 256-bit vectors the additions are the limit, so tiles take many inputs. With 512 bits the cache is.
NARROW = Tuning(vector=32, tile_inputs=16, tile_outputs=2, s3_lines=1, compress=False)
WIDE = Tuning(vector=64, tile_inputs=4, tile_outputs=4, s3_lines=4, compress=False)


def sources() -> list[Path]:
    """Every file that could shape a kernel."""
    return sorted(
        path for folder in (Path(__file__).parent, Path(arithmetic.__file__).parent) for path in folder.rglob("*.py")
    )


class Library:
    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        chosen = os.environ.get("S3T_DEPLOY_CPU")
        self.cpu = chosen or llvm.get_host_cpu_name()
        self.features = "" if chosen else llvm.get_host_cpu_features().flatten()
        self.folder = Path(os.environ.get("S3T_DEPLOY_CACHE") or platformdirs.user_cache_dir("s3t-deploy"))
        self.linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._machine())
        self.addresses: dict[tuple[object, ...], int] = {}
        self.lock = threading.Lock()
        self.stamp = hashlib.sha256(b"".join(path.read_bytes() for path in sources()))
        self.stamp.update(repr((llvm.get_process_triple(), self.cpu, self.features, llvm.llvm_version_info)).encode())

    @property
    def tuning(self) -> Tuning:
        if "+avx512bw" not in self.features:
            return NARROW
        return WIDE._replace(compress="+avx512vbmi2" in self.features)

    def address(self, form: Form, arguments: tuple[str, ...]) -> int:
        key = (repr(form), arguments)
        with self.lock:
            if key not in self.addresses:
                digest = self.stamp.copy()
                digest.update(repr(key).encode())
                name = f"kernel_{digest.hexdigest()[:32]}"
                self.addresses[key] = self.link(name, self._cached(name, form, arguments))
            return self.addresses[key]

    def link(self, name: str, code: bytes) -> int:
        self.linker.add_object_file(llvm.ObjectFileRef.from_data(code))
        self.linker.finalize_object()
        return self.linker.get_function_address(name)

    def compile(self, text: str) -> bytes:
        machine, module = self._machine(), llvm.parse_assembly(text)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        return machine.emit_object(module)

    def _machine(self) -> Any:
        target = llvm.Target.from_triple(llvm.get_process_triple())
        return target.create_target_machine(self.cpu, self.features, opt=3, jit=True)

    def _cached(self, name: str, form: Form, arguments: tuple[str, ...]) -> bytes:
        path = self.folder / f"{name}.bin"
        with suppress(OSError):
            stored = path.read_bytes()
            if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
                return stored[_DIGEST_BYTES:]
        from s3t_deploy.runtime.engines.native.kernels import write_kernel

        code = self.compile(write_kernel(name, form, arguments))
        with suppress(DeployError), staged(path) as scratch:  # without a cache, the next run compiles again
            scratch.write_bytes(hashlib.sha256(code).digest() + code)
        return code


_made, _MAKING = cache(Library), threading.Lock()


def library() -> Library:
    """The process's only one: a kernel's code is freed with the library that linked it."""
    with _MAKING:
        return _made()
