"""Loading legends and recodings, from presets, files, text or Python values."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from segeval.errors import InputError
from segeval.formats.gdal.access import cannot_read
from segeval.formats.legends.codes import (
    Names,
    as_number,
    is_no_label,
    parse_code,
    parse_colour,
    parse_range,
    split_label,
)
from segeval.formats.legends.sidecars import is_sidecar, read_sidecar
from segeval.formats.tables.records import Records, is_number, no_header, records_in, records_under
from segeval.formats.tables.sheets import Sheet, plain, read_table
from segeval.model.legend import Legend, folded
from segeval.notes import Note
from segeval.paths import StrPath, is_file
from segeval.text import listing

LegendSource = StrPath | Mapping[int, str] | Legend

PRESETS = Path(__file__).parents[2] / "presets"

_OLD = ("from", "old", "source", "from code", "old code", "old value", "code", "value")
_NEW = ("to", "new", "target", "to code", "new code", "new value")
_OLD_HINT = re.compile(r"^(from|old|source|src|orig|input|von|alt|ancien)")
_AMOUNT_HINT = re.compile(r"count|pixels|area")
_NEW_HINT = re.compile(r"^(to(?!tal)|new|target|dst|dest|out|nach|neu|ziel|nouve|nuev|nov[oa])")


@dataclass(frozen=True)
class Preset:
    """A legend, with what its benchmark prescribes for the files.

    Attributes:
        masked_as: A class whose code exports also write where they have no data.
        training_coding: The built-in coding that models are trained in, if it is another.
    """

    legend: Legend
    name: str = ""
    predicted_recode: str | None = None
    reference_glob: str | None = None
    masked_as: int | None = None
    training_coding: str | None = None


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.csv"))


def load_legend(source: LegendSource, notes: list[Note] | None = None) -> Preset:
    if isinstance(source, Legend):
        colours = {parse_code(code): parse_colour(text) for code, text in source.colours.items()}
        names = load_legend(source.names).legend.names
        levels = {name: load_legend(own).legend.names for name, own in source.levels.items()}
        return Preset(replace(source, names=names, colours=colours, levels=levels))
    if isinstance(source, Mapping):
        return Preset(Legend({parse_code(code): str(name) for code, name in source.items()}))
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "A legend must be the name of a built-in legend, a file, or a dict of names by code."
        )
    if isinstance(source, str) and source.lower() in preset_names():
        return _preset(source.lower())
    if not is_file(source):
        raise InputError(
            f"The legend '{source}' is neither a file nor one of {listing(preset_names(), 99)}. "
            "Check its path or its spelling."
        )
    notes = [] if notes is None else notes
    if is_sidecar(Path(source)):
        legend = read_sidecar(Path(source), notes)
    elif Path(source).suffix.lower() == ".json":
        legend = _read_dataset_json(Path(source))
    else:
        legend = _read_legend(source, notes)
    if not legend.classes:
        raise InputError(
            f"{source} names no class. Give a table with the columns 'code' and 'name'."
        )
    return Preset(legend)


def retired_codes() -> dict[str, dict[int, int]]:
    """For each product whose later releases merged classes, the new code of each old one."""
    products = {name: rules["retired"] for name, rules in _rules().items() if "retired" in rules}
    return {name: {int(old): new for old, new in own.items()} for name, own in products.items()}


@cache
def _rules() -> dict[str, Any]:
    import tomllib

    return tomllib.loads((PRESETS / "rules.toml").read_text("utf-8"))


@cache
def _preset(name: str) -> Preset:
    rules = {key: value for key, value in _rules().get(name, {}).items() if key != "retired"}
    legend = _read_legend(PRESETS / f"{name}.csv", [])
    return Preset(replace(legend, absent_as_zero=rules.pop("absent_as_zero", False)), name, **rules)


def _read_legend(path: StrPath, notes: list[Note]) -> Legend:
    from segeval.formats.legends.table import legend_from_table

    return read_table(path, legend_from_table, notes)


def _read_dataset_json(path: Path) -> Legend:
    """nnU-Net's `dataset.json`, with its label to ignore and its regions."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise cannot_read(str(path), error.strerror) from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it there.") from None
    labels = document.get("labels") if isinstance(document, dict) else None
    if not isinstance(labels, dict):
        raise InputError(
            f"{path} is JSON with no 'labels', so it is not nnU-Net's dataset.json. Give that "
            "file, or a table with the columns 'code' and 'name'."
        )
    # nnU-Net 1 and the Medical Segmentation Decathlon have the codes first.
    are_codes_first = all(
        as_number(key) is not None and isinstance(value, str) for key, value in labels.items()
    )
    regions = {}
    for key, value in labels.items():
        name, codes = (value, key) if are_codes_first else (key, value)
        try:
            regions[name] = tuple(map(parse_code, codes if isinstance(codes, list) else [codes]))
        except InputError as error:
            raise InputError(f"In {path}, the label '{name}' is faulty. {error}") from None
    ignored = regions.pop("ignore", ())
    names = {code: str(code) for codes in regions.values() for code in codes}
    names |= {codes[0]: name for name, codes in reversed(regions.items()) if len(codes) == 1}
    has_regions = any(len(codes) > 1 for codes in regions.values())
    return Legend(
        dict(sorted((names | dict.fromkeys(ignored, "ignore")).items())),
        ignore=frozenset(ignored),
        exclude_from_mean=frozenset(names.keys() & {0}),
        unions={name: own for name, own in regions.items() if has_regions and any(own)},
    )


