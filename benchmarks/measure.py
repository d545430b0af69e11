"""One run of a command or a function: its time, its memory and its answer."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import click

HERE = Path(__file__).resolve().parent


class Run(NamedTuple):
    seconds: float
    peak: int | None
    answer: dict | None


def run_command(command, parse=None, environment=None, output="stdout"):
    """Run in a new empty folder, and `parse` the text of the file `output` there."""
    command = list(map(str, command))
    search_path = os.pathsep.join(filter(None, [str(HERE.parent), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "stdout").open("w") as stdout:
            process = subprocess.run(
                [sys.executable, "-I", "-S", HERE / "launcher.py", "usage", *command],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": search_path} | (environment or {}),
                stdout=stdout,
                stderr=subprocess.PIPE,
                text=True,
            )
        if process.returncode:
            said = process.stderr or (folder / "stdout").read_text()
            raise click.ClickException(f"{' '.join(command)} failed:\n{said[-2000:]}")
        seconds, peak = (folder / "usage").read_text().split()
        return Run(float(seconds), int(peak), parse and parse((folder / output).read_text()))


def run_function(function, parse=None, *, times=1, traced=False):
    """The mean of `times` calls. Tracing slows Python, so memory is taken from one more call."""
    start = time.perf_counter()
    for _ in range(times):
        result = function()
    seconds = (time.perf_counter() - start) / times
    return Run(seconds, _allocated_by(function) if traced else None, parse and parse(result))


def _allocated_by(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
