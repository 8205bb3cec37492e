"""Finding and reading a hardware profile."""

import sys
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from s3t_deploy.errors import DeployError, field_problems, first_line, listing
from s3t_deploy.files import MIB, PathLike, require_file
from s3t_deploy.hw_profiles.schema import Profile

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def built_in() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in Path(__file__).parent.glob("*.toml")))


def load_profile(target: PathLike) -> Profile:
    """Read a built-in profile by name, or a user's own from a `.toml` file."""
    path = built_in().get(str(target).lower(), Path(target))
    if path.suffix.lower() != ".toml":
        raise DeployError(
            f"Unknown target '{target}'. Choose {listing(built_in())}, or give the path of a .toml profile."
        )
    require_file(path, "hardware profile", MIB)
    try:
        return Profile.model_validate(_read(path))
    except ValidationError as error:
        raise DeployError(f"{path} is not a valid profile: {field_problems(error)}. Correct those fields.") from error
    except (ValueError, RecursionError) as error:
        raise DeployError(f"{path} is not UTF-8 TOML: {first_line(error)}. Correct the file.") from error


def _read(path: Path) -> dict[str, Any]:
    """A profile's fields, over those of the built-in profile that it `extends`."""
    fields = {"name": path.stem[:60]} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if (base := fields.pop("extends", None)) is None:
        return fields
    if str(base) not in built_in():
        raise DeployError(f"{path} extends '{base}', which is no built-in target. Choose {listing(built_in())}.")
    merged: dict[str, Any] = _read(built_in()[base]) | {"description": f"{base}, with changes"}
    for key, value in fields.items():
        both_sections = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if both_sections else value
    return merged
