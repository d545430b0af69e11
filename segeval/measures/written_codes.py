"""What the measurements that write a class map share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from segeval.arrays import Column
from segeval.geo.grid import Window
from segeval.scan.cells import count_jointly, one_cell
from segeval.scan.scene_window import Measurement, SceneWindow


@dataclass(frozen=True, eq=False, kw_only=True)
class WrittenCodes(Measurement[Column]):
    """Hands each window's codes to `write`, and counts the pixels of each code. Run it inline.

    Attributes:
        block: The side of the blocks that are written.
    """

    block: int
    write: Callable[[Window, Column], None]

    @property
    def multiple(self) -> int:
        return self.block

    @property
    @abstractmethod
    def largest_code(self) -> int: ...

    @abstractmethod
    def codes_of(self, window: SceneWindow) -> Column:
        """The codes row after row, or none at all if every pixel is nodata."""

    def measure(self, window: SceneWindow) -> Column:
        pixels = np.zeros(self.largest_code + 1, np.int64)
        codes = window.unless_repeated(self, lambda: self.codes_of(window))
        if len(codes):
            self.write(window.core, codes.reshape(window.core.shape))
            axes = (codes[None], len(pixels)), (np.zeros_like(codes[None]), 1)
            _, (code, _), found = count_jointly(axes, one_cell((1, len(codes))))
            pixels[code] = found
        return pixels

    def merge(self, parts: Sequence[Column]) -> Column:
        return np.asarray(np.sum(parts, axis=0))
