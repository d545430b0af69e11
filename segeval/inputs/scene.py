"""Scenes: choosing the grids that are scored, and placing a layer of each source on them."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import PurePath
from typing import TYPE_CHECKING

from segeval.errors import InputError
from segeval.formats.base import Raster
from segeval.geo.grid import Grid, Tiling, Window, WindowIndex, footprint, no_overlap
from segeval.inputs.decoder import Decoder
from segeval.inputs.files import is_folder
from segeval.inputs.placement import Placement, place
from segeval.inputs.spec import SCORED_ROLES, Role, Rules, Source
from segeval.model.layout import Image
from segeval.notes import Note, one_of_each_kind
from segeval.options.reading import Align
from segeval.text import percent, plural

if TYPE_CHECKING:
    from segeval.inputs.placement.mosaic import Mosaic


# Tiles that cover less of their grid are scattered, and what lies between them is not read.
_LEAST_COVER = 0.1


@dataclass(frozen=True, eq=False)
class SourceImages:
    """The rasters of one source, and the name of each one's image.

    Attributes:
        label: What messages call the source.
        many: Whether it is a folder or a batch, even of one image.
        is_mosaic: Whether the rasters are the tiles of one image.
        columns: What a table of pairs says of each image.
        files: The name and the rasters of each file, if it is read from files.
    """

    source: Source
    role: Role
    label: str
    names: Sequence[str | None]
    rasters: Sequence[Raster]
    many: bool
    is_mosaic: bool = False
    columns: Sequence[tuple[tuple[str, str], ...]] = ()
    files: Sequence[tuple[str, list[Raster]]] = ()

    @property
    def is_folder(self) -> bool:
        return is_folder(self.source.data)

    def with_rasters(self, rasters: Sequence[Raster]) -> "SourceImages":
        """With others in place of its rasters, one for one or the same one for many."""
        changed = dict(zip(self.rasters, rasters, strict=False))
        files = [(name, [changed[old] for old in own]) for name, own in self.files]
        return replace(self, rasters=rasters, files=files)

    def with_files(self, files: Sequence[tuple[str, list[Raster]]]) -> "SourceImages":
        """With the images of each file made into others."""
        firsts = accumulate((len(own) for _, own in self.files), initial=0)
        of_files = (self.columns[first] for first in firsts) if self.columns else ()
        columns = [cells for (_, own), cells in zip(files, of_files, strict=False) for _ in own]
        names, rasters = named_images(files)
        many = (self.many and self.is_folder) or len(rasters) > 1
        return replace(self, names=names, rasters=rasters, many=many, columns=columns, files=files)

    def mapped(self, change: Callable[[Raster], list[Raster]]) -> "SourceImages":
        """The source with each image of its files replaced by one or more."""
        if not self.files:
            return self
        return self.with_files(
            [(name, [new for old in own for new in change(old)]) for name, own in self.files]
        )


def named_images(files: Iterable[tuple[str, list[Raster]]]) -> tuple[list[str], list[Raster]]:
    """The name and the raster of each image in these named files."""
    names, rasters = [], []
    for name, pages in files:
        rasters += pages
        names += [f"{name}/{n}" for n in range(1, len(pages) + 1)] if len(pages) > 1 else [name]
    return names, rasters


@dataclass(frozen=True, eq=False)
class Layer:
    """A raster, how it is decoded, where it came from, and how it lies on the scene's grid."""

    raster: Raster
    decoder: Decoder
    source: Source
    placement: Placement = Placement()


