"""Telling a matrix's classes from its margins: totals, accuracies, areas and remarks.

Margins may be named in any language, so they are known by their arithmetic as well as their names.
The same rules hold for rows and for columns:

1. The totals are the first column that is named so, or that adds up the classes.
2. Whatever follows the totals is a margin.
3. Before them, a margin is named as one, or holds something other than counts.

A class's counts may fit a margin by chance, so they are weighed against its label:

1. A label with a code, or in a series with its neighbours, is that of a class.
2. Any other is that of a margin, if it says so or if the fit is beyond chance.
3. What is left can be read two ways, and is refused.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cache, cached_property
from string import ascii_lowercase

import numpy as np

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.formats.legends.codes import as_number, is_no_label, is_unclassified, split_label
from segeval.formats.matrices.block import (
    DASHES,
    Block,
    FoundMatrix,
    check_one_total,
    choose_mark,
    is_score,
    is_total,
    parse_block,
    set_aside,
    unmatched_axes,
    without_totals,
)
from segeval.formats.tables.records import parse_number
from segeval.formats.tables.sheets import Sheet, plain
from segeval.text import distinct

MAY_BE_TOTAL = ("", "n", "all", "σ")  # a class may have such a name, so only sums can tell
_BEYOND_CHANCE = 10  # in counts or in percent, for all the numbers of a margin together


@dataclass(frozen=True)
class _Columns:
    """The columns of a block, or its rows turned on their side. A cell with no number is NaN."""

    values: Floats
    names: list[str]
    row_names: list[str]
    table: str

    @cached_property
    def turned(self) -> _Columns:
        return _Columns(self.values.T, self.row_names, self.names, self.table)

    @cached_property
    def row_of(self) -> dict[int, int]:
        """For each column whose label a row has too, that row."""
        shared = {name for name in self.row_names if name and not is_total(name)}
        named = enumerate(self.names)
        return {col: self.row_names.index(name) for col, name in named if name in shared}

    def classes_before(self, col: int) -> tuple[list[int], list[int]]:
        """The rows and the columns of the labels on both axes that come before this column."""
        cols = [each for each in self.row_of if each < col]
        return [self.row_of[each] for each in cols], cols

    @cached_property
    def running_sums(self) -> Floats:
        is_score_column = [is_score(name) for name in self.names]
        return np.nancumsum(np.where(is_score_column, 0, self.values), axis=1)

    def sums(self, col: int) -> list[bool]:
        """For each class before it, whether this column adds up that class's row."""
        rows, _ = self.classes_before(col)
        stated, summed = self.values[rows, col], self.running_sums[rows, col - 1]
        slack = 0 if are_whole(stated) and are_whole(summed) else 0.02
        fits = np.abs(stated - summed) <= slack * stated
        return fits.tolist() if len(rows) > 1 and summed.any() and stated.any() else [False]

    def is_summed(self, col: int) -> bool:
        """Whether a later column adds up this one with the classes."""
        later = range(col + 1, len(self.names))
        adds_something = bool(np.nansum(self.values[:, col])) and not is_score(self.names[col])
        return adds_something and any(all(self.sums(each)) for each in later)

    def is_counted(self, col: int) -> bool:
        """Whether the totals of each axis that has it include it, which shows it to be a class."""
        row = self.row_of.get(col)
        return self.is_summed(col) and (row is None or self.turned.is_summed(row))

    @cached_property
    def total(self) -> int | None:
        """The column of totals. One typo spoils two sums, and must not make it pass for a class."""
        starts_with_sums = _starts_with_sums(self.values) and _starts_with_sums(self.values.T)
        for col, name in enumerate(self.names):
            fits = self.sums(col)
            if col in self.row_of:
                fits += self.turned.sums(self.row_of[col])
            has_typo = col in self.row_of and fits.count(False) <= 2 <= fits.count(True)
            adds_up = all(fits) or has_typo or (col == 0 and starts_with_sums)
            if is_total(name) or (adds_up and not self.fits_by_chance(col)):
                return col
        return None

    def fits_by_chance(self, col: int) -> bool:
        """Whether a column whose numbers fit a margin is a class all the same."""
        rows = self.values[[row for each, row in self.row_of.items() if each != col], : col + 1]
        return self.is_counted(col) or not ends_with_totals(rows, self.names, col, self.table)

    def is_accuracy(self, col: int) -> bool:
        rows, cols = self.classes_before(col)
        return are_accuracies(self.values[rows, col], self.values[np.ix_(rows, cols)])

    def is_margin(self, col: int, end: int) -> bool:
        """Whether a column is no class. `end` is where the totals stand, or the block ends."""
        name, all_rows = self.names[col], list(self.row_of.values())
        is_last = col >= max(self.row_of, default=0)
        if col not in self.row_of:
            if is_score(name) or np.isnan(self.values[all_rows, col]).all():
                return True
            if not is_last or self.total is not None or is_class_label(self.names, col):
                return False
            return self.has_fractions(col) or (
                self.is_accuracy(col) and not self.fits_by_chance(col)
            )
        if is_score(name) and self.has_fractions(col):
            return True
        if not (is_last and (is_score(name) or col == end - 1)) or self.is_counted(col):
            return False
        rows, cols = self.classes_before(col + 1)
        names = [self.names[each] for each in cols]
        return ends_with_scores(self.values[np.ix_(rows, cols)], names, self.table)

    def has_fractions(self, col: int) -> bool:
        """Whether it has any, though the classes before it have whole counts."""
        counts = self.values[np.ix_(*self.classes_before(col))]
        return are_whole(counts) and not are_whole(self.values[list(self.row_of.values()), col])

    def classes(self) -> list[int]:
        """The columns that hold classes."""
        end = len(self.names)
        if self.total is not None and self.classes_before(self.total)[0]:
            end = self.total
        for col in (col for col in self.row_of if col > end and not is_score(self.names[col])):
            own = self.values[self.row_of[col], col]
            if own > 1 and are_whole(own) and not self.is_accuracy(col):
                raise InputError(
                    f"{self.table}: '{self.names[col]}' is on both axes like a class, but comes "
                    f"after the totals, '{self.names[end]}'. Remove any subtotals."
                )
        return [col for col in range(end) if col != self.total and not self.is_margin(col, end)]

    def others(self, classes: list[int]) -> list[str]:
        """The names of the columns that hold no class, and are not empty."""
        return [
            name or "(no heading)"
            for col, name in enumerate(self.names)
            if col not in classes and (name or np.isfinite(self.values[:, col]).any())
        ]

    def stated_total(self, rows: list[int]) -> list[int]:
        """The column of totals, if any. A formula that was never calculated leaves blanks or 0."""
        if self.total is None or not np.nan_to_num(self.values[rows, self.total]).any():
            return []
        return [self.total]


