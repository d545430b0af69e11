"""The command on real rasters, against answers computed without segeval."""

import numpy as np
import pytest
import rasterio

import segeval
from tests.helpers import naive_pairs, pairs, run_json


def evaluate(data, expected, name, *options):
    known, folder = expected[name], data / name
    document = run_json(
        "evaluate",
        folder / known["predicted"],
        "--reference",
        folder / known["reference"],
        *options,
    )
    return document["maps"][0], known, document["notes"]


@pytest.mark.parametrize(
    ("name", "options"),
    [("worldcover", []), ("tartu", []), ("vessels", []), ("flood", ["--predicted-recode", "1=0"])],
)
def test_matrices_are_exact(data, expected, name, options):
    entry, known, notes = evaluate(data, expected, name, *options)
    assert (entry["classes"], entry["matrix"]["counts"]) == (known["classes"], known["matrix"])
    assert entry["overall"]["mice"] == pytest.approx(known["mice"], abs=1e-10)
    assert len(notes) == (name == "flood")
    if "reference_area_ha" in known:
        np.testing.assert_allclose(
            entry["per_class"]["reference_area_ha"],
            known["reference_area_ha"],
            rtol=1e-5,
            atol=0.005,
        )


def test_zion_agrees_with_itself_through_a_crosswalk(data, expected):
    recode = ",".join(
        map(
            "=".join,
            (
                (old, str(new))
                for old, new in expected["zion"]["reference_code_to_predicted_code"].items()
            ),
        )
    )
    entry, known, notes = evaluate(data, expected, "zion", "--reference-recode", recode)
    assert (entry["pixels"]["scored"], entry["overall"]["accuracy"], notes) == (
        known["scored"],
        1,
        [],
    )
    assert entry["names"][:2] == ["Water", "Developed"]


def test_sao_miguel_by_municipality(data, expected):
    pytest.importorskip("pyogrio")
    raster, zones = (
        data / "saomiguel" / "clc2018_v2020_20u1.tif",
        data / "saomiguel" / "concelhos.gpkg",
    )
    (entry,) = run_json(
        "evaluate",
        raster,
        "--reference",
        raster,
        "--zones",
        zones,
        "--zone-field",
        "name",
        "--by",
        "zone",
    )["maps"]
    assert {unit["zone"]: unit["scored"] for unit in entry["units"]} == expected["saomiguel"][
        "pixel_centres_per_zone"
    ]
    assert entry["names"][0] == "Continuous urban fabric"


def test_auprc_on_the_vessels(data, expected):
    (entry,) = run_json(
        "curves", data / "vessels" / "score", "--reference", data / "vessels" / "observer1"
    )["maps"]
    assert entry["per_class"]["auprc"] == pytest.approx(
        [expected["vessels"]["average_precision"]], abs=1e-10
    )
    assert entry["per_class"]["baseline"] == pytest.approx(
        [expected["vessels"]["baseline"]], abs=1e-10
    )


def test_tinigua_from_its_stratified_sample(data, expected):
    known, folder = expected["tinigua"], data / "tinigua"
    (entry,) = run_json(
        "estimate",
        folder / "change.tif",
        "--samples",
        folder / "stratified.csv",
        "--field",
        "reference",
        "--crs",
        "EPSG:32618",
    )["maps"]
    assert entry["matrix"]["counts"] == known["sample_matrix"]
    assert [stratum["size"] for stratum in entry["strata"]] == known["strata_pixels"]
    ours = (
        entry["overall"]
        | entry["per_class"]
        | {f"{k}_se": v for k, v in (entry["overall_se"] | entry["per_class_se"]).items()}
    )
    for name in ("accuracy", "accuracy_se", "mice", "mice_se", "precision", "recall", "recall_se"):
        assert ours[name] == pytest.approx(known[name], abs=1e-6), name
    for name in ("area_ha", "area_ha_se"):
        assert ours[name] == pytest.approx(known[name], rel=0.002)


NO_CLASS_MAPS = {
    "all-nodata.tif": "4 bands of uint16",
    "float_nan.tif": "fractions",
    "inverted_lat.tif": "Nothing is left to score",
    "minisblack-1c-16b.tiff": "more than 4,096",
    "sparse.tiff": "Nothing is left to score",
}


def test_each_tiff_layout_is_read_or_refused_for_a_true_reason(data):
    files = sorted((data / "tiff-layouts").glob("*/*.tif*"))
    assert len(files) > len(NO_CLASS_MAPS)
    for file in files:
        if file.name in NO_CLASS_MAPS:
            with pytest.raises(segeval.InputError, match=NO_CLASS_MAPS[file.name]):
                segeval.count(reference=file, predicted=file)
            continue
        with rasterio.open(file) as dataset:
            bands = dataset.read()[:3, dataset.dataset_mask() > 0].astype(np.int64)
        values = bands[0] if (bands == bands[0]).all() else np.array([65536, 256, 1]) @ bands
        assert pairs(segeval.count(reference=file, predicted=file, as_is=True)) == naive_pairs(
            values, values
        ), file.name


def test_the_austrian_capitals_are_half_a_pixel_apart(data):
    area, point = sorted((data / "tiff-layouts" / "georust").glob("*.tif"))
    with pytest.raises(segeval.InputError, match=r"shifted by 0\.5 of a pixel"):
        segeval.count(reference=area, predicted=point, align="none")


@pytest.mark.parametrize(
    ("predicted", "reference", "advice"),
    [
        ("flood/predicted.tif", "flood/reference.tif", "--predicted-recode 1=0 "),
        ("zion/nlcd.tif", "zion/nlcd2011.tif", "--reference-recode 11=1,21=2,22=2,23=2,31=3,41=4"),
        ("vessels/score", "vessels/observer1", "--predicted-threshold 128"),
    ],
)
def test_pairs_whose_headline_would_be_wrong_stop(data, predicted, reference, advice):
    with pytest.raises(segeval.InputError, match=advice):
        segeval.count(reference=data / reference, predicted=data / predicted)


def test_real_nuclei_are_seen_to_be_instances(data):
    with rasterio.open(reference := data / "nuclei" / "mask2d.tif") as file:
        ids = file.read(1)
    with pytest.raises(segeval.InputError, match="--instances"):
        segeval.count(reference=reference, predicted=np.where(ids > 0, ids + 1, 0))


def test_a_nodata_code_that_only_a_legend_lists_gets_no_note(data):
    folder = data / "tinigua"
    points = {"samples": folder / "stratified.csv", "field": "reference", "crs": "EPSG:32618"}
    for legend in (None, folder / "change.qml"):
        result = segeval.estimate(predicted=folder / "change.tif", legend=legend, **points)
        assert not [note for note in result.attrs["notes"] if "nodata" in note]
