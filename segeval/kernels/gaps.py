"""Bands and edges where some pixels are unknown, and a guess at the labels of those pixels.

Labels are 2-D and unsigned, with 0 for unknown. An unknown pixel makes no edge, and nor does the
end of the array.
"""

import numpy as np

from segeval.kernels.compiler import kernel
from segeval.kernels.pairs import flat, u64
from segeval.model.table import Column

VOTE_REACH = 4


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
    if not is_unknown.any():
        return labels
    highest = highest_nearby(labels, VOTE_REACH)
    result = np.ascontiguousarray(labels + highest * is_unknown)
    is_contested = is_unknown & (highest != _lowest_nearby(labels, VOTE_REACH))
    votes = np.zeros(int(labels.max()) + 1, np.int32)
    _vote(np.ascontiguousarray(labels), np.flatnonzero(is_contested), votes, result)
    return result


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
