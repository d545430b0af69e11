"""Classes as people type them: as numbers, colours, names, or both as in '2 - Forest'."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

from segeval.errors import InputError
from segeval.formats.tables.records import parse_number
from segeval.formats.tables.sheets import plain
from segeval.model.legend import code_for_name, folded, hex_colour
from segeval.text import distinct, listing

Codes = int | str | Iterable[int | str]
Names = Callable[[], Mapping[int, str]]  # finding them may mean opening files, so it waits

_LONGEST_RANGE, _LABELS_SHOWN = 65_536, 6
_CODE_AND_NAME = re.compile(
    r"(\d{1,18})(?:\s*[(\uff08](?P<a>[^\W\d_].*)[)\uff09]|(?:\s*[-–—:=._)]\s*|\s+)(?P<b>[^\W\d_].*))"
)

_NO_LABEL = {"na", "n/a", "#n/a", "<na>", "n.a.", "nan", "null", "-", "*", "(blank)"}


def as_number(value: object) -> int | None:
    """The whole number that a value is or spells. A `#rrggbb` colour spells one too."""
    if isinstance(value, str) and re.fullmatch(r"#[0-9a-fA-F]{6}", value.strip()):
        return int(value.strip()[1:], 16)
    try:
        if isinstance(value, str) and value.isascii() and value.isdigit():  # as most labels are
            return int(value)
        number: Any = value if isinstance(value, Real) else parse_number(str(value))
        return int(number) if number == int(number) else None
    except (ValueError, OverflowError):
        return None


def split_label(label: str) -> tuple[int | None, str]:
    """The code and the name in a label such as '2 - Forest'. It may lack either."""
    if (code := as_number(label)) is not None:
        return code, ""
    found = _CODE_AND_NAME.fullmatch(label.strip())
    return (int(found[1]), found["a"] or found["b"]) if found else (None, label.strip())


def find_code(label: object, names: Names = dict) -> int | None:
    """The code that a label stands for, if any."""
    if (code := as_number(label)) is not None:
        return code
    if (code := code_for_name(names(), str(label))) is not None:
        return code
    code, name = split_label(str(label))
    if code is not None and (named := code_for_name(names(), name)) not in (None, code):
        raise InputError(
            f"'{label}' has the code {code}, but {name} is class {named}. Correct the code or the "
            "name."
        )
    return code


def parse_code(label: object, names: Names = dict) -> int:
    if (code := find_code(label, names)) is None:
        known = f"one of the names {listing(names().values(), 12)}" if names() else "a known name"
        advice = "Check its spelling." if names() else "To use names, give a --legend FILE."
        raise InputError(
            f"'{label}' is neither a class code, which is a whole number, nor {known}. {advice}"
        )
    return code


def parse_codes(codes: Codes | None, names: Names = dict) -> list[int]:
    """Codes from a label, from several, or from text such as '0,7-9,Cloud'."""
    if codes is None:
        return []
    if not isinstance(codes, str):
        return [parse_code(c, names) for c in (codes if isinstance(codes, Iterable) else [codes])]
    parsed: list[int] = []
    items = [item for item in codes.split(",") if item.strip()]
    while items:
        taken = 1 if (span := parse_range(items[0])) else _items_in_first_name(items, names)
        parsed += span or [parse_code(",".join(items[:taken]), names)]
        del items[:taken]
    return parsed


def parse_range(text: str) -> range | None:
    """The codes in text such as '7' or '7-9', if it is such."""
    if span := re.fullmatch(r"\s*(-?\d{1,20})-(-?\d{1,20})\s*", text):
        first, last = map(int, span.groups())
        if not 0 <= last - first < _LONGEST_RANGE:
            raise InputError(
                f"The range {text} must ascend, as 7-9 does, and hold at most {_LONGEST_RANGE:,} "
                "codes."
            )
        return range(first, last + 1)
    return None if (code := as_number(text)) is None else range(code, code + 1)


def _items_in_first_name(items: list[str], names: Names) -> int:
    """A name may hold commas, as 'Trees, broadleaf' does."""
    lengths = range(len(items), 1, -1)
    return next((n for n in lengths if code_for_name(names(), ",".join(items[:n])) is not None), 1)


def is_no_label(label: object) -> bool:
    """Whether this is how R, pandas, GRASS, a database or a spreadsheet writes an empty cell."""
    return label is None or folded(str(label)) in _NO_LABEL


def is_unclassified(name: str) -> bool:
    """Whether a class's name says that it is none."""
    return plain(name) in ("unclassified", "notclassified", "nodata", "undecided")


