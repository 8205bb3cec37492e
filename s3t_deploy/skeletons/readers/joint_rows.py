"""Text with a joint a line: under a header, as loggers write it, or bare, as MSR Action3D and NW-UCLA are."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from s3t_deploy.errors import DeployError
from s3t_deploy.formats.skeleton import MAX_JOINTS
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons import body_check
from s3t_deploy.skeletons.clips import Clip, Form, ReadOptions, require_length
from s3t_deploy.skeletons.readers.cells import DELIMITERS, cells_of, moment, number
from s3t_deploy.skeletons.readers.columns import points_in, roles_of
from s3t_deploy.skeletons.readers.frames import Frame, numbers, to_clip
from s3t_deploy.skeletons.readers.names import named_joints
from s3t_deploy.skeletons.skeleton import shipped

_MSR_NAME = re.compile(r"a\d+_s\d+_e\d+_skeleton3D", re.IGNORECASE)


def read_joint_rows(path: Path, options: ReadOptions) -> Clip | None:
    """None if the file is not of that kind."""
    lines = [line for line in path.read_text("utf-8-sig", "replace").splitlines() if line.strip(' \t,;"')]
    for index, line in enumerate(lines[:20]):
        for delimiter in DELIMITERS:
            header = cells_of(line.lstrip("#% "), delimiter)
            if len(points_in(header)[0]) == 1 and "joint" in roles_of(header):
                rows = [cells_of(row, delimiter) for row in lines[index + 1 :] if row != line]
                return _titled(rows, header, str(path), options)
    points = bare_points(lines)
    return None if points is None else _untitled(points, path, options)


def bare_points(lines: list[str]) -> Array | None:
    """(lines, values), if each line is a point with perhaps a state."""
    rows = [list(map(number, re.split(r"[\s,;]+", line.strip(" \t,;")))) for line in lines]
    if len({len(row) for row in rows}) != 1 or len(rows[0]) not in (3, 4) or any(None in row for row in rows):
        return None
    return numbers(rows, "")[:, :3]


def _untitled(points: Array, path: Path, options: ReadOptions) -> Clip | None:
    """Nothing marks the frames, so the skeleton whose bones fit does."""
    if _MSR_NAME.match(path.name) and len(points) % 20 == 0:
        return Clip(
            str(path), points.reshape(-1, 1, 20, 3), form=Form(shipped()["msr-action3d"], writer="MSR Action3D")
        )
    fitting = [each for each in (options.skeleton, *shipped().values()) if each and len(points) % each.count == 0]
    known = np.where(points.any(axis=1, keepdims=True) & (np.abs(points) < 1e30), points, np.nan)
    slacks = [body_check.slack(body_check.sampled(known.reshape(-1, each.count, 3)), each) for each in fitting]
    if not fitting or min(slacks) > body_check.NO_BONES:
        return None
    frames = points.reshape(-1, 1, fitting[int(np.argmin(slacks))].count, 3)
    require_length(len(frames), str(path))
    return Clip(str(path), frames)


def _titled(rows: list[list[str]], header: list[str], name: str, options: ReadOptions) -> Clip | None:
    (_, (columns,), form), roles = points_in(header), roles_of(header)
    when = roles.get("frame", roles.get("time"))
    found: dict[object, dict[str, dict[str, list[float | None]]]] = defaultdict(lambda: defaultdict(dict))
    repeats: dict[tuple[str, str], int] = defaultdict(int)  # with no time, a joint that comes again begins a frame
    for index, row in enumerate(rows):
        if len(row) <= max(*columns, *roles.values()) or None in (point := [number(row[column]) for column in columns]):
            raise DeployError(f"Row {index + 1} of {name} lacks a coordinate or has text for one. Correct it.")
        body, joint = row[roles["body"]].strip() if "body" in roles else "", row[roles["joint"]].strip()
        repeats[body, joint] += 1
        joints = found[repeats[body, joint] if when is None else row[when].strip()][body]
        if joint in joints:
            raise DeployError(f"Row {index + 1} of {name} repeats a joint of its frame. Add a column body_id.")
        joints[joint] = point
    names = list(dict.fromkeys(joint for _, joint in repeats))
    if not 2 <= len(names) <= MAX_JOINTS:
        return None
    if all(joint.isdecimal() and len(joint) < 4 for joint in names):
        names.sort(key=int)
    elif named := named_joints(names, options):
        names, form = [names[index] for index in named[1]], replace(form, skeleton=named[0], names_joints=True)
    lost = [np.nan] * len(columns)
    frames = [
        Frame(
            numbers([[b.get(j, lost) for j in names] for b in bodies.values()], name), form, [*bodies], moment(str(key))
        )
        for key, bodies in found.items()
    ]
    if all(frame.time is not None for frame in frames):
        frames.sort(key=lambda frame: frame.time or 0)
    return to_clip(frames, name)