@dataclass(frozen=True)
class Recoding:
    """New codes for old, all at once. None is nodata.

    Attributes:
        labels: The same for labels that are text, such as B11, by their folded spelling.
        built_in: Its name, if it is built in. It then admits no code that it lacks.
    """

    pairs: Mapping[int, int | None] = field(default_factory=dict)
    labels: Mapping[str, int | None] = field(default_factory=dict)
    built_in: str | None = None

    def as_text(self) -> str:
        both = (*self.pairs.items(), *self.labels.items())
        return ",".join(f"{old}={'NA' if new is None else new}" for old, new in both) or "none"


RecodeSource = StrPath | Mapping[Any, int | str | None] | Recoding


class _Builder:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._pairs: dict[int, int | None] = {}
        self._labels: dict[str, int | None] = {}
        self.recoding = Recoding(self._pairs, self._labels)

    def add(self, old: object, new: object) -> None:
        code = None if is_no_label(new) else parse_code(new, self._names)
        number, text = as_number(old), str(old).strip()
        if number is None and (not text or is_number(text)):
            raise InputError(
                f"'{old}' is neither a class code nor a label. Write a whole number or a name."
            )
        span = parse_range(text) if number is None else [number]
        if span is None and self._labels.setdefault(folded(text), code) != code:
            raise InputError(
                f"'{text}' already becomes {self._labels[folded(text)]}. Recode it only once."
            )
        for key in span or ():
            if self._pairs.setdefault(key, code) != code:
                raise InputError(
                    f"code {key} already becomes {self._pairs[key]}. Recode it only once."
                )


def recoding_names() -> list[str]:
    return sorted(path.stem for path in (PRESETS / "recodings").glob("*.csv"))


def load_recoding(
    source: RecodeSource | None, names: Names = dict, notes: list[Note] | None = None
) -> Recoding:
    """`names` gives the codes of new classes that go by their names."""
    if isinstance(source, Recoding):
        return source
    if source is None or source == "none":
        return Recoding()
    if not isinstance(source, str | os.PathLike | Mapping):
        raise InputError("A recoding is a built-in name, a file, a dict, or text such as 1=0,5=2.")
    if isinstance(source, str) and source in recoding_names():
        return _built_in_recoding(source)
    if not isinstance(source, Mapping) and is_file(source):
        notes = [] if notes is None else notes
        return read_table(source, partial(_read_crosswalk, names=names), notes)
    builder = _Builder(names)
    for old, new in source.items() if isinstance(source, Mapping) else _typed_pairs(str(source)):
        try:
            builder.add(old, new)
        except InputError as error:
            raise InputError(f"In the recoding {old}={new}, {error}") from None
    return builder.recoding


