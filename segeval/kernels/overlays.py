"""Drawing shapes one over another without losing those beneath, and unpacking COCO's runs."""

from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.geo.grid import Window
from segeval.kernels.compiler import flat, kernel, u64

_FIRST_ROOM = 1024


class Spans(NamedTuple):
    """Stretches of pixels, each with the position of the shape that it belongs to.

    Places count through the lines of an image, which are its rows or else its columns.
    """

    starts: Column
    stops: Column
    owners: Column


class Overlay(NamedTuple):
    """Each pixel has the number of a stack of shapes. Stack 0 is empty.

    Attributes:
        top: For each stack, its last shape.
        beneath: For each, the stack of the shapes under that one, which has a lower number.
    """

    stacks: Column
    top: Column
    beneath: Column


def overlay(spans: Spans, length: int, window: Window, erases: Column) -> Overlay:
    """Draw in order, within a window of lines of this length. One that `erases` hides all."""
    starts, stops, owners = (flat(own, np.dtype(np.int64)) for own in spans)
    room = max(_FIRST_ROOM, 2 * len(erases))
    while True:
        stacks, sets = np.zeros(window.shape, np.int32), np.zeros((3, room), np.int32)
        sets[0, 0] = -1
        place = length, int(window.row), int(window.col)
        if found := _overlay(starts, stops, owners, *place, erases, stacks, sets):
            return Overlay(stacks, *sets[:2, :found])
        room *= 8


@kernel
def _overlay(
    starts: Column,
    stops: Column,
    owners: Column,
    length: int,
    first_line: int,
    first_place: int,
    erases: Column,
    stacks: Column,
    sets: Column,
) -> int:
    """The number of stacks, or 0 if there is no room for them."""
    top, beneath, above = sets[0], sets[1], sets[2]
    found, (lines, places) = 1, stacks.shape
    for span in range(starts.size):
        owner, before, after = owners[span], -1, 0
        last_line = min((stops[span] - 1) // length + 1, first_line + lines)
        for line in range(max(starts[span] // length, first_line), last_line):
            origin, pixels = line * length + first_place, stacks[line - first_line]
            for pixel in range(max(starts[span] - origin, 0), min(stops[span] - origin, places)):
                if pixels[u64(pixel)] != before:
                    before = pixels[pixel]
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
                pixels[u64(pixel)] = after
    return found


def unpacked_ends(text: bytes) -> Column:
    """Where each run of one of COCO's packed RLEs ends. There are none if it is no such text."""
    ends = np.empty(len(text), np.int64)
    return ends[: _unpack(np.frombuffer(text, np.uint8), ends)]


@kernel
def _unpack(text: Column, ends: Column) -> int:
    """A character has five bits of a number, and one that says whether more follow."""
    found = number = shift = end = last = before_last = 0
    for character in text:
        bits = int(character) - 48
        if not (0 <= bits < 64 and shift < 40):
            return 0
        number |= (bits & 31) << shift
        shift += 5
        if bits < 32:
            number -= (bits >> 4) << shift  # the last bit is the sign
            # From the fourth on, each is a difference from the last run of its own kind.
            before_last, last = last, number + (before_last if found > 2 else 0)
            if last < 0:
                return 0
            end += last
            ends[found] = end
            found, number, shift = found + 1, 0, 0
    return 0 if shift else found
