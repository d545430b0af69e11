"""Tables with captions, to paste: GitHub-flavoured Markdown, or LaTeX that needs no package."""

import html
import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from tabulate import tabulate

from segeval.output.blocks import (
    Block,
    Cell,
    DisplayTable,
    Heading,
    Paragraph,
    cells_in,
    without_repeated_captions,
)
from segeval.output.printout import IN_PERCENT, Printout
from segeval.output.views.parts import marks_in
from segeval.output.words import ROUGH_MEANING, TIE_MARK
from segeval.text import printable

_MARKUP = re.compile(r"[\\`*_\[\]|~#$]")
_LIST_ITEM = re.compile(r"^(\d*)([-+.)])(?= |$)")
_MOST_ROWS, _MOST_COLUMNS = 40, 25  # a tabular cannot break across pages
_WIDEST_PLAIN_NUMBER, _MOST_WIDE_COLUMNS = 15, 6  # wider cells hold an interval too
_MOST_LEVEL_HEADERS = 12  # more stand upright, as in a paper's table of classes
_LINE_WIDTH = 70  # characters
_MOST_FLOATS = 12  # LaTeX stops if too many wait for a page
_WORDS_IN_A_LABEL = 5
_SCALING = (
    "% With \\usepackage{graphicx}, wide tables shrink to fit the line.\n"
    "\\providecommand{\\rotatebox}[2]{#2}\n"
    "\\providecommand{\\resizebox}[3]{#3}"
)
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi".split()
_IN_MATHS = {
    **{symbol: symbol for symbol in "<>|"},
    "\\": r"\backslash",
    "{": r"\{",
    "}": r"\}",
    "~": r"\sim",
    "−": "-",
    "²": "^2",
    "³": "^3",
    "×": r"\times",
    "±": r"\pm",
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "→": r"\to",
    **{chr(ord("α") + n): f"\\{name}" for n, name in enumerate(_GREEK)},  # noqa: RUF001
    "π": r"\pi",
    "σ": r"\sigma",
    TIE_MARK: r"^\dagger",
}
_ESCAPES = str.maketrans(
    {symbol: f"\\{symbol}" for symbol in "&%$#_"}
    | {symbol: f"${command}$" for symbol, command in _IN_MATHS.items()}
    | {symbol: f"{{{symbol}}}" for symbol in "[]*`"}  # a row's end would take [ or * as its own
    | {"^": r"\^{}", '"': "''"}
)


def _with_captions(printout: Printout) -> Iterator[Block]:
    """Each caption also explains its table's marks, so that the table can be pasted alone."""
    for block in without_repeated_captions(printout.shown(printout.optional)):
        if isinstance(block, DisplayTable):
            is_rough = any(cell.is_rough for cell in cells_in([block]))
            said = [block.caption, *[IN_PERCENT] * (printout.is_in_percent and block.has_scores)]
            block = block._replace(
                caption=" ".join([*said, *marks_in(block), *[ROUGH_MEANING] * is_rough])
            )
        yield block


def write_markdown(printout: Printout, stream: TextIO) -> None:
    print("\n\n".join(_markdown_parts(printout)), file=stream)


def _markdown_parts(printout: Printout) -> Iterator[str]:
    for block in _with_captions(printout):
        match block:
            case Heading(text, lines):
                yield f"### {_as_markdown(text)}"
                if lines:
                    yield _as_markdown(" ".join(lines))
            case Paragraph(lines):
                yield _LIST_ITEM.sub(r"\1\\\2", _as_markdown(" ".join(lines)))
            case DisplayTable(headers, rows, words) if rows:
                yield f"Table: {_as_markdown(block.caption)}"
                titles = [_as_markdown(header.replace("\n", " ")) for header in headers]
                yield tabulate(
                    [list(map(_markdown_cell, row)) for row in rows],
                    titles if block.show_headers else [""] * len(titles),
                    tablefmt="pipe",
                    colalign=["left" if n in words else "right" for n in range(len(headers))],
                    disable_numparse=True,
                )


def _markdown_cell(cell: Cell) -> str:
    text = _as_markdown(cell.text)
    return {"best": f"**{text}**", "tied": text + TIE_MARK, "": text}[cell.standing]


