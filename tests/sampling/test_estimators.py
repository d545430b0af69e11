import json

import numpy as np
import pyproj
import pytest

from segeval import Counts, InputError, estimate
from segeval.formats.tables.points import Wanted, read_samples
from tests.helpers import has_note, published, run_json, text, tif

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(
    "case", published("stratified_by_map", "stratified_general"), ids=lambda case: case["name"]
)
def test_published_samples(case):
    inputs = case["inputs"]
    design = {
        "strata_sizes": inputs["strata_sizes"],
        "fpc": inputs["fpc"],
        "hectares_per_unit": inputs.get("area_per_unit"),
    }
    if "matrix" in inputs:
        result = estimate(samples=Counts.from_matrix(inputs["matrix"], rows="predicted"), **design)
    else:
        result = estimate(
            samples=inputs["samples"],
            field="reference",
            predicted_field="map",
            strata_field="stratum",
            **design,
        )
    for key, printed in case["expected"].items():
        name = key.removesuffix("_se").removesuffix("_ci")
        ours = result["area_ha" if name == "area" else name]
        if name == "population_matrix":
            ours = ours.T
        else:
            ours = ours.sel(statistic="value" if name == key else "se") * (
                inputs["z"] if key.endswith("_ci") else 1
            )
        tolerance = case["tolerance"]
        tolerance = (
            tolerance.get(key, tolerance["default"]) if isinstance(tolerance, dict) else tolerance
        )
        printed = np.array(printed, float)
        np.testing.assert_allclose(
            np.where(np.isnan(printed), np.nan, ours), printed, rtol=0, atol=tolerance, err_msg=key
        )


def test_the_standard_error_of_mice_is_that_of_its_linearisation():
    matrix, sizes = (
        np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]),
        np.array([4, 3, 64, 129]),
    )
    mice, se, *_ = estimate(
        samples=Counts.from_matrix(matrix, rows="predicted"), strata_sizes=sizes
    )["mice"].values
    weights = sizes / sizes.sum()
    shares = weights @ (matrix / matrix.sum(axis=1, keepdims=True))
    y = (np.eye(4) - 2 * (1 - mice) * shares) / (1 - shares @ shares)
    variances = [np.repeat(y[h], matrix[h]).var(ddof=1) / matrix[h].sum() for h in range(4)]
    assert mice == pytest.approx(0.889, abs=5e-4)
    assert se == pytest.approx(np.sqrt(weights**2 @ variances), rel=1e-9)


MAP = np.repeat([[1] * 6 + [2] * 3 + [0]], 10, axis=0)
# Row, column and label. The sample matrix is [[3, 1], [1, 2]].
POINTS = [(0, 0, 1), (1, 1, 1), (8, 2, 1), (9, 3, 2), (0, 6, 2), (7, 7, 2), (8, 8, 1)]


def place(row, col):
    return 500_005 + 10 * col, 4_999_995 - 10 * row


def sampled(points=POINTS, **options):
    rows = "".join("{},{},{}\n".format(*place(row, col), label) for row, col, label in points)
    files = {
        "predicted": tif("map.tif", MAP, "u1", nodata=0),
        "samples": text("s.csv", "X,Y,Label\n" + rows),
    }
    return estimate(**files | {"field": "label", "crs": "EPSG:32633"} | options)


def test_the_map_sizes_the_strata_and_a_simple_sample_is_one():
    result = sampled()
    assert result["accuracy"][0] == pytest.approx(2 / 3 * 3 / 4 + 1 / 3 * 2 / 3)
    assert result["area"][0].values.tolist() == pytest.approx([55, 35])
    assert result["area_ha"][0].values.tolist() == pytest.approx([0.55, 0.35], rel=1e-3)
    simple = sampled(design="simple", fpc=True)["accuracy"].values
    assert simple[:2] == pytest.approx([5 / 7, np.sqrt(5 / 7 * 2 / 7 / 6 * (1 - 7 / 90))])


def test_other_strata_come_from_a_raster_or_from_a_field():
    halves = tif("strata.tif", np.repeat([5] * 2 + [6] * 8, 10).reshape(10, 10), "u1")
    assert sampled(strata=halves)["accuracy"][0] == pytest.approx(0.2 * 1 + 0.8 * 0.5)
    by_label = sampled(strata_field="label", strata_sizes={"2": 1, 1: 3})
    assert by_label["accuracy"][0] == pytest.approx(0.75 * 3 / 4 + 0.25 * 2 / 3)


