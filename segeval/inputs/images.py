"""Opening each source as a list of images, in the same order and the same way up for all."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatch
from functools import cache
from itertools import compress
from pathlib import PurePath

import numpy as np

from segeval.arrays import Column
from segeval.doubts import Doubt, Reading, settle
from segeval.errors import InputError
from segeval.formats import open_features, open_rasters, opening_together
from segeval.formats.array import as_array, describe_array, is_tensor, ranked, slices_in_rows
from segeval.formats.as_shown import TurnedRaster
from segeval.formats.base import Raster
from segeval.formats.channels import as_channels, can_be_channels
from segeval.formats.features import Features
from segeval.formats.npy import NpyRaster
from segeval.geo.grid import Grid, Window
from segeval.inputs.axes import are_slices, batch_doubts, with_channels_read
from segeval.inputs.files import FileList, Folder, Listed, holds_annotations, is_folder, list_folder
from segeval.inputs.pairing import are_one_raster, find_mosaics, shared_files
from segeval.inputs.scene import SourceImages, named_images
from segeval.inputs.spec import SCORED_ROLES, Request, Role, Rules, Source
from segeval.notes import Note
from segeval.paths import is_path, shown, without_suffix
from segeval.text import listing, plural

_MOST_PAIRS, _MOST_PIXELS, _SAMPLE = 4, 2**25, 2**16
# Cellpose and Cityscapes keep these beside photos and other masks.
_MASKS_OF_IDS = {
    "reference": ("*_instanceIds.*", "*[!p]_masks.*", "*_cp_masks.*"),
    "predicted": ("*_cp_masks.*", "*_instanceIds.*", "*_masks.*"),
}
_CLEARLY_MORE = 0.2  # of the reference's entropy


def open_images(
    request: Request, notes: list[Note], vectors: Sequence[tuple[str, Features]] = ()
) -> list[SourceImages]:
    """Open the reference, each map, the zones and the mask, as far as the request has them.

    The job's `vectors`, each with its role, may narrow a catalogue.
    """
    noun = "scores" if request.holds_scores else "prediction"
    wanted: list[tuple[Source | None, Role, str]] = [
        (request.reference, "reference", "the reference")
    ]
    for name, own in request.maps.items():
        wanted.append(
            (own, "predicted", f"the {noun}" if len(request.maps) == 1 else f"map '{name}'")
        )
    wanted += [(request.zones, "zones", "the zones"), (request.mask, "mask", "the mask")]
    rules = request.rules
    folders = [
        _folder_of(source, role, rules, notes) if source else None for source, role, _ in wanted
    ]

    if is_annotated := any(holds_annotations(own.data) for _, own in request.sources):
        from segeval.inputs.annotations.images import with_empty_images
        from segeval.inputs.annotations.sizes import with_sizes

        scored = [source for source, *_ in wanted[:-2]]
        folders[:-2] = with_empty_images(folders[:-2], scored, rules, notes)

    def open_some(chosen: Mapping[int, Folder | None], are_apart: bool) -> dict[int, SourceImages]:
        paths = [
            os.fspath(path)
            for at, folder in chosen.items()
            for path in (map(folder.path_of, folder.files) if folder else [sources[at].data])
            if is_path(path)
        ]
        found: dict[int, SourceImages] = {}
        with opening_together(paths):
            for group in [[at] for at in chosen] if are_apart else [list(chosen)]:
                own = [(s if at in group else None, r, n) for at, (s, r, n) in enumerate(wanted)]
                in_group = [chosen[at] if at in group else None for at in range(len(wanted))]
                found |= zip(group, _open_each(own, in_group, request, notes), strict=True)
        return found

    sources = {at: source for at, (source, *_) in enumerate(wanted) if source}
    by_position = {at: folders[at] for at in sources}
    if rules.joins_tiles and any(own and own.is_catalogue for own in folders):
        from segeval.inputs.catalogues.opening import open_touched

        roles = {at: wanted[at][1] for at in sources}
        opened = open_touched(roles, by_position, request, vectors, open_some, notes)
    else:
        opened = list(open_some(by_position, False).values())
    opened = _with_orientation_checked(
        with_sizes(opened, rules, notes) if is_annotated else opened, rules, notes
    )
    return _as_scored(opened, request, notes)


def _open_each(
    wanted: Sequence[tuple[Source | None, Role, str]],
    folders: Sequence[Folder | None],
    request: Request,
    notes: list[Note],
) -> list[SourceImages]:
    rules, open_file = request.rules, cache(lambda folder, file: folder.open(file))

    def grids_of(folder: Folder, file: str) -> list[Grid]:
        return [raster.grid for raster in open_file(folder, file)]

    others = list(filter(None, folders[-2:]))
    mosaics = (
        find_mosaics(folders[:-2], others, grids_of, rules.options["allow_unpaired"])
        if rules.joins_tiles and not isinstance(folders[0], FileList)
        else []
    )
    paired = shared_files(
        [f for f in folders if f and f not in mosaics], rules.options["allow_unpaired"], notes
    )
    stems = _stems(paired[0]) if paired else []
    # Edges and objects go on across a seam, even between tiles that pair by name.
    may_join = (
        rules.joins_tiles and type(folders[0]) in (Folder, Listed) and folders[0] not in mosaics
    )
    are_joined = may_join and are_one_raster(
        paired, grids_of, if_they_abut=bool(rules.spatial.options.keys() - {"multilabel"})
    )

    opened: list[SourceImages] = []
    for (source, role, label), folder in zip(wanted, folders, strict=True):
        if source is None:
            continue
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
    return (
        request.rules.options["channel_axis"]
        if role == "predicted"
        or source.band is not None
        or (role == "reference" and request.rules.options["multilabel"])
        else None
    )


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
    if len(request.rules.options["spacing"] or ()) == 3:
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
    first, is_volume = stored[0], len(rules.options["spacing"] or ()) == 3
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


def _with_orientation_checked(
    opened: Sequence[SourceImages], rules: Rules, notes: list[Note]
) -> list[SourceImages]:
    """Stop if the sides fit better as they are stored. With `as_is` they are then scored so.

    Viewers and labelling tools turn a picture as its Orientation tag says. Many training programs
    do not, and their masks then lie as the pixels are stored.
    """
    in_files = (raster for images in opened if images.files for raster in images.rasters)
    if not any(isinstance(raster, TurnedRaster) for raster in in_files):
        return list(opened)
    lead, *maps = (images for images in opened if images.role in SCORED_ROLES)
    pairs = [
        (ours, theirs)
        for images in maps
        for ours, theirs in zip(lead.rasters, images.rasters, strict=False)
        if _orientation(ours) != _orientation(theirs)
    ]
    turned = tuple(r.name for pair in pairs for r in pair if isinstance(r, TurnedRaster))
    for pair in pairs[:_MOST_PAIRS]:
        if _fit_better_as_stored(*pair):
            tagged, other = sorted(pair, key=_orientation, reverse=True)
            evidence = (
                f"{tagged.name} has an Orientation tag that tells viewers to turn or flip it, but "
                f"it fits {other.name} better as its pixels are stored, without that turn."
            )
            reading = Reading("the tag is right", "the other mask turned in the same way")
            notes += settle(
                [Doubt("orientation", evidence, (reading,))], as_is=rules.options["as_is"]
            ).notes
            return [images.mapped(lambda raster: [_stored(raster)]) for images in opened]
    if turned:
        notes.append(
            Note(
                "orientation",
                "is turned or flipped as its Orientation tag says, as an image viewer would show "
                "it.",
                files=turned,
            )
        )
    return list(opened)


def _orientation(raster: Raster) -> int:
    return raster.orientation if isinstance(raster, TurnedRaster) else 1


def _stored(raster: Raster) -> Raster:
    return raster.stored if isinstance(raster, TurnedRaster) else raster


def _fit_better_as_stored(ours: Raster, theirs: Raster) -> bool:
    if _stored(ours).grid.shape != _stored(theirs).grid.shape:
        return False
    if ours.grid.shape != theirs.grid.shape:
        return True
    if ours.grid.size > _MOST_PIXELS:
        return False
    return _explained(_stored(ours), _stored(theirs)) > _explained(ours, theirs) + _CLEARLY_MORE


def _explained(ours: Raster, theirs: Raster) -> float:
    """The share of our entropy that their values explain, whatever the codes on either side."""
    first, second = _levels(ours), _levels(theirs)
    own = _entropy(first)
    return (own + _entropy(second) - _entropy(first * _SAMPLE + second)) / own if own else 0.0


def _levels(raster: Raster) -> Column:
    """A small number for each of some pixels, which is equal where their values are alike."""
    with closing(raster.open()) as reader:
        bands = reader.read(Window(0, 0, *raster.grid.shape)).bands
    values = bands.reshape(len(bands), -1)[:, :: 1 + raster.grid.size // _SAMPLE]
    distinct, ranks = np.unique(values, axis=1, return_inverse=True)
    return np.asarray(ranks.ravel() * min(distinct.shape[1], 32) // distinct.shape[1])


def _entropy(levels: Column) -> float:
    shares = np.unique(levels, return_counts=True)[1] / len(levels)
    return float(-(shares * np.log(shares)).sum())
