"""The strata of a sample with their sizes, and what each point stands for within its own."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats.legends.codes import as_number, split_label
from segeval.formats.tables.design import STRATUM, WEIGHT, StratumSize, read_sizes
from segeval.formats.tables.points import Samples
from segeval.model.legend import Legend, code_for_name
from segeval.notes import Note
from segeval.options.analysis import Weight
from segeval.paths import StrPath
from segeval.sampling.frames import WHOLE_MAP, Frame, drawn_frame, strata_by_plot
from segeval.sampling.labelled import SampledMap, as_label
from segeval.sampling.survey import Strata
from segeval.stats.formulas import positions, ratio
from segeval.stats.metrics import are_unequal
from segeval.text import listing, percent

Sizes = Sequence[float] | Mapping[Any, float] | StrPath
GivenSizes = list[StratumSize]  # those that go by their order have no labels
_UNSIZED = (
    "The sizes of the strata are not known, as no map gives them. Give them with --strata-sizes."
)
_ALIKE = 0.01  # maps on different grids never cover exactly the same ground


def load_sizes(sizes: Sizes, notes: list[Note]) -> GivenSizes:
    """The sizes of strata as users give them: in order, by code or name, or in a table."""
    if isinstance(sizes, str | os.PathLike):
        return read_sizes(sizes, notes)
    if hasattr(sizes, "items"):
        return [StratumSize((label,), size) for label, size in sizes.items()]
    return [StratumSize((), size) for size in sizes]


def _match_sizes(
    sizes: GivenSizes, keys: Sequence[Any], names: Sequence[str], unmapped: Collection[int]
) -> Floats:
    """The size of each stratum. A class that the map is not seen to use needs none."""
    needed = [position for position, key in enumerate(keys) if key not in unmapped]
    found = np.zeros(len(keys))
    if not any(labels for labels, _ in sizes):
        if len(sizes) not in (len(keys), len(needed)):
            strata = listing((names[position] for position in needed), 12)
            raise InputError(
                f"There are {len(sizes)} strata sizes, but the sample has these strata: {strata}. "
                "Give --strata-sizes one size for each, and none for a class that is ignored."
            )
        found[slice(None) if len(sizes) == len(keys) else needed] = [size for _, size in sizes]
        return found

    by_key, by_name = {key: n for n, key in enumerate(keys)}, dict(enumerate(map(str, names)))
    sized = set()
    for labels, size in sizes:
        position = _position(labels, by_key, by_name)
        if position is not None and position in sized:
            raise InputError(
                f"Stratum {by_name[position]} has two sizes in --strata-sizes. Give it one."
            )
        if position is not None:
            found[position] = size
            sized.add(position)
        elif size:
            raise InputError(
                f"Stratum {' '.join(map(str, labels))} has a size in --strata-sizes, but has no "
                "sample point. Check its name, or label points in it."
            )
    if unsized := [names[position] for position in needed if position not in sized]:
        raise InputError(f"Stratum {listing(unsized)} has no size. Add it to --strata-sizes.")
    return found


def _position(
    labels: Sequence[object], by_key: Mapping[Any, int], by_name: Mapping[int, str]
) -> int | None:
    """A name comes before a code, since a typed matrix numbers its named classes itself."""
    texts = [str(label).strip() for label in labels if as_number(label) is None]
    parts = list(map(split_label, map(str, labels)))
    candidates = chain(
        map(by_key.get, texts),
        (code_for_name(by_name, name) for name in (*texts, *(name for _, name in parts if name))),
        (by_key.get(code) for code, _ in parts),
        (code_for_name(by_name, str(code)) for code, _ in parts if code is not None),
    )
    return next((position for position in candidates if position is not None), None)


@dataclass(frozen=True)
class Design:
    """How the points were drawn, any sizes that the user gave, and what strata weigh by.

    `weight`, `drawn` and `missing` are None if the user did not say.
    """

    kind: Literal["stratified", "simple"]
    sizes: GivenSizes | None
    weight: Weight | None = None
    drawn: Weight | None = None
    hectares_per_unit: float | None = None
    fpc: bool = False
    missing: Literal["drop"] | None = None


class Stratified(NamedTuple):
    """The strata, and for each point in use its stratum's position and its weights.

    Attributes:
        keys: What the frame calls each stratum.
        extent: Each point's share of what a sampling unit of its stratum stands for.
        pixel_hectares: Each point's ground area, if pixels had equal chances.
    """

    strata: Strata
    keys: Sequence[Any]
    stratum: Column
    extent: Floats
    pixel_hectares: Floats | None


def areas_vary(pixel_hectares: Floats | None) -> bool:
    """Whether the points' pixels differ in ground area. A point off the map has none."""
    return pixel_hectares is not None and are_unequal(pixel_hectares[pixel_hectares > 0])


