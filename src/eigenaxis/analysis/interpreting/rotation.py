"""Rotating the kept components, so that each has a few large loadings and many near 0.

With L the loadings and U the rotation, the pattern is P = L U. Rotated scores are the whitened
scores times U⁻ᵀ, so their correlations are Φ = (UᵀU)⁻¹, and with P they give the same rows back.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from eigenaxis.analysis.interpreting.loading_table import (
    eigenvalue_table,
    grouped_order,
    ordered_table,
)
from eigenaxis.analysis.interpreting.oblique import oblimin_matrix, promax_matrix
from eigenaxis.analysis.interpreting.varimax import varimax_matrix
from eigenaxis.analysis.labelled import Labelled
from eigenaxis.analysis.loadings import as_correlations, loadings_of, require_model, rescaled
from eigenaxis.decompose import flip_signs
from eigenaxis.display import Displayed, ResultTable, TableColumn, matrix_columns, variance_columns
from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.files.archive import Archive, DamagedError, write_archive
from eigenaxis.floats import Floats
from eigenaxis.model import Model, require_centred, scorer_of
from eigenaxis.names import component_names
from eigenaxis.options import Missing
from eigenaxis.orientation import rising, trends_of
from eigenaxis.saving import model_parts, read_record
from eigenaxis.scoring import Scorer
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.checks import is_number
from eigenaxis.sources.passes import RowFunction
from eigenaxis.storage import Dense
from eigenaxis.threads import run_lapack
from eigenaxis.wording import say

Method: TypeAlias = Literal["varimax", "promax", "oblimin"]
METHODS = get_args(Method)
MAX_COMPONENTS = 256
_SIGN_TOLERANCE = 1e-5
# A column with less than this share of its spread in the components has no direction among them.
_MIN_COMMUNAL_SHARE = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Rotation(Displayed):
    """Rotated components RC1, RC2, … by descending variance, each with its top loading positive.

    `varimax`, `promax`, `oblimin` and `load` make one. Loadings are in the analysed units.
    If the model was `oriented` by a column, every rotated score rises with that column instead.
    """

    model: Model
    """The one that was rotated, without any components that have no variance."""
    matrix: Floats
    """`rotation`, without names."""
    method: Method
    normalize: bool = True
    """Whether Kaiser's normalisation was used."""
    power: float | None = None
    """Promax's."""

    @property
    def n_components(self) -> int:
        """k."""
        return len(self.matrix)

    @cached_property
    def component_names(self) -> tuple[str, ...]:
        """RC1, RC2, …"""
        return tuple(f"RC{number + 1}" for number in range(self.n_components))

    @property
    def is_oblique(self) -> bool:
        """Whether the components may correlate."""
        return self.method != "varimax"

    @property
    def rotation(self) -> Labelled:
        """(k, k): what the model's loadings are multiplied by. Orthogonal for varimax."""
        before = component_names(self.n_components)
        return Labelled(self.matrix, before, self.component_names, "component")

    @cached_property
    def score_matrix(self) -> Floats:
        """(k, k): what the model's whitened scores are multiplied by."""
        return np.linalg.inv(self.matrix).T if self.is_oblique else self.matrix

    @cached_property
    def loadings(self) -> Labelled:
        """(d, k), the pattern: each column's coefficients in its regression on the scores."""
        return self._by_column(loadings_of(self.model) @ self.matrix)

    @cached_property
    def structure(self) -> Labelled:
        """(d, k): each column's covariances with the scores. For varimax, the `loadings`."""
        return self._by_column(loadings_of(self.model) @ self.score_matrix)

    @property
    def correlations(self) -> Labelled:
        """(d, k): of each column with the scores. If standardised, the `structure`."""
        return self._by_column(as_correlations(np.asarray(self.structure), self.model))

    @property
    def component_correlations(self) -> Labelled:
        """(k, k): of the scores with one another. For varimax, the identity."""
        values = self.score_matrix.T @ self.score_matrix * self.is_oblique + 0.0
        np.fill_diagonal(values, 1.0)
        return Labelled(values, self.component_names, self.component_names, "component")

    @property
    def communalities(self) -> Labelled:
        """(d,): how much of each column's variance the components explain, rotated or not."""
        values = np.square(loadings_of(self.model)).sum(axis=1)
        return Labelled(values, self.model.column_names, ["communality"], "column")

    @property
    def variances(self) -> Floats:
        """(k,): the variance that each rotated component accounts for. The sum is unchanged."""
        variances: Floats = self.model.variances @ (self.matrix * self.score_matrix)
        return variances

    @property
    def variance_ratio(self) -> Floats:
        """(k,): `variances` as shares of the total."""
        return self.variances / self.model.total_variance

    def transform(self, rows: Any, *, missing: Missing | None = None) -> Any:
        """Return the rotated scores, (n, k), of rows given as to `Model.transform`.

        On the fitted rows they have variance 1 and the `component_correlations`. Times the
        transposed `loadings`, they give the centred reconstruction.
        """
        scorer = scorer_of(self.model, missing)
        return scorer.map(rows, self._scores(scorer))

    def transform_batches(self, rows: Any, *, missing: Missing | None = None) -> Iterator[Any]:
        """Yield what `transform` returns, a batch at a time, for results larger than memory."""
        scorer = scorer_of(self.model, missing)
        return scorer.open(rows).map_batches(self._scores(scorer))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it with its model, as `Model.save` does. `eigenaxis.load` reads it back exactly."""
        facts, arrays = model_parts(self.model)
        facts |= {"method": self.method, "normalize": self.normalize, "power": self.power}
        write_archive(path, "rotation", facts, arrays | {"rotation": self.matrix})

    def of_model(self, model: Model) -> "Rotation":
        """The same rotation, of its model with more on record, such as outlier limits."""
        return replace(self, model=model.truncate(self.n_components))

    def description(self, lang: str = "en") -> str:
        """The method, as a paper would state it."""
        method = say(f"survey.{self.method}", lang, power=self.power)
        return say("survey.normalized" if self.normalize else "survey.raw", lang, method=method)

    def tables(self, lang: str = "en") -> list[ResultTable]:
        """The `variance_table` and the `loading_tables`."""
        return [self.variance_table(lang), *self.loading_tables(lang)]

    def variance_table(self, lang: str = "en") -> ResultTable:
        """The rotated components' variances."""
        variances = variance_columns(self.variances, self.model.total_variance, lang, "", True)
        notes = [say("survey.negative_variance", lang)] * bool(self.variances.min() < 0)
        return ResultTable(self.description(lang), [self._names_column(lang), *variances], notes)

    def eigenvalue_table(self, lang: str = "en") -> ResultTable:
        """Every eigenvalue of the model, and beside them the variances after rotation."""
        table = eigenvalue_table(self.model, lang, self.variances)
        return table._replace(notes=[say("survey.shared_variance", lang)] * self.is_oblique)

    def loading_tables(self, lang: str = "en", most_each: int | None = None) -> list[ResultTable]:
        """The loadings, or the pattern, the structure and the components' correlations.

        Columns are grouped by their strongest component, with at most `most_each` in a group.
        """
        order = grouped_order(np.asarray(self.loadings), self.model, most_each)

        def table(title: str, values: Labelled) -> ResultTable:
            title = say(f"survey.{title}", lang)
            return ordered_table(title, self.model, values, self.component_names, order, lang)

        if not self.is_oblique:
            return [table("rotated_loadings", self.loadings)]
        structure = table("structure", self.structure)
        between = matrix_columns(self.component_names, self.component_correlations)
        return [
            table("pattern", self.loadings),
            structure._replace(columns=structure.columns[:-1]),
            ResultTable(say("survey.between", lang), [self._names_column(lang), *between]),
        ]

    def _names_column(self, lang: str) -> TableColumn:
        return TableColumn(say("display.component", lang), self.component_names, "text")

    def _by_column(self, values: Floats) -> Labelled:
        return Labelled(values, self.model.column_names, self.component_names, "column")

    def _scores(self, scorer: Scorer) -> RowFunction:
        compute = partial(_rotated_scores, scorer, self.score_matrix)
        return RowFunction(compute, self.n_components, self.component_names)


