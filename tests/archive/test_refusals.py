"""A file that is not a whole, consistent model is refused clearly, and cheaply."""

import pickle
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from saved_files import MANIFEST, MODEL, MOMENTS, altered, members, npy, npy_with_header, zipped

import eigenaxis as ea
from eigenaxis.loading import load


def refused(path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(ea.EigenaxisError, match=cause) as caught:
            load(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert path.name in str(caught.value)
    assert peak < 1 << 20


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bad.eax"


def test_a_file_cut_short_anywhere(path):
    data = MODEL.read_bytes()
    for length in [*range(0, len(data), 41), *range(len(data) - 30, len(data))]:
        path.write_bytes(data[:length])
        refused(path, "cut short")


def test_no_file(path):
    refused(path, "Cannot read the model")
    refused(path.parent, "Cannot read the model")


@pytest.mark.parametrize("data", [b"a,b\n1,2\n", pickle.dumps({"a": 1}), npy(np.eye(2))])
def test_another_kind_of_file(data, path):
    path.write_bytes(data)
    refused(path, "another kind of file")


def test_another_kind_of_archive(path):
    refused(zipped(path, {"components.npy": npy(np.eye(2))}), "it has no eigenaxis.json")
    refused(zipped(path, {MANIFEST: "[1]"}), "something else")
    refused(zipped(path, {MANIFEST: "[" * 100_000}), "not a whole eigenaxis model")


def test_a_newer_file_asks_for_an_upgrade_whatever_else_it_holds(path):
    manifest = '{"format": "eigenaxis", "version": 3}'
    refused(zipped(path, {MANIFEST: manifest}), "version 3, .* reads up to 2. Upgrade")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 0}, "no format version 0"),
        ({"kind": "forest"}, "unknown kind"),
        ({"components": lambda axes: axes[:, 1:]}, "does not fit"),
        ({"components": lambda axes: axes.astype("f4")}, "does not fit"),
        ({"components": lambda axes: axes.astype(object)}, "does not fit"),
        ({"components": lambda axes: 2 * axes}, "not orthonormal"),
        ({"variances": lambda values: values[::-1]}, "out of order"),
        ({"variances": lambda values: values * 9}, "exceed their total"),
        ({"variances": lambda values: values / 2}, "spectrum"),
        ({"origin": lambda values: values * np.nan}, "not finite"),
        ({"resolution": lambda values: -values}, "negative"),
        ({"total_variance": 99.0}, "total variance"),
        ({"total_variance": 10**400}, "not finite"),
        ({"n_rows": float("inf")}, "not finite"),
        ({"n_rows": -3}, "out of range"),
        ({"standardized": "yes"}, "wrong type"),
        ({"columns": ["a", "b"]}, "column names"),
        ({"empty_columns": [0]}, "calls empty"),
        ({"missing": "guess"}, "its missing is"),
        ({"info": {}}, "info.solver is missing"),
        ({"calibration": {"t2": [1.0, 1.0, 0.0]}}, "incomplete"),
        ({"notes": ["text"]}, "note"),
    ],
)
def test_a_model_whose_parts_disagree(change, cause, path):
    refused(altered(MODEL, path, **change), cause)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sums": np.triu}, "not symmetric"),
        ({"sums": np.negative}, "not one that data could have"),
        ({"weight": 1e-300}, "out of range"),
        ({"count": 0}, "out of range"),
    ],
)
def test_moments_whose_parts_disagree(change, cause, path):
    refused(altered(MOMENTS, path, **change), cause)


@pytest.mark.parametrize("name", members(MODEL))
def test_a_lost_member(name, path):
    parts = members(MODEL)
    del parts[name]
    refused(zipped(path, parts), f"it has no {name}")


@pytest.mark.parametrize("length", [10**8, 10**30])
def test_an_array_that_claims_to_be_huge(length, path):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({length},)}}"
    parts = members(MODEL) | {"origin.npy": npy_with_header(header, bytes(64))}
    refused(zipped(path, parts), "not as long as its shape says")


@pytest.mark.parametrize("fields", [(20,), (24,), (20, 24)])
def test_a_member_that_claims_to_be_huge(fields, path):
    data = bytearray(MODEL.read_bytes())
    for field in fields:  # The stored and the full size, in the ZIP's directory.
        struct.pack_into("<I", data, data.index(b"PK\x01\x02") + field, 2 * 10**9)
    path.write_bytes(data)
    refused(path, "claims a size")


def test_a_compressed_member_is_not_expanded(path):
    parts = members(MODEL) | {MANIFEST: b" " * 10**7}
    refused(zipped(path, parts, zipfile.ZIP_DEFLATED), "compressed")


def test_a_model_larger_than_memory(monkeypatch):
    monkeypatch.setattr("eigenaxis.files.archive.fits_in_memory", lambda _: False)
    with pytest.raises(ea.EigenaxisError, match="GB of memory"):
        load(MODEL)
