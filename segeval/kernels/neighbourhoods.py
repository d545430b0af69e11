"""What lies around each pixel: the bands and edges of classes, searches nearby, and gaps.

Labels are unsigned, with 0 for no class. Most come framed: a window's own pixels, with
a margin on every side that is 0 beyond the image. So no kernel tests for a border, and each treats
all classes in one pass.

The functions for gaps take plain 2-D labels, in which 0 is unknown. An unknown pixel makes no edge,
and nor does the end of the array.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from segeval.arrays import Column
from segeval.geo.grid import Window
from segeval.kernels.compiler import (
    LANES,
    equal_lanes,
    fill_lanes,
    flat,
    highest_bit,
    kernel,
    lowest_bit,
    run_ends,
    u64,
)

u16 = np.uint16

VOTE_REACH = 4


class Framed(NamedTuple):
    """`pixels` are the rows of the frame, and then enough spare ones for a vector to overrun."""

    pixels: Column
    shape: tuple[int, int]  # of the core
    margin: int

    @classmethod
    def blank(cls, shape: tuple[int, int], margin: int, dtype: DTypeLike) -> "Framed":
        size = (shape[0] + 2 * margin) * (shape[1] + 2 * margin)
        return cls(np.zeros(size + 2 * LANES, dtype), shape, margin)

    @property
    def stride(self) -> int:
        return self.shape[1] + 2 * self.margin

    @property
    def labels(self) -> Column:
        return self.pixels[: -2 * LANES].reshape(-1, self.stride)

    @property
    def core(self) -> Column:
        return self.labels[Window(self.margin, self.margin, *self.shape).slices]

    def corner(self, reach: int = 0) -> np.uint64:
        """Where the core starts, if it is widened by `reach`."""
        assert reach <= self.margin
        return u64((self.margin - reach) * (self.stride + 1))


def square(radius: int) -> Column:
    """A neighbourhood, as its half-width at each distance in rows."""
    return np.full(radius + 1, radius, u64)


def disc(radius: float) -> Column:
    most = math.floor(radius**2 + 1e-9)
    return np.array([math.isqrt(most - row**2) for row in range(math.isqrt(most) + 1)], u64)


def label_type(highest: int) -> np.dtype[Any]:
    """The narrowest type for labels, which leaves room for the bit that `search` adds."""
    return np.min_scalar_type(2 * highest + 1)


def framed(table: Column, index: Column, padded: Window, core: Window, margin: int) -> Framed:
    """`table[index]`, where `index` covers `padded`, in a full margin around `core`."""
    frame = Framed.blank(core.shape, margin, table.dtype)
    top, left, _, width = padded.moved(margin - core.row, margin - core.col)
    start = u64(top * frame.stride + left)
    _paint(flat(index), flat(table), start, u64(width), u64(frame.stride), frame.pixels)
    return frame


def clear(frame: Framed, where: Framed, label: int) -> None:
    """Give no class to the pixels at which the other has this label."""
    _clear(frame.pixels, where.pixels, where.pixels.dtype.type(label))


def band(frame: Framed, width: int) -> Column:
    """The core's labels, where a pixel of any other lies within this chessboard distance."""
    labels = np.empty(frame.shape, frame.pixels.dtype)
    room = frame.shape[1] + 2 * width + LANES + 1
    streaks, tall = np.zeros(room, u16), np.zeros(room, labels.dtype)
    _band(frame.pixels, frame.corner(width), u64(frame.stride), u64(width), streaks, tall, labels)
    return labels


def edges(frame: Framed) -> Framed:
    """The labels, where one of the four neighbours differs. The outermost ring is not valid."""
    found = frame._replace(pixels=np.empty_like(frame.pixels))
    _keep_edges(frame.pixels, u64(frame.stride), found.pixels)
    return found


def search(wanted: Framed, among: Framed, shape: Column, *, others: bool = False) -> Column:
    """Twice each label of the core, plus 1 if its neighbourhood has the same, or else any other."""
    assert len(shape) - 1 <= among.margin
    found = np.zeros(wanted.shape, wanted.pixels.dtype)
    places = wanted.corner(), u64(wanted.stride), among.corner(), u64(among.stride)
    # None is a type of its own, so Numba compiles the usual search without that branch.
    _search(wanted.pixels, among.pixels, *places, shape, others or None, found)
    return found


def unframed(labels: Column) -> Framed:
    frame = Framed.blank(labels.shape, 0, labels.dtype)
    frame.core[...] = labels
    return frame


