"""The command line. Each verb parses, calls the library and prints.

Numerical libraries are imported inside the verbs, so that `--help` needs none. Only the command
changes settings of its process, since a library is a guest in its user's.
"""

import gc
import glob
import io
import os
import signal
import sys
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from types import ModuleType
from typing import Any

import click

import segeval
from segeval.cli.others import change, curves, estimate, inspect, matrix, sample
from segeval.cli.scoring import compare, evaluate, report, reproducibility
from segeval.errors import SegevalError, SegevalWarning, ignoring
from segeval.paths import without_secrets
from segeval.safe_write import remove_drafts
from segeval.text import printable

_INTERRUPTED = 130
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_KEPT = 2**25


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
                    advice = "Give it once. A list takes commas."
                    raise click.UsageError(f"{flag.opts[0]} is repeated. {advice}", lenient)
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
Each verb's flags and examples:  segeval VERB --help""",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(segeval.__version__, prog_name="segeval")
def main() -> None:
    """Evaluate classified rasters and segmentation masks against reference labels."""


def _expanded(words: list[str]) -> list[str]:
    """Expand wildcards as a Unix shell does and Windows' do not, but not in a --*-glob."""
    if os.name != "nt":
        return words
    return [
        match
        for before, word in pairwise(["", *words])
        for match in (
            [] if before.endswith("-glob") or word.startswith("glob=") else sorted(glob.glob(word))
        )
        or [word]
    ]


def run() -> None:
    """The command as a process of its own."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Files and pipes get UTF-8, where Windows would give them its code page.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    prepare_process()
    try:
        try:
            main(_expanded(sys.argv[1:]), prog_name="segeval", windows_expand_args=False)
        except SystemExit:
            sys.stdout.flush()
            raise
    except (OSError, MemoryError) as error:  # as when standard output is a full disk
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try to flush it again
        cause = "there is not enough memory" if isinstance(error, MemoryError) else error
        sys.exit(f"Error: {printable(without_secrets(f'Cannot finish: {cause}.'))}")
    finally:
        _leave_memory_to_the_system()


def _leave_memory_to_the_system() -> None:
    """As it ends, Python would free the libraries' objects one by one. A frozen cycle is kept."""
    modules = [own for own in sys.modules.values() if type(own) is ModuleType]
    kept: list[object] = [vars(own).copy() for own in modules]
    kept.append(kept)
    gc.freeze()


def prepare_process() -> None:
    # Collecting cycles among the libraries' many objects would take a fifth of a short run.
    gc.set_threshold(200_000)
    # OpenBLAS's idle threads would otherwise spin, on the cores that the scan needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    keep_freed_memory()
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # nohup has SIGHUP ignored
            signal.signal(number, _remove_drafts_and_end)


def keep_freed_memory() -> None:
    """Stop glibc from giving each window's arrays back to the system, to fault in the next's.

    These thresholds are the most that glibc raises them to by itself, after a large array is freed.
    """
    if sys.platform != "linux":
        return
    import ctypes

    with suppress(AttributeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_KEPT)


def _remove_drafts_and_end(number: int, _: object) -> None:
    remove_drafts()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
