import numpy as np
import pytest
import rasterio
import xarray as xr

from segeval import Counts, InputError, count, metrics, reproducibility
from tests.helpers import SCENE, has_note, patches, spoiled


@pytest.fixture(scope="module")
def counts():
    return count(reference=SCENE / "reference.tif", predicted=SCENE / "speckled.tif")


@pytest.fixture(scope="module")
def naive():
    """For each tile: its place, its G, whether MICE uses it, its metrics and the expected ones."""
    truth, guess = (
        rasterio.open(SCENE / f"{name}.tif").read(1) for name in ("reference", "speckled")
    )

    def matrix(place):
        return np.histogram2d(truth[place].ravel(), guess[place].ravel(), [np.arange(1, 8)] * 2)[0]

    rates = matrix(...) / matrix(...).sum(axis=1, keepdims=True)
    tiles = []
    for row, col in np.ndindex(12, 16):
        own = matrix(np.s_[row * 64 : row * 64 + 64, col * 64 : col * 64 + 64])
        shares = own.sum(axis=1) / max(own.sum(), 1)
        gini = 1 - (shares**2).sum()
        if own.sum() >= 100:
            both = (
                metrics(Counts.from_matrix(m, rows="reference"))
                for m in (own, shares[:, None] * rates)
            )
            tiles.append(((row, col), gini, own.sum() >= 1024 and gini >= 0.1, *both))
    return tiles


def check(statistics, observed, expected, gini, used, split):
    """The spread is over the `used` tiles, and the variance is split over the others given."""
    spread = observed[used]
    observed, expected, gini = observed[split], expected[split], gini[split]
    design = np.column_stack([np.ones(len(gini)), np.round(expected, 12), gini])
    fit, _, rank, _ = np.linalg.lstsq(design, observed, rcond=1e-9)
    residual = ((observed - design @ fit) ** 2).sum() / (len(gini) - rank)
    naive = {
        "used": len(spread),
        "median": np.median(spread),
        "q1": np.percentile(spread, 25),
        "sd": np.std(spread, ddof=1),
        "min": min(spread),
        "prevalence_share": max(1 - residual / np.var(observed, ddof=1), 0),
    }
    ours = statistics.to_series()
    assert ours[list(naive)].to_dict() == pytest.approx(naive)
    assert ours["prevalence_share_low"] <= ours["prevalence_share"] < ours["prevalence_share_high"]
    assert ours["discriminative_variance"] + ours["prevalence_variance"] == pytest.approx(
        np.var(observed, ddof=1)
    )


def test_the_spread_and_its_split_equal_a_naive_version(counts, naive):
    result = reproducibility(counts).sel(extent=64)
    _, gini, mixed, observed, expected = zip(*naive, strict=True)
    observed, expected, gini = (
        xr.concat(observed, "tile"),
        xr.concat(expected, "tile"),
        np.array(gini),
    )
    for name in ("mice", "accuracy", "balanced_accuracy", "mean_iou", "mean_f1"):
        used = np.array(mixed) | (name != "mice")
        check(
            result[name], observed[name].values, expected[name].values, gini, used, np.array(mixed)
        )
        assert result[name].sel(statistic="pooled") == metrics(counts)[name]
    share = observed["prevalence"].isel(label=2).values
    is_common = (2 * share * (1 - share) >= 0.1) & mixed
    for name in ("recall", "recall_ice", "precision_ice", "iou"):
        own = np.array([values[name].isel(label=2) for values in (observed, expected)])
        used = is_common if name.endswith("_ice") else np.isfinite(own[0])
        check(result[name].isel(label=2), *own, gini, used, is_common)
    assert result["units"] == result["used"] + result["left_out"].sum() == 192


def test_the_worst_tile_is_named_with_its_place(counts, naive):
    mixed = (tile for tile in naive if tile[2])
    (row, col), *_ = min(mixed, key=lambda tile: tile[3]["mice"] - tile[4]["mice"])
    worst = reproducibility(counts).sel(extent=64, rank=1)
    assert worst["worst_unit"] == f"row {row}, col {col}"
    assert (worst["worst_x"], worst["worst_y"]) == (
        500_000 + 640 * col + 320,
        5_200_000 - 640 * row - 320,
    )
    assert (
        metrics(counts, "tile")["mice"].sel(x=worst["worst_x"], y=worst["worst_y"])
        == worst["worst_mice"]
    )


def test_the_ladder_and_the_thresholds_are_options(counts):
    assert reproducibility(counts)["extent"].values.tolist() == [64, 128, 256]
    everything = reproducibility(counts, extents=[64], min_gini=0, min_scored=0)
    assert everything["left_out"].values.tolist() == [[1, 0, 0]]
    with pytest.raises(InputError, match="Extent 96 is not a multiple of the tile, 64"):
        reproducibility(counts, extents=[96])


def test_a_full_tile_is_measured_in_blocks_at_a_coarser_grain():
    truth = patches(0, (64, 68), side=4)
    result = reproducibility(
        count(reference=truth, predicted=truth, tile=32, grains=[1, 4]), extents=[32]
    )
    assert result["left_out"].sel(reason="sparse").values.tolist() == [[2], [2]]


def test_too_few_units_or_one_class_give_undefined_values_with_a_reason():
    truth = np.stack([patches(seed, (9, 9), side=2) for seed in range(4)])
    few = reproducibility(count(reference=truth, predicted=spoiled(truth, 0)))
    assert few["level"].values.tolist() == ["image"]
    assert few["mice"].sel(statistic="sd").notnull().all()
    assert few["mice"].sel(statistic="prevalence_share").isnull().all()
    assert has_note(few, "needs 30 places", "4 images")
    plain = np.ones((200, 200), np.uint8)
    pure = reproducibility(count(reference=plain, predicted=plain))
    assert pure["mice"].drop_sel(statistic="used").isnull().all()
    assert has_note(pure, "one class")
