"""The code of each pixel's pair of classes, for an error map."""

from dataclasses import dataclass

import numpy as np

from segeval.arrays import Column
from segeval.kernels.counting import look_up
from segeval.measures.scored_pixels import scored_pixels
from segeval.measures.written_codes import WrittenCodes
from segeval.scan.scene_window import SceneWindow


@dataclass(frozen=True, eq=False)
class ErrorCodes(WrittenCodes):
    """`codes` are by reference class, then by predicted class with unclassified last.

    0 is not scored.
    """

    map: int
    classes: tuple[int, ...]
    codes: Column

    @property
    def largest_code(self) -> int:
        return int(self.codes.max())

    def codes_of(self, window: SceneWindow) -> Column:
        # Shifted by one, so that unscored pixels get row 0 and unclassified ones column 0.
        table = np.pad(np.roll(self.codes, 1, axis=1), ((1, 0), (0, 0)))
        scored = scored_pixels(window, self.map, self.classes)
        reference, predicted = (np.maximum(side, -1) + 1 for side in scored)
        cell = reference.astype(np.min_scalar_type(table.size)) * table.shape[1]
        codes = look_up(table.ravel(), cell + predicted.view(np.uint16)).ravel()
        return codes if codes.any() else np.empty(0, codes.dtype)
