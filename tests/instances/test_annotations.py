"""The files of labelling tools give their tools' pixels, or a message that names the entry."""

import base64
import io
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from segeval.scan.tasks import tuned
from tests.helpers import patches, png, refusal, run, run_json, text, tif
from tests.instances.helpers import (
    FEWER,
    assert_counts,
    box,
    coco,
    corners,
    labelme,
    lengths_of,
    naive_counts,
    objects_of,
    pixels_of,
    qupath,
    qupath_feature,
    runs_of,
    write_json,
    yolo,
)

pytestmark = pytest.mark.usefixtures("here")
SEEDS = st.integers(0, 2**32)
WINDOWS = st.tuples(st.integers(4, 24), st.integers(4, 32))
A, B = (2, 3, 8, 13), (10, 15, 18, 27)  # two boxes of 60 and of 96 pixels
BOTH = box(*A) + 2 * box(*B)


def result(predicted, reference, *flags):
    return run_json("evaluate", predicted, "--reference", reference, *flags)


def entry(*arguments):
    return result(*arguments)["maps"][0]


def is_perfect(*arguments):
    return entry(*arguments)["overall"]["accuracy"] == 1


def noted(document, words):
    return any(words in note for note in document["notes"])


def masks(folder="p", **images):
    for name, own in images.items():
        png(f"{folder}/{name}.png", own)
    return folder


def packed(mask):
    runs = coco_masks.encode(np.asfortranarray(mask, np.uint8))
    return runs | {"counts": runs["counts"].decode()}


def by_each_tool(folder):
    """The class 'bush' at A and 'car' at B, in the image a. The image b is empty."""
    Path(folder).mkdir()
    shapes = ("bush", "polygon", corners(2, 3, 7, 12)), ("car", "rectangle", [[26, 17], [15, 10]])
    labelme(f"{folder}/labelme/a.json", *shapes)
    yolo(f"{folder}/yolo/labels/a.txt", (0, A), (1, B))
    text(f"{folder}/yolo/data.yaml", "names: [bush, car]\n")
    table = "id,class,EncodedPixels\na.jpg,bush,{}\na.jpg,car,{}".format(
        *(runs_of(box(*own)) for own in (A, B))
    )
    qupath(f"{folder}/qupath/a.geojson", qupath_feature(A, "bush"), qupath_feature(B, "car"))
    listed = {"a": [(1, [np.ravel(corners(*A)).tolist()]), (2, packed(box(*B)))], "b": []}
    return {
        "coco": coco(f"{folder}/coco.json", listed, ("bush", "car")),
        "runs": text(f"{folder}/runs.csv", table),
        "yolo": f"{folder}/yolo/labels",
        **{name: f"{folder}/{name}" for name in ("labelme", "qupath")},
    }


TOOLS = ["coco", "labelme", "yolo", "runs", "qupath"]


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_is_read_on_either_side_and_an_image_that_it_lacks_is_empty(tool):
    own, others = by_each_tool("own")[tool], masks(a=BOTH, b=box(0, 0, 2, 2))
    found = entry(others, own, "--report", "r.html")
    assert pixels_of(found) == {"background": 1044, "bush": 60, "car": 96}
    assert found["matrix"]["counts"] == [[1040, 4, 0], [0, 60, 0], [0, 0, 96]]
    assert "pictures are left out" not in Path("r.html").read_text()
    assert entry(own, others)["matrix"]["counts"] == [[1040, 0, 0], [4, 60, 0], [0, 0, 96]]
    assert "annotations" in run("inspect", own, others).stdout.lower()


@pytest.mark.parametrize("predicted", TOOLS)
@pytest.mark.parametrize("reference", TOOLS)
def test_any_two_tools_agree_on_their_objects(reference, predicted):
    has_size = {"coco", "labelme"} & {reference, predicted}
    size = [] if has_size else ["--image-size", "20x30"]
    found = entry(by_each_tool("p")[predicted], by_each_tool("r")[reference], "--instances", *size)
    assert found["names"] == ["background", "bush", "car"]
    assert found["per_class"]["panoptic_quality"] == [None, 1, 1]


