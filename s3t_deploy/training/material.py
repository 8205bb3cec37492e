"""What training data says of the model to be made: its skeleton and classes, and which part is held out."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.skeletons.classes import class_number, is_idle
from s3t_deploy.skeletons.clips import Clip
from s3t_deploy.training.plan import Plan

MAX_CLASSES = 4096


def labels_of(clips: Sequence[Clip]) -> set[int | str]:
    labels = {clip.label for clip in clips if clip.actions is None}
    return {label for label in labels | {span.label for c in clips for span in c.actions or ()} if label is not None}


def class_names_for(labels: set[int | str], known: Sequence[str], count: int | None, continuous: bool) -> list[str]:
    """The `known` names if the labels are theirs, or else new ones, in natural order. Idle is not among them."""
    named = {str(label) for label in labels if not (continuous and is_idle(label))}
    if any(isinstance(label, str) for label in labels):
        if len(named) == len(known) and all(class_number(name, known, by_name=True) is not None for name in named):
            return list(known)
        return sorted(
            named, key=lambda name: [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", name.casefold())]
        )
    count = count or min(max(len(known), 1 + max(map(int, labels), default=0)), MAX_CLASSES)
    return list(known) if count == len(known) else [f"class {index}" for index in range(count)]


def describe_held_out(clips: list[Clip], held_out: list[Clip]) -> str:
    if not held_out:
        return ""
    what = f"{len(held_out):,} {'clips' if held_out[0].actions is None else 'recordings'}"
    subjects = {clip.subject for clip in held_out}
    apart = None not in subjects and not subjects & {clip.subject for clip in clips}
    return f"{what} of subjects {listing(sorted(map(str, subjects)))}" if apart else what


def hold_out(clips: list[Clip], plan: Plan, by_subject: bool) -> tuple[list[Clip], list[Clip]]:
    """(to train on, held out). Whole subjects are held out where that leaves every class to train on."""
    subjects, random = sorted({clip.subject or "" for clip in clips}), np.random.default_rng(plan.seed)
    if unknown := set(plan.held_out_subjects) - set(subjects):
        raise DeployError(f"held_out_subjects names {listing(unknown)}, and the data has {listing(subjects)}.")
    chosen = set(plan.held_out_subjects)
    if not chosen and plan.holdout and by_subject and len(subjects) > 1 and "" not in subjects:
        count = min(max(round(plan.holdout * len(subjects)), 1), len(subjects) - 1)
        chosen = {subjects[index] for index in np.random.default_rng([plan.seed, 1]).permutation(len(subjects))[:count]}
        if labels_of([clip for clip in clips if clip.subject not in chosen]) != labels_of(clips):
            chosen = set()
    if chosen:
        return [clip for clip in clips if clip.subject not in chosen], [
            clip for clip in clips if clip.subject in chosen
        ]
    if len(clips) < 3 and plan.holdout and all(clip.actions is not None for clip in clips):
        kept, held = zip(*(_cut(clip, plan.holdout) for clip in clips), strict=True)
        return list(kept), [clip for clip in held if len(clip.frames)]
    held_out = set(random.permutation(len(clips))[: round(plan.holdout * len(clips))].tolist())
    return [clip for i, clip in enumerate(clips) if i not in held_out], [clips[i] for i in sorted(held_out)]


def _cut(recording: Clip, share: float) -> tuple[Clip, Clip]:
    """Its start and its end, parted between two actions."""
    actions, at = recording.actions or [], round((1 - share) * len(recording.frames))
    at = max([at, *(span.end for span in actions if span.start < at)])
    later = [span._replace(start=span.start - at, end=span.end - at) for span in actions if span.start >= at]
    return (
        replace(recording, frames=recording.frames[:at], actions=[span for span in actions if span.start < at]),
        replace(recording, frames=recording.frames[at:], actions=later),
    )
