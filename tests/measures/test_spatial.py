"""Erosion, tolerance, boundaries and objects, against OpenCV, SciPy and MONAI."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image
from rasterio.transform import Affine

import segeval
from segeval.scan.tasks import tuned
from tests import spatial_oracles as oracle
from tests.helpers import TILED, UTM, has_note, left_out, naive_pairs, pairs, patches, spoiled, tif
from tests.spatial_oracles import assert_scores

pytestmark = pytest.mark.usefixtures("here")

EVERYTHING = {"tolerance": 2, "boundary_width": 3, "boundary_tolerance": 2.5, "objects": True}
NO_BACKGROUND = {code: f"class {code}" for code in range(10)}


def test_the_known_answers():
    """From OpenCV, MONAI 1.6 and SciPy."""
    truth, guess = np.zeros((2, 32, 32), np.uint8)
    truth[8:20, 8:20] = guess[9:23, 8:20] = guess[28:30, 28:30] = 1
    counts = segeval.count(reference=truth, predicted=guess, boundary=True, objects=True)
    scores = segeval.metrics(counts).sel(label=1)
    assert counts.widths == {"boundary_width": 1, "boundary_tolerance": 1, "min_object": 1}
    assert scores["boundary_iou"] == pytest.approx(22 / 74)
    assert scores["surface_dice"] == pytest.approx(0.729167, abs=1e-6)
    assert [scores[f"objects_{kind}"] for kind in ("found", "missed", "false")] == [1, 0, 1]
    assert scores["panoptic_quality"] == pytest.approx(132 / 180 / 1.5)


@st.composite
def scenes(draw):
    """A reference with ignored pixels, and two maps, of which one has nodata. Both are 9."""
    seed, shape = draw(st.integers(0, 10**6)), draw(st.tuples(*[st.integers(1, 45)] * 2))
    classes, side = draw(st.integers(1, 4)), draw(st.integers(1, 12))
    truth = patches(seed, shape, classes, side)
    maps = [
        spoiled(
            np.roll(truth, draw(st.integers(-2, 2)), n),
            seed + n,
            draw(st.sampled_from([0, 0.03, 0.5])),
        )
        for n in (0, 1)
    ]
    for number, labels in enumerate((truth, maps[1])):
        labels[patches(seed + 7 + number, shape, 12, 3) == 0] = 9
    truth[0, 0] = maps[1][0, 0] = 0
    window = draw(st.tuples(*[st.sampled_from([1, 2, 5, 16, 64])] * 2).filter(lambda s: max(s) > 2))
    return truth, maps, window


def counted(truth, maps, window, **options):
    small = {"least_task_pixels": 1, "cost_of_opening": 1, "rows_between_merges": 200}
    with tuned(window_shape=window, **small):
        named = dict(zip("ab", maps, strict=True))
        return segeval.count(reference=truth, predicted=named, **options)


def scored(truth, maps):
    return np.where((truth == 9) | (maps[1] == 9), -1, truth.astype(int))


@given(scenes(), st.integers(1, 7), st.sampled_from([0, 1, 1.5, 2, 4.3]), st.integers(1, 9))
def test_boundaries_and_objects_in_each_zone_for_any_windows(scene, width, tolerance, least):
    """Here 9 is a class, so every pixel is scored."""
    truth, maps, _ = scene
    zones = patches(1, truth.shape, 2, 7)
    options = {"boundary_width": width, "boundary_tolerance": tolerance, "min_object": least}
    counts = counted(*scene, **options, zones=zones, legend=NO_BACKGROUND, tile=8)
    pooled, by_zone = segeval.metrics(counts), segeval.metrics(counts, "zone")
    for name, predicted in zip("ab", maps, strict=True):
        whole, zone = pooled.sel(map=name), by_zone.sel(map=name, zone=zones[0, 0])
        for code in counts.classes:
            arguments = truth, predicted, code, width, tolerance, least
            assert_scores(whole, oracle.class_scores(*arguments), code)
            assert_scores(zone, oracle.class_scores(*arguments, within=zones == zones[0, 0]), code)


@given(scenes(), st.sampled_from([0, 1, 1.5, 3]), st.integers(0, 4))
def test_erosion_and_tolerance_for_any_windows(scene, erode, tolerance):
    truth, maps, _ = scene
    reference = scored(truth, maps)
    near = oracle.near_edge(np.where(truth == 9, -1, truth.astype(int)), erode) & (reference >= 0)
    kept = (reference >= 0) & ~near
    assume(kept.any())
    counts = counted(
        *scene,
        erode=erode,
        tolerance=tolerance,
        reference_nodata=9,
        predicted_nodata=9,
        missing="drop",
    )
    assert list(counts.pixels.items())[-1] == ("near_edge", near.sum())
    assert left_out(counts).get("predicted_nodata", 0) == ((truth != 9) & (maps[1] == 9)).sum()
    for name, predicted in zip("ab", maps, strict=True):
        own = counts.select(map=name)
        assert pairs(own) == naive_pairs(truth[kept], predicted[kept])
        matrix, forgiven = (
            own.matrix(tolerant=True),
            oracle.forgiven(reference, predicted, tolerance),
        )
        for (row, col), pixels in naive_pairs(truth[kept], forgiven[kept]).items():
            assert matrix.sel(reference=row, predicted=col) == pixels
        assert matrix.sum() == kept.sum()


def test_surface_dice_is_that_of_monai():
    metrics = pytest.importorskip("monai.metrics")
    torch = pytest.importorskip("torch")
    truth = np.array([patches(n, (70, 90), 4, 9) for n in range(3)])
    guess = spoiled(np.roll(truth, (2, 1), (1, 2)), 0, 0.02)
    counts = segeval.count(reference=truth, predicted=guess, boundary_tolerance=1.5)
    one_hot = (
        torch.tensor(labels[:, None] == np.arange(4)[:, None, None]) for labels in (guess, truth)
    )
    expected = metrics.compute_surface_dice(*one_hot, [1.5] * 4, include_background=True)
    np.testing.assert_allclose(segeval.metrics(counts, "image")["surface_dice"], expected, 1e-6)


def test_the_vessels_of_two_observers(data):
    folders = [data / "vessels" / f"observer{n}" for n in (1, 2)]
    counts = segeval.count(reference=folders[0], predicted=folders[1], boundary=True, objects=True)
    by_image = segeval.metrics(counts, "image").isel(label=[1])
    files = list(zip(*(sorted(folder.iterdir()) for folder in folders), strict=True))
    for number, both in enumerate(files[:4]):
        truth, guess = (np.asarray(Image.open(file).convert("L")) > 0 for file in both)
        diagonal = np.hypot(*truth.shape)
        widths = round(0.02 * diagonal), 0.0075 * diagonal
        expected = oracle.class_scores(truth.astype(int), guess, 1, *widths)
        assert_scores(by_image.isel(image=number), expected, counts.classes[1])
    over_images = segeval.metrics(counts)["boundary_f1_over_images"][1]
    assert over_images == pytest.approx(by_image["boundary_f1"].mean())
    monai, torch = pytest.importorskip("monai.metrics"), pytest.importorskip("torch")
    masks = (torch.tensor(mask)[None, None] for mask in (guess, truth))
    dice = monai.compute_surface_dice(*masks, [widths[1]], include_background=True)
    assert by_image["surface_dice"][3].item() == pytest.approx(dice.item(), rel=1e-6)


def spiral(side):
    """One line that winds from the rim to the centre, with background between its turns."""
    mask, (row, col), (down, across) = np.zeros((side, side), np.uint8), (0, 0), (0, 1)
    for length in (side - 1, *np.repeat(np.arange(side - 1, 0, -2), 2)):
        for _ in range(length):
            mask[row, col] = 1
            row, col = row + down, col + across
        down, across = across, -down
    return mask


def winding_pair():
    truth = np.kron(spiral(48), np.ones((2, 2), np.uint8))
    truth[40:60, 40:60] = patches(0, (20, 20), 4, 3)
    guess = spoiled(truth, 1, 0.002)
    guess[:2, 90] = 0  # this cuts off the start of the line
    return truth, guess


def all_scores(counts):
    return segeval.metrics(counts, "tile").drop_vars(["reference_area_ha", "predicted_area_ha"])


def test_an_object_that_winds_through_many_windows_is_one_for_any_workers(tune):
    truth, guess = winding_pair()
    files = {"reference": tif("r.tif", truth, **TILED, compress="deflate")}
    files["predicted"] = tif("p.tif", guess, **TILED, compress="deflate")
    whole = segeval.count(**files, **EVERYTHING, tile=24)
    assert_scores(
        segeval.metrics(whole), oracle.class_scores(truth.astype(int), guess, 1, 3, 2.5), 1
    )
    tune(window_shape=(16, 16), least_task_pixels=1, cost_of_opening=1, rows_between_merges=20)
    for workers in (1, 3):
        cut = segeval.count(**files, **EVERYTHING, tile=24, workers=workers)
        assert all_scores(cut).identical(all_scores(whole))


def test_a_cluster_of_processes_gives_the_same(cluster, tune):
    truth, guess = winding_pair()
    files = {"reference": tif("r.tif", truth, **TILED), "predicted": tif("p.tif", guess, **TILED)}
    expected = [all_scores(segeval.count(**files, **own)) for own in (EVERYTHING, {"erode": 1})]
    tune(window_shape=(16, 32), least_task_pixels=1, cost_of_opening=1)
    for options, scores in zip((EVERYTHING, {"erode": 1}), expected, strict=True):
        counts = segeval.count(**files, **options, scheduler=cluster.scheduler_address)
        assert all_scores(counts).identical(scores)


def cut_up(folder, labels, side):
    for top in range(0, len(labels), side):
        for left in range(0, len(labels), side):
            place = UTM["transform"] * Affine.translation(left, top)
            tif(
                f"{folder}/{top}_{left}.tif",
                labels[top : top + side, left : left + side],
                transform=place,
            )
    return folder


@pytest.mark.parametrize("options", [EVERYTHING, {"erode": 1}], ids=["measures", "erosion"])
@pytest.mark.parametrize("sides", [(32, 32), (40, 25), (96, 30)], ids=str)
def test_the_seams_of_mosaics_change_nothing_even_if_their_tiles_pair_by_name(sides, options):
    truth, guess = winding_pair()
    whole = segeval.count(reference=tif("r.tif", truth), predicted=tif("p.tif", guess), **options)
    folders = cut_up("r", truth, sides[0]), cut_up("p", guess, sides[1])
    tiled = segeval.count(reference=folders[0], predicted=folders[1], **options)
    assert all_scores(tiled).equals(all_scores(whole))


def test_repeated_blocks_give_what_plain_ones_do(tune):
    truth = np.tile(patches(0, (256, 256), 2, 128), (5, 6))
    guess = np.roll(truth, 3, 1)
    blocks = {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "deflate"}
    tune(window_shape=(256, 256))
    for options in (EVERYTHING, {"erode": 4}):
        repeated, plain = (
            segeval.count(
                reference=tif("r.tif", truth, **own),
                predicted=tif("p.tif", guess, **own),
                **options,
            )
            for own in (blocks, {})
        )
        assert all_scores(repeated).identical(all_scores(plain))


def test_a_map_that_is_right_on_every_scored_pixel_gets_1_whatever_it_has_elsewhere():
    truth, inside = patches(0, (60, 60)), patches(1, (60, 60), 3, 11) > 0
    guess = np.where(inside, truth, 3 - truth)
    options = EVERYTHING | {"mask": inside, "legend": dict(enumerate("abcd"))}
    scores = segeval.metrics(segeval.count(reference=truth, predicted=guess, **options))
    assert all(
        (scores[name] == 1).all() for name in ("boundary_iou", "boundary_f1", "panoptic_quality")
    )


def test_a_class_that_erosion_removes_is_named_unless_another_batch_has_it():
    road = np.zeros((20, 20), np.uint8)
    road[9] = 1
    options = {"erode": 2, "legend": {0: "Field", 1: "Road"}}
    thin = segeval.count(reference=road, predicted=road, **options)
    assert has_note(thin, "--erode 2 leaves no reference pixel of the class Road")
    wide = segeval.count(reference=road * 0 + 1, predicted=road, **options)
    assert not has_note(thin + wide, "--erode")


def test_scores_and_error_maps_follow_the_erosion():
    truth = patches(0, (40, 40), 2, 8)
    kept = ~oracle.near_edge(truth.astype(int), 2)
    scores = segeval.count_scores(reference=truth, scores=truth * 0.5, erode=2)
    assert (scores.pixels["scored"], scores.pixels["near_edge"]) == (kept.sum(), (~kept).sum())
    counts = segeval.count(
        reference=tif("r.tif", truth), predicted=tif("p.tif", 1 - truth), erode=2, as_is=True
    )
    segeval.error_map(counts, "errors.tif")
    np.testing.assert_array_equal(np.asarray(Image.open("errors.tif")) > 0, kept)


def test_a_file_that_is_not_scored_does_not_turn_seams_into_edges():
    truth, guess = winding_pair()
    folders = {"reference": cut_up("r", truth, 48), "predicted": cut_up("p", guess, 48)}
    expected = all_scores(segeval.count(**folders, objects=True))
    tif("p/extra.tif", 1 - guess[:48, :48], transform=UTM["transform"] * Affine.translation(9, 9))
    with_extra = segeval.count(**folders, objects=True)
    assert has_note(with_extra, "extra.tif")
    assert all_scores(with_extra).equals(expected)
