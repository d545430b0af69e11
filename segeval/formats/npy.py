"""NumPy's `.npy` and `.npz` files. Nothing in them is ever unpickled."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from segeval.errors import InputError
from segeval.formats.archives import list_members, open_archive
from segeval.formats.base import Pixels, Raster, Reader, readable_type
from segeval.formats.gdal.access import cannot_read, changed_while_read, open_bytes, reading
from segeval.formats.gdal.library import vsi_name
from segeval.formats.gdal.sources import on_disk
from segeval.formats.gdal.stamps import stamp
from segeval.geo.grid import Grid, Window
from segeval.paths import absolute, shown, split_member
from segeval.text import listing


@dataclass(frozen=True, kw_only=True, eq=False)
class NpyRaster(Raster):
    """One image of a stored array.

    Attributes:
        member: The array's file, if `path` is an `.npz`.
        stored_shape: That of the whole array.
        image: Which image of a batch it is.
        channel_axis: The axis of the image's array that holds its bands, if it has three.
    """

    path: str
    member: str | None
    stored_shape: tuple[int, ...]
    image: tuple[int, ...] = ()
    channel_axis: int = 0

    def open(self) -> Reader:
        return _NpyReader(self)

    def volumes(self, *, banded: bool) -> list[Raster]:
        """Each volume in it. Of four axes, the first is of classes if it is `banded`."""
        *before, depth, height, width = (1, *self.stored_shape)[-max(len(self.stored_shape), 3) :]
        tall = self.like(stored_shape=(*before, depth * height, width))
        found = tall.images(0 if banded else None, banded=banded)
        return [own.like(grid=replace(own.grid, depth=depth)) for own in found]

    def images(self, channel_axis: int | None, *, banded: bool) -> list[Raster]:
        """Each image in it. Unless it is `banded`, three axes of integers are a batch."""
        shape = self.stored_shape
        has_bands = banded or channel_axis is not None or self.dtype.kind == "f"
        is_batch = len(shape) == 4 or (
            len(shape) == 3 and not has_bands and shape[2] not in (1, 3, 4)
        )
        of_image = shape[1:] if is_batch else shape
        axis = channel_axis or 0
        if len(shape) == 4 and axis in (1, 3):  # counted with the batch's axis
            axis -= 1
        if channel_axis is None and of_image[2:] == (1,):
            axis = 2
        if len(of_image) == 3 and axis == 3:
            raise InputError(
                f"{self.name} has the shape {shape}, and so no axis {axis}. Give --channel-axis 0 "
                "if the classes come first, or -1 if they come last."
            )
        bands, height, width = _bands_first(np.broadcast_to(0, of_image), axis).shape
        first = replace(
            self,
            grid=Grid((height, width)),
            bands=tuple(range(1, bands + 1)),
            block=(1, width),
            channel_axis=axis,
            channel_axis_is="assumed" if bands > 1 and channel_axis is None else None,
        )
        if not is_batch:
            return [replace(first, image=())]
        if shape[0] == 1:
            return [replace(first, image=(0,))]
        return [
            replace(first, name=f"{self.name} (image {n + 1})", image=(n,)) for n in range(shape[0])
        ]


def describe(source: str) -> list[Raster]:
    """Read the header of the only array in a file, or of the one named as in `a.npz:logits`."""
    path, key = split_member(source)
    member = _member(path, key) if path.lower().endswith(".npz") else None
    path = absolute(path)
    with _opened(path, member, source) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
        end = file.tell() + math.prod(shape) * dtype.itemsize
        has_more = member is None and file.seek(0, os.SEEK_END) > end and _starts_array(file, end)
    if dtype.hasobject:
        raise InputError(
            f"{source} holds Python objects, which are never unpickled, as that could run code. "
            "Save an array of numbers."
        )
    if dtype.kind not in "biuf" or not 2 <= len(shape) <= 4 or 0 in shape:
        raise InputError(
            f"{source} holds {dtype} in the shape {shape}. Save an array of numbers with rows and "
            "columns, and at most an axis of classes and one of images."
        )
    if has_more:
        raise InputError(
            f"{source} holds several arrays, saved one after another. Save each as a file, or "
            "stack them into one."
        )
    raster = NpyRaster(
        name=shown(source),
        format="NumPy",
        grid=Grid((shape[-2], shape[-1])),
        dtype=readable_type(dtype),
        bands=tuple(range(1, shape[-3] + 1)) if len(shape) > 2 else (1,),
        sequential=member is not None or not os.path.isfile(path),
        stamps=tuple(map(stamp, filter(None, [on_disk(path)]))),
        path=path,
        member=member,
        stored_shape=shape,
    )
    return [raster]


def _starts_array(file: IO[bytes], position: int) -> bool:
    file.seek(position)
    return file.read(np.lib.format.MAGIC_LEN).startswith(np.lib.format.MAGIC_PREFIX)


def _member(path: str, key: str | None) -> str:
    keys = [member.removesuffix(".npy") for member in list_members(path)]
    if key not in keys and (key or len(keys) != 1):
        raise InputError(
            f"{shown(path)} holds the arrays {listing(keys) or 'none'}. Name one, as in "
            "FILE.npz:NAME, or for a folder with --predicted-glob '*.npz:NAME'."
        )
    return f"{key or keys[0]}.npy"


@contextmanager
def _opened(path: str, member: str | None, name: str) -> Iterator[IO[bytes]]:
    with reading(path, name), ExitStack() as files:
        try:
            if member is None:
                yield files.enter_context(open_bytes(vsi_name(path)))
            else:
                yield files.enter_context(files.enter_context(open_archive(path)).open(member))
        except (ValueError, KeyError) as error:
            raise cannot_read(name, f"it is damaged, or is not a NumPy array ({error})") from None


def _bands_first(image: NDArray[Any], axis: int) -> NDArray[Any]:
    return np.moveaxis(image, axis, 0) if image.ndim == 3 else image[None]


@dataclass
class _NpyReader(Reader):
    raster: NpyRaster
    unpacked: NDArray[Any] | None = None

    def read(self, window: Window) -> Pixels:
        raster = self.raster
        bands = _bands_first(self._array()[raster.image], raster.channel_axis)
        chosen = bands[raster.bands[0] - 1 : raster.bands[-1]]
        return Pixels(np.array(chosen[(..., *window.slices)], raster.dtype, order="C"))

    def _array(self) -> NDArray[Any]:
        """A plain file is mapped anew for each window, so that it never gathers in memory."""
        raster, array = self.raster, self.unpacked
        if array is None:
            with _opened(raster.path, raster.member, raster.name) as file:
                if raster.sequential:
                    array = self.unpacked = np.lib.format.read_array(file, allow_pickle=False)
                else:
                    array = np.lib.format.open_memmap(raster.path, mode="r")
            if raster.grid.depth:  # its slices go one below the other
                array = self.unpacked = array.reshape(*array.shape[:-3], -1, array.shape[-1])
        if array.shape != raster.stored_shape:
            raise changed_while_read(raster.name)
        return array
