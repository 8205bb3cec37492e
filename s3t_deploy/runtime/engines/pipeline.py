"""Driving a scheduled chip one frame a step, with the host stages between its steps."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import LOGITS
from s3t_deploy.mapping.schedule import Schedule
from s3t_deploy.runtime.engines.base import Engine, Run, input_signals
from s3t_deploy.runtime.engines.host import HostStage, HostState


class Chip(Protocol):
    """Something that runs a schedule's populations. Signals are (persons, joints, channels)."""

    def receive(self) -> dict[str, Array]:
        """What every population sends in this step."""

    def send(self, taps: Mapping[str, Array]) -> None:
        """Give this step's inputs, which ends the step."""

    def close(self) -> None: ...


class PipelineEngine(Engine):
    """Clips follow each other with no gap, through one chip that keeps running between calls."""

    batch_clips = 32  # each call ends by draining the pipeline

    def __init__(self, schedule: Schedule, start_chip: Callable[[], Chip]) -> None:
        graph = schedule.graph
        super().__init__(graph)
        self.schedule = schedule
        self.host = {op.name: HostStage(op, graph.persons) for op in graph.host_ops}
        self.states: dict[str, HostState] = {}
        self.steps = 0
        self.idle = np.zeros((graph.persons, graph.joints, 3), np.float32)
        waits = [(tap.source, tap.delay) for tap in schedule.taps.values()]
        waits += [(s, schedule.depth[op.name] - schedule.depth[s]) for op in graph.host_ops for s in op.sources]
        self.history: dict[str, deque[Array]] = {}
        for source, wait in sorted(waits):  # the longest wait for a source comes last
            silence = np.zeros((graph.persons, graph.joints, graph.channels(source)), np.uint8)
            self.history[source] = deque([silence] * (wait + 1), maxlen=wait + 1)
        self.chip = start_chip()  # last, so that nothing can fail before a `with` block owns it

    def run(self, clips: Array, record: bool = False) -> Run:
        self.align()
        frames = clips.reshape(-1, *clips.shape[2:])
        collected: dict[str, list[Array]] = {name: [] for name in (self.graph.by_name if record else [LOGITS])}
        for step in range(len(frames) + self.schedule.latency):
            sent = self.step(frames[step] if step < len(frames) else self.idle)
            for name, values in collected.items():
                if 0 <= step - self.schedule.depth[name] < len(frames):
                    values.append(sent[name])
        return Run.of({name: _by_frame(values, len(clips)) for name, values in collected.items()}, self.graph, record)

    def align(self) -> None:
        """Idle until the next reset, where a clip may start."""
        while self.steps % self.graph.window:
            self.step(self.idle)

    def step(self, frame: Array) -> dict[str, Array]:
        """Feed one frame; return what every node sends, each for the frame that has reached it."""
        depth, window = self.schedule.depth, self.graph.window
        inputs = input_signals(frame[None, None], starts_clip=self.steps % window == 0)
        sent = self.chip.receive() | {name: signal[0] for name, signal in inputs.items()}
        self._remember(sent)
        for op in self.graph.host_ops:
            sources = [self.history[s][-1 - (depth[op.name] - depth[s])][None] for s in op.sources]
            state = self.states.get(op.name) if (self.steps - depth[op.name]) % window else None
            output, self.states[op.name] = self.host[op.name].advance(sources, state)
            sent[op.name] = output[0]
            self._remember({op.name: output[0]})
        self.chip.send({name: self.history[tap.source][-1 - tap.delay] for name, tap in self.schedule.taps.items()})
        self.steps += 1
        return sent

    def _remember(self, sent: Mapping[str, Array]) -> None:
        for name in sent.keys() & self.history.keys():
            self.history[name].append(sent[name])

    def close(self) -> None:
        self.chip.close()


def _by_frame(values: list[Array], clips: int) -> Array:
    """From one clip after another to (frames, rows, ...)."""
    by_clip = np.stack(values).reshape(clips, -1, *values[0].shape)
    return by_clip.swapaxes(0, 1).reshape(by_clip.shape[1], -1, *values[0].shape[1:])
