"""Documents as strict JSON, and as one long CSV table."""

from __future__ import annotations

import csv
import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, TextIO

import numpy as np

from segeval.present.documents import Document, UnitList

_PLACE_COLUMNS = ("image", "row", "col", "zone", "across", "grain", "extent")


def write_json(document: Document, stream: TextIO) -> None:
    stream.writelines(_json_pieces(document))
    stream.write("\n")


def _json_pieces(value: Any) -> Iterator[str]:
    """JSON in pieces, so that a long list of units is never in memory at once."""
    if isinstance(value, dict) and not value.keys().isdisjoint(("maps", "units")):
        for index, (key, item) in enumerate(value.items()):
            yield f'{", " if index else "{"}"{key}": '
            yield from _json_pieces(item)
        yield "}"
    elif isinstance(value, list | UnitList):
        yield "["
        for index, item in enumerate(value):
            yield ",\n" if index else ""
            yield from _json_pieces(item)
        yield "]"
    else:
        yield json.dumps(_plain(value), allow_nan=False)


def _plain(value: Any) -> Any:
    """Python's own types, with None for what is undefined."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f":
            return np.where(np.isfinite(value), value, np.array(None)).tolist()
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_csv(document: Document, stream: TextIO) -> None:
    """A row for each value: of each unit or level if there are any, and otherwise of the whole."""
    writer = csv.writer(stream, lineterminator="\n")
    columns = None
    for entry in document["maps"]:
        classes = [
            (code, as_text(name))
            for code, name in zip(entry["classes"], entry["names"], strict=True)
        ]
        for part in entry.get("units") or entry.get("levels") or [entry]:
            if columns is None:
                columns = [column for column in _PLACE_COLUMNS if column in part]
                writer.writerow(["map", *columns, "class", "name", "metric", "value"])
            place = [as_text(entry["name"]), *(as_text(part[column]) for column in columns)]
            overall, per_class = (_plain(dict(values)) for values in _named_values(part))
            writer.writerows((*place, "", "", name, value) for name, value in overall.items())
            for name, values in per_class.items():
                writer.writerows(
                    (*place, *own, name, value) for own, value in zip(classes, values, strict=True)
                )


def _named_values(part: Document) -> tuple[Iterator[tuple[str, Any]], Iterator[tuple[str, Any]]]:
    """The overall values and those for each class, with statistics as in `mice_low`."""
    intervals = part.get("intervals") or {}
    overall = {
        **{key: part[key] for key in ("scored", "units", "used") if key in part},
        "pixels": part.get("pixels", {}),
        "left_out": part.get("left_out", {}),
        **(part["metrics"] if "metrics" in part else part["overall"]),
    }
    differences = [
        {f"{name}_difference": own for name, own in part.get(key, {}).items()}
        for key in ("difference", "class_difference")
    ]
    return (
        _flattened(overall, intervals.get("overall", {}), differences[0]),
        _flattened(part["per_class"], intervals.get("per_class", {}), differences[1]),
    )


def _flattened(*groups: Document) -> Iterator[tuple[str, Any]]:
    for name, value in (item for group in groups for item in group.items()):
        if isinstance(value, list):  # statistics for each class
            value = {statistic: [own[statistic] for own in value] for statistic in value[0]}
        if isinstance(value, dict):
            yield from (
                (name if key == "value" else f"{name}_{key}", own) for key, own in value.items()
            )
        else:
            yield name, value


def as_text(cell: object) -> object:
    """Keep a spreadsheet from running a name as a formula."""
    if (
        isinstance(cell, str)
        and re.match(r"[\t\r]|\s*[=+\-@]", cell)
        and not re.fullmatch(r"-\d+", cell)
    ):
        return f"'{cell}"
    return cell
