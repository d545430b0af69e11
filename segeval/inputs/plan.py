"""Planning a scan from the files' headers."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import segeval
from segeval.errors import InputError
from segeval.formats.as_shown import ColourRaster
from segeval.geo.grid import Grid
from segeval.inputs.images import open_images
from segeval.inputs.layers import (
    LEGEND_BANDS,
    area_layers,
    check_colours_have_classes,
    class_layers,
    complete_legend,
    score_layers,
)
from segeval.inputs.scene import Layer, Scene, SourceImages, empty_scenes, with_layers
from segeval.inputs.spec import SCORED_ROLES, Request, Rules, recorded_path
from segeval.inputs.vectors import Vector, ZoneNames, open_vectors
from segeval.model.layout import Image, check_tile, default_tile
from segeval.model.legend import Legend
from segeval.model.provenance import Run
from segeval.notes import Note
from segeval.options import changed
from segeval.options.instances import Annotations, Ids, Resolution
from segeval.paths import is_path
from segeval.text import as_flag

MOST_GRAIN = 8192


class _OfSomeSources(Resolution, Annotations, Ids): ...


@dataclass(frozen=True)
class ScanPlan:
    """What a scan reads, and what its result is labelled with.

    Attributes:
        many: Whether the scenes are a folder or a batch, even of one.
        legend: The user's legend, filled in from the files.
        extents: The grids of each scored source's files, whether or not any scene has them.
    """

    request: Request
    scenes: Sequence[Scene]
    many: bool
    legend: Legend
    zone_names: ZoneNames
    notes: list[Note]
    has_mosaic: bool
    extents: Sequence[Sequence[Grid]]

    @property
    def declared(self) -> tuple[int, ...]:
        """The classes of the legend that the user gave, if any."""
        return self.request.rules.legend.classes

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [scene.image.grid.shape for scene in self.scenes]

    @property
    def has_volumes(self) -> bool:
        return bool(self.scenes[0].image.grid.depth)

    def refuse_volumes(self, job: str) -> None:
        if self.has_volumes:
            raise InputError(
                f"{self.scenes[0].name} is a volume, and {job} is for 2-D maps. Save the slices "
                "that you need as images, and give those."
            )

    def record(self, **settings: object) -> Run:
        """The record of this scan, with the settings that the scan itself chose."""
        request, role = self.request, "scores" if self.request.holds_scores else "predicted"
        maps = {name: recorded_path(source) for name, source in request.maps.items()}
        inputs = {"reference": request.reference and recorded_path(request.reference), role: maps}
        options = {**request.recorded, **{k: v for k, v in settings.items() if v is not None}}
        noted = {note.kind for note in self.notes}
        if self.has_mosaic:
            options["mosaic"] = True
        if LEGEND_BANDS in noted:
            options[LEGEND_BANDS] = True
        if "class files" in noted:
            options["class_files"] = True
        if "partial cover" in noted:
            options["uncovered"] = True
        if any(layer.placement.resample == "majority" for s in self.scenes for layer in s.layers):
            options.setdefault("align", "auto")
        arrays = (layer.raster for layer in self.scenes[0].layers if not is_path(layer.source.data))
        files = tuple(stamp.path for raster in arrays for stamp in raster.stamps)
        return Run(segeval.__version__, inputs, options, os.getcwd(), files)

    @property
    def images(self) -> tuple[Image, ...]:
        return tuple(scene.image for scene in self.scenes)

    def choose_tile(self, tile: int | None, grains: Sequence[int] = (1,)) -> int | None:
        """Check the user's tile, or choose one. None keeps each image as one unit."""
        grain = max(grains)
        if self.has_volumes:
            if tile is not None or grain > 1:
                flag = "--grains" if grain > 1 else "--tile, like --extents,"
                raise InputError(
                    f"{flag} has no meaning for volumes, each of which is scored whole. Leave it "
                    "out."
                )
            return None
        if grain > MOST_GRAIN and any(
            min(grain, height) * min(grain, width) > MOST_GRAIN**2 for height, width in self.shapes
        ):
            raise InputError(
                f"A grain may be up to {MOST_GRAIN:,} pixels, and not {grain:,}, because each "
                "coarse pixel is held in memory whole. Give smaller --grains."
            )
        if tile is not None:
            return check_tile(tile, self.shapes, grains)
        return None if self.many else default_tile(self.shapes[0], grains)

    def legend_for(self, classes: Sequence[int]) -> Legend:
        """The names and colours of these classes only. A class that is a colour is named by it."""
        names, colours = self.legend.names, self.legend.colours
        if self.scenes[0].layers[0].decoder.keeps_colours:
            names = colours = {code: f"#{code:06x}" for code in classes}
        return replace(
            self.legend,
            names={code: names[code] for code in classes if code in names},
            colours={code: colours[code] for code in classes if code in colours},
        )


