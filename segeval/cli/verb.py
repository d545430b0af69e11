"""A verb whose `--help` leads with a few flags, groups the rest, and ends with examples."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from segeval.cli.flag_table import SECTIONS

_WIDEST_FLAG = 30


class Verb(click.Command):
    def __init__(self, *, lead: Sequence[str], examples: Sequence[str], **settings: Any) -> None:
        super().__init__(**settings)
        self.lead, self.examples = lead, examples

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {own.name: row for own in self.params if (row := own.get_help_record(ctx))}
        for title, names in {"Most used": self.lead, **SECTIONS}.items():
            listed = [rows.pop(name) for name in names if name in rows]
            if listed:
                with formatter.section(title):
                    # Padded, so that the descriptions of all sections start in one column.
                    padded = [(flag.ljust(_WIDEST_FLAG), text) for flag, text in listed]
                    formatter.write_dl(padded, col_max=_WIDEST_FLAG)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for example in self.examples:  # not wrapped, so that each can be copied
                formatter.write(f"  segeval {self.name} {example}\n")


def verb(*, lead: Sequence[str], examples: Sequence[str]) -> Callable[[Callable[..., Any]], Verb]:
    """`lead` has the flags that most people need, and `examples` what follows the verb's name."""
    return lambda function: click.command(cls=Verb, lead=lead, examples=examples)(function)
