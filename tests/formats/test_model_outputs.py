"""NumPy files, archives of masks, and outputs that are smaller than their reference."""

import os
import zipfile

import numpy as np
import pytest
from PIL import Image

from segeval import FileError, InputError, count
from tests.helpers import has_note, naive_pairs, pairs, patches, png, refusal, run_json

pytestmark = pytest.mark.usefixtures("here")

TRUTHS = np.stack([patches(seed, (24, 36)) for seed in range(3)])
LOGITS = np.random.default_rng(0).normal(size=(3, 4, 24, 36)).astype("f4")
RIGHT = naive_pairs(TRUTHS, LOGITS.argmax(axis=1))


@pytest.fixture(autouse=True)
def folders(here):
    for name, truth in zip("abc", TRUTHS, strict=True):
        png(f"ref/{name}.png", truth)
    os.mkdir("pred")


def save_each(save, arrays):
    for name, array in zip("abc", arrays, strict=True):
        save(f"pred/{name}", array)


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        (LOGITS.argmax(axis=1), {}),
        (LOGITS.argmax(axis=1)[:, None].astype(">i2"), {}),
        (LOGITS.argmax(axis=1)[..., None], {}),
        (LOGITS, {"predicted_band": "argmax"}),
        (LOGITS[:, None], {"predicted_band": "argmax"}),
        (np.moveaxis(LOGITS, 1, -1), {"predicted_band": "argmax", "channel_axis": -1}),
        (list(map(np.asfortranarray, LOGITS)), {"channel_axis": 0}),
    ],
)
def test_a_folder_of_arrays(save, arrays, options, small_windows):
    save_each(save, arrays)
    counts = count(reference="ref", predicted="pred", **options)
    assert pairs(counts) == RIGHT
    assert counts.images == ("a", "b", "c")


def test_channels_last_are_not_taken_for_a_narrow_image():
    save_each(np.save, np.moveaxis(LOGITS, 1, -1))
    with pytest.raises(InputError, match="--channel-axis -1"):
        count(reference="ref", predicted="pred", predicted_band="argmax", resize="bilinear")


def test_one_of_several_arrays_must_be_named():
    save_each(lambda path, array: np.savez(path, logits=array, size=[1, 2]), LOGITS)
    with pytest.raises(InputError, match="logits, size"):
        count(reference="ref", predicted="pred", predicted_band="argmax")
    assert (
        pairs(
            count(
                reference="ref",
                predicted="pred",
                predicted_band="argmax",
                predicted_glob="*.npz:logits",
            )
        )
        == RIGHT
    )


class Tripwire:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_objects_are_never_unpickled(save):
    save_each(save, np.full(TRUTHS.shape, Tripwire()))
    with pytest.raises(InputError, match="never unpickled"):
        count(reference="ref", predicted="pred")
    assert not os.path.exists("unpickled")


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_a_truncated_array_is_refused(save, here):
    save_each(save, TRUTHS)
    (file,) = here.glob("pred/b.*")
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(FileError, match=r"b\.np"):
        count(reference="ref", predicted="pred")


@pytest.mark.parametrize("shape", [(6, 9), (7, 11), (24, 5), (50, 70), (1, 1)])
def test_resizing_is_that_of_torch(shape, small_windows):
    torch = pytest.importorskip("torch")
    logits = np.random.default_rng(1).normal(size=(3, 5, *shape)).astype("f4")
    save_each(np.save, logits)
    for resize, mode, more in (
        ("bilinear", "bilinear", {"align_corners": False}),
        ("nearest", "nearest-exact", {}),
    ):
        guess = (
            torch.nn.functional.interpolate(torch.tensor(logits), (24, 36), mode=mode, **more)
            .argmax(1)
            .numpy()
        )
        options = {"resize": resize, "predicted_band": "argmax", "channel_axis": 0}
        for reference, predicted in (("ref", "pred"), (TRUTHS, logits)):
            assert pairs(count(reference=reference, predicted=predicted, **options)) == naive_pairs(
                TRUTHS, guess
            )


def test_classes_are_never_blended():
    save_each(np.save, TRUTHS[:, ::2, ::2])
    with pytest.raises(InputError, match="give --resize nearest"):
        count(reference="ref", predicted="pred")
    with pytest.raises(InputError, match="is for scores"):
        count(reference="ref", predicted="pred", resize="bilinear")
    counts = count(reference="ref", predicted="pred", resize="nearest")
    assert pairs(counts) == naive_pairs(TRUTHS, TRUTHS[:, ::2, ::2].repeat(2, 1).repeat(2, 2))
    assert has_note(counts, "is resized")


def zipped(folder, inner=""):
    with zipfile.ZipFile(f"{folder}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in os.listdir(folder):
            archive.write(f"{folder}/{file}", inner + file)
            archive.writestr(f"__MACOSX/{inner}._{file}", "fork")
    return f"{folder}.zip"


@pytest.mark.parametrize("kind", ["npy", "png", "tif"])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_they_keep_their_names_thumbnails_and_error_maps(kind, is_zipped, here):
    guess = LOGITS.argmax(axis=1).astype("u1")
    save = {"npy": np.save, "png": png, "tif": png}[kind]
    save_each(lambda path, array: save(f"{path}.{kind}", array), guess)
    sources = (
        [zipped("pred", "run 1/masks/"), "--reference", zipped("ref")]
        if is_zipped
        else ["pred", "--reference", "ref"]
    )
    outputs = ["--error-map", "errors", "--report", "r.html"]
    (found,) = run_json("evaluate", *sources, "--by", "image", *outputs)["maps"]
    assert {unit["image"]: unit["overall"]["accuracy"] for unit in found["units"]} == pytest.approx(
        dict(zip("abc", (guess == TRUTHS).mean(axis=(1, 2)), strict=True))
    )
    assert len(np.unique(Image.open("errors/b.png"))) == len(naive_pairs(TRUTHS[1], guess[1]))
    assert (here / "r.html").read_text().count('<img src="data:image/png') == 3


def with_stated_size(path, member, size):
    """An archive whose directory says that a member unpacks to this size."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "")
        archive.getinfo(member).file_size = size
    return path


@pytest.mark.parametrize(
    ("arguments", "file", "member", "limit"),
    [
        (["evaluate", "--reference", "ref"], "big.zip", "a.png", "4,000 MB"),
        (["evaluate", "--reference", "ref/a.png"], "big.npz", "a.npy", "4,000 MB"),
        (["matrix", "--rows", "reference"], "big.xlsx", "xl/sharedStrings.xml", "100 MB"),
        (["estimate", "ref/a.png", "--field", "c", "--samples"], "big.zip", "p.shp", "4,000 MB"),
    ],
)
def test_what_would_unpack_past_the_limit_is_refused(arguments, file, member, limit):
    assert f"the limit is {limit}" in refusal(*arguments, with_stated_size(file, member, 5 * 10**9))


@pytest.mark.parametrize(("shape", "axis"), [((12, 18, 19), None), ((3, 24, 36), 1)])
def test_an_axis_of_classes_is_never_stretched(shape, axis):
    save_each(np.save, np.ones((3, *shape), "f4"))
    with pytest.raises(InputError, match="--channel-axis -1"):
        count(
            reference="ref",
            predicted="pred",
            predicted_band="argmax",
            resize="nearest",
            channel_axis=axis,
        )
