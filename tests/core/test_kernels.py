"""Each kernel against plain NumPy, with every buffer between pages that may not be touched."""

import ctypes
import mmap
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from exact import assert_meets_contract, svd_pca
from numpy.testing import assert_allclose
from scipy import sparse

import eigenaxis as ea
from eigenaxis.floats import FLOAT32, FLOAT64
from eigenaxis.storage import Affine, Centre, Dense, Shift
from eigenaxis.storage.columns import Columns
from eigenaxis.storage.kernels import compiler, cross_products, dense_scores, sparse_rows
from eigenaxis.storage.kernels.tiles import InputFormat
from eigenaxis.storage.kernels.vectors import Code, Processor
from eigenaxis.storage.sparse import Sparse
from eigenaxis.storage.sums import CrossSums, RunningSums, ScoreSums

HOST = compiler.host_processor()
pytestmark = pytest.mark.skipif(HOST is None, reason="kernels do not run on this processor")
SEEDS = range(6)


@pytest.fixture(params=["host", "AVX2"])
def scratch(request, monkeypatch):
    for module in (compiler, cross_products, dense_scores, sparse_rows):
        monkeypatch.setattr(module, "aligned_zeros", lambda *form: guarded(np.zeros(*form)))
    haswell = replace(HOST, name="haswell", features="", vector_bytes=32, registers=16)
    return {"processor": HOST if request.param == "host" else haswell}


