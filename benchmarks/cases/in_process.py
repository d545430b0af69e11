"""Library calls, timed without Python's start and imports."""

import json
import sys
from functools import partial

import numpy as np
from scipy.special import expit

import segeval
from benchmarks import landscapes, scenes
from benchmarks.contenders import RELEASE, in_release
from benchmarks.measure import HERE, Run, run_command, run_function
from benchmarks.peers.answers import cells_of, labelled
from benchmarks.peers.grains import count_grains
from benchmarks.peers.plain_read import read_all
from benchmarks.race import Contender, Race
from benchmarks.targets import faster_than, memory_within, time_within
from segeval.scan.tasks import Tuning

_READ, _SKLEARN = "GDAL's plain read", "scikit-learn"
_GRAINS = (1, 2, 4, 8)


def worldcover_read(setting):
    yield _against_read("WorldCover", scenes.worldcover(setting), setting.threads, limit=1)


def dense_read(setting):
    land, side = landscapes.dense(setting), setting.size(16384, 1024)
    pair = scenes.raster_pair(setting, land, side)
    yield _against_read(f"{land.name}, {side:,}²", pair, setting.threads, limit=1.2)


def _against_read(name, pair, threads, limit):
    ours = partial(segeval.count, reference=pair[0], predicted=pair[1], workers=threads)
    theirs = partial(read_all, pair, threads, Tuning().window_shape)
    return Race(
        f"`count` in process, {name}",
        [
            Contender("segeval", partial(run_function, ours)),
            Contender(_READ, partial(run_function, theirs), "read"),
        ],
        [time_within(_READ, limit)],
    )


def grains(setting):
    land, side = landscapes.dense(setting), setting.size(8192, 1024)
    reference, predicted = scenes.raster_pair(setting, land, side)
    ours = partial(segeval.count, reference=reference, predicted=predicted, grains=_GRAINS)
    theirs = partial(count_grains, reference, predicted, _GRAINS)
    yield Race(
        f"`count` in process at grains {', '.join(map(str, _GRAINS))}, {land.name}, {side:,}²",
        [
            Contender("segeval", partial(run_function, ours, _by_grain)),
            Contender("rasterio + NumPy vote", partial(run_function, theirs, dict), "script"),
            *in_release(setting, partial(_grains_in_a_process, reference, predicted)),
        ],
        [faster_than(RELEASE, 1)],
    )


def _grains_in_a_process(reference, predicted, environment):
    command = [sys.executable, HERE / "timed_grains.py", reference, predicted, *_GRAINS]
    seconds, classes, matrices = run_command(command, json.loads, environment).answer
    return Run(seconds, None, _answer(classes, matrices))


def _by_grain(counts):
    return _answer(counts.classes, counts.matrix().values)


def _answer(classes, matrices):
    answer = {}
    for grain, matrix in zip(_GRAINS, matrices, strict=True):
        answer |= labelled(grain, cells_of(matrix, classes))
    return answer


def curves(setting):
    random, shape = np.random.default_rng(0), setting.size((5000, 10_000), (500, 1000))
    scores = expit(2 * random.standard_normal(shape, np.float32) - 3)
    reference = (random.random(shape, np.float32) < scores).view(np.uint8)

    def ours():
        counts = segeval.count_scores(reference=reference, scores=scores)
        return segeval.precision_recall(counts)["auprc"].item()

    def theirs():
        from sklearn.metrics import average_precision_score

        return average_precision_score(reference.ravel(), scores.ravel())

    run = partial(run_function, parse=lambda auprc: {"auprc": auprc}, traced=True)
    yield Race(
        f"AUPRC of {scores.size:,} synthetic float32 scores in process; memory above the inputs",
        [
            Contender("segeval", partial(run, ours)),
            Contender(_SKLEARN, partial(run, theirs), "sklearn", tolerance=1e-4),
        ],
        [faster_than(_SKLEARN, 20), memory_within(_SKLEARN, 0.1)],
    )
