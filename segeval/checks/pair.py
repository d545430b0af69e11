"""Two sources that were counted against each other, as the checks see them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segeval.formats.legends.codes import is_unclassified
from segeval.geo.grid import Window
from segeval.inputs.plan import ScanPlan
from segeval.inputs.scene import Layer, Scene
from segeval.measures.rows import Rows
from segeval.model import markers
from segeval.model.data import CountData
from segeval.model.table import Table
from segeval.paths import is_path, shown
from segeval.scan.findings import Findings
from segeval.scan.readers import SceneReader
from segeval.scan.scene_window import SceneWindow
from segeval.scan.tasks import current_tuning
from segeval.stats.crosstab import IGNORED, NODATA, OUTSIDE, Crosstab, Label, Side, are_few_scans
from segeval.stats.formulas import Tally

_LABELS: dict[int, Label] = {
    markers.UNCLASSIFIED: IGNORED,
    markers.IGNORED: IGNORED,
    markers.REFERENCE_NODATA: NODATA,
    markers.PREDICTED_NODATA: NODATA,
    markers.OUTSIDE: OUTSIDE,
}
_SIDE_OF_A_LOOK = 1024


class Member(NamedTuple):
    """One of the two sources.

    Attributes:
        position: That of its layer in every scene.
        map: Its name among the maps, or None for the reference.
    """

    side: Side
    position: int
    map: str | None

    @classmethod
    def of(cls, plan: ScanPlan, position: int) -> Member:
        layer, maps = plan.scenes[0].layers[position], plan.request.maps
        source, role = layer.source, layer.decoder.role
        first_map = 0 if plan.request.reference is None else 1
        map = None if role == "reference" else list(maps)[position - first_map]
        name = (
            shown(source.data) if is_path(source.data) else f"the {'prediction' if map else role}"
        )
        if map and plan.request.maps_in_each_file[name] > 1:
            name = f"{map} in {name}"  # a date of a stack or a catalogue
        side = Side(
            name,
            role,
            map if len(maps) > 1 else None,
            is_recoded=bool(layer.decoder.recoding.pairs)
            or layer.decoder.holds_ids
            or (source.recode, source.threshold) != (None, None),
            is_argmax=layer.decoder.band_mode == "argmax",
        )
        return cls(side, position, map)


@dataclass(frozen=True)
class Pair:
    """The reference and one map, or two dates.

    Attributes:
        by_image: The map's counts by image, if they were kept.
    """

    plan: ScanPlan
    crosstab: Crosstab
    members: tuple[Member, Member]
    by_image: Callable[[], Tally] | None = None

    @classmethod
    def of(cls, plan: ScanPlan, positions: tuple[int, int], rows: Rows, map: int = 0) -> Pair:
        """From the rows of a `Crosstabs`, for the layers at these positions."""
        first, second = (Member.of(plan, position) for position in positions)
        table = rows.table.where(rows.table.keys["map"] == map)
        labels, cells = _cells(table, rows.classes)
        rules, names = plan.request.rules, plan.legend.names
        crosstab = Crosstab(
            labels,
            labels,
            cells,
            first.side,
            second.side,
            rules.legend,
            {code: name for code, name in names.items() if not is_unclassified(name)},
            is_binary=rules.options["binary"],
            is_few_scans=are_few_scans(plan.images),
            images=len(plan.scenes),
            is_one_picture=len(plan.scenes) == 1 and not plan.scenes[0].image.grid.crs,
            is_of_dates=first.map is not None,
            may_be_untrained=not plan.request.needs_gdal,
        )
        return cls(plan, crosstab.with_labels({}, {}), (first, second))

    @classmethod
    def of_counts(cls, plan: ScanPlan, data: CountData, map: int) -> Pair:
        """From the counts of arrays, for which nothing more was measured."""
        crosstab = replace(Crosstab.of(data, map), may_be_untrained=True)
        members = (
            Member(crosstab.reference, 0, None),
            Member(crosstab.predicted, 1 + map, data.maps[map]),
        )
        return cls(plan, crosstab, members)

    def layers(self, member: Member) -> list[Layer]:
        return [scene.layers[member.position] for scene in self.plan.scenes]

    def first_layer(self, member: Member) -> Layer:
        """Its decoder and its source are those of all the member's layers."""
        return self.plan.scenes[0].layers[member.position]


def _cells(table: Table, classes: Sequence[int]) -> tuple[tuple[Label, ...], np.ndarray]:
    """A square of the classes and the words for none, without what is masked or eroded."""
    size = len(classes) + markers.MARKERS
    cells = np.zeros((size, size))
    cells[table["reference"], table["predicted"]] = table["count"]
    kept = [*range(len(classes)), *_LABELS]
    return (*classes, *_LABELS.values()), cells[np.ix_(kept, kept)]


def evenly(count: int, most: int) -> list[int]:
    """Up to `most` positions, spread evenly over `count`."""
    return sorted({(2 * step + 1) * count // (2 * most) for step in range(most if count else 0)})


def look_window(shape: tuple[int, int], centre: tuple[int, ...] | None = None) -> Window:
    """The pixels around a row and column, or around the middle."""
    row, col = (
        max(min(at - _SIDE_OF_A_LOOK // 2, side - _SIDE_OF_A_LOOK), 0)
        for at, side in zip(centre or (shape[0] // 2, shape[1] // 2), shape, strict=True)
    )
    return Window(row, col, _SIDE_OF_A_LOOK, _SIDE_OF_A_LOOK).within(shape)


@contextmanager
def look_at(scene: Scene, centre: tuple[int, ...] | None = None) -> Iterator[SceneWindow]:
    with closing(SceneReader(scene, Findings(), current_tuning())) as reader:
        yield SceneWindow(reader, look_window(scene.image.grid.shape, centre))
