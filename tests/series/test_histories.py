"""A series against a naive version, which follows each pixel in plain Python."""

from collections import Counter
from itertools import groupby, pairwise

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.transform import Affine

import segeval
from segeval.formats.gdal.tiff_blocks import TiffBlocks
from segeval.scan.tasks import tuned
from tests.helpers import (
    TILED,
    at,
    has_note,
    patches,
    run,
    run_csv,
    run_json,
    spoiled,
    tables_around_netcdf,
    tif,
    vector,
)

KINDS = ("ever_changed", "changed_once", "returned", "flicker")


def random_stack(seed, dates, shape=(23, 70), classes=4, rate=0.1):
    """Each date is the one before with some pixels drawn afresh, and some changes are undone."""
    stack = [patches(seed, shape, classes)]
    for date in range(1, dates):
        stack.append(spoiled(stack[-2 if date % 3 == 2 else -1], seed + date, rate, classes))
    return np.array(stack)


def naive(stack, is_scored, weights=None):
    """The size of each class at each date, of each kind of change, and of each trajectory."""
    sizes, kinds, trajectories = Counter(), Counter(dict.fromkeys(KINDS, 0)), Counter()
    weights = np.ones(is_scored.shape, int) if weights is None else weights
    for own, weight in zip(stack[:, is_scored].T.tolist(), weights[is_scored], strict=True):
        changes = sum(before != after for before, after in pairwise(own))
        triples = zip(own, own[1:], own[2:], strict=False)
        kinds["ever_changed"] += weight * (changes > 0)
        kinds["changed_once"] += weight * (changes == 1)
        kinds["returned"] += weight * (changes > 0 and own[0] == own[-1])
        kinds["flicker"] += weight * any(a == c != b for a, b, c in triples)
        trajectories[tuple(code for code, _ in groupby(own))] += weight
        sizes.update(dict.fromkeys(enumerate(own), weight))
    return sizes, kinds, trajectories


def listed(result, unit="pixels"):
    rows = zip(result["trajectory"].values, result[f"trajectory_{unit}"].values, strict=True)
    return {tuple(map(int, text.split(","))): size for text, size in rows if text}


def check(result, stack, is_scored, weights=None):
    unit = "pixels" if weights is None else "ha"
    sizes, kinds, trajectories = naive(stack, is_scored, weights)
    found = result["series_pixels" if weights is None else "series_area_ha"].values
    expected = [
        [sizes[date, code] for code in result["label"].values] for date in range(len(stack))
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert {name: result[f"{name}_{unit}"].item() for name in KINDS} == pytest.approx(dict(kinds))
    ours = listed(result, unit)
    assert ours == pytest.approx({path: trajectories[path] for path in ours})
    assert list(ours.values()) == pytest.approx(sorted(trajectories.values())[::-1][: len(ours)])
    changing = sum(len(path) > 1 for path in ours)
    assert changing == 20 or len(ours) == len(trajectories)


def of_whole(result):
    whole = result.drop_dims("zone")
    return whole.rename({name: name.removesuffix("_whole") for name in whole.data_vars})


def by_date(stack):
    return {str(2001 + date): own for date, own in enumerate(stack)}


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    dates=st.integers(3, 9),
    window=st.tuples(st.integers(3, 30), st.integers(3, 80)),
    dtype=st.sampled_from([np.uint8, np.int32]),
    has_gaps=st.booleans(),
    has_mask=st.booleans(),
)
def test_a_series_agrees_with_numpy(seed, dates, window, dtype, has_gaps, has_mask):
    stack, random = random_stack(seed, dates).astype(dtype), np.random.default_rng(seed)
    stack[random.random(stack.shape) < 0.02 * has_gaps] = 9
    stack[random.random(stack.shape) < 0.02 * has_gaps] = 8
    zones, mask = patches(seed, stack.shape[1:], 3, 9), patches(seed + 1, stack.shape[1:], 5, 7) > 0
    options = {
        "predicted_nodata": 9,
        "ignore": 8,
        "mask": mask if has_mask else None,
        "as_is": True,
    }
    with tuned(window_shape=window, least_task_pixels=200, rows_between_merges=20):
        result = segeval.change(by_date(stack), zones=zones, **options)
    is_studied = mask if has_mask else np.ones_like(mask)
    is_scored = (stack < 8).all(axis=0) & is_studied
    check(of_whole(result), stack, is_scored)
    for zone in result["zone"].values:
        check(result.sel(zone=zone), stack, is_scored & (zones == zone))
    left_out = (stack < 8).any(axis=0) & is_studied & ~is_scored
    assert result["left_out_pixels_whole"] == left_out.sum()


