"""The mean and scatter of an array so small that blocks, and guessing its mean, cost more.

It serves fits of under a millisecond, such as 150 × 4.
"""

import numpy as np

from eigenaxis.floats import Floats

_MAX_CELLS = 1 << 17
_MAX_PRODUCTS = 1 << 21
# Sums no longer than this keep their rounding to an ulp or two.
_RUN = 1024


def suits(values: Floats, diagonal: bool) -> bool:
    """Whether `sums_about_mean` is the quicker way. 64-bit integers may not survive as floats."""
    count, width = values.shape
    if not 0 < values.size <= _MAX_CELLS:
        return False
    if count > _RUN if diagonal else values.size * width > _MAX_PRODUCTS:
        return False
    return values.itemsize < 8 or values.dtype.kind == "f" or _are_exact(values)


def _are_exact(integers: Floats) -> bool:
    return bool(integers.min() > -(2**53) and integers.max() < 2**53)


@np.errstate(all="ignore")
def sums_about_mean(values: Floats, diagonal: bool) -> tuple[Floats, Floats, Floats]:
    """The rounded mean, what the mean exceeds that by, and sums of products about the former."""
    count, width = values.shape
    if diagonal:
        ones, shifted = np.ones(count), values.astype(float)
        origin = ones @ shifted / count
        shifted -= origin
        return origin, ones @ shifted / count, np.einsum("ij,ij->j", shifted, shifted)
    runs = -(-count // _RUN)
    # Columns lie along the rows here, with a row of ones that gives their sums.
    work = np.empty((width + 1, runs * -(-count // runs)))
    shifted, ones = work[:width, :count], work[width, :count]
    shifted[...], ones[...] = values.T, 1.0
    origin = shifted.dot(ones) / count
    shifted -= origin[:, None]
    if runs == 1:
        products = work @ work[:width].T
    else:
        work[:, count:] = 0.0
        pieces = work.reshape(width + 1, runs, -1).swapaxes(0, 1)
        products = np.add.reduce(pieces @ pieces[:, :width].mT)
    square = products[:width]
    return origin, products[width] / count, (square + square.T) / 2
