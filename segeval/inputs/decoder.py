"""Turning a window's stored values into classes.

Its bands first become one value for each pixel. The rest works on the few distinct values.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segeval.arrays import Column
from segeval.errors import InputError, NotAClassMapError
from segeval.formats.base import Mask, Pixels, Raster, either, is_nodata, missing_in
from segeval.formats.instances import Instances
from segeval.formats.legends.load import Recoding
from segeval.inputs.spec import Role
from segeval.model.legend import WHITES
from segeval.model.markers import (
    IGNORED,
    OUTSIDE,
    PREDICTED_NODATA,
    REFERENCE_NODATA,
    UNCLASSIFIED,
    UNKNOWN,
)

BandMode = Literal["band", "colour", "argmax", "scores"]

MOST_CODES = 4096
GREY = 0x010101  # a grey level times this is its colour


@dataclass(frozen=True, eq=False)
class Codebook:
    """What each index in a window stands for. The last two are hidden and outside pixels.

    Attributes:
        classes: Codes, ascending.
        labels: For each index, a position in `classes` or a negative marker.
        unknown: For each index that is `UNKNOWN`, what is wrong with its value.
        merged: For each index that `binary` made 1, its code before.
        overlapping: For each index that has several classes, all their codes.
    """

    classes: tuple[int, ...]
    labels: NDArray[np.int32]
    unknown: Mapping[int, str] = field(default_factory=dict)
    merged: Mapping[int, int] = field(default_factory=dict)
    overlapping: Mapping[int, frozenset[int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def hidden(self) -> int:
        return len(self.labels) - 2

    @property
    def outside(self) -> int:
        return len(self.labels) - 1

    def by_index(self, by_class: Iterable[Any], otherwise: Any) -> NDArray[Any]:
        """For each index, the value of its class, or `otherwise` if it has none."""
        return np.array([*by_class, otherwise])[np.maximum(self.labels, -1)]

    @cached_property
    def members(self) -> list[frozenset[int]]:
        """For each index, the codes of all its classes."""
        own = [*(frozenset([code]) for code in self.classes), frozenset[int]()]
        labels = enumerate(self.labels.tolist())
        return [self.overlapping.get(index, own[max(label, -1)]) for index, label in labels]

    @cached_property
    def indices(self) -> dict[int, list[int]]:
        """For each code, the indices that have it among their classes."""
        found: dict[int, list[int]] = {}
        for index, codes in enumerate(self.members):
            for code in codes:
                found.setdefault(code, []).append(index)
        return found

    @cached_property
    def before_binary(self) -> "Codebook":
        """The same, with the codes that `binary` merged kept apart."""
        if not self.merged:
            return self
        indices = np.flatnonzero(self.labels >= 0).tolist()
        return _with_codes(self.labels.copy(), {i: self.merged.get(i, 0) for i in indices})


def _with_codes(labels: NDArray[np.int32], codes: Mapping[int, int], *facts: Any) -> Codebook:
    """A codebook in which these indices have these codes, and the others keep their markers."""
    classes = tuple(sorted(set(codes.values())))
    position = {code: index for index, code in enumerate(classes)}
    labels[list(codes)] = [position[code] for code in codes.values()]
    return Codebook(classes, labels, *facts)


@dataclass(frozen=True, eq=False)
class Decoder:
    """From a source's values to classes, in order: band, nodata, recode, ignore, binary, legend.

    If it `holds_ids`, each value becomes the code of its class after the step of nodata.
    """

    role: Role
    band_mode: BandMode = "band"
    threshold: float | None = None
    palette: Mapping[int, int | None] | None = None  # colour -> code; None if two classes share it
    nodata_code: float | None = None
    recoding: Recoding = field(default_factory=Recoding)
    ignore: frozenset[int] = frozenset()
    binary: bool = False
    known: frozenset[int] | None = None
    missing_is_wrong: bool = False
    outside_is_wrong: bool = False
    holds_ids: bool = False
    id_divisor: int | None = None
    crowds: tuple[int, ...] = ()

    @property
    def nodata_marker(self) -> int:
        if self.role != "predicted":
            return REFERENCE_NODATA
        return UNCLASSIFIED if self.missing_is_wrong else PREDICTED_NODATA

    @property
    def keeps_colours(self) -> bool:
        """Whether each colour is a class, for want of anything that turns colours into codes."""
        to_codes = self.palette or self.binary or self.recoding.pairs or self.holds_ids
        return self.band_mode == "colour" and not to_codes

    @property
    def ignored_values(self) -> tuple[int, ...]:
        """The values of a single band that decode to an ignored code, or to none."""
        if self.band_mode != "band" or self.threshold is not None:
            return ()
        values = {*self.ignore, *self.recoding.pairs}
        return tuple(sorted(v for v in values if self._decode(v) in (None, *self.ignore)))

    def class_of_tag(self, tag: float) -> int | None:
        """The class that a nodata tag would be if it were not nodata."""
        if not float(tag).is_integer() or self.band_mode == "argmax" or (self.holds_ids and tag):
            return None
        value, pairs = int(tag) * (GREY if self.band_mode == "colour" else 1), self.recoding.pairs
        if value not in pairs and value in pairs.values() and not self.palette:
            return None  # the code is taken for another class only after the tag has applied
        code = self._decode(value)
        return code if isinstance(code, int) else None

    def instances(self, indices: Column, ids: Column, is_missing: Mask) -> tuple[Instances, Column]:
        """The objects that these distinct values stand for, and the code of each value."""
        ids = np.where(is_missing, 0, ids).astype(np.int64)
        unlabelled: Collection[int]
        if self.id_divisor:
            codes, unlabelled = np.where(ids < self.id_divisor, ids, ids // self.id_divisor), WHITES
        else:
            codes, unlabelled = (ids != 0).astype(np.int64), self.ignore
        codes = np.where(np.isin(ids, list(self.ignore.intersection(unlabelled))), ids, codes)
        is_crowd = (ids == codes) & np.isin(ids, self.crowds)
        is_object = (ids != 0) & ~is_crowd
        starts, members = np.append(0, np.cumsum(is_object)), np.arange(is_object.sum())
        return Instances(
            indices, starts, members, ids[is_object], codes[is_object], is_crowd
        ), codes

    def codebook(self, values: NDArray[Any], nodata: float | None) -> Codebook:
        """Decode these distinct values, which must have passed `check_whole`."""
        missing = is_nodata(values, nodata)
        codes: dict[int, int] = {}
        unknown: dict[int, str] = {}
        merged: dict[int, int] = {}
        labels = np.full(len(values) + 2, self.nodata_marker, np.int32)
        labels[-1] = UNCLASSIFIED if self.outside_is_wrong else OUTSIDE
        for index in np.flatnonzero(~missing).tolist():
            match self._decode(value := int(values[index])):
                case str(fault):
                    labels[index], unknown[index] = UNKNOWN, fault
                case int(code) if code in self.ignore:
                    labels[index] = UNCLASSIFIED if self.role == "predicted" else IGNORED
                case int(code):
                    if self.binary and code:
                        merged[index] = code
                    code = int(code != 0) if self.binary else code
                    if self.known is None or code in self.known:
                        codes[index] = code
                    else:
                        origin = f" (stored as {value})" if code != value else ""
                        labels[index] = UNKNOWN
                        unknown[index] = f"code {code}{origin}, which the legend lacks"
        return _with_codes(labels, codes, unknown, merged)

    def codebook_of_sets(self, sets: Sequence[frozenset[int]], nodata: float | None) -> Codebook:
        """For indices that each stand for a set of values. The highest class is its label."""
        values = sorted(frozenset([0]).union(*sets))
        each = self.codebook(np.array(values), nodata)
        labels = np.append(np.zeros(len(sets), np.int32), each.labels[-2:])
        codes, unknown, overlapping = {}, {}, {}
        for index, own in enumerate(sets):
            found = [values.index(value) for value in own]
            classes = frozenset().union(*(each.members[at] for at in found))
            # A class that the reference ignores hides the pixel, but one in a map hides no other.
            markers = [int(each.labels[at]) for at in found if each.labels[at] < 0]
            if UNKNOWN in markers:
                labels[index] = UNKNOWN
                unknown[index] = next(each.unknown[at] for at in found if at in each.unknown)
            elif markers and not (classes and self.role == "predicted"):
                labels[index] = markers[0]
            else:
                codes[index] = max(classes, default=0)
                if len(classes) != 1:  # a class that is recoded to the background hides none
                    overlapping[index] = classes if 0 in own else classes - {0}
        return _with_codes(labels, codes, unknown, {}, overlapping)

    def _decode(self, value: int) -> int | str | None:
        """The recoded value; None for nodata; or words for what is wrong with it."""
        pairs = self.recoding.pairs
        if self.palette is not None:
            if value not in self.palette:
                return pairs.get(value, f"the colour #{value:06x}, which the legend lacks")
            if (code := self.palette[value]) is None:
                return f"the colour #{value:06x}, which several of the legend's classes share"
            value = code
        if value == self.nodata_code:
            return None
        if self.recoding.built_in and value not in pairs and value not in self.ignore:
            return f"code {value}, which the coding '{self.recoding.built_in}' lacks"
        return pairs.get(value, value)

    def check_whole(self, values: NDArray[Any], name: str) -> None:
        if values.dtype.kind != "f":
            return
        if (huge := values[np.abs(values) >= 2.0**63]).size:
            raise NotAClassMapError(
                f"{name} holds {huge[0]:g}, which is too large to be a class code. If it marks "
                f"nodata, pass --{self.role}-nodata={huge[0]!s}"
            )
        if (fractions := values[values != np.floor(values)]).size:
            fault = f"{name} holds fractions, such as {fractions[0]:g}, so it is not a class map."
            remedy = (
                f"If they are probabilities, turn them into classes with --{self.role}-threshold, "
                "or use segeval curves."
            )
            raise NotAClassMapError(fault if self.role == "zones" else f"{fault} {remedy}")


def too_many_codes(name: str) -> InputError:
    return NotAClassMapError(
        f"{name} has more than {MOST_CODES:,} distinct values, so it is probably not a class map. "
        "If it holds probabilities, use segeval curves. If each value is the id of an object, give "
        "--instances."
    )


class BandValues(NamedTuple):
    """A window's values, the one among them that marks nodata, and the pixels that are hidden."""

    array: NDArray[Any]
    nodata: float | None
    hidden: Mask | None


