"""What annotations leave to the other sources: which images are empty, and how large each is."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import PurePath
from typing import TypeGuard, cast

import numpy as np

from segeval.arrays import Column
from segeval.doubts import Doubt, Reading, settle
from segeval.errors import FileError, InputError
from segeval.formats.annotations import AnnotatedImage, Size
from segeval.formats.annotations.run_tables import RunShapes
from segeval.formats.base import Raster
from segeval.formats.drawn import NO_SIZE, DrawnRaster
from segeval.formats.outlines import Outlines
from segeval.geo.grid import Grid, Window
from segeval.inputs.annotations import Annotations
from segeval.inputs.files import FileList, Folder
from segeval.inputs.pairing import doubtful_notes, pair_folders, shared_files
from segeval.inputs.scene import SourceImages
from segeval.inputs.spec import SCORED_ROLES, Rules, Source
from segeval.notes import Note
from segeval.paths import is_path, shown
from segeval.text import listing, percent, plural

_FEWEST_UNLISTED, _MOST_UNLISTED = 10, 0.75
_LOOKS, _MOST_PIXELS_LOOKED_AT = 8, 2**24
_TURNED = (5, 6, 7, 8)  # the EXIF orientations that swap the sides
_ORIENTATION = 0x0112


def with_empty_images(
    folders: Sequence[Folder | None],
    sources: Sequence[Source | None],
    rules: Rules,
    notes: list[Note],
) -> list[Folder | None]:
    """The reference's and the maps' folders. Annotations get the images that only others have."""
    known = [own for own in folders if own and not _omits_empty_images(own)]
    files = [
        shown(own.data)
        for own, f in zip(sources, folders, strict=True)
        if own and not f and is_path(own.data)
    ]
    if not all(folders):
        return [_beside_a_file(own, files, n, rules, notes) for n, own in enumerate(folders)]
    if isinstance(known and known[0], FileList):
        return list(folders)
    lead = known[0] if known else _all_images(list(filter(None, folders)))
    return [
        _completed(own, lead, rules, notes, is_reference=n == 0)
        if _omits_empty_images(own)
        else own
        for n, own in enumerate(folders)
    ]


def _omits_empty_images(folder: Folder | None) -> TypeGuard[Annotations]:
    return isinstance(folder, Annotations) and not folder.content.lists_every_image


def _all_images(folders: Sequence[Folder]) -> Folder:
    lead, *others = folders
    for other in others:
        extra = pair_folders(lead, other).extra if lead.files and other.files else other.files
        if lead.files and len(extra) == len(other.files) > 0:
            continue  # no name matches, which is refused as they are paired
        lead = Folder(lead.path, (*lead.files, *extra))
    if not lead.files:
        raise InputError(f"{lead.path} has no image.")
    return lead


def _completed(
    own: Annotations, lead: Folder, rules: Rules, notes: list[Note], *, is_reference: bool
) -> Annotations:
    """Under the lead's names, which then pair as they are."""
    pairs: dict[str, str] = {}
    if own.files:
        if not (pairing := pair_folders(lead, own)).pairs:
            return own
        pairs = pairing.pairs
        notes += doubtful_notes(
            pairing._replace(pairs={b: a for a, b in pairs.items()}) if is_reference else pairing
        )
    images = {file: own.images[pairs[file]] for file in pairs}
    empty = [file for file in lead.files if file not in pairs]
    images |= {file: AnnotatedImage(f"{own.path}, image {lead.stem(file)}") for file in empty}
    images |= {file: own.images[file] for file in set(own.files) - set(pairs.values())}
    names = listing(map(lead.stem, empty))
    evidence = f"{own.path} has nothing for {plural(len(empty), 'image')}: {names}."
    if is_reference and len(empty) >= max(_FEWEST_UNLISTED, _MOST_UNLISTED * len(lead.files)):
        reading = Reading("they were never labelled", "only the predictions of the others")
        doubt = Doubt("empty images", f"{evidence} As it is, they are empty.", (reading,))
        notes += settle([doubt], as_is=rules.options["as_is"]).notes
    elif empty:
        notes.append(Note("empty images", f"{evidence} Each is scored as empty."))
    stems = {file: own.stem(theirs) for file, theirs in pairs.items()}
    files = sorted(images, key=lambda file: pairs.get(file, file))
    return replace(own, files=tuple(files), images=images, stems=stems)


