"""Doubts about how another tool drew its points, and from which strata."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from segeval.arrays import Column
from segeval.doubts import Doubt, Reading
from segeval.formats.tables.design import (
    CLUSTER,
    NO_COLUMN,
    STRATUM,
    WEIGHT,
    DesignColumn,
    StratumSize,
)
from segeval.sampling.intervals import intervals_of
from segeval.sampling.labelled import SampledMap, as_label
from segeval.sampling.readings import SampleReading, doubt_between
from segeval.sampling.strata import areas_vary
from segeval.text import and_listing, percent

_HOLDS = {STRATUM: "strata", WEIGHT: "sampling weights", CLUSTER: "plots"}
# A few points of a sample by the map's classes land on a neighbour, when places are rounded.
_LEAST_SHARE_IN_OWN_CLASS = 0.95
# Finer strata are valid for any sample, so weak evidence is enough to use them. A stop needs more.
_P_TO_USE_FINER_STRATA, _P_TO_STOP = 0.05, 1e-4
_LEAST_EXCESS = 0.02  # of a class's share, since maps on two grids differ a little in their ground


def unused_columns_doubt(reading: SampleReading, passed_over: Collection[str]) -> Doubt | None:
    """Columns of strata, weights or plots that no option names."""
    columns = {
        option: column
        for option, column in reading.points.design_columns.items()
        if option not in passed_over and _says_more(reading, option, column)
    }
    if not columns:
        return None
    flags = [
        f"{option} with a column of 1 / {own.heading}"
        if own.holds_probabilities
        else f"{option} {shlex.quote(own.heading)}"
        for option, own in columns.items()
    ]
    used = reading.with_fields({option: column.cells for option, column in columns.items()})
    if WEIGHT in columns:
        used = used.with_design(sizes=None, fpc=False)
        if reading.design.sizes:
            flags.append("in place of --strata-sizes")
    elif STRATUM in columns and not (reading.design.sizes or WEIGHT in reading.points.fields):
        sizes = _sizes_of_like_classes(reading, columns[STRATUM].cells)
        used = used.with_design(sizes=[StratumSize((k,), n) for k, n in sizes.items()] or None)
        typed = ",".join(f"{stratum}={size}" for stratum, size in sizes.items())
        flags.append(f"--strata-sizes {shlex.quote(typed or 'SIZES')}")
    seen = and_listing(f"{_HOLDS[option]} in '{own.heading}'" for option, own in columns.items())
    unrelated = " ".join(f"{option} {NO_COLUMN}" for option in columns)
    is_readable = all(column.cells for column in columns.values())
    return doubt_between(
        "unused design",
        f"In {reading.points.name} there seem to be {seen}, but no option says to use them.",
        (Reading("they played no part in drawing the points", unrelated), reading),
        (Reading("the points were drawn that way", " ".join(flags)), used if is_readable else None),
    )


def _says_more(reading: SampleReading, option: str, column: DesignColumn) -> bool:
    """Whether the column could tell anything that the options and the map do not."""
    points, design = reading.points, reading.design
    strata = reading.sample.points["stratum"]
    used = np.flatnonzero(strata != None).tolist()  # noqa: E711
    cells = [column.cells[at] for at in used] if column.cells else []
    if option == CLUSTER:
        return len(set(cells) - {None}) < len(cells) - cells.count(None)
    if points.drawn or design.kind == "simple":
        return False
    pairs = set(zip(strata[used], cells, strict=False))
    follows_strata = len(pairs) == len(dict(pairs))
    if option == STRATUM:
        return not (reading.by_strata or (follows_strata and len(pairs) == len(set(cells))))
    return not (cells and follows_strata and (design.sizes or _are_shares(reading, dict(pairs))))


def _are_shares(reading: SampleReading, weights: dict[str, float]) -> bool:
    """Whether these are the strata's shares of the map, which papers also call their weights."""
    strata = reading.sample.first.strata
    given = np.array([weights.get(name, 0) for name in strata.names])
    sizes = strata.population / strata.population.sum()
    return bool(np.allclose(given / given.sum(), sizes, rtol=0.02, atol=0.005))


def _sizes_of_like_classes(reading: SampleReading, cells: Sequence[Any]) -> dict[Any, int]:
    """The pixels of each stratum, if the strata are the map's classes under any names."""
    map = reading.maps[0]
    pixels = map.sizes.by_class()[0]
    labels = zip(cells, map.predicted, strict=True)
    pairs = Counter((as_label(cell), code) for cell, code in labels if code is not None)
    class_of = dict(pair for pair, _ in reversed(pairs.most_common()))
    share = sum(pairs[pair] for pair in class_of.items()) / pairs.total()
    if share < _LEAST_SHARE_IN_OWN_CLASS or sorted(class_of.values()) != list(pixels):
        return {}
    by_class = sorted(class_of.items(), key=lambda pair: pair[1])
    return {stratum: int(pixels[code]) for stratum, code in by_class}


