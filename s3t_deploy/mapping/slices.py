"""Slices of populations. A population is a grid of positions by channels, with its copies one after another."""

from dataclasses import dataclass

from s3t_deploy.ir.signals import Patch

HOST = -1  # in place of a core's number


@dataclass(frozen=True)
class Slice:
    population: str
    patch: Patch