def labels_to_codes(
    labels: Sequence[object],
    names: Mapping[int, str],
    source: str,
    place_of: Callable[[object], str],
) -> list[int | None]:
    """Typed labels as codes, and None where there is no label. `place_of` names a label's row."""
    codes: dict[object, int | None] = {}
    for label in distinct(labels):
        try:
            codes[label] = None if label is None else find_code(label, lambda: names)
        except InputError as error:
            raise InputError(f"{source}, {place_of(label)}: {error}") from None
    if unknown := [label for label, c in codes.items() if c is None and not is_no_label(label)]:
        placed = [f"'{label}' ({place_of(label)})" for label in unknown[:_LABELS_SHOWN]]
        found = listing([*placed, *unknown[_LABELS_SHOWN:]], _LABELS_SHOWN)
        known = f" The names are: {listing(names.values(), 12)}." if names else ""
        raise InputError(
            f"{source} has labels that are neither codes nor class names: {found}.{known} Correct "
            "any that are mistyped. To give the names their codes, use --legend FILE, or "
            "--reference-recode FILE if several labels are one class."
        )
    known_names = set(map(folded, names.values()))
    names_beside_codes((label for label in codes if folded(str(label)) not in known_names), source)
    return [codes[label] for label in labels]


def names_beside_codes(labels: Iterable[object], source: str) -> dict[int, str]:
    """The names in labels such as '2 - Forest'. Raise if one code has two."""
    names: dict[int, str] = {}
    for code, name in map(split_label, map(str, distinct(labels))):
        if code is not None and name and folded(names.setdefault(code, name)) != folded(name):
            raise InputError(
                f"{source} has the code {code} for both {names[code]} and {name}. Give each class "
                "a code of its own."
            )
    return names


def names_from_labels(labels: Iterable[object], source: str) -> dict[int, str]:
    """A legend for labels that have none. Bare names get codes from 1, in their order."""
    texts = {str(label).strip() for label in labels if not is_no_label(label)}
    if all(split_label(text)[0] is not None for text in texts):
        return names_beside_codes(sorted(texts), source)
    if any(not split_label(text)[1] for text in texts):  # names among numbers are in doubt
        return {}
    spellings = {folded(text): text for text in sorted(texts, reverse=True)}
    return dict(enumerate(sorted(spellings.values()), 1))


def parse_colour(text: str) -> str:
    """A colour as #rrggbb, from hex digits, three numbers or a name."""
    if digits := re.fullmatch(r"(?:#|0x)?([0-9a-f]{6})(?:ff)?", text.lower()):
        return f"#{digits[1]}"
    from PIL import ImageColor  # it is slow to import, and most legends need only the above

    spelling = re.sub(r"^(?:rgb)?\W?(\d+)\W+(\d+)\W+(\d+)\W?$", r"rgb(\1,\2,\3)", text.lower())
    with suppress(ValueError):
        channels = ImageColor.getrgb(spelling.replace(" ", ""))
        if max(channels) < 256:
            return hex_colour(channels)
    raise InputError(f"'{text}' is not a colour. Write #rrggbb, or three numbers from 0 to 255.")


def is_colour(cell: str) -> bool:
    """Whether a cell can be nothing but a colour."""
    is_spelt = re.fullmatch(
        r"(#|0x)[0-9a-f]{6}(ff)?|(rgb)?\W?\d{1,3}([,; ]+\d{1,3}){2}\W?", cell.lower()
    )
    return bool(is_spelt or re.fullmatch(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{6}", cell.lower()))
