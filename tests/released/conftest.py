import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Works in a fresh copy of what release dcb7cc0 wrote."""
    with tarfile.open(Path(__file__).with_name("dcb7cc0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path
