"""Counts put in groups, narrowed to some units, or under another legend, without their pixels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.model.data import CountData, Part
from segeval.model.layout import Layout, Units, key_of, split_keys, zones_in
from segeval.model.legend import Legend, check_unions
from segeval.model.markers import IGNORED, UNCLASSIFIED
from segeval.model.table import Table, translation, used
from segeval.notes import Note
from segeval.options.analysis import By
from segeval.text import as_flag, distinct, listing, plural


def grouped(layout: Layout, group: Any) -> Layout:
    """The layout with a group for each image, as `Counts.with_groups` describes."""
    images = layout.image_names
    if isinstance(group, str):
        found = _groups_by_word(layout, group)
    elif _is_keyed_by_name(group):
        by_name = {str(image): own for image, own in group.items()}
        found = [by_name.get(image) for image in images]
    else:
        found = one_for_each_image("group", group, len(images))
    names = tuple("" if own is None or own != own else str(own).strip() for own in found)
    if lacking := [image for image, name in zip(images, names, strict=True) if not name]:
        raise InputError(
            f"Every image needs a group, and there is none for {plural(len(lacking), 'image')}: "
            f"{listing(lacking)}."
        )
    return replace(layout, image_groups=names)


def _is_keyed_by_name(group: Any) -> bool:
    """A pandas Series is, if its index is text. Row numbers would pass for unnamed images."""
    is_series = hasattr(group, "keys") and all(isinstance(key, str) for key in group.keys())  # noqa: SIM118
    return isinstance(group, Mapping) or is_series


def one_for_each_image(keyword: str, values: Any, images: int) -> list[Any]:
    """The items of a list, an array or a tensor."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{keyword} takes a list with an entry for each image, not {values!r}.")
    listed = list(values.tolist() if hasattr(values, "tolist") else values)
    if len(listed) != images:
        raise InputError(
            f"{keyword} lists {len(listed):,} for {plural(images, 'image')}. Give one entry for "
            "each image."
        )
    return listed


def column_named(layout: Layout, wanted: str) -> str | None:
    """The heading, among those that describe the images, that is this one in any case."""
    alike = [own for own in _headings(layout) if own.casefold() == wanted.casefold()]
    return wanted if wanted in alike else next(iter(alike), None)


def _headings(layout: Layout) -> list[str]:
    return [heading for heading, _ in layout.images[0].columns]


def _groups_by_word(layout: Layout, word: str) -> list[Any]:
    if column := column_named(layout, word):
        return [dict(image.columns).get(column) for image in layout.images]
    if word != "folder":
        columns = f" ({listing(_headings(layout), 12)})" if _headings(layout) else ""
        raise InputError(
            f"--group takes 'folder', a column of --pairs{columns} or a table's file, and "
            f"'{word}' is none of them."
        )
    folders = [name.rpartition("/")[0] for name in layout.image_names]
    if not any(folders):
        raise InputError(
            "--group folder needs images in sub-folders, and these are in none. Give a table of "
            "groups instead."
        )
    return [folder or "." for folder in folders]


def selected(data: CountData, wanted: Mapping[By, Any]) -> CountData:
    """Keep the pixels that lie in one of the wanted units of every kind."""
    layout = data.layout
    is_kept = np.ones(layout.image_count, bool)
    zones = layout.zones
    for by, names in wanted.items():
        chosen = _chosen(layout.units(by), names)
        if by == "zone":
            zones = tuple(compress(zones, chosen))
        else:
            is_kept &= chosen if by == "image" else chosen[layout.group_of]
    if not is_kept.any():
        raise InputError("None of those images is in those groups.")

    # Shared ground stays, once, under those of its zones that are kept.
    kept = set(zones)
    keys = [key_of(zones_in(key) & kept) for key in layout.zone_keys]
    overlaps = distinct(filter(None, split_keys(keys)[1]))

    def rows_in_them(table: Table) -> Table:
        table = table.where(is_kept[table["image"]]).relabelled(keys, zones + overlaps, "zone")
        table = table.where(table["zone"] >= 0) if "zone" in wanted else table
        return table.with_keys(image=(np.cumsum(is_kept) - 1)[table["image"]])

    layout = replace(_with_images(layout, is_kept), zones=zones, overlaps=overlaps)
    notes = tuple(data.notes)
    if data.scores:
        text = (
            "The scores are not kept when images, zones or groups are selected, so these counts "
            "have no AUPRC."
        )
        notes += (Note("no AUPRC", text),)
    return data.rekeyed(
        rows_in_them,
        layout=layout.without_checksums() if "zone" in wanted else layout,
        notes=notes,
        scores={},
    ).with_options(selected=True)


def _chosen(units: Units, names: Any) -> Column:
    """Whether each unit is among these. A number stands for the name that it spells."""
    names = names.tolist() if hasattr(names, "tolist") else names
    is_list = isinstance(names, Iterable) and not isinstance(names, str)
    wanted, known = list(map(str, names if is_list else [names])), list(map(str, units.labels))
    positions = translation(wanted, known)[: len(wanted)]
    if not wanted or (positions < 0).any():
        raise InputError(
            f"There is no {units.by} named {listing(map(repr, compress(wanted, positions < 0)))}. "
            f"The {units.by}s are {listing(known)}."
        )
    return np.isin(np.arange(len(known)), positions)


