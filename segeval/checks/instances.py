"""Doubts that a mask holds what --instances takes it for, and about shapes and their classes."""

from collections.abc import Iterator
from itertools import accumulate, permutations, product
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.checks.pair import Member, evenly, look_at
from segeval.doubts import Doubt, Reading
from segeval.formats.drawn import DrawnRaster
from segeval.inputs.plan import ScanPlan
from segeval.inputs.scene import Layer
from segeval.model.data import CountData
from segeval.model.legend import WHITES
from segeval.model.table import used
from segeval.scan.findings import Findings
from segeval.text import listing, percent

_SCENES_LOOKED_AT, _LOOKS_ACROSS = 32, 4
_USUAL_DIVISOR = 1000
_FEWEST_LEVELS = 32  # of a photo or of scores
_FEWEST_BLANK, _MOST_BLANK = 3, 0.2


class _Side(NamedTuple):
    """The reference or a map, by the position of its layer."""

    plan: ScanPlan
    position: int

    @property
    def layer(self) -> Layer:
        return self.plan.scenes[0].layers[self.position]

    @property
    def name(self) -> str:
        return Member.of(self.plan, self.position).side.file

    @property
    def has_one_class(self) -> bool:
        """Whether its objects have the class 1 for want of any other."""
        raster, decoder = self.layer.raster, self.layer.decoder
        if isinstance(raster, DrawnRaster):
            return not (raster.has_classes or decoder.recoding.pairs)
        return decoder.holds_ids and not decoder.id_divisor

    def reading(self, meaning: str, values: str) -> Reading:
        side, _, map = Member.of(self.plan, self.position)
        return Reading(meaning, side.flag("values", values), options={"values_of": map})


def instance_doubts(plan: ScanPlan, data: CountData, findings: Findings) -> Iterator[Doubt]:
    yield from _blank_doubts(plan, findings)
    masks = []
    for position, found in sorted(findings.ids.items()):
        side = _Side(plan, position)
        ids = found[~np.isin(found, [0, *side.layer.decoder.ignore])]
        if side.layer.decoder.id_divisor:
            yield from _crowd_doubts(side, ids)
        elif side.layer.source.values is None:
            masks.append((side, ids))
    # A batch of arrays is too little evidence to end a loop with.
    for side, ids in masks if plan.request.needs_gdal else ():
        yield from (
            *_photo_doubts(side, ids),
            *_divisor_doubts(side, ids),
            *_void_doubts(side, ids),
        )
    yield from _class_doubts(plan, data)
    for side, ids in masks:
        yield from _binary_doubts(side, ids)


