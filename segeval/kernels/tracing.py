"""The pixels whose centres lie within polygons.

A centre on a left edge is outside and one on a right edge is inside, as in GDAL. One on an upper
edge is inside and one on a lower edge is outside. So polygons that touch share no pixel.
"""

import numpy as np

from segeval.arrays import Column, Floats
from segeval.geo.grid import Window
from segeval.kernels.compiler import flat, kernel, lowest_bit, u64
from segeval.kernels.overlays import Spans

_BITS = 64
_USUAL_SPANS_IN_A_ROW = 16


def trace(
    points: Floats, is_last: Column, starts: Column, stops: Column, window: Window, length: int
) -> Spans:
    """The spans of each polygon in turn, in rows of this length from the window's corner.

    Args:
        points: The x and y of all rings, in pixels. Each ring ends where it began.
        is_last: For each point, whether it ends its ring.
        starts: Where each polygon's points start, and `stops` where they end.
    """
    polygons = flat(points, np.dtype(float)), flat(is_last), flat(starts), flat(stops)
    place = int(window.row), int(window.col), int(window.width), int(length)
    room = _USUAL_SPANS_IN_A_ROW * window.height
    while True:
        crossings = np.zeros((window.height, window.width // _BITS + 1), np.uint64)
        spans = np.empty((3, room), np.int64)
        found = _trace(*polygons, *place, crossings, spans)
        if found >= 0:
            return Spans(*spans[:, :found])
        room *= 8


@kernel
def _trace(
    points: Column,
    is_last: Column,
    starts: Column,
    stops: Column,
    top: int,
    left: int,
    width: int,
    length: int,
    crossings: Column,
    spans: Column,
) -> int:
    """The number of spans, or -1 if there is no room for them.

    An edge flips a bit in each row that it crosses. A row is inside from one set bit to the next.
    """
    found, height = 0, len(crossings)
    for polygon in range(starts.size):
        first_row, end_row, least_col, most_col = height, 0, width, 0
        for point in range(starts[polygon], stops[polygon]):
            if is_last[point]:
                continue
            x1, y1, x2, y2 = _edge_downwards(points, point)
            upper = _within(np.ceil(y1 - 0.5) - top, height)
            lower = _within(np.ceil(y2 - 0.5) - top, height)
            for row in range(upper, lower):
                x = (top + row + 0.5 - y1) * (x2 - x1) / (y2 - y1) + x1
                col = _within(np.floor(x + 0.5) - left, width)
                crossings[row, col // _BITS] ^= u64(1) << u64(col % _BITS)
                least_col, most_col = min(least_col, col), max(most_col, col)
            first_row, end_row = min(first_row, upper), max(end_row, lower)
        for row in range(first_row, end_row):
            is_inside = False
            for word in range(least_col // _BITS, most_col // _BITS + 1):
                bits, crossings[row, word] = crossings[row, word], 0
                while bits:
                    if found == spans.shape[1]:
                        return -1
                    place = row * length + word * _BITS + np.int64(lowest_bit(bits))
                    spans[1 if is_inside else 0, found], spans[2, found] = place, polygon
                    found += is_inside
                    is_inside = not is_inside
                    bits &= bits - u64(1)
    return found


@kernel
def _edge_downwards(points: Column, point: int) -> tuple[float, float, float, float]:
    """Two polygons go along their common edge in opposite ways, and must round it alike."""
    one, other = 2 * point, 2 * point + 2
    if points[other + 1] < points[one + 1]:
        one, other = other, one
    return points[one], points[one + 1], points[other], points[other + 1]


@kernel
def _within(place: float, most: int) -> int:
    """From 0 to `most`, even if it is NaN."""
    return int(min(place, float(most))) if place > 0 else 0


def paint(spans: Spans, values: Column, pixels: Column) -> None:
    """Give each span's pixels the value of its owner. A later span hides an earlier one."""
    assert pixels.flags.c_contiguous
    starts, stops, owners = map(flat, spans)
    _paint(starts, stops, owners, flat(values, pixels.dtype), pixels.reshape(-1))


@kernel
def _paint(starts: Column, stops: Column, owners: Column, values: Column, pixels: Column) -> None:
    for span in range(starts.size):
        value = values[owners[span]]
        for pixel in range(u64(starts[span]), u64(stops[span])):
            pixels[pixel] = value
