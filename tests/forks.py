"""The command in a process of its own, forked from one that has already imported everything.

This is for tests that set limits on the process, or that serve it files, since GDAL may hold the
GIL while it waits for a server. Tests of start-up need `helpers.command`.
"""

import multiprocessing.forkserver
import os
import pkgutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from subprocess import CompletedProcess

import pytest

import segeval
from segeval.cli import run


@cache
def warm_context():
    """A `multiprocessing` context whose processes start with the package imported."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    modules = {module.name for module in pkgutil.walk_packages(segeval.__path__, "segeval.")}
    modules -= {"segeval.__main__", "segeval.torch"}
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "distributed", "h5netcdf", *sorted(modules)])
    multiprocessing.forkserver.ensure_running()
    return context


class Clock:
    """A clock that moves on at once when the command sleeps."""

    def __init__(self):
        self._skipped = warm_context().Value("d", 0)

    def sleep(self, seconds):
        with self._skipped.get_lock():
            self._skipped.value += seconds

    def now(self):
        return time.monotonic() + self._skipped.value


def _run(arguments, environment, streams, limits, clock):
    import resource

    os.environ.clear()
    os.environ.update(environment)
    for number, stream in enumerate(streams, 1):
        os.dup2(stream.fileno(), number)
    sys.stdout, sys.stderr = (os.fdopen(number, "w", closefd=False) for number in (1, 2))
    for name, most in limits.items():
        resource.setrlimit(getattr(resource, name), (most, most))
    if clock:
        time.sleep = clock.sleep
        os.environ["GDAL_HTTP_RETRY_DELAY"] = "0.001"  # GDAL's own pauses can only be shortened
    sys.argv = ["segeval", *arguments]
    run()


def _read(pipe):
    with pipe, open(pipe.fileno(), encoding="utf-8", closefd=False) as stream:
        return stream.read()


def forked_command(*arguments, limits=None, clock=None):
    """Run the command, perhaps under `limits` such as `{"RLIMIT_FSIZE": 100}`."""
    pytest.importorskip("resource")
    arguments = list(map(str, arguments))
    ours, theirs = zip(*(warm_context().Pipe(duplex=False) for _ in range(2)), strict=True)
    process = warm_context().Process(
        target=_run, args=(arguments, dict(os.environ), theirs, limits or {}, clock)
    )
    process.start()
    for pipe in theirs:
        pipe.close()
    with ThreadPoolExecutor() as pool:
        printed = pool.map(_read, ours)
        try:
            process.join(timeout=90)
            assert process.exitcode is not None, "The command hangs"
        finally:
            process.kill()
    result = CompletedProcess(arguments, process.exitcode, *printed)
    assert "Traceback" not in result.stderr, result.stderr
    return result