def choose_frame(
    samples: Samples,
    map: SampledMap,
    by_strata: SampledMap | None,
    plots: Column | None,
    design: Design,
    notes: list[Note],
) -> Frame:
    """The frame that the options state, or else that the points record, or else the map's classes.

    `by_strata` is the map as it was read with a raster or polygons of strata.
    """
    frame, weights = Frame.of_classes(map), samples.fields.get(WEIGHT)
    if samples.drawn and design.drawn == "area":
        raise InputError(f"In {samples.name} each pixel had the same chance, so drop --drawn area.")
    if design.kind == "simple":
        frame = frame.whole()
    elif STRATUM in samples.fields:
        frame = frame.with_strata([as_label(cell) for cell in samples.fields[STRATUM]])
    elif by_strata:
        frame = Frame.of_zones(by_strata)
    elif samples.drawn:
        frame = drawn_frame(samples, map, notes)
    elif weights and not _follow(weights, frame.strata):
        text = (
            "The weights do not show the map's classes to be the strata, so the sample is taken as "
            "one stratum."
        )
        notes.append(Note("one stratum", text, f"If it has several, name them with {STRATUM}."))
        frame = frame.whole()
    if plots is None:
        return frame
    is_stated = STRATUM in samples.fields
    return replace(
        frame, strata=strata_by_plot(frame.strata, plots, samples, notes, are_stated=is_stated)
    )


def _follow(weights: Sequence[float], classes: Sequence[Any]) -> bool:
    """Whether each class has one weight, and not all the same."""
    pairs = {(code, w) for code, w in zip(classes, weights, strict=True) if code is not None}
    return len(pairs) == len(dict(pairs)) and len({weight for _, weight in pairs}) > 1


def stratify(
    samples: Samples,
    frame: Frame,
    used: Column,
    plots: Column | None,
    map: SampledMap,
    design: Design,
    notes: list[Note],
) -> Stratified:
    """`used` are the points that count, and `map` has the classes of the whole estimate."""
    if lost := [at for at in used.tolist() if frame.strata[at] is None]:
        raise InputError(
            f"Point {samples.named(lost)} has no stratum. Give it one, or remove its row."
        )
    if design.weight is None and areas_vary(frame.pixel_hectares):
        design = replace(design, weight="area")
    keys = _keys(frame, used, map.classes)
    of_all = positions(frame.strata, keys)
    stratum, weights = of_all[used], np.array(samples.fields.get(WEIGHT, np.ones(len(of_all))))
    unmapped = set(keys) - {*frame.pixels, *frame.strata} if frame.are_classes else None
    legend = map.legend if frame.are_classes else Legend()

    def sized(sizes: GivenSizes | None) -> Strata:
        pixels = frame.pixels or ({WHOLE_MAP: 1.0} if frame.is_whole else {})
        if sizes is None and not frame.are_sized:
            raise InputError(_UNSIZED)
        own = replace(design, sizes=sizes)
        return sized_strata(
            keys, pixels, frame.hectares, legend, own, unmapped=unmapped, are_sized=frame.are_sized
        )

    firsts = slice(None) if plots is None else np.unique(plots[used], return_index=True)[1]
    units = np.bincount(stratum[firsts], minlength=len(keys))
    per_unit = ratio(np.bincount(stratum, weights[used], len(keys)), units)
    if WEIGHT in samples.fields:
        # Points with no label hand their weight to the others of their stratum.
        counts = (of_all >= 0) & ~np.isin(np.arange(len(of_all)), list(samples.repeated))
        totals = np.bincount(of_all[counts], weights[counts], len(keys))
        strata = replace(sized([StratumSize((), total) for total in totals]), is_estimated=True)
        strata = replace(strata, units=sized(design.sizes).population) if design.fpc else strata
    else:
        strata = sized(design.sizes)
        is_ground = any(add_up(strata.population, own) for own in (frame.pixels, frame.hectares))
        if plots is not None and design.sizes is not None and not is_ground:
            # The sizes count plots, so a partial plot weighs less than a whole one anywhere.
            mean = np.average(np.nan_to_num(per_unit), weights=strata.population)
            per_unit = np.full(len(keys), mean)
        elif plots is not None:
            strata = replace(strata, units=np.nan_to_num(strata.population / per_unit))
    _check_against_record(samples, strata, of_all, notes)
    strata = replace(strata, is_census=_is_census(frame, keys, strata, used, stratum, units))
    areas = _pixel_areas(frame, used, stratum, strata, design, notes)
    return Stratified(strata, keys, stratum, weights[used] / per_unit[stratum], areas)