def guarded(array, at_end=True):
    """A copy that ends, or begins, at a page whose use would stop the process."""
    if sys.platform == "win32":
        return array.copy()
    page = mmap.PAGESIZE
    inner = -(-max(array.nbytes, 1) // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for start in (0, page + inner):
        address = ctypes.c_void_p(memory.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, page, 0) == 0
    start = page + (inner - array.nbytes) * at_end
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


LAYOUTS = {
    "rows": lambda values, end: Dense(guarded(values, end)),
    "reversed": lambda values, end: Dense(guarded(values[::-1], end)[::-1]),
    "view": lambda values, end: Dense(
        guarded(np.hstack([values, values]), end)[:, len(values.T) :]
    ),
    "Fortran": lambda values, end: Dense(guarded(values.T, end).T),
    "columns": lambda values, end: Columns([guarded(column, end) for column in values.T]),
}
TYPES = ["float64", "float32", "float16", "uint8", "int8", "bool", "int16", "int32", "int64"]
KINDS = [(dtype, "rows") for dtype in TYPES] + [("float32", name) for name in list(LAYOUTS)[1:]]
KINDS += [("float64", "columns"), ("uint8", "Fortran"), ("float16", "Fortran")]


def random_block(seed, dtype, layout, min_width=1):
    rng = np.random.default_rng(seed)
    shape = (
        rng.choice([1, 2, 15, 129, 255, 256, 257, 700]),
        min_width + rng.choice([0, 2, 16, 31, 64, 97, 130]),
    )
    values = (
        (rng.random(shape) * (2 if dtype == "bool" else 100))
        .astype("int8" if dtype == "bool" else dtype)
        .astype(dtype)
    )
    work = FLOAT32 if dtype in ("float32", "float16") else FLOAT64
    return rng, values.astype(float), LAYOUTS[layout](values, seed % 2), work


def assert_close(found, expected, tolerance):
    assert_allclose(found, expected, rtol=0, atol=tolerance * (np.abs(expected).max() + 1))


@pytest.mark.parametrize("mode", ["whole", "diagonal", "weighted", "int16"])
@pytest.mark.parametrize(("dtype", "layout"), KINDS)
def test_cross_products(dtype, layout, mode, scratch):
    for seed in SEEDS:
        rng, values, stored, work = random_block(seed, dtype, layout, 48 if mode == "int16" else 1)
        origin = rng.integers(0, 100, values.shape[1]).astype(float)
        weights = rng.random(len(values)) if mode == "weighted" else None
        is_rounded = mode == "int16" and work == FLOAT32
        sums = RunningSums(Shift(origin, work), mode == "diagonal", seed if is_rounded else None)
        for _ in range(2):
            sums.add(stored, weights, scratch)
        rows = values - origin
        weighted = 2 * rows * (1 if weights is None else weights[:, None])
        expected, products = weighted.T @ rows, sums.products()
        tolerance = 2e-4 if is_rounded else 2e-6 if work == FLOAT32 else 1e-14
        assert sums._kernel is not None
        assert (products.noise is not None) == is_rounded
        assert_close(
            products.sums, np.diag(expected) if mode == "diagonal" else expected, tolerance
        )
        assert_close(sums.sums(), weighted.sum(axis=0), 10 * tolerance)
        assert (sums.varies() == rows.any(axis=0)).all()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_prefetching_along_wide_rows_reads_nothing_past_them(dtype, scratch):
    for seed in SEEDS:
        _, values, stored, work = random_block(seed, dtype, "rows", min_width=520)
        sums = RunningSums(Shift(np.zeros(values.shape[1]), work), False, None)
        sums.add(stored, None, scratch)
        assert_close(sums.products().sums, values.T @ values, 2e-6 if work == FLOAT32 else 1e-14)


@pytest.mark.parametrize("layout", ["rows", "reversed", "view", "Fortran"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
def test_products_between_rows(dtype, layout, scratch):
    for seed in SEEDS:
        rng, values, stored, work = random_block(seed, dtype, layout)
        origin, factors = rng.integers(0, 100, (2, values.shape[1])).astype(float)
        sums = CrossSums(work, int16_seed=seed if work == FLOAT32 else None)
        sums.add_row_products(stored, Shift(origin, work), factors, scratch)
        rows = (values - origin) * factors
        assert sums._kernel is not None
        assert_close(sums.products().sums, rows @ rows.T, 2e-4 if work == FLOAT32 else 1e-14)


def assert_scores(rng, values, stored, origin, work, scratch):
    count = rng.choice([1, 4, 9, 16, 20, 50, 70])
    matrix = rng.standard_normal((values.shape[1], count)).astype(work)
    centre = Centre(origin, rng.random(len(origin)))
    affine, rows = Affine(centre, matrix, work), values - centre.point
    scores, tolerance = rows @ matrix, 1e-5 if work == FLOAT32 else 1e-13
    assert stored.score_kernel(affine, scratch)
    out = guarded(np.zeros(scores.shape, work))
    assert stored.project(affine, scratch, out).array is out
    assert_close(out, scores, tolerance)
    weights = rng.random(len(values)) if rng.random() < 0.5 else None
    weighted = scores * (1 if weights is None else weights[:, None])
    sums = ScoreSums(affine, with_scores=False)
    sums.add(stored, weights, scratch)
    with_rows, plain, _ = sums.totals()
    assert_close(with_rows, weighted.T @ rows, tolerance)
    assert_close(plain, weighted.sum(axis=0), 10 * tolerance)


@pytest.mark.parametrize(("dtype", "layout"), [*KINDS[:4], *KINDS[len(TYPES) :]])
def test_dense_scores(dtype, layout, scratch):
    for seed in SEEDS:
        rng, values, stored, work = random_block(seed, dtype, layout)
        for origin in rng.integers(0, 100, values.shape[1]) * np.array([[0.0], [1.0]]):
            assert_scores(rng, values, stored, origin, work, scratch)


@pytest.mark.parametrize("index_type", ["int32", "int64"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
def test_sparse_rows(dtype, index_type, scratch):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        shape, work = rng.choice([1, 7, 1300], 2), FLOAT32 if dtype == "float32" else FLOAT64
        indptr = np.append(0, rng.choice([0, 1, 2, 9], shape[0]).cumsum())
        # Unsorted, and with repeats.
        arrays = (9 * rng.random(indptr[-1])).astype(dtype), rng.integers(shape[1], size=indptr[-1])
        data, indices = arrays[0].astype(float), arrays[1]
        values = sparse.csr_array((data, indices, indptr), shape).toarray()
        given = arrays[0], indices.astype(index_type), indptr.astype(index_type)
        stored = Sparse(*(guarded(array, seed % 2) for array in given), shape[1])
        origin, weights = np.zeros(shape[1]), rng.random(shape[0])
        assert_scores(rng, values, stored, origin, work, scratch)
        found = stored.column_statistics(Shift(origin), weights, scratch)
        squares = np.bincount(indices, weights.repeat(np.diff(indptr)) * data**2, shape[1])
        assert_close(found[:2], np.array([weights @ values, squares]), 1e-14)


DAMAGE = {
    "indices": [(3, 9), (0, -1), (-1, 1 << 30)],
    "indptr": [(0, 1), (2, 0), (-1, 99), (1, -5)],
}


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize(("part", "change"), [(p, c) for p in DAMAGE for c in DAMAGE[p]])
def test_damaged_sparse_matrices_are_refused(part, change, kind):
    matrix = kind(np.random.default_rng(0).random((9, 9)))
    model = ea.fit(matrix, 2)
    getattr(matrix, part)[change[0]] = change[1]
    for use in (ea.fit, model.transform, model.reconstruction_error):
        with pytest.raises(ea.EigenaxisError, match=part):
            use(matrix)


@pytest.mark.parametrize(("kind", "part"), [("coo", "row"), ("coo", "col"), ("bsr", "indices")])
def test_other_sparse_formats_are_checked_too(kind, part):
    matrix = sparse.csr_array(np.random.default_rng(0).random((9, 9))).asformat(kind)
    getattr(matrix, part)[0] = 1000
    with pytest.raises(ea.EigenaxisError, match="indices"):
        ea.fit(matrix)


@pytest.mark.parametrize("whole_width", [3, 12, 24, 40])
def test_the_last_columns_of_an_array_are_not_read_past(whole_width, scratch):
    rng = np.random.default_rng(0)
    view = guarded(rng.random((129, whole_width), np.float32))[:, -2:]
    assert_scores(rng, view.astype(float), Dense(view), np.zeros(2), FLOAT32, scratch)


def test_sparse_batches_among_dense_ones_are_multiplied_in_float64():
    rng = np.random.default_rng(0)
    dense = rng.random((9000, 60), np.float32)
    thin = (rng.integers(60, size=(200_000, 1)) == np.arange(60)) * np.float32(4097)
    model = ea.fit(lambda: iter([dense, sparse.csr_array(thin)]), 3)
    exact = svd_pca(np.vstack([dense, thin]))
    assert assert_meets_contract(model, exact, single=True) <= model.info.error_bound


N_ROWS, WIDTH = 33_000, 64
DECAY = 1 / np.arange(1, WIDTH + 1) ** 0.5
HARD_TO_ROUND = {
    "dummies": lambda rng: rng.random((N_ROWS, WIDTH)) < DECAY / 3,
    "counts": lambda rng: rng.poisson(5 * DECAY * rng.lognormal(0, 0.5, (N_ROWS, 1))),
    "repeated rows": lambda rng: np.tile(rng.random((100, WIDTH)) * DECAY, (N_ROWS // 100, 1)),
    "sorted": lambda rng: (
        np.sort(rng.integers(0, 4, (N_ROWS, WIDTH)), 0) + rng.random((N_ROWS, 1)) * DECAY
    ),
    "far outliers": lambda rng: (
        rng.normal(0, DECAY, (N_ROWS, WIDTH)) * np.where(rng.random((N_ROWS, 1)) < 3e-4, 1e4, 1)
    ),
    "steep": lambda rng: (
        rng.normal(0, DECAY**8, (N_ROWS, WIDTH)) @ np.linalg.qr(rng.random((WIDTH, WIDTH)))[0]
    ),
    "large mean": lambda rng: rng.normal(1e4, DECAY, (N_ROWS, WIDTH)),
}


@pytest.mark.parametrize("solver", ["covariance", "gram"])
@pytest.mark.parametrize("name", HARD_TO_ROUND)
def test_rounding_to_int16_keeps_the_contract(name, solver):
    data = HARD_TO_ROUND[name](np.random.default_rng(1)).astype(np.float32)
    data = data if solver == "covariance" else np.ascontiguousarray(data.T)
    for count, standardize in [(2, False), (2, True), (40, False)]:
        exact = svd_pca(data, standardize)
        count = min(count, np.count_nonzero(exact.variances > 1e-11 * exact.variances[0]))
        model = ea.fit(data, int(count), standardize, solver=solver)
        assert assert_meets_contract(model, exact, single=True) <= model.info.error_bound


def test_int16_is_named_repeats_and_serves_the_outlier_limits():
    data = np.random.default_rng(0).normal(3, DECAY, (N_ROWS * 2, WIDTH)).astype(np.float32)
    model, precise = ea.fit(data, 5), ea.fit(data.astype(float), 5)
    assert model.info.arithmetic == "int16"
    assert (ea.fit(data, 5).components == model.components).all()
    found, expected = (ea.outliers(each, data[:9]) for each in (model, precise))
    assert found.spe_limit == pytest.approx(expected.spe_limit, rel=1e-4)


@pytest.mark.parametrize(
    ("define", "variant"),
    [
        (
            cross_products.define_cross_products,
            (InputFormat("float16", False, "float32"), "rounded"),
        ),
        (dense_scores.define_scores, (InputFormat("float64", True, "float64"), 2, 4, True, True)),
        (sparse_rows.define_scores, (("float32", "int32", "int64"), "float32", 16, True, False)),
    ],
)
def test_kernels_name_no_x86_instruction(define, variant):
    from llvmlite import binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    code = Code(Processor("aarch64-unknown-linux-gnu", "neoverse-v1", "", 16, 32))
    define(code, *variant)
    compiled = compiler.object_code(code, compiler.target_machine(code.processor))
    machine = int.from_bytes(compiled[18:20], "little")
    assert machine == 183  # EM_AARCH64, in the ELF header.


def run_python(script):
    head = "import os, sys, numpy as np, eigenaxis as ea\n"
    head += "large = np.random.default_rng(0).standard_normal((70_000, 64), np.float32)\n"
    arguments = [sys.executable, "-c", head + script]
    return subprocess.run(arguments, capture_output=True, text=True, check=True).stdout.split()


def test_only_large_jobs_load_the_compiler():
    script = """
for data in (large[:5000], large):
    ea.fit(data, 3).transform(data)
    print("llvmlite" in sys.modules)"""
    assert run_python(script) == ["False", "True"]


def test_blas_runs_where_generated_code_is_forbidden():
    script = """
from llvmlite import binding
def refuse(): raise OSError("not permitted")
binding.check_jit_execution = refuse
print(ea.fit(large, 3).info.arithmetic)"""
    assert run_python(script) == ["float32"]


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
def test_kernels_run_and_compile_after_a_fork():
    script = """
before = ea.fit(large, 3)
if os.fork():
    sys.exit(os.wait()[1] != 0)
print((ea.fit(large, 3).variances == before.variances).all())
print(ea.fit(large.astype(np.float16), 3).info.arithmetic)"""
    assert run_python(script) == ["True", "int16"]


def test_kernels_run_on_dask_workers():
    import dask
    import dask.array as da

    data = np.random.default_rng(0).normal(3, DECAY, (N_ROWS * 2, WIDTH)).astype(np.float32)
    with dask.config.set(scheduler="processes", num_workers=1):
        model = ea.fit(da.from_array(data, chunks=(N_ROWS, -1)), 3)
    assert model.info.arithmetic == "int16"
    assert_meets_contract(model, svd_pca(data), single=True)
