"""The edges of all classes in a volume, and the exact distances between two sets of voxels.

Most voxels of an edge lie near the other side's, so each first tries its neighbours, the nearest
first. The rest take a separable transform (Felzenszwalb and Huttenlocher 2012) that is worked out
only along the lines where either set has a voxel. So its cost follows the shapes, and not the space
between them, and is at most that of one whole transform.
"""

import math
from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np

from segeval.arrays import Column, Floats
from segeval.kernels.compiler import flat, kernel, u64

_REACH, _MOST_STEPS = 5, 32  # of the neighbours that are tried, in typical and in shortest steps
_MOST_SKIPPED = 256
_WIDEST_NARROW_GAP = 16

INSIDE, GAP, OUTSIDE = range(3)


def edge_voxels(values: Column, is_wanted: Column) -> Column:
    """The flat places of the voxels with a face on the frame or on another value, in order.

    `is_wanted` has an entry for each value. An axis of length 1 has no faces.
    """
    places = np.empty(values.size + 1, np.int32)  # only the pages that are written take memory
    differs = np.empty(values.shape[2], np.uint8)
    depth, height, width = values.shape
    found = _edge_voxels(flat(values), depth, height, width, is_wanted, differs, places)
    return places[:found].copy()


def classify_faces(values: Column, places: Column, kinds: Column) -> Column:
    """For each of these voxels, the highest kind among what lies beyond its six faces.

    `kinds` has `INSIDE`, `GAP` or `OUTSIDE` for each value, and the frame is outside. A narrow gap
    counts as what lies beyond it, so `GAP` is left only for a wide one.
    """
    found = np.empty(len(places), np.uint8)
    _classify_faces(flat(values), values.shape, places, kinds, found)
    return found


