"""Scanning one map with no reference, for the sizes of its classes and zones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from segeval.checks.doubts import doubts_about_a_map
from segeval.checks.pair import Pair
from segeval.doubts import Doubt
from segeval.errors import InputError
from segeval.geo.area import SQUARE_METRES_PER_HECTARE
from segeval.inputs.plan import ScanPlan, plan_scenes
from segeval.inputs.spec import Request
from segeval.measures.confusion import ClassSizes
from segeval.measures.rows import name_zones, suspect_class_notes
from segeval.model.layout import ZoneKey
from segeval.model.legend import covers_of
from segeval.model.markers import MASKED, OUTSIDE, PREDICTED_NODATA, REFERENCE_NODATA
from segeval.model.table import Table
from segeval.notes import Note
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.scan.scene_window import Measurement
from segeval.text import percent

Sizes = dict[Any, float]
_NOTABLE_HOLE = 0.01


class MapSizes(NamedTuple):
    """Pixels and hectares by zone and class. The zone may be an overlap, or None for no zone.

    Attributes:
        hectares: Empty if the map has no CRS.
    """

    pixels: dict[tuple[ZoneKey | None, int], int]
    hectares: dict[tuple[ZoneKey | None, int], float]
    zones: tuple[ZoneKey, ...] = ()

    def by_zone(self) -> tuple[Sizes, Sizes]:
        return _summed(self.pixels, 0), _summed(self.hectares, 0)

    def by_class(self) -> tuple[Sizes, Sizes]:
        pixels, hectares = _summed(self.pixels, 1), _summed(self.hectares, 1)
        return dict(sorted(pixels.items())), dict(sorted(hectares.items()))


def _summed(amounts: dict[tuple[ZoneKey | None, int], Any], part: int) -> Sizes:
    sums: Sizes = {}
    for key, amount in amounts.items():
        sums[key[part]] = sums.get(key[part], 0) + amount
    return sums


class MapScan(NamedTuple):
    """The sizes, the notes and doubts on the map, and the results of any other measurements.

    Attributes:
        zone_of: What the sizes call the zone of each code.
    """

    sizes: MapSizes
    notes: list[Note]
    doubts: Iterator[Doubt]
    results: list[Any]
    zone_of: dict[int | None, ZoneKey]


def plan_one_map(request: Request, purpose: str) -> ScanPlan:
    """Call within `gdal_settings()`. `purpose` starts a sentence, as 'An estimate' does."""
    plan = plan_scenes(replace(request, reference=None))
    plan.refuse_volumes("a sample of points")
    if len(request.maps) > 1 or (plan.many and not plan.has_mosaic):
        raise InputError(
            f"{purpose} takes one map: a raster, or a folder of its georeferenced tiles. If the "
            "folder holds years, draw the sample on one year's file, and give estimate's --field "
            "a column for each year."
        )
    layer = plan.scenes[0].predicted[0]
    is_renamed = plan.declared and not (layer.decoder.recoding.pairs or covers_of(plan.legend))
    if is_renamed and covers_of(layer.raster.legend([])):
        raise InputError(
            f"{layer.raster.name} is a change map, and names its own classes. Drop --legend."
        )
    return plan


def scan_map(
    plan: ScanPlan, execution: Execution, beside: Sequence[Measurement[Any]] = ()
) -> MapScan:
    (rows, *results), findings = run_scan(plan.scenes, [ClassSizes(tile=None), *beside], execution)
    findings.refuse_unknown_codes(plan.request.rules.preset)
    if not rows.classes:
        raise InputError(
            f"{plan.scenes[0].name} has no pixel with a class. Check --ignore, --mask and "
            "--predicted-nodata."
        )
    rows, zones = name_zones(rows, plan)
    notes = [*plan.notes, *findings.notes(), *suspect_class_notes(plan, rows.classes)]
    pooled = replace(rows, table=rows.table.summed("map", "reference", "predicted"))
    doubts = doubts_about_a_map(Pair.of(plan, (0, 0), pooled))
    if plan.request.mask:
        notes += _unmapped_notes(rows.table)
    table = rows.table.where(rows.table["reference"] >= 0).summed("zone", "reference")
    keys = [
        (zones[zone] if zone >= 0 else None, rows.classes[label])
        for zone, label in zip(table["zone"], table["reference"], strict=True)
    ]
    hectares = table["area"] / SQUARE_METRES_PER_HECTARE if "area" in table.amounts else ()
    pixels = dict(zip(keys, table["count"].tolist(), strict=True))
    sizes = MapSizes(pixels, dict(zip(keys, hectares, strict=False)), zones)
    return MapScan(sizes, notes, doubts, results, dict(zip(rows.zones, zones, strict=True)))


def _unmapped_notes(table: Table) -> Iterator[Note]:
    """A lost tile leaves a hole in the study area, of which a sample can say nothing."""
    label, pixels = table["reference"], table["count"]
    unmapped = pixels[np.isin(label, (REFERENCE_NODATA, PREDICTED_NODATA, OUTSIDE))].sum()
    if (share := unmapped / pixels[label != MASKED].sum()) > _NOTABLE_HOLE:
        text = (
            f"{percent(share)} of the pixels in --mask have no data in the map, and are neither "
            "sampled nor estimated."
        )
        yield Note("unmapped ground", text, "Check that no tile is missing.")
