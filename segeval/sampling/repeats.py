"""The same place on several rows, as when each interpreter has a row. A place counts once.

That suits draws with replacement too, since their distinct units are a sample without replacement.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from segeval.doubts import Doubt, Reading
from segeval.formats.tables.design import STRATUM, WEIGHT
from segeval.formats.tables.points import Samples
from segeval.sampling.readings import SampleReading, doubt_between
from segeval.sampling.regions import ZONE
from segeval.sampling.strata import add_up
from segeval.sampling.stratified_sample import reference_codes
from segeval.text import plural

_KIND, _ONE_ROW = "repeated points", "one row for each place"


def repeats_doubt(reading: SampleReading) -> Doubt | None:
    """If it is certain, its first reading has the `points` as they should count."""
    points = reading.points
    if not (groups := _rows_by_place(points)):
        return None
    labels = reference_codes(points, reading.maps[0], reading.request)
    answers = list(zip(labels, *(map.predicted for map in reading.maps), strict=True))
    ranked = [_by_votes(rows, answers) for rows in groups]
    once = _with_one_row(reading, groups, [rows[0] for rows in ranked])
    repeats = sum(map(len, groups)) - len(groups)
    evidence = (
        f"In {points.name}, the place of an earlier row is repeated {plural(repeats, 'time')}."
    )
    meaning = "each place counts once"
    if disputed := [min(rows) for rows in ranked if len(rows) > 1]:
        evidence += f" The rows disagree at {points.named(disputed)}."
        meaning += ", with its commonest label"
        agreed = f"{_ONE_ROW}, with the label that they settle on"
        doubt = doubt_between(
            _KIND,
            evidence,
            (Reading("the commonest label is right, or in a tie the first", agreed), once),
            (
                Reading("the rarest is", "that label"),
                _with_one_row(reading, groups, [rows[-1] for rows in ranked]),
            ),
        )
        if doubt:
            return replace(doubt, readings=doubt.readings[::-1], headline={})
    if WEIGHT in points.fields and (doubt := _weights_doubt(reading, once, groups, evidence)):
        return doubt
    chosen = Reading(meaning, _ONE_ROW, options={"points": once.points})
    every_row = Reading("every row should count as a draw of its own", "--as-is")
    return Doubt(_KIND, evidence, (chosen, every_row), is_certain=True)


def _rows_by_place(points: Samples) -> list[list[int]]:
    """The rows of each place that has several. In another stratum or zone it is another point."""
    others = [points.fields[option] for option in (STRATUM, ZONE) if option in points.fields]
    rows: dict[Hashable, list[int]] = {}
    for row in np.flatnonzero(np.bincount(points.places)[points.places] > 1).tolist():
        rows.setdefault((points.places[row], *(own[row] for own in others)), []).append(row)
    return [own for own in rows.values() if len(own) > 1]


def _by_votes(rows: list[int], answers: Sequence[tuple[int | None, ...]]) -> list[int]:
    """The first row with each answer, the commonest first. A row with no label has no vote."""
    labelled = [row for row in rows if answers[row][0] is not None] or rows[:1]
    first_row = {answers[row]: row for row in reversed(labelled)}
    votes = Counter(answers[row] for row in labelled)
    return [first_row[answer] for answer, _ in votes.most_common()]


def _with_one_row(
    reading: SampleReading, groups: list[list[int]], kept: list[int]
) -> SampleReading:
    repeated = frozenset(row for rows in groups for row in rows) - set(kept)
    once = reading.with_points(repeated=repeated)
    is_shared = WEIGHT in once.points.fields and _covers_map(reading, once.points.fields[WEIGHT])
    return _with_summed_weights(once, groups) if is_shared else once


def _covers_map(reading: SampleReading, weights: Sequence[float]) -> bool:
    return any(add_up(np.array(weights), own) for own in reading.maps[0].sizes.by_class())


def _with_summed_weights(reading: SampleReading, groups: list[list[int]]) -> SampleReading:
    weights = np.array(reading.points.fields[WEIGHT])
    for rows in groups:
        weights[rows] = weights[rows].sum()
    return reading.with_fields({WEIGHT: weights.tolist()})


def _weights_doubt(
    reading: SampleReading, once: SampleReading, groups: list[list[int]], evidence: str
) -> Doubt | None:
    """A repeated row may copy its place's weight, or carry a part of it. The map's size tells."""
    weights = enumerate(once.points.fields[WEIGHT])
    if _covers_map(reading, [own for row, own in weights if row not in once.points.repeated]):
        return None
    return doubt_between(
        _KIND,
        evidence,
        (Reading("each row has its place's whole weight", _ONE_ROW), once),
        (
            Reading("each has a part of it", f"{_ONE_ROW}, with the weights added up"),
            _with_summed_weights(once, groups),
        ),
    )
