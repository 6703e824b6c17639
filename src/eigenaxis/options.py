"""What a fit is asked for, checked once for the library, the estimators and the command."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from eigenaxis.errors import EigenaxisError, Phrase, require_choice
from eigenaxis.floats import FLOAT32, FLOAT64, Dtype, Floats

Missing: TypeAlias = Literal["error", "drop", "impute", "mean"]
WeightType: TypeAlias = Literal["frequency", "reliability"]
SolverName: TypeAlias = Literal["auto", "covariance", "gram", "krylov"]
ComponentCount: TypeAlias = int | float | Literal["auto", "kaiser"] | None
MISSING_WAYS, SOLVER_NAMES = get_args(Missing), get_args(SolverName)
WEIGHT_TYPES = get_args(WeightType)

# So that a share of 0.9 is reached by 4.5 of 5, whichever way that rounds.
_SHARE_SLACK = 1e-12
_WHOLE, _REAL = (int, np.integer), (float, np.floating)


class Tolerance(NamedTuple):
    """The accuracy contract, as relative errors."""

    eigenvalue: float
    residual: float
    """‖Σq − λq‖ / λ."""


TOLERANCES = {FLOAT64: Tolerance(1e-8, 1e-5), FLOAT32: Tolerance(1e-4, 1e-3)}


class Target(NamedTuple):
    """What a solver must find. With no count or share, every component that has variance."""

    count: int | None  # type: ignore[assignment]
    share: float | None
    tolerance: Tolerance

    def count_among(self, eigenvalues: Floats, total: float) -> int:
        """How many of these descending eigenvalues are wanted."""
        if self.share is None:
            return min(self.count or len(eigenvalues), len(eigenvalues))
        reached = np.cumsum(eigenvalues) >= self.share * total * (1 - _SHARE_SLACK)
        return int(np.argmax(reached)) + 1 if reached.any() else len(eigenvalues)


@dataclass(slots=True)
class FitOptions:
    """The arguments of `fit` that do not describe the data. Making one checks them.

    Use `replace` to change one. It is not frozen only because a small fit would notice the cost.
    """

    n_components: ComponentCount = None
    standardize: bool = False
    ddof: int = 0
    missing: Missing = "error"
    solver: SolverName = "auto"
    log1p: bool = False
    robust: bool = False
    row_total: float | None = None
    log: bool = False
    top_columns: int | None = None
    center: bool = True
    scale: Any = None
    """The word "pareto", or divisors, which `preprocessing.for_columns` turns into an array."""
    column_weights: Any = None
    """Likewise an array by the time of `decompose`."""
    weight_type: WeightType = "frequency"
    tolerance: Tolerance | None = None
    """By default, the contract for the data's dtype."""

    def __post_init__(self) -> None:
        if not _is_component_count(self.n_components):
            raise EigenaxisError("fit.bad_count", value=repr(self.n_components))
        if type(self.ddof) is not int or self.ddof < 0:
            self.ddof = checked_ddof(self.ddof)
        flags = self.standardize, self.log1p, self.robust, self.log, self.center
        if set(map(type, flags)) != {bool}:
            self._check_flags()
        require_choice("missing", self.missing, MISSING_WAYS)
        require_choice("solver", self.solver, SOLVER_NAMES)
        if self.weight_type != "frequency":
            require_choice("weight_type", self.weight_type, WEIGHT_TYPES)
        if self.row_total is not None or self.top_columns is not None:
            self._check_numbers()
        if self.scale is not None or self.log or not self.center:
            self._check_combinations()

    def _check_flags(self) -> None:
        for name in ("standardize", "log1p", "robust", "log", "center"):
            if (value := getattr(self, name)) not in (True, False, None):
                raise EigenaxisError("fit.bad_flag", name=name, value=repr(value))
            setattr(self, name, bool(value))

    def _check_numbers(self) -> None:
        total, top = self.row_total, self.top_columns
        if total is not None:
            if not (_is_number(total, _WHOLE + _REAL) and 1e-100 < total < 1e100):
                raise EigenaxisError("preprocessing.bad_row_total", value=repr(total))
            self.row_total = float(total)
        if top is not None:
            if not (_is_number(top, _WHOLE) and top >= 1):
                raise EigenaxisError("preprocessing.bad_top_columns", value=repr(top))
            if (self.count or 0) > top:
                raise EigenaxisError("preprocessing.more_than_top", count=self.count, top=top)
            self.top_columns = int(top)

    def _check_combinations(self) -> None:
        if isinstance(self.scale, str | bool) and not self.is_pareto:
            raise EigenaxisError("preprocessing.bad_scale", value=repr(self.scale))
        if self.standardize and self.scale is not None:
            raise EigenaxisError("preprocessing.two_scales")
        if self.log and self.log1p:
            raise EigenaxisError("preprocessing.two_logarithms")
        if not self.center and isinstance(self.n_components, str):
            raise uncentred_error("choosing")
        if not self.center and (self.robust or self.missing == "impute"):
            raise uncentred_error("outliers" if self.robust else "imputing")

    @property
    def is_direct(self) -> bool:
        """Whether `decompose` can take these and the rows as they are."""
        has_steps = self.missing != "error" or self.log1p or self.log or self.row_total
        has_search = self.robust or isinstance(self.n_components, str)
        return self.scale is None and self.column_weights is None and not (has_steps or has_search)

    @property
    def is_pareto(self) -> bool:
        """Whether each column is divided by the root of its standard deviation."""
        return isinstance(self.scale, str) and self.scale == "pareto"

    @property
    def evens_units(self) -> bool:
        """Whether the columns are divided by anything."""
        return self.standardize or self.scale is not None

    @property
    def count(self) -> int | None:
        """The number of components, if one was given."""
        wanted = self.n_components
        return int(wanted) if isinstance(wanted, _WHOLE) else None

    def target(self, float_type: Dtype = FLOAT64) -> Target:
        """For data stored in this type."""
        wanted = self.n_components
        share = float(wanted) if isinstance(wanted, _REAL) and wanted < 1 else None
        return Target(self.count, share, self.tolerance or TOLERANCES[float_type])


def _is_number(value: object, kinds: tuple[type, ...]) -> bool:
    return isinstance(value, kinds) and not isinstance(value, bool)


def uncentred_error(topic: str) -> EigenaxisError:
    """The refusal of an analysis that needs variances about the mean.

    The topic is "choosing", "outliers", "imputing", "correlations" or "uncertainty".
    """
    return EigenaxisError("preprocessing.uncentred", why=Phrase(f"preprocessing.why_{topic}"))


def _is_component_count(value: object) -> bool:
    if isinstance(value, _WHOLE):
        return value >= 1 and not isinstance(value, bool)  # type: ignore[return-value]
    if isinstance(value, _REAL):
        return bool(0 < value <= 1)
    return value is None or (isinstance(value, str) and value in ("auto", "kaiser"))


def checked_ddof(ddof: object) -> int:
    """Refuse a divisor that makes no sense."""
    if not isinstance(ddof, _WHOLE) or ddof < 0:
        raise EigenaxisError("fit.bad_ddof", value=repr(ddof))
    return int(ddof)


def require_count_within(count: int | None, n_rows: float | None, n_columns: int) -> None:
    """Refuse more components than there are rows or columns."""
    limit = n_columns if n_rows is None else min(int(n_rows), n_columns)
    if count is not None and count > limit:
        code = "fit.more_than_columns" if limit == n_columns else "fit.more_than_rows"
        raise EigenaxisError(code, count=count, limit=limit)
