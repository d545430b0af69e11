"""Requests that run in the background, so that their waits overlap each other and the work.

Bytes that were fetched ahead wait in GDAL's cache, where any reader finds them. So a reader reads
as it would without them, and tests the same checksums.
"""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from segeval.formats.gdal.access import (
    REMOTE_CACHE_BYTES,
    GdalSettings,
    gdal_settings,
    open_bytes,
    reading,
    settings_without_retries,
)
from segeval.formats.gdal.retries import MANY_PAUSES, MOST_REQUESTS, with_retries
from segeval.paths import shown

Step = TypeVar("Step")
Result = TypeVar("Result")

_LARGEST_GAP = 2**14  # GDAL fetches no less than this anyway
_LARGEST_REQUEST = 2**20
# Each of a scan's threads has one batch in use and one on its way, and all must fit in the cache.
_BATCH_BYTES = min(REMOTE_CACHE_BYTES // (8 * (os.cpu_count() or 1)), 2**22)
_MOST_STEPS = 256


class ByteRange(NamedTuple):
    """Of a file as GDAL names it."""

    file: str
    start: int
    stop: int


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """GDAL keeps a connection for each thread, so these outlive a scan. A fork needs its own."""
    return ThreadPoolExecutor(MOST_REQUESTS, "segeval-fetch")


class Background:
    """Runs requests under the GDAL settings of the thread that made it."""

    def __init__(self) -> None:
        self._settings: GdalSettings = settings_without_retries()
        self.pending: set[Future[Any]] = set()

    def ask(self, url: str, attempt: Callable[[], Result], name: str = "") -> Future[Result]:
        """If it keeps failing, its error has the `name`, by default the URL without its secrets."""

        def run() -> Result:
            with (
                gdal_settings(self._settings),
                reading(url, name or shown(url.removeprefix("/vsicurl/"))),
            ):
                return with_retries(url, attempt, MANY_PAUSES)

        self.pending.add(future := _threads(os.getpid()).submit(run))
        future.add_done_callback(self.pending.discard)
        return future


@contextmanager
def in_background() -> Iterator[Background]:
    """After an error or Ctrl-C, the requests that have not started never do."""
    background = Background()
    try:
        yield background
    finally:
        for future in list(background.pending):
            future.cancel()


def fetched_ahead(
    steps: Iterable[Step], ranges_of: Callable[[Step], Iterable[ByteRange]]
) -> Generator[Step, None, None]:
    """Yield each step once its bytes have come, while those of the next steps are on their way."""
    with in_background() as background:
        ready: list[Step] = []
        awaited: list[Future[None]] = []
        for batch, ranges in _batches(steps, ranges_of):
            asked = [background.ask(own.file, partial(_fetch, own)) for own in joined(ranges)]
            for future in awaited:
                future.result()
            yield from ready
            ready, awaited = batch, asked
        for future in awaited:
            future.result()
        yield from ready


def _batches(
    steps: Iterable[Step], ranges_of: Callable[[Step], Iterable[ByteRange]]
) -> Iterator[tuple[list[Step], set[ByteRange]]]:
    batch, ranges, size = list[Step](), set[ByteRange](), 0
    for step in steps:
        new = set(ranges_of(step)) - ranges
        own = sum(stop - start for _, start, stop in new)
        if batch and (size + own > _BATCH_BYTES or len(batch) == _MOST_STEPS):
            yield batch, ranges
            batch, ranges, size = [], set(), 0
        batch.append(step)
        if own <= REMOTE_CACHE_BYTES // 4:  # or its start would be gone before it is read
            ranges |= new
            size += own
    yield batch, ranges


def joined(ranges: Iterable[ByteRange]) -> Sequence[ByteRange]:
    """Neighbouring ranges as one, up to a size that still lets a large read run in parallel."""
    found: list[ByteRange] = []
    for file, start, stop in sorted(ranges):
        last = found[-1] if found and found[-1].file == file else None
        if last and start - last.stop <= _LARGEST_GAP and stop - last.start <= _LARGEST_REQUEST:
            found[-1] = last._replace(stop=max(stop, last.stop))
        else:
            found.append(ByteRange(file, start, stop))
    return found


def _fetch(wanted: ByteRange) -> None:
    with open_bytes(wanted.file) as file:
        file.seek(wanted.start)
        file.read(wanted.stop - wanted.start)
