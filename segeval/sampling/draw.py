"""Planning a sample of a map, and drawing it."""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from segeval.arrays import Column, Floats
from segeval.checks.map_alone import MapScan, scan_map
from segeval.formats.tables.design import DrawnPoint, encode
from segeval.geo.crs import crs_name, is_on_earth, parse_crs
from segeval.inputs.plan import ScanPlan
from segeval.measures.draw import Candidates, Draw, smallest
from segeval.measures.points import Places
from segeval.model.legend import covers_of
from segeval.model.table import code_array
from segeval.notes import Note
from segeval.options.sampling import Goal
from segeval.sampling.frames import WHOLE_MAP
from segeval.sampling.sample_plan import plan_sample
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.stats.datasets import class_coords, noted

if TYPE_CHECKING:
    import xarray as xr

# The plan needs the scan's class sizes, so the scan keeps this many pixels of each class in
# reserve. It serves any standard error down to 0.008. A larger plan takes a second scan.
_RESERVE = 4096


def scan_for_sample(plan: ScanPlan, goal: Goal, seed: int, execution: Execution) -> MapScan:
    """The classes' sizes, and pixels of each to draw from. Call within `gdal_settings()`."""
    return scan_map(plan, execution, [Draw(seed, goal["size"] or _RESERVE, _firsts(plan))])


def _firsts(plan: ScanPlan) -> tuple[int, ...]:
    """The position of each scene's first pixel, among those of all the scenes."""
    return tuple(accumulate((scene.image.grid.size for scene in plan.scenes), initial=0))


def draw_sample(
    plan: ScanPlan, scan: MapScan, goal: Goal, seed: int, execution: Execution
) -> xr.Dataset:
    """Call within `gdal_settings()`."""
    import xarray as xr

    firsts, reserve = _firsts(plan), goal["size"] or _RESERVE
    sizes, notes, _, (candidates,) = scan
    pixels, hectares = sizes.by_class()
    classes, is_simple = list(pixels), goal["design"] == "simple"
    legend = plan.legend_for(classes)
    planned = plan_sample(goal, {code: int(n) for code, n in pixels.items()}, plan.legend)
    most = int(planned.points.max())
    if most > reserve:
        (candidates,), _ = run_scan(plan.scenes, [Draw(seed, most, firsts)], execution)

    areas = np.array(list(hectares.values()) or [np.nan] * len(classes))
    stratum, positions = _shuffled(candidates, planned.points, is_simple=is_simple)
    scene = np.searchsorted(firsts, positions, side="right") - 1
    widths = np.array([width for _, width in plan.shapes])
    places = Places(scene, *np.divmod(positions - np.array(firsts)[scene], widths[scene]))
    crs = plan.scenes[0].image.grid.crs
    x, y = places.centres(plan.scenes, crs)
    lon, lat = _in_degrees(plan, places)
    in_strata = areas.sum(keepdims=True) if is_simple else areas
    pixel_areas = places.hectares(plan.scenes)
    drawn = (
        DrawnPoint(
            stratum=0 if is_simple else (classes[h] + 2**63) % 2**64 - 2**63,
            strata=0 if is_simple else len(classes),
            pixels=planned.pixels[h],
            hectares=in_strata[h],
            pixel_hectares=np.nan if pixel_areas is None else pixel_areas[at],
        )
        for at, h in enumerate(stratum)
    )
    keys = np.array([WHOLE_MAP]) if is_simple else code_array(classes)
    variables = {
        "size": planned.points.sum(),
        "formula_size": planned.formula_size,
        "expected_se": planned.expected_se,
        "expected_accuracy_se": planned.accuracy_se,
        "stratum_size": ("stratum", planned.pixels),
        "stratum_samples": ("stratum", planned.points),
        "mapped_pixels": ("label", list(pixels.values())),
        **{name: ("label", values) for name, values in planned.per_class.items()},
        "mapped_area_ha": ("label", areas) if hectares else None,
        "x": ("id", x),
        "y": ("id", y),
        "lon": ("id", lon),
        "lat": ("id", lat),
        "point_stratum": ("id", keys[stratum]),
        "weight": ("id", (planned.pixels / planned.points)[stratum]),
        "design": ("id", [encode(point, number) for number, point in enumerate(drawn, 1)]),
    }
    coords = class_coords(classes, legend) | {
        "stratum": [WHOLE_MAP] if is_simple else list(map(legend.name, classes)),
        "id": np.arange(1, len(stratum) + 1),
    }
    if len({scene.image.grid.crs for scene in plan.scenes}) > 1:
        text = f"The map's tiles differ in their CRS, and x and y are all in {crs_name(crs)}."
        notes.append(Note("several CRSs", text))
    labels = ["before", "reference"] if covers_of(plan.legend) else ["reference"]
    known = {name: own for name, own in variables.items() if own is not None}
    return noted(
        xr.Dataset(known, coords, {"label_columns": labels}),
        (),
        [*notes, *planned.notes],
        target=planned.target,
        design=goal["design"],
        seed=seed,
        confidence=goal["confidence"],
        crs=crs or "",
    )


def _shuffled(candidates: Candidates, points: Column, *, is_simple: bool) -> tuple[Column, Column]:
    """The stratum and the position of each point, in an order that tells nothing of either."""
    classes = list(candidates.by_class.values())
    strata = [classes] if is_simple else [[each] for each in classes]
    chosen = (smallest(own, number) for own, number in zip(strata, points, strict=True))
    keys, positions = map(np.concatenate, zip(*chosen, strict=True))
    # A key's high bits chose the pixel, and its low bits are still random.
    order = np.argsort(keys.byteswap())
    return np.repeat(np.arange(len(points)), points)[order], positions[order]


def _in_degrees(plan: ScanPlan, places: Places) -> tuple[Floats, Floats]:
    """Longitudes and latitudes, which are NaN if the map has no place on Earth."""
    grid = plan.scenes[0].image.grid
    if not (grid.crs and grid.transform and is_on_earth(grid.crs)):
        unknown = np.full(len(places.scene), np.nan)
        return unknown, unknown
    lon, lat = places.centres(plan.scenes, parse_crs("EPSG:4326"))
    return np.where(np.abs(lon) > 180, (lon + 180) % 360 - 180, lon), lat
