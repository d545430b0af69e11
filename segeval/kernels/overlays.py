"""Drawing shapes one over another without losing those beneath, and unpacking COCO's runs."""

from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.kernels.compiler import kernel

_FIRST_ROOM = 1024


class Spans(NamedTuple):
    """Stretches of pixels within lines, each with the position of the shape that it belongs to."""

    line: Column
    start: Column
    stop: Column
    owner: Column

    def where(self, chosen: Column) -> "Spans":
        return Spans(*(column[chosen] for column in self))


class Overlay(NamedTuple):
    """Each pixel has the number of a stack of shapes. Stack 0 is empty.

    Attributes:
        top: For each stack, its last shape.
        beneath: For each, the stack of the shapes under that one, which has a lower number.
    """

    stacks: Column
    top: Column
    beneath: Column


def overlay(spans: Spans, shape: tuple[int, int], erases: Column) -> Overlay:
    """Draw in order, with each shape's spans together. One that `erases` keeps nothing beneath."""
    lines, starts, stops, owners = (np.ascontiguousarray(own, np.int32) for own in spans)
    room = max(_FIRST_ROOM, 2 * len(erases))
    while True:
        stacks, (top, beneath, above) = np.zeros(shape, np.int32), np.zeros((3, room), np.int32)
        top[0] = -1
        if found := _overlay(lines, starts, stops, owners, erases, stacks, top, beneath, above):
            return Overlay(stacks, top[:found], beneath[:found])
        room *= 8


@kernel
def _overlay(
    lines: Column,
    starts: Column,
    stops: Column,
    owners: Column,
    erases: Column,
    stacks: Column,
    top: Column,
    beneath: Column,
    above: Column,
) -> int:
    """The number of stacks, or 0 if there is no room for them."""
    found = 1
    for span in range(lines.size):
        owner, line, before, after = owners[span], stacks[lines[span]], -1, 0
        for pixel in range(np.uint64(starts[span]), np.uint64(stops[span])):
            if line[pixel] != before:
                before = line[pixel]
                under = 0 if erases[owner] else before
                if top[before] == owner:  # the parts of one shape may overlap
                    after = before
                elif top[above[under]] == owner:
                    after = above[under]
                elif found == top.size:
                    return 0
                else:
                    top[found], beneath[found], above[under], after = owner, under, found, found
                    found += 1
            line[pixel] = after
    return found


def unpacked_counts(text: bytes) -> Column | None:
    """The lengths in one of COCO's compressed RLEs, or None if the text is no such thing."""
    counts = np.empty(len(text), np.int64)
    found = _unpack(np.frombuffer(text, np.uint8), counts)
    return None if found < 0 else counts[:found]


@kernel
def _unpack(text: Column, counts: Column) -> int:
    """A character has five bits of a number, and one that says whether more follow."""
    found = number = shift = 0
    for character in text:
        bits = int(character) - 48
        if not (0 <= bits < 64 and shift < 40):
            return -1
        number |= (bits & 31) << shift
        shift += 5
        if bits < 32:
            number -= (bits >> 4) << shift  # the last bit is the sign
            # From the fourth on, each is a difference from the last run of its own kind.
            counts[found] = number + (counts[found - 2] if found > 2 else 0)
            found, number, shift = found + 1, 0, 0
    return -1 if shift else found
