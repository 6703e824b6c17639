"""The floating-point types that arithmetic is done in, and how finely values are stored."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Dtype: TypeAlias = np.dtype[Any]
Precision: TypeAlias = float | Floats
"""The relative spacing of stored values, in all columns or in each. It is 0 for integers."""

FLOAT32: Dtype = np.dtype(np.float32)
FLOAT64: Dtype = np.dtype(np.float64)
EPS32 = float(np.finfo(np.float32).eps)
EPS64 = float(np.finfo(np.float64).eps)
EPS = {FLOAT32: EPS32, FLOAT64: EPS64}
LEADING_BITS = -(1 << 26)
"""A mask that keeps 27 of a float64's 53 bits, which leaves room to add millions exactly."""


def float_type_for(precision: Precision) -> Dtype:
    """float32 if no column is stored more finely than that, else float64."""
    finest = precision if isinstance(precision, float) else precision.min()
    return FLOAT32 if finest >= EPS32 else FLOAT64


def blend_precision(first: Precision, second: Precision, share: float) -> Precision:
    """The typical precision of two sets of rows, where the second is this share of them."""
    if first is second or np.all(first == second):
        return first
    blend: Precision = (first**2 * (1 - share) + second**2 * share) ** 0.5
    return blend
