"""What a reproducibility analysis finds, as plain arrays and as a dataset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segeval.model.data import stack_along
from segeval.model.layout import Units
from segeval.notes import Note
from segeval.stats.datasets import class_coords, noted, to_dataset
from segeval.stats.registry import MetricValues
from segeval.stats.reproducibility.levels import SPREAD_STATISTICS, MapView
from segeval.stats.reproducibility.runs import BETWEEN
from segeval.stats.reproducibility.worst import WORST, LeftOutErrors

if TYPE_CHECKING:
    import xarray as xr


class Spread(NamedTuple):
    """One map at one level and grain.

    Attributes:
        values: Each metric along `SPREAD_STATISTICS`.
        used: The units that MICE uses. `left_out` has the rest.
        worst: The name and each measure of up to `WORST` units.
    """

    values: MetricValues
    used: int
    min_gini: float
    left_out: Mapping[str, int]
    worst: Mapping[str, Sequence[Any]]
    left_out_errors: LeftOutErrors


class Reproducibility(NamedTuple):
    """The whole analysis. The command prints it without importing xarray.

    Attributes:
        spreads: For the positions of a map and a grain, that of each level.
        between: For each grain, the models' standard deviations by model, level and `BETWEEN`.
    """

    view: MapView
    levels: Sequence[Units]
    spreads: Mapping[tuple[int, int], Sequence[Spread]]
    models: Sequence[str]
    between: Sequence[MetricValues]
    notes: list[Note]

    @property
    def settings(self) -> dict[str, Any]:
        names = "weight", "confidence", "seed", "interval"
        return {name: getattr(self.view, name) for name in names} | self.view.data.widths

    def to_dataset(self) -> xr.Dataset:
        data = self.view.data
        result = data.for_each_map_and_grain(self._of_one_map)
        if self.models:
            by_grain = [*map(self._of_models, self.between)]
            result = result.assign(stack_along("grain", data.grains, by_grain).data_vars)
        return noted(result.set_xindex("extent"), data.all_notes, self.notes, **self.settings)

    def _of_one_map(self, map: int, grain: int) -> xr.Dataset:
        spreads, data = self.spreads[map, grain], self.view.data
        coords = class_coords(data.classes, data.legend) | {
            "level": [level_name(units) for units in self.levels],
            "across": ("level", [units.by for units in self.levels]),
            "extent": ("level", [units.extent or np.nan for units in self.levels]),
            "statistic": list(SPREAD_STATISTICS),
            "reason": list(spreads[0].left_out),
            "rank": np.arange(1, WORST + 1),
        }
        account = {
            "units": ("level", [len(units) for units in self.levels]),
            "used": ("level", [own.used for own in spreads]),
            "min_gini": spreads[0].min_gini,
            "left_out": (("level", "reason"), [list(own.left_out.values()) for own in spreads]),
            "left_out_error_share": ("level", [own.left_out_errors.share for own in spreads]),
        }
        places = {
            f"worst_{key}": (("level", "rank"), [_padded(own.worst[key], key) for own in spreads])
            for key in spreads[0].worst
        }
        values = MetricValues.stacked([own.values for own in spreads])
        return to_dataset(values, coords, "level", "statistic").assign(account).assign(places)

    def _of_models(self, values: MetricValues) -> xr.Dataset:
        coords = {"model": list(self.models), "between": list(BETWEEN)}
        dataset = to_dataset(values, coords, "model", "level", "between")
        return dataset.rename({name: f"{name}_sd" for name in dataset.data_vars})


def level_name(units: Units) -> str:
    return f"tile {units.side}" if units.by == "tile" else units.by


def _padded(values: Sequence[Any], key: str) -> list[Any]:
    return [
        *values,
        *["" if key in ("unit", "largest_confusion") else np.nan] * (WORST - len(values)),
    ]
