"""The flags that say what is fitted: one for each option of `fit`."""

import csv
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from eigenaxis.cli.flags import Decorator, all_of, as_share, listed, missing
from eigenaxis.options import SOLVER_NAMES, WEIGHT_TYPES
from eigenaxis.wording import say


def _component_count(
    _: click.Context, __: click.Parameter, text: str | None
) -> int | float | str | None:
    if text is None or (text := text.strip().lower()) in ("auto", "kaiser"):
        return text
    if text.isdecimal() and len(text) < 20 and int(text):
        return int(text)
    if 0 < (share := as_share(text)) <= 1:
        return share
    raise click.BadParameter(say("usage.not_a_component_count", value=text))


def _per_column(word: str) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    """Reads this word, or a number for every column, or NAME=NUMBER for some of them."""

    def parse(_: click.Context, __: click.Parameter, text: str | None) -> Any:
        if text is None or text.strip().lower() == word:
            return text and word
        pairs = [item.rpartition("=") for item in next(csv.reader([" ".join(text.splitlines())]))]
        with suppress(ValueError):
            if pairs and all(name for name, _, _ in pairs):
                return {name.strip(): float(number) for name, _, number in pairs}
            return [float("".join(pair)) for pair in pairs]
        raise click.BadParameter(say("usage.not_per_column", value=text, word=word))

    return parse


_preprocessing = all_of(
    click.option("--row-total", type=float, metavar="SUM"),
    click.option("--log1p", is_flag=True),
    click.option("--log", is_flag=True),
    click.option("--top-columns", type=click.IntRange(1), metavar="N"),
    click.option("--center/--no-center", "--centre/--no-centre", default=None),
    click.option("--scale", callback=_per_column("pareto"), metavar="pareto|LIST"),
    click.option("--column-weights", callback=_per_column("latitude"), metavar="latitude|LIST"),
)
rotate: Decorator[Any] = click.option(
    "--rotate",
    type=click.Choice(["varimax", "promax", "oblimin"], case_sensitive=False),
    metavar="varimax|promax|oblimin",
)


# The flags that `FitRequest` is made of.
fitting = all_of(
    click.option(
        "-k", "--components", "n_components", callback=_component_count, metavar="N|SHARE|RULE"
    ),
    click.option("--standardize/--no-standardize", "--standardise/--no-standardise", default=None),
    click.option("--ddof", type=click.IntRange(0, 1), metavar="0|1"),
    listed("--columns"),
    listed("--exclude"),
    click.option("--weights", metavar="COLUMN"),
    click.option(
        "--weight-type",
        type=click.Choice(WEIGHT_TYPES, case_sensitive=False),
        metavar="frequency|reliability",
    ),
    missing,
    _preprocessing,
    click.option("--orient", metavar="COLUMN"),
    click.option("--robust", is_flag=True),
    click.option("--solver", type=click.Choice(SOLVER_NAMES, case_sensitive=False), metavar="NAME"),
)
