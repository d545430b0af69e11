"""JSON, CSV and xarray give the same numbers, under the names and dimensions of the manual.

Each is taken apart into `{(class, name): value}`, with names as in the CSV, such as `iou_low`.
"""

from functools import cache
from itertools import product

import numpy as np
import pytest

import segeval
from tests.cli.test_outputs import BOTH, COMMANDS, FOLDERS, PAIR, SCORES, ZONES, csv_of, json_of
from tests.helpers import SCENE, nearly, run_json

pytestmark = pytest.mark.usefixtures("here")

LEGEND = SCENE / "legend.csv"
MAPS = [SCENE / "speckled.tif", SCENE / "smooth.tif"]
BY_NAME = {"zones": SCENE / "zones.geojson", "zone_field": "name"}
POINTS = {"samples": SCENE / "samples.csv", "field": "reference", "crs": "EPSG:32633"}
SCENE_FLAGS = (*BOTH, "--legend", LEGEND, "--tile", 256, *ZONES)
PLACES = ("zone", "image", "row", "col", "across", "grain", "extent")


def flattened(name, value, classes, code=None):
    """An object's keys are statistics, and a list runs parallel to the classes."""
    if isinstance(value, dict):
        for key, own in value.items():
            yield from flattened(name if key == "value" else f"{name}_{key}", own, classes, code)
    elif isinstance(value, list):
        for code, own in zip(classes, value, strict=True):
            yield from flattened(name, own, classes, code)
    else:
        yield (code, name), value


def json_numbers(part, classes):
    """The numbers of a map, or of one of its units or levels."""
    plain = ("coverage", "scored", "units", "used", "min_gini", "left_out")
    groups = [{key: part[key] for key in plain if key in part}]
    if isinstance(part.get("units"), list):
        del groups[0]["units"]
    if isinstance(part.get("pixels"), dict):
        groups.append({"pixels": part["pixels"]})
    if "left_out_errors" in part:
        groups.append({"left_out_error_share": part["left_out_errors"]["share"]})
    for holder in (part, part.get("intervals") or {}):
        groups += [holder.get(key, {}) for key in ("overall", "metrics", "per_class")]
    for key in ("difference", "class_difference"):
        groups.append({f"{name}_difference": own for name, own in part.get(key, {}).items()})
    return {
        key: number
        for group in groups
        for name, value in group.items()
        for key, number in flattened(name, value, classes)
    }


def place_of(part):
    return {key: part[key] for key in PLACES if key in part}


def csv_value(row):
    return float(row["value"]) if row["value"] else None


@pytest.mark.parametrize("job", [job for job in COMMANDS if job != "change"])
def test_the_csv_has_each_number_of_the_json_once(job):
    expected = {}
    for entry in json_of(job)["maps"]:
        names = dict(zip(entry["classes"], entry["names"], strict=True))
        for part in entry.get("units") or entry.get("levels") or [entry]:
            place = place_of(part)
            for (code, metric), value in json_numbers(part, entry["classes"]).items():
                label = ("", "") if code is None else (code, names[code])
                expected[tuple(map(str, (entry["name"], *place.values(), *label, metric)))] = value
    rows = csv_of(job)
    assert list(rows[0]) == ["map", *place, "class", "name", "metric", "value"]
    assert {tuple(row.values())[:-1]: csv_value(row) for row in rows} == expected
    assert len(rows) == len(expected)


def test_the_csv_of_change_has_each_number_of_the_json_once():
    (step,) = json_of("change")["transitions"]
    codes, expected = step["classes"], {}
    for unit in step["units"]:
        for (code, metric), value in json_numbers(unit, codes).items():
            expected[unit["zone"], str(code or ""), "", metric] = value
        for metric in ("pixels", "area_ha"):
            cells = zip(product(codes, codes), np.ravel(unit[metric]), strict=True)
            expected |= {(unit["zone"], str(a), str(b), metric): n for (a, b), n in cells}
    rows = csv_of("change")
    assert list(rows[0]) == "from to zone class name to_class to_name metric value".split()
    assert {(row["from"], row["to"]) for row in rows} == {("reference", "smooth")}
    assert {(r["zone"], r["class"], r["to_class"], r["metric"]): csv_value(r) for r in rows} == (
        expected
    )
    assert len(rows) == len(expected)


