"""Results as xarray datasets: metrics with their labels, places and levels."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from segeval.errors import InputError
from segeval.model.layout import Units
from segeval.model.legend import Legend
from segeval.model.table import code_array
from segeval.notes import Note, as_texts, warn
from segeval.stats.registry import MetricValues
from segeval.stats.scores import Score, Scores
from segeval.text import listing

if TYPE_CHECKING:
    import xarray as xr

_WHOLE = "_whole"
_CLASS_AXES = ("label", "reference", "predicted", "before", "after", "rank")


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


def with_levels(dataset: xr.Dataset, levels: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Add the results at levels of the legend, under names such as `accuracy_at_level1`."""
    if len(set(map(_level_suffix, levels))) < len(levels):
        raise InputError(
            f"The levels {listing(levels)} have names that differ only in spaces or punctuation. "
            "Rename one of those columns in the legend."
        )
    for name, own in levels.items():
        of_classes = [key for key in own.coords if set(own[key].dims) & set(_CLASS_AXES)]
        renamed = {key: f"{key}{_level_suffix(name)}" for key in (*own.data_vars, *of_classes)}
        dataset = dataset.assign(own.rename(renamed).data_vars)
    return dataset.assign_attrs(legend_levels=list(levels)) if levels else dataset


def split_levels(dataset: xr.Dataset) -> tuple[xr.Dataset, dict[str, xr.Dataset]]:
    """The reverse of `with_levels`."""
    names = np.atleast_1d(dataset.attrs.get("legend_levels", [])).tolist()
    keys = {
        name: [str(key) for key in dataset.variables if str(key).endswith(_level_suffix(name))]
        for name in names
    }
    rest = dataset.drop_vars([key for own in keys.values() for key in own])
    levels = {
        name: dataset[own].rename({key: key.removesuffix(_level_suffix(name)) for key in own})
        for name, own in keys.items()
    }
    return rest, levels


def _level_suffix(name: str) -> str:
    return "_at_" + re.sub(r"\W+", "_", name)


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
