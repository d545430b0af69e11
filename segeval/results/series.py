"""What is known of three or more dates together, over all the ground or in one zone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from segeval.arrays import Column
from segeval.model.layout import Zone

# The ways in which ground may have changed, by their names in JSON.
KINDS_OF_CHANGE = ("ever_changed", "changed_once", "returned", "flicker")


class Trajectory(NamedTuple):
    """The classes that some ground had, in order and with repeats joined."""

    classes: Sequence[int]
    names: Sequence[str]
    pixels: int
    area_ha: float | None

    @property
    def name(self) -> str:
        return " → ".join(self.names)

    @property
    def codes(self) -> str:
        return " → ".join(map(str, self.classes))

    @property
    def amount(self) -> float:
        return self.pixels if self.area_ha is None else self.area_ha


@dataclass(frozen=True)
class Series:
    """It is of the pixels that have a class at every date.

    Attributes:
        pixels: By date and class. Likewise `hectares`, if there is a CRS.
        totals: Such as `total_ha`, `returned_pixels` and `left_out_pixels`.
        trajectories: The largest, of which those of one class never changed.
        zone: Its name, unless this is the whole.
    """

    pixels: Column
    hectares: Column | None
    totals: Mapping[str, float]
    trajectories: Sequence[Trajectory]
    zone: Zone | None = None
    units: Sequence[Series] = ()

    @property
    def unit(self) -> str:
        return "pixels" if self.hectares is None else "ha"

    @property
    def amounts(self) -> Column:
        """By date and class, in its `unit`."""
        return self.pixels if self.hectares is None else self.hectares

    @property
    def place(self) -> dict[str, Zone]:
        return {} if self.zone is None else {"zone": self.zone}

    def total(self, name: str) -> float:
        return self.totals[f"{name}_{self.unit}"]
