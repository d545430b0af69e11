"""Naming the images of a scan, and finding their groups."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os.path import splitext
from typing import Any

from segeval.errors import InputError
from segeval.formats import raster_suffixes
from segeval.formats.tables.records import no_header, records_under
from segeval.formats.tables.sheets import Sheet, plain, read_table
from segeval.inputs.folders import named_files
from segeval.inputs.pairing import pair_folders
from segeval.model.groups import column_named, grouped, one_for_each_image
from segeval.model.layout import Layout
from segeval.model.provenance import IN_MEMORY
from segeval.notes import Note
from segeval.paths import StrPath, is_file, is_path
from segeval.text import listing, plural


def described(layout: Layout, images: Any, group: Any, notes: list[Note]) -> Layout:
    """The layout under the keywords `images` and `group` of `segeval.count`."""
    if images is not None:
        if any(image.files for image in layout.images):
            raise InputError("images cannot rename the files of a mosaic.")
        names = one_for_each_image("images", images, len(layout.images))
        named = zip(layout.images, map(str, names), strict=True)
        layout = replace(layout, images=tuple(own._replace(name=name) for own, name in named))
    if group is None:
        return layout
    if is_path(group):
        group = os.fspath(group)
        if group != "folder" and not column_named(layout, group) and is_file(group):
            group = _from_table(group, layout.image_names, notes)
    layout = grouped(layout, group)
    bare = {name: plain(unicodedata.normalize("NFKC", name)) for name in layout.groups}
    spellings = Counter(bare.values())
    if alike := [name for name in layout.groups if spellings[bare[name]] > 1]:
        text = f"These groups are kept apart, though their names are alike: {listing(alike)}."
        notes.append(Note("alike groups", text))
    return layout


def recorded_group(group: Any) -> str | None:
    if group is None:
        return None
    return os.fspath(group) if is_path(group) else IN_MEMORY


def _from_table(table: StrPath, images: Sequence[str], notes: list[Note]) -> dict[str, str]:
    """A line names an image, or the sub-folder or the file of pages that holds several."""
    groups = read_table(table, _parse, notes)
    entries = {image: entry for image in images if (entry := _entry_for(image, groups))}
    if len(entries) < len(images):  # the table may name the photos, or the predictions
        pairing = pair_folders(
            named_files("The reference", images), named_files(str(table), groups)
        )
        if len(pairing.pairs) > len(entries):
            entries = {splitext(a)[0]: splitext(b)[0] for a, b in pairing.pairs.items()}
            if pairing.doubtful:
                image, entry = next(iter(entries.items()))
                text = f"{table} is taken to have {entry} for {image}."
                notes.append(Note("doubtful pairing", text))
    if unused := sorted(groups.keys() - entries.values()):
        text = f"{table} has {plural(len(unused), 'name')} that no image has: {listing(unused)}."
        if lacking := [image for image in images if image not in entries]:
            raise InputError(f"{text} It has no group for {listing(lacking)}.")
        notes.append(Note("unused groups", text))
    return {image: groups[entry] for image, entry in entries.items()}


def _parse(sheet: Sheet) -> dict[str, str]:
    if (records := records_under(sheet, ["image"], ["group"])) is None:
        raise no_header(sheet, "image", "group")
    groups: dict[str, str] = {}
    cells = (records.cells(records.headed(heading)) for heading in ("image", "group"))
    for row, (image, group) in enumerate(zip(*cells, strict=True)):
        if not (image and group):
            raise records.fault(row, f"it has no {'group' if image else 'image'}.")
        image = image.replace("\\", "/").rstrip("/")
        name = splitext(image)[0] if image.lower().endswith(raster_suffixes()) else image
        if groups.setdefault(name, group) != group:
            raise records.fault(row, f"{name} is in the group {groups[name]} already.")
    return groups


def _entry_for(image: str, entries: dict[str, str]) -> str:
    while image and image not in entries:
        image = image.rpartition("/")[0]
    return image
