"""LabelMe's files, one for each image. Pillow draws the shapes in order, as it does in LabelMe."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats.annotations import (
    AnnotatedImage,
    Annotation,
    AnnotationSet,
    Entry,
    Size,
    check_drawable,
    checked_size,
    no_area_notes,
)
from segeval.formats.drawn import NO_SPANS, WholeShapes
from segeval.kernels.components import find_runs
from segeval.kernels.overlays import Spans

_WITH_NO_AREA = ("point", "points", "line", "linestrip")
_POINTS = {"rectangle": 2, "circle": 2, "mask": 2, "oriented_rectangle": 4, "rotation": 4}
_UNLABELLED = "__ignore__"
_FAR = 2**24  # Pillow draws with single precision


class _Part(NamedTuple):
    """One of LabelMe's shapes. `order` is its position in the file."""

    order: int
    kind: str
    points: list[tuple[float, float]]
    mask: bytes


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document


def read_labelme(documents: Iterable[tuple[str, str, Any]], path: str) -> AnnotationSet:
    """Each document comes after its name in the folder, and its name in messages."""
    images, no_area = {}, list[str]()
    for file, name, document in documents:
        if not is_labelme(document):
            raise InputError(
                f"{name} has no 'shapes', so it is not a LabelMe file like the others in its "
                "folder. Move it out of the folder."
            )
        with Entry(name, "top level"):
            height = document.get("imageHeight")
            size = checked_size(height, document["imageWidth"]) if height else None
            shapes = list(document["shapes"] or ())
        images[file] = AnnotatedImage(name, _annotations(shapes, name, no_area), size)
    return AnnotationSet(path, "LabelMe", images, _Shapes, notes=no_area_notes(path, no_area))


def _annotations(shapes: list[Any], name: str, no_area: list[str]) -> list[Annotation]:
    """Shapes of one label and one group are one object."""
    found: dict[Hashable, Annotation] = {}
    for order, shape in enumerate(shapes):
        entry = f"shape {order + 1}"
        with Entry(name, entry):
            if (part := _part(shape, order)) is None:
                no_area.append(f"{entry} of {name}")
                continue
            if not (label := str(shape["label"] or "").strip()):
                raise InputError("it has no label. Give it one in LabelMe, or delete it.")
            group, score = shape.get("group_id"), shape.get("score")
            own = Annotation(
                entry, None if label == _UNLABELLED else label, [], score and float(score)
            )
            found.setdefault(order if group is None else (label, group), own).shape.append(part)
    return list(found.values())


def _part(shape: dict[str, Any], order: int) -> _Part | None:
    kind, points = (
        shape.get("shape_type") or "polygon",
        [(float(x), float(y)) for x, y in shape["points"]],
    )
    if kind in _WITH_NO_AREA or (kind == "polygon" and len(points) < 3):
        return None
    if not all(abs(each) < _FAR for point in points for each in point):
        raise InputError(
            "it has a point far outside the image. Move the point, or delete the shape."
        )
    if kind == "rectangle" and len(points) == 4:  # X-AnyLabeling lists every corner
        points = points[::2]
    if kind != "polygon" and kind not in _POINTS:
        raise InputError(
            f"its shape_type, '{kind}', is not one of LabelMe's. Draw it again as a polygon."
        )
    if len(points) != _POINTS.get(kind, len(points)):
        raise InputError(
            f"a {kind} needs {_POINTS[kind]} points, and it has {len(points)}. Draw it again."
        )
    return _Part(order, kind, points, base64.b64decode(shape["mask"]) if kind == "mask" else b"")


class _Shapes(WholeShapes):
    def trace(self, size: Size) -> Spans:
        check_drawable(size, self.image.name)
        # Pillow rounds a moved shape differently, so each is drawn in place and then wiped.
        canvas, found = Image.new("L", size[::-1]), [NO_SPANS]
        parts = ((part, n) for n, own in enumerate(self.image.annotations) for part in own.shape)
        for part, owner in sorted(parts):
            with Entry(self.image.name, f"shape {part.order + 1}"):
                top, left, pixels = _drawn(part, canvas)
            starts, stops, *_, stride = find_runs(pixels)
            row, col = np.divmod(starts, stride)
            first = (row.astype(np.int64) + top) * size[1] + col + left
            found.append(Spans(first, first + stops - starts, np.full(len(row), owner)))
        return Spans(*map(np.concatenate, zip(*found, strict=True)))


def _drawn(part: _Part, canvas: Image.Image) -> tuple[int, int, Column]:
    """The top, the left and the pixels of a box around the shape. The canvas is left blank."""
    draw, corners = ImageDraw.Draw(canvas), np.array(part.points)
    if part.kind == "circle":
        radius = math.sqrt(((corners[1] - corners[0]) ** 2).sum())
        corners = np.array([corners[0] - radius, corners[0] + radius])
    box = np.array([corners.min(axis=0), corners.max(axis=0)])
    if part.kind == "mask":
        mask = Image.open(io.BytesIO(part.mask)).convert("L").point(lambda value: 255 * (value > 0))
        if mask.size != tuple(np.ptp(box.astype(int), axis=0) + 1):
            raise InputError("its mask is not the size of its box. Draw it again.")
        canvas.paste(mask, (int(box[0, 0]), int(box[0, 1])))
    elif part.kind in ("circle", "rectangle"):
        fill = draw.ellipse if part.kind == "circle" else draw.rectangle
        fill(box.ravel().tolist(), outline=1, fill=1)
    else:
        draw.polygon(part.points, outline=1, fill=1)
    left, top, right, bottom = (
        np.clip(box + np.array([[-1], [2]]), 0, canvas.size).astype(int).ravel().tolist()
    )
    pixels = np.asarray(canvas.crop((left, top, right, bottom)))
    canvas.paste(0, (left, top, right, bottom))
    return top, left, pixels.reshape(bottom - top, right - left)
