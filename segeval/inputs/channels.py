"""Whether a stack has a plane for each class, or an image in each plane.

Files are loose about it. tifffile calls slices channels unless it is told their axis, and an array
does not say at all. So the other side and the pixels have a say too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from segeval.doubts import SAME_HEADLINE, Doubt, Reading, settle
from segeval.formats.base import Raster
from segeval.formats.channels import as_channels, holds_labels, sample_of, visible
from segeval.inputs.bands import read_strips
from segeval.inputs.spec import SCORED_ROLES, Request
from segeval.notes import Note
from segeval.text import percent

if TYPE_CHECKING:
    from segeval.inputs.images import SourceImages

DARKEST_COLOUR = 128  # a colour mask has a value this bright somewhere
_ENOUGH_OVERLAP = 2**16
_LEAST_BACKGROUND = 0.25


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
        text = f"Each band of {stacks[0].label} is scored as an image, as the slice of a stack is."
        notes.append(Note("slices", text, f"--{stacks[0].role}-band N picks one."))
        return sliced()

    # Where one band of the other side is scored, only the user can say which goes with it.
    if any(isinstance(each.source.band, int) and _with_channels(each) for each in others):
        return list(opened)
    marks = {each: own for each, own in marks.items() if not _are_rgb(each)}
    if may_be_slices and (doubts := list(_multi_label_doubts(marks))):
        notes += settle(doubts, as_is=request.rules.as_is).notes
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
    return not first.grid.transform and sample_of(_whole(images)).max(initial=0) < DARKEST_COLOUR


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
        if own.is_one_hot if own else not holds_labels(_whole(images)):
            continue
        seen = "each hold labels of their own"
        if own:
            seen = (
                f"overlap on {percent(own.overlapping / own.marked)} of the pixels that they mark"
            )
        yield Doubt(
            "channels",
            f"The channels of {images.label} {seen}, so they give no single class for each pixel. "
            "As they are, each is an image.",
            (Reading("each is to be scored alone", band_flags(list(marks), "N")),),
        )


def band_flags(sources: Sequence[SourceImages], band: str) -> str:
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
            Reading("every class has a channel", band_flags(list(marks), "argmax")),
        )
        evidence = (
            f"{blankest.label} has {channels} channels, and none of them marks "
            f"{percent(blanks[blankest])} of its pixels."
        )
        doubt = Doubt("blank channels", evidence, readings)
        notes += settle([doubt], as_is=request.rules.as_is).notes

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
