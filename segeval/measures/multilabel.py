"""Each class against the rest, where classes may overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segeval.inputs.plan import ScanPlan
from segeval.measures.class_sets import Unions, class_sets, scored_pairs
from segeval.measures.rows import Rows, concat_rows, units_of_cells, zone_labels
from segeval.model.table import Table, concat
from segeval.scan.scene_window import Measurement, SceneWindow


@dataclass(frozen=True)
class Multilabel(Measurement[Rows]):
    """The pixels of each set, with the key `sides`: 1 in the reference, 2 in the map, 3 in both."""

    tile: int | None
    unions: Unions

    def measure(self, window: SceneWindow) -> Rows:
        cells, parts = window.cells(self.tile), []
        top, left, across = cells.corner(window.core)
        for pairs in scored_pairs(window, self.tile):
            books, (cell, indices, pixels), classes = pairs.books, pairs.joint, pairs.classes
            areas = cells.block_areas(top + cell // across, left + cell % across)
            amounts = {"count": pixels} | ({} if areas is None else {"area": pixels * areas})
            zone = zone_labels(books.zones, indices[1])
            place = {"map": books.map, "grain": 0, **units_of_cells(window, cells, cell)}
            rows = Table({}, amounts).with_keys(**place, zone=zone)
            tables = [rows.where(slice(0)).with_keys(reference=0, predicted=0, union=0, sides=0)]
            for own in class_sets(classes, self.unions):
                sides = own.holds(books.reference)[indices[0]].astype(np.int8)
                sides += 2 * own.holds(books.predicted)[indices[-1]].astype(np.int8)
                keys = {"reference": own.label, "predicted": own.label, "union": own.union}
                tables.append(rows.with_keys(**keys, sides=sides).where(sides > 0))
            parts.append(Rows(concat(tables), classes, books.zones.classes if books.zones else ()))
        return self.merge(parts)

    def merge(self, parts: Sequence[Rows]) -> Rows:
        return concat_rows(parts).summed()


def measurement(tile: int | None, plan: ScanPlan) -> Multilabel:
    return Multilabel(tile, tuple(plan.legend.unions.values()))
