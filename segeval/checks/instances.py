"""Doubts that a mask holds what --instances takes it for, and about shapes that draw nothing."""

from collections.abc import Iterator

import numpy as np

from segeval.arrays import Column
from segeval.checks.pair import evenly, look_at
from segeval.doubts import Doubt, Reading
from segeval.formats.drawn import DrawnRaster
from segeval.inputs.plan import ScanPlan
from segeval.inputs.scene import Layer
from segeval.model.data import CountData
from segeval.model.legend import WHITES
from segeval.model.table import used
from segeval.paths import is_path, shown
from segeval.scan.findings import Findings
from segeval.text import listing, percent

_LOOKS, _FEWEST_PATCHES = 4, 3
_USUAL_DIVISOR = 1000
_MOST_BLANK = 0.2


def instance_doubts(plan: ScanPlan, data: CountData, findings: Findings) -> Iterator[Doubt]:
    masks = [_Mask(plan, position, ids[ids != 0]) for position, ids in sorted(findings.ids.items())]
    plain = [mask for mask in masks if not mask.decoder.id_divisor]
    yield from _blank_doubts(plan, findings)
    for mask in masks:
        yield from mask.crowd_doubts() if mask.decoder.id_divisor else mask.divisor_doubts()
    yield from _class_doubts(plan, data)
    for mask in plain:
        yield from mask.binary_doubts()
        yield from mask.void_doubts()


def _class_doubts(plan: ScanPlan, data: CountData) -> Iterator[Doubt]:
    """Ids, and shapes that name no class, have the class 1. So they match nothing of another."""
    layers = plan.scenes[0].layers[: 1 + len(data.maps)]
    codes = [
        {*used(data.classes, data.rows(max(n - 1, 0)).keys["predicted" if n else "reference"])}
        - {0}
        for n in range(len(layers))
    ]
    for map in range(1, len(layers)):
        for bare, other in ((0, map), (map, 0)):
            if not (_has_one_class(layers[bare]) and codes[bare] and codes[other] - {1}):
                continue
            names = listing((plan.legend.name(code) for code in sorted(codes[other])), 3)
            evidence = (
                f"{_name_of(layers[other])} has the classes {names}, and all objects of "
                f"{_name_of(layers[bare])} have the class 1."
            )
            readings = [Reading("all are of one class", "--binary", options={"binary": True})]
            if layers[bare].decoder.holds_ids:
                readings.append(
                    Reading("its values are classes", _values_flag(plan, bare, "classes"))
                )
                readings.append(Reading("they are class × N + instance", "--id-divisor N"))
            elif not layers[bare].raster.format:
                readings.append(Reading("a field has the polygons' classes", "--field NAME"))
            is_certain = len(codes[other]) == 1 and not plan.declared
            yield Doubt(
                "one class",
                evidence,
                tuple(readings[: 1 if is_certain else None]),
                is_certain=is_certain,
            )


def _has_one_class(layer: Layer) -> bool:
    if isinstance(layer.raster, DrawnRaster):
        return not (layer.raster.has_classes or layer.decoder.recoding.pairs)
    return layer.decoder.holds_ids and not layer.decoder.id_divisor


def _values_flag(plan: ScanPlan, position: int, values: str) -> str:
    if position and len(plan.request.maps) > 1:
        return f"--for {list(plan.request.maps)[position - 1]} values={values}"
    return f"--{'predicted' if position else 'reference'}-values {values}"


