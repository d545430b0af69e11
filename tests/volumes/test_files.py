"""Volumes as nibabel, ITK, Slicer, ImageJ and OME write them, and as they get damaged."""

import gzip
import itertools
import shutil
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from nibabel.processing import resample_from_to
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import segeval
from segeval import InputError, count, metrics
from tests.helpers import has_note, naive_pairs, pairs, png, refusal, run, run_json
from tests.volumes.helpers import (
    SHAPE,
    SPACING,
    affine_of,
    distances_of,
    naive_distances,
    nifti,
    organs,
    seg_nrrd,
)

pytestmark = pytest.mark.usefixtures("here")

TRUTH, GUESS = organs(0), organs(0, error=0.5)
ONE_HOT = (np.arange(4)[:, None, None, None] == GUESS).astype(np.uint8)
WANTED = [naive_distances(k == TRUTH, k == GUESS, SPACING) for k in (1, 2, 3)]
OBLIQUE = nibabel.affines.from_matvec(Rotation.from_rotvec([0.1, -0.2, 0.3]).as_matrix())


def assert_right(predicted, reference=None, **options):
    reference = nifti("r.nii.gz", TRUTH) if reference is None else reference
    counts = count(reference=reference, predicted=predicted, distances=True, **options)
    assert pairs(counts) == naive_pairs(TRUTH, GUESS)
    assert_allclose(distances_of(metrics(counts))[1:], WANTED, rtol=1e-5)
    assert not has_note(counts, "resampled")
    return counts


def test_every_order_and_direction_of_axes_gives_the_same_on_either_side():
    images = [nibabel.Nifti1Image(own.T, OBLIQUE @ affine_of()) for own in (TRUTH, GUESS)]
    turns = itertools.product(
        itertools.permutations(range(3)), itertools.product([1, -1], repeat=3)
    )
    for number, turn in enumerate(turns):
        for side, (image, name) in enumerate(zip(images, ("r.nii", "p.nii"), strict=True)):
            (image.as_reoriented(np.transpose(turn)) if side == number % 2 else image).to_filename(
                name
            )
        assert_right("p.nii", "r.nii")


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd", ".nii"])
@pytest.mark.parametrize(("compress", "dtype"), [(False, "u1"), (True, "i2"), (True, "f8")])
def test_what_itk_writes_lies_where_it_does_in_nifti(suffix, compress, dtype):
    affine = OBLIQUE @ affine_of()
    image = sitk.DICOMOrient(sitk.ReadImage(nifti("p.nii.gz", GUESS.astype(dtype), affine)), "PIR")
    sitk.WriteImage(image, f"itk{suffix}", compress)
    assert_right(f"itk{suffix}", nifti("r.nii.gz", TRUTH, affine))


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii.gz"])
def test_channels_of_a_volume_are_classes_or_scores(suffix):
    like = sitk.ReadImage(nifti("like.nii", GUESS))
    scores = ONE_HOT * 0.5 + np.random.default_rng(0).random(ONE_HOT.shape) * 0.4
    for name, channels in (("hot", ONE_HOT), ("scores", scores)):
        image = sitk.GetImageFromArray(np.moveaxis(channels, 0, -1), isVector=True)
        image.CopyInformation(like)
        sitk.WriteImage(image, name + suffix)
    assert_right(f"hot{suffix}")
    assert_right(f"scores{suffix}", predicted_band="argmax")
    assert "fourth axis of 4" in refusal("evaluate", f"scores{suffix}", "--reference", "r.nii.gz")
    ranked = segeval.precision_recall(
        segeval.count_scores(reference="r.nii.gz", scores=f"scores{suffix}")
    )
    flat = segeval.count_scores(reference=TRUTH.reshape(-1, 18), scores=scores.reshape(4, -1, 18))
    assert_allclose(ranked.auprc, segeval.precision_recall(flat).auprc, atol=1e-3)


def test_a_time_series_is_refused_as_a_fourth_axis():
    times = nifti("t.nii.gz", [GUESS, TRUTH, GUESS])
    assert "fourth axis of 3" in refusal("evaluate", times, "--reference", nifti("r.nii", TRUTH))
    assert "labels of their own" in refusal("evaluate", times, "--reference", times)
    assert_right(times, predicted_band=3)
    assert_right(nifti("one.nii", [GUESS]))
    assert "three axes" in refusal(
        "evaluate", nifti("5.nii", [[GUESS] * 2] * 2), "--reference", times
    )


