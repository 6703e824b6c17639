"""Rules for the number of components that need only the variances, in descending order."""

import math
from typing import Any

import numpy as np

from eigenaxis.analysis.uncertainty import TIED
from eigenaxis.floats import EPS64, Floats

_QUADRATURE_STEPS = 2048


def leading_count(passes: Any) -> int:
    """How many come before the first that fails."""
    return len(passes) if passes.all() else int(passes.argmin())


def kaiser_rank(variances: Floats, total: float, n_columns: int) -> int:
    """The components with more variance than the average column (Kaiser, 1960)."""
    return leading_count(variances > total / n_columns * (1 + TIED))


def broken_stick_rank(variances: Floats, total: float, n_pieces: int) -> int:
    """The leading shares that exceed the pieces of a stick broken at random (Frontier, 1976)."""
    pieces = np.cumsum(1 / np.arange(n_pieces, 0, -1))[::-1] / n_pieces
    return leading_count(variances > total * pieces[: len(variances)] * (1 + TIED))


def gavish_donoho_factor(aspect: float) -> float:
    """ω(β): the best hard threshold on singular values, as a multiple of their median.

    >>> round(gavish_donoho_factor(0.5), 4)
    2.1712
    """
    squared = 2 * (aspect + 1) + 8 * aspect / (aspect + 1 + math.sqrt(aspect**2 + 14 * aspect + 1))
    # The Marchenko–Pastur law has a smooth density in this angle.
    angles = np.linspace(0, np.pi, 2 * _QUADRATURE_STEPS + 1)
    values = 1 + aspect - 2 * math.sqrt(aspect) * np.cos(angles)
    mass = np.cumsum(np.sin(angles[1::2]) ** 2 / values[1::2])
    return math.sqrt(squared / np.interp(mass[-1] / 2, mass, values[2::2]))


def gavish_donoho_rank(variances: Floats, n_rows: float, n_columns: int) -> int:
    """The components above Gavish and Donoho's (2014) threshold, given all d eigenvalues."""
    shorter, longer = sorted((n_rows - 1, n_columns))
    singular = np.sqrt(variances)
    return leading_count(singular > gavish_donoho_factor(shorter / longer) * np.median(singular))


def minka_rank(variances: Floats, n_rows: float, least: int = 1) -> int:
    """The rank, from `least` to d − 1, with most evidence by Minka's (2000) approximation.

    It needs all d variances. Their unit does not matter. Zeros mean that there is no noise,
    so the rank is the number of the others.

    >>> minka_rank(np.array([9.0, 4.0, 1.0, 1.0, 1.0]), 500)
    2
    """
    values = np.asarray(variances, dtype=float)
    count = int(np.count_nonzero(values > len(values) * EPS64**2 * values[0]))
    if count < len(values) or count == 1:
        return max(count, least)
    values = values / values[0]
    evidence = np.append(-n_rows / 2 * count * math.log(values.mean()), _evidence(values, n_rows))
    return least + int(evidence[least:].argmax())


def _evidence(values: Floats, n_rows: float) -> Floats:
    """The log evidence of each rank from 1 to d − 1."""
    size = len(values)
    ranks = np.arange(1, size)
    left = size - ranks
    noise = np.cumsum(values[::-1])[-2::-1] / left
    logs, log_noise = np.log(values[:-1]), np.log(noise)
    likelihood = -n_rows / 2 * (np.cumsum(logs) + left * log_noise)
    halves = (left + 1) / 2
    log_gammas = np.array([math.lgamma(half) for half in halves])
    prior = np.cumsum(log_gammas - halves * math.log(math.pi) - math.log(2))
    n_parameters = size * ranks - ranks * (ranks - 1) / 2

    # Under a tie the likelihood is flat, so the width is the prior's and not infinite.
    tie_gap = math.sqrt(size / n_rows)
    to_later, to_earlier, to_noise = np.zeros((3, size - 1))
    for at, value in enumerate(values[:-1]):
        gaps = 1 - np.array([values[at + 1 :], noise[at:]]) / value
        later, above_noise = np.log(np.where(gaps > TIED, gaps, tie_gap))
        to_later[at] = later.sum()
        to_earlier[at + 1 :] += later[:-1]
        to_noise[at:] += above_noise
    curvature = np.cumsum(to_later + to_earlier + (left - ranks + 1) * logs)
    curvature += left * (to_noise - ranks * log_noise)
    width = n_parameters / 2 * math.log(2 * math.pi / n_rows) - curvature / 2
    evidence: Floats = likelihood + prior + width
    return evidence
