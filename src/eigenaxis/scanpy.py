"""`pca`, in place of `scanpy.pp.pca`. It needs neither scanpy nor scikit-learn."""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from eigenaxis.errors import EigenaxisError
from eigenaxis.fitting import fit
from eigenaxis.sources.annotated import open_anndata
from eigenaxis.sources.checks import is_anndata, is_frame
from eigenaxis.sources.opening import open_dataset
from eigenaxis.stats.scatter import measure
from eigenaxis.storage import to_host

__all__ = ["pca"]

_DEFAULT_COMPONENTS = 50
_HIGHLY_VARIABLE = "highly_variable"


def pca(
    data: Any,
    n_comps: int | None = None,
    *,
    layer: str | None = None,
    zero_center: bool = True,
    svd_solver: str | None = None,
    chunked: bool = False,
    chunk_size: int | None = None,
    random_state: Any = 0,
    return_info: bool = False,
    mask_var: Any = ...,
    use_highly_variable: bool | None = None,
    dtype: DTypeLike = "float32",
    key_added: str | None = None,
    copy: bool = False,
) -> Any:
    """Compute the principal components of cells, and store them where scanpy looks for them.

    Args:
        data: An AnnData in memory, backed or on Dask; or a matrix of n cells by d genes.
        n_comps: k. The default is 50, or one less than the number of cells or of genes used.
        layer: The layer to analyse in place of X.
        zero_center: False gives a truncated SVD.
        svd_solver, chunk_size, random_state: Ignored. The result is always exact and repeatable.
        chunked: Only implies `zero_center`, as in scanpy. Backed data streams without it.
        return_info: For a matrix, also return the components, variance ratios and variances.
        mask_var: The genes to use: a Boolean for each, the name of such a column of `var`, or
            None for all. The default is "highly_variable", if `var` has it.
        use_highly_variable: The older way to say `mask_var`.
        dtype: Of the scores.
        key_added: One key in place of "X_pca", "PCs" and "pca".
        copy: Return a changed copy, and leave `data` as it is.

    Returns:
        For a matrix, the scores. For an AnnData, None unless `copy`. It gains the scores in
        `obsm["X_pca"]`, (n, k); the components in `varm["PCs"]`, (d, k), with 0 for unused genes;
        and in `uns["pca"]` the "variance" (divisor n − 1), "variance_ratio" and "params".

    Raises:
        EigenaxisError: For an unknown layer, a bad mask, a missing value, or too many components.

    >>> pca(np.array([[5, 3], [4, 4], [1, 1], [2, 0]]), return_info=True)[3].round(6).tolist()
    [6.0]
    """
    annotated = is_anndata(data)
    mask_name = _choose_mask(data.var if annotated else (), mask_var, use_highly_variable)
    mask = _as_mask(data.var if annotated else {}, mask_name)
    columns = None if mask is None else mask.tolist()
    if annotated:
        data = data.copy() if copy else data
        dataset = open_anndata(data, columns, None, layer)
    else:
        dataset = open_dataset(np.asarray(data) if is_frame(data) else data, columns)
    if n_comps is None:
        settings = getattr(sys.modules.get("scanpy"), "settings", None)
        most = min(dataset.n_columns, dataset.n_rows or dataset.n_columns) - 1
        n_comps = min(getattr(settings, "N_PCS", _DEFAULT_COMPONENTS), most)
    scores, components, ratios, variances = _decompose(dataset, n_comps, zero_center or chunked)
    scores = scores.astype(dtype, copy=False)
    if not annotated:
        return (scores, components, ratios, variances) if return_info else scores

    in_obsm, in_varm, in_uns = ("X_pca", "PCs", "pca") if key_added is None else [key_added] * 3
    loadings = np.zeros((data.n_vars, len(components)))
    loadings[slice(None) if mask is None else mask] = components.T
    is_variable = isinstance(mask_name, str) and mask_name == _HIGHLY_VARIABLE
    params = {"zero_center": zero_center, "use_highly_variable": is_variable, "mask_var": mask_name}
    params |= {} if layer is None else {"layer": layer}
    data.obsm[in_obsm], data.varm[in_varm] = scores, loadings
    data.uns[in_uns] = {"params": params, "variance": variances, "variance_ratio": ratios}
    return data if copy else None


def _choose_mask(var: Any, mask_var: Any, use_highly_variable: bool | None) -> Any:
    if use_highly_variable is None:
        default = _HIGHLY_VARIABLE if _HIGHLY_VARIABLE in var else None
        return default if mask_var is ... else mask_var
    if mask_var is not ...:
        raise EigenaxisError("containers.two_masks")
    return _HIGHLY_VARIABLE if use_highly_variable else None


def _as_mask(var: Any, mask: Any) -> Any:
    if mask is None:
        return None
    if isinstance(mask, str) and mask not in var:
        raise EigenaxisError("containers.unknown_mask", name=mask, names=list(var))
    values = np.asarray(var[mask] if isinstance(mask, str) else mask)
    if values.dtype != bool:
        raise EigenaxisError("containers.mask_type", dtype=str(values.dtype))
    return values


def _decompose(dataset: Any, count: int, center: bool) -> tuple[Any, Any, Any, Any]:
    """The scores, components, variance ratios and variances, by scikit-learn's conventions."""
    model = fit(dataset, count, ddof=1, center=center)
    # Not left lazy on Dask, where scanpy's plots cannot index them.
    scores, components = to_host(model.transform(dataset)), model.components.copy()
    if center:
        return scores, components, model.variance_ratio, model.variances.copy()
    # A truncated SVD reports the variance of its scores about their mean, with divisor n.
    variances, scatter = scores.var(axis=0, dtype=float), measure(dataset, True)
    assert scatter is not None
    return scores, components, variances / scatter.variances.sum(), variances
