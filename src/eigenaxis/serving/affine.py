"""Scores as one matrix product."""

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.atomic import PathLike, replacing
from eigenaxis.floats import Floats
from eigenaxis.names import default_names
from eigenaxis.preprocessing import Preprocessing
from eigenaxis.scoring import Scorer


def nonlinear_options(fitted: Preprocessing) -> list[str]:
    """The names of those that the fit was given."""
    return [name for name in ("row_total", "log1p", "log") if getattr(fitted, name)]


def affine_map(scorer: Scorer, whiten: bool) -> tuple[Floats, Floats]:
    """The matrix and offset of `Model.affine`."""
    fitted = scorer.preprocessing
    if options := nonlinear_options(fitted):
        raise EigenaxisError("serving.not_affine", options=options)
    matrix = np.array(scorer.projection(whiten).matrix.T, order="C")
    matrix[:, list(fitted.empty_columns)] = 0
    return matrix, 0.0 - matrix @ fitted.centre.origin - matrix @ fitted.centre.offset


def write_npz(scorer: Scorer, whiten: bool, path: PathLike) -> None:
    """With the mean, for callers that can subtract it first, and the columns' order."""
    matrix, offset = affine_map(scorer, whiten)
    columns = scorer.schema.names or default_names(scorer.schema.n_columns)
    mean = scorer.preprocessing.centre.point
    with replacing(path) as file:
        # By its first member the file is known for ours, which may be replaced.
        np.savez(file, eigenaxis=1, matrix=matrix, offset=offset, mean=mean, columns=columns)
