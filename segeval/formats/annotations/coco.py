"""COCO's files of instances and of results. Polygons get the pixels that pycocotools gives them."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError, require
from segeval.formats.annotations import (
    AnnotatedImage,
    Annotation,
    AnnotationSet,
    Entry,
    Size,
    check_drawable,
    checked_size,
    file_name,
    no_area_notes,
)
from segeval.formats.drawn import WholeShapes, smallest_last
from segeval.kernels.overlays import Spans, unpacked_ends

DATASET, RESULTS = "COCO", "COCO results"


def is_coco(document: Any) -> bool:
    if isinstance(document, list):
        return not document or (isinstance(document[0], dict) and "image_id" in document[0])
    return isinstance(document, dict) and ("annotations" in document or "images" in document)


def read_coco(document: Any, path: str) -> AnnotationSet:
    lists = {"annotations": document} if isinstance(document, list) else document
    for key in ("images", "categories", "annotations"):
        if not isinstance(lists.get(key, []), list):
            raise InputError(
                f"In {path}, '{key}' is not a list, as it must be in a COCO file. Export the file "
                "again."
            )
    if "annotations" not in lists:
        raise InputError(
            f"{path} lists images, but has no annotations. It may be of a test set, whose labels "
            "are withheld. Give the file of a labelled set."
        )
    is_dataset = "images" in lists
    listed, names = (
        _images(lists.get("images", []), path),
        _categories(lists.get("categories", []), path),
    )
    by_image: dict[str, list[Annotation]] = {image: [] for image in listed}
    no_area = []
    for position, item in enumerate(lists["annotations"], 1):
        has_id = isinstance(item, dict) and "id" in item
        entry = f"annotation {item['id']}" if has_id else f"entry {position}"
        with Entry(path, entry):
            image, annotation = _key(item["image_id"]), _annotation(item, entry)
            image = image if is_dataset else str(item.get("file_name") or image)
            if is_dataset and image not in listed:
                raise InputError(
                    f"it belongs to the image {image}, which the file does not list. Add that "
                    "image under 'images', or remove the annotation."
                )
            if names and annotation.label not in names:
                raise InputError(
                    f"it has the category {annotation.label}, which the file lacks. Add that "
                    "category under 'categories'."
                )
        own = by_image.setdefault(image, [])
        own += [annotation] if annotation.shape else []
        no_area += [] if annotation.shape else [entry]
    images, ids = {}, {}
    for image, own in by_image.items():
        name, size = listed.get(image, (image, None))
        if (file := file_name(name)) in images:
            raise InputError(
                f"{path} lists the image {name} twice. Remove one entry, or give each image a file "
                "name of its own."
            )
        size = size or _size_of_runs(own)
        images[file], ids[file] = AnnotatedImage(f"{path}, image {name}", own, size), image
    tool, notes = DATASET if is_dataset else RESULTS, no_area_notes(path, no_area)
    masks = partial(_Masks, by_columns=True)
    return AnnotationSet(path, tool, images, masks, is_dataset, names, image_ids=ids, notes=notes)


def _key(image_id: Any) -> str:
    return str(int(image_id) if isinstance(image_id, float) else image_id)


def _images(items: list[Any], path: str) -> dict[str, tuple[str, Size | None]]:
    """The name and the size of each, by its id."""
    found = {}
    for position, item in enumerate(items, 1):
        with Entry(path, f"image {position} of its list"):
            if (image := _key(item["id"])) in found:
                raise InputError(
                    f"it has the id {image}, as an earlier image has. Give each image an id of its "
                    "own."
                )
            size = checked_size(item["height"], item["width"]) if item.get("height") else None
            name = item.get("file_name") or item.get("coco_url", image).rpartition("/")[2]
            found[image] = str(name), size
    return found


def _categories(items: list[Any], path: str) -> dict[int, str]:
    names: dict[int, str] = {}
    for position, item in enumerate(items, 1):
        with Entry(path, f"category {position} of its list"):
            label, name = _label(item["id"]), str(item.get("name", item["id"]))
            if names.setdefault(label, name) != name:
                raise InputError(
                    f"it has the id {label}, as {names[label]} has. Give each category an id of "
                    "its own."
                )
    return names


def _label(category_id: Any) -> int:
    if not 0 <= float(category_id) == int(category_id) < 2**31:
        raise InputError(
            f"its category, {category_id}, is not a whole number of 0 or more. Correct it."
        )
    return int(category_id)


def _annotation(item: dict[str, Any], entry: str) -> Annotation:
    """Its shape is an RLE, or a list of polygons, which is empty if none has an area."""
    shape = item.get("segmentation")
    if "segments_info" in item:
        raise InputError(
            "it is in COCO's panoptic format, which segeval does not read. Give the file of "
            "instances, or a folder of masks."
        )
    if not shape and item.get("bbox") and min(item["bbox"][2:]) > 0 and "keypoints" not in item:
        raise InputError(
            "it has a box and no mask. Export the annotations with their segmentation."
        )
    if isinstance(shape, dict):
        shape = {"size": checked_size(*shape["size"]), "counts": shape["counts"]}
    elif shape:
        polygons = shape if isinstance(shape[0], list) else [shape]
        if any(len(own) % 2 for own in polygons):
            raise InputError(
                "a polygon has an odd number of coordinates. Each corner needs an x and a y."
            )
        shape = [own for own in polygons if len(own) >= 6]
    score = None if item.get("score") is None else float(item["score"])
    if score is not None and math.isnan(score):
        raise InputError("its score is not a number. Correct it, or remove the annotation.")
    return Annotation(
        entry, _label(item["category_id"]), shape, score, bool(int(item.get("iscrowd") or 0))
    )


def _size_of_runs(annotations: list[Annotation]) -> Size | None:
    return next((own.shape["size"] for own in annotations if isinstance(own.shape, dict)), None)


class _Masks(WholeShapes):
    def trace(self, size: Size) -> Spans:
        check_drawable(size, self.image.name)
        shapes = []
        for annotation in self.image.annotations:
            with Entry(self.image.name, annotation.entry):
                shapes.append(_runs(annotation.shape, size))
        return smallest_last(shapes)


def _runs(shape: Any, size: Size) -> Column:
    """The start and the stop of each run down the columns."""
    if isinstance(shape, list):
        masks = require("pycocotools.mask", extra="annotations", purpose="Drawing COCO's polygons")
        # pycocotools walks along each edge, so a wild vertex would take all the memory.
        if not all(
            abs(sum(own)) < math.inf and max(max(own), -min(own)) < 10 * max(size) for own in shape
        ):
            raise InputError(
                "a polygon has a vertex far outside the image. Check its coordinates, and the "
                "image's height and width."
            )
        shape = masks.merge(masks.frPyObjects(shape, *size))
    if tuple(shape["size"]) != size:
        stated, wanted = (f"{width:,} × {height:,}" for height, width in (shape["size"], size))
        raise InputError(
            f"its mask is {stated} pixels, and the image is {wanted}. Export the masks at the "
            "size of their images."
        )
    counts = shape["counts"].encode() if isinstance(shape["counts"], str) else shape["counts"]
    is_sound = isinstance(counts, bytes) or min(counts, default=0) >= 0
    ends = unpacked_ends(counts) if isinstance(counts, bytes) else np.cumsum(counts, dtype=np.int64)
    if not (is_sound and len(ends) and ends[-1] == size[0] * size[1]):
        raise InputError(
            "its run-length mask is damaged, as the runs do not add up to the image. Export the "
            "file again."
        )
    return ends[: len(ends) // 2 * 2].reshape(-1, 2)  # the first run lies outside the mask
