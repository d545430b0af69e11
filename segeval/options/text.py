"""How much of a result is printed for people, and how its scores are written."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from segeval.options import Limits, Option, OptionError, Section, changed
from segeval.text import as_flag


class FullText(TypedDict, total=False):
    full: Annotated[
        bool,
        Option(Section.OUTPUT, "Print every table, and not only those that answer the question."),
    ]


class ScoreText(TypedDict, total=False):
    percent: Annotated[bool, Option(Section.OUTPUT, "Print scores as percentages.")]
    digits: Annotated[
        int | None,
        Option(
            Section.OUTPUT,
            "Print scores with this many decimal places.",
            "N",
            limits=Limits(0, 10, whole=True),
            by_default="2 to 4, or 1 with --percent",
        ),
    ]


class TextOptions(FullText, ScoreText): ...


def check_style(form: str, options: Mapping[str, Any]) -> None:
    given = changed(ScoreText, options)
    if given and form not in ("table", "markdown", "latex"):
        raise OptionError(
            f"{as_flag(next(iter(given)))} is for printed tables, Markdown and LaTeX. "
            f"{form.upper()} always has the numbers unrounded, as fractions, so leave it out."
        )
    if given == {"digits": 0}:
        raise OptionError("--digits 0 would round every score to 0 or 1. Add --percent.")
