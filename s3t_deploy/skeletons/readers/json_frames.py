"""A frame as JSON: plain lists, or as Azure Kinect, OpenPose, MediaPipe and YOLO write it."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from s3t_deploy.errors import DeployError
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.clips import Form, ReadOptions
from s3t_deploy.skeletons.readers.frames import Frame, as_bodies, numbers
from s3t_deploy.skeletons.readers.names import named_joints
from s3t_deploy.skeletons.skeleton import from_names, shipped

_LIST_KEYS = ["pose_world_landmarks", "world_landmarks", "pose_landmarks", "landmarks", "bodies", "people"]
_LIST_KEYS += ["skeleton", "skeletons", "joints", "keypoint", "keypoints", "frame"]
_BODY_KEYS = ("joint_positions", "pose_keypoints_3d", "pose_keypoints_2d", "keypoints", "joints", "landmarks")
_SCORE_KEYS = ("score", "confidence", "visibility", "visible", "conf")
_TIME_KEY = re.compile(r"time|^t$|^frame", re.IGNORECASE)
_OPENPOSE_18 = "Nose Neck RShoulder RElbow RWrist LShoulder LElbow LWrist RHip RKnee RAnkle LHip LKnee LAnkle"


def json_frame(value: Any, name: str, options: ReadOptions, joint_names: Any = None) -> Frame:
    try:
        frame = _frame(value, name, options)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
        raise DeployError(f"{name} is not a frame as any known tracker writes it. Give a list of joints.") from error
    if isinstance(joint_names, list) and len(joint_names) == frame.bodies.shape[1]:
        return _named(frame, list(map(str, joint_names)), options)
    return frame


def _frame(value: Any, name: str, options: ReadOptions) -> Frame:
    if not isinstance(value, dict) or _is_points(value):
        return _bodies(value, "", name, options)
    times = [v for key, v in sorted(value.items(), reverse=True) if _TIME_KEY.search(key) and type(v) in (int, float)]
    keys = [key for key in _LIST_KEYS if key in value and isinstance(value[key], list | dict | None)]
    keys = [key for key in keys if value[key]][:1] or keys[:1] or [k for k, v in value.items() if isinstance(v, list)]
    if len(keys) != 1:
        raise DeployError(f'{name} should hold one list of coordinates. Put it under "joints".')
    return replace(_bodies(value[keys[0]], keys[0], name, options), time=float(times[0]) if times else None)


def _bodies(value: Any, key: str, name: str, options: ReadOptions) -> Frame:
    if value is None or value in ([], {}):
        return Frame()
    if isinstance(value, list) and isinstance(value[0], dict) and "x" not in value[0]:
        return _tracked(value, name, options)
    several = isinstance(value, list) and isinstance(value[0], list) and isinstance(next(iter(value[0]), 0), dict)
    if not several and not _is_points(value):
        return Frame(as_bodies(value, name, options))
    frames = [_points(each, name, options) for each in (value if several else [value])]
    frame = replace(frames[0], bodies=np.concatenate([each.bodies for each in frames]))
    if frame.bodies.shape[1] != shipped()["mediapipe-33"].count or frame.form.skeleton:
        return frame
    unit = "image" if key == "pose_landmarks" else None
    return replace(frame, form=replace(frame.form, skeleton=shipped()["mediapipe-33"], unit=unit, writer="MediaPipe"))


def _is_points(value: Any) -> bool:
    """A list of {x, y, z}, or points by name."""
    if isinstance(value, dict):
        points = [item for item in value.values() if isinstance(item, list | dict) and 2 <= len(item) <= 8]
        return len(points) >= max(len(value) - 3, 4)
    return isinstance(value, list) and isinstance(value[0], dict)


def _points(value: Any, name: str, options: ReadOptions) -> Frame:
    if isinstance(value, dict):
        value = {key: point for key, point in value.items() if isinstance(point, list | dict)}
    points = list(value.values()) if isinstance(value, dict) else value
    names = list(value) if isinstance(value, dict) else [str(point.get("name", "")) for point in points]
    form = Form()
    if isinstance(points[0], dict):
        keys = ["x", "y", *[key for key in ("z", *_SCORE_KEYS) if key in points[0]][:1]]
        points = [[point[key] for key in keys] for point in points]
        form = Form(has_depth="z" in keys, has_score=keys[-1] in _SCORE_KEYS)
    return _named(Frame(as_bodies([points], name, options), form), names, options)


def _named(frame: Frame, names: list[str], options: ReadOptions) -> Frame:
    if not (found := named_joints(names, options)):
        return frame
    skeleton, order = found
    return replace(frame, bodies=frame.bodies[:, order], form=replace(frame.form, skeleton=skeleton, names_joints=True))


def _tracked(people: list[dict[str, Any]], name: str, options: ReadOptions) -> Frame:
    key = next((key for key in _BODY_KEYS if any(person.get(key) for person in people)), None)
    if key is None:
        return Frame() if any(key in people[0] for key in _BODY_KEYS) else Frame(as_bodies(people, name, options))
    people = [person for person in people if person.get(key)]
    ids = [str(next((p[k] for k in ("body_id", "track_id", "id") if k in p), "")) for p in people]
    if key.startswith("pose_keypoints"):
        flat = key.endswith("2d")
        bodies = numbers([person[key] for person in people], name).reshape(len(people), -1, 4 - flat)[..., :3]
        eighteen = from_names([*_OPENPOSE_18.split(), "REye", "LEye", "REar", "LEar"]).in_dimensions(2)
        skeleton = {25: shipped()["body-25"], 18: eighteen}.get(bodies.shape[1])
        return Frame(bodies, Form(skeleton, has_score=flat, has_depth=not flat, any_order=True, writer="OpenPose"))
    if isinstance(people[0][key], dict) and "x" in people[0][key]:
        return yolo_frame(numbers([list(person[key].values()) for person in people], name).swapaxes(1, 2), ids)
    frames = [_bodies(person[key], key, name, options) for person in people]
    bodies, form = np.concatenate([frame.bodies for frame in frames]), frames[0].form
    if key == "joint_positions" and bodies.shape[1] == shipped()["azure-kinect"].count:
        form = Form(shipped()["azure-kinect"], axes="-x,-y,z", unit="mm", has_depth=True, writer="Azure Kinect")
    return Frame(bodies, replace(form, any_order=not any(ids)), ids)


def yolo_frame(bodies: Array, ids: list[str] | None = None) -> Frame:
    coco = shipped()["coco-17"] if bodies.shape[1] == shipped()["coco-17"].count else None
    scored, tracked = bodies.shape[2] == 3, any(ids or ())
    return Frame(bodies, Form(coco, has_score=scored, any_order=not tracked, writer="YOLO pose, coco-17"), ids)
