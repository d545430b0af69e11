"""The few C functions of GDAL that rasterio does not expose."""

import ctypes
import sys
from contextlib import suppress
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import rasterio.crs

from segeval.errors import FileError

_FUNCTIONS: dict[str, list[Any]] = {  # the result, then the arguments
    "VSIFOpenExL": [c_void_p, c_char_p, c_char_p, c_int],
    "VSIFSeekL": [c_int, c_void_p, c_uint64, c_int],
    "VSIFTellL": [c_uint64, c_void_p],
    "VSIFReadL": [c_size_t, c_void_p, c_size_t, c_size_t, c_void_p],
    "VSIFCloseL": [c_int, c_void_p],
    "CPLErrorReset": [None],
    "CPLGetLastErrorMsg": [c_char_p],
    "VSIErrorReset": [None],
    "VSIGetLastErrorMsg": [c_char_p],
    "VSIGetFileMetadata": [POINTER(c_char_p), c_char_p, c_char_p, c_void_p],
    "CSLFetchNameValue": [c_char_p, POINTER(c_char_p), c_char_p],
    "CSLDestroy": [None, POINTER(c_char_p)],
    "VSICurlClearCache": [None],
}


def gdal() -> Any:
    """The library, for work that cannot be done without it."""
    if (library := find_gdal()) is None:
        raise FileError(
            "A URL or a /vsi path needs GDAL's own library, which was not found as "
            f"{' or '.join(_names())}. Use a local file, or install rasterio from PyPI."
        )
    return library


@cache
def find_gdal() -> Any:
    """The GDAL that rasterio has loaded, or None if it goes by a name that is not known here."""
    for name in _names():
        with suppress(OSError, AttributeError):
            library = ctypes.CDLL(name)
            for function_name, (result, *arguments) in _FUNCTIONS.items():
                function = getattr(library, function_name)
                function.restype, function.argtypes = result, arguments
            return library
    return None


def _names() -> list[str]:
    module = rasterio.crs.__file__
    if sys.platform != "win32":
        return [module]  # an extension module leads to the GDAL that it is linked with
    in_wheel = Path(module).parents[1].glob("rasterio.libs/gdal*.dll")
    major, minor, *_ = rasterio.__gdal_version__.split(".")
    return [*map(str, in_wheel), f"gdal{major}{minor:0>2}.dll", "gdal.dll"]  # OSGeo4W, conda
