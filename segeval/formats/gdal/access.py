"""Reaching a file through GDAL, here or on a server, as a dataset or as bytes.

Both follow the same settings and credentials, in every thread and on every worker. GDAL's failures
are retried if they may pass, and put into plain words.
"""

import ctypes
import io
import os
import re
import sys
import threading
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import rasterio
import rasterio.crs
import rasterio.env
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from segeval.errors import FileError, SegevalError, ignoring
from segeval.formats.suffixes import explain_not_a
from segeval.geo.grid import Window
from segeval.paths import StrPath, is_remote, shown, without_query

GdalSettings = dict[str, Any]

_DEFAULT_SETTINGS: GdalSettings = {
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

Result = TypeVar("Result")

GDAL_ERRORS = (RasterioError, CPLE_BaseError, UnicodeError)
NO_SIDE_CARS = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}

_PAUSES = (0.1, 0.3, 1.0)  # seconds before each further try of a remote read
# GDAL does not pass on a 429's Retry-After, so these go on for a minute.
_PAUSES_IF_THROTTLED = (2, 4, 8, 16, 32)

_BUFFER = 2**16
_PREFIXES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/", "oss": "/vsioss/"}
_HTTP_STATUS = re.compile(r"HTTP \w+ code: \d+")
_IN_LOCAL_ZIP = re.compile(r"/vsizip/(?!/?vsi)(.+?\.zip)/(.+)", re.IGNORECASE)

# Those that rasterio does not expose: the result, and then the arguments.
_C_FUNCTIONS: dict[str, list[Any]] = {
    "VSIFOpenExL": [c_void_p, c_char_p, c_char_p, c_int],
    "VSIFSeekL": [c_int, c_void_p, c_uint64, c_int],
    "VSIFTellL": [c_uint64, c_void_p],
    "VSIFReadL": [c_size_t, c_void_p, c_size_t, c_size_t, c_void_p],
    "VSIFCloseL": [c_int, c_void_p],
    "CPLErrorReset": [None],
    "CPLGetLastErrorMsg": [c_char_p],
    "VSIErrorReset": [None],
    "VSIGetLastErrorMsg": [c_char_p],
    "VSIGetFileMetadata": [POINTER(c_char_p), c_char_p, c_char_p, c_void_p],
    "CSLFetchNameValue": [c_char_p, POINTER(c_char_p), c_char_p],
    "CSLDestroy": [None, POINTER(c_char_p)],
    "VSICurlClearCache": [None],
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


def vsi_name(path: str) -> str:
    """What GDAL calls a URL. Any other path stays as it is."""
    scheme, _, rest = path.partition("://")
    if scheme in ("http", "https", "ftp"):
        return f"/vsicurl/{path}"
    return _PREFIXES[scheme] + rest if scheme in _PREFIXES else path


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
        return cast(BinaryIO, _VsiFile(path))
    # Each system call hands over the GIL, so the buffer is large.
    return open(path, "rb", buffering=_BUFFER)


def _unpacked(archive: str, member: str) -> BinaryIO:
    try:
        return io.BytesIO(zipfile.Path(archive, member).read_bytes())
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise OSError(f"it is damaged ({error})") from None


def is_throttled(path: str) -> bool:
    """Whether the server answers that it has had too many requests."""
    forget_remote_files()
    try:
        with _VsiFile(vsi_name(path)) as file:
            file.read(1)
    except OSError as error:
        return "code: 429" in str(error)
    return False


def http_headers(path: str, *names: str) -> list[str | None]:
    """Ask the server for these headers of a file."""
    headers = gdal().VSIGetFileMetadata(path.encode(), b"HEADERS", None)
    values = [gdal().CSLFetchNameValue(headers, name.encode()) for name in names]
    gdal().CSLDestroy(headers)
    return [value and value.decode("latin-1") for value in values]


def forget_remote_files() -> None:
    """Drop what GDAL remembers of remote files, which it would otherwise trust for ever."""
    gdal().VSICurlClearCache()


class _VsiFile(io.RawIOBase):
    _handle = None

    def __init__(self, path: str) -> None:
        gdal().VSIErrorReset()
        self._handle = gdal().VSIFOpenExL(path.encode(), b"rb", True)
        if not self._handle:
            cause = gdal().VSIGetLastErrorMsg().decode(errors="replace")
            raise OSError(cause or "No such file")
        self._size = self.seek(0, os.SEEK_END)
        self.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        gdal().VSIFSeekL(self._handle, offset, whence)
        return int(gdal().VSIFTellL(self._handle))

    def read(self, size: int = -1) -> bytes:
        left = max(self._size - self.tell(), 0)
        buffer = ctypes.create_string_buffer(left if size < 0 else min(size, left))
        gdal().CPLErrorReset()
        if gdal().VSIFReadL(buffer, 1, len(buffer), self._handle) < len(buffer):
            status = _HTTP_STATUS.search(gdal().CPLGetLastErrorMsg().decode(errors="replace"))
            cause = f" ({status[0]})" if status else ""
            raise OSError(f"only a part of the bytes could be read{cause}")
        return buffer.raw

    def close(self) -> None:
        if self._handle:
            gdal().VSIFCloseL(self._handle)
            self._handle = None


def gdal() -> Any:
    """The library, for work that cannot be done without it."""
    if (library := find_gdal()) is None:
        raise FileError(
            "A URL or a /vsi path needs GDAL's own library, which was not found as "
            f"{' or '.join(_library_names())}. Use a local file, or install rasterio from PyPI."
        )
    return library


@cache
def find_gdal() -> Any:
    """The GDAL that rasterio has loaded, or None if it goes by a name that is not known here."""
    for name in _library_names():
        with suppress(OSError, AttributeError):
            library = ctypes.CDLL(name)
            for function_name, (result, *arguments) in _C_FUNCTIONS.items():
                function = getattr(library, function_name)
                function.restype, function.argtypes = result, arguments
            return library
    return None


def _library_names() -> list[str]:
    module = rasterio.crs.__file__
    if sys.platform != "win32":
        return [module]  # an extension module leads to the GDAL that it is linked with
    in_wheel = Path(module).parents[1].glob("rasterio.libs/gdal*.dll")
    major, minor, *_ = rasterio.__gdal_version__.split(".")
    return [*map(str, in_wheel), f"gdal{major}{minor:0>2}.dll", "gdal.dll"]  # OSGeo4W, conda
