"""What all schemas share."""

from pydantic import BaseModel, ConfigDict

from s3t_deploy.errors import DeployError


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def require_known_version(found: object, newest: int, name: object, kind: str) -> None:
    if isinstance(found, int) and found > newest:
        raise DeployError(
            f"{name} is in {kind} format {found}, newer than format {newest} that this s3t-deploy reads. "
            "Upgrade s3t-deploy, or make it again with this version."
        )