@pytest.mark.parametrize("tool", TOOLS)
def test_a_legend_gives_names_their_codes(tool):
    own, legend = by_each_tool("own")[tool], text("l.csv", "code,name\n5,Car\n9,Bush\n")
    others = masks(a=9 * box(*A) + 5 * box(*B), b=0 * BOTH)
    assert is_perfect(others, own, "--legend", legend)
    assert entry(others, own, "--legend", legend, "--ignore", "car")["pixels"]["ignored"] == 96
    lacking = text("l.csv", "code,name\n5,Car\n")
    assert "legend lacks: bush" in refusal(
        "evaluate", others, "--reference", own, "--legend", lacking
    )
    assert is_perfect(
        masks(a=5 * box(*B)), own, "--legend", lacking, "--reference-recode", "bush=0"
    )


@pytest.mark.parametrize("tool", TOOLS)
def test_a_file_s_own_names_serve_in_options(tool):
    own, others = by_each_tool("own")[tool], masks(a=BOTH, b=0 * BOTH)
    assert entry(others, own, "--ignore", "car")["pixels"]["ignored"] == 96
    assert entry(others, own, "--background", "none")["pixels"]["scored"] == 156


@FEWER
@given(SEEDS, WINDOWS, st.booleans())
def test_overlapping_annotations_agree_with_a_naive_matcher(seed, window, multilabel):
    random = np.random.default_rng(seed)

    def boxes(number):
        starts = random.integers((14, 22), size=(number, 2))
        return np.hstack([starts, starts + random.integers(2, 12, (number, 2))])

    truth = boxes(8)
    guess = np.vstack(
        [np.abs(truth + random.integers(-1, 2, truth.shape)) for _ in range(2)] + [boxes(3)]
    )
    sides = [[(n % 8 % 2 + 1, box(*own)) for n, own in enumerate(side)] for side in (truth, guess)]
    crowd = box(*boxes(1)[0])
    reference = coco("r.json", {"a": [*sides[0], (1, crowd, {"iscrowd": 1})]}, ("x", "y"))
    predicted = coco("p.json", {"a": [(code, packed(own)) for code, own in sides[1]]}, None)
    with tuned(window_shape=window, least_task_pixels=1, rows_between_merges=5):
        found = entry(
            predicted, reference, "--instances", "--as-is", *["--multilabel"] * multilabel
        )
    void = crowd & ~np.any([mask for _, mask in sides[0]], axis=0)
    assert_counts(found, naive_counts(*sides, ~void, void))
    every, labels = [*sides[0], (1, crowd)], np.zeros((20, 30), int)
    for code, mask in sorted(every, key=lambda own: -own[1].sum()):
        labels[mask] = code
    for k, code in enumerate(found["classes"]):
        whole = np.any([mask for own, mask in every if own == code], axis=0)
        expected = whole if multilabel and code else labels == code
        assert found["per_class"]["prevalence"][k] == pytest.approx(expected.mean())


@FEWER
@given(SEEDS, WINDOWS)
def test_coco_polygons_have_the_pixels_of_pycocotools(seed, window):
    random = np.random.default_rng(seed)
    parts = [(random.random(2 * random.integers(3, 8)) * 36 - 3).tolist() for _ in range(2)]
    expected = coco_masks.decode(coco_masks.merge(coco_masks.frPyObjects(parts, 20, 30)))
    with tuned(window_shape=window):
        assert is_perfect(tif("a.tif", expected), coco("r.json", {"a": [(1, parts)]}), "--as-is")


@pytest.mark.parametrize("flag", ["--objects", "--instances"])
def test_a_crowd_has_its_pixels_and_is_void_for_objects(flag):
    crowd = box(12, 15, 18, 28)
    listed = [(1, [[2, 3, 12, 3, 12, 9, 2, 9]]), (1, crowd, {"iscrowd": 1})]
    found = entry(masks(a=box(3, 2, 9, 12) | crowd), coco("r.json", {"a": listed}), flag)
    assert found["matrix"]["counts"] == [[462, 0], [0, 138]]
    assert objects_of(found) == (1, 0, 0)


