"""Turning the class names in options into codes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from segeval.errors import InputError
from segeval.formats import open_features, open_rasters
from segeval.formats.array import is_labelled
from segeval.formats.gdal.settings import gdal_settings
from segeval.formats.legends.codes import Names, as_number, find_code, labels_to_codes, parse_code
from segeval.formats.legends.load import load_recoding
from segeval.formats.legends.sidecars import flag_names
from segeval.inputs.folders import is_folder, list_folder
from segeval.inputs.spec import Source, nodata_value, recorded_path
from segeval.model.legend import folded
from segeval.notes import Note
from segeval.paths import is_path, shown
from segeval.text import distinct, listing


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
    if not is_path(source.data) or open_features(source.data):
        return {}
    path = os.fspath(source.data)
    if is_folder(source.data):
        path = (folder := list_folder(source.data, source.glob)).path_of(folder.files[0])
    first, *_ = open_rasters(path)
    is_chosen = isinstance(source.band, int) and source.band in first.bands
    return dict((first.only(int(source.band or 1)) if is_chosen else first).legend([]).names)


def with_codes(source: Source, names: Names, notes: list[Note], *, is_raster: bool) -> Source:
    """The source with its recoding loaded, and codes in place of any names in its options.

    Nodata and a recoding's old classes are stored values, so the file's own names come first.
    """
    own = cache(lambda: stored_names([source] if is_raster else []))
    nodata, recoding = source.nodata, load_recoding(source.recode, names, notes)
    if isinstance(nodata, str) and nodata != "none":
        if recoding.pairs and is_raster and not own():
            raise InputError(f"Nodata applies before a recoding, so give '{nodata}' by its code.")
        nodata = parse_code(nodata, lambda: own() or names())
    if recoding.labels:
        found = {label: find_code(label, lambda: own() or names()) for label in recoding.labels}
        pairs = {code: recoding.labels[label] for label, code in found.items() if code is not None}
        if clash := [code for code, new in pairs.items() if recoding.pairs.get(code, new) != new]:
            raise InputError(f"The recoding gives class {clash[0]} two new codes.")
        recoding = replace(recoding, pairs={**pairs, **recoding.pairs})
        unknown = [f"'{label}'" for label, code in found.items() if code is None]
        if unknown and is_raster and not open_features(source.data):
            text = f"{shown(recorded_path(source))} has no class named {listing(unknown)}."
            if not (own() and pairs):
                raise InputError(f"{text} Recode it by its stored values.")
            notes.append(Note("unknown names", f"{text} That part of the recoding has no effect."))
    return replace(source, nodata=nodata, recode=None if source.recode is None else recoding)


def typed_codes(
    labels: Sequence[object], source: Source, names: Mapping[int, str], file: str
) -> list[int | None]:
    """The labels of points or polygons as codes, after the source's nodata and its recoding."""
    recoding, nodata = load_recoding(source.recode), nodata_value(source)
    known: dict[object, int | None] = {}
    for label in distinct(labels):
        if label is None or (nodata is not None and as_number(label) == nodata):
            known[label] = None
        elif folded(str(label)) in recoding.labels:
            known[label] = recoding.labels[folded(str(label))]
    others = [label for label in distinct(labels) if label not in known]
    for label, code in zip(others, labels_to_codes(others, names, file), strict=True):
        known[label] = None if code is None or code == nodata else recoding.pairs.get(code, code)
    return [known[label] for label in labels]
