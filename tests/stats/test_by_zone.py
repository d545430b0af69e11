"""Each zone's matrix, intervals and differences equal those of the zone scored alone."""

import numpy as np
import pytest

import segeval
from tests.helpers import has_note, patches, run, run_json, spoiled, tif

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (128, 160))
ZONES = np.tile(np.arange(160, dtype=np.uint8) // 70, (128, 1))
ZONES[8:, 140:] = 1


@pytest.fixture
def inputs():
    maps = [tif(f"{name}.tif", spoiled(TRUTH, n, 0.2 + n / 100)) for n, name in enumerate("abc")]
    return {"reference": tif("r.tif", TRUTH), "predicted": maps, "tile": 16}


@pytest.mark.parametrize("zone", [0, 1])
def test_a_zone_equals_its_own_count(inputs, zone):
    zoned = segeval.count(**inputs, zones=tif("z.tif", ZONES))
    alone = segeval.count(**inputs, mask=tif("m.tif", zone == ZONES, "u1"))
    assert (zoned.matrix("zone").sel(zone=zone) == alone.matrix()).all()
    for analysis in (segeval.intervals, segeval.compare):
        found, expected = analysis(zoned, by="zone").sel(zone=zone), analysis(alone)
        for name in ("mice", "iou"):
            assert found[name].values == pytest.approx(expected[name].values, nan_ok=True)


def test_a_zone_of_few_blocks_has_values_only(inputs):
    counts = segeval.count(**inputs, zones=tif("z.tif", ZONES))
    result = segeval.intervals(counts, by="zone")
    value, *others = result["accuracy"].sel(map="a", zone=2).values
    assert value == (spoiled(TRUTH, 0) == TRUTH)[ZONES == 2].mean()
    assert np.isnan(others).all()
    assert has_note(result, "which need 10 blocks each: 2")


def test_the_json_of_zones_has_matrices_intervals_and_differences(inputs):
    line = "a.tif", "b.tif", "--reference", "r.tif", "--tile", 16
    tif("m.tif", ZONES == 0, "u1")
    for verb in ("evaluate", "compare"):
        alone = run_json(verb, *line, "--mask", "m.tif")["maps"][1]
        first, _, small = run_json(verb, *line, "--zones", tif("z.tif", ZONES), "--by", "zone")[
            "maps"
        ][1]["units"]
        assert first["matrix"]["counts"] == alone["matrix"]["counts"]
        assert np.array(first["matrix"]["area_ha"]) == pytest.approx(
            np.array(first["matrix"]["counts"]) / 100, rel=1e-3
        )
        assert small["intervals"] is None
        ours, theirs = (
            own["difference"] if verb == "compare" else own["intervals"]["overall"]
            for own in (first, alone)
        )
        assert ours["mice"] == pytest.approx(theirs["mice"])


def test_tiles_get_their_plain_differences(inputs):
    line = "compare", "a.tif", "b.tif", "--reference", "r.tif", "--tile", 64, "--by", "tile"
    base, other = (entry["units"][4] for entry in run_json(*line)["maps"])
    gap = other["per_class"]["iou"][2] - base["per_class"]["iou"][2]
    assert other["class_difference"]["iou"][2] == {"value": pytest.approx(gap)}
    assert (
        f"{other['difference']['mice']['value']:+.4f}" in run(*line).stdout.split("row 1, col 1")[1]
    )


@pytest.mark.parametrize("verb", ["evaluate", "compare"])
def test_no_digit_depends_on_how_many_maps_or_zones_are_taken_at_once(inputs, monkeypatch, verb):
    zones = "--zones", tif("z.tif", ZONES), "--by", "zone"
    line = verb, *inputs["predicted"], "--reference", "r.tif", "--tile", 16, *zones
    together = run_json(*line)
    monkeypatch.setattr("segeval.stats.jackknife.intervals._MOST_STACKED", 1)
    assert run_json(*line) == together