def defined(value):
    """JSON has null where xarray has NaN."""
    return None if isinstance(value, float) and np.isnan(value) else value


def xarray_numbers(dataset):
    """The numbers of the variables that are along nothing but classes and statistics."""
    found = {}
    for name, variable in dataset.data_vars.items():
        if not set(variable.dims) <= {"label", "statistic", "difference_statistic"}:
            continue
        labels = [variable[dim].values.tolist() for dim in variable.dims]
        for keys, value in zip(product(*labels), variable.values.ravel().tolist(), strict=True):
            at = dict(zip(variable.dims, keys, strict=True))
            statistic = at.get("statistic") or at.get("difference_statistic") or "value"
            full_name = name if statistic == "value" else f"{name}_{statistic}"
            found[at.get("label"), full_name] = defined(value)
    return found


def assert_same_numbers(dataset, numbers, only_json="", only_xarray=""):
    """Every number must be in both, unless its name starts with one of the words given."""
    found = xarray_numbers(dataset)

    def without(numbers, words):
        starts = tuple(words.split())
        return {key: value for key, value in numbers.items() if not key[1].startswith(starts)}

    assert without(found, only_xarray) == nearly(without(numbers, only_json))


def assert_layout(dataset, layouts, coordinates):
    """Each variable has the dimensions of one of the examples, and in that order."""
    assert {name: " ".join(dataset[name].dims) for name in layouts} == layouts
    assert {" ".join(own.dims) for own in dataset.data_vars.values()} == set(layouts.values())
    assert set(dataset.coords) == set(coordinates.split())
    assert {dim for dim in dataset.dims if dim in dataset.coords} <= set(dataset.xindexes)


def assert_settings(dataset, document, names):
    assert {name: dataset.attrs[name] for name in names.split()} == {
        name: document[name] for name in names.split()
    }


def assert_classes(dataset, entry):
    assert dataset["label"].values.tolist() == entry["classes"]
    assert dataset["name"].values.tolist() == entry["names"]


def whole_of(dataset):
    names = {name: name.removesuffix("_whole") for name in dataset if name.endswith("_whole")}
    return dataset[list(names)].rename(names)


def zone_of(dataset, zone):
    return dataset[[name for name in dataset if "zone" in dataset[name].dims]].sel(zone=zone)


@cache
def scores():
    return segeval.count_scores(reference=PAIR[2], scores=SCORES[1], positive=5, tile=256)


@cache
def scene():
    return segeval.count(
        reference=PAIR[2], predicted=MAPS, legend=LEGEND, tile=256, grains=[1, 2], **BY_NAME
    )


@cache
def masks():
    return segeval.count(reference=FOLDERS[2], predicted=FOLDERS[0], legend=FOLDERS[4], tile=64)


def test_the_matrix_pooled_metrics_and_intervals():
    counts, document = scene(), run_json("evaluate", *SCENE_FLAGS, "--block", 256)
    matrix, metrics = counts.matrix(), segeval.metrics(counts)
    intervals = segeval.intervals(counts, block=256)
    assert_layout(
        matrix.to_dataset(),
        {"count": "map grain reference predicted"},
        "map grain reference reference_name predicted predicted_name",
    )
    coordinates = "map grain label name colour"
    assert_layout(metrics, {"mice": "map grain", "iou": "map grain label"}, coordinates)
    layouts = {"mice": "map grain statistic", "iou": "map grain statistic label"}
    layouts |= {"mice_thin": "map grain", "iou_thin": "map grain label"}
    assert_layout(intervals, layouts, f"{coordinates} statistic")
    assert {matrix.dtype, metrics["scored"].dtype} == {np.dtype("int64")}
    assert intervals["iou_thin"].dtype == bool
    assert_settings(metrics, document, "notes weight")
    for entry in document["maps"]:
        own = {"map": entry["name"], "grain": 1}
        assert matrix.sel(own).values.tolist() == entry["matrix"]["counts"]
        assert metrics["scored"].sel(own) == entry["pixels"]["scored"]
        assert_classes(metrics, entry)
        assert_settings(intervals, entry["intervals"], "confidence block blocks interval")
        both = intervals.merge(metrics.drop_vars(set(intervals) & set(metrics)), compat="equals")
        numbers = json_numbers(entry, entry["classes"])
        assert_same_numbers(both.sel(own), numbers, "coverage pixels_", "scored")
        assert xarray_numbers(metrics.drop_vars("scored").sel(own)).items() <= numbers.items()


