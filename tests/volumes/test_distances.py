"""Distances between edges, against SciPy, MONAI and published values."""

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from rasterio.transform import Affine
from scipy import ndimage
from scipy.spatial.distance import cdist

import segeval
from segeval import InputError, Legend, count, metrics
from segeval.kernels.distances import NearestVoxels
from tests.helpers import UTM, png, refusal, run, run_json, text, tif
from tests.volumes.helpers import (
    DISTANCES,
    SPACING,
    distances_of,
    naive_distances,
    nifti,
    organs,
)

pytestmark = pytest.mark.usefixtures("here")


@given(
    st.integers(0, 2**32),
    st.lists(st.integers(2, 24), min_size=2, max_size=3),
    st.sampled_from(["patches", "speckle", "specks", "full"]),
    st.sampled_from([np.uint8, np.int16, np.int64]),
)
def test_any_shapes_and_spacings_agree_with_scipy(seed, shape, kind, dtype):
    random = np.random.default_rng(seed)
    spacing, tolerance = random.uniform(0.2, 5, len(shape)), random.uniform(0, 4)
    truth = organs(seed, shape)
    guess = {
        "patches": organs(seed, shape, error=0.7),
        "speckle": random.integers(5, size=shape),
        "specks": random.integers(5, size=shape) * (random.random(shape) < 0.03),
        "full": np.full(shape, 2),
    }[kind]
    counts = count(
        reference=truth.astype(dtype),
        predicted=guess.astype(dtype),
        legend={0: "background", **{code: f"organ {code}" for code in range(1, 6)}},
        union={"some": [1, 3, 4]},
        spacing=spacing,
        distances=True,
        boundary_tolerance=tolerance,
        as_is=True,
    )
    found = metrics(counts)
    wanted = [naive_distances(truth == k, guess == k, spacing, tolerance) for k in range(1, 6)]
    assert_allclose(distances_of(found), [[np.nan] * 5, *wanted], atol=1e-9)
    union = naive_distances(
        *(np.isin(own, [1, 3, 4]) for own in (truth, guess)), spacing, tolerance
    )
    assert_allclose(distances_of(found, "union_"), [union], atol=1e-9)
    one_sided = [(truth == k).any() != (guess == k).any() for k in range(1, 6)]
    assert found.one_sided.values[1:].tolist() == one_sided


def test_monai_agrees():
    torch, monai = pytest.importorskip("torch"), pytest.importorskip("monai.metrics")
    truth, guess = organs(1, (20, 24, 28)), organs(1, (20, 24, 28), error=0.6)
    ours, theirs = (
        torch.tensor(np.arange(4)[:, None, None, None] == own)[None] for own in (truth, guess)
    )
    wanted = {
        "hausdorff": monai.compute_hausdorff_distance(theirs, ours, spacing=SPACING),
        "hd95": monai.compute_hausdorff_distance(theirs, ours, percentile=95, spacing=SPACING),
        "assd": monai.compute_average_surface_distance(
            theirs, ours, symmetric=True, spacing=SPACING
        ),
        "surface_dice": monai.compute_surface_dice(theirs, ours, [1, 1, 1], spacing=SPACING),
    }
    scores = theirs.float() + torch.rand(theirs.shape) / 2
    labels = torch.tensor(truth)[None]
    found = metrics(count(reference=labels, predicted=scores, spacing=SPACING, distances=True))
    for name, values in wanted.items():
        assert_allclose(found[name].values[1:], values[0].numpy(), rtol=1e-6)


def test_the_spine_has_the_values_of_scipy_and_medpy(data):
    files = data / "spine/predicted.nii.gz", "--reference", data / "spine/reference.nii.gz"
    document = run_json("evaluate", *files, "--distances")
    (found,) = document["maps"]
    for code, wanted in {
        41: [0.883646, 3.5641, 0.5859, 0.5859, 0.1315, 0.970710],
        44: [0.864936, 20.9773, 1.6573, 0.8286, 0.2699, 0.950723],
        60: [0.020156, 86.4728, 62.9824, 57.9510, 10.3447, 0.108514],
    }.items():
        ours = [
            found["per_class"][name][found["classes"].index(code)] for name in ("f1", *DISTANCES)
        ]
        assert_allclose(ours, wanted, atol=5e-5)
    assert (document["average"], document["distance_unit"]) == ("images", "mm")
    assert not any("resampled" in note for note in document["notes"])


