"""The maps of a series, each under the name of its date, from files, bands or a time axis."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

import numpy as np

from segeval.doubts import Doubt, Reading, settle
from segeval.errors import InputError, check_positive
from segeval.formats.array import as_array, in_raster_order, is_labelled
from segeval.formats.gdal.access import gdal_settings
from segeval.geo.grid import Grid, footprint
from segeval.inputs.catalogues import open_listed
from segeval.inputs.files import Folder, Listed, first_raster, is_folder, list_folder
from segeval.inputs.layers import with_all_bands
from segeval.inputs.names import name_maps
from segeval.inputs.plan import ScanPlan
from segeval.inputs.spec import Source, as_source
from segeval.notes import Note
from segeval.options.reading import Bands
from segeval.paths import is_path, shown
from segeval.text import listing

MOST_DATES = 200
_NOTABLE_SHARE = 0.01
_DATE = re.compile(
    r"""(?<!\d) (?P<year> (?:19|20)\d\d )
        (?: (?P<mark>[-_]?) (?P<month>0[1-9]|1[0-2]) (?: (?P=mark) (?P<day>[0-3]\d) )?
          | (?P<day_of_year>[0-3]\d\d) )?
        (?![\d]|(?<=[-_]\d\d)[a-z])""",
    re.VERBOSE,
)


@dataclass(frozen=True, eq=False)
class _FilesOfADate(Folder):
    def __fspath__(self) -> str:
        return self.path


def name_dates(
    maps: Any, options: Mapping[str, Any], notes: list[Note], fewest: int = 2
) -> tuple[dict[str, Any], str | None]:
    """The source of each date by its name, and any `predicted_glob` that is still to apply."""
    dates, bands, glob = name_maps(maps), options.get("bands"), options["predicted_glob"]
    first, *others = map(as_source, dates.values())
    if bands is not None and (others or first.band is not None):
        raise InputError("--bands takes the dates from one stack. Give one file, and no band.")
    if not others and (listed := open_listed(first.data, notes)):
        first = replace(first, data=listed)
    if not others and bands is None and getattr(first.data, "is_catalogue", False):
        chosen = replace(
            first, glob=first.glob or glob, date=first.date or options["predicted_date"]
        )
        by_date = first.data.chosen(chosen, "predicted").by_date()
        dates, glob = {k: replace(first, data=own, glob=None) for k, own in by_date.items()}, None
    elif not others and bands is None and is_folder(first.data):
        dates, glob = _of_folder(first, first.glob or glob), None
    elif not others and first.band is None and options["predicted_band"] is None:
        dates = _of_stack(first, bands, glob)
    if not fewest <= len(dates) <= MOST_DATES:
        raise InputError(
            f"A series takes from 2 to {MOST_DATES} dates, not {len(dates):,}. Give a map for "
            "each, a folder or a catalogue of them, or one stack with a band for each."
        )
    if (days := dates_in(list(dates))) and len(days) > 2 and len(set(days)) == len(days):
        notes += settle(_order_doubts(list(dates), days), as_is=options["as_is"]).notes
        notes += _missing_year_notes(days)
    return dates, glob


def dates_in(names: Sequence[str]) -> list[date] | None:
    """The date in each name, if all have one and not all the same.

    Of several dates that differ from name to name, the earliest is the map's. A later one ends
    its period, or says when it was made.
    """
    found = [list(filter(None, map(_as_date, _DATE.finditer(name)))) for name in names]
    if len(set(map(len, found))) == 1:
        varying = [own for own in zip(*found, strict=True) if len(set(own)) > 1]
        found = list(map(list, zip(*varying, strict=True)))
    days = [min(own) for own in found if own]
    return days if len(days) == len(names) and len(set(days)) > 1 else None


def years_in(names: Sequence[str]) -> list[int] | None:
    """The year of each date, if that is enough to tell them apart."""
    years = [day.year for day in dates_in(names) or ()]
    return years if len(set(years)) == len(names) else None


def _as_date(found: re.Match[str]) -> date | None:
    year, month, day, day_of_year = (
        int(found[part] or 1) for part in ("year", "month", "day", "day_of_year")
    )
    try:
        return date(year, month, day) + timedelta(day_of_year - 1)
    except ValueError:
        return None


def _shortest_names(days: Sequence[date]) -> list[str]:
    """Years, or months, or days: the first that tells them apart."""
    for length in (len("2020"), len("2020-01")):
        if len(set(names := [str(day)[:length] for day in days])) == len(set(days)):
            return names
    return list(map(str, days))


def _of_folder(source: Source, glob: str | None) -> dict[str, Source]:
    """A date has one file, a sub-folder, or the tiles that have it in their names."""
    is_listed = isinstance(source.data, Listed)
    folder = source.data.matching(glob or "*") if is_listed else list_folder(source.data, glob)
    tops = [file.partition("/")[0] for file in folder.files]
    if not (days := dates_in(tops) or dates_in(folder.files)):
        undated = [file for file in folder.files if not _DATE.search(file)]
        problem = (
            f"no year is in the name of {listing(undated)}"
            if undated
            else "all the names have the same date"
        )
        raise InputError(
            f"The dates of the maps in {shown(folder.path)} are read from their names, but "
            f"{problem}. Pick the maps with --predicted-glob, or give each one, in order of time."
        )
    by_date: dict[str, list[str]] = {}
    for name, file in sorted(zip(_shortest_names(days), folder.files, strict=True)):
        by_date.setdefault(name, []).append(file)
    return {
        name: replace(source, data=_part_of(folder, files), glob=None)
        for name, files in by_date.items()
    }


def _part_of(folder: Folder, files: Sequence[str]) -> str | Folder:
    if len(files) == 1:
        return folder.path_of(files[0])
    shared = posixpath.commonpath(map(posixpath.dirname, files))
    start = shared and f"{shared}/"
    names = tuple(file.removeprefix(start) for file in files)
    if isinstance(folder, Listed):
        return Listed(folder.path, names, paths={n: folder.path_of(start + n) for n in names})
    if folder.inner is not None:
        return _FilesOfADate(folder.path, names, folder.inner + start, folder.key)
    path = os.path.join(folder.path, shared) if shared else folder.path
    return _FilesOfADate(path, names, None, folder.key)


def _of_stack(stack: Source, bands: Bands | None, glob: str | None) -> dict[str, Source]:
    """All the bands are put in order of time. Those that the user lists stay in that order."""
    labels = _band_labels(stack, glob, is_stated=bands is not None)
    is_listed = not (bands is None or (isinstance(bands, str) and bands == "all"))
    numbers = list(labels)
    if is_listed:
        given = np.atleast_1d(np.array(bands, object))
        numbers = [check_positive("Each of --bands", number) for number in given]
        if len(set(numbers)) < len(numbers):
            raise InputError("--bands has a band twice.")
    names = [labels.get(number, "") for number in numbers]
    if (days := dates_in(names)) and len(set(days)) == len(days):
        named = list(zip(_shortest_names(days), numbers, strict=True))
        named = named if is_listed else sorted(named)
    elif all(names) and len(set(names)) == len(names):
        named = list(zip(names, numbers, strict=True))
    else:
        named = [(f"band {number}", number) for number in numbers]
    return {name: replace(stack, band=number) for name, number in named}


def _band_labels(stack: Source, glob: str | None, *, is_stated: bool) -> dict[int, str]:
    """What the stack calls each of its bands. It may be nothing."""
    if not is_path(stack.data):
        array = as_array(stack.data, "the stack")
        if array.ndim != 3:
            return {1: ""}
        if not is_labelled(array):
            return dict.fromkeys(range(1, len(array) + 1), "")
        array = in_raster_order(array)
        axis = array.coords.get(array.dims[0])
        has_labels = array.dims[0] in array.coords and array.dims[0] != "band"
        names = axis.values if has_labels else np.atleast_1d(array.attrs.get("long_name", []))
        return dict(
            enumerate(map(str, names if len(names) == len(array) else [""] * len(array)), 1)
        )
    with gdal_settings():
        (raster,) = with_all_bands([first_raster(stack.data, stack.glob or glob)])
        if raster.has_mixed_bands and not is_stated:
            raise InputError(
                f"{raster.name} has several axes beside y and x, so its dates are unclear. List "
                "the bands that are the dates with --bands."
            )
        labels = raster.band_labels()
    # GDAL calls any three bands of bytes red, green and blue, so that alone makes no picture.
    is_picture = raster.colour_interpretation == "rgb" and not (raster.grid.crs or labels)
    bands = raster.bands[:1] if is_picture and not is_stated else raster.bands
    return {band: labels.get(band, "") for band in bands}


def _order_doubts(names: Sequence[str], days: Sequence[date]) -> Iterator[Doubt]:
    for (earlier, first), (later, second) in pairwise(zip(names, days, strict=True)):
        if second < first:
            evidence = f"The maps are not in order of time, as {earlier} comes before {later}."
            reading = Reading("the names give the right dates", "the maps with the earliest first")
            yield Doubt("order of dates", evidence, (reading,))
            return


def _missing_year_notes(days: Sequence[date]) -> Iterator[Note]:
    """Only a series that is otherwise regular can be seen to lack a year."""
    years = sorted(day.year for day in days)
    gaps = np.diff(years)
    step = gaps.min()
    is_regular = step and not (gaps % step).any() and 2 * (gaps == step).sum() >= len(gaps)
    if is_regular and (missing := sorted(set(range(years[0], years[-1], step)) - set(years))):
        text = f"There is no map for {listing(missing, 12)}, so the series skips it."
        yield Note("missing year", text, "Change that came and went in that gap is not seen.")


def beyond_first_notes(plan: ScanPlan) -> Iterator[Note]:
    """Ground beyond the first date's frame is in no account, as when that date lacks a tile."""
    if len(plan.scenes) > 1 or plan.request.mask or not (frame := plan.scenes[0].image.grid).crs:
        return
    first, *later = plan.request.maps
    wider = [
        name
        for name, grids in zip(later, plan.extents[1:], strict=False)
        if _share_beyond(grids, frame) > _NOTABLE_SHARE
    ]
    if wider:
        text = (
            f"Some ground of {listing(wider)} lies beyond the first map, {first}, and is left out "
            "at every date."
        )
        yield Note("beyond the first date", text, f"Check that {first} lacks no tile.")


def _share_beyond(grids: Sequence[Grid], frame: Grid) -> float:
    inside = (footprint(frame, grid) for grid in grids if grid.crs)
    return 1 - sum(own.size for own in inside if own) / sum(grid.size for grid in grids)
