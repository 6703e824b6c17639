"""The result of a fit."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.display import notebook_html, resolve_language
from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.filling import filler_of
from eigenaxis.floats import Floats
from eigenaxis.model_display import model_table, model_text
from eigenaxis.names import default_names
from eigenaxis.options import (
    MISSING_WAYS,
    ComponentCount,
    FitOptions,
    Missing,
    WeightType,
    uncentred_error,
)
from eigenaxis.preprocessing import Preprocessing
from eigenaxis.provenance import CountChoice, Provenance
from eigenaxis.provenance import Info as Info
from eigenaxis.scoring import Scorer
from eigenaxis.sources.dataset import Schema
from eigenaxis.sources.passes import RowFunction
from eigenaxis.wording import Note

_MAX_DISCARDED_CELLS = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Principal components, and all that is needed to score new rows. `fit` and `load` make one.

    It is immutable and holds no rows. There are k components of d columns. The *analysed units*
    are those after preprocessing: by default the data's own.

    Methods that take `rows` accept any kind of data, match named columns by name, and return the
    same kind of container. Their `missing` says what becomes of a row with a missing cell: an
    `EigenaxisError` ("error"), NaN results ("drop"), results from the cells that it has
    ("impute"), or from the fitted means in their place ("mean"). It defaults to the fit's. Their
    `out` is a floating-point array to fill. Other columns than the model's, and infinite cells,
    raise `EigenaxisError`.

    Attributes:
        components: (k, d). Each row is a unit eigenvector, with its largest entry positive.
        variances: (k,): the eigenvalues, descending, in the analysed units.
        total_variance: Of all the columns, not only of the kept components.
        spectrum: Every eigenvalue that is not 0, kept or not; None if the solver found only some.
        spectrum_estimate: Where `spectrum` is None, a rough one for outlier limits.
        preprocessing: The centre, scale and other steps that rows go through.
        schema: The columns, by which those of new rows are found.
        n_rows: The number of rows fitted, or the sum of their weights times `weight_factor`.
        ddof: Variances have the divisor n − ddof.
        info: How the model was computed.
        notes: What was assumed, set aside or undetermined.
        missing: What the fit did with missing cells.
        rows_dropped: How many rows it left out for them.
        filled_share: The share of the fitted cells that were missing, and were filled in.
        robust: Whether outliers were left out of the fit.
        outliers_left_out: How many were, or the sum of their weights.
        calibration: Outlier limits from `calibrate`, for these k components only.
        provenance: How the fitted file was read. A path given as `rows` is read likewise.
        weight_type: What the rows' weights meant.
        weight_factor: What reliability weights were multiplied by, to sum to Kish's effective size.
        count_choice: How the fit chose k, if it did.
        has_default_count: Whether k was left to the default of all the components.
        discarded: The components that `truncate` cut off, if they are few. They are not saved.

    >>> import eigenaxis as ea
    >>> ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]])
    PCA of 4 rows × 2 columns, centred, divisor n
      component  eigenvalue  share  cumulative
      PC1               4.5  90.0%       90.0%
      PC2               0.5  10.0%      100.0%
    """

    components: Floats
    variances: Floats
    total_variance: float
    spectrum: Floats | None
    preprocessing: Preprocessing
    schema: Schema
    n_rows: float | None
    ddof: int
    info: Info
    notes: tuple[Note, ...] = ()
    missing: Missing = "error"
    rows_dropped: int = 0
    filled_share: float = 0.0
    robust: bool = False
    outliers_left_out: float = 0
    calibration: Mapping[str, Any] | None = None
    spectrum_estimate: Floats | None = None
    provenance: Provenance = Provenance()  # noqa: RUF009  It is immutable.
    weight_type: WeightType = "frequency"
    weight_factor: float = 1.0
    count_choice: CountChoice | None = None
    has_default_count: bool = False
    discarded: Floats | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        for array in (self.components, self.variances, self.estimated_spectrum):
            if array is not None:
                array.setflags(write=False)

    @property
    def n_components(self) -> int:
        """k, the number of components kept."""
        return len(self.variances)

    @property
    def n_columns(self) -> int:
        """d, the number of variables."""
        return self.schema.n_columns

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The column names; None if the data had none."""
        return self.schema.names

    @property
    def column_names(self) -> tuple[str, ...]:
        """`columns`, or x1, x2, … if the data had no names."""
        return self.columns or default_names(self.n_columns)

    @property
    def variance_ratio(self) -> Floats:
        """(k,): each component's share of the total variance."""
        return self.variances / self.total_variance

    @property
    def estimated_spectrum(self) -> Floats | None:
        """`spectrum`, or else its estimate. None for some models saved by 0.1."""
        return self.spectrum_estimate if self.spectrum is None else self.spectrum

    @property
    def mean(self) -> Floats:
        """(d,): each column's mean, after any row totals and logarithms. 0 if not centred."""
        return self.preprocessing.centre.point

    @property
    def std(self) -> Floats:
        """(d,): each column's standard deviation about `mean`; 0 if constant or set aside."""
        return self.preprocessing.std

    @property
    def scale(self) -> Floats:
        """(d,): what each centred column is divided by, with its weight taken into account."""
        return self.preprocessing.scale.copy()

    @property
    def standardized(self) -> bool:
        """Whether each centred column is divided by its standard deviation."""
        return self.preprocessing.standardized

    @property
    def log1p(self) -> bool:
        """Whether each value x is replaced with log(1 + x) before anything else."""
        return self.preprocessing.log1p

    @property
    def empty_columns(self) -> tuple[int, ...]:
        """Positions of the columns that had no values. They are ignored, and reconstruct as NaN."""
        return self.preprocessing.empty_columns

    def transform(
        self, rows: Any, whiten: bool = False, *, missing: Missing | None = None, out: Any = None
    ) -> Any:
        """Return the rows' scores, (n, k). With `whiten`, each column of them has variance 1.

        >>> import eigenaxis as ea
        >>> ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]]).transform([5, 3]).round(4).tolist()
        [2.1213, 0.7071]
        """
        scorer = scorer_of(self, missing)
        return scorer.map(rows, scorer.score_function(whiten), out)

    def transform_batches(
        self, rows: Any, whiten: bool = False, *, missing: Missing | None = None
    ) -> Iterator[Any]:
        """Yield what `transform` returns, a batch at a time, for results larger than memory.

        >>> import eigenaxis as ea
        >>> rows = np.array([[5, 3], [4, 4], [1, 1], [2, 0]])
        >>> [scores.shape for scores in ea.fit(rows, 1).transform_batches([rows[:3], rows[3:]])]
        [(3, 1), (1, 1)]
        """
        scorer = scorer_of(self, missing)
        return scorer.open(rows).map_batches(scorer.score_function(whiten))

    def inverse_transform(self, scores: Any, whiten: bool = False) -> Any:
        """Return the rows, (n, d) in the data's units, that have these scores and no residual.

        Scores do not tell a row's total, so under `row_total` the rows come back scaled to that.

        >>> import eigenaxis as ea
        >>> ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]], 1).inverse_transform([0]).tolist()
        [3.0, 2.0]
        """
        return scorer_of(self).rows_from_scores(scores, whiten)

    def reconstruct(self, rows: Any, *, missing: Missing | None = None, out: Any = None) -> Any:
        """Return each row as the kept components give it back: (n, d), in the data's units.

        >>> import eigenaxis as ea
        >>> ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]], 1).reconstruct([5, 3]).round(10).tolist()
        [4.5, 3.5]
        """
        return scorer_of(self, missing).reconstruct(rows, out)

    def reconstruct_batches(self, rows: Any, *, missing: Missing | None = None) -> Iterator[Any]:
        """Yield what `reconstruct` returns, a batch at a time, as `transform_batches` does."""
        return scorer_of(self, missing).reconstruct_batches(rows)

    def reconstruction_error(self, rows: Any, *, missing: Missing | None = None) -> Any:
        """Return each row's squared distance from its reconstruction, (n,), in the analysed units.

        >>> import eigenaxis as ea
        >>> float(ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]], 1).reconstruction_error([5, 3]).round(9))
        0.5
        """
        scorer = scorer_of(self, missing)
        return scorer.map(rows, RowFunction(scorer.errors, None, ["reconstruction_error"]))

    def truncate(self, n_components: int | float) -> "Model":
        """Return the model with its first components: so many, or the fewest that reach a share.

        Raises:
            EigenaxisError: If the model has fewer components, or less of the variance, than that.

        >>> import eigenaxis as ea
        >>> ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]]).truncate(0.8).n_components
        1
        """
        if isinstance(n_components, str):
            raise EigenaxisError("fit.truncate_by_rule")
        target = FitOptions(n_components).target()
        has_all = self.spectrum is not None and len(self.spectrum) <= self.n_components
        held = float(self.variance_ratio.sum())
        share = target.share or (0.0 if target.count else 1.0)
        if (target.count or 0) > self.n_components or (share > held + 1e-12 and not has_all):
            facts = {"value": n_components, "count": self.n_components, "share": held}
            raise EigenaxisError("fit.truncate_beyond", **facts)
        variances = self.variances if target.count else self.variances[self.variances > 0]
        count = target.count_among(variances, self.total_variance)
        if count == self.n_components:
            return replace(self, has_default_count=False) if self.has_default_count else self
        rest = with_discarded(self).components[count:]
        return replace(
            self,
            discarded=rest.copy() if rest.size <= _MAX_DISCARDED_CELLS else None,
            components=self.components[:count].copy(),
            variances=self.variances[:count].copy(),
            notes=tuple(note for note in self.notes if note.first_component <= count),
            calibration=None,
            count_choice=None,
            has_default_count=False,
        )

    def oriented(self, reference: "Model | str | int") -> "Model":
        """Return the model with each component's sign chosen by a column, or by another model.

        Args:
            reference: A column's name or position, which every component's scores then rise with.
                Or a model with the same columns: each component then points as its match there
                does, in the sense of `compare`. The order stays as it is.

        Raises:
            EigenaxisError: If the column is unknown or constant, or the model has other columns.

        >>> import eigenaxis as ea
        >>> model = ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]], columns=["a", "b"])
        >>> model.oriented("b").components.round(2).tolist()
        [[0.71, 0.71], [-0.71, 0.71]]
        """
        from eigenaxis.orientation import orient

        components, notes = orient(self, reference)
        return replace(self, components=components, notes=notes)

    def affine(self, whiten: bool = False) -> tuple[Floats, Floats]:
        """Return `matrix`, (k, d), and `offset`, (k,): scores are ``rows @ matrix.T + offset``.

        That holds for complete rows. Where the mean is far larger than the spread,
        ``(rows - model.mean) @ matrix.T`` keeps more digits.

        Raises:
            EigenaxisError: If the model takes logarithms, or scales rows to a total.

        >>> import eigenaxis as ea
        >>> matrix, offset = ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]]).affine()
        >>> ([5, 3] @ matrix.T + offset).round(4).tolist()
        [2.1213, 0.7071]
        """
        from eigenaxis.serving.affine import affine_map

        return affine_map(scorer_of(self), whiten)

    def to_onnx(
        self, path: str | os.PathLike[str], whiten: bool = False, *, dtype: Any = None
    ) -> None:
        """Write `transform` as an ONNX graph, from "rows", (n, d), to "scores", (n, k).

        It carries every step but `missing="impute"`. Both ends have the `dtype`, "float32" or
        "float64": by default the first only if the fitted data was no finer.

        Raises:
            EigenaxisError: If onnx is not installed, or the path cannot be written to.
        """
        from eigenaxis.serving.graph import write_onnx

        write_onnx(scorer_of(self), whiten, path, dtype)

    def to_xarray(self) -> Any:
        """Return an xarray Dataset of `components`, `mean`, `std`, and each component's variance.

        "components" has the dimension "component", from 1, and then the fitted field's own, or
        "column" for other data. Cells that were always empty are NaN.

        Raises:
            EigenaxisError: If xarray is not installed.
        """
        from eigenaxis.sources.fields import model_as_dataset

        return model_as_dataset(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file, whole or not at all, that `eigenaxis.load` reads back exactly.

        Raises:
            EigenaxisError: If the path cannot be written to, or holds a table.
        """
        from eigenaxis.files.archive import write_archive
        from eigenaxis.saving import model_parts

        write_archive(path, "model", *model_parts(self))

    @cached_property
    def _scorers(self) -> dict[Missing | None, Scorer]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached arrays, which are several times the size of the components."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare}

    def __repr__(self) -> str:
        return model_text(self, resolve_language())

    def _repr_html_(self) -> str:
        return notebook_html([model_table(self, resolve_language())])


def scorer_of(model: Model, missing: Missing | None = None) -> Scorer:
    """The model's arithmetic on blocks, with this way for missing cells, or else the fit's."""
    if missing is not None:
        require_choice("missing", missing, MISSING_WAYS)
    if (way := missing or model.missing) not in model._scorers:
        arrays = model.preprocessing, model.components, model.variances, model.schema
        filler = model.preprocessing.mean_filler if way == "mean" else None
        filler = filler_of(model, model.spectrum) if way == "impute" else filler
        model._scorers[way] = Scorer(*arrays, way != "error", filler, model.provenance.reading)
    return model._scorers[way]


def with_discarded(model: Model) -> Model:
    """The model as it was before `truncate`, if it still has those components."""
    if model.discarded is None or model.spectrum is None or not model.variances[-1]:
        return model
    components = np.vstack([model.components, model.discarded])[: len(model.spectrum)]
    variances = np.append(model.variances, model.spectrum[model.n_components : len(components)])
    return replace(
        model, components=components, variances=variances, discarded=None, calibration=None
    )


def refit_options(model: Model, n_components: ComponentCount = None) -> FitOptions:
    """For `decompose` to treat rows, which have been through the model's steps, as its fit did."""
    fitted = model.preprocessing
    return FitOptions(
        n_components,
        fitted.standardized,
        model.ddof,
        top_columns=None if fitted.top_columns is None else len(fitted.top_columns),
        center=fitted.centred,
        scale="pareto" if fitted.pareto else fitted.divisors,
        column_weights=fitted.column_weights,
    )


def require_centred(model: Model, topic: str) -> None:
    """Refuse an analysis that needs variances about the mean. See `uncentred_error` for topics."""
    if not model.preprocessing.centred:
        raise uncentred_error(topic)
