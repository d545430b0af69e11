"""Pixels on another grid: the nearest source pixel of each, or a majority vote.

A vote is the rank of a class, or a negative marker for a pixel that is left out. A group has a
class when at least half of its pixels do, and otherwise takes its commonest marker. Ties go to
the lowest.
"""

from typing import Any, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.geo.grid import Window
from segeval.kernels.compiler import (
    LANES,
    equal_lanes,
    fill_lanes,
    flat,
    kernel,
    lowest_bit,
    set_bits,
    u64,
)
from segeval.model.markers import MARKERS

STEP = 64
NOWHERE = -1
# A centre that lies on a pixel's edge belongs to the pixel that starts there, rounding or not.
EDGE_NUDGE = 1e-7

_BALLOT_BITS = u64(2**32 - 1)


def cubic_weights(t: Floats) -> Floats:
    """The weights of nodes -1, 0, 1 and 2 in the cubic through them, for t from 0 to 1."""
    return np.array(
        [
            -t * (t - 1) * (t - 2) / 6,
            (t + 1) * (t - 1) * (t - 2) / 2,
            -(t + 1) * t * (t - 2) / 2,
            (t + 1) * t * (t - 1) / 6,
        ]
    )


_WEIGHTS = cubic_weights(np.arange(STEP) / STEP)


def interpolate_indices(nodes: Floats, limit: int) -> Column:
    """Whole source indices for every pixel, from positions known at every `STEP`-th one.

    `nodes` has a margin of one node before the pixels and two after them. Indices that are not
    below `limit` become `NOWHERE`.
    """
    indices = np.empty([(side - 3) * STEP for side in nodes.shape], np.int32)
    line = np.empty(nodes.shape[1])
    _interpolate_indices(np.ascontiguousarray(nodes), _WEIGHTS, float(limit), line, indices)
    return indices


def bounding_box(rows: Column, cols: Column) -> Window | None:
    """The smallest window that holds all the source pixels, if there are any."""
    top, left, bottom, right = _bounding_box(flat(rows), flat(cols))
    return Window(top, left, bottom - top + 1, right - left + 1) if bottom >= 0 else None


def gather(source: Column, box: Window, rows: Column, cols: Column) -> Column:
    """The pixels at these rows and columns, from a `source` that covers their bounding box.

    Pixels that are nowhere get the source's first value.
    """
    assert source.shape == box.shape
    bits = flat(source).view(f"u{source.itemsize}")
    pixels = np.empty(rows.size, bits.dtype)
    origin = box.row * box.width + box.col
    _gather(bits, box.width, origin, flat(rows), flat(cols), pixels)
    return pixels.view(source.dtype).reshape(rows.shape)


@kernel
def _interpolate_indices(
    nodes: Floats, weights: Floats, limit: float, line: Floats, indices: Column
) -> None:
    for row in range(indices.shape[0]):
        cell_row, down = row // STEP, row % STEP
        for node in range(line.size):
            line[node] = 0.0
            for near in range(4):
                line[node] += weights[near, down] * nodes[cell_row + near, node]
        for cell in range(line.size - 3):
            a, b, c, d = line[cell], line[cell + 1], line[cell + 2], line[cell + 3]
            for across in range(STEP):
                position = EDGE_NUDGE + a * weights[0, across] + b * weights[1, across]
                position += c * weights[2, across] + d * weights[3, across]
                inside = (position >= 0) & (position < limit)
                indices[row, u64(cell * STEP + across)] = position if inside else NOWHERE


@kernel
def _bounding_box(rows: Column, cols: Column) -> tuple[int, int, int, int]:
    far = 2**31 - 1
    top, left, bottom, right = far, far, NOWHERE, NOWHERE
    for pixel in range(rows.size):
        row, col = rows[pixel], cols[pixel]
        inside = (row | col) >= 0
        top, left = min(top, row if inside else far), min(left, col if inside else far)
        bottom = max(bottom, row if inside else NOWHERE)
        right = max(right, col if inside else NOWHERE)
    return top, left, bottom, right


