"""A pytest plugin that puts our estimators in scikit-learn's place, and records each outcome."""

import json
import os
from pathlib import Path

import sklearn.decomposition

from eigenaxis.sklearn import PCA, IncrementalPCA, TruncatedSVD

sklearn.decomposition.PCA = PCA
sklearn.decomposition.IncrementalPCA = IncrementalPCA
sklearn.decomposition.TruncatedSVD = TruncatedSVD

_outcomes = {}


def pytest_collection_modifyitems(items):
    assert all(item.module.PCA is PCA for item in items)
    assert all(getattr(item.module, "TruncatedSVD", TruncatedSVD) is TruncatedSVD for item in items)


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        name = report.nodeid.rpartition("/")[2]
        _outcomes[name] = [report.outcome, report.longreprtext if report.failed else ""]


def pytest_sessionfinish():
    Path(os.environ["OUTCOMES_FILE"]).write_text(json.dumps(_outcomes))
