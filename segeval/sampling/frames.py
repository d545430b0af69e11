"""The sampling frame: the strata that points were drawn from, as a map or the points tell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from segeval.arrays import Column, Floats
from segeval.checks.map_alone import Sizes
from segeval.errors import InputError
from segeval.formats.tables.design import DESIGN_COLUMN, DrawnPoint
from segeval.formats.tables.points import Samples
from segeval.model.legend import covers_of
from segeval.notes import Note
from segeval.sampling.labelled import SampledMap
from segeval.text import plural

WHOLE_MAP = "all"  # the one stratum of a simple random sample


@dataclass(frozen=True)
class Frame:
    """Each point's stratum, and each stratum's size. With no raster there are no sizes.

    Attributes:
        pixel_hectares: The ground area of each point's pixel, or None without a CRS.
        classes_in: Pairs of a stratum and a class that the first map is known to have there.
        are_classes: Whether the strata are the first map's classes.
        are_sized: Whether the sizes are those of these strata. If not, only their sums tell.
        is_first_map: Whether it is what the first map classifies, and no more.
        drawn_pixels: What tells each point's pixel from the others, if that is known.
    """

    strata: list[Any]
    pixels: Sizes = field(default_factory=dict)
    hectares: Sizes = field(default_factory=dict)
    pixel_hectares: Floats | None = None
    classes_in: Sequence[tuple[Any, int]] = ()
    are_classes: bool = False
    are_sized: bool = True
    is_first_map: bool = True
    drawn_pixels: Column | None = None

    @classmethod
    def of_classes(cls, map: SampledMap) -> Frame:
        pixels, hectares = map.sizes.by_class()
        pairs = [(code, code) for code in pixels]
        return cls(
            map.predicted,
            pixels,
            hectares,
            map.pixel_hectares,
            pairs,
            are_classes=True,
            drawn_pixels=map.pixels,
        )

    @classmethod
    def of_zones(cls, map: SampledMap) -> Frame:
        """From the map as it was read with the strata for its zones."""
        pixels, hectares = map.sizes.by_zone()
        if None in pixels:
            raise InputError(
                f"The strata leave out {plural(int(pixels[None]), 'pixel')} of the map, "
                "and each pixel needs a stratum."
            )
        return cls(
            map.zones or [],
            pixels,
            hectares,
            map.pixel_hectares,
            list(map.sizes.pixels),
            drawn_pixels=map.pixels,
        )

    @property
    def is_whole(self) -> bool:
        return set(self.strata) == {WHOLE_MAP} and self.are_sized

    def whole(self) -> Frame:
        """The same ground as one stratum."""
        pixels, hectares = (
            {WHOLE_MAP: sum(own.values())} if own else {} for own in (self.pixels, self.hectares)
        )
        classes_in = [(WHOLE_MAP, code) for _, code in self.classes_in]
        return replace(
            self,
            strata=[WHOLE_MAP] * len(self.strata),
            pixels=pixels,
            hectares=hectares,
            classes_in=classes_in,
            are_classes=False,
        )

    def with_strata(self, strata: list[Any]) -> Frame:
        """The same ground in strata that the points name."""
        return replace(self, strata=strata, classes_in=(), are_classes=False, are_sized=False)


def drawn_frame(samples: Samples, map: SampledMap, notes: list[Note]) -> Frame:
    """The frame that drawn points record. If that is this very map, its own scan serves."""
    assert samples.drawn is not None
    is_simple = not samples.drawn[0].strata
    strata = [WHOLE_MAP if is_simple else point.stratum for point in samples.drawn]
    pixels, hectares = _recorded_sizes(strata, samples.drawn, samples.name)
    own = Frame.of_classes(map).whole() if is_simple else Frame.of_classes(map)
    pairs = enumerate(zip(strata, own.strata, map.predicted, strict=True))
    others = [at for at, (drawn, found, code) in pairs if drawn != found or code is None]
    ignored = map.legend.ignore  # such a stratum is no part of the population any more
    kept = {stratum: size for stratum, size in pixels.items() if stratum not in ignored}
    if own.pixels == kept and all(strata[at] in ignored for at in others):
        return own
    is_elsewhere = any(map.predicted[at] is not None for at in others)
    if own.pixels == pixels and len(pixels) > 1 and is_elsewhere:
        text = (
            "Some points now lie on another class than they were drawn in "
            f"({samples.named(others)}). Each keeps its weight, and is scored where it lies."
        )
        notes.append(Note("moved points", text, "Check that no place was moved or rounded."))
    elif map.sizes.pixels and is_elsewhere:
        text = f"the points are weighted by the strata that they record, not {map.name}'s classes."
        remedy = "If their labels are in the classes of a --predicted-recode, pass that here too."
        if map.merges_classes or covers_of(map.legend):
            remedy = ""
        notes.append(Note("recorded strata", text, remedy, scope=samples.name))
    areas = np.array([point.pixel_hectares for point in samples.drawn]) if hectares else None
    are_classes = not (is_simple or is_elsewhere)
    return Frame(
        strata,
        pixels,
        hectares,
        areas,
        are_classes=are_classes,
        is_first_map=False,
        drawn_pixels=samples.places,
    )


def _recorded_sizes(
    strata: list[Any], points: Sequence[DrawnPoint], source: str
) -> tuple[Sizes, Sizes]:
    by_stratum = dict(sorted(dict(zip(strata, points, strict=True)).items()))
    pairs = zip(strata, points, strict=True)
    if any(
        (own.strata, own.pixels) != (points[0].strata, by_stratum[stratum].pixels)
        for stratum, own in pairs
    ):
        raise InputError(
            f"{source} holds points that were drawn from different maps or strata, by its column "
            f"'{DESIGN_COLUMN}'. Estimate from each sample alone."
        )
    if len(by_stratum) < points[0].strata:
        raise InputError(
            f"{source} was drawn from {points[0].strata} strata, and has points of only "
            f"{len(by_stratum)}. Nothing is known of the others."
        )
    hectares = {
        key: own.hectares for key, own in by_stratum.items() if not math.isnan(own.hectares)
    }
    return {key: own.pixels for key, own in by_stratum.items()}, hectares
