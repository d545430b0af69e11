"""Classes that each have a mask: Slicer's segments, a file for each class, or channels.

Segments and files go by their names, which get the same codes in every source.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from posixpath import basename, dirname

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats import open_rasters
from segeval.formats.base import Raster, Segment
from segeval.formats.channels import as_channels, can_be_channels, rule_out_labels
from segeval.formats.layered import LayeredRaster, Masks
from segeval.geo.voxels import MOST_VOXELS
from segeval.inputs.files import Folder, holds_annotations, is_folder, list_folder, named_files
from segeval.inputs.scene import SourceImages
from segeval.inputs.spec import SCORED_ROLES, Request, Rules, Source, nodata_value
from segeval.model.legend import Legend, folded
from segeval.notes import Note
from segeval.paths import is_path, without_suffix
from segeval.text import listing

_OF_CLASSES = "segmentations"  # the folder that TotalSegmentator's data has beside each scan
_WORD = re.compile(r"\D{4,}")
_MOST_PROBED = 6


@dataclass(frozen=True, eq=False)
class CaseFolders(Folder):
    """A folder for each case, with a file for each class. Each of `files` stands for a case."""

    members: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def open(self, file: str) -> list[Raster]:
        masks = [self._mask(member) for member in self.members[file]]
        names = (without_suffix(basename(member)) for member in self.members[file])
        segments = tuple(Segment(name, band) for band, name in enumerate(names, 1))
        return [
            _layered(masks[0], [Masks(own, [0]) for own in masks], Legend()).like(
                name=dirname(masks[0].name),
                segments=segments,
                stamps=tuple(stamp for own in masks for stamp in own.stamps),
            )
        ]

    def _mask(self, member: str) -> Raster:
        first, *others = Folder.open(self, member)
        if others:
            from segeval.formats.volumes.assembled import stacked_slices

            first = stacked_slices([first, *others], self.path_of(member))
        if len(first.bands) > 1 and first.colour_interpretation != "rgb":
            raise InputError(
                f"{first.name} is read as the mask of one class, but has several bands. Save it "
                "with one band."
            )
        return first.only(first.bands[0])


def by_case(folder: Folder, legend: Legend, *, are_masks: bool) -> Folder:
    """The folder as cases, if its files are masks of classes, as `are_masks` may say."""
    if type(folder) is not Folder:
        return folder
    within = [file for file in folder.files if basename(dirname(file)) == _OF_CLASSES]
    members: dict[str, list[str]] = {}
    for file in within or folder.files:
        members.setdefault(dirname(file), []).append(file)
    if not _are_classes(folder, members, legend, are_masks=are_masks):
        return folder
    names = (case.removesuffix(_OF_CLASSES).rstrip("/") or "case" for case in members)
    cases = dict(zip(named_files("", names).files, members.values(), strict=True))
    return CaseFolders(folder.path, tuple(cases), folder.inner, folder.key, cases)


def _are_classes(
    folder: Folder, members: Mapping[str, Sequence[str]], legend: Legend, *, are_masks: bool
) -> bool:
    """Whether the files are named as classes are, and the first of them are masks of one each."""
    stems = Counter(without_suffix(basename(file)) for own in members.values() for file in own)
    names = {folded(name) for name in legend.names.values() if not name.isdigit()}
    known = sum(folded(stem) in names for stem in stems)
    # The frames of a video, or the scans of a study, differ only in their numbers.
    is_series = 2 * len({re.sub(r"\d+", "", stem) for stem in stems}) <= len(stems)
    if len(members) > 1:
        are_named = 2 * max(stems.values()) > len(members)
    else:
        are_named = not is_series and 2 * sum(bool(_WORD.fullmatch(s)) for s in stems) > len(stems)
    fullest = max(members.values(), key=len)
    if not (known or (are_named and len(fullest) > 1 and not names)):
        return False
    first = folder.open(fullest[0])[0]
    is_volume, is_stated = first.grid.depth or first.stack, known or are_masks
    is_unlikely = first.grid.crs or (not is_volume and (is_series or len(members) == 1))
    if first.segments or (is_unlikely and not is_stated):
        return False
    if (masks := _probed(folder, fullest)) is None:
        return False
    # Views or dates of one thing overlap, and classes seldom do.
    is_plain = is_volume and len(members) > 1 and not is_series
    return bool(is_stated or is_plain or len(masks) < 2 or not (masks[0] & masks[1]).any())


def _probed(folder: Folder, files: Sequence[str]) -> list[Column] | None:
    """The first two masks that are not empty, or None if the files hold anything but masks."""
    masks: list[Column] = []
    for file in files[:_MOST_PROBED]:
        first, *others = pages = folder.open(file)
        is_plain = len(first.bands) == 1 or first.colour_interpretation == "rgb"
        if not is_plain or (others and not first.stack) or first.grid.size > MOST_VOXELS:
            return None
        values = np.concatenate([page.read_once().bands[0] for page in pages])
        is_marked = values != 0
        has_labels = np.count_nonzero(values == values.max()) < np.count_nonzero(is_marked)
        # Fractions are one class's scores.
        if has_labels and not rule_out_labels(values[is_marked]):
            return None
        if masks and masks[0].shape != is_marked.shape:
            return None
        masks += [values > values.max() / 2] if is_marked.any() else []
        if len(masks) == 2:
            break
    return masks


def segment_names(sources: Sequence[Source], *, are_masks: bool) -> dict[int, str]:
    """The names by their codes, as a scan of these sources with no legend would have them."""
    rasters = []
    for source in filter(lambda own: is_path(own.data), sources):
        if holds_annotations(source.data):
            continue
        if not is_folder(source.data):
            rasters += open_rasters(str(source.data)) if str(source.data).endswith("nrrd") else []
            continue
        folder = by_case(list_folder(source.data, source.glob), Legend(), are_masks=are_masks)
        if isinstance(folder, CaseFolders) or folder.files[0].endswith("nrrd"):
            rasters += [raster for file in folder.files for raster in folder.open(file)]
    return dict(_own_legend([own for raster in rasters for own in raster.segments])[0].names)


def _own_legend(segments: Iterable[Segment]) -> tuple[Legend, bool]:
    """The values are the codes if each has one name throughout, and then this says so."""
    segments = list(segments)
    first = {folded(own.name): own for own in reversed(segments)}
    pairs = {(folded(own.name), own.value) for own in segments}
    values = {value for _, value in pairs} - {None, 0}
    by_value = len(pairs) == len(first) == len(values)
    coded = {
        own.value if by_value and own.value else number: own
        for number, (_, own) in enumerate(sorted(first.items()), 1)
    }
    names = {0: "background"} | {code: own.name for code, own in coded.items()} if coded else {}
    return Legend(names, {code: own.colour for code, own in coded.items() if own.colour}), by_value


def with_class_codes(
    opened: Sequence[SourceImages], request: Request, notes: list[Note]
) -> list[SourceImages]:
    """Each source whose classes go by name, as one whose classes have codes."""
    scored = [images for images in opened if images.role in SCORED_ROLES]
    named = {each: [own for r in each.rasters for own in r.segments] for each in scored}
    named = {each: own for each, own in named.items() if own and each.source.band is None}
    if not named:
        return list(opened)
    legend, by_value = _own_legend(own for segments in named.values() for own in segments)
    given, first = request.rules.legend, next(iter(named))
    plain = [
        r.name for each in scored for r in each.rasters if not r.segments and r.format != "NRRD"
    ]
    if given.names:
        legend = replace(given, colours=_colours_by_name(legend, given))
    elif plain and not by_value:
        raise InputError(
            f"The classes of {first.label} have only names, and those of {plain[0]} have only "
            "codes. Give a --legend with the code of each name."
        )
    codes = {folded(name): code for code, name in legend.names.items()}
    for images, segments in named.items():
        if unknown := sorted({own.name for own in segments if folded(own.name) not in codes}):
            lacking = f"{images.label} has classes that the legend lacks"
            if not any(folded(own.name) in codes for own in segments):
                raise InputError(
                    f"{lacking}, and none that it lists: {listing(unknown)}. Give a --legend that "
                    "has these names."
                )
            text = f"{lacking}, which are taken as background: {listing(unknown, 12)}."
            notes.append(Note("classes not in the legend", text))
        _check_shared_names(first, named[first], images, segments)
        if isinstance(images.rasters[0], LayeredRaster):
            text = "has a file for each class, which are read together as one case."
            notes.append(Note("class files", text, files=(images.rasters[0].name,)))
    return [
        _with_masks(each, [_coded(r, codes, legend, request, notes) for r in each.rasters], request)
        if each in named
        else each
        for each in opened
    ]


def _colours_by_name(stored: Legend, given: Legend) -> dict[int, str]:
    by_name = {folded(stored.name(code)): colour for code, colour in stored.colours.items()}
    return {c: by_name[folded(name)] for c, name in given.names.items() if folded(name) in by_name}


def _check_shared_names(
    first: SourceImages, ours: Sequence[Segment], other: SourceImages, theirs: Sequence[Segment]
) -> None:
    names = [sorted({own.name for own in side}) for side in (ours, theirs)]
    if set(map(folded, names[0])).isdisjoint(map(folded, names[1])):
        raise InputError(
            f"Classes are matched by name, and {first.label} ({listing(names[0], 3)}) shares none "
            f"with {other.label} ({listing(names[1], 3)}). Give them the same names."
        )


def _coded(
    raster: Raster, codes: Mapping[str, int], legend: Legend, request: Request, notes: list[Note]
) -> Raster:
    if isinstance(raster, LayeredRaster):
        parts = [
            Masks(_beside(part.raster, raster, request.rules, notes), [codes[folded(own.name)]])
            for part, own in zip(raster.parts, raster.segments, strict=True)
            if folded(own.name) in codes
        ]
        return raster.like(parts=parts, classes=legend)
    if not raster.segments:  # an empty segmentation
        return raster
    by_band: list[int | dict[int, int]] = []
    for band in raster.bands:
        own = {s.value: codes.get(folded(s.name), 0) for s in raster.segments if s.band == band}
        by_band.append(
            own[None] if None in own else {v: c for v, c in own.items() if v is not None}
        )
    return _layered(raster, [Masks(raster, by_band)], legend)


def _beside(mask: Raster, case: Raster, rules: Rules, notes: list[Note]) -> Raster:
    if mask.grid.depth and case.grid.depth:
        from segeval.inputs.volumes import onto

        return onto(mask, case, rules.choosing(missing=None), notes)
    if mask.grid != case.grid:
        raise InputError(
            f"{mask.name} is {mask.grid.describe_size()}, and the first mask beside it is "
            f"{case.grid.describe_size()}. Save all the masks of a case on one grid."
        )
    return mask


def _layered(like: Raster, parts: Sequence[Masks], classes: Legend) -> LayeredRaster:
    kept = ("name", "format", "grid", "stamps", "block", "sequential", "space", "stack", "segments")
    facts = {name: getattr(like, name) for name in (*kept, "in_memory", "dask_array")}
    return LayeredRaster(
        dtype=np.dtype(np.uint8), parts=parts, classes=classes, has_sets=True, **facts
    )


def _with_masks(images: SourceImages, rasters: Sequence[Raster], request: Request) -> SourceImages:
    """A threshold and nodata then apply to each mask, and not to the band that they become."""
    source, legend, no_label = images.source, request.rules.legend, nodata_value(images.source)
    # An ignored class has a mask of its own, and 1 is what masks are marked with.
    void = legend.ignore - {1} - set(request.rules.preset.legend.classes)
    rules = {"threshold": source.threshold, "void": void, "no_label": no_label}
    masks = [own.like(**rules) if isinstance(own, LayeredRaster) else own for own in rasters]
    source = replace(source, threshold=None, nodata=source.nodata if no_label is None else None)
    return replace(images.with_rasters(masks), source=source)


def with_channels_as_masks(
    opened: Sequence[SourceImages], request: Request, notes: list[Note]
) -> list[SourceImages]:
    """Under --multilabel, each band or page of a file that was not picked is a class."""
    legend, read = request.rules.legend, []
    for images in opened:
        if images.role not in SCORED_ROLES or images.source.band is not None:
            read.append(images)
            continue
        images = _with_pages_as_channels(images)
        first = images.rasters[0]
        holds_colours = first.colour_interpretation == "rgb" and legend.colours
        if len(first.bands) > 1 and not (first.segments or holds_colours):
            images = _with_masks(
                images, _of_channels(images, request.rules.preset.legend, notes), request
            )
        read.append(images)
    return read


def _with_pages_as_channels(images: SourceImages) -> SourceImages:
    if not images.files or not all(
        can_be_channels(pages) and not pages[0].grid.depth for _, pages in images.files
    ):
        return images
    files: list[tuple[str, list[Raster]]] = [
        (name, [as_channels(pages, pages[0].name.rpartition(" (")[0], "stated")])
        for name, pages in images.files
    ]
    return images.with_files(files)


def _of_channels(images: SourceImages, legend: Legend, notes: list[Note]) -> list[Raster]:
    rasters = [
        own.like(bands=(*own.bands, own.alpha), alpha=None) if own.alpha_may_be_data else own
        for own in images.rasters
    ]
    channels = len(rasters[0].bands)
    if odd := [own for own in rasters if len(own.bands) != channels]:
        raise InputError(
            f"{rasters[0].name} has {channels} channels and {odd[0].name} has {len(odd[0].bands)}. "
            "Save every file with a channel for each class, even where that is empty."
        )
    if legend.unions:
        raise InputError(
            f"The channels of {images.label} may stand for the legend's classes, or for its unions "
            "of classes, which nnU-Net calls regions. Give a legend with just a class for each "
            "channel, or the label maps without --multilabel."
        )
    codes = legend.classes or range(1, channels + 1)
    if len(codes) == channels + 1 and codes[0] == 0:
        codes = codes[1:]
    if len(codes) != channels:
        raise InputError(
            f"{images.label} has {channels} channels, and the legend has {len(codes)} classes. "
            "It needs one for each channel, and may have 0 for the background besides."
        )
    text = f"The channels of {images.label} are the classes {listing(codes, 12)}, in order."
    notes.append(Note("channels as classes", text))
    blank = frozenset([0]).difference(codes)
    return [_layered(own, [Masks(own, codes)], Legend()).like(blank=blank) for own in rasters]
