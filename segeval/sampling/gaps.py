"""Labelled points for which a map has no class. Leaving out the hard ones would flatter it."""

from collections.abc import Iterator

import numpy as np

from segeval.doubts import Doubt, Reading
from segeval.model.markers import OUTSIDE
from segeval.sampling.account import in_gap
from segeval.sampling.readings import SampleReading
from segeval.text import percent, plural

_MOST_SCATTERED = 0.01


def gap_doubts(reading: SampleReading) -> Iterator[Doubt]:
    """A solid gap is a clip or a cloud, and raises none: the estimates are of the rest."""
    if reading.design.missing:
        return
    columns = reading.sample.points
    is_lost = np.isin(columns["status"], ("outside", "predicted_nodata"))
    is_labelled = is_lost | (columns["status"] == "scored")
    for map in reading.maps:
        is_blank = is_lost & in_gap(map) & (map.markers != OUTSIDE)
        share, weights = is_blank.sum() / is_labelled.sum(), columns["weight"]
        # Points off the map have weights only if the map does not size the strata.
        share = max(share, np.nansum(weights[is_blank]) / np.nansum(weights[is_labelled]))
        if not map.has_scattered_gaps or share <= _MOST_SCATTERED:
            continue
        evidence = (
            f"{map.name} has no class at {plural(int(is_blank.sum()), 'labelled point')}, or "
            f"{percent(share)} of the sample, in gaps that are scattered among the others "
            f"({reading.points.named(np.flatnonzero(is_blank))}). A map that leaves out its hard "
            "ground would score too well."
        )
        as_class = "--predicted-nodata none" if map.sizes.pixels else "them a class of their own"
        readings = (
            Reading("that ground is no part of the study", "--missing drop", reading.headline),
            Reading("the gaps are errors", as_class),
        )
        yield Doubt("scattered gaps", evidence, readings)
