"""The steps from one date to another: their transitions, and each class's gain and loss."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.geo.area import SQUARE_METRES_PER_HECTARE
from segeval.model.layout import ZoneKey, by_single_zone, split_keys
from segeval.model.legend import Legend
from segeval.model.markers import MASKED, OUTSIDE, PREDICTED_NODATA, UNCLASSIFIED
from segeval.model.table import Table, code_array, sum_by
from segeval.stats.datasets import class_coords, with_whole

if TYPE_CHECKING:
    import xarray as xr

_LEFT_OUT = {
    "masked": MASKED,
    "nodata": PREDICTED_NODATA,
    "ignored": UNCLASSIFIED,
    "outside": OUTSIDE,
}
_MOST_MATRIX_CELLS = 50_000_000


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


def in_units(table: Table) -> dict[str, Column]:
    """The rows' amounts in "pixels" and, if their ground area is known, in "ha"."""
    if "area" not in table.amounts:
        return {"pixels": table["count"]}
    return {"pixels": table["count"], "ha": table["area"] / SQUARE_METRES_PER_HECTARE}


def _by_zone(tables: Sequence[Table], size: int, zones: int, coords: dict[str, Any]) -> xr.Dataset:
    import xarray as xr

    def matrices(table: Table, unit: str) -> Column:
        rows = table.where((table["predicted"] >= 0) & (table["zone"] >= 0))
        cell = (rows["zone"] * size + rows["reference"]) * size + rows["predicted"]
        return sum_by(cell, in_units(rows)[unit], zones * size**2).reshape(zones, size, size)

    variables: dict[str, Any] = {}
    for unit in in_units(tables[0]):
        cells = np.array([matrices(table, unit) for table in tables])
        name = "pixels" if unit == "pixels" else "area_ha"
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
