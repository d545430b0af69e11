"""The images, tiles, zones and groups that counts are kept for.

Zones may overlap. A pixel is counted once, under its zone or under the set of zones that share it.
Its row is repeated for each of those zones only when results are wanted by zone.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError, check_choice, check_positive
from segeval.geo.crs import Points, describe_position, latitude_longitude
from segeval.geo.grid import Grid, Window
from segeval.model.growing import extended
from segeval.model.table import Table, concat, translation
from segeval.options.analysis import By
from segeval.text import distinct

Subset = Literal["zone", "group"]  # the units that may hold enough blocks for intervals

SUBSETS: tuple[Subset, ...] = ("zone", "group")
UNIT_KEYS = ("image", "row", "col", "zone")
MOST_UNITS = 10_000_000
MOST_DEFAULT_TILES = 65_536
MOST_COARSE_TILES = 256

Zone = str | int
Overlap = frozenset[Zone]  # two zones or more, and the ground that just those share
ZoneKey = Zone | Overlap  # in a list of these, the zones come first

_BITS_OF_A_CODE = 24  # there are never so many zones


class Image(NamedTuple):
    """One reference raster. Arrays have no name, and go by their position.

    Attributes:
        files: In a mosaic, the name and the place of each file. They are the units of
            `by="image"`, and a pixel belongs to the last that covers it.
        columns: What a table of pairs says of it, by heading.
        checksum: Of the place and the class of its scored pixels, if that is known.
    """

    name: str | None
    grid: Grid
    files: tuple[tuple[str, Window], ...] = ()
    columns: tuple[tuple[str, str], ...] = ()
    checksum: int | None = None


@dataclass(frozen=True)
class Layout:
    """Images, the side of their tiles (None if each image is one unit), and the zones.

    Attributes:
        image_groups: The group of each of `image_names`, or nothing if they are in no groups.
        overlaps: The sets of zones that share ground. The key `zone` counts on into these.
    """

    images: Sequence[Image]
    tile: int | None = None
    zones: tuple[Zone, ...] = ()
    image_groups: Sequence[str] = ()
    overlaps: tuple[Overlap, ...] = ()

    @property
    def has_volumes(self) -> bool:
        return bool(self.images and self.images[0].grid.depth)

    @property
    def zone_keys(self) -> tuple[ZoneKey, ...]:
        """What the key `zone` points into."""
        return self.zones + self.overlaps

    def with_zones(self, keys: Sequence[ZoneKey]) -> Layout:
        zones, overlaps = split_keys(keys)
        return replace(self, zones=zones, overlaps=overlaps)

    @cached_property
    def groups(self) -> tuple[str, ...]:
        return distinct(self.image_groups)

    @cached_property
    def group_of(self) -> Column:
        """For each value of the key `image`, its position in `groups`."""
        return translation(self.image_groups, self.groups)[: self.image_count].astype(np.int64)

    @cached_property
    def image_names(self) -> tuple[str, ...]:
        """A distinct name for each value of the key `image`: an image, or a file of a mosaic."""
        files = (image.files or [(image.name, None)] for image in self.images)
        return told_apart(name for name, _ in chain.from_iterable(files))

    @cached_property
    def raster_names(self) -> tuple[str, ...]:
        """A distinct name for each of `images`, in which a mosaic is one."""
        return told_apart(image.name for image in self.images)

    @cached_property
    def raster_of(self) -> Column:
        """For each value of the key `image`, its position in `images`."""
        sizes = [len(image.files) or 1 for image in self.images]
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def image_count(self) -> int:
        return sum(len(image.files) or 1 for image in self.images)

    def units(self, by: By, extent: int | None = None) -> Units:
        """All tiles (merged up to `extent`, if given), or all images, zones or groups."""
        check_choice("by", by, "tile", "image", *SUBSETS)
        if by == "group" and not self.groups:
            raise InputError("These counts have no groups. Give them with --group.")
        if by == "zone" and not self.zones:
            raise InputError("These counts have no zones. Count with --zones FILE.")
        if by != "tile":
            return Units(self, by, None)
        if self.has_volumes:
            raise InputError(
                "A volume is scored as a whole, and has no tiles. Use --by image for each case."
            )
        if self.tile is None:
            raise InputError("These counts keep whole images, not tiles. Count with --tile N.")
        extent = self.tile if extent is None else check_positive("An extent", extent)
        if extent % self.tile:
            raise InputError(
                f"Extent {extent} is not a multiple of the tile, {self.tile}. "
                f"Choose one that is, or count with --tile {math.gcd(extent, self.tile)}."
            )
        return Units(self, by, extent)

    def joined(self, other: Layout) -> Layout:
        """This layout's images, then the other's, at the larger of the two tiles."""
        if self.images and other.images and self.has_volumes != other.has_volumes:
            raise InputError("Cannot add counts of volumes and counts of images. Score them apart.")
        tile = None
        if self.tile and other.tile:
            tile = max(self.tile, other.tile)
            if tile % self.tile or tile % other.tile:
                raise InputError(
                    f"Cannot add counts with tiles of {self.tile} and {other.tile} pixels: "
                    "one must be a multiple of the other. Count both with the same --tile."
                )
        if bool(self.image_groups) != bool(other.image_groups):
            raise InputError("Cannot add counts with groups and counts without. Give both a group.")
        zones = self.zones if self.zones == other.zones else distinct(self.zones + other.zones)
        groups = extended(self.image_groups, other.image_groups)
        overlaps = distinct(self.overlaps + other.overlaps) if other.overlaps else self.overlaps
        return Layout(extended(self.images, other.images), tile, zones, groups, overlaps)

    def gather(self, parts: Iterable[tuple[Table, Layout]]) -> Table:
        """The rows of the layouts that were joined to make this one. They still need summing."""
        tables, first_images = [], [0]
        for table, layout in parts:
            tables.append(self.adopt(table, layout))
            first_images.append(first_images[-1] + layout.image_count)
        if len(tables) == 1:
            return tables[0]
        rows, shifts = concat(tables), np.repeat(first_images[:-1], list(map(len, tables)))
        return rows.with_keys(image=rows["image"] + shifts)

    def without_checksums(self) -> Layout:
        """For counts that no longer have all the pixels that were scored."""
        return replace(self, images=tuple(image._replace(checksum=None) for image in self.images))

    def adopt(self, table: Table, origin: Layout) -> Table:
        """Re-key rows from the layout `origin` to this one. They still need summing."""
        table = table.relabelled(origin.zone_keys, self.zone_keys, "zone")
        if self.tile == origin.tile:
            return table
        if self.tile is None or origin.tile is None:
            return table.with_keys(row=0, col=0)
        factor = self.tile // origin.tile
        return table.with_keys(row=table["row"] // factor, col=table["col"] // factor)

    def with_larger_tiles(self, factor: int) -> Layout:
        extent = self.units("tile").side * check_positive("The factor", factor)
        return replace(self, tile=extent)


@dataclass(frozen=True)
class Units:
    """The tiles, images, zones or groups of a layout, numbered from 0. Tiles run row by row.

    Attributes:
        owners: The one zone that takes each overlap, where units must not share ground.
    """

    layout: Layout
    by: By
    extent: int | None
    owners: tuple[int, ...] = ()

    def __len__(self) -> int:
        if self.by == "tile":
            return int(self._firsts[-1])
        return len(self.labels)

    @property
    def labels(self) -> tuple[Zone, ...]:
        """The name of each unit, unless they are tiles."""
        if self.by == "image":
            return self.layout.image_names
        return self.layout.zones if self.by == "zone" else self.layout.groups

    @property
    def side(self) -> int:
        assert self.extent is not None
        return self.extent

    @cached_property
    def shapes(self) -> Column:
        """Rows and columns of tiles in each image."""
        return np.array([tiles_in(image.grid.shape, self.side) for image in self.layout.images])

    @cached_property
    def _firsts(self) -> Column:
        return np.concatenate([[0], np.cumsum(self.shapes.prod(axis=1))])

    @property
    def hold_whole_images(self) -> bool:
        """Whether no unit is only a part of a raster, as a file of a mosaic is."""
        return self.by in ("image", "group") and self.layout.image_count == len(self.layout.images)

    @property
    def share_ground(self) -> bool:
        return self.by == "zone" and bool(self.layout.overlaps) and not self.owners

    def apart(self, table: Table) -> Units:
        """Units that share no ground. An overlap goes to its smallest zone, by these counts."""
        if not self.share_ground:
            return self
        rows = by_single_zone(table, keys := self.layout.zone_keys)
        sizes = np.bincount(rows["zone"] + 1, rows["count"], len(self) + 1)[1:]
        owners = (min(zones, key=sizes.__getitem__) for zones in positions_in_overlaps(keys))
        return replace(self, owners=tuple(owners))

    def assign(self, table: Table) -> tuple[Column | slice, Column]:
        """The rows, each once for each unit that it lies in, and those units."""
        if self.share_ground:
            return repeat_by_zone(table["zone"], self.layout.zone_keys)
        return slice(None), self.of(table)

    def of(self, table: Table) -> Column:
        """The unit of each row; negative for a row in no zone."""
        assert not self.share_ground, "a row may lie in several zones, so use assign"
        if self.owners:
            return np.array([*range(len(self)), *self.owners, -1])[table["zone"]]
        if self.by == "group":
            return np.asarray(self.layout.group_of[table["image"]])
        if self.by != "tile":
            return table[self.by]
        table = replace(self.layout, tile=self.extent).adopt(table, self.layout)
        image = self.layout.raster_of[table["image"]]
        number: Column = self._firsts[image] + table["row"] * self.shapes[image, 1] + table["col"]
        return number

    def tiles(self, numbers: Column) -> tuple[Column, Column, Column]:
        """The image, row and column of these tiles."""
        image = np.searchsorted(self._firsts, numbers, side="right") - 1
        row, col = np.divmod(numbers - self._firsts[image], self.shapes[image, 1])
        return image, row, col

    def _tile(self, number: int) -> tuple[int, int, int]:
        image = bisect_right(self._firsts, number) - 1
        return image, *divmod(int(number - self._firsts[image]), int(self.shapes[image, 1]))

    def centres(self, numbers: Column) -> Points:
        """The x and y of these tiles' centres. A tile that overhangs the edge is taken as whole."""
        image, row, col = self.tiles(numbers)
        x, y = np.empty((2, len(numbers)))
        for index in np.unique(image):
            tiles = image == index
            grid = self.layout.images[index].grid
            x[tiles], y[tiles] = grid.to_world(
                *(np.array([col[tiles], row[tiles]]) + 0.5) * self.side
            )
        return x, y

    def positions(self, numbers: Column) -> Floats:
        """The latitudes and the longitudes of these tiles' or images' centres, or else NaN."""
        known, wanted = self._known_positions, numbers.tolist()
        if new := [number for number in wanted if number not in known]:
            known.update(zip(new, self._positions(np.array(new)).T.tolist(), strict=True))
        return np.array([known[number] for number in wanted]).reshape(-1, 2).T

    @cached_property
    def _known_positions(self) -> dict[int, list[float]]:
        """Many maps ask for the same places, and each call of PROJ is slow."""
        return {}

    def _positions(self, numbers: Column) -> Floats:
        images, found = self.layout.images, np.full((2, len(numbers)), np.nan)
        if self.by in SUBSETS or not any(image.grid.crs for image in images):
            return found
        if self.by == "tile":
            owners, (x, y) = self.tiles(numbers)[0], self.centres(numbers)
        else:
            owners, (x, y) = self.layout.raster_of[numbers], np.empty_like(found)
            for at, (image, (row, col, height, width)) in enumerate(map(self.window, numbers)):
                x[at], y[at] = images[image].grid.to_world(col + width / 2, row + height / 2)
        systems = np.array([image.grid.crs for image in images], object)[owners]
        for crs in set(systems):
            found[:, systems == crs] = latitude_longitude(x[systems == crs], y[systems == crs], crs)
        return found

    def describe_positions(self, numbers: Column) -> list[str]:
        """Those as text, which is empty where there is none."""
        return list(map(describe_position, *self.positions(numbers).tolist()))

    def key(self, number: int) -> dict[str, Zone]:
        """What identifies a unit in JSON and CSV."""
        if self.by != "tile":
            return {self.by: self.labels[number]}
        image, row, col = self._tile(number)
        place: dict[str, Zone] = {"row": row, "col": col}
        if len(self.layout.images) == 1:
            return place
        return {"image": self.layout.raster_names[image], **place}

    def name(self, number: int) -> str:
        key = self.key(number)
        return ", ".join(f"{k} {v}" if k in ("row", "col") else str(v) for k, v in key.items())

    def window(self, number: int) -> tuple[int, Window]:
        """The image that holds a tile or image, and the pixels that it covers."""
        if self.by == "image":
            image = int(self.layout.raster_of[number])
            _, grid, files, *_ = self.layout.images[image]
            file = number - int(np.searchsorted(self.layout.raster_of, image))
            return image, files[file][1] if files else Window(0, 0, *grid.shape)
        image, row, col = self._tile(number)
        whole = Window(row * self.side, col * self.side, self.side, self.side)
        return image, whole.within(self.layout.images[image].grid.shape)


