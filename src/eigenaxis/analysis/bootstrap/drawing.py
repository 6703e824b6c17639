"""From a model's rows to its resamples, within a bounded amount of memory."""

from dataclasses import replace

import numpy as np

from eigenaxis.analysis.bootstrap.groups import Dealing, GroupSums
from eigenaxis.analysis.bootstrap.resamples import Resamples
from eigenaxis.analysis.fitted_rows import FittedRows
from eigenaxis.analysis.uncertainty import scale_power
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import Floats
from eigenaxis.limits import fits_in_memory, memory_error
from eigenaxis.model import Model, refit_options, with_discarded

_MIN_ROWS = 10
_EXTRA_COMPONENTS = 10
_MIN_GROUPS, _MAX_GROUPS, _CELLS_FOR_GROUPS = 100, 256, 1 << 25


def draw(rows: FittedRows, n_resamples: int, seed: int | None) -> tuple[Resamples, Dealing]:
    """The data itself, then the data without each group in turn, and then the resamples."""
    model, dataset = rows.model, rows.kept.with_row_numbers()
    count, power = int(np.count_nonzero(model.variances)), scale_power(model)
    dealing = Dealing.of(dataset, _max_groups(model), model.weight_type == "frequency")
    if dealing.n_rows < _MIN_ROWS:
        raise EigenaxisError("bootstrap.too_few_rows", count=dealing.n_rows, least=_MIN_ROWS)
    basis = _basis(rows)
    tail = _tail_variance(basis, dealing.n_rows)
    n_leading = int(power > 0) if tail is None else 1 + count
    _require_memory(basis, dealing.n_groups, n_leading, n_resamples)
    sums = GroupSums.of(dataset, basis, dealing, n_leading, power > 0)
    counts = _counts(sums.scores[:-1, 0, 0] > 0, n_resamples, seed)
    return Resamples(basis, count, sums, counts, power, tail), dealing


def expected_seconds(model: Model, n_resamples: int = 1000) -> float:
    """Roughly how long `bootstrap` takes on one core, for rows in memory."""
    n_rows, width, count = model.n_rows or 0, model.n_columns, model.n_components
    n_groups = min(n_rows, _max_groups(model))
    size = min(count + _EXTRA_COMPONENTS, width, n_rows)
    each = 2e-7 * size**2 + width * count * (1e-8 + 1e-10 * (n_groups + size))
    passes = n_rows * (5e-7 + width * (2e-8 + 1e-10 * min(width, n_rows, 1000)))
    return (n_resamples + n_groups) * each * (2 if scale_power(model) else 1) + passes


def _max_groups(model: Model) -> int:
    affordable = _CELLS_FOR_GROUPS // (model.n_columns * (model.n_components + 2))
    return min(max(affordable, _MIN_GROUPS), _MAX_GROUPS)


def _require_memory(basis: Model, n_groups: int, n_leading: int, n_resamples: int) -> None:
    sums = n_groups * basis.n_columns * (n_leading + 1)
    cells = 2 * sums + (n_resamples + n_groups) * (3 * basis.n_components**2 + 5 * n_groups)
    if not fits_in_memory(8 * cells):
        raise memory_error(8 * cells, Phrase("bootstrap.work"), Phrase("bootstrap.remedy"))


def _basis(rows: FittedRows) -> Model:
    """The model with some more components, so that its own can mix with their neighbours."""
    model = rows.model.truncate(int(np.count_nonzero(rows.model.variances)))
    count, spectrum = model.n_components, model.estimated_spectrum
    rank = np.count_nonzero(model.std) if spectrum is None else len(spectrum)
    size = min(count + _EXTRA_COMPONENTS, int(rank))
    if size <= count:
        return model
    if (uncut := with_discarded(model)).n_components >= size:
        return uncut.truncate(size)
    wider = decompose(rows.kept, refit_options(model, size))
    size = max(int(np.count_nonzero(wider.variances)), count)
    # Among equal eigenvalues the refit may have chosen other axes.
    later = np.linalg.svd(wider.components[:size] @ model.components.T)[0][:, count:]
    variances, turn = np.linalg.eigh((later.T * wider.variances[:size]) @ later)
    return replace(
        model,
        components=np.vstack([model.components, (later @ turn).T[::-1] @ wider.components[:size]]),
        variances=np.append(model.variances, variances[::-1]),
    )


def _tail_variance(basis: Model, n_rows: float) -> float | None:
    """The typical eigenvalue beyond the basis, less the spread that sampling alone gives them."""
    spectrum = basis.estimated_spectrum
    if spectrum is None or not len(tail := spectrum[basis.n_components :]):
        return None
    freedom = max(n_rows - 1 - basis.n_components, 1)
    return max(float(tail / tail.sum() @ tail - tail.sum() / freedom), 0.0)


def _counts(has_rows: Floats, n_resamples: int, seed: int | None) -> Floats:
    count = int(has_rows.sum())
    draws = np.random.default_rng(seed).integers(count, size=(n_resamples, count))
    draws += count * np.arange(n_resamples)[:, None]
    drawn = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    counts = np.zeros((1 + count + n_resamples, len(has_rows) + 1))
    counts[:, has_rows.nonzero()[0]] = np.vstack([np.ones(count), 1 - np.eye(count), drawn])
    counts[:, -1] = 1
    return counts
