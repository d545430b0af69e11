"""The bytes of any file that GDAL can reach, under GDAL's own settings and credentials."""

import ctypes
import io
import os
import re
import zipfile
import zlib
from typing import BinaryIO, cast

from segeval.errors import FileError
from segeval.formats.gdal.library import find_gdal, gdal
from segeval.paths import StrPath, is_remote

_BUFFER = 2**16
_PREFIXES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/", "oss": "/vsioss/"}
_HTTP_STATUS = re.compile(r"HTTP \w+ code: \d+")
_IN_LOCAL_ZIP = re.compile(r"/vsizip/(?!/?vsi)(.+?\.zip)/(.+)", re.IGNORECASE)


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


def open_bytes(path: str, *, buffered: bool = True) -> BinaryIO:
    """Open a local file, or one that GDAL names by /vsi. Any failure is an OSError."""
    if path.startswith("/vsi"):
        if not find_gdal() and (member := _IN_LOCAL_ZIP.fullmatch(path)):
            return _unpacked(*member.groups())
        return cast(BinaryIO, _VsiFile(path))
    # Each system call hands over the GIL, so the buffer is large.
    return open(path, "rb", buffering=_BUFFER if buffered else 0)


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
