"""Matching the labels above a matrix with those beside it, though they may be spelt apart."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from segeval.formats.legends.codes import split_label
from segeval.model.legend import folded

_AFFIXES = (
    re.compile(r"^(?:[^\W_]+[\s_:.=-]+(?=\S)|[^\W\d_]+(?=\d))"),  # Pred_Wood, X10
    re.compile(r"(?<=\S)[\s_:.(-]+[^\W\d_]+\)?$"),  # Wood (map)
)


class Axis(NamedTuple):
    """Labels, and any prefix or suffix that was taken off them."""

    labels: list[str]
    affix: str = ""


class Match(NamedTuple):
    """Two axes on which a class has the same label, and how many labels they share."""

    shared: int
    rows: Axis
    cols: Axis


def label_key(label: str) -> str:
    """What is left of a label without its case and spacing, or the decimals of a code."""
    return re.sub(r"(?<=\d)[.,]0+$", "", folded(label))


def _code_key(label: str) -> str:
    code, _ = split_label(label)
    return label_key(label) if code is None else str(code)


def _name_key(label: str) -> str:
    return label_key(split_label(label)[1] or label)


def match_axes(rows: Sequence[str], cols: Sequence[str], *, trim: bool = True) -> Match:
    """The plainest way to read both axes that gives them the most labels in common."""
    best: tuple[int, Axis, Axis, Callable[[str], str]] = 0, Axis([]), Axis([]), label_key
    keys: list[Callable[[str], str]] = [label_key, _code_key, _name_key]
    for key in keys:
        spellings = (
            [(axis, set(map(key, axis.labels))) for axis in _spellings(labels, trim)]
            for labels in (rows, cols)
        )
        for (side, side_keys), (top, top_keys) in product(*spellings):
            if (shared := len((side_keys & top_keys) - {""})) > best[0]:
                best = shared, side, top, key
    shared, side, top, key = best
    # The fuller spelling stands for both, as '1 (Wood)' does for '1'. Of equals, the row's does.
    fullest: dict[str, str] = {}
    for label in (*side.labels, *top.labels):
        known = fullest.setdefault(key(label), label)
        fullest[key(label)] = label if len(label_key(label)) > len(label_key(known)) else known
    side, top = (a._replace(labels=[fullest[key(each)] for each in a.labels]) for a in (side, top))
    return Match(shared, side, top)


def _spellings(labels: Sequence[str], trim: bool) -> Iterator[Axis]:
    yield Axis(list(labels))
    for pattern in _AFFIXES if trim else ():
        found = [match[0] if (match := pattern.search(label)) else "" for label in labels]
        for affix, times in Counter(filter(None, found)).most_common(1):
            if times > 1:
                pairs = zip(labels, found, strict=True)
                trimmed = [pattern.sub("", t, 1) if own == affix else t for t, own in pairs]
                yield Axis(trimmed, affix)
