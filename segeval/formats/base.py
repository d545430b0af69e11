"""What the scan needs from any source of pixels: its header and its windows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from segeval.formats.gdal.fetching import ByteRange
from segeval.formats.gdal.stamps import Stamp
from segeval.geo.grid import Grid, Window
from segeval.model.legend import Legend
from segeval.notes import Note

if TYPE_CHECKING:
    from segeval.formats.drawn import Drawing

Mask = NDArray[np.bool_]
ChannelAxis = Literal["stated", "assumed"] | None


class Pixels(NamedTuple):
    """A window's stored values by band, row and column, and where a mask or alpha hides them.

    Attributes:
        absent: Where a mosaic has no tile.
    """

    bands: NDArray[Any]
    masked: Mask | None = None
    transparent: Mask | None = None
    absent: Mask | None = None

    def changed(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Pixels:
        """The bands and each mask after the same change to their last two axes."""
        bands, *masks = self
        return Pixels(change(bands), *(None if mask is None else change(mask) for mask in masks))

    def within(self, window: Window) -> Pixels:
        return self.changed(lambda array: array[(..., *window.slices)])


class Uniform(NamedTuple):
    """The fingerprint of a window whose pixels all have one value, wherever it lies."""

    value: float


class Reader(ABC):
    """An open raster. It belongs to one task, and is never shared.

    Attributes:
        sets: If classes may overlap, those that each value read so far stands for.
        drawing: If it is drawn from shapes, what the last read found.
    """

    sets: Sequence[frozenset[int]] = ()
    drawing: Drawing | None = None

    @abstractmethod
    def read(self, window: Window) -> Pixels: ...

    def blocks(self, window: Window) -> Sequence[NDArray[Any]] | None:
        """The window's whole blocks row by row, as they are decoded, if no mask hides a pixel.

        They spare the copy into one array. None if the window is not made of such blocks.
        """
        return None

    def fingerprint(self, window: Window) -> Hashable | None:
        """Something that is equal only for windows of equal pixels, if that is cheap to tell."""
        return None

    def close(self) -> None:
        return


class WholeReader(Reader):
    """Loads all of a raster's bands at the first read, and holds them until it is closed."""

    def __init__(self, load: Callable[[], Pixels]) -> None:
        self._load = cache(load)

    def read(self, window: Window) -> Pixels:
        return self._load().within(window)

    def close(self) -> None:
        self._load.cache_clear()


class _SharedBands(Reader):
    """Several bands of one raster, which are read once for each window that any is wanted of."""

    def __init__(self, raster: Raster) -> None:
        self.bands, self._reader = raster.bands, raster.open()
        self._last: tuple[Window, Pixels] | None = None

    def read(self, window: Window) -> Pixels:
        if self._last is None or self._last[0] != window:
            self._last = None
            self._last = window, self._reader.read(window)
        return self._last[1]

    def close(self) -> None:
        self._last = None
        self._reader.close()


class _OneBand(Reader):
    def __init__(self, shared: _SharedBands, band: int) -> None:
        self._shared, self._position = shared, shared.bands.index(band)

    def read(self, window: Window) -> Pixels:
        pixels = self._shared.read(window)
        return pixels._replace(bands=pixels.bands[self._position, None])

    def close(self) -> None:
        self._shared.close()


def open_together(rasters: Sequence[Raster]) -> list[Reader]:
    """A reader of each. A stack's blocks would otherwise be decoded again for each of its bands."""
    alike: dict[Hashable, dict[int, int]] = {}
    for position, raster in enumerate(rasters):
        if (key := raster.stored_with) is not None:
            alike.setdefault(key, {}).setdefault(raster.bands[0], position)
    shared: dict[int, Reader] = {}
    for members in filter(lambda own: len(own) > 1, alike.values()):
        reader = _SharedBands(rasters[min(members.values())].like(bands=tuple(members)))
        shared |= {position: _OneBand(reader, band) for band, position in members.items()}
    return [shared.get(position) or raster.open() for position, raster in enumerate(rasters)]


