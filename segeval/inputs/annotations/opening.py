"""Telling which tool wrote a file or a folder, and reading it."""

from __future__ import annotations

import os
import posixpath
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
from segeval.paths import (
    bare_name,
    may_exist,
    shown,
    split_member,
    without_suffix,
)
from segeval.text import listing

_START = 2**16  # bytes, which show what a file is
_JSON = (".json", ".geojson")
_QUPATH_FIELDS = (None, "classification", "classification.name")


def open_annotations(source: Source, options: Mapping[str, Any]) -> AnnotationSet | None:
    """None if the source is something else."""
    path, options = os.fspath(source.data), {**options, "field": source.field or options["field"]}
    if is_folder(path):
        return _of_folder(path, source.glob, options)
    name, file = shown(path), bare_name(path)
    if not may_exist(path):
        return None
    if file.endswith((".yaml", ".yml")):
        if found := _of_yolo_dataset(Path(path), source.glob):
            return found
        raise InputError(
            f"Cannot find the folder of labels for the images under 'val' in {name}. Give that "
            "folder in place of this file."
        )
    start, own = read_bytes(split_member(path)[0], _START), PurePath(name).name
    if file.endswith(_JSON):
        return _of_json(path, start, options)
    if file.endswith(".txt") and yolo.looks_like_labels(start):
        return yolo.read_yolo([(own, name, read_bytes(path))], name)
    is_workbook = file.endswith(WORKBOOK_SUFFIXES)
    if is_workbook or (file.endswith(TABLES) and has_a_heading_of_runs(start)):
        return read_run_table(path, by_columns=options["run_order"] != "rows")
    return None


def _of_json(path: str, start: bytes, options: Mapping[str, Any]) -> AnnotationSet | None:
    name = shown(path)
    if b'"Feature' in start and b'"geometry"' in start and b'"segmentation"' not in start:
        is_list = start.lstrip().startswith(b"[")  # which GDAL does not read
        if not (is_list or _is_read_as_qupath(start, options)):
            return None
        return read_qupath(
            [(PurePath(name).name, name, read_json(path, name))],
            name,
            of_instances=options["instances"],
        )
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


def _is_read_as_qupath(start: bytes, options: Mapping[str, Any]) -> bool:
    return options["field"] in _QUPATH_FIELDS and is_from_qupath(start)


def _of_folder(path: str, glob: str | None, options: Mapping[str, Any]) -> AnnotationSet | None:
    """Rasters beside annotations are taken for their photos only if that is plain."""
    folder = _picked(path, glob)
    rasters = [file for file in folder.files if file.lower().endswith(raster_suffixes())]
    return _of_documents(folder, rasters, options) or _of_labels(
        folder, rasters, is_picked=bool(glob)
    )


def _picked(path: str, glob: str | None) -> Folder:
    every = files_in(path)
    return replace(every, files=tuple(f for f in every.files if not glob or matches(f, glob)))


def _of_documents(
    folder: Folder, rasters: Sequence[str], options: Mapping[str, Any]
) -> AnnotationSet | None:
    documents = [file for file in folder.files if file.lower().endswith(_JSON)]
    stems, are_photos = set(map(without_suffix, rasters)), _are_jpegs(rasters)
    beside = [file for file in documents if without_suffix(file) in stems]
    if not (beside or (documents and are_photos)):
        return None
    first = (beside or documents)[0]
    start = read_bytes(folder.path_of(first), _START)
    if re.search(rb'"(shapes|imagePath|imageData)"', start):
        return (
            _labelme(folder, documents, rasters)
            if are_photos or _names_its_photo(folder, first, rasters)
            else None
        )
    if are_photos and (is_from_qupath(start) or first.lower().endswith(".geojson")):
        return _qupath(folder, documents, options)
    return _only_coco(folder, documents, has_photos=bool(rasters)) if are_photos else None


