"""How rows become analysed values, and back.

In order: each row is scaled to a total, logarithms are taken, missing cells are filled, the columns
of greatest variance are kept, and each is centred, divided by its scale and times its weight.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import EPS64, FLOAT32, FLOAT64, Floats
from eigenaxis.names import default_names, find_columns
from eigenaxis.options import FitOptions
from eigenaxis.sources.blocks import Block, DataError, Step, drop_incomplete_rows
from eigenaxis.sources.checks import aligned
from eigenaxis.sources.dataset import Schema
from eigenaxis.storage import Centre, Dense, Matrix, Shift, to_host
from eigenaxis.storage.missing import filled
from eigenaxis.wording import Note

# Up to this many standard deviations from 0, rounding a mean to float32 does not show.
_SINGLE_MEAN_RATIO = 100.0


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """The fitted values, which are saved with the model. Each array has one for each column.

    A row goes through `steps`, has `centre` subtracted, and is multiplied by `factors`. Those are
    1 / `scale`, but 0 in a column that `top_columns` or a weight of 0 has set aside.
    """

    centre: Centre
    """The mean, or 0 if the rows are not centred."""
    scale: Floats
    """The divisor over the column's weight. 1 for a column that is constant or set aside."""
    std: Floats
    """The spread about `centre`. 0 for a column that is constant or set aside."""
    resolution: Floats
    """The spread that rounding alone accounts for."""
    standardized: bool = False
    log1p: bool = False
    empty_columns: tuple[int, ...] = ()
    """Positions of the columns that had no values."""
    row_total: float | None = None
    log: bool = False
    top_columns: tuple[int, ...] | None = None
    """Positions of the columns that were kept for their variance; None if all were."""
    pareto: bool = False
    divisors: Floats | None = None
    """Those that were given as `scale`."""
    column_weights: Floats | None = None
    uncentred_mean: Floats | None = None
    """The columns' means, if the rows are not centred on them."""

    @classmethod
    def of(
        cls,
        centre: Centre,
        std: Floats,
        resolution: Floats,
        options: FitOptions,
        uncentred_mean: Floats | None = None,
    ) -> "Preprocessing":
        """With the scale that the options call for."""
        pareto, weights = options.is_pareto, options.column_weights
        divisors = None if pareto else options.scale
        scale = scale_from(std, options.standardize, pareto, divisors, weights)
        resolution = resolution if weights is None else resolution * (weights > 0)
        for array in (centre.origin, centre.offset, scale, std, resolution):
            array.setflags(write=False)
        return cls(
            centre,
            scale,
            std,
            resolution,
            options.standardize,
            options.log1p,
            row_total=options.row_total,
            log=options.log,
            pareto=pareto,
            divisors=divisors,
            column_weights=weights,
            uncentred_mean=uncentred_mean,
        )

    @property
    def centred(self) -> bool:
        """Whether the mean is subtracted."""
        return self.uncentred_mean is None

    @property
    def has_unit_variances(self) -> bool:
        """Whether every analysed column has variance 1, so that the covariance is a correlation."""
        return self.standardized and self.column_weights is None

    @property
    def has_own_units(self) -> bool:
        """Whether the columns are neither divided nor weighted."""
        is_divided = self.standardized or self.pareto or self.divisors is not None
        return not is_divided and self.column_weights is None

    @cached_property
    def is_analysed(self) -> Floats:
        """False for a column that is set aside."""
        is_kept = np.full(len(self.std), self.top_columns is None)
        is_kept[list(self.top_columns or ())] = True
        return is_kept if self.column_weights is None else is_kept & (self.column_weights > 0)

    @cached_property
    def analysed_centre(self) -> Centre:
        """`centre`, but 0 in the columns set aside, which sparse rows must not be shifted in."""
        return Centre(self.centre.origin * self.is_analysed, self.centre.offset * self.is_analysed)

    @property
    def steps(self) -> tuple[Step, ...]:
        """What is done to each block before it is centred, short of filling cells."""
        blank = (partial(zero_columns, self.empty_columns),) if self.empty_columns else ()
        return (*blank, *_row_steps(self, None, self.empty_columns))

    @property
    def mean_filler(self) -> Step:
        """The step that gives each missing cell its column's mean."""
        means = self.centre.point if self.uncentred_mean is None else self.uncentred_mean
        return MeanFiller.of(means, self.std)

    @cached_property
    def factors(self) -> Floats | None:
        """What each centred column is multiplied by, or None if that changes nothing."""
        factors: Floats = self.is_analysed / self.scale
        return None if (factors == 1).all() else factors

    def analysed(self, block: Block) -> Dense:
        """A block that has been through `steps`, centred and scaled. Valid until the next block."""
        rows = block.values.centred(self.centre, block.scratch)
        return rows if self.factors is None else rows.scale_columns(self.factors)

    def undo_steps(self, rows: Dense, given: Block | None = None) -> Dense:
        """Back to the data's own values, in place where possible, with the given rows' totals."""
        if self.empty_columns:
            rows = rows.subtract_row(np.where(_mask(self.empty_columns, len(self.std)), np.nan, 0))
        rows = rows.expm1() if self.log1p else rows.exp() if self.log else rows
        if self.row_total is None or given is None:
            return rows
        given = zero_columns(self.empty_columns, given) if self.empty_columns else given
        return rows.scale_rows(_known_totals(_as_floats(given)) / self.row_total)

    def described(self) -> list[Note]:
        """A sentence for each thing that is done besides centring and standardising, in order."""
        counts = {"count": len(self.top_columns or ()), "n_columns": len(self.std)}
        done: dict[str, tuple[bool, dict[str, Any]]] = {
            "row_total": (self.row_total is not None, {"total": self.row_total}),
            "log1p": (self.log1p, {}),
            "log": (self.log, {}),
            "top_columns": (self.top_columns is not None, counts),
            "uncentred": (not self.centred, {}),
            "pareto": (self.pareto, {}),
            "divisors": (self.divisors is not None, {}),
            "column_weights": (self.column_weights is not None, {}),
        }
        return [Note(f"preprocessing.{name}", facts) for name, (yes, facts) in done.items() if yes]


