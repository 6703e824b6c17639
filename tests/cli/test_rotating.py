from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eigenaxis as ea


@pytest.mark.parametrize("method", ["varimax", "promax", "oblimin"])
def test_every_output_of_fit_is_rotated(command, data, method):
    expected = getattr(ea, method)(ea.fit(data, 2, True))
    fit = f"fit data.csv --standardize -k kaiser --rotate {method}"
    facts = command(f"{fit} --json --save m.eax").json["rotation"]
    assert facts["method"] == method
    for name in ("loadings", "structure", "component_correlations", "communalities", "variances"):
        assert_allclose(facts[name], getattr(expected, name), atol=1e-7)
    assert f"a {expected.loadings[0, 0]:z.3f} {expected.loadings[0, 1]:z.3f}" in command(fit).words
    for line in (f"{fit} --scores -", "transform m.eax data.csv -o -"):
        assert_allclose(command(line).numbers("RC1", "RC2"), expected.transform(data), atol=1e-6)


def test_a_saved_rotation_serves_as_its_model(command, data):
    command("fit data.csv -k 2 --save plain.eax")
    command("fit data.csv -k 2 --rotate promax --save rotated.eax")
    for line in ("reconstruct {} data.csv -o -", "outliers data.csv --model {} -o -"):
        assert command(line.format("rotated.eax")).out == command(line.format("plain.eax")).out


def test_without_k_it_asks_and_writes_nothing(refused, data):
    assert "Give -k" in refused("fit data.csv --rotate varimax --scores s.csv")
    assert not Path("s.csv").exists()


def test_many_components_go_on_below_with_every_digit(command):
    rows = np.random.default_rng(0).normal(size=(60, 14))
    np.savetxt("wide.csv", rows, delimiter=",")
    words = command("fit wide.csv --standardize -k 12 --rotate varimax").words.split()
    loadings = ea.varimax(ea.fit(rows, 12, True)).loadings
    assert {f"{loading:z.3f}" for loading in loadings.flat} <= set(words)
