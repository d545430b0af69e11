"""Pixels exactly as they were scored, for error maps, change maps and thumbnails."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.geo.grid import Grid, Window
from segeval.inputs.plan import ScanPlan
from segeval.inputs.records import reopen, run_of
from segeval.inputs.scene import Scene
from segeval.kernels.counting import look_up
from segeval.model.data import CountData
from segeval.model.layout import Units, tiles_in
from segeval.model.markers import MISSING, UNCLASSIFIED
from segeval.model.table import translation
from segeval.scan.cells import count_jointly, one_cell
from segeval.scan.findings import Findings
from segeval.scan.labels import LabelWindow
from segeval.scan.readers import SceneReader
from segeval.scan.scene_window import Measurement, SceneWindow
from segeval.scan.tasks import current_tuning


class ScoredPixels(NamedTuple):
    """Positions among the classes. Both are negative where a pixel is not scored.

    On a scored pixel, `predicted` may be `UNCLASSIFIED`.
    """

    reference: Column
    predicted: Column


class Thumbnail(NamedTuple):
    """Every nth pixel, as `ScoredPixels` has them. A volume shows one `slice`, counted from 0.

    Attributes:
        faults: If objects were counted, as `find_faults` has them for the same pixels.
        marked: Where any of the pixels that one stands for has the confusion that was asked for.
    """

    reference: Column
    predicted: Column
    slice: int | None = None
    faults: Mapping[str, Column] = {}
    marked: Column | None = None


Confusion = tuple[int, int]  # the positions of a reference class and of another, predicted one


def _scored_pixels(window: SceneWindow, map: int, classes: tuple[int, ...]) -> ScoredPixels:
    """Read one map beside the reference. Raise if that has a class that the counts do not."""

    def positions(labels: LabelWindow) -> Column:
        by_index = translation(labels.book.classes, classes)[labels.book.labels]
        pixels = labels.look_up(by_index.astype(np.int16))
        np.copyto(pixels, window.reasons, where=window.reasons < 0)
        return pixels

    reference = positions(window.reference)
    if (reference == UNCLASSIFIED).any():
        raise window.scene.changed_error()
    return ScoredPixels(reference, positions(window.predicted[map]))


@dataclass(frozen=True, eq=False, kw_only=True)
class _WrittenCodes(Measurement[Column]):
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


@dataclass(frozen=True, eq=False)
class ErrorCodes(_WrittenCodes):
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
        scored = _scored_pixels(window, self.map, self.classes)
        reference, predicted = (np.maximum(side, -1) + 1 for side in scored)
        cell = reference.astype(np.min_scalar_type(table.size)) * table.shape[1]
        codes = look_up(table.ravel(), cell + predicted.view(np.uint16)).ravel()
        return codes if codes.any() else np.empty(0, codes.dtype)


@dataclass(frozen=True, eq=False)
class TransitionCodes(_WrittenCodes):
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


@dataclass(frozen=True)
class Thumbnails:
    """Reads the pixels behind some counts again. A scan is planned once for all its maps."""

    data: CountData
    background: Sequence[int] = ()  # the classes that have no objects
    _plans: dict[int, ScanPlan] = field(default_factory=dict)

    def read(
        self, map: int, units: Units, wanted: Mapping[int, Sequence[Confusion]], side: int
    ) -> Iterator[list[Thumbnail]]:
        """For each unit, a thumbnail of each confusion or, if it has none, one of all its errors.

        Raise if the pixels of a unit no longer give the same counts. Call within `gdal_settings()`.
        """
        rows, (run, position) = self.data.rows(map), run_of(self.data, map)
        unit = units.of(rows)
        if id(run) not in self._plans:
            self._plans[id(run)] = reopen(self.data, run)
        for number, confusions in wanted.items():
            image, window = units.window(number)
            scene, own = self._plans[id(run)].scenes[image], rows.where(unit == number)
            # The other maps bear on this one only where they lack a prediction.
            if not np.isin(own["reference"], MISSING[1:]).any():
                scene = _with_one_map(scene, position)
            at = min(position, len(scene.predicted) - 1)
            small, tallies = _read_small(scene, window, at, self.data.classes, side, confusions)
            scored = own.where(own["reference"] >= 0)
            wrong = scored["reference"] != scored["predicted"]
            if tallies != (scored["count"].sum(), scored["count"][wrong].sum()):
                raise scene.changed_error()
            if "objects" in self.data.spatial.measures and not confusions:
                small = [self._with_faults(small[0], scene, window, at, side)]
            yield small

    def _with_faults(
        self, small: Thumbnail, scene: Scene, window: Window, map: int, side: int
    ) -> Thumbnail:
        from segeval.measures.objects.faults import find_faults

        grid, (height, width) = scene.image.grid, small.reference.shape
        top, step = window.row + (small.slice or 0) * grid.voxels[1], _step(grid, window, side)
        places = top + step * np.arange(height), window.col + step * np.arange(width)
        with closing(SceneReader(scene, Findings(), current_tuning())) as reader:
            faults = find_faults(reader, window, map, self.data.spatial, self.background, places)
        return small._replace(faults=faults)


def _step(grid: Grid, window: Window, side: int) -> int:
    return -(-max(grid.voxels[1:] if grid.depth else window.shape) // side)


def _with_one_map(scene: Scene, position: int) -> Scene:
    others = set(scene.predicted) - {scene.predicted[position]}
    return replace(scene, layers=tuple(layer for layer in scene.layers if layer not in others))


def _read_small(
    scene: Scene,
    window: Window,
    map: int,
    classes: tuple[int, ...],
    side: int,
    confusions: Sequence[Confusion],
) -> tuple[list[Thumbnail], tuple[int, int]]:
    """The thumbnails of a window, and how many of all its pixels are scored and are wrong.

    Of a volume, each is the slice that has the most of what it is to show.
    """
    tuning, grid = current_tuning(), scene.image.grid
    step = _step(grid, window, side)
    height = (
        grid.voxels[1] if grid.depth else max(1, math.prod(tuning.window_shape) // window.width)
    )
    shape = tiles_in((height, window.width) if grid.depth else window.shape, step)
    marks = np.zeros((len(confusions), *shape), bool)
    most, slices = np.zeros((2, len(confusions)), int)
    strips, tallies = list[Column](), []
    with closing(SceneReader(scene, Findings(), tuning)) as reader:
        for top in range(0, window.height, height):
            strip = window._replace(row=window.row + top, height=min(height, window.height - top))
            reference, predicted = _scored_pixels(SceneWindow(reader, strip), map, classes)
            is_scored, above = reference >= 0, 0 if grid.depth else top
            wrong = np.flatnonzero(is_scored & (reference != predicted))
            tallies.append((np.count_nonzero(is_scored), len(wrong)))
            true, taken = reference.ravel()[wrong], predicted.ravel()[wrong]
            for k, pair in enumerate(confusions):
                rows, cols = np.divmod(wrong[(true == pair[0]) & (taken == pair[1])], window.width)
                if grid.depth:
                    if len(rows) <= most[k]:
                        continue
                    most[k], slices[k], marks[k] = len(rows), len(strips), False
                marks[k, (above + rows) // step, cols // step] = True
            kept = np.s_[-above % step :: step, ::step]
            strips.append(np.stack([reference[kept], predicted[kept]]))
    scored, errors = np.array(tallies).T
    strips = strips if grid.depth else [np.concatenate(strips, axis=1)]

    def thumbnail(at: int, marked: Column | None) -> Thumbnail:
        reference, predicted = strips[at if grid.depth else 0]
        return Thumbnail(reference, predicted, int(at) if grid.depth else None, marked=marked)

    found = [thumbnail(at, marked) for at, marked in zip(slices, marks, strict=True)]
    return found or [thumbnail(errors.argmax(), None)], (int(scored.sum()), int(errors.sum()))