@kernel
def _paint(
    index: Column,
    table: Column,
    start: np.uint64,
    width: np.uint64,
    stride: np.uint64,
    pixels: Column,
) -> None:
    # Each run is one vector store, whose overrun the next run paints over.
    one, lanes, size = u64(1), u64(LANES), u64(index.size)
    for first in range(u64(0), size, width):
        for col in range(u64(0), width, lanes):
            ends = run_ends(index, first + col) if first + col + lanes < size else ~u64(0)
            starts = (ends << one | one) & _first_lanes(width - col)
            while starts:
                at = col + lowest_bit(starts)
                fill_lanes(pixels, start + at, table[index[first + at]])
                starts &= starts - one
        fill_lanes(pixels, start + width, 0)
        start += stride


@kernel
def _first_lanes(number: np.uint64) -> np.uint64:
    return ~u64(0) >> (u64(LANES) - min(number, u64(LANES)))


@kernel
def _clear(pixels: Column, where: Column, label: int) -> None:
    for at in range(u64(pixels.size)):
        pixels[at] &= u16(0xFFFF) * u16(where[at] != label)


@kernel
def _band(
    pixels: Column,
    corner: np.uint64,
    stride: np.uint64,
    reach: np.uint64,
    streaks: Column,
    tall: Column,
    band: Column,
) -> None:
    # A pixel is outside the band when the square around it is uniform. So find the columns that
    # are uniform over the square's height, and shorten each run of those at both ends.
    one, twice, width = u64(1), reach * u64(2), u64(band.shape[1])
    span = width + twice
    for row in range(u64(band.shape[0]) + twice):
        here = corner + row * stride
        above = here - stride if row else here
        _lengthen(pixels[here:], pixels[above:], span, u16(twice + one), streaks, tall)
        if row < twice:
            continue
        middle, own = pixels[here - reach * stride + reach :], band[row - twice]
        for col in range(width):
            own[col] = middle[col]
        start = u64(0)
        for col in range(u64(0), span, u64(LANES)):
            ends = run_ends(tall, col)
            while ends:
                stop = col + lowest_bit(ends) + one
                if tall[start] and stop - start > twice:
                    for inner in range(start, stop - twice):
                        own[inner] = 0
                start = stop
                ends &= ends - one


@kernel
def _lengthen(
    here: Column, above: Column, span: np.uint64, side: np.uint16, streaks: Column, tall: Column
) -> None:
    """Count the equal pixels up each column, as far as `side`. Masks keep it in vectors."""
    for col in range(span):
        kept = u16(streaks[col] & u16(u16(0xFFFF) * u16(here[col] == above[col])))
        streaks[col] = min(u16(kept + u16(1)), side)
    for col in range(span):
        tall[col] = here[col] & u16(u16(0xFFFF) * u16(streaks[col] == side))


@kernel
def _keep_edges(labels: Column, stride: np.uint64, edges: Column) -> None:
    one = u64(1)
    for at in range(stride, u64(labels.size) - stride):
        own = labels[at]
        across = (own ^ labels[at - one]) | (own ^ labels[at + one])
        down = (own ^ labels[at - stride]) | (own ^ labels[at + stride])
        edges[at] = own if u16(across | down) else u16(0)


@kernel
def _search(
    wanted: Column,
    among: Column,
    start: np.uint64,
    stride: np.uint64,
    their_start: np.uint64,
    their_stride: np.uint64,
    half_widths: Column,
    others: bool | None,
    found: Column,
) -> None:
    one, width = u64(1), u64(found.shape[1])
    for own in found:
        label, served = wanted[0], u64(0)
        for left in range(u64(0), width, u64(LANES)):
            pixels = ~equal_lanes(wanted, start + left, 0) & _first_lanes(width - left)
            while pixels:
                col = left + lowest_bit(pixels)
                # What was found for one pixel is often near enough to those after it.
                if wanted[start + col] != label or col >= served:
                    label, centre = wanted[start + col], their_start + col
                    served = col + _served(among, centre, their_stride, half_widths, label, others)
                own[col] = 2 * label + (col < served)
                pixels &= pixels - one
        start, their_start = start + stride, their_start + their_stride


