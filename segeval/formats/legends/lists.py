"""Legends that are lists more than tables: a name on each line, with numbers before or after it.

Labelling tools write these with spaces, colons and commas in any mix, as in `roof:200,30,30::`.
"""

import re
from dataclasses import replace

from segeval.formats.tables.numbers import is_number
from segeval.formats.tables.records import Records
from segeval.formats.tables.sheets import Line, plain

_ENTRY = re.compile(
    r"""(?P<before> (?: -?\d+(?:\.0*)? (?: \s*[-–)]\s*(?=\D) | [\s,;:=|]+ ) )* )
        (?P<name> .*? )
        (?P<after> (?:[\s,;:|]+\d+){3,4} | \s*[:=]\s*\d+ )?
        (?: :[^:]*:[^:]* | [\s:]* )""",
    re.VERBOSE,
)
_HEADING = re.compile(r"(class)?(name|label)s?|classe?s?|[ck]lass?en?|categor(y|ies)|nom(bre|e)?")


def as_list_of_classes(records: Records) -> Records:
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
                records.sheet.note("title", f"line {lines[0].number} is taken for a heading.")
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
