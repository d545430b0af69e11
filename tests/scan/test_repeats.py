"""Windows whose stored bytes repeat are decoded once."""

import numpy as np
import pytest
from rasterio.io import DatasetReader
from rasterio.transform import Affine

import segeval
from tests.helpers import UTM, naive_pairs, pairs, patches, tif

pytestmark = pytest.mark.usefixtures("here")

SHAPE = (4096, 8192)  # sixteen windows


@pytest.fixture
def decoded(monkeypatch):
    """The size of each array that GDAL is asked for."""
    sizes, read = [], DatasetReader.read

    def watched(*arguments, **options):
        pixels = read(*arguments, **options)
        sizes.append(pixels.size)
        return pixels

    monkeypatch.setattr(DatasetReader, "read", watched)
    return sizes


def count_with_one_odd_window(background, **options):
    labels = np.full(SHAPE, background, np.uint8)
    labels[2000:2010, 5000:5010] = 2
    file = tif("r.tif", labels, tiled=True, compress="zstd", nodata=0)
    return segeval.count(reference=file, predicted=file, workers=1, **options)


@pytest.mark.parametrize("grains", [1, [1, 4]])
def test_a_scan_decodes_one_plain_window_and_the_odd_one(grains, decoded):
    counts = count_with_one_odd_window(1, grains=grains)
    assert pairs(counts.select(grain=1)) == {(1, 1): 4096 * 8192 - 100, (2, 2): 100}
    assert decoded == [1024 * 2048] * 4


def test_an_error_map_decodes_one_empty_window_and_the_odd_one(decoded):
    counts = count_with_one_odd_window(0)
    decoded.clear()
    segeval.error_map(counts, "errors.tif")
    assert decoded == [1024 * 2048] * 4


@pytest.mark.parametrize("seed", range(4))
def test_uniform_windows_of_any_place_and_file_are_counted_rightly(seed, tune):
    tune(window_shape=(128, 128))
    truth, guess = (patches(seed + n, (700, 900), 2, side) for n, side in enumerate((350, 410)))
    blocks = {"tiled": True, "blockxsize": 128, "blockysize": 128, "compress": "deflate"}
    for n, col in enumerate(range(0, 900, 300)):  # only the middle tile has 0 as its nodata
        place = UTM["transform"] * Affine.translation(col, 0)
        tif(
            f"map/{n}.tif",
            guess[:, col : col + 300],
            transform=place,
            nodata=9 * (n != 1),
            **blocks,
        )
    counts = segeval.count(reference=tif("r.tif", truth, **blocks), predicted="map", tile=128)
    scored = (guess > 0) | (np.arange(900) // 300 != 1)
    assert pairs(counts) == naive_pairs(truth[scored], guess[scored])


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("predictor", [1, 2])
def test_a_block_of_one_value_is_told_from_one_with_a_stray_pixel(dtype, predictor):
    truth = np.kron(patches(0, (3, 4), 3, 1), np.ones((256, 256))).astype(dtype)[:700, :1000]
    guess = truth.copy()
    guess[255, 255], guess[256, 512], guess[699, 999] = 7, 8, 9
    blocks = {"tiled": True, "compress": "deflate", "predictor": predictor}
    files = tif("r.tif", truth, **blocks), tif("p.tif", guess, **blocks)
    counts = segeval.count(reference=files[0], predicted=files[1], as_is=True)
    assert pairs(counts) == naive_pairs(truth, guess)