def drawn_doubt(reading: SampleReading) -> Doubt | None:
    """Where pixels differ in area, an equal chance for each is not one for each hectare."""
    points, hectares = reading.points, reading.maps[0].pixel_hectares
    if reading.design.drawn or points.drawn or WEIGHT in points.fields or not areas_vary(hectares):
        return None
    by_area, survey = reading.with_design(drawn="area"), reading.sample.first
    # A correction for finite strata, or sizes that can only be pixels, say that pixels were drawn.
    if (survey.correction[survey.sampled > 0] < 1).all() or not by_area.is_possible:
        return None
    assert hectares is not None
    spread = percent(hectares.max() / hectares[hectares > 0].min() - 1)
    return doubt_between(
        "how drawn",
        f"The pixels of {reading.maps[0].name} differ in ground area by {spread}, and "
        f"nothing in {points.name} says how the points were drawn.",
        (Reading("each pixel of a stratum had the same chance", "--drawn pixels"), reading),
        (Reading("each hectare of a stratum had the same chance", "--drawn area"), by_area),
    )


def merged_strata_doubt(reading: SampleReading) -> Doubt | None:
    """A sample drawn before a recoding merged some classes is not spread evenly over them."""
    if (stored := reading.by_stored_classes) is None:
        return None
    p = _chance_of_spread(stored, np.flatnonzero(reading.sample.points["status"] == "scored"))
    evidence = (
        f"The recoding merges classes of {stored.name}, and the points of {reading.points.name} "
        "are not spread in proportion over those classes."
    )
    meaning, flags = "the strata are the map's classes before the recoding", "the map as --strata"
    finer = replace(reading, by_strata=stored)
    if p < _P_TO_USE_FINER_STRATA and finer.is_possible and finer.has_standard_errors:
        chosen = Reading(meaning, flags, options={"by_strata": stored})
        return Doubt("recoded strata", evidence, (chosen,), is_certain=True)
    if p >= _P_TO_STOP:
        return None
    flags += ", and recode to nodata any class that has under two points"
    return Doubt("recoded strata", evidence, (Reading(meaning, flags),), reading.headline)


def _chance_of_spread(stored: SampledMap, scored: Column) -> float:
    """The p-value of a G-test that each class's points follow the sizes of its stored classes."""
    from scipy.special import chdtrc, xlogy

    assert stored.zones is not None
    found = Counter((stored.zones[at], stored.predicted[at]) for at in scored.tolist())
    of_class = Counter(code for _, code in found.elements())
    class_pixels = stored.sizes.by_class()[0]
    parts = {pair: pixels for pair, pixels in stored.sizes.pixels.items() if of_class[pair[1]]}
    points = np.array([found[pair] for pair in parts])
    expected = [of_class[code] * pixels / class_pixels[code] for (_, code), pixels in parts.items()]
    freedom = len(parts) - len(of_class)
    return float(chdtrc(freedom, 2 * xlogy(points, points / expected).sum())) if freedom else 1.0


def other_map_doubts(reading: SampleReading, *, are_dates: bool = False) -> Iterator[Doubt]:
    """Rightly weighted, the points give each further map's class shares, which a scan knows."""
    if len(reading.maps) == 1 or not reading.takes_classes_as_strata:
        return
    sample, first = reading.sample, reading.maps[0]
    shared_grid = len({sum(map.sizes.pixels.values()) for map in reading.maps}) == 1
    if sample.coverage < 1 or not (shared_grid or sample.mapped_hectares is not None):
        return
    for map in reading.maps[1:]:
        survey = sample.surveys[map.name]
        pixels, hectares = map.sizes.by_class()
        sizes = hectares if survey.strata.by_area else pixels
        known = np.array([sizes.get(code, 0) for code in survey.classes]) / sum(sizes.values())
        as_mapped = replace(
            survey, cells=survey.cells.with_keys(reference=survey.cells["predicted"])
        )
        shares = intervals_of(as_mapped, 1 - _P_TO_STOP, "adjusted").estimate("prevalence")
        excess = np.nan_to_num(shares.low - known)
        k = excess.argmax()
        if excess[k] > _LEAST_EXCESS * known[k]:
            evidence = (
                f"If the strata of {reading.points.name} are the classes of {first.name}, then "
                f"{percent(shares.value[k])} of {map.name} should be class "
                f"{survey.legend.name(survey.classes[k])}, but in fact {percent(known[k])} is."
            )
            place = "as --strata" if are_dates else "first"
            readings = (
                Reading(f"the points were drawn from {map.name}", f"that map {place}"),
                Reading("they were drawn from other strata", "--strata"),
            )
            yield Doubt("other map's strata", evidence, readings, reading.headline)
