"""Where the objects lie that are missed, false, split or merged, for the report's pictures."""

from collections.abc import Collection
from itertools import islice

import numpy as np

from segeval.arrays import Column
from segeval.geo.grid import Window
from segeval.measures.objects.joining import NO_RIMS, Pending
from segeval.measures.objects.matching import judged, may_count
from segeval.measures.objects.windows import Side, shared_pixels, sides_of
from segeval.measures.rows import Rows
from segeval.model.spatial import Spatial
from segeval.model.table import Table, concat
from segeval.scan.readers import SceneReader
from segeval.scan.scene_window import SceneWindow

FAULTS = ("missed", "false", "split", "merged")
_MOST_PIXELS, _MARGIN = 2**27, 256


def find_faults(
    reader: SceneReader,
    window: Window,
    map: int,
    spatial: Spatial,
    background: Collection[int],
    places: tuple[Column, Column],
) -> dict[str, Column]:
    """For each of the `FAULTS`, the number of the object at these rows and columns, or else 0.

    Objects are judged within a margin around the window, and those that it cuts are not shown.
    One that is split or merged is shown as that, though it may be missed too.
    """
    grid = reader.scene.image.grid
    around = window.padded(_MARGIN).within(grid.shape)
    if around.size > _MOST_PIXELS:
        return {}
    by_map = sides_of(SceneWindow(reader, around), by_id=spatial.of_instances)
    truth, guess = next(islice(by_map, map, None))
    objects = concat([truth.with_ids(), guess.with_ids()])
    ours, theirs, shared = shared_pixels(truth, guess)
    pairs = Table({"reference": ours, "predicted": len(truth.objects) + theirs}, {"shared": shared})
    is_object = objects["size"] >= spatial.width("min_object", grid)
    pending = Pending(Rows(objects), pairs.summed(), NO_RIMS, (0, 0), {})
    _, found = judged(pending, np.ones(len(objects), bool), is_object)

    is_shown = is_object & may_count(objects)
    is_shown &= np.concatenate(
        [_is_shown(own, around, grid.shape, background) for own in (truth, guess)]
    )
    is_lost = found["iou"] <= spatial.object_iou
    is_split, is_merged = found["holds"] > 1, found["merged"] > 0
    kinds = {
        "missed": is_lost & ~is_split & ~is_merged,
        "false": is_lost,
        "split": is_split,
        "merged": is_merged & ~is_split,
    }
    rows, cols = places
    at = (rows - around.row)[:, None] * truth.scored.stride + (cols - around.col)
    sides = {name: (truth, slice(len(truth.objects))) for name in FAULTS}
    sides["false"] = guess, slice(len(truth.objects), None)
    return {
        name: _numbers(side, (kinds[name] & is_shown)[own], at)
        for name, (side, own) in sides.items()
    }


def _is_shown(
    side: Side, window: Window, shape: tuple[int, int], background: Collection[int]
) -> Column:
    """For each object, whether it is of a class that has objects, and the window has all of it."""
    runs, (top, left, height, width) = side.scored, window
    row, start = np.divmod(runs.starts, runs.stride)
    is_cut = ((row == 0) & (top > 0)) | ((row == height - 1) & (top + height < shape[0]))
    is_cut |= (start == 0) & (left > 0)
    is_cut |= (runs.stops - row * runs.stride == width) & (left + width < shape[1])
    has_objects = np.array([*(code not in background for code in side.classes), False])
    shown = has_objects[np.maximum(side.objects["reference"], -1)]
    shown[side.holders(runs.patches[is_cut])[1]] = False
    return np.asarray(shown)


def _numbers(side: Side, is_wanted: Column, places: Column) -> Column:
    runs = side.scored
    by_run, (run, holder) = np.zeros(len(runs.starts) + 1, np.int32), side.holders(runs.patches)
    np.maximum.at(by_run, np.arange(len(runs.starts))[run], (holder + 1) * is_wanted[holder])
    at = np.searchsorted(runs.stops, places, "right")
    return np.asarray(by_run[at] * (np.append(runs.starts, 0)[at] <= places))