def test_other_kinds_of_nifti():
    assert_right(nifti("two.nii.gz", GUESS, kind=nibabel.Nifti2Image))
    swapped = nibabel.Nifti1Header(endianness=">")
    nibabel.Nifti1Image(GUESS.T.astype(">i4"), affine_of(), swapped).to_filename("big.nii")
    assert_right("big.nii")
    assert_right(shutil.copy("big.nii", "plain but named.NII.GZ"))
    only_qform = nibabel.Nifti1Image(GUESS.T, None)
    only_qform.set_qform(affine_of(), 1)
    only_qform.to_filename("q.nii")
    assert_right("q.nii")
    in_metres = np.diag([1e-3, 1e-3, 1e-3, 1]) @ affine_of()
    assert_right(
        nifti("m.nii", GUESS, in_metres, xyzt_units=1),
        nifti("rm.nii", TRUTH, in_metres, xyzt_units=1),
    )
    assert_right("m.nii")


@pytest.mark.parametrize("dtype", ["u1", "i2"])
def test_a_slope_is_applied_and_then_rounded(dtype):
    image = nibabel.Nifti1Image(GUESS.T * 37.0, affine_of(), dtype=dtype)
    image.dataobj[0, 0, 0] += 1e-9  # or nibabel would store whole numbers as they are
    image.to_filename("p.nii")
    assert nibabel.load("p.nii").dataobj.slope != 1
    assert_right("p.nii", predicted_recode={37: 1, 74: 2, 111: 3})


def test_probabilities_are_not_rounded_into_classes():
    files = nifti("p.nii", (GUESS > 0) * 0.7 + 0.1), "--reference", nifti("r.nii", TRUTH)
    assert "holds fractions" in refusal("evaluate", *files)
    counts = count(reference="r.nii", predicted="p.nii", predicted_threshold=0.5, binary=True)
    assert pairs(counts) == naive_pairs(TRUTH > 0, GUESS > 0)


def test_grids_that_differ_by_rounding_are_one():
    assert_right(nifti("p.nii", GUESS, affine_of((3.0004, 1.4998, 0.7501), (-20.001, 11, 5.002))))


def test_another_grid_is_resampled_as_nibabel_does():
    turn = nibabel.affines.from_matvec(Rotation.from_rotvec([0, 0.02, 0.05]).as_matrix())
    fine = organs(3, (40, 40, 40))
    predicted = nifti("p.nii", fine, turn @ affine_of((0.93, 0.81, 0.57), (-23.1, 7.3, 0.7)))
    reference = nifti("r.nii", TRUTH)
    moved = resample_from_to(nibabel.load(predicted), nibabel.load(reference), 0).get_fdata().T
    counts = count(reference=reference, predicted=predicted, as_is=True)
    ours, theirs = pairs(counts), naive_pairs(TRUTH, moved)
    assert sum(abs(ours[key] - theirs[key]) for key in theirs) <= 8  # voxels all but on a tie
    assert has_note(counts, "resampled", "nearest neighbour")
    assert "not on the grid" in refusal(
        "evaluate", predicted, "--reference", reference, "--align", "none"
    )


def test_ties_in_resampling_do_not_depend_on_the_direction_of_an_axis():
    fine = np.random.default_rng(0).integers(4, size=np.multiply(SHAPE, 2), dtype=np.uint8)
    half = np.divide(SPACING, 2)
    image = nibabel.Nifti1Image(fine.T, affine_of(half, np.subtract((-20, 11, 5), half[::-1] / 2)))
    image.to_filename("a.nii")
    image.as_reoriented([[0, -1], [2, -1], [1, 1]]).to_filename("b.nii")
    reference = nifti("r.nii", TRUTH)
    a, b = (count(reference=reference, predicted=own, as_is=True) for own in ("a.nii", "b.nii"))
    assert pairs(a) == pairs(b)


def test_a_cropped_prediction_is_background_beyond_its_frame():
    padded = np.zeros_like(GUESS)
    padded[2:] = GUESS[2:]
    files = {
        "reference": nifti("r.nii", TRUTH),
        "predicted": nifti("p.nii", GUESS[2:], affine_of(origin=(-20, 11, 11))),
    }
    counts = count(**files)
    assert pairs(counts) == naive_pairs(TRUTH, padded)
    assert has_note(counts, "covers 77.8%")
    assert pairs(count(**files, missing="drop")) == naive_pairs(TRUTH[2:], GUESS[2:])
    assert has_note(count(reference="p.nii", predicted="r.nii"), "reaches beyond")


