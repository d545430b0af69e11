"""Doubts about palettes under which equal indices are not equal classes."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from segeval.checks.pair import Pair
from segeval.doubts import Doubt, Headline, Reading
from segeval.formats.base import Raster
from segeval.inputs.plan import ScanPlan
from segeval.inputs.scene import Layer

Colour = tuple[int, ...]

_BY_COLOUR = Reading(
    "the colours are the classes", "--palette colour", options={"palette": "colour"}
)
_BY_INDEX = "the indices are the classes", "--palette index"
_ONE_BIT = b"\0\0\0\xff\xff\xff"  # GDAL gives a plain 1-bit TIFF this palette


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
    if rules.palette or not any(layer.raster.palette for own in layers.values() for layer in own):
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
    evidence = f"{clash[0]} and {clash[1]} have palettes that give a colour to different indices."
    readings = by_colour, crosstab.reading(*_BY_INDEX)
    return Doubt("palettes differ", evidence, readings, crosstab.headline, is_certain=is_certain)


def _error_rate(headline: Headline) -> float:
    return headline["share changed"] if "share changed" in headline else 1 - headline["accuracy"]


def grey_palette_doubts(plan: ScanPlan) -> Iterator[Doubt]:
    """A threshold or a mask goes by the greys that are seen, which a GIF's indices are not."""
    if plan.request.rules.palette:
        return
    by_palette = {(own.source, own.raster.palette): own for s in plan.scenes for own in s.layers}
    for layer in filter(_hides_greys, by_palette.values()):
        evidence = f"{layer.raster.name} is a grey picture whose indices are not its greys."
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
