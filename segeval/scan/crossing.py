"""Counting the combinations of several planes, and joining the rows of many windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segeval.errors import InputError
from segeval.layout import MOST_UNITS, Zone
from segeval.read.coding import Codebook
from segeval.read.inputs import Inputs
from segeval.scan.kernels.indexing import to_indices
from segeval.scan.kernels.pairs import count_pairs
from segeval.scan.planes import Plane
from segeval.table import NO_ZONE, OUTSIDE, PREDICTED_NODATA, Column, Table, concat

Axis = tuple[Column, int]  # indices, and the bound below which they lie

# Why a pixel has no prediction, if it has none. Among several maps the last applies.
GAPS = np.array([0, PREDICTED_NODATA, OUTSIDE])

_MOST_TABLE_CELLS = 2**25


class Crossed(NamedTuple):
    """One row for each combination in each cell."""

    cell: Column
    indices: list[Column]
    pixels: Column


def cross(axes: Sequence[Axis], edges: tuple[Column, Column]) -> Crossed:
    """Count arrays against one another. The kernel takes two, so any more are folded together."""
    (first, first_size), (second, second_size), *rest = axes
    if not rest and first_size * second_size <= _MOST_TABLE_CELLS:
        pairs = count_pairs(first, second, (first_size, second_size), *edges)
        return Crossed(pairs.cell, [pairs.first, pairs.second], pairs.pixels)
    size = first_size * second_size
    folded = (
        first.astype(np.promote_types(np.uint16, np.min_scalar_type(size))) * second_size + second
    )
    combinations = None
    if size * (rest[0][1] if rest else 1) > _MOST_TABLE_CELLS:  # keep only those that occur
        found = to_indices(folded, size)
        assert found is not None
        combinations, folded = found
        size = len(combinations)
    cell, (index, *others), pixels = cross(
        [(folded, size), *(rest or [(np.zeros_like(folded), 1)])], edges
    )
    index = index if combinations is None else combinations[index].astype(np.int64)
    return Crossed(cell, [*np.divmod(index, second_size), *others[: len(rest)]], pixels)


def axis(plane: Plane) -> Axis:
    return plane.index, len(plane.book)


def zone_labels(zones: Codebook | None, index: Column) -> Column | int:
    """The zone of each row, given its index in the zones' codebook, if there is one."""
    return np.maximum(zones.labels[index], NO_ZONE) if zones else NO_ZONE


class Rows(NamedTuple):
    """A table, with the codes that its class columns and its zone column point into."""

    table: Table
    classes: tuple[int, ...] = ()
    zones: tuple[int, ...] = ()

    def under(self, classes: tuple[int, ...], zones: tuple[int, ...]) -> Rows:
        table = self.table.relabelled(self.classes, classes, "reference", "predicted")
        return Rows(table.relabelled(self.zones, zones, "zone"), classes, zones)


def join(parts: Sequence[Rows]) -> Rows:
    classes, zones = (
        tuple(sorted(set().union(*set(lists))))
        for lists in ([part.classes for part in parts], [part.zones for part in parts])
    )
    tables = [part.under(classes, zones).table for part in parts]
    return Rows(concat(tables).summed(), classes, zones)


def used(codes: tuple[int, ...], *columns: Column) -> tuple[int, ...]:
    """The codes that some row points to."""
    seen = np.zeros(len(codes), bool)
    for column in columns:
        seen[column[column >= 0]] = True
    return tuple(codes[position] for position in np.flatnonzero(seen))


def name_zones(rows: Rows, inputs: Inputs) -> tuple[Rows, tuple[Zone, ...]]:
    """Every polygon's zone, or a raster's zones that occur, by name if each has its own."""
    names = inputs.zone_names
    codes = tuple(names) if inputs.zones_are_listed else used(rows.zones, rows.table.keys["zone"])
    if inputs.scenes[0].zones and not 0 < len(codes) <= MOST_UNITS:
        raise InputError(
            f"{inputs.scenes[0].zones.raster.name} has {len(codes):,} zones on the reference grid. "
            f"From 1 to {MOST_UNITS:,} work."
        )
    named = len({names.get(code) for code in codes} - {None}) == len(codes)
    return rows.under(rows.classes, codes), tuple(names[code] for code in codes) if named else codes
