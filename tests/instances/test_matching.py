"""Instances and patches against a naive matcher, and their scores in every kind of result."""

import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import segeval
from segeval.scan.tasks import tuned
from tests.helpers import ROOT, at, cut, png, refusal, run, run_json, tif, vector
from tests.instances.helpers import (
    FEWER,
    assert_counts,
    blobs,
    box,
    disturbed,
    masks_of,
    naive_counts,
    objects_of,
    patches_of,
)

pytestmark = pytest.mark.usefixtures("here")
SEEDS = st.integers(0, 2**32)
WINDOWS = st.tuples(st.integers(3, 30), st.integers(3, 40))


def scored(reference, predicted, **options):
    segeval.evaluate(reference=reference, predicted=predicted, **options).write("scores.json")
    return json.loads(Path("scores.json").read_text())["maps"][0]


def in_small_windows(shape):
    sizes = {"least_task_pixels": 1, "cost_of_opening": 1, "rows_between_merges": 5}
    return tuned(window_shape=shape, fewest_tasks=5, **sizes)


def evaluated(*arguments):
    return run_json("evaluate", *arguments)["maps"][0]


@FEWER
@given(
    SEEDS,
    WINDOWS,
    st.sampled_from("u2 i4 u4 i8 u8 f8".split()),
    st.integers(1, 4),
    st.integers(1, 5),
    st.sampled_from([0.5, 0.6, 0.75]),
)
def test_any_ids_windows_and_workers_agree_with_a_naive_matcher(
    seed, window, dtype, workers, least, threshold
):
    random = np.random.default_rng(seed)
    truth = blobs(random, (24, 32), 12)
    guess, is_void = disturbed(random, truth), blobs(random, (24, 32), 1) > 0
    is_inside = blobs(random, (24, 32), 1) == 0
    highest = 2**52 if dtype == "f8" else np.iinfo(dtype).max

    def with_any_ids(ids):
        others = np.unique(random.integers(10, highest, 500, np.uint64))
        return np.append(np.uint64(0), random.permutation(others))[ids].astype(dtype)

    reference = np.where(is_void, 7, with_any_ids(truth)).astype(dtype)
    options = {"min_object": least, "object_iou": threshold, "workers": workers, "mask": is_inside}
    with in_small_windows(window):
        found = scored(reference, with_any_ids(guess), instances=True, ignore=7, tile=8, **options)
    limits = is_inside & ~is_void, is_inside & is_void, least, threshold
    assert_counts(found, naive_counts(masks_of(truth), masks_of(guess), *limits))


@FEWER
@given(SEEDS, WINDOWS, st.integers(1, 3), st.booleans())
def test_the_splits_and_merges_of_patches_agree_with_a_naive_matcher(seed, window, least, is_noise):
    random = np.random.default_rng(seed)
    truth = blobs(random, (24, 32), 25, 14)
    sides = [own % 3 for own in (truth, disturbed(random, truth))]
    if is_noise:
        sides[seed % 2] = sides[seed % 2] * (random.random((24, 32)) < 0.45)
    with in_small_windows(window):
        found = scored(*sides, objects=True, min_object=least, as_is=True)
    assert_counts(found, naive_counts(*map(patches_of, sides), least=least))


@FEWER
@given(SEEDS, WINDOWS, st.sampled_from(["reference", "predicted"]))
def test_one_side_may_have_ids_and_the_other_only_patches(seed, window, side):
    random = np.random.default_rng(seed)
    ids = blobs(random, (24, 32), 14)
    mask = (disturbed(random, ids) > 0).astype(np.uint8)
    order = 1 if side == "predicted" else -1
    with in_small_windows(window):
        found = scored(*(ids, mask)[::order], instances=True, **{f"{side}_values": "classes"})
    assert_counts(found, naive_counts(*(masks_of(ids), patches_of(mask))[::order]))


@FEWER
@given(SEEDS, WINDOWS)
def test_volumes_of_ids_agree_with_a_naive_matcher(seed, window):
    random = np.random.default_rng(seed)
    truth = blobs(random, (6, 12, 14), 10, 6)
    guess = disturbed(random, truth)
    with in_small_windows(window):
        found = scored(truth * 1000, guess, instances=True, spacing=(2, 1, 1), as_is=True)
    assert_counts(found, naive_counts(masks_of(truth), masks_of(guess)))


