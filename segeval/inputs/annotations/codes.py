"""Giving the classes of annotations their codes, so that one class has one code in every source."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from segeval.errors import InputError
from segeval.formats.annotations import AnnotationSet, Label
from segeval.formats.legends.codes import split_label
from segeval.model.legend import BACKGROUND_NAMES, code_for_name, folded
from segeval.notes import Note
from segeval.text import listing


class _Class(NamedTuple):
    """A class as one source has it. It has a number, a name, or both."""

    label: int | str
    number: int | None
    name: str
    is_used: bool


@dataclass
class ClassCodes:
    """The names that are known so far. Each source adds its own, with the reference first.

    A class takes the code of its name if that is known, or else its own number, or else a new one.

    Attributes:
        is_legend: Whether the user gave the names, so that no others are classes.
        used: The codes that the sources have, but for the background's.
    """

    names: dict[int, str]
    is_legend: bool
    used: set[int] = field(default_factory=set)
    notes: list[Note] = field(default_factory=list)

    def of(
        self,
        labels: Iterable[Label],
        source: str,
        names: Mapping[int, str] = {},
        first_label: int | None = None,
        *,
        is_recoded: bool = False,
    ) -> dict[Label, int]:
        """The code of each label, and of each number that the source `names`."""
        classes, is_moved = _classes({own for own in labels if own is not None}, names, first_label)
        by_name = {own: code for own in classes if (code := self._named(own.name)) is not None}
        codes = by_name | self._by_number(classes, by_name, source)
        new = [own for own in classes if own.is_used and own not in codes]
        if new and self.is_legend and not is_recoded:
            raise InputError(
                f"{source} has classes that the legend lacks: {_names_of(new, 12)}. Add them to "
                "the legend, or give their codes with --reference-recode or --predicted-recode."
            )
        self.names = {
            code: own.name for own, code in codes.items() if own.name and code
        } | self.names
        codes |= self._added(new, max([0, *codes.values()]), source)
        if is_moved and any(own.is_used and own not in by_name for own in codes):
            text = (
                f"The classes of {source} count from 0, which is the code of the background. So "
                "each class's code is one higher than its number in the file."
            )
            self.notes.append(Note("classes moved up", text))
        self.used.update(code for own, code in codes.items() if own.is_used and code)
        return {own.label: code for own, code in codes.items()}

    def _named(self, name: str) -> int | None:
        code = code_for_name(self.names, name) if name else None
        return 0 if code is None and folded(name) in BACKGROUND_NAMES else code

    def _by_number(
        self, classes: list[_Class], by_name: Mapping[_Class, int], source: str
    ) -> dict[_Class, int]:
        """The codes of those others that may keep their numbers, or are plainly a known class."""
        left = [own for own in classes if own not in by_name]
        used, known = [own for own in left if own.is_used], self.names.keys() - {0}
        shares_names = any(by_name.values())
        if self.is_legend:
            is_renumbered = any(
                own.number not in (None, code) for own, code in by_name.items() if code
            )
            taken = {own.number for own in left} if is_renumbered else set()
        else:
            taken = set(known) if shares_names else set()
        codes = {
            own: own.number
            for own in left
            if own.number is not None and (own.is_used or own.number not in {0, *known})
            if not (own.name and own.number in taken)
        }
        if not shares_names and len(known) == len(used) == 1 and used[0].name:
            codes = {used[0]: min(known)}
        elif known and not (shares_names or self.is_legend or codes.keys() >= set(used)):
            raise InputError(
                f"Classes are matched by name, and {source} ({_names_of(used, 3)}) shares none "
                f"with the others ({listing(map(self.names.get, sorted(known)), 3)}). Give them "
                "the same names, or give a --legend and match the names to it with "
                "--predicted-recode."
            )
        if others := [
            f"{own.name} for {self.names[c]}" for own, c in codes.items() if own.name and c in known
        ]:
            text = (
                f"{source} is taken to have other names for the same classes: {listing(others)}. "
                "If they are different classes, give a --legend that lists them all."
            )
            self.notes.append(Note("other names", text))
        return codes

    def _added(self, new: list[_Class], highest: int, source: str) -> dict[_Class, int]:
        """The next codes, in order."""
        codes = {}
        for own in new:
            known = self._named(own.name)  # spellings may differ in their case
            codes[own] = max([highest, *self.names]) + 1 if known is None else known
            self.names.setdefault(codes[own], own.name)
        if new and not self.is_legend:
            given = listing(
                (f"{code} {self.names[code]}" for code in sorted(set(codes.values()))), 8
            )
            text = f"The classes of {source} get codes in alphabetical order: {given}."
            self.notes.append(
                Note("alphabetical codes", text, "To choose their codes, give a --legend.")
            )
        return codes


def _classes(
    used: set[int | str], names: Mapping[int, str], first_label: int | None
) -> tuple[list[_Class], bool]:
    """In alphabetical order, and whether their numbers moved up, since 0 is the background's."""
    classes = []
    for label in used | names.keys():
        number, name = (
            (label, names.get(label, "")) if isinstance(label, int) else split_label(label)
        )
        classes.append(_Class(label, number, "" if name == str(number) else name, label in used))
    is_moved = first_label == 0 or (first_label is None and any(map(_is_class_0, classes)))
    if is_moved:
        classes = [
            own if own.number is None else own._replace(number=own.number + 1) for own in classes
        ]
    return sorted(classes, key=lambda own: (folded(own.name), own.name, str(own.label))), is_moved


def counts_from_zero(content: AnnotationSet) -> bool:
    """Whether it has a class with the number 0, in a format that does not say where they start."""
    labels = {own.label for own in content.annotations if own.label is not None}
    return content.first_label is None and _classes(labels, content.names, None)[1]


def _is_class_0(own: _Class) -> bool:
    return own.is_used and own.number == 0 and folded(own.name) not in BACKGROUND_NAMES


def _names_of(classes: Iterable[_Class], most: int) -> str:
    return listing((own.name for own in classes), most)
