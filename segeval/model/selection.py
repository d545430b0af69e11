"""The counts of some images, zones or groups."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from segeval.errors import InputError
from segeval.model.data import CountData
from segeval.model.layout import By, Layout, Units
from segeval.model.table import Column, Table, translation
from segeval.model.zones import key_of, split_keys, zones_in
from segeval.notes import Note
from segeval.text import distinct, listing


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
        text = "Scores cannot be selected, so this part of the counts has no AUPRC."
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
