"""The results that `explore` keeps, so that a later call with the same model and data reuses them."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from s3t_deploy.errors import DeployError, first_line, listing
from s3t_deploy.files import MIB, write_text
from s3t_deploy.formats import bundle_v1
from s3t_deploy.formats import sweep as formats
from s3t_deploy.formats.record import require_known_version
from s3t_deploy.frontends.base import Model
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.skeletons.clips import Reading

RESULTS, PLOT = "results.json", "trade-offs.png"


class SweepFolder:
    def __init__(
        self, folder: Path, model: Model, profile: Profile, reading: Reading, data: Sequence[Path], input_max: object
    ) -> None:
        self.folder, self.model, self.profile, self.reading, self.data = folder, model, profile, reading, data
        self.identity = self._identity(
            model.task.stored().get("recipe"), profile.model_dump_json(), repr(reading), input_max
        )

    def earlier_points(self, force: bool) -> list[formats.PointV2]:
        """Refuses files that are not a sweep's, even with `force`."""
        if not (found := [name for name in (RESULTS, PLOT) if (self.folder / name).exists()]):
            return []
        try:
            document = json.loads((self.folder / RESULTS).read_bytes())
            require_known_version(document["format_version"], formats.VERSION, self.folder, "sweep")
            saved = (formats.SweepV1 if document["format_version"] == 1 else formats.SweepV2).model_validate(document)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise DeployError(
                f"{self.folder} holds {listing(found)}, but no sweep that s3t-deploy wrote ({first_line(error)}). "
                "Move that away, or choose another --out."
            ) from error
        if force:
            return []
        if isinstance(saved, formats.SweepV1):
            saved = formats.upgrade(saved, self.identity if saved.identity in self._identities_in_format_1() else "")
        if saved.identity != self.identity:
            raise DeployError(
                f"{self.folder} holds a sweep of another model, target or data. "
                "Pass --force to start anew, or choose another --out."
            )
        return saved.points

    def save(self, points: list[formats.PointV2]) -> None:
        write_text(
            self.folder / RESULTS, formats.SweepV2(identity=self.identity, points=points).model_dump_json(indent=1)
        )

    def _identities_in_format_1(self) -> list[str]:
        recipe = self.model.task.stored().get("recipe") or {}
        then = {key: recipe.get(key) for key in bundle_v1.Recipe.model_fields}
        profiles = formats.profiles_in_format_1(self.profile.model_dump())
        return [
            self._identity(then, profile, self.reading.layout, self.reading.split, in_format_1=True)
            for profile in profiles
        ]

    def _identity(self, *basis: object, in_format_1: bool = False) -> str:
        """A hash of everything but the swept options that a result depends on."""
        origin = self.model.origin
        digest = hashlib.sha256(json.dumps([[origin.weights_sha256, origin.settings, *basis], len(self.data)]).encode())
        for path in self.data:
            inside = (
                sorted([*path.glob("*"), *path.glob("train/*")] if in_format_1 else path.rglob("*"))
                if path.is_dir()
                else [path]
            )
            for file in filter(Path.is_file, inside):
                with file.open("rb") as content:
                    while chunk := content.read(16 * MIB):
                        digest.update(chunk)
        return digest.hexdigest()
