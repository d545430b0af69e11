"""Doubts that equal codes are equal classes, which rest on the files, the options and the presets.

Codes may be of another coding or release, the indices of unlike palettes, or the ids of objects.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.checks.pair import Member, Pair, evenly, look_at, look_window
from segeval.doubts import Doubt, Headline, Reading
from segeval.formats.base import Raster
from segeval.formats.legends.codes import is_unclassified
from segeval.formats.legends.load import load_recoding, retired_codes
from segeval.inputs.decoder import GREY, stored_bands
from segeval.inputs.plan import ScanPlan
from segeval.inputs.scene import Layer
from segeval.model.legend import code_for_name
from segeval.stats.code_doubts import as_amounts, as_void, miscoding_doubt, recoded
from segeval.stats.crosstab import Crosstab
from segeval.text import and_listing, listing

Colour = tuple[int, ...]

_BY_COLOUR = Reading(
    "the colours are the classes", "--palette colour", options={"palette": "colour"}
)
_BY_INDEX = "the indices are the classes", "--palette index"
_ONE_BIT = b"\0\0\0\xff\xff\xff"  # GDAL gives a plain 1-bit TIFF this palette

_LOOKS = 4
_MOST_LABELS_UNDER_A_THRESHOLD = 32  # more values than this are taken for scores
_TOPS_OF_SCORES = 100, 255, 1000, 10_000, 65_535
# A picture of a few things may well have a class for each, so few ids need more evidence.
_FEW_IDS, _MANY_IDS = 3, 8
_BY_ID = Reading("they are ids", "--instances")


def lossy_doubts(pair: Pair) -> Iterator[Doubt]:
    for member in pair.members:
        lossy = next((own.raster for own in pair.layers(member) if own.raster.lossy), None)
        codes = pair.crosstab.codes(member.side)
        if lossy and len(codes) > 2 and not member.side.is_recoded:
            evidence = (
                f"{lossy.name} is compressed as JPEG or in another lossy way, which invents values "
                f"along edges. It has {len(codes):,} different values."
            )
            readings = as_amounts(pair.crosstab, member.side)[:1]
            yield Doubt("lossy", evidence, readings, pair.crosstab.headline)


def threshold_doubts(pair: Pair) -> Iterator[Doubt]:
    """A threshold for probabilities, on scores that are stored as whole numbers."""
    for member in pair.members:
        layers, side = pair.layers(member), member.side
        cut, raster = layers[0].decoder.threshold, layers[0].raster
        if cut is None or not 0 < cut < 1 or raster.scales or raster.dtype.kind not in "iu":
            continue
        looks = (_middle_of(layers[number].raster) for number in evenly(len(layers), _LOOKS))
        values = np.unique(np.concatenate([own.ravel() for own in looks]))
        if len(values := values[values != raster.nodata]) > _MOST_LABELS_UNDER_A_THRESHOLD:
            full = next((top for top in _TOPS_OF_SCORES if values[-1] <= top), int(values[-1]))
            evidence = (
                f"{side.file} holds whole numbers from {values[0]:,} to {values[-1]:,}, so the "
                f"threshold {cut:g} takes every value above 0 as the class."
            )
            flags = side.flag("threshold", math.ceil(cut * full))
            yield Doubt("threshold", evidence, (Reading(f"they are scores out of {full}", flags),))


def _middle_of(raster: Raster) -> Column:
    """Its stored values, of which a threshold leaves no trace in the counts."""
    with closing(raster.open()) as reader:
        return stored_bands(reader.read(look_window(raster.grid.shape)), raster)


def idle_ignore_doubts(pair: Pair) -> Iterator[Doubt]:
    """An ignored code that cannot leave out the pixels that the user means."""
    for member in pair.members:
        layer, side = pair.first_layer(member), member.side
        decoder = layer.decoder
        late = sorted(decoder.ignore - {0, 1}) if layer.source.threshold is not None else []
        if late and side.role == "reference" and layer.source.nodata is None:
            evidence = (
                f"--ignore {listing(late)} cannot apply to {side.file}, as its threshold has "
                "already turned every value into 0 or 1."
            )
            reading = Reading(f"{late[-1]} marks unlabelled pixels", side.flag("nodata", late[-1]))
            yield Doubt("ignored after threshold", evidence, (reading,))
        if decoder.band_mode == "colour" and not decoder.palette:
            for code in sorted(decoder.ignore):
                if 0 < code < 256 and code * GREY in pair.crosstab.codes(side):
                    evidence = (
                        f"{side.file} holds colours, so --ignore {code} means the colour "
                        f"#{code:06x}, which is a blue."
                    )
                    reading = Reading(
                        "you mean the grey of that value", f"--ignore '#{code * GREY:06x}'"
                    )
                    yield Doubt("ignored colour", evidence, (reading,))


def unclassified_doubts(pair: Pair) -> Iterator[Doubt]:
    """A class of the reference whose stored name says that it is none."""
    crosstab, names = pair.crosstab, pair.plan.legend.names
    if pair.plan.declared:
        return
    for code in crosstab.codes(crosstab.reference):
        if is_unclassified(names.get(code, "")):
            evidence = (
                f"The files call code {code} '{names[code]}', and it would be scored as a class."
            )
            readings = (as_void(crosstab, code),)
            yield Doubt("unclassified as a class", evidence, readings, crosstab.headline)


def stored_name_changes(pair: Pair) -> dict[int, int] | None:
    """The first side's code for each code of the second, if both name all those classes."""
    layers = [pair.first_layer(member) for member in pair.members]
    if any(m.side.is_recoded for m in pair.members) or any(
        layer.decoder.band_mode != "band" or layer.raster.in_memory for layer in layers
    ):
        return None
    ours, theirs = (layer.raster.legend([]).names for layer in layers)
    scored = pair.crosstab.codes(pair.crosstab.predicted)
    found = {code: code_for_name(ours, name) for code, name in theirs.items() if code in scored}
    return {old: new for old, new in found.items() if new is not None} or None


