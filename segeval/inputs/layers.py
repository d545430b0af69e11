"""Deciding how each source's stored values become classes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from segeval.doubts import settle
from segeval.errors import InputError
from segeval.formats.as_shown import as_colours
from segeval.formats.base import Raster
from segeval.formats.legends.load import load_recoding
from segeval.inputs.axes import argmax_doubts, colour_doubts
from segeval.inputs.bands import choose_band_mode, looks_like_alpha, palette_of, with_all_bands
from segeval.inputs.decoder import GREY, Decoder
from segeval.inputs.images import SourceImages
from segeval.inputs.scales import scale_for_classes, scale_for_scores
from segeval.inputs.scene import Layer
from segeval.inputs.score_bands import bands_as_legend
from segeval.inputs.spec import Rules, Source, nodata_value
from segeval.model.legend import Legend
from segeval.notes import Note


def class_layers(images: SourceImages, rules: Rules, notes: list[Note]) -> list[Layer]:
    """A layer for each image, all with one decoder so that a value means the same in each."""
    source, role, legend, rasters = images.source, images.role, rules.legend, images.rasters
    if source.nodata == "none":  # first, since hidden pixels have no say in the band mode
        rasters = [_with_nodata(raster, "none") for raster in rasters]
    if rules.palette == "colour":  # a nodata value that the user gives is then no index
        rasters = [
            as_colours(r if source.nodata is None else replace(r, nodata=None)) for r in rasters
        ]
    if _is_said_to_hold_scores(images, rules):
        source = replace(source, band="argmax")
        text = f"Each pixel of {images.label} takes the class of its highest band."
        notes.append(Note("implied arg-max", text))
    mode, rasters = choose_band_mode(rasters, source, role, legend)
    palette = palette_of(legend) if mode == "colour" and legend.colours else None
    # Among colours, a nodata value is a code of the legend. Without one it is a grey, or a colour.
    value = nodata_value(source)
    is_code = mode == "colour" and value is not None and (palette is not None or value > 255)
    rasters = [_with_nodata(raster, math.nan if is_code else source.nodata) for raster in rasters]
    if mode == "argmax" and role == "reference" and source.nodata != "none":  # no band is hot
        rasters = [replace(raster, more_nodata=(*raster.more_nodata, 0)) for raster in rasters]
    by_preset = source.recode is None and role == "predicted" and mode != "colour"
    recoding = load_recoding(rules.preset.predicted_recode if by_preset else source.recode)
    if mode == "argmax":
        notes += settle(argmax_doubts(rasters, role), as_is=rules.as_is).notes
        if source.recode is None and not recoding.pairs:
            recoding = bands_as_legend(rasters, rules, notes)
    if mode == "colour" and not (palette or recoding.pairs):
        notes += settle(colour_doubts(rasters, role), as_is=rules.as_is).notes
    if mode == "band" and rasters[0].colour_interpretation == "rgb":  # a grey is one number
        greys = {code // GREY: new for code, new in recoding.pairs.items() if code % GREY == 0}
        recoding = replace(recoding, pairs={**greys, **recoding.pairs})
    decoder = Decoder(
        role,
        mode,
        threshold=source.threshold,
        palette=palette,
        nodata_code=value if is_code else None,
        recoding=recoding,
        ignore=legend.ignore,
        binary=rules.binary,
        known=frozenset(legend.classes) if legend.names else None,
        missing_is_wrong=rules.missing == "wrong",
        outside_is_wrong=role == "predicted" and rules.missing == "wrong" and rules.misses_outside,
    )
    rasters = scale_for_classes(rasters, decoder, notes)
    notes += _format_notes(rasters, source, decoder)
    return [Layer(raster, decoder, source) for raster in rasters]


def _is_said_to_hold_scores(images: SourceImages, rules: Rules) -> bool:
    """Whether options for a model's scores were given, and none says how to read their bands."""
    source, first = images.source, images.rasters[0]
    is_open = images.role == "predicted" and source.band is None and source.threshold is None
    has_scores = len(first.bands) > 1 and first.colour_interpretation != "rgb"
    return is_open and has_scores and (rules.resize == "bilinear" or rules.channel_axis is not None)


def score_layers(images: SourceImages, notes: list[Note]) -> list[Layer]:
    """Layers of scores as they are stored: a band for each class, or the one that was chosen."""
    source, decoder = images.source, Decoder("predicted", "scores")
    if source.band is None:
        rasters = with_all_bands(images.rasters)
    else:
        _, rasters = choose_band_mode(images.rasters, source, "predicted", Legend())
    rasters = scale_for_scores(rasters, notes)
    return [Layer(_with_nodata(raster, source.nodata), decoder, source) for raster in rasters]


