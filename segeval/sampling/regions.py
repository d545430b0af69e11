"""Regions that cut across a sample's strata.

The sample is never cut down to a region. Its other points stay, as zeros, since how many fall in
the region is itself a matter of chance.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats.tables.points import Samples
from segeval.model.layout import Zone, ZoneKey, by_single_zone, repeat_by_zone, split_keys, zones_in
from segeval.model.table import Table
from segeval.notes import Note
from segeval.sampling.frames import Frame
from segeval.sampling.labelled import SampledMap, as_groups
from segeval.sampling.survey import Survey
from segeval.stats.formulas import positions, ratio
from segeval.text import listing

ZONE = "--zone-field"
_MOST_ZONES, _MOST_MATRIX_CELLS = 10_000, 50_000_000


def zones_of(samples: Samples, map: SampledMap) -> tuple[tuple[ZoneKey, ...], Column]:
    """The zones and their overlaps, and each point's position among them, or -1 for none."""
    zones, labels = map.sizes.zones, map.zones or [None] * len(samples.ids)
    if ZONE in samples.fields:
        labels = as_groups(samples.fields[ZONE])
        if any(isinstance(label, str) for label in labels):
            labels = [label if label is None else str(label) for label in labels]
        if not (zones := tuple(sorted(set(labels) - {None}))):
            raise InputError(
                f"No point of {samples.name} has a zone. Check the column that --zone-field names."
            )
    return zones, positions(labels, zones)


def zone_column(keys: Sequence[ZoneKey], position: Column) -> Column:
    """Each point's zone as a field. Where zones overlap, all are text, and some list several."""
    names: Sequence[Any] = keys
    if split_keys(keys)[1]:
        names = [", ".join(map(str, sorted(zones_in(key)))) for key in keys]
    return np.asarray(np.array([*names, None], object)[position])


def _whole_strata(cells: Table, keys: Sequence[ZoneKey], strata: int) -> Floats | None:
    """By zone and stratum, 1 where it lies. None if these zones are seen to cut a stratum."""
    pairs = cells.summed("stratum", "zone")
    if len(pairs) > len(np.unique(pairs["stratum"])):
        return None
    pairs, shares = by_single_zone(pairs, keys), np.zeros((len(split_keys(keys)[0]) + 1, strata))
    shares[pairs["zone"], pairs["stratum"]] = 1
    return shares[:-1]


