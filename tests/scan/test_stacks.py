"""Small images that are counted together give what each gives alone."""

import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segeval import FileError, InputError, count, metrics
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.keywords import parse_request
from segeval.inputs.plan import plan_scenes
from segeval.model.counts import data_of
from segeval.scan.tasks import Tuning, plan_tasks, stacked, tuned
from tests.helpers import naive_pairs, pairs, patches, png, spoiled, text, tif

TRUTH = patches(0, (6 * 8, 12), side=3).reshape(6, 8, 12)
GUESS = spoiled(TRUTH, 1)


def folders(write=png, suffix="png", guess=GUESS):
    for side, images in (("r", TRUTH), ("p", guess)):
        for number, image in enumerate(images):
            write(f"{side}/{number}.{suffix}", image)
    return {"reference": "r", "predicted": "p"}


def images_in_each_window(reference, predicted, multiple=1):
    tuning = Tuning(cost_of_opening=0)
    with gdal_settings():
        (task,) = plan_tasks(plan_scenes(parse_request({}, reference, predicted)).scenes, tuning)
    return [windows.scene.stacked for windows in stacked(task, tuning, multiple)]


def rows_of(counts):
    data = data_of(counts, allow_empty=True)
    columns = {name: data.table[name].tolist() for name in (*data.table.keys, "count")}
    return data.classes, data.layout.zones, columns, [each.checksum for each in data.layout.images]


def test_only_neighbours_that_are_alike_and_have_no_crs_are_stacked(here):
    assert images_in_each_window(TRUTH, GUESS) == images_in_each_window(**folders()) == [6]
    assert images_in_each_window(TRUTH, GUESS, multiple=3) == [1] * 6
    png("p/2.png", GUESS[2], np.uint16)
    assert images_in_each_window("r", "p") == [2, 1, 3]
    assert pairs(count(reference="r", predicted="p")) == naive_pairs(TRUTH, GUESS)
    for number in range(2):
        tif(f"placed/{number}.tif", TRUTH[number])
    assert images_in_each_window("placed", "placed") == [1, 1]


@given(
    st.integers(0, 2**32),
    st.tuples(st.integers(2, 9), st.sampled_from([1, 4, 6, 7, 12]), st.integers(5, 70)),
    st.sampled_from([(None, 1), (4, 1), (4, 2), (6, 3), (None, 4)]),
    st.sampled_from(["u1", "i8", "f4"]),
    st.sets(st.sampled_from(["zones", "mask", "masked", "two maps", "ignore", "scores"])),
    st.sampled_from([(4, 64), (1024, 2048)]),
)
def test_a_batch_equals_the_sum_of_its_images(seed, shape, units, dtype, features, window):
    random = np.random.default_rng(seed)

    def labels(classes=5):
        return random.integers(classes, size=shape).astype(dtype)

    truth, maps = labels(), {"a": labels()}
    if "scores" in features:
        maps["a"] = random.random((shape[0], 5, *shape[1:]))
    elif "two maps" in features:
        maps["b"] = np.ma.masked_equal(labels(), 4) if "masked" in features else labels()
    areas = {name: labels(3) for name in features & {"zones", "mask"}}
    for array in areas.values():
        array[:, 0, :3] = range(3)  # so that each image lists the same zones
    options = {
        "tile": units[0],
        "grains": [1, units[1]],
        "ignore": [2] if "ignore" in features else None,
        "predicted_band": "argmax" if "scores" in features else None,
    }

    def counted(images):
        own = {name: array[images] for name, array in areas.items()}
        predicted = {name: array[images] for name, array in maps.items()}
        return count(reference=truth[images], predicted=predicted, **own, **options)

    with tuned(window_shape=window):
        together = counted(slice(None))
    apart = sum(counted(slice(n, n + 1)) for n in range(shape[0]))
    assert rows_of(together) == rows_of(apart)


def test_each_png_of_a_stack_keeps_its_own_counts(here):
    by_image = metrics(count(**folders()), by="image")["accuracy"]
    assert by_image.values == pytest.approx((TRUTH == GUESS).mean(axis=(1, 2)))
    assert rows_of(count(**folders())) == rows_of(count(reference=TRUTH, predicted=GUESS))


def test_a_fault_in_a_stack_names_its_own_image(here):
    stray = GUESS.astype(float)
    stray[4, 0, 0] = 9
    with pytest.raises(InputError, match=r"^p/4.png has 1 pixel of code 9"):
        count(**folders(guess=stray), legend={code: f"class {code}" for code in range(4)})
    stray[4, 0, 0] = 0.5
    with pytest.raises(InputError, match=r"\(image 4\) holds fractions"):
        count(reference=TRUTH, predicted=stray)
    os.truncate("p/3.png", os.path.getsize("p/3.png") - 20)
    with pytest.raises(FileError, match=r"p/3.png: it is truncated"):
        count(reference="r", predicted="p")


def test_a_note_on_one_image_of_a_stack_names_it():
    scores = np.eye(4)[GUESS].transpose(0, 3, 1, 2)
    scores[5, :, 0, 0] = 0
    (note,) = count(reference=TRUTH, predicted=scores, predicted_band="argmax").notes
    assert note.startswith("the prediction (image 5) has pixels where every band is 0")


def test_a_side_car_of_one_png_in_a_folder_applies(here):
    band = '<PAMRasterBand band="1"><NoDataValue>3</NoDataValue></PAMRasterBand>'
    sources = folders()
    text("r/4.png.aux.xml", f"<PAMDataset>{band}</PAMDataset>")
    assert count(**sources).pixels["reference_nodata"] == (TRUTH[4] == 3).sum() > 0
