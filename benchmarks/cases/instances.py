"""Instances against StarDist, a million of them, objects on many threads, and COCO's files."""

import json
import math
from functools import partial

import numpy as np
import rasterio
from rasterio.transform import Affine
from rasterio.windows import Window

import segeval
from benchmarks.contenders import evaluate, python_peer
from benchmarks.measure import run_function
from benchmarks.race import Contender, Race
from benchmarks.setting import Skipped
from benchmarks.targets import faster_than, memory_within, peak_under, time_within

_STARDIST, _PYCOCOTOOLS = "StarDist's matching", "pycocotools + bincount"
_CELL = 20  # pixels for each nucleus, each way
# StarDist also matches at just the threshold, so its own are a hair higher.
_THRESHOLDS = tuple(step / 20 + 1e-6 for step in range(10, 20))
_PROFILE = {
    "driver": "GTiff",
    "count": 1,
    "tiled": True,
    "compress": "deflate",
    "crs": "EPSG:32633",
}
_PROFILE |= {"transform": Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}


def _row_of_nuclei(row, across):
    """Discs in a row of cells. The map's are moved and resized, and one in twenty is missing."""
    random = np.random.default_rng(row)
    y, x = np.ogrid[:_CELL, :_CELL]
    ids = row * across + np.arange(1, across + 1, dtype=np.uint32)
    discs = random.uniform((8, 8, 4), (12, 12, 8), (across, 3))
    moved = discs + random.normal(0, (1, 1, 0.6), discs.shape)
    moved[:, 2] *= random.random(across) > 0.05
    for own, numbers in ((discs, ids), (moved, ids[::-1])):
        down, right, radius = own.T[:, :, None, None]
        yield np.hstack((np.hypot(y - down, x - right) < radius) * numbers[:, None, None])


def _nuclei(rows, across):
    strips = (list(_row_of_nuclei(row, across)) for row in rows)
    return [np.vstack(side) for side in zip(*strips, strict=True)]


def _by_threshold(*columns):
    return {f"{kind} {n}": int(v) for kind, own in enumerate(columns) for n, v in enumerate(own)}


def _segeval(truth, guess):
    result = segeval.evaluate(reference=truth, predicted=guess, instances=True, workers=1)
    matching = result.to_dataset()
    return [matching[f"matching_{name}"].values for name in ("found", "missed", "false")]


def _stardist(truth, guess):
    from stardist.matching import matching

    found = matching(truth, guess, thresh=_THRESHOLDS)
    return [[getattr(own, name) for own in found] for name in ("tp", "fn", "fp")]


def nuclei(setting):
    try:
        import stardist.matching  # noqa: F401
    except ImportError:
        raise Skipped("it needs StarDist") from None
    rows, across = setting.size((80, 100), (6, 8))
    arrays = _nuclei(range(rows), across)

    def contender(name, function, *peer):
        run = partial(run_function, partial(function, *arrays), lambda own: _by_threshold(*own))
        return Contender(name, run, *peer)

    yield Race(
        f"{rows * across:,} synthetic nuclei at ten thresholds, in process on one thread",
        [contender("segeval", _segeval), contender(_STARDIST, _stardist, "stardist")],
        [faster_than(_STARDIST, 10)],
    )


def _slide(setting, across):
    def build(folder):
        size = {"height": across * _CELL, "width": across * _CELL, "dtype": "uint32"}
        files = [rasterio.open(folder / f"{n}.tif", "w", **_PROFILE, **size) for n in "rp"]
        for top in range(0, across, 64):
            strips = _nuclei(range(top, min(top + 64, across)), across)
            for file, strip in zip(files, strips, strict=True):
                file.write(strip, 1, window=Window(0, top * _CELL, *strip.shape[::-1]))
        for file in files:
            file.close()

    folder = setting.cached(f"nuclei-{across}", build)
    return folder / "r.tif", folder / "p.tif"


def _lost_objects(expected, text):
    """Every nucleus is either found or missed."""
    matching = json.loads(text)["maps"][0]["matching"]
    assert matching["found"][0] + matching["missed"][0] == expected
    return {}


def million_instances(setting):
    def contender(name, across):
        parse = partial(_lost_objects, across**2)
        return evaluate(*_slide(setting, across), "--instances", name=name, parse=parse)

    across, quarter = setting.size(1000, 20), "segeval on a quarter of them"
    yield Race(
        f"{across**2:,} synthetic nuclei in two GeoTIFFs of {across * _CELL:,}²",
        [contender("segeval", across), contender(quarter, across // 2)],
        [peak_under(1000), time_within(quarter, 4.4)],
    )


def _objects(text):
    return _by_threshold(json.loads(text)["maps"][0]["per_class"]["objects_found"])


def speckle_objects(setting):
    side = setting.size(10_000, 200)

    def build(folder):
        size = {"height": side, "width": side, "dtype": "uint8"}
        for seed, name in enumerate("rp"):
            with rasterio.open(folder / f"{name}.tif", "w", **_PROFILE, **size) as file:
                file.write(np.random.default_rng(seed).integers(1, 11, (1, side, side), np.uint8))

    folder = setting.cached(f"speckle-{side}", build)

    def on(threads, name):
        flags = "--objects", "--as-is", "--workers", threads
        return evaluate(folder / "r.tif", folder / "p.tif", *flags, name=name, parse=_objects)

    eight = "segeval with 8 workers"
    yield Race(
        f"--objects on synthetic speckle of 10 classes, {side:,}², with 64 workers",
        [on(64, "segeval"), on(8, eight), on(1, "segeval with 1 worker")],
        [peak_under(2500), memory_within(eight, 1.15)],
    )


def coco(setting):
    dataset, results = (setting.real(f"coco/{name}.json") for name in ("instances", "results"))
    images = setting.size(5000, 100)

    def build(folder):
        whole, found = json.loads(dataset.read_text()), json.loads(results.read_text())
        steps = [copy * 10**7 for copy in range(math.ceil(images / len(whole["images"])))]

        def repeated(items, key):
            return [own | {key: own[key] + step} for step in steps for own in items]

        listed = [
            own | {"file_name": f"{own['id']}.jpg"} for own in repeated(whole["images"], "id")
        ]
        whole |= {"images": listed, "annotations": repeated(whole["annotations"], "image_id")}
        (folder / "instances.json").write_text(json.dumps(whole))
        (folder / "results.json").write_text(json.dumps(repeated(found, "image_id")))

    folder = setting.cached(f"coco-{images}", build)
    files = folder / "instances.json", folder / "results.json"
    yield Race(
        f"{images:,} COCO images, which are 100 real ones repeated, against their results",
        [
            evaluate(*files),
            evaluate(*files, "--workers", 1, name="segeval with 1 worker"),
            python_peer(_PYCOCOTOOLS, "pycocotools", "with_pycocotools", *files),
        ],
        [faster_than(_PYCOCOTOOLS, 1)],
    )
