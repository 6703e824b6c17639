"""`export`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from eigenaxis.analysis.interpreting.rotation import Rotation, unrotated
from eigenaxis.cli.outputs import Outputs
from eigenaxis.errors import EigenaxisError
from eigenaxis.loading import load
from eigenaxis.model import Model, scorer_of
from eigenaxis.scoring import Scorer
from eigenaxis.serving.affine import write_npz
from eigenaxis.serving.graph import write_onnx
from eigenaxis.wording import Note


def run_export(model: str, output: str, whiten: bool, dtype: str | None, lang: str | None) -> None:
    """`eigenaxis export`."""
    if (suffix := Path(output).suffix.lower()) not in (".onnx", ".npz"):
        raise EigenaxisError("serving.bad_suffix", path=output)
    if dtype and suffix == ".npz":
        raise EigenaxisError("serving.dtype_for_onnx")
    outputs = Outputs([model], lang, others={"-o": output})
    saved = load(model)
    if not isinstance(saved, Model | Rotation):
        raise EigenaxisError("command.not_a_model", path=model)
    loaded = unrotated(saved)
    scorer = _rotated(saved) if isinstance(saved, Rotation) else scorer_of(loaded)
    if suffix == ".onnx":
        write_onnx(scorer, whiten, output, dtype)
    else:
        write_npz(scorer, whiten, output)
    outputs.wrote(output)
    notes = [Note("serving.columns", {"columns": loaded.column_names})] if loaded.columns else []
    if loaded.missing == "impute" or (loaded.missing == "mean" and suffix == ".npz"):
        notes.append(Note("serving.no_imputing"))
    outputs.finish(notes)


def _rotated(rotation: Rotation) -> Scorer:
    """A scorer whose scores are the rotated ones, which have variance 1 already."""
    model = rotation.model
    coefficients = (rotation.score_matrix.T / np.sqrt(model.variances)) @ model.components
    return replace(scorer_of(model), components=coefficients, variances=np.ones(len(coefficients)))
