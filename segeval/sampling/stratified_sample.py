"""From sample points, or a sample matrix, to a survey of each map."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, TypedDict

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats.legends.load import load_recoding
from segeval.formats.tables.points import Samples
from segeval.inputs.spec import Request
from segeval.model.data import CountData
from segeval.model.legend import Legend
from segeval.model.levels import LegendLevel
from segeval.model.table import Table, used
from segeval.notes import Note
from segeval.sampling.frames import WHOLE_MAP, Frame, plots_of
from segeval.sampling.labelled import (
    Account,
    SampledMap,
    check_transitions,
    point_codes,
    reference_codes,
    with_transitions,
)
from segeval.sampling.regions import Regions, zone_column, zones_of
from segeval.sampling.strata import (
    Design,
    Stratified,
    choose_frame,
    mapped_areas,
    sized_strata,
    stratify,
)
from segeval.sampling.survey import Survey
from segeval.stats.formulas import positions
from segeval.stats.metrics import ScoredRows
from segeval.text import listing, plural

ALTERNATE = "--alternate-field"


class PointColumns(TypedDict, total=False):
    """What became of each point. `reference` and `predicted` are by map and then by point."""

    id: Sequence[object]
    x: Floats
    y: Floats
    status: Column
    stratum: Column
    weight: Floats
    reference: Column
    predicted: Column
    zone: Column


class Treatment(NamedTuple):
    """How a sample is scored, where that is not simply as it was read.

    Attributes:
        drawn_in: The frame, if it is that of another date's map.
        other_classes: Those of other dates, which get a place in the result and nothing more.
        level: The groups to score in place of the classes.
        is_tolerant: Whether a point is right if the map has its class near by.
    """

    drawn_in: Frame | None = None
    other_classes: frozenset[int] = frozenset()
    level: LegendLevel | None = None
    is_tolerant: bool = False

    def are_alike(self, one: int | None, other: int | None) -> bool:
        group_of: Mapping[Any, int] = self.level.group_of if self.level else {}
        return one == other or group_of.get(one, "none") == group_of.get(other)


@dataclass(frozen=True)
class StratifiedSample:
    """A survey of each map, whose cells are the same points in the same order.

    Attributes:
        totals: The account of the points.
        mapped_hectares: By map and class, if they are known.
        points: Empty for a sample matrix.
        coverage: The share of the labelled points that lie in no gap of a map.
    """

    surveys: dict[str, Survey]
    design: str
    totals: dict[str, int]
    notes: list[Note]
    mapped_hectares: Floats | None = None
    regions: Regions | None = None
    points: PointColumns = field(default_factory=PointColumns)
    coverage: float = 1.0
    frame: Frame = field(default_factory=lambda: Frame([]))

    @property
    def first(self) -> Survey:
        return next(iter(self.surveys.values()))

    def at_level(self, level: LegendLevel) -> "StratifiedSample":
        """With groups in place of the classes, and the strata as they were."""
        classes, groups = self.first.classes, level.groups(self.first.classes)
        group = level.positions(classes)[: len(classes)].astype(np.int64)

        def summed(by_class: Floats | None) -> Floats | None:
            return None if by_class is None else by_class @ np.eye(len(groups))[group]

        regions = self.regions and replace(
            self.regions,
            mapped_hectares=summed(self.regions.mapped_hectares),
            mapped_pixels=summed(self.regions.mapped_pixels),
        )
        surveys = {
            name: own.regrouped(group, groups, level.legend) for name, own in self.surveys.items()
        }
        return replace(
            self, surveys=surveys, mapped_hectares=summed(self.mapped_hectares), regions=regions
        )


def from_matrix(data: CountData, design: Design) -> StratifiedSample:
    cells = ScoredRows.of(data).rows.summed("reference", "predicted")
    if len(data.maps) > 1 or cells["count"].dtype.kind == "f" or cells["predicted"].min() < 0:
        raise InputError(
            "A sample matrix must hold whole numbers of points, for one map. Give the counts of "
            "points, and not areas or proportions."
        )
    if design.kind == "simple":
        strata = sized_strata([WHOLE_MAP], {WHOLE_MAP: 1.0}, {}, Legend(), design)
        cells = cells.with_keys(stratum=0)
    else:
        unmapped = set(data.classes) - set(used(data.classes, cells["predicted"]))
        strata = sized_strata(data.classes, {}, {}, data.legend, design, unmapped=unmapped)
        cells = cells.with_keys(stratum=cells["predicted"])
    surveys = {data.maps[0]: Survey(cells, strata, data.classes, data.legend, design.fpc)}
    mapped = (
        strata.hectares[None] if strata.are_map_classes and strata.hectares is not None else None
    )
    return StratifiedSample(surveys, design.kind, data.pixels, list(data.all_notes), mapped)


def from_points(
    samples: Samples,
    maps: Sequence[SampledMap],
    by_strata: SampledMap | None,
    request: Request,
    design: Design,
    treatment: Treatment,
) -> StratifiedSample:
    """`by_strata` is the first map as it was read with a raster or polygons of strata."""
    reference = reference_codes(samples, maps[0], request)
    samples = with_transitions(samples, maps[0].legend)
    account = Account.of(samples, reference, maps)
    scored, notes = account.status == "scored", list(account.notes)
    plots = plots_of(samples)
    own_classes = _classes(samples, reference, maps, scored, request, notes)
    classes = tuple(sorted(treatment.other_classes.union(own_classes)))
    frame = treatment.drawn_in or choose_frame(samples, maps[0], by_strata, plots, design, notes)
    notes += check_transitions(
        samples, reference, maps[0].legend, is_drawn_here=frame.is_first_map or frame.are_classes
    )
    has_others = len(maps) > 1 or (treatment.other_classes and not treatment.drawn_in)
    if has_others and frame.are_classes and not samples.drawn:
        text = f"The strata are taken to be the classes of {maps[0].name}."
        notes.append(
            Note(
                "first map's strata",
                text,
                "If the points were drawn from other strata, give those as --strata.",
            )
        )

    # A point of the frame that some map lacks still counts, as one that adds to no total.
    in_frame = np.array(
        [own is not None for own in (maps[0].predicted if frame.is_first_map else frame.strata)]
    )
    is_used = scored | (account.is_answered & in_frame & (maps[0].pixels is not None))
    at, first = np.flatnonzero(is_used), replace(maps[0], classes=classes)
    stratified = stratify(samples, frame, at, plots, first, design, notes)
    if treatment.drawn_in:
        stratified = stratified._replace(strata=replace(stratified.strata, are_map_classes=False))
    zones, zone = zones_of(samples, maps[0])
    keys = {"stratum": stratified.stratum}
    if plots is not None:
        keys["plot"] = plots[at]
    second = _second_labels(samples, maps[0], request)
    truths = list(_accepted_labels(reference, second, maps, scored, treatment, notes))
    for number, (map, truth) in enumerate(zip(maps, truths, strict=True)):
        mapped_as = (
            _forgiven(map, truth, second, treatment) if treatment.is_tolerant else map.predicted
        )
        for side, codes in (("reference", truth), ("predicted", mapped_as)):
            keys[f"{side} {number}"] = positions(codes, classes)[at] * scored[at]
    keys |= {"zone": zone[at], "scored": scored[at].astype(np.int8)}
    cells, pixel_hectares, extent = _alike_together(keys, stratified)
    recoding = load_recoding(request.reference.recode if request.reference else None).pairs
    absent = recoding.keys() - set(recoding.values()) | set(classes) - set(own_classes)
    surveys = {
        map.name: Survey(
            cells.with_keys(reference=cells[f"reference {n}"], predicted=cells[f"predicted {n}"]),
            stratified.strata,
            classes,
            maps[0].legend,
            fpc=design.fpc,
            pixel_hectares=pixel_hectares,
            also_mapped=_mapped_in_strata(frame, stratified, classes) if n == 0 else (),
            extent=extent,
            inside=cells["scored"] > 0,
            not_classes=positions([*map.nodata_codes, *absent], classes).tolist(),
            scanned=positions(list(map.sizes.by_class()[0]), classes).tolist(),
        )
        for n, map in enumerate(maps)
    }
    mapped, is_scanned = mapped_areas(maps, stratified, classes, design, notes)
    points = _point_columns(samples, account, truths, maps, stratified, at, keys.get("plot"))
    regions = None
    if zones:
        regions = Regions.of(
            zones, maps, frame, stratified.keys, classes, cells, is_scanned=is_scanned
        )
        points["zone"] = zone_column(zones, zone)
    of_maps = [note for map in (*maps, by_strata) if map for note in map.notes]
    sample = StratifiedSample(
        surveys,
        design="simple" if frame.is_whole else "stratified",
        totals=account.totals(has_mask=request.mask is not None),
        notes=[*samples.notes, *of_maps, *notes],
        mapped_hectares=mapped,
        regions=regions,
        points=points,
        coverage=account.coverage(maps),
        frame=frame,
    )
    return sample.at_level(treatment.level) if treatment.level else sample


def _classes(
    samples: Samples,
    reference: Sequence[int | None],
    maps: Sequence[SampledMap],
    scored: Column,
    request: Request,
    notes: list[Note],
) -> tuple[int, ...]:
    columns, declared = (reference, *(map.predicted for map in maps)), request.rules.legend.classes
    seen: set[Any] = {codes[at] for codes in columns for at in np.flatnonzero(scored).tolist()}

    def points_with(labels: Sequence[int]) -> str:
        found = np.any([[code in labels for code in codes] for codes in columns], axis=0)
        return samples.named(np.flatnonzero(found & scored))

    if declared and (unknown := sorted(seen - set(declared))):
        raise InputError(
            f"{samples.name} has the labels {listing(unknown)}, which the legend lacks. Correct "
            f"point {points_with(unknown)}, add those codes to the legend, or give them to "
            "--ignore."
        )
    mapped = {code for map in maps for code in map.classes}
    if mapped and (unmapped := sorted(seen - mapped)):
        names = listing(map(maps[0].legend.name, unmapped))
        text = (
            f"Some points have labels that the map never uses: {names} ({points_with(unmapped)})."
        )
        notes.append(Note("unmapped labels", text))
    return tuple(sorted(seen.union(mapped, declared)))


def _second_labels(samples: Samples, map: SampledMap, request: Request) -> list[int | None]:
    """Empty if the points have none."""
    assert request.reference is not None
    if ALTERNATE not in samples.fields:
        return []
    return point_codes(samples, ALTERNATE, request.reference, map.legend, request.rules)


def _forgiven(
    map: SampledMap, truth: Sequence[int | None], second: Sequence[int | None], treatment: Treatment
) -> list[int | None]:
    """The map's classes, with a point's own in place of one wherever that is mapped near by."""
    rows = zip(map.predicted, map.nearby, truth, second or truth, strict=True)
    return [
        own if any(treatment.are_alike(*pair) for pair in product(near, (own, other))) else code
        for code, near, own, other in rows
    ]


def _accepted_labels(
    reference: list[int | None],
    second: list[int | None],
    maps: Sequence[SampledMap],
    scored: Column,
    treatment: Treatment,
    notes: list[Note],
) -> Iterator[list[int | None]]:
    """The reference for each map: a point's second label if the map has that, else its first."""
    if not second:
        yield from [reference] * len(maps)
        return
    for map in maps:
        labels = zip(reference, second, map.predicted, scored, strict=True)
        truth = [
            other if counts and treatment.are_alike(other, code) else own
            for own, other, code, counts in labels
        ]
        changed = sum(own != taken for own, taken in zip(reference, truth, strict=True))
        text = (
            f"The second label is used at {plural(changed, 'point')}, where it agrees with the "
            "map. That pulls the estimated areas towards the map's, so quote areas from a run "
            f"without {ALTERNATE}."
        )
        notes.append(Note("second labels", text, scope=map.name if len(maps) > 1 else ""))
        yield truth


