"""`segeval.evaluate` says what the command says, and a dataset keeps all that its tables need."""

import inspect
import json
import pickle
import re
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.metrics import jaccard_score

import segeval
from segeval import InputError
from tests.helpers import MASKS, SCENE, patches, run, spoiled, tif
from tests.server import serving

pytestmark = pytest.mark.usefixtures("here")

ZONES = {"zones": SCENE / "zones.geojson", "zone_field": "name"}
PAIR = {"reference": SCENE / "reference.tif", "legend": SCENE / "legend.csv"}
MAPS = [SCENE / "smooth.tif", SCENE / "speckled.tif"]
JOBS = {
    "one map": (MAPS[:1], PAIR),
    "by zone": (MAPS, PAIR | ZONES | {"by": "zone", "metric": "iou:Forest"}),
    "with scores": (MAPS[:1], PAIR | {"scores": SCENE / "water-scores.tif", "positive": 5}),
    "masks": ([MASKS / "coarse"], {"reference": MASKS / "reference", "ignore": 255, "by": "image"}),
}


def command(maps, options, *more, code=0):
    flags = (word for name, own in options.items() for word in (f"--{name.replace('_', '-')}", own))
    return run("evaluate", *maps, *flags, *more, code=code)


@pytest.fixture(scope="module")
def result():
    maps, options = JOBS["by zone"]
    return segeval.evaluate(predicted=maps, **options)


@pytest.mark.parametrize("job", JOBS)
def test_it_prints_the_commands_tables_and_notes(job):
    maps, options = JOBS[job]
    printed = command(maps, options)
    assert str(segeval.evaluate(predicted=maps, **options)).split() == printed.output.split()


@pytest.mark.parametrize(
    ("suffix", "form"), [("json", "json"), ("csv", "csv"), ("md", "markdown"), ("tex", "latex")]
)
def test_a_text_file_is_what_the_command_prints(result, suffix, form):
    result.write(f"result.{suffix}")
    assert (
        Path(f"result.{suffix}").read_text("utf-8")
        == command(*JOBS["by zone"], "--format", form).stdout
    )


def test_a_workbook_a_layer_and_a_report_are_the_commands(result):
    import pyogrio
    from python_calamine import CalamineWorkbook

    def contents(stem):
        book = CalamineWorkbook.from_path(f"{stem}.xlsx")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }
        fields = pyogrio.raw.read(f"{stem}.gpkg", "zones smooth")[3]
        return sheets, repr(fields), Path(f"{stem}.html").read_text("utf-8")

    for suffix in ("xlsx", "gpkg", "html"):
        result.write(f"ours.{suffix}")
    files = "--tables", "theirs.xlsx", "--layer", "theirs.gpkg", "--report", "theirs.html"
    command(*JOBS["by zone"], *files)
    assert contents("ours") == contents("theirs")


def test_it_writes_no_unknown_kind_and_replaces_no_input():
    shutil.copy(SCENE / "legend.csv", "legend.csv")
    found = segeval.evaluate(predicted=MAPS[0], **PAIR | {"legend": "legend.csv"})
    with pytest.raises(InputError, match=r"none of \.html, \.xlsx"):
        found.write("result.docx")
    with pytest.raises(segeval.SegevalError, match=r"legend\.csv"):
        found.write("legend.csv")
    assert Path("legend.csv").read_bytes() == (SCENE / "legend.csv").read_bytes()


def test_a_score_is_scikit_learns_and_has_the_interval_of_intervals():
    truth = np.stack([patches(seed, (30, 30)) for seed in range(12)])
    guess = spoiled(truth, 0)
    found = segeval.evaluate(reference=truth, predicted=guess, legend=dict(enumerate("abcd")))
    score = found.score("iou:c")
    assert score.value == pytest.approx(jaccard_score(truth.flat, guess.flat, average=None)[2])
    assert list(score[:4]) == segeval.intervals(found.counts)["iou"].sel(label=2).values.tolist()
    with pytest.raises(InputError, match="Write iou:d"):
        found.score("iou")


def test_of_several_maps_one_must_be_named(result):
    with pytest.raises(InputError, match="smooth, speckled"):
        result.score("mice")
    expected = segeval.metrics(result.counts)["mice"].sel(map="speckled")
    assert result.score("mice", "speckled").value == expected


def test_a_map_outside_the_only_model_is_not_passed_over():
    truth = patches(0, (20, 20))
    maps = {name: spoiled(truth, seed) for seed, name in enumerate(["a0", "a1", "other"])}
    found = segeval.evaluate(reference=truth, predicted=maps, models={"a": "a*"})
    with pytest.raises(InputError, match="a, other"):
        found.score("mice")


