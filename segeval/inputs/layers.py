"""Deciding how each source is decoded: its bands, its nodata, its scale and its recoding."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from segeval.errors import InputError, NotAClassMapError
from segeval.formats.as_shown import as_colours
from segeval.formats.base import Raster, either, is_nodata
from segeval.formats.channels import holds_labels
from segeval.formats.legends.load import Recoding, load_recoding
from segeval.inputs.axes import argmax_doubts, can_be_sampled, colour_doubts, read_strips
from segeval.inputs.decoder import GREY, BandMode, Decoder
from segeval.inputs.scene import Layer, SourceImages
from segeval.inputs.spec import Role, Rules, Source, nodata_value
from segeval.model.legend import Legend
from segeval.notes import Note
from segeval.text import listing

LEGEND_BANDS = "legend_bands"  # the kind of a note, and the mark of a run that has it


def class_layers(images: SourceImages, rules: Rules, notes: list[Note]) -> list[Layer]:
    """A layer for each image, all with one decoder so that a value means the same in each."""
    source, role, legend, rasters = images.source, images.role, rules.legend, images.rasters
    if source.nodata == "none":  # first, since hidden pixels have no say in the band mode
        rasters = [_with_nodata(raster, "none") for raster in rasters]
    if rules.options["palette"] == "colour":  # a nodata value that the user gives is then no index
        rasters = [
            as_colours(r if source.nodata is None else replace(r, nodata=None)) for r in rasters
        ]
    if _is_said_to_hold_scores(images, rules):
        source = replace(source, band="argmax")
        text = f"Each pixel of {images.label} takes the class of its highest band."
        notes.append(Note("implied arg-max", text))
    mode, rasters = _choose_band_mode(rasters, source, role, legend)
    holds_ids = _holds_ids(source, rasters[0], mode, rules)
    palette = _palette_of(legend) if mode == "colour" and legend.colours and not holds_ids else None
    # Among colours, a nodata value is a code of the legend. Without one it is a grey, or a colour.
    value = nodata_value(source)
    is_code = mode == "colour" and value is not None and (palette is not None or value > 255)
    rasters = [_with_nodata(raster, math.nan if is_code else source.nodata) for raster in rasters]
    if mode == "argmax" and role == "reference" and source.nodata != "none":  # no band is hot
        rasters = [replace(raster, more_nodata=(*raster.more_nodata, 0)) for raster in rasters]
    by_preset = source.recode is None and role == "predicted" and mode != "colour"
    has_plain_ids = holds_ids and not rules.options["id_divisor"]
    by_preset &= not (rasters[0].is_drawn or has_plain_ids)
    recoding = load_recoding(rules.preset.predicted_recode if by_preset else source.recode)
    if mode == "argmax":
        notes += rules.settled(argmax_doubts(rasters, role))
        if source.recode is None and not recoding.pairs:
            recoding = _bands_as_legend(rasters, rules, notes)
    if mode == "colour" and not (palette or recoding.pairs):
        notes += rules.settled(colour_doubts(rasters, role))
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
        # A map's ids are all objects, whichever of them the reference has for void.
        ignore=legend.ignore & {0} if has_plain_ids and role == "predicted" else legend.ignore,
        binary=rules.options["binary"],
        known=frozenset(legend.classes) if legend.names else None,
        missing_is_wrong=rules.options["missing"] == "wrong",
        outside_is_wrong=role == "predicted"
        and rules.options["missing"] == "wrong"
        and rules.misses_outside,
        holds_ids=holds_ids,
        id_divisor=rules.options["id_divisor"],
        crowds=rules.crowds if role == "reference" else (),
    )
    rasters = _scale_for_classes(rasters, decoder, notes)
    notes += _format_notes(rasters, source, decoder)
    return [Layer(raster, decoder, source) for raster in rasters]


def _holds_ids(source: Source, raster: Raster, mode: BandMode, rules: Rules) -> bool:
    """Whether a mask's values are objects. What comes from scores has only classes."""
    if not rules.spatial.of_instances or raster.is_drawn:
        return False
    if raster.has_sets:
        raise InputError(
            f"{raster.name} has a mask for each class, and no ids, so --instances has no meaning. "
            "Leave it out, or give --objects to score connected patches."
        )
    is_of_scores = mode == "argmax" or source.threshold is not None
    if is_of_scores and source.values == "ids":
        raise InputError(
            f"{raster.name} is read as scores, which give classes and no ids. Leave out "
            "--reference-values ids or --predicted-values ids."
        )
    if is_of_scores or source.values == "classes":
        return False
    if load_recoding(source.recode).pairs and not rules.options["id_divisor"]:
        raise InputError(
            f"A recoding changes classes, but under --instances each value of {raster.name} is an "
            "object, and they all have the class 1. Leave the recoding out. To skip a value, give "
            "--ignore. If each value holds both a class and an id, give --id-divisor."
        )
    if 1 in rules.legend.ignore and not rules.options["id_divisor"]:
        raise InputError(
            f"Under --instances, all the objects of {raster.name} have the class 1, which is "
            "ignored, so nothing would be scored. To leave out only the object with the id 1, give "
            "--reference-nodata 1. If each value holds both a class and an id, give --id-divisor."
        )
    if rules.options["align"] == "majority":
        raise InputError(
            "--align majority takes the commonest class, and cannot resample the ids of objects. "
            "Use --align nearest."
        )
    if raster.lossy:
        raise NotAClassMapError(
            f"{raster.name} has lossy compression, such as JPEG, which invents ids along edges. "
            "Export the masks again as PNG or TIFF."
        )
    return True