def _alike_together(
    keys: dict[str, Column], stratified: Stratified
) -> tuple[Table, Floats | None, Floats]:
    """One cell for the points that are alike in keys and weights; its pixels' area and extent."""
    keys, areas = dict(keys), None
    if stratified.pixel_hectares is not None:
        areas, keys["area"] = np.unique(stratified.pixel_hectares, return_inverse=True)
    extents, keys["extent"] = np.unique(stratified.extent, return_inverse=True)
    cells = Table(keys, {"count": np.ones(len(keys["stratum"]), np.int64)}).summed()
    return cells, None if areas is None else areas[cells["area"]], extents[cells["extent"]]


def _mapped_in_strata(
    frame: Frame, stratified: Stratified, classes: Sequence[int]
) -> list[tuple[int, int]]:
    labels = positions([code for _, code in frame.classes_in], classes)
    strata = positions([stratum for stratum, _ in frame.classes_in], stratified.keys)
    return list(zip(labels, strata, strict=True))


def _point_columns(
    samples: Samples,
    account: Account,
    truths: Sequence[list[int | None]],
    maps: Sequence[SampledMap],
    stratified: Stratified,
    used: Column,
    plots: Column | None,
) -> PointColumns:
    strata, stratum = stratified.strata, stratified.stratum
    firsts = slice(None) if plots is None else np.unique(plots, return_index=True)[1]
    names, weights = np.full(len(samples.ids), None), np.full(len(samples.ids), np.nan)
    names[used] = np.array(strata.names, object)[stratum]
    units = np.bincount(stratum[firsts], minlength=len(strata.names))
    weights[used] = strata.population[stratum] / units[stratum] * stratified.extent
    places: PointColumns = {"x": samples.x, "y": samples.y} if len(samples.x) else {}
    return {
        "id": samples.ids,
        **places,
        "status": account.status,
        "stratum": names,
        "weight": weights,
        "reference": np.array(truths, object),
        "predicted": np.array([map.predicted for map in maps], object),
    }
