"""Taking `X` by scikit-learn's rules, without its pass over the values or its copy of them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from sklearn import get_config
from sklearn.utils.validation import check_array, validate_data

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import EPS64, FLOAT32, FLOAT64, Floats
from eigenaxis.sources.annotated import matrix_of
from eigenaxis.sources.arrays import ArraySource, open_array
from eigenaxis.sources.checks import as_weights, is_anndata, is_frame, is_number, is_sliced
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.sources.mapping import map_rows
from eigenaxis.sources.opening import open_dataset
from eigenaxis.sources.passes import RowFunction
from eigenaxis.storage import to_host
from eigenaxis.storage.device import is_device_array
from eigenaxis.storage.sparse import is_scipy_sparse

T = TypeVar("T")

_CONVERSION = {
    "dtype": [np.float64, np.float32],
    "accept_sparse": ("csr", "csc"),
    "input_name": "X",
}


@dataclass(slots=True)
class Rows:
    """`X`, in a form that the core reads where it lies."""

    estimator: Any
    given: Any
    values: Any
    """A matrix, or a frame of numbers."""
    dtype: np.dtype[Any]
    """The one that scikit-learn would convert to."""
    frame: Dataset | None = None
    """The frame, opened."""
    like: Any = None
    """An array whose library and device the results take, under array API dispatch."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        n_rows, n_columns = self.values.shape
        return n_rows, n_columns

    def dataset(self, weights: Floats | None = None) -> Dataset:
        """To fit."""
        if self.frame is not None and weights is None:
            return self.frame.for_fitting()
        return _open(self.values, weights).for_fitting()

    def weights(self, sample_weight: Any) -> Floats | None:
        """One for each row."""
        if sample_weight is None:
            return None
        if is_number(sample_weight):
            sample_weight = np.full(self.shape[0], sample_weight)
        return as_weights(on_host(sample_weight), self.shape[0])

    def record_features(self) -> None:
        """Set the estimator's `n_features_in_` and `feature_names_in_`."""
        if (names := self._plain_names) is None:
            validate_data(self.estimator, self._named, skip_check_array=True)
            return
        self.estimator.n_features_in_ = self.shape[1]
        vars(self.estimator).pop("feature_names_in_", None)
        if names:
            self.estimator.feature_names_in_ = np.array(names, dtype=object)

    def check_features(self) -> None:
        """Refuse other columns than those that were fitted."""
        known = vars(self.estimator)
        fitted = known.get("feature_names_in_", ())
        names = tuple(fitted.tolist()) if isinstance(fitted, np.ndarray) else fitted
        is_same = names is not None and names == self._plain_names
        if not (is_same and known.get("n_features_in_") == self.shape[1]):
            validate_data(self.estimator, self._named, reset=False, skip_check_array=True)

    @property
    def _plain_names(self) -> tuple[str, ...] | None:
        """() for an array. None where scikit-learn must say, which takes longer than a fit."""
        if type(self.given) is np.ndarray:
            return ()
        return self.frame.names if self.frame is not None and self.frame.has_text_keys else None

    @property
    def _named(self) -> Any:
        return self.given if hasattr(self.given, "columns") else self.values

    def attempt(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do the work. If a NaN or an infinity stops it, raise scikit-learn's error for that."""
        try:
            return work(*arguments)
        except EigenaxisError as error:
            failure = error
        if not _is_stored(self.values):
            check_array(self.values, estimator=self.estimator, **_CONVERSION)
        raise failure

    def map(self, function: RowFunction, n_columns: int, fitted: np.dtype[Any]) -> Any:
        """An array of results, in float32 if both these rows and the fitted ones are."""
        dtype = FLOAT32 if self.dtype == fitted == FLOAT32 else FLOAT64
        rows, out = self.values, None
        if type(rows) is not np.ndarray or rows.dtype not in (dtype, np.int64):
            rows = self.dataset()
            if not is_device_array(self.values):
                out = np.empty(function.shape(self.shape[0]), dtype)
            if dtype == FLOAT64 and isinstance(rows, ArraySource):
                rows.precision, rows.float_type = EPS64, FLOAT64
        return placed(self.attempt(map_rows, rows, Schema(n_columns), function, (), out), self.like)


def take(estimator: Any, X: Any, least_rows: int = 1) -> Rows:
    """Whatever is not plainly a table of numbers is left to scikit-learn, to convert or refuse."""
    values, like = X, None
    if type(X) is not np.ndarray:
        if is_anndata(X):
            return take(estimator, matrix_of(X), least_rows)
        if _is_stored(X):
            return Rows(estimator, X, X, float_type(X))
        if is_frame(X):
            if (rows := _from_frame(estimator, X)) is not None:
                return rows
        elif _is_foreign(X) and get_config()["array_api_dispatch"]:
            like = X
            values = X if is_device_array(X) and not getattr(X, "is_mps", False) else on_host(X)
        elif isinstance(X, list | tuple | np.memmap):
            with suppress(ValueError):
                values = np.asarray(X)
    if not _is_table(values, least_rows, on_device=like is not None):
        options = {"ensure_all_finite": False, "ensure_min_samples": least_rows}
        values = check_array(values, estimator=estimator, **options, **_CONVERSION)
    return Rows(estimator, X, values, float_type(values), None, like)


def _from_frame(estimator: Any, X: Any) -> Rows | None:
    if len(getattr(X, "shape", ())) != 2 or 0 in X.shape:
        return None
    try:
        dataset = _open(X, None)
    except EigenaxisError:
        return None
    return None if dataset.labels else Rows(estimator, X, X, dataset.float_type, dataset)


def _open(values: Any, weights: Floats | None) -> Dataset:
    """Every column is a feature, even one named as an id."""
    if not is_frame(values):
        return (open_array if type(values) is np.ndarray else open_dataset)(values, None, weights)
    from eigenaxis.sources.frames import FrameSource

    return FrameSource(values, None, weights, as_given=True)


def _is_stored(values: Any) -> bool:
    """Whether this is a matrix in HDF5 or Zarr, which is streamed and not converted."""
    is_in_file = type(values).__module__.partition(".")[0] in ("h5py", "zarr", "anndata")
    return is_in_file and is_sliced(values) and values.dtype.kind in "fiub"


def _is_table(values: Any, least_rows: int, on_device: bool) -> bool:
    if type(values) is np.ndarray or np.ma.isMaskedArray(values) or is_scipy_sparse(values):
        is_real = values.dtype.kind in "fiub"
    else:
        is_real = on_device and "complex" not in str(values.dtype)
    return bool(is_real and values.ndim == 2 and values.shape[0] >= least_rows and values.shape[1])


def float_type(values: Any) -> np.dtype[Any]:
    """float32 stays, and all else becomes float64."""
    dtype = getattr(values, "dtype", None)
    is_single = dtype == FLOAT32 if isinstance(dtype, np.dtype) else "float32" in str(dtype)
    return FLOAT32 if is_single else FLOAT64


def _is_foreign(values: Any) -> bool:
    return not isinstance(values, np.ndarray) and (
        is_device_array(values) or (hasattr(values, "__dlpack__") and hasattr(values, "device"))
    )


def on_host(values: Any) -> Any:
    """An array of another library as NumPy's; anything else as it is."""
    if not _is_foreign(values):
        return values
    return to_host(values) if is_device_array(values) else np.from_dlpack(values, device="cpu")


def home_of(values: Any) -> tuple[Any, Any] | None:
    """The library and device of an array that is not NumPy's."""
    if not _is_foreign(values):
        return None
    from array_api_compat import array_namespace, device

    return array_namespace(values), device(values)


def placed(result: Any, like: Any) -> Any:
    """The result, in the library and on the device of `like`."""
    if like is None or (home := home_of(like)) is None:
        return result
    return home[0].asarray(result, device=home[1])
