"""What each stored value means."""

import zipfile
import zlib

import numpy as np
import pytest
import rasterio

import segeval
from segeval import FileError, InputError, count
from segeval.model.layout import check_tile
from tests.helpers import (
    TILED,
    has_note,
    left_out,
    naive_pairs,
    pairs,
    patches,
    png,
    refusal,
    text,
    tif,
)

pytestmark = pytest.mark.usefixtures("here")


def test_the_axes_are_named_and_not_swapped():
    counts = count(reference=[1, 1, 2], predicted=[1, 2, 2])
    first = segeval.metrics(counts).sel(label=1)
    assert (first["precision"], first["recall"]) == (1, 0.5)
    assert counts.matrix().sel(reference=1, predicted=2) == 1


def test_counts_are_exact_past_float32_and_one_class_is_no_error():
    ones = np.ones((4097, 4097), np.uint8)
    counts = count(reference=ones, predicted=ones, tile=8192)
    result = segeval.metrics(counts)
    assert pairs(counts) == {(1, 1): 4097**2}
    assert np.isnan(result["mice"])
    assert result["accuracy"] == 1
    assert has_note(result, "one class")


def test_a_cell_passes_two_to_the_thirty_second():
    side = 66_000
    layout = {"tiled": True, "blockxsize": 1024, "blockysize": 1024, "sparse_ok": True}
    with rasterio.open(
        "r.tif", "w", "GTiff", side, side, 1, dtype="uint8", compress="lzw", **layout
    ):
        pass
    assert pairs(count(reference="r.tif", predicted="r.tif")) == {(0, 0): side**2}


def test_a_class_on_one_side_only_squares_the_matrix():
    assert count(reference=[1, 2], predicted=[1, 5]).matrix().values.tolist() == [
        [1, 0, 0],
        [0, 0, 1],
        [0, 0, 0],
    ]


