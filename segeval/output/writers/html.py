"""Blocks as HTML: a whole page, or a part of a notebook."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup, escape

from segeval.output.blocks import Block, Cell, DisplayTable, Sections, without_repeated_captions
from segeval.output.views.parts import with_footnotes
from segeval.output.words import TIE_MARK
from segeval.paths import without_secrets
from segeval.text import printable


def render(title: str, subtitle: str, sections: Sections, colours: Mapping[int, str]) -> str:
    """The page, without the sections that are empty."""
    filled = {
        name: [*with_footnotes(without_repeated_captions(blocks))]
        for name, blocks in sections.items()
        if blocks
    }
    stored: dict[Markup, int] = {}
    numbers: dict[int, int] = {}  # by the identity of what the sections hold

    def store(value: object) -> int:
        """Data for the script is written once, however many parts of the page use it."""
        if id(value) not in numbers:
            text = htmlsafe_json_dumps(value, _as_json)
            numbers[id(value)] = stored.setdefault(text, len(stored))
        return numbers[id(value)]

    return _template("page.html").render(
        title=title, subtitle=subtitle, sections=filled, colours=colours, store=store, stored=stored
    )


def fragment(blocks: Iterable[Block], colours: Mapping[int, str]) -> str:
    """Blocks for a notebook's cell, which has no script to sort a table."""
    plain = [
        block._replace(sortable=False) if isinstance(block, DisplayTable) else block
        for block in with_footnotes(without_repeated_captions(blocks))
    ]
    return _template("notebook.html").render(blocks=plain, colours=colours)


def _as_json(value: object) -> str:
    """Numbers that are not finite become null."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS).decode()


@cache
def _template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        finalize=_fit_to_send,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["cells"] = _cells
    return environment.get_template(name)


def _cells(row: Sequence[Cell], words: Sequence[int], colours: Mapping[int, str]) -> Markup:
    """A page may have 100,000 cells, and a template takes several times as long over them."""
    written = []
    for column, cell in enumerate(row):
        label = _label(cell, colours)
        if column == 0:
            written.append(f'<th scope="row">{label}</th>')
        elif column in words:
            written.append(f"<td>{label}</td>")
        else:
            order = cell.order if cell.order is not None and math.isfinite(cell.order) else ""
            written.append(f'<td data-order="{order}">{label}</td>')
    return Markup("".join(written))


def _label(cell: Cell, colours: Mapping[int, str]) -> str:
    main, under = cell.lines or (cell.text, "")
    label = _escaped(main)
    if cell.standing:
        label = (
            f"<strong>{label}</strong>"
            if cell.standing == "best"
            else f"{label}<sup>{TIE_MARK}</sup>"
        )
    if colour := cell.colour or (cell.code is not None and colours.get(cell.code)):
        label = f'<i class="swatch" style="background:{_escaped(colour)}"></i>{label}'
    return f"{label}<small>{_escaped(under)}</small>" if under else label


@lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    return str(escape(_fit_to_send(text)))


def _fit_to_send(value: object) -> object:
    """Remove the secrets of URLs from text, and spell out characters that no file can hold."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(without_secrets(value) if "://" in value else value)
