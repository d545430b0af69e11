"""The front door: loose sources and options in, scenes that are ready to scan out."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch

import numpy as np

from segeval.errors import InputError
from segeval.grid import Grid, Window
from segeval.layout import Image, Zone
from segeval.legend import Legend
from segeval.read.alignment import Align, Placement, footprint, no_overlap, place
from segeval.read.arrays import as_array
from segeval.read.coding import Coding
from segeval.read.folders import Folder
from segeval.read.layers import (
    Layer,
    check_colours_meet,
    code_scores,
    code_side,
    describe_classes,
    labels_to_codes,
    subject,
)
from segeval.read.legends import Preset, load_legend, parse_codes
from segeval.read.options import Options, Source, is_path
from segeval.read.polygons import PolygonRaster, Polygons
from segeval.read.sources import Side, find_folder, open_folders, open_single
from segeval.read.vectors import is_vector, read_features
from segeval.text import plural


@dataclass(frozen=True)
class Scene:
    """One image: everything that is read together onto one grid."""

    image: Image
    reference: Layer
    predicted: tuple[Layer, ...]
    zones: Layer | None = None

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.reference, *self.predicted, *([self.zones] if self.zones else [])


@dataclass(frozen=True)
class Inputs:
    """What a scan needs, and what its result must be labelled with.

    Attributes:
        many: Whether the scenes are a folder or a batch, even of one.
        declared: The classes of a legend that the user gave.
        zone_names: A name for each zone's code. For polygons, these are all the zones.
    """

    scenes: tuple[Scene, ...]
    many: bool
    legend: Legend
    declared: tuple[int, ...]
    zone_names: Mapping[int, Zone]
    zones_are_listed: bool
    notes: list[str]


def open_inputs(
    reference: Source, maps: Mapping[str, Source], options: Options, *, scores: bool = False
) -> Inputs:
    """Check the inputs against one another, reading headers only. Call within `gdal.reading()`."""
    notes: list[str] = []
    preset = resolve_legend(options)
    vector = is_vector(reference)
    if options.field is not None and not vector:
        raise InputError(
            "--field names the class field of polygons, and the reference is a raster."
        )
    sides = _open_sides(None if vector else reference, maps, options, preset, scores, notes)
    predicted = [
        code_scores(side.rasters, options)
        if scores
        else code_side(side.rasters, "predicted", options, preset, notes)
        for side in sides[-len(maps) :]
    ]
    labelled = [] if scores else [layers[0] for layers in predicted]
    if vector:
        legend = describe_classes(labelled, preset.legend, notes)
        references = _burn_reference(reference, sides[0], legend, options, preset, notes)
    else:
        references = code_side(sides[0].rasters, "reference", options, preset, notes)
        legend = describe_classes([references[0], *labelled], preset.legend, notes)
    if not scores:
        check_colours_meet([references[0], *labelled])
    lead = next((side for side in sides if side.many), sides[0])
    scenes = _align(lead, references, predicted, options.align, notes)
    zone_names: Mapping[int, Zone] = {}
    if options.zones is not None:
        scenes, zone_names = _add_zones(scenes, options, reference, notes)
    listed = is_vector(options.zones)
    return Inputs(
        tuple(scenes), lead.many, legend, preset.legend.classes, zone_names, listed, notes
    )


def resolve_legend(options: Options) -> Preset:
    """The legend that was given, with the ignored and excluded codes of the other options."""
    preset = Preset(Legend()) if options.legend is None else load_legend(options.legend)
    legend = preset.legend
    ignore = legend.ignore.union(parse_codes(options.ignore))
    excluded = legend.exclude_from_mean.union(parse_codes(options.exclude_from_mean))
    return replace(preset, legend=replace(legend, ignore=ignore, exclude_from_mean=excluded))


def _open_sides(
    reference: Source | None,
    maps: Mapping[str, Source],
    options: Options,
    preset: Preset,
    scores: bool,
    notes: list[str],
) -> list[Side]:
    """The reference, unless it is None, and then each map."""
    folders = [find_folder(source, options.predicted_glob, "predicted") for source in maps.values()]
    if reference is not None:
        folders.insert(0, reference_folder(reference, options, preset))
    found = [folder for folder in folders if folder]
    paired = (
        open_folders(found, allow_unpaired=options.allow_unpaired, notes=notes) if found else []
    )
    sides = []
    if reference is not None and folders.pop(0):
        sides.append(paired.pop(0))
    elif reference is not None:
        banded = options.reference_band is not None
        sides.append(open_single(reference, "the reference", banded=banded, like=None, notes=notes))
    for (name, source), folder in zip(maps.items(), folders, strict=True):
        if folder:
            sides.append(paired.pop(0))
            continue
        label = f"the {'scores' if scores else 'prediction'}" if len(maps) == 1 else f"map '{name}'"
        banded = options.predicted_band is not None
        if scores and not is_path(source):
            banded |= as_array(source, label).ndim > 2 + bool(sides and sides[0].many)
        sides.append(open_single(source, label, banded=banded, like=reference, notes=notes))
    _check_batches(sides, from_folders=bool(found))
    return sides


def reference_folder(reference: Source, options: Options, preset: Preset) -> Folder | None:
    """The reference's files. A benchmark keeps several kinds in one folder, and scores one."""
    folder = find_folder(reference, options.reference_glob, "reference")
    if (
        folder
        and preset.reference_glob
        and not (options.reference_glob or options.reference_recode)
    ):
        official = tuple(file for file in folder.files if fnmatch(file, preset.reference_glob))
        return replace(folder, files=official or folder.files)
    return folder


