"""Exact, fast principal component analysis."""

from eigenaxis.errors import EigenaxisError

__version__ = "0.1.0"
__all__ = ["EigenaxisError"]
