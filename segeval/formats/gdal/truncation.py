"""Noticing a file that was cut short, in the formats where GDAL would pad it with zeros."""

import gzip
import math
import os
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np

from segeval.formats.gdal.sources import raw_files
from segeval.formats.gdal.tiff import read_exactly
from segeval.formats.gdal.vsi import open_bytes, vsi_name


def check_length(dataset: Any) -> None:
    """Raise OSError if the file is shorter than its header says. TIFFs and PNGs check their own."""
    if (is_whole := _CHECKS.get(dataset.driver)) and dataset.files:
        with open_bytes(dataset.files[0]) as file:
            if not is_whole(dataset, file, file.seek(0, os.SEEK_END)):
                raise OSError("it is truncated")
    for path, needed in raw_files(dataset):
        with open_bytes(vsi_name(path)) as file:
            if file.seek(0, os.SEEK_END) < needed:
                raise OSError(f"its pixels are in {path}, which is truncated")


def _pixel_bytes(dataset: Any) -> int:
    return math.prod([*dataset.shape, dataset.count, np.dtype(dataset.dtypes[0]).itemsize])


def _envi(dataset: Any, file: BinaryIO, length: int) -> bool:
    header = dataset.tags(ns="ENVI")
    if header.get("file_compression") == "1":
        file.seek(0)
        try:  # this tests the checksum too
            length = gzip.GzipFile(fileobj=file, mode="rb").seek(0, os.SEEK_END)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise OSError("it is truncated or damaged") from None
    return length >= _pixel_bytes(dataset) + int(header.get("header_offset", 0))


def _netcdf(dataset: Any, file: BinaryIO, length: int) -> bool:
    """Walk the header of a classic file to its variables. HDF5 notices truncation by itself."""
    signature = read_exactly(file, 0, 4)
    if signature[:3] != b"CDF":
        return True
    version = signature[3]
    wide = 8 if version == 5 else 4
    offset_bytes = 4 if version == 1 else 8

    def number(size: int = wide) -> int:
        return int.from_bytes(read_exactly(file, file.tell(), size))

    def padded(size: int) -> int:
        return size + -size % 4

    def skip(size: int) -> None:
        file.seek(file.tell() + padded(size))

    def named_items() -> Iterator[None]:
        number(4)  # the list's tag
        for _ in range(number()):
            skip(number())  # its name
            yield

    def skip_attributes() -> None:
        for _ in named_items():
            skip(_NETCDF_SIZES[number(4)] * number())

    records = number()
    dimensions = [number() for _ in named_items()]  # 0 is the dimension of records
    skip_attributes()
    ends, in_records = [0], []
    for _ in named_items():
        shape = [dimensions[number()] for _ in range(number())]
        skip_attributes()
        size = _NETCDF_SIZES[number(4)] * math.prod(filter(None, shape))
        _, start = number(), number(offset_bytes)
        if 0 in shape:
            in_records.append((start, size))
        else:
            ends.append(start + size)
    is_padded = len(in_records) > 1
    record = sum(padded(size) if is_padded else size for _, size in in_records)
    if 0 < records < 256**wide - 1:  # the greatest number stands for a stream
        ends += [start + (records - 1) * record + size for start, size in in_records]
    return length >= max(ends)


_NETCDF_SIZES = dict(enumerate([1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8], 1))
_CHECKS: dict[str, Callable[[Any, BinaryIO, int], bool]] = {
    "ENVI": _envi,
    "netCDF": _netcdf,
    "PCRaster": lambda dataset, file, length: length >= 256 + _pixel_bytes(dataset),
    "PCIDSK": lambda dataset, file, length: length >= 512 * int(read_exactly(file, 16, 16)),
}