def scale_from(
    std: Floats, standardized: bool, pareto: bool, divisors: Floats | None, weights: Floats | None
) -> Floats:
    """`Preprocessing.scale`, from the fields that are saved."""
    divisors = std if standardized else np.sqrt(std) if pareto else divisors
    scale = np.ones(len(std)) if divisors is None else np.where(std > 0, divisors, 1.0)
    return scale if weights is None else scale / np.where(std > 0, weights, 1.0)


def for_columns(options: FitOptions, schema: Schema) -> FitOptions:
    """With `scale` and `column_weights` as arrays, in the order of these columns."""
    scale, weights = options.scale, options.column_weights
    if scale is None and weights is None:
        return options
    if scale is not None and not options.is_pareto:
        # A constant or empty column's spread comes out as 0 or NaN, and it needs no divisor.
        scale = _per_column("scale", scale, schema, if_nan=0.0)
    if isinstance(weights, str):
        if weights != "latitude":
            raise EigenaxisError("preprocessing.bad_column_weights", value=repr(weights))
        latitudes = np.abs(schema.latitudes())
        weights = np.sqrt(np.cos(np.radians(latitudes)).clip(0)) * (latitudes < 90)
    if weights is not None:
        weights = _per_column("column_weights", weights, schema, if_nan=np.nan)
        if not weights.any():
            raise EigenaxisError("preprocessing.no_column_weight")
    return replace(options, scale=scale, column_weights=weights)


def _per_column(name: str, given: Any, schema: Schema, if_nan: float) -> Floats:
    """A mapping names some columns, and leaves the others 1. A series is matched by its index."""
    names = schema.names or default_names(schema.n_columns)
    if hasattr(given, "iloc") and given.ndim == 1 and schema.names:
        labels = set(map(str, given.index))
        given = (
            given[[str(label) in names for label in given.index]] if labels > set(names) else given
        )
        if not labels >= set(names) and all(isinstance(label, str) for label in given.index):
            lacking = [column for column in names if column not in labels]
            raise EigenaxisError("preprocessing.lacks_columns", name=name, columns=lacking)
    try:
        if isinstance(given, Mapping):
            values = np.ones(schema.n_columns)
            values[find_columns([str(key) for key in given], names)] = list(given.values())
        else:
            values = np.array(to_host(aligned(schema.per_column(given), schema.names)), FLOAT64)
    except EigenaxisError:
        raise
    except (TypeError, ValueError):
        raise EigenaxisError("input.not_numbers", what=name) from None
    if values.shape not in ((schema.n_columns,), (1, schema.n_columns)):
        raise EigenaxisError(
            "preprocessing.bad_length", name=name, shape=values.shape, count=schema.n_columns
        )
    values = np.where(np.isnan(values), if_nan, values).ravel()
    if (is_bad := ~((values >= 0) & (values < np.inf))).any():
        at = int(is_bad.argmax())
        error = DataError("preprocessing.bad_value", name=name, column=at, value=values[at])
        raise error.located(schema.names)
    values.setflags(write=False)
    return values


def steps_for_fitting(options: FitOptions, log_origin: Floats | None = None) -> tuple[Step, ...]:
    """What the options do to the rows before they are measured, short of filling cells."""
    steps = _row_steps(options, log_origin)
    return (*steps, drop_incomplete_rows) if options.missing == "drop" else steps


def _row_steps(
    asked: FitOptions | Preprocessing, origin: Floats | None, blank: tuple[int, ...] = ()
) -> tuple[Step, ...]:
    totals = () if asked.row_total is None else (partial(_scale_to_total, asked.row_total),)
    logs = (Log1p(origin),) if asked.log1p else (Log(origin, blank),) if asked.log else ()
    return (*totals, *logs)


