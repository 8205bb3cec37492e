"""MATLAB files, such as UTD-MHAD's."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from s3t_deploy.errors import DeployError, first_line, listing
from s3t_deploy.files import MIB, require_file
from s3t_deploy.skeletons.clips import Form, ReadOptions, Source
from s3t_deploy.skeletons.readers.annotations import clip_from_array
from s3t_deploy.skeletons.readers.layouts import spelled
from s3t_deploy.skeletons.skeleton import shipped

_MAX_BYTES = 256 * MIB


def read_mat(path: Path, options: ReadOptions) -> Source:
    from scipy.io import loadmat, whosmat

    require_file(path, "MATLAB file", _MAX_BYTES)
    try:
        shapes = {name: shape for name, shape, kind in whosmat(path) if kind not in ("cell", "struct", "char")}
        names = [name for name in (options.split, "d_skel") if name in shapes][:1]
        names = names or [name for name, shape in shapes.items() if min(shape) > 1]
        if len(names) != 1 or 8 * np.prod(shapes[names[0]], dtype=float) > _MAX_BYTES:
            raise DeployError(
                f"{path} holds {listing(shapes) or 'no plain array'}. Choose one array of at most "
                f"{_MAX_BYTES // MIB} MiB with --split NAME."
            )
        array = loadmat(path, variable_names=names)[names[0]]
    except (DeployError, PermissionError):
        raise
    except Exception as error:  # SciPy raises nearly any type on bytes that MATLAB did not write
        raise DeployError(f"{path} is not a readable MATLAB file: {first_line(error)}. Save it with -v7.") from error
    is_utd = names == ["d_skel"] and array.ndim == 3 and array.shape[:2] == (20, 3)
    clip, layout = clip_from_array(np.asarray(array), str(path), replace(options, layout="VCT") if is_utd else options)
    form = Form(shipped()["utd-mhad"], writer="UTD-MHAD") if is_utd else Form()
    return Source.single(f"MATLAB array {names[0]}, {spelled(layout)}", replace(clip, form=form))
