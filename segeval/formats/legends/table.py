"""A legend from a table: its codes, names and colours, whatever their columns are called."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from segeval.errors import InputError
from segeval.formats.legends.codes import as_number
from segeval.formats.legends.colours import is_colour, parse_colour
from segeval.formats.legends.lists import as_list_of_classes
from segeval.formats.matrices.words import is_total
from segeval.formats.tables.numbers import is_number
from segeval.formats.tables.records import Records, no_header, records_in, records_under
from segeval.formats.tables.sheets import Sheet
from segeval.model.legend import Legend, hex_colour
from segeval.text import listing

_CODE = ("code", "value", "class code", "class id", "pixel value", "id")
_NAME = ("name", "class name", "label", "class", "description")
_COLOUR = ("colour", "color", "hex", "rgb")
_CHANNELS = (
    ("red", "r", "rot", "rouge", "rojo", "vermelho", "rosso"),
    ("green", "g", "grün", "vert", "verde"),
    ("blue", "b", "blau", "bleu", "azul", "blu"),
)
_CODE_HINT = re.compile(r"c[oó]d|val(ue|eur|or)|wert|waarde|ind(ex|ice)|^dn$|^id|код|значение")
_NO_CODE_HINT = re.compile(
    r"count|histogram|area|anzahl|fläche|pixels$|percent|^(object|row|o|f)id$|alpha|opacity|^a$"
)
_NAME_HINT = re.compile(r"name|nom|label|[ck]lass?e?|categor|cover|bezeichnung|назван")
_YES = {"1", "true", "yes", "y", "t", "x", "ignore", "ignored", "wahr", "vrai", "verdadero"}
_NO = {"", "0", "false", "no", "n", "f", "-", "falsch", "faux", "falso"}


class _Columns(NamedTuple):
    code: int | None
    name: int
    colour: Sequence[int]  # none, one, or a column for each channel


def legend_from_table(sheet: Sheet) -> Legend:
    if sheet.text.lstrip().startswith(("{", "[", "<")):
        raise InputError(
            f"{sheet.name} is JSON or XML, and a legend is a table of codes and names."
        )
    if records := records_under(sheet, _CODE, _NAME):
        code, name = records.headed(*_CODE), records.headed(*_NAME)
        assert name is not None
        columns = _Columns(code, name, _colour_columns(records, taken=(code, name)))
    else:
        records = as_list_of_classes(records_in(sheet, lambda c: is_number(c) or is_colour(c)))
        sheet.may_be_prose = len(records.columns) == 1
        if len(records) > 2 and is_total(records.lines[-1].cells[0]):
            sheet.note("total", f"line {records.lines[-1].number} is a total, and no class.")
            records = replace(records, lines=records.lines[:-1])
        columns = _find_columns(records)
        _say_what_was_taken(records, columns)
    return _legend(records, columns)


def _colour_columns(records: Records, taken: Sequence[int | None] = ()) -> list[int]:
    if (col := records.headed(*_COLOUR)) is not None:
        return [col]
    channels = [records.headed(*headings) for headings in _CHANNELS]
    if None not in channels:
        return [col for col in channels if col is not None]
    spelt = [
        col for col in records.columns if all(map(is_colour, filter(None, records.cells(col))))
    ]
    return [col for col in spelt if col not in taken][:1]


def _find_columns(records: Records) -> _Columns:
    colour, ignore = _colour_columns(records), records.headed("ignore", "ignored")
    free = [col for col in records.columns if col not in (*colour, ignore)]
    numeric = [col for col in records.mostly(is_number) if col in free]
    worded = [col for col in free if col not in numeric]
    if not worded or (len(worded) > 1 and not (numeric or colour or records.headings)):
        raise no_header(records.sheet, "code", "name")
    numeric = [col for col in numeric if not records.hinted(_NO_CODE_HINT, [col])]
    if not colour and (colour := _channels(records, numeric)):
        # What follows the channels is opacity or the like, unless a heading says otherwise.
        numeric = [col for col in numeric if col < colour[0] or records.hinted(_CODE_HINT, [col])]
    codes = [col for col in numeric if col not in colour]
    if not codes and (coded := records.hinted(_CODE_HINT, worded)):
        codes = coded  # it will be named as the fault
    names = records.hinted(_NAME_HINT, worded) or worded
    name = max(names, key=lambda col: len(set(records.cells(col))))  # a group's name repeats
    return _Columns(_code_column(records, codes), name, colour)


def _channels(records: Records, numeric: list[int]) -> list[int]:
    """Three columns of bytes side by side. Of more, the first is the code or the last is alpha."""
    unnamed = [col for col in numeric if not records.hinted(_CODE_HINT, [col])]
    ends_in_alpha = len(unnamed) == 4 and len(set(records.cells(unnamed[-1]))) == 1
    starts_with_code = len(unnamed) > 3 and unnamed == numeric and not ends_in_alpha
    cols = unnamed[1:4] if starts_with_code else unnamed[:3]
    are_bytes = all(as_number(cell) in range(256) for col in cols for cell in records.cells(col))
    return cols if len(cols) == 3 and cols[2] - cols[0] == 2 and are_bytes else []


def _code_column(records: Records, numeric: list[int]) -> int | None:
    unique = [
        col for col in numeric if len(set(map(as_number, records.cells(col)))) == len(records)
    ]
    likely = records.hinted(_CODE_HINT, numeric) or unique or numeric
    if len({tuple(records.cells(col)) for col in likely}) > 1:
        raise InputError(
            f"{records.sheet.name} has several columns that may hold the codes: "
            f"{listing(map(records.title, likely))}. Head one 'code', and the names 'name'."
        )
    return likely[0] if likely else None


def _say_what_was_taken(records: Records, columns: _Columns) -> None:
    code, name, colour = columns
    taken = [f"{records.title(name)} as the names"]
    if code is not None:
        taken.insert(0, f"{records.title(code)} as the codes")
    if colour:
        taken.append(f"{listing(map(records.title, colour))} as the colours")
    if len(records.columns) > 1:
        records.sheet.note("columns", f"taken are {'; '.join(taken)}.")
    if code is None:
        first = records.cells(name)[0]
        text = f"it has no codes, so its rows count from 0, which is '{first}'."
        records.sheet.note("no codes", text, "If they do not, add a column 'code'.")


def _legend(records: Records, columns: _Columns) -> Legend:
    codes = range(len(records)) if columns.code is None else records.codes(columns.code)
    names, flags = records.cells(columns.name), records.cells(records.headed("ignore", "ignored"))
    colours = _typed_colours(records, columns.colour)
    entries: dict[int, tuple[str, str | None, bool]] = {}
    for row, code in enumerate(codes):
        try:
            colour = parse_colour(colours[row]) if colours[row] else None
            entry = names[row] or str(code), colour, _flag(flags[row])
        except InputError as error:
            raise records.fault(row, error) from None
        if entries.setdefault(code, entry) != entry:
            raise records.fault(row, f"code {code} is already '{entries[code][0]}'.")
    return Legend(
        {code: name for code, (name, _, _) in entries.items()},
        {code: colour for code, (_, colour, _) in entries.items() if colour},
        frozenset(code for code, (_, _, ignored) in entries.items() if ignored),
    )


def _typed_colours(records: Records, cols: Sequence[int]) -> list[str]:
    """Each row's colour as text. Attribute tables may give the channels from 0 to 1."""
    rows = [
        [re.sub(r"^(\d+)[.,]0+$", r"\1", line.cell(col)) for col in cols] for line in records.lines
    ]
    cells = {cell for row in rows for cell in row}
    are_shares = all(re.fullmatch(r"0([.,]\d+)?|1", cell) for cell in cells)
    if len(cols) == 3 and are_shares and cells - {"0", "1"}:
        return [hex_colour(255 * float(cell.replace(",", ".")) for cell in row) for row in rows]
    return [" ".join(row).strip() for row in rows]


def _flag(text: str) -> bool:
    word = re.sub(r"[.,]0+$", "", text.casefold())
    if word not in _YES | _NO:
        raise InputError(f"'{text}' under ignore is neither yes nor no.")
    return word in _YES
