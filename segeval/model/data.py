"""What `Counts` holds, and how two of those add up. The package works on this, unseen by users."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError, check_choice
from segeval.geo.area import SQUARE_METRES_PER_HECTARE
from segeval.geo.voxels import distance_unit
from segeval.model.growing import extended_by_new, sum_notes
from segeval.model.layout import UNIT_KEYS, Layout
from segeval.model.legend import WHITES, Legend, merge_legends
from segeval.model.markers import count_reasons, missing_notes
from segeval.model.provenance import Run
from segeval.model.scores import ScoreData
from segeval.model.spatial import Spatial
from segeval.model.table import Table, sum_by, used
from segeval.notes import Note
from segeval.options.analysis import Average, By
from segeval.text import listing, plural

if TYPE_CHECKING:
    import xarray as xr


KEYS = ("map", "grain", *UNIT_KEYS, "reference", "predicted")
FURTHER_KEYS = ("union", "sides")  # which only some measures have
_PARTS_JOINED = 32
_CODES_OF_MASKS = {0, 1, *WHITES}
_SETTLING = ("binary", "as_is", "ignore", "legend")  # options by which the user says what 255 is

_CUT_AT_UNSCORED = Note(
    "cut at unscored pixels",
    "These boundaries or objects were counted by segeval 0.2.0, which took the edges of unscored "
    "pixels for real ones. Their scores may be far off.",
    "Count the rasters again.",
)


class Part(NamedTuple):
    """Rows, with the lists that their keys point into.

    A pixel that is left out has its reason as both its `reference` and its `predicted` key. The
    `spatial` tables go by their measure. They have the same keys, but only scored pixels.
    """

    table: Table
    classes: tuple[int, ...]
    maps: tuple[str, ...]
    layout: Layout
    spatial: Mapping[str, Table] = {}


@dataclass(frozen=True, eq=False)
class CountData:
    """A sparse table of counts, and all that its keys refer to.

    Attributes:
        parts: The rows. They are joined when read, or when many small ones have been added.
        runs: The scans that made the rows. A typed matrix has none.
        spatial: What was measured of where pixels lie.
        needs_check: Whether some rows are of arrays, whose codes are doubted only when analysed.
            A batch alone is too little evidence, and a stop would end the user's loop.
        whole_reference: The reference's classes, if these counts are of one zone or group.
        average: How an analysis was told to take each class's score. It is never saved.
        are_unions: Whether its classes are the unions of other counts.
    """

    maps: tuple[str, ...]
    grains: tuple[int, ...]
    classes: tuple[int, ...]
    legend: Legend
    layout: Layout
    parts: tuple[Part, ...]
    notes: Sequence[Note] = ()
    scores: Mapping[str, ScoreData] = field(default_factory=dict)
    runs: Sequence[Run] = ()
    spatial: Spatial = Spatial()
    needs_check: bool = False
    whole_reference: tuple[int, ...] | None = None
    average: Average | None = None
    are_unions: bool = False

    @cached_property
    def table(self) -> Table:
        """All rows, summed and in the order of `KEYS`."""
        return self._joined([part.table for part in self.parts])

    @cached_property
    def spatial_tables(self) -> dict[str, Table]:
        """The same for each spatial measure."""
        measures = self.spatial.measures
        return {name: self._joined([own.spatial[name] for own in self.parts]) for name in measures}

    def _joined(self, by_part: Sequence[Table]) -> Table:
        def relabelled(table: Table, part: Part) -> tuple[Table, Layout]:
            table = table.relabelled(part.classes, self.classes, "reference", "predicted")
            return table.relabelled(part.maps, self.maps, "map"), part.layout

        rows = self.layout.gather(map(relabelled, by_part, self.parts))
        return rows.summed(*KEYS, *(key for key in FURTHER_KEYS if key in rows.keys))

    @property
    def widths(self) -> dict[str, float | list[float]]:
        """The distances and the least size that the spatial measures used."""
        return self.spatial.widths(image.grid for image in self.layout.images)

    @property
    def is_multilabel(self) -> bool:
        return "multilabel" in self.spatial.measures

    @property
    def is_averaged(self) -> bool:
        """Whether a class's score is the mean of its scores in the images, and not a pooled one."""
        return self.average == "images" if self.average else self.layout.has_volumes

    @property
    def stated_average(self) -> Average | None:
        """None for pooled pixels that nobody asked for."""
        return self.average or ("images" if self.is_averaged else None)

    def averaged(self, average: Average | None) -> CountData:
        return self if average in (None, self.average) else replace(self, average=average)

    @property
    def distance_unit(self) -> str | None:
        has_distances = "distances" in self.spatial.measures
        return distance_unit(self.layout.images[0].grid) if has_distances else None

    @property
    def settings(self) -> dict[str, object]:
        """What a result must state of how it was measured, where that is not the usual way."""
        stated = {"average": self.stated_average, "distance_unit": self.distance_unit}
        return {**{name: value for name, value in stated.items() if value}, **self.widths}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(self.legend.name, self.classes))

    @property
    def has_legend(self) -> bool:
        """Whether the user said what the classes are, as a typed matrix does too."""
        return (
            not self.runs or self.is_multilabel or any("legend" in run.options for run in self.runs)
        )

    @cached_property
    def reference_classes(self) -> tuple[int, ...]:
        return self.whole_reference or used(self.classes, self.rows().keys["reference"])

    @cached_property
    def pixels(self) -> dict[str, int]:
        """The pixel account. All maps are scored on the same pixels, so the first one gives it."""
        rows = self.rows()
        options = {name for run in self.runs for name in run.options}
        return count_reasons(rows["reference"], rows["count"], options)

    @property
    def has_unscored(self) -> bool:
        return bool((self.rows().keys["reference"] < 0).any())

    @property
    def all_notes(self) -> list[Note]:
        """The notes that were recorded, then those that follow from the counts and their scores."""
        pixels, present = self.pixels, used(self.classes, self.rows().keys["reference"])
        # A class that erosion took from one batch may remain in another.
        outdated = set(map(eroded_kind, present if self.spatial.erode else ()))
        notes = [note for note in self.notes if note.kind not in outdated]
        notes += missing_notes(pixels)
        if pixels["scored"]:
            notes += _threshold_notes(self)
        if self.spatial.cut_at_unscored:
            notes.append(_CUT_AT_UNSCORED)
        for name, scores in self.scores.items():
            notes += scores.all_notes
            if unscored := sorted(set(scores.classes) - set(self.classes)):
                text = (
                    f"There are scores for the classes {listing(unscored)}, which neither the "
                    "reference nor the map has."
                )
                notes.append(Note("scores without a class", text))
            if 1 in self.grains and scores.pixels["scored"] != pixels["scored"]:
                text = (
                    f"AUPRC rests on {plural(scores.pixels['scored'], 'pixel')} that have scores, "
                    f"and the other metrics of {name} on {pixels['scored']:,}."
                )
                notes.append(Note("scores on other pixels", text))
        return notes

    def option_values(self, name: str) -> set[Any]:
        """The values that a simple option had in the scans. None stands for its default."""
        return {run.options.get(name) for run in self.runs}

    def runs_of(self, map: str) -> list[Run]:
        return [run for run in self.runs if run.has_map(map)]

    @property
    def map_paths(self) -> dict[str, str]:
        """Where each map was first read from, as far as that is known."""
        paths = (
            (map, run.inputs.get("predicted", {}).get(run.scanned_name(map)))
            for map in self.maps
            for run in self.runs_of(map)[:1]
        )
        return {map: path for map, path in paths if path}

    @property
    def all_runs(self) -> tuple[Run, ...]:
        """The scans of the maps and of their scores."""
        return (*self.runs, *(run for scores in self.scores.values() for run in scores.runs))

    def rows(self, map: int = 0, grain: int = 0) -> Table:
        """The rows of the map and the grain at these positions."""
        table = self.table
        if len(self.maps) == len(self.grains) == 1:
            return table
        table = table.where(slice(*np.searchsorted(table.keys["map"], [map, map + 1])))
        return table.where(slice(*np.searchsorted(table.keys["grain"], [grain, grain + 1])))

    def matrix(self, map: int = 0, grain: int = 0, *, in_hectares: bool = False) -> Column:
        """The pooled matrix, with the reference in rows and a last column of unclassified."""
        rows, size = self.rows(map, grain), len(self.classes)
        rows = rows.where(rows["reference"] >= 0)
        cell = rows["reference"] * (size + 1) + rows["predicted"] % (size + 1)
        amounts = rows["area"] / SQUARE_METRES_PER_HECTARE if in_hectares else rows["count"]
        return sum_by(cell, amounts, size * (size + 1)).reshape(size, size + 1)

    @property
    def has_area(self) -> bool:
        return "area" in self.table.amounts

    def rekeyed(self, change: Callable[[Table], Table], **fields: Any) -> CountData:
        """These counts with changed rows, whose keys point into any new `fields`."""
        new = replace(self, **fields)
        spatial = {name: change(self.spatial_tables[name]) for name in new.spatial.measures}
        part = Part(change(self.table), new.classes, new.maps, new.layout, spatial)
        return replace(new, parts=(part,))

    def within(self, by: By, number: int) -> CountData:
        """The counts of one zone or group alone, under the same layout and without any scores."""

        def rows_in_it(table: Table) -> Table:
            if (key := (by, id(table))) not in self._by_unit:
                units = self.layout.units(by)
                rows, unit = units.assign(table)
                order = np.argsort(unit, kind="stable")
                starts = np.searchsorted(unit[order], range(len(units) + 1))
                self._by_unit[key] = np.arange(len(table))[rows][order], starts
            order, starts = self._by_unit[key]
            return table.where(order[starts[number] : starts[number + 1]])

        return self.rekeyed(rows_in_it, scores={}, whole_reference=self.reference_classes)

    @cached_property
    def _by_unit(self) -> dict[tuple[By, int], tuple[Column, Column]]:
        """For each of the tables, the order of its rows by unit, and where each unit starts."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        """A table's id holds only in this process."""
        return {name: value for name, value in vars(self).items() if name != "_by_unit"}

    def as_tolerant(self) -> CountData:
        """The counts in which a pixel is right if its class is predicted nearby."""
        part = Part(self.spatial_tables["tolerance"], self.classes, self.maps, self.layout)
        return replace(self, parts=(part,), scores={}, spatial=Spatial())

    def with_options(self, **options: Any) -> CountData:
        """The same counts, whose runs record what was done to them afterwards."""
        runs = tuple(replace(run, options=run.options | options) for run in self.runs)
        return replace(self, runs=runs)

    def map_position(self, name: str | None) -> int:
        """Find a map by its name, or by the path that it was read from. None is the first."""
        if name is None:
            return 0
        if not isinstance(name, str):
            raise InputError(f"Give one map by its name, such as '{self.maps[0]}', not {name!r}.")
        ending = f"/{name.removeprefix('./')}"
        by_path = [key for key, path in self.map_paths.items() if f"/{path}".endswith(ending)]
        for known in (name, *by_path):
            if known in self.maps:
                return self.maps.index(known)
        raise InputError(f"There is no map named '{name}'. The maps are {listing(self.maps)}.")

    def for_each_map_and_grain(self, dataset: Callable[[int, int], xr.Dataset]) -> xr.Dataset:
        """Stack a dataset for each map and grain, along whichever of the two have several."""
        grains = range(len(self.grains))
        by_map = [
            stack_along("grain", self.grains, [dataset(map, grain) for grain in grains])
            for map in range(len(self.maps))
        ]
        return stack_along("map", self.maps, by_map)

    def select(self, map: str | None = None, grain: int | None = None) -> CountData:
        maps = self.maps if map is None else (self.maps[self.map_position(map)],)
        if grain is not None:
            check_choice("grain", grain, *self.grains)
        grains = self.grains if grain is None else (int(grain),)

        def chosen(table: Table) -> Table:
            table = table.relabelled(self.maps, maps, "map")
            table = table.relabelled(self.grains, grains, "grain")
            return table.where((table.keys["map"] >= 0) & (table.keys["grain"] >= 0))

        scores = {name: scores for name, scores in self.scores.items() if name in maps}
        return self.rekeyed(chosen, maps=maps, grains=grains, scores=scores)

    def with_scores(self, scores: ScoreData, map: str | None) -> CountData:
        self.spatial.refuse("scores", ["multilabel"])
        name = self.maps[self.map_position(map)]
        return replace(self, scores={**self.scores, name: scores.under(self.legend)})

    def renamed(self, name: str) -> CountData:
        """The counts of a single map, under another name."""
        parts = tuple(part._replace(maps=(name,)) for part in self.parts)
        scores = {name: self.scores[self.maps[0]]} if self.scores else {}
        return replace(self, maps=(name,), parts=parts, scores=scores)

    def __add__(self, other: CountData) -> CountData:
        self, other = _in_one_coding(self, other)
        notes = sum_notes(self.notes, [*other.notes, *_notes_on_adding(self, other)])
        if len(self.maps) == len(other.maps) == 1 and self.maps != other.maps:
            other = other.renamed(self.maps[0])
        for what in ("maps", "grains", "scores"):
            ours, theirs = getattr(self, what), getattr(other, what)
            if set(ours) != set(theirs):
                raise InputError(
                    f"Cannot add counts with different {what}: {listing(ours) or 'none'} and "
                    f"{listing(theirs) or 'none'}. Count both with the same {what}."
                )
        if self.spatial != other.spatial:
            ours, theirs = (own.spatial.describe(own.widths) for own in (self, other))
            raise InputError(
                f"Cannot add counts with different widths: {ours} and {theirs}. Count both with "
                "the same options."
            )
        if self.distance_unit != other.distance_unit:
            units = f"{self.distance_unit} and in {other.distance_unit}"
            raise InputError(f"Cannot add counts with distances in {units}. Score them apart.")
        total = CountData(
            self.maps,
            self.grains,
            tuple(sorted({*self.classes, *other.classes})),
            merge_legends(self.legend, other.legend, self.classes + other.classes),
            self.layout.joined(other.layout),
            self.parts + other.parts,
            notes,
            {name: scores + other.scores[name] for name, scores in self.scores.items()},
            extended_by_new(self.runs, other.runs),  # the batches of a loop all look alike
            _spatial_of_sum(self, other),
            self.needs_check or other.needs_check,
        )
        return _compacted(total)