def test_results_are_filtered_by_score_and_keep_their_classes():
    reference = coco("r.json", {"a": [(3, box(*A)), (7, box(*B))], "b": []}, {3: "bush", 7: "car"})
    listed = [(3, packed(box(*A)), {"score": 0.5}), (7, packed(box(*B)), {"score": 0.49})]
    pair = coco("p.json", {"a": listed}, None), reference, "--instances"
    assert noted(result(*pair), "as low as 0.49")
    found = result(*pair, "--predicted-threshold", 0.5, "--report", "r.html")
    assert [objects_of(found["maps"][0], code) for code in (3, 7)] == [(1, 0, 0), (0, 1, 0)]
    assert not noted(found, "all 0")
    assert objects_of(entry(write_json("none.json", []), reference, "--instances"), 3) == (0, 1, 0)
    assert "no confidence score" in refusal(
        "evaluate", reference, "--reference", reference, "--predicted-threshold", 0.5
    )


def test_results_go_with_masks_by_the_numbers_in_their_names():
    predicted = coco("p.json", {"a": [], "b": [(1, packed(box(*A)))]}, None)
    assert is_perfect(predicted, masks("r", **{"000001": 0 * BOTH, "000002": box(*A)}))


@pytest.mark.parametrize(
    ("names", "used", "expected"),
    [
        ({0: "bush", 1: "car"}, (0, 1), {1: "bush", 2: "car"}),
        ({0: "things", 1: "bush", 2: "car"}, (1, 2), {1: "bush", 2: "car"}),
        ({0: "_background_", 1: "car", 2: "bush"}, (1, 2), {1: "car", 2: "bush"}),
    ],
)
def test_categories_keep_their_ids_unless_0_is_a_class(names, used, expected):
    reference = coco("r.json", {"a": list(zip(used, (box(*A), box(*B)), strict=True))}, names)
    found = entry(masks(a=BOTH), reference)
    assert dict(zip(found["classes"][1:], found["names"][1:], strict=True)) == expected
    assert is_perfect(
        coco("p.json", {"a": [(used[1], box(*B)), (used[0], box(*A))]}, None), reference
    )


def test_two_files_are_matched_by_the_names_of_their_classes():
    reference = coco("r.json", {"a": [(1, box(*A)), (2, box(*B))]}, ("bush", "car"))
    listed = [(3, box(*A)), (1, box(*B)), (2, box(0, 20, 2, 22))]
    found = entry(coco("p.json", {"a": listed}, ("Car", "dog", "Bush")), reference)
    assert found["names"] == ["background", "bush", "car", "dog"]
    assert found["per_class"]["iou"][1:] == [1, 1, 0]


def test_ids_beside_annotations_need_one_class():
    ids = masks(a=BOTH)
    one = coco("one.json", {"a": [(4, box(*A)), (4, box(*B))]}, {4: "cell"})
    assert objects_of(entry(ids, one, "--instances")) == (2, 0, 0)
    two = by_each_tool("own")["labelme"]
    assert "--binary" in refusal("evaluate", ids, "--reference", two, "--instances")
    assert objects_of(entry(ids, two, "--instances", "--binary")) == (2, 0, 0)
    assert objects_of(entry(ids, two, "--instances", "--predicted-values", "classes"), 2) == (
        1,
        0,
        0,
    )


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"segmentation": [], "bbox": [1, 1, 5, 5]}, "a box and no mask"),
        ({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}, "odd number"),
        ({"segmentation": [[1, 2, 3, 4, 5, 1e12]]}, "far outside"),
        ({"segmentation": [[1, 2, 3, 4, 5, float("nan")]]}, "far outside"),
        ({"segmentation": [[1, 2, 3, 4, 5, "six"]]}, "malformed"),
        ({"segmentation": {"size": [20, 30], "counts": [5, 5]}}, "do not add up"),
        ({"segmentation": {"size": [20, 30], "counts": "o0o~"}}, "do not add up"),
        ({"segmentation": lengths_of(box(*A).T)}, "its mask is 20 × 30"),
        ({"segmentation": {"counts": [600]}}, "no 'size'"),
        ({"category_id": 9}, "category 9"),
        ({"image_id": 9}, "image 9"),
    ],
)
def test_a_broken_annotation_is_named(change, said):
    document = json.loads(Path(coco("r.json", {"a": [(1, box(*A)), (1, box(*B))]})).read_text())
    document["annotations"][1] |= change
    message = refusal("evaluate", masks(a=BOTH), "--reference", write_json("r.json", document))
    assert all(words in message for words in ("r.json", "annotation 2", said))