@kernel
def _gather(
    source: Column, width: int, origin: int, rows: Column, cols: Column, pixels: Column
) -> None:
    for pixel in range(rows.size):
        row, col = rows[pixel], cols[pixel]
        pixels[pixel] = source[u64(row * width + col - origin if (row | col) >= 0 else 0)]


class Ballots(NamedTuple):
    """Each pixel's vote plus `MARKERS`, with room after the last for a vector to be read."""

    padded: Column
    shape: tuple[int, ...]

    @classmethod
    def blank(cls, shape: tuple[int, ...], dtype: np.dtype[Any]) -> "Ballots":
        return cls(np.empty(shape[0] * shape[1] + LANES, dtype), shape)

    @property
    def pixels(self) -> Column:
        return self.padded[:-LANES].reshape(self.shape)


def vote_in_blocks(ballots: Ballots, side: int) -> Column:
    """The winning ballot of each `side` × `side` block. Blocks at the edges may be smaller."""
    height, width = ballots.shape
    winners = Ballots.blank((-(-height // side), -(-width // side)), ballots.padded.dtype)
    uncounted = np.empty(min(side, height) * -(-min(side, width) // LANES), u64)
    _vote_in_blocks(ballots.padded, u64(height), u64(width), u64(side), uncounted, winners.padded)
    return winners.pixels


def vote_in_groups(votes: Column, ranks: int, groups: Column, winners: Column) -> None:
    """Write each group's winner to `winners`, and leave those without votes as they are."""
    ends = np.cumsum(np.bincount(groups, minlength=winners.size))
    assert len(ends) == winners.size
    tally = np.zeros(ranks + MARKERS, np.int64)
    _vote_in_groups(votes, groups, ends, np.empty_like(votes), tally, winners.reshape(-1))


@kernel
def _winner(ballots: Column, start: int, stop: int, tally: Column) -> int:
    valid = 0
    for index in range(start, stop):
        valid += ballots[index] >= 0
    has_class = 2 * valid >= stop - start
    winner, most = 0, 0
    for index in range(start, stop):
        vote = ballots[index]
        if (vote >= 0) == has_class:
            tally[vote] += 1
            if tally[vote] > most or (tally[vote] == most and vote < winner):
                winner, most = vote, tally[vote]
    for index in range(start, stop):
        tally[ballots[index]] = 0
    return winner


@kernel
def _vote_in_blocks(
    ballots: Column,
    height: np.uint64,
    width: np.uint64,
    side: np.uint64,
    uncounted: Column,
    winners: Column,
) -> None:
    across, two, four = (width + side - u64(1)) // side, u64(2), u64(4)
    for top in range(u64(0), height, side):
        rows, start, block = min(side, height - u64(top)), top * width, top // side * across
        # The compiler unrolls the loops of a side that it knows.
        if rows == side == two:
            _vote_in_band(ballots, start, width, two, two, uncounted, winners, block)
        elif rows == side == four:
            _vote_in_band(ballots, start, width, four, four, uncounted, winners, block)
        else:
            _vote_in_band(ballots, start, width, rows, side, uncounted, winners, block)


@kernel
def _vote_in_band(
    ballots: Column,
    start: np.uint64,
    width: np.uint64,
    rows: np.uint64,
    side: np.uint64,
    uncounted: Column,
    winners: Column,
    block: np.uint64,
) -> None:
    corner, stop = start, start + width
    while corner + side <= stop:
        agree = ~u64(0)  # most blocks are unanimous, and so are their neighbours
        for row in range(rows):
            agree &= equal_lanes(ballots, corner + row * width, ballots[corner])
        blocks = min(lowest_bit(~agree) if ~agree else u64(LANES), stop - corner) // side
        if blocks:
            fill_lanes(winners, block, ballots[corner])  # the surplus is overwritten
        else:
            winners[block] = _block_winner(ballots, corner, width, rows, side, uncounted)
            blocks = u64(1)
        block += blocks
        corner += blocks * side
    if corner < stop:
        winners[block] = _block_winner(ballots, corner, width, rows, stop - corner, uncounted)


@kernel
def _block_winner(
    ballots: Column,
    corner: np.uint64,
    width: np.uint64,
    rows: np.uint64,
    cols: np.uint64,
    uncounted: Column,
) -> np.uint64:
    """Count one candidate after another. `uncounted` has a bit for each pixel, 64 to a word."""
    one, lanes, word = u64(1), u64(LANES), u64(0)
    for col in range(u64(0), cols, lanes):
        for _ in range(rows):
            uncounted[word] = ~u64(0) >> (lanes - min(cols - u64(col), lanes))
            word += one
    # A standing is the votes and then the inverted ballot, so that the lowest wins a tie.
    best_class = best_marker = of_classes = counted = u64(0)
    candidate, voters = ballots[corner], rows * cols
    while counted < voters:
        votes, word, another = u64(0), u64(0), corner
        for col in range(u64(0), cols, lanes):
            for row in range(rows):
                start = corner + row * width + col
                same = equal_lanes(ballots, start, candidate) & uncounted[word]
                votes += set_bits(same)
                uncounted[word] ^= same
                another = start + lowest_bit(uncounted[word]) if uncounted[word] else another
                word += one
        if votes + votes > voters:
            return u64(candidate)
        standing = votes << u64(32) | _BALLOT_BITS - u64(candidate)
        if candidate >= MARKERS:
            best_class, of_classes = max(best_class, standing), of_classes + votes
        else:
            best_marker = max(best_marker, standing)
        candidate, counted = ballots[another], counted + votes
    best = best_class if of_classes + of_classes >= voters else best_marker
    return _BALLOT_BITS - (best & _BALLOT_BITS)


@kernel
def _vote_in_groups(
    votes: Column, groups: Column, ends: Column, ballots: Column, tally: Column, winners: Column
) -> None:
    for index in range(votes.size):  # a counting sort, which turns each group's end into its start
        ends[groups[index]] -= 1
        ballots[ends[groups[index]]] = votes[index]
    for group in range(winners.size):
        stop = ends[group + 1] if group + 1 < winners.size else votes.size
        if stop > ends[group]:
            winners[group] = _winner(ballots, ends[group], stop, tally)


def nearest_voxels(values: Column, matrix: Floats, shape: tuple[int, int, int]) -> Column:
    """A volume of this shape, whose voxels the matrix takes to those of `values`. Beyond is 0."""
    moved = np.zeros(shape, values.dtype)
    as_bits = f"u{values.itemsize}"
    _nearest_voxels(flat(values).view(as_bits), values.shape, matrix, moved.view(as_bits))
    return moved


@kernel
def _nearest_voxels(
    values: Column, shape: tuple[int, int, int], matrix: Floats, moved: Column
) -> None:
    depth, height, width = shape
    for z in range(moved.shape[0]):
        for y in range(moved.shape[1]):
            first_slice = matrix[0, 0] * z + matrix[0, 1] * y + matrix[0, 3] + 0.5
            first_row = matrix[1, 0] * z + matrix[1, 1] * y + matrix[1, 3] + 0.5
            first_col = matrix[2, 0] * z + matrix[2, 1] * y + matrix[2, 3] + 0.5
            for x in range(moved.shape[2]):
                plane = first_slice + matrix[0, 2] * x
                row, col = first_row + matrix[1, 2] * x, first_col + matrix[2, 2] * x
                if 0 <= plane < depth and 0 <= row < height and 0 <= col < width:
                    moved[z, y, x] = values[(int(plane) * height + int(row)) * width + int(col)]
