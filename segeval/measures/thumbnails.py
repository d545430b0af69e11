"""Small pictures of tiles or images, as they were scored."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from segeval.formats.gdal.access import gdal_settings
from segeval.geo.grid import Window
from segeval.inputs.plan import ScanPlan
from segeval.inputs.records import reopen, run_of
from segeval.inputs.scene import Scene
from segeval.measures.scored_pixels import ScoredPixels, scored_pixels
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.model.markers import MISSING
from segeval.scan.readers import Findings, SceneReader
from segeval.scan.scene_window import SceneWindow
from segeval.scan.tasks import current_tuning


@dataclass(frozen=True)
class Thumbnails:
    """Reads the pixels behind some counts again. A scan is planned once for all its maps."""

    data: CountData
    _plans: dict[int, ScanPlan] = field(default_factory=dict)

    def read(self, map: int, units: Units, numbers: Sequence[int], side: int) -> list[ScoredPixels]:
        """Raise if the pixels of these units no longer give the same counts."""
        rows, thumbnails = self.data.rows(map), []
        (run, position), unit = run_of(self.data, map), units.of(rows)
        with gdal_settings():
            if id(run) not in self._plans:
                self._plans[id(run)] = reopen(self.data, run)
            for number in numbers:
                image, window = units.window(number)
                scene, own = self._plans[id(run)].scenes[image], rows.where(unit == number)
                # The other maps bear on this one only where they lack a prediction.
                if not np.isin(own["reference"], MISSING[1:]).any():
                    scene = _with_one_map(scene, position)
                at = min(position, len(scene.predicted) - 1)
                thumbnail, tallies = _read_small(scene, window, at, self.data.classes, side)
                scored = own.where(own["reference"] >= 0)
                right = scored["reference"] == scored["predicted"]
                if tallies != (scored["count"].sum(), scored["count"][right].sum()):
                    raise scene.changed_error()
                thumbnails.append(thumbnail)
        return thumbnails


def _with_one_map(scene: Scene, position: int) -> Scene:
    others = set(scene.predicted) - {scene.predicted[position]}
    return replace(scene, layers=tuple(layer for layer in scene.layers if layer not in others))


def _read_small(
    scene: Scene, window: Window, map: int, classes: tuple[int, ...], side: int
) -> tuple[ScoredPixels, tuple[int, int]]:
    """Every nth pixel of a window, and how many of all its pixels are scored and right."""
    tuning, step = current_tuning(), -(-max(window.shape) // side)
    height = max(1, math.prod(tuning.window_shape) // window.width)
    strips, scored, right = [], 0, 0
    with closing(SceneReader(scene, Findings(), tuning)) as reader:
        for top in range(0, window.height, height):
            strip = window._replace(row=window.row + top, height=min(height, window.height - top))
            reference, predicted = scored_pixels(SceneWindow(reader, strip), map, classes)
            scored += int((reference >= 0).sum())
            right += int(((reference >= 0) & (reference == predicted)).sum())
            kept = np.s_[-top % step :: step, ::step]
            strips.append(np.stack([reference[kept], predicted[kept]]))
    return ScoredPixels(*np.concatenate(strips, axis=1)), (scored, right)
