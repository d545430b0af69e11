"""NumPy, Dask and xarray arrays, and PyTorch tensors.

As little as possible of a tensor is copied from an accelerator.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats.base import Pixels, Raster, Reader, is_nodata, readable_type
from segeval.formats.channels import holds_labels, rule_out_labels
from segeval.formats.gdal.stamps import stamp
from segeval.formats.legends.sidecars import flag_names
from segeval.geo.crs import parse_crs
from segeval.geo.grid import Grid, Transform, Window
from segeval.model.legend import Legend
from segeval.notes import Note
from segeval.text import distinct, listing

_Y_NAMES = ("y", "lat", "latitude", "northing", "row", "rows", "height")
_X_NAMES = ("x", "lon", "longitude", "easting", "col", "column", "columns", "width")
# Who computes a Dask array's chunks. By default the task that reads them, being one of many.
CHUNK_SCHEDULER: ContextVar[object] = ContextVar("chunk_scheduler", default="synchronous")

RANKED_BANDS = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class ArrayRaster(Raster, Reader):
    """An array, with or without an axis of bands before its rows. Slices of it stay lazy.

    Attributes:
        image: Its position along the first axis, if the array is a batch.
    """

    data: Any
    image: int | None = None
    class_names: Mapping[int, str] = field(default_factory=dict)

    def legend(self, notes: list[Note]) -> Legend:
        return Legend(self.class_names)

    def open(self) -> Reader:
        return self

    def read(self, window: Window) -> Pixels:
        images = () if self.image is None else (slice(self.image, self.image + 1),)
        return self._read(self.data[(*images, ..., *window.slices)], 1)

    def read_with(self, others: Sequence[Self]) -> Pixels:
        if self.image is None or any(
            other.data is not self.data or other.image != number
            for number, other in enumerate(others, self.image + 1)
        ):
            return super().read_with(others)
        return self._read(self.data[self.image : self.image + 1 + len(others)], 1 + len(others))

    def _read(self, block: Any, images: int) -> Pixels:
        """The pixels of some images, one below the other."""
        height, width = block.shape[-2:]
        has_bands = block.ndim == (3 if self.image is None else 4)
        if has_bands and len(self.bands) < block.shape[-3]:
            block = block[..., self.bands[0] - 1, :, :]
        if self.dask_array is not None:
            block = block.compute(scheduler=CHUNK_SCHEDULER.get())
        masked: Any = None
        if isinstance(block, np.ma.MaskedArray) and self.use_masks:
            masked = np.ma.getmaskarray(block).reshape(images, -1, height, width).any(axis=1)
            masked = masked.reshape(-1, width)
        bands = np.asarray(block, self.dtype).reshape(images, -1, height, width).swapaxes(0, 1)
        return Pixels(bands.reshape(len(bands), -1, width), masked)


def is_labelled(source: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(source, xarray.DataArray)


def as_array(source: Any, name: str) -> Any:
    """Make something with a shape, a NumPy dtype and slicing, without loading it."""
    if is_tensor(source):
        source = to_numpy(source)
    if hasattr(source, "GetSpacing") or hasattr(source, "dataobj"):  # SimpleITK's, or nibabel's
        raise InputError(
            f"{name} is an image object of SimpleITK or nibabel. Pass its file, or its array with "
            "spacing=."
        )
    if hasattr(source, "data_vars"):
        raise InputError(f"{name} is a Dataset. Pass one of its variables: {listing(source)}.")
    lazy = isinstance(getattr(source, "dtype", None), np.dtype) and hasattr(source, "chunks")
    try:
        source = _with_masks(source, name) if isinstance(source, list | tuple) else source
        source = source if lazy or isinstance(source, np.ma.MaskedArray) else np.asarray(source)
    except ValueError as error:
        raise InputError(
            f"{name} is ragged: its images differ in size. Call segeval.count for each size, and "
            "add the results with +."
        ) from error
    if source.dtype.kind not in "biuf" or not source.ndim:
        raise InputError(f"{name} must be a path or an array of numbers, not of {source.dtype}.")
    if not source.size:
        raise InputError(f"{name} is empty: its shape is {source.shape}. Pass at least one pixel.")
    return source


def slices_in_rows(
    source: Any, name: str, channel_axis: int | None, like: object
) -> tuple[Any, int]:
    """Volumes as images whose slices lie one below the other, and the number of those."""
    if is_labelled(source):
        order = like.dims if is_labelled(like) and set(like.dims) == set(source.dims) else ()  # type: ignore[attr-defined]
        source = source.transpose(*order or source.dims).data
    if not 3 <= source.ndim <= 5 or (channel_axis is not None and source.ndim == 3):
        raise InputError(
            f"{name} has the shape {tuple(source.shape)}. With three spacings, labels are "
            "(Z, Y, X) or (B, Z, Y, X), and scores have an axis of classes before Z."
        )
    if channel_axis:
        moved = source.movedim if is_tensor(source) else partial(np.moveaxis, source)
        source = moved(channel_axis % 4 - 4, -4)
    *before, depth, height, width = source.shape
    return source.reshape((*before, depth * height, width)), depth


def describe_array(
    source: Any,
    name: str,
    role: str,
    *,
    banded: bool,
    like: object = None,
    channel_axis: int | None = None,
) -> tuple[list[str | None], list[ArrayRaster], bool]:
    """Split an array into images: their names, their rasters, and whether it is a batch.

    With `banded`, the axis before the rows holds bands, or else `channel_axis` of each image does.
    A DataArray is put in the order of `like`.
    """
    labels: list[str | None] = []
    transform, crs, facts = None, None, {}
    if channel_axis and source.ndim > 2:
        if not -3 <= channel_axis < 3:
            raise InputError(
                f"One image of {name} has three axes, and so no axis {channel_axis}. Give "
                "channel_axis as 0 if the classes come first, or -1 if they come last."
            )
        axes = list(range(source.ndim))
        axes.insert(source.ndim - 3, axes.pop(channel_axis % 3 - 3))
        order = [source.dims[axis] for axis in axes] if is_labelled(source) else axes
        source = source.transpose(*order)
    if is_labelled(source):
        banded = banded or "band" in source.dims
        source = in_raster_order(source)
        if is_labelled(like):
            source = _matched(source, in_raster_order(like), name)
        transform, crs, facts = transform_of(source), _crs(source), _facts(source)
        if source.ndim == (4 if banded else 3) and source.dims[0] in source.indexes:
            labels = [str(label) for label in source.indexes[source.dims[0]].astype(str)]
        source = source.variable if source.chunks is None else source.data
    if source.ndim == 4 and source.shape[1] == 1:
        banded = True
    if source.ndim == 1:
        source = source[None]
    batch_axes = 4 if banded else 3
    if source.ndim > batch_axes:
        advice = "For a batch of volumes, pass spacing=(Z, Y, X)."
        if source.ndim == 4 and not holds_labels(
            describe_array(source, name, role, banded=True)[1]
        ):
            advice = f"For a band of each class on axis 1, pass {role}_band='argmax'."
        raise InputError(
            f"{name} has the shape {source.shape}. Labels are (rows, columns) or (images, rows, "
            f"columns), and scores have an axis of classes before the rows. {advice}"
        )
    batch = source.ndim == batch_axes
    first = source[0] if batch else source
    lazy = hasattr(source, "__dask_graph__")
    raster = ArrayRaster(
        name=name,
        grid=Grid(first.shape[-2:], transform, crs if transform else None),
        dtype=readable_type(source.dtype),
        bands=tuple(range(1, first.shape[0] + 1)) if first.ndim == 3 else (1,),
        block=getattr(first, "chunksize", (1, first.shape[-1]))[-2:],
        in_memory=not lazy,
        dask_array=source if lazy else None,
        data=source,
        **facts,
    )
    rasters = [raster]
    if batch:
        rasters = [raster.like(name=f"{name} (image {n})", image=n) for n in range(source.shape[0])]
    return labels or [None] * len(rasters), rasters, batch


def in_raster_order(array: Any) -> Any:
    """Order the dimensions as images, bands, rows, columns, as far as their names tell."""

    def named(names: tuple[str, ...]) -> list[Any]:
        return [dim for dim in array.dims if str(dim).lower() in names][:1]

    if not (named(_Y_NAMES) and named(_X_NAMES)):
        return array
    return array.transpose(..., *named(("band",)), *named(_Y_NAMES), *named(_X_NAMES))


def _matched(array: Any, like: Any, name: str) -> Any:
    """The array with its labels in the order of the reference's, wherever they are the same."""
    if set(array.dims) == set(like.dims):
        array = array.transpose(*like.dims)
    gridded = transform_of(array) and transform_of(like)
    pairs = dict(zip(array.dims[::-1][:2], like.dims[::-1][:2], strict=False))
    if like.ndim > 2 and like.dims[0] != "band" and array.ndim > 2:
        pairs[array.dims[0]] = like.dims[0]
    for dim, their_dim in pairs.items():
        ours, theirs = array.indexes.get(dim), like.indexes.get(their_dim)
        if ours is None or theirs is None or ours.equals(theirs):
            continue
        if gridded and dim in array.dims[-2:]:  # alignment does the rest
            if (ours[-1] < ours[0]) != (theirs[-1] < theirs[0]):
                array = array.isel({dim: slice(None, None, -1)})
        elif len(ours) == len(theirs) and ours.is_unique and theirs.isin(ours).all():
            array = array.isel({dim: ours.get_indexer(theirs)})
        else:
            raise InputError(
                f"{name} and the reference differ in their '{dim}' coordinates, which form no "
                "even grid. Select the same ones in both, as with .sel() or .reindex_like()."
            )
    return array


