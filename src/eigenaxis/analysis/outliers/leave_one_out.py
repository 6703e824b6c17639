"""What T² and SPE a row would have had if the fit had left it out, from the spectrum alone.

In the eigenbasis the scatter is diag(s), and without one row it is diag(s) − zzᵀ with z = √s·u.
For Gaussian data u is uniform on the sphere in n − 1 dimensions whatever the covariance is, so
such rows can be drawn without the data.

No draw needs an eigendecomposition. With g(w) = Σ zⱼ²/(sⱼ − w), the function f = g/(1 − g) has
a pole at each new eigenvalue, and the row's squared score there as its residue. By interlacing,
the circle |w| = sₖ₊₁ always parts the kept eigenvalues from the discarded ones, so both
statistics are integrals of f around it.
"""

from typing import NamedTuple

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.threads import run_small_products

_DRAWS = 8192
_CELLS_AT_ONCE = 1 << 18
# On each side of the cut, so many eigenvalues stand alone, and the rest form up to so many groups.
_SINGLES, _MAX_GROUPS = 64, 96
# Nodes crowd towards the real line, where the poles are; the rule then converges geometrically.
_TANGENTS = np.exp(np.arange(-15, 12, 0.75))
_NODES = np.exp(2j * np.arctan(_TANGENTS))
_NODE_WEIGHTS = 1 / (_TANGENTS + 1 / _TANGENTS)
_NODE_WEIGHTS /= _NODE_WEIGHTS.sum()


class Draws(NamedTuple):
    """Simulated ordinary rows. Each SPE is in units of the discarded variance, θ₁."""

    new_t2: Floats
    new_spe: Floats
    fitted_spe: Floats


def draw(spectrum: Floats, n_kept: int, n_rows: float) -> Draws:
    """With some components discarded, and at least `n_kept` + 3 rows. Always the same."""
    rng = np.random.default_rng(0)
    starts = _group_starts(len(spectrum), n_kept)
    sizes = np.diff(starts, append=len(spectrum))
    values = np.add.reduceat(spectrum / spectrum[n_kept], starts) / sizes
    size, shared = max(1, _CELLS_AT_ONCE // len(values)), sizes > 1

    def batch(start: int) -> Floats:
        squares = np.square(rng.standard_normal((min(size, _DRAWS - start), len(values))))
        squares[:, shared] = rng.chisquare(sizes[shared], (len(squares), shared.sum()))
        unspanned = rng.gamma(max(n_rows - 1 - len(spectrum), 0) / 2, 2, len(squares))
        squares /= (squares.sum(axis=1) + unspanned)[:, None]
        return left_out(values, sizes, n_kept, n_rows, squares)

    return Draws(*run_small_products(lambda: np.hstack([*map(batch, range(0, _DRAWS, size))])))


def _group_starts(length: int, n_kept: int) -> Floats:
    """Groups widen with their distance from the cut, so the cost does not grow with the length."""
    far = np.geomspace(_SINGLES, max(length, _SINGLES), _MAX_GROUPS).astype(int)
    distances = np.append(np.arange(_SINGLES), far)
    return np.unique(np.clip([0, *(n_kept - distances), *(n_kept + distances)], 0, length - 1))


def left_out(values: Floats, sizes: Floats, n_kept: int, n_rows: float, squares: Floats) -> Floats:
    """(3, rows): the fields of `Draws`, for rows of u² summed over groups of equal eigenvalues.

    Each value occurs as often as `sizes` says. The first discarded value must be 1.
    """
    cut = int(np.searchsorted(sizes.cumsum(), n_kept)) + 1
    terms = values[:, None] / (values[:, None] - _NODES)
    g = (squares @ terms.view(float)).view(complex)
    f = g / (1 - g)
    whitened, residual = f.real @ _NODE_WEIGHTS, -(f @ (_NODES * _NODE_WEIGHTS)).real
    discarded = values[cut:] @ sizes[cut:]
    own = squares[:, cut:] @ values[cut:]
    # Against what the other rows discard, so that the limit allows for the error in θ₁ itself.
    others = discarded - own / (1 - squares[:, :cut].sum(axis=1))
    freedom, widening = n_rows - 1 - n_kept, (n_rows + 1) / n_rows
    return np.array(
        [
            whitened * (n_rows - 1) * widening * (freedom - 1) / freedom,
            residual / others * (n_rows - 1) * widening * (freedom - 1) / freedom,
            own / discarded * (n_rows - 1) ** 2 / n_rows,
        ]
    )