class Segment(NamedTuple):
    """A class that a file knows by name: a band's pixels of this value, or of any but 0."""

    name: str
    band: int = 1
    value: int | None = None
    colour: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Raster(ABC):
    """One image's header, from which any process can open it.

    Attributes:
        bands: The bands to read, from 1.
        alpha: The band that says which pixels are transparent.
        nodata: The value that marks nodata, in all the bands at once.
        more_nodata: Further values that mark it.
        scales: The scale and offset of each stored band, if any has one.
        palette: The red, green and blue of each index.
        stamps: The files that it reads, as they were when its header was read.
        is_remote: Whether any of those is on a server.
        nodata_in_mask: Whether the tag is no single float, so that only GDAL's mask can apply it.
        use_masks: Whether mask bands and alpha apply.
        alpha_may_be_data: Whether the alpha band is only GDAL's default for a fourth 8-bit band.
        block: The rows and columns that are stored, and so decoded, together.
        sequential: Whether it can only be read from the top.
        colour_interpretation: What its bands hold: 'rgb', 'palette', or 'grey'.
        transparent_colour: Whether its nodata is a colour that was saved as transparent.
        burnt: Whether it is drawn from polygons, so that its nodata is no tag of a file.
        is_drawn: Whether it is a `DrawnRaster`, whose shapes may overlap and may be objects.
        overlaps: Whether it is of zones that overlap, so that a pixel may have several values.
        is_ranked: Whether it is read as the arg-max of its bands, their highest and their lowest.
        channel_axis_is: 'stated' if the file calls its bands channels, and 'assumed' if they are an
            axis of an array, which may as well be one of slices.
        has_mixed_bands: Whether its bands run through several axes, such as time and class.
        in_memory: Whether its pixels are in this process, and not worth sending to a cluster.
        dask_array: The array whose chunks are computed as they are read, if it is one.
        space: For a volume, the three rows of the matrix that places its voxels in space.
        stack: For a slice, the depth and the spacing of the volume that its file says it is in.
        segments: Its classes, if they go by their names and not by its values.
        has_sets: Whether its values stand for the `sets` of its reader.
        blank: If so, the classes of a pixel that no mask marks.
        is_rounded: Whether a volume's values are rounded if all are nearly whole.
    """

    name: str
    grid: Grid
    dtype: np.dtype[Any]
    format: str = ""
    bands: tuple[int, ...] = (1,)
    alpha: int | None = None
    nodata: float | None = None
    more_nodata: tuple[float, ...] = ()
    scales: tuple[tuple[float, float], ...] = ()
    palette: bytes = b""
    stamps: tuple[Stamp, ...] = ()
    is_remote: bool = False
    nodata_in_mask: bool = False
    use_masks: bool = True
    has_mask_band: bool = False
    alpha_may_be_data: bool = False
    block: tuple[int, int] = (1, 1)
    sequential: bool = False
    colour_interpretation: str = "grey"
    transparent_colour: bool = False
    lossy: bool = False
    burnt: bool = False
    is_drawn: bool = False
    overlaps: bool = False
    is_ranked: bool = False
    channel_axis_is: ChannelAxis = None
    has_mixed_bands: bool = False
    in_memory: bool = False
    dask_array: Any = None
    space: tuple[float, ...] | None = None
    stack: Grid | None = None
    segments: tuple[Segment, ...] = ()
    has_sets: bool = False
    blank: frozenset[int] = frozenset([0])
    is_rounded: bool = True

    @property
    def colours(self) -> NDArray[np.uint8]:
        """The palette, with a row for each index."""
        return np.frombuffer(self.palette, np.uint8).reshape(-1, 3)

    @abstractmethod
    def open(self) -> Reader: ...

    def read_once(self, window: Window | None = None) -> Pixels:
        """Open it for one window, by default for all its pixels."""
        with closing(self.open()) as reader:
            return reader.read(window or Window(0, 0, *self.grid.shape))

    def read_with(self, others: Sequence[Self]) -> Pixels:
        """All its pixels, and below them those of other rasters of its shape, type and bands."""
        return joined_below([raster.read_once() for raster in (self, *others)])

    def remote_ranges(self, window: Window) -> Iterable[ByteRange]:
        """The bytes on a server that reading this window will need, as far as those are known."""
        return ()

    def like(self, **changes: Any) -> Self:
        """A changed copy, with any cached values. It is several times as quick as `replace`."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    def header(self) -> dict[str, Any]:
        """What every raster has, from which to make one of another kind that stands for this."""
        return {name: getattr(self, name) for name in Raster.__dataclass_fields__}

    def only(self, band: int) -> Raster:
        """The same source, reading one band."""
        return replace(self, bands=(band,), alpha=None if band == self.alpha else self.alpha)

    def slices(self) -> list[Raster]:
        """Each stored band as an image of its own."""
        plain = self.like(
            alpha=None, alpha_may_be_data=False, colour_interpretation="grey", channel_axis_is=None
        )
        stored = filter(None, (*self.bands, self.alpha))
        return [plain.like(name=f"{self.name} (slice {n})", bands=(n,)) for n in stored]

    def band_labels(self) -> dict[int, str]:
        """What the source calls any of its bands, such as their dates."""
        return {}

    @property
    def stored_with(self) -> Hashable | None:
        """What single bands share if they are stored together, so that one read serves them all."""
        return None

    def legend(self, notes: list[Note]) -> Legend:
        """The class names and colours that come with the source."""
        return Legend()


def joined_below(parts: Sequence[Pixels]) -> Pixels:
    """Windows of one width, one below the other."""
    bands, *masks = zip(*parts, strict=True)

    def joined(own: Sequence[Mask | None]) -> Mask | None:
        if all(mask is None for mask in own):
            return None
        sizes = zip(own, (part.shape[1:] for part in bands), strict=True)
        return np.concatenate([np.zeros(size, bool) if m is None else m for m, size in sizes])

    return Pixels(np.concatenate(bands, axis=1), *map(joined, masks))


@cache
def readable_type(stored: np.dtype[Any]) -> np.dtype[Any]:
    """The type that an array's values are read as. The kernels take neither bools nor halves."""
    wider = {"bool": "uint8", "float16": "float32"}
    return np.dtype(wider.get(stored.name, stored.name))