def test_a_file_that_is_cut_short_is_named():
    for path in ("own/coco.json", "own/labelme/a.json", "own/qupath/a.geojson"):
        shutil.rmtree("own", ignore_errors=True)
        by_each_tool("own")
        Path(path).write_bytes(Path(path).read_bytes()[:-9])
        source = path if "coco" in path else Path(path).parent
        assert f"{path}: it is truncated" in refusal(
            "evaluate", masks(a=BOTH), "--reference", source
        )


def test_shapes_with_no_area_or_no_pixel_are_counted_in_notes():
    listed = [(1, box(*A)), (1, [[1, 1, 5, 5]]), (1, []), (1, [[1.1, 1.1, 1.2, 1.1, 1.2, 1.2]])]
    found = result(masks(a=box(*A)), coco("r.json", {"a": listed}), "--instances")
    assert objects_of(found["maps"][0]) == (1, 0, 0)
    assert noted(found, "2 shapes with no area")
    assert noted(found, "leave out 1 shape")


def test_one_image_of_a_file_may_be_picked_by_name():
    reference = coco("r.json", {"a": [(1, box(*B))], "b": [(1, box(*A))]})
    single = png("b.png", box(*A))
    assert "--allow-unpaired" in refusal("evaluate", single, "--reference", reference)
    assert is_perfect(single, reference, "--allow-unpaired")
    assert is_perfect(masks(b=box(*A)), reference, "--reference-glob", "b.*")


def test_an_export_is_found_among_its_photos_and_in_a_zip():
    coco("export/_annotations.coco.json", {"a": [(1, box(*A))]})
    png("export/a.jpg", np.zeros((20, 30, 3)))
    assert is_perfect(masks(a=box(*A)), "export")
    assert is_perfect("p", shutil.make_archive("export", "zip", "export"))


def test_masks_stay_masks_beside_other_files():
    (
        masks("r", a=BOTH),
        yolo("r/a.txt", (0, A)),
        labelme("r/a.json"),
        write_json("r/summary.json", {}),
    )
    assert pixels_of(entry(masks(a=BOTH), "r")) == {"0": 444, "1": 60, "2": 96}
    assert pixels_of(entry("p", "r", "--reference-glob", "*.txt", "--as-is"))["2"] == 0


def test_labelme_draws_in_order_and_with_outlines():
    shapes = [
        ("field", "rectangle", [[20, 20], [4, 4]]),
        ("pond", "circle", [[12, 12], [16, 12]]),
        ("pond", "rectangle", [[26, 6], [30, 10]]),
        ("field", "polygon", [[24, 4], [36, 4], [36, 14], [24, 14]]),
        ("pond", "point", [[1, 1]]),
        ("pond", "linestrip", [[1, 1], [9, 9], [1, 9]]),
    ]
    path = labelme("r/a.json", *shapes, size=(24, 40))
    found = result(path, "r")
    assert pixels_of(found["maps"][0]) == {"background": 528, "field": 371, "pond": 61}
    assert noted(found, "2 shapes with no area")
    assert objects_of(entry(path, "r", "--instances"), 2) == (2, 0, 0)


