"""The other files that a dataset reads, such as the rasters behind a VRT."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import rasterio

from segeval.errors import require
from segeval.formats.gdal.access import pyogrio_name
from segeval.formats.gdal.retries import GDAL_ERRORS
from segeval.paths import is_remote
from segeval.text import distinct

_SELF_CONTAINED = (".tif", ".tiff", ".png")
_RAW_BAND = "VRTRawRasterBand"


class VrtSource(NamedTuple):
    """A dataset that a VRT reads, with the box that it reads and the box that this fills.

    A box is a left, top, width and height. There are none if the source is warped.
    """

    path: str
    taken: tuple[float, ...] | None
    filled: tuple[float, ...] | None


def vrt_sources(dataset: Any, bands: Collection[int] | None = None) -> list[VrtSource]:
    """What these bands, by default all, and the masks of a virtual dataset are made from."""
    root, found = _vrt_xml(dataset), []
    unread = [
        b for b in root.findall("VRTRasterBand") if bands and int(b.get("band", 1)) not in bands
    ]
    for element in (element for child in root if child not in unread for element in child.iter()):
        for name in (*element.findall("SourceFilename"), *element.findall("SourceDataset")):
            if element.get("subClass") != _RAW_BAND:
                boxes = _box(element, "SrcRect"), _box(element, "DstRect")
                found.append(VrtSource(_named(name, dataset), *boxes))
    return list(distinct(found))


def raw_files(dataset: Any) -> Iterator[tuple[str, int]]:
    """The files of bare pixels that a VRT reads, which are no datasets, and the bytes it needs."""
    for band in _vrt_xml(dataset).iterfind(f".//*[@subClass='{_RAW_BAND}']"):
        start, *steps = (int(band.findtext(f"{of}Offset", 0)) for of in ("Image", "Line", "Pixel"))
        last = start + int(np.maximum(steps, 0) @ np.subtract(dataset.shape, 1))
        bits = int(re.sub(r"\D", "", band.get("dataType", "")) or 8)
        yield from (
            (_named(name, dataset), last + bits // 8) for name in band.iter("SourceFilename")
        )


def _vrt_xml(dataset: Any) -> ElementTree.Element:
    return ElementTree.fromstring(dataset.tags(ns="xml:VRT").get("xml:VRT") or "<none/>")


def _named(name: ElementTree.Element, vrt: Any) -> str:
    path = name.text or ""
    return _beside(vrt.files[0], path) if name.get("relativeToVRT") == "1" else path


def files_of(dataset: Any, seen: Collection[str] = ()) -> list[str]:
    """Every file that an open dataset reads, as GDAL names them, and through any VRTs."""
    files = list(dataset.files)
    for path in distinct(source.path for source in vrt_sources(dataset)):
        if path not in seen:
            files += files_read(_as_it_was_meant(path, files[0]), {*seen, *files[:1], path})
    return list(distinct(files))


def files_read(path: str, seen: Collection[str] = ()) -> list[str]:
    """Every file that GDAL would read for this name, without asking any server."""
    # A mosaic may have thousands of plain rasters, so those are not opened.
    if is_remote(path) or (
        seen and path.lower().endswith(_SELF_CONTAINED) and os.path.isfile(path)
    ):
        return [path, *filter(os.path.isfile, (f"{path}.aux.xml", f"{path}.msk"))]
    with suppress(*GDAL_ERRORS), rasterio.open(path) as dataset:
        return [*files_of(dataset, seen), *_indexed_tiles(path, dataset)]
    return [path]


def _as_it_was_meant(path: str, vrt: str) -> str:
    """A name that is relative to where a VRT was used, which may be any folder above it."""
    meant = (os.path.join(folder, path) for folder in ("", *map(str, PurePath(vrt).parents)))
    return next(filter(os.path.exists, meant), path)


def _indexed_tiles(path: str, dataset: Any) -> list[str]:
    """The rasters that a GDAL tile index lists, which GDAL leaves out of its files."""
    if dataset.driver != "GTI":
        return []
    index = path.removeprefix("GTI:")
    if index.lower().endswith((".gti", ".xml")):
        index = _as_it_was_meant(ElementTree.parse(index).findtext("IndexDataset", ""), index)
    pyogrio = require("pyogrio", extra="vector", purpose=f"Listing the tiles of {path}")
    *_, fields = pyogrio.raw.read(pyogrio_name(index), read_geometry=False)
    names = (name for field in fields for name in field.tolist() if isinstance(name, str))
    return [index, *(_as_it_was_meant(name, index) for name in names)]


def on_disk(file: str) -> str | None:
    """The local file or folder that holds what GDAL names, which may be a member of an archive."""
    if is_remote(file):
        return None
    if not file.startswith("/vsi"):
        return os.path.abspath(file) if os.path.exists(file) else None
    inner = PurePath(re.sub(r"[{}]", "", re.sub(r"^(/vsi\w+/\{?)+|^/vsisubfile/[^,]*,", "", file)))
    return next((os.path.abspath(p) for p in (inner, *inner.parents) if os.path.isfile(p)), None)


def _beside(vrt: str, path: str) -> str:
    """Resolve a relative name, which may follow a driver's, as in NETCDF:"a.nc":band."""
    folder = os.path.dirname(os.path.realpath(vrt) if os.path.islink(vrt) else vrt)
    driver = "".join(re.findall(r'^[A-Z]\w+:(?:\d+:)?"?', path))
    return driver + os.path.join(folder, path.removeprefix(driver))


def _box(source: ElementTree.Element, tag: str) -> tuple[float, ...] | None:
    if (box := source.find(tag)) is None:
        return None
    return tuple(float(box.get(name, 0)) for name in ("xOff", "yOff", "xSize", "ySize"))
