"""Several interpreters' labels of the same points: the majority's, and how well they agree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from math import nan
from typing import NamedTuple

from segeval.doubts import Doubt, Reading, settle
from segeval.formats.tables.points import Samples
from segeval.inputs.spec import Request
from segeval.model.legend import Legend
from segeval.notes import Note
from segeval.sampling.labelled import point_codes
from segeval.text import plural

DECISION = "--field decision"

Votes = Sequence[int | None]  # one point's labels


class PairAgreement(NamedTuple):
    """The points that two interpreters both labelled, and the share on which they agree."""

    names: Sequence[str]
    points: int
    agreement: float


class Disputed(NamedTuple):
    """A point with more than one label. Its `label` is None if it is a tie with no decision."""

    id: object
    labels: Sequence[str | None]
    is_tie: bool
    label: str | None


class Agreement(NamedTuple):
    """It is over the points that have two labels or more, each of which counts alike.

    Attributes:
        unanimous: The share of them with one label only.
        agreement: The share of all pairs of a point's labels that agree.
        alpha: Krippendorff's, which is 1 if they always agree and 0 at chance.
    """

    names: Sequence[str]
    points: int
    unanimous: float
    agreement: float
    alpha: float
    pairs: Sequence[PairAgreement]
    disputed: Sequence[Disputed]


def interpreter_fields(names: Sequence[str]) -> dict[str, str]:
    """Their columns, by what `Samples.fields` calls them."""
    return {f"--interpreters {number}": name for number, name in enumerate(names, 1)}


def with_any_labels(samples: Samples, names: Sequence[str]) -> Samples:
    """With some interpreter's label for each point, to serve until the classes are known."""
    rows = zip(*map(samples.fields.__getitem__, interpreter_fields(names)), strict=True)
    labels = [next((cell for cell in row if cell is not None), None) for row in rows]
    return replace(samples, fields=samples.fields | {"--field": labels})


def with_majority(
    samples: Samples, names: Sequence[str], legend: Legend, request: Request
) -> tuple[Samples, Agreement]:
    """Give each point its commonest label, or else its decision. An ignored label is no vote."""
    assert request.reference is not None
    options = [*interpreter_fields(names), *samples.fields.keys() & {DECISION}]
    codes = {
        own: point_codes(samples, own, request.reference, legend, request.rules) for own in options
    }
    decisions = codes.pop(DECISION, [None] * len(samples.ids))
    rows = [
        [None if code in legend.ignore else code for code in own]
        for own in zip(*codes.values(), strict=True)
    ]
    labels, chosen = list(samples.fields["--field"]), list[int | None]()
    for at, votes in enumerate(rows):
        leaders = _leaders(votes)
        chosen.append(leaders[0] if len(leaders) == 1 else decisions[at])
        if len(leaders) == 1:
            labels[at] = samples.fields[options[votes.index(leaders[0])]][at]
        elif leaders or decisions[at] is not None:
            labels[at] = None if decisions[at] is None else samples.fields[DECISION][at]
    notes = _notes(samples, rows, chosen, decisions, as_is=request.rules.options["as_is"])
    fields = samples.fields | {"--field": labels}
    # The pixels of a plot share its labels, and count once.
    firsts = sorted({id: at for at, id in reversed(list(enumerate(samples.ids)))}.values())
    by_id = {samples.ids[at]: (rows[at], chosen[at]) for at in firsts}
    agreement = _agreement(names, by_id, legend)
    return replace(samples, fields=fields, notes=(*samples.notes, *notes)), agreement


def _leaders(votes: Votes) -> list[int]:
    counts = Counter(code for code in votes if code is not None)
    return [code for code, times in counts.items() if times == max(counts.values())]


def _notes(
    samples: Samples, rows: Sequence[Votes], chosen: Votes, decisions: Votes, *, as_is: bool
) -> list[Note]:
    notes = []
    if tied := [at for at, votes in enumerate(rows) if chosen[at] is None and _leaders(votes)]:
        evidence = (
            f"The interpreters are tied at {plural(len(tied), 'point')} ({samples.named(tied)}). "
            "Such points are hard to map, so leaving them out would make the map look too good."
        )
        reading = Reading("someone can settle them", "the column of those decisions as --field")
        notes += settle([Doubt("tied points", evidence, (reading,))], as_is=as_is).notes
    if overruled := [at for at, own in enumerate(decisions) if own not in (None, chosen[at])]:
        text = (
            f"--field differs from the interpreters' majority at {plural(len(overruled), 'point')} "
            f"({samples.named(overruled)}). It decides only ties, so the majority's label is used."
        )
        notes.append(
            Note("overruled", text, "To overrule the majority, change the interpreters' labels.")
        )
    return notes


def _agreement(
    names: Sequence[str], by_id: Mapping[object, tuple[Votes, int | None]], legend: Legend
) -> Agreement:
    def name(code: int | None) -> str | None:
        return None if code is None else legend.name(code)

    rows, pairs = [votes for votes, _ in by_id.values()], []
    for first, second in combinations(range(len(names)), 2):
        both = [(own[first], own[second]) for own in rows if None not in (own[first], own[second])]
        share = _share(sum(one == other for one, other in both), len(both))
        pairs.append(PairAgreement([names[first], names[second]], len(both), share))
    disputed = [
        Disputed(id, list(map(name, votes)), len(_leaders(votes)) > 1, name(label))
        for id, (votes, label) in by_id.items()
        if len(set(votes) - {None}) > 1
    ]
    counts = [Counter(code for code in votes if code is not None) for votes in rows]
    counts = [own for own in counts if own.total() > 1]
    compared = [own for own in pairs if own.points]
    agreeing = sum(own.agreement * own.points for own in compared)
    return Agreement(
        list(names),
        len(counts),
        _share(len(counts) - len(disputed), len(counts)),
        _share(agreeing, sum(own.points for own in compared)),
        1 - _share(sum(map(_disagreement, counts)), _disagreement(sum(counts, Counter()))),
        pairs,
        sorted(disputed, key=lambda point: (point.label is not None, not point.is_tie)),
    )


def _disagreement(counts: Counter[int]) -> float:
    """The ordered pairs of these labels that differ, over one less than their number."""
    labels = counts.total()
    return _share(labels**2 - sum(times**2 for times in counts.values()), labels - 1)


def _share(part: float, whole: float) -> float:
    return part / whole if whole > 0 else nan
