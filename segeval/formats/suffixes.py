"""What suffixes tell without opening a file: its kind, and whether side-cars may lie beside it.

Listing a folder once is quicker than asking after each side-car of each of its files.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from segeval.paths import StrPath

_KINDS = {
    ".npy .npz": ("a NumPy file", ""),
    ".pt .pth .pkl": ("a pickle", "Load it in Python, and pass the array to segeval.count."),
    ".zip .tar .tgz .7z": ("an archive", "Unpack it first."),
    ".csv .tsv .txt": (
        "a table",
        "Points go to segeval estimate, and a matrix to segeval matrix. A table of runs needs a "
        "column such as EncodedPixels.",
    ),
    ".xlsx .xls .ods": ("a workbook", ""),
    ".gpkg .shp .geojson .fgb .kml .kmz": ("a vector file", ""),
    ".tif .tiff .png .jpg .jpeg .jp2 .img .vrt .nc": ("a raster", ""),
}

_SUFFIXES_IN: ContextVar[Callable[[str], Mapping[str, Set[str]] | None] | None] = ContextVar(
    "suffixes_in", default=None
)


def explain_not_a(path: StrPath, wanted: str) -> str | None:
    """Say what the file is by its suffix, if that is something else than what is wanted."""
    suffix = os.path.splitext(path)[1].lower()
    for suffixes, (kind, advice) in _KINDS.items():
        if suffix in suffixes.split() and kind != f"a {wanted}":
            return f"it is {kind}, and not a {wanted}. {advice}".strip()
    return None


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
    if (by_start := suffixes_in(path[:start]) if suffixes_in else None) is None:
        return True
    return not suffixes.isdisjoint(by_start.get(path[start:].lower().partition(".")[0], ()))


def _list_suffixes(folder: str) -> Mapping[str, Set[str]] | None:
    """By what comes before a name's first dot. All are in lower case."""
    found: dict[str, set[str]] = {}
    try:
        for name in map(str.lower, os.listdir(folder)):
            found.setdefault(name.partition(".")[0], set()).add(name[name.rfind(".") :])
    except OSError:
        return None
    return found
