"""Files of voxels: what NIfTI, NRRD and MetaImage share once their headers are read.

A volume is scanned as one tall image, with its slices one below the other. Its place in space is a
matrix from a voxel's slice, row and column to millimetres toward the right, front and top (RAS).
"""

from __future__ import annotations

import bz2
import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os.path import dirname, isabs, join
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import FileError, InputError
from segeval.formats.base import Pixels, Raster, Reader, Segment, WholeReader
from segeval.formats.gdal.access import cannot_read, open_bytes, reading
from segeval.formats.gdal.library import vsi_name
from segeval.formats.gdal.sources import on_disk
from segeval.formats.gdal.stamps import stamp
from segeval.geo.grid import Grid
from segeval.geo.voxels import MILLIMETRES, MOST_VOXELS, length_unit
from segeval.paths import absolute, is_remote, shown
from segeval.text import distinct

Compression = Literal["gzip", "zlib", "bzip2"] | None

FROM_LPS = np.array([[-1], [-1], [1]])
_VALUES_AT_ONCE = 2**21
_TOO_LONG = "it is damaged, as it holds more voxels than its header says"
_ROUNDING = 1e-3  # by which a stored float may miss a whole number


class Storage(NamedTuple):
    """Where a volume's values lie, with columns running fastest, and how they are stored.

    Attributes:
        start: The byte of the file at which the values, or their compressed stream, start.
        skipped: The bytes before them in that stream.
        is_interleaved: Whether each voxel has its bands together.
        scaling: The slope and the intercept.
    """

    path: str
    dtype: np.dtype[Any]
    compression: Compression = None
    start: int = 0
    skipped: int = 0
    bands: int = 1
    is_interleaved: bool = False
    scaling: tuple[float, float] = (1, 0)


@dataclass(frozen=True, kw_only=True, eq=False)
class VolumeRaster(Raster):
    """A volume that is read whole. One band of whole numbers takes the narrowest type."""

    storage: Storage

    def open(self) -> Reader:
        return WholeReader(self._load)

    def _load(self) -> Pixels:
        may_be_labels = self.is_rounded and len(self.bands) == 1
        values = self._as_labels() if may_be_labels else None
        if values is None:
            values = np.empty((len(self.bands), self.grid.size), self.dtype)
            for band, place, part in self._parts():
                values[band, place] = part
        return Pixels(values.reshape(-1, *self.grid.shape))

    def _as_labels(self) -> Column | None:
        """None if it holds fractions. Scaled integers may miss a label by half their slope."""
        slope = abs(self.storage.scaling[0]) if self.storage.dtype.kind != "f" else 0
        labels = np.empty(self.grid.size, np.uint8)
        for _, place, part in self._parts():
            if part.dtype.kind == "f":
                whole = np.rint(part)
                if not (np.abs(part - whole) <= _ROUNDING + slope / 2).all():
                    return None
                part = whole
            if part.dtype != np.uint8:
                ends = (np.min_scalar_type(int(end)) for end in (part.min(), part.max()))
                if (dtype := np.result_type(labels.dtype, *ends)).kind not in "iu":
                    return None
                labels = labels.astype(dtype, copy=False)
            labels[place] = part
        return labels

    def _parts(self) -> Iterator[tuple[int, slice, Column]]:
        """The scaled values in pieces, each after the position of its band and its place."""
        storage, voxels = self.storage, self.grid.size
        together = storage.bands if storage.is_interleaved else 1
        slope, intercept = storage.scaling
        with opened(storage, self.name) as stream, np.errstate(invalid="ignore"):
            for first_band in range(1, storage.bands + 1, together):
                for start in range(0, voxels, _VALUES_AT_ONCE):
                    place = slice(start, min(start + _VALUES_AT_ONCE, voxels))
                    size = (place.stop - start) * together * storage.dtype.itemsize
                    if len(data := stream.read(size)) < size:
                        raise EOFError
                    values = np.frombuffer(data, storage.dtype).reshape(-1, together)
                    values = values if storage.scaling == (1, 0) else values * slope + intercept
                    for band, own in enumerate(values.T, first_band):
                        if band in self.bands:
                            yield self.bands.index(band), place, own
            # Only at its end does a compressed stream test its checksum.
            if storage.compression and stream.read(_VALUES_AT_ONCE).strip(b"\0"):
                raise OSError(_TOO_LONG)


