"""Annotations as a source: a folder of images that draw themselves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, ClassVar

import numpy as np

from segeval.doubts import Doubt, Reading, settle
from segeval.errors import InputError
from segeval.formats.annotations import (
    AnnotatedImage,
    AnnotationSet,
    Label,
    coco,
    fault,
    qupath,
    yolo,
)
from segeval.formats.base import Raster
from segeval.formats.drawn import NO_SIZE, DrawnRaster
from segeval.formats.gdal.access import gdal_settings
from segeval.geo.grid import Grid
from segeval.inputs.annotations.codes import ClassCodes, counts_from_zero
from segeval.inputs.annotations.opening import open_annotations
from segeval.inputs.files import Folder, is_folder, matches, may_be_annotations
from segeval.inputs.names import stored_names
from segeval.inputs.spec import Role, Source
from segeval.model.legend import Legend
from segeval.model.spatial import Spatial
from segeval.notes import Note
from segeval.text import plural


@dataclass(frozen=True, eq=False, kw_only=True)
class Annotations(Folder):
    """Each of `files` is one of the `images`. It stands for its path wherever one is recorded."""

    content: AnnotationSet
    images: Mapping[str, AnnotatedImage]
    codes: Mapping[Label, int]
    classes: Legend
    has_crowds: bool
    stems: Mapping[str, str] = field(default_factory=dict)
    is_drawn: ClassVar[bool] = True

    def __fspath__(self) -> str:
        return self.path

    @property
    def is_one_image(self) -> bool:
        return self.files == (PurePath(self.content.path).name,)

    def stem(self, file: str) -> str:
        return self.stems.get(file) or super().stem(file)

    def open(self, file: str) -> list[Raster]:
        image = self.images[file]
        labels = [own.label for own in image.annotations]
        raster = DrawnRaster(
            name=image.name,
            format=self.content.tool,
            grid=Grid(image.size or NO_SIZE),
            dtype=np.dtype(np.int64),
            shapes=self.content.shapes(image),
            codes=np.array([self.codes.get(label, 0) for label in labels], np.int64),
            is_void=np.array([label is None for label in labels], bool),
            is_crowd=np.array(
                [own.is_crowd and self.has_crowds for own in image.annotations], bool
            ),
            entries=[own.entry for own in image.annotations],
            classes=self.classes,
            has_classes=self.content.has_classes,
            photo=image.photo,
        )
        return [raster]


def with_annotations(
    sources: Sequence[Source], options: Mapping[str, Any], legend: Legend, notes: list[Note]
) -> list[Source]:
    """The reference and the maps, of which those that hold annotations are read."""
    found = list[AnnotationSet | None]()
    with gdal_settings():
        for source in sources:
            own = open_annotations(source, options) if may_be_annotations(source.data) else None
            found.append(own and _like_the_reference(own, found[0] if found else None, source))
    if any(own and counts_from_zero(own) for own in found):
        # A number must mean one class in every source, whichever classes each happens to use.
        found = [
            own and (own if own.names or not own.has_classes else replace(own, first_label=0))
            for own in found
        ]
    for own in filter(None, found):
        notes += _crowd_notes(own, options)
    others = [source for source, own in zip(sources, found, strict=True) if own is None]
    if len(others) == len(sources):
        return others
    plain = (own for own in others if own.recode is None and not options["instances"])
    known = ClassCodes(dict(legend.names or stored_names(plain)), bool(legend.names))
    read = [
        _as_source(source, own, "predicted" if position else "reference", known, options)
        if own
        else source
        for position, (source, own) in enumerate(zip(sources, found, strict=True))
    ]
    notes += [*(note for own in filter(None, found) for note in own.notes), *known.notes]
    return read


def _crowd_notes(content: AnnotationSet, options: Mapping[str, Any]) -> list[Note]:
    every = content.annotations
    crowds, has_objects = (
        sum(own.is_crowd for own in every),
        "objects" in Spatial.of(options).measures,
    )
    if not (crowds and has_objects) or options["crowds"] is not None:
        return []
    among = f"{content.path} has {plural(len(every), 'annotation')}"
    evidence = (
        f"{among}, with {crowds:,} marked as a crowd (iscrowd). A crowd is not counted as an "
        "object."
    )
    doubt = Doubt(
        "crowds",
        evidence,
        (Reading("the labelling tool marks every painted mask as a crowd", "--crowds none"),),
    )
    return settle([doubt], as_is=options["as_is"] or 2 * crowds <= len(every)).notes


def _like_the_reference(
    own: AnnotationSet, reference: AnnotationSet | None, source: Source
) -> AnnotationSet:
    """Predictions name neither their classes nor, in COCO, their images."""
    if reference is None:
        return own
    if own.tool == coco.RESULTS and reference.tool == coco.DATASET:
        own = _with_listed_images(own, reference)
    if own.names or not reference.names or own.tool not in (coco.RESULTS, yolo.TOOL):
        return own
    if (own.tool == yolo.TOOL) != (reference.tool == yolo.TOOL):
        has_gaps = len(reference.names) <= max(reference.names) - min(reference.names)
        if has_gaps and source.recode is None:
            raise InputError(
                f"The classes of {own.path} have no names, and are not numbered as those of "
                f"{reference.path} are. Put a data.yaml with their names beside the labels."
            )
        return own
    for image in own.images.values():
        for each in image.annotations:
            if each.label not in reference.names:
                text = (
                    f"it has the class {each.label}, which {reference.path} does not list. Check "
                    "that the model numbers its classes as the reference does."
                )
                raise fault(image.name, each.entry, text)
    return replace(own, names=reference.names)


def _with_listed_images(results: AnnotationSet, reference: AnnotationSet) -> AnnotationSet:
    """Ultralytics writes the names of the files in place of their ids."""
    file_of = {image: file for file, image in reference.image_ids.items()}
    ids = set(results.image_ids.values())
    stems = {PurePath(file).stem.lstrip("0") for file in reference.images}
    are_names = not ids <= file_of.keys() and {own.lstrip("0") for own in ids} <= stems
    if are_names or ids.isdisjoint(file_of):
        return results
    for image in results.image_ids.values():
        if image not in file_of:
            raise InputError(
                f"{results.path} has results for the image {image}, which {reference.path} lacks. "
                "Check that both files are of the same set of images."
            )
    return replace(
        results, images={file_of[results.image_ids[f]]: own for f, own in results.images.items()}
    )


def _as_source(
    source: Source,
    content: AnnotationSet,
    role: Role,
    known: ClassCodes,
    options: Mapping[str, Any],
) -> Source:
    for option in ("band", "nodata", "values"):
        if getattr(source, option) is not None:
            raise InputError(
                f"--{role}-{option} is for rasters, and {content.path} holds annotations. Leave it "
                "out."
            )
    if source.field is not None and content.tool != qupath.TOOL:
        raise InputError(
            f"--field is for polygons, and {content.path} names its classes itself. Leave it out."
        )
    labels, is_recoded = (own.label for own in content.annotations), source.recode is not None
    codes = known.of(
        labels, content.path, content.names, content.first_label, is_recoded=is_recoded
    )
    images = _reaching(source.threshold, content, role, known.notes)
    if source.glob and not (is_folder(source.data) or content.tool == yolo.TOOL):
        images = {file: own for file, own in images.items() if matches(file, source.glob)}
        if not images:
            raise InputError(
                f"{content.path} has no image that matches {source.glob}. Check the pattern of "
                f"--{role}-glob."
            )
    if content.lists_every_image and not images:
        raise InputError(
            f"{content.path} lists no image. Check that it is the right file, or export it again."
        )
    names = {code: known.names[code] for code in codes.values() if code in known.names}
    colours = {codes[label]: own for label, own in content.colours.items() if label in codes}
    classes = Legend({0: "background", **names} if names else {}, colours)
    data = Annotations(
        str(source.data),
        tuple(sorted(images)),
        content=content,
        images=images,
        codes=codes,
        classes=classes,
        has_crowds=options["crowds"] is None,
    )
    return replace(source, data=data, glob=None, threshold=None, field=None)


def _reaching(
    least: float | None, content: AnnotationSet, role: Role, notes: list[Note]
) -> Mapping[str, AnnotatedImage]:
    """The images, with only the annotations whose scores reach a threshold."""
    scores = [own.score for own in content.annotations if own.score is not None]
    if least is None:
        if role == "predicted" and scores and min(scores) < 0.5:
            text = (
                f"Every shape in {content.path} is scored, even those with a confidence as low as "
                f"{min(scores):.3g}."
            )
            notes.append(
                Note(
                    "all scores",
                    text,
                    "To keep only the more confident ones, give --predicted-threshold.",
                )
            )
        return content.images
    for image in content.images.values():
        for own in image.annotations:
            if own.score is None:
                raise fault(
                    image.name,
                    own.entry,
                    f"it has no confidence score, which --{role}-threshold needs. Leave that "
                    "option out.",
                )
    notes.append(
        threshold_note(content.path, sum(own >= least for own in scores), len(scores), least)
    )
    return {
        file: image._replace(annotations=[a for a in image.annotations if (a.score or 0) >= least])
        for file, image in content.images.items()
    }


def threshold_note(source: str, kept: int, every: int, least: float) -> Note:
    text = (
        f"Of {plural(every, 'shape')} in {source}, {kept:,} reach a score of {least:g}. The others "
        "are left out."
    )
    return Note("scores filtered", text)