def _rotated_scores(scorer: Scorer, score_matrix: Floats, block: Block) -> Dense:
    return scorer.whitened_scores(block).matmul(score_matrix)


@np.errstate(all="ignore")
def read_rotation(archive: Archive, model: Model) -> Rotation:
    """What `Rotation.save` wrote beside this model, checked for damage."""
    matrix = archive.array("rotation", model.n_components, model.n_components)
    rotation = read_record(Rotation, archive, {"model": model, "matrix": matrix})
    is_whole = model.variances.all() and (rotation.power is None) == (rotation.method != "promax")
    if is_whole and np.linalg.slogdet(matrix).sign:
        unit_variances = np.square(rotation.score_matrix).sum(axis=0)
        if np.allclose([unit_variances, (matrix * rotation.score_matrix).sum(axis=1)], 1):
            return rotation
    raise DamagedError("survey.bad_saved_rotation")


def unrotated(result: Model | Rotation) -> Model:
    """The model itself, or the one that was rotated."""
    return result.model if isinstance(result, Rotation) else result


def varimax(model: Model, normalize: bool = True) -> Rotation:
    """Rotate the model's components, and keep them uncorrelated.

    Args:
        model: From `fit` with a number of components or a rule for it, or from `Model.truncate`.
        normalize: Kaiser's normalisation, under which every column counts alike, however
            little of it the components explain.

    Returns:
        A `Rotation`, with `loadings` (d, k), `communalities` (d,), and `transform` for the scores.

    Raises:
        EigenaxisError: If the number of components was never chosen or is over 256, or the
            rotation does not converge.

    >>> from eigenaxis import fit
    >>> varimax(fit([[5, 3], [4, 4], [1, 1], [2, 0]], 2)).variances.round(6).tolist()
    [2.5, 2.5]
    """
    return rotate(model, "varimax", normalize)


