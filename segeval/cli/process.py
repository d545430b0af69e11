"""Settings of the whole process. Only the command makes them, since a library is a guest."""

import gc
import signal
import sys
from contextlib import suppress

from segeval.storage.safe_write import remove_drafts

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_KEPT = 2**25


def prepare_process() -> None:
    # Collecting cycles among the libraries' many objects would take a fifth of a short run.
    gc.set_threshold(200_000)
    if sys.platform == "linux":
        _keep_freed_memory()
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # nohup has SIGHUP ignored
            signal.signal(number, _remove_drafts_and_end)


def _keep_freed_memory() -> None:
    """Stop glibc from giving each window's arrays back to the system, to fault in the next's.

    These thresholds are the most that glibc raises them to by itself, after a large array is freed.
    """
    import ctypes

    with suppress(AttributeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_KEPT)


def _remove_drafts_and_end(number: int, _: object) -> None:
    remove_drafts()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
