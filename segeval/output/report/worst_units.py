"""The worst tiles or images: reference, prediction and error side by side, over any photos."""

import io
import os
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.colors import to_rgba_array
from PIL import Image

from segeval.arrays import Column
from segeval.errors import SegevalError
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.photos import Photos
from segeval.measures.pictures import ScoredPixels, Thumbnails
from segeval.model.layout import Units
from segeval.model.markers import NO_CLASS, UNCLASSIFIED
from segeval.output.blocks import Block, Widget, aside, prose
from segeval.output.plots.subject import describe_units
from segeval.output.report.parts import data_address
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL
from segeval.output.words import named, number, phrase
from segeval.paths import without_home
from segeval.results import Result
from segeval.stats.reproducibility.analysis import WORST
from segeval.stats.reproducibility.levels import Level

_RIGHT, _WRONG, _NO_CLASS = "#dedede", "#d55e00", "#3d3d3d"
_MOST_IN_ONE_KEY, _MOST_IN_A_KEY_OF_ONE_UNIT = 20, 8
_SIDE, _SIDE_AMONG_MANY_MAPS = 512, 256
_MOST_IN_A_PALETTE = 256


def worst_units(
    level: Level,
    result: Result,
    colours: Sequence[str],
    thumbnails: Thumbnails,
    photos: Photos | None,
) -> Iterator[Block]:
    view, units = level.view, level.units
    opening, captions = _worst(level, result)
    yield opening
    if not captions:
        return
    side = _SIDE if len(view.data.maps) <= MOST_SHOWN_IN_FULL else _SIDE_AMONG_MANY_MAPS
    try:
        pictures = thumbnails.read(view.map, units, list(captions), side)
    except SegevalError as error:
        yield from map(prose, captions.values())
        # The error names files by where the scan ran, which a report does not give away.
        reason = str(error)
        for run in view.data.runs:
            if run.directory.strip(os.sep):
                reason = reason.replace(os.path.join(run.directory, ""), "")
        yield aside(f"The pictures are left out, as they need the rasters. {without_home(reason)}")
        return
    labels = dict(enumerate(zip(view.data.names, colours, strict=True)))
    labels[UNCLASSIFIED] = NO_CLASS, _NO_CLASS
    seen = _classes_in(pictures)
    has_one_key = len(seen) <= _MOST_IN_ONE_KEY
    figures = []
    for (unit, caption), picture in zip(captions.items(), pictures, strict=True):
        zoom = max(1, side // max(picture.reference.shape))  # a browser would blur a small one
        height, width = (length * zoom for length in picture.reference.shape)
        photo = photos and _photo(photos, units, unit, (height, width))
        panels = _panels(picture, colours, zoom)
        own = [] if has_one_key else _classes_in([picture])[:_MOST_IN_A_KEY_OF_ONE_UNIT]
        if photos and not photo:
            caption += ". It has no photo"
        figures.append(
            {
                "caption": caption,
                "panels": panels,
                "photo": photo,
                "size": (width, height),
                "key": [labels[k] for k in own],
            }
        )
    key = [label for k, label in labels.items() if has_one_key and k in seen]
    key += [("Right", _RIGHT), ("Wrong", _WRONG)]
    yield Widget("thumbnails", {"units": figures, "key": key})
    if not has_one_key:
        yield aside(f"Each key has the {_MOST_IN_A_KEY_OF_ONE_UNIT} largest classes at most.")
    if any((picture.reference < 0).any() for picture in pictures):
        yield aside(f"{'Uncoloured' if photos else 'Hatched'} pixels are not scored.")


def _worst(level: Level, result: Result) -> tuple[Block, dict[int, str]]:
    """A sentence on how they were chosen, and the caption of each unit by its number."""
    units, kind = level.units, describe_units(level)
    if metric := result.given_metric:
        name, lowest = named(result, metric), zip(*level.lowest(WORST, metric), strict=True)
        captions = {n: f"{units.name(n)}: {name} {number(value, 3)}" for n, value in lowest}
        said = f"These {kind} have the worst {name}." if captions else f"No {units.by} has {name}."
        return prose(said), captions
    captions = {}
    for at in level.worst(WORST):
        number_of_unit, name = level.numbers[at], "mice" if level.mixed[at] else "accuracy"
        captions[number_of_unit] = (
            f"{units.name(number_of_unit)}: {phrase(name)} {number(level.observed[name][at], 3)}, "
            f"where prevalence predicts {number(level.expected[name][at], 3)}"
        )
    if captions:
        said = f"These {kind} fall furthest below what their prevalence predicts."
        return prose(said), captions
    if len(level.numbers) < 2:
        return aside(f"Too few {kind} can be judged to say which are the worst."), {}
    return aside(f"None of the {kind} falls below what its prevalence predicts."), {}


def _classes_in(pictures: Sequence[ScoredPixels]) -> list[int]:
    """The classes on either side, with the largest first."""
    pixels = np.concatenate([side.ravel() for both in pictures for side in both])
    labels, sizes = np.unique(pixels[pixels >= UNCLASSIFIED], return_counts=True)
    return list(labels[np.argsort(-sizes, kind="stable")].tolist())


def _photo(photos: Photos, units: Units, unit: int, shape: tuple[int, int]) -> str | None:
    with gdal_settings():
        pixels = photos.read(*units.window(unit), shape)
    return None if pixels is None else _address(Image.fromarray(pixels), "jpeg")


def _panels(picture: ScoredPixels, colours: Sequence[str], zoom: int) -> dict[str, str]:
    reference, predicted = picture

    def png(index: Column, palette: Sequence[str]) -> str:
        index = np.where(reference < 0, len(palette), index % len(palette))
        shown = np.bincount(index.ravel(), minlength=len(palette) + 1) > 0
        table = (to_rgba_array([*palette, "none"]) * 255).round().astype(np.uint8)
        if shown.sum() > _MOST_IN_A_PALETTE:
            image = Image.fromarray(table[index])
        else:  # which is several times as quick to compress
            image = Image.fromarray((np.cumsum(shown) - 1).astype(np.uint8)[index])
            image.putpalette(table[shown].tobytes(), "RGBA")
        size = image.width * zoom, image.height * zoom
        return _address(image.resize(size, Image.Resampling.NEAREST), "png")

    return {
        "Reference": png(np.maximum(reference, 0), colours),
        "Prediction": png(np.maximum(predicted, -1), [*colours, _NO_CLASS]),
        "Error": png((reference != predicted).astype(np.uint8), [_RIGHT, _WRONG]),
    }


def _address(image: Image.Image, form: str) -> str:
    image.save(file := io.BytesIO(), form)
    return data_address(form, file.getvalue())
