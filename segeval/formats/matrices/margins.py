"""Telling a labelled matrix's classes from its margins: totals, accuracies, areas and remarks.

Margins may be named in any language, so they are known by their arithmetic as well as their names.
The same rules hold for rows and for columns:

1. The totals are the first column that is named so, or that adds up the classes.
2. Whatever follows the totals is a margin.
3. Before them, a margin is named as one, or holds something other than counts.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.formats.legends.codes import as_number, is_no_label, is_unclassified, split_label
from segeval.formats.matrices.block import (
    DASHES,
    Block,
    FoundMatrix,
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

_MAY_BE_TOTAL = ("", "n", "all", "σ")  # a class may have such a name, so only sums can tell


@dataclass(frozen=True)
class _Columns:
    """The columns of a block, or its rows turned on their side. A cell with no number is NaN."""

    values: Floats
    names: list[str]
    row_names: list[str]

    @cached_property
    def turned(self) -> _Columns:
        return _Columns(self.values.T, self.row_names, self.names)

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
        slack = 0 if _are_whole(stated) and _are_whole(summed) else 0.02
        fits = np.abs(stated - summed) <= slack * stated
        return fits.tolist() if len(rows) > 1 and summed.any() else [False]

    @cached_property
    def total(self) -> int | None:
        """The column of totals. One typo spoils two sums, and must not make it pass for a class."""
        if _starts_with_sums(self.values) and _starts_with_sums(self.values.T):
            return 0
        for col, name in enumerate(self.names):
            fits = self.sums(col)
            if col in self.row_of:
                fits += self.turned.sums(self.row_of[col])
            has_typo = col in self.row_of and fits.count(False) <= 2 <= fits.count(True)
            if is_total(name) or all(fits) or has_typo:
                return col
        return None

    def is_accuracy(self, col: int) -> bool:
        """Whether it holds each class's share that is right, as a fraction or in percent."""
        rows, cols = self.classes_before(col)
        counts, stated = np.nan_to_num(self.values[np.ix_(rows, cols)]), self.values[rows, col]
        with np.errstate(invalid="ignore"):
            shares = [counts.diagonal() / counts.sum(axis=axis) for axis in (0, 1)]
        scales = (100,) if _are_whole(stated) else (1, 100)
        return len(rows) > 1 and any(
            np.allclose(stated, share * scale, atol=0.006 * scale, equal_nan=True)
            for share in shares
            for scale in scales
        )

    def is_error(self, col: int) -> bool:
        """Whether it holds each class's errors, as counts or shares, and then those of all."""
        rows, cols = self.classes_before(col)
        counts = np.nan_to_num(self.values[np.ix_(rows, cols)])
        stated = self.values[[*rows, self.row_of[col]], col]
        totals = np.append(counts.sum(axis=1), counts.sum())
        errors = totals - np.append(counts.diagonal(), counts.trace())
        with np.errstate(invalid="ignore"):
            forms = [(errors, 0.0), (errors / totals, 0.006), (100 * errors / totals, 0.6)]
        fits = (np.isnan(stated) | (np.abs(stated - form) <= slack) for form, slack in forms)
        return len(rows) > 1 and bool(errors.any() and np.nansum(stated)) and any(map(np.all, fits))

    def is_margin(self, col: int, end: int) -> bool:
        """Whether a column is no class. `end` is where the totals stand, or the block ends."""
        name, all_rows = self.names[col], list(self.row_of.values())
        is_last, has_code = col >= max(self.row_of, default=0), split_label(name)[0] is not None
        if col not in self.row_of:
            if is_score(name) or np.isnan(self.values[all_rows, col]).all():
                return True
            may_be_margin = is_last and not has_code and self.total is None
            return may_be_margin and (self.has_fractions(col) or self.is_accuracy(col))
        if is_score(name) and self.has_fractions(col):
            return True
        if not (is_last and (is_score(name) or col == end - 1)):
            return False
        row, turned = self.row_of[col], self.turned
        is_accuracy = self.is_accuracy(col) and turned.is_accuracy(row)
        return is_accuracy or (not has_code and self.is_error(col) and turned.is_error(row))

    def has_fractions(self, col: int) -> bool:
        """Whether it has any, though the classes before it have whole counts."""
        counts = self.values[np.ix_(*self.classes_before(col))]
        return _are_whole(counts) and not _are_whole(self.values[list(self.row_of.values()), col])

    def classes(self, table: str) -> list[int]:
        """The columns that hold classes."""
        end = len(self.names)
        if self.total is not None and self.classes_before(self.total)[0]:
            end = self.total
        for col in (col for col in self.row_of if col > end and not is_score(self.names[col])):
            own = self.values[self.row_of[col], col]
            if own > 1 and _are_whole(own) and not self.is_accuracy(col):
                raise InputError(
                    f"{table}: '{self.names[col]}' is on both axes as a class is, but comes after "
                    f"the totals, '{self.names[end]}'. Remove any subtotals."
                )
        return [col for col in range(end) if col != self.total and not self.is_margin(col, end)]

    def stated_total(self, rows: list[int]) -> list[int]:
        """The column of totals, if any. A formula that was never calculated leaves blanks or 0."""
        if self.total is None or not np.nan_to_num(self.values[rows, self.total]).any():
            return []
        return [self.total]


def _are_whole(values: Floats) -> bool:
    return bool((np.nan_to_num(values) % 1 == 0).all())


def _starts_with_sums(rows: Floats) -> bool:
    return len(rows) > 2 and np.allclose(rows[0], np.nansum(rows[1:], axis=0), rtol=1e-9)


def without_margins(block: Block, sheet: Sheet) -> FoundMatrix:
    """The counts of a block whose axes share labels. Its totals are checked."""
    on_both = {n for n in set(block.row_names) & set(block.col_names) if n and not is_score(n)}
    core = (
        [i for i, n in enumerate(names) if n in on_both]
        for names in (block.row_names, block.col_names)
    )
    remarks: list[str] = []
    mark = choose_mark(block.only(*core), sheet, remarks)
    across = _Columns(_as_floats(block, mark), block.col_names, block.row_names)
    down = across.turned
    rows, cols = down.classes(sheet.name), across.classes(sheet.name)
    counts = block.only(rows, cols)
    _check_classes(counts, sheet.name, down.total is not None, across.total is not None)

    total_row, total_col = down.stated_total(cols), across.stated_total(rows)
    totalled = block.only(rows + total_row, cols + total_col)
    cells = parse_block(totalled, mark, sheet.name, blank_is_zero=bool(total_row or total_col))
    cells = without_totals(cells, sheet.name, last_row=bool(total_row), last_col=bool(total_col))

    classes = {*counts.row_names, *counts.col_names}
    others = [n for n in distinct(block.col_names + block.row_names) if n and n not in classes]
    if not all(is_total(name) or plain(name) in _MAY_BE_TOTAL for name in others):
        remarks.append(set_aside(others))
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