def test_metrics_by_zone():
    metrics = segeval.metrics(scene(), "zone")
    layouts = {"mice": "map grain zone", "iou": "map grain zone label"}
    assert_layout(metrics, layouts, "map grain zone label name colour")
    for entry in run_json("evaluate", *SCENE_FLAGS, "--by", "zone")["maps"]:
        assert metrics["zone"].values.tolist() == [unit["zone"] for unit in entry["units"]]
        for unit in entry["units"]:
            own = metrics.sel(map=entry["name"], grain=1, zone=unit["zone"])
            assert_same_numbers(own, json_numbers(unit | {"intervals": None}, entry["classes"]))


def test_metrics_of_a_scenes_tiles_by_area_with_scores():
    counts = segeval.count(reference=PAIR[2], predicted=PAIR[0], tile=256).with_scores(scores())
    metrics = segeval.metrics(counts, "tile", weight="area")
    layouts = {"mice": "y x", "mean_auprc": "y x", "iou": "y x label", "auprc": "y x label"}
    assert_layout(metrics, layouts, "y x row col spatial_ref label name colour")
    assert np.diff(metrics["x"]).tolist() == [2560] * 3
    assert np.diff(metrics["y"]).tolist() == [-2560] * 2
    assert "32633" in metrics["spatial_ref"].attrs["crs_wkt"]
    flags = "--by", "tile", "--tile", 256, "--weight", "area"
    document = run_json("evaluate", *PAIR, *SCORES, *flags)
    assert_settings(metrics, document, "notes weight")
    (entry,) = document["maps"]
    for unit in entry["units"]:
        own = metrics.isel(y=unit["row"], x=unit["col"])
        assert (own["row"], own["col"]) == (unit["row"], unit["col"])
        assert_same_numbers(own, json_numbers(unit, entry["classes"]))


@pytest.mark.parametrize(("by", "coordinates"), [("image", "image"), ("tile", "image row col y x")])
def test_metrics_of_a_folder(by, coordinates):
    metrics = segeval.metrics(masks(), by)
    (entry,) = run_json("evaluate", *FOLDERS, "--by", by, "--tile", 64)["maps"]
    if by == "image":
        over_images = entry["overall"]["mean_iou_over_images"]
        assert metrics["mean_iou_over_images"].item() == nearly(over_images)
        metrics = metrics.drop_vars("mean_iou_over_images")
    assert_layout(metrics, {"mice": by, "iou": f"{by} label"}, f"{coordinates} label name colour")
    assert metrics.sizes[by] == len(entry["units"])
    for position, unit in enumerate(entry["units"]):
        own = metrics.isel({by: position})
        assert {key: own[key].item() for key in place_of(unit)} == place_of(unit)
        assert_same_numbers(own, json_numbers(unit, entry["classes"]))
    unclassified = masks().unclassified()
    assert_layout(
        unclassified.to_dataset(), {"unclassified": "reference"}, "reference reference_name"
    )
    assert unclassified.values.tolist() == entry["matrix"]["unclassified"]


def test_compare():
    differences = segeval.compare(scene(), block=256)
    layouts = {"mice": "grain map statistic", "iou": "grain map statistic label"}
    layouts |= {"mice_thin": "grain map", "iou_thin": "grain map label"}
    layouts |= {"block_difference": "grain map block"}
    assert_layout(differences, layouts, "grain map statistic block label name colour")
    document = run_json("compare", *SCENE_FLAGS, "--block", 256)
    settings = "notes baseline weight confidence block blocks interval scope"
    assert_settings(differences, document, settings)
    entry = document["maps"][1]
    own = differences.sel(map=entry["name"], grain=1)
    part = {"overall": entry["difference"], "per_class": entry["class_difference"]}
    part["overall"] |= {key: entry["where"][key] for key in ("wins", "losses", "ties")}
    assert_same_numbers(own, json_numbers(part, entry["classes"]))
    assert own["block_difference"].max() == nearly(entry["where"]["largest_wins"][0]["accuracy"])


