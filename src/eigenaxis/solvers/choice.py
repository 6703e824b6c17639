"""Which solver to use: a pure function of the data's shape and of what is wanted."""

from typing import NamedTuple

from eigenaxis.limits import fits_in_memory
from eigenaxis.options import Target
from eigenaxis.solvers import costs
from eigenaxis.solvers.covariance import Covariance
from eigenaxis.solvers.gram import Gram
from eigenaxis.solvers.krylov import Krylov
from eigenaxis.solvers.spectrum import Solver
from eigenaxis.sources.dataset import SPILLED_BYTES_PER_SECOND, Dataset
from eigenaxis.stats.scatter import COVARIANCE_COPIES

SOLVERS: dict[str, Solver] = {"covariance": Covariance(), "gram": Gram(), "krylov": Krylov()}
FEW_COLUMNS = 64
"""Up to this many, the covariance is the cheapest whatever else holds."""
# Krylov's estimate assumes a decaying spectrum, so it must promise a clear gain.
_KRYLOV_ADVANTAGE = 0.8
_NOT_WORTH_ITERATING_SECONDS = 2e-3
# A stream of unknown length has shown that it has more rows than columns, or than memory holds.
_ASSUMED_ROWS_PER_COLUMN = 10


class Choice(NamedTuple):
    """A solver and the reason for it."""

    solver: Solver
    reason: str
    fallback: "Choice | None" = None
    """What takes over if Krylov converges slowly."""


def choose_solver(dataset: Dataset | None, target: Target, name: str = "auto") -> Choice:
    """The solver that was named, or the quickest. Without a dataset there are only moments."""
    if dataset is None:
        return Choice(SOLVERS["covariance"], "only the moments are known")
    if name != "auto":
        return Choice(SOLVERS[name], "asked for")
    if dataset.n_columns <= FEW_COLUMNS:
        return Choice(SOLVERS["covariance"], "few columns")
    if not dataset.rereadable:
        return Choice(SOLVERS["covariance"], "the data can be read only once")
    rows = dataset.expected_rows
    shape = costs.Shape(
        _ASSUMED_ROWS_PER_COLUMN * dataset.n_columns if rows is None else max(rows, 1),
        dataset.n_columns,
        dataset.fast_type.itemsize,
        dataset.density,
        dataset.bytes_per_second,
    )
    # Every solver decodes a file once, and Krylov goes on with a copy that the system may cache.
    if dataset.is_decoded and fits_in_memory(2 * shape.entries * shape.itemsize):
        shape = shape._replace(bytes_per_second=SPILLED_BYTES_PER_SECOND)
    return choose_by_cost(shape, target, dataset.column_access)


def choose_by_cost(shape: costs.Shape, target: Target, column_access: str) -> Choice:
    """`column_access` says how Gram could read the columns: "in place", "by copy" or "never"."""
    smaller = min(shape.rows, shape.columns)
    count = target.count or (
        min(smaller, 4 * costs.FIRST_COUNT_FOR_SHARE) if target.share else smaller
    )
    direct = {}
    if direct_solver_fits(shape.columns):
        direct["covariance"] = costs.covariance(shape, count)
    if direct_solver_fits(shape.rows) and _can_read_columns(shape, column_access):
        direct["gram"] = costs.gram(shape, count)
    if not direct:
        return Choice(Krylov(), "neither a d × d nor an n × n matrix fits in memory")
    best = min(direct, key=direct.__getitem__)
    if direct[best] > _NOT_WORTH_ITERATING_SECONDS:
        iterating = costs.summary_pass(shape) + costs.iteration(shape, count)[0]
        if (2 if target.share else 1) * iterating < _KRYLOV_ADVANTAGE * direct[best]:
            # Only a flat spectrum ends in the fallback, and there its eigensolver cannot iterate.
            size = shape.columns if best == "covariance" else shape.rows
            slower = costs.eigensolver(size, count) - costs.leading_pairs(size, count)
            fallback = Choice(SOLVERS[best], "iterating converged slowly")
            return Choice(
                Krylov(direct[best] + slower), "few components of a large table", fallback
            )
    reason = "fewer rows than columns" if best == "gram" else "one pass costs less than iterating"
    return Choice(SOLVERS[best], reason)


def direct_solver_fits(size: int) -> bool:
    """Whether a covariance or Gram matrix of this size leaves half of the memory free."""
    return fits_in_memory(2 * COVARIANCE_COPIES * 8 * size * size)


def _can_read_columns(shape: costs.Shape, access: str) -> bool:
    # A copy is made in pieces that are then joined, and must leave half of the memory free.
    return access == "in place" or (access == "by copy" and fits_in_memory(4 * 8 * shape.entries))