def _is_said_to_hold_scores(images: SourceImages, rules: Rules) -> bool:
    """Whether options for a model's scores were given, and none says how to read their bands."""
    source, first = images.source, images.rasters[0]
    is_open = images.role == "predicted" and source.band is None and source.threshold is None
    has_scores = len(first.bands) > 1 and first.colour_interpretation != "rgb"
    return (
        is_open
        and has_scores
        and (rules.options["resize"] == "bilinear" or rules.options["channel_axis"] is not None)
    )


def score_layers(images: SourceImages, notes: list[Note]) -> list[Layer]:
    """Layers of scores as they are stored: a band for each class, or the one that was chosen."""
    source, decoder = images.source, Decoder("predicted", "scores")
    if images.rasters[0].is_drawn:
        raise InputError(
            f"{images.label} holds annotations, and curves need a score for each pixel. To score "
            "the annotations above some confidence, use segeval evaluate --predicted-threshold. "
            "For their average precision, use pycocotools."
        )
    if source.band is None:
        rasters = with_all_bands(images.rasters)
    else:
        _, rasters = _choose_band_mode(images.rasters, source, "predicted", Legend())
    rasters = [_unrounded(raster) for raster in _scale_for_scores(rasters, notes)]
    return [Layer(_with_nodata(raster, source.nodata), decoder, source) for raster in rasters]


def _unrounded(raster: Raster) -> Raster:
    return raster.like(is_rounded=False) if raster.grid.depth else raster


def area_layers(images: SourceImages, rules: Rules, notes: list[Note]) -> list[Layer]:
    """Layers of zones or of a mask. The legend does not apply to them."""
    source, role = images.source, images.role
    rasters = [_with_nodata(raster, source.nodata) for raster in images.rasters]
    if role == "mask" and images.is_mosaic and source.threshold is None:  # its tiles unite
        rasters = [replace(raster, more_nodata=(*raster.more_nodata, 0)) for raster in rasters]
    if role == "mask" and rules.options["palette"] == "colour":
        rasters = list(map(as_colours, rasters))
    mode, rasters = _choose_band_mode(rasters, source, role, Legend())
    if source.threshold is None and (lossy := tuple(r.name for r in rasters if r.lossy)):
        text = (
            f"has lossy compression, such as JPEG, which blurs the edges of the {role}. If you "
            "can, export it again as PNG or TIFF."
        )
        notes.append(Note(f"lossy {role}", text, files=lossy))
    recoding = load_recoding(source.recode)
    decoder = Decoder(role, mode, source.threshold, recoding=recoding, binary=role == "mask")
    return [Layer(raster, decoder, source) for raster in _scale_for_classes(rasters, decoder, [])]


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
    if source.nodata is None and _looks_like_alpha(doubtful):
        text = f"has a fourth band that may be alpha, but only band {source.band} is read."
        remedy = f"If that band hides pixels, give their value to --{role}-nodata."
        yield Note("unused alpha", text, remedy, tuple(raster.name for raster in doubtful))


def transparency_note(files: Sequence[str], role: str) -> Note:
    remedy = (
        f"If the transparent pixels are the background, give --{role}-nodata none to score them."
    )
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
        has_own_codes = decoder.band_mode == "band" and not (decoder.binary or decoder.holds_ids)
        if not has_own_codes or (legend.names and legend.colours):
            continue
        stored = layer.raster.legend(notes)
        # A recoded class is no longer what its file calls it.
        pairs = decoder.recoding.pairs
        recoded = {old for old, new in pairs.items() if old != new} | set(pairs.values())
        colours = {c: colour for c, colour in stored.colours.items() if c not in recoded} | colours
        kept = {code: name for code, name in stored.names.items() if code not in recoded}
        names = kept | names
    return replace(legend, names=legend.names or names, colours=colours | dict(legend.colours))


