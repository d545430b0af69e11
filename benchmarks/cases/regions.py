"""Whole commands whose time goes on many zones or many classes."""

from functools import partial

import numpy as np
import rasterio

from benchmarks import landscapes, scenes
from benchmarks.cases.analyses import many_classes_pair
from benchmarks.contenders import RELEASE, SEGEVAL, evaluate, in_release
from benchmarks.measure import run_command
from benchmarks.race import Contender, Race
from benchmarks.targets import faster_than, time_within

_WHOLE = "segeval with no zones"


def _points(setting, reference, number):
    """A simple random sample, labelled by the reference."""

    def build(folder):
        with rasterio.open(reference) as raster:
            pixels = raster.read(1)
            found = np.random.default_rng(0).choice(np.flatnonzero(pixels), number, replace=False)
            rows, cols = np.divmod(found, raster.width)
            table = np.column_stack([*raster.xy(rows, cols), pixels[rows, cols]])
        np.savetxt(folder / "points.csv", table, "%d", ",", header="x,y,class", comments="")

    return setting.cached(f"{reference.parent.name}-points-{number}", build) / "points.csv"


def _estimate(setting, reference, predicted, *options):
    points = _points(setting, reference, setting.size(10_000, 2000))
    labels = "--samples", points, "--field", "class", "--crs", "EPSG:32632", "--design", "simple"
    command = [*SEGEVAL, "estimate", predicted, *labels, *options]
    return partial(run_command, command)


def _zones(setting, side, across, down):
    return "--zones", scenes.zone_polygons(setting, side, across, down), "--zone-field", "name"


def estimate_in_zones(setting):
    land, side = landscapes.dense(setting), setting.size(8192, 512)
    pair, (across, down) = scenes.raster_pair(setting, land, side), setting.size((25, 20), (3, 2))
    run = _estimate(setting, *pair, *_zones(setting, side, across, down))
    contenders = [Contender("segeval", run), Contender(_WHOLE, _estimate(setting, *pair))]
    title = f"`estimate` with 10,000 points in {across * down} zones, {land.name}, {side:,}²"
    yield Race(title, [*contenders, *in_release(setting, run)], [time_within(_WHOLE, 3)])


def estimate_of_many_classes(setting):
    run = _estimate(setting, *many_classes_pair(setting, setting.size(8192, 256)))
    contenders = [Contender("segeval", run), *in_release(setting, run)]
    yield Race("`estimate` with 10,000 points in 200 synthetic classes", contenders)


def change_in_zones(setting):
    land, side = landscapes.dense(setting), setting.size(8192, 512)
    across, down = setting.size((100, 50), (4, 3))
    pair, zones = scenes.raster_pair(setting, land, side), _zones(setting, side, across, down)
    run = partial(run_command, [*SEGEVAL, "change", *pair, *zones])
    contenders = [Contender("segeval", run), *in_release(setting, run)]
    title = f"`change` in {across * down:,} zones, {land.name}, {side:,}²"
    yield Race(title, contenders, [faster_than(RELEASE, 3)])


def many_classes_in_zones(setting):
    side, (across, down) = setting.size((8192, (25, 20)), (256, (2, 2)))
    options = *_zones(setting, side, across, down), "--by", "zone"
    ours = evaluate(*many_classes_pair(setting, side), *options)
    title = f"200 synthetic classes in {across * down} zones, `--by zone` as JSON"
    yield Race(title, [ours, *in_release(setting, ours.run)])
