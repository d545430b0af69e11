"""Results as xarray datasets: metrics with their labels and places, and change between dates."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.geo.area import SQUARE_METRES_PER_HECTARE
from segeval.model.layout import Units, ZoneKey, by_single_zone, split_keys
from segeval.model.legend import Legend
from segeval.model.markers import MASKED, OUTSIDE, PREDICTED_NODATA, UNCLASSIFIED
from segeval.model.table import Table, code_array, sum_by
from segeval.notes import Note, as_texts, warn
from segeval.stats.registry import MetricValues
from segeval.stats.scores import Score, Scores

if TYPE_CHECKING:
    import xarray as xr

_WHOLE = "_whole"
_LEFT_OUT = {
    "masked": MASKED,
    "nodata": PREDICTED_NODATA,
    "ignored": UNCLASSIFIED,
    "outside": OUTSIDE,
}
_MOST_MATRIX_CELLS = 50_000_000


def class_coords(classes: Sequence[int], legend: Legend) -> dict[str, Any]:
    coords = {"label": code_array(classes), "name": ("label", [legend.name(c) for c in classes])}
    if legend.colours:
        coords["colour"] = ("label", [legend.colours.get(code, "") for code in classes])
    return coords


def to_dataset(values: MetricValues, coords: Mapping[str, Any], *dims: str) -> xr.Dataset:
    import xarray as xr

    overall = {name: (dims, array) for name, array in values.overall.items()}
    per_class = {name: ((*dims, "label"), array) for name, array in values.per_class.items()}
    return xr.Dataset(overall | per_class, coords)


def with_unions(dataset: xr.Dataset, of_unions: xr.Dataset) -> xr.Dataset:
    """Add the class metrics of unions along `union`, under names such as `union_f1`."""
    names = {name: f"union_{name}" for name, own in of_unions.items() if "label" in own.dims}
    own = of_unions[list(names)].rename(names).swap_dims(label="name").drop_vars("label")
    return dataset.assign(own.rename(name="union").data_vars)


def to_statistics_dataset(
    values: MetricValues, statistics: Sequence[str], coords: Mapping[str, Any], *dims: str
) -> xr.Dataset:
    """Arrays along `dims` and then `statistics`, of which the last is whether a score is thin.

    That one is no number, so it becomes a variable of its own, such as `mice_thin`.
    """
    before: Any = (slice(None),) * len(dims)
    numbers = values.mapped(lambda array: array[*before, :-1])
    dataset = to_dataset(
        numbers, {**coords, "statistic": list(statistics[:-1])}, *dims, "statistic"
    )
    marks = {
        f"{name}_thin": ((*dims, *more), array[*before, -1] > 0)
        for group, more in zip(values, ((), ("label",)), strict=True)
        for name, array in group.items()
    }
    return dataset.assign(marks)


def scores_dataset(
    scores: Scores[Score], statistics: Sequence[str], coords: Mapping[str, Any], *dims: str
) -> xr.Dataset:
    return to_statistics_dataset(scores.stacked(statistics, len(dims)), statistics, coords, *dims)


def to_unit_dataset(values: MetricValues, coords: Mapping[str, Any], units: Units) -> xr.Dataset:
    """The tiles of one scene as a grid, those of several as a list, and other units by name."""
    layout = units.layout
    if units.by != "tile":
        return to_dataset(values, {**coords, units.by: list(units.labels)}, units.by)
    numbers = np.arange(len(units))
    (image, row, col), (x, y) = units.tiles(numbers), units.centres(numbers)
    if len(layout.images) > 1:
        images = np.array(layout.raster_names)[image]
        places = {"image": images, "row": row, "col": col, "y": y, "x": x}
        return to_dataset(values, {**coords, **{k: ("tile", v) for k, v in places.items()}}, "tile")
    grid, shape = layout.images[0].grid, tuple(units.shapes[0])
    x, y, rows, cols = x.reshape(shape), y.reshape(shape), np.arange(shape[0]), np.arange(shape[1])
    axes: dict[str, Any] = {"y": y[:, 0], "x": x[0], "row": ("y", rows), "col": ("x", cols)}
    if grid.rotated:  # then x and y are in pixels, as no axis runs along the map's
        axes |= {"y": (rows + 0.5) * units.side, "x": (cols + 0.5) * units.side}
        axes |= {"yc": (("y", "x"), y), "xc": (("y", "x"), x)}
    elif grid.crs:  # as rioxarray reads it
        axes["spatial_ref"] = ((), 0, {"crs_wkt": grid.crs, "spatial_ref": grid.crs})
    gridded = values.mapped(lambda array: array.reshape(*shape, *array.shape[1:]))
    return to_dataset(gridded, {**coords, **axes}, "y", "x")


def with_whole(by_zone: xr.Dataset, whole: xr.Dataset) -> xr.Dataset:
    """Results along `zone`, and beside each that of the whole map, as in `accuracy_whole`."""
    return by_zone.assign({f"{name}{_WHOLE}": array for name, array in whole.data_vars.items()})


def of_whole(result: xr.Dataset) -> xr.Dataset:
    """The results of the whole map under their plain names, whether or not there are zones."""
    if "zone" not in result.dims:
        return result
    whole = result.drop_dims("zone")
    return whole.rename({name: str(name).removesuffix(_WHOLE) for name in whole.data_vars})


def noted(dataset: xr.Dataset, known: Iterable[Note], new: list[Note], **attrs: Any) -> xr.Dataset:
    """Record all notes in the attributes, and warn of those that the caller has not had yet."""
    warn(new)
    return dataset.assign_attrs(notes=[*as_texts(known), *as_texts(new)], **attrs)


def change_dataset(
    steps: Mapping[tuple[str, str], Table],
    classes: Sequence[int],
    legend: Legend,
    zone_keys: Sequence[ZoneKey],
) -> xr.Dataset:
    """Gain, loss, net change and swap, from the counts of transitions (Pontius et al. 2004).

    `steps` has the rows of each pair of dates, with the earlier as their `reference`.
    """
    zones, _ = split_keys(zone_keys)
    if len(steps) * max(len(zones), 1) * len(classes) ** 2 > _MOST_MATRIX_CELLS:
        raise InputError(
            f"The matrices of all steps and zones would have over {_MOST_MATRIX_CELLS:,} cells, "
            "which is the limit. Take fewer dates or zones at a time."
        )
    tables, codes = list(steps.values()), code_array(classes)
    coords = class_coords(classes, legend) | {"before": codes, "after": codes}
    coords |= {"step": [f"{earlier} to {later}" for earlier, later in steps]}
    coords["start"] = "step", [earlier for earlier, _ in steps]
    coords["end"] = "step", [later for _, later in steps]
    pooled = [table.with_keys(zone=0) for table in tables]
    result = _by_zone(pooled, len(classes), 1, coords).squeeze("zone")
    if zones:
        whole_zones = [by_single_zone(table, zone_keys) for table in tables]
        by_zone = _by_zone(whole_zones, len(classes), len(zones), coords | {"zone": list(zones)})
        result = with_whole(by_zone, result)
    accounts = list(map(_account, tables))
    result["pixel_account"] = ("step", "reason"), [list(own.values()) for own in accounts]
    return result.assign_coords(reason=list(accounts[0]))


def _by_zone(tables: Sequence[Table], size: int, zones: int, coords: dict[str, Any]) -> xr.Dataset:
    import xarray as xr

    def matrices(table: Table, amount: str) -> Column:
        rows = table.where((table["predicted"] >= 0) & (table["zone"] >= 0))
        cell = (rows["zone"] * size + rows["reference"]) * size + rows["predicted"]
        return sum_by(cell, rows[amount], zones * size**2).reshape(zones, size, size)

    amounts = {("pixels", "pixels"): np.array([matrices(table, "count") for table in tables])}
    if all("area" in table.amounts for table in tables):
        metres = np.array([matrices(table, "area") for table in tables])
        amounts["area_ha", "ha"] = metres / SQUARE_METRES_PER_HECTARE
    variables: dict[str, Any] = {}
    for (name, unit), cells in amounts.items():
        variables[name] = ("step", "zone", "before", "after"), cells
        for component, values in _components(cells).items():
            variables[f"{component}_{unit}"] = ("step", "zone", "label"), values
    return xr.Dataset(variables, coords)


def _components(cells: Column) -> dict[str, Column]:
    """Of matrices with the earlier date in rows."""
    changed = cells * ~np.eye(cells.shape[-1], dtype=bool)
    gain, loss = changed.sum(axis=-2), changed.sum(axis=-1)
    totals = {"before": cells.sum(axis=-1), "after": cells.sum(axis=-2)}
    return totals | {
        "gain": gain,
        "loss": loss,
        "net": gain - loss,
        "swap": 2 * np.minimum(gain, loss),
    }


def _account(table: Table) -> dict[str, int]:
    """A pixel that is left out has its reason as its later class."""
    later, pixels = table["predicted"], table["count"]
    left_out = {reason: int(pixels[later == marker].sum()) for reason, marker in _LEFT_OUT.items()}
    return {"total": int(pixels.sum()), "scored": int(pixels[later >= 0].sum()), **left_out}
