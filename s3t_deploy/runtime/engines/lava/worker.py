"""The process in which Lava runs: `python -m s3t_deploy.runtime.engines.lava.worker DESCRIPTOR`.

It receives a job, then in each step sends the outputs and receives the inputs. Whatever goes wrong, it
sends the cause as a string. It never asks Lava to stop, because that hangs once a process has died: it
kills and reaps its children instead.
"""

import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from s3t_deploy.runtime.engines.lava import compat as lava
from s3t_deploy.runtime.engines.lava.processes import Network
from s3t_deploy.runtime.engines.lava.supervisor import how_it_ended

_CHANNEL_SLOTS = 4  # a step puts one message in each channel
_POLL_SECONDS = 0.25


class Worker:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.supervisor = os.getppid()
        self.pid = os.getpid()
        self.sending = threading.RLock()
        self.runtimes: list[Any] = []

    def serve(self) -> NoReturn:
        signal.signal(signal.SIGTERM, self._on_sigterm)
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            builder, arguments = self.connection.recv()
            network = pkgutil.resolve_name(builder)(*arguments)
            self._start(network)
            while True:
                self._step(network)
        except (EOFError, ConnectionError):
            self.end()
        except Exception as error:
            self.end(f"{type(error).__name__}: {error}")

    def _start(self, network: Network) -> None:
        lava.use_anonymous_memory()
        for port in [
            *network.outputs.values(),
            *(port for ports in network.inputs.values() for port in ports),
        ]:
            port.flag_external_pipe(_CHANNEL_SLOTS)
        config = network.run_config(fixed_biases=True)
        runtimes: list[Any] = []
        for process in network.processes:  # stages that only the host joins get a runtime each
            if process.runtime is None:
                process.create_runtime(config, compile_config={"pypy_channel_size": _CHANNEL_SLOTS})
                runtimes.append(process.runtime)
        for runtime in runtimes:
            runtime.start(lava.RunContinuous())
        self.runtimes = runtimes

    def _step(self, network: Network) -> None:
        ports = network.outputs.items()
        outputs = {name: port.external_pipe_csp_recv_port.recv().astype(network.output_type) for name, port in ports}
        with self.sending:
            self.connection.send(outputs)
        for name, values in self.connection.recv().items():
            for port in network.inputs[name]:
                port.external_pipe_csp_send_port.send(values.reshape(port.shape))

    def _watch(self) -> None:
        while os.getppid() == self.supervisor:
            for cause in self._failures():
                self.end(cause)
            time.sleep(_POLL_SECONDS)
        self.end()

    def _failures(self) -> Iterator[str]:
        """Lava itself hangs without a word when one of its processes raises or dies."""
        for runtime in self.runtimes:
            names = [process.name for process in runtime._executable.proc_builders]
            for index, actor in enumerate(runtime._messaging_infrastructure.actors):
                name = f"its process '{names[index]}'" if index < len(names) else "its runtime service"
                if actor.exception:
                    yield f"{name} raised {actor.exception[0]!r}"
                elif actor.exitcode:  # the others exit with 0 once one has raised
                    yield f"{name} {how_it_ended(actor.exitcode)}"

    def _on_sigterm(self, *_: object) -> None:
        if os.getpid() != self.pid:  # Lava's processes inherit this handler
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
        self.end("its worker was ended by SIGTERM")

    def end(self, cause: str | None = None) -> NoReturn:
        if cause and self.sending.acquire(timeout=1):
            with suppress(OSError):
                self.connection.send(cause)
        children = multiprocessing.active_children()
        for child in children:
            child.kill()
        for child in children:
            with suppress(ChildProcessError):
                os.waitpid(child.pid or 0, 0)
        os.killpg(0, signal.SIGKILL)  # itself, and any process that was being forked just now
        raise AssertionError("unreachable")


if __name__ == "__main__":
    Worker(Connection(int(sys.argv[1]))).serve()