def test_labels_may_be_names_and_left_out_points_are_named():
    named = [(row, col, " forest" if label == 1 else "WATER") for row, col, label in POINTS]
    result = sampled([*named, (0, 9, 1), (0, 10, 1), (0, 1, "")], legend={1: "Forest", 2: "Water"})
    assert result["accuracy"].equals(sampled()["accuracy"])
    assert result["points"].values.tolist() == [10, 7, 1, 0, 1, 1]
    assert has_note(result, "outside the map", "number 9")
    assert has_note(result, "nodata", "number 8")


def test_a_class_that_the_sample_never_saw_missed_gets_a_note():
    assert has_note(sampled(POINTS[:3] + POINTS[4:]), "missed pixel of 2")
    assert sampled().attrs["notes"] == []


def test_degrees_to_three_places_are_not_taken_for_thousands():
    points = read_samples(
        text("s.csv", "lon,lat,c\n15.123,45.678,1\n"), Wanted({"--field": "c"}, located=True), None
    )
    assert (points.x[0], points.y[0]) == (15.123, 45.678)


def test_multipoints_in_another_crs():
    pytest.importorskip("pyogrio")
    to_degrees = pyproj.Transformer.from_crs(32633, 4326, always_xy=True).transform
    features = [
        {
            "type": "Feature",
            "properties": {"label": code},
            "geometry": {
                "type": "MultiPoint",
                "coordinates": [to_degrees(*place(r, c)) for r, c, own in POINTS if own == code],
            },
        }
        for code in (1, 2)
    ]
    file = text("s.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    assert sampled(samples=file, crs=None)["accuracy"].equals(sampled()["accuracy"])


def test_a_stratum_with_one_sample_has_no_variance():
    result = sampled(POINTS[:5])
    assert np.isnan(result["accuracy"].sel(statistic="se"))
    assert result["precision"].sel(statistic="se").values == pytest.approx(
        [0.25, np.nan], nan_ok=True
    )
    assert has_note(result, "Stratum 2 has only one point")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": POINTS[:4]}, "Stratum 2 has no sample"),
        ({"crs": None}, "--crs. The map's is EPSG:32633"),
        ({"crs": "EPSG:32632"}, "No point of s.csv lies on the map"),
        ({"crs": "nonsense"}, "is not a CRS"),
        ({"field": "cover"}, "columns 'cover'"),
        ({"points": [(0, 0, "tree")]}, "neither codes nor class names: 'tree'"),
        ({"strata_sizes": [1, 2, 3]}, "3 strata sizes"),
        ({"strata_sizes": [0.7, 0.3], "fpc": True}, "more points than its size"),
        ({"strata_sizes": [1, -2]}, "must not be negative"),
    ],
)
def test_a_sample_that_cannot_be_weighted_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        sampled(**options)


def test_typed_strata_sizes_follow_the_predicted_classes_in_the_table():
    table = text("m.csv", ",a,b\nb,1,2\na,3,1\n")
    (entry,) = run_json(
        "matrix",
        table,
        "--rows",
        "predicted",
        "--strata-sizes",
        "30,60",
        "--hectares-per-unit",
        0.01,
    )["maps"]
    assert entry["overall"]["accuracy"] == pytest.approx(sampled()["accuracy"][0].item())
    assert dict(zip(entry["names"], entry["per_class"]["area_ha"], strict=True)) == pytest.approx(
        {"a": 0.55, "b": 0.35}
    )


def test_a_sample_matrix_heeds_its_options_or_refuses_them():
    given = {
        "samples": Counts.from_matrix([[3, 1], [1, 2]], rows="predicted"),
        "strata_sizes": [2, 1],
    }
    result = estimate(**given, exclude_from_mean=0, legend={0: "a", 1: "b"})
    assert (result["mean_iou"][0], result["name"][0]) == (result["iou"][0, 1], "a")
    with pytest.raises(InputError, match="changes codes"):
        estimate(**given, ignore=0)
