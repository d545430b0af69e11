"""Servers on 127.0.0.1: of one raster, and of a folder."""

import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.server import Server, files_in, running


def _one_raster(request):
    server, name = request.server, request.path.partition("?")[0]
    if name.endswith(server.side_car_suffix):
        return server.side_car
    return server.body if name.endswith(".tif") else b""


@contextmanager
def serving(path, fault=None):
    """Serve one file by ranges. `fault` gives the status to fail a request with, if any."""
    with running(Server(_one_raster, fault=fault)) as server:
        server.body, server.side_car = Path(path).read_bytes(), b""
        server.side_car_suffix = ".aux.xml"
        yield f"{server.url}/{time.monotonic_ns()}.tif", server


def serving_folder(folder=".", fault=None, delay=0.0):
    return running(Server(files_in(Path(folder).absolute()), delay, fault))
