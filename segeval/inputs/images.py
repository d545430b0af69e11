"""Opening each source as a list of images, in the same order for all."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from functools import cache
from itertools import compress
from pathlib import PurePath

import numpy as np

from segeval.doubts import settle
from segeval.errors import InputError
from segeval.formats import open_features, open_rasters, opening_together
from segeval.formats.array import as_array, describe_array, is_tensor, ranked, slices_in_rows
from segeval.formats.base import Raster
from segeval.formats.channels import as_channels, can_be_channels
from segeval.formats.features import Features
from segeval.formats.npy import NpyRaster
from segeval.geo.grid import Grid
from segeval.inputs.axes import are_slices, batch_doubts, with_channels_read
from segeval.inputs.files import (
    FileList,
    Folder,
    Listed,
    Unopened,
    holds_annotations,
    is_folder,
    list_folder,
)
from segeval.inputs.pairing import are_one_raster, find_mosaics, shared_files
from segeval.inputs.placement.orientation import with_orientation_checked
from segeval.inputs.scene import SourceImages, named_images
from segeval.inputs.spec import SCORED_ROLES, Request, Role, Rules, Source
from segeval.notes import Note
from segeval.paths import is_path, shown, without_suffix
from segeval.text import listing, plural

# Cellpose and Cityscapes keep these beside photos and other masks.
_MASKS_OF_IDS = {
    "reference": ("*_instanceIds.*", "*[!p]_masks.*", "*_cp_masks.*"),
    "predicted": ("*_cp_masks.*", "*_instanceIds.*", "*_masks.*"),
}


def open_images(
    request: Request, notes: list[Note], vectors: Sequence[tuple[str, Features]] = ()
) -> list[SourceImages]:
    """Open the reference, each map, the zones and the mask, as far as the request has them.

    The job's `vectors`, each with its role, may narrow a catalogue.
    """
    rules = request.rules
    wanted = [
        Unopened(source, role, label, _folder_of(source, role, rules, notes))
        for (role, source), label in zip(request.sources, _labels(request), strict=True)
    ]
    if is_annotated := any(holds_annotations(own.source.data) for own in wanted):
        from segeval.inputs.annotations.images import with_empty_images
        from segeval.inputs.annotations.sizes import with_sizes

        wanted = with_empty_images(wanted, rules, notes)

    def open_some(chosen: Mapping[int, Unopened], are_apart: bool) -> dict[int, SourceImages]:
        paths = [
            os.fspath(path)
            for source, _, _, folder in chosen.values()
            for path in (map(folder.path_of, folder.files) if folder else [source.data])
            if is_path(path)
        ]
        groups = [[own] for own in chosen.values()] if are_apart else [list(chosen.values())]
        with opening_together(paths):
            found = [images for group in groups for images in _open_each(group, request, notes)]
        return dict(zip(chosen, found, strict=True))

    if rules.joins_tiles and any(own.folder and own.folder.is_catalogue for own in wanted):
        from segeval.inputs.catalogues.touched import open_touched

        opened = open_touched(wanted, request, vectors, open_some, notes)
    else:
        opened = list(open_some(dict(enumerate(wanted)), False).values())
    opened = with_sizes(opened, rules, notes) if is_annotated else opened
    return _as_scored(with_orientation_checked(opened, rules, notes), request, notes)


def _labels(request: Request) -> list[str]:
    """What messages call each of its sources, if that is an array."""
    noun = "scores" if request.holds_scores else "prediction"
    maps = (f"the {noun}" if len(request.maps) == 1 else f"map '{name}'" for name in request.maps)
    return [next(maps) if role == "predicted" else f"the {role}" for role, _ in request.sources]


def _open_each(
    wanted: Sequence[Unopened], request: Request, notes: list[Note]
) -> list[SourceImages]:
    rules, open_file = request.rules, cache(lambda folder, file: folder.open(file))

    def grids_of(folder: Folder, file: str) -> list[Grid]:
        return [raster.grid for raster in open_file(folder, file)]

    reference = next((own.folder for own in wanted if own.role == "reference"), None)
    allow_unpaired, mosaics = rules.options["allow_unpaired"], list[Folder]()
    if rules.joins_tiles and not isinstance(reference, FileList):
        mosaics = find_mosaics(wanted, grids_of, allow_unpaired)
    apart = [own.folder for own in wanted if own.folder and own.folder not in mosaics]
    paired = shared_files(apart, allow_unpaired, notes)
    stems = _stems(paired[0]) if paired else []
    # Edges and objects go on across a seam, even between tiles that pair by name.
    may_join = rules.joins_tiles and type(reference) in (Folder, Listed) and reference in apart
    are_joined = may_join and are_one_raster(
        paired, grids_of, if_they_abut=bool(rules.spatial.options.keys() - {"multilabel"})
    )

    opened: list[SourceImages] = []
    for source, role, label, folder in wanted:
        if folder is None:
            opened.append(_open_single(source, role, label, request, opened))
            continue
        is_mosaic = are_joined or folder in mosaics
        own = folder if folder in mosaics else paired.pop(0)
        axis = _channel_axis(source, role, request)
        pages = [
            _images_of(open_file(folder, file), source, axis, rules, banded=True)
            for file in own.files
        ]
        files = list(zip(_stems(own) if is_mosaic else stems, pages, strict=True))
        described = zip(own.columns if isinstance(own, FileList) else (), pages, strict=False)
        columns = [cells for cells, rasters in described for _ in rasters]
        # One file of one image is scored by tiles, as a raster is.
        many = not folder.is_drawn or len(files) > 1 or os.path.isdir(folder.path)
        label, images = shown(folder.path), named_images(files)
        opened.append(SourceImages(source, role, label, *images, many, is_mosaic, columns, files))
    return opened


def _as_scored(
    opened: list[SourceImages], request: Request, notes: list[Note]
) -> list[SourceImages]:
    """The images once their axes are understood: as classes, as masks of classes, or as slices."""
    options = request.rules.options
    if not options["multilabel"]:
        opened = with_channels_read(opened, request, notes)
    rasters = [raster for images in opened for raster in images.rasters]
    if any(raster.segments for raster in rasters):
        from segeval.inputs.segments import with_class_codes

        opened = with_class_codes(opened, request, notes)
    if options["spacing"] or any(raster.grid.depth or raster.stack for raster in rasters):
        from segeval.inputs.volumes import as_volumes

        opened = as_volumes(opened, request)
    if options["multilabel"]:
        from segeval.inputs.segments import with_channels_as_masks

        opened = with_channels_as_masks(opened, request, notes)
    scored = [images for images in opened if images.role in SCORED_ROLES]
    notes += settle(batch_doubts(scored), as_is=options["as_is"]).notes
    _check_lengths(scored)
    if scored[0].rasters[0].grid.depth:
        from segeval.inputs.volumes import on_reference_grids

        opened = on_reference_grids(opened, request, notes)
    return opened


def _stems(folder: Folder) -> list[str]:
    return list(map(folder.stem, folder.files))


def _channel_axis(source: Source, role: Role, request: Request) -> int | None:
    """It is for the maps, and for any other source that is said to have channels."""
    options = request.rules.options
    has_channels = source.band is not None or (role == "reference" and options["multilabel"])
    return options["channel_axis"] if role == "predicted" or has_channels else None


def _open_single(
    source: Source,
    role: Role,
    label: str,
    request: Request,
    before: Sequence[SourceImages],
) -> SourceImages:
    """Open a file, a URL or an array. A DataArray is put in the order of the reference."""
    if isinstance(source.data, Raster):
        return SourceImages(source, role, source.data.name, [None], [source.data], False)
    if isinstance(folder := source.data, Folder):  # one file of one image's annotations
        files = [(folder.stem(folder.files[0]), folder.open(folder.files[0]))]
        return SourceImages(
            source, role, shown(folder.path), *named_images(files), False, files=files
        )
    if open_features(source.data):
        raise InputError(
            f"{source.data} holds features, and here a map must be a raster. Rasterise it first."
        )
    axis = _channel_axis(source, role, request)
    has_scores = request.holds_scores and role == "predicted"
    banded, is_multilabel = source.band is not None, request.rules.options["multilabel"]
    if is_path(source.data):
        path = os.fspath(source.data)
        stored = _images_of(
            open_rasters(path),
            source,
            axis,
            request.rules,
            banded=banded or has_scores or is_multilabel,
        )
        files = [(without_suffix(PurePath(shown(path)).name), stored)]
        return SourceImages(
            source, role, shown(path), *named_images(files), len(stored) > 1, files=files
        )

    is_beside_many = bool(before and before[0].many and not before[0].is_mosaic)
    is_blended = request.rules.options["resize"] == "bilinear"
    array = source.data if is_tensor(source.data) else as_array(source.data, label)
    like = request.reference.data if request.reference and role != "reference" else None
    depth, axes = 0, array.ndim
    if len(request.rules.spacing) == 3:
        array, depth = slices_in_rows(array, label, axis, like)
        is_beside_one = role == "predicted" and before and not is_beside_many
        has_classes = array.ndim == 4 or (array.ndim == 3 and (is_beside_one or axis is not None))
        axis, banded = None, banded or (has_classes and array.shape[-3] > 1) or array.ndim == 4
    if is_multilabel and role in SCORED_ROLES:
        banded |= array.ndim > 2 and axes >= _most_axes(request)
    elif role == "predicted" and (has_scores or axis is not None or is_blended):
        banded |= array.ndim > (3 if is_beside_many else 2)
    implies_argmax = banded and source.band is None and source.threshold is None
    implies_argmax &= not is_multilabel and array.ndim > 2 and array.shape[-3] > (1 if depth else 0)
    takes_argmax = (source.band == "argmax" or implies_argmax) and not (has_scores or is_blended)
    ranks = ranked(array, axis) if takes_argmax else None
    array = as_array(array if ranks is None else ranks[0], label)
    names, rasters, batch = describe_array(
        array, label, role, banded=banded, like=like, channel_axis=axis if banded else None
    )
    if ranks is not None:
        bands = tuple(range(1, ranks[1] + 1))
        rasters = [raster.like(bands=bands, is_ranked=True) for raster in rasters]
    if depth:
        grid = Grid(rasters[0].grid.shape, depth=depth)
        rasters = [raster.like(grid=grid) for raster in rasters]
        source = replace(source, band="argmax") if takes_argmax else source
    return SourceImages(source, role, label, names, rasters, batch)


def _most_axes(request: Request) -> int:
    """Among the scored arrays. One with fewer holds labels, and not a channel for each class."""
    sources = filter(None, (request.reference, *request.maps.values()))
    return max(len(np.shape(source.data)) for source in sources)


def _images_of(
    stored: list[Raster], source: Source, channel_axis: int | None, rules: Rules, *, banded: bool
) -> list[Raster]:
    """Only the options tell which axes of a NumPy file, or whether a TIFF's pages, are bands."""
    first, is_volume = stored[0], len(rules.spacing) == 3
    if is_volume and isinstance(first, NpyRaster):
        if channel_axis:
            raise InputError(
                f"As a volume, {first.name} must have any axis of classes first. Save it with the "
                "classes first, and leave out --channel-axis."
            )
        return first.volumes(banded=banded)
    if is_volume and first.channel_axis_is == "assumed" and source.band is None:
        return [plane for raster in stored for plane in raster.slices()]
    if isinstance(first, NpyRaster):
        return first.images(channel_axis, banded=banded)
    if source.band == "argmax" and can_be_channels(stored) and not is_volume:
        return [
            as_channels(stored, first.name.rpartition(" (page ")[0], "assumed").like(stack=None)
        ]
    return stored


