"""The verbs as one command. Each verb parses, calls the library and prints.

Numerical libraries are imported inside the verbs, so that `--help` needs none.
"""

from collections import Counter
from typing import Any

import click

import segeval
from segeval.cli.others import change, curves, estimate, inspect, matrix, sample
from segeval.cli.scoring import compare, evaluate, report, reproducibility
from segeval.errors import SegevalError, SegevalWarning, ignoring
from segeval.paths import without_secrets
from segeval.text import printable

_INTERRUPTED = 130


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Click would keep only the last of a repeated flag, and say nothing."""
        name, verb, rest = super().resolve_command(ctx, args)
        if verb is not None:
            lenient = click.Context(verb, ctx, name, resilient_parsing=True)
            *_, seen = verb.make_parser(lenient).parse_args(list(rest))
            for flag, times in Counter(seen).items():
                if times > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                    takes_a_list = "," in (flag.metavar or "")
                    advice = ", with commas between its values" if takes_a_list else ""
                    raise click.UsageError(
                        f"{flag.opts[0]} is repeated. Give it only once{advice}.", lenient
                    )
        return name, verb, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with ignoring(SegevalWarning):  # each verb prints its notes itself
                return super().invoke(ctx)
        except SegevalError as error:
            raise click.ClickException(printable(error)) from error
        except click.UsageError as error:
            if (message := without_secrets(error.format_message())) != error.format_message():
                raise click.UsageError(message, error.ctx) from None
            raise
        except KeyboardInterrupt:
            click.echo("Stopped.", err=True)
            ctx.exit(_INTERRUPTED)


@click.group(
    cls=_Verbs,
    commands=[
        evaluate,
        reproducibility,
        compare,
        report,
        curves,
        sample,
        estimate,
        change,
        matrix,
        inspect,
    ],
    epilog="""\b
Start with:  segeval evaluate map.tif --reference ref.tif
Each verb's common flags and examples:  segeval VERB --help""",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(segeval.__version__, prog_name="segeval")
def main() -> None:
    """Evaluate classified rasters and segmentation masks against reference labels."""
