"""Which route to take: a pure function of the data's shape and the request."""

import math
from typing import NamedTuple

from eigenaxis.limits import fits_in_memory
from eigenaxis.solvers import costs
from eigenaxis.solvers.krylov import FIRST_COUNT_FOR_SHARE
from eigenaxis.solvers.problem import Request
from eigenaxis.stats.scatter import COVARIANCE_COPIES

SOLVERS = ("auto", "covariance", "gram", "krylov")

FEW_COLUMNS = 64
"""Up to this many, the covariance is the cheapest route whatever else holds."""
# Krylov's estimate assumes a decaying spectrum, so it must promise a clear gain.
_KRYLOV_ADVANTAGE = 0.8
_NOT_WORTH_ITERATING_SECONDS = 2e-3
_MOST_GATHERED_BYTES = 256 << 20


class Choice(NamedTuple):
    """A route and the reason for it."""

    solver: str
    reason: str
    fallback: str | None = None
    """The direct route to take if Krylov converges slowly."""
    fallback_seconds: float = math.inf


NARROW = Choice("covariance", "few columns")
ONE_PASS = Choice("covariance", "the data can be read only once")


def choose_solver(shape: costs.Shape, request: Request, gram_access: str) -> Choice:
    """`gram_access` says how columns can be read: "in place", "by copy" or "never"."""
    smaller = min(shape.rows, shape.columns)
    count = request.n_axes or (
        min(smaller, 4 * FIRST_COUNT_FOR_SHARE) if request.share else smaller
    )
    direct = {}
    if direct_solver_fits(shape.columns):
        direct["covariance"] = costs.covariance(shape, count)
    if direct_solver_fits(shape.rows) and _can_read_columns(shape, gram_access, count):
        direct["gram"] = costs.gram(shape, count)
    if not direct:
        return Choice("krylov", "neither a d × d nor an n × n matrix fits in memory")
    best = min(direct, key=direct.__getitem__)
    if direct[best] > _NOT_WORTH_ITERATING_SECONDS:
        iterating = costs.summary_pass(shape) + costs.iteration(shape, count)[0]
        if (2 if request.share else 1) * iterating < _KRYLOV_ADVANTAGE * direct[best]:
            # Only a flat spectrum ends in the fallback, and there its eigensolver cannot iterate.
            size = shape.columns if best == "covariance" else shape.rows
            slower = costs.eigensolver(size, count) - costs.leading_pairs(size, count)
            return Choice("krylov", "few axes of a large table", best, direct[best] + slower)
    reason = "fewer rows than columns" if best == "gram" else "one pass costs less than iterating"
    return Choice(best, reason)


def direct_solver_fits(size: int) -> bool:
    """Whether a covariance or Gram matrix of this size leaves half of the memory free."""
    return fits_in_memory(2 * COVARIANCE_COPIES * 8 * size * size)


def _can_read_columns(shape: costs.Shape, access: str, count: int) -> bool:
    if access != "by copy":
        return access == "in place"
    # A copy is no burden where it is small, or not much larger than the axes asked for.
    size = 8 * shape.entries
    return size <= max(_MOST_GATHERED_BYTES, 32 * count * shape.columns) and fits_in_memory(
        4 * size
    )
