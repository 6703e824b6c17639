"""xarray fields: stacking, empty cells, matching by coordinates, and the grid in a saved model."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import eigenaxis as ea
from eigenaxis.files import field as field_module
from eigenaxis.files import slices
from eigenaxis.files.grid import Grid

xr = pytest.importorskip("xarray")


def make_field():
    rng = np.random.default_rng(0)
    values = 15 + np.tensordot(
        rng.normal(size=(30, 4)) * [8, 4, 2, 1], rng.normal(size=(4, 6, 9)), 1
    )
    values += 0.1 * rng.normal(size=values.shape)
    values[:, 1:3, 2:5] = np.nan
    coords = {
        "time": pd.date_range("2000-01", periods=30, freq="MS"),
        "lat": np.linspace(70.1, -50.3, 6),
        "lon": np.arange(9) * 40.0,
    }
    field = xr.DataArray(values, coords, name="sst", attrs={"units": "degC"})
    return field.assign_coords(season=field.time.dt.season)


FIELD = make_field()
IS_SEA = FIELD[0].notnull().to_numpy()
SEA = FIELD.to_numpy()[:, IS_SEA]
EXPECTED = ea.fit(SEA, 3)


@pytest.fixture(params=["memory", "time last", "dask", "lazy", "dataset"])
def field(request, tmp_path, monkeypatch):
    if request.param == "lazy":
        monkeypatch.setattr(field_module, "MAX_LOADED_BYTES", 0)
        monkeypatch.setattr(slices, "_WIDE_BATCH_BYTES", 3000)
        FIELD.to_netcdf(tmp_path / "sst.nc")
        with xr.open_dataarray(tmp_path / "sst.nc") as lazy:
            yield lazy
            assert not lazy._in_memory
    elif request.param == "dask":
        yield FIELD.chunk(time=7, lon=4)
    elif request.param == "dataset":
        yield FIELD.to_dataset().assign(sea=FIELD[0].notnull().drop_vars(["time", "season"]))
    else:
        yield FIELD if request.param == "memory" else FIELD.transpose("lat", "lon", "time")


def test_time_is_the_rows_and_land_is_set_aside(field):
    model = ea.fit(field, 3)
    assert_allclose(model.components, EXPECTED.components, atol=1e-9)
    assert model.columns[:2] == ("lat=70.1 lon=0", "lat=70.1 lon=40")
    assert [note.parameters for note in model.notes] == [{"count": 6, "size": 54}]
    scores = model.transform(field)
    assert scores.dims == ("time", "component")
    assert scores.time.equals(FIELD.time)
    assert_allclose(scores, EXPECTED.transform(SEA), atol=1e-9)
    back = model.reconstruct(field)
    assert back.dims == getattr(field, "sst", field).dims
    assert (back.name, back.attrs) == ("sst", {"units": "degC"})
    back = back.transpose(*FIELD.dims).to_numpy()
    assert np.isnan(back[:, ~IS_SEA]).all()
    assert_allclose(back[:, IS_SEA], EXPECTED.reconstruct(SEA))
    xr.testing.assert_allclose(xr.concat(model.transform_batches(field), "time"), scores)


CHANGES = {
    "flipped": lambda f: f.sortby("lat"),
    "transposed": lambda f: f.transpose("lon", "time", "lat"),
    "shuffled": lambda f: f.isel(lon=[4, 0, 8, 2, 6, 1, 3, 7, 5]),
    "float32": lambda f: f.assign_coords(lat=f.lat.astype("f4")),
    "from -180": lambda f: f.assign_coords(lon=(f.lon + 180) % 360 - 180).sortby("lon"),
    "larger": lambda f: f.reindex(lat=[80.0, *f.lat.values], fill_value=1.0),
    "land filled": lambda f: f.fillna(-5.0),
    "one level": lambda f: f.expand_dims(level=[0.0]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_new_data_is_matched_by_coordinates(change):
    model, changed = ea.fit(FIELD, 3), CHANGES[change](FIELD)
    assert_allclose(model.transform(changed), EXPECTED.transform(SEA), atol=1e-9)
    expected = CHANGES[change](model.reconstruct(FIELD)).where(lambda f: ~f.isin([1.0, -5.0]))
    xr.testing.assert_allclose(model.reconstruct(changed), expected)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (FIELD.assign_coords(lon=FIELD.lon + 0.5), "no lon = 0.0"),
        (FIELD.isel(lat=slice(1, None)), "no lat = 70.1"),
        (FIELD.rename(lat="y"), "do not fit the model's grid"),
        (FIELD.isel(lat=0), "do not fit the model's grid"),
        (FIELD.drop_vars("lat").isel(lat=slice(4)), "has 4 places"),
        (FIELD.sel(lat=slice(0, 50)), "order of its coordinate"),
    ],
)
def test_another_grid_is_refused(changed, message):
    with pytest.raises(ea.EigenaxisError, match=message):
        ea.fit(FIELD, 3).transform(changed)


def test_a_curvilinear_grid_must_be_the_same_and_stations_go_by_their_ids():
    lat, lon = (c.variable.to_numpy() for c in xr.broadcast(FIELD.lat, FIELD.lon))
    coords = {"nav_lat": (("y", "x"), lat), "nav_lon": (("y", "x"), lon)}
    curved = xr.DataArray(FIELD.to_numpy(), coords, ("t", "y", "x"))
    model = ea.fit(curved, 3)
    assert_array_equal(model.schema.latitudes(), lat[IS_SEA])
    assert_allclose(model.transform(curved.transpose("t", "x", "y")), EXPECTED.transform(SEA))
    with pytest.raises(ea.EigenaxisError, match="not as in the model's grid"):
        model.transform(curved.fillna(0)[:, ::-1])
    ids = [f"s{number}" for number in range(SEA.shape[1])]
    stations = xr.DataArray(SEA, {"id": ("station", ids)}, ("t", "station"))
    assert_allclose(ea.fit(stations, 3).transform(stations[:, ::-1]), EXPECTED.transform(SEA))


def test_one_map_gives_one_row_of_scores():
    model = ea.fit(FIELD, 3)
    xr.testing.assert_allclose(model.transform(FIELD[4]), model.transform(FIELD)[4])
    xr.testing.assert_allclose(model.reconstruct(FIELD[4]), model.reconstruct(FIELD)[4])


def test_a_cell_that_is_only_sometimes_empty_is_missing_and_not_land():
    icy = FIELD.copy()
    icy[0, 0, 1] = np.nan
    with pytest.raises(ea.EigenaxisError, match=r"'lat=70.1 lon=40'.*2000-01-01"):
        ea.fit(icy)
    assert ea.fit(icy, 3, missing="drop").n_rows == 29
    assert_allclose(ea.fit(icy, 4, missing="impute").variances[:3], EXPECTED.variances, rtol=1e-3)


def test_rows_are_time_by_any_name_or_calendar_or_else_the_first_dimension():
    days = xr.date_range("2000", periods=30, calendar="360_day", use_cftime=True)
    dated = FIELD.drop_vars("season").assign_coords(time=days).rename(time="valid").T
    assert ea.fit(dated, 1).n_rows == 30
    assert ea.fit(xr.DataArray(SEA.T), 1).n_rows == SEA.shape[1]


def test_a_named_dimension_is_matched_with_a_frames_columns():
    frame = pd.DataFrame(SEA[:, :3], columns=["a", "b", "c"])
    model = ea.fit(frame)
    assert ea.fit(xr.DataArray(frame)).columns == ("a", "b", "c")
    assert_allclose(model.transform(xr.DataArray(frame[["c", "a", "b"]])), model.transform(frame))


def test_several_fields_are_not_chosen_among():
    with pytest.raises(ea.EigenaxisError, match="several fields: 'sst', 'wind'"):
        ea.fit(FIELD.to_dataset().assign(wind=FIELD * 2))


def test_the_grid_survives_as_json():
    field = FIELD.expand_dims(day=pd.date_range("2001", periods=2), name=["a", "한"])
    grid = ea.fit(field, 1).schema.grid
    facts = json.loads(json.dumps(grid.as_facts(), allow_nan=False))
    again = Grid.from_facts(facts, len(grid.cells))
    assert again.maps(1.0 * again.cells).identical(grid.maps(1.0 * grid.cells))
    for damage in ({"cells": [[10**6, 10**6 + 192]]}, {"sizes": [["lat", 6]]}, {"coordinates": 3}):
        with pytest.raises(ea.EigenaxisError, match="grid does not fit"):
            Grid.from_facts(facts | damage, len(grid.cells))


def test_a_saved_model_gives_maps_and_takes_scores_back_to_them(tmp_path):
    ea.fit(FIELD, 3).save(tmp_path / "sst.eax")
    model = ea.load(tmp_path / "sst.eax")
    maps = model.to_xarray()
    assert maps["components"].dims == ("component", "lat", "lon")
    assert np.isnan(maps["components"].to_numpy()[:, ~IS_SEA]).all()
    assert_allclose(maps["components"].to_numpy()[:, IS_SEA], EXPECTED.components, atol=1e-9)
    xr.testing.assert_allclose(maps["mean"], FIELD.mean("time"))
    maps.to_netcdf(tmp_path / "maps.nc")
    scores = model.transform(FIELD).sel(component=[3, 1, 2])
    xr.testing.assert_allclose(model.inverse_transform(scores), model.reconstruct(FIELD))
    assert_allclose(model.transform(FIELD.to_numpy().reshape(30, -1)), EXPECTED.transform(SEA))


def test_a_model_of_other_data_has_its_columns_as_one_dimension():
    maps = ea.fit(pd.DataFrame(SEA[:, :2], columns=["a", "b"])).to_xarray()
    assert_allclose(maps["mean"].sel(column="b"), SEA[:, 1].mean())


def test_latitude_weights_give_the_eofs_of_xeofs(field):
    xeofs = pytest.importorskip("xeofs")
    theirs = xeofs.single.EOF(n_modes=3, use_coslat=True, solver="full").fit(FIELD, "time")
    model = ea.fit(field, 3, ddof=1, column_weights="latitude")
    assert_allclose(model.variances, theirs.explained_variance())
    assert_allclose(model.variance_ratio, theirs.explained_variance_ratio())
    ours = model.to_xarray()["components"]
    expected = theirs.components().rename(mode="component").reindex_like(ours)
    signs = np.sign((ours * expected).sum(["lat", "lon"])).to_numpy()
    assert_allclose(ours, expected * signs[:, None, None], atol=1e-8)
    assert_allclose(model.transform(field), theirs.scores().T * signs, atol=1e-8)


def test_weights_may_be_maps_in_any_order():
    expected = ea.fit(FIELD, 3, column_weights="latitude").variances
    weights = np.sqrt(np.cos(np.radians(FIELD.lat)))
    whole = weights.broadcast_like(FIELD[0])
    for given in (weights[::-1], whole.T, whole.transpose("lat", "lon").to_numpy()):
        assert_allclose(ea.fit(FIELD, 3, column_weights=given).variances, expected)
    with pytest.raises(ea.EigenaxisError, match="None of the field's coordinates is a latitude"):
        ea.fit(FIELD.rename(lat="y"), column_weights="latitude")


def test_a_field_that_is_already_stacked_or_only_a_series():
    stacked = FIELD.stack(cell=["lat", "lon"])
    model = ea.fit(stacked, 3)
    assert_allclose(model.transform(stacked[:, ::-1]), EXPECTED.transform(SEA), atol=1e-9)
    assert model.reconstruct(stacked).unstack().sizes == FIELD.sizes
    series = FIELD[:, 0, 0]
    xr.testing.assert_allclose(ea.fit(series).reconstruct(series), series)
