"""Feeding a user's clips to a model, and telling the user what had to be mended or left out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from s3t_deploy.errors import DeployError, warn
from s3t_deploy.files import PathLike
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.cleaning import prepare
from s3t_deploy.skeletons.clips import Clip, Notes, ReadOptions, Source
from s3t_deploy.skeletons.recipe import Recipe
from s3t_deploy.skeletons.sources import open_source

Progress = Callable[[int, int], None]  # called with (done, total)
_NAMED_FAILURES = 20


class Trained(Protocol):
    """A checkpoint or a bundle's manifest."""

    @property
    def recipe(self) -> Recipe: ...

    @property
    def input_rms(self) -> float: ...


def read_options(model: Trained, layout: str | None, split: str | None) -> ReadOptions:
    return ReadOptions(model.recipe.joints, model.recipe.persons, layout, split)


def prepare_one(clip: Clip, model: Trained) -> Array:
    frames, notes = prepare(clip.frames, clip.name, model.recipe, model.input_rms)
    for note in (clip.notes | notes).values():
        warn(f"{clip.name} {note}")
    return frames


class NoteBook:
    """Counts notes by kind, so that a thousand clips give a few warnings."""

    def __init__(self, what: str) -> None:
        self.what = what
        self.first: dict[str, str] = {}
        self.counts: dict[str, int] = defaultdict(int)

    def add(self, name: str, notes: Notes) -> None:
        for kind, note in notes.items():
            self.first.setdefault(kind, f"{name} {note}")
            self.counts[kind] += 1

    def warn(self, repeats_only: bool = False) -> None:
        for kind, note in self.first.items():
            if repeats_only and self.counts[kind] == 1:
                continue
            warn(
                note
                + (f" The like holds for {self.counts[kind]:,} {self.what} in all." if self.counts[kind] > 1 else "")
            )
        self.first.clear()
        self.counts.clear()


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    label: int | None
    inputs: list[Array]  # preprocessed for each model
    recorded: Array


class DataSet:
    """The usable clips of a file or folder, read as they are needed. Others are named and counted."""

    def __init__(
        self,
        path: PathLike,
        models: Sequence[Trained],
        layout: str | None = None,
        split: str | None = None,
        classes: int | None = None,
        most: int | None = None,
    ) -> None:
        """With `most`, only that many clips are read, spread evenly."""
        self.path, self.models, self.classes = Path(path), models, classes
        self.source = open_source(self.path, read_options(models[0], layout, split))
        if most is not None and most < (count := self.source.count):
            entries = (entry for index, entry in enumerate(self.source) if index * most % count < most)
            self.source = Source(self.source.description, most, entries)
        self.skipped: dict[str, str] = {}

    def inputs(self, size: int = 1, progress: Progress | None = None) -> Iterator[Array]:
        """Batches of clips, preprocessed for the first model."""
        return (np.stack([sample.inputs[0] for sample in batch]) for batch in self.batches(size, progress))

    def batches(self, size: int, progress: Progress | None = None) -> Iterator[list[Sample]]:
        notes, batch, done = NoteBook("clips"), [], 0
        for done, entry in enumerate(self.source, 1):
            try:
                batch.append(self._sample(entry.name, entry.load(), notes))
            except DeployError as error:
                self.skipped[entry.name] = str(error)
            if len(batch) == size or (batch and done == self.source.count):
                yield batch
                batch = []
            if progress and not batch:
                progress(done, self.source.count)
        causes = list(self.skipped.values())
        if len(causes) == done:
            raise DeployError(
                causes[0] if done == 1 else f"None of the {done:,} clips in {self.path} is usable. {causes[0]}"
            )
        for cause in causes[:_NAMED_FAILURES]:
            warn(f"Skipped: {cause}")
        if causes:
            warn(f"{len(causes):,} of {done:,} clips were skipped, and count in no figure.")
        notes.warn()

    def _sample(self, name: str, clip: Clip, book: NoteBook) -> Sample:
        if self.classes and clip.label is not None and not 0 <= clip.label < self.classes:
            raise DeployError(
                f"{clip.name} is labelled class {clip.label} (counting from 0), and the model has "
                f"{self.classes} classes. Check that the data belongs to this model."
            )
        prepared = [prepare(clip.frames, clip.name, model.recipe, model.input_rms) for model in self.models]
        book.add(clip.name, clip.notes | {kind: note for _, notes in prepared for kind, note in notes.items()})
        return Sample(name, clip.label, [frames for frames, _ in prepared], clip.frames)