def _palette_of(legend: Legend) -> dict[int, int | None]:
    """The code of each colour. A class wins a colour that it shares with ignored codes."""
    owners: dict[int, list[int]] = {}
    for code, colour in legend.colours.items():
        owners.setdefault(int(colour[1:], 16), []).append(code)
    palette: dict[int, int | None] = {}
    for packed, codes in owners.items():
        classes = [code for code in codes if code not in legend.ignore] or codes[:1]
        palette[packed] = classes[0] if len(classes) == 1 else None
    return palette


def _choose_band_mode(
    rasters: Sequence[Raster], source: Source, role: Role, legend: Legend
) -> tuple[BandMode, list[Raster]]:
    """Decide, once for all of a source's rasters, how bands become values, and which to read."""
    band = source.band
    if band == "argmax":
        if source.threshold is not None:
            raise InputError(
                f"--{role}-band argmax and --{role}-threshold exclude each other. Give only one of "
                "them."
            )
        rasters = with_all_bands(rasters)
        for raster in rasters:
            if len(raster.bands) < 2:
                raise InputError(
                    f"{raster.name} has one band, and --{role}-band argmax needs a band for each "
                    f"class. Leave it out, or for probabilities give --{role}-threshold."
                )
        return "argmax", rasters
    if band is not None:
        return "band", [_with_band(raster, band) for raster in rasters]
    for raster in rasters:
        if len(raster.bands) > 1 and raster.colour_interpretation != "rgb":
            raise _several_bands(raster, role)
    if source.threshold is not None:
        return "band", list(rasters)
    if _holds_colours(rasters, _palette_of(legend)):
        for raster in rasters:
            if raster.colour_interpretation == "palette":
                raise InputError(
                    f"{raster.name} has a palette, and other masks beside it hold colours. "
                    f"Pass --palette colour, or choose with --{role}-glob."
                )
            if raster.dtype != np.uint8:
                raise _several_bands(raster, role)
        return "colour", list(rasters)
    return "band", [replace(r, bands=r.bands[:1]) if len(r.bands) > 1 else r for r in rasters]


def with_all_bands(rasters: Sequence[Raster]) -> list[Raster]:
    """Take a fourth 8-bit band as data, unless it looks like alpha in all of the rasters."""
    if _looks_like_alpha([raster for raster in rasters if raster.alpha_may_be_data]):
        return list(rasters)
    return [_with_four_bands(r) if r.alpha_may_be_data else r for r in rasters]


def _looks_like_alpha(rasters: Sequence[Raster]) -> bool:
    """Whether band 4 is only ever 0 or 255, and is 255 over other data, as no one-hot band is."""
    covers_data = False
    for raster in rasters:
        for (*others, fourth), *_ in read_strips(_with_four_bands(raster)):
            if ((fourth != 0) & (fourth != 255)).any():
                return False
            covers_data = covers_data or bool((np.any(others, axis=0) & (fourth == 255)).any())
    return covers_data


def _with_four_bands(raster: Raster) -> Raster:
    return replace(raster, bands=(1, 2, 3, 4), alpha=None)


def _with_band(raster: Raster, band: int) -> Raster:
    if band not in (*raster.bands, raster.alpha):
        raise InputError(
            f"{raster.name} has no band {band}: its bands are 1 to {len(raster.bands)}. Choose one "
            "of those."
        )
    # A stack's fourth band is not what hides the others.
    return (replace(raster, alpha=None) if raster.alpha_may_be_data else raster).only(band)


def _several_bands(raster: Raster, role: Role) -> InputError:
    if role in ("zones", "mask"):
        return InputError(
            f"{raster.name} has {len(raster.bands)} bands, and --{role} takes one. Save the band "
            "that you mean as a file of its own."
        )
    if raster.grid.depth:
        return NotAClassMapError(
            f"{raster.name} has a fourth axis of {len(raster.bands)}, which does not give each "
            f"voxel one class. If it holds times, choose one with --{role}-band N. If it holds "
            f"scores, give --{role}-band argmax, and if it holds classes that overlap, give "
            "--multilabel."
        )
    if can_be_sampled(raster) and holds_labels([raster]):
        return NotAClassMapError(
            f"{raster.name} has {len(raster.bands)} bands, each of which holds labels. "
            f"Choose one with --{role}-band N."
        )
    text = (
        f"{raster.name} has {len(raster.bands)} bands of {raster.dtype}, which are not mask "
        f"colours. Choose one with --{role}-band N, or for class scores --{role}-band argmax."
    )
    if role == "predicted":
        text += " For one map of several, write --for MAP band=argmax."
    return NotAClassMapError(text)


