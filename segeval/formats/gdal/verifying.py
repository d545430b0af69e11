"""Noticing the damage that GDAL passes over, in a file or behind any VRTs.

That is a block or a chunk whose checksum is wrong, and a file that was cut short, which GDAL would
pad with zeros.
"""

from __future__ import annotations

import gzip
import math
import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, BinaryIO

import deflate
import numpy as np

from segeval.arrays import Column
from segeval.formats.gdal.access import cannot_read, open_bytes, open_dataset, reading
from segeval.formats.gdal.library import vsi_name
from segeval.formats.gdal.retries import with_retries
from segeval.formats.gdal.sources import VrtSource, raw_files, vrt_sources
from segeval.formats.gdal.tiff import is_tiff, read_directories, read_exactly
from segeval.formats.gdal.tiff_blocks import TiffBlocks
from segeval.geo.grid import Grid, Window, footprint
from segeval.paths import shown

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

_MARGIN = 4  # pixels that a resampling kernel may reach
_DEEPEST = 16  # a VRT may name itself, which is for GDAL to refuse


class Verifier:
    """Tests what lies under windows of one dataset. A failure is a FileError."""

    def __init__(self, path: str, bands: Collection[int] | None = None, depth: int = 0) -> None:
        self._path, self._depth, self._files = path, depth, ExitStack()
        self._tiffs: list[TiffBlocks] = []
        self._sources: list[VrtSource] = []
        self._open: dict[str, Verifier] = {}
        if path.lower().endswith((".tif", ".tiff")) and os.path.isfile(path):
            # Opening each tile of a mosaic with GDAL once more would double the time.
            self._add_tiffs([path, *filter(os.path.isfile, [f"{path}.msk"])])
        if not self._tiffs:
            with reading(path), open_dataset(path) as dataset:
                check_length(dataset)
                self._sources = vrt_sources(dataset, bands) if depth < _DEEPEST else []
                main = dataset.files[:1] if dataset.driver == "GTiff" else []
                self._add_tiffs([*main, *(file for file in dataset.files if file.endswith(".msk"))])
                if dataset.driver == "PNG":
                    check_png(shown(path), dataset.files[0])
        whole = 0, 0, math.inf, math.inf
        self._filled = np.array([source.filled or whole for source in self._sources]).reshape(-1, 4)

    def verify(self, window: Window, *, overviews: bool = False) -> None:
        """Test the blocks under a window, and those of the overviews if GDAL may take them."""
        with reading(self._path):
            for blocks in self._tiffs:
                if overviews or not blocks.directory.is_overview:
                    scale = np.divide(blocks.directory.shape, self._tiffs[0].directory.shape)
                    with_retries(self._path, partial(blocks.verify, _moved(window, scale)))
        corner, size = self._filled[:, 1::-1], self._filled[:, :1:-1]  # as rows and columns
        near = (corner < np.add(window[:2], window.shape)) & (corner + size > window[:2])
        sources = [self._sources[index] for index in np.flatnonzero(near.all(axis=1))]
        for path in self._open.keys() - {source.path for source in sources}:
            self._open.pop(path).close()
        for source in sources:
            if source.path not in self._open:
                self._open[source.path] = Verifier(source.path, depth=self._depth + 1)
            inner = self._open[source.path]
            if source.taken and source.filled:
                taken, filled = np.array(source.taken), np.array(source.filled)
                scale = taken[:1:-1] / filled[:1:-1]
                part = _moved(window, scale, taken[1::-1] - filled[1::-1] * scale)
                resampled = bool((scale != 1).any() or (filled % 1 != taken % 1).any())
                margin = math.ceil(_MARGIN * max(*scale, 1)) if resampled else 0
                inner.verify(part.padded(margin), overviews=overviews or resampled)
            else:
                inner.verify(self._warped(window, inner), overviews=True)

    def close(self) -> None:
        self._files.close()
        for inner in self._open.values():
            inner.close()

    def _add_tiffs(self, paths: Iterable[str]) -> None:
        def add(path: str) -> None:
            if is_tiff(file := self._files.enter_context(open_bytes(path))):
                self._tiffs += [TiffBlocks(file, each) for each in read_directories(file)]

        for path in paths:
            with reading(path):
                with_retries(path, partial(add, path))

    @cached_property
    def grid(self) -> Grid:
        with open_dataset(self._path) as dataset:
            return Grid(
                dataset.shape, dataset.transform[:6], dataset.crs.to_wkt() if dataset.crs else None
            )

    def _warped(self, window: Window, source: Verifier) -> Window:
        """The part of a warped source that lies under a window, or all of it if that is unclear."""
        ours, theirs = self.grid, source.grid
        part = (
            footprint(ours.crop(window.padded(_MARGIN)), theirs)
            if ours.crs and theirs.crs
            else None
        )
        return part.padded(_MARGIN + max(part.shape) // 16) if part else Window(0, 0, *theirs.shape)


def _moved(window: Window, scale: Column, shift: Column | float = 0) -> Window:
    """The whole pixels that cover a window on a grid of another scale and origin."""
    start = np.floor(np.multiply(window[:2], scale) + shift).astype(int)
    stop = np.ceil(np.add(window[:2], window.shape) * scale + shift).astype(int)
    return Window(*start.tolist(), *(stop - start).tolist())


def check_png(name: str, path: str, size: int = -1) -> bytes:
    """The compressed pixels, provided that every chunk is whole. A known `size` saves calls."""
    chunks = png_chunks(name, read_bytes(name, path, size), until=b"IEND")
    return b"".join(body for kind, body in chunks if kind == b"IDAT")


def read_bytes(name: str, path: str, most: int = -1) -> bytes:
    try:
        if most < 0 or path.startswith("/vsi"):
            with open_bytes(path) as file:
                return file.read(most)
        # A file object would cost as much again, in a folder of small masks.
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            return os.read(descriptor, most)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise cannot_read(name, error.strerror or error) from None


def png_chunks(name: str, data: bytes, until: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each chunk's kind and body, once its checksum is tested."""
    start = len(PNG_SIGNATURE)
    if data[:start] != PNG_SIGNATURE:
        raise cannot_read(name, "it is not a PNG, or it is damaged")
    while (kind := data[start + 4 : start + 8]) != until:
        end = start + 8 + int.from_bytes(data[start : start + 4])
        if end + 4 > len(data):
            raise cannot_read(name, "it is truncated")
        if deflate.crc32(data[start + 4 : end]) != int.from_bytes(data[end : end + 4]):
            raise cannot_read(name, "it is damaged, as a checksum in it shows")
        yield kind, data[start + 8 : end]
        start = end + 4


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
