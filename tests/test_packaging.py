"""The package works from a wheel, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from tests.helpers import COMMAND, EXAMPLE, ROOT, sitting_down

FOLDERS = {"s3t_deploy": "s3t_deploy", "converters": "s3t_deploy/converters", "hw_profiles": "s3t_deploy/hw_profiles"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_under_one_name(wheel):
    wanted = {
        f"{package}/{os.path.relpath(os.path.join(parent, file), ROOT / folder)}"
        for folder, package in FOLDERS.items()
        for parent, _, files in os.walk(ROOT / folder)
        for file in files
        if "__pycache__" not in parent
    }
    assert "s3t_deploy/hw_profiles/loihi2.toml" in wanted
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == wanted


def test_the_wheel_runs_the_main_job(lava, wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    np.save(tmp_path / "skel.npy", sitting_down())

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=200)

    assert run(sys.executable, "-c", "import s3t_deploy.converters as c; print(c.__file__)").startswith(str(tmp_path))
    run(*COMMAND, "export", EXAMPLE / "best_model.pth", "--target", "loihi2")
    result = json.loads(run(*COMMAND, "simulate", "--stream", "skel.npy", "--json"))
    assert (result["backend"], result["class_name"]) == ("lava", "sit down")