def _check_batches(sides: Sequence[Side], *, from_folders: bool) -> None:
    for side in sides:
        if from_folders and side.many and not os.path.isdir(side.label):
            raise InputError(
                f"A batch has no names to pair with a folder's, so {side.label} cannot be."
            )
    lead = max(sides, key=lambda side: len(side.rasters))
    for side in sides:
        if len(side.rasters) == len(lead.rasters):
            continue
        if side.many or not all(r.grid.transform for r in (*side.rasters, *lead.rasters)):
            raise InputError(
                f"{lead.label} has {plural(len(lead.rasters), 'image')} and {side.label} has "
                f"{len(side.rasters):,}. Only georeferenced tiles can be scored against one "
                "raster. "
                "If an array's first axis holds class scores, pass predicted_band='argmax'."
            )


def _align(
    lead: Side,
    references: Sequence[Layer],
    predicted: Sequence[Sequence[Layer]],
    align: Align,
    notes: list[str],
) -> list[Scene]:
    """A scene for each of the leading side's images. A lone raster serves them all."""
    scenes = []
    for index, name in enumerate(lead.names):
        reference, *maps = (side[index % len(side)] for side in (references, *predicted))
        grid = reference.raster.grid
        if len(references) < len(lead.names):  # tiles of a prediction, against one reference
            tile = lead.rasters[index]
            if (part := footprint(tile.grid, grid)) is None:
                raise no_overlap(
                    tile.name, tile.grid.describe_extent(), reference.raster.name, grid
                )
            reference, grid = replace(reference, placement=Placement(part[:2])), grid.crop(part)
        placed = tuple(
            replace(layer, placement=place(layer.raster, grid, reference.raster.name, align))
            for layer in maps
        )
        scenes.append(Scene(Image(name, grid), reference, placed))
    for position in range(len(predicted)):
        _check_placements([scene.predicted[position] for scene in scenes], scenes[0], notes)
    lone = next((s[0].raster for s in (references, *predicted) if len(s) < len(lead.names)), None)
    if lone and _any_overlap([footprint(tile.grid, lone.grid) for tile in lead.rasters]):
        notes.append(
            f"Tiles in {lead.label} overlap, and pixels that they share are counted for each."
        )
    return scenes


