"""Whole commands whose time goes on statistics and pictures, and not on pixels."""

from functools import partial

import numpy as np

from benchmarks import landscapes, scenes
from benchmarks.contenders import RELEASE, SEGEVAL, in_release, parse_matrices
from benchmarks.measure import run_command
from benchmarks.patches import classify, disturb, smooth_field
from benchmarks.race import Contender, Race
from benchmarks.targets import faster_than

_CLASSES, _MAPS = 200, 30


def _race(setting, title, run, times):
    contenders = [Contender("segeval", run), *in_release(setting, run)]
    return Race(title, contenders, [faster_than(RELEASE, times)])


def many_classes_pair(setting, side):
    def draw():
        random = np.random.default_rng(0)
        field = smooth_field(random, (side, side), 16)
        fields = field, disturb(random, field, 8, 0.99999)
        return [classify(each, np.full(_CLASSES, 1 / _CLASSES)) + 1 for each in fields]

    land = landscapes.Landscape(f"{_CLASSES} synthetic classes", draw)
    return scenes.raster_pair(setting, land, side)


def reproducibility(setting):
    reference, predicted = many_classes_pair(setting, side := setting.size(8192, 256))
    command = [*SEGEVAL, "reproducibility", predicted, "--reference", reference, "--format", "json"]
    run = partial(run_command, command, parse_matrices)
    yield _race(setting, f"`reproducibility`, {_CLASSES} synthetic classes, {side:,}²", run, 1)


def report(setting):
    land, side = landscapes.dense(setting), setting.size(2048, 256)
    reference, predicted = scenes.raster_pair(setting, land, side)
    maps = [scenes.shifted_map(setting, predicted, n) for n in range(setting.size(_MAPS, 3))]
    command = [*SEGEVAL, "report", *maps, "--reference", reference, "--output", "report.html"]
    title = f"The report of {len(maps)} maps, {land.name}, {side:,}²"
    yield _race(setting, title, partial(run_command, command), 3)