def _grid_mapping(array: Any) -> dict[str, Any]:
    name = array.encoding.get("grid_mapping") or array.attrs.get("grid_mapping") or "spatial_ref"
    return dict(array.coords[name].attrs) if name in array.coords else {}


def transform_of(array: Any) -> Transform | None:
    """Work out the transform from the coordinates, since slicing outdates the stored one."""
    if array.ndim < 2:
        return None
    stored = None
    if text := _grid_mapping(array).get("GeoTransform"):
        c, a, b, f, d, e = map(float, text.split())
        stored = (a, b, c, d, e, f)
    if not all(dim in array.indexes for dim in array.dims[-2:]):
        return stored
    axes, stored_steps = [], (stored[4], stored[0]) if stored else (1, 1)
    for dim, lone_step in zip(array.dims[-2:], stored_steps, strict=True):
        values = array[dim].values
        if values.dtype.kind not in "iuf":
            return None
        centres = values.astype(np.float64)
        step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else lone_step
        even = centres[0] + step * np.arange(len(centres))
        slack = 0.01 * abs(step) + 2 * np.spacing(np.abs(values).max())
        if not step or not np.abs(centres - even).max() <= slack:
            return None
        axes.append((float(step), float(centres[0] - step / 2)))
    (down, top), (across, left) = axes
    return across, 0.0, left, 0.0, down, top


