"""Charts of how the variance is shared out among the components."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

from eigenaxis.analysis.interpreting.rotation import Rotation
from eigenaxis.analysis.n_components.recommendation import known_variances
from eigenaxis.analysis.n_components.search import DEFAULT_SHARE, recommend_count
from eigenaxis.display import resolve_language
from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.model import Model
from eigenaxis.plot._arguments import as_chart, model_of, refits_of
from eigenaxis.views.charts import variance

if TYPE_CHECKING:
    from eigenaxis.views.charts.chart import Chart


def scree(
    model: Model | Rotation,
    chosen: int | None = None,
    *,
    kind: Literal["shares", "eigenvalues"] = "shares",
    data: Any = None,
    weights: Any = None,
    lang: str | None = None,
) -> "Chart":
    """How much of the variance each component has.

    Args:
        model: From `fit` or `load`.
        chosen: For "shares", the component after which a line is drawn. The default is the model's
            last, unless it kept them all.
        kind: "shares" draws bars and their running total. "eigenvalues" draws those against the
            lines of Kaiser's rule and of parallel analysis.
        data, weights: Those that were given to `fit`. They supply eigenvalues that the model
            lacks, and let parallel analysis shuffle a small table in place of using a formula.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = scree(ea.fit(rows), chosen=2) | scree(ea.fit(rows), kind="eigenvalues", data=rows)
    """
    model, lang = model_of(model, "scree"), resolve_language(lang)
    require_choice("kind", kind, ("shares", "eigenvalues"))
    chosen, refits = _chosen(model, chosen), None
    if data is not None:
        refits = refits_of(model, data, weights)
        model = refits.extended
    if kind == "shares":
        return as_chart(variance.scree(model, chosen, lang))
    choice = None
    if (model.n_rows or 0) > max(len(known_variances(model)), 2):
        choice = refits.choice() if refits else recommend_count(model, None, DEFAULT_SHARE, 0)
    return as_chart(variance.eigenvalue_scree(model, choice, lang))


def reconstruction_error(
    model: Model | Rotation, chosen: int | None = None, *, lang: str | None = None
) -> "Chart":
    """A fitted row's mean squared error against the number of components.

    `chosen` is as in `scree`.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = reconstruction_error(ea.fit(rows))
    """
    model = model_of(model, "reconstruction_error")
    chosen = _chosen(model, chosen)
    return as_chart(variance.reconstruction_error(model, chosen, resolve_language(lang)))


def _chosen(model: Model, chosen: int | None) -> int | None:
    known = len(known_variances(model))
    if chosen is None:
        has_all = model.spectrum is not None and model.n_components >= known
        return None if has_all else min(model.n_components, known)
    if not (isinstance(chosen, Integral) and 0 <= chosen <= known):
        given = repr(chosen) if isinstance(chosen, Real | str) else type(chosen).__name__
        raise EigenaxisError("plot.bad_chosen", limit=known, value=given)
    return int(chosen)
