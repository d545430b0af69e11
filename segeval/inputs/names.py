"""The names that options give to maps, images, groups and classes."""

import glob
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import PurePath
from typing import Any

from segeval.errors import InputError
from segeval.formats import open_features, raster_suffixes
from segeval.formats.array import is_labelled
from segeval.formats.gdal.access import gdal_settings
from segeval.formats.legends.codes import Names, as_number, find_code, labels_to_codes, parse_code
from segeval.formats.legends.load import load_recoding
from segeval.formats.legends.sidecars import flag_names
from segeval.formats.tables.records import no_header, records_under
from segeval.formats.tables.sheets import Sheet, plain, read_table
from segeval.inputs.files import Folder, first_raster, named_files
from segeval.inputs.pairing import pair_folders
from segeval.inputs.spec import Source, as_source, nodata_value, recorded_path
from segeval.model.layout import Layout
from segeval.model.legend import folded
from segeval.model.provenance import IN_MEMORY
from segeval.model.regrouping import column_named, grouped, one_for_each_image
from segeval.notes import Note
from segeval.paths import StrPath, is_file, is_path, is_remote, shown, without_suffix
from segeval.text import distinct, listing, plural


def name_maps(predicted: Any) -> dict[str, Any]:
    """Name each map by its key, or by the shortest end of its path that tells it apart."""
    if isinstance(predicted, Mapping) and not hasattr(predicted, "data_vars"):
        if not predicted:
            raise InputError("There is no predicted map to score. Give at least one.")
        return {str(name): source for name, source in predicted.items()}
    is_list = isinstance(predicted, list | tuple)
    sources = predicted if is_list else [predicted]
    if not (len(sources) and all(is_path(as_source(source).data) for source in sources)):
        if is_list and any(isinstance(source, Source) for source in sources):
            raise InputError("Maps that are not files have no names. Pass them in a dict.")
        return {"map": predicted}

    texts = [os.fspath(as_source(source).data) for source in sources]
    paths = [PurePath(shown(t) if is_remote(t) else os.path.abspath(shown(t))) for t in texts]

    def endings(path: PurePath) -> list[str]:
        bare = path if os.path.isdir(path) or not path.name else PurePath(without_suffix(str(path)))
        depths = range(1, len(path.parts) + 1)
        return ["/".join(form.parts[-depth:]) for form in (bare, path) for depth in depths]

    named, of_each = {}, list(map(endings, paths))
    owners = Counter(end for own in of_each for end in set(own))
    for index, own in enumerate(of_each):
        name = next((end for end in own if owners[end] == 1), None)
        if name is None:
            raise InputError(
                f"{shown(texts[index])} is given twice as a predicted map. Give it once."
            )
        named[name] = sources[index]
    return named


def find_maps(pattern: str) -> list[str]:
    """The folders and files that match a pattern, without side-cars. A URL stands for itself."""
    if is_remote(pattern) or os.path.exists(pattern):
        return [pattern]
    found = sorted(glob.glob(os.path.expanduser(pattern)))
    known = [
        p for p in found if os.path.isdir(p) or p.lower().endswith((*raster_suffixes(), ".zip"))
    ]
    return known or [path for path in found if not path.lower().endswith((".hdr", ".xml"))]


def described(layout: Layout, images: Any, group: Any, notes: list[Note]) -> Layout:
    """The layout under the keywords `images` and `group` of `segeval.count`."""
    if images is not None:
        if any(image.files for image in layout.images):
            raise InputError(
                "The keyword images cannot rename the files of a mosaic, which are scored as one "
                "image. Leave it out."
            )
        names = one_for_each_image("images", images, len(layout.images))
        named = zip(layout.images, map(str, names), strict=True)
        layout = replace(layout, images=tuple(own._replace(name=name) for own, name in named))
    if group is None:
        return layout
    if is_path(group):
        group = os.fspath(group)
        if group != "folder" and not column_named(layout, group) and is_file(group):
            group = _groups_from_table(group, layout.image_names, notes)
    layout = grouped(layout, group)
    bare = {name: plain(unicodedata.normalize("NFKC", name)) for name in layout.groups}
    spellings = Counter(bare.values())
    if alike := [name for name in layout.groups if spellings[bare[name]] > 1]:
        text = (
            f"These groups are kept apart, though their names are alike: {listing(alike)}. If they "
            "are one group, spell them the same way."
        )
        notes.append(Note("alike groups", text))
    return layout


def recorded_group(group: Any) -> str | None:
    if group is None:
        return None
    return os.fspath(group) if is_path(group) else IN_MEMORY