@cache
def _built_in_recoding(name: str) -> Recoding:
    return replace(load_recoding(PRESETS / "recodings" / f"{name}.csv"), built_in=name)


def _typed_pairs(text: str) -> Iterator[tuple[str, str]]:
    if "=" not in text:
        raise InputError(
            f"The recoding '{text}' is not a file, pairs such as 1=0,5=2, "
            f"or one of {listing(recoding_names(), 99)}."
        )
    start = ""  # of a label that holds a comma
    for item in filter(str.strip, text.split(",")):
        old, equals, new = item.partition("=")
        if equals:
            yield start + old, new
        elif split_label(item)[0] is not None:
            raise InputError(f"'{item.strip()}' in the recoding '{text}' is not of the form 5=2.")
        start = "" if equals else f"{start}{item},"
    if start:
        raise InputError(f"'{start[:-1]}' in the recoding '{text}' is not of the form 5=2.")


def _read_crosswalk(sheet: Sheet, names: Names) -> Recoding:
    records = records_under(sheet, _OLD, _NEW) or records_in(sheet)
    old, new = records.headed(*_OLD), records.headed(*_NEW)
    if old is not None and new is not None and _lists_ranges(records, old, new):
        raise InputError(
            f"{sheet.name} lists ranges, and does not say whether they include their ends. Give it "
            "the columns 'from' and 'to' alone, with a range written as 5-7."
        )
    if old is None or new is None:
        old, new = _old_and_new(records)
    if len(records.columns) > 2 or records.headed(*_OLD) is None or records.headed(*_NEW) is None:
        sheet.note(
            "columns",
            f"{records.title(old)} is recoded to {records.title(new)}. If that is wrong, head the "
            "columns 'from' and 'to'.",
        )
    builder = _Builder(names)
    for row, pair in enumerate(zip(_labels(records, old), _labels(records, new), strict=True)):
        try:
            builder.add(*pair)
        except InputError as error:
            raise records.fault(row, error) from None
    return builder.recoding


def _lists_ranges(records: Records, first: int, second: int) -> bool:
    """Whether 'from' and 'to' may be the ends of a range, whose new code is in a third column."""
    others = [col for col in records.mostly(is_number) if col > max(first, second)]
    are_amounts = others == records.hinted(_AMOUNT_HINT, others)
    if plain(records.heading(second)) != "to" or are_amounts:
        return False
    ends = zip(*(map(as_number, records.cells(col)) for col in (first, second)), strict=True)
    return all(low is None or high is None or low <= high for low, high in ends)


def _labels(records: Records, col: int) -> list[int] | list[str]:
    cells = records.cells(col)
    return records.codes(col) if all(is_number(cell) or not cell for cell in cells) else cells


def _old_and_new(records: Records) -> tuple[int, int]:
    """Two columns, of which the old comes first unless their headings say otherwise."""
    columns, numeric = records.columns, records.mostly(is_number)
    olds, news = (records.hinted(hint, columns) for hint in (_OLD_HINT, _NEW_HINT))
    olds, news = ([col for col in cols if col in numeric] or cols for cols in (olds, news))
    if len(olds) == len(news) == 1:
        return olds[0], news[0]
    pair = columns if len(columns) == 2 else numeric
    if len(pair) == 1 and columns[0] not in pair:  # text labels, and names beside the codes
        pair = [columns[0], *pair]
    if len(pair) != 2:
        raise no_header(records.sheet, "from", "to")
    first, second = pair
    return (second, first) if first in news or second in olds else (first, second)
