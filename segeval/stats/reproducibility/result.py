"""What a reproducibility analysis finds, and the same as a dataset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from segeval.model.data import stack_along
from segeval.model.layout import Units
from segeval.notes import Note
from segeval.options.analysis import By
from segeval.stats.datasets import class_coords, noted, to_dataset
from segeval.stats.registry import MetricValues
from segeval.stats.reproducibility.levels import Level, MapView, Spread
from segeval.stats.reproducibility.runs import Deviations
from segeval.stats.reproducibility.worst import WORST, LeftOutErrors, WorstUnit
from segeval.stats.scores import Scores

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class AtLevel:
    """One kind of unit at one grain. Of all its `units`, MICE has `used` these many."""

    across: By
    grain: int
    extent: int | None
    units: int
    used: int

    @staticmethod
    def of(level: Level) -> AtLevel:
        units = level.units
        return AtLevel(units.by, level.grain_side, units.extent, len(units), int(level.mixed.sum()))

    @property
    def place(self) -> dict[str, int | str | None]:
        return {"across": self.across, "grain": self.grain, "extent": self.extent}


@dataclass(frozen=True)
class LevelSpread(AtLevel):
    """One map at a level. `left_out` has the units that MICE does not use, by reason."""

    scores: Scores[Spread]
    min_gini: float
    left_out: Mapping[str, int]
    left_out_errors: LeftOutErrors
    worst: Sequence[WorstUnit]


@dataclass(frozen=True)
class LevelDeviations(AtLevel):
    """One model at a level."""

    scores: Scores[Deviations]


class Reproducibility(NamedTuple):
    """The whole analysis. A grain goes by its position.

    Attributes:
        spreads: For a map's position and a grain, that of each level.
        deviations: For a model's name and a grain, those of each level.
    """

    view: MapView
    levels: Sequence[Units]
    spreads: Mapping[tuple[int, int], Sequence[LevelSpread]]
    deviations: Mapping[tuple[str, int], Sequence[LevelDeviations]]
    notes: list[Note]

    def to_dataset(self, *, has_metric: bool) -> xr.Dataset:
        """With the user's own metric, the worst units have its value too."""
        data, view = self.view.data, self.view
        of_worst = [name for name in WorstUnit._fields if has_metric or name != "value"]
        result = data.for_each_map_and_grain(lambda *at: self._of_map(self.spreads[at], of_worst))
        if self.deviations:
            by_grain = list(map(self._of_models, range(len(data.grains))))
            result = result.assign(stack_along("grain", data.grains, by_grain).data_vars)
        settings = {"weight": view.weight, "confidence": view.confidence, **data.widths}
        return noted(result.set_xindex("extent"), data.all_notes, self.notes, **settings)

    def _of_map(self, spreads: Sequence[LevelSpread], of_worst: Sequence[str]) -> xr.Dataset:
        data = self.view.data
        coords = class_coords(data.classes, data.legend) | {
            "level": [level_name(units) for units in self.levels],
            "across": ("level", [own.across for own in spreads]),
            "extent": ("level", [own.extent or np.nan for own in spreads]),
            "statistic": list(Spread._fields),
            "reason": list(spreads[0].left_out),
            "rank": np.arange(1, WORST + 1),
        }
        account = {
            "units": ("level", [own.units for own in spreads]),
            "used": ("level", [own.used for own in spreads]),
            "min_gini": spreads[0].min_gini,
            "left_out": (("level", "reason"), [list(own.left_out.values()) for own in spreads]),
            "left_out_error_share": ("level", [own.left_out_errors.share for own in spreads]),
        }
        padding = [WorstUnit(value=np.nan)] * WORST
        worst = [[*own.worst, *padding][:WORST] for own in spreads]
        places = {
            f"worst_{key}": (("level", "rank"), [[getattr(u, key) for u in row] for row in worst])
            for key in of_worst
        }
        values = MetricValues.stacked([own.scores.stacked(Spread._fields) for own in spreads])
        return to_dataset(values, coords, "level", "statistic").assign(account).assign(places)

    def _of_models(self, grain: int) -> xr.Dataset:
        by_model = {
            model: MetricValues.stacked([own.scores.stacked(Deviations._fields) for own in levels])
            for (model, at), levels in self.deviations.items()
            if at == grain
        }
        kinds = [name.removeprefix("sd_between_") for name in Deviations._fields]
        values = MetricValues.stacked(list(by_model.values()))
        coords = {"model": list(by_model), "between": kinds}
        dataset = to_dataset(values, coords, "model", "level", "between")
        return dataset.rename({name: f"{name}_sd" for name in dataset.data_vars})


def level_name(units: Units) -> str:
    return f"tile {units.side}" if units.by == "tile" else units.by