def _groups_from_table(table: StrPath, images: Sequence[str], notes: list[Note]) -> dict[str, str]:
    """A line names an image, or the sub-folder or the file of pages that holds several."""
    groups = read_table(table, _parse_groups, notes)
    entries = {image: entry for image in images if (entry := _entry_for(image, groups))}
    if len(entries) < len(images):  # the table may name the photos, or the predictions
        pairing = pair_folders(
            named_files("The reference", images), named_files(str(table), groups)
        )
        if len(pairing.pairs) > len(entries):
            entries = {without_suffix(a): without_suffix(b) for a, b in pairing.pairs.items()}
            if pairing.doubtful:
                image, entry = next(iter(entries.items()))
                text = (
                    f"{table} names the images differently, so they are matched by what their "
                    f"names share: {entry} is taken for {image}."
                )
                notes.append(Note("doubtful pairing", text))
    if unused := sorted(groups.keys() - entries.values()):
        text = f"{table} has {plural(len(unused), 'name')} that no image has: {listing(unused)}."
        if lacking := [image for image in images if image not in entries]:
            raise InputError(
                f"{text} It has no group for {listing(lacking)}. Correct those names, or add a "
                "line for each image."
            )
        notes.append(Note("unused groups", text))
    return {image: groups[entry] for image, entry in entries.items()}


def _parse_groups(sheet: Sheet) -> dict[str, str]:
    if (records := records_under(sheet, ["image"], ["group"])) is None:
        raise no_header(sheet, "image", "group")
    groups: dict[str, str] = {}
    cells = (records.cells(records.headed(heading)) for heading in ("image", "group"))
    for row, (image, group) in enumerate(zip(*cells, strict=True)):
        if not (image and group):
            raise records.fault(
                row, f"it has no {'group' if image else 'image'}. Fill it in, or remove the line."
            )
        image = image.replace("\\", "/").rstrip("/")
        name = without_suffix(image) if image.lower().endswith(raster_suffixes()) else image
        if groups.setdefault(name, group) != group:
            raise records.fault(
                row, f"{name} is in the group {groups[name]} already. List each image once."
            )
    return groups


def _entry_for(image: str, entries: dict[str, str]) -> str:
    while image and image not in entries:
        image = image.rpartition("/")[0]
    return image


def stored_names(sources: Iterable[Source]) -> dict[int, str]:
    """The class names that come with these rasters. The first to name a code has the say."""
    names: dict[int, str] = {}
    with gdal_settings():
        for source in sources:
            if source.threshold is None and source.band != "argmax":
                names = _names_in(source) | names
    return names


def _names_in(source: Source) -> dict[int, str]:
    if is_labelled(source.data):
        return flag_names(source.data.attrs)
    if isinstance(source.data, Folder) and not source.data.files:
        return {}
    if not is_path(source.data) or open_features(source.data, may_be_empty=True):
        return {}
    raster = first_raster(source.data, source.glob)
    if isinstance(source.band, int) and source.band in raster.bands:
        raster = raster.only(source.band)
    return dict(raster.legend([]).names)


def with_codes(source: Source, names: Names, notes: list[Note], *, is_raster: bool) -> Source:
    """The source with its recoding loaded, and codes in place of any names in its options.

    Nodata and a recoding's old classes are stored values, so the file's own names come first.
    """
    own = cache(lambda: stored_names([source] if is_raster else []))
    nodata, recoding = source.nodata, load_recoding(source.recode, names, notes)
    if isinstance(nodata, str) and nodata != "none":
        if recoding.pairs and is_raster and not own():
            raise InputError(
                f"Nodata applies before a recoding, and {shown(recorded_path(source))} does not "
                f"name its classes. Give '{nodata}' by its code in that file."
            )
        nodata = parse_code(nodata, lambda: own() or names())
    if recoding.labels:
        found = {label: find_code(label, lambda: own() or names()) for label in recoding.labels}
        pairs = {code: recoding.labels[label] for label, code in found.items() if code is not None}
        if clash := [code for code, new in pairs.items() if recoding.pairs.get(code, new) != new]:
            raise InputError(
                f"The recoding gives class {clash[0]} two new codes. Recode it only once, by its "
                "name or by its code."
            )
        recoding = replace(recoding, pairs={**pairs, **recoding.pairs})
        unknown = [f"'{label}'" for label, code in found.items() if code is None]
        if unknown and is_raster and not open_features(source.data):
            text = f"{shown(recorded_path(source))} has no class named {listing(unknown)}."
            if not (own() and pairs):
                raise InputError(f"{text} Recode it by its stored values.")
            notes.append(Note("unknown names", f"{text} That part of the recoding has no effect."))
    return replace(source, nodata=nodata, recode=None if source.recode is None else recoding)


def typed_codes(
    labels: Sequence[object],
    source: Source,
    names: Mapping[int, str],
    file: str,
    row_name: Callable[[int], str] = lambda row: f"feature {row + 1}",
) -> list[int | None]:
    """The labels of points or polygons as codes, after the source's nodata and its recoding."""

    def place_of(label: object) -> str:
        return listing((row_name(row) for row, own in enumerate(labels) if own == label), 3)

    recoding, nodata = load_recoding(source.recode), nodata_value(source)
    known: dict[object, int | None] = {}
    for label in distinct(labels):
        if label is None or (nodata is not None and as_number(label) == nodata):
            known[label] = None
        elif folded(str(label)) in recoding.labels:
            known[label] = recoding.labels[folded(str(label))]
    others = [label for label in distinct(labels) if label not in known]
    for label, code in zip(others, labels_to_codes(others, names, file, place_of), strict=True):
        known[label] = None if code is None or code == nodata else recoding.pairs.get(code, code)
    return [known[label] for label in labels]
