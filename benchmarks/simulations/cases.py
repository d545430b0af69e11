"""Means over cases: how often their intervals hold, and how often equal models seem to differ."""

import numpy as np

import segeval
from benchmarks.markdown import table_head, table_row
from benchmarks.patches import smooth_field
from benchmarks.simulations.coverage import measure

_POOL, _SIDE = 1000, 48
_MISSED = 0.05  # of the cases, in which a model does not find the second class at all
_METRICS = {"f1": "Dice", "surface_dice": "Surface Dice", "assd": "ASSD", "hd95": "HD95"}


def _case(random):
    """Two discs, and two equally good models. Cases differ in their sizes and their difficulty."""
    rows, cols = np.indices((_SIDE, _SIDE))
    discs = [random.uniform(4, 10) - np.hypot(rows - 24, cols - centre) for centre in (12, 36)]
    error = random.lognormal(0, 0.5)

    def labels(error):
        seen = [disc + error * smooth_field(random, disc.shape, 3) > 0 for disc in discs]
        return np.where(seen[1] & (not error or random.random() > _MISSED), 2, seen[0])[None]

    maps = {"a": labels(error), "b": labels(error)}
    return segeval.count(reference=labels(0), predicted=maps, distances=True, as_is=True)


def cases_table(data, draws):
    random = np.random.default_rng(0)
    pool = [_case(random) for _ in range(_POOL)]
    truth = segeval.metrics(sum(pool), average="images").sel(map="a")
    yield f"{draws} draws from {_POOL:,} synthetic cases.\n"
    yield table_head("Score", "Cases", "Seldom missed", "Missed in 5% of cases", "False alarms")
    for size in (15, 50):
        drawn = [sum(pool[n] for n in random.integers(_POOL, size=size)) for _ in range(draws)]
        found = [segeval.intervals(own.select(map="a"), average="images") for own in drawn]
        gaps = [segeval.compare(own, average="images").sel(statistic="p") for own in drawn]
        for name, title in _METRICS.items():
            _, usual, missed = measure(found, truth[name].values, name).share
            alarms = np.mean([own[f"mean_{name}"].item() < 0.05 for own in gaps])
            yield table_row(title, str(size), *(f"{own:.0%}" for own in (usual, missed, alarms)))