def test_it_can_be_sent_to_another_process(result):
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_options_that_can_be_read_only_once_reach_the_counts_the_scores_and_the_gate():
    maps, options = JOBS["with scores"]

    def printed(form):
        once = {"ignore": form([1]), "fail_if": form(["mice<0.999"]), "metrics": form(["f1"])}
        found = segeval.evaluate(predicted=maps, **options, **once)
        return str(found), found.failures

    text, failures = printed(iter)
    assert failures
    assert (text, failures) == printed(list)


def test_scores_follow_a_references_own_nodata_and_may_go_by_map():
    maps, options = JOBS["with scores"]
    plain = segeval.evaluate(predicted=maps, **options)
    own = {"reference": segeval.Source(PAIR["reference"], nodata=0)}
    own["scores"] = {"smooth": options["scores"]}
    found = segeval.evaluate(predicted=maps, **options | own)
    assert found.score("roc_auc:5") == pytest.approx(plain.score("roc_auc:5"), nan_ok=True)


def test_groups_from_a_file_protect_it_and_can_be_saved():
    counts = segeval.count(reference=MASKS / "reference", predicted=MASKS / "coarse", ignore=255)
    rows = (f"{name},{'ab'[number % 2]}\n" for number, name in enumerate(counts.images))
    Path("groups.csv").write_text("image,group\n" + "".join(rows))
    found = segeval.evaluate(counts, group=Path("groups.csv"), by="group")
    with pytest.raises(segeval.SegevalError, match="input"):
        found.write("groups.csv")
    segeval.save(found.counts, "run.nc")
    assert list(segeval.metrics(segeval.load("run.nc"), "group")["group"]) == ["a", "b"]


def test_the_dataset_has_the_intervals_of_the_zones_and_of_the_whole(result):
    dataset = result.to_dataset()
    for by, suffix in (("zone", ""), (None, "_whole")):
        for name, expected in segeval.intervals(result.counts, by=by).items():
            np.testing.assert_array_equal(dataset[name + suffix], expected)
            assert dataset[name + suffix].dims == expected.dims
    for name in ("scored", "reference_area_ha"):
        xr.testing.assert_equal(dataset[name], segeval.metrics(result.counts, "zone")[name])
    dataset.to_netcdf("result.nc", engine="h5netcdf")
    assert xr.load_dataset("result.nc")["mice"].equals(dataset["mice"])


def test_the_dataset_has_tiles_and_models():
    truth = patches(0, (128, 128))
    maps = {
        f"{model}{run}": spoiled(truth, run, rate)
        for model, rate in [("a", 0.1), ("b", 0.3)]
        for run in range(3)
    }
    models = {"a": "a*", "b": "b*"}
    found = segeval.evaluate(reference=truth, predicted=maps, tile=32, by="tile", models=models)
    dataset, by_model = found.to_dataset(), segeval.intervals(found.counts, models=models)
    xr.testing.assert_equal(dataset["iou"], segeval.metrics(found.counts, "tile")["iou"])
    np.testing.assert_array_equal(dataset["iou_of_model"], by_model["iou"])
    assert found.score("mice", "b").sd == by_model["mice"].sel(model="b", statistic="sd")


def test_counts_take_the_options_of_a_saved_run():
    counts = segeval.count(reference=SCENE / "reference.tif", predicted=MAPS[0])
    named = segeval.evaluate(counts, legend=SCENE / "legend.csv")
    assert str(named) == str(segeval.evaluate(predicted=MAPS[0], **PAIR))
    with pytest.raises(InputError, match="already counted, and --binary would need the rasters"):
        segeval.evaluate(counts, binary=True)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"predicted": MAPS[0]}, {"counts": MAPS[0]}, {"counts": MAPS[0], "reference": MAPS[1]}],
)
def test_the_sides_go_by_name(arguments):
    with pytest.raises(InputError, match="reference= and predicted="):
        segeval.evaluate(**arguments)


def test_a_gate_lists_its_failures_and_raises_nothing():
    rules = ["mice<0.999", "accuracy<0.1"]
    found = segeval.evaluate(predicted=MAPS[0], fail_if=rules, **PAIR)
    printed = command(MAPS[:1], PAIR, "--fail-if", rules[0], "--fail-if", rules[1], code=3)
    assert found.failures == (printed.stderr.splitlines()[-1],)


def test_each_note_is_warned_of_once_at_the_callers_line():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = segeval.evaluate(reference=np.eye(9, dtype=int), predicted=np.zeros((9, 9), int))
    assert [(str(own.message), own.filename) for own in caught] == [
        (n, __file__) for n in found.notes
    ]
    assert found.notes


