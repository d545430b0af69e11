"""Making a verb of a function and a group of options."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import click

from segeval.options import REQUIRED, Group, Option, OptionError, Section, checked, declared, filled
from segeval.text import as_flag

Argument = TypeVar("Argument")

_WIDEST_FLAG = 30


class Verb(click.Command):
    """Its `--help` leads with a few flags, groups the rest, and ends with examples."""

    def __init__(
        self, *, group: type, lead: Sequence[str], examples: Sequence[str], **settings: Any
    ) -> None:
        super().__init__(**settings)
        self.group, self.lead, self.examples = group, lead, examples

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {own.name: row for own in self.params if (row := own.get_help_record(ctx))}
        options = declared(self.group)
        # The reference's and the prediction's twins stand together.
        stems = {name: re.sub("^(reference|predicted)_", "", name) for name in options}
        ordered = sorted(options, key=lambda name: list(stems.values()).index(stems[name]))
        sections = {
            s.value: [name for name in ordered if options[name].section is s] for s in Section
        }
        for title, names in {"Most used": self.lead, **sections}.items():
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


def verb(
    group: type[Group],
    argument: click.Argument,
    *,
    lead: Sequence[str],
    examples: Sequence[str],
) -> Callable[[Callable[[Argument, Group], None]], Verb]:
    """The function gets the argument, and the group's options with their defaults filled in.

    Args:
        lead: The options that most people need.
        examples: What follows the verb's name.
    """
    options = {name: option for name, option in declared(group).items() if option.flag is not None}
    flags = [_flag(name, option) for name, option in options.items()]

    def decorate(function: Callable[[Argument, Group], None]) -> Verb:
        def run(**values: Any) -> None:
            given = {"progress": sys.stderr.isatty()}
            try:
                for name, option in options.items():
                    if values[name] is not None and values[name] != ():
                        given[name] = checked(name, option, values[name])
                function(values[str(argument.name)], filled(group, given))
            except OptionError as error:
                raise click.UsageError(str(error)) from None

        return Verb(
            name=function.__name__,
            help=function.__doc__,
            callback=run,
            params=[argument, *flags],
            group=group,
            lead=lead,
            examples=examples,
        )

    return decorate


@cache  # most verbs share most flags
def _flag(name: str, option: Option) -> click.Option:
    kind: Any = option.parse
    if option.choices:
        kind = click.Choice(list(filter(None, option.choices)))
    elif option.limits and not kind:
        kind = int if option.limits.whole else float
    default = f"  [default: {option.shown_default}]" if option.shown_default else ""
    return click.Option(
        [flag_of(name, option), name],
        type=kind,
        metavar=option.metavar or None,
        help=option.help + default,
        is_flag=option.default is False or None,
        multiple=option.repeats,
        required=option.default is REQUIRED,
    )


def flag_of(name: str, option: Option) -> str:
    return as_flag(option.flag or name)
