"""Counts equal a naive version, and depend on nothing but the pixels."""

from collections import Counter

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import segeval
from tests.helpers import TILED, left_out, naive_pairs, pairs, patches, spoiled, tif

seeds = st.integers(0, 2**32)
shapes = st.tuples(st.integers(1, 70), st.integers(1, 90))
dtypes = st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
layouts = st.sampled_from(
    [{}, {"blockysize": 3, "compress": "lzw"}, {**TILED, "compress": "deflate"}]
)

pytestmark = pytest.mark.usefixtures("small_windows", "here")


@given(seeds, shapes, dtypes, dtypes, layouts, layouts, st.integers(1, 40), st.integers(1, 3))
def test_each_tile_equals_a_naive_count(seed, shape, dtype, other, layout, theirs, tile, workers):
    reference = patches(seed, shape)
    predicted = spoiled(reference, seed)
    counts = segeval.count(
        reference=tif("r.tif", reference, dtype, **layout),
        predicted=tif("p.tif", predicted, other, **theirs),
        tile=tile,
        workers=workers,
    )
    assert pairs(counts) == naive_pairs(reference, predicted)
    by_tile = segeval.metrics(counts, by="tile")
    for (row, col), accuracy in np.ndenumerate(by_tile["accuracy"].values):
        own = np.s_[row * tile : (row + 1) * tile, col * tile : (col + 1) * tile]
        assert accuracy == pytest.approx((reference[own] == predicted[own]).mean())


@given(seeds, shapes, st.integers(1, 9), st.integers(1, 5))
def test_merging_tiles_equals_scanning_at_the_larger_tile(seed, shape, tile, factor):
    reference = patches(seed, shape)
    reference[0, 0] = 1
    maps = {"reference": reference, "predicted": spoiled(reference, seed), "ignore": 0}
    merged = segeval.count(**maps, tile=tile).merge_tiles(factor)
    scanned = segeval.count(**maps, tile=tile * factor)
    xr.testing.assert_identical(segeval.metrics(merged, "tile"), segeval.metrics(scanned, "tile"))


def naive_blocks(reference, predicted, valid, grain):
    """A vote among scored pixels. Predicted 9 stands for unclassified, which loses ties."""
    blocks, dropped = Counter(), 0
    for row in range(0, reference.shape[0], grain):
        for col in range(0, reference.shape[1], grain):
            own = np.s_[row : row + grain, col : col + grain]
            if valid[own].mean() < 0.5:
                dropped += 1
                continue
            truth, guess = (
                np.bincount(a[own][valid[own]]).argmax() for a in (reference, predicted)
            )
            blocks[truth, None if guess == 9 else guess] += 1
    return dict(blocks), dropped


@given(seeds, shapes, st.sets(st.integers(2, 7), min_size=1, max_size=2), dtypes)
def test_grains_equal_a_naive_vote(seed, shape, grains, dtype):
    reference = spoiled(patches(seed, shape, 6), seed)
    a, b = (spoiled(reference, seed + n, 0.4, 6) for n in (1, 2))
    reference[0, 0] = a[0, 0] = b[0, 0] = 1
    counts = segeval.count(
        reference=tif("r.tif", reference, dtype, nodata=5, **TILED),
        predicted=[tif("a.tif", a, nodata=5), tif("b.tif", b, dtype, nodata=5)],
        reference_recode={1: 3, 2: 3},  # the vote comes after the legend
        ignore=0,
        missing="drop",
        grains=[1, *grains],
    )
    valid = (reference % 5 != 0) & (a != 5) & (b != 5)
    merged = np.where(np.isin(reference, [1, 2]), 3, reference)
    for name, predicted in (("a", a), ("b", b)):
        for grain in (1, *grains):
            own = counts.select(map=name, grain=grain)
            naive = naive_blocks(merged, np.where(predicted == 0, 9, predicted), valid, grain)
            assert (pairs(own), sum(left_out(own).values())) == naive


def test_a_blocks_zone_is_the_majority_and_its_area_that_of_its_pixels():
    zones = np.repeat([[1, 1, 1, 2, 2, 2, 2, 2, 2]], 5, axis=0)
    file = tif("r.tif", patches(0, zones.shape, side=1))
    result = segeval.metrics(
        segeval.count(reference=file, predicted=file, zones=zones, grains=[1, 4]), "zone"
    )
    assert result["scored"].values.tolist() == [[15, 30], [2, 4]]
    fine, coarse = result["reference_area_ha"].sum(["zone", "label"]).values
    assert coarse == pytest.approx(fine, rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"tile": 100}, {"tile": 64, "grains": [1, 4]}])
@pytest.mark.parametrize("sparse", [False, True])
def test_repeated_and_sparse_blocks_count_like_any_others(options, sparse, tune):
    tune(window_shape=(256, 256))
    reference = np.kron(patches(1, (5, 6), 3, 1), np.ones((256, 256), np.uint8))[:1200, :1500]
    predicted = reference.copy()
    predicted[300:310, 300:320] = predicted[812:822, 44:64] = 2
    predicted[600, 600] = 7
    layout = {"tiled": True, "compress": "zstd", "nodata": 0, "sparse_ok": sparse}
    files = {
        "reference": tif("r.tif", reference, **layout),
        "predicted": tif("p.tif", predicted, **layout),
    }
    arrays = {
        "reference": reference,
        "predicted": predicted,
        "reference_nodata": 0,
        "predicted_nodata": 0,
    }
    ours, theirs = (
        segeval.metrics(segeval.count(**own, **options), "tile") for own in (files, arrays)
    )
    for name in ("scored", "iou"):
        np.testing.assert_array_equal(ours[name], theirs[name])


def test_a_stray_code_in_repeated_blocks_is_counted_in_each(tune):
    tune(window_shape=(256, 256))
    file = tif("r.tif", np.full((512, 768), 9, np.uint8), tiled=True, compress="zstd")
    with pytest.raises(segeval.InputError, match="393,216 pixels of code 9"):
        segeval.count(reference=file, predicted=file, legend={1: "a"})