def test_volumes_that_barely_overlap_or_lost_their_affine_stop():
    line = "--reference", nifti("r.nii", TRUTH)
    far = nifti("far.nii", GUESS, affine_of(origin=(-20, 11, 26)))
    assert "barely overlap" in refusal("evaluate", far, *line)
    assert "affine is the identity" in refusal("evaluate", nifti("p.nii", GUESS, np.eye(4)), *line)
    assert_right("p.nii", as_is=True)
    sitk.WriteImage(sitk.GetImageFromArray(GUESS), "p.mha")
    assert "affine is the identity" in refusal("evaluate", "p.mha", *line)
    with pytest.raises(InputError, match="Pass its file"):
        count(reference=sitk.ReadImage("r.nii"), predicted=GUESS)


def test_an_unknown_unit_is_no_spacing_and_one_slice_has_no_millilitres():
    image = sitk.ReadImage(nifti("r.nii", TRUTH))
    sitk.WriteImage(image, "r.nrrd")
    content = Path("r.nrrd").read_bytes()
    for unit in ("nanometres", "pixel"):
        units = f'space units: "{unit}" "{unit}" "{unit}"\nkinds:'
        Path(f"{unit}.nrrd").write_bytes(content.replace(b"kinds:", units.encode()))
    assert "0.00075 × 0.0015 × 0.003 µm" in run("inspect", "nanometres.nrrd").stdout
    assert "no spacing" in refusal(
        "evaluate", "pixel.nrrd", "--reference", "pixel.nrrd", "--distances"
    )
    files = {"reference": nifti("a.nii", TRUTH[4]), "predicted": nifti("b.nii", GUESS[4])}
    found = metrics(count(**files, distances=True))
    assert "reference_volume_ml" not in found
    assert_allclose(
        distances_of(found)[1], naive_distances(TRUTH[4] == 1, GUESS[4] == 1, SPACING[1:])
    )


