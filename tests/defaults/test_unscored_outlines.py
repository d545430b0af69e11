"""Pixels that are not scored make no edge and cut no object, and the background has no objects."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import segeval
from segeval.scan.readers import SceneReader
from segeval.scan.tasks import tuned
from tests import spatial_oracles as oracle
from tests.helpers import ROOT, TILED, cut, has_note, patches, png, run, run_json, spoiled, tif

pytestmark = pytest.mark.usefixtures("here")

VOID, NODATA = 255, 254
CODES = {"ignore": VOID, "reference_nodata": NODATA, "predicted_nodata": NODATA}
BOUNDARY = ("boundary_iou", "boundary_precision", "boundary_recall", "boundary_f1", "surface_dice")
WIDTHS = {"boundary_width": 3, "boundary_tolerance": 2}
SMALL_TASKS = {"least_task_pixels": 1, "cost_of_opening": 1, "rows_between_merges": 200}


def smooth(seed, scale, side=384):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), scale)


def highest(values, share):
    return values > np.quantile(values, 1 - share)


def blanked(labels, where, code):
    return np.where(where, code, labels).astype(np.uint8)


def count(reference, predicted, **options):
    # `as_is`, since these tests are of what is measured, however many gaps a map has.
    return segeval.count(reference=reference, predicted=predicted, as_is=True, **CODES | options)


def scores(reference, predicted, **options):
    return segeval.metrics(count(reference, predicted, **options))


def disc(radius, shift=0, side=200):
    rows, cols = np.indices((side, side)) - side // 2
    return (np.hypot(rows, cols - shift) <= radius).astype(np.uint8)


def with_rim(labels, width=5):
    """Void along every outline, as in VOC. An odd width has its extra pixel outside."""
    inside, outside = (ndimage.distance_transform_edt(labels == code) for code in (1, 0))
    rim = np.where(labels == 1, inside <= width // 2, outside <= width - width // 2)
    return blanked(labels, rim, VOID)


BLOBS = np.argmax([smooth(seed, 10) for seed in range(3)], axis=0).astype(np.uint8)
GAPS = {
    "1% speckle": highest(smooth(10, 0), 0.01),
    "10% speckle": highest(smooth(11, 0), 0.1),
    "small clouds": highest(smooth(12, 2), 0.1),
    "large clouds": highest(smooth(13, 6), 0.1),
    "square clouds": patches(14, BLOBS.shape, 10, 8) == 0,
}


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("truth", [BLOBS, patches(0, BLOBS.shape, 3, 23)], ids=["blobs", "squares"])
def test_scattered_gaps_on_either_side_move_no_boundary_score_by_over_3_points(truth, gap):
    maps = [np.roll(truth, shift, (0, 1)) for shift in (1, 2, 3, 5)]
    for guess in [*maps, spoiled(maps[0], 0, 0.03)]:
        clear = scores(truth, guess, **WIDTHS)
        in_reference = scores(blanked(truth, GAPS[gap], VOID), guess, **WIDTHS)
        in_map = scores(truth, blanked(guess, GAPS[gap], NODATA), **WIDTHS)
        for name in (f"mean_{name}" for name in BOUNDARY):
            assert abs(in_reference[name] - clear[name]) <= 0.03, name
            assert abs(in_map[name] - clear[name]) <= 0.03, name


def test_cloud_does_not_pass_a_gate_on_boundaries():
    guess = tif("map.tif", np.roll(BLOBS, 5, (0, 1)))
    for truth in (BLOBS, blanked(BLOBS, GAPS["small clouds"], VOID)):
        line = guess, "--reference", tif("truth.tif", truth, nodata=VOID), "--boundary"
        run("evaluate", *line, "--fail-if", "mean_boundary_iou<0.2", code=3)


@pytest.mark.parametrize("gap", GAPS)
def test_a_map_that_is_right_on_every_scored_pixel_gets_1(gap):
    hidden, wrong = GAPS[gap], blanked(BLOBS, GAPS[gap], 2 - BLOBS)
    ignored = scores(blanked(BLOBS, hidden, VOID), wrong, **WIDTHS)
    assert all(ignored[f"mean_{name}"] == 1 for name in BOUNDARY)
    for both in ((blanked(BLOBS, hidden, NODATA), wrong), (BLOBS, blanked(BLOBS, hidden, NODATA))):
        found = scores(*both, **WIDTHS, objects=True)
        assert all(found[f"mean_{name}"] == 1 for name in (*BOUNDARY, "panoptic_quality"))


def test_an_ignored_class_makes_no_false_edges_in_a_map_that_is_a_pixel_off():
    truth = patches(0, (200, 200), 4, 20)
    guess = np.pad(truth % 3, 1, "edge")[:-2, :-2]
    assert scores(truth, guess, ignore=3, **WIDTHS)["mean_boundary_precision"] > 0.99


@pytest.mark.parametrize("rim", [1, 5, 7, 12])
def test_an_outline_under_a_void_rim_is_measured(rim):
    truth = with_rim(disc(60), rim)
    right, near, far, constant = (
        scores(truth, guess, boundary=True).sel(label=1)
        for guess in (disc(60), disc(60, 10), disc(60, 25), disc(200))
    )
    for name in BOUNDARY:
        assert right[name] == 1 > near[name] > far[name] > constant[name] == 0, name


def test_a_rim_changes_little_where_the_map_strays_beyond_it():
    clear, rimmed = (
        scores(truth, disc(60, 25), boundary=True) for truth in (disc(60), with_rim(disc(60)))
    )
    for name in BOUNDARY:
        assert rimmed[name][1].item() == pytest.approx(clear[name][1].item(), abs=0.08)


def test_a_map_gains_nothing_by_blanking_a_rim_of_its_own():
    guess = blanked(disc(63), with_rim(disc(60), 8) == VOID, NODATA)
    assert np.isnan(scores(disc(60), guess, **WIDTHS)["boundary_f1"][1])


@pytest.mark.parametrize("gap", GAPS)
def test_tolerance_and_erosion_excuse_no_error_because_of_a_gap(gap):
    guess, hidden = np.roll(BLOBS, 4, (0, 1)), GAPS[gap]
    too_far = (oracle.forgiven(BLOBS, guess, 2) != BLOBS) & ~hidden
    inside = (guess != BLOBS) & ~oracle.near_edge(BLOBS, 2) & ~hidden
    for both in ((blanked(BLOBS, hidden, VOID), guess), (BLOBS, blanked(guess, hidden, NODATA))):
        tolerant, eroded = count(*both, tolerance=2).matrix(tolerant=True), count(*both, erode=2)
        assert tolerant.sum() - np.trace(tolerant) >= too_far.sum() > 0
        assert eroded.pixels["scored"] - np.trace(eroded.matrix()) >= inside.sum() > 0


@pytest.mark.parametrize("flag", ["--ignore", "--reference-nodata"])
def test_a_blob_over_a_void_rim_is_one_object(flag):
    truth, guess = with_rim(disc(60)), disc(62, 2)
    line = png("guess.png", guess), "--reference", png("truth.png", truth), flag, VOID
    (found,) = run_json("evaluate", *line, "--objects")["maps"]
    both, either = ((truth == 1) & (guess == 1)), ((truth == 1) | (guess == 1)) & (truth != VOID)
    assert ndimage.label(guess * (truth != VOID))[1] > 1
    assert found["per_class"]["objects_false"] == [0, 0]
    assert found["overall"]["mean_panoptic_quality"] == pytest.approx(both.sum() / either.sum())


@pytest.mark.parametrize(("on_void", "false"), [(4, 1), (5, 1), (6, 0), (10, 0)])
def test_an_unmatched_object_is_false_unless_over_half_of_it_is_void(on_void, false):
    truth, guess = np.zeros((2, 30, 30), np.uint8)
    truth[20:, 20:] = guess[20:, 20:] = guess[2:5, :10] = 1
    truth[:10, :on_void] = VOID
    assert scores(truth, guess, objects=True)["objects_false"][1] == false


def test_ignored_pixels_part_the_objects_of_the_reference_and_nodata_does_not():
    road = np.zeros((9, 40), np.uint8)
    road[4] = 1
    gap = np.indices(road.shape)[1] == 10

    def fates(truth, guess):
        found = scores(truth, guess, objects=True).sel(label=1)
        return [found[f"objects_{fate}"] for fate in ("found", "missed", "false")]

    assert fates(blanked(road, gap, VOID), road) == [1, 1, 0]
    assert fates(blanked(road, gap, NODATA), road) == [1, 0, 0]
    assert fates(road, blanked(road, gap, NODATA)) == [1, 0, 0]
    assert fates(road, blanked(road * 0, gap, NODATA)) == [0, 1, 0]


@st.composite
def broken_scenes(draw):
    """A reference and two maps with gaps of every kind, a mask, and the shape of a window."""
    seed, shape = draw(st.integers(0, 10**6)), draw(st.tuples(*[st.integers(8, 70)] * 2))
    truth = patches(seed, shape, 3, draw(st.sampled_from([3, 9, 25]))) + 1
    shift, noise = draw(st.integers(-6, 6)), draw(st.sampled_from([0, 0.03, 0.5]))
    maps = [spoiled(np.roll(truth - 1, shift, axis), seed, noise) + 1 for axis in (0, 1)]
    if rim := draw(st.sampled_from([0, 1, 3, 7])):
        truth[oracle.near_edge(truth, rim)] = draw(st.sampled_from([VOID, NODATA]))
    inside = np.ones(shape, np.uint8)
    gaps = (truth, VOID), (truth, NODATA), (maps[0], VOID), (maps[1], NODATA), (inside, 0)
    for number, (labels, code) in enumerate(gaps, 1):
        if side := draw(st.sampled_from([0, 1, 4, 20])):
            labels[patches(seed + number, shape, 10, side) == 0] = code
    truth[0, 0] = maps[1][0, 0] = inside[0, 0] = 1
    return truth, maps, inside, draw(st.tuples(*[st.sampled_from([5, 16, 128])] * 2))


@given(broken_scenes(), st.integers(1, 7), st.sampled_from([0, 1.5, 4.3]), st.integers(1, 9))
def test_any_windows_give_what_a_naive_version_does(scene, width, tolerance, least):
    truth, maps, inside, window = scene
    zones = patches(1, truth.shape, 2, 7)
    options = {"boundary_width": width, "boundary_tolerance": tolerance, "min_object": least}
    options |= CODES | {"mask": inside, "zones": zones, "tile": 8, "as_is": True}
    with tuned(window_shape=window, **SMALL_TASKS):
        counts = segeval.count(reference=truth, predicted={"a": maps[0], "b": maps[1]}, **options)
    pooled, by_zone = segeval.metrics(counts), segeval.metrics(counts, "zone")
    ignored, nodata = ((truth == code) & (inside > 0) for code in (VOID, NODATA))
    reference = np.where((truth < NODATA) & (inside > 0), truth.astype(int), -1)
    for name, guess in zip("ab", maps, strict=True):
        predicted = np.where(guess < NODATA, guess.astype(int), -1)
        zone = by_zone.sel(map=name, zone=zones[0, 0])
        units = (pooled.sel(map=name), True), (zone, zones == zones[0, 0])
        for code in counts.classes:
            sizes, gaps = (width, tolerance, least), (ignored, nodata, maps[1] == NODATA)
            pixels = oracle.broken_pixels(reference, predicted, code, *sizes, *gaps)
            for result, within in units:
                sums = {key: (own * within).sum() for key, own in pixels.items()}
                oracle.assert_scores(result, oracle.scores(sums), code)


@pytest.mark.parametrize("stray", [1, 2, VOID])
def test_small_windows_of_one_class_among_gaps_count_as_the_whole_image_does(stray, tune):
    sea = np.where(patches(0, (200, 200), 3, 40) == 0, NODATA, 1).astype(np.uint8)
    sea[:20] = sea[90:110, 90:110] = 1
    guess = sea.copy()
    guess[98:103, 98:103] = stray
    whole = segeval.metrics(count(sea, guess, **WIDTHS))[list(BOUNDARY)]
    tune(window_shape=(16, 16), **SMALL_TASKS)
    assert segeval.metrics(count(sea, guess, **WIDTHS))[list(BOUNDARY)].equals(whole)
    assert (whole["boundary_iou"].sel(label=1) == 1) == (stray == 1)


def test_workers_seams_and_repeated_blocks_change_nothing(tune):
    truth = np.tile(with_rim(disc(20, side=64)), (4, 5))
    truth[70:75, 92:100] = 0  # this shows some of one outline, just beyond a window's usual halo
    guess = np.tile(blanked(disc(22, 5, side=64), patches(0, (64, 64), 30, 2) == 0, NODATA), (4, 5))

    def by_tile(reference, predicted, **more):
        counts = count(reference, predicted, **WIDTHS, objects=True, tile=32, **more)
        return segeval.metrics(counts, "tile")[[*BOUNDARY, "panoptic_quality", "objects_false"]]

    files = [
        tif(f"{n}.tif", own, **TILED, compress="deflate") for n, own in enumerate([truth, guess])
    ]
    whole = by_tile(*files)
    assert by_tile(cut("r", truth, [90], [100]), cut("p", guess, [90], [100])).equals(whole)
    tune(window_shape=(64, 64), **SMALL_TASKS)
    assert all(by_tile(*files, workers=workers).equals(whole) for workers in (1, 3))


def test_a_scene_that_is_scored_throughout_is_read_once_with_the_least_halo(tune, monkeypatch):
    read, labels = [], SceneReader.labels

    def recorded(self, layer, window):
        read.append(window.shape)
        return labels(self, layer, window)

    monkeypatch.setattr(SceneReader, "labels", recorded)
    tune(window_shape=(128, 128))
    count(*[tif("r.tif", BLOBS, **TILED)] * 2, **WIDTHS, objects=True)
    assert (len(read), max(read)) == (2 * 9, (134, 134))


def test_a_scene_with_gaps_throughout_reads_only_its_first_window_twice(tune, monkeypatch):
    read, labels = [], SceneReader.labels

    def recorded(self, layer, window):
        read.append(window)
        return labels(self, layer, window)

    monkeypatch.setattr(SceneReader, "labels", recorded)
    tune(window_shape=(128, 128))
    speckled = BLOBS.copy()
    speckled[::9, ::9] = 255
    count(*[tif("r.tif", speckled, nodata=255, **TILED)] * 2, **WIDTHS, objects=True)
    assert len(read) == 2 * (9 + 1)


def buildings():
    """One of two buildings is found, with an IoU of 0.8, and one is invented."""
    truth, guess = np.zeros((2, 60, 60), np.uint8)
    truth[5:15, 5:15] = truth[30:40, 5:15] = guess[5:13, 5:15] = guess[45:50, 45:50] = 1
    return truth, guess


@pytest.mark.parametrize(
    ("codes", "legend"),
    [
        ([0, 1], None),
        ([0, 255], None),
        ([0, 1], {0: "No building", 1: "Building"}),
        ([1, 2], {1: "Background", 2: "Building", 3: "Road"}),
        ([7, 0], {0: "Building", 7: "_background_"}),
    ],
)
def test_the_background_has_no_objects(codes, legend):
    truth, guess = (np.array(codes, np.uint8)[own] for own in buildings())
    files = {"reference": tif("r.tif", truth), "predicted": tif("p.tif", guess)}
    found = segeval.metrics(segeval.count(**files, legend=legend, objects=True))
    assert found["mean_panoptic_quality"] == pytest.approx(0.8 / 2)
    assert found["mean_object_f1"] == 0.5
    assert found["objects_found"].sum() == 1


def test_an_unnamed_0_is_the_background_of_masks_but_not_of_land_cover():
    truth, guess = buildings()
    truth[55:, :5] = guess[55:, :5] = 2
    masks = run_json(
        "evaluate", png("p.png", guess), "--reference", png("r.png", truth), "--objects"
    )
    assert masks["maps"][0]["overall"]["mean_panoptic_quality"] == pytest.approx((0.4 + 1) / 2)
    assert any("Class 0 is taken to be the background" in note for note in masks["notes"])
    named = scores(truth, guess, objects=True, legend=dict(enumerate(["Road", "Car", "Bus"])))
    with_a_crs = scores(tif("r.tif", truth), tif("p.tif", guess), objects=True)
    assert named["objects_found"].values.tolist() == with_a_crs["objects_found"].values.tolist()
    assert named["objects_found"][0] == 1


def counts_of_the_saved_disc(truth):
    return segeval.count(
        reference=truth, predicted=disc(62, 2), ignore=VOID, boundary=True, objects=True
    )


def test_a_run_that_was_cut_at_unscored_pixels_says_so_and_joins_no_other_rules():
    """segeval 0.2.0 saved the file, from the same arrays."""
    old = segeval.load(ROOT / "tests" / "known" / "void-rim-0.2.0.nc")
    new = counts_of_the_saved_disc(with_rim(disc(60)))
    assert segeval.metrics(old)["objects_false"][1] > 0
    with pytest.raises(segeval.InputError, match=r"from segeval 0\.2\.0.*Count its rasters again"):
        new + old
    both = segeval.Counts.side_by_side({"old": old, "new": new})
    assert has_note(both, "boundary metrics", "objects metrics", "of old are not used")
    for name, counts in {"old": old, "sum": counts_of_the_saved_disc(disc(60)) + old}.items():
        segeval.save(counts, f"{name}.nc")
        notes = run_json("evaluate", f"{name}.nc")["notes"]
        assert sum("counted by segeval 0.2.0" in note for note in notes) == 1
    segeval.save(new, "new.nc")
    assert not has_note(segeval.load("new.nc") + new, "0.2.0")
    assert not has_note(segeval.load(ROOT / "tests" / "known" / "version-3.nc"), "0.2.0")
