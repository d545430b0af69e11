"""Rows of counts: decoded from each window's raw indices, joined, and checked after the scan.

Nodata, ignored codes and recodings apply to the few rows that the kernel returns, not to pixels.
Rows of windows with the same codebooks are decoded together, to spend little time under the GIL.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats.legends.codes import is_unclassified
from segeval.geo.grid import Window
from segeval.inputs.decoder import Codebook
from segeval.inputs.plan import ScanPlan
from segeval.inputs.scene import Layer
from segeval.kernels.counting import JointCounts
from segeval.model.layout import MOST_UNITS, ZoneKey
from segeval.model.markers import (
    COUNTED_ELSEWHERE,
    NO_ZONE,
    UNCLASSIFIED,
    UNKNOWN,
    first_reason,
    missing_index,
    pixel_account,
)
from segeval.model.table import Table, concat, sum_by, translation, used
from segeval.notes import Note
from segeval.scan.cells import Cells
from segeval.scan.findings import Findings
from segeval.scan.scene_window import SceneWindow
from segeval.text import listing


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


def in_units(rows: Rows, window: SceneWindow, cells: Cells) -> Rows:
    """From a window's rows by `map`, `cell`, `zone` and class, to those of a measure's table."""
    table, label = rows.table, rows.table["reference"]
    keys = {"map": table["map"], "grain": 0, **units_of_cells(window, cells, table["cell"])}
    keys |= {"zone": table["zone"], "reference": label, "predicted": label}
    return Rows(Table({}, table.amounts).with_keys(**keys), rows.classes, rows.zones)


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
            f"{plan.scenes[0].zones.raster.name} has {len(codes):,} zones on the reference grid, "
            f"and there must be from 1 to {MOST_UNITS:,}. Check that it holds zones, and that they "
            "overlap the reference."
        )
    named = len({names.get(code) for code in codes} - {None}) == len(codes)
    labels = tuple(names[code] for code in codes) if named else codes
    occurring = used(rows.zones, rows.table.keys["zone"]) if complete else ()
    joint = tuple(code for code in occurring if code not in names)
    overlaps = map(plan.zone_names.key, joint)
    return rows.relabelled(rows.classes, codes + joint), (*labels, *overlaps)


class WindowCodebooks(NamedTuple):
    """The codebook of each layer, to turn one map's raw indices into class codes.

    The indices are those of the reference, the zones if any, `MISSING` if it is `shared` between
    maps, and the prediction.
    """

    map: int
    reference: Codebook
    zones: Codebook | None
    shared: bool
    predicted: Codebook


@dataclass(frozen=True)
class WindowCounts:
    """The raw counts of a window, which hold wherever the same pixels are cut into the same cells.

    Attributes:
        layers: The reference and each map, to name the file of an unknown code.
        lost: The pixels that only some of the maps have.
    """

    by_map: list[tuple[WindowCodebooks, JointCounts]]
    layers: list[Layer]
    lost: int

    def __len__(self) -> int:
        return sum(len(joint.cell) for _, joint in self.by_map)


@dataclass(frozen=True)
class PlacedCounts:
    """A window's raw counts, its image and first cell, and where to record what they show."""

    counts: WindowCounts
    cells: Cells
    core: Window
    place: tuple[int, int, int, int]  # the image, then as `Cells.corner` has it
    findings: Findings

    def __len__(self) -> int:
        return len(self.counts)


def decode_rows(windows: Iterable[PlacedCounts]) -> Iterator[Rows]:
    """Turn the raw counts of windows into rows of classes by tile."""
    alike: dict[tuple[WindowCodebooks, Cells], list[PlacedCounts]] = {}
    for window in windows:
        for books, _ in window.counts.by_map:
            alike.setdefault((books, window.cells), []).append(window)
    return (_decode(books, cells, group) for (books, cells), group in alike.items())


