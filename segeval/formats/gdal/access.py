"""Reaching a file through GDAL, here or on a server, as a dataset or as bytes.

Both follow the same settings and credentials, in every thread and on every worker. GDAL's failures
are put into plain words.
"""

import io
import os
import re
import threading
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, BinaryIO, cast

import rasterio
import rasterio.crs
import rasterio.env
from rasterio.errors import NotGeoreferencedWarning

from segeval.errors import FileError, SegevalError, ignoring
from segeval.formats.gdal.library import VsiFile, find_gdal, vsi_name
from segeval.formats.gdal.retries import GDAL_ERRORS, root_cause, with_retries
from segeval.formats.suffixes import TEXT_TABLES, why_not_a_raster
from segeval.geo.grid import Window
from segeval.paths import StrPath, is_remote, shown, without_query

GdalSettings = dict[str, Any]

REMOTE_CACHE_BYTES = 2**27
_DEFAULT_SETTINGS: GdalSettings = {
    # Blocks that were fetched ahead wait here.
    "CPL_VSIL_CURL_CACHE_SIZE": str(REMOTE_CACHE_BYTES),
    # Each block is used once or twice, so a larger cache would only cost memory.
    "GDAL_CACHEMAX": 16 * 2**20,
    # Listing a folder at every open is quadratic in its files. Side-cars are still looked for.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    # Otherwise a truncated JPEG is filled with grey.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    # Otherwise a truncated raw raster is filled with zeros.
    "GDAL_ONE_BIG_READ": "NO",
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "0.1",
    "GDAL_HTTP_CONNECTTIMEOUT": "10",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_LOW_SPEED_TIME": "20",
}
_CLOUD = ("AWS_NO_SIGN_REQUEST", "AWS_REGION", "AWS_REQUEST_PAYER", "AWS_S3_ENDPOINT")
_PASSED_ON = ("GDAL_", "CPL_", "VSI_", "GTIFF_", *_CLOUD)
# Paths of this installation, and keys that rasterio only takes from a session.
_LOCAL_PATHS = ("GDAL_DATA", "GDAL_DRIVER_PATH", "GDAL_CURL_CA_BUNDLE")
_NOT_PASSED_ON = (*_LOCAL_PATHS, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")

NO_SIDE_CARS = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}

_BUFFER = 2**16
_IN_LOCAL_ZIP = re.compile(r"/vsizip/(?!/?vsi)(.+?\.zip)/(.+)", re.IGNORECASE)


# What to do about the usual causes of a failure to read. The first that fits is said.
_REMEDIES = {
    r"code: 40[13]": "The server refuses access. If the URL needs a signature or a password, give "
    "it with one that has not expired. A saved run does not keep those, so score the files again.",
    r"no such file|code: 404": "Check the path and its spelling.",
    r"truncated|damaged": "Download, copy or export it again.",
}


def current_settings() -> GdalSettings:
    """The defaults, under whatever the user has set in the environment or in `rasterio.Env`."""
    chosen: GdalSettings = {k: v for k, v in os.environ.items() if k.startswith(_PASSED_ON)}
    if rasterio.env.hasenv():
        chosen |= rasterio.env.getenv()
    if "GDAL_CACHEMAX" in chosen:  # in bytes, however it was spelt
        chosen["GDAL_CACHEMAX"] = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
    return _DEFAULT_SETTINGS | {
        key: value for key, value in chosen.items() if key not in _NOT_PASSED_ON
    }


def settings_without_retries() -> GdalSettings:
    """GDAL's own retries would not wait for as long as the server asks. The user's number holds."""
    settings, key = current_settings(), "GDAL_HTTP_MAX_RETRY"
    return settings | {key: "0"} if settings[key] == _DEFAULT_SETTINGS[key] else settings


@contextmanager
def gdal_settings(settings: GdalSettings | None = None) -> Iterator[None]:
    """Apply these settings, by default the current ones, around a job or one of its tasks."""
    rest = dict(settings or current_settings())
    with (
        _BLOCK_CACHE.limited(rest.pop("GDAL_CACHEMAX")),
        ignoring(NotGeoreferencedWarning),
        rasterio.Env(**rest),
    ):
        yield


class _BlockCache:
    """GDAL has one cache for all threads. The last to finish gives the host its size back."""

    def __init__(self) -> None:
        self._lock, self._users, self._hosts_size = threading.Lock(), 0, 0

    @contextmanager
    def limited(self, size: int) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._hosts_size = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
                rasterio.env.set_gdal_config("GDAL_CACHEMAX", size)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    rasterio.env.set_gdal_config("GDAL_CACHEMAX", self._hosts_size)


_BLOCK_CACHE = _BlockCache()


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
        raise cannot_read((name or shown(path)) + place, _explain(error, path, place)) from None


def cannot_read(name: str, cause: object) -> FileError:
    """The error for a file that cannot be read, with what to do if the cause is a usual one."""
    remedy = next((own for sign, own in _REMEDIES.items() if re.search(sign, str(cause), re.I)), "")
    return FileError(f"Cannot read {name}: {str(cause).rstrip('. ')}. {remedy}".rstrip())


def changed_while_read(name: str) -> FileError:
    return FileError(f"{name} changed while it was being read. Try again once it is fully written.")


def _explain(error: BaseException, path: str, place: str) -> str:
    cause = root_cause(error)
    # GDAL may quote a URL from its last slash on, and that can lie inside the query.
    for secret in re.findall(r"[^/&]{6,}", path.removeprefix(without_query(path))):
        cause = cause.replace(secret, "")
    if isinstance(error, UnicodeEncodeError):
        return "GDAL opens only names that are in UTF-8. Rename it, or its folder."
    if "No such file" in cause and not os.path.exists(path):
        return "there is no such file."
    if not isinstance(error, GDAL_ERRORS):
        return getattr(error, "strerror", None) or cause
    # GDAL tries to read a table of points as a grid, and then finds fault with its spacing.
    is_table = not place and path.lower().endswith(TEXT_TABLES)
    if ("not recognized as" in cause or is_table) and not is_remote(path):
        return why_not_a_raster(path)
    damaged = "it is truncated or damaged. " if place and not is_remote(path) else ""
    return f"{damaged}GDAL says: {cause}"


def as_gdal_window(window: Window) -> Any:
    return rasterio.windows.Window(window.col, window.row, window.width, window.height)


def pyogrio_name(path: StrPath) -> str:
    """A name that pyogrio passes on unchanged. It parses any other as a URL, even a local one."""
    from pyogrio.util import vsi_path

    name = vsi_name(os.fspath(path))
    if not is_remote(name) and (taken := vsi_path(name)) != name:
        raise FileError(
            f"Cannot use {name}, as the library for vector files would take it for {taken}. "
            "Choose a path that has no '!' or ';', and does not start with '//'."
        )
    return name


def open_bytes(path: str) -> BinaryIO:
    """Open a local file, or one that GDAL names by /vsi. Any failure is an OSError."""
    if path.startswith("/vsi"):
        if not find_gdal() and (member := _IN_LOCAL_ZIP.fullmatch(path)):
            return _unpacked(*member.groups())
        return cast(BinaryIO, VsiFile(path))
    # Each system call hands over the GIL, so the buffer is large.
    return open(path, "rb", buffering=_BUFFER)


def _unpacked(archive: str, member: str) -> BinaryIO:
    try:
        return io.BytesIO(zipfile.Path(archive, member).read_bytes())
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise OSError(f"it is damaged ({error})") from None
