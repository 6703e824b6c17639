"""The flags that say what is fitted: one for each option of `fit`."""

import csv
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from eigenaxis.cli.flags import Decorator, all_of, as_share, listed, missing
from eigenaxis.options import SOLVER_NAMES, WEIGHT_TYPES


def _component_count(
    _: click.Context, __: click.Parameter, text: str | None
) -> int | float | str | None:
    if text is None or (text := text.strip().lower()) in ("auto", "kaiser"):
        return text
    if text.isdecimal() and len(text) < 20 and int(text):
        return int(text)
    if 0 < (share := as_share(text)) <= 1:
        return share
    raise click.BadParameter(
        f"{text!r} is not a number of components such as 2, a share such as 0.9 or 90%, kaiser, "
        "or auto."
    )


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
        raise click.BadParameter(
            f"{text!r} is not {word}, a number for every column such as 1,2,0.5, "
            "or numbers for some such as height=2,mass=0.5."
        )

    return parse


_preprocessing = all_of(
    click.option(
        "--row-total",
        type=float,
        metavar="SUM",
        help="First scale each row to this sum: 1e6 gives counts per million.",
    ),
    click.option("--log1p", is_flag=True, help="Analyse log(1 + x), as suits counts."),
    click.option("--log", is_flag=True, help="Analyse the natural logarithms of positive values."),
    click.option(
        "--top-columns",
        type=click.IntRange(1),
        metavar="N",
        help="Then analyse only the N columns of greatest variance.",
    ),
    click.option(
        "--center/--no-center",
        "--centre/--no-centre",
        default=None,
        help="Subtract each column's mean, which is the default.",
    ),
    click.option(
        "--scale",
        callback=_per_column("pareto"),
        metavar="pareto|LIST",
        help="In place of --standardize, divide by the root of the standard deviation, or by a "
        "list such as 1,2,0.5 or height=2,mass=0.5.",
    ),
    click.option(
        "--column-weights",
        callback=_per_column("latitude"),
        metavar="latitude|LIST",
        help="Last, multiply the columns by such a list, or a NetCDF field by the root of the "
        "cosine of its latitude.",
    ),
)
rotate: Decorator[Any] = click.option(
    "--rotate",
    type=click.Choice(["varimax", "promax", "oblimin"], case_sensitive=False),
    metavar="varimax|promax|oblimin",
    help="Rotate the kept components, so that each has a few large loadings. Promax and oblimin "
    "let them correlate. --scores and --save then give the rotated ones.",
)


def fitting(default_count: str) -> Decorator[Any]:
    """The flags that `FitRequest` is made of."""
    return all_of(
        click.option(
            "-k",
            "--components",
            "n_components",
            callback=_component_count,
            metavar="N|SHARE|RULE",
            help="Components to keep: a number, the fewest that reach a share of the variance such "
            "as 0.9 or 90%, kaiser for eigenvalues above 1 (or above average, if not "
            "standardised), or auto for those that stand out from noise. "
            f"Default: {default_count}.",
        ),
        click.option(
            "--standardize/--no-standardize",
            "--standardise/--no-standardise",
            default=None,
            help="Divide each column by its standard deviation, as suits different units. By "
            "default, report and outliers do so if a few columns would rule by their scale.",
        ),
        click.option(
            "--ddof",
            type=click.IntRange(0, 1),
            metavar="0|1",
            help="Variances have the divisor n - ddof. Default: 0. R's prcomp uses 1.",
        ),
        listed("--columns", "Analyse only these columns. A report then holds no others."),
        listed(
            "--exclude",
            "Columns to leave out of the analysis and of a report. A table of scores or outliers "
            "still has them.",
        ),
        click.option("--weights", metavar="COLUMN", help="How many times each row counts."),
        click.option(
            "--weight-type",
            type=click.Choice(WEIGHT_TYPES, case_sensitive=False),
            metavar="frequency|reliability",
            help="With reliability, a weight says how much its row matters, whatever their scale.",
        ),
        missing,
        _preprocessing,
        click.option(
            "--orient",
            metavar="COLUMN",
            help="Choose the signs so that every component rises with this column, as an index or "
            "a ranking needs.",
        ),
        click.option("--robust", is_flag=True, help="Keep outliers from bending the components."),
        click.option(
            "--solver",
            type=click.Choice(SOLVER_NAMES, case_sensitive=False),
            metavar="NAME",
            help="auto, covariance, gram or krylov. All give the same answer.",
        ),
    )