@dataclass(frozen=True)
class Regions:
    """The zones of an estimate, and what the maps' scans say of them.

    Attributes:
        keys: What a survey's key `zone` points into.
        strata_shares: By zone and stratum, how much of the stratum lies there, if that is known.
        mapped_hectares: By map, zone and class, if they are known.
        mapped_pixels: Likewise.
    """

    keys: tuple[ZoneKey, ...]
    strata_shares: Floats | None
    mapped_hectares: Floats | None
    mapped_pixels: Floats | None = None

    @cached_property
    def names(self) -> tuple[Zone, ...]:
        return split_keys(self.keys)[0]

    @classmethod
    def of(
        cls,
        keys: tuple[ZoneKey, ...],
        maps: Sequence[SampledMap],
        frame: Frame,
        strata: Sequence[Any],
        classes: Sequence[int],
        cells: Table,
        *,
        is_scanned: bool,
    ) -> Regions:
        """The maps' hectares count only if the ground that `is_scanned` is that of the frame."""
        zones, _ = split_keys(keys)
        most = min(_MOST_ZONES, _MOST_MATRIX_CELLS // len(classes) ** 2)
        if len(zones) > most:
            raise InputError(
                f"An estimate takes up to {most:,} zones, and there are {len(zones):,}. Merge some "
                "zones, or give a part of them at a time."
            )
        shares = _whole_strata(cells, keys, len(strata)) if frame.is_by_zone else None
        if not maps[0].sizes.zones:
            return cls(keys, shares, None)

        def by_zone_and_class(sizes: Mapping[Any, float]) -> Floats:
            by_key = np.array([[sizes.get((key, code), 0.0) for code in classes] for key in keys])
            at, zone = repeat_by_zone(np.arange(len(keys)), keys)
            by_zone = np.zeros((len(zones), len(classes)))
            np.add.at(by_zone, zone, by_key[at])
            return by_zone

        pixels = np.array([by_zone_and_class(map.sizes.pixels) for map in maps])
        hectares = [by_zone_and_class(map.sizes.hectares) for map in maps]
        owners = {code: stratum for stratum, code in frame.classes_in}
        if shares is None and set(Counter(code for _, code in frame.classes_in).values()) == {1}:
            # Each class lies in one stratum, so the classes' sizes give the strata's.
            belongs = np.array([[owners.get(code) == key for key in strata] for code in classes])
            shares = pixels[0] @ belongs / [frame.pixels.get(key, 1) for key in strata]
        return cls(keys, shares, np.array(hectares) if is_scanned else None, pixels)

    def within(self, survey: Survey, map: int, zone: int) -> Survey | None:
        """One map's survey of one zone, or None if no scored point lies in it."""
        is_holder = np.zeros(len(self.keys) + 1, bool)
        is_holder[self._keys_by_zone[self.names[zone]]] = True
        inside = survey.is_inside & is_holder[survey.cells["zone"]]
        if not inside.any():
            return None
        if self.strata_shares is None:
            shares = np.zeros(len(survey.sampled))
            shares[survey.cells["stratum"][inside]] = 1
        else:
            shares = self.strata_shares[zone]
        pixels = [] if self.mapped_pixels is None else self.mapped_pixels[map, zone]
        scanned = np.flatnonzero(pixels).tolist()
        return replace(survey.within(inside), strata_shares=shares, scanned=scanned)

    @cached_property
    def _keys_by_zone(self) -> dict[Zone, list[int]]:
        found: dict[Zone, list[int]] = {}
        for position, key in enumerate(self.keys):
            for zone in zones_in(key):
                found.setdefault(zone, []).append(position)
        return found

    def _sampled(self, survey: Survey) -> Floats:
        """By zone and stratum, 1 where there is a scored point."""
        found = np.zeros((len(self.names) + 1, len(survey.strata.names)))
        cells = by_single_zone(survey.cells.where(survey.is_inside), self.keys)
        found[cells["zone"], cells["stratum"]] = 1
        return found[:-1]

    def notes(self, survey: Survey) -> Iterator[Note]:
        sampled, strata = self._sampled(survey) > 0, np.array(survey.strata.names)
        if empty := [zone for zone, own in zip(self.names, sampled, strict=True) if not own.any()]:
            yield Note(
                "empty zones", f"No point lies in {listing(empty)}, so there is no estimate there."
            )
        if lost := survey.cells["count"][survey.is_inside & (survey.cells["zone"] < 0)].sum():
            yield Note(
                "in no zone",
                f"No zone holds {lost:,} of the points, so those count only for the whole map.",
            )
        yield from self._size_notes(survey)
        present = survey.sampled > 0 if self.strata_shares is None else self.strata_shares > 0
        unseen = present & ~sampled & sampled.any(axis=1, keepdims=True)
        pairs = zip(self.names, unseen, strict=True)
        if gaps := [f"{zone} ({listing(strata[own])})" for zone, own in pairs if own.any()]:
            where = "may lie" if self.strata_shares is None else "lie"
            text = (
                f"These zones have no point in some strata that {where} in them, so their "
                f"estimates leave those strata out: {listing(gaps, 12)}."
            )
            yield Note("strata with no point", text)

    def _size_notes(self, survey: Survey) -> Iterator[Note]:
        """How many points fall in a zone is a matter of chance, and so is its estimated size."""
        if self.mapped_hectares is None or (weights := survey.in_hectares()) is None:
            return
        at, zone = repeat_by_zone(survey.cells["zone"], self.keys)
        found = np.bincount(zone + 1, weights.mass[at], len(self.names) + 1)[1:]
        shares = zip(self.names, ratio(found, self.mapped_hectares[0].sum(axis=1)), strict=True)
        if far := [f"{zone} ({own:.0%})" for zone, own in shares if own and abs(own - 1) > 0.1]:
            text = (
                "By chance, some zones got too many or too few points, so their estimated class "
                "areas do not add up to their size. As a share of that size, they add up to: "
                f"{listing(far, 12)}."
            )
            yield Note("size of a zone", text, "Quote those areas with their intervals.")
