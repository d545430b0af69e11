import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import segeval
from segeval import InputError, count
from segeval.inputs.files import Folder
from segeval.inputs.names import name_maps
from segeval.inputs.pairing import pair_folders
from tests.helpers import has_note, pairs, png, text, tif

pytestmark = pytest.mark.usefixtures("here")


def paired(reference, predicted):
    return pair_folders(
        Folder("r", tuple(reference.split())), Folder("p", tuple(predicted.split()))
    )


@pytest.mark.parametrize(
    ("reference", "predicted"),
    [
        ("a.png b.png", "a.tif B.PNG"),
        ("1_gt.png 10_gt.png 2_gt.png", "pred_1.png pred_10.png pred_2.png"),
        ("I_01L_1stHO.png I_01R_1stHO.png", "I_01L_2ndHO.png I_01R_2ndHO.png"),
        ("I_01L_1stHO.png I_02L_1stHO.png", "I_01L_x1_teacher.png I_02L_x1_teacher.png"),
        ("x/1.png y/1.png", "x/1.png y/1.png"),
        ("x/masks/1.png y/masks/1.png", "x/out/1.png y/out/1.png"),
        (
            "ulm/ulm_0_19_gtFine_labelIds.png bonn/bonn_1_19_gtFine_labelIds.png",
            "ulm_0_19_leftImg8bit.png bonn_1_19_leftImg8bit.png",
        ),
        ("n1_2020.tif n2_2020.tif", "n1_2021.tif n2_2021.tif"),
        ("a.b_gt.png a.c_gt.png", "a.b_epoch_10.png a.c_epoch_10.png"),
        ("mask1.png mask2.png", "pred1.png pred2.png"),
    ],
)
def test_names_pair_across_extensions_folders_and_affixes(reference, predicted):
    backwards = " ".join(predicted.split()[::-1])
    assert paired(reference, backwards).pairs == dict(
        zip(reference.split(), predicted.split(), strict=True)
    )


@pytest.mark.parametrize(
    ("reference", "predicted"),
    [
        ("a.png b.png", "c.png d.png"),
        ("1.png 2.png", "3.png 4.png"),
        ("tile_1_1.png tile_1_2.png", "tile_2_1.png tile_2_2.png"),
        ("r1_c1.png r1_c2.png", "r2_c1.png r2_c2.png"),
        ("img_1_gt.png", "img_2_pred.png"),
        ("img1_gt.png", "img2_gt.png"),
        ("N45_E006.tif N45_E009.tif", "N48_E006.tif N48_E009.tif"),
    ],
)
def test_other_images_never_pair(reference, predicted):
    assert paired(reference, predicted).pairs == {}


stems = st.from_regex(r"[a-d]{1,2}(_[0-9]{1,2}){1,2}", fullmatch=True)
prefixes, suffixes = (
    st.sampled_from(["", "gt_", "m-", "unet_v2_"]),
    st.sampled_from(["", "_gt", "_1stHO", ".mask"]),
)


@given(
    st.sets(stems, min_size=4, max_size=12), prefixes, suffixes, prefixes, suffixes, st.booleans()
)
def test_each_file_gets_its_own_partner_or_is_listed(
    names, before, after, their_before, their_after, drop
):
    ours = {name: f"{before}{name}{after}.png" for name in sorted(names)}
    theirs = {name: f"{their_before}{name}{their_after}.tif" for name in sorted(names)[drop:]}
    pairing = paired(" ".join(ours.values()), " ".join([*theirs.values(), "stray.tif"]))
    assert pairing.pairs == {ours[name]: theirs[name] for name in theirs}
    assert (len(pairing.missing), pairing.extra) == (drop, ["stray.tif"])


def folders(reference, predicted):
    for folder, names in (("r", reference), ("p", predicted)):
        for name in names.split():
            png(f"{folder}/{name}", [[0, ord(name[0])]])
    return {"reference": "r", "predicted": "p"}


def test_a_missing_prediction_is_an_error_unless_allowed():
    maps = folders("a.png b.png c.png", "b.png c.png z.png")
    with pytest.raises(InputError, match=r"a\.png.*z\.png.*--allow-unpaired"):
        count(**maps)
    counts = count(**maps, allow_unpaired=True)
    assert (counts.images, segeval.metrics(counts)["accuracy"]) == (("b", "c"), 1)
    assert has_note(counts, "a.png")
    assert has_note(counts, "z.png")


def test_a_doubled_file_is_listed_and_a_glob_settles_it():
    maps = folders("a.png b.png", "a.png a.bmp b.png")
    with pytest.raises(InputError, match=r"a\.bmp, a\.png.*--predicted-glob"):
        count(**maps)
    assert count(**maps, predicted_glob="*.png").images == ("a", "b")


def test_clutter_is_passed_over():
    maps = folders("a.png .hidden.png .cache/b.png __MACOSX/a.png", "a.png")
    for name in ("Thumbs.db", "README.md", "a.png.aux.xml", "._a.png"):
        text(f"r/{name}", "<PAMDataset/>")
    counts = count(**maps)
    assert (counts.images, counts.notes) == (("a",), ())


def test_an_empty_folder_and_a_folder_against_a_plain_mask_are_refused(here):
    (here / "empty").mkdir()
    with pytest.raises(InputError, match="holds no raster"):
        count(reference="empty", predicted="empty")
    with pytest.raises(InputError, match="Only georeferenced tiles"):
        count(**folders("a.png b.png", "") | {"predicted": "r/a.png"})


def test_the_pooled_mean_iou_and_the_mean_over_images_differ():
    for name, truth, guess in (
        ("a", [0, 0, 0, 1], [0, 0, 0, 1]),
        ("b", [0, 1, 1, 1], [1, 1, 1, 1]),
    ):
        png(f"r/{name}.png", [truth])
        tif(f"p/{name}.tif", [guess])
    counts = count(reference="r", predicted="p")
    assert pairs(counts) == {(0, 0): 3, (0, 1): 1, (1, 1): 4}
    assert segeval.metrics(counts)["mean_iou"] == pytest.approx((3 / 4 + 4 / 5) / 2)
    by_image = segeval.metrics(counts, by="image")
    np.testing.assert_allclose(by_image["mean_iou"], [1, 3 / 8])
    assert by_image["mean_iou_over_images"] == pytest.approx(11 / 16)


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["x/map.tif"], ["map"]),
        (["runs/a/map.tif", "runs/b/map.tif", "c.tif"], ["a/map", "b/map", "c"]),
        (["map.tif", "map.png"], ["map.tif", "map.png"]),
        (["http://127.0.0.1/a.tif?key=1"], ["a"]),
    ],
)
def test_maps_are_named_by_the_shortest_end_that_tells_them_apart(paths, names):
    assert list(name_maps(paths)) == names


@pytest.mark.parametrize(
    ("reference", "noted"),
    [("val_0.png val_1.png", True), ("gt_0.png gt_1.png", False), ("0.png 1.png", False)],
)
def test_a_doubtful_naming_rule_is_shown(reference, noted):
    assert (
        has_note(count(**folders(reference, "train_0.png train_1.png")), "with train_0.png")
        == noted
    )