def _crs(array: Any) -> str | None:
    mapping = _grid_mapping(array)
    text = mapping.get("spatial_ref") or mapping.get("crs_wkt") or array.attrs.get("crs")
    return parse_crs(text) if text else None


def _facts(array: Any) -> dict[str, Any]:
    """What a DataArray's attributes say of its nodata, scale and classes, and of its file."""
    tags = (array.attrs.get(key) for key in ("_FillValue", "missing_value", "nodata", "nodatavals"))
    values = [v for tag in tags for v in np.ravel(tag).tolist() if isinstance(v, int | float)]
    nodata, *more = distinct(values) or [None]
    scale = float(array.attrs.get("scale_factor", 1)), float(array.attrs.get("add_offset", 0))
    source = str(array.encoding.get("source"))
    return {
        "nodata": nodata,
        "more_nodata": tuple(more),
        "scales": (scale,) * max(array.shape[:-2], default=1) if scale != (1, 0) else (),
        "class_names": flag_names(array.attrs),
        "stamps": (stamp(source),) if os.path.isfile(source) else (),
    }


def _with_masks(item: Any, name: str) -> Any:
    """An item of a list as an array that is masked wherever it has nodata."""
    if isinstance(item, list | tuple) and item and not np.isscalar(item[0]):
        items = [_with_masks(inner, name) for inner in item]
        return np.ma.stack(items) if any(map(np.ma.isMaskedArray, items)) else np.asarray(items)
    if is_labelled(item):
        facts, values = _facts(item), item.values
        masks = (is_nodata(values, tag) for tag in (facts["nodata"], *facts["more_nodata"]))
        return np.ma.masked_array(values, reduce(np.logical_or, masks))
    array = as_array(item, name) if is_tensor(item) else item
    return np.asanyarray(array.compute() if hasattr(array, "__dask_graph__") else array)


def is_tensor(source: object) -> bool:
    return hasattr(source, "detach")


def to_numpy(tensor: Any) -> Column:
    tensor = tensor.detach().cpu()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    array: Column = (tensor.float() if is_narrow else tensor).numpy()
    return array


def ranked(source: Any, channel_axis: int | None) -> tuple[Column, int] | None:
    """A tensor's arg-max, highest and lowest score in place of its classes, and their number.

    The two scores show all that the rest could: a NaN, or every band at the nodata value. It is
    None for anything but a tensor of more scores than that. Whole numbers may be labels, and
    are left to be looked at.
    """
    axis, torch = (channel_axis or 0) % 3 - 3, sys.modules.get("torch")
    if not (torch and torch.is_tensor(source) and source.is_floating_point() and source.ndim >= 3):
        return None
    if (classes := source.shape[axis]) <= RANKED_BANDS or not source.numel():
        return None
    scores = source.detach()
    (highest, position), lowest = scores.max(axis), scores.amin(axis)
    dtype = torch.promote_types(scores.dtype, torch.float32)
    ranks = to_numpy(torch.stack([each.to(dtype) for each in (position, highest, lowest)], axis))
    return (ranks, classes) if rule_out_labels(ranks) else None
