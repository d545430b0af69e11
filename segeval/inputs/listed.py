"""The sources that a table of pairs stands for."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from segeval.errors import FileError, InputError
from segeval.formats.tables.pairs import Pairs, read_pairs
from segeval.inputs.folders import FileList
from segeval.inputs.spec import Source, as_source
from segeval.model.layout import told_apart
from segeval.notes import Note
from segeval.paths import StrPath, is_path, is_remote, shown, split_member
from segeval.text import distinct, listing, plural


def listed_sources(
    table: StrPath, reference: Any, predicted: Any, allow_unpaired: bool, notes: list[Note]
) -> tuple[FileList, dict[str, Source]]:
    """The reference and the maps. `predicted` may pick maps by name, and give them options."""
    if not is_path(table):
        raise InputError(f"pairs takes a table's file, not a {type(table).__name__}.")
    if reference is not None:
        raise InputError("--pairs lists the reference's files, so it takes no --reference.")
    pairs = read_pairs(table, notes)
    maps = _chosen_maps(pairs, predicted)
    columns = [pairs.reference, *(pairs.maps[name] for name in maps)]
    rows = _complete_rows(pairs, columns, allow_unpaired, notes)

    def listed(paths: Sequence[str]) -> FileList:
        kept = [paths[row] for row in rows]
        names = _short_names(kept)
        return FileList(os.fspath(table), names, paths=dict(zip(names, kept, strict=True)))

    described = (tuple((name, own[row]) for name, own in pairs.columns.items()) for row in rows)
    maps = {name: replace(own, data=listed(pairs.maps[name])) for name, own in maps.items()}
    return replace(listed(pairs.reference), columns=tuple(described)), maps


def _chosen_maps(pairs: Pairs, predicted: Any) -> dict[str, Source]:
    given = predicted if isinstance(predicted, list | tuple) else [predicted]
    sources = list(map(as_source, pairs.maps if predicted is None else given))
    for source in sources:
        if not (isinstance(source.data, str) and source.data in pairs.maps):
            what = (
                f"'{source.data}'" if is_path(source.data) else f"this {type(source.data).__name__}"
            )
            raise InputError(
                f"With --pairs, a map goes by the name of its column, and {what} is none. "
                f"{pairs.records.sheet.name} has {listing(pairs.maps, 12)}."
            )
    return {source.data: source for source in sources}


def _complete_rows(
    pairs: Pairs, columns: Sequence[Sequence[str]], allow_unpaired: bool, notes: list[Note]
) -> list[int]:
    """The rows that have every file. A row that would be counted twice is refused."""
    records, seen = pairs.records, dict[tuple[str, ...], int]()
    for row, paths in enumerate(zip(*columns, strict=True)):
        if not paths[0]:
            raise records.fault(row, "it has no reference.")
        if not all(paths):
            if allow_unpaired:
                continue
            raise records.fault(row, "it lacks a prediction. --allow-unpaired scores the rest.")
        for path in paths:
            if not (is_remote(path) or os.path.exists(split_member(path)[0])):
                fault = records.fault(
                    row, f"there is no {path}. Paths start from the table's folder."
                )
                raise FileError(str(fault))
        if (first := seen.setdefault(tuple(map(os.path.normpath, paths)), row)) != row:
            raise records.fault(row, f"it repeats line {records.lines[first].number}.")
    rows, name = list(seen.values()), records.sheet.name
    if not rows:
        raise InputError(f"No line of {name} has a prediction for every map.")
    if lacking := sorted(set(range(len(records))) - set(rows)):
        lines = listing(records.lines[row].number for row in lacking)
        text = (
            f"{name} has {plural(len(lacking), 'line')} without a prediction, not scored: {lines}."
        )
        notes.append(Note("unpaired files", text))
    uses = Counter(path for paths in seen for path in distinct(paths[1:]))
    if repeated := [shown(path) for path, times in uses.items() if times > 1]:
        text = f"{name} scores some predictions on more than one line: {listing(repeated)}."
        notes.append(Note("repeated files", text))
    return rows


def _short_names(paths: Sequence[str]) -> tuple[str, ...]:
    """The paths without the folder that they share, as if that had been listed."""
    whole = {
        path: shown(path) if is_remote(path) else os.path.abspath(path).replace(os.sep, "/")
        for path in paths
    }
    folders = zip(*(name.split("/")[:-1] for name in whole.values()), strict=False)
    depth = len(list(takewhile(lambda parts: len(set(parts)) == 1, folders)))
    names = ("/".join(filter(None, name.split("/")[depth:])) for name in whole.values())
    by_path = dict(zip(whole, told_apart(names), strict=True))  # URLs may differ only in a query
    return tuple(map(by_path.__getitem__, paths))
