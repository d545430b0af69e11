"""A legend from a table: its codes, names and colours, whatever their columns are called.

Some are lists more than tables, with a name on each line and numbers before or after it. Labelling
tools write these with spaces, colons and commas in any mix, as in `roof:200,30,30::`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from segeval.errors import InputError
from segeval.formats.legends.codes import as_number, is_colour, parse_colour
from segeval.formats.matrices.block import is_total
from segeval.formats.tables.records import Records, is_number, no_header, records_in, records_under
from segeval.formats.tables.sheets import Line, Sheet, plain
from segeval.model.legend import Legend, hex_colour
from segeval.text import listing

_CODE = ("code", "value", "class code", "class id", "pixel value", "id")
_NAME = ("name", "class name", "label", "class", "description")
_COLOUR = ("colour", "color", "hex", "rgb")
_TOLERANCE = ("tolerance", "tolerance mm")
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

_ENTRY = re.compile(
    r"""(?P<before> (?: -?\d+(?:\.0*)? (?: \s*[-–)]\s*(?=\D) | [\s,;:=|]+ ) )* )
        (?P<name> .*? )
        (?P<after> (?:[\s,;:|]+\d+){3,4} | \s*[:=]\s*\d+ )?
        (?: :[^:]*:[^:]* | [\s:]* )""",
    re.VERBOSE,
)
_HEADING = re.compile(r"(class)?(name|label)s?|classe?s?|[ck]lass?en?|categor(y|ies)|nom(bre|e)?")


class _Columns(NamedTuple):
    code: int | None
    name: int
    colour: Sequence[int]  # none, one, or a column for each channel


def legend_from_table(sheet: Sheet) -> Legend:
    if sheet.text.lstrip().startswith(("{", "[", "<")):
        raise InputError(
            f"{sheet.name} is JSON or XML, and a legend is a table of codes and names. Save it as "
            "a CSV file with the columns 'code' and 'name'."
        )
    if records := records_under(sheet, _CODE, _NAME):
        code, name = records.headed(*_CODE), records.headed(*_NAME)
        assert name is not None
        columns = _Columns(code, name, _colour_columns(records, taken=(code, name)))
    else:
        records = _as_list_of_classes(records_in(sheet, lambda c: is_number(c) or is_colour(c)))
        sheet.may_be_prose = len(records.columns) == 1
        if len(records) > 2 and is_total(records.lines[-1].cells[0]):
            sheet.note(
                "total",
                f"line {records.lines[-1].number} is a total, so it is not read as a class.",
            )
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
    taken = *colour, ignore, records.headed(*_TOLERANCE)
    free = [col for col in records.columns if col not in taken]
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
        records.sheet.note(
            "columns",
            f"segeval takes {'; '.join(taken)}. If that is wrong, head the columns 'code', 'name' "
            "and 'colour'.",
        )
    if code is None:
        first = records.cells(name)[0]
        text = f"it has no codes, so its rows are numbered from 0, which is '{first}'."
        records.sheet.note("no codes", text, "If that is wrong, add a column 'code'.")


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
            raise records.fault(
                row, f"code {code} is already '{entries[code][0]}'. List each code once."
            )
    return Legend(
        {code: name for code, (name, _, _) in entries.items()},
        {code: colour for code, (_, colour, _) in entries.items() if colour},
        frozenset(code for code, (_, _, ignored) in entries.items() if ignored),
        tolerances=_tolerances(records, codes),
        levels=_levels(records, columns, codes),
    )


def _levels(records: Records, columns: _Columns, codes: Sequence[int]) -> dict[str, dict[int, str]]:
    """Any column may be asked for as a level. A class with two groups in one has none."""
    rules = *columns.colour, records.headed("ignore", "ignored"), records.headed(*_TOLERANCE)
    headed = [col for col in records.columns if records.heading(col) and col not in rules]
    if set(headed) <= {columns.code, columns.name}:
        return {}
    levels: dict[str, dict[int, str]] = {}
    for col in headed:
        groups = levels.setdefault(records.heading(col), {})
        for code, cell in zip(codes, records.cells(col), strict=True):
            groups[code] = cell if groups.get(code, cell) == cell else ""
    return levels


def _tolerances(records: Records, codes: Sequence[int]) -> dict[int, float]:
    """An empty cell leaves its class the usual one."""
    col = records.headed(*_TOLERANCE)
    if col is None or not any(map(is_number, records.cells(col))):  # words mean something else
        return {}
    rows = [row for row, cell in enumerate(records.cells(col)) if cell]
    filled = replace(records, lines=[records.lines[row] for row in rows])
    found: dict[int, float] = {}
    for row, number in zip(rows, *filled.numbers(col), strict=True):
        if number < 0 or found.setdefault(codes[row], float(number)) != float(number):
            raise records.fault(
                row,
                "the tolerance is negative, or differs from an earlier one for this class. Give "
                "each class one tolerance, of 0 or more.",
            )
    return found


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
        raise InputError(
            f"'{text}' in the column 'ignore' is neither yes nor no. Write one of those, or leave "
            "it empty."
        )
    return word in _YES


def _as_list_of_classes(records: Records) -> Records:
    """The same lines cut into numbers and a name, if they are such a list, or as they are."""
    if records.headings and len(records.columns) > 1:
        return records
    lines, separator = records.lines, records.sheet.separator
    if len(lines) == 1 and not any(map(is_number, lines[0].cells)):  # names in a row
        return replace(records, lines=[Line(lines[0].number, [name]) for name in lines[0].cells])
    joiner = ", " if separator == "," else separator
    texts = [Line(number, [joiner.join(filter(None, cells))]) for number, cells in lines]
    entries = [_cut(line) for line in texts]
    shapes = [tuple(map(is_number, entry.cells)) for entry in entries]
    starts_with_text = lines[0].filled == 1 and shapes[0] == (False,)
    has_title = len(shapes) > 2 and starts_with_text and shapes[1] != (False,)
    start = 1 if has_title else 0
    if len(set(shapes[start:])) == 1 and any(shapes[-1]):
        name = shapes[-1].index(False) if False in shapes[-1] else 0
        joins_cells = any(separator in entry.cell(name) for entry in entries)
        if len(records.columns) == 1 or not joins_cells:
            if has_title:
                records.sheet.note(
                    "title", f"line {lines[0].number} is taken to be a heading, and not a class."
                )
            return replace(records, headings=[], lines=entries[start:])
    if records.mostly(is_number) or min(line.filled for line in lines) > 1:
        return records
    if len(texts) > 1 and _HEADING.fullmatch(plain(texts[0].cells[0])):
        return replace(records, headings=texts[0].cells, lines=texts[1:])
    if texts[0].cells == ["__ignore__"]:  # labelme gives it the code -1
        return replace(records, lines=texts[1:] or texts)
    return replace(records, lines=texts)


def _cut(line: Line) -> Line:
    found = _ENTRY.fullmatch(line.cells[0])
    assert found is not None
    before, after = (
        re.findall(r"(?:^-)?\d+(?:\.0+)?", found[k] or "") for k in ("before", "after")
    )
    return Line(line.number, [*before, found["name"].strip("\"' "), *after])
