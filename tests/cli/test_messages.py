"""Messages name the true cause, and an option that exists."""

import numpy as np
import pytest
from rasterio.transform import Affine

import segeval
from tests.helpers import SCENE, UTM, patches, png, refusal, run, run_json, text, tif

pytestmark = pytest.mark.usefixtures("here")
TRUTH = patches(0, (40, 60))


def test_a_sound_file_of_another_kind_is_not_called_damaged():
    reference = tif("r.tif", TRUTH)
    np.save("p.npy", TRUTH)

    segeval.save(segeval.count(reference=TRUTH, predicted=TRUTH), "run.nc")
    kinds = {
        text("p.pkl", "x"): "pickle",
        text("p.7z", "x"): "archive",
        text("p.csv", "class,name\n1,a\n"): "table",
        "run.nc": "saved run",
    }
    for name, kind in kinds.items():
        for pair in ((name, reference), (reference, name)):
            message = refusal("evaluate", pair[0], "--reference", pair[1])
            assert kind in message
            assert "damaged" not in message
    for name, kind in {"p.npy": "NumPy", "run.nc": "not a table", reference: "raster"}.items():
        assert kind in refusal("matrix", name, "--rows", "reference")
    assert "--reference" in run("evaluate", "r.tif", code=2).stderr


def test_a_kml_is_polygons():
    ring = "<LinearRing><coordinates>14,44 16,44 16,46 14,46 14,44</coordinates></LinearRing>"
    mark = f"<name>all</name><Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon>"
    zones = text("z.kml", f"<kml><Document><Placemark>{mark}</Placemark></Document></kml>")
    options = "--zones", zones, "--zone-field", "Name", "--by", "zone"
    document = run_json("evaluate", tif("r.tif", TRUTH), "--reference", "r.tif", *options)
    assert document["maps"][0]["units"][0]["scored"] == TRUTH.size


def test_inspect_does_not_blame_a_map_for_its_legend():
    document = run_json("inspect", tif("r.tif", TRUTH), "--legend", "worldcover")
    assert "not_a_class_map" not in document["maps"][0]["facts"]
    assert "--legend" in document["notes"][0]
    scores = run_json("inspect", tif("s.tif", TRUTH / 7))
    assert "not_a_class_map" in scores["maps"][0]["facts"]


def test_advice_names_the_option_of_the_side_at_fault():
    samples = text("s.csv", "x,y,truth\n1,1,1\n2,2,1\n")
    options = "--samples", samples, "--field", "truth", "--legend", "worldcover"
    assert "--predicted-recode" in refusal("estimate", png("p.png", TRUTH), *options)
    one_hot = tif("r.tif", np.arange(5)[:, None, None] == TRUTH, np.uint8)
    assert "--reference-band" in refusal("evaluate", "p.png", "--reference", one_hot)


def test_nine_tiles_say_why_they_have_no_intervals():
    for number in range(9):
        tif(
            f"tiles/{number}.tif",
            TRUTH,
            transform=UTM["transform"] * Affine.translation(60 * number, 0),
        )
        png(f"masks/{number}.png", TRUTH)
    for folder in ("tiles", "masks"):
        arguments = "evaluate", folder, "--reference", folder
        assert "9 images. --tile N" in run_json(*arguments)["maps"][0]["why_no_intervals"]
        assert "9 images" in " ".join(run(*arguments).output.split())


def test_an_undefined_precision_has_no_standard_error():
    samples = {"truth": [1, 1, 2, 3, 2], "guess": [1, 1, 1, 2, 2]}
    result = segeval.estimate(
        samples=samples, field="truth", predicted_field="guess", strata_sizes=[5, 5, 0]
    )
    assert result.precision.sel(label=3).isnull().all()


def test_a_comparison_says_what_is_adjusted():
    maps = [SCENE / f"{name}.tif" for name in ("smooth", "speckled", "reference")]
    printed = run("compare", *maps, "--reference", maps[-1]).stdout
    assert "allow for the number of maps (Holm), and the intervals do not" in " ".join(
        printed.split()
    )


def test_commas_are_advised_only_for_a_flag_that_takes_a_list():
    line = "evaluate", "p.tif", "--reference", "r.tif"
    assert "commas" in run(*line, "--ignore", 1, "--ignore", 2, code=2).stderr
    assert "commas" in run(*line, "--metrics", "mice", "--metrics", "iou", code=2).stderr
    assert "commas" not in run(*line, "--reference", "s.tif", code=2).stderr


def test_an_unknown_metric_gets_a_guess_or_else_the_whole_list():
    line = "evaluate", "p.tif", "--reference", "r.tif", "--metrics"
    assert "Did you mean kappa?" in refusal(*line, "kapa")
    assert all(f" {name}" in refusal(*line, "zzz") for name in ("allocation", "hd95", "mean_auprc"))
