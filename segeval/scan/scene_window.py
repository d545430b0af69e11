"""What a measurement is, and one window of a scene as it sees it.

A window's layers are read when first asked for.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import itemgetter
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from segeval.arrays import Column
from segeval.formats.base import Mask, Uniform
from segeval.geo.grid import Window
from segeval.inputs.decoder import BandValues
from segeval.inputs.scene import Layer
from segeval.kernels.counting import look_up
from segeval.model.markers import MISSING, NEAR_EDGE, missing_index
from segeval.scan.cells import Cells, cells_of
from segeval.scan.labels import LabelWindow
from segeval.scan.readers import SceneReader
from segeval.scan.tasks import WindowRange

Partial = TypeVar("Partial", bound=Sized)

Value = TypeVar("Value")
Result = TypeVar("Result", bound=Sized)

_MOST_REPEATS, _MOST_ROWS_OF_A_REPEAT = 256, 2**16


class Measurement(Protocol[Partial]):
    """Something to measure in each window, and how to add up the windows' results.

    A result must not depend on how a scene is cut into windows. Its length is the number of rows
    that it holds, by which the loop judges when to merge. Both are pickled on a cluster.
    """

    @property
    def halo(self) -> int:
        """The pixels that it needs on each side of a window."""
        return 0

    @property
    def multiple(self) -> int:
        """What the sides of windows must be a multiple of."""
        return 1

    @property
    def takes_stacks(self) -> bool:
        """Whether a window may hold several whole images, which its `cells` tell apart."""
        return False

    @property
    def needs_whole_images(self) -> bool:
        """Whether each image or volume must be one window."""
        return False

    @property
    def bytes_a_pixel(self) -> int:
        """What it may need for each pixel of a window, if that is enough to limit the threads."""
        return 0

    def measure(self, window: SceneWindow) -> Partial: ...

    def merge(self, parts: Sequence[Partial]) -> Partial:
        """Add up the results of consecutive windows, some of which may be merged already."""


@dataclass(eq=False)
class SceneWindow:
    """The pixels of `core`, and up to `halo` more on each side. A halo ends at the image's edge.

    Attributes:
        windows: The windows that it is one of, if it is part of a scan.
        repeats: Results for earlier windows, by their stored bytes.
        wider: A window with a larger halo, to take pixels from and not read them again.
    """

    reader: SceneReader
    core: Window
    halo: int = 0
    windows: WindowRange | None = None
    repeats: dict[Hashable, Any] = field(default_factory=dict)
    wider: SceneWindow | None = None

    def __post_init__(self) -> None:
        self.scene, self.findings = self.reader.scene, self.reader.findings
        self.padded = self.core.padded(self.halo).within(self.scene.image.grid.shape)
        self._known: dict[Hashable, Any] = {}

    @property
    def image(self) -> int:
        """The scene's position among those of the scan."""
        return self.windows.number if self.windows else 0

    @property
    def core_slices(self) -> tuple[slice, slice]:
        """Where the core lies in this window's arrays."""
        return self.core.slices_in(self.padded)

    def narrowed(self, halo: int) -> SceneWindow:
        return replace(self, halo=halo, wider=self)

    def widened(self, halo: int) -> SceneWindow:
        """The same core with a larger halo. It is read anew, unless it is at hand."""
        self.reader.widest_halo = max(self.reader.widest_halo, halo)
        wide, at_hand = replace(self, halo=halo, wider=None), self.wider or self
        return at_hand if at_hand.padded == wide.padded else wide

    def labels(self, layer: Layer) -> LabelWindow:
        return self.shared(SceneWindow._read_labels, layer)

    def values(self, layer: Layer) -> tuple[BandValues, Mask | None]:
        """A layer's values before they become classes, and where its raster does not reach."""
        return self.reader.layers[layer].values(self.padded)

    @property
    def reference(self) -> LabelWindow:
        return self.labels(self.scene.reference)

    @property
    def predicted(self) -> list[LabelWindow]:
        return list(map(self.labels, self.scene.predicted))

    @property
    def zones(self) -> LabelWindow | None:
        return self.labels(layer) if (layer := self.scene.zones) else None

    @cached_property
    def reasons(self) -> Column:
        """For each pixel, the marker of why it is left out, or 0 if it is scored."""
        reasons = self.reference.look_up(np.minimum(self.reference.book.labels, 0).astype(np.int8))
        missing = look_up(MISSING.astype(np.int8), missing_predictions(self.predicted))
        reasons += missing * (reasons == 0)
        if self.scene.erode:  # that is the last reason of all
            np.copyto(reasons, missing, where=(reasons == NEAR_EDGE) & (missing < 0))
        return reasons

    def cells(self, tile: int | None, grain: int = 1, *, areas: bool = True) -> Cells:
        """The scene's cells, which are cut at this window's edges."""
        assert self.windows is not None
        scene, shape = self.scene, self.windows.shape
        return cells_of(
            scene.image.grid, shape, tile, grain, scene.files, scene.stacked, areas=areas
        )

    def shared(self, compute: Callable[..., Value], *arguments: Hashable) -> Value:
        """`compute(self, *arguments)`, done only once however many measurements ask for it."""
        key = compute, *arguments
        if key not in self._known:
            self._known[key] = compute(self, *arguments)
        return cast(Value, self._known[key])

    def unless_repeated(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """`compute()`, or its result for an earlier window with the same stored bytes and `key`.

        The key must cover all that the result depends on, other than the pixels.
        """
        if (fingerprint := self.shared(SceneWindow._fingerprint)) is None:
            return compute()
        if (result := self.repeats.get((key, fingerprint))) is None:
            result = compute()
            if len(self.repeats) >= _MOST_REPEATS:
                self.repeats.clear()
            if len(result) <= _MOST_ROWS_OF_A_REPEAT:
                self.repeats[key, fingerprint] = result
        return result

    @property
    def is_plain(self) -> bool:
        """Whether its stored bytes show that each layer has only one value here."""
        found = self.shared(SceneWindow._fingerprint) and self.reader.fingerprint(self.padded)
        return bool(found and all(isinstance(own[-1], Uniform) for own in cast(Any, found)[0]))

    def _read_labels(self, layer: Layer) -> LabelWindow:
        if self.wider is None:
            return self.reader.labels(layer, self.padded)
        return self.wider.labels(layer).picked(itemgetter(self.padded.slices_in(self.wider.padded)))

    def _fingerprint(self) -> Hashable | None:
        is_whole_image = self.core.shape == self.scene.image.grid.shape
        stored = None if is_whole_image else self.reader.fingerprint(self.padded)
        return stored and (stored, self.core.moved(-self.padded.row, -self.padded.col))


def missing_predictions(predicted: Sequence[LabelWindow], among: np.ufunc = np.maximum) -> Column:
    """For each pixel, an index into `MISSING`: for any map, or with `np.minimum` for every map."""
    by_map = (labels.look_up(missing_index(labels.book.labels)) for labels in predicted)
    return reduce(among, by_map)
