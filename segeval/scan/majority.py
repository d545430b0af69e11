"""Resampling by majority: the commonest class among the source pixels centred in each pixel."""

from collections.abc import Callable, Iterator

import numpy as np

from segeval.geo.grid import Grid, Window
from segeval.inputs.decoder import Codebook
from segeval.inputs.placement import locate
from segeval.kernels.votes import vote_in_groups
from segeval.model.markers import MARKERS, UNKNOWN
from segeval.model.table import Column, translation
from segeval.scan.labels import LabelWindow


class MajorityVote:
    """The vote in one window of `grid`. `read` gives the labels of a window of the source."""

    def __init__(
        self, grid: Grid, window: Window, read: Callable[[Window], LabelWindow], most_pixels: int
    ) -> None:
        self.grid, self.window, self.read, self.most_pixels = grid, window, read, most_pixels
        self.faults: dict[str, int] = {}  # what is wrong with unknown values, numbered from 1

    def labels(self, nearest: LabelWindow) -> LabelWindow:
        """The winners. A pixel that has no votes keeps its nearest source pixel."""
        unknown = nearest.look_up(self._fault_numbers(nearest.book))
        parts = [(self.window, nearest.look_up(nearest.book.labels), nearest.book.classes)]
        parts += self._votes(nearest.layer.raster.grid, self.window, unknown)
        classes = tuple(sorted({code for *_, codes in parts for code in codes}))
        labels = np.empty(self.window.shape, np.int32)
        for part, winners, codes in parts:
            voted = winners >= -MARKERS
            labels[part.slices_in(self.window)][voted] = translation(codes, classes)[winners[voted]]
        # Each unknown value gets an index, so that it is an error only where a pixel is scored.
        last = MARKERS + len(classes) - 1
        by_index = np.array(
            [*range(-MARKERS, len(classes)), *[UNKNOWN] * len(self.faults)], np.int32
        )
        book = Codebook(classes, by_index, {last + n: fault for fault, n in self.faults.items()})
        index = np.where(unknown, last + unknown, labels + MARKERS)
        return LabelWindow(nearest.layer, index.astype(np.min_scalar_type(len(book))), book)

    def _votes(
        self, source: Grid, window: Window, unknown: Column
    ) -> Iterator[tuple[Window, Column, tuple[int, ...]]]:
        """Yield the winners in parts of the window, and mark where a voter's value is unknown."""
        x, y = self.grid.crop(window).project(*Grid(window.shape).lattice(33), source)
        if np.isnan(x).all():
            return
        top, bottom = int(np.nanmin(y)), int(np.nanmax(y))
        left, right = int(np.nanmin(x)), int(np.nanmax(x))
        margin = 2 + max(bottom - top, right - left) // 32
        box = Window(top, left, bottom - top, right - left).padded(margin).within(source.shape)
        if box.size > self.most_pixels // 4 and window.size > 1:
            for half in window.halves():
                yield from self._votes(source, half, unknown)
        elif box.size:
            voters, (rows, cols) = self.read(box), locate(source, box, self.grid)
            rows, cols = rows - window.row, cols - window.col
            inside = (rows >= 0) & (rows < window.height) & (cols >= 0) & (cols < window.width)
            if voters.book.unknown:
                fault = voters.look_up(self._fault_numbers(voters.book))
                bad = inside & (fault > 0)
                unknown[window.slices_in(self.window)][rows[bad], cols[bad]] = fault[bad]
            votes = voters.votes()[inside]
            winners = np.full(window.shape, -MARKERS - 1, votes.dtype)
            groups = (rows * window.width + cols)[inside]
            vote_in_groups(votes, len(voters.book.classes) + 1, groups, winners)
            yield window, voters.from_votes(winners), voters.book.classes

    def _fault_numbers(self, book: Codebook) -> Column:
        """For each index, the number of its fault, or 0."""
        numbers = np.zeros(len(book), np.int32)
        for index, fault in book.unknown.items():
            numbers[index] = self.faults.setdefault(fault, len(self.faults) + 1)
        return numbers
