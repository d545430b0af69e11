"""What the axes of an array or a stack hold: classes, colours, or an image in each plane.

Files are loose about it. tifffile calls slices channels unless it is told their axis, and an array
does not say at all. So the other side and the pixels have a say too.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from segeval.arrays import Column
from segeval.doubts import SAME_HEADLINE, Doubt, Reading
from segeval.errors import InputError
from segeval.formats.array import ArrayRaster
from segeval.formats.base import Pixels, Raster
from segeval.formats.channels import as_channels, can_be_channels, holds_labels, sample_of, visible
from segeval.formats.npy import NpyRaster
from segeval.geo.grid import Window
from segeval.inputs.scene import SourceImages
from segeval.inputs.spec import SCORED_ROLES, Request, Role
from segeval.notes import Note
from segeval.paths import is_remote
from segeval.text import percent

_DARKEST_COLOUR = 128  # a colour mask has a value this bright somewhere
_ENOUGH_OVERLAP = 2**16
_LEAST_BACKGROUND = 0.25

_MOST_CLASSES, _LEAST_SIDE, _LEAST_PIXELS = 256, 17, 64

_STRIP_PIXELS, _STRIP_VALUES = 2**22, 2**24


@dataclass
class _Marks:
    """How many pixels of binary channels are marked in none of them, in one, and in several."""

    blank: int = 0
    once: int = 0
    overlapping: int = 0

    @property
    def marked(self) -> int:
        return self.once + self.overlapping

    def share(self, pixels: int) -> float:
        return pixels / max(self.blank + self.marked, 1)

    @property
    def is_one_hot(self) -> bool:
        return self.overlapping <= SAME_HEADLINE * self.marked


def with_channels_read(
    opened: Sequence[SourceImages], request: Request, notes: list[Note]
) -> list[SourceImages]:
    """Read channels for which no band was chosen as classes or as slices, or else leave them."""
    stacks = [each for each in opened if each.source.band is None and _with_channels(each)]
    scored = [each for each in stacks if each.role in SCORED_ROLES]
    others = [each for each in opened if each.role in SCORED_ROLES and each not in stacks]
    if not stacks:
        return list(opened)

    def sliced() -> list[SourceImages]:
        return [each.mapped(_slices) if each in stacks else each for each in opened]

    counts = {len(each.rasters) for each in others if not each.is_mosaic}
    are_slices = sum(len(_slices(raster)) for raster in stacks[0].rasters) in counts
    of_classes = [] if are_slices else [s for s in scored if _may_be_classes(s, request)]
    marks = {each: _count_marks(each) for each in of_classes}
    may_be_slices = len(stacks[0].rasters) not in counts
    if are_slices or (may_be_slices and _look_like_slices(marks)):
        text = (
            f"Each band of {stacks[0].label} is scored as an image of its own, like a slice of a "
            "stack."
        )
        notes.append(
            Note("slices", text, f"To score only one band, give --{stacks[0].role}-band N.")
        )
        return sliced()

    # Where one band of the other side is scored, only the user can say which goes with it.
    if any(isinstance(each.source.band, int) and _with_channels(each) for each in others):
        return list(opened)
    marks = {each: own for each, own in marks.items() if not _are_rgb(each)}
    if may_be_slices and (doubts := list(_multi_label_doubts(marks))):
        notes += request.rules.settled(doubts)
        return sliced()
    one_hot = {each: own for each, own in marks.items() if own and own.is_one_hot}
    read = _as_classes(one_hot, request, notes) if one_hot else {}
    return [read.get(each, each) for each in opened]


def _with_channels(images: SourceImages) -> list[Raster]:
    return [raster for raster in images.rasters if raster.channel_axis_is]


def _slices(raster: Raster) -> list[Raster]:
    return raster.slices() if raster.channel_axis_is else [raster]


def _are_rgb(images: SourceImages) -> bool:
    return all(r.colour_interpretation == "rgb" and r.dtype == np.uint8 for r in images.rasters)


def _may_be_classes(images: SourceImages, request: Request) -> bool:
    """Whether it is neither said to hold scores, nor a colour mask."""
    if images.source.threshold is not None or (request.holds_scores and images.role == "predicted"):
        return False
    if not _are_rgb(images):
        return True
    first = images.rasters[0]
    return not first.grid.transform and sample_of(_whole(images)).max(initial=0) < _DARKEST_COLOUR


def _whole(images: SourceImages) -> list[Raster]:
    """The rasters that have channels, with any that GDAL takes for alpha among them."""
    return [
        raster.like(bands=(*raster.bands, raster.alpha), alpha=None) if raster.alpha else raster
        for raster in _with_channels(images)
    ]


def _count_marks(images: SourceImages) -> _Marks | None:
    """None unless the channels hold 0 and one other value. It ends early if most marks overlap."""
    marks, hot = _Marks(), 0
    for raster in _whole(images):
        for pixels in read_strips(raster):
            values = visible(pixels, raster)
            hot = hot or values.max(initial=0)
            if ((values != 0) & (values != hot)).any():
                return None
            times = np.count_nonzero(values, axis=0)
            marks.blank += int(np.count_nonzero(times == 0))
            marks.once += int(np.count_nonzero(times == 1))
            marks.overlapping += int(np.count_nonzero(times > 1))
            if marks.overlapping > max(marks.once, _ENOUGH_OVERLAP):
                return marks
    return marks


def _look_like_slices(marks: dict[SourceImages, _Marks | None]) -> bool:
    """Whether the first source that is not empty has the same labels in several bands."""
    for images, own in marks.items():
        if own is None or own.marked:
            is_assumed = all(r.channel_axis_is == "assumed" for r in _with_channels(images))
            return is_assumed and (
                own.overlapping > own.once if own else holds_labels(_whole(images))
            )
    return False


def _multi_label_doubts(marks: dict[SourceImages, _Marks | None]) -> Iterator[Doubt]:
    for images, own in marks.items():
        if own and not own.is_one_hot:
            share = percent(own.overlapping / own.marked)
            seen = f"overlap on {share} of the pixels that they mark"
        elif own is None and holds_labels(_whole(images)):
            seen = "each hold labels of their own"
        else:
            continue
        yield Doubt(
            "channels",
            f"The channels of {images.label} {seen}, so they give no single class for each pixel. "
            "Each channel would be scored as an image of its own.",
            (
                *([Reading("they are classes that overlap", "--multilabel")] if own else []),
                Reading("each is to be scored alone", _band_flags(list(marks), "N")),
            ),
        )


def _band_flags(sources: Sequence[SourceImages], band: str) -> str:
    return " ".join(dict.fromkeys(f"--{each.role}-band {band}" for each in sources))


def _as_classes(
    marks: dict[SourceImages, _Marks], request: Request, notes: list[Note]
) -> dict[SourceImages, SourceImages]:
    """One-hot channels under an arg-max. What no channel marks is background, or unlabelled."""
    blanks = {each: own.share(own.blank) for each, own in marks.items()}
    blankest = max(blanks, key=blanks.__getitem__)
    channels, classes = len(_whole(blankest)[0].bands), len(request.rules.legend.classes)
    has_map = any(each.role == "predicted" for each in marks)
    # A model does not leave much of an image without a class.
    is_plain = has_map and min(blanks.values()) >= _LEAST_BACKGROUND
    has_background = max(blanks.values()) > 0 and (classes == channels + 1 if classes else is_plain)
    if not (has_background or classes == channels) and blanks[blankest] > SAME_HEADLINE:
        readings = (
            Reading(
                "those are the background",
                f"a --legend of {channels + 1} classes, with the background's code the lowest",
            ),
            Reading("every class has a channel", _band_flags(list(marks), "argmax")),
        )
        evidence = (
            f"{blankest.label} has {channels} channels, and none of them marks "
            f"{percent(blanks[blankest])} of its pixels."
        )
        doubt = Doubt("blank channels", evidence, readings)
        notes += request.rules.settled([doubt])

    def with_background(raster: Raster) -> list[Raster]:
        return [as_channels(raster.slices(), raster.name, "stated", adds_background=True)]

    text = "has a channel for each class, so each pixel takes the class of the one that marks it."
    if has_background:
        text += " The pixels that none marks are the first class, the background."
    notes.append(Note("one-hot channels", text, files=tuple(each.label for each in marks)))
    return {
        each: replace(
            each.mapped(with_background) if has_background else each,
            source=replace(each.source, band="argmax"),
        )
        for each in marks
    }


def argmax_doubts(rasters: Sequence[Raster], role: Role) -> Iterator[Doubt]:
    """Evidence that the bands under an arg-max are no scores."""
    first = rasters[0]
    if first.has_mixed_bands:
        raise InputError(
            f"{first.name} has several axes besides its rows and columns, so it is unclear which "
            f"one --{role}-band argmax should take as the classes. Save each image as a file, or "
            "pass it in Python as an array."
        )
    # A lazy or remote array of integers is more often a volume than scores, and so worth the cost.
    is_suspect = first.format != "GTiff" and first.dtype.kind != "f"
    if (can_be_sampled(first) or is_suspect) and not first.is_ranked and holds_labels(rasters):
        evidence = (
            f"The {len(first.bands):,} bands of {first.name} hold whole-number labels, and not "
            f"scores. --{role}-band argmax would turn each band into a class."
        )
        readings = (
            Reading("they are the slices of a volume", f"--{role}-band", verb="drop"),
            Reading("one of them is the map", f"--{role}-band N"),
        )
        yield Doubt("arg-max of labels", evidence, readings)


def colour_doubts(rasters: Sequence[Raster], role: Role) -> Iterator[Doubt]:
    """Evidence that what GDAL calls red, green and blue are three maps, such as three years."""
    first = rasters[0]
    is_open = first.grid.crs and len(first.bands) > 1 and can_be_sampled(first)
    if is_open and holds_labels(rasters) and sample_of(rasters).max() < _DARKEST_COLOUR:
        evidence = f"The bands of {first.name} are read as colours, but each seems to hold labels."
        yield Doubt(
            "labels as colours", evidence, (Reading("one band is the map", f"--{role}-band N"),)
        )


def batch_doubts(scored: Sequence[SourceImages]) -> Iterator[Doubt]:
    """Evidence that the images in the first file or array are parts of one image."""
    lead = scored[0]
    images = lead.files[0][1] if lead.files else lead.rasters
    first = images[0]
    if not (can_be_channels(images) and can_be_sampled(first)) or lead.source.band is not None:
        return
    name = f"{lead.files[0][0]} in {lead.label}" if len(lead.files) > 1 else lead.label
    start, flags = f"{name} is read as {len(images):,} images", _band_flags(scored, "argmax")
    height, width = first.grid.shape
    if min(height, len(images)) >= max(_LEAST_SIDE, width + 1) and width > 1:
        is_one_hot = all(_is_one_hot(pixels.bands[0].T) for pixels in read_strips(first))
        if is_one_hot or width in (3, 4):
            as_array = "" if first.format in ("", "NumPy") else "it as an array, with "
            readings = (
                Reading("its last axis holds classes", f"{as_array}--channel-axis -1 {flags}"),
                Reading("it is one colour image", "it as a PNG, or its class codes"),
            )
            evidence = f"{start}, each {width} pixels wide."
            yield Doubt("channels last", evidence, readings[:1] if is_one_hot else readings)
    if len(images) <= _MOST_CLASSES and first.grid.size >= _LEAST_PIXELS and _share_out(images):
        evidence = f"{start}, but each pixel is marked in exactly one of them."
        yield Doubt(
            "one-hot images",
            evidence,
            (Reading("each of those images is the mask of one class", flags),),
        )


def are_slices(images: Sequence[Raster]) -> bool:
    """Whether the images of a batch are labels, which no arg-max could make one image of."""
    return can_be_channels(images) and holds_labels([_as_bands(images)])


def _as_bands(images: Sequence[Raster]) -> Raster:
    first = images[0]
    if isinstance(first, NpyRaster) and len(first.stored_shape) == 3:  # it is then unpacked once
        return first.images(None, banded=True)[0]
    return as_channels(images, first.name, "assumed")


def _share_out(images: Sequence[Raster]) -> bool:
    """Whether they are one-hot together. A batch may well have one plain image of each class."""
    first, is_mixed = images[0], False
    if isinstance(first, ArrayRaster):  # all its images are then read in one slice
        stack: Raster = first.like(image=None, bands=tuple(range(1, len(images) + 1)))
    else:
        stack = _as_bands(images)
    if not _is_one_hot(stack.read_once(Window(0, 0, 1, 1)).bands):  # enough for most batches
        return False
    for bands, *_ in read_strips(stack):
        if not _is_one_hot(bands):
            return False
        is_mixed = is_mixed or bool((bands != bands[:, :1, :1]).any())
    return is_mixed


def _is_one_hot(values: Column) -> bool:
    """Whether, along the first axis, one value is always 1 or always 255, and the rest are 0."""
    if (np.count_nonzero(values, axis=0) != 1).any():
        return False
    highest = values.max(axis=0)
    return any((highest == hot).all() for hot in (1, 255))


def can_be_sampled(raster: Raster) -> bool:
    """Whether a look at its pixels before the scan costs neither requests nor computing."""
    return raster.dask_array is None and not is_remote(raster.name)


def read_strips(raster: Raster) -> Iterator[Pixels]:
    height, width = raster.grid.shape
    rows = -(-_STRIP_PIXELS // width // raster.block[0]) * raster.block[0]
    if len(raster.bands) > _STRIP_VALUES // _STRIP_PIXELS:  # a block may be a whole slice
        rows = -(-_STRIP_VALUES // width // len(raster.bands))
    with closing(raster.open()) as reader:
        for top in range(0, height, rows):
            yield reader.read(Window(top, 0, rows, width).within(raster.grid.shape))
