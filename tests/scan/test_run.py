"""The window loop gives a measurement the same pixels, however a scene is cut up."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from rasterio.transform import Affine
from scipy.ndimage import maximum_filter, minimum_filter

from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.keywords import parse_request
from segeval.inputs.plan import plan_scenes
from segeval.measures.confusion import Confusion
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.scan.scene_window import Measurement
from segeval.scan.tasks import tuned
from tests.helpers import TILED, UTM, naive_pairs, patches, spoiled, tif

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (70, 90), side=6)
GUESS = spoiled(TRUTH, 1, 0.02)
WINDOWS = [(16, 16), (16, 48), (48, 32), (1024, 2048)]


def neighbourhoods(reference, predicted, reach):
    """The least reference code and the greatest predicted code near each pixel."""
    side = 2 * reach + 1
    return minimum_filter(reference, side, mode="nearest"), maximum_filter(
        predicted, side, mode="nearest"
    )


@dataclass(frozen=True)
class Neighbours(Measurement):
    reach: int

    @property
    def halo(self):
        return self.reach

    def measure(self, window):
        def count():
            layers = window.reference, *window.predicted
            codes = [np.array(each.book.classes)[each.book.labels[each.index]] for each in layers]
            near = neighbourhoods(*codes, self.reach)
            return Counter(naive_pairs(*(side[window.core_slices] for side in near)))

        return window.unless_repeated(self, count)

    def merge(self, parts):
        return sum(parts, Counter())


def scan(measurements, reference, predicted, windows, workers=1, **options):
    small = {"least_task_pixels": 1, "cost_of_opening": 1, "rows_between_merges": 5}
    with tuned(window_shape=windows, **small), gdal_settings():
        plan = plan_scenes(parse_request(options, reference, predicted))
        return run_scan(plan.scenes, measurements, Execution(workers))[0]


def predicted_file(placement):
    """The prediction on another grid, from which `GUESS` is what must be read."""
    if placement == "offset":
        moved = UTM["transform"] * Affine.translation(-3, -3)
        return tif("p.tif", np.pad(GUESS, 3, constant_values=9), transform=moved, **TILED)
    if placement == "same":
        return tif("p.tif", GUESS, "i4", **TILED)
    finer = np.kron(GUESS, np.ones((3, 3), np.uint8))
    finer[::3, ::3] = 9  # in neither the middle nor the majority
    if placement == "majority":
        finer[1::3, 1::3] = 9
    return tif("p.tif", finer, transform=UTM["transform"] * Affine.scale(1 / 3), **TILED)


@pytest.mark.parametrize("placement", ["same", "offset", "nearest", "majority"])
@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("windows", WINDOWS)
def test_a_halo_gives_what_the_whole_scene_gives(windows, workers, placement):
    reaches = (20, 1, 3)  # the first is wider than a window
    *found, confusion = scan(
        [*map(Neighbours, reaches), Confusion(tile=None)],
        tif("r.tif", TRUTH, **TILED),
        predicted_file(placement),
        windows,
        workers,
        align="majority" if placement == "majority" else "nearest",
    )
    assert found == [naive_pairs(*neighbourhoods(TRUTH, GUESS, reach)) for reach in reaches]
    rows = confusion.table
    cells = zip(rows["reference"], rows["predicted"], strict=True)
    assert dict(zip(cells, rows["count"], strict=True)) == naive_pairs(TRUTH, GUESS)


def test_a_repeated_window_is_no_repeat_if_its_halo_differs():
    labels = np.ones((5 * 256, 5 * 256), np.uint8)
    labels[511, 511], labels[768, 1000] = 0, 2  # each reaches into plain windows
    file = tif("r.tif", labels, tiled=True, compress="zstd")
    (found,) = scan([Neighbours(2)], file, file, (256, 256))
    assert found == naive_pairs(*neighbourhoods(labels, labels, 2))


@pytest.mark.parametrize("window", [(16, 16), (48, 32)])
def test_a_halo_crosses_the_seams_of_a_mosaic(window):
    for col in range(0, GUESS.shape[1], 25):
        moved = UTM["transform"] * Affine.translation(col, 0)
        tif(f"tiles/{col}.tif", GUESS[:, col : col + 25], transform=moved, **TILED)
    (found,) = scan([Neighbours(4)], tif("r.tif", TRUTH, **TILED), "tiles", window)
    assert found == naive_pairs(*neighbourhoods(TRUTH, GUESS, 4))
