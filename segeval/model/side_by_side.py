"""The maps of runs that were counted apart, as if they had been counted together."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.model.data import CountData, Part
from segeval.model.layout import UNIT_KEYS, Layout
from segeval.model.legend import Legend, merge_legends
from segeval.model.markers import NO_ZONE
from segeval.model.provenance import Run
from segeval.model.table import Table, concat, translation
from segeval.notes import Note
from segeval.text import distinct, listing, plural


class _Side(NamedTuple):
    """One run as it was counted, and the same in the keys that all the runs share."""

    name: str
    data: CountData
    shared: CountData
    order: Column  # the position among the first run's images of each of its own


def side_by_side(runs: Mapping[str, CountData]) -> CountData:
    """Raise unless every run scored the same pixels of the same reference as the first."""
    if len(runs) < 2:
        raise InputError("It takes two runs or more to set them side by side.")
    layouts = [data.layout for data in runs.values()]
    if all(len(own.images) == 1 for own in layouts) and (
        len({frozenset(own.images[0].files or own.image_names) for own in layouts}) > 1
    ):
        runs = {name: _as_one_image(data) for name, data in runs.items()}
    every, first = list(runs.values()), next(iter(runs))
    grains = tuple(grain for grain in every[0].grains if all(grain in own.grains for own in every))
    if not grains:
        raise InputError(
            f"{listing(runs)} cannot be compared, as they share no grain. Count them with the same "
            "--grains."
        )
    classes = tuple(sorted({code for data in every for code in data.classes}))
    layout = _shared_layout([data.layout for data in every])
    if len({data.spatial.erode or 0 for data in every}) > 1:
        raise InputError(
            f"{listing(runs)} cannot be compared, as they differ in --erode. Count them with the "
            "same --erode."
        )
    if len({data.is_multilabel for data in every}) > 1:
        raise InputError(
            f"{listing(runs)} cannot be compared, as only some have --multilabel. Count them all "
            "with it."
        )
    unlike = {name for data in every for name in data.spatial.differences(every[0].spatial)}
    if len({frozenset(image.grid.spacing for image in data.layout.images) for data in every}) > 1:
        raise InputError(
            f"{listing(runs)} cannot be compared, as they differ in their spacing. Count them with "
            "the same voxel spacing."
        )
    spatial, sides = every[0].spatial.without(unlike), []
    for name, data in runs.items():
        order = _image_order(first, every[0].layout, name, data.layout)
        change = partial(_rekeyed, data, order, layout, classes, grains)
        shared = data.rekeyed(
            change, layout=layout, classes=classes, grains=grains, spatial=spatial
        )
        sides.append(_Side(name, data, shared, order))
        _check_same_pixels(sides[0], sides[-1], layout)
    layout = _with_groups_and_columns(layout, sides)

    names = [_map_names(side) for side in sides]
    maps = tuple(name for own in names for name in own.values())
    if len(set(maps)) < len(maps):
        raise InputError(f"Each map needs a name of its own, and these are {listing(maps, 12)}.")
    named = list(zip(sides, names, strict=True))

    def stacked(tables: Iterable[Table]) -> Table:
        both = zip(tables, names, strict=True)
        return concat([table.relabelled((*own.values(),), maps, "map") for table, own in both])

    table = stacked(side.shared.table for side in sides)
    further = {m: stacked(s.shared.spatial_tables[m] for s in sides) for m in spatial.measures}
    notes = [note for data in every for note in data.notes]
    return CountData(
        maps,
        grains,
        classes,
        _shared_legend(runs, classes),
        layout,
        (Part(table, classes, maps, layout, further),),
        distinct([*notes, *_notes(sides, layout, grains)]),
        {own[map]: scores for side, own in named for map, scores in side.data.scores.items()},
        tuple(_renamed(run, own) for side, own in named for run in side.data.runs),
        spatial,
        any(data.needs_check for data in every),
    )


def _as_one_image(data: CountData) -> CountData:
    """A scene without the files of its mosaic, which another run may have cut another way."""
    (image,) = data.layout.images
    layout = replace(data.layout, images=(image._replace(files=()),), image_groups=())
    return data.rekeyed(lambda table: table.with_keys(image=0), layout=layout)


def _map_names(side: _Side) -> dict[str, str]:
    maps = side.data.maps
    return {map: side.name if len(maps) == 1 else f"{side.name}/{map}" for map in maps}


def _renamed(run: Run, names: Mapping[str, str]) -> Run:
    scanned = {new: run.scanned_name(old) for old, new in names.items() if run.has_map(old)}
    return replace(run, options=run.options | {"renamed": scanned})


def _shared_layout(layouts: Sequence[Layout]) -> Layout:
    """The first run's images, in the units that every run can give."""
    tiles = [layout.tile or 0 for layout in layouts]
    tile = math.lcm(*tiles) or None
    has_zones = len({frozenset(layout.zones) for layout in layouts}) == 1
    keys = distinct(key for layout in layouts for key in layout.zone_keys) if has_zones else ()
    return replace(layouts[0].with_zones(keys), tile=tile)