def _as_markdown(text: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", printable(text).strip()), quote=False)


def write_latex(printout: Printout, stream: TextIO) -> None:
    parts = list(_latex_parts(printout))
    if any("\\resizebox" in part for part in parts):
        parts.insert(0, _SCALING)
    print("\n\n".join(parts), file=stream)


def _latex_parts(printout: Printout) -> Iterator[str]:
    """What is no table is a comment, since a paper has its own prose."""
    labels: Counter[str] = Counter()
    for block in _with_captions(printout):
        match block:
            case Heading(text, lines):
                yield _as_comment(text, *lines)
            case Paragraph(lines):
                yield _as_comment(*lines)
            case DisplayTable():
                words = re.findall("[a-z0-9]+", block.caption.lower())[:_WORDS_IN_A_LABEL]
                stem = "-".join(words)
                for number, tabular in enumerate(_tabulars(block)):
                    if labels.total() and not labels.total() % _MOST_FLOATS:
                        yield "\\clearpage"
                    labels[stem] += 1
                    label = stem if labels[stem] == 1 else f"{stem}--{labels[stem]}"
                    caption = _as_latex(block.caption) + " Continued." * (number > 0)
                    yield (
                        f"\\begin{{table}}[htbp]\n\\centering\n\\caption{{{caption}}}\n"
                        f"\\label{{tab:{label}}}\n\\smallskip\n{tabular}\n\\end{{table}}"
                    )
    yield from map(_as_comment, printout.describe_the_rest(printout.optional))


def _as_comment(*lines: str) -> str:
    wrapped = (own for line in lines for own in textwrap.wrap(printable(line), 96))
    return "\n".join(f"% {line}" for line in wrapped)


def _tabulars(block: DisplayTable) -> Iterator[str]:
    """Parts that fit a page, and that need not shrink until they cannot be read."""
    columns = range(1, len(block.headers))
    numbers = (row[n].text for row in block.rows for n in columns if n not in block.words)
    is_wide = max(map(len, numbers), default=0) > _WIDEST_PLAIN_NUMBER
    parts = math.ceil(len(columns) / (_MOST_WIDE_COLUMNS if is_wide else _MOST_COLUMNS))
    each = math.ceil(len(columns) / parts) if columns else 1
    for top in range(0, len(block.rows), _MOST_ROWS):
        page = block._replace(rows=block.rows[top : top + _MOST_ROWS])
        for left in range(0, len(columns) or 1, each):
            yield _tabular(page, [0, *columns[left : left + each]])


def _tabular(block: DisplayTable, columns: Sequence[int]) -> str:
    headers = [block.headers[n].replace("\n", " ") for n in columns]
    titles = list(map(_as_latex, headers))
    if is_crowded := len(columns) > _MOST_LEVEL_HEADERS:
        titles[1:] = [f"\\rotatebox{{90}}{{{title}}}" for title in titles[1:]]
    text = tabulate(
        [
            [_latex_cell(row[n], is_number=n not in block.words) for n in columns]
            for row in block.rows
        ],
        titles if block.show_headers else (),
        tablefmt="latex_raw",
        colalign=["left" if n in block.words else "right" for n in columns],
        disable_numparse=True,
    )
    widths = (
        max(len(header), *(len(row[n].text) for row in block.rows)) + 2
        for n, header in zip(columns, headers, strict=True)
    )
    if is_crowded or sum(widths) > _LINE_WIDTH:
        closer = "\\setlength{\\tabcolsep}{3pt}"
        text = f"{closer}\\resizebox{{\\linewidth}}{{!}}{{%\n{text}}}"
    return text


def _latex_cell(cell: Cell, *, is_number: bool) -> str:
    text = _as_latex(cell.text.replace("-", "−") if is_number and cell.text != "-" else cell.text)
    tied = f"{text}\\rlap{{{_as_latex(TIE_MARK)}}}"  # so that the digits still line up
    return {"best": f"\\textbf{{{text}}}", "tied": tied, "": text}[cell.standing]


def _as_latex(text: str) -> str:
    """Two hyphens are kept apart, or a flag would start with a dash."""
    return printable(text).translate(_ESCAPES).replace("--", "-{}-")