def is_nodata(values: NDArray[Any], nodata: float | None) -> Mask:
    """Where values equal the nodata value, or are NaN."""
    if values.dtype.kind != "f":
        if nodata is None or not float(nodata).is_integer():
            return np.zeros(values.shape, bool)
        return np.asarray(values == int(nodata))
    missing: Mask = np.isnan(values)
    if nodata is None:
        return missing
    if 3e38 < abs(nodata) < 3.5e38:  # float32's extreme, which tags spell to few digits
        return missing | (values < -3e38 if nodata < 0 else values > 3e38)
    with np.errstate(over="ignore"):
        return np.asarray(missing | (values == values.dtype.type(nodata)))


def either(*masks: Mask | None) -> Mask | None:
    """The union of the masks, or None if it is empty."""
    present = [mask for mask in masks if mask is not None and mask.any()]
    return np.asarray(reduce(np.logical_or, present)) if present else None


def missing_in(bands: NDArray[Any], nodata: float | None) -> Mask | None:
    """Where any band is NaN, or every band has the nodata value."""
    tagged = None if nodata is None else np.asarray(is_nodata(bands, nodata).all(axis=0))
    has_nan = bands.dtype.kind == "f" and np.isnan(bands.min())
    return either(tagged, np.isnan(bands).any(axis=0) if has_nan else None)


def nodata_in(bands: NDArray[Any], raster: Raster) -> Mask | None:
    """Where the bands have NaN, or any of the raster's nodata values."""
    return either(*(missing_in(bands, tag) for tag in (raster.nodata, *raster.more_nodata)))
