"""`segeval.count`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

import segeval
from segeval.counts import Counts, Part
from segeval.errors import InputError, check_positive, warn
from segeval.layout import Layout, check_tile, default_tile
from segeval.legend import Legend
from segeval.present.progress import progress_bar
from segeval.provenance import Run
from segeval.read import gdal
from segeval.read.alignment import Align
from segeval.read.inputs import Inputs, open_inputs
from segeval.read.legends import Codes, LegendSource, RecodeSource
from segeval.read.options import Nodata, Options, Source, source_to_json
from segeval.read.polygons import PolygonRaster
from segeval.read.sources import name_maps
from segeval.read.views import Band
from segeval.scan.crossing import name_zones
from segeval.scan.execution import Execution
from segeval.scan.labels import scan_labels
from segeval.table import UNCLASSIFIED
from segeval.text import account, listing, percent, plural


def count(
    *,
    reference: Source,
    predicted: Source,
    legend: LegendSource | None = None,
    ignore: Codes | None = None,
    exclude_from_mean: Codes | None = None,
    binary: bool = False,
    reference_nodata: Nodata | None = None,
    predicted_nodata: Nodata | None = None,
    reference_recode: RecodeSource | None = None,
    predicted_recode: RecodeSource | None = None,
    reference_band: Band | None = None,
    predicted_band: Band | None = None,
    reference_threshold: float | None = None,
    predicted_threshold: float | None = None,
    reference_glob: str | None = None,
    predicted_glob: str | None = None,
    missing: Literal["drop", "wrong"] = "drop",
    align: Align = "nearest",
    allow_unpaired: bool = False,
    field: str | None = None,
    zones: Source = None,
    zone_field: str | None = None,
    tile: int | None = None,
    grains: Iterable[int] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Counts:
    """Read each pixel once, and count reference against predicted classes.

    A pixel's value goes through these steps in order: band or colour to code, nodata, recode,
    ignore, binary, legend.

    Args:
        reference: The true classes: a path, URL, folder, polygon file, or array (NumPy, Dask,
            xarray, or a tensor). A 3-D array is a batch of images, first axis first.
        predicted: A map of any of those kinds but polygons, a list of paths, or a dict of maps.
        legend: A preset's name, a table, a side-car file, a dict of names by code, or a `Legend`.
        ignore: Codes that are no class: left out in the reference, a miss in a prediction.
        exclude_from_mean: Classes that are scored, but enter no mean over classes.
        binary: Take every code but 0 as 1.
        reference_nodata: A value in place of the file's own tag, or ``"none"`` to use no tag,
            mask or alpha. NaN is always nodata. Likewise `predicted_nodata`.
        reference_recode: New codes for old, all at once: a dict, text such as ``"1=0,5=2"``, a
            table, or a built-in name. Likewise `predicted_recode`.
        reference_band: A band from 1, or ``"argmax"`` for the position, from 0, of the highest
            band. Likewise `predicted_band`.
        reference_threshold: Values from this one up are 1, the rest 0. It implies `binary`.
            Likewise `predicted_threshold`.
        reference_glob: Use only the folder's files that match. Likewise `predicted_glob`.
        missing: Whether nodata in a prediction drops the pixel, or is a miss.
        align: How to resample a map that is on another grid, or ``"none"`` to refuse it.
        allow_unpaired: Go on, with a note, when a reference file has no prediction.
        field: The class field of reference polygons.
        zones: Polygons, a raster or an array to keep counts apart by.
        zone_field: The field that names zone polygons.
        tile: The side of a tile in pixels. By default it suits the scene, and in a folder or
            batch each image is one unit.
        grains: Sides of blocks to count by majority, such as ``[1, 2, 4]``.
        workers: The number of threads. By default one for each core.
        scheduler: The address of a Dask scheduler. An active ``Client`` is used without it.
        progress: Show a progress bar on standard error.

    Raises:
        SegevalError: If an input is unreadable or ambiguous. A file with nothing to score is an
            error; for a batch that waits for `metrics`, so that one empty batch stops no loop.
    """
    options = Options.among(locals())
    with progress_bar("Counting", shown=progress) as advance:
        execution = Execution(workers, scheduler, advance)
        counts = count_maps(reference, name_maps(predicted), options, execution, tile, grains)
    warn(counts.notes)
    return counts


def count_maps(
    reference: Source,
    maps: Mapping[str, Source],
    options: Options,
    execution: Execution,
    tile: int | None = None,
    grains: Iterable[int] | None = None,
) -> Counts:
    sides = (
        (1,) if grains is None else tuple(sorted({check_positive("A grain", g) for g in grains}))
    )
    if not sides:
        raise InputError("grains must list at least one grain.")
    with gdal.reading():
        inputs = open_inputs(reference, maps, options)
        tile = choose_tile(inputs, tile, sides)
        rows, findings = scan_labels(inputs, tile, sides, execution)
    findings.refuse_strays(options.legend)
    rows, zones = name_zones(rows, inputs)
    layout = Layout(tuple(scene.image for scene in inputs.scenes), tile, zones)
    classes = tuple(sorted({*rows.classes, *inputs.declared}))
    recorded = {"tile": tile} | ({} if sides == (1,) else {"grains": list(sides)})
    counts = Counts(
        tuple(maps),
        sides,
        classes,
        legend_for(classes, inputs),
        layout,
        (Part(rows.table, rows.classes, tuple(maps), layout),),
        _runs=(record_run(reference, "predicted", maps, options.to_json() | recorded),),
    )
    pixels = counts.pixels
    if not pixels["scored"] and not (inputs.many and inputs.scenes[0].image.name is None):
        raise nothing_to_score(pixels, inputs)
    notes = [
        *inputs.notes,
        *findings.notes(),
        *gap_notes(pixels),
        *_tag_notes(counts, inputs, options),
    ]
    return replace(counts, notes=tuple(dict.fromkeys(notes)))


def choose_tile(inputs: Inputs, tile: int | None, grains: tuple[int, ...]) -> int | None:
    shapes = [scene.image.grid.shape for scene in inputs.scenes]
    if tile is not None:
        return check_tile(tile, shapes, grains)
    return None if inputs.many else default_tile(shapes[0], grains)


def legend_for(classes: tuple[int, ...], inputs: Inputs) -> Legend:
    """The names and colours of these classes only. A class that is a colour is named by it."""
    legend, coding = inputs.legend, inputs.scenes[0].reference.coding
    names, colours = legend.names, legend.colours
    if coding.view == "colour" and not (coding.palette or coding.binary or coding.recoding.pairs):
        names = colours = {code: f"#{code:06x}" for code in classes}
    return replace(
        legend,
        names={code: names[code] for code in classes if code in names},
        colours={code: colours[code] for code in classes if code in colours},
    )


def record_run(
    reference: Source, role: str, maps: Mapping[str, Source], options: dict[str, object]
) -> Run:
    sources = {name: source_to_json(source) for name, source in maps.items()}
    inputs = {"reference": source_to_json(reference), role: sources}
    return Run(
        segeval.__version__,
        inputs,
        {k: v for k, v in options.items() if v is not None},
        os.getcwd(),
    )


def nothing_to_score(pixels: Mapping[str, int], inputs: Inputs) -> InputError:
    scene = inputs.scenes[0]
    names = listing(layer.raster.name for layer in scene.predicted)
    return InputError(
        f"Nothing is left to score in {names} against {scene.reference.raster.name}. "
        f"{account(pixels)} Check --ignore, --reference-nodata and --predicted-nodata."
    )


def gap_notes(pixels: Mapping[str, int], *, scores: bool = False) -> list[str]:
    """Notes on labelled pixels that go unscored for want of a prediction."""
    labelled = pixels["scored"] + pixels["outside"] + pixels["predicted_nodata"]
    remedy = "" if scores else " --missing wrong counts them as misses."
    gaps = {
        "outside": "lie outside the prediction, and are left out.",
        "predicted_nodata": f"are nodata in the prediction, and are left out.{remedy}",
    }
    return [
        f"{plural(pixels[reason], 'labelled pixel')} ({percent(pixels[reason] / labelled)}) {text}"
        for reason, text in gaps.items()
        if pixels[reason] > 0.01 * labelled
    ]


def _tag_notes(counts: Counts, inputs: Inputs, options: Options) -> list[str]:
    """A nodata tag looks like a class if another side has it, or it is half of a 0/1 mask."""
    rows, scene, notes = counts._rows(), inputs.scenes[0], []
    for layer in (scene.reference, *scene.predicted):
        role, tag = layer.coding.role, layer.raster.nodata
        if (
            tag is None
            or options.side(role).nodata is not None
            or isinstance(layer.raster, PolygonRaster)
        ):
            continue
        dropped = counts.pixels["reference_nodata"]
        if role == "predicted":
            dropped = counts.pixels["predicted_nodata"] + int(
                rows["count"][rows["predicted"] == UNCLASSIFIED].sum()
            )
        own = {counts.classes[label] for label in np.unique(rows.keys[role]) if label >= 0}
        is_class = tag in counts.classes and tag not in layer.coding.recoding.pairs.values()
        if dropped and (is_class or (len(own) == 1 and {tag, *own} in ({0, 1}, {0, 255}))):
            notes.append(
                f"{layer.raster.name} tags {tag:g} as nodata, but {tag:g} looks like a class. "
                f"If it is one, pass --{role}-nodata none."
            )
    return notes
