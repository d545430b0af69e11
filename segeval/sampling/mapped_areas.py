"""The mapped areas to set beside estimated ones. They must be of the same ground, in one unit."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segeval.arrays import Floats
from segeval.notes import Note
from segeval.sampling.labelled import SampledMap
from segeval.sampling.strata import Design, Stratified

_ALIKE = 0.01  # maps on different grids never cover exactly the same ground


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
    if (of_strata := stratified.strata.hectares) is None:
        return MappedAreas(None)
    scans, ground = [map.sizes.by_class()[1] for map in maps], float(of_strata.sum())
    totals = [sum(scan.values()) for scan in scans]
    remedy = "For mapped areas, give that ground to --mask."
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
                f"--hectares-per-unit gives {ground:,.0f} ha in all, "
                f"and the map covers {totals[0]:,.0f}."
            )
            notes.append(Note("other hectares", text))
        return MappedAreas(of_classes)
    gaps = {tuple(code is None for code in map.predicted) for map in maps}
    if len(gaps) > 1 or max(totals) > (1 + _ALIKE) * min(totals):
        text = (
            "The maps differ in their extent, and the estimates are of the ground that all cover."
        )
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
