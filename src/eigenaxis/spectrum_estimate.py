"""All the eigenvalues, roughly, for a model whose solver found only the leading ones.

Outlier limits need them. Usually the solver has estimated them on its way; where they are lost in
its rounding, they are measured from the residuals of a sample of the rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from eigenaxis.floats import EPS, Floats
from eigenaxis.model import Model
from eigenaxis.scoring import Scorer
from eigenaxis.solvers.spectrum import Spectrum
from eigenaxis.solvers.tail import Tail
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.dataset import Dataset
from eigenaxis.stats.scaling import ERROR_MARGIN
from eigenaxis.stats.standardized import Standardized

_SAMPLE_ROWS, _MIN_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 64, 1 << 24


def with_spectrum_estimate(model: Model, spectrum: Spectrum, z: Standardized) -> Model:
    """The model that was made from this spectrum, with `spectrum_estimate` set."""
    scaling, kept = z.scaling, model.variances[model.variances > 0]
    total, count = model.total_variance, len(kept)
    rounding = ERROR_MARGIN * EPS[z.arithmetic] * total
    is_resolved = total - kept.sum() > 50 * (spectrum.error * kept[-1] * count + rounding)
    if spectrum.tail is not None and is_resolved:
        rest = spectrum.tail.spectrum(1.0, scaling.max_rank)[count:] * total
    elif z.dataset is None or not z.rereadable:
        rest = spectrum.values[count:] * (total / scaling.total_variance)
        rest = rest[rest > 100 * rounding]
    else:
        rest = _from_residuals(model, z.dataset, scaling.scatter.count, scaling.max_rank - count)
        model = replace(model, info=model.info._replace(passes=model.info.passes + 1))
    return replace(model, spectrum_estimate=np.append(kept, np.minimum(rest, kept[-1])))


def _from_residuals(model: Model, dataset: Dataset, n_rows: int, size: int) -> Floats:
    """Eigenvalues that give SPE the mean and variance that it has in a sample of the rows."""
    step = max(n_rows // _SAMPLE_ROWS, n_rows * model.n_columns // _SAMPLE_CELLS) | 1
    step = min(step, max(n_rows // _MIN_SAMPLE_ROWS, 1))
    scorer = Scorer(model.preprocessing, model.components, model.variances, model.schema)
    sums = dataset.reduce(partial(_spe_powers, scorer, model.total_variance, step))
    rounding = np.square(model.preprocessing.resolution / model.scale).sum() / model.total_variance
    if sums is None or not sums[1] > sums[0] * rounding:
        return np.empty(0)
    mean = sums[1] / sums[0]
    # Sampling spreads the eigenvalues, as Marchenko and Pastur's law has it.
    own, chance = max(sums[2] / sums[0] / mean**2 - 1, 0) / 2, 1 / n_rows
    top = min((own**0.5 + chance**0.5) ** 2, (own + chance) ** 0.5, 1.0)
    tail = Tail(np.array([top]), own + chance - top**2)
    return tail.spectrum(1.0, size) * float(mean * model.total_variance)


def _spe_powers(scorer: Scorer, unit: float, step: int, block: Block) -> Floats:
    """Over every so many rows, the weighted sums of 1, SPE and SPE²."""
    sums = np.zeros(3)
    for piece in block.where(block.row_numbers() % step == 0).dense_pieces():
        spe = scorer.residuals(piece).row_squares() / unit
        sums += piece.row_weights() @ np.vander(spe, 3, increasing=True)
    return sums
