"""Intervals and differences within each zone or group, from the blocks that lie in it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.notes import Note
from segeval.options.analysis import By, JackknifeBlock, Weight
from segeval.stats.block_intervals import SERIAL_IMAGES, Jackknife
from segeval.stats.jackknife import FEWEST_BLOCKS, Blocks
from segeval.stats.metrics import measure
from segeval.stats.models import DIFFERENCE_STATISTICS, Model
from segeval.stats.proportions import STATISTICS
from segeval.stats.registry import WITH_INTERVALS, MetricValues, metric_names
from segeval.text import listing


class Subsets(NamedTuple):
    """Zones or groups, and the analysis within each, or None where it has too few blocks."""

    whole: Jackknife
    units: Units
    jackknives: Sequence[Jackknife | None]

    @classmethod
    def of(cls, whole: Jackknife, by: By, block: JackknifeBlock | None) -> "Subsets":
        def within(number: int) -> Jackknife | None:
            data = whole.data.within(by, number)
            if (data.rows().keys["reference"] >= 0).sum() < FEWEST_BLOCKS:
                return None
            blocks = Blocks.choose(data, block)
            return replace(whole, data=data, blocks=blocks) if blocks.enough else None

        units = whole.data.layout.units(by)
        return cls(whole, units, list(map(within, range(len(units)))))

    def intervals(self, map: int, grain: int) -> MetricValues:
        """Along the units and `STATISTICS`."""
        values = _unit_values(self.whole.data, map, grain, self.units, self.whole.weight)
        return self._filled(
            values,
            len(STATISTICS),
            lambda own: own.intervals(map, grain).values(),
        )

    def differences(self, map: int, base: int, grain: int) -> MetricValues:
        """Along the units and `DIFFERENCE_STATISTICS`."""

        def tested(own: Jackknife) -> MetricValues:
            ours, theirs = (Model.of(own, [each], grain) for each in (map, base))
            return ours.differences(theirs)

        values = unit_differences(self.whole.data, map, base, grain, self.units, self.whole.weight)
        return self._filled(values, len(DIFFERENCE_STATISTICS), tested)

    def notes(self) -> list[Note]:
        def those(test: Callable[[Jackknife | None], object]) -> str:
            named = zip(self.units.labels, self.jackknives, strict=True)
            return listing(name for name, own in named if test(own))

        by, notes = self.units.by, []
        if few := those(lambda own: own is None):
            text = f"An interval takes {FEWEST_BLOCKS} blocks, and these {by}s have fewer: {few}."
            remedy = "A smaller --tile or --block gives more." if self.units.layout.tile else ""
            notes.append(Note(f"few blocks in a {by}", text, remedy))
        if split := those(lambda own: own and own.blocks.rests_on_few_groups):
            text = (
                f"These {by}s have fewer than {FEWEST_BLOCKS} groups, so their intervals rest on "
                f"the images in those, and say little about other groups: {split}."
            )
            notes.append(Note(f"few groups in a {by}", text))
        if serial := those(lambda own: own and own.has_serial_images):
            notes.append(SERIAL_IMAGES._replace(scope=f"In {by} {serial}"))
        return notes

    def _filled(
        self, values: MetricValues, statistics: int, analyse: Callable[[Jackknife], MetricValues]
    ) -> MetricValues:
        """Every unit has its values, and those with enough blocks have the other statistics too."""
        result = values.mapped(lambda own: np.stack([own, *[own * np.nan] * (statistics - 1)], 1))
        for number, jackknife in enumerate(self.jackknives):
            if jackknife is None:
                continue
            for group, found in zip(result, analyse(jackknife), strict=True):
                for metric, array in found.items():
                    group[metric][number] = array
        return result


def unit_differences(
    data: CountData, map: int, base: int, grain: int, units: Units, weight: Weight
) -> MetricValues:
    """Each unit's metrics less the baseline's, with no test."""
    ours, theirs = (_unit_values(data, own, grain, units, weight) for own in (map, base))
    both = zip(ours, theirs, strict=True)
    return MetricValues(*({name: a[name] - b[name] for name in a} for a, b in both))


def _unit_values(
    data: CountData, map: int, grain: int, units: Units, weight: Weight
) -> MetricValues:
    """Only the metrics that have intervals."""
    groups = measure(data, map, grain, units, weight=weight)
    return MetricValues(*({m: own[m] for m in metric_names(own, WITH_INTERVALS)} for own in groups))