@dataclass(frozen=True)
class Scene:
    """Everything that is read together. The first layer, the reference if any, sets the grid.

    Attributes:
        later: The grids of later scenes of the same mosaic, which count the ground that they share.
        erode: How near to an edge of the reference a pixel is left out.
        stacked: How many images of one shape it holds, one below the other.
    """

    image: Image
    layers: tuple[Layer, ...] = ()
    later: tuple[Grid, ...] = ()
    erode: float | None = None
    stacked: int = 1

    @cached_property
    def files(self) -> WindowIndex | None:
        """Where the files lie, if it is a mosaic."""
        return WindowIndex([window for _, window in self.image.files]) if self.image.files else None

    def with_layer(self, layer: Layer) -> "Scene":
        return Scene(self.image, (*self.layers, layer), self.later, self.erode, self.stacked)

    def with_role(self, role: str) -> list[Layer]:
        return [layer for layer in self.layers if layer.decoder.role == role]

    @property
    def reference(self) -> Layer:
        return self.with_role("reference")[0]

    @property
    def predicted(self) -> list[Layer]:
        return self.with_role("predicted")

    @cached_property
    def zones(self) -> Layer | None:
        return next(iter(self.with_role("zones")), None)

    @cached_property
    def mask(self) -> Layer | None:
        return next(iter(self.with_role("mask")), None)

    @property
    def is_remote(self) -> bool:
        return any(layer.raster.is_remote for layer in self.layers)

    @property
    def name(self) -> str:
        """What messages call the raster that sets the grid."""
        return self.layers[0].raster.name

    def changed_error(self) -> InputError:
        names = " or ".join(layer.raster.name for layer in (self.reference, *self.predicted))
        return InputError(f"{names} has changed since it was counted. Score the files again.")


def empty_scenes(
    first: SourceImages, lead: SourceImages, rules: Rules, notes: list[Note]
) -> list[Scene]:
    """Scenes with no layers yet: on the grids of the `first` source, for the images of `lead`."""
    first_grid = first.rasters[0].grid
    whole = first_grid if lead is not first and first_grid.transform else None
    if lead.is_mosaic and (lead is first or whole):
        least_cover = 0 if rules.options["missing"] == "wrong" and whole else _LEAST_COVER
        return _mosaic_scenes(first, lead, whole, least_cover, notes)
    scenes = []
    for index, (name, tile) in enumerate(zip(lead.names, lead.rasters, strict=True)):
        grid = first.rasters[index % len(first.rasters)].grid
        if whole and tile.grid.transform:
            if (part := footprint(tile.grid, whole)) is None:
                raise no_overlap(tile.name, tile.grid.describe_extent(), first.label, whole)
            grid = whole.crop(part)
        columns = lead.columns[index] if lead.columns else ()
        scenes.append(Scene(Image(name, grid, columns=columns)))
    placed = [
        s.image.grid
        for s, tile in zip(scenes, lead.rasters, strict=True)
        if tile.format and (whole or tile.grid.crs) and s.image.grid.transform
    ]
    if len(placed) > 1 and (tiling := Tiling(placed)).has_overlaps():
        # Files that lie within one another are dates or views, and each is scored whole.
        are_tiles = rules.joins_tiles and len(placed) == len(scenes) and not tiling.nested()
        if are_tiles:
            apart = _scene_for_each([""] * len(placed), placed)
            scenes = [replace(s, later=own.later) for s, own in zip(scenes, apart, strict=True)]
        counted = "once, in the last of them" if are_tiles else "for each"
        text = f"Tiles in {lead.label} overlap, and pixels that they share are counted {counted}."
        notes.append(Note("overlapping tiles", text))
    if whole:
        notes += _cover_notes(scenes, first, lead)
    return scenes


def _mosaic_scenes(
    first: SourceImages,
    lead: SourceImages,
    whole: Grid | None,
    least_cover: float,
    notes: list[Note],
) -> list[Scene]:
    """One scene for all the tiles or, if they are scattered or on several grids, one for each."""
    names, grids = list(map(str, lead.names)), [tile.grid for tile in lead.rasters]
    windows: Sequence[Window | None]
    if whole:
        name, windows = first.names[0], [footprint(grid, whole) for grid in grids]
    else:
        lattice = next(Tiling(grids).lattices(range(len(grids))))
        if len(lattice.tiles) < len(grids):
            text = (
                f"The tiles in {lead.label} lie on several grids, so each is scored on its own, "
                "as an image."
            )
            notes.append(Note("several grids", text))
            return _scene_for_each(names, grids)
        name = PurePath(os.path.abspath(lead.label)).stem
        whole, windows = lattice.grid, lattice.windows

    files = tuple((file, window) for file, window in zip(names, windows, strict=True) if window)
    if not files:
        raise no_overlap(lead.rasters[0].name, grids[0].describe_extent(), first.label, whole)
    if sum(window.size for _, window in files) >= least_cover * whole.size:
        return [Scene(Image(name, whole, files))]
    if lead is first:
        return _scene_for_each(names, grids)
    scenes = _scene_for_each(
        [file for file, _ in files], [whole.crop(window) for _, window in files]
    )
    notes += _cover_notes(scenes, first, lead)
    return scenes