@FEWER
@given(SEEDS, WINDOWS)
def test_labelme_shapes_have_the_pixels_of_pillow(seed, window):
    random, shapes, expected = np.random.default_rng(seed), [], Image.new("L", (30, 20))
    draw = ImageDraw.Draw(expected)
    for code, kind in enumerate(random.choice(["polygon", "circle", "rectangle"], 4).tolist(), 1):
        points = random.random((5 if kind == "polygon" else 2, 2)) * (40, 30) - 5
        shapes.append((str(code), kind, points.tolist()))
        radius = np.sqrt(((points[1] - points[0]) ** 2).sum())
        if kind == "polygon":
            draw.polygon(list(map(tuple, points)), code, code)
        elif kind == "circle":
            draw.ellipse([*points[0] - radius, *points[0] + radius], code, code)
        else:
            draw.rectangle([*points.min(axis=0), *points.max(axis=0)], code, code)
    with tuned(window_shape=window):
        assert is_perfect(tif("a.tif", np.asarray(expected)), labelme("a.json", *shapes), "--as-is")


def test_labelme_has_groups_holes_masks_and_pixels_to_ignore():
    Image.fromarray(np.eye(3, dtype=np.uint8)).save(picture := io.BytesIO(), "png")
    shapes = [
        ("cell", "rectangle", [[0, 0], [4, 4]], {"group_id": 0}),
        ("_background_", "rectangle", [[1, 1], [3, 3]]),
        ("cell", "rectangle", [[10, 0], [11, 1]], {"group_id": 0}),
        (
            "cell",
            "mask",
            [[20, 5], [22, 7]],
            {"mask": base64.b64encode(picture.getvalue()).decode()},
        ),
        ("__ignore__", "rectangle", [[0, 10], [9, 19]]),
    ]
    ids = (box(0, 0, 5, 5) & ~box(1, 1, 4, 4) | box(0, 10, 2, 12)) + 3 * box(12, 2, 15, 5)
    ids[5:8, 20:23] = 2 * np.eye(3)
    labelme("r/a.json", *shapes, photo="a.png"), png("r/a.png", np.zeros((20, 30, 3)))
    found = entry(masks(a=ids), "r", "--instances")
    assert objects_of(found) == (2, 0, 0)
    assert (found["per_class"]["panoptic_quality"][1], found["pixels"]["scored"]) == (1, 500)


def test_yolo_goes_by_the_centres_of_pixels():
    ring = "0.1 0.125 0.7 0.125 0.7 0.875 0.1 0.875 0.1 0.125 "
    ring += "0.3 0.375 0.3 0.625 0.5 0.625 0.5 0.375 0.3 0.375"
    Path("r").mkdir(), text("r/a.txt", f"0 {ring}\r\n"), text("r/b.txt", "")
    truth = box(4, 4, 28, 28, (32, 40)) & ~box(12, 12, 20, 20, (32, 40))
    found = entry(masks(a=truth, b=box(0, 0, 8, 8, (32, 40))), "r")
    assert found["matrix"]["counts"] == [[1984, 64], [0, 512]]


def test_a_yolo_dataset_gives_its_names_its_images_and_their_sizes():
    yolo("set/valid/labels/a.txt", (0, A), (1, B)), yolo("p/a.txt", (0, A, 0.9), (1, B, 0.2))
    (
        png("set/valid/images/a.jpg", np.zeros((20, 30, 3))),
        png("set/valid/images/b.jpg", np.zeros((5, 8, 3))),
    )
    settings = text("set/data.yaml", "val: ../valid/images\nnames:\n  0: no\n  1: car\n")
    for reference in (settings, "set/valid/labels", "set"):
        found = entry("p", reference, "--instances", "--predicted-threshold", 0.5)
        assert pixels_of(found) == {"background": 484, "no": 60, "car": 96}
        assert [objects_of(found, code) for code in (1, 2)] == [(1, 0, 0), (0, 1, 0)]
    assert "--image-size" in refusal("evaluate", "p", "--reference", "p")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("0 0.5 0.5 0.2 0.2", "a box, and not a polygon"),
        ("0 0.5 0.5 0.2 0.2 0.93", "a box, and not a polygon"),
        ("0 10 10 20 10 20 20", "not shares of the image"),
        ("0 0.1 0.1 nan 0.1 0.2 0.2", "not shares of the image"),
        ("car 0.1 0.1 0.2 0.1 0.2 0.2", "not a class and its coordinates"),
        ("0 0.1 0.1 0.2 0.1 0.2 0.2 0.1", "odd number"),
    ],
)
def test_a_broken_line_of_yolo_is_named(line, said):
    path = Path(yolo("r/a.txt", (0, A)))
    path.write_text(f"{path.read_text()}{line}\n")
    message = refusal("evaluate", masks(a=BOTH), "--reference", "r")
    assert all(words in message for words in ("a.txt, line 2", said))


