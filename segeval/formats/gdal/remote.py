"""What must be known of a raster on a server before GDAL opens it: its stamp and its side-cars.

GDAL goes on without a side-car that it fails to fetch, so those are looked for here. All that is
fetched stays in GDAL's cache, so opening the raster then takes no request.
"""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, NamedTuple

from segeval.errors import FileError
from segeval.formats.gdal.access import NO_SIDE_CARS, cannot_read, open_bytes
from segeval.formats.gdal.fetching import Background, in_background
from segeval.formats.gdal.library import forget_remote_files, vsi_name
from segeval.formats.gdal.retries import IS_FINAL
from segeval.formats.gdal.stamps import Stamp, ask_server
from segeval.formats.gdal.tiff import DamagedTiffError, Directory, is_tiff, read_directories
from segeval.paths import shown

# Formats that need no other file.
_SELF_CONTAINED = (".tif", ".tiff", ".png", ".jpg", ".jpeg")
_MOST_FETCHED = 2**22
# Some servers answer for any name, so each side-car is known by its contents.
_SIGNS = {".aux.xml": re.compile(b"<PAMDataset"), ".msk": re.compile(b"INTERNAL_MASK_FLAGS")}
_WORLD_FILE = re.compile(rb"\A(\s*[-+]?[\d.,]+([eE][-+]?\d+)?){6}")


class RemoteFile(NamedTuple):
    """What a server says of a raster.

    Attributes:
        stamp: None if it may be a folder, or may need other files.
        directories: Those of a TIFF.
        side_cars: The names of those that bear on its grid or its nodata.
        config: The settings that keep GDAL from asking after other side-cars.
    """

    asked_at: int
    stamp: Stamp | None
    directories: Sequence[Directory]
    side_cars: Sequence[str]
    config: dict[str, str]


class _Inquiry:
    """The requests about one raster, which start at once."""

    def __init__(self, url: str, background: Background) -> None:
        self._url, self._background, self._time = url, background, time.time_ns()
        self._path, mark, query = vsi_name(url).partition("?")
        self._stem, self._suffix = os.path.splitext(self._path)
        self._query, self._side_cars = mark + query, dict[str, Future[bool]]()
        self._head: Future[tuple[Stamp, list[Directory]]] | None = None
        if not (self._path.startswith("/vsi") and self._suffix):
            return
        if self._suffix.lower() in _SELF_CONTAINED:
            self._head = background.ask(url, self._read_head)
        else:
            self._look_for_world_files()
        for ending, sign in _SIGNS.items():
            self._look_for(self._path + ending, sign)

    def result(self) -> RemoteFile:
        stamp, directories = self._head.result() if self._head else (None, [])
        found = sorted(name for name, future in self._side_cars.items() if future.result())
        config = {}
        if stamp and found:  # GDAL would ask for a dozen more, and hold the GIL while it waits
            allowed = (os.path.basename(self._path), *found)
            config = {"CPL_VSIL_CURL_ALLOWED_EXTENSIONS": ",".join(map(_ending, allowed))}
        elif stamp:
            config = NO_SIDE_CARS
        return RemoteFile(self._time, stamp, directories, found, config)

    def _read_head(self) -> tuple[Stamp, list[Directory]]:
        stamp = Stamp(name := self._path + self._query, ask_server(name))
        with open_bytes(name) as file:
            try:
                directories = read_directories(file) if is_tiff(file) else []
            except DamagedTiffError as error:  # no retry would mend that
                raise cannot_read(shown(self._url), error) from None
        if not (directories and directories[0].corner):  # GDAL prefers a TIFF's own place
            self._look_for_world_files()
        return stamp, directories

    def _look_for_world_files(self) -> None:
        for ending in (f"{self._suffix[:2]}{self._suffix[-1]}w", f"{self._suffix}w", ".wld"):
            self._look_for(self._stem + ending, _WORLD_FILE)

    def _look_for(self, path: str, sign: re.Pattern[bytes]) -> None:
        name, file = os.path.basename(path), path + self._query
        title = f"{shown(self._url)}, since it may have the side-car file {name}"
        self._side_cars[name] = self._background.ask(file, partial(_holds, file, sign), title)


def _ending(name: str) -> str:
    return ".aux.xml" if name.endswith(".aux.xml") else os.path.splitext(name)[1]


def _holds(name: str, sign: re.Pattern[bytes]) -> bool:
    try:
        file = open_bytes(name)
    except OSError as error:
        if "No such file" in str(error) or IS_FINAL.search(str(error)):
            return False
        raise
    with file:
        return bool(sign.search(file.read(_MOST_FETCHED)))


_INQUIRIES: ContextVar[dict[str, _Inquiry]] = ContextVar("inquiries")


@contextmanager
def asking_ahead(urls: Iterable[str]) -> Iterator[None]:
    """Ask about all these rasters at once, while they are opened one by one."""
    known = _INQUIRIES.get({})
    if not (new := [url for url in dict.fromkeys(urls) if url not in known]):
        yield
        return
    for url in new:
        forget_remote_files(url)
    with in_background() as background:
        token = _INQUIRIES.set(known | {url: _Inquiry(url, background) for url in new})
        try:
            yield
        finally:
            _INQUIRIES.reset(token)


def ask_about(url: str) -> RemoteFile:
    with asking_ahead([url]):
        found = _INQUIRIES.get()[url].result()
    _is_known_since(url, found.asked_at).append(True)
    return found


def forget_older_copy(url: str, asked_at: int) -> None:
    """A cluster's worker outlives a scan, and may hold what the file was before it was planned."""
    if not (is_known := _is_known_since(url, asked_at)):
        forget_remote_files(url)
        is_known.append(True)


@lru_cache(maxsize=2**16)
def _is_known_since(url: str, asked_at: int) -> list[bool]:
    return []


def check_side_cars_apply(url: str, side_cars: Sequence[str], dataset: Any) -> None:
    """Raise if GDAL has opened the dataset without one of them, as it does after a query."""
    for name in side_cars:
        needed = name.endswith(tuple(_SIGNS)) or dataset.transform.is_identity
        if needed and name not in map(os.path.basename, dataset.files):
            raise FileError(
                f"Cannot read {shown(url)}: GDAL cannot apply its side-car {name}, which may hold "
                "its nodata or its georeferencing. Download both files, or use a URL with no '?' "
                "in it."
            )
