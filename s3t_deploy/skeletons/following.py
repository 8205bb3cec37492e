"""Keeping each person in one place among a frame's bodies, as people come and go."""

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.skeleton import Skeleton


def visible(bodies: Array) -> Array:
    """For each of (bodies, joints, axes), whether anything is known of it."""
    return np.asarray((np.abs(bodies) > 0).any(axis=(1, 2)))


class Follower:
    def __init__(self, body: Skeleton, seats: int) -> None:
        self.shape = seats, body.count, body.dimensions
        self.places: dict[int, Array] = {}  # where each seat's person was last

    def seated(self, bodies: Array) -> Array:
        """Each seat takes the nearest body, and bodies left over take free seats. An empty seat is zeros."""
        bodies, frame = bodies[visible(bodies)], np.zeros(self.shape, np.float32)
        if len(bodies) == self.shape[0] == 1 and np.isfinite(bodies).all():
            self.places[0] = bodies[0].mean(axis=0)
            return bodies
        known = np.isfinite(bodies)
        middles = np.where(known, bodies, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
        pairs = [(np.abs(at - place).sum(), s, b) for s, place in self.places.items() for b, at in enumerate(middles)]
        pairs += [(np.inf, seat, body) for seat in range(self.shape[0]) for body in range(len(bodies))]
        taken: dict[int, int] = {}
        for _, seat, body in sorted(pairs):
            if seat not in taken and body not in taken.values():
                taken[seat], frame[seat], self.places[seat] = body, bodies[body], middles[body]
        return frame