def test_far_more_predictions_than_labels_stop():
    yolo("r/00.txt", (0, A))
    predicted = masks(**{f"{n:02}": box(*A) for n in range(12)})
    assert "no annotations for 11 images" in refusal("evaluate", predicted, "--reference", "r")
    assert entry(predicted, "r", "--as-is")["pixels"]["scored"] == 12 * 600


@pytest.mark.parametrize(
    "table",
    [
        "ImageId,ClassId,EncodedPixels\na.jpg,1,{0}\na.jpg,2,{1}\nb.jpg,1,\n",
        "ImageId_ClassId,EncodedPixels\na.jpg_1,{0}\na.jpg_2,{1}\nb.jpg_1, -1\n",
        "id;annotation;width;height;cell_type;plate\na;{0};30;20;astro;x\na;{1};30;20;cort;x\n",
        "\ufeffImage_Label,EncodedPixels\r\na.jpg_Fish,{0}\r\na.jpg_Sugar,{1}\r\nb.jpg_Fish,NaN\r\n",
    ],
)
def test_tables_of_runs_as_competitions_have_them(table):
    path = text("runs.csv", table.format(runs_of(box(*A)), runs_of(box(*B))))
    assert is_perfect(masks(a=BOTH, b=0 * BOTH), path)


@pytest.mark.parametrize("shape", [(20, 30), (30, 30)])
def test_runs_in_the_other_order_stop(shape):
    mask = box(*B, shape)
    path = text("runs.csv", f"img,rle_mask\na.jpg,{runs_of(mask, 'C')}\n")
    assert "--run-order rows" in refusal("evaluate", masks(a=255 * mask), "--reference", path)
    assert is_perfect("p", path, "--run-order", "rows")
    assert not is_perfect("p", path, "--run-order", "columns", "--as-is")


def test_a_cell_may_hold_a_whole_slide():
    mask = np.indices((400, 400))[0] % 2 == 0
    path = text("runs.csv", f"id,encoding\na,{runs_of(mask)}\n")
    assert is_perfect(masks(a=mask), path, "--run-order", "columns")


@pytest.mark.parametrize(
    ("runs", "said"),
    [
        ("5 3 9", "not pairs"),
        ("0 3", "before pixel 1"),
        ("50 9 11 9", "out of order"),
        ("599 9", "past the end"),
    ],
)
def test_broken_runs_are_named(runs, said):
    path = text("runs.csv", f"ImageId,EncodedPixels\na.jpg,1 2\na.jpg,{runs}\n")
    message = refusal("evaluate", masks(a=BOTH), "--reference", path)
    assert all(words in message for words in ("runs.csv", "line 3", said))


def test_qupath_s_regions_are_not_objects():
    cells = [qupath_feature(own, kind="detection") for own in (A, B)]
    point = cells[0] | {"geometry": {"type": "Point", "coordinates": [1, 1]}}
    path = write_json("cells.geojson", [qupath_feature((0, 0, 20, 30)), *cells, point])
    found = result(png("p.png", BOTH), path, "--instances")
    assert objects_of(found["maps"][0]) == (2, 0, 0)
    assert noted(found, "regions of interest")
    assert noted(found, "1 shape with no area")
    assert objects_of(entry(path, path, "--instances")) == (2, 0, 0)
    assert "lie outside" in refusal(
        "evaluate", png("small.png", BOTH[::2, ::2]), "--reference", path
    )


