"""Making a verb of a function and a group of options."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import click

from segeval.options import REQUIRED, Group, Option, OptionError, Section, checked, declared, filled
from segeval.options.text import check_style
from segeval.text import as_flag

Argument = TypeVar("Argument")

_WIDEST_FLAG = 30
_COMMON = "Most used"
_ALL = "segeval.all_help"  # in the context's `meta`, if all flags are to be listed


class Verb(click.Command):
    """Its `--help` has the common flags and the examples. `--help-all` adds the rest, in groups."""

    def __init__(
        self, *, group: type, lead: Sequence[str], examples: Sequence[str], **settings: Any
    ) -> None:
        super().__init__(**settings)
        self.group, self.lead, self.examples = group, lead, examples

    def sections(self) -> dict[str, list[str]]:
        """The names of all its options, by heading. The common ones come first, and only there."""
        options = declared(self.group)
        # The reference's and the prediction's twins stand together.
        stems = {name: re.sub("^(reference|predicted)_", "", name) for name in options}
        rest = [
            name for name in options if name not in self.lead and options[name].flag is not None
        ]
        rest.sort(key=lambda name: list(stems.values()).index(stems[name]))
        by_section = {
            s.value: [name for name in rest if options[name].section is s] for s in Section
        }
        return {_COMMON: list(self.lead), **{k: names for k, names in by_section.items() if names}}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {own.name: row for own in self.params if (row := own.get_help_record(ctx))}
        for title, names in self.sections().items():
            if title == _COMMON or _ALL in ctx.meta:
                with formatter.section(title):
                    # Padded, so that the descriptions of all sections start in one column.
                    padded = [(rows[name][0].ljust(_WIDEST_FLAG), rows[name][1]) for name in names]
                    formatter.write_dl(padded, col_max=_WIDEST_FLAG)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for example in self.examples:  # not wrapped, so that each can be copied
                formatter.write(f"  segeval {self.name} {example}\n")
        if _ALL not in ctx.meta:
            flags = sum(map(len, self.sections().values()))
            formatter.write(f"\nTo see all {flags} flags: segeval {self.name} --help-all\n")


def _show_all_help(ctx: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given and not ctx.resilient_parsing:
        ctx.meta[_ALL] = True
        click.echo(ctx.get_help())
        ctx.exit()


_HELP_ALL = click.Option(
    ["--help-all"], is_flag=True, is_eager=True, expose_value=False, callback=_show_all_help
)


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
                check_style(str(given.get("format", "table")), given)
                function(values[str(argument.name)], filled(group, given))
            except OptionError as error:
                raise click.UsageError(str(error)) from None

        return Verb(
            name=function.__name__,
            help=function.__doc__,
            callback=run,
            params=[argument, *flags, _HELP_ALL],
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