def test_a_notebook_gets_the_tables_and_names_stay_text():
    attack = "<script>alert(1)</script>"
    truth = patches(0, (20, 20), classes=2)
    found = segeval.evaluate(
        reference=truth, predicted={attack: spoiled(truth, 0)}, legend={0: attack, 1: "b"}
    )
    page = found._repr_html_()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert f">{found.score('mice').value:.3f}<" in re.sub(r"\s", "", page)


def test_help_shows_each_keyword_and_a_wrong_one_is_refused():
    keywords = inspect.signature(segeval.evaluate).parameters
    assert all(f"    {name}: " in segeval.evaluate.__doc__ for name in keywords)
    assert {"legend", "zones", "metric", "confidence", "boundary_width"} < keywords.keys()
    with pytest.raises(TypeError, match="unexpected keyword argument 'legnd'"):
        segeval.evaluate(legnd="voc")


DATASETS = {
    "estimate": lambda: segeval.estimate(
        predicted=MAPS,
        samples="points.csv",
        field="reference",
        crs="EPSG:32633",
        legend=SCENE / "legend.csv",
        **ZONES,
    ),
    "sample matrix": lambda: segeval.estimate(
        samples=segeval.Counts.from_matrix([[9, 1], [2, 8]], rows="predicted"), strata_sizes=[1, 9]
    ),
    "change": lambda: segeval.change(MAPS, **ZONES),
    "sample": lambda: segeval.sample(MAPS[0], size=60, min_per_stratum=2),
}


@pytest.mark.parametrize("kind", DATASETS)
def test_a_dataset_that_went_through_netcdf_gives_the_same_tables(kind):
    shutil.copy(SCENE / "samples.csv", "points.csv")
    dataset = DATASETS[kind]()
    assert dataset.encoding == {}
    dataset.to_netcdf("saved.nc", engine="h5netcdf")
    segeval.tables(dataset, "before")
    segeval.tables(loaded := xr.load_dataset("saved.nc"), "after")
    before, after = (
        {f.name: f.read_text() for f in Path(n).iterdir()} for n in ("before", "after")
    )
    assert before == after
    if kind == "estimate":
        assert len(after["points.csv"].splitlines()) == len(
            Path("points.csv").read_text().splitlines()
        )
        segeval.layer(loaded, "zones.gpkg")
        Path("link.xlsx").symlink_to("points.csv")
        with pytest.raises(segeval.SegevalError, match="input"):
            segeval.tables(loaded, "link.xlsx")


def test_a_dataset_names_no_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("smooth.tif", "speckled.tif", "zones.geojson"):
        shutil.copy(SCENE / name, tmp_path / name)
    maps = [tmp_path / "smooth.tif", tmp_path / "speckled.tif"]
    dataset = segeval.change(maps, zones=tmp_path / "zones.geojson", zone_field="name")
    assert tmp_path.name not in json.dumps(dataset.attrs)
    segeval.layer(dataset, "zones.gpkg")


def test_a_datasets_zones_name_no_home_folder_in_their_own_options(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "merge.csv").write_text("old,new\n2,1\n")
    zones = segeval.Source(SCENE / "reference.tif", recode=tmp_path / "merge.csv")
    assert tmp_path.name not in json.dumps(segeval.change(MAPS, zones=zones).attrs)


def test_a_dataset_keeps_no_token_so_its_layer_takes_the_zones_again():
    def without_token(number, request):
        return None if "hunter2" in request.path else 403

    with serving(MAPS[0], without_token) as (url, server):
        server.side_car_suffix, server.side_car = ".geojson", ZONES["zones"].read_bytes()
        signed = f"{url}.geojson?token=hunter2"
        dataset = segeval.change(MAPS, zones=signed, zone_field="name")
        assert "hunter2" not in json.dumps(dataset.attrs)
        segeval.layer(dataset, "zones.gpkg", zones=signed)
    assert Path("zones.gpkg").exists()
    with pytest.raises(InputError, match="not made with the zones"):
        segeval.layer(dataset, "zones.gpkg", zones="other.tif")


def test_zones_that_cannot_be_read_to_the_end_give_no_layer_of_their_first_part():
    labels = patches(0, (64, 64))
    zones = tif("zones.tif", labels + 1, blockysize=4, compress="deflate")
    dataset = segeval.change([tif("a.tif", labels), tif("b.tif", spoiled(labels, 0))], zones=zones)
    Path(zones).write_bytes(Path(zones).read_bytes()[:-100] + bytes(100))
    with pytest.raises(segeval.FileError, match=r"zones\.tif"):
        segeval.layer(dataset, "zones.gpkg")


def test_a_part_of_a_dataset_is_refused():
    with pytest.raises(InputError, match="Pass the result whole"):
        segeval.tables(DATASETS["sample matrix"]()[["accuracy"]], "tables")
