"""Writing a bundle where one already is, and leaving alone what the user keeps beside it."""

import json
import re
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from s3t_deploy.errors import DeployError
from s3t_deploy.files import holds_files, require_room, staged_folder
from s3t_deploy.formats.bundle import FORMAT, MANIFEST

_LISTED = re.compile(r"[\w-]+(/\w[\w.@+-]*)+")  # so that no manifest can name a file outside its folder
_STAGE = re.compile(r"chip/stage_\d+\.nir|host/(input_embed|head|(input_)?lif(_in)?|blocks\.\d+\.attn\.\w+)\.onnx")


def require_replaceable(path: Path, force: bool) -> None:
    _replaceable(path, force)
    require_room(path)


def staged_bundle(path: Path, force: bool) -> AbstractContextManager[Path]:
    return staged_folder(path, partial(_replaceable, force=force))


def _replaceable(folder: Path, force: bool) -> list[str]:
    """The files that a new bundle replaces. Only an empty folder is taken or, when told to, a bundle."""
    if not folder.is_file() and not holds_files(folder):
        return []
    if not (ours := _own_files(folder)):
        raise DeployError(f"{folder} exists and is not a bundle, so it is left alone. Choose another --out.")
    if not force:
        raise DeployError(f"{folder} already holds a bundle. Pass --force to replace it, or choose another --out.")
    return [name for name in ours if not (folder / name).is_dir() and not (folder / name).parent.is_symlink()]


def _own_files(folder: Path) -> list[str]:
    """Those that the manifest lists, in any format. Where that is damaged, the stages go by their names."""
    text = (folder / MANIFEST).read_bytes() if (folder / MANIFEST).is_file() else b""
    try:
        manifest = json.loads(text)
        listed = [each["file"] for each in manifest.get("stages", [manifest])] + manifest.get("also_written", [])
        return [MANIFEST, *dict.fromkeys(filter(_LISTED.fullmatch, listed))] if manifest["format"] == FORMAT else []
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        names = (path.relative_to(folder).as_posix() for path in folder.glob("*/*"))
        stages = list(filter(_STAGE.fullmatch, names))
        in_both_places = len({name.partition("/")[0] for name in stages}) == 2
        return [MANIFEST, *stages] if in_both_places or f'"{FORMAT}"'.encode() in text else []