def plan_scenes(request: Request) -> ScanPlan:
    """Check the sources against one another, and place them. Call within `gdal_settings()`."""
    notes, vectors = list(request.notes), open_vectors(request)
    by_role = {own.role: own for own in vectors.values()}
    of_rasters = request.without(vectors)
    has_frame = not (of_rasters.reference or of_rasters.maps)
    drawn = _drawn_whole(vectors, request.rules, has_frame=has_frame)
    if has_frame:
        from segeval.inputs.annotations.features import blank_frame

        of_rasters = replace(
            of_rasters, reference=blank_frame(list(vectors.values()), request.rules, notes)
        )
    opened = open_images(of_rasters, notes, [(own.role, own.features) for own in vectors.values()])
    if has_volumes := opened[0].rasters[0].grid.depth:
        from segeval.inputs.volumes import for_volumes

        if vectors:
            raise InputError(
                f"{opened[0].label} is a volume, and polygons have no meaning for a volume. Give a "
                "volume in their place."
            )
        request = for_volumes(request, notes)
    has_shapes = bool(drawn) or any(images.rasters[0].is_drawn for images in opened)
    has_sets = any(images.rasters[0].has_sets for images in opened)
    if has_volumes or has_sets or has_shapes or request.rules.spatial.of_instances:
        request = _with_background(_unless_merged(request, opened))
    rules = request.rules
    layers = {images: _layers_of(images, request, notes) for images in opened}
    if rules.joins_tiles and (restarting := _with_ids_by_tile(layers)):
        return _tile_by_tile(request, restarting)
    scored = [images for images in opened if images.role in SCORED_ROLES]
    legend = complete_legend(rules.legend, [layers[images][0] for images in scored], notes)
    lead = next((images for images in scored if images.many), scored[0])
    scenes = empty_scenes(scored[0], lead, rules, notes)

    # Polygons are laid on the grids that the rasters gave.
    placed = {}
    if drawn:
        from segeval.inputs.annotations.features import drawn_features

        placed = drawn_features(drawn, scenes, scored[0].label, legend, rules, notes)
    opened = opened[has_frame:]
    for position, vector in vectors.items():
        images = placed.get(position) or vector.burnt(
            scenes, scored[0], legend, rules.background, notes
        )
        opened.insert(position, images)
        layers[images] = _layers_of(images, request, notes)
    if drawn:
        scored = [images for images in opened if images.role in SCORED_ROLES]
        legend = complete_legend(rules.legend, [layers[images][0] for images in scored], [])
    if "reference" in by_role and 0 not in drawn and not (legend.names or rules.options["binary"]):
        legend = replace(legend, names=by_role["reference"].class_names())
    if (rules.options["multilabel"] and _has_blank_background(scored)) or has_volumes:
        legend = replace(legend, exclude_from_mean=legend.exclude_from_mean | {0})
    _refuse_idle_options(
        rules, [layers[own][0] for own in opened if own.role in SCORED_ROLES], has_frame=has_frame
    )
    layers = {images: layers[images] for images in opened}
    notes += _check_layers(layers, request)
    for images, own in layers.items():
        scenes = _with_source(scenes, images, own, rules, notes)

    if rules.options["resize"] and not any(note.kind == "resized" for note in notes):
        text = "--resize has no effect, as each map has its reference's size or is georeferenced."
        notes.append(Note("no effect", text))
    stored = [
        own[0].raster.legend([]).names for each, own in layers.items() if each.role == "zones"
    ]
    zone_names = ZoneNames(stored[0] if stored else {}, complete=False)
    if "zones" in by_role:
        zone_names = by_role["zones"].zone_names()
    many = lead.many and not scenes[0].image.files
    has_mosaic = any(each.is_mosaic for each in opened) or any(scene.later for scene in scenes)
    if len(rules.spacing) == 2:
        scenes = _with_pixel_spacing(scenes, scored, rules)
    if rules.spatial.erode:
        scenes = [replace(scene, erode=rules.spatial.erode) for scene in scenes]
    if (
        rules.spatial.options.keys() - {"multilabel"}
        and sum(bool(scene.image.grid.crs) for scene in scenes) > 1
    ):
        text = (
            "The georeferenced files are scored as separate images, and not as one mosaic, so "
            "edges and objects end at the border of each file."
        )
        notes.append(Note("images apart", text))
    extents = [[raster.grid for raster in images.rasters] for images in scored]
    return ScanPlan(request, scenes, many, legend, zone_names, notes, has_mosaic, extents)