def _compacted(data: CountData) -> CountData:
    """Join the last parts once they are many and of a size, as the digits of a number carry."""
    while len(last := data.parts[-_PARTS_JOINED:]) == _PARTS_JOINED:
        sizes = [len(part.layout.images) for part in last]
        if 2 * sizes[0] > sum(sizes):
            break
        images = tuple(image for part in last for image in part.layout.images)
        layout = replace(data.layout, images=images, image_groups=())
        joined = replace(data, parts=last, layout=layout).rekeyed(lambda table: table)
        data = replace(data, parts=data.parts[:-_PARTS_JOINED] + joined.parts)
    return data


def stack_along(name: str, labels: Sequence[Any], parts: list[xr.Dataset]) -> xr.Dataset:
    """Datasets along a new dimension, unless there is only one."""
    import xarray as xr

    if len(labels) == 1:
        return parts[0]
    rules: dict[str, Any] = {"coords": "minimal", "compat": "override", "join": "exact"}
    return xr.concat(parts, name, data_vars="all", **rules).assign_coords({name: list(labels)})


def _in_one_coding(first: CountData, second: CountData) -> tuple[CountData, CountData]:
    """The two counts as if counted together, where only one may have shown that 255 means 1."""
    classes = {*first.classes, *second.classes}
    if not classes <= _CODES_OF_MASKS:
        return first, second
    chosen = [_is_chosen(first), _is_chosen(second)]
    is_mixed = 1 in classes and not classes.isdisjoint(WHITES)
    if all(chosen) or not (any(chosen) or is_mixed):
        return first, second
    unsure = [data for data in (first, second) if not _is_chosen(data)]
    if any(map(_is_stated, unsure)):
        return first, second
    if any(1 in data.classes and not set(WHITES).isdisjoint(data.classes) for data in unsure):
        is_one_class = False  # and joining their rows at every step of a loop would be slow
    else:
        whites = {side for data in unsure for side in _sides_with(data, WHITES)}
        ones = {side for data in unsure for side in _sides_with(data, (1,))}
        is_one_class = whites.isdisjoint(ones) and len(ones) < 2
    if is_one_class:
        return _as_binary(first), _as_binary(second)
    if any(chosen):
        raise InputError(
            "Some of these masks have 255 where others have 1. If 255 marks unlabelled pixels, "
            "count with ignore=255. If both mark the one class, count with binary=True."
        )
    return first, second


