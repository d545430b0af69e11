"""GDAL's layer for files on servers and in archives, which rasterio does not expose.

Requests go through it so that they follow the user's GDAL settings and credentials.
"""

import ctypes
import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import rasterio.crs
import rasterio.env

from segeval.errors import FileError

_PREFIXES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/", "oss": "/vsioss/"}
_PLAIN_TIFF = re.compile(r"(/vsi(?:curl|s3|gs|az|oss)/[^?]*\.)tiff?(?:\.\w+)*(?:\?.*)?", re.I)
_LARGEST_ANSWER = 2**30
_Strings = POINTER(c_char_p)


class _HttpResult(ctypes.Structure):
    """The start of GDAL's CPLHTTPResult."""

    _fields_ = (
        ("curl_status", c_int),
        ("content_type", c_char_p),
        ("error", c_char_p),
        ("length", c_int),
        ("room", c_int),
        ("body", c_void_p),
        ("headers", _Strings),
    )


# The result, and then the arguments.
_C_FUNCTIONS: dict[str, list[Any]] = {
    "VSIFOpenExL": [c_void_p, c_char_p, c_char_p, c_int],
    "VSIFSeekL": [c_int, c_void_p, c_uint64, c_int],
    "VSIFTellL": [c_uint64, c_void_p],
    "VSIFReadL": [c_size_t, c_void_p, c_size_t, c_size_t, c_void_p],
    "VSIFCloseL": [c_int, c_void_p],
    "VSIErrorReset": [None],
    "VSIGetLastErrorMsg": [c_char_p],
    "VSIGetFileMetadata": [_Strings, c_char_p, c_char_p, c_void_p],
    "CSLFetchNameValue": [c_char_p, _Strings, c_char_p],
    "CSLDestroy": [None, _Strings],
    "VSICurlClearCache": [None],
    "VSICurlPartialClearCache": [None, c_char_p],
    "CPLHTTPFetch": [POINTER(_HttpResult), c_char_p, _Strings],
    "CPLHTTPDestroyResult": [None, POINTER(_HttpResult)],
}


def vsi_name(path: str) -> str:
    """What GDAL calls a URL. Any other path stays as it is."""
    scheme, _, rest = path.partition("://")
    if scheme in ("http", "https", "ftp"):
        return f"/vsicurl/{path}"
    return _PREFIXES[scheme] + rest if scheme in _PREFIXES else path


def is_http(path: str) -> bool:
    return path.startswith(("http://", "https://"))


class ShortReadError(OSError):
    """GDAL does not say why a read ended early. `last` is the last byte that was wanted."""

    def __init__(self, last: int) -> None:
        super().__init__("only a part of the bytes could be read")
        self.last = last


class VsiFile(io.RawIOBase):
    _handle = None

    def __init__(self, path: str) -> None:
        gdal().VSIErrorReset()
        self._handle = gdal().VSIFOpenExL(path.encode(), b"rb", True)
        if not self._handle:
            raise OSError(_last_error() or "No such file")
        gdal().VSIFSeekL(self._handle, 0, os.SEEK_END)
        self._size, self._position = int(gdal().VSIFTellL(self._handle)), 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """GDAL is told only at the next read, since each call of it hands over the GIL."""
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = max(self._size - self._position, 0)
        buffer = ctypes.create_string_buffer(left if size < 0 else min(size, left))
        gdal().VSIFSeekL(self._handle, self._position, os.SEEK_SET)
        self._position += len(buffer)
        if gdal().VSIFReadL(buffer, 1, len(buffer), self._handle) < len(buffer):
            raise ShortReadError(self._position - 1)
        return buffer.raw

    def close(self) -> None:
        if self._handle:
            gdal().VSIFCloseL(self._handle)
            self._handle = None


def _last_error() -> str:
    return str(gdal().VSIGetLastErrorMsg().decode(errors="replace"))


def http_headers(path: str, *names: str) -> list[str | None]:
    """Ask the server for these headers of a file. GDAL then knows its size too."""
    gdal().VSIErrorReset()
    headers = gdal().VSIGetFileMetadata(path.encode(), b"HEADERS", None)
    values = [_header(headers, name) for name in names]
    gdal().CSLDestroy(headers)
    if cause := _last_error():
        raise OSError(cause)
    return values


def _header(headers: Any, name: str) -> str | None:
    value = gdal().CSLFetchNameValue(headers, name.encode())
    return value.decode("latin-1").strip() if value else None


class Answer(NamedTuple):
    """A server's answer to one request.

    Attributes:
        error: Empty if all went well.
        is_part: Whether the body is only a range of the file.
    """

    error: str
    body: bytes
    is_part: bool
    retry_after: str | None


def http_request(url: str, headers: Sequence[str] = (), posted: str | None = None) -> Answer:
    """One request, with no cache and no retry. The user's own headers go with it."""
    options = ["MAX_RETRY=0", f"MAX_FILE_SIZE={_LARGEST_ANSWER}"]
    if headers:
        own = rasterio.env.get_gdal_config("GDAL_HTTP_HEADERS", normalize=False) or ""
        joint = "," if own and "\r\n" not in own else "\r\n"  # GDAL takes either, but not both
        options.append(f"HEADERS={joint.join(filter(None, [own, *headers]))}")
    if posted is not None:
        options.append(f"POSTFIELDS={posted}")
    listed = (c_char_p * (len(options) + 1))(*(option.encode() for option in options))
    pointer = gdal().CPLHTTPFetch(url.encode(), listed)
    try:
        result = pointer.contents
        error = (result.error or b"").decode(errors="replace").replace("code :", "code:")
        return Answer(
            error or ("the connection failed" if result.curl_status else ""),
            ctypes.string_at(result.body, result.length) if result.length else b"",
            _header(result.headers, "Content-Range") is not None,
            _header(result.headers, "Retry-After"),
        )
    finally:
        gdal().CPLHTTPDestroyResult(pointer)


def forget_remote_files(path: str = "") -> None:
    """Drop what GDAL remembers, which it would otherwise trust for ever.

    For the path of a TIFF, that is only the file and its side-cars. Others may read further files.
    """
    if plain := _PLAIN_TIFF.fullmatch(vsi_name(path)):
        gdal().VSICurlPartialClearCache(plain[1].encode())
    else:
        gdal().VSICurlClearCache()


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
