"""The installed scikit-learn's own tests, run where they lie, on our estimators."""

import json
import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import sklearn.decomposition

THEIRS = Path(sklearn.decomposition.__file__).parent / "tests"
NO_REFUSAL = "DID NOT RAISE"

# The tests that must fail: their names, what the failure says, and why it is right.
EXPECTED = [
    ("test_sparse_pca_solver_error*", NO_REFUSAL, "refusal: sparse input works with any solver"),
    ("test_pca_validation?arpack-*", NO_REFUSAL, "refusal: any solver gives no axis, or all"),
    ("test_pca_validation?randomized-*", NO_REFUSAL, "refusal: any solver gives no axis"),
    ("test_n_components_mle_error*", NO_REFUSAL, "refusal: 'mle' works with any solver"),
    ("test_incremental_pca_sparse*", NO_REFUSAL, "refusal: partial_fit takes sparse batches"),
    (
        "test_incremental_pca_validation",
        "invalid for n_features=3. Ask for fewer",
        "refusal: it wants advice to add rows, and then a short first batch to be refused",
    ),
    (
        "test_pca_validation?auto-*",
        "n_features)=2. Ask for fewer",
        "private detail: the message must name the solver that it picked",
    ),
    ("test_pca_svd_solver_auto*", "'_fit_svd_solver'", "private detail: the solver that it picked"),
    (
        "test_pca_score[[]*",
        "whiten=True",
        "inaccuracy: it wants whiten=True to lower the likelihood, by squaring the variances",
    ),
]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For each test that ran, its failure, or "" if it passed."""
    folder = tmp_path_factory.mktemp("theirs")
    (folder / "pytest.ini").touch()
    paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(paths),
        "PYTHONDONTWRITEBYTECODE": "1",
        "OUTCOMES_FILE": str(folder / "outcomes.json"),
        "SCIPY_ARRAY_API": "1",
    }
    options = ["-p", "substituting", "-p", "no:cacheprovider", "-c", "pytest.ini", "-q"]
    options += ["--rootdir", THEIRS, "--confcutdir", THEIRS.parents[1], "--tb=long"]
    files = [THEIRS / f"test_{name}.py" for name in ("pca", "incremental_pca", "truncated_svd")]
    command = [sys.executable, "-m", "pytest", *options, *files]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode in (0, 1), run.stdout + run.stderr
    recorded = json.loads((folder / "outcomes.json").read_text())
    return {name: text for name, (outcome, text) in recorded.items() if outcome != "skipped"}


def matching(outcomes, pattern):
    return {name for name in outcomes if fnmatchcase(name.partition("::")[2], pattern)}


def test_only_the_listed_tests_fail_and_they_are_under_a_tenth(outcomes):
    listed = set().union(*(matching(outcomes, pattern) for pattern, _, _ in EXPECTED))
    assert {name: text for name, text in outcomes.items() if text and name not in listed} == {}
    assert len(outcomes) > 400
    assert sum(name.startswith("test_truncated_svd.py") for name in outcomes.keys() - listed) > 40
    assert len(listed) < len(outcomes) / 10


@pytest.mark.parametrize(("pattern", "symptom", "reason"), EXPECTED, ids=[e[0] for e in EXPECTED])
def test_each_listed_test_fails_for_its_reason(outcomes, pattern, symptom, reason):
    names = matching(outcomes, pattern)
    assert names
    for name in names:
        assert symptom in outcomes[name], f"{name} should fail ({reason})"
