import struct
import zlib
from collections import Counter
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segeval.formats import open_rasters
from segeval.formats.gdal.raster import GdalRaster
from segeval.geo.grid import Window
from segeval.kernels.counting import bin_floats, count_combinations, look_up, to_indices
from segeval.kernels.resampling import Ballots, vote_in_blocks, vote_in_groups
from segeval.model.markers import MARKERS
from segeval.model.scores import lower_edges
from segeval.scan.cells import count_jointly

seeds = st.integers(0, 2**32)
shapes = st.tuples(st.integers(1, 12), st.integers(1, 700))
mean_runs = st.sampled_from([1, 2, 3, 30, 500])


def runs(random, shape, classes, mean_run):
    size = shape[0] * shape[1]
    values, lengths = random.integers(classes, size=size), random.geometric(1 / mean_run, size)
    return np.repeat(values, lengths)[:size].reshape(shape)


def edges(random, length):
    return np.unique([0, length, *random.integers(length, size=random.integers(5))])


def naive_cells(arrays, row_edges, col_edges):
    cells = [(slice(*r), slice(*c)) for r in pairwise(row_edges) for c in pairwise(col_edges)]
    return Counter(
        (number, *values)
        for number, cell in enumerate(cells)
        for values in zip(*(array[cell].ravel().tolist() for array in arrays), strict=True)
    )


@given(
    seeds, shapes, mean_runs, st.sampled_from([(2, "u1"), (256, "u1"), (900, "u2"), (900, "u4")])
)
def test_pairs_equal_a_naive_count(seed, shape, mean_run, kind):
    random, (classes, dtype) = np.random.default_rng(seed), kind
    first, second = (runs(random, shape, classes, mean_run).astype(dtype) for _ in range(2))
    lattice = edges(random, shape[0]), edges(random, shape[1])
    cell, indices, pixels = count_combinations((first, second), (classes, classes), *lattice)
    found = list(zip(zip(cell, *indices, strict=True), pixels, strict=True))
    assert sorted(found) == sorted(naive_cells((first, second), *lattice).items())


@given(seeds, shapes, st.lists(st.sampled_from([3, 258, 5000, 65_536]), min_size=2, max_size=4))
def test_any_number_of_planes_of_any_size_cross(seed, shape, sizes):
    random = np.random.default_rng(seed)
    arrays = [runs(random, shape, size, 5).astype(np.uint16) for size in sizes]
    lattice = edges(random, shape[0]), edges(random, shape[1])
    cell, indices, pixels = count_jointly(list(zip(arrays, sizes, strict=True)), lattice)
    assert dict(zip(zip(cell, *indices, strict=True), pixels, strict=True)) == naive_cells(
        arrays, *lattice
    )


@given(seeds, shapes, mean_runs, st.sampled_from(["i1", "i2", "u2", "i4", "i8", "u8", "f4", "f8"]))
def test_indices_give_the_values_back(seed, shape, mean_run, dtype):
    random = np.random.default_rng(seed)
    values = (runs(random, shape, 200, mean_run) * 7919 - 1000).astype(dtype)
    distinct, indices = to_indices(values, 200)
    assert np.array_equal(look_up(distinct, indices), values)
    assert len(distinct) == len(np.unique(values))
    assert to_indices(values, len(distinct) - 1) is None


def naive_vote(votes):
    valid = [vote for vote in votes if vote >= 0]
    tally = Counter(valid if 2 * len(valid) >= len(votes) else [v for v in votes if v < 0])
    return min(tally, key=lambda vote: (-tally[vote], vote))


@given(
    seeds,
    st.tuples(st.integers(1, 80), st.integers(1, 200)),
    st.sampled_from([*range(1, 10), 63, 64, 65, 130]),
    mean_runs,
)
def test_votes_equal_a_naive_vote(seed, shape, side, mean_run):
    votes = (runs(np.random.default_rng(seed), shape, 6, mean_run) - 2).astype(np.int16)
    rows, cols = (range(0, length, side) for length in shape)
    naive = [
        [naive_vote(votes[r : r + side, c : c + side].ravel().tolist()) for c in cols] for r in rows
    ]
    for dtype in ("u1", "u2"):
        ballots = Ballots.blank(shape, np.dtype(dtype))
        ballots.pixels[:] = votes + MARKERS
        assert (vote_in_blocks(ballots, side).astype(int) - MARKERS).tolist() == naive
    row, col = np.indices(shape) // side
    winners = np.zeros((len(rows), len(cols)), np.int16)
    vote_in_groups(votes.ravel(), 4, (row * len(cols) + col).ravel(), winners)
    assert winners.tolist() == naive


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scale", ["probability", "logit"])
def test_bins_keep_the_order_of_scores_and_start_at_their_edges(dtype, scale):
    logits = np.sort([-np.inf, np.inf, 0, *np.random.default_rng(0).normal(0, 15, 50_000)])
    scores = (logits if scale == "logit" else 1 / (1 + np.exp(-logits))).astype(dtype)
    bins = bin_floats(scores, logits=scale == "logit").astype(int)
    assert (np.diff(bins) >= 0).all()
    assert (bins[0], bins[-1]) == (0, 2**18 - 1)
    assert (lower_edges(bins, scale) <= scores + 1e-14).all()
    inner = bins < 2**18 - 1
    assert (scores[inner] < lower_edges(bins[inner] + 1, scale) + 1e-14).all()


@given(
    seeds,
    shapes,
    mean_runs,
    st.sampled_from(
        [(0, 1, 1), (0, 2, 1), (3, 4, 1), (0, 8, 1), (0, 16, 1), (4, 8, 2), (2, 8, 3), (6, 8, 4)]
    ),
)
def test_pngs_with_any_filters_decode_as_gdal_decodes_them(here, seed, shape, mean_run, kind):
    random, (colour_type, depth, channels) = np.random.default_rng(seed), kind
    # Any bytes are valid after a filter's number. Runs of zeros are what masks mostly hold.
    rows = runs(random, (shape[0], 1 - (-shape[1] * channels * depth // 8)), 4, mean_run)
    rows = np.array([0, 0, 1, 200], np.uint8)[rows]
    rows[:, 0] = random.integers(5, size=len(rows))
    chunks = [b"IHDR" + struct.pack(">IIBBxxx", *shape[::-1], depth, colour_type)]
    chunks += [b"PLTE" + bytes(48)] * (colour_type == 3) + [
        b"IDAT" + zlib.compress(rows.tobytes()),
        b"IEND",
    ]
    framed = (
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )
    (here / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    raster, whole = open_rasters("a.png")[0], Window(0, 0, *shape)
    assert raster.png
    with closing(GdalRaster.open(raster)) as gdal:
        for ours, theirs in zip(raster.open().read(whole), gdal.read(whole), strict=True):
            assert np.array_equal(ours, theirs)
