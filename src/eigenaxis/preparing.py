"""Opening data for analysis: choosing columns, taking logarithms, dropping incomplete rows."""

from collections.abc import Iterable
from typing import Any

from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.model import MISSING_WAYS
from eigenaxis.sources.base import Source
from eigenaxis.sources.opening import open_source
from eigenaxis.sources.steps import drop_incomplete_rows, take_log1p
from eigenaxis.stats.moments import Moments
from eigenaxis.stats.scatter import measure


def prepare(
    data: Any,
    columns: Iterable[Any] | None = None,
    weights: Any = None,
    missing: str = "error",
    log1p: bool = False,
) -> Source:
    """A source to pass over. With ``missing="impute"``, its missing cells are yet to be filled."""
    require_choice("missing", missing, MISSING_WAYS)
    source = open_source(data, columns, weights).for_fitting()
    if log1p:
        source = source.with_step(take_log1p)
    return source.with_step(drop_incomplete_rows) if missing == "drop" else source


def moments_of(source: Source, ddof: int = 0) -> Moments:
    """From one pass. It is an error if no row is left."""
    if (scatter := measure(source)) is None:
        raise EigenaxisError("The data has no rows, or none that is complete and has weight.")
    return Moments(scatter, ddof, source.names, tuple(source.notes))