def _with_groups_and_columns(layout: Layout, sides: Sequence[_Side]) -> Layout:
    """Each comes from the first run that has it."""
    grouped = next((side for side in sides if side.data.layout.image_groups), None)
    if grouped and not layout.image_groups:
        groups = np.array(grouped.data.layout.image_groups)[np.argsort(grouped.order)]
        layout = replace(layout, image_groups=tuple(groups.tolist()))
    described = next((side for side in sides if side.data.layout.images[0].columns), None)
    if described:
        theirs = (described.data.layout.images[n] for n in np.argsort(described.order))
        both = zip(layout.images, theirs, strict=True)
        layout = replace(layout, images=tuple(a._replace(columns=b.columns) for a, b in both))
    return layout


def _shared_legend(runs: Mapping[str, CountData], classes: Sequence[int]) -> Legend:
    try:
        return reduce(lambda a, b: merge_legends(a, b, classes), (d.legend for d in runs.values()))
    except InputError as error:
        cause = str(error).partition(": ")[2]
        raise InputError(f"{listing(runs)} cannot be compared: {cause}") from None


def _refusal(first: str, other: str, cause: str) -> InputError:
    return InputError(
        f"{first} and {other} did not see the same reference pixels: {cause} Count both against "
        "the same reference, with the same options."
    )


def _image_order(first: str, ours: Layout, other: str, theirs: Layout) -> Column:
    """Images pair by name, and a single scene with any other."""
    if ours.image_count == theirs.image_count == 1:
        return np.zeros(1, np.int64)
    for name, one, another in ((first, ours, theirs), (other, theirs, ours)):
        known = set(another.image_names)
        if only := [image for image in one.image_names if image not in known]:
            more = f", and {len(only) - 1:,} more" if len(only) > 1 else ""
            raise _refusal(first, other, f"only {name} has the image {only[0]}{more}.")
    return translation(theirs.image_names, ours.image_names)[: theirs.image_count]


def _rekeyed(
    data: CountData,
    order: Column,
    layout: Layout,
    classes: tuple[int, ...],
    grains: Sequence[int],
    table: Table,
) -> Table:
    table = table.relabelled(data.grains, grains, "grain")
    table = table.where(table["grain"] >= 0)
    table = table.relabelled(data.classes, classes, "reference", "predicted")
    table = layout.adopt(table.with_keys(image=order[table["image"]]), data.layout)
    return table if layout.zones else table.with_keys(zone=NO_ZONE)


def _check_same_pixels(first: _Side, other: _Side, layout: Layout) -> None:
    """The classes' sizes must agree in each unit, and so must any checksums of their places."""
    ours, theirs = (_scored(side.shared.table) for side in (first, other))
    gaps = concat([ours, Table(theirs.keys, {"count": -theirs["count"]})]).summed()
    differs = np.zeros(layout.image_count, bool)
    differs[gaps["image"][gaps["count"] != 0]] = True
    their_rasters = other.data.layout.raster_of[np.argsort(other.order)]
    for position, name in enumerate(layout.image_names):
        own = layout.images[layout.raster_of[position]]
        partner = other.data.layout.images[their_rasters[position]]
        has_moved = len({own.checksum, partner.checksum} - {None}) > 1
        if own.grid.shape != partner.grid.shape:
            sizes = ("{1:,} × {0:,}".format(*image.grid.shape) for image in (own, partner))
            cause = "It is {} pixels in one and {} in the other.".format(*sizes)
        elif differs[position]:
            cause = _describe_gap(first, other, position)
        elif has_moved and not (own.files and differs.any()):
            name = layout.raster_names[layout.raster_of[position]]
            cause = "Its classes have the same sizes in both, but lie in other places."
        else:
            continue
        raise _refusal(first.name, other.name, f"the first image that differs is {name}. {cause}")


def _scored(table: Table) -> Table:
    rows = table.where((table["map"] == 0) & (table["grain"] == 0) & (table["reference"] >= 0))
    return Table(rows.keys, {"count": rows["count"]}).summed(*UNIT_KEYS, "reference")


def _describe_gap(first: _Side, other: _Side, image: int) -> str:
    tables = (_scored(side.shared.table) for side in (first, other))
    ours, theirs = (int(rows["count"][rows["image"] == image].sum()) for rows in tables)
    if ours == theirs:
        return "Its reference has other classes, or lies in other zones."
    text = f"It has {plural(ours, 'scored pixel')} in one and {theirs:,} in the other."
    if any(side.data.pixels["predicted_nodata"] for side in (first, other)):
        text += " A map's nodata leaves pixels out, unless both runs have --missing wrong."
    return text


def _notes(sides: Sequence[_Side], layout: Layout, grains: Sequence[int]) -> Iterator[Note]:
    for name, data, shared, order in sides:
        groups = np.array(layout.image_groups)[order].tolist() if layout.image_groups else []
        differs = {
            "tiles": data.layout.tile != layout.tile,
            "zones": bool(data.layout.zones and not layout.zones),
            "grains": data.grains != grains,
            "groups": list(data.layout.image_groups) not in ([], groups),
            **{f"{m} metrics": m not in shared.spatial.measures for m in data.spatial.measures},
        }
        if lost := [what for what, is_other in differs.items() if is_other]:
            text = f"The {listing(lost)} of {name} are not used, as the runs differ in them."
            yield Note("other units", text)
    if len(layout.images) > 1 and layout.tile is None:
        unsure = [s.name for s in sides if any(i.checksum is None for i in s.data.layout.images)]
        if unsure:
            text = (
                f"{listing(unsure)} has no checksum of the reference, so only the size of each "
                "class in each image could be checked."
            )
            yield Note("no checksum", text, "Count it again for a full check.")
