"""A library call leaves its process as it found it. Only the command sets the process up."""

import json
import os
import sys

import pytest

from tests.helpers import SCENE, python

pytestmark = pytest.mark.usefixtures("here")

# What other libraries do when they are imported or first used is theirs, so that comes first.
WATCHED = """
import atexit, gc, json, logging, os, signal, sys, threading, warnings
from concurrent.futures import ThreadPoolExecutor
import dask.system, dask.threaded, h5netcdf, matplotlib.figure, numba, numpy, rasterio, xarray
import scipy.special, scipy.stats
numba.njit(lambda: 0)()
with rasterio.Env():
    pass

def state():
    return {
        "signals": [str(signal.getsignal(number)) for number in signal.valid_signals()],
        "warnings": [*map(str, warnings.filters), str(warnings.showwarning)],
        "collector": [gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()],
        "threads": [thread.name for thread in threading.enumerate()],
        "logging": [logging.root.level, *map(str, logging.root.handlers)],
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "streams": [sys.stdout.encoding, sys.stdout.errors],
        "numpy": [numpy.geterr(), str(numpy.get_printoptions())],
        # A box plot has matplotlib pick its own default backend, if none is chosen yet.
        "matplotlib": {k: str(v) for k, v in dict.items(matplotlib.rcParams) if k != "backend"},
        "gdal": [
            rasterio.env.get_gdal_config(name)
            for name in ("GDAL_CACHEMAX", "GDAL_DISABLE_READDIR_ON_OPEN", "GDAL_HTTP_MAX_RETRY")
        ],
    }

def hear(event, arguments):
    if event == "ctypes.dlsym":
        caller = sys._getframe(1)
        while caller.f_globals["__name__"] == "ctypes":
            caller = caller.f_back
        if caller.f_globals["__name__"].startswith("segeval"):
            c_functions.add(arguments[1])

def set_handler(number, handler, original=signal.signal):
    handled.add(signal.Signals(number).name)
    return original(number, handler)

def tell():
    after = state()
    changed = [name for name in before if before[name] != after[name]]
    print(json.dumps([changed, sorted(handled), sorted(c_functions)]))

before, handled, c_functions = state(), set(), set()
signal.signal = set_handler
sys.addaudithook(hear)
atexit.register(tell)
reference, predicted = sys.argv[1:]
"""

LIBRARY = """
import segeval
from segeval.scan.tasks import tuned

def count(_=None):
    with tuned(window_shape=(256, 256), least_task_pixels=1):
        return segeval.count(reference=reference, predicted=predicted, workers=2)

with ThreadPoolExecutor(3) as hosts_threads:
    list(hosts_threads.map(count, range(6)))
counts = count()
segeval.save(counts, "run.nc")
segeval.report(counts, "report.html")
"""

COMMAND = """
from segeval.cli import run
signal.signal(signal.SIGHUP, signal.SIG_IGN)
handled.clear()
sys.argv[1:] = "evaluate", predicted, "--reference", reference
run()
"""


def effects(program):
    """What differs at the end, the signals that were handled, and the C functions called."""
    printed = python(WATCHED + program, SCENE / "reference.tif", SCENE / "smooth.tif")
    return json.loads(printed.splitlines()[-1])


def test_library_calls_on_local_files_change_nothing_and_call_no_c_function():
    assert effects(LIBRARY) == [[], [], []]
    assert sorted(os.listdir()) == ["report.html", "run.nc"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")
def test_the_command_sets_its_process_up_and_ends_as_any_program_does():
    changed, handled, c_functions = effects(COMMAND)
    assert "collector" in changed
    assert (handled, c_functions) == (["SIGTERM"], ["mallopt"])
