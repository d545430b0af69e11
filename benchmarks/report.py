"""The speed table, and what it was measured on."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import rasterio

from benchmarks.markdown import table_head, table_row

HEAD = table_head(
    "Work", "Tool", "Time", "Peak memory", "Time ÷ segeval's", "Runs", "Answer", "segeval's target"
)
_LIBRARIES = ("segeval-raster", "numpy", "numba", "dask", "rasterio")


def preamble(threads, peer_versions):
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    versions = {"Python": platform.python_version(), "GDAL": rasterio.__gdal_version__}
    versions |= {name: version(name) for name in _LIBRARIES} | peer_versions
    listed = ", ".join(f"{name} {number}" for name, number in versions.items())
    return f"{_processor()}, {threads} cores, {memory:.0f} GB, {platform.system()}. {listed}.\n"


def rows(race, results):
    ours = results[race.contenders[0].name]
    for name, result in results.items():
        first = result is ours
        yield table_row(
            race.title if first else "",
            name,
            f"{result.seconds:.2f} s" if result.seconds > 0.1 else f"{result.seconds * 1e3:.2f} ms",
            "" if result.peak is None else f"{result.peak / 1e6:,.0f} MB",
            "" if first else f"{result.seconds / ours.seconds:.2f}",
            result.runs,
            "" if first else _agreement(result.distance),
            "; ".join(t.judge(ours, result) for t in race.targets if t.rival == name),
        )


def _agreement(distance):
    if not distance:
        return "" if distance is None else "same"
    return f"{distance:,} pixels apart" if distance >= 1 else f"{distance:.1e} apart"


def _processor():
    info = Path("/proc/cpuinfo")
    model = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return model[1] if model else platform.machine()
