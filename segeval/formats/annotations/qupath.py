"""QuPath's GeoJSON, a file for each image. Its coordinates are columns and rows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.formats.annotations import (
    AnnotatedImage,
    Annotation,
    AnnotationSet,
    Entry,
    Label,
    no_area_notes,
)
from segeval.formats.features import member_of
from segeval.formats.outlines import Outlines
from segeval.model.legend import hex_colour
from segeval.notes import Note
from segeval.text import plural

TOOL = "QuPath"
UNCLASSIFIED = "Unclassified"
_MOST_TIMES_A_DETECTION = 4  # the size of a cell that a person adds by hand


def is_from_qupath(start: bytes) -> bool:
    kind = rb'"object_?[Tt]ype"\s*:\s*"(annotation|detection|cell|tile|tmaCore)"|"Path\w+Object"'
    return bool(re.search(kind, start)) and not re.search(rb'"crs"\s*:', start)


def read_qupath(
    documents: Iterable[tuple[str, str, Any]], path: str, *, of_instances: bool
) -> AnnotationSet:
    """Each document comes after its name in the folder, and its name in messages."""
    by_file, colours, no_area = {}, dict[Label, str](), list[str]()
    for file, name, document in documents:
        features = document.get("features", [document]) if isinstance(document, dict) else document
        if not isinstance(features, list):
            raise InputError(
                f"{name} has no list of features. Export it again from QuPath, as GeoJSON."
            )
        objects = [_object(own, name, f"feature {n}", colours) for n, own in enumerate(features, 1)]
        no_area += [
            f"{own.annotation.entry} of {name}" for own in objects if not own.annotation.shape
        ]
        by_file[file, name] = [own for own in objects if own.annotation.shape]
    every = [own for objects in by_file.values() for own in objects]
    has_others = not all(own.is_unnamed_outline for own in every)
    largest = max((own.box_area for own in every if own.is_detection), default=np.inf)
    images, notes = {}, no_area_notes(path, no_area)
    for (file, name), objects in by_file.items():
        kept = [own for own in objects if not (has_others and own.is_unnamed_outline)]
        kept = _without_parents(kept, largest) if of_instances else kept
        images[file] = AnnotatedImage(name, [own.annotation for own in kept])
    found = AnnotationSet(path, TOOL, images, _outlines, colours=colours, notes=notes)
    if regions := len(every) - len(found.annotations):
        text = (
            f"{path} has {plural(regions, 'annotation')} with no class or far larger than a cell. "
            "Those are taken to be regions of interest, and are not scored."
        )
        notes.append(Note("regions", text))
    has_classes = any(own.label != UNCLASSIFIED for own in found.annotations)
    return found if has_classes else _of_one_class(found)


class _Object(NamedTuple):
    """QuPath calls what a person outlines an annotation, and what it finds itself a detection."""

    annotation: Annotation
    is_detection: bool

    @property
    def is_unnamed_outline(self) -> bool:
        return not self.is_detection and self.annotation.label in (UNCLASSIFIED, "Region*")

    @property
    def box(self) -> tuple[Floats, Floats]:
        points = np.vstack([rings[0] for rings in self.annotation.shape])
        return points.min(axis=0), points.max(axis=0)

    @property
    def box_area(self) -> float:
        least, greatest = self.box
        return float(np.prod(greatest - least))


def _object(feature: Any, name: str, entry: str, colours: dict[Label, str]) -> _Object:
    with Entry(name, entry):
        properties = feature.get("properties") or {}
        label = str(member_of(properties.get("classification"), ()) or UNCLASSIFIED)
        colours |= _colour(properties.get("classification"), label)
        kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
        shape = list(_polygons(feature["geometry"]))
    is_detection = bool(re.search("detection|cell|tile", str(kind), re.IGNORECASE))
    return _Object(Annotation(entry, None if label == "Ignore*" else label, shape), is_detection)


def _without_parents(objects: list[_Object], largest_detection: float) -> list[_Object]:
    """Cells are looked for within an annotation, which is then exported with them."""
    centres = np.array(
        [own.annotation.shape[0][0].mean(axis=0) for own in objects if own.is_detection]
    ).reshape(-1, 2)

    def is_parent(own: _Object) -> bool:
        if own.is_detection or own.annotation.label is None:
            return False
        least, greatest = own.box
        within = ((centres > least) & (centres < greatest)).all(axis=1).sum()
        return bool(within > 1 or own.box_area > _MOST_TIMES_A_DETECTION * largest_detection)

    return [own for own in objects if not is_parent(own)]


def _of_one_class(found: AnnotationSet) -> AnnotationSet:
    images = {
        file: image._replace(annotations=[own._replace(label=1) for own in image.annotations])
        for file, image in found.images.items()
    }
    return replace(found, images=images, has_classes=False)


def _polygons(geometry: Any) -> Iterator[list[Floats]]:
    kind = geometry and geometry["type"]
    if kind and any(geometry.get("plane", {}).get(axis) for axis in "zt"):
        raise InputError("it lies in a later slice or time of a stack. Export each plane alone.")
    if kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons(part)
    elif kind in ("Polygon", "MultiPolygon"):
        for polygon in [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]:
            rings = [np.array(ring, float)[:, :2] for ring in polygon if len(ring) > 2]
            if not all(ring.shape[1] == 2 and (np.abs(ring) < 2**31).all() for ring in rings):
                raise InputError(
                    "its coordinates are not the columns and rows of an image. Export it again "
                    "from QuPath."
                )
            yield from [rings] if rings else []


def _colour(classification: Any, label: Label) -> dict[Label, str]:
    own = classification if isinstance(classification, dict) else {}
    if "colorRGB" in own:
        return {label: f"#{int(own['colorRGB']) & 0xFFFFFF:06x}"}
    return {label: hex_colour(np.clip(own["color"], 0, 255))} if "color" in own else {}


def _outlines(image: AnnotatedImage) -> Outlines:
    return Outlines.of_rings([own.shape for own in image.annotations])