def _drawn_whole(
    vectors: Mapping[int, Vector], rules: Rules, *, has_frame: bool
) -> dict[int, Vector]:
    """Those whose shapes may overlap. GDAL burns the rest, a reference of classes on a raster."""
    has_objects = has_frame or rules.spatial.of_instances or rules.options["multilabel"]
    roles = SCORED_ROLES if has_objects else ("predicted",)
    return {position: own for position, own in vectors.items() if own.role in roles}


def _with_ids_by_tile(layers: Mapping[SourceImages, Sequence[Layer]]) -> SourceImages | None:
    mosaics = [each for each, own in layers.items() if each.is_mosaic and own[0].decoder.holds_ids]
    if not mosaics:
        return None
    from segeval.inputs.placement.tile_ids import ids_start_again

    return next((images for images in mosaics if ids_start_again(layers[images])), None)


def _tile_by_tile(request: Request, images: SourceImages) -> ScanPlan:
    text = (
        f"The ids of {images.label} start again in each tile, so each tile is an image of its own."
    )
    try:
        plan = plan_scenes(replace(request, rules=replace(request.rules, joins_tiles=False)))
    except InputError as error:
        raise InputError(f"{text} {error}") from None
    return replace(plan, notes=[Note("ids by tile", text), *plan.notes])


def _refuse_idle_options(rules: Rules, layers: Sequence[Layer], *, has_frame: bool) -> None:
    """`layers` are those of the reference and of the maps."""
    if len(layers) < 2 or not changed(_OfSomeSources, rules.options):
        return
    from segeval.formats.annotations import qupath, run_tables

    formats = {layer.raster.format for layer in layers}
    has_annotations = any(layer.raster.is_drawn and layer.raster.format for layer in layers)
    has_masks = any(layer.decoder.holds_ids or layer.source.values for layer in layers)
    for name, is_used, what in (
        ("resolution", has_frame or formats == {qupath.TOOL}, "polygons on both sides"),
        ("run_order", run_tables.TOOL in formats, "a table of runs"),
        ("image_size", has_frame or has_annotations, "annotations that give no size"),
        ("id_divisor", has_masks, "masks of ids"),
    ):
        if not is_used and dict(rules.options)[name] is not None:
            raise InputError(
                f"{as_flag(name)} is for {what}, so it would change nothing here. Leave it out."
            )


def _unless_merged(request: Request, opened: Sequence[SourceImages]) -> Request:
    """A threshold implies --binary, but not one that applies to the mask of each class."""
    rules, has_threshold = request.rules, any(own.source.threshold is not None for own in opened)
    if has_threshold or rules.binary_is_stated or "binary" in request.recorded.get("chosen", ()):
        return request
    recorded = {name: value for name, value in request.recorded.items() if name != "binary"}
    return replace(request, rules=rules.choosing(binary=False), recorded=recorded)


