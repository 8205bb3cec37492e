"""Telling an array's layout from its shape.

A layout is a string of axes: N clips, T frames, M persons, V joints, C coordinates, and F for persons,
joints and coordinates flattened in that order.
"""

import numpy as np

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.clips import Notes, ReadOptions, require_length, wrong_joints

INFERRED = ("TVC", "TF", "CTVM", "CTV", "MTVC", "TMVC", "VCT", "NTF", "NCTVM", "NCTV")
_LAST_RESORT = ("NTVC", "NTMVC", "NMTVC")  # tried only if none of the usual ones fits
_MAX_BODIES = 4
_USUAL_JOINTS = range(10, 134)


def spelled(layout: str) -> str:
    return f"({','.join(layout)})"


def infer_layout(shape: tuple[int, ...], name: str, options: ReadOptions, many: bool = False) -> str:
    """The one layout that fits the model's joints. `many` says that the first axis is known to be clips."""
    if 0 in shape:
        raise DeployError(f"{name} is empty: its shape is {shape}. Give a clip with at least one frame.")
    if options.layout:
        return _check_stated(shape, name, options, many)
    usual = [layout for layout in INFERRED if layout[0] == "N" or not many]
    fitting = [layout for layout in usual if _fits(layout, shape, options.joints)]
    fitting = [layout for layout in fitting if _persons(layout, shape, options.joints) <= 2] or fitting
    others = [layout for layout in _LAST_RESORT if _fits(layout, shape, options.joints)]
    if not fitting or (others and all(_persons(layout, shape, options.joints) > 2 for layout in fitting)):
        fitting += others
    if not fitting:
        raise _no_layout(shape, name, options.joints)
    fitting = [layout for layout in fitting if _persons(layout, shape, options.joints) <= options.persons] or fitting
    if len(fitting) > 1 and shape[:2] != (1, 1):
        raise DeployError(
            f"{name} has shape {shape}, which can be read as {' or as '.join(map(spelled, fitting))}. "
            f"Choose with {' or '.join(f'--layout {layout}' for layout in fitting)}."
        )
    return fitting[0]


def _check_stated(shape: tuple[int, ...], name: str, options: ReadOptions, many: bool) -> str:
    layout = "".join(letter for letter in str(options.layout).upper() if letter not in "(), ")
    if many and not layout.startswith("N"):
        layout = "N" + layout
    if "".join(sorted(layout.removeprefix("N"))) not in ("FT", "CTV", "CMTV"):
        raise DeployError(f"Unknown --layout {options.layout}. Name each axis once, as in {listing(INFERRED, 10)}.")
    if not _fits(layout, shape, options.joints):
        raise DeployError(
            f"{name} has shape {shape}, which is not {spelled(layout)} with {options.joints} joints and "
            "3 coordinates. Change --layout, or leave it out."
        )
    return layout


def _fits(layout: str, shape: tuple[int, ...], joints: int) -> bool:
    if len(layout) != len(shape):
        return False
    size = dict(zip(layout, shape, strict=True))
    if "F" in size:
        return size["F"] in (3 * joints, 6 * joints)
    return size["C"] == 3 and size["V"] == joints and size.get("M", 1) <= _MAX_BODIES


def _persons(layout: str, shape: tuple[int, ...], joints: int) -> int:
    size = dict(zip(layout, shape, strict=True))
    return size["F"] // (3 * joints) if "F" in size else size.get("M", 1)


def _no_layout(shape: tuple[int, ...], name: str, joints: int) -> DeployError:
    for layout in INFERRED:
        if others := [other for other in _USUAL_JOINTS if _fits(layout, shape, other)]:
            return wrong_joints(f"{name}, of shape {shape},", others[0], joints)
    flat = " It seems to hold 2-D poses; the model needs 3-D." if shape[-1:] == (2,) and 3 not in shape else ""
    return DeployError(
        f"{name} has shape {shape}, which is no known layout of {joints} joints in 3-D.{flat} Save it as "
        f"(T,{joints},3) or (3,T,{joints},M), or name its axes with --layout."
    )


def arrange(array: Array, layout: str, name: str, joints: int) -> tuple[Array, Notes]:
    """One clip's array as float32 (frames, persons, joints, 3)."""
    if array.dtype.kind not in "fiu":
        raise DeployError(f"{name} holds {array.dtype.name} values, not coordinates. Save it as floats.")
    require_length(array.shape[layout.index("T")], name)
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is counted with the NaNs later
        array = array.astype(np.float32)
    if "F" in layout:
        rows = array if layout == "TF" else array.T
        return np.ascontiguousarray(rows).reshape(len(rows), -1, joints, 3), {}
    if "M" not in layout:
        array, layout = array[..., None], layout + "M"
    frames = np.ascontiguousarray(array.transpose([layout.index(axis) for axis in "TMVC"]))
    if layout == "VCTM" and joints == 20 and _starts_at_the_head(frames):
        note = "has UTD-MHAD's joint order (head first), and was put into NW-UCLA's (hip first)."
        return frames[:, :, [3, 2, 1, 0, *range(4, 20)]], {"order": note}
    return frames, {}


def _starts_at_the_head(frames: Array) -> bool:
    """The two 20-joint orders differ in the spine alone, and both have the hips at 12 and 16."""
    body = np.nan_to_num(frames[:, 0].astype(np.float64), posinf=0, neginf=0)
    hips = (body[:, 12] + body[:, 16]) / 2
    first, fourth = (np.linalg.norm(body[:, joint] - hips, axis=-1).mean() for joint in (0, 3))
    return bool(first > 2 * fourth)
