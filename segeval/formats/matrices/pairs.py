"""A matrix as a list: a line for each pair of classes, with its count."""

import re
from dataclasses import replace
from decimal import Decimal
from itertools import combinations, takewhile

from segeval.errors import InputError
from segeval.formats.legends.codes import is_no_label
from segeval.formats.matrices.block import (
    FoundMatrix,
    Side,
    count_numbers,
    is_total,
    parse_column,
    side_of,
)
from segeval.formats.matrices.labelled import label_key
from segeval.formats.tables.records import Records, is_number
from segeval.formats.tables.sheets import Line, Sheet
from segeval.text import listing

_MOST_COLUMNS, _MOST_CLASSES = 20, 4096
# A count is taken before an area, which is often rounded.
_AMOUNTS = (
    re.compile(r"count(?![yr])|pixel|freq|^n$|^sum$|samples|anzahl"),
    re.compile(r"area|^value$"),
)
_SURE_AMOUNT = re.compile(
    r"^(pixel|n)?(counts?|pixels|sum|freq(uency)?|n|samples|anzahl|area(ha|k?m2)?)$"
)
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(o|f|object)?id_?)$|[a-z]I[dD]$")


def pair_list(sheet: Sheet, lines: list[Line], rows: Side, *, headed: bool) -> FoundMatrix | None:
    """The list under a header, or with no header at all. `rows` is the side that comes first."""
    starts = (n for n, line in enumerate(lines) if line.filled > 1 and line.cells[0][:1] != "#")
    first, *below = lines[next(starts, 0) :]
    if len(first.cells) > _MOST_COLUMNS or (count_numbers(first.cells) == 0) != headed:
        return None
    rest = below if headed else [first, *below]
    rest = [line for line in rest if not any(map(is_total, line.cells))]
    least = max(min(first.filled, rest[0].filled if rest else 0) - 1, 2)
    if len(body := list(takewhile(lambda line: line.filled >= least, rest))) < 2:
        return None
    records = Records(sheet, first.cells if headed else [], body)
    if sides := _named_sides(records):
        pair = sides if rows == "reference" else sides[::-1]
    elif not (pair := _columns_of_pairs(records)):
        return None

    def classes(line: Line) -> set[str]:
        return {label_key(line.cell(col)) for col in pair} - {""}

    # A line with empty cells is still of the list, if it has one of its classes.
    seen = {label for line in rest if line.filled >= least for label in classes(line)}
    body = list(takewhile(lambda line: line.filled >= least or classes(line) & seen, rest))
    unlabelled = {
        line.number for line in body if any(is_no_label(line.cell(col) or None) for col in pair)
    }
    if len(unlabelled) == len(body):
        return None
    records = replace(records, lines=[line for line in body if line.number not in unlabelled])
    found = _matrix(records, pair[0], pair[1], _amounts(records, pair))
    other = "predicted" if rows == "reference" else "reference"
    why = "whatever --rows says" if sides else "as --rows says"
    remarks = [
        f"it is a list of pairs, with {records.title(pair[0])} as the {rows} class and "
        f"{records.title(pair[1])} as the {other}, {why}.",
        *found.remarks,
    ]
    if unlabelled:
        remarks.append(f"line {listing(sorted(unlabelled))} lacks a class, and is left out.")
    if others := [line.number for line in rest if line.number > body[-1].number]:
        remarks.append(f"the list ends before line {others[0]}, and what follows is left out.")
    return replace(found, line=first.number, remarks=remarks)


def _labels(records: Records, col: int) -> list[str]:
    return list(map(label_key, records.cells(col)))


def _without_ids(records: Records) -> list[int]:
    return [col for col in records.columns if not _IDENTIFIER.search(records.heading(col))]


def may_be_pairs(sheet: Sheet, lines: list[Line]) -> bool:
    """Whether a bare square of numbers could as well be a list of pairs."""
    try:
        return pair_list(sheet, lines, "reference", headed=False) is not None
    except InputError:
        return True


def matrix_or_pairs(name: str) -> InputError:
    return InputError(
        f"{name} may be a matrix, or a list of pairs. If it is a matrix, write each class's name "
        "beside its row too. If it is a list, head its columns 'reference', 'predicted' and "
        "'count'."
    )


