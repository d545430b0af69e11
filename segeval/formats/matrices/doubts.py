"""Whether a row or column whose numbers fit a margin is one, or is a class.

A class's counts may fit by chance, so they are weighed against its label:

1. A label with a code, or in a series with its neighbours, is that of a class.
2. Any other is that of a margin, if it says so or if the fit is beyond chance.
3. What is left can be read two ways, and is refused.
"""

import re
from string import ascii_lowercase

import numpy as np

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.formats.legends.codes import as_number, is_no_label, is_unclassified, split_label
from segeval.formats.matrices.block import is_score
from segeval.formats.tables.sheets import plain

MAY_BE_TOTAL = ("", "n", "all", "σ")  # a class may have such a name, so only sums can tell
_BEYOND_CHANCE = 10  # in counts or in percent, for all the numbers of a margin together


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
        f"{table}: {subject} may be a class, or a margin of totals, accuracies or errors. Head "
        "totals 'Total', and remove any other margin. To keep a class, add a row and a column of "
        "totals, headed 'Total'."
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