def to_values(pixels: Pixels, raster: Raster, decoder: Decoder) -> BandValues:
    bands = stored_bands(pixels, raster)
    tagged = [missing_in(bands, tag) for tag in raster.more_nodata]
    hidden = either(pixels.masked, pixels.transparent, *tagged)
    if decoder.band_mode == "band" and decoder.threshold is None:
        return BandValues(bands[0], raster.nodata, hidden)
    hidden = either(hidden, missing_in(bands, raster.nodata))
    if decoder.band_mode == "colour":
        return BandValues(_packed(bands), None, hidden)
    slack = 0.0
    if raster.scales:
        scales, offsets = np.array([raster.scales[band - 1] for band in raster.bands]).T
        bands = bands * scales[:, None, None] + offsets[:, None, None]
        np.clip(bands, 0, 1, out=bands, where=abs(bands - 0.5) < 0.500001)  # 1 may round to more
        slack = 1e-7 * np.abs((decoder.threshold or 0) - offsets).max()  # a scale may be float32
    if decoder.threshold is not None:
        least = decoder.threshold - slack
        return BandValues((bands.max(axis=0) >= least).view(np.uint8), None, hidden)
    if decoder.band_mode == "argmax":
        highest = pixels.bands[0] if raster.is_ranked else bands.argmax(axis=0)
        return BandValues(highest.astype(np.min_scalar_type(len(raster.bands))), None, hidden)
    return BandValues(bands, None, hidden)


def stored_bands(pixels: Pixels, raster: Raster) -> NDArray[Any]:
    """The bands that hold stored values, which an arg-max that was taken already does not."""
    return pixels.bands[1:] if raster.is_ranked else pixels.bands


def _packed(bands: NDArray[Any]) -> NDArray[np.uint32]:
    """Colours as 0xRRGGBB. A single band is grey."""
    channels = np.zeros((*bands.shape[1:], 4), np.uint8)
    for byte, band in enumerate(np.broadcast_to(bands, (3, *bands.shape[1:]))[::-1]):
        channels[..., byte] = band
    return channels.view("<u4")[..., 0]