def _as_binary(data: CountData) -> CountData:
    if _is_chosen(data):
        return data
    parts = tuple(
        part._replace(classes=tuple(min(code, 1) for code in part.classes)) for part in data.parts
    )
    classes = tuple(sorted({min(code, 1) for code in data.classes}))
    return replace(data, classes=classes, parts=parts).with_options(binary=True, chosen=["binary"])


def _is_chosen(data: CountData) -> bool:
    return any("binary" in run.options.get("chosen", ()) for run in data.runs)


def _is_stated(data: CountData) -> bool:
    """Whether the user said what 255 is, as a typed matrix does too."""
    given = (run.options.get(name) for run in data.runs for name in _SETTLING)
    return not data.runs or any(value is not None for value in given)


def _sides_with(data: CountData, codes: tuple[int, ...]) -> list[str]:
    keys = data.table.keys
    return [s for s in ("reference", "predicted") if set(codes) & set(used(data.classes, keys[s]))]


def eroded_kind(code: int) -> str:
    """The kind of the note that erosion has left nothing of this class."""
    return f"class {code} eroded away"


def _threshold_notes(data: CountData) -> Iterator[Note]:
    """A threshold that suits one map may be above every value of another."""
    for map, name in enumerate(data.maps):
        thresholds = {run.map_option(name, "threshold") for run in data.runs_of(name)}
        # Of annotations, a threshold picks shapes and makes nothing binary.
        for threshold in (
            thresholds - {None}
            if True in data.option_values("binary") or data.is_multilabel
            else ()
        ):
            if 1 not in used(data.classes, data.rows(map).keys["predicted"]):
                text = f"No pixel of {name} reaches its threshold, {threshold:g}, so it is all 0."
                remedy = f"Give it a threshold of its own with --for {name} threshold=VALUE."
                yield Note("high threshold", text, remedy if len(data.maps) > 1 else "")


