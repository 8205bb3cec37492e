"""What trackers write is read as it is, and the model still sees a person who sits down."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import EXAMPLES, SHARED, cli, cli_json, refusal
from tests.skeletons.trackers import A_FRAME_A_LINE, CLIP, FLAT, WITH_DEPTH, azure


def saved(path, folder):
    cli_json("inspect", path, "--save", folder / "saved.npy")
    return np.load(folder / "saved.npy")


@pytest.mark.parametrize("write", WITH_DEPTH + FLAT)
def test_inspect_saves_what_the_file_holds(tmp_path, write):
    path, expected = write(tmp_path)
    assert_allclose(saved(path, tmp_path), expected, rtol=1e-6, strict=False)


@pytest.mark.parametrize("write", WITH_DEPTH)
def test_the_example_takes_it_with_no_flag(example, tmp_path, write):
    path = write(tmp_path)[0]
    result = cli_json("simulate", example, "--stream", path, "--backend", "native")
    assert result["class_name"] == "sit down"
    if write in A_FRAME_A_LINE:
        piped = cli_json("simulate", example, "--stream", "-", "--window", len(CLIP), stdin=path.read_text())
        assert (piped["class_name"], piped["frames"]) == ("sit down", len(CLIP))


@pytest.mark.parametrize("write", FLAT)
def test_flat_poses_are_named_to_a_3d_model_and_taken_by_a_2d_one(example, exported, tmp_path, write):
    path = write(tmp_path)[0]
    assert "holds 2-D poses" in refusal("simulate", example, "--stream", path)
    flat = exported(EXAMPLES / "ucla-2d")
    assert cli_json("simulate", flat, "--stream", path, "--backend", "native")["class_name"] == "sit down"


def test_inspect_draws_the_skeleton_upright(tmp_path):
    output = cli("inspect", azure(tmp_path)[0], "--plot", tmp_path / "a.svg").stdout
    drawing = output[output.index("frame 0") :].splitlines()[1:-1]
    heights = [row for row, line in enumerate(drawing) if "O" in line[:25]]
    assert "azure-kinect" in output and len(drawing) == 17 and heights == [0]
    assert "from the side" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    "case", sorted(path.parent.name for path in SHARED.glob("cases/poses/*/expected.npy")) or ["none"]
)
def test_the_shared_cases(shared, tmp_path, case):
    folder = shared / "cases/poses" / case
    path = folder / (folder / "note.txt").read_text().split("--stream ")[1].split()[0]
    assert_allclose(saved(path, tmp_path), np.load(folder / "expected.npy"), atol=1e-4)