def _with_background(request: Request) -> Request:
    """A legend of organs or of channels need not list the 0 that lies between them."""
    legend = request.rules.legend
    if not legend.names or 0 in legend.names or 0 in legend.ignore:
        return request
    legend = replace(legend, names={0: "background", **legend.names})
    return replace(request, rules=replace(request.rules, legend=legend))


def _has_blank_background(scored: Sequence[SourceImages]) -> bool:
    """Whether 0 is only what no mask marks. Raise if no source has masks at all."""
    if not (layered := [r for images in scored for r in images.rasters if r.has_sets]):
        raise InputError(
            "--multilabel needs a channel, a layer or a file for each class, and "
            f"{scored[0].label} has one class for each pixel. Leave it out. To score several "
            "classes together, give --union."
        )
    return all(0 in raster.blank for raster in layered)


def _with_pixel_spacing(
    scenes: Sequence[Scene], scored: Sequence[SourceImages], rules: Rules
) -> list[Scene]:
    if any(scene.image.grid.crs for scene in scenes):
        raise InputError(
            f"{scored[0].label} has a CRS, and --spacing is for images that have none. Leave it "
            "out, since the CRS gives the size of a pixel."
        )
    if "distances" not in rules.spatial.measures:
        if not any(images.rasters[0].stack for images in scored):
            raise InputError(
                "--spacing Y,X would change nothing here without --distances. Add --distances, or "
                "leave it out."
            )
        return list(scenes)  # it only says that the slices are images
    spacing = rules.spacing
    images = (s.image._replace(grid=replace(s.image.grid, spacing=spacing)) for s in scenes)
    return [replace(scene, image=image) for scene, image in zip(scenes, images, strict=True)]


def _check_layers(
    layers: Mapping[SourceImages, Sequence[Layer]], request: Request
) -> Iterator[Note]:
    scored = [own for images, own in layers.items() if images.role in SCORED_ROLES]
    rasters = (layer.raster for own in layers.values() for layer in own)
    if request.rules.options["palette"] == "colour" and not any(
        isinstance(r, ColourRaster) for r in rasters
    ):
        yield Note("no effect", "--palette colour has no effect, as no image has a palette.")
    if not request.holds_scores:
        check_colours_have_classes([own[0] for own in scored])
    if request.rules.options["channel_axis"] is not None and not any(
        map(_has_channel_axis, layers)
    ):
        yield Note("no effect", "--channel-axis has no effect, as no input is an array of scores.")


def _with_source(
    scenes: Sequence[Scene],
    images: SourceImages,
    layers: Sequence[Layer],
    rules: Rules,
    notes: list[Note],
) -> list[Scene]:
    is_paired = images.role == "predicted" and scenes[0].layers and not images.is_mosaic
    shapes = zip(images.rasters, scenes, strict=False)
    if is_paired and any(raster.grid.shape != scene.image.grid.shape for raster, scene in shapes):
        from segeval.inputs.placement.resizing import resized_layers

        layers = resized_layers(layers, scenes, rules, notes)
    holds_classes = images.role == "predicted" and layers[0].decoder.band_mode != "scores"
    holds_classes &= not layers[0].decoder.holds_ids
    align = rules.options["align"]
    if (align == "auto" and not holds_classes) or (align == "majority" and images.role == "mask"):
        align = "nearest"
    return with_layers(scenes, images, layers, align, notes)


def _layers_of(images: SourceImages, request: Request, notes: list[Note]) -> Sequence[Layer]:
    if images.role not in SCORED_ROLES:
        return area_layers(images, request.rules, notes)
    if request.holds_scores and images.role == "predicted":
        return score_layers(images, notes)
    return class_layers(images, request.rules, notes)


def _has_channel_axis(images: SourceImages) -> bool:
    return any(
        raster.format in ("", "NumPy") and len(raster.bands) > 1 for raster in images.rasters
    )
