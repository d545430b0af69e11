"""Opening a dataset, here or on a server, with GDAL's failures put into plain words."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from segeval.errors import FileError, SegevalError
from segeval.formats.gdal.vsi import forget_remote_files, is_throttled
from segeval.formats.suffixes import explain_not_a
from segeval.geo.grid import Window
from segeval.paths import is_remote, shown, without_query

Result = TypeVar("Result")

GDAL_ERRORS = (RasterioError, CPLE_BaseError, UnicodeError)
NO_SIDE_CARS = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}

_PAUSES = (0.1, 0.3, 1.0)  # seconds before each further try of a remote read
# GDAL does not pass on a 429's Retry-After, so these go on for a minute.
_PAUSES_IF_THROTTLED = (2, 4, 8, 16, 32)


def open_dataset(
    path: str, config: Mapping[str, str] | None = None, name: str = "", **options: Any
) -> Any:
    """Open a raster under these GDAL settings and open options."""
    with reading(path, name), rasterio.Env(**config) if config else nullcontext():
        return with_retries(path, lambda: rasterio.open(path, **options))


@contextmanager
def reading(path: str, name: str = "", place: str = "") -> Iterator[None]:
    """Turn a failure to read this file into a `FileError` that names it, and the cause."""
    try:
        yield
    except SegevalError:
        raise
    except (*GDAL_ERRORS, OSError) as error:
        name = name or shown(path)
        raise FileError(f"Cannot read {name}{place}: {_explain(error, path, place)}") from None


def _explain(error: BaseException, path: str, place: str) -> str:
    cause = root_cause(error)
    # GDAL may quote a URL from its last slash on, and that can lie inside the query.
    for secret in re.findall(r"[^/&]{6,}", path.removeprefix(without_query(path))):
        cause = cause.replace(secret, "")
    if isinstance(error, UnicodeEncodeError):
        return "GDAL opens only names that are in UTF-8. Rename it, or its folder."
    if "No such file" in cause and not os.path.exists(path):
        return "there is no such file."
    if "not recognized as" in cause and not is_remote(path):
        return explain_not_a(path, "raster") or "it is not a raster, or it is damaged."
    if not isinstance(error, GDAL_ERRORS):
        return f"{getattr(error, 'strerror', None) or cause}."
    damaged = "it is truncated or damaged. " if place and not is_remote(path) else ""
    return f"{damaged}GDAL says: {cause}"


def with_retries(path: str, attempt: Callable[[], Result]) -> Result:
    """Retry a remote read. GDAL retries some requests, but remembers others as failed."""
    for pause in (*_PAUSES, *_PAUSES_IF_THROTTLED) if is_remote(path) else ():
        try:
            return attempt()
        except (*GDAL_ERRORS, OSError) as error:
            if isinstance(error, SegevalError) or re.search(r"code: 40[134]", root_cause(error)):
                raise
            if pause in _PAUSES_IF_THROTTLED and not (
                "code: 429" in root_cause(error) or is_throttled(path)
            ):
                raise
            time.sleep(pause)
            forget_remote_files()
    return attempt()


def root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split())


def as_gdal_window(window: Window) -> Any:
    return rasterio.windows.Window(window.col, window.row, window.width, window.height)
