"""Change between dates, its map, and estimates from a sample of that map."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine

import segeval
from segeval import InputError, change
from tests.helpers import TILED, has_note, patches, refusal, run, run_csv, run_json, spoiled, tif

pytestmark = pytest.mark.usefixtures("here", "small_windows")

FIRST = patches(0, (70, 90), 3)
DATES = [FIRST, spoiled(FIRST, 1), spoiled(spoiled(FIRST, 1), 2)]
DEGREES = {"crs": "EPSG:4326", "transform": Affine(0.25, 0, 0, 0, -0.25, 70)}
NAMES = {0: "Forest", 1: "Open to closed", 2: "Water"}


def files(dates=DATES, **profile):
    return [tif(f"{2013 + n}.tif", own, **DEGREES | TILED | profile) for n, own in enumerate(dates)]


def naive(before, after, kept=True):
    kept = np.broadcast_to(kept, before.shape)
    return np.bincount(3 * before[kept] + after[kept], minlength=9).reshape(3, 3)


def test_a_series_has_each_step_and_then_first_to_last():
    steps = run_json("change", *files())["transitions"]
    pairs = [(0, 1), (1, 2), (0, 2)]
    assert [(int(s["from"]) - 2013, int(s["to"]) - 2013) for s in steps] == pairs
    assert [s["pixels"] for s in steps] == [naive(DATES[i], DATES[j]).tolist() for i, j in pairs]
    assert len(run_json("change", *files()[:2])["transitions"]) == 1


def test_the_components_by_hand():
    result = change({"then": [[1, 1, 1, 2, 2, 3]], "now": [[1, 2, 2, 1, 2, 2]]}).squeeze("step")
    found = [result[f"{name}_pixels"].values.tolist() for name in ("gain", "loss", "net", "swap")]
    assert found == [[1, 3, 0], [2, 1, 1], [-1, 2, -1], [2, 2, 0]]
    assert "area_ha" not in result


def test_hectares_are_those_of_evaluate_and_gains_equal_losses():
    first, _, last = paths = files()
    result = change(paths).sel(step="2013 to 2015")
    counts = segeval.count(reference=first, predicted=last)
    areas = segeval.metrics(counts)
    assert result["before_ha"].values == pytest.approx(areas["reference_area_ha"].values, rel=1e-12)
    assert result["after_ha"].values == pytest.approx(areas["predicted_area_ha"].values, rel=1e-12)
    assert result["area_ha"].values == pytest.approx(counts.matrix(weight="area").values, rel=1e-12)
    assert result["gain_ha"].sum() == pytest.approx(result["loss_ha"].sum().item(), rel=1e-12)
    assert result["net_ha"].values == pytest.approx(
        (result["after_ha"] - result["before_ha"]).values
    )


def test_each_step_counts_the_pixels_of_the_mask_that_both_its_dates_have():
    holes = [patches(seed, FIRST.shape, 6) == 0 for seed in (3, 4, 5, 6)]
    dates = [
        np.where(hole, 9 - (n == 1), own)
        for n, (own, hole) in enumerate(zip(DATES, holes, strict=False))
    ]
    mask, zones = tif("m.tif", ~holes[3], "u1", **DEGREES), patches(7, FIRST.shape, 2, side=30)
    result = change(
        files(np.array(dates, "u1"), nodata=9),
        ignore=8,
        mask=mask,
        zones=tif("z.tif", zones, **DEGREES),
    )
    for step, (i, j) in enumerate([(0, 1), (1, 2), (0, 2)]):
        kept = ~(holes[i] | holes[j] | holes[3])
        assert (result["pixels_whole"][step] == naive(DATES[i], DATES[j], kept)).all()
        assert (
            result["pixels"][step].sel(zone=1) == naive(DATES[i], DATES[j], kept & (zones == 1))
        ).all()
        total, *parts = result["pixel_account"][step].values
        assert (total, parts[:2]) == (sum(parts), [kept.sum(), holes[3].sum()])


def test_a_stack_gives_what_its_bands_do_as_files():
    stack, apart = tif("stack.tif", np.array(DATES), **DEGREES), change(files())["area_ha"].values
    assert change(stack, bands="all")["area_ha"].values == pytest.approx(apart)
    assert (change(np.array(DATES), bands="all")["pixels"][2] == naive(FIRST, DATES[2])).all()
    (step,) = run_json("change", stack, "--bands", "3,1")["transitions"]
    assert (step["from"], step["pixels"]) == ("band 3", naive(DATES[2], FIRST).tolist())
    assert change(stack)["area_ha"].values == pytest.approx(apart)
    assert "band" in refusal("change", stack, "--bands", "1,4")


def test_a_date_in_other_codes_stops_for_its_own_recoding():
    first, second = files([FIRST, DATES[1] + 10])
    assert "--for 2014 recode=10=0,11=1,12=2" in refusal("change", first, second)
    (step,) = run_json("change", first, second, "--for", "2014", "recode=10=0,11=1,12=2")[
        "transitions"
    ]
    assert step["pixels"] == naive(*DATES[:2]).tolist()


def test_the_csv_has_every_transition():
    rows = run_csv("change", *files()[:2])
    cells = {(r["class"], r["to_class"]): r["value"] for r in rows if r["metric"] == "pixels"}
    assert int(cells["0", "2"]) == naive(*DATES[:2])[0, 2]
    assert len(cells) == 9


@pytest.mark.parametrize("classes", [3, 20])
def test_the_change_map_has_a_code_and_a_name_for_each_transition(classes):
    before, after = (10 * patches(seed, (300, 280), classes) for seed in (0, 1))
    before[:, :270][:260] = 255
    change(
        files([before, after], nodata=255, transform=Affine.scale(0.01, -0.01)), change_map="c.tif"
    )
    with rasterio.open("c.tif") as raster:
        codes = raster.read(1, masked=True)
    assert (codes.mask == (before == 255)).all()
    assert (codes == classes * (before // 10).astype(int) + after // 10).all()
    assert (
        segeval.sample("c.tif", size=2 * classes**2, min_per_stratum=2)["name"].sel(
            label=classes + 2
        )
        == "10 to 20"
    )


def test_a_sample_of_the_change_map_gives_gain_loss_and_net_change():
    change(
        files(DATES[:2], crs="EPSG:32633", transform=Affine.scale(100, -100)),
        legend=NAMES,
        change_map="c.tif",
    )
    points = segeval.sample("c.tif", size=400, min_per_stratum=20)
    at = (-points["y"].values // 100).astype(int), (points["x"].values // 100).astype(int)
    before, after = FIRST[at], DATES[2][at]
    points["reference"] = (
        "id",
        [f"{NAMES[i]} to {NAMES[j]}" for i, j in zip(before, after, strict=True)],
    )
    result = segeval.estimate(samples=points, predicted="c.tif", field="reference")

    stratum, hectare = (
        points["point_stratum"].values,
        points["mapped_area_ha"].sum().item() / FIRST.size,
    )
    weights, mapped, true = points["weight"].values, stratum % 4 != 0, before != after

    def total(y):
        z = weights * hectare * y
        return z.sum(), np.sqrt(
            sum((stratum == h).sum() * z[stratum == h].var(ddof=1) for h in range(9))
        )

    forest = result.sel(cover="Forest")
    assert forest["net_ha"].values[:2] == pytest.approx(
        total(1.0 * (after == 0) - (before == 0)), rel=1e-3
    )
    assert forest["loss_ha"].values[:2] == pytest.approx(total(true & (before == 0)), rel=1e-3)
    assert result["change_area_ha"].values[:2] == pytest.approx(total(true), rel=1e-3)
    assert result["change_recall"][0] == pytest.approx(weights @ (mapped & true) / (weights @ true))
    assert result["change_precision"][0] == pytest.approx(
        weights @ (mapped & true) / (weights @ mapped)
    )


def test_dates_that_share_no_pixel_are_refused():
    with pytest.raises(InputError, match="No pixel has a class at both dates"):
        change(files(np.array([[[1, 9]], [[9, 1]]], "u1"), nodata=9))


def labelled_change():
    change(files(DATES[:2]), legend=NAMES, change_map="c.tif")
    points = segeval.sample("c.tif", size=200, min_per_stratum=10)
    at = tuple(np.array(rasterio.transform.rowcol(DEGREES["transform"], points["x"], points["y"])))
    names = np.array(list(NAMES.values()))
    labels = {
        "code": 3 * FIRST[at] + DATES[2][at],
        "then": names[FIRST[at]],
        "now": names[DATES[2][at]],
    }
    return points.assign({name: ("id", own) for name, own in labels.items()})


def test_labels_at_two_dates_equal_the_codes_of_their_transitions():
    given = {"samples": labelled_change(), "predicted": "c.tif"}
    by_dates = segeval.estimate(**given, before_field="then", field="now")
    assert by_dates["net_ha"].equals(segeval.estimate(**given, field="code")["net_ha"])
    with pytest.raises(InputError, match="one of Forest, Open to closed, Water"):
        segeval.estimate(**given, before_field="code", field="now")


@pytest.mark.parametrize("label", [9, 99, -1, "2 to 99"])
def test_a_label_that_is_no_transition_is_refused(label):
    points = labelled_change()
    points["code"] = (
        points["code"]
        .astype(object)
        .where(points["id"] != (seventh := points["id"][6].item()), label)
    )
    with pytest.raises(InputError, match=f"from 0 to 8, and point id {seventh}"):
        segeval.estimate(samples=points, predicted="c.tif", field="code")


def test_a_change_map_keeps_its_own_names_and_codes():
    points = labelled_change()
    assert "Drop --legend" in refusal("sample", "c.tif", "--legend", "dynamic-world")
    change(files([FIRST + 1, DATES[1] + 1]), legend=dict(enumerate("abcd")), change_map="other.tif")
    assert has_note(
        segeval.estimate(samples=points, predicted="other.tif", field="code"), "labels are codes"
    )


def test_a_continents_hectares_are_never_cut():
    line = "change", *files(transform=Affine(2, 0, -90, 0, -2, 70))[:2]
    shown, (step,) = run(*line).stdout, run_json(*line)["transitions"]
    assert f"{step['per_class']['swap_ha'][0]:,.0f}" in shown
    assert "…" not in shown


def test_a_sample_of_change_asks_for_a_label_at_each_date():
    points = labelled_change()
    shown = run("sample", "c.tif", "--min-per-stratum", 10, "--output", "p.csv").stdout
    assert "--before-field before --field reference" in " ".join(shown.split())
    assert ",before,reference," in Path("p.csv").read_text()
    with pytest.raises(InputError, match=r"has 'Forest'.* with --before-field"):
        segeval.estimate(samples=points, predicted="c.tif", field="now")
