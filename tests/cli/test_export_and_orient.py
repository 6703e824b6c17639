from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eigenaxis as ea


def test_export_writes_both_forms_and_replaces_its_own(command, data):
    onnxruntime = pytest.importorskip("onnxruntime")
    command("fit data.csv -k 2 --standardize --save model.eax")
    expected = ea.load("model.eax").transform(data, whiten=True)
    for flags in ("", "--whiten"):
        assert "a, b, c, d, e" in command(f"export model.eax -o out.npz {flags}").err
        command(f"export model.eax -o out.onnx --dtype float32 {flags}")
    arrays = np.load("out.npz")
    assert_allclose(data @ arrays["matrix"].T + arrays["offset"], expected, atol=1e-11)
    assert arrays["columns"].tolist() == list("abcde")
    (scores,) = onnxruntime.InferenceSession("out.onnx").run(None, {"rows": data.astype("f4")})
    assert_allclose(scores, expected, atol=1e-4)


def test_export_refuses_with_the_reason(command, refused, data):
    command("fit data.csv -k 2 --log1p --save model.eax")
    assert ".onnx" in refused("export model.eax -o out.npz")
    assert ".onnx or .npz" in refused("export model.eax -o data.csv")
    assert not Path("out.npz").exists()
    command("fit data.csv -k 2 --save model.eax")
    np.savez("mine.npz", matrix=data)
    refused("export model.eax -o mine.npz")
    assert_allclose(np.load("mine.npz")["matrix"], data)


def test_a_saved_rotation_exports_its_own_scores(command, data):
    command("fit data.csv -k 2 --rotate promax --exclude d --orient d --save model.eax")
    command("export model.eax -o out.npz")
    scores = command("transform model.eax data.csv -o -").numbers("RC1", "RC2")
    arrays = np.load("out.npz")
    assert_allclose(
        data[:, [0, 1, 2, 4]] @ arrays["matrix"].T + arrays["offset"], scores, atol=1e-9
    )
    assert (np.corrcoef(data[:, 3], scores.T)[0] > 0).all()


def test_a_model_that_filled_in_means_goes_on_doing_so(command, data):
    ea.fit(data, 2, columns=list("abcde"), missing="mean").save("model.eax")
    Path("new.csv").write_text("a,b,c,d,e\n20,21,,19,20\n20,21,,19,20\n18,21,22,19,20\n")
    expected = ea.load("model.eax").transform([20, 21, data[:, 2].mean(), 19, 20])
    assert_allclose(command("transform model.eax new.csv -o -").numbers("PC1", "PC2")[0], expected)


@pytest.mark.parametrize("name", ["fit", "outliers", "report -o page.html"])
@pytest.mark.parametrize("flags", ["", "--exclude d"])
def test_orient_makes_saved_components_rise(name, flags, command, data):
    command(f"{name} data.csv -k 2 --orient D {flags} --save model.eax")
    scores = command("transform model.eax data.csv -o -").numbers("PC1", "PC2")
    assert (np.corrcoef(data[:, 3], scores.T)[0] > 0.3).all()


def test_orient_refuses_with_the_reason(refused, command, data):
    assert "does not hold numbers" in refused("fit penguins.csv --orient species")
    assert "Did you mean 'year'" in refused("fit penguins.csv --orient yeer")
    command("fit data.csv -k 2 --save model.eax")
    assert "--orient" in refused("outliers data.csv --model model.eax --orient a")
