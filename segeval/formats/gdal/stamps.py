"""Stamps, which tell whether a file is still the one that a scan was planned for."""

import os
import time
import zlib
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from segeval.formats.gdal.access import changed_while_read, open_bytes, reading
from segeval.formats.gdal.fetching import in_background
from segeval.formats.gdal.library import forget_remote_files, http_headers
from segeval.formats.gdal.retries import with_retries
from segeval.paths import is_remote, shown

_HEAD_BYTES = 2**14  # what GDAL fetches to open a file. A COG lists its blocks' sizes there.
_ASKED_AGAIN, _PAUSE = 6, 0.2  # over a second in all, which is the step of Last-Modified

Facts = tuple[object, ...]


class Stamp(NamedTuple):
    """A file's size, inode and time. On a server: its size, first bytes, ETag and time.

    What is not known is None.
    """

    path: str
    facts: Facts


def stamp(path: str) -> Stamp:
    try:
        if is_remote(path):
            return Stamp(path, with_retries(path, partial(ask_server, path)))
        return local_stamp(path, os.stat(path))
    except Exception:
        with reading(path):  # only now, as it takes as long as the stamp
            raise


def local_stamp(path: str, status: os.stat_result) -> Stamp:
    return Stamp(path, (status.st_size, status.st_ino, status.st_mtime_ns))


def ask_server(path: str, before: Facts = ()) -> Facts:
    """A file that has the ETag, the time and the size that it had `before` is not read again."""
    etag, modified = http_headers(path, "ETag", "Last-Modified")
    with open_bytes(path) as file:
        size = file.seek(0, os.SEEK_END)
        if etag and before and (size, before[1], etag, modified) == before:
            return before
        file.seek(0)
        return size, zlib.crc32(file.read(_HEAD_BYTES)), etag, modified


def check_unchanged(stamps: Iterable[Stamp]) -> None:
    """Raise if any of these files was replaced or altered since it was stamped."""
    remote, changed = dict[Stamp, Facts](), list[str]()
    for own in dict.fromkeys(stamps):
        if is_remote(own.path):
            remote[own] = own.facts
        elif stamp(own.path) != own:
            changed.append(own.path)
    if remote:
        changed += _surely_changed(_asked_anew(remote))
    if changed:
        raise changed_while_read(shown(changed[0].removeprefix("/vsicurl/")))


def _asked_anew(before: dict[Stamp, Facts]) -> dict[Stamp, Facts]:
    forget_remote_files()
    with in_background() as background:
        asked = [
            background.ask(own.path, partial(ask_server, own.path, before[own])) for own in before
        ]
        return {own: future.result() for own, future in zip(before, asked, strict=True)}


def _surely_changed(answers: dict[Stamp, Facts]) -> list[str]:
    """A header that differs from answer to answer says nothing of the file."""
    suspects = {own: _differences(own.facts, now) for own, now in answers.items()}
    for _ in range(_ASKED_AGAIN):
        suspects = {own: differing for own, differing in suspects.items() if differing}
        if not suspects or any(differing & {0, 1} for differing in suspects.values()):
            break  # the size and the bytes are the file's own
        time.sleep(_PAUSE)
        for own, now in _asked_anew(dict.fromkeys(suspects, ())).items():
            suspects[own] -= _differences(answers[own], now) - {0, 1}
    surest_first = sorted(suspects, key=lambda own: not suspects[own] & {0, 1})
    return [own.path for own in surest_first if suspects[own]]


def _differences(one: Facts, other: Facts) -> set[int]:
    pairs = enumerate(zip(one, other, strict=True))
    return {position for position, (a, b) in pairs if a != b and None not in (a, b)}
