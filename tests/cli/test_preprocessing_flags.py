"""Each preprocessing flag gives what the option of its name does, now and through a saved model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plain_pca import CASES, plain_pca


def as_flags(options):
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif name == "weights":
            yield "--weights=w"
        elif name == "column_weights":
            yield f"--{flag}=" + ",".join(f"c{at}={each}" for at, each in enumerate(value))
        else:
            yield f"--{flag}=" + ",".join(map(str, np.atleast_1d(value)))


@pytest.mark.parametrize("case", CASES)
def test_flags_are_the_options(case, command):
    rows, options = CASES[case]
    weights = {"w": options["weights"]} if "weights" in options else {}
    pd.DataFrame(rows).add_prefix("c").assign(**weights).to_parquet("rows.parquet")
    flags, expected = " ".join(as_flags(options)), plain_pca(rows, 3, **options)
    facts = command(f"fit rows.parquet -k 3 --solver gram --save model.eax --json {flags}").json
    assert_allclose(facts["variances"], expected.variances)
    assert facts["info"]["solver"] == "gram"
    command("transform model.eax rows.parquet -o scores.npy")
    assert_allclose(np.load("scores.npy"), expected.scores, atol=1e-9)


def test_a_list_that_is_neither_kind_is_refused(refused):
    assert "height=2" in refused("fit four.csv --scale a=2,3")
    assert "each of the 2 columns" in refused("fit four.csv --column-weights 1,2,3")
