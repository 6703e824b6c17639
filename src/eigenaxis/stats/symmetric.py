"""Every eigenpair of a symmetric matrix, from LAPACK."""

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.threads import run_lapack

_SLOW_MULTIPLE = 128


def eigh_descending(matrix: Floats) -> tuple[Floats, Floats]:
    """A positive semi-definite matrix's eigenvalues, largest first, and its vectors as rows."""
    size = len(matrix)
    if size and size % _SLOW_MULTIPLE == 0:
        # For embeddings: LAPACK crawls where columns lie 2**n apart. An extra coordinate on its
        # own, with a value below all the others, changes nothing else.
        padded = np.pad(matrix, (0, 1))
        padded[-1, -1] = -np.abs(matrix.diagonal()).max() or -1.0
        values, vectors = eigh_descending(padded)
        return values[:-1], vectors[:-1, :-1]
    values, vectors = run_lapack(size, lambda: np.linalg.eigh(matrix))
    return values[::-1], vectors.T[::-1]
