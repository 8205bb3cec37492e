"""A table as people save it gives the clean clip, or a refusal that names the cause."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from s3t_deploy import DeployError
from s3t_deploy.skeletons.clips import ReadOptions
from s3t_deploy.skeletons.readers.lines import live_frames
from s3t_deploy.skeletons.readers.sources import read_clip
from s3t_deploy.skeletons.skeleton import shipped
from tests.skeletons.skeleton_files import lines
from tests.skeletons.trackers import CLIP

UCLA = ReadOptions(shipped()["nw-ucla"], 1)
ROWS = CLIP.reshape(len(CLIP), -1).tolist()
NAMES = ["".join(map(str.title, name.split("_")[::-1])) for name in UCLA.skeleton.joints]
TITLES = [f"{name}_{axis}" for name in NAMES for axis in "xyz"]
BY_NAME = np.argsort(TITLES)
BY_AXIS = sorted(range(60), key=lambda column: (column % 3, TITLES[column]))
EXTRAS = {
    "a class": lambda t: 4,
    "class 0": lambda t: 0,
    "a name": lambda t: "sit",
    "frames": lambda t: t,
    "seconds": lambda t: round(t / 30, 3),
    "seconds, with jitter": lambda t: 0.7 + t / 30 + 0.004 * (t % 3),
    "the epoch": lambda t: 1.7e9 + t / 30,
    "a date": lambda t: f"2024-05-01T10:00:{t:02}",
}


def read(folder, text):
    (folder / "a.csv").write_text(text)
    return read_clip(folder / "a.csv", UCLA).frames


@given(st.lists(st.sampled_from(list(EXTRAS)), max_size=2), st.lists(st.sampled_from(list(EXTRAS)), max_size=2))
def test_columns_at_either_end_with_no_header(tmp_path_factory, before, after):
    text = lines([*(EXTRAS[e](t) for e in before), *row, *(EXTRAS[e](t) for e in after)] for t, row in enumerate(ROWS))
    assert_allclose(read(tmp_path_factory.getbasetemp(), text)[:, 0], CLIP)
    assert_allclose([frame.bodies[0] for frame in live_frames(text.splitlines(), "pipe", UCLA)], CLIP)


TABLES = {
    "numbered, and a label": [[*(f"f{i}" for i in range(60)), "label"], *([*row, 1] for row in ROWS)],
    "sorted by name": [np.take(each, BY_NAME) for each in (TITLES, *ROWS)],
    "a pivot": [
        ["", *(TITLES[i][-1] for i in BY_AXIS)],
        ["joint", *(TITLES[i][:-2] for i in BY_AXIS)],
        ["frame", *[""] * 60],
        *([t, *np.take(row, BY_AXIS)] for t, row in enumerate(ROWS)),
    ],
    "joints above axes": [[cell for name in NAMES for cell in (name, "", "")], list("xyz") * 20, *ROWS],
    "descending": [["frame", *TITLES], *([t, *row] for t, row in list(enumerate(ROWS))[::-1])],
    "descending, bare": [[t / 30, *row] for t, row in list(enumerate(ROWS))[::-1]],
    "sorted as text": [["frame", *TITLES], *sorted(([t, *row] for t, row in enumerate(ROWS)), key=lambda r: str(r[0]))],
    "a body after the other": [
        ["frame", "body_id", *TITLES],
        *([t, body, *np.add(row, body)] for body in (0, 1) for t, row in enumerate(ROWS)),
    ],
    "a joint a row": [
        ["frame", "joint", "x", "y", "z"],
        *([t, NAMES[j], *CLIP[t, j]] for j in np.argsort(NAMES) for t in range(len(CLIP))),
    ],
}


@pytest.mark.parametrize("case", TABLES)
def test_a_table_gives_the_clean_clip(tmp_path, case):
    assert_allclose(read(tmp_path, lines(TABLES[case]))[:, 0], CLIP)


@pytest.mark.parametrize("header", [[], [["time", *TITLES]]], ids=["bare", "titled"])
def test_half_tracked_first_rows_and_rows_of_commas(tmp_path, header):
    expected, table = CLIP.copy(), [[t / 30, *row] for t, row in enumerate(ROWS)]
    expected[:3, 7:], expected[9:11] = np.nan, 0
    for row in table[:3]:
        row[22:] = [""] * 39
    table[9:11] = [[""] * 61] * 2
    assert_allclose(read(tmp_path, lines(header + table))[:, 0], expected)


def test_what_is_truly_ambiguous_is_refused(tmp_path):
    noise = np.random.default_rng(0).normal(size=(9, 59))
    with pytest.raises(DeployError, match="could be the first or the last"):
        read(tmp_path, lines([t, *row, t] for t, row in enumerate(noise)))


def test_the_shared_tables(shared):
    clean = np.load(shared / "cases/tables/clean.npy")
    for path in (shared / "cases/tables").glob("*.csv"):
        frames = read_clip(path, UCLA).frames[:, 0]
        known = np.isfinite(frames) & (frames != 0)
        assert known.mean() > 0.8
        assert_allclose(frames[known], clean[known], atol=1e-6, err_msg=path.name)
