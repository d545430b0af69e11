"""A level of a legend: its classes joined into groups, and counts with each group as a class."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from segeval.arrays import Column
from segeval.model.legend import Legend
from segeval.model.table import Table, translation

if TYPE_CHECKING:
    from segeval.model.data import CountData


@dataclass(frozen=True, eq=False)
class LegendLevel:
    """The groups that one column of a legend makes.

    Attributes:
        name: The column's heading.
        group_of: The code of each class's group.
        legend: That of the groups.
    """

    name: str
    group_of: Mapping[int, int]
    legend: Legend

    def groups(self, classes: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted({self.group_of[code] for code in classes}))

    def positions(self, classes: Sequence[int]) -> Column:
        """Each class's position among the `groups` of these, and after them the markers."""
        return translation([self.group_of[code] for code in classes], self.groups(classes))

    def regrouped(self, table: Table, classes: Sequence[int]) -> Table:
        """The rows, with their two sides pointing into the `groups` of these classes."""
        position, sides = self.positions(classes), ("reference", "predicted")
        return table.with_keys(**{side: position[table.keys[side]] for side in sides})

    def of_counts(self, data: CountData) -> CountData:
        """Only the confusion is kept. Edges, objects and scores cannot be joined without pixels."""
        data.spatial.refuse("--legend-level", ["multilabel"])
        data = data.select(grain=data.grains[0])
        return data.rekeyed(
            lambda table: self.regrouped(table, data.classes),
            classes=self.groups(data.classes),
            legend=self.legend,
            notes=(),
            scores={},
            spatial=data.spatial.without(data.spatial.measures),
            needs_check=False,
        )
