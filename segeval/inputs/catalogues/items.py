"""The items of a STAC catalogue as the tiles of one map, or of a map for each date."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.formats import open_rasters
from segeval.formats.base import Raster
from segeval.formats.gdal.raster import GdalRaster
from segeval.formats.stac import Item
from segeval.geo.crs import parse_crs
from segeval.geo.grid import Grid, footprint
from segeval.inputs.files import Listed
from segeval.inputs.spec import SCORED_ROLES, Source
from segeval.model.layout import told_apart
from segeval.model.legend import Legend, folded
from segeval.paths import shown
from segeval.text import distinct, listing

_PERIODS = tuple(map(len, ("2020", "2020-01", "2020-01-01")))
_SIDE = 2**20  # of the grid that stands for an item's box
_NEARLY_ALL = 0.9
_NO_DATE = "no date"
SWAPPED = (1, 0, 3, 2)  # the order of a box that has its latitudes first


@cache
def degrees() -> str:
    return parse_crs("EPSG:4326")


def grid_of(box: Sequence[float]) -> Grid:
    west, south, east, north = box
    steps = (east - west) / _SIDE, (south - north) / _SIDE
    return Grid((_SIDE, _SIDE), (steps[0], 0, west, 0, steps[1], north), degrees())


@dataclass(frozen=True, eq=False)
class Catalogue(Listed):
    """Each of `files` is an item's id, with a suffix to lose.

    Attributes:
        assets: The key of each file's map, once that is chosen.
        is_one_date: Whether it is a date of a series, whose items may differ in their days.
    """

    items: Mapping[str, Item] = field(default_factory=dict)
    assets: Mapping[str, str] = field(default_factory=dict)
    is_one_date: bool = False
    is_catalogue: ClassVar[bool] = True

    @classmethod
    def of(cls, path: str, items: Iterable[Item]) -> Catalogue:
        ordered = sorted(items, key=lambda item: (item.id, item.day))
        # An id may become the name of an error map's file.
        names = told_apart(re.sub(r'^\.|[/\\:*?"<>|\0-\x1f]', "_", item.id) for item in ordered)
        by_file = {f"{name}.tif": item for name, item in zip(names, ordered, strict=True)}
        return cls(path, tuple(by_file), items=by_file)

    def path_of(self, file: str) -> str:
        return self.items[file].path_of(self.assets[file])

    def every_path(self) -> list[str]:
        """Those of every asset, chosen or not."""
        return [item.path_of(asset) for item in self.items.values() for asset in item.assets]

    def footprint(self, file: str) -> Grid | None:
        return grid_of(box) if (box := self.items[file].box) else None

    def open(self, file: str) -> list[Raster]:
        item, (raster, *others) = self.items[file], open_rasters(self.path_of(file))
        about = f"{raster.name}, of the item {item.id} in {shown(self.path)},"
        if others or not isinstance(raster, GdalRaster) or not raster.grid.crs:
            raise InputError(
                f"{about} is not a single raster with a CRS, so it cannot be a tile of a map. "
                "Choose another asset, or give the file itself."
            )
        if item.box and not footprint(raster.grid, grid_of(item.box)):
            is_swapped = footprint(raster.grid, grid_of([item.box[at] for at in SWAPPED]))
            cause = ", whose latitudes and longitudes are swapped" if is_swapped else ""
            raise InputError(
                f"{about} lies outside the item's bbox{cause}. The raster covers "
                f"{raster.grid.describe_extent()}. Correct the bbox, which must be west, south, "
                "east and north in degrees, or give the rasters in a folder or a list."
            )
        tags = raster.nodata, *raster.more_nodata, *item.classes(self.assets[file])[1]
        nodata = distinct(tag for tag in tags if tag is not None)
        first = nodata[0] if nodata else None
        return [raster.like(nodata=first, more_nodata=nodata[1:], listed=self.legend)]

    def of_one_map(self, source: Source, role: str) -> Catalogue:
        """The items and the assets that the source's options choose. Raise if they are several."""
        own = self.chosen(source, role)
        days = sorted({own.items[file].day or _NO_DATE for file in own.files})
        pair = _same_ground([own.items[file] for file in own.files])
        if len(days) > 1 and (pair or not (source.date or self.is_one_date)):
            dates = days if source.date else list(own.by_date())
            how = _flag(role, "date", dates[-1])
            raise InputError(
                f"{shown(self.path)} has items of several dates: {listing(dates, 12)}. "
                f"Choose one, as with {how}."
            )
        if pair:
            raise InputError(
                f"In {shown(self.path)}, the items {pair[0].id} and {pair[1].id} cover the same "
                f"ground. Choose items by their ids, with {_flag(role, 'glob', 'PATTERN')}."
            )
        return replace(own, assets=own.assets_named(source.asset, role))

    def chosen(self, source: Source, role: str) -> Catalogue:
        """The items of the source's date, and of its glob."""
        own = self.matching(source.glob) if source.glob else self
        if source.date is None:
            return own
        if not re.fullmatch(r"\d{4}(-\d\d){0,2}", period := str(source.date)):
            raise InputError(
                f"--{role}-date takes a year, a month or a day, as in 2021, 2021-06 or "
                f"2021-06-30, and not '{period}'."
            )
        if not (files := [file for file in own.files if own.items[file].day.startswith(period)]):
            raise InputError(
                f"No item of {shown(self.path)} starts in {period}. Their dates are "
                f"{listing(own.by_date(), 12)}. Choose one of those."
            )
        return replace(own, files=tuple(files))

    def by_date(self) -> dict[str, Catalogue]:
        """By years, months or days: the longest in which no ground comes twice."""
        for length in _PERIODS:
            files: dict[str, list[str]] = {}
            for file in self.files:
                files.setdefault(self.items[file].day[:length] or _NO_DATE, []).append(file)
            if not any(_same_ground([self.items[f] for f in own]) for own in files.values()):
                break
        return {
            key: replace(self, files=tuple(files[key]), is_one_date=True) for key in sorted(files)
        }

    def assets_named(self, wanted: str | None, role: str) -> dict[str, str]:
        """By default, the one of each item that could be a map."""
        chosen = {}
        for file in self.files:
            item = self.items[file]
            found = item.maps() if wanted is None else [key for key in item.assets if key == wanted]
            if len(found) != 1:
                state = "several assets that could be the map" if found else "no map"
                state = state if wanted is None else f"no asset '{wanted}'"
                raise InputError(
                    f"The item {item.id} in {shown(self.path)} has {state}. Choose among "
                    f"{listing(found or item.assets, 12)} with {_flag(role, 'asset', 'NAME')}."
                )
            chosen[file] = found[0]
        return chosen

    @cached_property
    def legend(self) -> Legend:
        """The classes that its items give."""
        names: dict[int, str] = {}
        colours: dict[int, str] = {}
        for file in self.files:
            own, _ = self.items[file].classes(self.assets[file])
            for code, name in own.names.items():
                known = names.setdefault(code, name)
                if known != name and folded(known) != folded(name):
                    raise InputError(
                        f"In {shown(self.path)}, the code {code} is both '{known}' and '{name}', "
                        "so its items are not tiles of one map. Choose the items of one product by "
                        "their ids, with --predicted-glob or --reference-glob."
                    )
            colours = {**own.colours, **colours}
        return Legend(names, colours)