class NearestVoxels:
    """Finds distances within volumes of one shape and spacing."""

    def __init__(self, shape: tuple[int, int, int], spacing: Sequence[float]) -> None:
        self._shape, self._spacing = shape, spacing
        steps = np.array(spacing)
        typical = geometric_mean(steps[np.array(shape) > 1].tolist() or [1])
        reach = min(_REACH * typical, _MOST_STEPS * steps.min())
        most = np.minimum(reach // steps, np.subtract(shape, 1)).astype(np.int64)
        moves = np.indices(2 * most + 1).reshape(3, -1).T - most
        squares = ((moves * steps) ** 2).sum(axis=1)
        order = np.argsort(squares, kind="stable")[: np.count_nonzero(squares <= reach**2)]
        self._moves, self._squares = moves[order], squares[order]
        offsets = self._moves @ [shape[1] * shape[2], shape[2], 1]
        # A margin at each end keeps every offset within the marks.
        self._margin = int(offsets.max())
        self._offsets = (offsets + self._margin).astype(np.uint64)
        self._marks = np.zeros(math.prod(shape) + 2 * self._margin, bool)

    def distances(self, sources: Column, targets: Column) -> Floats:
        """From each source to the nearest of one or more targets. Both are ascending places."""
        squares, marks = np.empty(len(sources)), self._marks[self._margin :]
        marks[targets] = True
        neighbours = self._offsets, self._moves, self._squares
        _try_neighbours(sources, self._shape, self._marks, *neighbours, squares)
        marks[targets] = False
        if len(far := np.flatnonzero(squares < 0)):
            squares[far] = _transformed(sources[far], targets, self._shape, self._spacing)
        return np.sqrt(squares, out=squares)


def _transformed(
    sources: Column, targets: Column, shape: Sequence[int], spacing: Sequence[float]
) -> Floats:
    """The squares of the distances."""
    depth, height, width = shape
    z, y, x = _coordinates(targets, height, width)
    across, down, along = _coordinates(np.sort((x * height + y) * depth + z), height, depth)
    columns = np.flatnonzero(np.diff(across * height + down, prepend=-1, append=-1))
    sheets = np.flatnonzero(np.diff(across[columns[:-1]], prepend=-1, append=-1))
    z, y, x = _coordinates(sources, height, width)
    rows = np.flatnonzero(np.diff(z * height + y, prepend=-1, append=-1))
    planes = np.flatnonzero(np.diff(z[rows[:-1]], prepend=-1, append=-1))

    squares = np.empty(len(sources))
    _nearest_squares(
        (z[rows[planes[:-1]]] * spacing[0], y[rows[:-1]] * spacing[1], x * spacing[2]),
        planes,
        rows,
        (
            across[columns[sheets[:-1]]] * spacing[2],
            down[columns[:-1]] * spacing[1],
            along * spacing[0],
        ),
        sheets,
        columns,
        columns[:-1].copy(),
        np.empty(len(columns) - 1),
        np.empty((np.diff(planes).max(), len(sheets) - 1)),
        np.empty((2, max(height, width))),
        squares,
    )
    return squares


def _coordinates(places: Column, height: int, width: int) -> tuple[Column, Column, Column]:
    rows = places // width
    slices = rows // height
    return slices, rows - slices * height, places - rows * width


@kernel
def _edge_voxels(
    values: Column,
    depth: int,
    height: int,
    width: int,
    is_wanted: Column,
    differs: Column,
    places: Column,
) -> int:
    found, one, length = 0, u64(1), u64(width)
    down, across = u64(width if height > 1 else 0), u64(height * width if depth > 1 else 0)
    for z in range(depth):
        for y in range(height):
            start = u64((z * height + y) * width)
            mixed = values[start] ^ values[start]
            for x in range(length):
                mixed |= values[start + x] ^ values[start]
            if not mixed and not is_wanted[values[start]]:  # as in most rows of a scan
                continue
            if (depth > 1 and z in (0, depth - 1)) or (height > 1 and y in (0, height - 1)):
                differs[:] = 1
            else:
                for x in range(length):
                    at = start + x
                    own = values[at]
                    in_plane = (own != values[at - down]) | (own != values[at + down])
                    differs[x] = (
                        in_plane | (own != values[at - across]) | (own != values[at + across])
                    )
                for x in range(one, length - one):
                    at = start + x
                    differs[x] |= (values[at] != values[at - one]) | (
                        values[at] != values[at + one]
                    )
                if width > 1:
                    differs[0] = differs[width - 1] = 1
            for x in range(length):
                if differs[x] and is_wanted[values[start + x]]:
                    places[found] = start + x
                    found += 1
    return found


@kernel
def _classify_faces(
    values: Column, shape: tuple[int, int, int], places: Column, kinds: Column, found: Column
) -> None:
    steps = shape[1] * shape[2], shape[2], 1
    for number in range(places.size):
        place, highest = np.int64(places[number]), INSIDE
        for axis in range(3):
            at, length = place // steps[axis] % shape[axis], shape[axis]
            for way in (-1, 1):
                kind, moved = OUTSIDE if length > 1 else INSIDE, way
                while 0 <= at + moved < length and abs(moved) <= _WIDEST_NARROW_GAP + 1:
                    kind = kinds[values[place + moved * steps[axis]]]
                    if kind != GAP:
                        break
                    moved += way
                highest = max(highest, kind)
        found[number] = highest


@kernel
def _try_neighbours(
    sources: Column,
    shape: tuple[int, int, int],
    marks: Column,
    offsets: Column,
    moves: Column,
    of_moves: Floats,
    squares: Floats,
) -> None:
    """A source gets -1 if it finds none. Then the next few do not try, as they lie beside it."""
    (depth, height, width), skip, skipped = shape, 0, 0
    for number in range(sources.size):
        squares[number] = -1
        if skipped < skip:
            skipped += 1
            continue
        place = np.uint32(sources[number])
        rows = place // np.uint32(width)
        z = np.int64(np.uint32(rows) // np.uint32(height))
        y, x = np.int64(rows) - z * height, np.int64(place) - np.int64(rows) * width
        skip, skipped = min(2 * skip + 1, _MOST_SKIPPED), 0
        for move in range(u64(offsets.size)):
            if marks[u64(place) + offsets[move]]:
                is_in_row = 0 <= x + moves[move, 2] < width
                if (
                    is_in_row
                    and 0 <= y + moves[move, 1] < height
                    and 0 <= z + moves[move, 0] < depth
                ):
                    squares[number], skip = of_moves[move], 0
                    break


@kernel
def _nearest_squares(
    sources: tuple[Floats, Floats, Floats],
    planes: Column,
    rows: Column,
    targets: tuple[Floats, Floats, Floats],
    sheets: Column,
    columns: Column,
    nearest_in_column: Column,
    to_column: Floats,
    to_sheet: Floats,
    envelope: Floats,
    squares: Floats,
) -> None:
    """Sources lie in planes of one z and rows of one y. Targets lie in sheets of one x and columns
    of one y. Each of the four arrays of those names says where its groups start.
    """
    (plane_z, row_y, source_x), (sheet_x, column_y, target_z) = sources, targets
    for plane in range(plane_z.size):
        z, first_row, last_row = plane_z[plane], planes[plane], planes[plane + 1]
        for column in range(column_y.size):
            at = nearest_in_column[column]
            while at + 1 < columns[column + 1] and target_z[at + 1] - z <= z - target_z[at]:
                at += 1
            nearest_in_column[column] = at
            to_column[column] = (target_z[at] - z) ** 2
        for sheet in range(sheet_x.size):
            first, last = sheets[sheet], sheets[sheet + 1]
            _lowest_of_parabolas(
                column_y[first:last],
                to_column[first:last],
                row_y[first_row:last_row],
                envelope,
                to_sheet[:, sheet],
            )
        for row in range(first_row, last_row):
            first, last = rows[row], rows[row + 1]
            _lowest_of_parabolas(
                sheet_x,
                to_sheet[row - first_row],
                source_x[first:last],
                envelope,
                squares[first:last],
            )


@kernel
def _lowest_of_parabolas(
    centres: Floats, heights: Floats, places: Floats, envelope: Floats, lowest: Floats
) -> None:
    """At each place, the least of height + (place − centre)². Centres and places ascend."""
    size, one, two = u64(0), u64(1), u64(2)
    for number in range(u64(centres.size)):
        centre, height = centres[number], heights[number]
        while size >= two:
            before, last = envelope[0, size - two], envelope[0, size - one]
            rise, next_rise = (
                envelope[1, size - one] - envelope[1, size - two],
                height - envelope[1, size - one],
            )
            gap, next_gap = last - before, centre - last
            # The last stays only if the new one overtakes it after it has overtaken the one before.
            if rise * next_gap - next_rise * gap < gap * next_gap * (centre - before):
                break
            size -= one
        envelope[0, size], envelope[1, size] = centre, height
        size += one
    at = u64(0)
    for number in range(u64(places.size)):
        least = envelope[1, at] + (places[number] - envelope[0, at]) ** 2
        while at + one < size:
            other = envelope[1, at + one] + (places[number] - envelope[0, at + one]) ** 2
            if other > least:
                break
            least, at = other, at + one
        lowest[number] = least