def test_scores_that_imagej_saved_as_slices_are_still_channels():
    scores = stack("p.tif", ONE_HOT[:, 4].astype("f4"), "imagej")
    counts = count(reference=TRUTH[4], predicted=scores, predicted_band="argmax")
    assert pairs(counts) == naive_pairs(TRUTH[4], GUESS[4])


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_truncated_or_damaged_volume_is_named(suffix, compress):
    sitk.WriteImage(sitk.ReadImage(nifti("r.nii", TRUTH)), f"p{suffix}", compress)
    file = next(Path().glob("p.*raw")) if suffix == ".mhd" else Path(f"p{suffix}")
    whole = file.read_bytes()
    faults = [whole[:length] for length in (0, 30, len(whole) // 2, len(whole) - 2)]
    if suffix == ".nii.gz" or (compress and suffix != ".nii"):
        faults += [whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :] for at in (-200, -60)]
    else:
        faults.append(whole + TRUTH[0].tobytes())
    for content in faults:
        file.write_bytes(content)
        message = refusal("evaluate", f"p{suffix}", "--reference", "r.nii")
        assert f"Cannot read p{suffix}" in message
        assert "truncated" in message or "damaged" in message


def test_other_faults_of_a_file_are_named(monkeypatch):
    line = "--reference", nifti("r.nii", TRUTH)
    Path("text.nii.gz").write_bytes(gzip.compress(b"no scan " * 100))
    assert "not a NIfTI file" in refusal("evaluate", "text.nii.gz", *line)
    assert "no such file" in refusal("evaluate", "absent.nii.gz", *line)
    sitk.WriteImage(sitk.ReadImage("r.nii"), "p.mhd")
    Path("p.raw").unlink()
    assert "p.raw: there is no such file" in refusal("evaluate", "p.mhd", *line)
    assert "same size" in refusal("evaluate", png("p.png", GUESS[0]), *line)
    header = nibabel.load("r.nii").header
    header.set_data_shape((1024, 1024, 1024))
    Path("huge.nii").write_bytes(header.binaryblock + bytes(400))
    assert "536,870,912" in refusal("evaluate", "huge.nii", *line)
    monkeypatch.setitem(sys.modules, "nibabel", None)
    assert "'volumes' extra" in refusal("evaluate", "r.nii", *line)


def test_a_missing_spacing_is_asked_for_only_where_it_matters():
    for name, labels in (("r.nii", TRUTH), ("p.nii", GUESS)):
        header = nibabel.Nifti1Image(labels.T, None).header
        header["pixdim"][1:4], header["vox_offset"] = 0, 352
        Path(name).write_bytes(header.binaryblock + bytes(4) + labels.tobytes())
    line = "evaluate", "p.nii", "--reference", "r.nii"
    assert "reference_volume_ml" not in run_json(*line)["maps"][0]["per_class"]
    assert "r.nii states no spacing" in refusal(*line, "--distances")
    assert_right("p.nii", "r.nii", spacing=SPACING)
    with pytest.raises(InputError, match="states its own spacing"):
        assert_right("p.nii", spacing=SPACING)


def test_sheared_axes_have_no_distances():
    sheared = affine_of()
    sheared[1, 2] = 1
    line = "evaluate", nifti("p.nii", GUESS, sheared), "--reference", nifti("r.nii", TRUTH, sheared)
    run(*line)
    assert "sheared" in refusal(*line, "--distances")


def stack(path, labels, kind, axes="ZYX"):
    z, y, x = SPACING
    if kind == "imagej":
        facts = {"axes": axes, "spacing": z, "unit": "um"}
        tifffile.imwrite(path, labels, imagej=True, resolution=(1 / x, 1 / y), metadata=facts)
    elif kind == "ome":
        sizes = {"PhysicalSizeZ": z * 1000, "PhysicalSizeZUnit": "nm"}
        facts = {"axes": axes, "PhysicalSizeY": y, "PhysicalSizeX": x, **sizes}
        tifffile.imwrite(path, labels, ome=True, photometric="minisblack", metadata=facts)
    else:
        tifffile.imwrite(path, labels, photometric="minisblack")
    return path


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_stack_whose_header_says_so_is_a_volume(kind):
    reference = stack("r.tif", TRUTH, kind)
    assert metrics(assert_right(stack("p.tif", GUESS, kind), reference)).distance_unit == "µm"
    assert_right(stack("plain.tif", GUESS, "plain"), reference)
    assert_right(stack("hot.tif", ONE_HOT.swapaxes(0, 1), kind, "ZCYX"), reference)
    times = [
        stack(f"{n}.tif", np.stack([own] * 2), kind, "TZYX") for n, own in enumerate([GUESS, TRUTH])
    ]
    assert count(reference=times[1], predicted=times[0]).images == ("1/1", "1/2")
    assert len(count(reference=reference, predicted="p.tif", spacing=(1, 1)).images) == 9


def test_a_spacing_makes_a_volume_of_pages_and_arrays():
    import dask.array
    import xarray as xr

    for folder, labels in (("r", TRUTH), ("p", GUESS)):
        Path(folder).mkdir()
        np.save(f"{folder}/a.npy", labels)
    np.savez("p.npz", np.asfortranarray(GUESS))
    np.save("hot.npy", ONE_HOT)
    named = xr.DataArray(TRUTH, dims=("z", "y", "x"))
    for reference, predicted, options in (
        (stack("r.tif", TRUTH, "plain"), stack("p.tif", GUESS, "plain"), {}),
        ("r", "p", {}),
        ("r/a.npy", "p.npz", {}),
        ("r/a.npy", "hot.npy", {"predicted_band": "argmax"}),
        (TRUTH[None], GUESS[None], {}),
        (TRUTH[None, None], ONE_HOT[None] * 0.9, {}),
        (TRUTH, np.moveaxis(ONE_HOT * 0.9, 0, -1), {"channel_axis": -1}),
        (dask.array.from_array(TRUTH, 5), GUESS.astype("f4"), {}),
        (named, named.copy(data=GUESS).transpose("x", "z", "y"), {}),
    ):
        assert_right(predicted, reference, spacing=SPACING, **options)
    assert has_note(assert_right(GUESS.T), "voxel by voxel")
    for spacing, words in (((1, 2, 0), "each above 0"), ((1, 1, 1), "With three spacings")):
        with pytest.raises(InputError, match=words):
            count(reference=TRUTH[0], predicted=GUESS[0], spacing=spacing)


def lesion_in_organ():
    organ, lesion = np.zeros((2, 8, 12, 12), np.uint8)
    organ[1:6, 2:10, 2:10], lesion[2:4, 4:8, 4:8] = 1, 1
    return organ, lesion


def test_segments_are_matched_by_name_and_layers_are_scored_apart():
    organ, lesion = lesion_in_organ()
    seg_nrrd("r.seg.nrrd", [organ, lesion], [("organ", 0, 1), ("Läsion", 1, 1)])
    seg_nrrd("p.seg.nrrd", [lesion, organ], [("läsion", 0, 1), ("organ", 1, 1)])
    document = run_json("evaluate", "p.seg.nrrd", "--reference", "r.seg.nrrd", "--distances")
    (found,) = document["maps"]
    assert (found["name"], found["names"]) == ("p", ["background", "Läsion", "organ"])
    assert (found["per_class"]["f1"], found["overall"]["mean_hausdorff"]) == ([1, 1, 1], 0)
    assert found["per_class"]["reference_volume_ml"][1:] == pytest.approx([0.064, 0.64])
    assert (document["multilabel"], found["matrix"], found["overall"]["mice"]) == (True, None, None)
    stop = refusal("evaluate", "p.seg.nrrd", "--reference", "r.seg.nrrd", "--objects")
    assert "--objects needs one class for each pixel" in stop


def test_segments_beside_a_label_map_keep_their_values_or_need_a_legend():
    organ, lesion = lesion_in_organ()
    labels = nifti("p.nii", organ * 5 + lesion * 2, np.diag([1, 1, 2, 1]))
    flat = seg_nrrd("flat.seg.nrrd", [organ * 5 + lesion * 2], [("organ", 0, 5), ("lesion", 0, 7)])
    counts = count(reference=flat, predicted=labels, exclude_from_mean="lesion")
    assert (counts.names, metrics(counts).mice) == (("background", "organ", "lesion"), 1)
    assert counts.legend.colours[7] == "#ff3300"
    layered = seg_nrrd("r.seg.nrrd", [organ, lesion], [("organ", 0, 1), ("lesion", 1, 1)])
    assert "Give a --legend" in refusal("evaluate", labels, "--reference", layered)
    found = metrics(count(reference=layered, predicted=labels, legend={5: "organ", 7: "lesion"}))
    assert found.f1.values == pytest.approx([1, 2 * 288 / (320 + 288), 1])
    other = seg_nrrd("o.seg.nrrd", [organ], [("Segment_1", 0, 1)])
    assert "shares none" in refusal("evaluate", other, "--reference", layered)


def test_what_lies_beyond_a_cropped_segmentation_is_false():
    organ, _ = lesion_in_organ()
    cropped = seg_nrrd("r.seg.nrrd", [organ[1:6, 2:10, 2:10]], [("organ", 0, 1)], (-2, -2, 2))
    guess = organ.copy()
    guess[7] = 1
    counts = count(reference=cropped, predicted=seg_nrrd("p.seg.nrrd", [guess], [("organ", 0, 1)]))
    assert pairs(counts) == naive_pairs(organ, guess)
    apart = seg_nrrd("p.seg.nrrd", [np.ones((1, 2, 2))], [("organ", 0, 1)], (-2, -2, 14))
    assert metrics(count(reference=cropped, predicted=apart, as_is=True)).mean_f1 == 0
    layers, segments = np.array(lesion_in_organ()), [("organ", 0, 1), ("lesion", 1, 1)]
    files = {
        "reference": seg_nrrd("r.seg.nrrd", layers[:, 1:], segments, (0, 0, 2)),
        "predicted": seg_nrrd("p.seg.nrrd", layers[:, :-1], segments),
    }
    assert metrics(count(**files)).f1.values.tolist() == [1, 1, 1]


def test_slicers_own_files(data):
    import nrrd

    files = [data / f"segments/Segmentation{own}.seg.nrrd" for own in ("Overlapping", "")]
    found = metrics(count(reference=files[0], predicted=files[1])).swap_dims(label="name")
    layers, header = nrrd.read(str(files[0]))
    for number in range(8):
        name, layer, value = (
            header[f"Segment{number}_{key}"] for key in ("Name", "Layer", "LabelValue")
        )
        own = found.sel(name=name)
        assert own.prevalence == pytest.approx(np.mean(layers[int(layer)] == int(value)))
        assert own.f1 == (name != "overlapping sphere")
