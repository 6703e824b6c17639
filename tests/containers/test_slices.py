"""Anything with a shape, a dtype and row slices is streamed, in flat memory."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import eigenaxis as ea
from eigenaxis.files import slices
from eigenaxis.sources import picking, sliced

VALUES = np.random.default_rng(0).normal(size=(500, 12)) * np.arange(1, 13) + 100


class Repeating:
    """It offers nothing but row slices, of as many rows as are wished."""

    dtype = VALUES.dtype

    def __init__(self, rows, times):
        self.rows, self.shape, self.most = rows, (len(rows) * times, rows.shape[1]), 0

    def __getitem__(self, rows):
        self.most = max(self.most, rows.stop - rows.start)
        return self.rows[np.arange(rows.start, rows.stop) % len(self.rows)]


@pytest.fixture(params=["h5py", "zarr", "netCDF4"])
def stored(request, tmp_path, monkeypatch):
    monkeypatch.setattr(slices, "_WIDE_BATCH_BYTES", 10_000)
    library, path = pytest.importorskip(request.param), tmp_path / "values"
    if request.param == "zarr":
        array = library.open(path, mode="w", shape=VALUES.shape, chunks=(64, 5), dtype="f8")
        array[:] = VALUES
        yield array
    elif request.param == "h5py":
        with library.File(path, "w") as file:
            yield file.create_dataset("x", data=VALUES.astype(">f8"), compression="gzip")
    else:
        with library.Dataset(path, "w") as file:
            dims = [file.createDimension(*dim) for dim in zip("nd", VALUES.shape, strict=True)]
            (variable := file.createVariable("x", "f8", dims))[:] = VALUES
            yield variable


@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
def test_a_stored_array_gives_what_its_values_give(stored, solver):
    options = {"columns": [7, 0, 3, 11], "weights": np.arange(500) % 3, "solver": solver}
    model, expected = ea.fit(stored, 2, **options), ea.fit(VALUES, 2, **options)
    assert_allclose(model.components, expected.components, atol=1e-6)
    assert_allclose(model.transform(stored), expected.transform(VALUES), atol=1e-4)


@pytest.mark.parametrize("shape", [(500, 12), (20, 3000)], ids=["tall", "wide"])
def test_memory_does_not_grow_with_the_rows(shape, monkeypatch):
    monkeypatch.setattr(slices, "_WIDE_BATCH_BYTES", 1 << 20)
    monkeypatch.setattr(sliced, "MAX_LOADED_BYTES", 1 << 20)
    rows = np.random.default_rng(1).normal(size=shape)
    expected, large = ea.fit(rows, 2), Repeating(rows, (128 << 20) // rows.nbytes)
    tracemalloc.start()
    model = ea.fit(large, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(model.variances, expected.variances)
    assert large.most * rows[0].nbytes <= 1 << 20
    assert peak < 64 << 20


def test_a_stack_of_images_is_refused_unread():
    stack = Repeating(VALUES, 1)
    stack.shape = (500, 3, 4)
    with pytest.raises(ea.EigenaxisError, match="table of rows and columns"):
        ea.fit(stack)
    assert not stack.most


def test_some_columns_of_a_stream_can_be_read_alone():
    from eigenaxis.sources.opening import open_dataset
    from eigenaxis.stats.moments import moments_of

    narrow = open_dataset(lambda: iter([VALUES[:200], VALUES[200:]])).with_columns([4, 2])
    for _ in range(2):
        assert_allclose(moments_of(narrow).mean, VALUES[:, [4, 2]].mean(axis=0))


@pytest.mark.parametrize("seed", range(8))
def test_columns_are_copied_as_indexing_gives_them(seed, monkeypatch):
    monkeypatch.setattr(picking, "_MIN_SHARED_VALUES", 1)
    monkeypatch.setattr(picking, "_RUN_ENTRIES", 37)
    rng = np.random.default_rng(seed)
    values = rng.integers(9, size=(60, 50)) * (rng.random((60, 50)) < rng.random((60, 1)) ** 4)
    values[: seed % 3] = values[60 - seed % 4 :] = 0
    values = values.astype(["f4", "f8", "i8", "u1"][seed % 4])
    matrix = sparse.csr_array(values)
    if seed > 3:
        matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    columns = rng.permutation(50)[: rng.integers(1, 50)]
    assert_array_equal(picking.copy_columns(matrix, columns).toarray(), values[:, columns])
    assert_array_equal(picking.copy_columns(values, columns), values[:, columns])
    matrix.indices[-1] = 50
    with pytest.raises(ea.EigenaxisError, match="damaged"):
        picking.copy_columns(matrix, columns)