def _check_placements(layers: Sequence[Layer], first: Scene, notes: list[str]) -> None:
    if not any(layer.placement.overlaps for layer in layers):
        raster = layers[0].raster
        extent = raster.grid.describe_extent()
        raise no_overlap(raster.name, extent, first.reference.raster.name, first.image.grid)
    by_kind: dict[str, list[Layer]] = {}
    for layer in layers:
        if layer.placement.note:
            by_kind.setdefault(layer.placement.note.partition(":")[0], []).append(layer)
    for alike in by_kind.values():
        names = list(dict.fromkeys(layer.raster.name for layer in alike))
        notes.append(f"{subject(names)} {alike[0].placement.note}.")


def _any_overlap(footprints: Sequence[Window | None]) -> bool:
    windows = [window for window in footprints if window]
    starts = np.array([window[:2] for window in windows]).reshape(-1, 2)
    stops = starts + np.array([window.shape for window in windows]).reshape(-1, 2)
    return any(
        ((starts[:index] < stops[index]) & (stops[:index] > starts[index])).all(axis=1).any()
        for index in range(len(windows))
    )


def _burn_reference(
    source: Source, maps: Side, legend: Legend, options: Options, preset: Preset, notes: list[str]
) -> list[Layer]:
    """Reference polygons on the grids of the first map."""
    features = read_features(os.fspath(source))
    codes = labels_to_codes(features.field(options.field, "--field"), legend, features.name)
    if options.reference_nodata is not None:
        codes = [None if code == options.reference_nodata else code for code in codes]
    grids = [(raster.grid, raster.name) for raster in maps.rasters]
    rasters = _burn(Polygons.coded(features, codes), grids, notes)
    return code_side(rasters, "reference", replace(options, reference_nodata=None), preset, notes)


def _add_zones(
    scenes: list[Scene], options: Options, reference: Source, notes: list[str]
) -> tuple[list[Scene], Mapping[int, Zone]]:
    grids = [(scene.image.grid, scene.reference.raster.name) for scene in scenes]
    if is_vector(options.zones):
        features = read_features(os.fspath(options.zones))
        values = [
            int(value) if isinstance(value, float) and value.is_integer() else value
            for value in features.field(options.zone_field, "--zone-field")
        ]
        whole = all(type(value) is int for value in values if value is not None)
        labels = [value if whole or value is None else str(value) for value in values]
        code_of = {zone: code for code, zone in enumerate(sorted(set(labels) - {None}))}
        polygons = Polygons.coded(features, [code_of.get(label) for label in labels])
        layers = [Layer(raster, Coding("zones")) for raster in _burn(polygons, grids, notes)]
        names: Mapping[int, Zone] = {code: zone for zone, code in code_of.items()}
    else:
        side = open_single(options.zones, "the zones", banded=False, like=reference, notes=notes)
        if len(side.rasters) not in (1, len(scenes)):
            raise InputError(f"There are {len(side.rasters)} zone images for {len(scenes)} images.")
        coded = code_side(side.rasters, "zones", options, None, notes)
        layers = []
        for index, (grid, name) in enumerate(grids):
            layer = coded[index % len(coded)]
            layers.append(replace(layer, placement=place(layer.raster, grid, name, options.align)))
        _check_placements(layers, scenes[0], notes)
        names = side.rasters[0].legend()[0].names
    return [replace(s, zones=layer) for s, layer in zip(scenes, layers, strict=True)], names


def _burn(
    polygons: Polygons, grids: Sequence[tuple[Grid, str]], notes: list[str]
) -> list[PolygonRaster]:
    rasters = [polygons.on(grid, name) for grid, name in grids]
    if not any(len(raster.codes) for raster in rasters):
        raise no_overlap(polygons.name, polygons.describe_extent(), grids[0][1], grids[0][0])
    notes += polygons.notes
    return rasters