def _beside_a_file(
    own: Folder | None, files: Sequence[str], position: int, rules: Rules, notes: list[Note]
) -> Folder | None:
    """One image goes with one file whatever their names. Among several, the name picks."""
    if not isinstance(own, Annotations) or len(own.files) == 1:
        return own
    if not own.files:
        return replace(own, files=("image.x",), images={"image.x": AnnotatedImage(own.path)})
    if not files:
        return own
    single = Folder(files[0], (PurePath(files[0]).name,))
    if _omits_empty_images(own):
        own = _completed(own, single, rules, notes, is_reference=False)
    pair = [own, single] if position == 0 else [single, own]
    return shared_files(pair, rules.options["allow_unpaired"], notes)[position > 0]


def with_sizes(
    opened: Sequence[SourceImages], rules: Rules, notes: list[Note]
) -> list[SourceImages]:
    """Each annotated image with its size, and with the options that say how it is drawn."""
    scored = [images for images in opened if images.role in SCORED_ROLES]
    if volumes := [
        own.label
        for own in scored
        if own.rasters[0].grid.depth or len(rules.options["spacing"] or ()) == 3
    ]:
        raise InputError(f"Annotations are of images, and {volumes[0]} is scored as a volume.")
    alike = [own for own in scored if len(own.rasters) == max(len(o.rasters) for o in scored)]
    if len(alike) < len(scored):
        return list(opened)  # which is refused, for the numbers of their images
    sized = list(
        zip(
            *(_sized(own, rules) for own in zip(*(s.rasters for s in scored), strict=True)),
            strict=True,
        )
    )
    of_source = {
        images: images.with_rasters([as_asked(r, images.role, rules) for r in own])
        for images, own in zip(scored, sized, strict=True)
    }
    read = [of_source.get(images, images) for images in opened]
    doubts = (*_frame_doubts(read), *_order_doubts(read, rules))
    notes += settle(doubts, as_is=rules.options["as_is"]).notes
    return read


def as_asked(raster: Raster, role: str, rules: Rules) -> Raster:
    if not isinstance(raster, DrawnRaster):
        return raster
    background = rules.background if role == "reference" else None
    return raster.like(
        has_sets=rules.options["multilabel"],
        keeps_objects="objects" in rules.spatial.measures,
        background=None if background == "none" else background or 0,
    )


def _sized(rasters: Sequence[Raster], rules: Rules) -> list[Raster]:
    """The rasters of one image."""
    size = rules.image_size or next(
        (r.grid.shape for r in rasters if r.grid.shape != NO_SIZE), None
    )
    drawn = [raster for raster in rasters if isinstance(raster, DrawnRaster)]
    size = size or next((_size_of_photo(own.photo) for own in drawn if own.photo), None)
    outlines = [
        own.shapes
        for own in drawn
        if isinstance(own.shapes, Outlines) and not own.shapes.are_shares
    ]
    if len(outlines) == len(rasters):  # then the frame only has to hold them all
        scale = 1 / (rules.options["resolution"] or 1)
        corners = np.vstack([np.ones((1, 4)), *(own.boxes for own in outlines)])
        height, width = np.ceil(np.multiply(size or corners[:, :1:-1].max(axis=0), scale))
        grid = Grid((int(height), int(width)))
        return [
            own.like(grid=grid, shapes=each.scaled(scale, scale))
            for own, each in zip(drawn, outlines, strict=True)
        ]
    if size is None:
        raise InputError(
            f"Nothing gives the size of {rasters[0].name}. Give --image-size HxW, as in 480x640."
        )
    return [own.like(grid=Grid(size)) if own.grid.shape == NO_SIZE else own for own in rasters]