def _named_sides(records: Records) -> tuple[int, ...]:
    """The columns of the reference and of the prediction, if headings say which they are."""
    columns = sorted(
        _without_ids(records), key=lambda col: len(re.findall(r"[^\W_]+", records.heading(col)))
    )
    references, predictions = (
        [col for col in columns if side_of(records.heading(col)) == side]
        for side in ("reference", "predicted")
    )
    pairs = ((reference, predicted) for reference in references for predicted in predictions)
    return next((p for p in pairs if set(_labels(records, p[0])) & set(_labels(records, p[1]))), ())


def _columns_of_pairs(records: Records) -> tuple[int, ...]:
    """Two columns that repeat the same few labels, in pairs that never repeat."""
    if len(set(records.headings[1:]).intersection(records.cells(0)) - {""}) > 1:
        return ()  # its headings stand beside its rows too, as a matrix's do
    found = []
    for pair in combinations(records.columns if records.headings else records.columns[:-1], 2):
        firsts, seconds = (_labels(records, col) for col in pair)
        pairs, labels = set(zip(firsts, seconds, strict=True)), {*firsts, *seconds}
        right = sum(first == second for first, second in pairs)
        repeat = max(len(set(firsts)), len(set(seconds))) < len(records) == len(pairs)
        if repeat and right > 1 and 2 * right > len(labels):
            found.append(pair)
    is_square = len(records) == len(records.columns) == len(records.mostly(is_number))
    if found and is_square and not _is_serial(records.cells(records.columns[0])):
        raise matrix_or_pairs(records.sheet.name)
    return found[0] if found else ()


def _is_serial(cells: list[str]) -> bool:
    return any(cells == [str(n + start) for n in range(len(cells))] for start in (0, 1))


def _amounts(records: Records, pair: tuple[int, ...]) -> int | None:
    """The column of counts, or None if each line is one sample."""
    blank = set(range(len(records.headings))) - set(records.columns)
    if empty := records.hinted(_AMOUNTS[0], sorted(blank)):
        raise InputError(
            f"{records.sheet.name} has no counts under {records.title(empty[0])}. Fill them in, or "
            "remove that column if each line is one sample."
        )
    pairs = set(zip(*(_labels(records, col) for col in pair), strict=True))
    classes, are_distinct = {label for each in pairs for label in each}, len(pairs) == len(records)

    def holds_classes(col: int) -> bool:
        is_of_a_side = side_of(records.heading(col)) is not None
        return is_of_a_side and (not are_distinct or classes.issuperset(_labels(records, col)))

    numeric = [col for col in records.mostly(is_number) if col in _without_ids(records)]
    numeric = [col for col in numeric if col not in pair and not holds_classes(col)]
    # Where pairs repeat, a line is more likely one sample, and its other numbers describe it.
    for hint in _AMOUNTS:
        hinted = records.hinted(hint, numeric)
        if hinted := hinted if are_distinct else records.hinted(_SURE_AMOUNT, hinted):
            return hinted[0]
    others = [col for col in numeric if col > max(pair) or not _is_serial(records.cells(col))]
    if not others or (len(others) == 1 and are_distinct):
        return next(iter(others), None)
    raise InputError(
        f"{records.sheet.name} is a list of pairs, in which {listing(map(records.title, others))} "
        "may or may not be the count. Head one column 'count', or keep only the two columns of "
        "classes."
    )


def _matrix(records: Records, first: int, second: int, amounts: int | None) -> FoundMatrix:
    remarks = ["each line is one sample."]
    counts = [[Decimal(1)]] * len(records)
    if amounts is not None:
        remarks = [f"{records.title(amounts)} holds the counts."]
        counts = parse_column(records.lines, amounts, records.sheet, remarks)
    spellings: dict[str, str] = {}
    sums: dict[tuple[str, ...], Decimal] = {}
    for line, (count,) in zip(records.lines, counts, strict=True):
        labels = line.cell(first), line.cell(second)
        pair = tuple(spellings.setdefault(label_key(label), label) for label in labels)
        sums[pair] = sums.get(pair, Decimal(0)) + count
    if len(labels_found := list(spellings.values())) > _MOST_CLASSES:
        raise InputError(
            f"{records.sheet.name} has over {_MOST_CLASSES:,} classes, which is the limit. Check "
            "that its two columns hold classes, and not ids."
        )
    if amounts is not None and len(sums) < len(records):
        remarks.append("pairs that are listed more than once are added up.")
    if all(map(is_number, labels_found)):
        labels_found.sort(key=lambda label: (len(label_key(label)), label))
    zero = Decimal(0)
    cells = [[sums.get((row, col), zero) for col in labels_found] for row in labels_found]
    return FoundMatrix(cells, labels_found, labels_found, remarks=remarks)