def _spatial_of_sum(ours: CountData, theirs: CountData) -> Spatial:
    """What a sum has measured. The rules for unscored pixels differ only where there are some."""
    if ours.spatial.cut_at_unscored == theirs.spatial.cut_at_unscored:
        return ours.spatial
    cut, other = (ours, theirs) if ours.spatial.cut_at_unscored else (theirs, ours)
    if other.has_unscored:
        raise InputError(
            "Cannot add these counts: one is from segeval 0.2.0, which measured boundaries and "
            "objects by other rules where pixels are not scored. Count its rasters again."
        )
    return cut.spatial


def _notes_on_adding(ours: CountData, theirs: CountData) -> Iterator[Note]:
    """Warn of a sum of what may be different things."""
    runs = (*ours.runs[:1], *theirs.runs[:1])
    if ours.maps != theirs.maps and len(ours.maps) == len(theirs.maps) == 1:
        same_place = len(runs) == 2 and runs[0].inputs["reference"] == runs[1].inputs["reference"]
        if same_place or any(run.has_named_maps for run in runs):
            (first,), (second,) = ours.maps, theirs.maps
            text = f"The maps {first} and {second} were pooled as one, named {first}."
            yield Note("pooled maps", text, "To keep them apart, count them together.")
    if len(runs) < 2 or runs[0].options == runs[1].options:
        return
    for option, value in (("binary", True), ("missing", "wrong")):
        stated = [run.options for run in runs if option not in run.options.get("chosen", ())]
        if len({options.get(option) == value for options in stated}) > 1:
            yield Note(
                "other rules",
                f"Counts with and without --{option} were added together. Count them all in the "
                "same way.",
            )
