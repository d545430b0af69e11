"""Features that are used together give what a naive version gives on whole arrays."""

import numpy as np
import pytest
import shapely
from hypothesis import assume, given, note, settings
from hypothesis import strategies as st

import segeval
from segeval.model.counts import data_of
from tests import spatial_oracles as oracle
from tests.helpers import (
    UTM,
    at,
    cut,
    left_out,
    naive_pairs,
    pairs,
    patches,
    png,
    run,
    run_json,
    spoiled,
    text,
    tif,
    vector,
)

pytestmark = pytest.mark.usefixtures("here", "small_windows")

SHAPE, NODATA, IGNORED = (40, 52), 9, 3
seeds = st.integers(0, 10**6)
cuts = st.tuples(*(st.sets(st.integers(1, side - 1), max_size=2).map(sorted) for side in SHAPE))


def with_holes(labels, seed):
    return np.where(patches(seed, SHAPE, 12, 3) == 0, NODATA, labels).astype(np.uint8)


def as_polygons(path, labels):
    """A square for each pixel that is not 0."""
    places = np.argwhere(labels)
    boxes = [
        shapely.box(*at(row + 1, col) * (0, 0), *at(row, col + 1) * (0, 0)) for row, col in places
    ]
    return vector(path, boxes, UTM["crs"], code=labels[*places.T].astype(int))


@st.composite
def stores(draw):
    """A function that saves each raster whole, in tiles of its own, or in tiles that all share."""
    shared = draw(cuts)

    def store(name, labels, *, may_be_polygons=False, **profile):
        kind = draw(st.sampled_from(["whole", "own", "shared", *["polygons"] * may_be_polygons]))
        if kind == "polygons":
            return as_polygons(f"{name}.geojson", labels)
        if kind == "whole":
            return tif(f"{name}.tif", labels, **profile)
        note(f"{name} is cut at {(edges := draw(cuts) if kind == 'own' else shared)}")
        return cut(name, labels, *edges, **profile)

    return store


def places(data, store, seed):
    """A study area and two zones, as arrays and as keywords. Zone 0 is none."""
    inside, zones = patches(seed + 5, SHAPE, 4, 7) > 0, patches(seed + 6, SHAPE, 3, 11)
    zones[0, :2] = 1, 2
    keywords = {"zones": store("zones", zones, may_be_polygons=True, nodata=0)}
    keywords |= {"zone_field": "code"} if keywords["zones"].endswith("json") else {}
    if data.draw(st.booleans()):
        return np.ones(SHAPE, bool), zones, keywords
    mask = store("mask", inside.astype(np.uint8), may_be_polygons=True)
    return inside, zones, keywords | {"mask": mask}


@given(st.data(), seeds, st.sampled_from(["none", "erosion", "outlines"]))
def test_mosaics_with_masks_zones_recodings_and_spatial_measures(data, seed, spatial):
    store, truth = data.draw(stores()), patches(seed, SHAPE, 4, 6)
    maps = {name: spoiled(np.roll(truth, 1, n), seed + n, 0.05) for n, name in enumerate("ab")}
    truth, maps["b"] = with_holes(truth, seed + 2), with_holes(maps["b"], seed + 3)
    inside, zones, keywords = places(data, store, seed)
    missing = data.draw(st.sampled_from(["drop", "wrong"]))
    keywords |= {"reference": store("reference", truth, nodata=NODATA), "missing": missing}
    keywords |= {"erosion": {"erode": 1.5}, "none": {}}.get(
        spatial, {"boundary_width": 2, "boundary_tolerance": 1.5, "min_object": 2}
    )
    sources = {
        "a": segeval.Source(store("a", 10 * maps["a"]), recode="10=1,20=2,30=3"),
        "b": store("b", maps["b"], nodata=NODATA),
    }
    if missing == "wrong" and data.draw(st.booleans()):  # then each map has the same pixels alone
        for name, source in sources.items():
            alone = segeval.count(predicted=source, ignore=IGNORED, **keywords)
            segeval.save(alone, f"{name}.nc")
        runs = {name: segeval.load(f"{name}.nc") for name in maps}
        # A map that is cut as its reference is has an image for each tile, and a mosaic has one.
        assume(len({len(data_of(run).layout.images) for run in runs.values()}) == 1)
        counts = segeval.Counts.side_by_side(runs)
    else:
        counts = segeval.count(predicted=sources, ignore=IGNORED, **keywords)

    is_labelled = inside & (truth != NODATA) & (truth != IGNORED)
    is_scored = is_labelled & ((maps["b"] != NODATA) | (missing == "wrong"))
    if spatial == "erosion":
        is_scored &= ~oracle.near_edge(np.where(is_labelled, truth.astype(int), -1), 1.5)
    assert counts.pixels["scored"] == is_scored.sum()
    assert left_out(counts).get("masked", 0) == (~inside).sum()
    for name, labels in maps.items():
        predicted = np.where(np.isin(labels, (NODATA, IGNORED)), None, labels)
        reference = np.where(is_labelled, truth.astype(int), -1)
        guess = np.where(np.isin(labels, (NODATA, IGNORED)), -1, labels.astype(int))
        gaps = inside & (truth == IGNORED), inside & (truth == NODATA), ~is_scored
        for zone, within in ((None, is_scored), (2, is_scored & (zones == 2))):
            own = counts.select(map=name, zone=zone)
            assert pairs(own) == naive_pairs(truth[within], predicted[within])
            if spatial != "outlines" or not within.any():
                continue
            found = segeval.metrics(own)
            for code in own.classes:
                pixels = oracle.broken_pixels(reference, guess, code, 2, 1.5, 2, *gaps)
                unit = True if zone is None else zones == zone
                wanted = oracle.scores({key: (each * unit).sum() for key, each in pixels.items()})
                oracle.assert_scores(found, wanted, code, 1e-12)


