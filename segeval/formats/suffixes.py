"""What suffixes tell without opening a file: its kind, and whether side-cars may lie beside it.

Listing a folder once is quicker than asking after each side-car of each of its files.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache

from segeval.paths import StrPath

TEXT_TABLES = (".csv", ".tsv", ".txt")
_OF_RASTERS = ".tif .tiff .png .jpg .jpeg .bmp .gif .webp .jp2 .img .vrt .nc"
_OTHER_VERBS = (
    "For sample points use segeval estimate, and for a confusion matrix use segeval matrix. A "
    "table of run-length masks needs a column such as EncodedPixels."
)
# Each kind of file, and what to do with it where a raster is wanted.
_KINDS = {
    ".npy .npz": ("a NumPy file", ""),
    ".pt .pth .pkl": ("a pickle", "Load it in Python, and pass the array to segeval.count."),
    ".mat": ("a MATLAB file", "Save its array as a TIFF or a PNG."),
    ".zip .tar .tgz .gz .7z .rar": ("an archive", "Unpack it first."),
    " ".join(TEXT_TABLES): ("a table", _OTHER_VERBS),
    ".xlsx .xls .ods": ("a workbook", _OTHER_VERBS),
    ".gpkg .shp .geojson .fgb .kml .kmz": ("a vector file", "Rasterise it first."),
    ".shx .prj .cpg": ("a part of a Shapefile", "Give the .shp file."),
    ".xml .qml .tfw": ("a description of other files", "Give the raster or the masks themselves."),
    ".qgz .qgs .aprx .mxd .lyrx": ("a GIS project", "Give the file of the layer that you mean."),
    ".pdf .doc .docx .pptx": ("a document", "Give the file of the map or the mask itself."),
    _OF_RASTERS: ("a raster", ""),
}

_SUFFIXES_IN: ContextVar[Callable[[str], Mapping[str, Set[str]] | None] | None] = ContextVar(
    "suffixes_in", default=None
)


def explain_not_a(path: StrPath, wanted: str) -> str | None:
    """Say what the file is by its suffix, if that is something else than what is wanted."""
    suffix = os.path.splitext(path)[1].lower()
    for suffixes, (kind, advice) in _KINDS.items():
        if suffix in suffixes.split() and kind != f"a {wanted}":
            advice = (
                advice
                if wanted == "raster"
                else (
                    f"Check that two files were not swapped, or save the {wanted} as CSV or .xlsx."
                )
            )
            return f"it is {kind}, and not a {wanted}. {advice}".strip()
    return None


def why_not_a_raster(path: str) -> str:
    """Say what a local file is, which GDAL does not recognise."""
    if other_kind := explain_not_a(path, "raster"):
        return other_kind
    with suppress(OSError), open(path, "rb") as file:
        if not (start := file.read(256)):
            return "it is empty, so it may have been truncated."
        if start.isascii() and b"\0" not in start:
            return (
                "it is not a raster, but text, such as the error page of a download that failed. "
                "Open it in a text editor to see what it says."
            )
    if not path.lower().endswith(tuple(_OF_RASTERS.split())):
        return "it is not in a format of rasters that segeval reads. Save it as a GeoTIFF or a PNG."
    return "it is not a raster of the format that its name says, so it may be damaged."


@contextmanager
def listing_folders() -> Iterator[None]:
    """While many files of the same folders are opened."""
    token = _SUFFIXES_IN.set(cache(_list_suffixes))
    try:
        yield
    finally:
        _SUFFIXES_IN.reset(token)


def may_lie_beside(path: str, suffixes: Set[str]) -> bool:
    """False only if a listing shows that no name that starts alike has such a suffix."""
    suffixes_in, start = _SUFFIXES_IN.get(), path.rfind(os.sep) + 1
    if (by_suffix := suffixes_in(path[:start]) if suffixes_in else None) is None:
        return True
    if suffixes.isdisjoint(by_suffix):
        return False
    first = path[start:].lower().partition(".")[0]
    return any(first in by_suffix.get(suffix, ()) for suffix in suffixes)


def _list_suffixes(folder: str) -> Mapping[str, Set[str]] | None:
    """By suffix, what comes before the first dot of each name. All are in lower case."""
    found = defaultdict[str, set[str]](set)
    try:
        for name in map(str.lower, os.listdir(folder)):
            found[name[name.rfind(".") :]].add(name.partition(".")[0])
    except OSError:
        return None
    return found
