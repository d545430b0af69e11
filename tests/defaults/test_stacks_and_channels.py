"""Every plane of a stack is scored: a channel as a class, and a slice as an image."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import xarray as xr
from PIL import Image

from segeval import FileError, InputError, count, count_scores, error_map, metrics
from segeval.model.counts import data_of
from tests.forks import forked_command
from tests.helpers import (
    has_note,
    naive_pairs,
    pairs,
    patches,
    png,
    refusal,
    run_json,
    spoiled,
    text,
    tif,
)
from tests.server import serving

pytestmark = pytest.mark.usefixtures("here")
TRUTH = patches(0, (40, 60), classes=3)
GUESS = spoiled(TRUTH, 1)
RIGHT = naive_pairs(TRUTH, GUESS)
VOLUME = np.stack([np.roll(TRUTH, shift, axis=1) for shift in range(5)])
FOUND = np.stack([VOLUME[0], *(VOLUME[1:] + 1) % 3])  # only the first slice is right


def one_hot(labels, classes=3, hot=255):
    return (np.stack([labels == code for code in range(classes)], -3) * hot).astype(np.uint8)


def stack(path, array, axes=None, **options):
    Path(path).parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, array, metadata={"axes": axes} if axes else {}, **options)
    return path


def zarr(path, array):
    """One chunk, and the default fill value."""
    os.mkdir(path)
    shape = {"shape": array.shape, "chunks": array.shape, "dtype": array.dtype.str, "order": "C"}
    coding = {"zarr_format": 2, "compressor": None, "filters": None, "fill_value": 0}
    text(f"{path}/.zarray", json.dumps(shape | coding))
    Path(path, ".".join("0" * array.ndim)).write_bytes(array.tobytes())
    return path


def netcdf(path, array):
    xr.DataArray(array.astype(np.int16), dims=[*"tzyx"][-array.ndim :], name="a").to_netcdf(path)
    return path


def hdf5(path, array):
    with h5py.File(path, "w") as file:
        file["a"] = array
    return path


def npy(path, array):
    np.save(path, array)
    return path


GREY = {"photometric": "minisblack"}
CHANNELS = {
    "imagej": {"imagej": True},
    "imagej in one directory": {"imagej": True, "truncate": True},
    "ome": {"ome": True, **GREY},
    "ome in tiles": {"ome": True, "tile": (16, 16), "compression": "zlib", **GREY},
    "ome in samples": {"ome": True, "planarconfig": "separate", **GREY},
    "tifffile": GREY,
}


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize("kind", CHANNELS)
def test_one_hot_channels_are_classes(kind):
    axes = "SYX" if "samples" in kind else "CYX"
    reference = stack("r.tif", one_hot(TRUTH), axes, **CHANNELS[kind])
    predicted = stack("p.tif", one_hot(GUESS, hot=1), axes, **CHANNELS[kind])
    counts = count(reference=reference, predicted=predicted)
    assert pairs(counts) == RIGHT
    assert has_note(counts, "a channel for each class")
    assert pairs(count(reference=reference, predicted=png("p.png", GUESS))) == RIGHT
    assert pairs(count(reference=TRUTH, predicted=predicted, predicted_band="argmax")) == RIGHT
    second = count(reference=reference, predicted=predicted, reference_band=2, predicted_band=2)
    assert pairs(second) == naive_pairs(TRUTH == 1, GUESS == 1)


def test_channels_on_the_command_line_and_in_an_error_map():
    for name, labels in (("r.tif", TRUTH), ("p.tif", GUESS)):
        stack(name, one_hot(labels), "CYX", imagej=True)
    (result,) = run_json("evaluate", "p.tif", "--reference", "r.tif")["maps"]
    assert result["overall"]["accuracy"] == pytest.approx(np.mean(TRUTH == GUESS))
    error_map(count(reference="r.tif", predicted="p.tif"), "errors.tif")
    assert Image.open("errors.tif").size == (60, 40)


@pytest.mark.parametrize(("axes", "kind"), [("ZCYX", "imagej"), ("ZCYX", "ome"), ("CZYX", "ome")])
def test_each_slice_of_a_hyperstack_has_its_channels(axes, kind):
    hot = np.moveaxis(one_hot(FOUND), 1, axes.index("C"))
    predicted = stack("p.tif", hot, axes, **CHANNELS[kind])
    counts = count(reference=VOLUME, predicted=predicted, spacing=(1, 1))
    assert metrics(counts, "image").accuracy.values.tolist() == [1, 0, 0, 0, 0]
    whole = count(reference=VOLUME, predicted=predicted, as_is=True)
    assert metrics(whole, "image").accuracy.values.tolist() == [0.2]


def test_channels_of_scores_are_bands():
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], TRUTH.shape).transpose(2, 0, 1)
    predicted = stack("p.tif", scores.astype("f4"), "CYX", imagej=True)
    reference = stack("r.tif", one_hot(TRUTH), "CYX", imagej=True)
    with pytest.raises(InputError, match="--predicted-band argmax"):
        count(reference=reference, predicted=predicted)
    counts = count(reference=reference, predicted=predicted, predicted_band="argmax")
    assert pairs(counts) == naive_pairs(TRUTH, scores.argmax(axis=0))
    assert count_scores(reference=reference, scores=predicted).classes == (0, 1, 2)


def test_what_no_channel_marks_is_background_if_the_map_says_so():
    for name, labels in (("r.tif", TRUTH), ("p.tif", GUESS)):
        stack(name, one_hot(labels)[1:], "CYX", imagej=True)
    assert pairs(count(reference="r.tif", predicted="p.tif")) == RIGHT
    with pytest.raises(InputError, match=r"--legend of 3 classes.*--reference-band argmax"):
        count(reference="r.tif", predicted=GUESS)
    assert pairs(count(reference="r.tif", predicted=GUESS, legend=dict(enumerate("abc")))) == RIGHT
    unlabelled = count(reference="r.tif", predicted=GUESS % 2, legend=dict(enumerate("ab")))
    assert pairs(unlabelled) == naive_pairs(TRUTH[TRUTH > 0] - 1, GUESS[TRUTH > 0] % 2)


def test_channels_that_overlap_or_hold_labels_stop():
    overlapping = one_hot(GUESS) | one_hot(TRUTH)
    stack("r.tif", one_hot(TRUTH), "CYX", imagej=True)
    stack("p.tif", overlapping, "CYX", imagej=True)
    message = refusal("evaluate", "p.tif", "--reference", "r.tif")
    assert "p.tif overlap" in message
    assert "--reference-band N --predicted-band N" in message
    counts = count(reference="r.tif", predicted="p.tif", as_is=True)
    assert pairs(counts) == naive_pairs(one_hot(TRUTH), overlapping)
    observers = stack("two.tif", VOLUME[:2], "CYX", imagej=True, software="")
    with pytest.raises(InputError, match="labels of their own"):
        count(reference=observers, predicted=observers)


SLICES = {
    "imagej": {"axes": "ZYX", "imagej": True},
    "one directory": {"axes": "ZYX", "imagej": True, "truncate": True},
    "big-endian": {"axes": "TYX", "imagej": True, "truncate": True, "byteorder": ">"},
    "tifffile in one directory": {"truncate": True},
    "depth": {"volumetric": True},
    "depth in strips": {"volumetric": True, "compression": "zlib", "rowsperstrip": 7},
    "depth in tiles": {"volumetric": True, "compression": "zlib", "tile": (2, 16, 32)},
    "called channels": {"imagej": True},
    "called channels in one directory": {"imagej": True, "truncate": True},
    "called channels by ome": {"ome": True},
}


VOLUMES = ("imagej", "one directory", "depth", "depth in strips", "depth in tiles")


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("kind", SLICES)
def test_every_slice_is_read_as_an_image_or_in_its_volume(kind, dtype):
    reference = stack("r.tif", VOLUME.astype(dtype), **SLICES[kind])
    predicted = stack("p.tif", FOUND.astype(dtype), **SLICES[kind])
    for truth in (reference, VOLUME):
        inputs = {"reference": truth, "predicted": predicted}
        counts = count(**inputs, **({"spacing": (1, 1)} if kind in VOLUMES else {}))
        assert pairs(counts) == naive_pairs(VOLUME, FOUND)
        assert metrics(counts, "image").accuracy.values.tolist() == [1, 0, 0, 0, 0]
        whole = count(**inputs, as_is=True)
        assert (pairs(whole), len(whole.images)) == (pairs(counts), 1 if kind in VOLUMES else 5)


def test_a_stack_of_one_directory_on_the_command_line_and_on_a_server():
    stack("r.tif", VOLUME, imagej=True, truncate=True)
    with serving(stack("p.tif", FOUND, imagej=True, truncate=True)) as (url, _):
        result = forked_command("evaluate", url, "--reference", "r.tif", "--format", "json")
    assert json.loads(result.stdout)["maps"][0]["overall"]["accuracy"] == 0.2


@pytest.mark.parametrize("kind", ["one directory", "tifffile in one directory", "depth in tiles"])
def test_a_stack_that_lacks_its_end_is_an_error(kind):
    stack("p.tif", FOUND, **SLICES[kind])
    os.truncate("p.tif", os.path.getsize("p.tif") - 100)
    with pytest.raises(FileError, match=r"p\.tif.*truncated"):
        count(reference="p.tif", predicted="p.tif")


def test_a_binary_stack_that_tifffile_calls_channels():
    reference = stack("r.tif", (VOLUME > 0).astype("u1"), imagej=True)
    predicted = stack("p.tif", (FOUND > 0).astype("u1"), imagej=True)
    counts = count(reference=reference, predicted=predicted)
    assert pairs(counts) == naive_pairs(VOLUME > 0, FOUND > 0)
    scores = stack("s.tif", (FOUND / 2).astype("f4"), imagej=True)
    by_threshold = count(reference=reference, predicted=scores, predicted_threshold=0.5)
    assert pairs(by_threshold) == pairs(counts)


@pytest.mark.parametrize("depth", [3, 4])
def test_labels_that_tifffile_calls_colours_are_slices(depth):
    as_colours = {"photometric": "rgb", "planarconfig": "separate"}  # its default at these depths
    for folder, volume in (("r", VOLUME), ("p", FOUND)):
        stack(f"{folder}/a.tif", volume[:depth], **as_colours)
        stack(f"{folder}/b.tif", volume)
    counts = count(reference="r/a.tif", predicted="p/a.tif")
    assert pairs(counts) == naive_pairs(VOLUME[:depth], FOUND[:depth])
    assert len(count(reference="r", predicted="p").images) == depth + 5
    colours = stack("c.tif", one_hot(TRUTH), **as_colours)
    assert count(reference=colours, predicted=colours).classes == (0xFF, 0xFF00, 0xFF0000)


@pytest.mark.parametrize("layout", [{}, {"subifds": 1}])
def test_a_thumbnail_is_no_image(layout):
    for name, labels in (("r.tif", TRUTH), ("p.tif", GUESS)):
        with tifffile.TiffWriter(name) as file:
            file.write(TRUTH[::5, ::5], subfiletype=1, metadata=None, **layout)
            file.write(labels, metadata=None)
    assert pairs(count(reference="r.tif", predicted="p.tif")) == RIGHT


def test_the_levels_of_a_pyramid_are_no_images_and_pages_of_other_sizes_are():
    for name, options in (("tiled.tif", {"tile": (16, 16)}), ("pages.tif", {})):
        with tifffile.TiffWriter(name) as file:
            for step in (1, 2, 1) if name == "pages.tif" else (1, 2):
                file.write(TRUTH[::step, ::step], metadata=None, **options)
    assert pairs(count(reference="tiled.tif", predicted=GUESS)) == RIGHT
    layout = data_of(count(reference="pages.tif", predicted="pages.tif")).layout
    assert [image.grid.size for image in layout.images] == [2400, 600, 2400]


@pytest.mark.parametrize("pages", [1, 2, 7])
@pytest.mark.parametrize("compression", [None, "tiff_adobe_deflate"])
def test_the_description_of_another_stack_neither_adds_pages_nor_hides_any(pages, compression):
    first, *rest = [Image.fromarray(GUESS) for _ in range(pages)]
    options = {"description": "ImageJ=1.54\nimages=5\nslices=5\n", "compression": compression}
    first.save("p.tif", save_all=True, append_images=rest, **options)
    counts = count(reference=np.squeeze([TRUTH] * pages), predicted="p.tif")
    assert pairs(counts) == {pair: pixels * pages for pair, pixels in RIGHT.items()}


WRITERS = {"a.zarr": zarr, "a.nc": netcdf, "a.h5": hdf5, "a.npy": npy, "a.tif": stack}


@pytest.mark.parametrize("name", WRITERS)
def test_a_volume_of_labels_is_slices_and_takes_no_argmax(name):
    volume = WRITERS[name](name, VOLUME)
    assert pairs(count(reference=volume, predicted=FOUND)) == naive_pairs(VOLUME, FOUND)
    assert count(reference=volume, predicted=volume).pixels["scored"] == VOLUME.size
    line = "evaluate", volume, "--reference", png("r.png", TRUTH)
    assert "argmax" not in refusal(*line)
    assert "whole-number labels" in refusal(*line, "--predicted-band", "argmax")
    counts = count(reference=TRUTH, predicted=volume, predicted_band="argmax", as_is=True)
    assert pairs(counts) == naive_pairs(TRUTH, VOLUME.argmax(axis=0))


@pytest.mark.parametrize("kind", ["array", "dask", "tensor", "float tensor"])
@pytest.mark.parametrize("volume", [VOLUME, VOLUME > 0, spoiled(VOLUME, 0, rate=1, classes=14)])
def test_a_volume_in_memory_takes_no_argmax(kind, volume):
    if kind == "dask":
        volume = pytest.importorskip("dask.array").from_array(volume)
    elif "tensor" in kind:
        volume = pytest.importorskip("torch").tensor(volume)
        volume = volume.float() if "float" in kind else volume
    with pytest.raises(InputError, match="whole-number labels"):
        count(reference=TRUTH, predicted=volume, predicted_band="argmax")
    for reference, predicted in ((TRUTH, volume), (volume[None], volume[None])):
        with pytest.raises(InputError, match="volume") as error:
            count(reference=reference, predicted=predicted)
        assert "argmax" not in str(error.value)


def whole_number_scores(seed):
    random = np.random.default_rng(seed)
    classes = int(random.choice([2, 3, 9, 40]))
    logits = random.normal(size=(classes, *TRUTH.shape))
    for sharpness in (0, 0.01, 1, 30):  # from an untrained network to a sure one
        odds = np.exp(logits * sharpness)
        for top in (100, 255):
            yield (odds / odds.sum(axis=0) * top).round().astype("u1")
    yield (255 / (1 + np.exp(-logits))).astype("u1")
    yield (logits * 3).astype("i1")
    yield random.multinomial(5, [1 / classes] * classes, TRUTH.shape).transpose(2, 0, 1) * (
        classes < 9
    )
    hot = one_hot(logits.argmax(axis=0), classes, hot=1)
    yield from (hot, hot.astype("f4"), hot * (TRUTH > 0), np.ones_like(hot), np.zeros_like(hot))


@pytest.mark.parametrize("seed", range(8))
def test_scores_that_are_whole_numbers_still_take_an_argmax(seed):
    for scores in whole_number_scores(seed):
        counts = count(reference=TRUTH, predicted=scores, predicted_band="argmax")
        assert pairs(counts) == naive_pairs(TRUTH, scores.argmax(axis=0))


def test_a_stack_of_years_takes_no_argmax():
    with pytest.raises(InputError, match="whole-number labels"):
        count(reference=TRUTH, predicted=tif("years.tif", VOLUME), predicted_band="argmax")


@pytest.mark.parametrize("name", ["a.zarr", "a.nc"])
def test_an_argmax_is_not_taken_over_two_axes(name):
    scores = WRITERS[name](name, one_hot(VOLUME))
    with pytest.raises(InputError, match="several axes"):
        count(reference=TRUTH, predicted=scores, predicted_band="argmax")


@pytest.mark.parametrize("save", [npy, lambda path, array: array, stack])
def test_one_hot_planes_that_are_read_as_images_stop(save):
    suffix = "npy" if save is npy else "tif"
    reference = save(f"r.{suffix}", one_hot(TRUTH, 5))
    predicted = save(f"p.{suffix}", one_hot(GUESS, 5))
    with pytest.raises(InputError, match="--reference-band argmax --predicted-band argmax"):
        count(reference=reference, predicted=predicted)
    bands = {"reference_band": "argmax", "predicted_band": "argmax"}
    assert pairs(count(reference=reference, predicted=predicted, **bands)) == RIGHT
    assert len(count(reference=reference, predicted=predicted, as_is=True).images) == 5


def test_classes_or_colours_on_the_last_axis_stop_and_plain_batches_do_not():
    hot = np.moveaxis(one_hot(TRUTH, 5), 0, -1)
    for array, advice in ((hot, "--channel-axis -1"), (np.dstack(VOLUME[:3]), "colour image")):
        with pytest.raises(InputError, match=advice):
            count(reference=array, predicted=array)
    plain = np.stack([np.zeros_like(TRUTH), np.ones_like(TRUTH)])
    assert metrics(count(reference=plain, predicted=plain)).accuracy == 1


def test_a_file_of_arrays_saved_one_after_another_is_refused():
    with open("p.npy", "wb") as file:
        for image in (GUESS, TRUTH):
            np.save(file, image)
    with pytest.raises(InputError, match="several arrays"):
        count(reference=TRUTH, predicted="p.npy")


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_folders_of_volumes_are_scored_slice_by_slice(dtype):
    for folder, volume in (("r", VOLUME), ("p", FOUND)):
        os.mkdir(folder)
        np.save(f"{folder}/a.npy", volume.astype(dtype))
        np.savez(f"{folder}/b.npz", volume[:2].astype(dtype))
    counts = count(reference="r", predicted="p")
    assert metrics(counts, "image").accuracy.values.tolist() == [1, 0, 0, 0, 0, 1, 0]


def test_three_years_that_gdal_calls_colours_stop():
    years = tif("years.tif", np.stack([TRUTH, TRUTH, GUESS]) * 10 + 10)
    with pytest.raises(InputError, match="--reference-band N"):
        count(reference=years, predicted=years)
    colours = tif("colours.tif", 255 - one_hot(TRUTH))
    assert count(reference=colours, predicted=colours).classes == (0xFFFF, 0xFF00FF, 0xFFFF00)


@pytest.mark.parametrize(
    "kind", ["imagej", "one directory", "depth in tiles", "called channels by ome"]
)
def test_damage_to_a_stack_is_never_a_traceback(kind):
    sound = Path(stack("p.tif", FOUND, **SLICES[kind])).read_bytes()
    random, errors = np.random.default_rng(0), 0
    for place in random.integers(8, 330, 40):
        damaged = bytearray(sound)
        damaged[place] ^= 1 << random.integers(8)
        Path("p.tif").write_bytes(damaged)
        try:
            count(reference=VOLUME, predicted="p.tif")
        except (FileError, InputError):
            errors += 1
    assert errors