def area_layers(images: SourceImages, rules: Rules, notes: list[Note]) -> list[Layer]:
    """Layers of zones or of a mask. The legend does not apply to them."""
    source, role = images.source, images.role
    rasters = [_with_nodata(raster, source.nodata) for raster in images.rasters]
    if role == "mask" and images.is_mosaic and source.threshold is None:  # its tiles unite
        rasters = [replace(raster, more_nodata=(*raster.more_nodata, 0)) for raster in rasters]
    if role == "mask" and rules.palette == "colour":
        rasters = list(map(as_colours, rasters))
    mode, rasters = choose_band_mode(rasters, source, role, Legend())
    if source.threshold is None and (lossy := tuple(r.name for r in rasters if r.lossy)):
        text = f"is compressed as JPEG or the like, which blurs the edges of the {role}."
        notes.append(Note(f"lossy {role}", text, files=lossy))
    recoding = load_recoding(source.recode)
    decoder = Decoder(role, mode, source.threshold, recoding=recoding, binary=role == "mask")
    return [Layer(raster, decoder, source) for raster in scale_for_classes(rasters, decoder, [])]


def _with_nodata(raster: Raster, nodata: float | str | None) -> Raster:
    if nodata is None:
        return raster
    if isinstance(nodata, str):  # "none"
        return replace(raster, nodata=None, more_nodata=(), nodata_in_mask=False, use_masks=False)
    return replace(raster, nodata=nodata, more_nodata=(), nodata_in_mask=False)


def _format_notes(rasters: Sequence[Raster], source: Source, decoder: Decoder) -> Iterator[Note]:
    role = decoder.role
    if source.nodata is None and (keyed := [r.name for r in rasters if r.transparent_colour]):
        yield transparency_note(keyed, role)
    stacks = tuple(
        r.name
        for r in rasters
        if (len(r.bands) > 1 and (r.format == "GTiff" or (r.format and r.grid.crs)))
        or (r.alpha_may_be_data and r.grid.crs)
    )
    if stacks and source.band is None and not (decoder.palette or decoder.recoding.pairs):
        remedy = f"If its bands are dates or scores, pass --{role}-band N or --{role}-band argmax."
        yield Note(
            "bands as colours", "has several bands, which are read as colours.", remedy, stacks
        )
    doubtful = [r for r in rasters if r.alpha_may_be_data and source.band in (1, 2, 3)]
    if source.nodata is None and looks_like_alpha(doubtful):
        text = f"has a fourth band that may be alpha, but only band {source.band} is read."
        remedy = f"If that band hides pixels, give their value to --{role}-nodata."
        yield Note("unused alpha", text, remedy, tuple(raster.name for raster in doubtful))


def transparency_note(files: Sequence[str], role: str) -> Note:
    remedy = f"If it is the background, --{role}-nodata none keeps it."
    return Note(
        f"{role} transparency", "has transparency, which is taken as nodata.", remedy, tuple(files)
    )


def check_colours_have_classes(layers: Sequence[Layer]) -> None:
    """Raise if colours that nothing turns into codes would be compared with codes."""
    bare = [layer for layer in layers if layer.decoder.keeps_colours]
    if bare and (len(bare) < len(layers) or bare[0].decoder.known):
        role = bare[0].decoder.role
        raise InputError(
            f"{bare[0].raster.name} holds colours, and nothing says which class each is. Pass a "
            f"--legend with a colour column, or --{role}-recode '#00ff00=1,...'. "
            f"If its bands are not colours, pass --{role}-band N or --{role}-band argmax."
        )


def complete_legend(legend: Legend, layers: Sequence[Layer], notes: list[Note]) -> Legend:
    """Fill in the user's legend with the names and colours that come with the files."""
    names: dict[int, str] = {}
    colours: dict[int, str] = {}
    for layer in layers:
        decoder = layer.decoder
        if decoder.binary or decoder.band_mode != "band" or (legend.names and legend.colours):
            continue
        stored = layer.raster.legend(notes)
        # A recoded class is no longer what its file calls it.
        pairs = decoder.recoding.pairs
        recoded = {old for old, new in pairs.items() if old != new} | set(pairs.values())
        colours = {c: colour for c, colour in stored.colours.items() if c not in recoded} | colours
        kept = {code: name for code, name in stored.names.items() if code not in recoded}
        names = kept | names
    return replace(legend, names=legend.names or names, colours=colours | dict(legend.colours))