def _holds_colours(rasters: Sequence[Raster], palette: dict[int, int | None]) -> bool:
    """Whether any pixel is not grey, or else whether every grey is a colour of the legend."""
    greys: set[int] = set()
    for raster in rasters:
        if raster.colour_interpretation == "rgb" or (raster.alpha and palette):
            for pixels in read_strips(raster):
                hidden = either(pixels.masked, pixels.transparent)
                shown = pixels.bands if hidden is None else pixels.bands[:, ~hidden]
                if (shown[0] != shown[1:]).any():
                    return True
                if palette and all(grey * GREY in palette for grey in greys):
                    greys.update(np.unique(shown[0]).tolist())
    return bool(greys) and all(grey * GREY in palette for grey in greys)


def _bands_as_legend(rasters: Sequence[Raster], rules: Rules, notes: list[Note]) -> Recoding:
    """From an arg-max's positions to the legend's classes, if those are as many as the bands."""
    first, counts = rasters[0], {len(raster.bands) for raster in rasters}
    # A class that the user ignores may still have its band.
    fitting = [
        own for own in (rules.legend.classes, rules.preset.legend.classes) if counts == {len(own)}
    ]
    is_plain = not fitting or fitting[0] == tuple(range(len(first.bands)))
    if is_plain or rules.options["binary"] or not rules.bands_follow_legend:
        return Recoding()
    text = (
        f"The bands of {first.name} are the legend's classes {listing(fitting[0], 12)}, in order."
    )
    notes.append(Note(LEGEND_BANDS, text))
    return Recoding(dict(enumerate(fitting[0])))


def _scale_for_classes(
    rasters: Sequence[Raster], decoder: Decoder, notes: list[Note]
) -> list[Raster]:
    """Scale the values for a threshold or an arg-max. Class codes are taken as they are stored.

    A raster keeps its `scales` only if they apply.
    """
    scaled = [raster for raster in rasters if not _scales_in_use(raster) <= {(1, 0)}]
    kept: Sequence[Raster] = ()
    if decoder.band_mode == "argmax":
        kept = [r for r in scaled if len(scales := _scales_in_use(r)) > 1 or min(scales)[0] <= 0]
    elif scaled:
        (scale, offset), flag = min(_scales_in_use(scaled[0])), f"--{decoder.role}-threshold"
        if decoder.threshold is None:
            text = ", but its classes are its stored values."
        elif _is_in_stored_units(decoder.threshold, scaled):
            text = (
                f". No scaled value is near {flag}, so the threshold applies to the stored values."
            )
        else:
            kept, text = scaled, f", and {flag} applies to the scaled values."
        start = f"has the scale {scale:g} and the offset {offset:g}"
        notes.append(Note("scale", start + text, files=tuple(raster.name for raster in scaled)))
    keeps_scales = set(kept)
    return [replace(r, scales=()) if r.scales and r not in keeps_scales else r for r in rasters]


def _is_in_stored_units(threshold: float, rasters: Sequence[Raster]) -> bool:
    """Whether some stored integers reach it, while all scaled values lie on one side of it."""
    if abs(threshold) < 1 or any(raster.dtype.kind == "f" for raster in rasters):
        return False
    stored_sides, scaled_sides = set[bool](), set[bool]()
    for raster in rasters:
        for pixels in read_strips(raster):
            for band, values in zip(raster.bands, pixels.bands, strict=True):
                values = values[~is_nodata(values, raster.nodata)]
                if values.size:
                    scale, offset = raster.scales[band - 1]
                    ends = np.array([values.min(), values.max()])
                    stored_sides.update(ends >= threshold)
                    scaled_sides.update(ends * scale + offset >= threshold * (1 - 1e-7))
            if len(scaled_sides) == 2:
                return False
    return True in stored_sides and stored_sides != scaled_sides


def _scale_for_scores(rasters: Sequence[Raster], notes: list[Note]) -> list[Raster]:
    """Keep integers as they are stored, and so exact, if that ranks them all as scaling would."""
    scales = set().union(*map(_scales_in_use, rasters))
    if scales <= {(1, 0)}:
        return [replace(raster, scales=()) if raster.scales else raster for raster in rasters]
    scale, offset = min(scales)
    if len(scales) > 1 or scale < 0 or any(raster.dtype.kind == "f" for raster in rasters):
        unscaled = ((1.0, 0.0),) * max(max(raster.bands) for raster in rasters)
        return [replace(raster, scales=raster.scales or unscaled) for raster in rasters]
    text = (
        f"has the scale {scale:g} and the offset {offset:g}. Thresholds are given as stored, "
        "before those are applied."
    )
    notes.append(Note("stored scores", text, files=tuple(raster.name for raster in rasters)))
    return [replace(raster, scales=()) for raster in rasters]


def _scales_in_use(raster: Raster) -> set[tuple[float, float]]:
    return {raster.scales[band - 1] for band in raster.bands} if raster.scales else {(1, 0)}