class _Mask:
    """One source of ids, with the lowest and the highest that it has."""

    def __init__(self, plan: ScanPlan, position: int, ids: Column) -> None:
        layer = plan.scenes[0].layers[position]
        self.plan, self.position, self.source, self.decoder = (
            plan,
            position,
            layer.source,
            layer.decoder,
        )
        self.map = list(plan.request.maps)[position - 1] if position else None
        self.ids = ids[~np.isin(ids, list(layer.decoder.ignore))]
        self.name = _name_of(layer)

    def _flag(self, values: str) -> str:
        return _values_flag(self.plan, self.position, values)

    def crowd_doubts(self) -> Iterator[Doubt]:
        divisor = self.decoder.id_divisor or 1
        things = np.unique(self.ids[self.ids >= divisor] // divisor)
        crowds = np.intersect1d(things, self.ids[self.ids < divisor]).tolist()
        if crowds and self.map is None and self.plan.request.rules.options["crowds"] is None:
            evidence = (
                f"{self.name} has the classes {listing(crowds)} both with instances and without."
            )
            flag = f"--crowds {','.join(map(str, crowds))}"
            readings = (
                Reading("those without are crowds", flag, options={"crowds": crowds}),
                Reading("each is one object", "--crowds none"),
            )
            yield Doubt("crowds", evidence, readings, is_certain=True)

    def divisor_doubts(self) -> Iterator[Doubt]:
        """Values such as 7, 26000 and 26001."""
        classes, numbers = np.divmod(self.ids[self.ids >= _USUAL_DIVISOR], _USUAL_DIVISOR)
        counts_up = (
            len(numbers)
            and np.isin(classes * _USUAL_DIVISOR + numbers - 1, self.ids)[numbers > 1].all()
        )
        has_gap = (
            not ((self.ids > 256) & (self.ids < _USUAL_DIVISOR)).any()
            and numbers.max(initial=0) < 256
        )
        is_plain = (
            counts_up
            and has_gap
            and len(set(classes)) < len(classes)
            and len({*classes, *self.ids[self.ids < 256]}) > 1
        )
        if is_plain and self.source.values is None and self.plan.request.needs_gdal:
            evidence = (
                f"The values of {self.name}, such as {listing(self.ids[-3:])}, look like "
                f"class × {_USUAL_DIVISOR} + instance."
            )
            readings = (
                Reading("they are", f"--id-divisor {_USUAL_DIVISOR}"),
                Reading("they are plain ids", self._flag("ids")),
            )
            yield Doubt("classes with ids", evidence, readings)

    def binary_doubts(self) -> Iterator[Doubt]:
        if (
            self.source.values is None
            and len(self.ids) == 1
            and self.ids[0] in (1, *WHITES)
            and self._most_patches() >= _FEWEST_PATCHES
        ):
            evidence = f"{self.name} has only the value {self.ids[0]}, in several patches."
            readings = (
                Reading(
                    "each patch is an object",
                    self._flag("classes"),
                    options={"values_of": self.map},
                ),
                Reading("they are parts of one object", self._flag("ids")),
            )
            yield Doubt("binary mask", evidence, readings, is_certain=True)

    def _most_patches(self) -> int:
        from scipy import ndimage

        most = 0
        for scene in (self.plan.scenes[n] for n in evenly(len(self.plan.scenes), 8 * _LOOKS)):
            for centre in _centres(scene.image.grid.shape):
                with look_at(scene, centre) as window:
                    labels = window.labels(scene.layers[self.position])
                is_marked = labels.look_up(
                    labels.book.by_index(map(bool, labels.book.classes), False)
                )
                if scene.image.grid.depth and len(is_marked) == scene.image.grid.shape[0]:
                    is_marked = is_marked.reshape(*scene.image.grid.voxels[:2], -1)
                most = max(most, ndimage.label(is_marked, np.ones((3,) * is_marked.ndim))[1])
                if most >= _FEWEST_PATCHES:
                    return most
        return most

    def void_doubts(self) -> Iterator[Doubt]:
        """A value such as 255, far above ids that count up from 1."""
        if (
            self.map is not None
            or self.source.values is not None
            or not self.plan.request.needs_gdal
        ):
            return
        for void in (own for own in (-1, *WHITES) if own in self.ids):
            others = self.ids[self.ids != void]
            counts_up = len(others) > 0 and others.min() == 1 and others.max() == len(others)
            if counts_up and (void < 0 or others.max() < void // 2):
                evidence = f"{self.name} has the value {void} beside the ids 1 to {others.max()}."
                readings = (
                    Reading("it marks unlabelled pixels", f"--ignore={void}"),
                    Reading("it is an object", self._flag("ids")),
                )
                yield Doubt("void as an id", evidence, readings)


def _name_of(layer: Layer) -> str:
    noun = "the reference" if layer.decoder.role == "reference" else "the prediction"
    return shown(layer.source.data) if is_path(layer.source.data) else noun


def _centres(shape: tuple[int, int]) -> list[tuple[int, ...] | None]:
    if max(shape) <= 1024:
        return [None]
    return [(row, col) for row in evenly(shape[0], _LOOKS) for col in evenly(shape[1], _LOOKS)]


def _blank_doubts(plan: ScanPlan, findings: Findings) -> Iterator[Doubt]:
    """Objects that fall between the pixels' centres are in no score."""
    for position, blank in findings.blank_shapes.items():
        rasters = (scene.layers[position].raster for scene in plan.scenes)
        shapes = {own.name: len(own.codes) for own in rasters if isinstance(own, DrawnRaster)}
        share = len(blank) / max(sum(shapes.values()), len(blank))
        if shapes and share > _MOST_BLANK and len(blank) >= _FEWEST_PATCHES:
            evidence = (
                f"{percent(share)} of the shapes cover no pixel, such as {', '.join(min(blank))}."
            )
            remedy = (
                "a finer --resolution"
                if plan.request.rules.options["resolution"]
                else "a finer raster"
            )
            yield Doubt(
                "blank shapes", evidence, (Reading("they are smaller than a pixel", remedy),)
            )
