"""The values in one part of a document under flat names, such as `mice_low`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from segeval.output.documents import Document

PLACE_COLUMNS = ("image", "row", "col", "zone", "group", "across", "grain", "extent")
_FACTS = ("scored", "coverage", "units", "used", "min_gini")


def named_values(part: Document) -> tuple[Iterator[tuple[str, Any]], Iterator[tuple[str, Any]]]:
    """The overall values and those for each class, with statistics as in `mice_low`."""
    intervals = part.get("intervals") or {}
    overall = {
        **{key: part[key] for key in _FACTS if key in part},
        "pixels": part["pixels"] if isinstance(part.get("pixels"), dict) else {},  # not a matrix
        "left_out": part.get("left_out", {}),
        "left_out_error": {
            k: v for k, v in part.get("left_out_errors", {}).items() if k == "share"
        },
        **(part.get("metrics") or part.get("overall", {})),
    }
    differences = [
        {f"{name}_difference": item for name, item in part.get(key, {}).items()}
        for key in ("difference", "class_difference")
    ]
    return (
        _flattened(overall, intervals.get("overall", {}), differences[0]),
        _flattened(part["per_class"], intervals.get("per_class", {}), differences[1]),
    )


def _flattened(*groups: Document) -> Iterator[tuple[str, Any]]:
    for name, value in (item for group in groups for item in group.items()):
        if isinstance(value, list):  # statistics for each class
            value = {statistic: [item[statistic] for item in value] for statistic in value[0]}
        if isinstance(value, dict):
            for key, item in value.items():
                item = np.asarray(item, int) if key == "thin" else item  # the column holds numbers
                yield name if key == "value" else f"{name}_{key}", item
        else:
            yield name, value


def place_of(part: Document) -> dict[str, Any]:
    """What tells a unit or a level from the others."""
    return {column: part[column] for column in PLACE_COLUMNS if column in part}