def _folder_of(source: Source, role: Role, rules: Rules, notes: list[Note]) -> Folder | None:
    if not is_folder(source.data):
        if source.glob:
            raise InputError(
                f"--{role}-glob picks files from a folder, and was not given one. Give a folder, "
                "or leave the option out."
            )
        return None
    folder, preset = list_folder(source.data, source.glob), rules.preset
    if folder.is_drawn or folder.is_catalogue:
        return folder
    is_listed = source.glob or isinstance(folder, FileList)
    if rules.spatial.of_instances and role in SCORED_ROLES and not is_listed:
        for pattern in _MASKS_OF_IDS[role]:
            masks = tuple(file for file in folder.files if fnmatch(file, pattern))
            if 0 < len(masks) < len(folder.files):
                text = f"Of the files in {folder.path}, only those named {pattern} are read."
                notes.append(Note("masks of ids", text, f"To read others, give --{role}-glob."))
                return replace(folder, files=masks)
    # A benchmark keeps several kinds of reference in one folder, and scores one of them.
    is_picked = is_listed or source.recode
    if role == "reference" and preset.reference_glob and not is_picked:
        official = tuple(file for file in folder.files if fnmatch(file, preset.reference_glob))
        return replace(folder, files=official or folder.files)
    is_of_scans = folder.files[0].lower().endswith((".nii", ".nii.gz", ".nrrd", ".mha"))
    may_be_classes = rules.options["multilabel"] or rules.legend.names or "/" in folder.files[0]
    if (may_be_classes or is_of_scans) and role in SCORED_ROLES and rules.joins_planes:
        from segeval.inputs.segments import by_case

        return by_case(folder, rules.legend, are_masks=rules.options["multilabel"])
    return folder


