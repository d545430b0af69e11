"""A change analysis as named arrays. They need no xarray, which is slow to import."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.geo.area import SQUARE_METRES_PER_HECTARE
from segeval.kernels import histories
from segeval.measures.rows import Rows
from segeval.model.layout import Zone
from segeval.model.legend import Legend
from segeval.model.markers import MASKED, OUTSIDE, PREDICTED_NODATA, UNCLASSIFIED
from segeval.model.table import Table, code_array, sum_by
from segeval.series.ranking import Ranked, Regions
from segeval.stats.datasets import class_coords, of_whole, with_whole
from segeval.text import distinct

if TYPE_CHECKING:
    import xarray as xr

Variables = dict[str, tuple[tuple[str, ...], Column]]  # the dimensions and the values of each

_LEFT_OUT = {
    "masked": MASKED,
    "nodata": PREDICTED_NODATA,
    "ignored": UNCLASSIFIED,
    "outside": OUTSIDE,
}
REASONS = ("total", "scored", *_LEFT_OUT)
_PATTERNS = {
    "ever_changed": histories.EVER_CHANGED,
    "changed_once": histories.CHANGED_ONCE,
    "returned": histories.RETURNED,
    "flicker": histories.FLICKER,
    "left_out": histories.HAS_GAP | histories.EVER_CHANGED,  # it has a class at only some dates
}
_KEY_OF_A_DIMENSION = {
    "step": "map",
    "before": "reference",
    "after": "predicted",
    "label": "reference",
}
_MOST_MATRIX_CELLS = 50_000_000


def steps_between(dates: int) -> tuple[tuple[int, int], ...]:
    """Each pair of consecutive dates, and then the first and the last."""
    return distinct([*pairwise(range(dates)), (0, dates - 1)])


class ChangeArrays(NamedTuple):
    """Along the dimension `zone`, the whole map comes after the `zones`."""

    dates: Sequence[str]
    classes: Sequence[int]
    legend: Legend
    zones: Sequence[Zone]
    variables: Variables

    @property
    def steps(self) -> list[tuple[str, str]]:
        return [(self.dates[i], self.dates[j]) for i, j in steps_between(len(self.dates))]

    def whole(self, name: str) -> Column:
        dims, values = self.variables[name]
        return np.asarray(np.take(values, -1, dims.index("zone")))

    def to_dataset(self) -> xr.Dataset:
        import xarray as xr

        codes, variables = code_array(self.classes), dict(self.variables)
        coords = class_coords(self.classes, self.legend) | {"before": codes, "after": codes}
        coords["step"] = [f"{start} to {end}" for start, end in self.steps]
        starts, ends = map(list, zip(*self.steps, strict=True))
        coords |= {"start": ("step", starts), "end": ("step", ends)}
        if "trajectory" in variables:
            ranks = np.arange(self.whole("trajectory").size) + 1
            coords |= {"date": list(self.dates), "rank": ranks}
        account = variables.pop("pixel_account")
        every = xr.Dataset(variables, coords)
        dataset = every.isel(zone=-1)
        if self.zones:
            by_zone = every.isel(zone=slice(-1)).assign_coords(zone=list(self.zones))
            dataset = with_whole(by_zone, dataset)
        return dataset.assign(pixel_account=account).assign_coords(reason=list(REASONS))

    @classmethod
    def of(cls, dataset: xr.Dataset, dates: Sequence[str]) -> ChangeArrays:
        """The reverse of `to_dataset`."""
        whole, codes = of_whole(dataset), dataset["label"].values.tolist()
        names, colours = (
            dict(zip(codes, dataset[key].values.tolist(), strict=True)) if key in dataset else {}
            for key in ("name", "colour")
        )
        zones = dataset["zone"].values.tolist() if "zone" in dataset.dims else []
        variables: dict[Any, Any] = {
            "pixel_account": (("step", "reason"), whole["pixel_account"].values)
        }
        for name, own in whole.drop_vars("pixel_account").data_vars.items():
            axis = int("step" in own.dims)
            values = np.expand_dims(own.values, axis)
            values = np.concatenate([dataset[name].values, values], axis) if zones else values
            variables[name] = (*own.dims[:axis], "zone", *own.dims[axis:]), values
        return cls(dates, codes, Legend(names, colours), zones, variables)


def of_steps(rows: Rows, regions: Regions, dates: int) -> Variables:
    """Gain, loss, net change and swap, from the counts of transitions (Pontius et al. 2004).

    The rows' `map` is their step, and their `reference` is the earlier class.
    """
    steps, classes = len(steps_between(dates)), len(rows.classes)
    if steps * max(len(regions.names), 1) * classes**2 > _MOST_MATRIX_CELLS:
        raise InputError(
            f"The matrices of all steps and zones would have over {_MOST_MATRIX_CELLS:,} cells, "
            "which is the limit. Take fewer dates or zones at a time."
        )
    table, variables = rows.table.summed("map", "zone", "reference", "predicted"), Variables()
    scored = regions.rows(table.where(table["predicted"] >= 0), rows.zones)
    for unit, values in _in_units(scored).items():
        dims, cells = _spread(
            scored, values, step=steps, zone=regions.size, before=classes, after=classes
        )
        variables["pixels" if unit == "pixels" else "area_ha"] = dims, cells
        for component, by_class in _components(cells).items():
            variables[f"{component}_{unit}"] = ("step", "zone", "label"), by_class
    # A pixel that is left out has its reason as its later class.
    later = table["predicted"]
    kinds = [True, later >= 0, *(later == marker for marker in _LEFT_OUT.values())]
    account = [sum_by(table["map"], table["count"] * kind, steps) for kind in kinds]
    return variables | {"pixel_account": (("step", "reason"), np.transpose(account))}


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


def of_series(sizes: Rows, events: Rows, ranked: Ranked, regions: Regions, dates: int) -> Variables:
    """Each class's size at each date, how much ground changed in each way, and the trajectories."""
    rows, zones, variables = regions.rows(sizes.table, sizes.zones), regions.size, Variables()
    for unit, values in _in_units(rows).items():
        name = "series_pixels" if unit == "pixels" else "series_area_ha"
        variables[name] = _spread(rows, values, zone=zones, date=dates, label=len(sizes.classes))
    rows = regions.rows(events.table.summed("zone", "pattern"), events.zones)
    for name, bits in _PATTERNS.items():
        applies = rows["pattern"] & (bits | histories.HAS_GAP) == bits
        for unit, values in _in_units(rows).items():
            variables[f"{name}_{unit}"] = _spread(rows, values * applies, zone=zones)
    rows, ranks = ranked.rows, int(ranked.rows["rank"].max(initial=0)) + 1
    for unit, values in _in_units(rows).items():
        variables[f"trajectory_{unit}"] = _spread(rows, values, zone=zones, rank=ranks)
    listed, index = np.unique(rows["index"], return_inverse=True)
    texts = np.array(["", *(",".join(map(str, ranked.sizes.path(own))) for own in listed)], object)
    dims, number = _spread(rows, index + 1, zone=zones, rank=ranks)
    return variables | {"trajectory": (dims, texts[number])}


def _in_units(table: Table) -> dict[str, Column]:
    """The rows' amounts in "pixels" and, if their ground area is known, in "ha"."""
    if "area" not in table.amounts:
        return {"pixels": table["count"]}
    return {"pixels": table["count"], "ha": table["area"] / SQUARE_METRES_PER_HECTARE}


def _spread(rows: Table, values: Column, **sizes: int) -> tuple[tuple[str, ...], Column]:
    """From a value for each row, to an array along these dimensions."""
    array = np.zeros(list(sizes.values()), values.dtype)
    np.add.at(array, tuple(rows[_KEY_OF_A_DIMENSION.get(dim, dim)] for dim in sizes), values)
    return tuple(sizes), array
