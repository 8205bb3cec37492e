"""Write the reference pages from the code: python docs/generate.py. A test fails while they are out of date."""

import dataclasses
import inspect
import re
import typing
from collections.abc import Iterator
from pathlib import Path

import click

import s3t_deploy
from s3t_deploy.cli.commands import main
from s3t_deploy.reports.page import terms

FOLDER = Path(__file__).with_name("reference")
NOTICE = "<!-- Made from the code by docs/generate.py. -->"


def commands() -> Iterator[str]:
    yield "# Commands"
    for name, command in sorted(main.commands.items()):
        widths = {"terminal_width": 110, "max_content_width": 110}
        context = click.Context(command, info_name=f"s3t-deploy {name}", **widths, **main.context_settings)
        yield f"## {name}\n\n```text\n{command.get_help(context)}\n```"


def python() -> Iterator[str]:
    yield "# Python API"
    yield (
        "These names of `s3t_deploy` are public, and will keep working. Subpackages are internal. Keyword arguments "
        "follow the [commands' options](commands.md), with `framework` for `--from`. Nothing prints."
    )
    for name in s3t_deploy.__all__:
        thing = getattr(s3t_deploy, name)
        yield f"## {name}"
        yield from [inspect.getdoc(thing)] if name.startswith("Deploy") else _callable(name, thing)
        for method, function in vars(thing).items() if inspect.isclass(thing) else ():
            if inspect.isfunction(function) and not method.startswith("_"):
                yield from _callable(f"{name}.{method}", function)


def _callable(name: str, thing: typing.Any) -> Iterator[str]:
    signature, parts = inspect.signature(thing), []
    for each in signature.parameters.values():
        parts += ["*"] * (each.kind is each.KEYWORD_ONLY and "*" not in parts)
        default = str(each.default) if isinstance(each.default, Path) else each.default
        parts += [each.name + f"={default!r}" * (default is not each.empty)] * (each.name != "self")
    lines = re.findall(r".{1,105}(?:,|$)", ", ".join(parts))
    yield f"```python\n{name}(" + "\n   ".join(lines) + ")\n```"
    yield from filter(None, [inspect.getdoc(thing)])
    for result in filter(
        dataclasses.is_dataclass, (signature.return_annotation, *typing.get_args(signature.return_annotation))
    ):
        names = dict.fromkeys([*(field.name for field in dataclasses.fields(result)), *vars(result)])
        public = [f"`{n}{'()' * inspect.isfunction(vars(result).get(n))}`" for n in names if not n.startswith("_")]
        yield f"`{result.__name__}` has {', '.join(public)}."


def glossary() -> Iterator[str]:
    yield "# Glossary"
    yield "\n".join(["| Term | Meaning |", "|---|---|", *(f"| {term} | {text} |" for term, text in terms().items())])


def pages() -> dict[Path, str]:
    return {
        FOLDER / f"{page.__name__}.md": "\n\n".join([NOTICE, *page()]) + "\n" for page in (commands, python, glossary)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