@pytest.mark.parametrize("dtype", ["i1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_codes_are_kept_as_they_are(dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    counts = count(
        reference=tif("r.tif", [[low, high, high - 1]], dtype),
        predicted=tif("p.tif", [[-3, 7, 7]], "i1"),
        as_is=True,
    )
    assert pairs(counts) == {(low, -3): 1, (high, 7): 1, (high - 1, 7): 1}
    assert segeval.metrics(counts)["label"].values.tolist() == sorted({low, high, high - 1, -3, 7})


@pytest.mark.parametrize(
    ("stored", "tag"),
    [
        (np.nan, None),
        (np.nan, np.nan),
        (-3.4e38, -3.4e38),
        (np.finfo("f4").min, -3.4e38),
        (-9999.9, -9999.9),
    ],
)
def test_whole_floats_are_classes_and_nan_is_always_nodata(stored, tag):
    file = tif("r.tif", [[1, -0.0, stored, np.nan]], "f4", nodata=tag)
    counts = count(reference=file, predicted=tif("p.tif", [[1, 0, 1, 1]]))
    assert (pairs(counts), left_out(counts)) == ({(1, 1): 1, (0, 0): 1}, {"reference_nodata": 2})


@pytest.mark.parametrize("values", [[[1, 0.5]], np.random.default_rng(0).random((100, 100))])
def test_fractions_are_refused(values):
    file = tif("p.tif", values, "f4")
    assert "segeval curves" in refusal("evaluate", file, "--reference", file)


def test_an_untagged_float_extreme_names_the_option_that_settles_it():
    file = tif("r.tif", [[1, np.finfo("f4").min]], "f4")
    with pytest.raises(InputError, match=r"--reference-nodata=-3\.4028235e\+38"):
        count(reference=file, predicted=[[1, 1]])
    assert pairs(count(reference=file, predicted=[[1, 1]], reference_nodata="-3.4028235e+38")) == {
        (1, 1): 1
    }


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_tag_a_mask_band_and_alpha_all_apply(dtype):
    bands = [[[9, 1, 1, 2]], [[255, 255, 0, 255]]]
    file = tif("r.tif", bands, dtype, nodata=9, mask=[[1, 0, 1, 1]], alpha="yes")
    assert pairs(count(reference=file, predicted=[[2, 2, 2, 2]])) == {(2, 2): 1}
    assert left_out(count(reference=file, predicted=[[2, 2, 2, 2]], reference_nodata="none")) == {}


def test_what_lies_under_a_mask_may_be_anything():
    file = tif("r.tif", [[0.25, 1, 2]], "f4", mask=[[0, 1, 1]])
    assert pairs(count(reference=file, predicted=[[1, 1, 2]])) == {(1, 1): 1, (2, 2): 1}


def test_untagged_0_and_255_are_ordinary_classes():
    assert count(
        reference=tif("r.tif", [[0, 255]]), predicted=png("p.png", [[0, 255]])
    ).classes == (0, 255)


@pytest.mark.parametrize("tag", [0, None])
def test_a_tag_that_is_a_real_class_gets_a_note(tag):
    files = {
        "reference": tif("r.tif", [[0, 1, 1]], nodata=0),
        "predicted": tif("p.tif", [[0, 0, 1]], nodata=tag),
    }
    assert has_note(count(**files), "r.tif", "--reference-nodata none")
    counts = count(**files, reference_nodata="none", predicted_nodata="none")
    assert (pairs(counts), counts.notes) == ({(0, 0): 1, (1, 0): 1, (1, 1): 1}, ())


def test_an_ordinary_tag_gets_no_note_and_an_override_replaces_it():
    file = tif("r.tif", [[0, 1, 2]], nodata=0)
    assert count(reference=file, predicted=file).notes == ()
    assert count(reference=file, predicted=[[0, 1, 2]], reference_nodata=2).classes == (0, 1)


def test_ignored_codes_count_for_nothing_in_the_reference_and_miss_in_the_prediction():
    counts = count(reference=[9, 9, 1, 1, 2], predicted=[7, 9, 9, 1, 2], ignore=9)
    assert (pairs(counts), left_out(counts)) == (
        {(1, None): 1, (1, 1): 1, (2, 2): 1},
        {"ignored": 2},
    )
    result = segeval.metrics(counts)
    assert counts.classes == (1, 2)
    assert result["precision"].values.tolist() == [1, 1]
    assert result["mean_iou"] == 0.75


@pytest.mark.parametrize(("gaps", "noted"), [(1, False), (2, True)])
def test_predicted_nodata_is_dropped_with_a_note_above_one_percent(gaps, noted):
    maps = {
        "reference": np.arange(100) % 2,
        "predicted": [9] * gaps + [1] * (100 - gaps),
        "predicted_nodata": 9,
    }
    counts = count(**maps, missing="drop")
    assert (left_out(counts), has_note(counts, "--missing wrong")) == (
        {"predicted_nodata": gaps},
        noted,
    )
    strict = count(**maps, missing="wrong")
    assert (left_out(strict), strict.unclassified().sum()) == ({}, gaps)


def test_several_maps_are_scored_on_the_pixels_valid_in_all():
    maps = {"a": [9, 1, 2, 2, 9], "b": [1, 9, 2, 1, 9]}
    counts = count(reference=[1, 1, 2, 2, 1], predicted=maps, predicted_nodata=9, missing="drop")
    assert pairs(counts.select(map="a")) == {(2, 2): 2}
    assert pairs(counts.select(map="b")) == {(2, 2): 1, (2, 1): 1}
    assert has_note(counts, "valid in all", "2 pixels")


def test_a_pixel_takes_the_first_reason_that_applies():
    reference, predicted = (
        tif("r.tif", [[2, 0, 9, 2, 0, 9, 2]], nodata=0),
        tif("p.tif", [[2, 0, 0, 0]], nodata=0),
    )
    counts = count(reference=reference, predicted=predicted, ignore=9)
    assert left_out(counts) == {
        "reference_nodata": 2,
        "ignored": 2,
        "outside": 1,
        "predicted_nodata": 1,
    }


def test_the_steps_apply_in_order():
    counts = count(
        reference=[1, 2, 5, 7, 0], predicted=[1, 2, 0, 0, 0], reference_nodata=7,
        reference_recode="1=2,2=1,5=9,7=1", predicted_recode={2: 0}, ignore=9, binary=True,
        legend={0: "no", 1: "yes"},
    )  # fmt: skip
    assert pairs(counts) == {(1, 1): 1, (1, 0): 1, (0, 0): 1}
    assert left_out(counts) == {"reference_nodata": 1, "ignored": 1}
    assert pairs(count(reference=[1, 2, 2], predicted=[1, 2, 2], predicted_recode="1=2,2=1")) == {
        (1, 2): 1,
        (2, 1): 2,
    }


def test_nothing_left_to_score_says_where_the_pixels_went():
    file = tif("r.tif", [[7, 7, 9]], nodata=7)
    message = refusal("evaluate", file, "--reference", file, "--ignore", 9)
    assert "2 nodata in the reference, 1 ignored" in message


@pytest.mark.long
@pytest.mark.parametrize("windows", [(1024, 2048), (16, 16)])
def test_the_limit_on_codes_works_just_below_it(windows, tune):
    tune(window_shape=windows)
    codes = np.arange(4160, dtype=np.int32).reshape(65, 64)
    most = tif("most.tif", np.where(codes < 4096, codes, -1), "i4", nodata=-1, **TILED)
    # Weighing a doubt about the tag takes long with so many classes, and follows the scan.
    stated = {"reference_nodata": -1, "predicted_nodata": -1} if windows == (16, 16) else {}
    assert len(count(reference=most, predicted=most, **stated).classes) == 4096
    over = tif("over.tif", np.minimum(codes, 4096), **TILED)
    with pytest.raises(InputError, match=r"over\.tif has more than 4,096"):
        count(reference=over, predicted=most)


def test_the_limit_on_units_names_a_tile_that_works():
    scene = np.broadcast_to(np.uint8(1), (40_000, 40_000))
    with pytest.raises(InputError, match="--tile 16 works"):
        count(reference=scene, predicted=scene, tile=4)
    assert check_tile(1, [(2500, 4000)], [1]) == 1  # ten million, the limit itself


@pytest.mark.parametrize(
    ("side", "grains", "tile"), [(20, [1], 16), (400, [1], 32), (2560, [1], 256), (400, [3, 4], 36)]
)
def test_the_default_tile_suits_the_scene(side, grains, tile):
    scene = np.zeros((side, side), np.uint8)
    assert count(reference=scene, predicted=scene, grains=grains).tile == tile


def test_missing_and_foreign_files_are_named():
    good = tif("r.tif", [[1]])
    assert "gone.tif: there is no such file" in refusal("evaluate", "gone.tif", "--reference", good)
    assert "notes.tif: it is not a raster" in refusal(
        "evaluate", text("notes.tif", "hello"), "--reference", good
    )


def write_as(kind, labels):
    writers = {
        "strips.tif": lambda: tif(kind, labels),
        "tiles.tif": lambda: tif(kind, labels, compress="deflate", **TILED),
        "mask.png": lambda: png(kind, labels),
        "raw.img": lambda: tif(kind, labels, driver="ENVI"),
        "photo.jpg": lambda: png(kind, labels),
    }
    return writers[kind]()


@pytest.mark.parametrize("kind", ["strips.tif", "tiles.tif", "mask.png", "raw.img", "photo.jpg"])
def test_a_truncated_file_gives_the_right_counts_or_an_error_that_names_it(kind, here):
    labels = patches(0, (96, 96), side=2)
    file = here / write_as(kind, labels)
    whole, right = file.read_bytes(), pairs(count(reference=labels, predicted=file, as_is=True))
    outcomes = []
    for length in np.linspace(0, len(whole) - 1, 40).astype(int):
        file.write_bytes(whole[:length])
        try:
            outcomes.append(pairs(count(reference=labels, predicted=file, as_is=True)) == right)
        except FileError as error:
            outcomes.append(kind in str(error) and "refused")
    assert all(outcomes)
    assert outcomes.count("refused") > 30


@pytest.mark.parametrize("kind", ["tiles.tif", "mask.png"])
def test_a_flipped_byte_never_gives_a_traceback_nor_a_wrong_count_from_a_png(kind, here):
    labels = patches(0, (96, 96), side=2)
    file = here / write_as(kind, labels)
    whole, random, refused = file.read_bytes(), np.random.default_rng(0), 0
    for position in random.integers(len(whole), size=150):
        damaged = bytearray(whole)
        damaged[position] ^= int(random.integers(1, 256))
        file.write_bytes(damaged)
        try:
            found = pairs(count(reference=labels, predicted=file))
        except segeval.SegevalError:
            refused += 1
        else:
            assert kind != "mask.png" or found == naive_pairs(labels, labels)
    # Not all of a TIFF is under a checksum that GDAL heeds.
    assert refused >= (148 if kind == "mask.png" else 80)


def test_a_png_with_sound_chunks_but_too_few_rows_is_refused(here):
    whole = (here / png("short.png", np.ones((50, 64)))).read_bytes()
    header = whole[12:20] + (60).to_bytes(4) + whole[24:29]
    (here / "short.png").write_bytes(
        whole[:12] + header + zlib.crc32(header).to_bytes(4) + whole[33:]
    )
    with pytest.raises(FileError, match=r"short\.png"):
        count(reference="short.png", predicted="short.png")


def test_a_truncated_png_inside_an_archive_is_refused(here):
    whole = (here / png("mask.png", patches(0, (96, 96), side=1))).read_bytes()
    with zipfile.ZipFile("masks.zip", "w") as archive:
        archive.writestr("mask.png", whole[: len(whole) // 2])
    with pytest.raises(FileError, match=r"mask\.png"):
        count(reference="mask.png", predicted="/vsizip/masks.zip/mask.png")


@pytest.mark.parametrize("tag", [0, -(2**63)])
def test_a_64_bit_tag_is_exact_and_can_be_replaced(tag):
    maps = {"reference": tif("r.tif", [[tag, tag + 1, 9]], "i8"), "predicted": [[9, 9, 9]]}
    band = f'<PAMRasterBand band="1"><NoDataValue>{tag}</NoDataValue></PAMRasterBand>'
    text("r.tif.aux.xml", f"<PAMDataset>{band}</PAMDataset>")
    assert pairs(count(**maps)) == {(tag + 1, 9): 1, (9, 9): 1}
    assert pairs(count(**maps, reference_nodata=9)) == {(tag, 9): 1, (tag + 1, 9): 1}


def test_a_tag_that_is_a_class_is_found_in_any_file_after_a_recoding_and_for_scores():
    tif("r/a.tif", [[0, 1]])
    tagged = tif("r/b.tif", [[0, 1]], nodata=0)
    tif("p/a.tif", [[0, 1]]), tif("p/b.tif", [[1, 1]])
    with pytest.raises(InputError, match="--reference-nodata none"):
        count(reference="r", predicted="p")
    recoded = count(reference=[[7, 7]], predicted=tagged, predicted_recode="0=7")
    assert pairs(recoded) == {(7, 7): 1, (7, 1): 1}
    scores = segeval.count_scores(reference=tagged, scores=[[0.9, 0.1]])
    assert has_note(scores, "--reference-nodata none")
    assert scores.pixels["scored"] == 2


@pytest.mark.parametrize(
    "options",
    [
        {"grains": []},
        {"grains": "2"},
        {"tile": 1.5},
        {"predicted_threshold": "x"},
        {"predicted_threshold": np.nan},
        {"workers": 0},
        {"missing": "skip"},
        {"reference_nodata": "x"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        count(reference=[1], predicted=[1], **options)