def _scene_for_each(names: Sequence[str], grids: Sequence[Grid]) -> list[Scene]:
    tiling = Tiling(grids)
    return [
        Scene(Image(name, grid), later=tuple(grids[n] for n in tiling.near(grid) if n > index))
        for index, (name, grid) in enumerate(zip(names, grids, strict=True))
    ]


def _cover_notes(
    scenes: Sequence[Scene], first: SourceImages, lead: SourceImages
) -> Iterator[Note]:
    if (share := sum(scene.image.grid.size for scene in scenes) / first.rasters[0].grid.size) < 1:
        text = (
            f"The tiles in {lead.label} cover {percent(share)} of {first.label}. The rest of it is "
            "not scored, and its pixels are not in any total."
        )
        yield Note("partial cover", text)


def with_layers(
    scenes: Sequence[Scene],
    images: SourceImages,
    layers: Sequence[Layer],
    align: Align,
    notes: list[Note],
) -> list[Scene]:
    """Add a source to each scene. One raster serves in all of them, and so does a mosaic."""
    mosaic = None
    if images.is_mosaic and layers[0].raster.has_sets:
        raise InputError(
            f"The tiles in {images.label} have a mask for each class, and cannot be read as one "
            "mosaic. Join them in a VRT, or give both sides the same tiles."
        )
    if images.is_mosaic:
        from segeval.inputs.placement.mosaic import Mosaic

        mosaic = Mosaic(
            images.label, [layer.raster for layer in layers], layers[0].decoder.ignored_values
        )
    elif len(layers) not in (1, len(scenes)):
        raise InputError(
            f"{images.label} has {plural(len(layers), 'image')}, and what is scored has "
            f"{len(scenes):,}. Give one image for them all, or one for each."
        )
    added = []
    for index, scene in enumerate(scenes):
        grid, layer = scene.image.grid, layers[index % len(layers)]
        name, method = (scene.name, align) if scene.layers else (images.label, "nearest")
        if mosaic:
            raster, placement = mosaic.placed(grid, name, method)
        else:
            raster, placement = layer.raster, place(layer.raster, grid, name, method)
        if mosaic or placement != layer.placement:
            layer = Layer(raster, layer.decoder, layer.source, placement)
        added.append(layer)

    if not any(layer.placement.overlaps for layer in added):
        raster, first = layers[0].raster, scenes[0]
        raise no_overlap(raster.name, raster.grid.describe_extent(), first.name, first.image.grid)
    if scenes[0].layers:
        notes += one_of_each_kind(filter(None, (layer.placement.note for layer in added)))
    if mosaic and images.role != "mask" and mosaic.tiling.has_overlaps():
        notes += [_overlap_note(images), *_hidden_tile_notes(mosaic)]
    return list(map(Scene.with_layer, scenes, added))


def _hidden_tile_notes(mosaic: "Mosaic") -> Iterator[Note]:
    if pair := mosaic.tiling.nested():
        outer, inner = (mosaic.tiles[tile].name for tile in pair)
        text = f"{outer} covers all of {inner}, so one of them may not belong in the mosaic."
        yield Note(
            "nested tiles",
            text,
            "To leave one out, choose the files with --predicted-glob or --reference-glob.",
        )


def _overlap_note(images: SourceImages) -> Note:
    text = (
        f"Tiles in {images.label} overlap. A pixel that they share counts once. Its value comes "
        "from the last file by name that has data there."
    )
    remedy = f"If a code fills the tiles' margins, pass it to --{images.role}-nodata."
    is_untagged = images.source.nodata is None and images.rasters[0].nodata is None
    may_be_padded = is_untagged and images.role in SCORED_ROLES
    return Note("overlapping tiles", text, remedy if may_be_padded else "")