def told_apart(names: Iterable[str | None]) -> tuple[str, ...]:
    seen: Counter[str] = Counter()
    distinct = []
    for position, given in enumerate(names):
        name = str(position) if given is None else given
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(distinct)


def tiles_in(shape: tuple[int, int], side: int) -> tuple[int, int]:
    return -(-shape[0] // side), -(-shape[1] // side)


def count_tiles(shapes: Sequence[tuple[int, int]], side: int) -> int:
    return sum(math.prod(tiles_in(shape, side)) for shape in shapes)


def default_tile(shape: tuple[int, int], grains: Sequence[int] = (1,)) -> int:
    """A tile that gives enough units for statistics, and not so many that they are a burden."""
    tile = 256
    while tile > 16 and count_tiles([shape], tile) < 100:
        tile //= 2
    while count_tiles([shape], tile) > MOST_DEFAULT_TILES:
        tile *= 2
    step = math.lcm(*grains)
    return -(-tile // step) * step


def coarse_tile(tile: int | None, shapes: Sequence[tuple[int, int]]) -> int | None:
    """The tile doubled until there are few enough for each to keep a histogram of scores."""
    while tile and count_tiles(shapes, tile) > MOST_COARSE_TILES * len(shapes):
        tile *= 2
    return tile


def check_tile(tile: int, shapes: Sequence[tuple[int, int]], grains: Sequence[int]) -> int:
    tile = check_positive("--tile", tile)
    step = math.lcm(*grains)
    if tile % step:
        raise InputError(
            f"The tile, {tile}, must be a multiple of every grain. "
            f"--tile {-(-tile // step) * step} works."
        )
    if (units := count_tiles(shapes, tile)) > MOST_UNITS:
        workable = tile
        while count_tiles(shapes, workable) > max(MOST_UNITS, len(shapes)):
            workable *= 2
        raise InputError(
            f"A tile of {tile} gives {units:,} tiles, and the limit is {MOST_UNITS:,}. --tile "
            f"{workable} works."
        )
    return tile


def zones_in(key: ZoneKey) -> Overlap:
    return key if isinstance(key, frozenset) else frozenset([key])


def key_of(zones: Iterable[Zone]) -> ZoneKey:
    shared = frozenset(zones)
    return next(iter(shared)) if len(shared) == 1 else shared


def split_keys(keys: Sequence[ZoneKey]) -> tuple[tuple[Zone, ...], tuple[Overlap, ...]]:
    zones = tuple(key for key in keys if not isinstance(key, frozenset))
    return zones, tuple(key for key in keys if isinstance(key, frozenset))


def positions_in_overlaps(keys: Sequence[ZoneKey]) -> list[list[int]]:
    """For each overlap among the keys, the ascending positions of its zones."""
    zones, overlaps = split_keys(keys)
    position = {zone: number for number, zone in enumerate(zones)}
    return [sorted(position[zone] for zone in overlap) for overlap in overlaps]


def repeat_by_zone(key: Column, keys: Sequence[ZoneKey]) -> tuple[Column | slice, Column]:
    """Given each row's position in `keys`: the rows, each once for each zone, and those zones."""
    if not (keys and isinstance(keys[-1], frozenset)):
        return slice(None), key
    members = positions_in_overlaps(keys)
    zones = len(keys) - len(members)
    # A row in no zone has the key -1, and so takes the last entry of each.
    sizes = np.array([1] * zones + [*map(len, members), 1])
    listed = np.concatenate([np.arange(zones), *members, [-1]])
    repeats, first_listed = sizes[key], (np.cumsum(sizes) - sizes)[key]
    rows = np.repeat(np.arange(len(key)), repeats)
    turn = np.arange(len(rows)) - (np.cumsum(repeats) - repeats)[rows]
    return rows, listed[first_listed[rows] + turn]


def by_single_zone(table: Table, keys: Sequence[ZoneKey]) -> Table:
    """The rows of each zone, whole. Their total counts shared ground more than once."""
    rows, zone = repeat_by_zone(table.keys["zone"], keys)
    return table.where(rows).with_keys(zone=zone)


def joint_code(codes: Iterable[int]) -> int:
    """One number for a set of zones' codes, on which all windows agree. One zone keeps its own."""
    return sum(code << _BITS_OF_A_CODE * place for place, code in enumerate(sorted(codes)))


def codes_in(joint: int) -> list[int]:
    shifts = range(0, max(joint.bit_length(), 1), _BITS_OF_A_CODE)
    return [(joint >> shift) % 2**_BITS_OF_A_CODE for shift in shifts]
