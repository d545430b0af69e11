"""What labelling tools write: shapes by image, each with a class. One module reads each tool."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from segeval.errors import InputError
from segeval.formats.gdal.access import cannot_read, open_bytes, reading
from segeval.formats.gdal.library import vsi_name
from segeval.notes import Note
from segeval.paths import without_suffix
from segeval.text import plural

if TYPE_CHECKING:
    from segeval.formats.drawn import Shapes

Label = int | str | None  # a file's number for a class, or its name, or None for unlabelled pixels
Size = tuple[int, int]

_MOST_PIXELS = 2**31  # of an image whose tool draws it whole
# What a missing key, a value of the wrong kind or a damaged picture raises.
_FAULTS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, OSError)
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".dcm")


class Annotation(NamedTuple):
    """`entry` is what messages call it, and `shape` is as its own format has it."""

    entry: str
    label: Label
    shape: Any
    score: float | None = None
    is_crowd: bool = False


class AnnotatedImage(NamedTuple):
    """`name` is what messages call it. `photo` is a file that has its size, if it states none."""

    name: str
    annotations: Sequence[Annotation] = ()
    size: Size | None = None
    photo: str | None = None


@dataclass(frozen=True)
class AnnotationSet:
    """All that one file or folder holds.

    Attributes:
        images: By the name of a file, which pairs each with those of other sources.
        shapes: Makes what draws one image's annotations.
        lists_every_image: Whether an image that it lacks is unknown, and not just empty.
        names: The name of each class that has a number.
        first_label: The number that stands for the class 1, if the format fixes that.
        has_classes: Whether it gives classes at all. If not, every label is 1.
        colours: By label.
        image_ids: For COCO, the id of each of the `images`.
    """

    path: str
    tool: str
    images: Mapping[str, AnnotatedImage]
    shapes: Callable[[AnnotatedImage], Shapes]
    lists_every_image: bool = False
    names: Mapping[int, str] = field(default_factory=dict)
    first_label: int | None = None
    has_classes: bool = True
    colours: Mapping[Label, str] = field(default_factory=dict)
    image_ids: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[Note] = ()

    @property
    def annotations(self) -> list[Annotation]:
        return [own for image in self.images.values() for own in image.annotations]

    def with_photos(self, photos: Mapping[str, str]) -> AnnotationSet:
        """With an image for each of these photos' paths, by name. One that had none is empty."""
        paths = {without_suffix(file): path for file, path in photos.items()}
        stems = set(map(without_suffix, self.images))
        if stems.isdisjoint(paths):
            return self
        empty = {
            file: AnnotatedImage(f"{self.path}, image {file}")
            for file in photos
            if without_suffix(file) not in stems
        }
        images = {
            f: own._replace(photo=paths.get(without_suffix(f)))
            for f, own in {**self.images, **empty}.items()
        }
        return replace(self, images=images, lists_every_image=True)


def read_bytes(path: str, most: int = -1) -> bytes:
    with reading(path), open_bytes(vsi_name(path)) as file:
        return file.read(most)


def read_json(path: str, name: str) -> Any:
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise cannot_read(name, f"it is truncated, or is not valid JSON ({error})") from None


def fault(file: str, entry: str, text: str) -> InputError:
    return InputError(f"{file}, {entry}: {text}")


class Entry(NamedTuple):
    """While an entry of a file is read, any fault in it becomes an error that names it."""

    file: str
    name: str

    def __enter__(self) -> None:
        return

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            raise fault(self.file, self.name, str(error)) from None
        if isinstance(error, _FAULTS):
            cause = f"has no {error}" if isinstance(error, KeyError) else f"is malformed ({error})"
            text = f"it {cause}. Correct it, or export the file again."
            raise fault(self.file, self.name, text) from None


def checked_size(height: Any, width: Any) -> Size:
    sides = float(height), float(width)
    if not all(side >= 1 and side.is_integer() for side in sides):
        raise InputError(
            f"its height and width, {height} and {width}, are not whole numbers above 0. Correct "
            "them."
        )
    return int(sides[0]), int(sides[1])


def check_drawable(size: Size, name: str) -> None:
    if size[0] * size[1] > _MOST_PIXELS:
        raise InputError(
            f"{name} is {size[1]:,} × {size[0]:,} pixels, and the limit for its format is "
            f"{_MOST_PIXELS:,} in all. Cut the image and its annotations into smaller pieces."
        )


def file_name(name: str) -> str:
    """The name of an image, with a suffix to lose, or it would lose an end of its own."""
    name = name.replace("\\", "/").lstrip("/")
    return name if name.lower().endswith(PHOTO_SUFFIXES) or "." not in name else f"{name}.x"


def no_area_notes(path: str, entries: Sequence[str]) -> list[Note]:
    if not entries:
        return []
    text = (
        f"{path} has {plural(len(entries), 'shape')} with no area, such as points or lines. Those "
        f"are left out of the scores. The first is {entries[0]}."
    )
    return [Note("no area", text)]
