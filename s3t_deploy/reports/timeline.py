"""Predictions over a long recording, merged into stretches of one action."""

from dataclasses import dataclass

MAX_STRETCHES = 10_000  # the latest are kept, so that memory stays flat


@dataclass
class Stretch:
    """Frames on which successive predictions agree. A prediction covers the frames since the one before."""

    first_frame: int
    last_frame: int
    prediction: int | None
    class_name: str | None
    share: float  # the mean over its predictions
    predictions: int = 1


class Timeline:
    def __init__(self) -> None:
        self.stretches: list[Stretch] = []

    def add(self, frame: int, prediction: int | None, class_name: str | None, share: float) -> None:
        last = self.stretches[-1] if self.stretches else None
        if last is None or last.prediction != prediction:
            self.stretches.append(Stretch(last.last_frame + 1 if last else 0, frame, prediction, class_name, share))
            del self.stretches[:-MAX_STRETCHES]
        else:
            last.last_frame, last.predictions = frame, last.predictions + 1
            last.share += (share - last.share) / last.predictions