def square_and_speck():
    truth = np.zeros((64, 64), np.uint8)
    truth[10:30, 10:30] = 1
    guess = truth.copy()
    guess[50:53, 50:53] = 1
    return truth, guess


def test_the_definitions_of_hd95_differ_for_a_far_speck():
    truth, guess = square_and_speck()
    line = "evaluate", png("p.png", guess), "--reference", png("r.png", truth), "--distances"
    document = run_json(*line, "--boundary-tolerance", 2, "--metric", "hd95")
    (found,) = document["maps"]
    wanted = [32.5269, 31.0352, 1.4849, 1.5562, 0.95]  # SciPy's, and MedPy's pooled ones
    assert_allclose([found["per_class"][name][1] for name in DISTANCES], wanted, atol=5e-5)
    assert_allclose([found["overall"][f"mean_{name}"] for name in DISTANCES], wanted, atol=5e-5)
    assert "boundary_iou" not in found["per_class"]
    both = run_json(*line, "--boundary", "--boundary-tolerance", 2)["maps"][0]["per_class"]
    assert (both["surface_dice"][1], "boundary_iou" in both) == (pytest.approx(0.95), True)


@pytest.mark.parametrize("flag", ["--distances", "--boundary"])
def test_a_slice_higher_is_one_slice_thickness_away(flag):
    truth = np.zeros((8, 20, 20), np.uint8)
    truth[2:5, 5:15, 5:15] = 1
    affine = np.diag([0.5, 0.5, 5, 1])
    files = nifti("p.nii.gz", np.roll(truth, 1, 0), affine), nifti("r.nii.gz", truth, affine)
    found = run_json("evaluate", files[0], "--reference", files[1], flag)["maps"][0]["per_class"]
    assert [found["f1"][1], found["hausdorff"][1]] == pytest.approx([2 / 3, 5])
    assert found["reference_volume_ml"][1] == pytest.approx(300 * 1.25 / 1000)


@pytest.mark.parametrize(
    ("crs", "corner", "metres"),
    [
        ("EPSG:32633", (5e5, 5e6), 1),
        ("EPSG:2263", (1e6, 2e5), 1200 / 3937),  # in US feet
        ("EPSG:3857", (0, 8_399_738), 0.5),  # at 60° north
    ],
)
def test_a_projected_raster_is_measured_in_metres_on_the_ground(crs, corner, metres):
    truth, guess = square_and_speck()
    place = {"crs": crs, "transform": Affine(10, 0, corner[0], 0, -20, corner[1])}
    files = {"reference": tif("r.tif", truth, **place), "predicted": tif("p.tif", guess, **place)}
    result = segeval.evaluate(**files, distances=True, boundary_tolerance=600 * metres)
    wanted = naive_distances(truth == 1, guess == 1, (20 * metres, 10 * metres), 600 * metres)
    found = result.to_dataset()
    assert_allclose(distances_of(found.sel(statistic="value"))[1], wanted, rtol=3e-3)
    assert found.attrs["distance_unit"] == "m"
    # Tiles give the other metrics an interval, but they are no sample of images.
    assert np.isfinite(result.score("mice").se)
    assert np.isnan(result.score("hd95").se)
    assert metrics(result.counts, "tile").hd95.isnull().all()


def test_degrees_and_zones_are_refused():
    truth, _ = square_and_speck()
    degrees = tif("d.tif", truth, crs="EPSG:4326", transform=Affine(0.1, 0, 0, 0, -0.1, 50))
    assert "in degrees" in refusal("evaluate", degrees, "--reference", degrees, "--distances")
    line = "evaluate", tif("r.tif", truth), "--reference", "r.tif", "--distances"
    assert "no meaning with --zones" in refusal(*line, "--zones", "r.tif")
    assert "one tolerance cannot serve both" in refusal(*line, "--boundary")


def test_a_raster_past_the_limit_is_refused_before_it_is_read():
    size = {"height": 24_000, "width": 24_000, "count": 1, "dtype": "uint8"}
    with rasterio.open("r.tif", "w", **size, **UTM, tiled=True, sparse_ok=True):
        pass
    assert "536,870,912" in refusal("evaluate", "r.tif", "--reference", "r.tif", "--distances")