def _is_census(
    frame: Frame, keys: Sequence[Any], strata: Strata, used: Column, stratum: Column, units: Column
) -> Column | bool:
    """For each stratum, whether each of its pixels is a labelled unit of the sample."""
    are_pixels = frame.are_sized or add_up(strata.population, frame.pixels)
    if frame.drawn_pixels is None or not are_pixels:
        return False
    scanned = np.array([frame.pixels.get(key, 0) for key in keys])
    pixels = scanned if frame.are_sized else strata.population
    is_census = (units == pixels) & (units > 0)
    for number in np.flatnonzero(is_census):
        different = np.unique(frame.drawn_pixels[used[stratum == number]], axis=0)
        is_census[number] = len(different) == units[number]
    return np.asarray(is_census)


def _keys(frame: Frame, used: Column, classes: Sequence[int]) -> Sequence[Any]:
    if frame.are_classes:
        return sorted({*classes, *frame.pixels})
    if frame.are_sized:
        return list(frame.pixels or [WHOLE_MAP])
    present = {frame.strata[at] for at in used.tolist()}
    return sorted(present, key=lambda key: (isinstance(key, str), key))


def _check_against_record(
    samples: Samples, strata: Strata, stratum: Column, notes: list[Note]
) -> None:
    if not samples.drawn:
        return
    recorded = np.array([point.pixels for point in samples.drawn])[stratum >= 0]
    if not np.allclose(strata.population[stratum[stratum >= 0]], recorded, rtol=1e-3):
        text = (
            "the options give other strata or sizes than the points record from when they were "
            "drawn."
        )
        remedy = (
            "To use the recorded ones, drop --design, --strata, --strata-sizes and --weight-field."
        )
        notes.append(Note("other design", text, remedy, scope=samples.name))


def _pixel_areas(
    frame: Frame, used: Column, stratum: Column, strata: Strata, design: Design, notes: list[Note]
) -> Floats | None:
    """The areas that the points are weighted by, if any."""
    if frame.pixel_hectares is None:
        return None
    if strata.hectares is None:
        text = (
            f"The {'weights' if strata.is_estimated else 'strata sizes'} add up to "
            f"{strata.population.sum():,.9g}, which is neither the "
            "map's pixels nor its hectares, so no area is given in hectares."
        )
        notes.append(Note("no hectares", text, "Give their unit with --hectares-per-unit."))
    if design.drawn == "area":
        return None
    areas = frame.pixel_hectares[used]
    if design.hectares_per_unit is None and add_up(strata.population, frame.pixels):
        return areas
    if not areas_vary(areas) or strata.hectares is None or strata.is_estimated:
        return None
    if design.hectares_per_unit is None:  # the sizes are hectares, which its points share out
        mean = ratio(*(np.bincount(stratum, own, len(strata.names)) for own in (areas, None)))
        return np.asarray(areas * ratio(strata.hectares, strata.population * mean)[stratum])
    text = (
        "The points' pixels differ in ground area by up to "
        f"{percent(areas.max() / areas.min() - 1)}, "
        "and with --hectares-per-unit all points of a stratum stand for the same area."
    )
    remedy = (
        "Drop --hectares-per-unit and --strata-sizes to take the areas from the map, or give "
        "--drawn area if every hectare had the same chance."
    )
    notes.append(Note("unequal pixels", text, remedy))
    return None


def add_up(sizes: Floats, whole: Mapping[Any, float]) -> bool:
    return bool(whole) and math.isclose(sizes.sum(), sum(whole.values()), rel_tol=1e-3)