def stored_names_doubt(pair: Pair, changes: Mapping[int, int]) -> Doubt | None:
    crosstab = pair.crosstab
    if not (moved := {old: new for old, new in changes.items() if old != new}):
        return None
    legend = pair.first_layer(pair.members[0]).raster.legend([])
    names = listing(map(legend.name, moved.values()))
    evidence = (
        f"{crosstab.predicted.file} has other codes than {crosstab.reference.file} for {names}."
    )
    return Doubt("other codes", evidence, (recoded(crosstab, moved),), crosstab.headline)


def train_ids_doubt(pair: Pair) -> Doubt | None:
    """A map that is still in a benchmark's train ids, under which any model scores near 0."""
    crosstab, preset = pair.crosstab, pair.plan.request.rules.preset
    if preset.training_coding is None or crosstab.predicted.is_recoded or crosstab.is_of_dates:
        return None
    pairs, codes = load_recoding(preset.training_coding).pairs, crosstab.codes(crosstab.predicted)
    if not codes.keys() <= pairs.keys():
        return None
    as_label_ids = crosstab.matrix([pairs[code] or 0 for code in codes], list(codes)).trace()
    if as_label_ids <= crosstab.matrix(list(codes), list(codes)).trace():
        return None
    side = crosstab.predicted
    evidence = f"{side.file} seems to hold train ids, and --legend {preset.name} expects label ids."
    readings = (
        Reading("it holds train ids", side.flag("recode", preset.training_coding)),
        crosstab.reading("it holds label ids", side.flag("recode", "none")),
    )
    return Doubt("train ids", evidence, readings, crosstab.headline)


def release_doubts(pair: Pair) -> Iterator[Doubt]:
    """Two releases of one product, of which the later has merged some classes into a new one."""
    crosstab, rules = pair.crosstab, pair.plan.request.rules
    are_alike = (
        crosstab.codes(crosstab.reference).keys() == crosstab.codes(crosstab.predicted).keys()
    )
    if are_alike or any(member.side.is_recoded for member in pair.members):
        return
    for product, retired in retired_codes().items():
        for side in (crosstab.reference, crosstab.predicted):
            own, others = crosstab.codes(side), crosstab.codes(crosstab.other(side))
            found = {old: new for old, new in retired.items() if old in own}
            if not found or others.keys() & retired or own.keys() & retired.values():
                continue
            became = sum(crosstab.under(side, old).get(new, 0) for old, new in found.items())
            # With no legend, it takes all of the product's signs to tell it from other maps.
            looks_like_it = (
                found == retired
                and not rules.legend.names
                and max(*own, *others) <= max(retired.values())
                and became > sum(own[old] for old in found) / 2
            )
            if became and (rules.preset.name == product or looks_like_it):
                evidence = (
                    f"{side.file} has the classes {and_listing(found)} of an earlier release of "
                    f"'{product}'. Later releases merge those into "
                    f"{and_listing(sorted(set(found.values())))}, which is what "
                    f"{crosstab.other(side).file} has."
                )
                recoding = ",".join(f"{old}={new}" for old, new in retired.items())
                merged = crosstab.with_labels_of(side, found)
                reading = merged.reading(
                    "the maps are of two releases", side.flag("recode", recoding)
                )
                yield Doubt("two releases", evidence, (reading,), crosstab.headline)


