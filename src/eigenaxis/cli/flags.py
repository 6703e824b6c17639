"""The options that several commands share."""

import csv
import glob
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from eigenaxis.files import atomic
from eigenaxis.wording import LANGUAGES, say

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]
_MISSING_WAYS = click.Choice(["drop", "impute", "mean", "error"], case_sensitive=False)


def _alpha(_: click.Context, __: click.Parameter, text: str) -> float:
    if 1e-30 <= (share := as_share(text)) < 1:
        return share
    raise click.BadParameter(say("usage.not_a_share", value=text))


def as_share(text: str) -> float:
    """0.9 or 90%; 0 for anything else."""
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        return 0.0


def _items(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> list[str]:
    """Each text is a line of CSV, so that a name can hold a comma."""
    lines = (" ".join(text.splitlines()) for text in texts)
    rows = (next(csv.reader([line], skipinitialspace=True)) for line in lines)
    items = [item for row in rows for item in row if item.strip()]
    if texts and not items:
        raise click.BadParameter(say("usage.empty"))
    return items


def _expand_wildcards(_: click.Context, __: click.Parameter, names: Sequence[str]) -> list[str]:
    """Windows' shells leave * and ? to the program. Brackets there are only part of a name."""
    if not atomic.IS_WINDOWS:
        return list(names)
    patterns = (name.replace("[", "[[]") for name in names)
    matches = (sorted(glob.glob(pattern)) for pattern in patterns)  # noqa: PTH207
    return [file for name, found in zip(names, matches, strict=True) for file in found or [name]]


def _keep_in_context(context: click.Context, option: click.Parameter, value: object) -> None:
    context.meta[f"eigenaxis.{option.name}"] = value


def may_overwrite() -> bool:
    """Whether the running command was given --overwrite."""
    return bool(click.get_current_context().meta.get("eigenaxis.overwrite"))


def vector_name() -> str | None:
    """The running command's --vector."""
    name: str | None = click.get_current_context().meta.get("eigenaxis.vector")
    return name


def listed(flag: str, **more: Any) -> Decorator[F]:
    """An option that takes names with commas between, and may be repeated."""
    return click.option(flag, multiple=True, callback=_items, metavar="A,B", **more)


def all_of(*options: Decorator[Any]) -> Decorator[Any]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


missing: Decorator[Any] = click.option(
    "--missing", type=_MISSING_WAYS, metavar="drop|impute|mean|error"
)
saving = all_of(
    click.option("--save", metavar="MODEL"),
    click.option("--calibrate", is_flag=True),
)
overwrite: Decorator[Any] = click.option(
    "--overwrite", is_flag=True, expose_value=False, callback=_keep_in_context
)
vector: Decorator[Any] = click.option(
    "--vector", metavar="NAME", expose_value=False, callback=_keep_in_context
)
alpha: Decorator[Any] = click.option("--alpha", default="0.01", callback=_alpha, metavar="A")
as_json: Decorator[Any] = click.option("--json", "as_json", is_flag=True)
language: Decorator[Any] = click.option(
    "--lang", type=click.Choice(LANGUAGES, case_sensitive=False)
)
files: Decorator[Any] = click.argument(
    "files", nargs=-1, required=True, callback=_expand_wildcards, metavar="FILE..."
)


def output(required: bool = True) -> Decorator[Any]:
    """The flag -o."""
    return click.option("-o", "--output", required=required, metavar="OUT")
