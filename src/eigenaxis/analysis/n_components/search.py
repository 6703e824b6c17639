"""How many components to keep: find enough of the spectrum, then let the rules judge it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from eigenaxis.analysis.cleaning import clean
from eigenaxis.analysis.n_components import noise
from eigenaxis.analysis.n_components.heavy_tails import FEW_SHUFFLES, tail_allowance
from eigenaxis.analysis.n_components.recommendation import (
    ComponentChoice,
    ends_in_plain_noise,
    is_noise,
    known_variances,
    weigh_rules,
)
from eigenaxis.analysis.n_components.rules import kaiser_rank
from eigenaxis.analysis.uncertainty import sample_size
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.model import Model, require_centred
from eigenaxis.options import FitOptions, Missing, SolverName, Tolerance
from eigenaxis.preprocessing import for_columns, steps_for_fitting
from eigenaxis.provenance import CountChoice
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.opening import open_dataset
from eigenaxis.sources.progress import Progress
from eigenaxis.stats.moments import Moments
from eigenaxis.stats.scatter import measure
from eigenaxis.wording import Note

DEFAULT_SHARE = 0.8
_WHOLE_SPECTRUM_COMPONENTS = 2048
_WHOLE_SPECTRUM_CELLS = 1 << 25
# A component that lies in flat noise costs many passes, so few are asked for at first.
_LEADING_COMPONENTS = (8, 16, 32, 256)
_COMPONENTS_FOR_FLOOR = 32
_FEW_ROWS = range(64, 640)
_COSTLY_COMPONENTS_CELLS = 1 << 21
# Enough to compare an eigenvalue with a threshold, and far fewer passes where it lies in noise.
_ROUGHLY = Tolerance(eigenvalue=3e-3, residual=5e-2)


def choose_components(
    data: Any,
    standardize: bool = False,
    *,
    weights: Any = None,
    columns: Iterable[Any] | None = None,
    missing: Missing = "error",
    log1p: bool = False,
    share: float = DEFAULT_SHARE,
    seed: int = 0,
    **preprocessing: Any,
) -> ComponentChoice:
    """Compare the rules for the number of components, and recommend one answer.

    Args:
        data: Anything that `fit` takes, or a `Model`, which brings its own scaling.
        standardize, weights, columns, missing, log1p: As for `fit`.
        share: The share of the variance for the rule "variance_share" to reach.
        seed: For the shuffles of parallel analysis.
        preprocessing: `row_total`, `log`, `top_columns`, `scale`, `column_weights` and
            `weight_type`, as for `fit`. They need rows.

    Returns:
        A `ComponentChoice`: the recommended `n_components`, its `reason`, and each rule's answer.

    Raises:
        EigenaxisError: Where `fit` would, or if the number of rows is not known.

    >>> rng = np.random.default_rng(0)
    >>> rows = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 12)) + rng.normal(size=(200, 12))
    >>> choose_components(rows).n_components
    2
    """
    if not (isinstance(share, int | float | np.floating) and 0 < share <= 1):
        raise EigenaxisError("n_components.bad_share", value=repr(share))
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise EigenaxisError("n_components.bad_seed", value=repr(seed))
    if not isinstance(data, Model | Moments):
        options = FitOptions(None, standardize, missing=missing, log1p=log1p, **preprocessing)
        with Progress():
            dataset = open_dataset(data, columns, weights).for_fitting()
            options = for_columns(options, dataset.schema)
            cleaned = clean(dataset.with_steps(*steps_for_fitting(options)), options)
            if cleaned.moments is None:
                model, choice = _search(
                    cleaned.dataset, cleaned.options(options), float(share), seed
                )
            else:
                model = decompose(cleaned.moments, options)
                choice = recommend_count(model, None, float(share), seed)
            model = cleaned.described(model)
    elif weights is not None or columns is not None or log1p or preprocessing:
        raise EigenaxisError("n_components.needs_rows", kind=type(data).__name__)
    else:
        model = _as_model(data, standardize)
        choice = recommend_count(model, None, float(share), seed)
    about_data = (note for note in model.notes if not note.is_about_components)
    return replace(choice, notes=(*choice.notes, *about_data))


def decompose_auto(data: Dataset | Moments, options: FitOptions) -> Model:
    """The model with the components that a rule keeps, but at least one, and a note on why."""
    if options.n_components == "kaiser":
        return _decompose_kaiser(data, options)
    if isinstance(data, Moments):
        model = decompose(data, replace(options, n_components=None))
        choice = recommend_count(model, None, DEFAULT_SHARE, 0)
    else:
        is_large = data.rereadable and _smaller_side(data) >= _FEW_ROWS.stop
        rough = replace(options, tolerance=_ROUGHLY)
        found = _from_leading(data, rough) if is_large else None
        model, choice = found or _search(data, rough if is_large else options, DEFAULT_SHARE, 0)
        if is_large or choice.n_components > model.n_components:
            model = decompose(data, replace(options, n_components=max(choice.n_components, 1)))
    return _cut(model, CountChoice(choice.rule, choice.rules, choice.thresholds), choice.reason)


def _decompose_kaiser(data: Dataset | Moments, options: FitOptions) -> Model:
    """Decompose further until an eigenvalue is no more than the average column's variance."""
    attempts = [] if isinstance(data, Moments) else _attempts(data, options.solver)
    for count, solver in [*attempts, (None, options.solver)]:
        model = _at_most(data, replace(options, n_components=count, solver=solver))
        known = known_variances(model)
        kept = kaiser_rank(known, model.total_variance, int(np.count_nonzero(model.std)))
        if count is None or kept < model.n_components:
            break
    is_one = model.preprocessing.has_unit_variances
    code = "kaiser_none" if not kept else "kaiser" if is_one else "kaiser_average"
    share = float(known[:kept].sum() / model.total_variance)
    reason = Note(f"choosing.{code}", {"count": kept, "share": share})
    return _cut(model, CountChoice("kaiser", {"kaiser": kept}), reason)


