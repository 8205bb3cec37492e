"""The targets that a model can be exported for."""

from s3t_deploy.hw_profiles.loader import built_in


def targets() -> list[str]:
    """The names of the built-in targets. A `.toml` profile of your own can stand wherever one of them can."""
    return list(built_in())
