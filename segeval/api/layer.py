"""`segeval.layer`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from segeval.api.tables import changed_settings, document_of
from segeval.errors import InputError
from segeval.inputs.zone_shapes import recorded_zones, zone_shapes
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.model.layout import By
from segeval.output.documents import Document
from segeval.output.layers import point_layer, unit_layers, unit_outlines
from segeval.output.sample_documents import kind_of
from segeval.output.writers.vectors import Layer, write_layers
from segeval.paths import StrPath
from segeval.stats.jackknife import JackknifeBlock
from segeval.stats.proportions import Interval
from segeval.stats.tallies import Weight

if TYPE_CHECKING:
    import xarray as xr

_MOST_UNITS = 200_000


def layer(
    result: Counts | xr.Dataset,
    path: StrPath,
    *,
    by: By | None = None,
    baseline: str | None = None,
    block: JackknifeBlock | None = None,
    confidence: float = 0.95,
    weight: Weight | None = None,
    interval: Interval = "adjusted",
) -> None:
    """Write a GeoPackage of zones, tiles or sample points, each with its results as fields.

    Each map, or each step of change, gets a layer. A class's fields end in its code. Tiles with
    no scored pixel are left out. It needs the ``vector`` extra.

    Args:
        result: From `count` or `load`; from `estimate`, for its zones and its points; or from
            `change` with zones. The zones' file must still be where it was.
        path: A ``.gpkg`` file. Of existing ones, only an earlier layer is replaced.
        by: For counts, the units. By default the zones if there are any, and else the tiles.
        baseline: As in `tables`. Likewise `block`, `confidence`, `weight` and `interval`.
    """
    settings = changed_settings(layer, locals())
    if isinstance(result, Counts):
        data = data_of(result)
        by = by or ("zone" if data.layout.zones else "tile" if data.layout.tile else "image")
        if by == "group":
            raise InputError("A layer holds zones, tiles or images. Groups have no outline.")
        document, sources = document_of(result, settings | {"by": by})
        layers = _of_counts(data, document)
    elif kind_of(result) in ("estimate", "change"):
        document, sources = document_of(result, settings)
        layers = _of_dataset(result, document)
    else:
        raise InputError("A layer takes the result of count, estimate or change.")
    write_layers(layers, path, sources)


def _of_counts(data: CountData, document: Document) -> Iterator[Layer]:
    listed = document["maps"][0]["units"]
    units = listed.units
    numbers = np.flatnonzero((listed.values.overall["scored"] > 0) | (units.by != "tile"))
    if len(numbers) > _MOST_UNITS:
        raise InputError(
            f"A layer takes up to {_MOST_UNITS:,} {units.by}s, and there are {len(numbers):,}."
            + " Take a larger --tile, or write a --tile-map." * (units.by == "tile")
        )
    if units.by == "zone":
        outlines = zone_shapes(recorded_zones(data.runs), data.layout.zones)
    else:
        outlines = unit_outlines(units, numbers)
    return unit_layers(document, f"{units.by}s", outlines, numbers)


def _of_dataset(result: xr.Dataset, document: Document) -> Iterator[Layer]:
    is_change, source = kind_of(result) == "change", result.encoding.get("zones")
    if is_change and "zone" not in result.dims:
        raise InputError("A layer of change holds its zones, so it needs --zones FILE.")
    if source or is_change:
        zones = result["zone"].values.tolist()
        yield from unit_layers(document, "zones", zone_shapes(source, zones), np.arange(len(zones)))
    if not is_change:
        yield point_layer(result)
