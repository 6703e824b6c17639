"""The flags that say what is fitted: one for each option of `fit`."""

from typing import Any

import click

from eigenaxis.cli.flags import Decorator, all_of, as_share, listed, missing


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
        missing,
        click.option("--log1p", is_flag=True, help="Analyse log(1 + x), as suits counts."),
        click.option(
            "--orient",
            metavar="COLUMN",
            help="Choose the signs so that every component rises with this column, as an index or "
            "a ranking needs.",
        ),
        click.option("--robust", is_flag=True, help="Keep outliers from bending the components."),
    )