def test_real_coco_classes_have_the_pixels_of_pycocotools(data):
    files = [str(data / "coco" / name) for name in ("results.json", "instances.json")]
    dataset, sums = COCO(files[1]), Counter()
    results = dataset.loadRes(files[0])
    for image, facts in dataset.imgs.items():
        drawn = [{}, {}]
        for side, own in zip(drawn, (dataset, results), strict=True):
            for each in own.imgToAnns[image]:
                mask = coco_masks.decode(dataset.annToRLE(each))
                side[each["category_id"]] = side.get(each["category_id"], 0) | mask
        for code in {*drawn[0], *drawn[1]}:
            ours, theirs = (side.get(code, np.uint8(0)) for side in drawn)
            for name, mask in (("truth", ours), ("hits", ours & theirs), ("either", ours | theirs)):
                sums[name, code] += int(np.sum(mask))
        sums["pixels"] += facts["height"] * facts["width"]
    found = entry(*files, "--multilabel")
    assert found["classes"][1:] == sorted(key[1] for key in sums if key[0] == "truth")
    for k, code in enumerate(found["classes"][1:], 1):
        assert round(found["per_class"]["prevalence"][k] * sums["pixels"]) == sums["truth", code]
        assert found["per_class"]["iou"][k] == sums["hits", code] / sums["either", code]


def test_a_class_keeps_its_code_in_a_source_that_lacks_the_class_0():
    rows = [f"a,{label},{runs_of(box(*own))}\n" for label, own in enumerate((A, B))]
    reference, predicted = (text(f"{n}.csv", "id,class,rle\n" + "".join(rows[n:])) for n in (0, 1))
    for pair in ((predicted, reference), (reference, predicted)):
        assert entry(*pair, "--image-size", "20x30")["per_class"]["iou"][1:] == [0, 1]


def test_files_of_one_image_pair_whatever_their_names():
    files = [qupath(f"{name}.geojson", qupath_feature(A, "bush")) for name in ("found", "truth")]
    assert is_perfect(*files)
    assert is_perfect(
        yolo("found.txt", (0, A)), labelme("a.json", ("bush", "polygon", corners(2, 3, 7, 12)))
    )


def test_crowds_are_counted_and_may_be_objects():
    painted = [(1, box(*own), {"iscrowd": 1}) for own in (A, B)]
    pair = masks(a=BOTH), coco("r.json", {"a": painted})
    assert "--crowds none" in refusal("evaluate", pair[0], "--reference", pair[1], "--instances")
    assert objects_of(entry(*pair, "--instances", "--crowds", "none", "--report", "r.html")) == (
        2,
        0,
        0,
    )
    coco("r.json", {"a": [painted[0], (1, box(*B))]})
    assert noted(result(*pair, "--instances"), "1 marked as a crowd")


@pytest.mark.parametrize("more", [{"image_id": 1, "file_name": "0001.jpg"}, {"image_id": 0}])
def test_results_may_name_files_in_place_of_ids(more):
    name = more.get("file_name", "0000.jpg")[:4]
    reference = coco("r.json", {"0002": [], name: [(1, box(*A))]})
    assert is_perfect(coco("p.json", {"any": [(1, packed(box(*A)), more)]}, None), reference)


@pytest.mark.parametrize("name", ["a_jpg.rf." + "0f" * 16, "0a1b2c3d-a"])
def test_the_hashes_that_tools_add_to_names_are_no_part_of_them(name):
    other = name.replace("0", "7")[:-1] + "b" if "-" in name else "b" + name[1:].replace("0", "7")
    assert is_perfect(
        masks(a=box(*A), b=0 * BOTH), coco("r.json", {name: [(1, box(*A))], other: []})
    )


def test_a_wrong_size_is_never_taken_in_silence():
    table = text("runs.csv", f"id,rle\na,{runs_of(box(*B))}\n")
    larger = masks(a=np.kron(box(*B), np.ones((2, 2))))
    assert "about 20 pixels long" in refusal("evaluate", larger, "--reference", table)
    assert "--image-size" in refusal(
        "evaluate", larger, "--reference", table, "--resize", "nearest"
    )
    assert is_perfect(larger, table, "--resize", "nearest", "--image-size", "20x30")
    stated = coco("r.json", {"a": []})
    assert "states its size" in refusal(
        "evaluate", table, "--reference", stated, "--image-size", "5x5"
    )


