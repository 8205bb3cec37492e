"""`s3t-deploy targets`."""

import click

from s3t_deploy.cli.contract import Output, command
from s3t_deploy.cli.terminal import table


@click.command()
@click.argument("target", required=False)
@command
def targets(target: str | None) -> Output:
    """List the built-in targets and their boards; or check one TARGET and show each value with its source."""
    from s3t_deploy.hw_profiles.loader import built_in, load_profile

    profiles = [load_profile(name) for name in ([target] if target else built_in())]
    lines = []
    for profile in profiles:
        boards = ", ".join(f"{name} ({chips.value:,})" for name, chips in profile.boards.items())
        lines += [
            f"{profile.name}: {profile.description}",
            f"  {profile.chip.cores.value} cores a chip, {profile.core.neurons.value:,} neurons a core",
            f"  boards (chips): {boards or 'none'}",
        ]
    if target:
        facts = [
            (name, fact.model_dump(mode="json")["value"], fact.mark, fact.source) for name, fact in profiles[0].facts()
        ]
        lines += ["", *table(["field", "value", "mark", "source"], facts, "<<<<")]
        lines += ["", *table([], profiles[0].sources.items(), "<<")]
    return Output({"targets": [profile.model_dump(mode="json") for profile in profiles]}, lines)