@FEWER
@given(SEEDS, WINDOWS)
def test_classes_with_ids_agree_with_a_naive_matcher(seed, window):
    random = np.random.default_rng(seed)
    truth = blobs(random, (24, 32), 14)
    sides = [
        np.where(own > 0, (own % 3 + 1) * 100 + own, 0) for own in (truth, disturbed(random, truth))
    ]
    with in_small_windows(window):
        found = scored(*sides, id_divisor=100, as_is=True)
    objects = [[(v // 100, own == v) for v in np.unique(own).tolist() if v] for own in sides]
    assert_counts(found, naive_counts(*objects))
    assert found["matrix"] == scored(*(own // 100 for own in sides), as_is=True)["matrix"]


def four_cells():
    """Two touch, and one has an IoU of just 0.5 with its prediction."""
    truth = (
        3 * box(0, 0, 4, 4)
        + 9 * box(0, 4, 4, 8)
        + 40 * box(10, 0, 14, 4)
        + 700 * box(10, 10, 14, 14)
    )
    guess = (
        5 * box(0, 0, 4, 4) + 2 * box(0, 4, 4, 8) + 1 * box(10, 0, 14, 4) + 8 * box(10, 10, 12, 14)
    )
    return truth, guess


def test_a_match_must_be_over_the_threshold():
    truth, guess = four_cells()
    found = evaluated(png("p.png", guess), "--reference", tif("r.tif", truth), "--instances")
    assert objects_of(found) == (3, 1, 1)
    assert found["per_class"]["panoptic_quality"] == [None, 0.75]
    assert found["matching"]["thresholds"] == [
        0.5,
        0.55,
        0.6,
        0.65,
        0.7,
        0.75,
        0.8,
        0.85,
        0.9,
        0.95,
    ]
    assert found["matrix"]["counts"] == [[536, 0], [8, 56]]


def test_the_ids_of_one_image_mean_nothing_in_the_next():
    truth, guess = four_cells()
    found = scored(np.array([truth, truth[::-1]]), np.array([guess, guess[::-1]]), instances=True)
    assert objects_of(found) == (6, 2, 2)


def test_a_tensor_may_have_more_ids_than_a_raster_may_have_classes():
    torch = pytest.importorskip("torch")
    ids = torch.arange(70_000).reshape(200, 350).repeat_interleave(2, 1)
    assert objects_of(scored(ids, 2 * ids, instances=True)) == (69_999, 0, 0)


def test_colours_may_be_ids():
    truth, guess = four_cells()
    colours = np.random.default_rng(0).integers(1, 256, (701, 3)) * (np.arange(701) > 0)[:, None]
    found = evaluated(
        png("p.png", colours[guess]), "--reference", png("r.png", colours[truth]), "--instances"
    )
    assert objects_of(found) == (3, 1, 1)


def test_a_nodata_tag_of_0_hides_no_false_object():
    truth, guess = four_cells()
    files = [
        tif(f"{n}.tif", own, np.uint16, nodata=0)
        for n, own in enumerate((truth, guess + 99 * box(15, 20, 19, 25)))
    ]
    assert objects_of(evaluated(files[1], "--reference", files[0], "--instances")) == (3, 1, 2)


def test_a_finer_map_keeps_its_ids():
    truth, guess = four_cells()
    finer = tif(
        "p.tif", np.kron(guess, np.ones((3, 3), int)), transform=at(0, 0) * at(0, 0).scale(1 / 3)
    )
    pair = finer, "--reference", tif("r.tif", truth), "--instances"
    assert objects_of(evaluated(*pair)) == (3, 1, 1)
    assert "--align nearest" in refusal("evaluate", *pair, "--align", "majority")


@pytest.mark.parametrize("overlap", [0, 3])
def test_an_instance_crosses_the_seams_of_a_mosaic(overlap, small_windows):
    random = np.random.default_rng(1)
    truth = blobs(random, (60, 80), 60)
    guess = disturbed(random, truth)
    folders = (
        cut("p", guess, [17, 40], [33], overlap),
        "--reference",
        cut("r", truth, [30], [25, 50]),
    )
    found = evaluated(*folders, "--instances")
    assert_counts(found, naive_counts(masks_of(truth), masks_of(guess)))


@pytest.mark.parametrize("reference", ["r", "r.tif"])
def test_ids_that_start_again_in_each_tile_are_other_objects(reference):
    cells = np.pad(np.kron([[1, 2], [3, 4]], np.ones((4, 4), int)), 2)
    guess = np.tile(cells, (2, 2))
    truth = (guess + np.kron([[0, 4], [8, 12]], np.ones((12, 12), int))) * (guess > 0)
    cut("r", truth, [12], [12]), tif("r.tif", truth)
    result = run_json(
        "evaluate",
        cut("p", guess, [12], [12]),
        "--reference",
        reference,
        "--instances",
        "--report",
        "r.html",
    )
    assert objects_of(result["maps"][0]) == (16, 0, 0)
    assert any("start again in each tile" in note for note in result["notes"])


@pytest.mark.parametrize("white", [1, 255])
def test_the_objects_of_a_binary_mask_are_its_patches(white):
    truth, guess = four_cells()
    pair = png("p.png", white * (guess > 0)), "--reference", tif("r.tif", truth), "--instances"
    found = evaluated(*pair, "--report", "r.html", "--save", "run.nc")
    assert objects_of(found) == (1, 3, 2)
    assert found["per_class"]["objects_merged"] == [0, 2]
    assert objects_of(evaluated(*pair, "--predicted-values", "ids")) == (0, 4, 1)


def street():
    """Road, two cars, a group of cars and a person, as Cityscapes has them."""
    things = 26_000 * box(0, 0, 5, 5) + 26_001 * box(0, 5, 5, 10) + 24_000 * box(6, 0, 9, 3)
    return np.where(things, things, np.where(box(10, 10, 20, 30), 26, 7))


def test_a_class_with_no_instance_is_one_object_or_a_crowd():
    guess = np.where(box(10, 10, 20, 20), 26_005, np.where(street() == 26, 26_006, street()))
    pair = tif("p.tif", guess), "--reference", tif("r.tif", street()), "--id-divisor", 1000
    found = evaluated(*pair)
    assert [objects_of(found, code) for code in (7, 24, 26)] == [(1, 0, 0), (1, 0, 0), (2, 0, 0)]
    assert found["overall"]["accuracy"] == 1
    assert objects_of(evaluated(*pair, "--legend", "cityscapes"), 26) == (2, 0, 0)
    assert objects_of(evaluated(*pair, "--crowds", "none"), 26) == (2, 1, 2)


@pytest.mark.parametrize(
    ("reference", "flags", "said"),
    [
        (street(), "--instances", "--id-divisor 1000"),
        (
            box(0, 0, 4, 4) + 2 * box(5, 5, 9, 9) + 255 * box(4, 0, 5, 9),
            "--instances",
            "--ignore=255",
        ),
        (four_cells()[0], "--instances --reference-recode 3=9", "To skip a value, give --ignore"),
        (four_cells()[0] / 2, "--instances", "fractions"),
        (four_cells()[0], "--instances --multilabel", "a channel, a layer or a file"),
        (four_cells()[0], "--instances --erode 1", "--erode"),
        (four_cells()[0], "--instances --resolution 1", "polygons on both sides"),
    ],
)
def test_what_is_no_plain_mask_of_ids_gets_a_message(reference, flags, said):
    path = tif("r.tif", reference)
    assert said in refusal("evaluate", path, "--reference", path, *flags.split())


@pytest.mark.parametrize(
    "flags", ["--crowds 1", "--predicted-values ids", "--object-iou 0.4", "--id-divisor 1"]
)
def test_an_idle_or_impossible_flag_is_refused(flags):
    path = tif("r.tif", four_cells()[0])
    assert (
        flags.split()[0]
        in run("evaluate", path, "--reference", path, *flags.split(), code=2).stderr
    )


def two_models(images=14):
    random = np.random.default_rng(0)
    for n in range(images):
        truth = blobs(random, (40, 40), 12, 12)
        sides = {"r": truth, "rough": disturbed(random, truth), "close": truth * (truth != 3) * 2}
        for name, ids in sides.items():
            png(f"{name}/{n:02}.png", ids)
    return "rough", "close", "--reference", "r", "--instances"


def test_instances_are_ranked_tested_gated_and_saved():
    live = run_json("compare", *two_models(), "--save", "run.nc")
    assert live["leaderboard"]["metric"] == "mean_panoptic_quality"
    assert [row["name"] for row in live["leaderboard"]["rows"]] == ["close", "rough"]
    assert live["maps"][1]["class_difference"]["object_accuracy_50_95"][1]["p"] < 0.001
    assert run_json("compare", "run.nc", "--instances", "--object-iou", 0.5) == live
    rough = run_json("evaluate", "run.nc")["maps"][0]
    ends = rough["intervals"]["per_class"]["object_accuracy_50_95"]
    assert ends["low"][1] < rough["per_class"]["object_accuracy_50_95"][1] < ends["high"][1]
    run("evaluate", "run.nc", "--fail-if", "objects_merged>0", code=3)
    assert "--object-iou" in refusal("evaluate", "run.nc", "--object-iou", 0.75)
    spread = segeval.reproducibility(segeval.load("run.nc")).isel(map=0, level=-1)
    for name in ("mean_panoptic_quality", "mean_object_f1", "mean_object_accuracy_50_95"):
        assert spread[name].sel(statistic="pooled") == pytest.approx(rough["overall"][name])


def test_the_mean_over_images_is_the_one_that_cell_benchmarks_quote():
    rough, _, *rest = two_models(4)
    by_image = [
        unit["per_class"]["object_accuracy_50_95"][1]
        for unit in evaluated(rough, *rest, "--by", "image")["units"]
    ]
    averaged = evaluated(rough, *rest, "--average", "images")["per_class"]["object_accuracy_50_95"]
    assert averaged[1] == pytest.approx(np.mean(by_image))


def test_an_instance_counts_whole_in_the_zone_of_its_first_pixel():
    truth, guess = four_cells()
    zones = tif("zones.tif", 1 + box(2, 0, 20, 30))
    found = evaluated(
        tif("p.tif", guess),
        "--reference",
        tif("r.tif", truth),
        "--instances",
        "--zones",
        zones,
        "--by",
        "zone",
    )
    assert [objects_of(found | own) for own in found["units"]] == [(2, 0, 0), (1, 1, 1)]


def test_instances_and_patches_are_not_added_together():
    truth, guess = ((own > 0) * 2 for own in four_cells())
    sides = [
        segeval.count(reference=truth, predicted=guess, **{how: True})
        for how in ("instances", "objects")
    ]
    with pytest.raises(segeval.InputError, match="--instances"):
        sides[0] + sides[1]


def test_a_run_of_an_earlier_release_lacks_only_what_it_never_counted():
    saved = ROOT / "tests" / "known" / "version-3.nc"
    found = evaluated(saved)
    assert "matching" not in found
    assert all(
        own is None
        for own, n in zip(
            *(found["per_class"][f"objects_{k}"] for k in ("split", "found")), strict=True
        )
        if n
    )
    assert any(found["per_class"]["object_accuracy"])
    run("report", saved, "--output", "r.html")
    assert "Object" in run("evaluate", saved).stdout


def test_a_cluster_counts_instances_and_polygons(cluster, small_windows):
    truth, guess = four_cells()
    boxes = [shapely.box(500_000 + 40 * n, 4_999_960, 500_040 + 40 * n, 5_000_000) for n in (0, 1)]
    for reference, expected in (
        (tif("r.tif", truth), (3, 1, 1)),
        (vector("r.gpkg", boxes, "EPSG:32633"), (2, 0, 2)),
    ):
        pair = tif("p.tif", guess), "--reference", reference, "--instances"
        assert objects_of(evaluated(*pair, "--scheduler", cluster.scheduler_address)) == expected


def test_threads_are_limited_by_the_budget_of_memory(tune, monkeypatch):
    from segeval.scan import execution

    def counting(jobs, finished, workers, **options):
        threads.append(workers)
        run_on_threads(jobs, finished, workers, **options)

    threads, run_on_threads = [], execution.run_on_threads
    monkeypatch.setattr(execution, "run_on_threads", counting)
    tune(window_shape=(40, 300), memory_budget=2**23, least_task_pixels=1, fewest_tasks=64)
    path = tif("r.tif", np.random.default_rng(0).integers(2, size=(300, 300)), np.uint8)
    notes = run_json("evaluate", path, "--reference", path, "--objects", "--workers", 64)["notes"]
    run("evaluate", path, "--reference", path, "--workers", 64)
    assert threads[0] < 8
    assert any(f"on {threads[0]} threads, and not 64" in note for note in notes)


def test_the_report_outlines_each_kind_of_fault_where_it_lies():
    places = {"missed": (1, 1), "split": (1, 11), "merged": (11, 1), "false": (11, 21)}
    cell = {name: box(top, left, top + 8, left + 8) for name, (top, left) in places.items()}
    halves = 1 + np.indices((20, 30))[0] % 10 // 5
    found = 9 * box(11, 11, 19, 19)
    truth = found + cell["missed"] * 3 + cell["split"] * 4 + cell["merged"] * halves
    guess = found + cell["split"] * halves + cell["merged"] * 5 + cell["false"] * 6
    for name, ids in (("r/a", truth), ("p/a", guess), ("r/b", found), ("p/b", found)):
        png(f"{name}.png", ids)
    run("report", "p", "--reference", "r", "--instances", "--output", "r.html")
    page = Path("r.html").read_text()
    assert 'alt="Object accuracy against the threshold"' in page
    source = re.search(r'base64,([^"]+)" alt="Objects of a:', page)[1]
    picture = Image.open(io.BytesIO(base64.b64decode(source))).convert("RGB")
    zoom = picture.width // 30
    corner = {
        name: bytes(picture.getpixel((left * zoom, top * zoom))).hex()
        for name, (top, left) in places.items()
    }
    assert corner == {"missed": "222222", "split": "7b3294", "merged": "009e73", "false": "d55e00"}
    assert picture.getpixel((11 * zoom, 11 * zoom)) == picture.getpixel((0, 0))


def test_real_vertebrae_have_the_counts_of_stardist(data):
    files = [data / "spine" / f"{side}_instances.nii.gz" for side in ("predicted", "reference")]
    found = evaluated(files[0], "--reference", files[1], "--instances")
    matching = np.array([found["matching"][name] for name in ("found", "missed", "false")]).T
    assert matching[[0, 5, 8]].tolist() == [[19, 3, 3], [15, 7, 7], [10, 12, 12]]
    assert found["per_class"]["panoptic_quality"][1] == pytest.approx(0.719252, abs=1e-6)


def test_real_nuclei_have_the_counts_of_stardist(data):
    truth = tifffile.imread(data / "nuclei" / "mask2d.tif")
    guess = np.pad(truth, ((2, 0), (3, 0)))[:-2, :-3]
    found = scored(truth, guess, instances=True)
    assert objects_of(found) == (110, 15, 15)
    assert objects_of(scored(truth, guess, instances=True, object_iou=0.7)) == (31, 94, 94)
    assert found["per_class"]["panoptic_quality"][1] == pytest.approx(0.57492, abs=1e-5)
    # One pair has an IoU of just 0.6. StarDist matches that too, and so has 0.25331.
    assert found["per_class"]["object_accuracy_50_95"][1] == pytest.approx(0.25236, abs=1e-5)


def test_real_footprints_have_the_counts_of_their_exact_areas(data):
    pair = data / "footprints/pred.geojson", "--reference", data / "footprints/gt.geojson"
    assert objects_of(evaluated(*pair, "--instances", "--resolution", 0.1)) == (8, 20, 20)


def test_only_the_reference_s_ids_are_void():
    truth = box(0, 0, 4, 4) + 255 * box(4, 0, 5, 9)
    pair = (
        png("p.png", 255 * box(0, 0, 4, 4) + box(9, 9, 12, 12)),
        "--reference",
        png("r.png", truth),
    )
    assert objects_of(evaluated(*pair, "--instances", "--ignore", 255)) == (1, 0, 1)
    assert "--reference-nodata 1" in refusal("evaluate", *pair, "--instances", "--ignore", 1)


def test_binary_masks_of_two_patches_each_are_no_ids():
    ids = box(0, 0, 4, 4) + 2 * box(9, 9, 12, 12)
    assert objects_of(scored(np.array([ids, ids]) > 0, np.array([ids, ids]), instances=True)) == (
        4,
        0,
        0,
    )


def test_ids_start_again_in_few_and_sparse_tiles():
    tile = box(0, 4, 4, 8, (12, 12)) + 2 * box(6, 4, 10, 8, (12, 12))
    guess = np.hstack([tile, 0 * tile] * 20)
    truth = (guess + np.arange(480) // 12 * 2) * (guess > 0)
    pair = cut("p", guess, [], range(12, 480, 12)), "--reference", tif("r.tif", truth)
    assert objects_of(evaluated(*pair, "--instances")) == (40, 0, 0)


def test_cellpose_s_masks_are_picked_from_among_its_other_files():
    truth, guess = four_cells()
    png("set/a.png", 0 * truth), tif("set/a_masks.tif", truth), png("set/a_cp_masks.png", guess)
    np.save("set/a_seg.npy", {"masks": guess})
    assert objects_of(evaluated("set", "--reference", "set", "--instances")) == (3, 1, 1)


def test_cityscapes_masks_of_instances_are_picked():
    tif("r/a_gtFine_instanceIds.tif", street()), png("r/a_gtFine_labelIds.png", street() * 0 + 7)
    tif("p/a.tif", street())
    found = evaluated("p", "--reference", "r", "--id-divisor", 1000, "--legend", "cityscapes")
    assert objects_of(found, 26) == (2, 0, 0)


@pytest.mark.parametrize("shape", [(60, 60), (60, 60, 3)])
def test_a_photo_is_no_mask_of_ids(shape):
    photo = np.indices(shape)[1] * 3 + np.random.default_rng(0).integers(1, 9, shape)
    reference = png("r.png", box(0, 0, 9, 9, (60, 60)))
    assert "photo" in refusal(
        "evaluate", png("p.png", photo), "--reference", reference, "--instances"
    )