def _check_lengths(opened: Sequence[SourceImages]) -> None:
    in_folders = [images.many and images.is_folder for images in opened]
    batches = [
        images
        for images, folder in zip(opened, in_folders, strict=True)
        if images.many and not folder
    ]
    if batches and any(in_folders):
        raise InputError(
            f"{batches[0].label} is a batch of images with no names, so they cannot be paired with "
            "the files of a folder. Give both sides as folders, or both as batches in the same "
            "order."
        )
    folders = [set(images.names) for images in compress(opened, in_folders) if not images.is_mosaic]
    if folders and (odd := set.union(*folders) - set.intersection(*folders)):
        raise InputError(
            "Paired files differ in their number of pages, so these images are on one side only: "
            f"{listing(sorted(map(str, odd)))}. Save both files of each pair with the same pages."
        )
    longest = max(opened, key=lambda images: len(images.rasters))
    for images in opened:
        if images.is_mosaic or len(images.rasters) == len(longest.rasters):
            continue
        if images.many or not all(r.grid.transform for r in (*images.rasters, *longest.rasters)):
            advice = f"If an array's first axis holds classes, pass {longest.role}_band='argmax'."
            if are_slices(longest.rasters):
                advice = "Each slice of a volume is an image, so both sides need as many."
            if is_path(longest.source.data) and longest.rasters[0].format != "NumPy":
                pages = (
                    "Each page of a TIFF is an image. To score only the first, write "
                    "GTIFF_DIR:1:FILE in place of the file's name."
                )
                advice = "" if is_folder(longest.source.data) else pages
            raise InputError(
                f"{longest.label} has {plural(len(longest.rasters), 'image')} and {images.label} "
                f"has {len(images.rasters):,}. Only georeferenced tiles can be scored against one "
                f"raster. {advice}"
            )
