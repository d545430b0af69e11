"""Doubts: evidence that an input does not mean what it says, and the one rule that settles them.

1. If only one reading is sensible, it is used, and a note says so.
2. If the readings give the same headline, the work goes on.
3. Otherwise it stops, and the message gives each reading's flags and headline.

With `--as-is` the files are scored as they are, and each doubt becomes a note.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from segeval.errors import InputError
from segeval.notes import Note
from segeval.text import and_listing

Headline = Mapping[str, float]  # scores by their titles, such as {"mean IoU": 0.78}

# Headlines that are this close are the same, for any use that people make of them.
SAME_HEADLINE = 0.002


@dataclass(frozen=True)
class Reading:
    """One thing that an input may mean.

    Attributes:
        meaning: A clause that can follow "If", such as "255 marks unlabelled pixels".
        flags: What to type for this reading.
        headline: Its main scores, if the counts give them.
        options: What applies it, if it may be chosen without asking.
        verb: What to do with the `flags`.
    """

    meaning: str
    flags: str
    headline: Headline = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    verb: str = "give"

    def __str__(self) -> str:
        return f"If {self.meaning}, {self.verb} {self.flags}{_in_brackets(self.headline)}."


@dataclass(frozen=True)
class Doubt:
    """Evidence against taking an input as it is.

    Attributes:
        kind: What it is about. The note that it may become has the same kind.
        evidence: Whole sentences that name the file and what was seen in it.
        readings: What the input may mean, the likeliest first.
        headline: The main scores of the input as it is, if the counts give them.
        standard_error: That of the headline, if it is known.
        is_certain: Whether the first reading is the only sensible one.
    """

    kind: str
    evidence: str
    readings: tuple[Reading, ...]
    headline: Headline = field(default_factory=dict)
    standard_error: float = 0.0
    is_certain: bool = False

    @property
    def is_open(self) -> bool:
        """Whether there is anything to settle. A reading with no known headline may change it."""
        margin = max(SAME_HEADLINE, self.standard_error / 4)
        return self.is_certain or not all(
            _agree(own.headline, self.headline, margin) for own in self.readings
        )

    @property
    def choices(self) -> str:
        return " ".join(map(str, self.readings))

    def as_note(self) -> Note:
        return Note(self.kind, self.evidence, self.choices)


class Settled(NamedTuple):
    """The options of the readings that were chosen, and what to tell the user."""

    options: dict[str, Any]
    notes: list[Note]


def settle(doubts: Iterable[Doubt], *, as_is: bool, after: Sequence[Note] = ()) -> Settled:
    """Apply the rule to the first doubt that is open, since settling it may remove the others.

    `after` has the notes on any readings that were chosen before, which `--as-is` would undo.

    Raises:
        InputError: If only the user can settle it.
    """
    open_doubts = (doubt for doubt in doubts if doubt.is_open)
    if as_is:
        return Settled({}, [doubt.as_note() for doubt in open_doubts])
    if (doubt := next(open_doubts, None)) is None:
        return Settled({}, [])
    if doubt.is_certain:
        chosen, *others = doubt.readings
        as_if = f", as if you had given {chosen.flags}" if chosen.flags.startswith("--") else ""
        text = f"{doubt.evidence} So segeval assumes that {chosen.meaning}{as_if}."
        return Settled(dict(chosen.options), [Note(doubt.kind, text, " ".join(map(str, others)))])
    as_it_is = "" if after else _in_brackets(doubt.headline)
    raise InputError(
        f"{doubt.evidence} {doubt.choices} To take the input as it is, give --as-is{as_it_is}."
    )


def _agree(one: Headline, other: Headline, margin: float) -> bool:
    if not one or one.keys() != other.keys():
        return False
    return all(
        abs(one[name] - other[name]) <= margin
        or (math.isnan(one[name]) and math.isnan(other[name]))
        for name in one
    )


def _in_brackets(headline: Headline) -> str:
    scores = [
        f"{name} {value:,.0f}" if abs(value) >= 100 else f"{name} {value:.3f}"
        for name, value in headline.items()
        if not math.isnan(value)
    ]
    return f" ({and_listing(scores)})" if scores else ""
