"""Regions, plots, given weights, second labels and paired maps."""

import numpy as np
import pytest
import shapely
import xarray as xr
from scipy import stats

from segeval import InputError, count, estimate, intervals, report
from tests.helpers import UTM, has_note, patches, run_json, spoiled, text, tif, vector

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (60, 80), 3, side=10)
A, B = spoiled(TRUTH, 1, 0.3), spoiled(TRUTH, 2, 0.2)
ZONES = np.tile(np.arange(80, dtype=np.uint8) // 30, (60, 1))
_RANDOM = np.random.default_rng(0)
AT = np.unravel_index(
    np.concatenate(
        [
            _RANDOM.choice(np.flatnonzero(k == A), n, replace=False)
            for k, n in enumerate((40, 70, 50))
        ]
    ),
    A.shape,
)
SIZES = np.bincount(A.ravel())
WEIGHTS = (SIZES / np.bincount(A[AT]))[A[AT]]


def points(at=AT, **more):
    x, y = UTM["transform"] * (at[1] + 0.5, at[0] + 0.5)
    return {"x": x, "y": y, "truth": TRUTH[at], **more}


def estimated(samples=None, **options):
    given = {"predicted": tif("a.tif", A), "field": "truth", "crs": UTM["crs"]}
    return estimate(samples=samples or points(), **given | options)


def total_se(z, strata=A[AT]):
    """The textbook's standard error of a stratified total of weighted values."""
    return np.sqrt(sum(len(own := z[strata == h]) * own.var(ddof=1) for h in np.unique(strata)))


def ratio(y, x, weights=WEIGHTS):
    """A ratio, and each point's weighted influence on it."""
    value = weights @ y / (weights @ x)
    return value, weights * (y - value * x) / (weights @ x)


def test_the_domain_mean_of_r_survey():
    """Its data set `fpc`, for x > 4. Each unit is a plot that is right at x in ten."""
    x, stratum = np.array([2.8, 4.1, 6.8, 6.8, 9.2, 3.7, 6.6, 4.2]), [1] * 5 + [2] * 3
    weight = np.array([3] * 5 + [4] * 3)
    units = {"plot": range(8), "stratum": stratum, "zone": x > 4}
    samples = {name: np.tile(column, 2) for name, column in units.items()}
    samples |= {"map": [1] * 16, "truth": [1] * 8 + [2] * 8, "w": [*weight * x, *weight * (10 - x)]}
    fields = {
        "strata_field": "stratum",
        "cluster_field": "plot",
        "weight_field": "w",
        "zone_field": "zone",
    }
    samples["zone"] = np.where(samples["zone"], "high", "low")
    result = estimate(samples=samples, field="truth", predicted_field="map", **fields)
    assert 10 * result["accuracy"].sel(zone="high").values[:2] == pytest.approx([6.195, 0.7555129])


def test_the_cluster_mean_of_r_survey():
    """Its data set `apiclus1`: the schools and the sum of api00 in 15 of 757 districts."""
    schools = np.array([13, 34, 4, 13, 16, 2, 1, 4, 12, 21, 9, 11, 37, 2, 4])
    sums = np.array(
        [9372, 22508, 2077, 8593, 11369, 1116, 551, 1888, 9111, 13761, 6386, 7359, 20394, 905, 2493]
    )
    samples = {"plot": [*range(15)] * 2, "map": [1] * 30, "truth": [1] * 15 + [2] * 15}
    result = estimate(
        samples=samples | {"w": [*sums, *1000 * schools - sums]},
        field="truth",
        predicted_field="map",
        cluster_field="plot",
        weight_field="w",
        design="simple",
        strata_sizes=[757],
        fpc=True,
    )
    assert 1000 * result["accuracy"].values[:2] == pytest.approx([644.17, 23.542], abs=1e-3)


@pytest.mark.parametrize("zone", range(3))
def test_a_region_keeps_the_other_points_as_zeros(zone):
    result = estimated(zones=tif("z.tif", ZONES), by="zone")
    own, inside, truth, guess = result.sel(zone=zone), 1.0 * (ZONES[AT] == zone), TRUTH[AT], A[AT]
    for found, y, x in (
        (own["accuracy"], truth == guess, 1),
        (own["recall"][:, 1], (truth == 1) & (guess == 1), truth == 1),
        (own["precision"][:, 2], (truth == 2) & (guess == 2), guess == 2),
    ):
        value, z = ratio(y * inside, x * inside)
        assert found.values[:2] == pytest.approx([value, total_se(z)])
    area = WEIGHTS * inside * (truth == 0)
    assert own["area"].values[:2, 0] == pytest.approx([area.sum(), total_se(area)])

    shares = np.bincount(truth, WEIGHTS * inside) / (WEIGHTS @ inside)
    gini = 1 - shares @ shares
    mice = 1 - ratio((truth != guess) * inside, inside)[0] / gini
    _, z = ratio(((truth == guess) - 2 * (1 - mice) * shares[truth]) / gini * inside, inside)
    assert own["mice"].values[:2] == pytest.approx([mice, total_se(z)])
    assert own["mapped_area_ha"].values == pytest.approx(
        np.bincount(A[zone == ZONES]) / 100, rel=1e-3
    )
    assert result["accuracy_whole"].values == pytest.approx(estimated()["accuracy"].values)


@pytest.mark.parametrize("interval", [None, "wald"])
def test_zones_estimated_at_once_equal_zones_estimated_in_turn(interval):
    """Two maps go zone by zone. Small zones lack classes, strata and points."""
    options = {"zones": tif("z.tif", patches(3, A.shape, 40, 6)), "strata": tif("a.tif", A)}
    options |= {"interval": interval} if interval else {}
    at_once = estimated(**options)
    in_turn = estimated(predicted=["a.tif", tif("b.tif", B)], **options).isel(map=0)
    for name, own in at_once.data_vars.items():
        np.testing.assert_allclose(own, in_turn[name], atol=1e-7, rtol=1e-7, err_msg=name)


def test_a_zone_that_is_everything_equals_the_whole():
    result = estimated(zones=tif("z.tif", np.ones_like(A))).sel(zone=1)
    for name in ("mice", "mean_iou", "recall", "area_ha"):
        assert result[name].values == pytest.approx(result[f"{name}_whole"].values)


def test_zones_and_strata_with_no_point_are_named():
    zones = np.zeros_like(A)
    row, col = AT[0][0], AT[1][0]
    zones[row, col], spare = 1, np.ones(A.shape, bool)
    spare[AT] = False
    (
        zones[tuple(np.argwhere(spare & (A == 1))[0])],
        zones[tuple(np.argwhere(spare & (A == 2))[0])],
    ) = 1, 2
    result = estimated(zones=tif("z.tif", zones))
    assert has_note(result, "No point lies in 2")
    assert has_note(result, "no point in some strata that lie in them", "1 (1)")
    assert np.isnan(result["area_ha"].sel(zone=2)).all()


def test_copies_in_a_plot_add_no_precision():
    copies = {
        name: np.repeat(column, 25) for name, column in points(plot_id=np.arange(160)).items()
    }
    alone, plots = estimated(), estimated(copies, cluster_field="plot_id")
    naive = estimated(copies, as_is=True)
    for name in ("mice", "mean_iou", "recall_ice", "area_ha"):
        assert plots[name].values[:2] == pytest.approx(alone[name].values[:2])
        widths = (np.diff(own[name].values[2:], axis=0) for own in (plots, alone))
        assert np.divide(*widths) == pytest.approx(1.1, abs=0.15)
    assert naive["accuracy"][1] == pytest.approx(alone["accuracy"][1].item() / 5, rel=0.02)
    assert has_note(naive, "--cluster-field plot_id")
    assert plots["stratum_samples"].equals(alone["stratum_samples"])


def test_chips_pool_their_totals_and_a_partial_one_weighs_less():
    chip = np.repeat(np.arange(12), [30, 30, 12, 30, 30, 30, 30, 5, 30, 30, 30, 30])
    truth, guess, stratum = (
        TRUTH.ravel()[::15][: len(chip)],
        A.ravel()[::15][: len(chip)],
        chip // 6,
    )
    result = estimate(
        samples={"chip": chip, "h": stratum, "truth": truth, "map": guess},
        field="truth",
        predicted_field="map",
        cluster_field="chip",
        strata_field="h",
        strata_sizes=[100, 40],
        interval="wald",
    )
    weights, of_chip = np.repeat([100 / 6, 40 / 6], 6), np.repeat([0, 1], 6)
    value, z = ratio(np.bincount(chip, truth == guess), np.bincount(chip), weights)
    reach = stats.t.ppf(0.975, 12 - 2) * total_se(z, of_chip)
    assert result["accuracy"].values == pytest.approx(
        [value, total_se(z, of_chip), value - reach, value + reach]
    )
    value, z = ratio(
        np.bincount(chip, (truth == 1) & (guess == 1)), np.bincount(chip, truth == 1), weights
    )
    assert result["recall"].values[:2, 1] == pytest.approx([value, total_se(z, of_chip)])


@pytest.mark.parametrize("design", ["simple", "stratified"])
def test_a_polygon_is_a_plot_of_its_pixels_in_the_stratum_of_its_centre(design):
    rows, cols = (axis.ravel() for axis in np.mgrid[3:60:10, 3:80:10])
    x, y = UTM["transform"] * (cols, rows)
    file = vector(
        "plots.gpkg",
        shapely.box(x - 10, y - 20, x + 20, y + 10),
        UTM["crs"],
        truth=TRUTH[rows, cols],
    )
    result = estimated(file, crs=None, design=design)
    hits = np.array(
        [
            (A[r - 1 : r + 2, c - 1 : c + 2] == TRUTH[r, c]).sum()
            for r, c in zip(rows, cols, strict=True)
        ]
    )
    strata = A[rows, cols] * (design == "stratified")
    weights = (
        (SIZES / np.bincount(A[rows, cols]))[strata] if design == "stratified" else np.ones(48)
    )
    value, z = ratio(hits, np.full(48, 9), weights)
    assert result["accuracy"].values[:2] == pytest.approx([value, total_se(z, strata)])
    assert result["area"][0].sum() == pytest.approx(A.size)
    assert has_note(result, "stratum at its centre") == (design == "stratified")


def test_a_polygon_smaller_than_a_pixel_counts_as_that_pixel():
    own = points()
    small = shapely.buffer(shapely.points(own["x"] + 3, own["y"] + 3), 1)
    result = estimated(vector("plots.gpkg", small, UTM["crs"], truth=own["truth"]), crs=None)
    assert result["mice"].values[:2] == pytest.approx(estimated()["mice"].values[:2])


def test_weights_that_follow_the_classes_give_the_stratified_estimate():
    weighted = estimated(points(w=WEIGHTS), weight_field="w")
    for name in ("mice", "recall", "area_ha"):
        assert weighted[name].values == pytest.approx(estimated()[name].values)


def test_other_weights_are_one_stratum():
    weights = np.random.default_rng(1).uniform(1, 9, 160)
    result = estimated(points(w=weights), weight_field="w", hectares_per_unit=2)
    value, z = ratio(TRUTH[AT] == A[AT], np.ones(160), weights)
    area = 2 * weights * (TRUTH[AT] == 1)
    assert result["accuracy"].values[:2] == pytest.approx([value, total_se(z, 0 * z)])
    assert result["area_ha"].values[:2, 1] == pytest.approx([area.sum(), total_se(area, 0 * z)])
    assert has_note(result, "one stratum")


def test_weights_in_a_table_may_have_a_decimal_comma():
    table = text("s.csv", "map;truth;w\n1;1;1,5\n1;2;0,5\n2;2;4,25\n2;2;3,75\n")
    result = estimate(samples=table, field="truth", predicted_field="map", weight_field="w")
    assert result["accuracy"][0] == pytest.approx(0.95)


def test_a_second_label_makes_a_point_right():
    second = np.where(np.arange(160) % 2, B[AT], None)
    result = estimated(points(second=second), alternate_field="second")
    value, z = ratio((TRUTH[AT] == A[AT]) | (second == A[AT]), np.ones(160))
    assert result["accuracy"].values[:2] == pytest.approx([value, total_se(z)])
    assert result["accuracy"][0] > estimated()["accuracy"][0]


def paired(lower=0, upper=0):
    """The difference in accuracy and its standard error, with any half points added."""
    right_a, right_b = TRUTH[AT] == A[AT], TRUTH[AT] == B[AT]
    n, b, c = (
        np.bincount(A[AT], own) for own in (np.ones(160), right_b & ~right_a, right_a & ~right_b)
    )
    shares = SIZES / SIZES.sum()
    heaviest = np.arange(3) == (shares / n).argmax()
    n, b, c = n + (lower + upper) * heaviest, b + upper * heaviest, c + lower * heaviest
    return shares @ ((b - c) / n), np.sqrt(shares**2 @ ((b + c - (b - c) ** 2 / n) / (n * (n - 1))))


def test_two_maps_share_the_strata_and_their_difference_is_paired():
    maps = {"a": tif("a.tif", A), "b": tif("b.tif", B)}
    result = estimated(predicted=maps).sel(map="b")
    assert result["mice"].values[:2] == pytest.approx(
        estimated(predicted="b.tif", strata="a.tif")["mice"].values[:2]
    )
    (low, low_se), (high, high_se), z = paired(lower=0.5), paired(upper=0.5), stats.norm.ppf(0.975)
    expected = [*paired(), low - z * low_se, high + z * high_se, 2 * stats.norm.sf(low / low_se)]
    assert result["accuracy_difference"].values == pytest.approx(expected)
    assert result["mice_difference"][4] == result["accuracy_difference"][4]

    truth = TRUTH[AT]
    (ours, z_b), (theirs, z_a) = (
        ratio((truth == 1) & (own == 1), (truth == 1) | (own == 1)) for own in (B[AT], A[AT])
    )
    assert result["iou_difference"].values[:2, 1] == pytest.approx(
        [ours - theirs, total_se(z_b - z_a)]
    )
    wald = estimated(predicted=maps, interval="wald", baseline="b.tif").sel(map="a")[
        "accuracy_difference"
    ]
    assert wald[3] == pytest.approx(-paired()[0] + z * paired()[1])


def test_ground_that_one_map_lacks_is_left_out_of_both():
    maps = {"a": tif("a.tif", A), "b": tif("b.tif", np.where(ZONES == 0, B, 9), "u1", nodata=9)}
    result, region = (
        estimated(predicted=maps).sel(map="a"),
        estimated(zones=tif("z.tif", ZONES)).sel(zone=0),
    )
    for name in ("accuracy", "area"):
        assert result[name].values[:2] == pytest.approx(region[name].values[:2])
    assert "mapped_area_ha" not in result
    assert has_note(result, "cover different ground")


def test_mapped_and_estimated_areas_share_the_unit_that_is_given():
    result = estimated(hectares_per_unit=0.09)
    assert result["mapped_area_ha"].values == pytest.approx(SIZES * 0.09)
    assert has_note(result, "432 ha in all, but the map covers 48")


def test_a_typed_zone_may_vary_in_case_and_a_total_is_no_point():
    table = text("s.csv", "id,map,truth,z\n1,1,1,North\n2,1,2,NORTH \n3,2,2,South\nTotal,4,5,\n")
    result = estimate(
        samples=table, field="truth", predicted_field="map", zone_field="z", design="simple"
    )
    assert result["accuracy"].sel(statistic="value").to_pandas().to_dict() == {
        "North": 0.5,
        "South": 1,
    }
    assert has_note(result, "line 5 is a total")


def test_the_json_has_differences_and_units():
    rows = "".join(f"{x},{y},{truth}\n" for x, y, truth in zip(*points().values(), strict=True))
    maps = (
        tif("a.tif", A),
        tif("b.tif", B),
        "--strata",
        "a.tif",
        "--zones",
        tif("z.tif", ZONES),
        "--by",
        "zone",
    )
    samples = (
        "--samples",
        text("s.csv", f"x,y,truth\n{rows}"),
        "--field",
        "truth",
        "--crs",
        UTM["crs"],
    )
    first, second = run_json("estimate", *maps, *samples)["maps"]
    assert "difference" not in first
    assert second["difference"]["accuracy"]["value"] == pytest.approx(paired()[0])
    assert {"zone", "overall", "overall_se", "per_class", "per_class_se", "intervals"} <= second[
        "units"
    ][0].keys()
    assert np.sum(
        [unit["per_class"]["area_ha"] for unit in first["units"]], axis=0
    ) == pytest.approx(first["per_class"]["area_ha"])
    assert second["per_class"]["mapped_area_ha"] == pytest.approx(
        np.bincount(B.ravel()) / 100, rel=1e-3
    )


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ({"w": WEIGHTS * (np.arange(160) != 4)}, {"weight_field": "w"}, "above 0.*number 5"),
        (
            {"w": WEIGHTS},
            {"weight_field": "w", "strata_sizes": [1, 2, 3]},
            "both --strata-sizes and --fpc, or neither",
        ),
        ({"p": [None, *range(159)]}, {"cluster_field": "p"}, "number 1 in the samples has no plot"),
        ({"p": np.arange(160) % 9}, {"cluster_field": "p", "strata_field": "truth"}, "one stratum"),
        ({}, {"by": "zone"}, "needs --zones"),
        ({}, {"baseline": "a"}, "two or more maps"),
    ],
)
def test_a_design_that_cannot_hold_is_refused(more, options, message):
    with pytest.raises(InputError, match=message):
        estimated(points(**more), **options)


def test_a_result_saves_as_netcdf_and_no_part_of_it_poses_as_the_whole():
    result = estimated(zones=tif("z.tif", ZONES))
    result.to_netcdf("estimate.nc")
    assert xr.load_dataset("estimate.nc")["area_ha"].equals(result["area_ha"])
    with pytest.raises(InputError, match="One zone was selected"):
        report(result.sel(zone=1), "r.html")


def test_chips_with_no_strata_get_the_intervals_of_blocks():
    chip = np.arange(TRUTH.size) // 400
    samples = {"chip": chip, "truth": TRUTH.ravel(), "map": A.ravel()}
    result = estimate(
        samples=samples, field="truth", predicted_field="map", cluster_field="chip", design="simple"
    )
    chips = count(reference=TRUTH.reshape(12, 20, 20), predicted=A.reshape(12, 20, 20))
    blocks = intervals(chips, block="image")
    for name in ("mice", "mean_iou", "recall", "prevalence"):
        assert result[name].values[2:] == pytest.approx(blocks[name].values[2:])
    assert result["area"].values[2:] == pytest.approx(blocks["prevalence"].values[2:])
