"""Principal component analysis, from complete rows to a model.

With Z the centred, scaled and weighted rows, the components are the eigenvectors of the covariance
ZᵀZ, and each one's variance is its eigenvalue.
"""

import math
from contextlib import nullcontext

import numpy as np

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.fit_notes import notes_on_fit
from eigenaxis.floats import FLOAT32, FLOAT64, Floats
from eigenaxis.limits import fits_in_memory, memory_error
from eigenaxis.model import Info, Model
from eigenaxis.options import FitOptions, Target, require_count_within
from eigenaxis.preprocessing import Preprocessing
from eigenaxis.solvers.choice import Choice, choose_solver
from eigenaxis.solvers.lanczos import SlowConvergenceError
from eigenaxis.solvers.spectrum import UNRESOLVED, Spectrum
from eigenaxis.sources.dataset import Dataset
from eigenaxis.spectrum_estimate import with_spectrum_estimate
from eigenaxis.stats.moments import Moments
from eigenaxis.stats.scatter import NeedsFloat64Error
from eigenaxis.stats.standardized import Standardized
from eigenaxis.threads import Workers
from eigenaxis.top_columns import TopColumns

_UNTHREADED_COLUMNS = 32


def decompose(data: Dataset | Moments, options: FitOptions) -> Model:
    """The model of rows that have no missing cell, or of their moments."""
    require_count_within(options.count, None, data.n_columns)
    if options.top_columns and options.top_columns < data.n_columns:
        top = TopColumns(data, options)
        return top.widened(decompose(top.data, top.options))
    dataset = None if isinstance(data, Moments) else data
    z = Standardized(data.scatter if isinstance(data, Moments) else data, options)
    target = options.target(FLOAT64 if dataset is None else dataset.float_type)
    choice = choose_solver(dataset, target, options.solver)
    # Any product between passes could wake BLAS's threads, to spin through the next pass.
    is_held = dataset and dataset.n_columns > _UNTHREADED_COLUMNS and not dataset.runs_user_code
    with Workers() if is_held else nullcontext():
        spectrum, z, choice = _solve(z, choice, target)
    model = _as_model(spectrum, z, choice, target, options, data)
    return model if spectrum.is_whole else with_spectrum_estimate(model, spectrum, z)


def _solve(
    z: Standardized, choice: Choice, target: Target
) -> tuple[Spectrum, Standardized, Choice]:
    """Try the quickest way first: iteration before a direct solver, float32 before float64."""
    while True:
        try:
            spectrum = choice.solver.solve(z, target)
        except NeedsFloat64Error:
            spectrum = UNRESOLVED
        except SlowConvergenceError:
            if choice.fallback is None:
                raise
            choice = choice.fallback
            continue
        if z.arithmetic != FLOAT32 or spectrum.error <= target.tolerance.eigenvalue:
            return spectrum, z, choice
        z = z.more_precise()


def _as_model(
    spectrum: Spectrum,
    z: Standardized,
    choice: Choice,
    target: Target,
    options: FitOptions,
    data: Dataset | Moments,
) -> Model:
    if not len(spectrum.vectors):
        raise EigenaxisError("fit.only_rounding")
    scaling, scatter = z.scaling, z.scaling.scatter
    inflation = scatter.inflation(options.ddof)
    # Standardising with the same divisor cancels it, and Pareto scaling cancels its root.
    factor = 1.0 if options.standardize else inflation**0.5 if options.is_pareto else inflation
    eigenvalues, components = spectrum.values * factor, scaling.widen(spectrum.vectors)
    variances = eigenvalues[: len(components)]
    if (lacking := (target.count or 0) - len(components)) > 0:
        components, variances = (
            _complete_basis(components, lacking),
            np.pad(variances, (0, lacking)),
        )
    std = scaling.std * math.sqrt(inflation)
    reading_notes = data.reading_notes if isinstance(data, Moments) else data.notes
    return Model(
        components=flip_signs(components, target.tolerance.residual),
        variances=variances,
        total_variance=scaling.total_variance * factor,
        spectrum=eigenvalues if spectrum.is_whole else None,
        preprocessing=Preprocessing.of(
            scatter.centre, std, scaling.resolution, options, z.column_means
        ),
        schema=data.schema,
        n_rows=scatter.n_rows,
        ddof=options.ddof,
        info=Info(choice.solver.name, choice.reason, z.passes, spectrum.error, z.arithmetic_name),
        notes=(
            *reading_notes,
            *notes_on_fit(spectrum, scaling, target, options, data.schema.names),
        ),
        missing=options.missing,
        rows_dropped=scatter.dropped,
        weight_type="reliability" if scatter.is_reliability else "frequency",
        weight_factor=scatter.weight_factor,
        has_default_count=options.n_components is None,
    )


def flip_signs(components: Floats, tolerance: float) -> Floats:
    """Each with its largest entry positive; of entries tied within the tolerance, the first."""
    sizes = np.abs(components)
    is_largest = sizes >= np.maximum.reduce(sizes, axis=1, keepdims=True) * (1 - tolerance)
    leads = components[np.arange(len(components)), is_largest.argmax(axis=1)]
    flipped: Floats = np.multiply(components, np.sign(leads)[:, None], order="C")
    flipped += 0.0  # Turns −0 into 0.
    return flipped


def _complete_basis(components: Floats, count: int) -> Floats:
    """With more components, orthogonal to these. They depend on the span of these alone."""
    width = components.shape[1]
    if not fits_in_memory(size := 32 * count * width):
        work = Phrase("fit.components_work", count=count + len(components), n_columns=width)
        raise memory_error(size, work, Phrase("fit.components_remedy"))
    extra = np.random.default_rng(0).standard_normal((count, width))
    for _ in range(2):
        extra = np.linalg.qr((extra - (extra @ components.T) @ components).T)[0].T
    return np.vstack([components, extra])
