"""A fault that is planted in one place is found there, and named."""

import numpy as np
import pytest

import segeval
from tests.helpers import patches, run, run_csv, run_json, spoiled, text, tif

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (160, 160), 3, 4)
GUESS = spoiled(TRUTH, 1, 0.05)
ZONES = np.repeat([1, 2, 3, 4], 40)[:, None].repeat(160, axis=1).astype(np.uint8)
FAULTY = np.where((ZONES == 3) & (TRUTH == 1), 2, GUESS).astype(np.uint8)


def words(*arguments):
    return " ".join(run(*arguments).stdout.split())


def scene(**maps):
    legend = text("legend.csv", "code,name\n0,Bare\n1,Pasture\n2,Arable\n")
    files = [tif(f"{name}.tif", labels) for name, labels in maps.items()]
    return *files[1:], "--reference", files[0], "--legend", legend


def test_the_zone_at_fault_is_named_with_its_confusion(here):
    line = *scene(truth=TRUTH, faulty=FAULTY), "--zones", tif("zones.tif", ZONES)
    said = "for its mix of classes is 3, with MICE"
    assert said in words("reproducibility", *line, "--report", "r.html").partition("across")[0]
    assert said in (here / "r.html").read_text().partition("Headline metrics</h2>")[0]
    *_, zones = run_json("reproducibility", *line)["maps"][0]["levels"]
    assert zones["worst"][0]["largest_confusion"] == "Pasture predicted as Arable"


def test_false_objects_on_empty_ground_are_not_hidden_by_the_spread():
    truth, guess = (np.where(ZONES > 2, 0, own).astype(np.uint8) for own in (TRUTH, GUESS))
    guess[130:140, 20:30] = guess[100:104, 100:104] = 2
    line = "reproducibility", *scene(truth=truth, guess=guess), "--extents", 16
    share = (100 + 16) / (truth != guess).sum()
    assert run_json(*line)["maps"][0]["levels"][0]["left_out_errors"] == {
        "lat": pytest.approx(45.15, abs=0.02),  # where the scene lies
        "lon": pytest.approx(15.01, abs=0.02),
        "share": pytest.approx(share),
        "unit": "row 8, col 1",
        "accuracy": pytest.approx(1 - 100 / 256),
        "largest_confusion": "Bare predicted as Arable",
    }
    assert f"{share:.0%} of the errors of guess lie in tiles that have nearly one class" in words(
        *line
    )
    (row,) = (row for row in run_csv(*line) if row["metric"] == "left_out_error_share")
    counts = segeval.count(reference=truth, predicted=guess, tile=16)
    found = segeval.reproducibility(counts, extents=16)["left_out_error_share"]
    assert [float(row["value"]), found.item()] == pytest.approx([share] * 2)
    *_, coloured = segeval.plot.tile_map(counts, "accuracy", path="map.png").collections
    assert coloured.get_array().min() == pytest.approx(1 - 100 / 256)


def test_the_steadier_of_two_maps_is_named_first():
    shown = words("reproducibility", *scene(truth=TRUTH, faulty=FAULTY, even=GUESS))
    assert shown.startswith("2 maps, side by side")
    assert "is least for even" in shown.partition("What the numbers say")[0]
