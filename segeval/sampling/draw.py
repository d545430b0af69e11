"""Drawing a sample of a map's pixels, stratum by stratum."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from segeval.arrays import Column, Floats
from segeval.checks.map_alone import MapScan, scan_map
from segeval.errors import InputError
from segeval.formats.tables.design import MOST_DRAWN_STRATA, DrawnPoint, encode
from segeval.geo.crs import crs_name, is_on_earth, parse_crs
from segeval.inputs.plan import ScanPlan
from segeval.measures.points import Candidates, Draw, Places, smallest
from segeval.model.table import code_array
from segeval.notes import Note
from segeval.options.sampling import Goal
from segeval.sampling.frames import WHOLE_MAP
from segeval.sampling.planning import Stratum, plan_sample, stratum_names
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.stats.datasets import class_coords, noted
from segeval.text import percent

if TYPE_CHECKING:
    import xarray as xr

# The plan needs the scan's sizes, so the scan keeps this many pixels of each stratum in reserve.
# It serves any standard error down to 0.008. A larger plan takes a second scan.
_RESERVE, _RESERVE_IN_ZONES = 4096, 256


def scan_for_sample(plan: ScanPlan, goal: Goal, seed: int, execution: Execution) -> MapScan:
    """The strata's sizes, and pixels of each to draw from. Call within `gdal_settings()`."""
    return scan_map(plan, execution, [Draw(seed, _reserve(plan, goal), _firsts(plan))])


def _reserve(plan: ScanPlan, goal: Goal) -> int:
    return _RESERVE_IN_ZONES if plan.request.zones else goal["size"] or _RESERVE


def _firsts(plan: ScanPlan) -> tuple[int, ...]:
    """The position of each scene's first pixel, among those of all the scenes."""
    return tuple(accumulate((scene.image.grid.size for scene in plan.scenes), initial=0))


def places_of(plan: ScanPlan, ids: Column) -> Places:
    """A point's id is its pixel's position plus 1, so it is the same in every sample of a map."""
    firsts, widths = np.array(_firsts(plan)), np.array([width for _, width in plan.shapes])
    scene = np.searchsorted(firsts, ids - 1, side="right") - 1
    return Places(scene, *np.divmod(ids - 1 - firsts[scene], widths[scene]))


def draw_sample(
    plan: ScanPlan, scan: MapScan, goal: Goal, seed: int, execution: Execution
) -> xr.Dataset:
    """Call within `gdal_settings()`."""
    import xarray as xr

    (candidates,), sizes, notes = scan.results, scan.sizes, scan.notes
    pixels, hectares = sizes.by_class()
    classes, is_simple = list(pixels), goal["design"] == "simple"
    legend, strata = plan.legend_for(classes), _strata(scan)
    planned = plan_sample(goal, strata, plan.legend)
    if (most := int(planned.points.max())) > _reserve(plan, goal):
        (candidates,), _ = run_scan(plan.scenes, [Draw(seed, most, _firsts(plan))], execution)

    stratum, positions = _shuffled(candidates, scan, list(strata), planned.points)
    places, crs = places_of(plan, ids := positions + 1), plan.scenes[0].image.grid.crs
    x, y = places.centres(plan.scenes, crs)
    lon, lat = _in_degrees(plan, places)
    areas = np.array([sizes.hectares.get(own, np.nan) for own in strata])
    areas = areas.sum(keepdims=True) if is_simple else areas
    pixel_areas, listed = places.hectares(plan.scenes), list(strata)
    numbers = {zone: n for n, zone in enumerate([*sizes.zones, None], 1)} if sizes.zones else {}
    drawn = (
        DrawnPoint(
            stratum=0 if is_simple else (listed[h].code + 2**63) % 2**64 - 2**63,
            strata=0 if is_simple else len(strata),
            pixels=planned.pixels[h],
            hectares=areas[h],
            pixel_hectares=np.nan if pixel_areas is None else pixel_areas[at],
            zone=numbers.get(listed[h].zone, 0),
        )
        for at, h in enumerate(stratum)
    )
    keys = np.array([WHOLE_MAP]) if is_simple else code_array([code for _, code in strata])
    zones = np.array(["" if zone is None else str(zone) for zone, _ in strata])
    variables = {
        "size": planned.points.sum(),
        "formula_size": planned.formula_size,
        "expected_se": planned.expected_se,
        "expected_accuracy_se": planned.accuracy_se,
        "stratum_size": ("stratum", planned.pixels),
        "stratum_samples": ("stratum", planned.points),
        "mapped_pixels": ("label", list(pixels.values())),
        **{name: ("label", values) for name, values in planned.per_class.items()},
        "mapped_area_ha": ("label", list(hectares.values())) if hectares else None,
        "x": ("id", x),
        "y": ("id", y),
        "lon": ("id", lon),
        "lat": ("id", lat),
        "point_zone": ("id", zones[stratum]) if sizes.zones else None,
        "point_stratum": ("id", keys[stratum]),
        "weight": ("id", (planned.pixels / planned.points)[stratum]),
        "design": ("id", list(map(encode, drawn, ids.tolist()))),
    }
    coords = class_coords(classes, legend) | {"id": ids}
    coords["stratum"] = [WHOLE_MAP] if is_simple else stratum_names(listed, legend)
    if len({scene.image.grid.crs for scene in plan.scenes}) > 1:
        text = f"The map's tiles differ in their CRS, and x and y are all in {crs_name(crs)}."
        notes.append(Note("several CRSs", text))
    known = {name: own for name, own in variables.items() if own is not None}
    return noted(
        xr.Dataset(known, coords),
        (),
        [*notes, *(_outside_zones(strata) if sizes.zones else ()), *planned.notes],
        target=planned.target,
        design=goal["design"],
        seed=seed,
        confidence=goal["confidence"],
        crs=crs or "",
    )


def _strata(scan: MapScan) -> dict[Stratum, int]:
    """The pixels of each, by zone and then by class."""
    if len(pixels := scan.sizes.pixels) > MOST_DRAWN_STRATA:
        raise InputError(
            f"A sample takes up to {MOST_DRAWN_STRATA:,} strata, not {len(pixels):,}. Use fewer "
            "zones, or merge classes with --predicted-recode."
        )
    place = {zone: number for number, zone in enumerate([*scan.sizes.zones, None])}
    return {Stratum(*key): pixels[key] for key in sorted(pixels, key=lambda k: (place[k[0]], k[1]))}


def _outside_zones(strata: Mapping[Stratum, int]) -> Iterator[Note]:
    if outside := sum(pixels for (zone, _), pixels in strata.items() if zone is None):
        text = (
            f"{percent(outside / sum(strata.values()))} of the map lies in no zone, and is sampled "
            "as a zone of its own."
        )
        yield Note("in no zone", text, "To leave it out, give the zones to --mask too.")


def _shuffled(
    candidates: Candidates, scan: MapScan, strata: Sequence[Stratum], points: Column
) -> tuple[Column, Column]:
    """The stratum and the position of each point, in an order that tells nothing of either."""
    found = {
        (scan.zone_of.get(zone), code): own for (zone, code), own in candidates.by_stratum.items()
    }
    pools = [[found[own]] for own in strata] if len(points) > 1 else [list(found.values())]
    chosen = (smallest(own, number) for own, number in zip(pools, points, strict=True))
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