def _same_ground(items: Sequence[Item]) -> tuple[Item, Item] | None:
    """Two items with one box, or two of different days of which one nearly covers the other."""
    placed = sorted((item for item in items if item.box), key=lambda item: item.box or ())
    if twins := [(one, other) for one, other in pairwise(placed) if one.box == other.box]:
        return twins[0]
    days = np.array([item.day for item in placed])
    if len(set(days)) < 2:
        return None
    boxes = np.array([item.box for item in placed])
    for at, stop in enumerate(np.searchsorted(boxes[:, 0], boxes[:, 2])):
        later = slice(at + 1, stop)
        shared = shared_parts(boxes[at], boxes[later])
        if (found := np.flatnonzero((shared > _NEARLY_ALL) & (days[later] != days[at]))).size:
            return placed[at], placed[at + 1 + found[0]]
    return None


def shared_parts(box: Floats, others: Floats) -> Floats:
    """What a box shares with each of the others, as a part of the smaller of the two."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    smaller = np.minimum((box[2:] - box[:2]).prod(), (others[:, 2:] - others[:, :2]).prod(axis=1))
    return np.asarray(np.maximum(sides, 0).prod(axis=1) / smaller)


def _flag(role: str, option: str, value: str) -> str:
    if role in SCORED_ROLES:
        return f"--{role}-{option} {value}"
    return f"segeval.Source(..., {option}='{value}') in Python"
