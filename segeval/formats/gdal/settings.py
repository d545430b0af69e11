"""The GDAL settings under which rasters are read, in every thread and on every worker."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rasterio
import rasterio.env
from rasterio.errors import NotGeoreferencedWarning

from segeval.errors import ignoring

GdalSettings = dict[str, Any]

_DEFAULTS: GdalSettings = {
    # Each block is used once or twice, so a larger cache would only cost memory.
    "GDAL_CACHEMAX": 16 * 2**20,
    # Listing a folder at every open is quadratic in its files. Side-cars are still looked for.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    # Otherwise a truncated JPEG is filled with grey.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    # Otherwise a truncated raw raster is filled with zeros.
    "GDAL_ONE_BIG_READ": "NO",
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "0.1",
    "GDAL_HTTP_CONNECTTIMEOUT": "10",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_LOW_SPEED_TIME": "20",
}
_CLOUD = ("AWS_NO_SIGN_REQUEST", "AWS_REGION", "AWS_REQUEST_PAYER", "AWS_S3_ENDPOINT")
_PASSED_ON = ("GDAL_", "CPL_", "VSI_", "GTIFF_", *_CLOUD)
# Paths of this installation, and keys that rasterio only takes from a session.
_LOCAL_PATHS = ("GDAL_DATA", "GDAL_DRIVER_PATH", "GDAL_CURL_CA_BUNDLE")
_NOT_PASSED_ON = (*_LOCAL_PATHS, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


def current_settings() -> GdalSettings:
    """The defaults, under whatever the user has set in the environment or in `rasterio.Env`."""
    chosen: GdalSettings = {k: v for k, v in os.environ.items() if k.startswith(_PASSED_ON)}
    if rasterio.env.hasenv():
        chosen |= rasterio.env.getenv()
    if "GDAL_CACHEMAX" in chosen:  # in bytes, however it was spelt
        chosen["GDAL_CACHEMAX"] = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
    return _DEFAULTS | {key: value for key, value in chosen.items() if key not in _NOT_PASSED_ON}


@contextmanager
def gdal_settings(settings: GdalSettings | None = None) -> Iterator[None]:
    """Apply these settings, by default the current ones, around a job or one of its tasks."""
    rest = dict(settings or current_settings())
    with (
        _BLOCK_CACHE.limited(rest.pop("GDAL_CACHEMAX")),
        ignoring(NotGeoreferencedWarning),
        rasterio.Env(**rest),
    ):
        yield


class _BlockCache:
    """GDAL has one cache for all threads. The last to finish gives the host its size back."""

    def __init__(self) -> None:
        self._lock, self._users, self._hosts_size = threading.Lock(), 0, 0

    @contextmanager
    def limited(self, size: int) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._hosts_size = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
                rasterio.env.set_gdal_config("GDAL_CACHEMAX", size)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    rasterio.env.set_gdal_config("GDAL_CACHEMAX", self._hosts_size)


_BLOCK_CACHE = _BlockCache()
