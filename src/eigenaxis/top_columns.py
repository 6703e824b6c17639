"""Narrowing data to its columns of greatest variance, and widening their model again."""

from dataclasses import replace

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.names import names_at
from eigenaxis.options import FitOptions
from eigenaxis.preprocessing import Preprocessing
from eigenaxis.solvers.choice import FEW_COLUMNS
from eigenaxis.sources.arrays import ArraySource, gather
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.stats.algebra import reordered
from eigenaxis.stats.moments import Moments, moments_of
from eigenaxis.stats.scatter import measure
from eigenaxis.storage import Centre


class TopColumns:
    """Finding them takes one pass.

    Attributes:
        data: Those columns alone.
        options: What to decompose them with.
    """

    def __init__(self, data: Dataset | Moments, options: FitOptions) -> None:
        self._given, self._passes = options, isinstance(data, Dataset)
        if isinstance(data, Dataset) and not data.rereadable:
            data = moments_of(data, options.ddof)
        whole = data.scatter if isinstance(data, Moments) else measure(data, diagonal=True)
        if whole is None:
            raise EigenaxisError("fit.no_rows")
        self._schema, self._means = data.schema, whole.centre.point
        # Of columns with equal variance the first are kept, however their sums were rounded.
        digits, exponents = np.frexp(whole.variances)
        order = np.argsort(-np.ldexp(digits.round(10), exponents), kind="stable")
        self._kept = kept = np.sort(order[: options.top_columns]).tolist()
        given = {name: getattr(options, name) for name in ("scale", "column_weights")}
        picked = {name: each[kept] for name, each in given.items() if isinstance(each, np.ndarray)}
        self.data, self.options = (
            _narrowed(data, kept),
            replace(options, top_columns=None, **picked),
        )

    def widened(self, model: Model) -> Model:
        """The model of `data` as one of all the columns, with coefficients of 0 for the others."""
        narrow, is_centred = model.preprocessing, self._given.center
        origin = self._spread(narrow.centre.origin, self._means * is_centred)
        wide = Preprocessing.of(
            Centre(origin, self._spread(narrow.centre.offset)),
            self._spread(narrow.std),
            self._spread(narrow.resolution),
            self._given,
            None if is_centred else self._means,
        )
        return replace(
            model,
            components=self._spread(model.components),
            preprocessing=replace(wide, top_columns=tuple(self._kept)),
            schema=self._schema,
            info=model.info._replace(passes=model.info.passes + self._passes),
        )

    def _spread(self, values: Floats, others: Floats | float = 0.0) -> Floats:
        wide = np.full((*values.shape[:-1], len(self._means)), others)
        wide[..., self._kept] = values
        return wide


def _narrowed(data: Dataset | Moments, kept: list[int]) -> Dataset | Moments:
    """Only these columns, under the names by which notes and errors know them."""
    names = tuple(names_at(kept, data.schema.names))
    if isinstance(data, Moments):
        return replace(data, scatter=reordered(data.scatter, kept), schema=Schema(len(kept), names))
    narrow = data.with_columns(kept)
    narrow.names = names
    # A solver may make many passes, and each would scale, log and pick from the whole rows again.
    is_small_part = isinstance(data, ArraySource) and FEW_COLUMNS < len(kept) <= data.n_columns / 4
    return gather(narrow) if is_small_part else narrow