def _size_of_photo(path: str) -> Size:
    """As a viewer shows it, since that is where it was labelled."""
    from PIL import Image

    try:
        with Image.open(path) as photo:
            return photo.size if photo.getexif().get(_ORIENTATION) in _TURNED else photo.size[::-1]
    except (OSError, Image.DecompressionBombError):
        text = f"Cannot read the size of the photo {os.path.basename(path)}. Give --image-size HxW."
        raise FileError(text) from None


def _frame_doubts(opened: Sequence[SourceImages]) -> Iterator[Doubt]:
    """Polygons of a whole slide, beside a mask of a part of it or of coarser pixels."""
    for raster in (raster for images in opened for raster in images.rasters):
        if isinstance(raster, DrawnRaster) and isinstance(own := raster.shapes, Outlines):
            (height, width), boxes = raster.grid.shape, own.boxes
            is_outside = (boxes[:, :2] >= (width, height)).any(axis=1) | (boxes[:, 2:] <= 0).any(
                axis=1
            )
            if not own.are_shares and is_outside.any():
                evidence = (
                    f"{percent(is_outside.mean())} of the polygons of {raster.name} lie outside "
                    f"its image of {raster.grid.describe_size()}."
                )
                coarser = Reading(
                    "the other side has coarser pixels",
                    "--image-size HxW of the slide, and --resize nearest",
                )
                yield Doubt("beyond the frame", evidence, (coarser,))
                return


def _order_doubts(opened: Sequence[SourceImages], rules: Rules) -> Iterator[Doubt]:
    """Runs in the wrong order give stripes or, in a square image, the mask turned over."""
    scored = [images for images in opened if images.role in SCORED_ROLES]
    for images in scored if rules.options["run_order"] is None else ():
        others = [own for own in scored if not _has_runs(own.rasters[0])]
        pairs = zip(images.rasters, (others or [images])[0].rasters, strict=True)
        usable = [
            (a, b)
            for a, b in pairs
            if _has_runs(a) and len(a.codes) and a.grid.size <= _MOST_PIXELS_LOOKED_AT
        ]
        totals = np.zeros((2, 3))
        for ours, theirs in usable[:: -(-len(usable) // _LOOKS) or 1]:
            is_comparable = (
                others and theirs.grid.shape == ours.grid.shape and len(theirs.bands) == 1
            )
            marked = _marked(theirs) if is_comparable else np.zeros(ours.grid.shape, bool)
            for order, by_columns in enumerate((True, False)):
                mask = _marked(
                    ours.like(shapes=replace(cast(RunShapes, ours.shapes), down_columns=by_columns))
                )
                edges = sum(np.count_nonzero(np.diff(mask, axis=axis)) for axis in (0, 1))
                totals[order] += edges, (mask & marked).sum(), (mask | marked).sum()
        (edges, fit), (row_edges, row_fit) = ((own[0], own[1] / max(own[2], 1)) for own in totals)
        if row_fit > max(1.5 * fit, fit + 0.15):
            seen = (
                f"along the rows they fit {others[0].label} better "
                f"(IoU {row_fit:.2f}, and not {fit:.2f})"
            )
        elif row_edges < edges / 2:
            seen = "that gives stripes, and along the rows they give compact shapes"
        else:
            continue
        readings = (
            Reading("they go along the rows", "--run-order rows"),
            Reading("they go down the columns", "--run-order columns"),
        )
        yield Doubt(
            "order of runs",
            f"The runs of {images.label} are read down the columns, but {seen}.",
            readings,
        )


def _has_runs(raster: Raster) -> TypeGuard[DrawnRaster]:
    return isinstance(raster, DrawnRaster) and isinstance(raster.shapes, RunShapes)


def _marked(raster: Raster) -> Column:
    """Where it has anything but the background. Scores count from half of their highest."""
    plain = (
        raster.like(has_sets=False, keeps_objects=False, background=0)
        if raster.is_drawn
        else raster
    )
    with closing(plain.open()) as reader:
        values = reader.read(Window(0, 0, *raster.grid.shape)).bands[0]
    return np.asarray(
        values > (np.nanmax(values) / 2 if values.dtype.kind == "f" and (values % 1).any() else 0)
    )