def _scale_to_total(total: float, block: Block) -> Block:
    """A row with missing cells is scaled by the sum of those that it has."""
    values = _as_floats(block)
    sums = _known_totals(values)
    if (is_bad := ~((sums > 0) & (sums < np.inf))).any():
        block.without_weightless().require_finite(allow_missing=True)
        # Rows of weight 0 do not matter, and one of only zeros and missing cells stays so.
        is_spared = (block.row_weights() == 0) | (values.incomplete_rows() & (sums == 0))
        if (is_refused := is_bad & ~is_spared).any():
            at = int(is_refused.argmax())
            raise DataError("preprocessing.no_total", row=int(block.rows[at]), total=sums[at])
        sums[is_bad] = total
    scaled = block.with_values(values.scale_rows(total / sums))
    # A row's factor is rounded alike in all its cells, so that error adds up across them.
    scaled.precision = np.maximum(block.precision, EPS64 * (2 + values.shape[1] ** 0.5))
    return scaled


def _known_totals(values: Matrix) -> Floats:
    ones = np.ones((values.shape[1], 1))
    sums: Floats = values.matmul(ones).to_host()[:, 0]
    if np.isnan(sums).any():
        rows, columns = values.missing_cells()
        known = values.with_cells(rows, columns, np.zeros(len(rows)))
        sums = known.shifted(Shift(ones[:, 0] * 0), {}).matmul(ones).to_host()[:, 0]
    return sums


def _as_floats(block: Block) -> Matrix:
    """In float64, and in memory that a step may write to."""
    return block.values.shifted(Shift(np.zeros(block.values.shape[1])), {}, own=True)


def _with_logarithms(block: Block, logs: Matrix) -> Block:
    result = block.with_values(logs)
    # Integers are exact, and their logarithms are not.
    result.precision = np.maximum(block.precision, EPS64)
    return result


@dataclass(frozen=True, eq=False)
class Log1p:
    """A step that replaces each count x with log(1 + x), which keeps sparse data sparse.

    With an `origin` r it gives log(1 + x) − log(1 + r), with none of the digits lost that the
    subtraction would cancel.
    """

    origin: Floats | None = None

    def __call__(self, block: Block) -> Block:
        values = _as_floats(block)
        if values.has_negative():
            block.without_weightless().refuse_cells(lambda cells: cells < 0, "data.negative_count")
        if self.origin is not None:
            values = block.values.shifted(Shift(self.origin), {}, own=True)
            values = values.scale_columns(1 / (1 + self.origin))
        return _with_logarithms(block, values.log1p())


@dataclass(frozen=True, eq=False)
class Log:
    """A step that takes natural logarithms, less those of `origin` where that is not 0."""

    origin: Floats | None = None
    blank: tuple[int, ...] = ()
    """Columns that have been set to 0, and are to stay so."""

    def __call__(self, block: Block) -> Block:
        width = block.values.shape[1]
        is_blank, zeros = _mask(self.blank, width), np.zeros(width)

        def refuse_unless_positive() -> None:
            rows = block.without_weightless()
            rows.refuse_cells(lambda x: (x <= 0) & ~is_blank, "preprocessing.not_positive")

        if block.values.density not in (None, 1):
            refuse_unless_positive()  # Before its zeros are made dense.
        values = block.values.centred(Centre(zeros, -1.0 * is_blank), {})
        if values.has_negative() or (values.array == 0).any():
            refuse_unless_positive()
        logs = values.log()
        if self.origin is not None:
            is_far = self.origin > 0
            gaps = block.values.centred(Centre(self.origin, zeros), {})
            gaps = gaps.scale_columns(is_far / (self.origin + ~is_far))
            logs.scale_columns(1.0 * ~is_far).array += gaps.log1p().array
        return _with_logarithms(block, logs)


@dataclass(frozen=True, eq=False)
class MeanFiller:
    """A step that gives each missing cell its column's mean."""

    means: Floats
    fits_float32: bool

    @classmethod
    @np.errstate(over="ignore")
    def of(cls, means: Floats, std: Floats) -> "MeanFiller":
        """float32 rows stay float32, unless rounding a mean would show beside these spreads."""
        is_near = np.abs(means) <= _SINGLE_MEAN_RATIO * std
        return cls(means, bool((is_near | (means.astype(FLOAT32) == means)).all()))

    def __call__(self, block: Block) -> Block:
        return block.with_values(filled(block.values, self.means, self.fits_float32, block.scratch))

    def of_columns(self, block: Block) -> Block:
        """The same for a block of whole columns, so that Gram needs no copy of the data."""
        return MeanFiller(self.means[block.rows[0] : block.rows[-1] + 1], self.fits_float32)(block)


def scale_weights(factor: float, block: Block) -> Block:
    """A step that turns reliability weights into counts."""
    return replace(block, weights=block.row_weights() * factor)


def zero_columns(positions: Sequence[int], block: Block) -> Block:
    """A step that sets these columns aside, by making them 0 in every row."""
    return block.with_values(block.values.with_zero_columns(positions))


def _mask(positions: Sequence[int], size: int) -> Floats:
    return np.isin(np.arange(size), positions)
