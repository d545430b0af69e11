"""Joining sequences again and again, as a running total does, without copying what is there."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from segeval.notes import Note

Item = TypeVar("Item")

_LOCK = threading.Lock()
_LONGEST_TUPLE = 64
_RECENT = 16


def extended(first: Sequence[Item], more: Sequence[Item]) -> Sequence[Item]:
    """Both in turn. Like the sum of two tuples, it leaves them as they are."""
    if not more:
        return first
    if (length := len(first) + len(more)) <= _LONGEST_TUPLE:
        return (*first, *more)
    added = list(more)
    with _LOCK:
        shared = first.items if isinstance(first, _Start) else []
        items = shared if len(shared) == len(first) else list(first)
        items += added
    return _Start(items, length)


def extended_by_new(first: Sequence[Item], more: Iterable[Item]) -> Sequence[Item]:
    """The same, without what only repeats one of the last few items."""
    recent = first[-_RECENT:]
    return extended(first, [item for item in more if item not in recent])


class _Start(Sequence[Item]):
    """The first items of a list that longer sequences may share. It acts as a tuple of them."""

    def __init__(self, items: list[Item], length: int) -> None:
        self.items, self._length = items, length

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Item]:
        return islice(self.items, self._length)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(map(self.items.__getitem__, range(self._length)[index]))
        return self.items[range(self._length)[index]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | _Start) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)


def sum_notes(first: Sequence[Note], second: Sequence[Note]) -> Sequence[Note]:
    """The notes of two counts that are added. Those that count pixels add up too."""
    if not any(note.pixels for note in second):
        return extended_by_new(first, second)
    pixels: dict[Note, int] = {}
    for note in (*first, *second):
        key = note._replace(pixels=0)
        pixels[key] = pixels.get(key, 0) + note.pixels
    return tuple(note._replace(pixels=total) for note, total in pixels.items())