@pytest.mark.parametrize("groups_are_saved", [False, True])
@pytest.mark.parametrize("cities", [10, 11, 12])
def test_groups_with_models_and_saved_runs(tmp_path_factory, cities, groups_are_saved):
    seed = 100 * cities + 50 * groups_are_saved
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("runs"))
        truth = np.array([patches(seed + n, (12, 16), 3, 3) for n in range(2 * cities)])
        city = np.random.default_rng(seed).permutation(len(truth)) % cities
        runs = {
            f"{model}_{n}": spoiled(truth, seed + 10 * n + len(model), rate)
            for model, rate in (("old", 0.4), ("newer", 0.2))
            for n in range(3)
        }
        for folder, images in (runs | {"masks": truth}).items():
            for number, image in enumerate(images):
                png(f"{folder}/{number}.png", image)
        rows = (f"{number},city {own}\n" for number, own in enumerate(city))
        group = ["--group", text("cities.csv", "image,group\n" + "".join(rows))]
        for name in runs:
            saving = ["--save", f"{name}.nc", *group * groups_are_saved]
            run("evaluate", name, "--reference", "masks", *saving)

        def compared(ending, *flags):
            models = (f"--model={model}={model}_?{ending}" for model in ("old", "newer"))
            return run_json("compare", *models, "--block", "group", *flags)["models"]

        saved = compared(".nc", *group * (not groups_are_saved))
        assert saved == compared("", "--reference", "masks", *group)
        by_group = run_json("evaluate", "old_0.nc", "newer_0.nc", *group, "--by", "group")

    right = np.array([(labels == truth).mean(axis=(1, 2)) for labels in runs.values()])
    old, newer = right[:3], right[3:]
    gains = [(newer - old)[:, city != own].mean() for own in range(cities)]
    difference = saved[1]["difference"]["accuracy"]
    assert difference["value"] == pytest.approx((newer - old).mean())
    # The runs may add to the variance of the blocks, but no more than their scores vary.
    of_blocks = np.var(gains) * (cities - 1)
    of_runs = sum(own.mean(axis=1).var(ddof=1) / 3 for own in (old, newer))
    assert of_blocks * (1 - 1e-9) <= difference["se"] ** 2 <= (of_blocks + of_runs) * (1 + 1e-9)
    for unit in by_group["maps"][1]["units"]:
        own = newer[0, city == int(unit["group"].split()[1])]
        assert unit["overall"]["accuracy"] == pytest.approx(own.mean())


@settings(max_examples=25)
@given(st.data(), seeds)
def test_change_by_zone_of_mosaics_in_a_mask_on_a_cluster(cluster, data, seed):
    store, first = data.draw(stores()), patches(seed, SHAPE, 4, 6)
    dates = [with_holes(spoiled(first, seed + n), seed + 10 + n) for n in range(3)]
    inside, zones, keywords = places(data, store, seed)
    maps = {f"y{n}": store(f"y{n}", own, nodata=NODATA) for n, own in enumerate(dates)}
    result = segeval.change(maps, ignore=IGNORED, scheduler=cluster.scheduler_address, **keywords)
    for i, j in ((0, 1), (1, 2), (0, 2)):
        kept = inside & (dates[i] < IGNORED) & (dates[j] < IGNORED)
        step = result.sel(step=f"y{i} to y{j}")
        for cells, within in (
            (step["pixels_whole"], kept),
            (step["pixels"].sel(zone=2), kept & (zones == 2)),
        ):
            naive = np.bincount(3 * dates[i][within] + dates[j][within], minlength=9)
            assert cells.values.ravel().tolist() == naive.tolist()
