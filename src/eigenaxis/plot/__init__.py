"""Charts, as Altair objects that show in a notebook and save as PNG, SVG or PDF.

They need the extra `report`. Each function returns a `Chart`, and raises `EigenaxisError` for an
argument or data that does not suit the model. `a | b` puts two charts side by side, and `a & b` one
above the other. A `Rotation` may stand in the model's place.

Components are numbered from 1, as in their names. `color`, `shape`, `label`, `time` and `weights`
are each a column's name, or one value for each row. `lang` is "en" or "ko", and by default follows
the locale.
"""

from eigenaxis.plot._columns import correlation_circle, correlation_matrix, loadings, standardizing
from eigenaxis.plot._outliers import contributions, control_chart, outliers
from eigenaxis.plot._scores import biplot, pairs, scores
from eigenaxis.plot._variance import reconstruction_error, scree

__all__ = [
    "biplot",
    "contributions",
    "control_chart",
    "correlation_circle",
    "correlation_matrix",
    "loadings",
    "outliers",
    "pairs",
    "reconstruction_error",
    "scores",
    "scree",
    "standardizing",
]
