"""Reading one layer of a scene onto its grid."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, cast

import numpy as np

from segeval.formats.base import Mask, Pixels, Reader, either, is_nodata
from segeval.geo.grid import Grid, Window
from segeval.inputs.bands import BandValues, stored_bands, to_values
from segeval.inputs.decoder import MOST_CODES, Codebook, Decoder, too_many_codes
from segeval.inputs.layers import transparency_note
from segeval.inputs.resample import read_placed
from segeval.inputs.scene import Layer
from segeval.kernels.indexing import to_indices
from segeval.model.table import Column, translation
from segeval.notes import Note
from segeval.scan.findings import Findings
from segeval.scan.labels import LabelWindow

if TYPE_CHECKING:
    from segeval.formats.polygons import OverlappingZones

_NAN_PATTERNS = 16  # room for nodata, for -0.0 and for NaNs, which differ in their bits


@dataclass
class LayerReader:
    """One layer of a scene, open for one task."""

    layer: Layer
    grid: Grid
    reader: Reader
    findings: Findings
    most_pixels: int

    def fingerprint(self, window: Window) -> Hashable | None:
        wanted = window.moved(*self.layer.placement.offset)
        if self.layer.placement.resample or wanted.within(self.layer.raster.grid.shape) != wanted:
            return None
        raster, stored = self.layer.raster, self.reader.fingerprint(wanted)
        return stored and (raster.name, str(raster.nodata), window.shape, stored)

    def values(self, window: Window) -> tuple[BandValues, Mask | None]:
        """The values on the scene's grid, and where the raster does not reach."""
        pixels, outside = read_placed(
            self.reader,
            self.layer.raster,
            self.layer.placement,
            self.grid,
            window,
            self.most_pixels,
        )
        values, outside = self._to_values(pixels), either(outside, pixels.absent)
        if self.layer.decoder.role == "reference":  # a gap between its tiles has no label
            values, outside = values._replace(hidden=either(values.hidden, outside)), None
        if self.layer.decoder.band_mode == "argmax" and self.layer.source.nodata is None:
            self._note_blanks(
                stored_bands(pixels, self.layer.raster), either(values.hidden, outside)
            )
        return values, outside

    def _note_blanks(self, bands: Column, unseen: Mask | None) -> None:
        blank = bands[0] == 0 if unseen is None else (bands[0] == 0) & ~unseen
        if blank.any() and (pixels := np.count_nonzero(blank & ~bands.any(axis=0))):
            self.findings.blank += int(pixels)
            text = "has pixels where every band is 0, which count as its first class."
            remedy = f"--{self.layer.decoder.role}-nodata 0 makes them nodata."
            self.findings.on_files.add(
                Note("blank scores", text, remedy, (self.layer.raster.name,))
            )

    def labels(self, window: Window) -> LabelWindow:
        if self.layer.raster.overlaps:
            return self._zone_sets(window)
        nearest = self._to_labels(*self.values(window))
        if self.layer.placement.resample != "majority":
            return nearest
        from segeval.scan.majority import MajorityVote

        return MajorityVote(self.grid, window, self._stored_labels, self.most_pixels).labels(
            nearest
        )

    def _zone_sets(self, window: Window) -> LabelWindow:
        """Polygons are burnt on the scene's own grid, so they need no placing."""
        index, codes = cast("OverlappingZones", self.reader).read_sets(window)
        classes = tuple(sorted(code for code in codes if code is not None))
        labels = translation([*codes, None, None], classes)[: len(codes) + 2]
        book = Codebook(classes, labels.astype(np.int32))
        return LabelWindow(self.layer, index.astype(np.min_scalar_type(len(book))), book)

    def _stored_labels(self, window: Window) -> LabelWindow:
        pixels = self.reader.read(window)
        return self._to_labels(self._to_values(pixels), pixels.absent)

    def _to_values(self, pixels: Pixels) -> BandValues:
        raster, decoder = self.layer.raster, self.layer.decoder
        if either(pixels.transparent) is not None and decoder.role != "mask":
            self.findings.on_files.add(transparency_note([raster.name], decoder.role))
        return to_values(pixels, raster, decoder)

    def _to_labels(self, values: BandValues, outside: Mask | None) -> LabelWindow:
        array, nodata, hidden = values
        unseen = either(hidden, outside)
        if array.dtype == np.uint8:  # bytes are their own indices
            index = array if unseen is None else array.astype(np.uint16)
            book = _byte_codebook(self.layer.decoder, nodata)
        else:
            if unseen is not None:  # what lies under a mask may be anything
                stand_in = 0 if unseen.all() else array.flat[unseen.argmin()]
                array = np.where(unseen, stand_in, array)
            index, book = self._indexed(array, nodata, seen=unseen is None or not unseen.all())
        for mask, marker in ((hidden, book.hidden), (outside, book.outside)):
            if mask is not None:
                np.copyto(index, marker, where=mask)
        return LabelWindow(self.layer, index, book)

    def _indexed(
        self, array: Column, nodata: float | None, *, seen: bool
    ) -> tuple[Column, Codebook]:
        name, decoder = self.layer.raster.name, self.layer.decoder
        limited = decoder.role != "zones"
        found = to_indices(array, MOST_CODES + _NAN_PATTERNS)
        if found is None:
            decoder.check_whole(array[~is_nodata(array, nodata)], name)
            found = None if limited else to_indices(array, array.size)
            if found is None:
                raise too_many_codes(name)
        distinct, index = found
        decoder.check_whole(present := distinct[~is_nodata(distinct, nodata)], name)
        if limited and seen:
            self.findings.add_values(name, set(present.tolist()))
        return index, decoder.codebook(distinct, nodata)


@lru_cache(maxsize=64)
def _byte_codebook(decoder: Decoder, nodata: float | None) -> Codebook:
    return decoder.codebook(np.arange(256, dtype=np.uint8), nodata)
