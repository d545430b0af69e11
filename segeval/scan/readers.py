"""Reading a scene's layers onto its grid and within its mask."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from segeval.arrays import Column, narrowest_values
from segeval.formats.base import Mask, Pixels, Reader, Uniform, either, is_nodata, open_together
from segeval.formats.instances import Instances
from segeval.geo.grid import Grid, Window
from segeval.inputs.decoder import (
    MOST_CODES,
    BandValues,
    Codebook,
    Decoder,
    stored_bands,
    to_values,
    too_many_codes,
)
from segeval.inputs.layers import transparency_note
from segeval.inputs.placement import covered_by, locate, read_placed, stored_window
from segeval.inputs.scene import Layer, Scene
from segeval.kernels.counting import look_up, to_indices
from segeval.model.markers import COUNTED_ELSEWHERE, MARKERS, MASKED, NEAR_EDGE, OUTSIDE, UNKNOWN
from segeval.model.table import translation
from segeval.notes import Note
from segeval.scan.findings import Findings
from segeval.scan.labels import LabelWindow, compact
from segeval.scan.tasks import Tuning

if TYPE_CHECKING:
    from segeval.formats.drawn import Drawing
    from segeval.formats.polygons import OverlappingZones

_UNREAD = Codebook((), np.array([OUTSIDE], np.int32))
_USUAL_IDS = 2**14
_NAN_PATTERNS = 16  # room for nodata, for -0.0 and for NaNs, which differ in their bits


class SceneReader:
    """The layers of a scene, open for one task.

    Pixels beyond the mask, near an eroded edge, or that another scene counts, are marked in the
    first layer's labels. So every measurement leaves them out, as it does its nodata.
    """

    def __init__(self, scene: Scene, findings: Findings, tuning: Tuning) -> None:
        self.scene, self.findings = scene, findings
        grid, most = scene.image.grid, tuning.most_source_pixels
        readers = open_together([layer.raster for layer in scene.layers])
        self.layers = {
            layer: LayerReader(layer, grid, readers[position], findings, most, position)
            for position, layer in enumerate(scene.layers)
        }
        self.widest_halo = 0  # that any window was widened to
        self._last_masked: tuple[Window, Mask | None] | None = None

    def labels(self, layer: Layer, window: Window) -> LabelWindow:
        if layer is not self.scene.layers[0]:
            return self.unmarked(layer, window)
        if not self.scene.erode:
            return self.as_first(self.unmarked(layer, window), window)
        padded = self._with_edges(window)
        labels = self.unmarked(layer, padded).marked(self.masked(padded), MASKED)
        labels = eroded(labels, padded, window, self.scene.erode, self.findings)
        return labels.marked(self.counted_later(window), COUNTED_ELSEWHERE)

    def as_first(self, labels: LabelWindow, window: Window) -> LabelWindow:
        """Any layer's labels with the marks that the first layer's get."""
        masked = labels.marked(self.masked(window), MASKED)
        return masked.marked(self.counted_later(window), COUNTED_ELSEWHERE)

    def fingerprint(self, window: Window) -> Hashable | None:
        """Something that is equal only for windows of equal pixels, if every layer can tell."""
        if self.counted_later(window) is not None:
            return None
        padded = self._with_edges(window)
        read = self.layers_read(padded)
        known = tuple(takewhile(bool, (self.layers[own].fingerprint(padded) for own in read)))
        place = window.moved(-padded.row, -padded.col)
        return (known, place, self.scene.name) if len(known) == len(read) else None

    def layers_read(self, window: Window) -> Sequence[Layer]:
        """Those whose pixels matter here. Beyond the mask, those are only the zones."""
        if (mask := self.scene.mask) is None:
            return self.scene.layers
        if stored_window(mask.raster, mask.placement, self.scene.image.grid, window):
            found = cast(Any, self.layers[mask].fingerprint(window))
            is_plain = found and isinstance(found[-1], Uniform) and mask.decoder.threshold is None
            if not (is_plain and found[-1].value in (0, mask.raster.nodata)):
                return self.scene.layers
        return self.scene.with_role("zones")

    def close(self) -> None:
        for each in self.layers.values():
            each.reader.close()

    def unmarked(self, layer: Layer, window: Window) -> LabelWindow:
        masked = self.masked(window)
        if masked is not None and layer.decoder.role != "zones" and masked.all():
            return LabelWindow(layer, np.zeros(window.shape, np.uint8), _UNREAD)
        return self.layers[layer].labels(window)

    def _with_edges(self, window: Window) -> Window:
        """The window, and the pixels around it that may erode it."""
        if not self.scene.erode:
            return window
        return window.padded(int(self.scene.erode)).within(self.scene.image.grid.shape)

    def masked(self, window: Window) -> Mask | None:
        if (layer := self.scene.mask) is None:
            return None
        if self._last_masked is None or self._last_masked[0] != window:
            (values, nodata, hidden), outside = self.layers[layer].values(window)
            self._last_masked = (
                window,
                either(values == 0, is_nodata(values, nodata), hidden, outside),
            )
        return self._last_masked[1]

    def counted_later(self, window: Window) -> Mask | None:
        return either(
            *(covered_by(other, self.scene.image.grid, window) for other in self.scene.later)
        )


@dataclass
class LayerReader:
    """One layer of a scene, open for one task."""

    layer: Layer
    grid: Grid
    reader: Reader
    findings: Findings
    most_pixels: int
    position: int = 0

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
            remedy = f"If they have no data, give --{self.layer.decoder.role}-nodata 0."
            self.findings.on_files.add(
                Note("blank scores", text, remedy, (self.layer.raster.name,))
            )

    def labels(self, window: Window) -> LabelWindow:
        if self.layer.raster.overlaps:
            return self._zone_sets(window)
        nearest = self._to_labels(*self.values(window))
        if self.layer.placement.resample != "majority":
            return nearest
        vote = MajorityVote(self.grid, window, self._stored_labels, self.most_pixels)
        return vote.labels(nearest)

    def labels_by_block(self, window: Window) -> list[LabelWindow] | None:
        """The same as `labels`, block by block, if those are bytes that are their own indices."""
        raster, placement, decoder = self.layer.raster, self.layer.placement, self.layer.decoder
        wanted = window.moved(*placement.offset)
        is_as_stored = decoder.band_mode == "band" and decoder.threshold is None
        is_as_stored &= raster.dtype == np.uint8 and not (raster.more_nodata or decoder.holds_ids)
        if not is_as_stored or placement.resample or wanted.within(raster.grid.shape) != wanted:
            return None
        book, blocks = _byte_codebook(decoder, raster.nodata), self.reader.blocks(wanted)
        return [LabelWindow(self.layer, block, book) for block in blocks] if blocks else None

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
        unseen, instances = either(hidden, outside), None
        if self.layer.decoder.holds_ids:
            instances, array, hidden = self._of_ids(array, nodata, hidden, unseen)
            unseen, nodata = either(hidden, outside), None
        elif self.reader.drawing:
            instances, array = self._of_drawing(self.reader.drawing, array)
        if self.layer.raster.has_sets:
            book = self._codebook_of_sets(nodata)
            index = array.astype(np.min_scalar_type(len(book)), copy=unseen is not None)
        elif array.dtype == np.uint8:  # bytes are their own indices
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
        return LabelWindow(self.layer, index, book, instances)

    def _of_ids(
        self, array: Column, nodata: float | None, hidden: Mask | None, unseen: Mask | None
    ) -> tuple[Instances, Column, Mask | None]:
        """The objects, each pixel's class, and the pixels that are hidden or nodata."""
        decoder = self.layer.decoder
        array = (
            array if unseen is None else np.where(unseen, 0, array).astype(array.dtype, copy=False)
        )
        found = to_indices(array, _USUAL_IDS) or to_indices(array, array.size)
        assert found is not None
        ids, indices = found
        is_missing = is_nodata(ids, nodata)
        decoder.check_whole(ids[~is_missing], self.layer.raster.name)
        instances, codes = decoder.instances(indices, ids, is_missing)
        seen, divisor = ids[~is_missing].astype(np.int64), decoder.id_divisor
        self.findings.add_ids(
            self.position,
            np.where(seen < divisor, seen, seen // divisor * divisor) if divisor else seen,
        )
        if is_missing.any():
            hidden = either(hidden, look_up(is_missing, indices))
        return instances, look_up(narrowest_values(codes), indices), hidden

    def _of_drawing(self, drawing: Drawing, array: Column) -> tuple[Instances | None, Column]:
        """The objects if they are wanted, and each pixel's value."""
        name = self.layer.raster.name
        if drawing.blank:
            blank = self.findings.blank_shapes.setdefault(self.position, set())
            blank.update((name, entry) for entry in drawing.blank)
        if drawing.hides_classes and not self.layer.decoder.binary:
            top = "later" if self.layer.raster.format == "LabelMe" else "smaller"
            text = (
                f"has shapes of different classes that overlap. There, only the {top} one counts."
            )
            note = Note(
                f"{self.layer.decoder.role} shapes overlap",
                text,
                "To count both, give --multilabel.",
                (name,),
            )
            self.findings.on_files.add(note)
        if drawing.instances is None:
            return None, array
        return drawing.instances._replace(indices=array), look_up(drawing.values, array)

    def _codebook_of_sets(self, nodata: float | None) -> Codebook:
        book = self.layer.decoder.codebook_of_sets(self.reader.sets, nodata)
        if shared := [sorted(codes) for codes in book.overlapping.values() if len(codes) > 1]:
            self.findings.overlaps.setdefault(self.layer.raster.name, min(shared))
        return book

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
        present = distinct[~is_nodata(distinct, nodata)]
        decoder.check_whole(present, name)
        if limited and seen:
            self.findings.add_values(name, set(present.tolist()))
        return index, decoder.codebook(distinct, nodata)


@lru_cache(maxsize=64)
def _byte_codebook(decoder: Decoder, nodata: float | None) -> Codebook:
    return decoder.codebook(np.arange(256, dtype=np.uint8), nodata)


class MajorityVote:
    """The commonest class among the source pixels centred in each pixel of a window of `grid`.

    `read` gives the labels of a window of the source.
    """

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
        box = Window(top, left, bottom - top, right - left).with_slack().within(source.shape)
        if box.size > self.most_pixels // 4 and window.size > 1:
            for half in window.halves():
                yield from self._votes(source, half, unknown)
        elif box.size:
            from segeval.kernels.resampling import vote_in_groups  # it takes long to define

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


def eroded(
    labels: LabelWindow, padded: Window, core: Window, radius: float, findings: Findings
) -> LabelWindow:
    """The labels of `core`, from those of `padded`, without the pixels near an edge.

    Their true class is the least sure. Only another class makes an edge.
    """
    from segeval.kernels.neighbourhoods import band, disc, framed, search, unframed

    reach, book = math.floor(radius), labels.book
    (kept,), classes = compact([labels], [book.labels], book.classes)
    frame = framed(kept, labels.index, padded, core, reach)
    found = search(unframed(band(frame, reach)), frame, disc(radius), others=True)
    is_near = (found & 1).astype(bool)
    lost = np.flatnonzero(np.bincount(found[is_near])) // 2
    findings.eroded.update(classes[label - 1] for label in lost)
    return replace(labels, index=labels.index[core.slices_in(padded)]).marked(is_near, NEAR_EDGE)