def _crowd_doubts(side: _Side, ids: Column) -> Iterator[Doubt]:
    divisor = side.layer.decoder.id_divisor or 1
    crowds = np.intersect1d(ids[ids >= divisor] // divisor, ids[ids < divisor]).tolist()
    if crowds and side.position == 0 and side.plan.request.rules.options["crowds"] is None:
        evidence = (
            f"{side.name} has the classes {listing(crowds)} both on pixels that have an instance's "
            "id and on pixels that have none."
        )
        flags = f"--crowds {','.join(map(str, crowds))}"
        readings = (
            Reading(
                "the pixels with no id are crowds, in which no object is scored",
                flags,
                options={"crowds": crowds},
            ),
            Reading("those pixels are one object of their class", "--crowds none"),
        )
        yield Doubt("crowds", evidence, readings, is_certain=True)


def _photo_doubts(side: _Side, ids: Column) -> Iterator[Doubt]:
    """Neighbours in an object have one id. In a photo they differ, and mostly by little."""
    if len(ids) < _FEWEST_LEVELS:
        return
    scene = side.plan.scenes[len(side.plan.scenes) // 2]
    with look_at(scene) as window:
        values = window.values(scene.layers[side.position])[0].array.astype(float)
    left, right = values[:, :-1], values[:, 1:]
    is_marked = (left > 0) & (right > 0)
    steps, marked = np.abs(left - right)[is_marked], left[is_marked]
    if len(steps) < _FEWEST_LEVELS**2 or np.mean(steps > 0) <= 0.6:
        return
    is_smooth = np.median(steps) < marked.std() / 2 and 8 * len(np.unique(marked)) < len(marked)
    if is_smooth or side.layer.decoder.band_mode == "colour":
        evidence = (
            f"In {scene.layers[side.position].raster.name}, {percent(np.mean(steps > 0))} of the "
            "pixels differ from their neighbour. That is usual in a photo or in scores, and not in "
            "a mask of object ids."
        )
        role = side.layer.decoder.role
        readings = (
            Reading(
                "it is a photo, and the masks are other files in its folder",
                f"--{role}-glob PATTERN",
            ),
            Reading("it holds scores", f"--{role}-threshold VALUE"),
        )
        yield Doubt("photo as ids", evidence, readings)


def _divisor_doubts(side: _Side, ids: Column) -> Iterator[Doubt]:
    """Values such as 7, 26000 and 26001."""
    bare, numbered = ids[ids < _USUAL_DIVISOR], ids[ids >= _USUAL_DIVISOR]
    classes, numbers = np.divmod(numbered, _USUAL_DIVISOR)
    counts_up = np.isin(numbered - 1, ids)[numbers > 1].all()
    leaves_gaps = max(bare.max(initial=0), numbers.max(initial=0)) < 256
    if (
        counts_up
        and leaves_gaps
        and len(set(classes)) < len(classes)
        and len({*classes, *bare}) > 1
    ):
        evidence = (
            f"The values of {side.name}, such as {listing(ids[-3:])}, look like "
            f"class × {_USUAL_DIVISOR} + instance."
        )
        with_classes = Reading("that is their coding", f"--id-divisor {_USUAL_DIVISOR}")
        yield Doubt(
            "classes with ids", evidence, (with_classes, side.reading("they are plain ids", "ids"))
        )


def _void_doubts(side: _Side, ids: Column) -> Iterator[Doubt]:
    """A value such as 255 in the reference, far from ids that count up from 1."""
    for void in (own for own in (-1, *WHITES) if own in ids and side.position == 0):
        others = ids[ids != void]
        counts_up = len(others) > 0 and others.min() == 1 and others.max() == len(others)
        if counts_up and (void < 0 or others.max() < void // 2):
            evidence = f"{side.name} has the value {void} beside the ids 1 to {others.max()}."
            unlabelled = Reading(f"{void} marks unlabelled pixels", f"--ignore={void}")
            yield Doubt(
                "void as an id", evidence, (unlabelled, side.reading("it is an object", "ids"))
            )


def _class_doubts(plan: ScanPlan, data: CountData) -> Iterator[Doubt]:
    """Ids, and shapes that name no class, match nothing of another class than 1."""
    for number in range(len(data.maps)):
        keys, sides = data.rows(number).keys, (_Side(plan, 0), _Side(plan, 1 + number))
        codes = [
            sorted({*used(data.classes, keys[own])} - {0}) for own in ("reference", "predicted")
        ]
        for (bare, ours), (other, theirs) in permutations(zip(sides, codes, strict=True)):
            if not (bare.has_one_class and ours and set(theirs) - {1}):
                continue
            evidence = (
                f"{other.name} has the classes {listing(map(plan.legend.name, theirs), 3)}, but "
                f"the objects of {bare.name} have no class of their own, so they all get the class "
                "1."
            )
            readings = [
                Reading("all objects are of one class", "--binary", options={"binary": True})
            ]
            is_certain = len(theirs) == 1 and not plan.declared
            if bare.layer.decoder.holds_ids and not is_certain:
                readings.append(bare.reading(f"the values of {bare.name} are classes", "classes"))
                readings.append(Reading("they are class × N + instance", "--id-divisor N"))
            elif not (bare.layer.raster.format or is_certain):
                readings.append(Reading("a field has the polygons' classes", "--field NAME"))
            yield Doubt("one class", evidence, tuple(readings), is_certain=is_certain)


def _binary_doubts(side: _Side, ids: Column) -> Iterator[Doubt]:
    """One object may well be in two pieces, so it takes more than that."""
    is_binary = len(ids) == 1 and ids[0] in (1, *WHITES)
    if is_binary and any(more > 1 for more in accumulate(_further_patches(side))):
        evidence = (
            f"{side.name} has only the value {ids[0]}, in several patches, so it has no ids to "
            "tell objects apart."
        )
        readings = (
            side.reading("each patch is an object", "classes"),
            side.reading("the patches are parts of one object", "ids"),
        )
        yield Doubt("binary mask", evidence, readings, is_certain=True)


def _further_patches(side: _Side) -> Iterator[int]:
    """For each of some windows, how many patches it has beyond one."""
    from scipy import ndimage

    scenes = side.plan.scenes
    for scene in (scenes[n] for n in evenly(len(scenes), _SCENES_LOOKED_AT)):
        grid, seen = scene.image.grid, set()
        for centre in product(*(evenly(length, _LOOKS_ACROSS) for length in grid.shape)):
            with look_at(scene, centre) as window:
                if window.core in seen:
                    continue
                seen.add(window.core)
                labels = window.labels(scene.layers[side.position])
            is_marked = labels.look_up(labels.book.by_index(map(bool, labels.book.classes), False))
            if grid.depth:  # its slices lie one below the other
                before = window.core.row % grid.voxels[1]
                rows = before, -(before + len(is_marked)) % grid.voxels[1]
                is_marked = np.pad(is_marked, (rows, (0, 0))).reshape(
                    -1, grid.voxels[1], window.core.width
                )
            yield max(ndimage.label(is_marked, np.ones((3,) * is_marked.ndim))[1] - 1, 0)


def _blank_doubts(plan: ScanPlan, findings: Findings) -> Iterator[Doubt]:
    """Objects that fall between the pixels' centres are in no score."""
    for position, blank in findings.blank_shapes.items():
        rasters = (scene.layers[position].raster for scene in plan.scenes)
        shapes = {own.name: len(own.codes) for own in rasters if isinstance(own, DrawnRaster)}
        share = len(blank) / max(sum(shapes.values()), len(blank))
        if shapes and share > _MOST_BLANK and len(blank) >= _FEWEST_BLANK:
            evidence = (
                f"{percent(share)} of the shapes cover no pixel, such as {', '.join(min(blank))}."
            )
            finer = "--resolution" if plan.request.rules.options["resolution"] else "raster"
            reading = Reading("they are smaller than a pixel", f"a finer {finer}")
            yield Doubt("blank shapes", evidence, (reading,))