class _Palette(NamedTuple):
    """The colours of the indices that are scored, in one file of the source at `position`."""

    position: int
    file: str
    colours: dict[int, Colour]


def palette_doubt(pair: Pair) -> Doubt | None:
    """One colour at two indices, or two colours at one index within a source."""
    crosstab, rules = pair.crosstab, pair.plan.request.rules
    members = [member for member in pair.members if not member.side.is_recoded]
    layers = {member: pair.layers(member) for member in members}
    if rules.options["palette"] or not any(
        layer.raster.palette for own in layers.values() for layer in own
    ):
        return None
    palettes = [
        _Palette(member.position, raster.name, _colours(raster, crosstab.codes(member.side)))
        for member, own in layers.items()
        for raster in {layer.raster.palette: layer.raster for layer in reversed(own)}.values()
        if own[0].decoder.band_mode == "band"
    ]
    if not all(_is_grey(own.colours.values()) for own in palettes):  # then codes are no greys
        plain = {
            layer.raster.name
            for own in layers.values()
            for layer in own
            if not layer.raster.palette
        }
        palettes = [own for own in palettes if own.file not in plain]
    if (clash := _first_clash(palettes, is_binary=crosstab.is_binary)) is None:
        return None
    fewer, more = sorted(
        (
            {c for own in palettes if own.position == member.position for c in own.colours.values()}
            for member in pair.members
        ),
        key=len,
    )
    # Codes that the user gave, to ignore or in a legend with no colours, are indices.
    knows_codes = (rules.legend.names or rules.legend.ignore) and not rules.legend.colours
    is_certain = bool(fewer) and fewer <= more and (not knows_codes or _is_grey(more))
    by_colour = _BY_COLOUR
    if len(palettes) == 2 and palettes[0].position != palettes[1].position:
        codes = [
            {index: int.from_bytes(colour) for index, colour in own.colours.items()}
            for own in palettes
        ]
        by_colour = replace(_BY_COLOUR, headline=crosstab.with_labels(*codes).headline)
        errors, colour_errors = (
            _error_rate(own) for own in (crosstab.headline, by_colour.headline)
        )
        if errors < colour_errors / 2:
            return None  # each tool has its own colours for the same indices
        is_certain &= colour_errors <= errors
        if rules.legend.ignore:  # by colour, other pixels would be ignored
            by_colour = _BY_COLOUR
    evidence = (
        f"{clash[0]} and {clash[1]} have different palettes, so the same colour is stored as "
        "different values (indices)."
    )
    readings = by_colour, crosstab.reading(*_BY_INDEX)
    return Doubt("palettes differ", evidence, readings, crosstab.headline, is_certain=is_certain)


def _error_rate(headline: Headline) -> float:
    return headline["share changed"] if "share changed" in headline else 1 - headline["accuracy"]


def grey_palette_doubts(plan: ScanPlan) -> Iterator[Doubt]:
    """A threshold or a mask goes by the greys that are seen, which a GIF's indices are not."""
    if plan.request.rules.options["palette"]:
        return
    by_palette = {(own.source, own.raster.palette): own for s in plan.scenes for own in s.layers}
    for layer in filter(_hides_greys, by_palette.values()):
        evidence = (
            f"{layer.raster.name} is a grey picture with a palette, so the values that it stores "
            "(indices) are not the greys that you see."
        )
        readings = _BY_COLOUR, Reading(*_BY_INDEX)
        yield Doubt("grey palette", evidence, readings, is_certain=layer.decoder.role != "mask")


def _colours(raster: Raster, indices: Collection[int]) -> dict[int, Colour]:
    """A picture with no palette shows each value as a grey."""
    if not raster.palette:
        return {index: (index,) * 3 for index in indices if 0 <= index < 256}
    return {index: colour for index, colour in enumerate(_in_use(raster)) if index in indices}


def _in_use(raster: Raster) -> list[Colour]:
    """The palette's colours, without the run of equal ones that pads it."""
    colours = list(map(tuple, raster.colours.tolist()))
    padding = len(list(takewhile(colours[-1].__eq__, reversed(colours))))
    if padding > 1 and colours[-1] not in colours[:-padding]:
        return colours[: 1 - padding]  # the first of the run may be a class's own black
    return colours[:-padding] if 1 < padding < len(colours) else colours


def _is_grey(colours: Iterable[Colour]) -> bool:
    return all(len(set(colour)) == 1 for colour in colours)


