"""Checking a PNG's chunks. GDAL's fast path checks nothing, and makes up what a file lacks."""

import zlib
from pathlib import Path

from segeval.errors import FileError

_SIGNATURE_LENGTH = 8


def check_png(name: str, path: str) -> None:
    try:
        data = memoryview(Path(path).read_bytes())
    except OSError as error:
        raise FileError(f"Cannot read {name}: {error.strerror}.") from None
    start = _SIGNATURE_LENGTH
    # Each chunk is a length, a type, that many bytes, and a checksum of the last two.
    while (end := start + 8 + int.from_bytes(data[start : start + 4])) + 4 <= len(data):
        if zlib.crc32(data[start + 4 : end]) != int.from_bytes(data[end : end + 4]):
            raise FileError(f"Cannot read {name}: it is damaged, as a checksum in it shows.")
        if data[start + 4 : start + 8].tobytes() == b"IEND":
            return
        start = end + 4
    raise FileError(f"Cannot read {name}: it is truncated.")