def promax(model: Model, power: float = 4, normalize: bool = True) -> Rotation:
    """Rotate by varimax, then let the components correlate to sharpen that pattern, as SPSS does.

    Args:
        model, normalize: As for `varimax`.
        power: From 1 up. A higher one gives a sharper pattern and more correlated components.

    Returns:
        A `Rotation`, with the pattern `loadings` and the `structure`, both (d, k), and the
        `component_correlations` (k, k).

    Raises:
        EigenaxisError: Where `varimax` would, or if two components merge.

    >>> from eigenaxis import fit
    >>> rotated = promax(fit([[5, 3], [4, 4], [1, 1], [2, 0]], 2))
    >>> rotated.component_correlations.round(2).tolist()
    [[1.0, 0.75], [0.75, 1.0]]
    """
    if not (is_number(power) and 1 <= power < np.inf) or isinstance(power, bool):
        raise EigenaxisError("survey.bad_power", value=repr(power))
    return rotate(model, "promax", normalize, float(power))


def oblimin(model: Model, normalize: bool = True) -> Rotation:
    """Rotate by direct oblimin with δ = 0, which lets the components correlate.

    The arguments, the result and the errors are those of `promax`, without its power.

    >>> from eigenaxis import fit
    >>> rotated = oblimin(fit([[5, 3], [4, 4], [1, 1], [2, 0]], 2))
    >>> rotated.component_correlations.round(2).tolist()
    [[1.0, 0.8], [0.8, 1.0]]
    """
    return rotate(model, "oblimin", normalize)


def rotate(model: Model, method: Method, normalize: bool = True, power: float = 4.0) -> Rotation:
    """Rotate by the method of this name."""
    require_choice("rotate", method, METHODS)
    model = _to_rotate(model, method)
    loadings = loadings_of(model)
    lengths = np.linalg.norm(loadings, axis=1)
    counted = np.linalg.norm(rescaled(loadings, model), axis=1) > _MIN_COMMUNAL_SHARE
    scaled = loadings[counted] / (lengths[counted, None] if normalize else lengths.max())
    search = {
        "varimax": partial(varimax_matrix, scaled),
        "promax": partial(promax_matrix, scaled, power),
        "oblimin": partial(oblimin_matrix, scaled),
    }
    matrix = run_lapack(model.n_components, search[method])
    shares = Rotation(model, matrix, method).variance_ratio
    matrix = matrix[:, np.argsort(-shares.round(9), kind="stable")]
    pattern = (loadings @ matrix).T
    matrix *= np.sign(np.vecdot(flip_signs(pattern, _SIGN_TOLERANCE), pattern))
    matrix = rising(matrix.T, trends_of(model) @ Rotation(model, matrix, method).score_matrix).T
    return Rotation(model, matrix, method, bool(normalize), power if method == "promax" else None)


def _to_rotate(model: Model, method: str) -> Model:
    require_model(model, method)
    require_centred(model, "correlations")
    count = int(np.count_nonzero(model.variances))
    if count > MAX_COMPONENTS:
        raise EigenaxisError("survey.too_many_to_rotate", count=count, limit=MAX_COMPONENTS)
    # Of two components there is no other number to rotate.
    if model.has_default_count and count > 2:
        raise EigenaxisError("survey.choose_count")
    return model.truncate(count)
