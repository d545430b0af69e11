"""Where a map does worst, and what it gets wrong there."""

from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.model.markers import NO_CLASS
from segeval.stats.chosen import ChosenMetric
from segeval.stats.reproducibility.levels import Level

WORST = 5


class WorstUnit(NamedTuple):
    """A unit that does badly, beside what its prevalence would lead one to expect.

    Attributes:
        x: With `y`, the centre of a tile.
        value: That of the user's metric, if the unit was chosen by one.
    """

    unit: str = ""
    x: float = np.nan
    y: float = np.nan
    mice: float = np.nan
    expected_mice: float = np.nan
    accuracy: float = np.nan
    expected_accuracy: float = np.nan
    value: float | None = None
    largest_confusion: str = ""


class LeftOutErrors(NamedTuple):
    """The errors that the spread of MICE cannot show, as they lie in units that it leaves out.

    Attributes:
        share: What they are of all the map's errors.
        unit: The unit that has most of them, or "" if there are none.
    """

    share: float
    unit: str
    accuracy: float
    largest_confusion: str


def worst_units(level: Level, metric: ChosenMetric | None) -> list[WorstUnit]:
    """The lowest by a metric or, with none, the furthest below what prevalence predicts."""
    if metric is None:
        numbers = level.numbers[level.worst(WORST)]
        values = np.full(len(numbers), None)
    else:
        numbers, values = level.lowest(WORST, metric)
    x = y = np.full(len(numbers), np.nan)
    if level.units.by == "tile":
        x, y = level.units.centres(numbers)
    mice, accuracy = np.full((2, len(level.units)), np.nan)
    mice[level.numbers[level.mixed]] = level.expected.mice[level.mixed]
    accuracy[level.numbers] = level.expected.accuracy
    observed, at = level.occupied.formulas, np.searchsorted(level.occupied.numbers, numbers)
    confusions = _largest_confusions(level, numbers)
    return [
        WorstUnit(
            unit=level.units.name(number),
            x=x[rank],
            y=y[rank],
            mice=observed.mice[at[rank]],
            expected_mice=mice[number],
            accuracy=observed.accuracy[at[rank]],
            expected_accuracy=accuracy[number],
            value=values[rank],
            largest_confusion=confusions[rank],
        )
        for rank, number in enumerate(numbers)
    ]


def left_out_errors(level: Level) -> LeftOutErrors:
    numbers, _, formulas = level.occupied
    used = level.numbers[level.mixed]
    errors = formulas.error_rate * formulas.total * ~np.isin(numbers, used)
    unseen = _errors_in_no_used_unit(level, used) if errors.any() else 0
    if not unseen:
        return LeftOutErrors(0.0, "", np.nan, "")
    most = int(errors.argmax())
    return LeftOutErrors(
        share=float(unseen / (level.whole.error_rate * level.whole.total)),
        unit=level.units.name(numbers[most]),
        accuracy=float(formulas.accuracy[most]),
        largest_confusion=_largest_confusions(level, numbers[[most]])[0],
    )


def _errors_in_no_used_unit(level: Level, used: Column) -> float:
    """Where zones overlap, an error counts once, and not at all if a zone that is used has it."""
    rows = level.scored.rows
    at, unit = level.units.assign(rows)
    row, is_left_out = np.arange(len(rows))[at], np.zeros(len(rows), bool)
    is_left_out[row[unit >= 0]] = True
    is_left_out[row[np.isin(unit, used)]] = False
    return float(level.scored.amount[is_left_out & (rows["reference"] != rows["predicted"])].sum())


def _largest_confusions(level: Level, numbers: Column) -> list[str]:
    """For each of these units, words such as 'Forest predicted as Cropland', or none."""
    names, found = [*level.view.data.names, NO_CLASS], []
    scored, unit = level.assigned
    is_wanted = np.isin(unit, numbers)
    rows, unit = scored.rows.where(is_wanted), unit[is_wanted]
    for number in numbers:
        own = rows.where((unit == number) & (rows["reference"] != rows["predicted"]))
        own = own.summed("reference", "predicted")
        largest = own.where(np.argsort(-own["count"], kind="stable")[:1])
        pairs = zip(largest["reference"], largest["predicted"], strict=True)
        found.append("".join(f"{names[r]} predicted as {names[p]}" for r, p in pairs))
    return found