def test_a_legend_gives_a_class_its_own_tolerance():
    truth, guess = organs(2), organs(2, error=0.6)
    legend = text("l.csv", "code;name;tolerance\n1;a;3,1\n2;b;\n3;c;0\n")
    line = "evaluate", nifti("p.nii", guess), "--reference", nifti("r.nii", truth), "--distances"
    found = run_json(*line, "--legend", legend, "--boundary-tolerance", 1.6, "--save", "s.nc")
    wanted = [
        naive_distances(truth == k, guess == k, SPACING, tolerance)[-1]
        for k, tolerance in ((1, 3.1), (2, 1.6), (3, 0))
    ]
    assert found["maps"][0]["per_class"]["surface_dice"] == pytest.approx([None, *wanted])
    assert run_json("evaluate", "s.nc", "--legend", legend)["maps"] == found["maps"]
    other = text("o.csv", "code,name,tolerance\n1,a,2\n2,b,2\n3,c,2\n")
    assert "tolerances need the rasters" in refusal("evaluate", "s.nc", "--legend", other)
    negative = text("n.csv", "code,name,tolerance\n1,a,-2\n2,b,2\n3,c,2\n")
    assert "0 or more" in refusal(*line, "--legend", negative)


def test_a_voxel_that_is_not_scored_makes_no_edge():
    truth = np.zeros((16, 24, 24), np.uint8)
    truth[3:13, 4:20, 4:20] = 1
    guess, gappy = np.roll(truth, 2, axis=2), truth.copy()
    inside = ndimage.binary_erosion(truth & guess, iterations=2)
    gappy[inside & (np.random.default_rng(0).random(truth.shape) < 0.3)] = 255
    options = {"spacing": SPACING, "distances": True, "legend": Legend(ignore=[255])}
    found = metrics(count(reference=gappy, predicted=guess, **options))
    assert_allclose(distances_of(found)[1], naive_distances(truth == 1, guess == 1, SPACING))

    gappy[np.random.default_rng(1).random(truth.shape) < 0.3] = 255
    right = np.where(gappy == 255, 1 - truth, truth)  # wherever it is scored
    assert metrics(count(reference=gappy, predicted=right, **options)).mean_hausdorff == 0


def test_a_wide_gap_adds_no_distance_and_a_rim_of_void_forgives_what_lies_under_it():
    truth, guess = np.zeros((2, 24, 30, 30), np.uint8)
    truth[9:20, 5:25, 5:25], guess[11:20, 5:25, 5:25] = 1, 1
    truth[:10] = 255
    options = {"distances": True, "ignore": 255}
    assert (
        metrics(
            count(reference=truth, predicted=guess, spacing=(5, 1, 1), **options)
        ).mean_hausdorff
        == 5
    )

    truth, guess = np.zeros((2, 40, 40), np.uint8)
    truth[8:32, 8:32], truth[12:28, 12:28], guess[9:29, 11:31] = 255, 1, 1
    assert metrics(count(reference=truth, predicted=guess, **options)).mean_hausdorff == 0


@given(st.integers(0, 2**32))
def test_far_points_are_as_far_as_a_search_of_all_pairs_finds(seed):
    random = np.random.default_rng(seed)
    shape, spacing = tuple(random.integers(1, 90, 3).tolist()), random.uniform(0.1, 4, 3)
    sides = [np.unique(random.integers(np.prod(shape), size=random.integers(1, 400))) for _ in "ab"]
    places = (np.transpose(np.unravel_index(own, shape)) * spacing for own in sides)
    found = NearestVoxels(shape, spacing).distances(*(own.astype(np.int32) for own in sides))
    assert_allclose(found, cdist(*places).min(axis=1), atol=1e-9)


def test_less_is_better_in_ranks_gates_and_verdicts():
    for case in range(12):
        for folder, error in (("r", 0), ("near", 0.2), ("far", 0.9)):
            nifti(f"{folder}/{case}.nii", organs(case, error=error))
    line = "far", "near", "--reference", "r", "--distances", "--metric", "mean_assd"
    printed = " ".join(run("compare", *line, "--save", "s.nc").stdout.split())
    assert "near has the best mean ASSD" in printed
    assert "near is better than far" in printed
    assert "disagree" not in printed
    assert "far meets" in run("evaluate", "s.nc", "--fail-if", "mean_assd>0.5", code=3).stderr


def test_counts_in_other_units_do_not_add():
    truth, guess = square_and_speck()
    inputs = {"reference": truth, "predicted": guess, "distances": True}
    with pytest.raises(InputError, match="distances in"):
        count(**inputs) + count(**inputs, spacing=(1, 2))
    total = count(**inputs, spacing=(1, 1)) + count(**inputs, spacing=(3, 3))
    assert metrics(total).mean_hausdorff == pytest.approx(2 * 32.5269, abs=1e-3)