def _with_images(layout: Layout, is_kept: Sequence[bool] | Column) -> Layout:
    """Images keep the names that they had, though those came from their positions."""
    images, start = [], 0
    for name, image in zip(layout.raster_names, layout.images, strict=True):
        kept = is_kept[start : start + (len(image.files) or 1)]
        start += len(kept)
        if any(kept):
            files = tuple(compress(image.files, kept))
            checksum = image.checksum if all(kept) else None
            images.append(image._replace(name=name, files=files, checksum=checksum))
    groups = tuple(compress(layout.image_groups, is_kept))
    return replace(layout, images=tuple(images), image_groups=groups)


def with_legend(data: CountData, given: Legend, options: Mapping[str, Any]) -> CountData:
    """Apply a legend's names and rules on top of the counts' own, and record these options."""
    table, old = data.table, data.legend
    counted = used(data.classes, table["reference"], table["predicted"])
    ignored = np.array([*(code in given.ignore for code in data.classes), False])
    dropped, missed = (ignored[np.maximum(table[side], -1)] for side in ("reference", "predicted"))
    _check_needs_no_pixels(data, given, is_counted=bool((dropped | missed).any()))
    notes = list(data.notes)
    if given.ignore - old.ignore and (data.pixels["outside"] or data.pixels["predicted_nodata"]):
        text = (
            "The pixels with no prediction are still listed as such, even where their class is now "
            "ignored, as the saved run does not know their class. No metric is affected."
        )
        notes.append(Note("account of a saved run", text))
    table = table.with_keys(
        reference=np.where(dropped, IGNORED, table["reference"]),
        predicted=np.where(dropped, IGNORED, np.where(missed, UNCLASSIFIED, table["predicted"])),
    )
    seen = used(data.classes, table["reference"], table["predicted"])
    if given.names and 0 not in given.names and (data.layout.has_volumes or data.is_multilabel):
        given = replace(given, names={0: old.name(0), **given.names})  # the background
    if given.names and (unknown := sorted(set(seen) - set(given.classes))):
        raise InputError(
            f"The saved run has the codes {listing(unknown)}, which the legend lacks. Add them to "
            "the legend, or give them to --ignore."
        )
    declared = given.classes or set(data.classes) - set(counted)
    legend = replace(
        given if given.names else old,
        colours={**old.colours, **given.colours},
        ignore=old.ignore | given.ignore,
        exclude_from_mean=old.exclude_from_mean | given.exclude_from_mean,
        unions={**old.unions, **given.unions},
        tolerances=given.tolerances or old.tolerances,
    )
    _check_sets_were_measured(data, legend)
    known = legend if data.has_legend or given.names else replace(legend, names={})
    check_unions(options.get("union", {}), known, is_binary=True in data.option_values("binary"))
    rules = {"ignore": sorted(legend.ignore), "exclude_from_mean": sorted(legend.exclude_from_mean)}
    changes = {name: rules.get(name, value) for name, value in options.items()}
    return replace(
        data,
        classes=tuple(sorted({*seen, *declared} - legend.ignore)),
        legend=legend,
        notes=tuple(notes),
        scores={
            name: scores.under(legend, renamed=bool(given.names))
            for name, scores in data.scores.items()
        },
        layout=data.layout.without_checksums() if dropped.any() else data.layout,
        parts=(Part(table, data.classes, data.maps, data.layout, data.spatial_tables),),
    ).with_options(**changes)


def _check_sets_were_measured(data: CountData, legend: Legend) -> None:
    measured = [as_flag(name) for name, own in data.spatial_tables.items() if "union" in own.keys]
    if measured and legend.unions != data.legend.unions:
        raise InputError(
            f"In a run with {measured[0]}, another --union needs the rasters. Count them again "
            "with it."
        )
    if data.distance_unit and legend.tolerances != data.legend.tolerances:
        raise InputError(
            "In a run with --distances, a legend's tolerances need the rasters. Count them again "
            "with that legend."
        )


def _check_needs_no_pixels(data: CountData, given: Legend, *, is_counted: bool) -> None:
    """Raise unless the counts hold all that a scan with this legend would find."""
    added = given.ignore - data.legend.ignore
    thresholds = data.option_values("reference_threshold")
    thresholds |= {
        run.map_option(map, "threshold") for run in data.runs for map in run.inputs["predicted"]
    }
    # --binary keeps code 0 apart, and a threshold keeps none.
    merged = added if thresholds - {None} else added - {0}
    hidden_by = {
        "scores or coarser grains": is_counted and (data.grains != (1,) or data.scores),
        "--binary or a threshold": merged and True in data.option_values("binary"),
        listing(map(as_flag, data.spatial.options)): data.spatial.options
        and (is_counted or (added and data.spatial.erode)),
        "--align majority": added and {"majority", "auto"} & data.option_values("align"),
    }
    for cause, applies in hidden_by.items():
        if applies:
            raise InputError(
                f"In a run with {cause}, ignoring a class needs the rasters. Count them again with "
                "--ignore."
            )
    by_flag = {code for run in data.runs for code in run.options.get("ignore", ())}
    restored = data.legend.ignore.intersection(given.classes) - by_flag
    if restored and (data.pixels["ignored"] or (data.table["predicted"] == UNCLASSIFIED).any()):
        raise InputError(
            f"The run ignored {listing(sorted(restored))}, so scoring that as a class needs the "
            "rasters. Count them again with this legend."
        )
