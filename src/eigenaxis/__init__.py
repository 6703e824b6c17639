"""Exact, fast principal component analysis.

>>> import eigenaxis as ea
>>> model = ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]], n_components=1)
>>> model.reconstruct([5, 3]).round(10).tolist()
[4.5, 3.5]
"""

import importlib
from typing import TYPE_CHECKING, Any

from eigenaxis.errors import EigenaxisError
from eigenaxis.files import forking  # noqa: F401  It must be watching before any fork.
from eigenaxis.fitting import fit, moments
from eigenaxis.model import Info, Model
from eigenaxis.stats.moments import Moments
from eigenaxis.version import __version__ as __version__
from eigenaxis.wording import Note

if TYPE_CHECKING:
    from eigenaxis import plot as plot
    from eigenaxis.analysis.bootstrap.intervals import bootstrap as bootstrap
    from eigenaxis.analysis.comparison import compare as compare
    from eigenaxis.analysis.imputation.imputer import Imputer as Imputer
    from eigenaxis.analysis.imputation.imputer import impute as impute
    from eigenaxis.analysis.imputation.imputer import imputer as imputer
    from eigenaxis.analysis.interpreting.adequacy import adequacy as adequacy
    from eigenaxis.analysis.interpreting.associations import associations as associations
    from eigenaxis.analysis.interpreting.interpretation import interpret as interpret
    from eigenaxis.analysis.interpreting.rotation import Rotation as Rotation
    from eigenaxis.analysis.interpreting.rotation import oblimin as oblimin
    from eigenaxis.analysis.interpreting.rotation import promax as promax
    from eigenaxis.analysis.interpreting.rotation import varimax as varimax
    from eigenaxis.analysis.n_components.search import choose_components as choose_components
    from eigenaxis.analysis.outliers.calibration import calibrate as calibrate
    from eigenaxis.analysis.outliers.control_limits import needs_calibration as needs_calibration
    from eigenaxis.analysis.outliers.detect import outlier_batches as outlier_batches
    from eigenaxis.analysis.outliers.detect import outliers as outliers
    from eigenaxis.analysis.outliers.result import Outliers as Outliers
    from eigenaxis.files import read as read
    from eigenaxis.loading import load as load
    from eigenaxis.views.explorer import explore as explore
    from eigenaxis.views.report import report as report

# Imported on first use, so that importing the package costs little more than NumPy does.
_HOMES = {
    "bootstrap": "eigenaxis.analysis.bootstrap.intervals",
    "choose_components": "eigenaxis.analysis.n_components.search",
    "compare": "eigenaxis.analysis.comparison",
    "interpret": "eigenaxis.analysis.interpreting.interpretation",
    "adequacy": "eigenaxis.analysis.interpreting.adequacy",
    "associations": "eigenaxis.analysis.interpreting.associations",
    "Rotation": "eigenaxis.analysis.interpreting.rotation",
    "varimax": "eigenaxis.analysis.interpreting.rotation",
    "promax": "eigenaxis.analysis.interpreting.rotation",
    "oblimin": "eigenaxis.analysis.interpreting.rotation",
    "Outliers": "eigenaxis.analysis.outliers.result",
    "calibrate": "eigenaxis.analysis.outliers.calibration",
    "Imputer": "eigenaxis.analysis.imputation.imputer",
    "impute": "eigenaxis.analysis.imputation.imputer",
    "imputer": "eigenaxis.analysis.imputation.imputer",
    "needs_calibration": "eigenaxis.analysis.outliers.control_limits",
    "outlier_batches": "eigenaxis.analysis.outliers.detect",
    "outliers": "eigenaxis.analysis.outliers.detect",
    "explore": "eigenaxis.views.explorer",
    "report": "eigenaxis.views.report",
    "load": "eigenaxis.loading",
    "read": "eigenaxis.files",
}

__all__ = ["EigenaxisError", "Info", "Model", "Moments", "Note", "fit", "moments"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "plot":
        return importlib.import_module("eigenaxis.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'eigenaxis' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__", "plot"])
