"""The labelled pixels that have no prediction, and how far they could move a score."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segeval.doubts import Doubt, Reading
from segeval.model.data import CountData
from segeval.model.markers import gap_pixels, labelled_pixels
from segeval.model.provenance import Run, has_unread_labels
from segeval.model.scores import ScoreData
from segeval.options.analysis import Weight
from segeval.options.reading import has_rasters
from segeval.stats.formulas import Formulas, Tally, in_mean
from segeval.stats.metrics import ScoredRows, weight_for
from segeval.stats.registry import METRICS
from segeval.stats.scores import ChosenMetric
from segeval.text import percent, plural

_MOST_UNDER_A_GATE = 0.001
_ANY_CHANGE = -math.inf, math.inf


@dataclass(frozen=True)
class Gap:
    """A gap that the user has not explained, under a gate.

    Attributes:
        pixels: The pixel account.
        is_saved: Whether the run is a saved one, whose gaps cannot be counted again.
        data: The counts, if the gate's metrics follow from their matrix.
    """

    pixels: Mapping[str, int]
    runs: Sequence[Run]
    is_saved: bool
    data: CountData | None = None
    weight: Weight = "pixels"

    @classmethod
    def of(cls, data: CountData | ScoreData, options: Mapping[str, Any]) -> Gap:
        gap = cls(data.pixels, data.runs, is_saved=not has_rasters(options))
        if isinstance(data, CountData) and options.get("prevalence") is None:
            return replace(gap, data=data, weight=weight_for(data, options.get("weight")))
        return gap

    def doubt(self, *, may_decide: bool) -> Doubt | None:
        """`may_decide` is whether some filling of the gap would fail a gate that passes."""
        stated = (run.options for run in self.runs if "missing" in run.options)
        if any("missing" not in options.get("chosen", ()) for options in stated):
            return None
        gap, labelled = gap_pixels(self.pixels), labelled_pixels(self.pixels)
        wrong = Reading("the map should have covered them", "--missing wrong")
        drop = Reading("they need no prediction", "--missing drop")
        drop_or_mask = replace(drop, flags="--missing drop, or the study area as --mask")
        readings: tuple[Reading, ...]
        if has_unread_labels(self.runs):
            evidence = "Some labelled pixels lie beyond the map's files"
            readings = (drop_or_mask,)
        elif gap > _MOST_UNDER_A_GATE * labelled or (gap and may_decide):
            amount = f"{plural(gap, 'labelled pixel')} ({percent(gap / labelled)})"
            evidence = f"There is no prediction for {amount}"
            readings = wrong, drop_or_mask
        elif may_decide and self._are_misses:
            evidence = "Some labelled pixels have no prediction"
            readings = wrong, drop
        else:
            return None
        if self.is_saved:
            again = replace(
                wrong, flags="--missing wrong, and the rasters in place of the saved run"
            )
            readings = (again,) if self._are_misses else (drop, again)
        return Doubt(
            "gap under a gate",
            f"{evidence}. Leaving them out could decide whether --fail-if passes.",
            readings,
        )

    def changes(self, metric: ChosenMetric, *, of_a_union: bool = False) -> tuple[float, float]:
        """The least and the most by which filling the gap could change any map's score."""
        if not (gap_pixels(self.pixels) or self._are_misses):
            return 0.0, 0.0
        if self.data is None or METRICS[metric.name].needs != "confusion":
            return _ANY_CHANGE
        if of_a_union or self.data.is_averaged or self.data.is_multilabel:
            return _ANY_CHANGE
        changes = np.concatenate(
            [self._changes_of(self.data, map, metric) for map in range(len(self.data.maps))]
        )
        return _ANY_CHANGE if np.isnan(changes).any() else (changes.min(), changes.max())

    @property
    def _are_misses(self) -> bool:
        return any("missing" in run.options.get("chosen", ()) for run in self.runs)

    def _changes_of(self, data: CountData, map: int, metric: ChosenMetric) -> np.ndarray:
        """Under no filling, one that is all right, and one that errs in every way at once."""
        scored = ScoredRows.of(data, map, weight=self.weight)
        by_class: Counter[int] = Counter()
        for run in self.runs:
            by_class.update(dict(run.options.get("gaps", ())))
        if by_class.total() < gap_pixels(self.pixels):  # the run did not record their classes
            return np.array([math.nan])
        classes = [*data.classes, *by_class.keys() - set(data.classes)]
        hits, reference, predicted = (
            np.pad(amounts, (0, len(classes) - len(data.classes)))
            for amounts in scored.whole().tally[:3]
        )
        largest_pixel = (scored.amount / scored.rows["count"]).max()
        dropped = largest_pixel * np.array([by_class[code] for code in classes])
        gaps = dropped + (data.matrix(map)[:, -1] if self._are_misses else 0)
        filled = Tally.of_totals(
            np.stack([hits, hits + gaps, hits]),
            np.stack([reference, reference + dropped, reference + dropped]),
            np.stack([predicted, predicted + gaps, predicted + gaps.sum()]),
        )
        averaged = in_mean(classes, data.legend) & (data.has_legend | (filled.reference > 0))
        values = metric.values(Formulas(filled, averaged, data.legend.absent_as_zero))
        return np.asarray(values - values[0])
