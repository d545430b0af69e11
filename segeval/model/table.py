"""A sparse table of sums. Merging, pooling and coarsening are all: change the keys, then sum."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from segeval.arrays import Column
from segeval.model.markers import MARKERS

Label = TypeVar("Label", bound=Hashable)


@dataclass(frozen=True)
class Table:
    """Columns of equal length: integer keys, and the amounts that add up under them.

    Attributes:
        is_summed: Whether it is known to be as `summed` would leave it.
    """

    keys: dict[str, Column]
    amounts: dict[str, Column]
    is_summed: bool = field(default=False, compare=False)

    def __len__(self) -> int:
        return len(next(iter(self.amounts.values())))

    def __getitem__(self, name: str) -> Column:
        """A column. Keys are stored narrow, and handed out wide so that no arithmetic wraps."""
        if name in self.keys:
            return self.keys[name].astype(np.int64, copy=False)
        return self.amounts[name]

    def where(self, rows: Column | slice) -> Table:
        return Table(
            {name: column[rows] for name, column in self.keys.items()},
            {name: column[rows] for name, column in self.amounts.items()},
        )

    def with_keys(self, **keys: ArrayLike) -> Table:
        """The same rows under changed or added keys. A scalar fills its column."""
        columns = {
            name: np.full(len(self), key, _narrowest(key, key))
            if isinstance(key, int)
            else np.asarray(key)
            for name, key in keys.items()
        }
        return Table(self.keys | columns, self.amounts)

    def narrowed(self) -> Table:
        """The same, with each key in the narrowest type that holds it."""
        return Table(_narrowed_and_packed(self.keys)[0], self.amounts)

    def summed(self, *by: str) -> Table:
        """One row for each distinct key, in ascending order. By default all keys are kept."""
        if self.is_summed and by in ((), tuple(self.keys)):
            return self
        keys = {name: self.keys[name] for name in by or self.keys}
        if not len(self):
            return Table(keys, self.amounts)
        keys, packed = _narrowed_and_packed(keys)
        if (packed[1:] > packed[:-1]).all():
            return Table(keys, self.amounts, is_summed=True)
        order = _stable_order(packed)
        packed = packed[order]
        starts = np.flatnonzero(np.concatenate([[True], packed[1:] != packed[:-1]]))
        firsts = order[starts]
        return Table(
            {name: column[firsts] for name, column in keys.items()},
            {name: np.add.reduceat(column[order], starts) for name, column in self.amounts.items()},
            is_summed=True,
        )

    def relabelled(self, old: Sequence[Label], new: Sequence[Label], *columns: str) -> Table:
        """Turn positions in `old` into positions in `new`. Negative markers stay as they are."""
        if old is new or old == new:
            return self
        lookup = translation(old, new)
        return self.with_keys(**{name: lookup[self.keys[name]] for name in columns})


def concat(tables: Sequence[Table]) -> Table:
    """All the rows. An amount that some table lacks is unknown for the whole."""
    if len(tables) == 1:
        return tables[0]
    amounts = [name for name in tables[0].amounts if all(name in t.amounts for t in tables)]
    return Table(
        {name: np.concatenate([table.keys[name] for table in tables]) for name in tables[0].keys},
        {name: np.concatenate([table[name] for table in tables]) for name in amounts},
    )


def translation(old: Sequence[Label], new: Sequence[Label]) -> Column:
    """A lookup from positions in `old` to positions in `new`, in which markers index themselves."""
    position = {label: index for index, label in enumerate(new)}
    positions = [*(position.get(label, -1) for label in old), *range(-MARKERS, 0)]
    return np.array(positions, _narrowest(-MARKERS, len(new)))


def sum_by(index: Column, amounts: Column, size: int) -> Column:
    """Like `np.bincount`, but integers stay exact."""
    sums = np.zeros(size, amounts.dtype)
    np.add.at(sums, index, amounts)
    return sums


def code_array(codes: Sequence[int]) -> Column:
    """Class codes as an array, without the rounding to float that NumPy would choose."""
    if not codes or max(codes) < 2**63:
        return np.array(codes, np.int64)
    return np.array(codes, np.uint64 if min(codes) >= 0 else object)


def _stable_order(keys: Column) -> Column:
    """A stable `argsort` of keys from 0. With their positions in them, they sort as vectors."""
    bits = len(keys).bit_length()
    if keys.itemsize <= 2 or int(keys.max()).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.asarray(np.sort(keys << bits | np.arange(len(keys))) & (2**bits - 1))


def _narrowest(low: int, high: int) -> np.dtype[Any]:
    return np.min_scalar_type(min(low, -high - 1))


def _narrowed_and_packed(keys: dict[str, Column]) -> tuple[dict[str, Column], Column]:
    """The keys in their narrowest types, and one integer for each row that sorts as they do."""
    narrowed = {}
    packed, span = np.zeros(len(next(iter(keys.values()))), np.int64), 1
    for name, column in keys.items():
        low, high = int(column.min()), int(column.max())
        narrowed[name] = column.astype(_narrowest(low, high), copy=False)
        size = high - low + 1
        if span * size >= 2**62:
            distinct, packed = np.unique(packed, return_inverse=True)
            span = len(distinct)
        if size > 1:
            packed *= size
            packed += column
            packed -= low
            span *= size
    return narrowed, packed.astype(np.uint16) if span <= 2**16 else packed  # which sorts by radix


def used(codes: tuple[int, ...], *columns: Column) -> tuple[int, ...]:
    """The codes that some row points to."""
    seen = np.zeros(len(codes) + MARKERS, bool)  # markers index it from the end
    for column in columns:
        seen[column.astype(np.intp, copy=False)] = True
    return tuple(compress(codes, seen.tolist()))
