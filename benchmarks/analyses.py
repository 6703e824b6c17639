"""Interpretation, imputation and outliers, beside the libraries that offer them."""

import numpy as np
import pandas as pd

import eigenaxis as ea
from benchmarks.contests import describe, head_of, with_same_components
from benchmarks.contract import bounds_for
from benchmarks.data import scaled_error
from benchmarks.timing import Contest


def interpretation(values, count):
    """A standardised fit and its five tables. The answer checked is the rows' cos²."""
    import prince

    frame = pd.DataFrame(values).add_prefix("c")

    def ours():
        found = ea.interpret(ea.fit(frame, count, standardize=True), frame)
        _ = found.correlations, found.column_cos2, found.column_contributions
        _ = found.row_contributions
        return found.row_cos2

    def peer():
        found = prince.PCA(n_components=count).fit(frame)
        _ = found.column_correlations, found.column_cosine_similarities_
        _ = found.column_contributions_, found.row_contributions_
        return found.row_cosine_similarities(frame)

    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    components = np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1][:, :count]
    head = head_of(scaled)
    error = scaled_error(np.square(head @ components) / np.square(head).sum(axis=1, keepdims=True))
    label = f"fit and interpret {describe(values, count)}"
    return Contest(label, ours, {"prince": peer}, lambda answer: error(np.asarray(answer)), 1e-8)


def imputation(rng, values, count):
    """The two methods differ, so ours is right if it beats the column means, or nears the peer."""
    from statsmodels.multivariate.pca import PCA

    holes = rng.random(values.shape) < 0.1
    holes[:2], holes[:, 0] = False, False
    holed = np.where(holes, np.nan, values)
    by_means = np.linalg.norm((np.nanmean(holed, axis=0) - values)[holes])

    def peer():
        fitted = PCA(holed, ncomp=count, missing="fill-em")
        return np.where(holes, fitted.projection, holed)

    # On a few dozen holes, both methods can lose to the means by chance.
    allowed = max(by_means, 1.05 * np.linalg.norm((peer() - values)[holes]))
    return Contest(
        f"impute 10% of {describe(values, count)}",
        lambda: ea.impute(holed, count, standardize=True),
        {"statsmodels": peer},
        lambda answer: max(np.linalg.norm((answer - values)[holes]) / allowed - 1, 0.0),
        0.0,
    )


def outliers(values, count, container=None):
    """T² and SPE. The peer is the few lines that a user of scikit-learn would write."""
    data = values if container is None else container
    model = ea.fit(data, count, ddof=1)
    estimator = with_same_components(model, data)

    def ours():
        found = ea.outliers(model, data)
        return found.t2, found.spe

    def peer():
        scores = estimator.transform(data)
        residuals = np.asarray(data) - estimator.inverse_transform(scores)
        return (scores**2 / estimator.explained_variance_).sum(1), (residuals**2).sum(1)

    centred = head_of(values) - model.mean
    scores = centred @ model.components.T
    t2 = scaled_error((scores**2 / model.variances).sum(axis=1))
    spe = scaled_error(np.square(centred - scores @ model.components).sum(axis=1))
    return Contest(
        f"outliers {describe(values, count)}",
        ours,
        {"scikit-learn": peer},
        lambda answer: max(t2(answer[0]), spe(answer[1])),
        bounds_for(values).variance,
    )
