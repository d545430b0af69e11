"""Doubts about a mosaic whose tiles overlap, and give the same ground different classes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from segeval.arrays import Column
from segeval.checks.pair import Member, Pair, evenly
from segeval.doubts import SAME_HEADLINE, Doubt, Reading
from segeval.formats.base import Raster
from segeval.geo.grid import Window
from segeval.inputs.scene import Layer
from segeval.scan.findings import Findings
from segeval.scan.readers import LayerReader
from segeval.scan.tasks import current_tuning
from segeval.text import percent

if TYPE_CHECKING:
    from segeval.inputs.placement.mosaic import MosaicRaster

_TILES_LOOKED_AT, _SIDE_OF_A_LOOK = 8, 256
_FEWEST_PIXELS = 10


def overlap_doubts(pair: Pair) -> Iterator[Doubt]:
    """Neighbouring predictions differ here and there. Padding and mixed dates differ plainly."""
    if any(note.kind == "overlapping tiles" for note in pair.plan.notes):
        for member in pair.members:
            layer = pair.first_layer(member)
            classes = pair.crosstab.codes(pair.crosstab.other(member.side))
            for mosaic in _mosaics_in(layer.raster):
                yield from filter(None, [_overlap_doubt(mosaic, layer, member, classes)])


def _mosaics_in(raster: Raster) -> Iterator[MosaicRaster]:
    from segeval.inputs.placement.mosaic import MosaicRaster

    if isinstance(raster, MosaicRaster):
        yield raster
        for member in raster.members:
            yield from _mosaics_in(member.raster)


def _overlap_doubt(
    mosaic: MosaicRaster, layer: Layer, member: Member, classes: Collection[int]
) -> Doubt | None:
    """`classes` are those of the other side."""
    windows, side = mosaic.index.windows, member.side
    looked_at = [1 + number for number in evenly(len(windows) - 1, _TILES_LOOKED_AT)]
    overlaps = [
        (earlier, later, shared)
        for later in looked_at
        for earlier, shared in mosaic.index.meeting(windows[later])[:4]
        if earlier < later
    ]

    def codes(earlier: int, later: int, window: Window) -> Column:
        """Those of the two tiles, where both have a class."""
        both = np.stack([_codes(mosaic, layer, tile, _middle(window)) for tile in (earlier, later)])
        return np.asarray(both[:, ~np.isnan(both).any(axis=0)])

    for edge in range(4):
        lines = [
            codes(earlier, later, line)
            for earlier, later, shared in overlaps
            if (line := _edges(shared)[edge]).overlap(_edges(windows[later])[edge]) == line
            and not line.overlap(_edges(windows[earlier])[edge]).size
        ]
        if (padding := _padding(np.concatenate([np.empty((2, 0)), *lines], axis=1))) is not None:
            evidence = (
                f"Tiles in {side.file} overlap, and their margins are filled with {padding}, which "
                "hides the classes of their neighbours."
            )
            flags = side.flag("nodata", padding)
            if padding in classes:  # then nodata would erase that class too
                flags = (
                    f"tiles with the padding cut off, or {flags} if {padding} is not a class "
                    "anywhere in them"
                )
            readings = (Reading("that is padding", flags),)
            return Doubt("padded tiles", evidence, readings)
    differing = [np.not_equal(*codes(*overlap)) for overlap in overlaps]
    share = float(np.concatenate(differing).mean()) if sum(map(len, differing)) else 0.0
    shared_pixels = (
        sum(shared.size for *_, shared in overlaps) * len(windows) / max(len(looked_at), 1)
    )
    if share <= 0.5 or share * shared_pixels <= SAME_HEADLINE * mosaic.grid.size:
        return None
    evidence = (
        f"Tiles in {side.file} overlap, and disagree on {percent(share)} of the pixels that they "
        "share, and only the last file by name would be scored there."
    )
    readings = (Reading("the files are of several dates or models", side.flag("glob", "PATTERN")),)
    return Doubt("tiles disagree", evidence, readings)


def _padding(codes: Column) -> int | None:
    """The one code along the later tiles' edges, if the earlier tiles have others there."""
    earlier, later = codes
    if not len(later):
        return None
    code = np.median(later)
    hidden = np.count_nonzero((later == code) & (earlier != code))
    is_padding = np.mean(later == code) >= 0.98 and hidden >= max(_FEWEST_PIXELS, 0.1 * len(later))
    return int(code) if is_padding else None


def _edges(window: Window) -> list[Window]:
    row, col, height, width = window
    lines = [Window(at, col, 1, width) for at in (row, row + height - 1)]
    return lines + [Window(row, at, height, 1) for at in (col, col + width - 1)]


def _middle(window: Window) -> Window:
    height, width = (min(side, _SIDE_OF_A_LOOK) for side in window.shape)
    corner = Window(window.row, window.col, height, width)
    return corner.moved((window.height - height) // 2, (window.width - width) // 2)


def _codes(mosaic: MosaicRaster, layer: Layer, tile: int, window: Window) -> Column:
    """One tile's codes in a window of the mosaic, and NaN where it has no class."""
    raster, placement = mosaic.members[tile]
    own = replace(layer, raster=raster, placement=placement)
    most = current_tuning().most_source_pixels
    with closing(raster.open()) as reader:
        labels = LayerReader(own, mosaic.grid, reader, Findings(), most).labels(window)
    by_index = labels.book.by_index(map(float, labels.book.classes), np.nan)
    return np.asarray(by_index[labels.index].ravel())
