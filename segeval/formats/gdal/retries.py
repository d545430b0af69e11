"""Sharing a server among threads: a bound on their requests, and rests and retries if one fails."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from typing import TypeVar

from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from segeval.errors import SegevalError
from segeval.formats.gdal.library import (
    Answer,
    ShortReadError,
    forget_remote_files,
    http_request,
    is_http,
)
from segeval.paths import is_remote

Result = TypeVar("Result")

GDAL_ERRORS = (RasterioError, CPLE_BaseError, UnicodeError)
MOST_REQUESTS = 48  # at once, to one server
# Seconds before each further try. Few are needed where GDAL also retries each request itself.
FEW_PAUSES = (0.1, 0.3, 1.0)
MANY_PAUSES = (0.05, 0.1, 0.1, 0.2, 0.2, 0.4, 0.4, 0.8, 1.6)

_MOST_SECONDS_THROTTLED = 120
IS_FINAL = re.compile(r"code: 4(?!08|29)\d\d")  # an answer that no retry would change
_HAS_TURN = ContextVar("has_turn", default=False)


class _Server:
    """A failure stops all requests for a while, and halves how many may be in flight.

    Attributes:
        rests: How many there were. Requests that fail together share one.
        answer: To the request that was made before the last rest, to learn what was wrong.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._in_flight, self._limit, self._is_resting = 0, float(MOST_REQUESTS), False
        self.rests, self.last_rest = 0, 0.0
        self.answer = Answer("", b"", is_part=False, retry_after=None)

    @contextmanager
    def turn(self) -> Iterator[None]:
        if _HAS_TURN.get():  # one read within another
            yield
            return
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight < self._limit and not self._is_resting)
            self._in_flight += 1
        token, gain = _HAS_TURN.set(True), 0.0
        try:
            yield
            gain = 1 / self._limit
        finally:
            _HAS_TURN.reset(token)
            with self._changed:
                self._in_flight -= 1
                self._limit = min(self._limit + gain, MOST_REQUESTS)
                self._changed.notify(2)

    def rest(self, rests_before: int, seconds: float, ask: Callable[[], Answer]) -> None:
        """Rest for these seconds, or as long as the server asks."""
        with self._changed:
            if self.rests != rests_before or self._is_resting:
                self._changed.wait_for(lambda: not self._is_resting)
                return
            self._is_resting = True
            self._limit = max(min(self._limit, 2 * (self._in_flight + 1)) / 2, 1)
        try:
            self.answer = ask()
            self.last_rest = max(seconds, _seconds_asked(self.answer))
            if self.last_rest <= _MOST_SECONDS_THROTTLED:
                time.sleep(self.last_rest)
        finally:
            with self._changed:
                self._is_resting, self.rests = False, self.rests + 1
                self._changed.notify_all()


@cache
def _server(host: str, process: int) -> _Server:
    """A process that was forked has none of its parent's threads, and so none of their turns."""
    return _Server()


def _seconds_asked(answer: Answer) -> float:
    from email.utils import parsedate_to_datetime

    if not (answer.error and answer.retry_after):
        return 0
    with suppress(ValueError):
        return int(answer.retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(answer.retry_after).timestamp() - time.time()
    return 0


def with_retries(
    path: str, attempt: Callable[[], Result], pauses: Sequence[float] = FEW_PAUSES
) -> Result:
    """Retry a remote read. GDAL retries some requests, but remembers others as failed."""
    if not is_remote(path):
        return attempt()
    url = path.removeprefix("/vsicurl/")
    server = _server(re.sub(r"(?<=[^/:])[/?].*", "", url), os.getpid())
    left, throttled = list(pauses), 0.0
    while True:
        try:
            with server.turn():
                rests = server.rests
                return attempt()
        except (*GDAL_ERRORS, OSError) as error:
            if isinstance(error, SegevalError) or IS_FINAL.search(cause := root_cause(error)):
                raise
            pause = max(left[0] if left else 0, throttled / 2)
            server.rest(rests, pause, partial(_ask_again, url, error))
            answer = server.answer
            if _seconds_asked(answer) or "code: 429" in cause + answer.error:
                throttled += max(server.last_rest, pauses[0])
                if throttled > _MOST_SECONDS_THROTTLED:
                    raise OSError(
                        f"the server asks for more than {_MOST_SECONDS_THROTTLED} seconds of rest "
                        f"({answer.error or cause}). Try again later, or download the file"
                    ) from None
            elif left:
                left.pop(0)
            elif answer.error and "code: " not in cause:
                raise OSError(f"{cause.rstrip('.')} ({answer.error})") from None
            else:
                raise
            forget_remote_files(path)


def _ask_again(url: str, error: BaseException) -> Answer:
    """GDAL's files pass on neither Retry-After nor the status of a range that failed."""
    if not is_http(url):
        return Answer("", b"", is_part=False, retry_after=None)
    byte = error.last if isinstance(error, ShortReadError) else 0
    return http_request(url, [f"Range: bytes={byte}-{byte}"])


def root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split())
