"""Telling which tool wrote a file or a folder, and reading it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from segeval.errors import FileError, InputError
from segeval.formats import raster_suffixes
from segeval.formats.annotations import PHOTO_SUFFIXES, AnnotationSet, read_bytes, read_json, yolo
from segeval.formats.annotations.coco import is_coco, read_coco
from segeval.formats.annotations.labelme import is_labelme, read_labelme
from segeval.formats.annotations.qupath import is_from_qupath, read_qupath
from segeval.formats.annotations.run_tables import has_a_heading_of_runs, read_run_table
from segeval.formats.tables.sheets import WORKBOOK_SUFFIXES
from segeval.inputs.files import TABLES, Folder, files_in, is_folder, matches
from segeval.inputs.spec import Source
from segeval.notes import Note
from segeval.paths import is_remote, shown, split_member, without_query, without_suffix
from segeval.text import listing

_START = 2**16  # bytes, which show what a file is
_JSON = (".json", ".geojson")
_QUPATH_FIELDS = (None, "classification", "classification.name")


def open_annotations(
    source: Source, field: str | None, *, by_columns: bool
) -> AnnotationSet | None:
    """None if the source is something else. `field` is the one that polygons are to be read by."""
    path = os.fspath(source.data)
    if is_folder(path):
        return _of_folder(path, source.glob, field)
    name, file = shown(path), without_query(split_member(path)[0]).lower()
    if not (is_remote(path) or os.path.exists(split_member(path)[0])):
        return None
    if file.endswith((".yaml", ".yml")):
        return _of_yolo_dataset(Path(path), source.glob)
    start, own = read_bytes(split_member(path)[0], _START), PurePath(name).name
    if file.endswith(_JSON):
        return _of_json(path, start, field)
    if file.endswith(".txt") and yolo.looks_like_labels(start):
        return yolo.read_yolo([(own, name, read_bytes(path))], name)
    is_workbook = file.endswith(WORKBOOK_SUFFIXES)
    if is_workbook or (file.endswith(TABLES) and has_a_heading_of_runs(start)):
        return read_run_table(path, by_columns=by_columns)
    return None


def _of_json(path: str, start: bytes, field: str | None) -> AnnotationSet | None:
    name = shown(path)
    if b'"Feature' in start and b'"geometry"' in start and b'"segmentation"' not in start:
        is_list = start.lstrip().startswith(b"[")  # which GDAL does not read
        if not (is_list or (field in _QUPATH_FIELDS and is_from_qupath(start))):
            return None
        return read_qupath([(PurePath(name).name, name, read_json(path, name))], name)
    if (
        not path.lower().endswith(".json")
        or b'"FeatureCollection"' in start
        or b'"stac_version"' in start
    ):
        return None
    document = read_json(path, name)
    if is_labelme(document):
        return read_labelme([(PurePath(name).name, name, document)], name)
    return read_coco(document, name) if is_coco(document) else None


def _of_folder(path: str, glob: str | None, field: str | None) -> AnnotationSet | None:
    """Rasters beside annotations are taken for their photos only if that is plain."""
    every = files_in(path)
    picked = [file for file in every.files if matches(file, glob)] if glob else every.files
    rasters = [file for file in picked if file.lower().endswith(raster_suffixes())]
    stems, are_photos = set(map(without_suffix, rasters)), _are_jpegs(rasters)
    documents = [file for file in picked if file.lower().endswith(_JSON)]
    beside = [file for file in documents if without_suffix(file) in stems]
    labels = list(filter(yolo.is_label_file, picked))
    if beside or (documents and are_photos):
        first = (beside or documents)[0]
        start = read_bytes(every.path_of(first), _START)
        if b'"shapes"' in start and (are_photos or _names_its_photo(every, first, rasters)):
            return _labelme(every, documents, rasters)
        if are_photos and (is_from_qupath(start) or first.lower().endswith(".geojson")):
            return _qupath(every, documents, field)
        if are_photos and (found := _only_coco(every, documents, has_photos=bool(rasters))):
            return found
    paired = [file for file in labels if without_suffix(file) in stems]
    is_dataset = any(file.lower().endswith("data.yaml") for file in picked)
    if labels and (not rasters or is_dataset):
        by_label = {re.sub(r"(?<![^/])images/", "labels/", file): file for file in rasters}
        return _yolo(every, labels, {own: every.path_of(file) for own, file in by_label.items()})
    if (
        paired
        and are_photos
        and yolo.looks_like_labels(read_bytes(every.path_of(paired[0]), _START))
    ):
        return _yolo(every, labels, {file: every.path_of(file) for file in rasters})
    return None


def _are_jpegs(rasters: Sequence[str]) -> bool:
    return all(file.lower().endswith((".jpg", ".jpeg", ".webp")) for file in rasters)


def _documents(folder: Folder, files: Sequence[str]) -> Iterator[tuple[str, str, Any]]:
    for file in files:
        name = os.path.join(folder.path, file)
        yield file, name, read_json(folder.path_of(file), name)


def _names_its_photo(folder: Folder, file: str, rasters: Sequence[str]) -> bool:
    ((*_, document),) = _documents(folder, [file])
    photo = str(document.get("imagePath", "") if is_labelme(document) else "").replace("\\", "/")
    return os.path.normpath(os.path.join(os.path.dirname(file), photo)) in map(
        os.path.normpath, rasters
    )


def _labelme(folder: Folder, files: Sequence[str], photos: Sequence[str]) -> AnnotationSet:
    found = read_labelme(_documents(folder, files), folder.path)
    return found.with_photos({file: folder.path_of(file) for file in photos})


def _qupath(folder: Folder, files: Sequence[str], field: str | None) -> AnnotationSet:
    for file in files:
        start = read_bytes(folder.path_of(file), _START)
        if b'"geometry"' in start and not (is_from_qupath(start) and field in _QUPATH_FIELDS):
            raise InputError(
                f"A folder of GeoJSON files is read as QuPath's, by its classification, and {file} "
                f"in {folder.path} cannot be. Give other polygons in one file."
            )
    return read_qupath(_documents(folder, files), folder.path)


def _only_coco(folder: Folder, files: Sequence[str], *, has_photos: bool) -> AnnotationSet | None:
    """An export has one such file, alone or among its photos."""
    found: dict[str, Any] = {}
    for file in files[:8]:
        with suppress(*[FileError] * has_photos):  # then it may be any file, beside masks
            ((_, name, document),) = _documents(folder, [file])
            found |= {name: document} if document and is_coco(document) else {}
    if len(found) > 1:
        raise InputError(f"{folder.path} holds several COCO files. Name one: {listing(found)}.")
    return next((read_coco(document, name) for name, document in found.items()), None)


def _yolo(folder: Folder, files: Sequence[str], photos: Mapping[str, str]) -> AnnotationSet:
    contents = ((f, os.path.join(folder.path, f), read_bytes(folder.path_of(f))) for f in files)
    found = yolo.read_yolo(contents, folder.path)
    if not photos and (beside := yolo.photo_folder(folder.path)):
        listed = files_in(beside)
        photos = {f: listed.path_of(f) for f in listed.files if f.lower().endswith(PHOTO_SUFFIXES)}
    return found.with_photos(photos)


def _of_yolo_dataset(settings: Path, glob: str | None) -> AnnotationSet:
    """Its labels for validation. They are looked for beside it, as its paths are often stale."""
    split = yolo.read_settings(settings).get("val")
    parts = [own for own in PurePath(split).parts if own != ".."] if isinstance(split, str) else []
    inner = ["labels" if part == "images" else part for part in parts]
    folders = (settings.parent.joinpath(*inner[start:]) for start in range(len(inner)))
    folder = next((own for own in folders if "labels" in own.parts and own.is_dir()), None)
    if folder is None or (found := _of_folder(str(folder), glob, None)) is None:
        raise InputError(
            f"No folder of labels goes with the 'val' of {settings}. Give that folder."
        )
    text = f"{settings} stands for its labels for validation, in {folder}."
    return replace(found, notes=[Note("split", text), *found.notes])
