"""What a training folder's latest_model.pth says of its run, under the key `run`."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, Literal

from s3t_deploy.formats.record import Record

VERSION = 2
Config = dict[str, Any]
_UNUSED_IN_V1 = {"model_args": {"dropout": 0.0}}  # it read the value and never applied it


class RunV2(Record):
    format_version: Literal[2] = 2
    config: Config  # as config.yaml has it
    data_sha256: str
    init_sha256: str | None  # of the weights that it started from; None for new ones
    began_in_format: Literal[1, 2] = 2  # format 1 did not record those weights


def digest(prefix: object, data: Iterable[bytes]) -> str:
    hashed = hashlib.sha256(json.dumps(prefix).encode())
    for part in data:
        hashed.update(part)
    return hashed.hexdigest()


def upgrade(identity: str, config: Config, clips: int, data: list[bytes]) -> RunV2:
    """Format 1 is one hash, of the folder's config.yaml and the data. Other data gives a run that nothing matches."""
    same = digest([config, clips], data) == identity
    used = {
        section: config[section] | values
        for section, values in _UNUSED_IN_V1.items()
        if values.keys() <= config[section].keys()
    }
    return RunV2(
        config=config | used, data_sha256=digest(clips, data) if same else "", init_sha256=None, began_in_format=1
    )
