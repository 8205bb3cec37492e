"""The slices that listen to one population, summed up so that asking about a patch does not go through them all."""

from functools import cached_property

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.signals import Patch


class Listeners:
    def __init__(self) -> None:
        self.heard: dict[bool, list[Patch]] = {True: [], False: []}  # by whether they are addressed by position

    def add(self, heard: Patch, by_position: bool) -> None:
        self.heard[by_position].append(heard)
        vars(self).pop("_tables", None)

    def overlaps(self, patch: Patch) -> tuple[int, int]:
        """Over all listeners: (the patch's positions that those addressed by position hear, the neurons others do)."""
        (rows, columns), begun, ended, neurons = self._tables
        top, bottom, left, right = (
            min(patch[0], rows),
            min(patch[1], rows),
            min(patch[2], columns),
            min(patch[3], columns),
        )
        positions = cells = 0
        if begun and ended:  # those that begin before the patch ends, less those that have ended where it begins
            positions = begun[bottom, right] - begun[top, right] - ended[bottom, left] + ended[top, left]
        if neurons:
            cells = neurons[bottom, right] - neurons[top, right] - neurons[bottom, left] + neurons[top, left]
        return positions, cells

    @cached_property
    def _tables(self) -> tuple[tuple[int, int], memoryview | None, memoryview | None, memoryview | None]:
        """Their extent, and summed-area tables."""
        by_position, by_neuron = (np.array(self.heard[kind], np.int64).reshape(-1, 4).T for kind in (True, False))
        rows, columns = np.hstack([by_position, by_neuron])[1::2].max(axis=1, initial=0).tolist()

        def table(top: Array, bottom: Array, left: Array, right: Array) -> memoryview | None:
            if not len(top):
                return None
            corners = np.zeros((rows + 2, columns + 2), np.int64)
            for row, column, sign in ((top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)):
                np.add.at(corners, (row + 1, column + 1), sign)
            return corners.cumsum(0).cumsum(1).cumsum(0).cumsum(1).data  # which gives plain ints, and quickly

        top, bottom, left, right = by_position
        return (
            (rows, columns),
            table(top, bottom, left, left + 1),
            table(top, bottom, right - 1, right),
            table(*by_neuron),
        )