def sized_strata(
    keys: Sequence[Any],
    pixels: Mapping[Any, float],
    hectares: Mapping[Any, float],
    legend: Legend,
    design: Design,
    *,
    unmapped: Collection[int] | None = None,
    are_sized: bool = True,
) -> Strata:
    """Strata with the sizes that the user gave, or else with the map's.

    If they `are_sized`, `pixels` and `hectares` are by stratum. Otherwise only their sums tell.
    If they are the map's classes, `unmapped` has those that it is not seen to use.
    """
    names = [legend.name(key) if isinstance(key, int) else key for key in keys]
    area: Floats | None = None
    if design.sizes is not None:
        population = _match_sizes(design.sizes, keys, names, unmapped or ())
        # They may be of one region only, so they tell hectares only if they cover the map.
        if hectares and add_up(population, pixels):
            area = population * _hectares_per_pixel(keys, pixels, hectares, design, are_sized)
        elif add_up(population, hectares):
            area = population / population.sum() * sum(hectares.values())
    elif pixels:
        population = np.array([pixels.get(key, 0.0) for key in keys], float)
        area = np.array([hectares.get(key, 0.0) for key in keys]) if hectares else None
    else:
        raise InputError(_UNSIZED)
    if design.weight == "area" and not hectares:
        raise InputError("--weight area needs a map with a CRS. Drop --weight area.")
    if design.drawn == "area" and not hectares and design.sizes is None:
        raise InputError("--drawn area needs a map with a CRS, or --strata-sizes in ground area.")
    if design.hectares_per_unit is not None:
        area = population * design.hectares_per_unit
    if design.drawn == "area" and area is not None:  # what was drawn from is ground, not pixels
        population = area / area.sum() * population.sum()
    by_area = "area" in (design.weight, design.drawn)
    return Strata(names, population, area, by_area, are_map_classes=unmapped is not None)


def _hectares_per_pixel(
    keys: Sequence[Any],
    pixels: Mapping[Any, float],
    hectares: Mapping[Any, float],
    design: Design,
    are_sized: bool,
) -> Floats | float:
    """The mean ground area of a pixel in each stratum."""
    means = {key: hectares[key] / pixels[key] for key in pixels}
    overall = sum(hectares.values()) / sum(pixels.values())
    if are_sized:
        return np.array([means.get(key, overall) for key in keys])
    if design.drawn == "area" and max(means.values()) > 1.001 * min(means.values()):
        raise InputError(
            "The map's pixels differ in ground area, so --drawn area needs --strata-sizes in "
            "hectares, and not in pixels."
        )
    return overall


class MappedAreas(NamedTuple):
    """Hectares by map and class, if they are known; and whether the maps' own scans gave them."""

    hectares: Floats | None
    are_scanned: bool = False


def mapped_areas(
    maps: Sequence[SampledMap],
    stratified: Stratified,
    classes: Sequence[int],
    design: Design,
    notes: list[Note],
) -> MappedAreas:
    """The mapped areas to set beside estimated ones. They must be of the same ground and unit."""
    if (of_strata := stratified.strata.hectares) is None:
        return MappedAreas(None)
    scans, ground = [map.sizes.by_class()[1] for map in maps], float(of_strata.sum())
    totals = [sum(scan.values()) for scan in scans]
    remedy = "To get the mapped areas too, give that ground as --mask."
    # If the strata are the classes of the one map, their sizes are its areas.
    are_classes = stratified.strata.are_map_classes and len(maps) == 1
    by_stratum = dict(zip(stratified.keys, of_strata, strict=True))
    of_classes = (
        np.array([[by_stratum.get(code, 0.0) for code in classes]]) if are_classes else None
    )
    if design.hectares_per_unit is not None or not all(scans):
        if (
            design.sizes is None
            and totals[0]
            and not math.isclose(ground, totals[0], rel_tol=_ALIKE)
        ):
            text = (
                f"--hectares-per-unit gives {ground:,.0f} ha in all, but the map covers "
                f"{totals[0]:,.0f}. Check that number."
            )
            notes.append(Note("other hectares", text))
        return MappedAreas(of_classes)
    gaps = {tuple(code is None for code in map.predicted) for map in maps}
    if len(gaps) > 1 or max(totals) > (1 + _ALIKE) * min(totals):
        text = "The maps cover different ground, so the estimates are of the ground that all cover."
        notes.append(Note("common ground", text, remedy))
        return MappedAreas(None)
    if max(totals) > (1 + _ALIKE) * ground:
        text = (
            f"The estimates are of the {ground:,.0f} ha that the points were drawn from, which is "
            "only a part of the map."
        )
        notes.append(Note("part of the map", text, "" if are_classes else remedy))
        return MappedAreas(of_classes)
    return MappedAreas(
        np.array([[scan.get(code, 0.0) for code in classes] for scan in scans]), are_scanned=True
    )
