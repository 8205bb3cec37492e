"""Finding the coordinates among a table's columns, from its header."""

import re
from collections import defaultdict

# In the order of the models' joints. Kinect 2 names come first; Kinect 1 has others for the spine.
_KINECT = (
    "spinebase spinemid neck head shoulderleft elbowleft wristleft handleft shoulderright elbowright wristright "
    "handright hipleft kneeleft ankleleft footleft hipright kneeright ankleright footright spineshoulder "
    "handtipleft thumbleft handtipright thumbright"
)
_JOINT_ORDER = {name: index for index, name in enumerate(_KINECT.split())}
_JOINT_ORDER |= {"hipcenter": 0, "hipcentre": 0, "spine": 1, "shouldercenter": 2, "shouldercentre": 2}
_UNIT = re.compile(r"[\s_]*[(\[]\s*[a-z]{1,11}\s*[)\]]$|[\s_](m|cm|mm)$")
_AXIS_LAST = re.compile(r"(?P<joint>.*?)[\W_]*(?P<axis>[xyzw])")
_AXIS_FIRST = re.compile(r"(?P<axis>[xyzw])(?=[\W_\d])[\W_]*(?P<joint>.*)")
_NO_POSITION = re.compile(r"orient|rot|quat|colou?r|depth|veloc|accel|floor|lean")


def joint_index(name: str) -> int | None:
    """The place of a Kinect joint, however its name is spelled: SpineBase, left_hand, JointType_Head."""
    word = re.sub(r"[^a-z]|jointtype|joint|position|pos|body|person|skeleton", "", name.lower())
    return _JOINT_ORDER.get(re.sub(r"^(left|right)(.+)", r"\2\1", word))


def coordinate_columns(header: list[str]) -> list[int]:
    """The columns of x, y and z for one joint after another; none if the header names no axes."""
    axes: dict[tuple[str, int], dict[str, int]] = defaultdict(dict)
    for column, title in enumerate(header):
        title = _UNIT.sub("", title[:200].strip().lower())
        if match := _AXIS_FIRST.fullmatch(title) or _AXIS_LAST.fullmatch(title):
            repeat = 0  # a second person may repeat the first's titles
            while match["axis"] in axes[match["joint"], repeat]:
                repeat += 1
            axes[match["joint"], repeat][match["axis"]] = column
    joints = {key: found for key, found in axes.items() if set(found) == set("xyz") and not _NO_POSITION.search(key[0])}
    return [joints[key][axis] for key in _in_model_order(list(joints)) for axis in "xyz"]


def _in_model_order(joints: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """By name where all are Kinect's, else by the numbers in their names, else as they stand."""
    numbers = {key: [int(digits) for digits in re.findall(r"\d+", key[0])] for key in joints}
    if all(joint_index(name) is not None for name, _ in joints):
        seen: dict[int | None, int] = defaultdict(int)
        places = {}
        for key in joints:
            index = joint_index(key[0])
            places[key] = (seen[index], index or 0)
            seen[index] += 1
        return sorted(joints, key=places.__getitem__)
    if len({re.sub(r"\d+", "", name) for name, _ in joints}) == 1 and all(len(n) == 1 for n in numbers.values()):
        return sorted(joints, key=lambda key: (key[1], numbers[key]))
    return joints