def _starts_with_sums(rows: Floats) -> bool:
    return len(rows) > 2 and np.allclose(rows[0], np.nansum(rows[1:], axis=0), rtol=1e-9)


def without_margins(block: Block, sheet: Sheet) -> FoundMatrix:
    """The counts of a block whose axes share labels. Its totals are checked."""
    check_one_total(block, sheet.name)
    on_both = {n for n in set(block.row_names) & set(block.col_names) if n and not is_score(n)}
    core = (
        [i for i, n in enumerate(names) if n in on_both]
        for names in (block.row_names, block.col_names)
    )
    remarks: list[str] = []
    mark = choose_mark(block.only(*core), sheet, remarks)
    across = _Columns(_as_floats(block, mark), block.col_names, block.row_names, sheet.name)
    down = across.turned
    rows, cols = down.classes(), across.classes()
    counts = block.only(rows, cols)
    _check_classes(counts, sheet.name, down.total is not None, across.total is not None)

    total_row, total_col = down.stated_total(cols), across.stated_total(rows)
    totalled = block.only(rows + total_row, cols + total_col)
    cells = parse_block(totalled, mark, sheet.name, blank_is_zero=bool(total_row or total_col))
    cells = without_totals(cells, sheet.name, last_row=bool(total_row), last_col=bool(total_col))

    others = across.others(cols) + down.others(rows)
    totals = [axis.names[axis.total] for axis in (across, down) if axis.total is not None]
    if others != [name for name in totals if is_total(name) or plain(name) in MAY_BE_TOTAL]:
        remarks.append(set_aside(distinct(others)))
    return FoundMatrix(cells, counts.row_names, counts.col_names, remarks=remarks)


def _as_floats(block: Block, mark: str | None) -> Floats:
    @cache
    def number(cell: str) -> float:
        for each in (mark, None):
            try:
                value = 0 if cell in DASHES else float(parse_number(cell.removesuffix("%"), each))
                return value if math.isfinite(value) else math.nan
            except ValueError:
                continue
        return math.nan

    return np.array([list(map(number, line.cells)) for line in block.lines])


def _check_classes(counts: Block, table: str, rows_add_up: bool, cols_add_up: bool) -> None:
    """A class may be on one axis only, but not where it may as well be a typo or a margin."""
    rows, cols = counts.row_names, counts.col_names
    longer, shorter, adds_up = (
        (rows, set(cols), rows_add_up) if len(rows) > len(cols) else (cols, set(rows), cols_add_up)
    )
    are_codes = all(as_number(name) is not None for name in set(rows) ^ set(cols))
    has_twins = any(len(set(names) - {""}) < max(len(names), 2) for names in (rows, cols))
    if has_twins or (shorter - set(longer) and not (are_codes and rows_add_up and cols_add_up)):
        raise unmatched_axes(table, rows, cols)
    first, *_, last = (index for index, name in enumerate(longer) if name in shorter)
    ends = [] if adds_up else [*longer[:first], *longer[last + 1 :]]
    if any(
        split_label(name)[0] is None and not (is_unclassified(name) or is_no_label(name))
        for name in ends
    ):
        raise unmatched_axes(table, rows, cols)


class DoubtfulMarginError(InputError):
    """The table is a matrix, so no other layout is to be tried."""


def are_whole(values: Floats) -> bool:
    return bool((np.nan_to_num(values) % 1 == 0).all())


