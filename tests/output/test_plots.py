"""What each figure draws, against values from plain NumPy, scikit-learn or a paper."""

import re
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
import rasterio
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score, confusion_matrix, jaccard_score

import segeval
from segeval import plot

SCENE = Path(__file__).parents[2] / "fixtures" / "scene"
NAMES = ["Forest", "Cropland", "Grassland", "Built-up", "Water", "Wetland"]

pytestmark = pytest.mark.chart_layout


@pytest.fixture
def ax():
    return Figure((7, 6)).add_subplot()


@pytest.fixture(scope="module")
def counts():
    return segeval.count(
        reference=SCENE / "reference.tif",
        predicted=[SCENE / "smooth.tif", SCENE / "speckled.tif"],
        legend=SCENE / "legend.csv",
        grains=[1, 2],
    )


def read(name):
    with rasterio.open(SCENE / f"{name}.tif") as source:
        return source.read(1, masked=True)


def pair(name):
    reference = read("reference")
    return reference.compressed(), read(name).data[~reference.mask]


def mice(reference, predicted):
    gini = 1 - ((np.bincount(reference) / reference.size) ** 2).sum()
    return 1 - (reference != predicted).mean() / gini


def used_tiles(side, name="smooth"):
    """The scored pixels of each used tile, by its row and column."""
    reference, predicted, tiles = read("reference"), read(name).data, {}
    for row, col in np.ndindex(768 // side, 1024 // side):
        part = np.s_[row * side : (row + 1) * side, col * side : (col + 1) * side]
        true = reference[part].compressed()
        if true.size >= side**2 / 4 and ((np.bincount(true) / true.size) ** 2).sum() <= 0.9:
            tiles[row, col] = true, predicted[part][~reference.mask[part]]
    return tiles


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_confusion_has_the_reference_in_rows_and_the_legends_colours(counts, ax):
    assert plot.confusion(counts, map="speckled", ax=ax) is ax
    cells = confusion_matrix(*pair("speckled"))
    shares = cells / cells.sum(axis=1, keepdims=True)
    assert ax.images[0].get_array().filled(0) == pytest.approx(shares)
    assert {text.get_position(): text.get_text() for text in ax.texts}[1, 0] == f"{cells[0, 1]:,}"
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("Reference", "Predicted")
    assert texts(ax.get_yticklabels()) == NAMES
    assert to_hex(ax.collections[0].get_facecolors()[0]) == "#1b7837"


def test_confusion_shows_what_was_predicted_as_no_class(ax):
    counts = segeval.count(
        reference=np.array([[1, 1, 2, 2]]), predicted=np.array([[1, 9, 2, 2]]), ignore=[9]
    )
    plot.confusion(counts, ax=ax)
    assert texts(ax.get_xticklabels()) == ["1", "2", "no class"]
    assert ax.images[0].get_array().filled(0).tolist() == [[0.5, 0, 0.5], [0, 1, 0]]


@pytest.mark.parametrize("classes", [2, 10, 150])
@pytest.mark.parametrize("draw", [plot.confusion, plot.class_ice])
def test_every_class_is_named_and_no_name_overlaps_another(draw, classes, tmp_path):
    names = [f"Land cover {k}" for k in range(classes)]
    counts = segeval.Counts.from_matrix(1 + 99 * np.eye(classes), rows="reference", names=names)
    labels = draw(counts, path=tmp_path / "plot.svg").get_yticklabels()
    assert texts(labels) == names
    boxes = np.array([label.get_window_extent().intervaly for label in labels])
    assert (boxes[1:, 1] <= boxes[:-1, 0] + 0.5).all()


def test_long_names_that_differ_only_in_the_middle_are_told_apart_in_a_key(ax):
    reference = np.tile([0, 1], (8, 4))
    maps = {f"experiments/a-long-name-of-a-run-{k}/predicted": reference for k in "abc"}
    plot.differences(segeval.count(reference=reference, predicted=maps), ax=ax)
    assert texts(ax.get_legend().get_texts())[:2] == [f"…f-a-run-{k}/predicted" for k in "bc"]


def test_class_ice_follows_its_definition(counts, ax):
    plot.class_ice(counts, ax=ax)
    cells = confusion_matrix(*pair("smooth"))
    shares = cells.sum(axis=1) / cells.sum()
    precision, recall = (cells.diagonal() / cells.sum(axis=axis) for axis in (0, 1))
    wanted = [v for own in (precision, recall) for v in (own, (own - shares) / (1 - shares))]
    assert np.array([line.get_xdata() for line in ax.lines[:4]]) == pytest.approx(np.array(wanted))
    assert [bar.get_width() for bar in ax.containers[0]] == pytest.approx(shares)
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    assert ((ends[:, 0] < wanted[1]) & (wanted[1] < ends[:, 1])).all()


def test_tile_map_lies_in_the_scenes_coordinates_and_diverges_at_zero(counts, ax):
    plot.tile_map(counts, ax=ax)
    unused, mesh = ax.collections
    wanted = np.full((12, 16), np.nan)
    for place, pixels in used_tiles(64).items():
        wanted[place] = mice(*pixels)
    assert mesh.get_array().filled(np.nan) == pytest.approx(wanted, nan_ok=True)
    empty = read("reference").mask.reshape(12, 64, 16, 64).all(axis=(1, 3))
    assert (~unused.get_array().mask == (np.isnan(wanted) & ~empty)).all()
    assert mesh.norm(0) == 0.5
    with rasterio.open(SCENE / "reference.tif") as source:
        west, south, east, north = source.bounds
    assert (*ax.get_xlim(), *ax.get_ylim()) == (west, east, south, north)


def test_tile_map_of_one_class_at_a_larger_extent(counts, ax):
    plot.tile_map(counts, "iou", label="cropland", extent=256, ax=ax)
    true, predicted = used_tiles(256)[1, 2]
    assert ax.collections[1].get_array()[1, 2] == pytest.approx(
        jaccard_score(true == 2, predicted == 2)
    )


def test_spread_by_extent_boxes_the_quartiles_of_used_tiles(counts, ax):
    plot.spread_by_extent(counts, metric="mice", ax=ax)
    for box, tick, side in zip(ax.patches, ax.get_xticklabels(), (64, 128, 256), strict=True):
        values = [mice(*pixels) for pixels in used_tiles(side).values()]
        assert box.get_path().get_extents().intervaly == pytest.approx(
            np.quantile(values, [0.25, 0.75])
        )
        assert tick.get_text() == f"{side}\nn = {len(values)}"


def test_spread_by_grain_shows_lone_errors_being_outvoted(ax):
    reference = np.tile(np.repeat([0, 1], 8), (32, 2))
    predicted = reference.copy()
    predicted[::2, ::2] ^= 1
    counts = segeval.count(reference=reference, predicted=predicted, tile=16, grains=[1, 2])
    plot.spread_by_grain(counts, metric="accuracy", ax=ax)
    assert [box.get_path().vertices[0, 1] for box in ax.patches] == [0.75, 1]


def test_against_prevalence_has_a_point_for_each_used_tile(counts, ax):
    plot.against_prevalence(counts, label=1, ax=ax)
    wanted = [((true == 1).mean(), mice(true, guess)) for true, guess in used_tiles(64).values()]
    assert ax.lines[0].get_xydata() == pytest.approx(np.array(wanted))
    assert ax.lines[-1].get_ydata()[0] == pytest.approx(mice(*pair("smooth")))


def test_variance_split_is_the_regression_of_equation_1(counts, ax):
    plot.variance_split(counts, ax=ax)
    cells, tiles = confusion_matrix(*pair("smooth")), used_tiles(64).values()
    shares = np.array([np.bincount(true, minlength=7)[1:] / true.size for true, _ in tiles])
    accuracy = np.array([(true == guess).mean() for true, guess in tiles])
    expected = shares @ (cells.diagonal() / cells.sum(axis=1))
    design = np.column_stack([np.ones(len(shares)), expected, 1 - (shares**2).sum(axis=1)])
    residual = np.linalg.lstsq(design, accuracy)[1][0] / (len(shares) - 3)
    assert texts(ax.get_yticklabels())[2] == f"Accuracy\nSD {accuracy.std(ddof=1):.3f}"
    assert ax.containers[0][2].get_width() == pytest.approx(1 - residual / accuracy.var(ddof=1))


def test_the_area_under_the_drawn_curve_is_average_precision(ax):
    scores = segeval.count_scores(
        reference=SCENE / "reference.tif", scores=SCENE / "water-scores.tif", positive=5
    )
    curve, baseline = plot.precision_recall(scores, ax=ax).lines
    true, guess = pair("water-scores")
    recall, precision = curve.get_data()
    assert curve.get_drawstyle() == "steps-pre"
    assert np.diff(recall) @ precision[1:] == pytest.approx(
        average_precision_score(true == 5, guess)
    )
    assert baseline.get_ydata()[0] == pytest.approx((true == 5).mean())


def test_differences_are_from_the_baseline(counts, ax):
    plot.differences(counts, baseline="speckled", metric="iou", ax=ax)
    smooth, speckled = (jaccard_score(*pair(n), average=None) for n in ("smooth", "speckled"))
    assert ax.lines[0].get_xdata() == pytest.approx(smooth - speckled)
    assert texts(ax.get_legend().get_texts()) == ["smooth"]


def test_areas_are_those_of_olofsson_2014(ax):
    sample = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
    estimate = segeval.estimate(
        samples=segeval.Counts.from_matrix(sample, rows="predicted"),
        strata_sizes=[200_000, 150_000, 3_200_000, 6_450_000],
        hectares_per_unit=0.09,
        interval="wald",
    )
    plot.areas(estimate, ax=ax)
    assert texts(ax.texts) == ["21,158", "11,686", "285,770", "581,386"]
    (low, _), (high, _) = ax.collections[0].get_segments()[0]
    assert (high - low) / 2 == pytest.approx(6158, abs=1)


def test_names_stay_text(tmp_path):
    pixels = np.array([[0, 1, 1, 0]])
    counts = segeval.count(
        reference=pixels,
        predicted={"$\\bad{$": pixels, "_hidden": 1 - pixels},
        legend={0: "$5 to $10", 1: "<b>\x07"},
    )
    with mpl.rc_context({"svg.fonttype": "none"}):
        plot.differences(counts, metric="iou", path=tmp_path / "plot.svg")
    drawn = re.findall(r">([^<]+)</text>", (tmp_path / "plot.svg").read_text(encoding="utf-8"))
    assert {"$5 to $10", "&lt;b&gt;\\x07", "_hidden", "Difference in IoU from $\\bad{$"} <= {*drawn}


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.PDF", b"%PDF")]
)
def test_a_plot_is_saved_in_the_format_of_its_name(name, start, tmp_path):
    plot.confusion(segeval.Counts.from_matrix(np.eye(2), rows="reference"), path=tmp_path / name)
    assert [file.name for file in tmp_path.iterdir()] == [name]
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_failed_save_leaves_the_old_file(counts, tmp_path, monkeypatch):
    def fail(self, path, **_):
        path.write_text("half")
        raise OSError("No space left on device")

    (tmp_path / "a.png").write_text("old")
    monkeypatch.setattr(Figure, "savefig", fail)
    with pytest.raises(segeval.FileError, match="No space left"):
        plot.confusion(counts, path=tmp_path / "a.png")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (plot.tile_map, "not tiles"),
        (plot.spread_by_extent, "Extents need tiles"),
        (plot.spread_by_grain, "one grain"),
        (plot.against_prevalence, "it takes 2, and 1 of 1"),
        (plot.variance_split, "it takes 30, and 1 of 1"),
        (plot.differences, "two or more maps"),
        (plot.precision_recall, "count_scores"),
        (plot.areas, "segeval.estimate"),
    ],
)
def test_too_little_data_is_a_clear_error(draw, message, ax):
    with pytest.raises(segeval.InputError, match=message):
        draw(segeval.Counts.from_matrix([[5, 1], [0, 2]], rows="reference"), ax=ax)
    assert not ax.has_data()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "speed"}, "metric must be one of"),
        ({"metric": "iou"}, "label="),
        ({"label": 1}, "all classes together"),
        ({"metric": "iou", "label": "Ice"}, "The classes are Forest"),
        ({"map": "sharp"}, "The maps are smooth, speckled"),
        ({"extent": 100}, "not a multiple"),
        ({"path": "map.gif"}, "PNG, SVG or PDF"),
    ],
)
def test_a_bad_option_is_named(counts, options, message):
    with pytest.raises(segeval.InputError, match=message):
        plot.tile_map(counts, **options)


def test_the_matrix_of_an_estimate_is_in_proportions(ax):
    sample = segeval.Counts.from_matrix([[3, 1], [0, 2]], rows="predicted")
    plot.confusion(segeval.estimate(samples=sample, strata_sizes=[8, 2]), ax=ax)
    assert texts(ax.texts) == ["0.600", "0.200", "0.200"]


def test_change_has_gains_to_the_right_and_losses_to_the_left(ax):
    result = segeval.change({"then": [[1, 1, 1, 2, 2, 3]], "now": [[1, 2, 2, 1, 2, 2]]})
    plot.change(result, ax=ax)
    gains, losses = ([bar.get_width() for bar in bars] for bars in ax.containers)
    assert (gains, losses) == ([1, 3, 0], [-2, -1, -1])
    assert ax.lines[1].get_xdata().tolist() == [-1, 2, -1]