def test_annotations_have_no_curves():
    path = coco("r.json", {"a": [(1, box(*A), {"score": 0.9})]})
    assert "a score for each pixel" in refusal("curves", path, "--reference", path)


def test_an_annotation_around_cells_is_no_cell():
    cells = [qupath_feature(own, kind="cell") for own in (A, B)]
    path = qupath("a.geojson", qupath_feature((0, 0, 20, 30), "Tumor"), *cells)
    assert objects_of(entry(png("p.png", BOTH), path, "--instances")) == (2, 0, 0)


def test_a_region_with_no_cells_is_no_cell_and_one_added_by_hand_is():
    region = qupath_feature((0, 0, 20, 30), "Tumor")
    qupath("r/a.geojson", region, qupath_feature(A, "Tumor"), qupath_feature(B, "Tumor", "cell"))
    qupath("r/b.geojson", region)
    assert objects_of(entry(masks(a=BOTH, b=0 * BOTH), "r", "--instances")) == (2, 0, 0)


def test_the_background_s_class_holds_on_both_sides():
    path = by_each_tool("own")[TOOLS[0]]
    found = entry(path, path, "--background", 9)
    assert (found["classes"][-1], found["overall"]["accuracy"]) == (9, 1)


def test_scores_go_beside_annotated_instances():
    path = coco("r.json", {"a": [(1, box(*A), {})]})
    np.save("s.npy", box(*A) * 0.9)
    found = entry(png("a.png", box(*A)), path, "--instances", "--scores", "s.npy")
    assert (objects_of(found), found["per_class"]["auprc"][1]) == ((1, 0, 0), 1)


def test_a_yolo_dataset_stands_for_its_validation_and_a_run_for_its_labels():
    yolo("set/labels/train/b.txt", (0, B)), yolo("set/labels/val/test.txt", (0, A))
    text("set/data.yaml", "val: images/val\nnames: [bush]\n")
    yolo("run/labels/test.txt", (0, A, 0.9)), png("run/test.jpg", np.zeros((20, 30, 3)))
    assert entry("run", "set")["matrix"]["counts"] == [[540, 0], [0, 60]]


def test_other_text_beside_rasters_is_no_yolo():
    masks("r", a=BOTH), text("r/data.yaml", "names: [a]"), text("r/notes.txt", "Made by a script")
    grid = "ncols 2\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2\n"
    Path("grids").mkdir(), text("grids/a.txt", grid)
    assert is_perfect("r", "r")
    assert is_perfect("grids", "grids", "--reference-glob", "*.txt", "--predicted-glob", "*.txt")


def test_labelme_s_photos_are_known_by_a_stale_path():
    labelme("r/a.json", ("bush", "polygon", corners(2, 3, 7, 12)), photo="..\\photos\\a.png")
    png("r/a.png", 0 * BOTH + 200)
    assert is_perfect(masks(a=box(*A)), "r")


def test_two_organs_half_a_line_apart_are_no_sign_of_a_wrong_size():
    rows, columns = np.indices((64, 64))
    lungs = (np.hypot(rows - 16, (columns - 32) / 2) < 12) | (
        np.hypot(rows - 49, (columns - 30) / 2) < 10
    )
    assert is_perfect(masks(a=lungs), text("runs.csv", f"id,rle\na,{runs_of(lungs)}\n"))


@pytest.mark.parametrize("seed", range(5))
def test_many_shapes_in_the_wrong_order_stop_even_beside_a_useless_map(seed):
    marked = patches(seed, (96, 128), 4, 8) > 1
    useless = masks(a=np.ones(marked.shape))
    wrong = text("wrong.csv", f"id,rle\na,{runs_of(marked, 'C')}\n")
    assert "--run-order rows" in refusal("evaluate", useless, "--reference", wrong)
    right = text("right.csv", f"id,rle\na,{runs_of(marked)}\n")
    assert pixels_of(entry(useless, right))["1"] == marked.sum()