@pytest.mark.parametrize(
    "case", ["alike", "zones and mask", "own nodata", "mask band", "moved", "other blocks"]
)
def test_files_that_are_followed_block_by_block_agree_with_numpy(here, tune, monkeypatch, case):
    tune(window_shape=(64, 96))
    stack, random = random_stack(10, 5, (150, 220)), np.random.default_rng(0)
    stack[:, 64:96, :32] = 1
    stack[random.random(stack.shape) < 0.02] = 9
    is_scored, options = (stack < 9).all(axis=0), {}
    blocks = {"tiled": True, "blockxsize": 32, "blockysize": 32, "compress": "deflate", "nodata": 9}
    paths = [tif(f"{2001 + date}.tif", own, **blocks) for date, own in enumerate(stack)]
    zones, mask = patches(1, is_scored.shape, 3, 23), patches(2, is_scored.shape, 5, 17) > 0
    if case == "zones and mask":
        mask[:64] = True  # a window that the mask cuts is read whole
        options = {"zones": tif("z.tif", zones, **TILED), "mask": tif("m.tif", mask, "u1", **TILED)}
        is_scored &= mask
    elif case == "own nodata":
        tif(paths[2], stack[2] + 8 * (stack[2] == 9), "u1", **blocks | {"nodata": 17})
    elif case == "mask band":
        tif(paths[2], stack[2], mask=mask, **blocks)
        is_scored &= mask
    elif case == "moved":
        wider = np.pad(stack[2], ((32, 0), (64, 0)), constant_values=3)
        tif(paths[2], wider, transform=at(-32, -64), **blocks)
    elif case == "other blocks":
        tif(paths[2], stack[2], **blocks | {"blockxsize": 48})
    found, whole_blocks = [], TiffBlocks.whole_blocks
    monkeypatch.setattr(
        TiffBlocks,
        "whole_blocks",
        lambda *own: found.append(blocks := whole_blocks(*own)) or blocks,
    )
    result = segeval.change(paths, as_is=True, **options)
    assert any(found) == (case != "other blocks")
    check(of_whole(result) if options else result, stack, is_scored)
    for zone in range(3 * bool(options)):
        check(result.sel(zone=zone), stack, is_scored & (zones == zone))


def test_the_definitions_on_single_pixels():
    pixels = [[1, 1, 1, 1], [1, 1, 2, 2], [1, 2, 1, 1], [1, 2, 2, 1], [1, 2, 3, 3], [1, 2, 1, 3]]
    result = segeval.change(np.array(pixels).T[:, None, :], as_is=True)
    found = {name: result[f"{name}_pixels"].item() for name in KINDS}
    assert found == {"ever_changed": 5, "changed_once": 1, "returned": 2, "flicker": 2}
    assert listed(result) == {(1, 2, 1): 2, (1,): 1, (1, 2): 1, (1, 2, 3): 1, (1, 2, 1, 3): 1}


def test_areas_in_degrees_follow_each_rows_ground(here, small_windows):
    stack, geod = random_stack(1, 4), pytest.importorskip("pyproj").Geod(ellps="WGS84")
    place = {"crs": "EPSG:4326", "transform": Affine(0.5, 0, 0, 0, -0.5, 70)}
    result = segeval.change(tif("stack.tif", stack, **place))
    boxes = (shapely.box(0, 69.5 - row / 2, 0.5, 70 - row / 2) for row in range(stack.shape[1]))
    rows = [geod.geometry_area_perimeter(box.segmentize(0.01))[0] / 1e4 for box in boxes]
    _, kinds, trajectories = naive(stack, stack[0] >= 0, np.outer(rows, np.ones(stack.shape[2])))
    assert result["returned_ha"].item() == pytest.approx(kinds["returned"], rel=1e-5)
    ours = listed(result, "ha")
    assert ours == pytest.approx({path: trajectories[path] for path in ours}, rel=1e-5)


