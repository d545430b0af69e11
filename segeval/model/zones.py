"""Zones, which may overlap.

A pixel is counted once, under its zone or under the set of zones that share it. Its row is repeated
for each of those zones only when results are wanted by zone.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from segeval.model.table import Column, Table

Zone = str | int
Overlap = frozenset[Zone]  # two zones or more, and the ground that just those share
ZoneKey = Zone | Overlap  # in a list of these, the zones come first

_BITS_OF_A_CODE = 24  # there are never so many zones


def zones_in(key: ZoneKey) -> Overlap:
    return key if isinstance(key, frozenset) else frozenset([key])


def key_of(zones: Iterable[Zone]) -> ZoneKey:
    shared = frozenset(zones)
    return next(iter(shared)) if len(shared) == 1 else shared


def split_keys(keys: Sequence[ZoneKey]) -> tuple[tuple[Zone, ...], tuple[Overlap, ...]]:
    zones = tuple(key for key in keys if not isinstance(key, frozenset))
    return zones, tuple(key for key in keys if isinstance(key, frozenset))


def positions_in_overlaps(keys: Sequence[ZoneKey]) -> list[list[int]]:
    """For each overlap among the keys, the ascending positions of its zones."""
    zones, overlaps = split_keys(keys)
    position = {zone: number for number, zone in enumerate(zones)}
    return [sorted(position[zone] for zone in overlap) for overlap in overlaps]


def repeat_by_zone(key: Column, keys: Sequence[ZoneKey]) -> tuple[Column | slice, Column]:
    """Given each row's position in `keys`: the rows, each once for each zone, and those zones."""
    if not (keys and isinstance(keys[-1], frozenset)):
        return slice(None), key
    members = positions_in_overlaps(keys)
    zones = len(keys) - len(members)
    # A row in no zone has the key -1, and so takes the last entry of each.
    sizes = np.array([1] * zones + [*map(len, members), 1])
    listed = np.concatenate([np.arange(zones), *members, [-1]])
    repeats, first_listed = sizes[key], (np.cumsum(sizes) - sizes)[key]
    rows = np.repeat(np.arange(len(key)), repeats)
    turn = np.arange(len(rows)) - (np.cumsum(repeats) - repeats)[rows]
    return rows, listed[first_listed[rows] + turn]


def by_single_zone(table: Table, keys: Sequence[ZoneKey]) -> Table:
    """The rows of each zone, whole. Their total counts shared ground more than once."""
    rows, zone = repeat_by_zone(table.keys["zone"], keys)
    return table.where(rows).with_keys(zone=zone)


def joint_code(codes: Iterable[int]) -> int:
    """One number for a set of zones' codes, on which all windows agree. One zone keeps its own."""
    return sum(code << _BITS_OF_A_CODE * place for place, code in enumerate(sorted(codes)))


def codes_in(joint: int) -> list[int]:
    shifts = range(0, max(joint.bit_length(), 1), _BITS_OF_A_CODE)
    return [(joint >> shift) % 2**_BITS_OF_A_CODE for shift in shifts]
