"""The command as a process: how it starts, and how it ends.

Only the command changes settings of its process, since a library is a guest in its user's.
"""

import gc
import glob
import io
import os
import signal
import sys
from contextlib import suppress
from itertools import pairwise
from types import ModuleType

from segeval.errors import HIDDEN_FROM
from segeval.paths import without_secrets
from segeval.safe_write import remove_drafts
from segeval.text import printable

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_KEPT = 2**25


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
    from segeval.cli.group import main  # only now, so that its imports gain from those settings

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


# Python keeps frames in blocks of 16 KB, and maps a new block for every call that crosses the end
# of one. A busy loop at that depth can add a fifth to a short run. One large frame gets a block
# with room for all that it calls.
run.__code__ = run.__code__.replace(co_stacksize=2**15)


def _leave_memory_to_the_system() -> None:
    """As it ends, Python would free the libraries' objects one by one. A frozen cycle is kept."""
    modules = [own for own in sys.modules.values() if type(own) is ModuleType]
    kept: list[object] = [vars(own).copy() for own in modules]
    kept.append(kept)
    gc.freeze()


def prepare_process() -> None:
    # The libraries and a folder's images make many objects, and few of those are garbage.
    # Searching them for cycles would take a fifth of a short run.
    gc.set_threshold(1_000_000)
    # OpenBLAS's idle threads would otherwise spin, on the cores that the scan needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    keep_freed_memory()
    # pyogrio would import these to offer data frames, which the command never asks it for.
    HIDDEN_FROM["pyogrio"] = "pandas", "geopandas", "pyarrow", "pyproj"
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