def _cut(model: Model, choice: CountChoice, reason: Note) -> Model:
    kept = choice.rules[choice.rule] or 0
    model = model.truncate(count := max(kept, 1))
    # With `first_axis`, the note leaves a model that is cut shorter still.
    reason = Note(reason.code, {**reason.parameters, "first_axis": count})
    kept_one = () if kept else (Note("choosing.kept_one"),)
    return replace(model, notes=(*model.notes, reason, *kept_one), count_choice=choice)


def _as_model(data: Model | Moments, standardize: bool) -> Model:
    if isinstance(data, Moments):
        return decompose(data, FitOptions(None, standardize, data.ddof))
    require_centred(data, "choosing")
    if standardize and not data.standardized:
        raise EigenaxisError("n_components.not_standardized")
    return data


def _search(
    dataset: Dataset, options: FitOptions, share: float, seed: int
) -> tuple[Model, ComponentChoice]:
    """Decompose further only while later components could change the answer."""
    for count, solver in _attempts(dataset, options.solver):
        model = _at_most(dataset, replace(options, n_components=count, solver=solver))
        choice = recommend_count(model, dataset, share, seed)
        if not choice.is_lower_bound and _shows_floor(model):
            break
    return model, choice


def _from_leading(dataset: Dataset, options: FitOptions) -> tuple[Model, ComponentChoice] | None:
    """Where a few components clearly end in noise, the whole spectrum would say the same."""
    if options.solver != "auto" or _attempts(dataset, "auto")[0][0] is not None:
        return None
    for count in _LEADING_COMPONENTS[:-1]:
        model = _at_most(dataset, replace(options, n_components=count))
        choice = recommend_count(model, dataset, DEFAULT_SHARE, 0)
        if ends_in_plain_noise(model, choice.n_components):
            return model, choice
    return None


def _smaller_side(dataset: Dataset) -> int:
    return min(dataset.expected_rows or dataset.n_columns, dataset.n_columns)


def _at_most(dataset: Dataset | Moments, options: FitOptions) -> Model:
    """Only a pass tells how many rows are left once some are dropped, or have weight 0."""
    count = options.count
    try:
        return decompose(dataset, options)
    except EigenaxisError:
        if count is None or isinstance(dataset, Moments):
            raise
        scatter = measure(dataset, diagonal=True)
        if scatter is None or scatter.count >= count:
            raise
    return decompose(dataset, replace(options, n_components=scatter.count))


def _shows_floor(model: Model) -> bool:
    """Whether the components reach down to the noise, or are as many as a floor is sought among."""
    count = model.n_components
    has_all = model.spectrum is not None and len(model.spectrum) <= count
    return (
        has_all or count >= _COMPONENTS_FOR_FLOOR or is_noise(model, model.n_rows or 0, count - 1)
    )


def _attempts(dataset: Dataset, solver: SolverName) -> list[tuple[int | None, SolverName]]:
    """How many components to ask for, None being all, and from which solver."""
    smaller = _smaller_side(dataset)
    cells = smaller * dataset.n_columns
    is_plain_array = dataset.column_access == "in place" and dataset.density is None
    if (
        smaller in _FEW_ROWS
        and cells > _COSTLY_COMPONENTS_CELLS
        and is_plain_array
        and solver == "auto"
    ):
        # A small Gram matrix gives every variance anyway, and it is the components that cost.
        return [(_COMPONENTS_FOR_FLOOR, "gram"), (None, "gram")]
    if not dataset.rereadable or (
        smaller <= _WHOLE_SPECTRUM_COMPONENTS and cells <= _WHOLE_SPECTRUM_CELLS
    ):
        return [(None, solver)]
    return [(count if count < smaller else None, solver) for count in _LEADING_COMPONENTS]


def recommend_count(
    model: Model, dataset: Dataset | None, share: float, seed: int
) -> ComponentChoice:
    """From a model's eigenvalues, with parallel analysis of its rows if they are given."""
    n_rows = sample_size(model, Phrase("interpreting.choosing_count"))
    thresholds = None
    if dataset and dataset.rereadable and noise.is_cheap_to_shuffle(n_rows, model.n_columns):
        thresholds = noise.shuffled_thresholds(dataset, model, seed)
    method = Note("choosing.shuffled", {"count": noise.SHUFFLES})
    if thresholds is None:
        thresholds = noise.closed_form_thresholds(model, n_rows, len(known_variances(model)))
        method = Note("choosing.closed_form")
        if dataset and (allowance := tail_allowance(dataset, model, thresholds, seed)) > 1:
            thresholds = thresholds * allowance
            method = Note("choosing.heavy_tails", {"count": FEW_SHUFFLES})
    return replace(weigh_rules(model, n_rows, thresholds, share), notes=(method,))
