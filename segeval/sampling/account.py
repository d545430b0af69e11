"""Which sample points can be scored, and why the others cannot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segeval.errors import InputError
from segeval.formats.tables.points import Samples
from segeval.model.markers import MASKED, OUTSIDE
from segeval.model.table import Column
from segeval.notes import Note, as_texts
from segeval.sampling.labelled import SampledMap
from segeval.text import plural

# In order of precedence.
_LEFT_OUT = {
    "masked": "outside the mask",
    "reference_nodata": "with no label",
    "ignored": "with an ignored label",
    "outside": "outside the map",
    "predicted_nodata": "where the map has nodata or an ignored code",
}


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
        applies = [
            (markers == MASKED).any(axis=0),
            np.array([code is None for code in reference]),
            np.array([code in ignore for code in reference]),
            (markers == OUTSIDE).any(axis=0),
            np.any([[code is None for code in map.predicted] for map in maps], axis=0),
        ]
        status, notes = np.select(applies, list(_LEFT_OUT), "scored"), []
        for reason, words in _LEFT_OUT.items():
            if len(points := np.flatnonzero(status == reason)):
                words = words.replace("the map", "a map") if len(maps) > 1 else words
                text = (
                    f"Left out: {plural(len(points), 'point')} {words} ({samples.named(points)})."
                )
                notes.append(Note(reason, text))
        if not (status == "scored").any():
            raise InputError(f"Nothing is left to score. {' '.join(as_texts(notes))}")
        return cls(status, ~applies[1] & (~applies[2] | applies[4]), notes)

    def totals(self, *, has_mask: bool) -> dict[str, int]:
        reasons = [key for key in ("scored", *_LEFT_OUT) if has_mask or key != "masked"]
        return {"total": len(self.status)} | {k: int((self.status == k).sum()) for k in reasons}
