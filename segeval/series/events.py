"""From the first date's classes and each later change, to whole steps and to areas by date."""

from collections.abc import Iterator
from dataclasses import replace

from segeval.arrays import Column
from segeval.kernels.histories import HAS_GAP
from segeval.measures.rows import Rows, as_scored
from segeval.model.markers import first_reason, missing_index
from segeval.model.table import Table, concat

_KEYS = "zone", "reference", "predicted"


def steps_of(events: Rows, dates: int) -> list[Rows]:
    """Each date's label against the one before, and then the last against the first."""
    table = events.table.where(events.table["is_copy"] == 0)
    first = _at(table, 0)
    steps = [*_in_turn(table, dates), _with_unchanged(first, _at(table, dates))]
    return [replace(events, table=own.with_keys(map=0)) for own in steps]


def scored(step: Rows, *, is_binary: bool) -> Rows:
    """A step's rows as `Transitions` would count them."""
    truth, guess = step.table["reference"], step.table["predicted"]
    table = step.table.with_keys(
        **as_scored(truth, guess, first_reason(truth, missing_index(guess)))
    )
    return _after_binary(replace(step, table=table), is_binary=is_binary)


def sizes_by_date(events: Rows, dates: int, *, is_binary: bool) -> Rows:
    """Rows by `date`, `zone` and class, of the ground that has a class at every date."""
    table = events.table.where(events.table["pattern"] & HAS_GAP == 0)
    table = _signed(table, 1 - 2 * table["is_copy"])
    first = _at(table, 0)
    later = (_as_it_ends(step) for step in _in_turn(table, dates))
    by_date = [own.with_keys(date=date) for date, own in enumerate((first, *later))]
    return _after_binary(replace(events, table=concat(by_date)), is_binary=is_binary)


def _in_turn(events: Table, dates: int) -> Iterator[Table]:
    sizes = _at(events, 0)
    for date in range(1, dates):
        yield (step := _with_unchanged(sizes, _at(events, date)))
        sizes = _as_it_ends(step)


def _at(events: Table, date: int) -> Table:
    return _without_empty(events.where(events.keys["date"] == date))


def _with_unchanged(sizes: Table, changes: Table) -> Table:
    """What did not change is what there was, less what did."""
    lost = _signed(changes.with_keys(predicted=changes["reference"]), -1)
    return _without_empty(concat([sizes, lost, changes]))


def _as_it_ends(step: Table) -> Table:
    return step.with_keys(reference=step["predicted"]).summed(*_KEYS)


def _signed(table: Table, sign: Column | int) -> Table:
    return Table(table.keys, {name: own * sign for name, own in table.amounts.items()})


def _without_empty(table: Table) -> Table:
    table = table.summed(*_KEYS)
    return table.where(table["count"] > 0)


def _after_binary(rows: Rows, *, is_binary: bool) -> Rows:
    if not is_binary:
        return rows
    codes = tuple(int(code != 0) for code in rows.classes)
    return replace(rows, classes=codes).relabelled(tuple(sorted(set(codes))), rows.zones)
