"""Comparing saved things bit for bit, and taking archives apart to damage them."""

import dataclasses
import io
import json
import zipfile
from pathlib import Path

import numpy as np

from eigenaxis import Moments
from eigenaxis.sources.dataset import Schema

VERSION_1 = Path(__file__).parent / "version1"
MODEL, MOMENTS = VERSION_1 / "model.eax", VERSION_1 / "moments.eax"
VERSION_2 = Path(__file__).parent / "version2"
PREPROCESSED = VERSION_2 / "counts.eax"
MANIFEST = "eigenaxis.json"


def contents(thing):
    """Every field, in a form whose equality is that of the bits."""
    if isinstance(thing, Moments):
        # One precision for all the columns is saved as one for each.
        precision = np.broadcast_to(thing.scatter.precision, thing.n_columns)
        scatter = dataclasses.replace(thing.scatter, precision=precision)
        return contents(scatter), thing.ddof, thing.columns, thing.notes
    if isinstance(thing, Schema):
        return thing[:3], thing.as_facts()
    if isinstance(thing, np.ndarray):
        return thing.dtype, thing.shape, thing.tobytes()
    if dataclasses.is_dataclass(thing):
        saved = [field.name for field in dataclasses.fields(thing) if field.compare]
        return {name: contents(getattr(thing, name)) for name in saved}
    return thing


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def facts_of(path):
    return json.loads(members(path)[MANIFEST])


def zipped(path, parts, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return path


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def npy_with_header(header, data=b""):
    text = header.encode("latin-1") + b"\n"
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text + data


def altered(source, target, **changes):
    """A copy with valid checksums. A function changes an array, and any other value a fact."""
    parts, facts = members(source), facts_of(source)
    for name, change in changes.items():
        if callable(change):
            parts[f"{name}.npy"] = npy(change(np.load(io.BytesIO(parts[f"{name}.npy"]))))
        else:
            facts[name] = change
    return zipped(target, parts | {MANIFEST: json.dumps(facts)})
