"""Blocks as HTML: a whole page, or a part of a notebook."""

import math
from collections.abc import Iterable, Mapping
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from segeval.output.blocks import Block, DisplayTable, Sections, without_repeated_captions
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

    def store(value: object) -> int:
        """Data for the script is written once, however many parts of the page use it."""
        text = htmlsafe_json_dumps(
            value, separators=(",", ":"), allow_nan=False, ensure_ascii=False
        )
        return stored.setdefault(text, len(stored))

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
    environment.tests["finite"] = math.isfinite
    return environment.get_template(name, globals={"tie_mark": TIE_MARK})


def _fit_to_send(value: object) -> object:
    """Remove the secrets of URLs from text, and spell out characters that no file can hold."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(without_secrets(value) if "://" in value else value)
