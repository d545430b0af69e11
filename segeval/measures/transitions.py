"""What each class became between two of a scene's maps, which are its dates."""

from dataclasses import dataclass

import numpy as np

from segeval.arrays import Column
from segeval.measures.confusion import Confusion, Labels
from segeval.measures.written_codes import WrittenCodes
from segeval.model.table import translation
from segeval.scan.labels import LabelWindow
from segeval.scan.scene_window import SceneWindow


@dataclass(frozen=True, kw_only=True)
class Transitions(Confusion):
    """Counts the later date against the earlier, which takes the place of a reference."""

    earlier: int
    later: int

    def labels(self, window: SceneWindow) -> Labels:
        before, after = (
            window.labels(window.scene.predicted[d]) for d in (self.earlier, self.later)
        )
        if self.earlier:
            before = window.reader.as_first(before, window.padded)
        return Labels(before, [after], window.zones)


@dataclass(frozen=True, eq=False)
class TransitionCodes(WrittenCodes):
    """Each pixel's transition from the first date to the last, or `nodata` if either lacks it."""

    classes: tuple[int, ...]
    nodata: int

    @property
    def largest_code(self) -> int:
        return self.nodata

    def codes_of(self, window: SceneWindow) -> Column:

        def times(labels: LabelWindow, factor: int) -> Column:
            positions = translation(labels.book.classes, self.classes)[labels.book.labels]
            by_index = np.where(positions < 0, self.nodata, positions.astype(np.int32) * factor)
            return labels.look_up(by_index.astype(np.int32))

        first, *_, last = window.scene.predicted
        codes = times(window.labels(first), len(self.classes)) + times(window.labels(last), 1)
        codes = np.minimum(codes, self.nodata).astype(np.min_scalar_type(self.nodata)).ravel()
        return np.asarray(codes if codes.min() < self.nodata else codes[:0])