@contextmanager
def opened(storage: Storage, name: str) -> Iterator[IO[bytes]]:
    """The uncompressed bytes from the first value on. Any failure is a `FileError`."""
    with reading(storage.path, name), ExitStack() as files:
        try:
            stream: Any = files.enter_context(open_bytes(vsi_name(storage.path)))
            stream.seek(storage.start)
            if storage.compression == "gzip":
                stream = files.enter_context(gzip.GzipFile(fileobj=stream))
            elif storage.compression == "bzip2":
                stream = files.enter_context(bz2.BZ2File(stream))
            elif storage.compression == "zlib":
                stream = io.BytesIO(zlib.decompress(stream.read(), zlib.MAX_WBITS | 32))
            stream.read(storage.skipped)
            yield stream
        except EOFError:
            raise cannot_read(name, "it is truncated") from None
        except (zlib.error, gzip.BadGzipFile) as error:
            raise cannot_read(name, f"it is truncated or damaged ({error})") from None


def data_file(header: str, name: str) -> str:
    """The file that a detached header names."""
    if name.split()[0].upper() == "LIST" or "%" in name:
        raise InputError(
            f"{shown(header)} has a file for each slice, which segeval does not read. "
            "Save the volume as one file."
        )
    return name if isabs(name) else join(dirname(absolute(header)), name)


def describing(describe: Callable[[str], Raster], kind: str) -> Callable[[str], list[Raster]]:
    """Turn whatever a header's parser raises into an error that names the file."""

    def checked(source: str) -> list[Raster]:
        try:
            return [describe(source)]
        except (InputError, FileError):
            raise
        except (ValueError, LookupError, TypeError, OverflowError, StopIteration) as error:
            fault = f"it is not a {kind} file, or its header is damaged ({error})"
            raise cannot_read(shown(source), fault) from None

    return checked


def volume(
    source: str,
    format: str,
    storage: Storage,
    size: Sequence[int],
    *,
    steps: Floats | None,
    origin: Floats | None,
    unit: str = "mm",
    segments: tuple[Segment, ...] = (),
) -> VolumeRaster:
    """From a header's facts, in which columns come first, then rows, and then any slices.

    Args:
        steps: A column for each axis: the way from one voxel to the next.
        origin: The centre of the first voxel, or None if `steps` give only its size.
    """
    name, (width, height, depth) = shown(source), (*map(int, size), 1, 1)[:3]
    if min(width, height, depth, storage.bands) < 1 or storage.dtype.kind not in "iuf":
        raise ValueError(f"it states {storage.dtype} in the shape {tuple(size)}")
    if (values := width * height * depth * storage.bands) > MOST_VOXELS:
        raise InputError(
            f"{name} has {values:,} values. A volume is read into memory whole, so the limit is "
            f"{MOST_VOXELS:,}. Crop it, or score it in parts."
        )
    spacing = space = None
    unit, scale = length_unit(unit)
    if steps is not None and np.isfinite(steps * scale).all():
        full = np.eye(3)  # a single slice may state two axes
        full[: steps.shape[0], : steps.shape[1]] = steps
        if steps.shape == (3, 2):
            full[:, 2] = np.cross(*steps.T) / (np.linalg.norm(np.cross(*steps.T)) or 1)
        if np.linalg.det(full):
            spacing = tuple((np.linalg.norm(full, axis=0)[::-1] * scale).tolist())
        if spacing and origin is not None and np.isfinite(origin).all():
            placed = np.column_stack([full[:, ::-1], np.pad(origin, (0, 3 - len(origin)))])
            space = tuple((placed * scale * MILLIMETRES[unit]).ravel().tolist())
    is_scaled = storage.scaling != (1, 0)
    path = absolute(source)
    files = distinct(own if is_remote(own) else on_disk(own) for own in (path, storage.path))
    _check_length(storage, values, name, slack=width * height)
    return VolumeRaster(
        name=name,
        format=format,
        grid=Grid((depth * height, width), depth=depth, spacing=spacing, unit=unit),
        dtype=np.dtype(np.float32 if is_scaled else storage.dtype.name),
        bands=tuple(range(1, storage.bands + 1)),
        channel_axis_is="stated" if storage.bands > 1 and not segments else None,
        sequential=True,
        stamps=tuple(map(stamp, filter(None, files))),
        space=space,
        segments=segments,
        storage=storage,
    )


def _check_length(storage: Storage, values: int, name: str, *, slack: int) -> None:
    """Refuse a file of the wrong length. A compressed one shows that only when it is read."""
    with reading(storage.path, shown(storage.path)), open_bytes(vsi_name(storage.path)) as file:
        length = file.seek(0, io.SEEK_END)
    needed = storage.start + storage.skipped + values * storage.dtype.itemsize
    if not (storage.compression or needed <= length < needed + slack):
        raise cannot_read(name, "it is truncated" if length < needed else _TOO_LONG)