def _decode(books: WindowCodebooks, cells: Cells, windows: Sequence[PlacedCounts]) -> Rows:
    joints = [window.counts.by_map[books.map][1] for window in windows]
    cell, indices, pixels = (np.concatenate(parts, axis=-1) for parts in zip(*joints, strict=True))
    places = np.array([(number, *window.place) for number, window in enumerate(windows)]).T
    origin, image, top, left, across = np.repeat(places, [len(j.cell) for j in joints], axis=1)
    if cells.has_several_images:
        image += np.concatenate(
            [cells.images_in(w.core, j.cell) for w, j in zip(windows, joints, strict=True)]
        )

    classes, (reference_labels, predicted_labels) = in_common(books.reference, books.predicted)
    truth, guess = reference_labels[indices[0]], predicted_labels[indices[-1]]
    missing = indices[-2] if books.shared else missing_index(guess)
    reason = first_reason(truth, missing)

    for position, book, index, unknown in (
        (0, books.reference, indices[0], (truth == UNKNOWN) & (books.map == 0)),
        (1 + books.map, books.predicted, indices[-1], (guess == UNKNOWN) & (reason == 0)),
    ):
        for number in sorted(set(origin[unknown].tolist())):
            window, rows = windows[number], unknown & (origin == number)
            totals = sum_by(index[rows], pixels[rows], len(book))
            window.findings.add_unknown(window.counts.layers[position], book, totals)

    cell_row, cell_col = np.divmod(cell, across)
    cell_row, cell_col = cell_row + top, cell_col + left
    areas = cells.block_areas(cell_row, cell_col)
    amounts = {"count": pixels} | ({} if areas is None else {"area": pixels * areas})
    table = Table({}, amounts).with_keys(
        map=books.map,
        grain=0,
        image=image,
        **cells.tiles(cell_row, cell_col),
        zone=zone_labels(books.zones, indices[1]),
        **as_scored(truth, guess, reason),
    )
    if (elsewhere := reason == COUNTED_ELSEWHERE).any():
        table = table.where(~elsewhere)
    return Rows(table, classes, books.zones.classes if books.zones else ())


def as_scored(truth: Column, guess: Column, reason: Column) -> dict[str, Column]:
    """The two sides' keys. A pixel that is left out has its reason as both."""
    return {
        "reference": np.where(reason < 0, reason, truth),
        "predicted": np.where(reason < 0, reason, np.maximum(guess, UNCLASSIFIED)),
    }


@lru_cache(maxsize=64)
def in_common(*books: Codebook) -> tuple[tuple[int, ...], list[Column]]:
    """The classes of all these codebooks, and each one's labels as positions among them."""
    classes = tuple(sorted({code for book in books for code in book.classes}))
    return classes, [translation(book.classes, classes)[book.labels] for book in books]


def check_scored(pixels: Mapping[str, int], plan: ScanPlan) -> None:
    """Raise if no pixel was scored. Batches are exempt, so that an empty one stops no training."""
    scene = plan.scenes[0]
    if not pixels["scored"] and not _is_batch(plan):
        names = listing(layer.raster.name for layer in scene.predicted)
        flags = [
            flag for flag, given in (("--mask", scene.mask), ("--erode", scene.erode)) if given
        ]
        flags += ["--ignore", "--reference-nodata"]
        raise InputError(
            f"Nothing is left to score in {names} against {scene.name}. "
            f"{pixel_account(pixels)} Check {', '.join(flags)} and --predicted-nodata."
        )


def _is_batch(plan: ScanPlan) -> bool:
    return plan.many and plan.scenes[0].image.name is None


def suspect_class_notes(plan: ScanPlan, present: Collection[int]) -> Iterator[Note]:
    """Warn of a class that was scored, though it may stand for no data."""
    preset, legend = plan.request.rules.preset, plan.legend
    code = preset.masked_as
    if code is not None and code in present and not plan.request.mask:
        text = (
            f"In {preset.name}, {code} is {legend.name(code)}, but exports may write masked pixels "
            f"as {code} too."
        )
        yield Note("masked as a class", text, "If they do here, give the study area to --mask.")
    if plan.declared or plan.request.reference:
        return
    for code in present:
        name = legend.name(code)
        if is_unclassified(name):
            text = f"The files call code {code} '{name}', and it is taken as a class."
            yield Note("unclassified as a class", text, f"--ignore {code} leaves it out.")
