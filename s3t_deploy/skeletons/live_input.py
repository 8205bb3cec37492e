"""A live stream's frames in the model's skeleton. What the stream is must be judged from its first frames."""

from statistics import median

import numpy as np

from s3t_deploy.errors import DeployError
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.clips import Notes, Reading
from s3t_deploy.skeletons.conversion import Conversion, plan_conversion
from s3t_deploy.skeletons.following import visible
from s3t_deploy.skeletons.readers.frames import Frame, Seats
from s3t_deploy.skeletons.skeleton import Skeleton

_LOOKS = (1, 2, 4, 8, 16, 32, 64)  # it is judged anew after so many frames with a person, and then no more
_GAP = 8  # times the usual step of the stream's own clock


class LiveInput:
    def __init__(self, target: Skeleton, reading: Reading, input_rms: float) -> None:
        self.target, self.reading, self.input_rms = target, reading, input_rms
        self.conversion: Conversion | None = None
        self.first: list[Array] = []
        self.told: set[str] = set()
        self.seats, self.time, self.intervals = Seats(), float("nan"), list[float]()

    def nobody(self) -> Array:
        return np.zeros((1, self.target.count, self.target.dimensions), np.float32)

    def convert(self, frame: Frame, name: str) -> tuple[Array, Notes]:
        """(bodies, notes). A frame of another shape than the first is refused, and changes nothing."""
        bodies, notes = frame.bodies, self._timed(frame.time)
        if not visible(bodies).any():
            return self.nobody(), notes
        if self.first and bodies.shape[1:] != self.first[0].shape[1:]:
            raise DeployError(
                f"{name} has {bodies.shape[1:]} values a person, and those before {self.first[0].shape[1:]}."
            )
        if len(self.first) < _LOOKS[-1]:
            first = [*self.first, bodies[visible(bodies)]]
            if len(first) in _LOOKS:
                seen = np.concatenate(first)[:, None]
                self.conversion = plan_conversion(seen, frame.form, name, self.reading, self.target, self.input_rms)
                notes |= {kind: note for kind, note in self.conversion.notes.items() if kind not in self.told}
                self.told |= notes.keys()
            self.first = first
        assert self.conversion
        (converted,), found = self.conversion.apply(bodies[None], self.target)
        if frame.ids:
            places = self.seats.of(frame)
            seated = np.zeros((max(places) + 1, *converted.shape[1:]), np.float32)
            seated[places], converted = converted[: len(places)], seated
        return converted, notes | found

    def _timed(self, time: float | None) -> Notes:
        if time is None:
            return {}
        interval, self.time = time - self.time, time
        usual = median(self.intervals) if len(self.intervals) > 2 else np.inf
        self.intervals = [*self.intervals[-14:], interval] if interval > 0 else self.intervals
        is_gap = abs(interval) > _GAP * usual
        return {"gap": "comes after a gap in time. The stream goes on from there."} if is_gap else {}