@kernel
def _served(
    labels: Column,
    centre: np.uint64,
    stride: np.uint64,
    half_widths: Column,
    label: int,
    others: bool | None,
) -> np.uint64:
    """For how many pixels from the centre on a search is known to succeed. 0 if it fails."""
    one, step = u64(1), u64(0)
    for half in half_widths:  # the nearest rows are the likeliest
        left, length = centre - half, half + half + one
        while True:
            above = equal_lanes(labels, left - step, label)
            below = equal_lanes(labels, left + step, label)
            if others is not None:
                above = ~(above | equal_lanes(labels, left - step, 0))
                below = ~(below | equal_lanes(labels, left + step, 0))
            hits = (above | below) & _first_lanes(length)
            if hits:
                return u64(left + half - centre + highest_bit(hits) + one)
            if length <= u64(LANES):
                break
            left, length = left + u64(LANES), length - u64(LANES)
        step += stride
    return u64(0)


def highest_nearby(values: Column, reach: int) -> Column:
    """The highest value within this chessboard distance of each pixel."""
    values, side = np.pad(values, reach), 2 * reach + 1
    for _ in range(2):
        covered = 1
        while step := min(covered, side - covered):
            values, covered = np.maximum(values[:-step], values[step:]), covered + step
        values = values.T
    return values


def known_band(labels: Column, width: int) -> Column:
    """The labels, where a known pixel of any other lies within this chessboard distance."""
    return np.asarray(labels * (highest_nearby(labels, width) != _lowest_nearby(labels, width)))


def known_edges(labels: Column) -> Column:
    """The labels, where one of the four neighbours is known to differ."""
    padded = np.pad(labels, 1)
    edges = np.empty_like(padded)
    _keep_known_edges(flat(padded), u64(padded.shape[1]), edges.reshape(-1))
    return edges[1:-1, 1:-1]


def filled(labels: Column) -> Column:
    """The labels, in which each unknown pixel takes the vote of the known ones around it.

    A vote carries a straight edge across a small gap, where the nearest pixel would dent it.
    """
    is_unknown = labels == 0
    # Only the unknown pixels near known ones change, and only the known ones near those vote.
    gaps, known = (_box_around(own).padded(VOTE_REACH) for own in (is_unknown, ~is_unknown))
    box = gaps.overlap(known).within(labels.shape).slices
    if not is_unknown[box].any():
        return labels
    part, is_unknown = np.ascontiguousarray(labels[box]), is_unknown[box]
    highest = highest_nearby(part, VOTE_REACH)
    winners = np.ascontiguousarray(part + highest * is_unknown)
    is_contested = is_unknown & (highest != _lowest_nearby(part, VOTE_REACH))
    _vote(part, np.flatnonzero(is_contested), np.zeros(int(part.max()) + 1, np.int32), winners)
    result = labels.copy()
    result[box] = winners
    return result


def _box_around(pixels: Column) -> Window:
    """The smallest window that holds all these pixels."""
    rows, cols = (np.flatnonzero(pixels.any(axis)).tolist() for axis in (1, 0))
    if not rows:
        return Window(0, 0, 0, 0)
    return Window(rows[0], cols[0], rows[-1] + 1 - rows[0], cols[-1] + 1 - cols[0])


def _lowest_nearby(labels: Column, reach: int) -> Column:
    """Negation reverses the order of unsigned labels, and leaves unknown ones at 0."""
    return -highest_nearby(-labels, reach)


@kernel
def _keep_known_edges(labels: Column, stride: np.uint64, edges: Column) -> None:
    one = u64(1)
    for at in range(stride, u64(labels.size) - stride):
        own = labels[at]
        across = _differs(labels[at - one], own) | _differs(labels[at + one], own)
        down = _differs(labels[at - stride], own) | _differs(labels[at + stride], own)
        edges[at] = own if across | down else np.uint8(0)


@kernel
def _differs(neighbour: int, label: int) -> bool:
    return (neighbour != label) & (neighbour != 0)


@kernel
def _vote(labels: Column, places: Column, votes: Column, result: Column) -> None:
    """A vote's weight falls evenly with distance along each axis. The lowest label wins ties."""
    height, width = labels.shape
    for place in places:
        row, col = place // width, place % width
        for label in range(votes.size):
            votes[label] = 0
        for y in range(max(row - VOTE_REACH, 0), min(row + VOTE_REACH + 1, height)):
            for x in range(max(col - VOTE_REACH, 0), min(col + VOTE_REACH + 1, width)):
                weight = (VOTE_REACH + 1 - abs(y - row)) * (VOTE_REACH + 1 - abs(x - col))
                votes[labels[y, x]] += weight
        winner = 1
        for label in range(2, votes.size):
            if votes[label] > votes[winner]:
                winner = label
        result[row, col] = winner
