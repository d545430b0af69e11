"""Reading all the layers of a scene, within its mask."""

from collections.abc import Hashable
from itertools import takewhile

import numpy as np

from segeval.formats.base import Mask, either, is_nodata
from segeval.geo.grid import Window
from segeval.inputs.decoder import Codebook
from segeval.inputs.placement import covered_by
from segeval.inputs.scene import Layer, Scene
from segeval.model.markers import COUNTED_ELSEWHERE, MASKED, OUTSIDE
from segeval.scan.findings import Findings
from segeval.scan.labels import LabelWindow
from segeval.scan.layer_reader import LayerReader
from segeval.scan.tuning import Tuning

_UNREAD = Codebook((), np.array([OUTSIDE], np.int32))


class SceneReader:
    """The layers of a scene, open for one task.

    Pixels beyond the mask, near an eroded edge, or that another scene counts, are marked in the
    first layer's labels. So every measurement leaves them out, as it does its nodata.
    """

    def __init__(self, scene: Scene, findings: Findings, tuning: Tuning) -> None:
        self.scene, self.findings = scene, findings
        grid, most = scene.image.grid, tuning.most_source_pixels
        self.layers = {
            layer: LayerReader(layer, grid, layer.raster.open(), findings, most)
            for layer in scene.layers
        }
        self._last_masked: tuple[Window, Mask | None] | None = None

    def labels(self, layer: Layer, window: Window) -> LabelWindow:
        if layer is not self.scene.layers[0]:
            return self._read(layer, window)
        if not self.scene.erode:
            return self.as_first(self._read(layer, window), window)
        from segeval.scan.erosion import eroded

        padded = self._with_edges(window)
        labels = self._read(layer, padded).marked(self._masked(padded), MASKED)
        labels = eroded(labels, padded, window, self.scene.erode, self.findings)
        return labels.marked(self._counted_later(window), COUNTED_ELSEWHERE)

    def as_first(self, labels: LabelWindow, window: Window) -> LabelWindow:
        """Any layer's labels with the marks that the first layer's get."""
        masked = labels.marked(self._masked(window), MASKED)
        return masked.marked(self._counted_later(window), COUNTED_ELSEWHERE)

    def fingerprint(self, window: Window) -> Hashable | None:
        """Something that is equal only for windows of equal pixels, if every layer can tell."""
        if self._counted_later(window) is not None:
            return None
        padded = self._with_edges(window)
        known = tuple(takewhile(bool, (each.fingerprint(padded) for each in self.layers.values())))
        place = window.moved(-padded.row, -padded.col)
        return (known, place) if len(known) == len(self.layers) else None

    def close(self) -> None:
        for each in self.layers.values():
            each.reader.close()

    def _read(self, layer: Layer, window: Window) -> LabelWindow:
        masked = self._masked(window)
        if masked is not None and layer.decoder.role != "zones" and masked.all():
            return LabelWindow(layer, np.zeros(window.shape, np.uint8), _UNREAD)
        return self.layers[layer].labels(window)

    def _with_edges(self, window: Window) -> Window:
        """The window, and the pixels around it that may erode it."""
        if not self.scene.erode:
            return window
        return window.padded(int(self.scene.erode)).within(self.scene.image.grid.shape)

    def _masked(self, window: Window) -> Mask | None:
        if (layer := self.scene.mask) is None:
            return None
        if self._last_masked is None or self._last_masked[0] != window:
            (values, nodata, hidden), outside = self.layers[layer].values(window)
            self._last_masked = (
                window,
                either(values == 0, is_nodata(values, nodata), hidden, outside),
            )
        return self._last_masked[1]

    def _counted_later(self, window: Window) -> Mask | None:
        return either(
            *(covered_by(other, self.scene.image.grid, window) for other in self.scene.later)
        )
