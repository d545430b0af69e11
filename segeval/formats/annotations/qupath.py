"""QuPath's GeoJSON, a file for each image. Its coordinates are columns and rows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.formats.annotations import (
    AnnotatedImage,
    Annotation,
    AnnotationSet,
    Label,
    describe_fault,
    fault,
    no_area_notes,
)
from segeval.formats.features import member_of
from segeval.formats.outlines import Outlines
from segeval.model.legend import hex_colour
from segeval.notes import Note
from segeval.text import plural

TOOL = "QuPath"
UNCLASSIFIED = "Unclassified"
_FAULTS = (KeyError, TypeError, ValueError, AttributeError, IndexError)


def is_from_qupath(start: bytes) -> bool:
    return bool(re.search(rb'"(objectType|object_type)"\s*:|"Path[A-Za-z]+Object"', start))


def read_qupath(documents: Iterable[tuple[str, str, Any]], path: str) -> AnnotationSet:
    """Each document comes after its name in the folder, and its name in messages."""
    images, colours, no_area, regions = {}, dict[Label, str](), list[str](), list[Annotation]()
    for file, name, document in documents:
        features = document.get("features", [document]) if isinstance(document, dict) else document
        annotations = []
        if not isinstance(features, list):
            raise InputError(f"{name} has no list of features.")
        for number, feature in enumerate(features, 1):
            entry = f"feature {number}"
            try:
                properties = feature.get("properties") or {}
                label = member_of(properties.get("classification"), ()) or UNCLASSIFIED
                own = Annotation(
                    entry,
                    None if label == "Ignore*" else str(label),
                    list(_polygons(feature["geometry"])),
                )
                colours |= _colour(properties.get("classification"), own.label)
                kind = (
                    properties.get("objectType")
                    or properties.get("object_type")
                    or feature.get("id")
                )
            except _FAULTS as error:
                raise fault(name, entry, describe_fault(error)) from None
            no_area += [] if own.shape else [f"{entry} of {name}"]
            annotations += [own] if own.shape else []
            if (
                own.shape
                and label in (UNCLASSIFIED, "Region*")
                and "annotation" in str(kind).lower()
            ):
                regions.append(own)
        images[file] = AnnotatedImage(name, annotations)
    found = AnnotationSet(
        path, TOOL, images, _outlines, colours=colours, notes=no_area_notes(path, no_area)
    )
    if 0 < len(regions) < len(found.annotations):
        found = _without(found, regions)
    return (
        found
        if any(own.label != UNCLASSIFIED for own in found.annotations)
        else _of_one_class(found)
    )


def _without(found: AnnotationSet, regions: list[Annotation]) -> AnnotationSet:
    """An annotation with no class, among objects, is the region in which those were looked for."""
    text = (
        f"{found.path} has {plural(len(regions), 'annotation')} with no class or with Region*, "
        "beside other objects. Those are taken for regions of interest, and are not drawn."
    )
    left_out = set(map(id, regions))
    images = {
        file: image._replace(annotations=[a for a in image.annotations if id(a) not in left_out])
        for file, image in found.images.items()
    }
    return replace(found, images=images, notes=[*found.notes, Note("regions", text)])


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
                raise InputError("its coordinates are no columns and rows.")
            yield from [rings] if rings else []


def _colour(classification: Any, label: Label) -> dict[Label, str]:
    own = classification if isinstance(classification, dict) else {}
    if "colorRGB" in own:
        return {label: f"#{int(own['colorRGB']) & 0xFFFFFF:06x}"}
    return {label: hex_colour(np.clip(own["color"], 0, 255))} if "color" in own else {}


def _outlines(image: AnnotatedImage) -> Outlines:
    return Outlines.of_rings([own.shape for own in image.annotations])
