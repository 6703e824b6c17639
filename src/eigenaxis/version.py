"""The release, which results name so that they can be repeated."""

__version__ = "0.2.0"