def is_class_label(names: list[str], at: int) -> bool:
    """Whether it is in a series, as 'c' and 'Class 3' may be, has a code, or is such as 'NA'."""
    if not (names and names[at]):
        return False
    name, near = names[at], names[max(at - 2, 0) :][:3]
    is_lettered = all(near) and "".join(sorted(map(str.casefold, near))) in ascii_lowercase
    is_numbered = len({re.sub(r"\d+", "", each) for each in near}) == 1
    has_code = split_label(name)[0] is not None
    return is_lettered or is_numbered or has_code or is_unclassified(name) or is_no_label(name)


def _is_margin(numbers: Floats, names: list[str], at: int, table: str, *, is_sure: bool) -> bool:
    """Apply the three rules. `names` is empty if there are no labels."""
    if is_class_label(names, at):
        # A data frame numbers its rows and columns, margins and all.
        if not is_sure or (as_number(names[at]) is None and are_whole(numbers)):
            return False
    elif is_sure:
        return True
    subject = f"'{names[at]}'" if names else "the last row and column"
    raise DoubtfulMarginError(
        f"{table}: {subject} may be a class, or a margin of totals, accuracies or errors. If those "
        "are totals, head them 'Total'. If they are accuracies or errors, remove them. If it is a "
        "class, add a row and a column of totals, headed 'Total'."
    )


def ends_with_totals(rows: Floats, names: list[str], at: int, table: str) -> bool:
    """Whether the last column of these rows, which adds up the others, is no class."""
    is_named = bool(names) and plain(names[at]) in MAY_BE_TOTAL
    is_sure = is_named or not are_whole(rows) or float(np.nansum(rows[:, -1])) >= _BEYOND_CHANCE
    return _is_margin(rows, names, at, table, is_sure=is_sure)


def are_accuracies(stated: Floats, counts: Floats) -> bool:
    """Whether these are each class's share that is right, as a fraction or in percent."""
    with np.errstate(invalid="ignore"):
        shares = [np.nan_to_num(counts.diagonal()) / np.nansum(counts, axis) for axis in (0, 1)]
    return len(counts) > 1 and any(
        np.allclose(stated, share * scale, atol=0.006 * scale, equal_nan=True)
        for share in shares
        for scale in (1, 100)
    )


def _as_errors(stated: Floats, counts: Floats) -> Floats | None:
    """In counts or percent, if these are the errors of each row, of each column and of all."""
    totals = np.array([*counts.sum(axis=1), *counts.sum(axis=0), counts.sum()])
    errors = totals - np.array([*counts.diagonal(), *counts.diagonal(), counts.trace()])
    with np.errstate(invalid="ignore"):
        percent = np.nan_to_num(100 * errors / totals)
    forms: list[tuple[Floats, Floats, float]] = [
        (stated, percent, 0.6),
        (100 * stated, percent, 0.6),
    ]
    if are_whole(counts):
        forms.insert(0, (stated, errors, 0))
    else:  # proportions or areas, which are rounded
        forms.insert(0, (100 * stated / counts.sum(), 100 * errors / counts.sum(), 0.06))
    for form, exact, slack in forms:
        if not (np.abs(form - exact) > slack).any():
            return exact
    return None


def _fit_but_for_a_typo(stated: Floats, counts: Floats) -> bool:
    """Totals and counts of errors still add up to their corner, and only two of them are off."""
    edges, corner = stated[:-1].reshape(2, -1), stated[-1]
    totals = np.array([counts.sum(axis=1), counts.sum(axis=0)])
    misses = (~np.isclose(edges, form) for form in (totals, totals - counts.diagonal()))
    adds_up = corner > 0 and np.allclose(edges.sum(axis=1), corner)
    return bool(adds_up and min(map(np.count_nonzero, misses)) <= 2)


def ends_with_scores(square: Floats, names: list[str], table: str) -> bool:
    """Whether the last row and column hold accuracies or errors, and so are no class."""
    if len(square) < 3:
        return False
    counts, corner = np.nan_to_num(square[:-1, :-1]), square[-1, -1]
    edges = square[:-1, -1], square[-1, :-1]
    stated = np.append(np.nan_to_num(edges), corner)
    # An abbreviation such as PA may be a class's.
    is_named = bool(names) and is_score(names[-1]) and len(names[-1]) > 2
    are_fractional = [are_whole(counts) and not are_whole(edge) for edge in edges]
    has_typo = (is_named or corner >= _BEYOND_CHANCE) and _fit_but_for_a_typo(stated, counts)
    errors = _as_errors(stated, counts)
    if errors is not None and (errors.any() or is_named):
        # Made-up examples repeat a number or two, and may then fit however large these are.
        is_telling = errors[:-1].sum() >= 2 * _BEYOND_CHANCE and len(set(errors) - {0}) > 2
        is_sure = is_named or is_telling or any(are_fractional)
    elif counts.trace() and all(are_accuracies(edge, counts) for edge in edges):
        is_sure = is_named or not are_whole(stated) or stated[:-1].sum() >= 2 * _BEYOND_CHANCE
    elif all(are_fractional) or has_typo:
        is_sure = False
    else:
        return False
    return _is_margin(square, names, len(square) - 1, table, is_sure=is_sure)
