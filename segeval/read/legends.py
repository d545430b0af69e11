"""Legends, recodings and lists of codes, from presets, tables, text or Python values."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

from segeval.errors import InputError
from segeval.legend import Legend, hex_colour
from segeval.output import StrPath
from segeval.read.sidecars import is_sidecar, read_sidecar
from segeval.read.tables import Records, parse_number, read_records
from segeval.text import listing

LegendSource = StrPath | Mapping[int, str] | Legend
RecodeSource = StrPath | Mapping[Any, int]
Codes = int | str | Iterable[int]

_PRESETS = Path(__file__).parent.parent / "presets"
_YES = {"1", "true", "yes", "y", "t", "x", "ignore", "ignored", "wahr", "vrai", "verdadero"}
_NO = {"", "0", "false", "no", "n", "f", "-", "falsch", "faux", "falso"}
_LONGEST_RANGE = 65_536


@dataclass(frozen=True)
class Recoding:
    """Codes to change, all at once. A built-in one is named, and admits no code that it lacks."""

    pairs: Mapping[int, int] = field(default_factory=dict)
    built_in: str | None = None


@dataclass(frozen=True)
class Preset:
    """A legend, with what its benchmark prescribes for the files."""

    legend: Legend
    predicted_recode: str | None = None
    reference_glob: str | None = None


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.csv"))


def recoding_names() -> list[str]:
    return sorted(path.stem for path in (_PRESETS / "recodings").glob("*.csv"))


def load_legend(source: LegendSource) -> Preset:
    if isinstance(source, Legend):
        colours = {parse_code(code): _colour(text) for code, text in source.colours.items()}
        return Preset(replace(load_legend(source.names).legend, **_rules(source), colours=colours))
    if isinstance(source, Mapping):
        return Preset(Legend({parse_code(code): str(name) for code, name in source.items()}))
    if not isinstance(source, str | os.PathLike):
        raise InputError("A legend is a preset's name, a file, or a dict of names by code.")
    if isinstance(source, str) and source.lower() in preset_names():
        return _preset(source.lower())
    if not os.path.isfile(source):
        raise InputError(
            f"The legend '{source}' is neither a file nor one of {listing(preset_names(), 99)}."
        )
    legend = read_sidecar(Path(source)) if is_sidecar(Path(source)) else _read_legend(source)
    if not legend.classes:
        raise InputError(f"{source} names no class.")
    return Preset(legend)


def _rules(legend: Legend) -> dict[str, Any]:
    return {
        rule: getattr(legend, rule) for rule in ("ignore", "exclude_from_mean", "absent_as_zero")
    }


@cache
def _preset(name: str) -> Preset:
    rules = tomllib.loads((_PRESETS / "rules.toml").read_text("utf-8")).get(name, {})
    legend = _read_legend(_PRESETS / f"{name}.csv")
    return Preset(replace(legend, absent_as_zero=rules.pop("absent_as_zero", False)), **rules)


def _read_legend(path: StrPath) -> Legend:
    records = read_records(
        path,
        {
            "code": ("code", "value", "class code", "class id", "id"),
            "name": ("name", "class name", "label", "class", "description"),
        },
        {
            "colour": ("colour", "color", "hex", "rgb"),
            "ignore": ("ignore", "ignored"),
            **{channel: (channel, channel[0]) for channel in ("red", "green", "blue")},
        },
    )
    columns, blank = records.columns, [""] * len(records)
    channels = [columns[name] for name in ("red", "green", "blue") if name in columns]
    typed = [" ".join(rgb).strip() for rgb in zip(*channels, strict=True)] if channels else blank
    entries: dict[int, tuple[str, str | None, bool]] = {}
    for row, code in enumerate(records.codes("code")):
        colour = columns.get("colour", typed)[row]
        try:
            entry = (
                columns["name"][row] or str(code),
                _colour(colour) if colour else None,
                _flag(columns.get("ignore", blank)[row]),
            )
        except InputError as error:
            raise records.fault(row, str(error)) from None
        if entries.setdefault(code, entry) != entry:
            raise records.fault(row, f"code {code} is already '{entries[code][0]}'.")
    return Legend(
        {code: name for code, (name, _, _) in entries.items()},
        {code: colour for code, (_, colour, _) in entries.items() if colour},
        frozenset(code for code, (_, _, ignored) in entries.items() if ignored),
    )


def _flag(text: str) -> bool:
    word = re.sub(r"[.,]0+$", "", text.casefold())
    if word not in _YES | _NO:
        raise InputError(f"'{text}' under ignore is neither yes nor no.")
    return word in _YES


def _colour(text: str) -> str:
    if digits := re.fullmatch(r"(?:#|0x)?([0-9a-f]{6})(?:ff)?", text.lower()):
        return f"#{digits[1]}"
    if triple := re.fullmatch(r"(?:rgb)?\W?(\d{1,3})\W+(\d{1,3})\W+(\d{1,3})\W?", text.lower()):
        channels = [int(channel) for channel in triple.groups()]
        if max(channels) < 256:
            return hex_colour(channels)
    from matplotlib.colors import to_hex

    try:
        if re.fullmatch(r"#[0-9a-f]{3}|[a-z ]{3,}", text.lower()):
            return to_hex(text.lower().replace(" ", ""))
    except ValueError:
        pass
    raise InputError(f"'{text}' is not a colour. Write #rrggbb, or three numbers from 0 to 255.")


def load_recoding(source: RecodeSource | None) -> Recoding:
    if source is None or source == "none":
        return Recoding()
    if isinstance(source, Mapping):
        return Recoding({parse_code(old): parse_code(new) for old, new in source.items()})
    if not isinstance(source, str | os.PathLike):
        raise InputError("A recoding is a built-in name, a file, a dict, or text such as 1=0,5=2.")
    if isinstance(source, str) and source in recoding_names():
        return _built_in_recoding(source)
    if os.path.isfile(source):
        return _read_recoding(source)
    if "=" not in str(source):
        raise InputError(
            f"The recoding '{source}' is not a file, pairs such as 1=0,5=2, "
            f"or one of {listing(recoding_names(), 99)}."
        )
    pairs: dict[int, int] = {}
    for pair in filter(str.strip, str(source).split(",")):
        olds, equals, new = pair.partition("=")
        if not equals or not olds.strip():
            raise InputError(f"'{pair.strip()}' in the recoding '{source}' is not of the form 5=2.")
        for old in parse_codes(olds):
            if pairs.setdefault(old, parse_code(new)) != parse_code(new):
                raise InputError(f"The recoding '{source}' gives code {old} two new values.")
    return Recoding(pairs)


@cache
def _built_in_recoding(name: str) -> Recoding:
    return replace(_read_recoding(_PRESETS / "recodings" / f"{name}.csv"), built_in=name)


def _read_recoding(path: StrPath) -> Recoding:
    records: Records = read_records(
        path,
        {
            "from": (
                "from",
                "old",
                "source",
                "from code",
                "old code",
                "old value",
                "code",
                "value",
            ),
            "to": ("to", "new", "target", "to code", "new code", "new value"),
        },
    )
    pairs: dict[int, int] = {}
    for row, (old, new) in enumerate(zip(records.codes("from"), records.codes("to"), strict=True)):
        if pairs.setdefault(old, new) != new:
            raise records.fault(row, f"code {old} already becomes {pairs[old]}.")
    return Recoding(pairs)


def parse_code(value: object) -> int:
    """A class code from a number or from text. A `#rrggbb` colour is the number that it spells."""
    if isinstance(value, str) and re.fullmatch(r"#[0-9a-fA-F]{6}", value.strip()):
        return int(value.strip()[1:], 16)
    try:
        number: Any = value if isinstance(value, Real) else parse_number(str(value))
        if number == int(number):
            return int(number)
    except (ValueError, OverflowError):
        pass
    raise InputError(f"'{value}' is not a class code, which is a whole number.")


def parse_codes(codes: Codes | None) -> list[int]:
    """Codes from a number, from numbers, or from text such as '0,7-9,255'."""
    if codes is None:
        return []
    if not isinstance(codes, str):
        return list(map(parse_code, codes if isinstance(codes, Iterable) else [codes]))
    parsed: list[int] = []
    for item in filter(str.strip, codes.split(",")):
        if span := re.fullmatch(r"\s*(-?\d{1,20})-(-?\d{1,20})\s*", item):
            first, last = map(int, span.groups())
            if not 0 <= last - first < _LONGEST_RANGE:
                raise InputError(f"The range {item} must ascend, by less than {_LONGEST_RANGE:,}.")
            parsed += range(first, last + 1)
        else:
            parsed.append(parse_code(item))
    return parsed
