import dask.array as da
import numpy as np
import pytest
import rioxarray
import xarray as xr
from rasterio.transform import Affine

import segeval
from segeval import InputError, count
from tests.helpers import left_out, naive_pairs, pairs, patches, spoiled, tif

LABELS = patches(0, (40, 40), side=3)
GUESSES = spoiled(LABELS, 1)
RIGHT = naive_pairs(LABELS, GUESSES)


def labelled(array):
    return xr.DataArray(
        array, {"y": 400 - np.arange(40) * 10.0, "x": np.arange(40) * 10.0}, ("y", "x")
    )


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda a: a.astype(">i4"),
        lambda a: a.astype("f2"),
        np.ndarray.tolist,
        lambda a: da.from_array(a, 7),
        xr.DataArray,
    ],
)
def test_any_kind_of_array_counts_the_same(form):
    assert pairs(count(reference=form(LABELS), predicted=form(GUESSES))) == RIGHT


def test_booleans_and_masked_arrays():
    counts = count(
        reference=np.ma.masked_equal([0, 1, 7], 7), predicted=np.array([False, True, True])
    )
    assert (pairs(counts), left_out(counts)) == ({(0, 0): 1, (1, 1): 1}, {"reference_nodata": 1})


@pytest.mark.usefixtures("small_windows")
def test_dask_arrays_are_computed_chunk_by_chunk_and_once():
    computed = []

    def watch(chunk):
        computed.append(chunk.shape)
        return chunk

    lazy = da.from_array(GUESSES, 20).map_blocks(watch, meta=GUESSES[:0, :0])
    assert pairs(count(reference=labelled(LABELS), predicted=labelled(lazy))) == RIGHT
    assert computed == [(20, 20)] * 4


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.T,
        lambda a: a.sortby("y"),
        lambda a: a.isel(x=np.random.default_rng(0).permutation(40)),
        lambda a: a.rename(y="lat", x="lon").T,
    ],
)
def test_xarray_inputs_are_matched_by_coordinates(change):
    counts = count(reference=labelled(LABELS), predicted=change(labelled(GUESSES)), align="none")
    assert (pairs(counts), counts.notes) == (RIGHT, ())


def test_a_slice_is_placed_by_its_coordinates():
    counts = count(reference=labelled(LABELS), predicted=labelled(GUESSES)[10:, :30])
    assert (pairs(counts), left_out(counts)) == (
        naive_pairs(LABELS[10:, :30], GUESSES[10:, :30]),
        {"outside": 700},
    )


def test_uneven_coordinates_that_differ_are_refused():
    with pytest.raises(InputError, match="'x' coordinates"):
        count(
            reference=labelled(LABELS),
            predicted=labelled(GUESSES).assign_coords(x=np.arange(40) ** 2),
        )


def test_a_batch_is_matched_and_named_by_its_first_coordinate():
    batch = xr.concat([labelled(LABELS), labelled(GUESSES)], "time").assign_coords(
        time=["may", "june"]
    )
    result = segeval.metrics(
        count(reference=batch, predicted=batch.sortby("time").transpose("y", "x", "time")), "image"
    )
    assert result["accuracy"].to_series().to_dict() == {"may": 1, "june": 1}


@pytest.mark.parametrize("options", [{}, {"masked": True}, {"chunks": 16}])
def test_rioxarrays_crs_and_nodata_are_honoured(options, here):
    reference = tif("r.tif", LABELS, nodata=0)
    predicted = tif(
        "p.tif",
        GUESSES,
        nodata=1,
        crs="EPSG:4326",
        transform=Affine(1e-4, 0, 15.001, 0, -1e-4, 45.153),
    )
    files = count(reference=reference, predicted=predicted, as_is=True)
    arrays = count(
        reference=rioxarray.open_rasterio(reference, **options),
        predicted=rioxarray.open_rasterio(predicted, **options),
        as_is=True,
    )
    assert (pairs(arrays), arrays.pixels, arrays.tile) == (pairs(files), files.pixels, files.tile)


def test_batches_add_up_in_a_loop_even_if_one_is_empty():
    truth = np.stack([patches(seed, (8, 8), side=2) for seed in range(6)])
    truth[2:4] = 255
    guess = spoiled(truth, 0, classes=4)
    total = sum(
        count(reference=truth[i : i + 2], predicted=guess[i : i + 2], ignore=255) for i in (0, 2, 4)
    )
    whole = count(reference=truth, predicted=guess, ignore=255)
    xr.testing.assert_identical(segeval.metrics(total, "image"), segeval.metrics(whole, "image"))
    assert total.images == tuple("012345")
    with pytest.raises(InputError, match="Nothing is left"):
        segeval.metrics(count(reference=truth[2:4], predicted=guess[2:4], ignore=255))


def test_tensors_with_gradients_and_class_scores():
    torch = pytest.importorskip("torch")
    logits = torch.randn(
        2, 3, 5, 6, generator=torch.Generator().manual_seed(0), requires_grad=True
    ).bfloat16()
    target = torch.arange(60).reshape(2, 1, 5, 6) % 3
    counts = count(reference=target, predicted=logits, predicted_band="argmax")
    assert pairs(counts) == naive_pairs(target, logits.argmax(1))


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (np.zeros((2, 3, 40, 40)), "predicted_band='argmax'"),
        (np.zeros((3, 40, 40)), "predicted_band='argmax'"),
        (np.zeros((0, 4)), "empty"),
        (np.array([["a"]]), "array of numbers"),
        (None, "takes reference= and predicted="),
        ([[1, 2], [1]], "ragged"),
        (labelled(LABELS).to_dataset(name="cover"), "one of its variables: cover"),
        ({}, "no predicted map"),
    ],
)
def test_arrays_that_are_no_maps_are_refused(predicted, message):
    with pytest.raises(InputError, match=message):
        count(reference=LABELS, predicted=predicted)
