"""Rows of counts from many windows, each of which met its own classes and zones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.inputs.decoder import Codebook
from segeval.inputs.plan import ScanPlan
from segeval.model.layout import MOST_UNITS, ZoneKey
from segeval.model.markers import NO_ZONE
from segeval.model.table import Table, concat, used
from segeval.scan.cells import Cells
from segeval.scan.scene_window import SceneWindow


def zone_labels(zones: Codebook | None, index: Column) -> Column | int:
    """The zone of each row, given its index in the zones' codebook, if there is one."""
    return np.maximum(zones.labels[index], NO_ZONE) if zones else NO_ZONE


def units_of_cells(window: SceneWindow, cells: Cells, cell: Column) -> dict[str, Column | int]:
    """The image and the tile of each of these cells of a window, which run row by row."""
    top, left, across = cells.corner(window.core)
    image = window.image + cells.images_in(window.core, cell)
    return {"image": image, **cells.tiles(top + cell // across, left + cell % across)}


@dataclass(frozen=True)
class Rows:
    """A table, with the codes that its class columns and its zone column point into."""

    table: Table
    classes: tuple[int, ...] = ()
    zones: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    def relabelled(self, classes: tuple[int, ...], zones: tuple[int, ...]) -> Rows:
        table = self.table.relabelled(self.classes, classes, "reference", "predicted")
        return Rows(table.relabelled(self.zones, zones, "zone"), classes, zones)

    def summed(self) -> Rows:
        return replace(self, table=self.table.summed())


def concat_rows(parts: Sequence[Rows]) -> Rows:
    """All the rows, pointing into the classes and zones of all the parts."""
    classes = tuple(sorted(set().union(*{part.classes for part in parts})))
    zones = tuple(sorted(set().union(*{part.zones for part in parts})))
    return Rows(concat([part.relabelled(classes, zones).table for part in parts]), classes, zones)


def name_zones(rows: Rows, plan: ScanPlan) -> tuple[Rows, tuple[ZoneKey, ...]]:
    """List every polygon's zone, or a raster's zones that occur, by name if names are distinct.

    After them come the overlaps that occur.
    """
    names, complete = plan.zone_names
    codes = tuple(names) if complete else used(rows.zones, rows.table.keys["zone"])
    if plan.scenes[0].zones and not 0 < len(codes) <= MOST_UNITS:
        raise InputError(
            f"{plan.scenes[0].zones.raster.name} has {len(codes):,} zones on the reference grid. "
            f"From 1 to {MOST_UNITS:,} work."
        )
    named = len({names.get(code) for code in codes} - {None}) == len(codes)
    labels = tuple(names[code] for code in codes) if named else codes
    occurring = used(rows.zones, rows.table.keys["zone"]) if complete else ()
    joint = tuple(code for code in occurring if code not in names)
    overlaps = map(plan.zone_names.key, joint)
    return rows.relabelled(rows.classes, codes + joint), (*labels, *overlaps)