def test_blocks_and_whole_windows_give_the_same_areas(here, tune):
    """In degrees, the cells of equal pixel area cut across the blocks."""
    tune(window_shape=(64, 96))
    stack = random_stack(11, 4, (128, 192))
    place = {"crs": "EPSG:4326", "transform": Affine(0.1, 0, 0, 0, -0.1, 70)}
    blocks = {"tiled": True, "blockxsize": 32, "blockysize": 32, "compress": "deflate"}
    ours = segeval.change([tif(f"{n}.tif", own, **place, **blocks) for n, own in enumerate(stack)])
    whole = segeval.change(tif("stack.tif", stack, **place))
    np.testing.assert_allclose(ours["series_area_ha"], whole["series_area_ha"], rtol=1e-9)
    assert listed(ours, "ha") == pytest.approx(listed(whole, "ha"), rel=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_trajectories_stay_exact_when_most_must_be_dropped(seed):
    stack = random_stack(seed, 8, (120, 90), 4, rate=0.06)
    zones = np.indices(stack.shape[1:])[0] // 70
    _, _, every = naive(stack, zones >= 0)
    assert len(every) > 120
    with tuned(
        window_shape=(20, 90), least_task_pixels=1, rows_between_merges=20, most_trajectories=100
    ):
        result = segeval.change(by_date(stack), zones=zones, as_is=True)
    for own, is_scored in ((of_whole(result), zones >= 0), (result.sel(zone=1), zones == 1)):
        ours, truth = listed(own), naive(stack, is_scored)[2]
        assert len(ours) > 15
        assert ours == {path: truth[path] for path in ours}
        assert list(ours.values()) == sorted(truth.values())[::-1][: len(ours)]


def test_a_trajectory_that_is_large_in_one_place_is_counted_again():
    """Where it is small it is dropped, so one pass would give it too few pixels."""
    stack = np.random.default_rng(0).integers(2, 9, (5, 40, 50), np.uint8)
    stack[:, 20:] = np.array([0, 1, 0, 1, 1])[:, None, None]
    stack[:, 0, 0] = stack[:, -1, -1]
    stack[:, 1:5] = stack[:, 5:9] = stack[:, 9:13]
    with tuned(window_shape=(20, 50), least_task_pixels=1, most_trajectories=50):
        result = segeval.change(by_date(stack), as_is=True)
    assert listed(result) == {(0, 1, 0, 1): 1001}
    assert has_note(result, "fewer of the largest are listed")


def test_a_level_equals_a_run_on_recoded_maps(here, small_windows):
    stack, groups = random_stack(2, 5), {0: 1, 1: 2, 2: 1, 3: 2}
    legend = segeval.Legend({code: f"c{code}" for code in groups}, levels={"top": groups})
    options = {"zones": tif("zones.tif", patches(0, stack.shape[1:], 2, 11)), "as_is": True}
    result = segeval.change(tif("s.tif", stack), legend=legend, legend_level="top", **options)
    alone = segeval.change("s.tif", predicted_recode=groups, **options)
    for name, own in alone.data_vars.items():
        ours = result[f"{name}_at_top"].values
        assert ours.tolist() == (
            own.values.tolist() if own.dtype == object else pytest.approx(own.values)
        )


def test_zones_that_overlap_each_have_the_shared_ground(here):
    stack = random_stack(3, 4)
    boxes = [
        shapely.box(500_000 + 10 * a, 4_999_000, 500_000 + 10 * b, 5_000_000)
        for a, b in ((0, 40), (30, 60))
    ]
    zones = vector("zones.gpkg", boxes, "EPSG:32633", name=np.array(["a", "b"], object))
    result = segeval.change(tif("s.tif", stack), zones=zones, zone_field="name")
    cols = np.indices(stack.shape[1:])[1]
    check(result.sel(zone="b"), stack, (cols >= 30) & (cols < 60))
    check(of_whole(result), stack, cols >= 0)


def test_plain_ground_that_is_not_read_again_still_counts(here, tune):
    tune(window_shape=(256, 256))
    stack = np.ones((3, 512, 768), np.uint8)
    stack[1, :256], stack[2, 300:310, :20], stack[:, 256:, 512:] = 2, 3, 0
    paths = [
        tif(f"{n}.tif", own, nodata=0, tiled=True, compress="deflate")
        for n, own in enumerate(stack)
    ]
    result = segeval.change(paths, trajectory_map="t.tif", as_is=True)
    assert listed(result) == {(1, 2, 1): 256 * 768, (1,): 256 * 512 - 200, (1, 3): 200}
    assert result["trajectory_ha"][0] == pytest.approx(256 * 768 / 100, rel=1e-3)


@pytest.mark.parametrize(
    ("names", "values"), [((2001, 2005, 2009, 2013),) * 2, ("abcd", (1, 2, 3, 4))]
)
def test_the_trajectory_map(here, small_windows, names, values):
    stack = random_stack(4, 4) + 1
    stack[2, :3] = 0
    paths = [tif(f"{name}.tif", own, nodata=0) for name, own in zip(names, stack, strict=True)]
    run("change", *paths, "--trajectory-map", "t.tif")
    with rasterio.open("t.tif") as file:
        bands, tags = file.read(masked=True), file.tags()
    is_change, later = stack[1:] != stack[:-1], np.array(values[1:])
    first, last = later[is_change.argmax(axis=0)], later[::-1][is_change[::-1].argmax(axis=0)]
    expected = np.array([is_change.sum(axis=0), first, last]) * is_change.any(axis=0)
    assert (bands.mask == (stack == 0).any(axis=0)).all()
    assert (bands == expected).all()
    assert tags[f"DATE_{values[1]}"] == str(names[1])


def test_no_ground_has_a_class_at_every_date(here):
    stack = np.array([[[1, 0, 1]], [[1, 2, 0]], [[0, 1, 2]]], np.uint8)
    printed = run("change", tif("s.tif", stack, nodata=0), "--as-is", "--report", "r.html").stdout
    assert "No pixel has a class at all 3 dates." in printed
    assert "3 pixels (100.0%)" in printed


def test_every_format_has_the_same_series(here):
    stack = random_stack(5, 4)
    line = "change", tif("s.tif", stack, **TILED)
    series = run_json(*line)["series"]
    sizes, kinds, trajectories = naive(stack, stack[0] >= 0)
    assert series["pixels"] == [[sizes[date, code] for code in range(4)] for date in range(4)]
    assert series["area_ha"] == pytest.approx(np.array(series["pixels"]) / 100, rel=1e-3)
    assert series["flicker_ha"] == pytest.approx(kinds["flicker"] / 100, rel=1e-3)
    assert all(own["pixels"] == trajectories[(*own["classes"],)] for own in series["trajectories"])
    rows = {(r["metric"], r["from"], r["class"]): float(r["value"]) for r in run_csv(*line)}
    assert rows["series_pixels", "band 2", "3"] == sizes[1, 3]
    assert rows["trajectory_pixels", "band 1", "0 → 1"] == trajectories[0, 1]
    assert rows["returned_pixels", "band 1", ""] == kinds["returned"]


def test_a_series_with_a_level_reads_back_from_netcdf(here):
    stack, names = random_stack(6, 4), {code: f"c{code}" for code in range(4)}
    legend = segeval.Legend(names, levels={"Level 1": {0: "A", 1: "A", 2: "B", 3: "B"}})
    options = {"legend": legend, "legend_level": "Level 1", "zones": patches(1, stack.shape[1:], 2)}
    result = segeval.change(stack, **options)
    before, after = tables_around_netcdf(result, here)
    assert before == after
    assert "A → B → A" in before["level-1-zone-trajectories.csv"]


def test_a_series_on_a_cluster(here, cluster, small_windows):
    stack = random_stack(7, 5)
    result = segeval.change(tif(here / "s.tif", stack), scheduler=cluster.scheduler_address)
    check(result, stack, stack[0] >= 0)


@pytest.mark.parametrize("options", [{}, {"binary": True}, {"predicted_recode": {1: 2}}])
def test_each_step_equals_a_run_of_its_two_dates(here, small_windows, options):
    """The dates differ in their types and nodata, so their windows have no coding in common."""
    stack, random = random_stack(8, 4), np.random.default_rng(0)
    stack[random.random(stack.shape) < 0.05] = 7
    types, tags = (np.uint8, np.int16, np.uint8, np.float32), (7, 7, 3, 7)
    paths = [tif(f"{n}.tif", stack[n].astype(types[n]), nodata=tags[n]) for n in range(4)]
    places = {
        name: tif(f"{name}.tif", patches(n, stack.shape[1:], 3, 9))
        for n, name in enumerate(("zones", "mask"))
    }
    options = options | places | {"ignore": 7, "as_is": True}
    result = segeval.change(paths, **options)
    for step, (earlier, later) in enumerate([(0, 1), (1, 2), (2, 3), (0, 3)]):
        alone = segeval.change([paths[earlier], paths[later]], **options)
        for name, own in alone.isel(step=0).data_vars.items():
            np.testing.assert_allclose(result[name].isel(step=step), own, atol=1e-9, err_msg=name)


def test_a_code_that_the_legend_lacks_names_its_date(here):
    stack = random_stack(9, 4)
    stack[2, 5, :3] = 9
    paths = [tif(f"{2001 + date}.tif", own) for date, own in enumerate(stack)]
    with pytest.raises(segeval.InputError, match=r"2003\.tif has .* of code 9"):
        segeval.change(paths, legend=dict(enumerate("abcd")))
