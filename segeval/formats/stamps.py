"""Telling whether a file is still the one that a scan was planned for."""

import os
import time
import zlib
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from segeval.errors import FileError
from segeval.formats.gdal.access import (
    forget_remote_files,
    http_headers,
    open_bytes,
    reading,
    with_retries,
)
from segeval.paths import is_remote, shown

_HEAD_BYTES = 2**14  # what GDAL fetches to open a file. A COG lists its blocks' sizes there.
_ASKED_AGAIN, _PAUSE = 6, 0.2  # over a second in all, which is the step of Last-Modified


class Stamp(NamedTuple):
    """A file's size, inode and time. On a server: its size, first bytes, ETag and time.

    What is not known is None.
    """

    path: str
    facts: tuple[object, ...]


def stamp(path: str) -> Stamp:
    try:
        if is_remote(path):
            return Stamp(path, with_retries(path, partial(_ask_server, path)))
        return local_stamp(path, os.stat(path))
    except Exception:
        with reading(path):  # only now, as it takes as long as the stamp
            raise


def local_stamp(path: str, status: os.stat_result) -> Stamp:
    return Stamp(path, (status.st_size, status.st_ino, status.st_mtime_ns))


def check_unchanged(stamps: Iterable[Stamp]) -> None:
    """Raise if any of these files was replaced or altered since it was stamped."""
    distinct_stamps = set(stamps)
    if any(is_remote(path) for path, _ in distinct_stamps):
        forget_remote_files()
    for path, before in distinct_stamps:
        changed = _differences(before, now := stamp(path).facts)
        if changed and is_remote(path):
            changed -= _unsteady_headers(path, now)
        if changed:
            raise FileError(f"{shown(path)} changed while it was being read.")


def _differences(one: tuple[object, ...], other: tuple[object, ...]) -> set[int]:
    pairs = enumerate(zip(one, other, strict=True))
    return {position for position, (a, b) in pairs if a != b and None not in (a, b)}


def _unsteady_headers(path: str, facts: tuple[object, ...]) -> set[int]:
    """The positions of those that differ from answer to answer, and so say nothing of the file."""
    unsteady: set[int] = set()
    for _ in range(_ASKED_AGAIN):
        time.sleep(_PAUSE)
        forget_remote_files()
        unsteady |= _differences(facts, stamp(path).facts)
    return unsteady - {0, 1}  # the size and the bytes are the file's own


def _ask_server(path: str) -> tuple[object, ...]:
    with open_bytes(path) as file:
        head = zlib.crc32(file.read(_HEAD_BYTES))
        return file.seek(0, os.SEEK_END), head, *http_headers(path, "ETag", "Last-Modified")
