"""Which sample points can be scored, and why the others cannot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats.tables.points import Samples
from segeval.model.markers import MASKED, OUTSIDE, PREDICTED_NODATA, REFERENCE_NODATA
from segeval.notes import Note, as_texts
from segeval.sampling.labelled import SampledMap
from segeval.text import plural

# In order of precedence.
_LEFT_OUT = {
    "masked": "outside the mask",
    "repeated": "whose place another row has",
    "reference_nodata": "with no label",
    "ignored": "with an ignored label",
    "outside": "outside the map",
    "predicted_nodata": "where the map has nodata or an ignored code",
}


def in_gap(map: SampledMap) -> Column:
    """For each point, whether the map has nothing there. An ignored code is no gap."""
    return np.isin(map.markers, (OUTSIDE, PREDICTED_NODATA, REFERENCE_NODATA))


class Account(NamedTuple):
    """For each point, "scored" or the reason that it is not.

    Attributes:
        is_answered: Whether its label says all that is needed. An ignored label does so only
            where a map has no class either, and elsewhere it is as good as none.
    """

    status: Column
    is_answered: Column
    notes: list[Note]

    @classmethod
    def of(
        cls, samples: Samples, reference: Sequence[int | None], maps: Sequence[SampledMap]
    ) -> "Account":
        """All maps are scored on the same points."""
        markers, ignore = np.array([map.markers for map in maps]), maps[0].legend.ignore
        is_repeated = np.isin(np.arange(len(reference)), list(samples.repeated))
        is_unlabelled = np.array([code is None for code in reference])
        is_ignored = np.array([code in ignore for code in reference])
        is_unmapped = np.any([[code is None for code in map.predicted] for map in maps], axis=0)
        is_masked, is_outside = ((markers == marker).any(axis=0) for marker in (MASKED, OUTSIDE))
        applies = [is_masked, is_repeated, is_unlabelled, is_ignored, is_outside, is_unmapped]
        status, notes = np.select(applies, list(_LEFT_OUT), "scored"), []
        for reason, words in _LEFT_OUT.items():
            points = np.flatnonzero(status == reason)
            # Repeats get a note of their own, where they are found.
            if len(points) and reason != "repeated":
                words = words.replace("the map", "a map") if len(maps) > 1 else words
                text = (
                    f"Left out: {plural(len(points), 'point')} {words} ({samples.named(points)})."
                )
                notes.append(Note(reason, text))
        if not (status == "scored").any():
            raise InputError(f"Nothing is left to score. {' '.join(as_texts(notes))}")
        return cls(status, ~is_repeated & ~is_unlabelled & (~is_ignored | is_unmapped), notes)

    def totals(self, *, has_mask: bool) -> dict[str, int]:
        counts = {key: int((self.status == key).sum()) for key in ("scored", *_LEFT_OUT)}
        is_listed = {"masked": has_mask, "repeated": counts["repeated"] > 0}
        listed = {key: count for key, count in counts.items() if is_listed.get(key, True)}
        return {"total": len(self.status)} | listed

    def coverage(self, maps: Sequence[SampledMap]) -> float:
        """The share of the labelled points that lie in no gap of any map."""
        is_lost = np.isin(self.status, ("outside", "predicted_nodata"))
        gaps = (is_lost & np.any(list(map(in_gap, maps)), axis=0)).sum()
        return float(1 - gaps / (gaps + (self.status == "scored").sum()))
