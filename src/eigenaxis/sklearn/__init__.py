"""scikit-learn's `PCA`, `IncrementalPCA` and `TruncatedSVD`, computed exactly: change the import.

>>> from eigenaxis.sklearn import PCA
>>> PCA().fit([[5, 3], [4, 4], [1, 1], [2, 0]]).explained_variance_ratio_.round(10).tolist()
[0.9, 0.1]
"""

from eigenaxis.errors import import_extra

import_extra("sklearn.decomposition", "sklearn")

from eigenaxis.sklearn.incremental import IncrementalPCA  # noqa: E402
from eigenaxis.sklearn.pca import PCA  # noqa: E402
from eigenaxis.sklearn.truncated_svd import TruncatedSVD  # noqa: E402

__all__ = ["PCA", "IncrementalPCA", "TruncatedSVD"]
