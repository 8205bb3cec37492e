"""Class names. A checkpoint holds none, so they follow from its joints and its number of classes."""

from pathlib import Path

NW_UCLA = (
    "pick up with one hand",
    "pick up with two hands",
    "drop trash",
    "walk around",
    "sit down",
    "stand up",
    "donning",
    "doffing",
    "throw",
    "carry",
)


def class_names(joints: int, classes: int) -> tuple[str, ...]:
    if (joints, classes) == (20, len(NW_UCLA)):
        return NW_UCLA
    if joints == 25 and classes in (60, 120):
        return tuple(Path(__file__).with_name("ntu_classes.txt").read_text("utf-8").splitlines()[:classes])
    return tuple(f"class {index}" for index in range(classes))