def test_reproducibility():
    spread = segeval.reproducibility(scene())
    level = "map grain level"
    layouts = {"mice": f"{level} statistic", "iou": f"{level} statistic label", "used": level}
    layouts |= {"left_out": f"{level} reason", "worst_mice": f"{level} rank"}
    coordinates = f"{level} across extent statistic reason rank label name colour"
    assert_layout(spread, layouts | {"min_gini": "map grain"}, coordinates)
    document = run_json("reproducibility", *SCENE_FLAGS, "--grains", "1,2")
    assert_settings(spread, document, "notes weight confidence")
    for entry in document["maps"]:
        assert len(entry["levels"]) == spread.sizes["grain"] * spread.sizes["level"]
        for part in entry["levels"]:
            name = f"tile {part['extent']}" if part["across"] == "tile" else part["across"]
            own = spread.sel(map=entry["name"], grain=part["grain"], level=name)
            left_out = own["left_out"].to_series().to_dict()
            assert left_out == part.pop("left_out")
            assert_same_numbers(own, json_numbers(part, entry["classes"]))
            assert part["worst"]
            for rank, unit in enumerate(part["worst"]):
                worst = {key: defined(own[f"worst_{key}"][rank].item()) for key in unit}
                assert worst == nearly(unit)


def test_precision_and_recall():
    pooled, tiles = (segeval.precision_recall(scores(), by) for by in (None, "tile"))
    layouts = {"mean_auprc": "", "auprc": "label", "precision": "label point"}
    assert_layout(pooled, layouts, "label name colour")
    layouts = {"mean_auprc": "y x", "auprc": "y x label"}
    assert_layout(tiles, layouts, "y x row col spatial_ref label name colour")
    flags = *PAIR[1:], "--positive", 5, "--by", "tile", "--tile", 256
    (entry,) = run_json("curves", SCORES[1], *flags)["maps"]
    assert_same_numbers(pooled, json_numbers(entry, [5]), "pixels_", "scored")
    (curve,) = entry["curves"]
    assert {name: pooled[name].sel(label=5).values.tolist() for name in curve} == nearly(curve)
    for unit in entry["units"]:
        assert_same_numbers(tiles.isel(y=unit["row"], x=unit["col"]), json_numbers(unit, [5]))


def assert_same_estimates(dataset, part, classes):
    assert dataset["margin_factor"].item() == nearly(part["intervals"]["margin_factor"])
    assert dataset["sample_matrix"].values.tolist() == part["matrix"]["counts"]
    assert dataset["matrix_ha"].values.tolist() == nearly(part["matrix"]["area_ha"])
    assert dataset["population_matrix"].values.tolist() == nearly(part["population_matrix"])
    if "difference" not in part:  # the baseline
        dataset = dataset.drop_vars([name for name in dataset if "_difference" in name])
    numbers = json_numbers(part, classes)
    assert_same_numbers(dataset, numbers, "coverage pixels_ scored", "margin_factor present")


def assert_same_sample(dataset, entry):
    assert_classes(dataset, entry)
    assert dataset["present"].values.tolist() == entry["present"]
    assert dataset["points"].to_series().to_dict() == entry["pixels"]
    assert_same_strata(dataset, entry)


def assert_same_strata(dataset, entry):
    for key, name in {"size": "stratum_size", "samples": "stratum_samples"}.items():
        assert dataset[name].to_series().to_dict() == {s["name"]: s[key] for s in entry["strata"]}


