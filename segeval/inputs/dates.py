"""The dates of a change analysis: several maps, or the bands of one stack."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from segeval.errors import InputError, check_positive
from segeval.formats import open_rasters
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.folders import is_folder, list_folder
from segeval.inputs.map_names import name_maps
from segeval.inputs.spec import Source, as_source
from segeval.paths import is_path

Bands = Iterable[int] | Literal["all"]
_MOST_DATES = 200


def name_dates(maps: Any, bands: Bands | None, glob: str | None) -> dict[str, Any]:
    """The source of each date by its name, in the order given."""
    dates = name_maps(maps)
    if bands is not None:
        stack, *others = map(as_source, dates.values())
        if others or stack.band is not None:
            raise InputError("--bands takes the dates from one stack. Give one file, and no band.")
        numbers = _all_bands(stack, glob) if isinstance(bands, str) and bands == "all" else bands
        listed = [
            check_positive("Each of --bands", n) for n in np.atleast_1d(np.array(numbers, object))
        ]
        if len(set(listed)) < len(listed):
            raise InputError("--bands has a band twice.")
        dates = {f"band {number}": replace(stack, band=number) for number in listed}
    if not 2 <= len(dates) <= _MOST_DATES:
        raise InputError(
            f"Change takes from 2 to {_MOST_DATES} dates, not {len(dates):,}. "
            "Give a map for each, or one stack with --bands 1,2 or --bands all."
        )
    return dates


def _all_bands(stack: Source, glob: str | None) -> Iterable[int]:
    if not is_path(stack.data):
        return range(1, 1 + (len(stack.data) if np.ndim(stack.data) == 3 else 1))
    if is_folder(path := os.fspath(stack.data)):
        path = (folder := list_folder(path, stack.glob or glob)).path_of(folder.files[0])
    with gdal_settings():
        first, *_ = open_rasters(path)
    return first.bands
