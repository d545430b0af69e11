"""The levels that a legend's further columns give: the groups, their codes, and their nesting."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from segeval.errors import InputError
from segeval.formats.legends.codes import names_beside_codes, split_label
from segeval.formats.tables.sheets import plain
from segeval.model.legend import Legend, folded
from segeval.model.levels import LegendLevel
from segeval.text import and_listing, distinct, listing

Columns = str | Iterable[str]


def level_columns(legend: Legend, wanted: Columns) -> list[str]:
    """The legend's own spelling of each heading. A heading may hold a comma."""
    known = {plain(heading): heading for heading in legend.levels}
    if not known:
        raise InputError(
            "--legend-level needs a --legend with a column for each level, beside the classes' "
            "codes and names. The built-in legends corine and nlcd have such columns."
        )
    if isinstance(wanted, str):
        wanted = [wanted] if wanted in legend.levels else wanted.split(",")
    columns = []
    for typed in wanted:
        if (column := typed if typed in legend.levels else known.get(plain(typed))) is None:
            raise InputError(
                f"The legend has no column '{typed}'. --legend-level takes any of "
                f"{listing(legend.levels, 12)}."
            )
        if column in columns:
            raise InputError(f"--legend-level names '{column}' twice. Name each column once.")
        columns.append(column)
    return columns


def load_levels(legend: Legend, wanted: Columns | None) -> list[LegendLevel]:
    if wanted is None:
        return []
    levels = [_level(legend, column) for column in level_columns(legend, wanted)]
    for pair in combinations(levels, 2):
        _check_nesting(*sorted(pair, key=lambda level: len(level.legend.names)))
    return levels


def _level(legend: Legend, column: str) -> LegendLevel:
    labels = _labels(legend, column)
    codes = {label: split_label(label)[0] for label in distinct(labels.values())}
    if None in codes.values():
        spellings = {_as_meant(label): label for label in reversed(codes)}
        first = 0 if legend.classes[0] == 0 else 1  # so a background keeps its code
        numbers = {own: n for n, own in enumerate(distinct(map(_as_meant, codes)), first)}
        group_of = {code: numbers[_as_meant(label)] for code, label in labels.items()}
        names = {number: spellings[own] for own, number in numbers.items()}
    else:
        group_of = {code: codes[label] or 0 for code, label in labels.items()}
        names = {group: str(group) for group in group_of.values()}
        names |= names_beside_codes(codes, f"The legend's column '{column}'")
    colours = {group_of[c]: legend.colours[c] for c in reversed(group_of) if c in legend.colours}
    in_means = {group for code, group in group_of.items() if code not in legend.exclude_from_mean}
    of_groups = Legend(
        names,
        colours,
        exclude_from_mean=frozenset(names.keys() - in_means),
        absent_as_zero=legend.absent_as_zero,
    )
    return LegendLevel(column, group_of, of_groups)


def _as_meant(group: str) -> str:
    """A group is typed again on each of its rows, and one slip there would split it in two."""
    return folded(unicodedata.normalize("NFKC", group)).rstrip(".,;")


def _labels(legend: Legend, column: str) -> dict[int, str]:
    """Each class's group as it is typed, joined with any code or name in a column beside it."""
    cells = dict(legend.levels[column])
    if 0 in legend.classes and 0 not in cells:  # a background that the legend does not list
        cells[0] = f"0 {legend.name(0)}" if _are_coded(cells) else legend.name(0)
    if lacking := [legend.name(code) for code in legend.classes if not cells.get(code)]:
        raise InputError(
            f"The legend's column '{column}' gives no one group for {listing(lacking)}: its cell "
            "is empty, or its rows disagree. Write one group in each class's row, even where a "
            "spreadsheet has merged the cells."
        )
    by_heading = {plain(heading): own for heading, own in legend.levels.items()}
    stem = plain(column).removesuffix("code").removesuffix("name")
    kin = [by_heading[stem + end] for end in ("", "code", "name") if stem + end in by_heading]
    if stem and len(kin) == 2 and _are_coded(kin[0]) != _are_coded(kin[1]):
        coded, named = sorted(kin, key=_are_coded, reverse=True)
        cells |= {
            code: f"{split_label(own)[0]} {named.get(code, '')}".strip()
            for code, own in coded.items()
            if own
        }
    return {code: cells[code] for code in legend.classes}


def _are_coded(cells: Mapping[int, str]) -> bool:
    return all(split_label(cell)[0] is not None for cell in cells.values() if cell)


def _check_nesting(coarse: LegendLevel, fine: LegendLevel) -> None:
    parents: dict[int, Sequence[int]] = {}
    for code, group in fine.group_of.items():
        parents[group] = distinct([*parents.get(group, ()), coarse.group_of[code]])
    for group, own in parents.items():
        if len(own) > 1:
            raise InputError(
                f"The legend's levels do not nest: '{fine.legend.name(group)}' of {fine.name} lies "
                f"in {and_listing(repr(coarse.legend.name(each)) for each in own)} of "
                f"{coarse.name}. If those are different groups, give each its own name. If the "
                "columns are unrelated, ask for each in a run of its own."
            )
