"""The sizes of strata as users give them: in order, by code or name, or in a table."""

import os
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.formats.legends.codes import as_number, split_label
from segeval.formats.tables.sizes import StratumSize, read_sizes
from segeval.model.legend import code_for_name
from segeval.notes import Note
from segeval.paths import StrPath
from segeval.text import listing

Sizes = Sequence[float] | Mapping[Any, float] | StrPath
GivenSizes = list[StratumSize]  # those that go by their order have no labels


def load_sizes(sizes: Sizes, notes: list[Note]) -> GivenSizes:
    if isinstance(sizes, str | os.PathLike):
        return read_sizes(sizes, notes)
    if hasattr(sizes, "items"):
        return [StratumSize((label,), size) for label, size in sizes.items()]
    return [StratumSize((), size) for size in sizes]


def match_sizes(
    sizes: GivenSizes, keys: Sequence[Any], names: Sequence[str], unmapped: Collection[int]
) -> Floats:
    """The size of each stratum. A class that the map is not seen to use needs none."""
    needed = [position for position, key in enumerate(keys) if key not in unmapped]
    found = np.zeros(len(keys))
    if not any(labels for labels, _ in sizes):
        if len(sizes) not in (len(keys), len(needed)):
            strata = listing((names[position] for position in needed), 12)
            raise InputError(
                f"There are {len(sizes)} strata sizes, but the design and any ignored classes "
                f"leave these strata: {strata}. Give --strata-sizes one size for each."
            )
        found[slice(None) if len(sizes) == len(keys) else needed] = [size for _, size in sizes]
        return found

    by_key, by_name = {key: n for n, key in enumerate(keys)}, dict(enumerate(map(str, names)))
    sized = set()
    for labels, size in sizes:
        position = _position(labels, by_key, by_name)
        if position is not None and position in sized:
            raise InputError(f"Stratum {by_name[position]} has two sizes.")
        if position is not None:
            found[position] = size
            sized.add(position)
        elif size:
            raise InputError(
                f"Stratum {' '.join(map(str, labels))} has no sample, so nothing is known of it."
            )
    if unsized := [names[position] for position in needed if position not in sized]:
        raise InputError(f"Stratum {listing(unsized)} has no size.")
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
