"""Signs, in where the points lie, that their strata are not the first map's classes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from segeval.arrays import Column
from segeval.doubts import Doubt, Reading
from segeval.sampling.labelled import SampledMap
from segeval.sampling.plot_intervals import intervals_of
from segeval.sampling.readings import SampleReading
from segeval.text import percent

# Finer strata are valid for any sample, so weak evidence is enough to use them. A stop needs more.
_P_TO_USE_FINER_STRATA, _P_TO_STOP = 0.05, 1e-4
_LEAST_EXCESS = 0.02  # of a class's share, since maps on two grids differ a little in their ground


def merged_strata_doubt(reading: SampleReading) -> Doubt | None:
    """A sample drawn before a recoding merged some classes is not spread evenly over them."""
    if (stored := reading.by_stored_classes) is None:
        return None
    p = _chance_of_spread(stored, np.flatnonzero(reading.sample.points["status"] == "scored"))
    evidence = (
        f"The points of {reading.points.name} are not spread in proportion over the classes of "
        f"{stored.name} that are merged."
    )
    meaning, flags = "the strata are its classes as stored", "the map as --strata"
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


def other_map_doubts(reading: SampleReading) -> Iterator[Doubt]:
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
                f"{percent(shares.value[k])} of {map.name} is class "
                f"{survey.legend.name(survey.classes[k])}. In fact {percent(known[k])} is."
            )
            readings = (
                Reading(f"the points were drawn from {map.name}", "that map first"),
                Reading("they have other strata", "--strata"),
            )
            yield Doubt("other map's strata", evidence, readings, reading.headline)