def _first_clash(palettes: Iterable[_Palette], *, is_binary: bool) -> tuple[str, str] | None:
    seen: dict[Hashable, tuple[Hashable, str]] = {}
    for position, file, colours in palettes:
        facts: dict[Hashable, Hashable] = {
            colour: bool(index) if is_binary else index
            for index, colour in reversed(colours.items())
        }
        if not is_binary:
            facts |= {(position, index): colour for index, colour in colours.items()}
        for key, value in facts.items():
            first_value, first_file = seen.setdefault(key, (value, file))
            if first_value != value:
                return first_file, file
    return None


def _hides_greys(layer: Layer) -> bool:
    raster, decoder = layer.raster, layer.decoder
    if not raster.palette or not _is_grey(colours := _in_use(raster)):
        return False
    if raster.format == "GTiff" and raster.palette == _ONE_BIT:
        return False
    if decoder.threshold is None:
        return decoder.role == "mask" and colours[0][0] != 0
    cut = decoder.threshold
    return any((index >= cut) != (colour[0] >= cut) for index, colour in enumerate(colours))


def instance_doubt(pair: Pair) -> Doubt | None:
    crosstab, rules = pair.crosstab, pair.plan.request.rules
    if crosstab.legend.names or crosstab.is_of_dates or rules.spatial.of_instances:
        return None
    if crosstab.is_binary:
        is_suspect = "objects" in rules.spatial.measures
    else:
        is_suspect = _agree_only_on_the_background(crosstab)
    if not is_suspect:
        return None
    for member in pair.members:
        ids = len(crosstab.codes(member.side).keys() - {0})
        if (
            ids < _FEW_IDS
            or member.side.is_recoded
            or not holds_ids(pair, member, touching=crosstab.is_binary)
        ):
            continue
        evidence = (
            f"Each of the {ids:,} values of {member.side.file} covers one connected patch, so they "
            "look like the ids of objects."
        )
        if crosstab.is_binary:
            reading = Reading(
                "you want to score pixels and not objects", "--binary without --objects"
            )
            evidence += " Under --binary, objects that touch become one."
            return Doubt("instance ids", evidence, (_BY_ID, reading))
        readings = [
            replace(crosstab, is_binary=True).reading(
                "you want to score pixels and not objects", "--binary"
            )
        ]
        if ids < _MANY_IDS and (doubt := miscoding_doubt(crosstab)):
            readings += doubt.readings
        return Doubt("instance ids", evidence, (_BY_ID, *readings), crosstab.headline)
    return None


def _agree_only_on_the_background(crosstab: Crosstab) -> bool:
    """Whether the two sides find the same foreground, and mostly give it different values."""
    codes = sorted({0, *crosstab.codes(crosstab.reference), *crosstab.codes(crosstab.predicted)})
    if codes[0] < 0 or len(codes) <= _FEW_IDS:
        return False
    cells = crosstab.matrix(codes, codes)
    both, errors = cells[1:, 1:], cells[0, 1:].sum() + cells[1:, 0].sum()
    return bool(min(cells[0, 0], both.sum()) > errors and both.trace() < both.sum() / 2)


def holds_ids(pair: Pair, member: Member, *, touching: bool = False) -> bool:
    """Whether each value is one patch of its image and, if asked, some of them touch."""
    from scipy import ndimage

    ids = whole = images = 0
    backgrounds, touch = [], False
    for number in evenly(len(pair.plan.scenes), _LOOKS):
        scene = pair.plan.scenes[number]
        with look_at(scene) as window:
            labels = window.labels(scene.layers[member.position])
        book = labels.book.before_binary
        is_id = book.by_index([code != 0 for code in book.classes], False)
        numbered: Column = labels.look_up(np.where(is_id, book.labels + 1, 0).astype(np.int32))
        boxes = [(n, box) for n, box in enumerate(ndimage.find_objects(numbered), 1) if box]
        pieces = [ndimage.label(numbered[box] == n, np.ones((3, 3)))[1] for n, box in boxes]
        if pieces:
            ids, whole, images = ids + len(pieces), whole + pieces.count(1), images + 1
        touch |= ndimage.label(numbered > 0, np.ones((3, 3)))[1] < sum(pieces)
        backgrounds.append(np.mean(numbered == 0))
    is_sparse = np.mean(backgrounds) >= 0.5 and not pair.crosstab.may_be_untrained
    fewest = _FEW_IDS if is_sparse else _MANY_IDS
    are_ids = ids >= fewest * max(images, 1) and whole >= 0.8 * ids
    return are_ids and (touch or not touching)