def test_estimate():
    estimates = segeval.estimate(predicted=PAIR[0], legend=LEGEND, **POINTS)
    layouts = {"mice": "statistic", "iou": "statistic label", "mice_thin": "", "iou_thin": "label"}
    layouts |= {"matrix_ha": "reference predicted", "stratum_size": "stratum", "points": "reason"}
    coordinates = "statistic reference predicted stratum reason label name colour"
    assert_layout(estimates, layouts, coordinates)
    document = json_of("estimate")
    assert_settings(estimates, document, "notes confidence interval design sampling_unit weight")
    (entry,) = document["maps"]
    assert (estimates.attrs["map"], estimates.attrs["coverage"]) == (entry["name"], 1)
    assert_same_sample(estimates, entry)
    unscored = {f"{name}_unscored_classes": n for name, n in entry["unscored_classes"].items()}
    assert {name: estimates[name].item() for name in unscored} == unscored
    assert_same_estimates(estimates.drop_vars(unscored), entry, entry["classes"])


def test_estimates_of_two_maps_by_zone():
    estimates = segeval.estimate(predicted=MAPS[::-1], legend=LEGEND, **POINTS, **BY_NAME)
    of_a_map = {"mice": "statistic", "iou": "statistic label", "mice_thin": "", "iou_thin": "label"}
    of_a_map |= {"mice_difference": "difference_statistic", "matrix_ha": "reference predicted"}
    of_a_map |= {"iou_difference": "difference_statistic label"}
    layouts = {name: f"zone map {dims}".strip() for name, dims in of_a_map.items()}
    layouts |= {f"{name}_whole": f"map {dims}".strip() for name, dims in of_a_map.items()}
    layouts |= {"margin_factor": "zone", "margin_factor_whole": "", "present": "label"}
    layouts |= {"stratum_size": "stratum", "points": "reason"}
    coordinates = "zone map statistic difference_statistic reference predicted stratum reason"
    assert_layout(estimates, layouts, f"{coordinates} label name colour")
    document = json_of("estimate by zone")
    assert_settings(estimates, document, "notes baseline confidence interval design weight")
    for entry in document["maps"]:
        own = estimates.sel(map=entry["name"])
        assert_same_sample(own, entry)
        assert_same_estimates(whole_of(own), entry, entry["classes"])
        for unit in entry["units"]:
            assert_same_estimates(zone_of(own, unit["zone"]), unit, entry["classes"])


def test_sample():
    plan = segeval.sample(PAIR[0], size=12, min_per_stratum=2)
    layouts = {"size": "", "stratum_size": "stratum", "expected_samples": "label", "x": "id"}
    assert_layout(plan, layouts, "stratum id label name colour")
    document = run_json(
        "sample", PAIR[0], "--size", 12, "--min-per-stratum", 2, "--output", "p.csv"
    )
    assert_settings(plan, document, "notes target design seed confidence")
    (entry,) = document["maps"]
    assert_same_strata(plan, entry)
    assert_same_numbers(plan, json_numbers(entry, entry["classes"]))
    points = np.genfromtxt("p.csv", delimiter=",", names=True, dtype=None, encoding="utf-8-sig")
    for name in ("id", "x", "y", "lon", "lat", "weight"):
        assert plan[name].values == pytest.approx(points[name]), name
    assert plan["point_stratum"].values.tolist() == points["stratum"].tolist()


def test_change():
    changes = segeval.change([PAIR[2], PAIR[0]], **BY_NAME)
    layouts = {"pixels": "step zone before after", "gain_ha": "step zone label"}
    layouts |= {"pixels_whole": "step before after", "gain_ha_whole": "step label"}
    coordinates = "step start end zone before after reason label name colour"
    assert_layout(changes, layouts | {"pixel_account": "step reason"}, coordinates)
    assert changes["pixels"].dtype == changes["net_pixels"].dtype == "int64"
    (step,) = json_of("change")["transitions"]
    assert changes.attrs["dates"] == [step["from"], step["to"]]
    changes = changes.isel(step=0)
    assert [changes["start"], changes["end"]] == [step["from"], step["to"]]
    assert changes["pixel_account"].to_series().to_dict() == step["pixel_account"]
    zones = [(zone_of(changes, unit["zone"]), unit) for unit in step["units"]]
    for own, part in [(whole_of(changes), step), *zones]:
        assert own["pixels"].values.tolist() == part["pixels"]
        assert own["area_ha"].values.tolist() == nearly(part["area_ha"])
        assert_same_numbers(own, json_numbers(part, step["classes"]), "total_ changed_")
