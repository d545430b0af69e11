"""Forty dates against plainly reading them, as files and as one stack."""

import json
from functools import partial

import numpy as np
import rasterio

from benchmarks import landscapes
from benchmarks.contenders import SEGEVAL, python_peer
from benchmarks.measure import run_command
from benchmarks.race import Contender, Race
from benchmarks.scenes import LAYOUTS, write_raster
from benchmarks.targets import peak_under, time_within

_READ, _NUMPY = "GDAL's plain read", "rasterio + NumPy, without trajectories"
_QUARTER = "segeval on a quarter of the dates"
_FIELD = 16  # the side of the ground that changes together


def _years(landscape, side, dates):
    """Each year takes a part of its pixels from the second map, and 1% of its fields change."""
    random, (now, other) = np.random.default_rng(0), landscape.mirrored(side)
    differs, fields = now != other, side // _FIELD

    def some_fields(share):
        return (random.random((fields, fields)) < share).repeat(_FIELD, 0).repeat(_FIELD, 1)

    for _ in range(dates):
        np.copyto(
            now, np.roll(now, random.integers(side), axis=1), where=some_fields(0.01) & (now > 0)
        )
        yield np.where(differs & some_fields(0.2), other, now)


def _files(setting, landscape, side, dates):
    def build(folder):
        for year, pixels in enumerate(_years(landscape, side, dates), 1985):
            write_raster(folder / f"{year}.tif", pixels, **LAYOUTS["tiled"])

    folder = setting.cached(f"years-{landscape.name.replace(' ', '-')}-{side}-{dates}", build)
    return sorted(folder.iterdir())


def _stack(setting, files):
    """The bands are interleaved by pixel, as GDAL does by default."""

    def build(folder):
        years = [rasterio.open(file) for file in files]
        profile = years[0].profile | {"count": len(years), "interleave": "pixel"}
        with rasterio.open(folder / "stack.tif", "w", **profile) as stack:
            for _, window in stack.block_windows(1):
                stack.write(
                    np.array([year.read(1, window=window) for year in years]), window=window
                )

    return setting.cached(f"{files[0].parent.name}-stack", build) / "stack.tif"


def _kinds(text):
    series = json.loads(text)["series"]
    return {(name,): series[f"{name}_pixels"] for name in ("ever_changed", "returned", "flicker")}


def _change(name, sources, parse=_kinds):
    command = [*SEGEVAL, "change", *sources, "--format", "json"]
    return Contender(name, partial(run_command, command, parse))


def series(setting):
    side, dates = setting.size((8192, 40), (512, 12))
    dense = landscapes.dense(setting)
    for landscape in (dense, *([landscapes.fragmented(setting)] if setting.data else [])):
        files = _files(setting, landscape, side, dates)
        layouts = {"files": files} | (
            {"a stack": [_stack(setting, files)]} if landscape is dense else {}
        )
        for layout, sources in layouts.items():
            read = python_peer(_READ, None, "plain_read", setting.threads, *sources, parse=None)
            contenders, targets = (
                [_change("segeval", sources), read],
                [time_within(_READ, 2), peak_under(600)],
            )
            if layout == "files":
                contenders += [
                    _change(_QUARTER, files[: dates // 4], parse=None),
                    python_peer(_NUMPY, "script", "histories", *files),
                ]
                targets.append(time_within(_QUARTER, 4))
            title = f"{dates} synthetic years of {landscape.name}, {side:,}², as {layout}"
            yield Race(title, contenders, targets)
