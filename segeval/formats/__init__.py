"""Reading files: one file in, one plain object out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, NamedTuple, cast

from segeval.errors import FileError, InputError
from segeval.formats.base import Raster
from segeval.formats.features import Features
from segeval.formats.suffixes import listing_folders
from segeval.paths import bare_name, is_path, is_remote, without_query, without_suffix
from segeval.saved_run import is_saved_run

_MANY_FILES = 8  # for fewer, listing a large folder would cost more than it saves


class Format(NamedTuple):
    """A kind of file. Its module's `describe(path)` reads the header, or declines with None."""

    module: str
    holds: Literal["rasters", "features"]
    suffixes: str


# The first to accept a file reads it. GDAL comes last, and is asked whatever the suffix.
FORMATS = (
    Format("features", "features", ".gpkg .shp .geojson .json .fgb .kml .kmz .zip"),
    Format("npy", "rasters", ".npy .npz"),
    Format("png", "rasters", ".png"),
    Format("volumes.nifti", "rasters", ".nii .nii.gz"),
    Format("volumes.nrrd", "rasters", ".nrrd .seg.nrrd .nhdr"),
    Format("volumes.metaimage", "rasters", ".mha .mhd"),
    Format("gdal.header", "rasters", ".jpg .jpeg .bmp .gif .webp .pgm .ppm .pnm"),
    Format(
        "gdal.header", "rasters", ".tif .tiff .gtiff .vrt .img .jp2 .asc .nc .rst .bil .bsq .bip"
    ),
)


def raster_suffixes() -> tuple[str, ...]:
    return tuple(" ".join(f.suffixes for f in FORMATS if f.holds == "rasters").split())


@contextmanager
def opening_together(paths: Sequence[str]) -> Iterator[None]:
    """While these files are opened. They share what they can, and servers are asked at once."""
    with ExitStack() as contexts:
        if urls := [path for path in paths if is_remote(path) and _goes_to_gdal(path)]:
            from segeval.formats.gdal.remote import asking_ahead

            contexts.enter_context(asking_ahead(urls))
        if len(paths) >= _MANY_FILES:
            contexts.enter_context(listing_folders())
            if any(".tif" in path.lower() for path in paths):
                from segeval.formats.gdal.alike import sharing_headers

                contexts.enter_context(sharing_headers())
        yield


def _goes_to_gdal(url: str) -> bool:
    suffixes = (own.suffixes for own in FORMATS if own.module in ("gdal.header", "png"))
    return without_query(url).lower().endswith(tuple(" ".join(suffixes).split()))


def open_rasters(path: str) -> list[Raster]:
    """Read the header of each image in a file."""
    try:
        return list(_describe(path, "rasters") or _module(FORMATS[-1]).describe(path))
    except (FileError, InputError):
        if is_saved_run(path):
            raise InputError(
                f"{path} is a saved run, and not a raster. Give it without --reference. To compare "
                "it with another map, save that map's run too with --save, and give both runs."
            ) from None
        raise


def open_features(source: object, *, may_be_empty: bool = False) -> Features | None:
    """Read a vector file, or return None if the source is something else."""
    is_file = is_path(source) and not hasattr(source, "files")  # as one that was read already has
    found: Features | None = (
        _describe(os.fspath(cast(str, source)), "features") if is_file else None
    )
    if found and not (may_be_empty or len(found.geometries)):
        raise InputError(
            f"{found.name} has no features. Check that it is the right file or layer, and that the "
            "export was not filtered down to nothing."
        )
    return found


def _describe(path: str, holds: str) -> Any:
    file = bare_name(path)
    for format in _candidates(file[len(without_suffix(file)) :], holds):
        if found := _module(format).describe(path):
            return found
    return None


@lru_cache(maxsize=64)
def _candidates(suffix: str, holds: str) -> list[Format]:
    return [each for each in FORMATS if each.holds == holds and suffix in each.suffixes.split()]


@cache
def _module(format: Format) -> ModuleType:
    return import_module(f"{__name__}.{format.module}")
