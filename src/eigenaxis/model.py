"""The result of a fit."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.filling import Filler, noise_variance, zero_columns
from eigenaxis.names import axis_names, default_names, printable
from eigenaxis.scoring import Scorer
from eigenaxis.solvers.problem import parse_request
from eigenaxis.sources.base import RowFunction, Source
from eigenaxis.sources.blocks import Step
from eigenaxis.sources.mapping import map_rows, open_stepped
from eigenaxis.sources.matrices import Floats
from eigenaxis.sources.steps import take_log1p
from eigenaxis.stats.centring import Centre
from eigenaxis.stats.moments import divisor_name
from eigenaxis.wording import Note

Missing: TypeAlias = Literal["error", "drop", "impute"]
MISSING_WAYS = ("error", "drop", "impute")
_MOST_AXES_SHOWN = 10


class Info(NamedTuple):
    """How a model was computed."""

    solver: str
    reason: str
    """Why that solver was chosen."""
    passes: int
    """Over the data."""
    error_bound: float
    """An estimated bound on the relative error of each variance."""
    arithmetic: str
    """The dtype of the products. Their sums are always in float64."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Principal axes, and all that is needed to score new rows. Immutable; it holds no rows.

    The *analysed units* are the data's own, or standard deviations if it was standardised.
    Methods that take `rows` accept any kind of data, match named columns by name, and return
    the same kind. Their `missing` says what becomes of a row with a missing cell: an error, NaN
    results ("drop"), or results from the cells it has ("impute"). It defaults to the fit's.
    """

    components: Floats
    """(k, d). Each row is a unit axis, with its largest entry positive."""
    variances: Floats
    """(k,), descending, in the analysed units."""
    total_variance: float
    """Of all the columns, not only of the kept axes."""
    spectrum: Floats | None
    """The variances of all axes that have any, kept or not; None if the solver saw only some."""
    centre: Centre
    std: Floats
    """(d,): each column's standard deviation; 0 for a constant one."""
    resolution: Floats
    """(d,): the spread in each column that rounding alone accounts for."""
    standardized: bool
    n_rows: float | None
    """The number of rows fitted, or the sum of their weights."""
    ddof: int
    """Variances have the divisor n − ddof."""
    columns: tuple[str, ...] | None
    """The column names; None if the data had none."""
    info: Info
    notes: tuple[Note, ...] = ()
    missing: Missing = "error"
    log1p: bool = False
    """Whether each value x is replaced with log(1 + x) before anything else."""
    robust: bool = False
    """Whether odd rows were left out of the fit."""
    filled_share: float = 0.0
    """The share of the fitted cells that were missing, and were filled in."""
    empty_columns: tuple[int, ...] = ()
    """Positions of the columns that had no values. They are ignored, and reconstruct as NaN."""
    calibration: Mapping[str, Any] | None = None
    """From `calibrate`, for these k axes only. Under "t2", "spe" and "fitted_spe": the mean,
    standard deviation and skewness of that statistic's cube root; None where SPE is always 0."""

    spectrum_estimate: Floats | None = None
    """Stands in for `spectrum` where that is None. Past the kept variances, it is rough."""

    def __post_init__(self) -> None:
        arrays = self.components, self.variances, self.estimated_spectrum, self.std, self.resolution
        for array in (*arrays, self.centre.origin, self.centre.offset):
            if array is not None:
                array.setflags(write=False)

    @property
    def estimated_spectrum(self) -> Floats | None:
        """`spectrum`, or else an estimate of it. None for some models saved by 0.1."""
        return self.spectrum_estimate if self.spectrum is None else self.spectrum

    @property
    def n_components(self) -> int:
        """k, the number of axes kept."""
        return len(self.variances)

    @property
    def n_columns(self) -> int:
        """d, the number of variables."""
        return len(self.std)

    @property
    def column_names(self) -> tuple[str, ...]:
        """`columns`, or x1, x2, … if the data had no names."""
        return self.columns or default_names(self.n_columns)

    @property
    def variance_ratio(self) -> Floats:
        """(k,): each axis's share of the total variance."""
        return self.variances / self.total_variance

    @property
    def mean(self) -> Floats:
        """(d,)."""
        return self.centre.point

    @property
    def scale(self) -> Floats:
        """(d,): what each centred column is divided by. 1 unless standardised and not constant."""
        return (
            np.where(self.std > 0, self.std, 1.0) if self.standardized else np.ones(len(self.std))
        )

    def transform(
        self, rows: Any, whiten: bool = False, *, missing: Missing | None = None, out: Any = None
    ) -> Any:
        """The scores, (n, k). Whitened scores have variance 1. `out` is an array to fill."""
        return self.map(rows, self._scores(whiten, missing), missing, out)

    def transform_batches(
        self, rows: Any, whiten: bool = False, *, missing: Missing | None = None
    ) -> Iterator[Any]:
        """As `transform`, a batch at a time, for results larger than memory."""
        return self.open(rows, missing).map_batches(self._scores(whiten, missing))

    def inverse_transform(self, scores: Any, whiten: bool = False) -> Any:
        """The rows, (n, d) in the data's units, that have these scores and no residual."""
        compute = partial(self.scorer().from_scores, whiten)
        function = RowFunction(compute, self.n_columns, self.column_names, True, takes_out=True)
        return map_rows(scores, self._axis_names, self.n_components, function)

    def reconstruct(self, rows: Any, *, missing: Missing | None = None, out: Any = None) -> Any:
        """Each row as the kept axes give it back: (n, d), in the data's units."""
        return self.map(rows, self._reconstructions(missing), missing, out)

    def reconstruct_batches(self, rows: Any, *, missing: Missing | None = None) -> Iterator[Any]:
        """As `reconstruct`, a batch at a time."""
        return self.open(rows, missing).map_batches(self._reconstructions(missing))

    def reconstruction_error(self, rows: Any, *, missing: Missing | None = None) -> Any:
        """Each row's squared distance from its reconstruction, (n,), in the analysed units."""
        function = RowFunction(self.scorer(missing).errors, None, ["reconstruction_error"])
        return self.map(rows, function, missing)

    def truncate(self, n_components: int | float) -> "Model":
        """The model with only its first axes: that many, or the fewest that reach that share."""
        if isinstance(n_components, str):
            raise EigenaxisError("truncate takes a count or a share; choose_components gives one.")
        request = parse_request(n_components, self.standardized)
        has_all = self.spectrum is not None and len(self.spectrum) <= self.n_components
        held = float(self.variance_ratio.sum())
        share = request.share or (0.0 if request.n_axes else 1.0)
        if (request.n_axes or 0) > self.n_components or (share > held + 1e-12 and not has_all):
            raise EigenaxisError(
                f"n_components={n_components!r}, but this model has only {self.n_components} "
                f"axes, with {held:.1%} of the variance. Fit again to get more."
            )
        variances = self.variances if request.n_axes else self.variances[self.variances > 0]
        count = request.count_among(variances, self.total_variance)
        if count == self.n_components:
            return self
        return replace(
            self,
            components=self.components[:count].copy(),
            variances=self.variances[:count].copy(),
            notes=tuple(n for n in self.notes if n.parameters.get("first_axis", 0) <= count),
            calibration=None,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an archive that `eigenaxis.load` reads back exactly."""
        from eigenaxis.files.archive import write_archive

        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values |= vars(values.pop("centre"))
        values |= {"info": self.info._asdict(), "notes": [vars(note) for note in self.notes]}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        optional = "spectrum", "spectrum_estimate"
        facts = {name: values[name] for name in values if name not in {*arrays, *optional}}
        write_archive(path, "model", facts, arrays)

    def open(self, rows: Any, missing: Missing | None = None) -> Source:
        """Rows as a source whose blocks are ready for `scorer`."""
        return open_stepped(rows, self.columns, self.n_columns, self.steps(missing))

    def map(
        self, rows: Any, function: RowFunction, missing: Missing | None = None, out: Any = None
    ) -> Any:
        """A function's result for each row, given blocks that are ready for `scorer`."""
        return map_rows(rows, self.columns, len(self.std), function, self.steps(missing), out)

    def steps(self, missing: Missing | None = None) -> tuple[Step, ...]:
        """What is done to each block of rows before it is scored."""
        steps: tuple[Step, ...] = ()
        if self.empty_columns:
            steps += (partial(zero_columns, self.empty_columns),)
        if self.log1p:
            steps += (take_log1p,)
        return (*steps, self._filler) if (missing or self.missing) == "impute" else steps

    def scorer(self, missing: Missing | None = None) -> Scorer:
        """This model's arithmetic on blocks."""
        if missing is not None:
            require_choice("missing", missing, MISSING_WAYS)
        return self._strict_scorer if (missing or self.missing) == "error" else self._lenient_scorer

    @cached_property
    def _strict_scorer(self) -> Scorer:
        arrays = self.centre, self.std, self.scale, self.components, self.variances
        return Scorer(*arrays, self.log1p, self.empty_columns, False, self.resolution)

    @cached_property
    def _lenient_scorer(self) -> Scorer:
        return replace(self._strict_scorer, allow_missing=True)

    @cached_property
    def _axis_names(self) -> tuple[str, ...]:
        return axis_names(self.n_components)

    @cached_property
    def _filler(self) -> Filler:
        count = int(np.count_nonzero(self.variances))
        leading = self.variances[:count] if self.spectrum is None else self.spectrum
        varying = int(np.count_nonzero(self.std))
        noise = noise_variance(leading, count, self.total_variance, self.n_rows, varying)
        variances = np.maximum(self.variances[:count], noise)
        return Filler(self.centre, self.scale, self.components[:count], variances, noise)

    def _scores(self, whiten: bool, missing: Missing | None) -> RowFunction:
        scorer = self.scorer(missing)
        compute = scorer.whitened_scores if whiten else scorer.scores
        return RowFunction(
            compute, len(self.variances), self._axis_names, takes_out=True, is_linear=True
        )

    def _reconstructions(self, missing: Missing | None) -> RowFunction:
        compute, products = self.scorer(missing).reconstructions, 2 * self.n_components
        return RowFunction(compute, self.n_columns, None, takes_out=True, products=products)

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached arrays, which are several times the size of the axes."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        rows = "" if self.n_rows is None else f"{self.n_rows:,.10g} rows × "
        treatment = "standardised" if self.standardized else "centred"
        lines = [
            f"PCA of {rows}{self.n_columns:,} columns, {treatment}, "
            f"divisor {divisor_name(self.ddof)}",
            f"  {'axis':<6}{'variance':>12}{'share':>9}{'cumulative':>12}",
        ]
        shares = self.variance_ratio[:_MOST_AXES_SHOWN]
        table = zip(self._axis_names, self.variances, shares, np.cumsum(shares), strict=False)
        lines += ["  {:<6}{:>12.6g}{:>9.1%}{:>12.1%}".format(*row) for row in table]
        if (hidden := self.n_components - len(shares)) > 0:
            lines.append(f"  and {hidden:,} more, to {self.variance_ratio.sum():.1%}")
        return "\n".join([*lines, *(f"  note: {printable(str(note))}" for note in self.notes)])