def _of_labels(folder: Folder, rasters: Sequence[str], *, is_picked: bool) -> AnnotationSet | None:
    def are_labels(file: str) -> bool:
        start = read_bytes(folder.path_of(file), _START)
        return yolo.looks_like_labels(start) and bool(start.strip() or not yolo.may_be_a_list(file))

    texts = (file for file in folder.files if file.lower().endswith(".txt"))
    labels = [file for file in texts if not yolo.may_be_a_list(file) or are_labels(file)]
    is_dataset = any(file.endswith("data.yaml") for file in folder.files)
    if (
        "data.yaml" in folder.files
        and os.path.isdir(folder.path)
        and (found := _of_yolo_dataset(Path(folder.path, "data.yaml"), None))
    ):
        return found
    # A photo lies beside its labels, in images/, or just above labels/.
    is_above = all(file.startswith("labels/") for file in labels) and not any(
        "/" in f for f in rasters
    )
    photos = {
        f"labels/{f}" if is_above else re.sub(r"(?<![^/])images/", "labels/", f): f for f in rasters
    }
    stems = set(map(without_suffix, photos))
    paired = [file for file in labels if without_suffix(file) in stems]
    if rasters:
        is_plain = paired and (is_dataset or _are_jpegs(rasters)) and are_labels(paired[0])
    else:
        is_plain = labels and (not is_picked or are_labels(labels[0]))
    return (
        _yolo(folder, labels, {own: folder.path_of(f) for own, f in photos.items()})
        if is_plain
        else None
    )


def _are_jpegs(rasters: Sequence[str]) -> bool:
    return all(file.lower().endswith((".jpg", ".jpeg", ".webp")) for file in rasters)


def _documents(folder: Folder, files: Sequence[str]) -> Iterator[tuple[str, str, Any]]:
    for file in files:
        name = os.path.join(folder.path, file)
        yield file, name, read_json(folder.path_of(file), name)


def _names_its_photo(folder: Folder, file: str, rasters: Sequence[str]) -> bool:
    ((*_, document),) = _documents(folder, [file])
    photo = str(document.get("imagePath", "") if is_labelme(document) else "").replace("\\", "/")
    return posixpath.join(posixpath.dirname(file), posixpath.basename(photo)) in rasters


def _labelme(folder: Folder, files: Sequence[str], photos: Sequence[str]) -> AnnotationSet:
    found = read_labelme(_documents(folder, files), folder.path)
    return found.with_photos({file: folder.path_of(file) for file in photos})


def _qupath(folder: Folder, files: Sequence[str], options: Mapping[str, Any]) -> AnnotationSet:
    for file in files:
        start = read_bytes(folder.path_of(file), _START)
        if b'"geometry"' in start and not _is_read_as_qupath(start, options):
            raise InputError(
                f"{file} in {folder.path} cannot be read as an export from QuPath, with its "
                "classes under 'classification'. Only those exports can be given as a folder of "
                "GeoJSON files. Merge other polygons into one file, and give that."
            )
    return read_qupath(_documents(folder, files), folder.path, of_instances=options["instances"])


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


def _of_yolo_dataset(settings: Path, glob: str | None) -> AnnotationSet | None:
    """Its labels for validation. They are looked for beside it, as its paths are often stale."""
    split = yolo.read_settings(settings).get("val")
    parts = [own for own in PurePath(split).parts if own != ".."] if isinstance(split, str) else []
    inner = ["labels" if part == "images" else part for part in parts]
    folders = (settings.parent.joinpath(*inner[start:]) for start in range(len(inner)))
    folder = next((own for own in folders if "labels" in own.parts and own.is_dir()), None)
    if (
        folder is None
        or (found := _of_labels(_picked(str(folder), glob), (), is_picked=False)) is None
    ):
        return None
    text = f"The labels of the validation set of {settings} are read, from {folder}."
    return replace(found, notes=[Note("split", text), *found.notes])
