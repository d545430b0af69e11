import json
import os
import shutil

import h5py
import numpy as np
import pytest
import xarray as xr

import segeval
from segeval import FileError, InputError
from segeval.model.counts import data_of
from tests.helpers import MASKS, ROOT, SCENE, nearly, pairs, patches, run_json, spoiled, tif

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def counts():
    inputs = {
        "reference": SCENE / "reference.tif",
        "legend": SCENE / "legend.csv",
        "zones": patches(0, (768, 1024), 2, 400),
        "tile": 128,
    }
    scores = segeval.count_scores(**inputs, scores=SCENE / "water-scores.tif", positive=5)
    maps = [SCENE / "speckled.tif", SCENE / "smooth.tif"]
    return segeval.count(**inputs, predicted=maps, grains=[1, 2], exclude_from_mean=6).with_scores(
        scores, map="smooth"
    )


def test_every_analysis_is_the_same_from_a_saved_run(counts):
    segeval.save(counts, "run.nc")
    loaded = segeval.load("run.nc")
    for analysis in (
        lambda c: segeval.metrics(c, "tile"),
        lambda c: segeval.metrics(c, "zone", weight="area"),
        lambda c: segeval.precision_recall(c.scores["smooth"]),
        segeval.reproducibility,
        segeval.compare,
    ):
        xr.testing.assert_identical(analysis(loaded), analysis(counts))
    (ours,), (theirs,) = data_of(loaded).runs, data_of(counts).runs
    assert (ours.inputs, ours.options) == (theirs.inputs, theirs.options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: segeval.count(
            reference=MASKS / "reference",
            predicted=MASKS / "fine",
            predicted_recode={3: 0},
            ignore=255,
        ),
        lambda: segeval.count(
            reference=np.array([2**64 - 1, 0], "u8"), predicted=[-1, 0], reference_nodata=np.nan
        ),
        lambda: segeval.Counts.from_matrix(
            [[0.5, 0.25], [0, 1]], rows="reference", names=["é\0", "http://a?b"]
        ),
    ],
)
def test_odd_counts_come_back_whole(make):
    segeval.save(make(), "run.nc")
    xr.testing.assert_identical(
        segeval.metrics(segeval.load("run.nc"), "image"), segeval.metrics(make(), "image")
    )


def test_plain_xarray_opens_it_and_may_rewrite_it():
    truth = patches(0, (9, 9)) * 10
    counts = segeval.count(
        reference=tif("r.tif", truth), predicted=tif("p.tif", spoiled(truth, 0)), ignore=0
    )
    segeval.save(counts, "run.nc")
    with xr.open_dataset("run.nc") as saved:
        assert (saved.attrs["format_version"], saved.attrs["segeval_version"]) == (
            1,
            segeval.__version__,
        )
        (run,) = json.loads(saved.attrs["runs"])
        assert (run["inputs"]["reference"], run["options"]["ignore"]) == ("r.tif", [0])
        assert saved["count"].where(saved["reference"] >= 0).sum() == (truth > 0).sum()
        saved.to_netcdf("copy.nc", engine="h5netcdf")
    assert pairs(segeval.load("copy.nc")) == pairs(counts)


def test_a_version_1_file_opens_whole():
    counts = segeval.load(ROOT / "tests" / "known" / "version-1.nc")
    known = json.loads((ROOT / "tests" / "known" / "version-1.json").read_text())
    assert (counts.maps, counts.grains, counts.tile) == (("smooth", "speckled"), (1, 2), 256)
    assert (counts.zones, counts.names[-1]) == (("North-east", "South-east", "West"), "Wetland")
    assert counts.matrix().sel(grain=1).values.tolist() == known["matrices"]
    result = segeval.metrics(counts).sel(map="smooth", grain=1)
    assert result["auprc"].sel(label=5) == pytest.approx(known["water_average_precision"])
    assert result["reference_area_ha"].sum() == pytest.approx(
        counts.pixels["scored"] / 100, rel=1e-3
    )


def test_a_version_2_file_opens_whole():
    """A mosaic of [[1, 2]] and [[2, 2, 1]], against 1, 1, 2, 2, 2, with the last pixel masked."""
    counts = segeval.load(ROOT / "tests" / "known" / "version-2.nc")
    assert pairs(counts) == {(1, 1): 1, (2, 1): 1, (2, 2): 2}
    assert (counts.pixels["masked"], counts.images) == (1, ("a", "b"))
    assert segeval.metrics(counts, "image")["accuracy"].values.tolist() == [0.5, 1]


def test_a_newer_format_and_an_edited_file_are_refused(counts):
    segeval.save(counts, "newer.nc")
    shutil.copy("newer.nc", "edited.nc")
    with h5py.File("newer.nc", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match=r"format version 99.*upgrade"):
        segeval.load("newer.nc")
    with h5py.File("edited.nc", "r+") as file:
        file["count"][0] += 1
    with pytest.raises(FileError, match="damaged"):
        segeval.load("edited.nc")


def test_a_run_with_a_measure_of_a_later_release_is_refused(monkeypatch):
    truth = patches(0, (9, 9))
    segeval.save(segeval.count(reference=truth, predicted=truth, tolerance=1), "run.nc")
    monkeypatch.setattr("segeval.saved_run.SPATIAL_OPTIONS", ("erode",))
    with pytest.raises(InputError, match="--tolerance, which needs a later segeval"):
        segeval.load("run.nc")


def test_a_damaged_run_gives_the_right_counts_or_a_clear_error(here):
    counts = segeval.count(reference=[1, 2, 2], predicted=[1, 2, 1])
    segeval.save(counts, "run.nc")
    whole, random, refused = (here / "run.nc").read_bytes(), np.random.default_rng(0), 0
    for position in (*random.integers(len(whole), size=200), len(whole) - 70):
        for damaged in (
            whole[:position],
            whole[:position] + bytes([whole[position] ^ 0xFF]) + whole[position + 1 :],
        ):
            (here / "bad.nc").write_bytes(damaged)
            try:
                assert pairs(segeval.load("bad.nc")) == pairs(counts)
            except (FileError, InputError) as error:
                refused += "bad.nc" in str(error)
    assert refused > 390


def test_other_files_are_no_saved_runs():
    xr.Dataset({"a": ("x", [1])}).to_netcdf("other.nc", engine="h5netcdf")
    for file in ("other.nc", tif("r.tif", [[1]])):
        with pytest.raises(InputError, match="not a run saved by segeval"):
            segeval.load(file)


def test_a_run_is_written_whole_or_not_at_all_and_never_over_an_input(monkeypatch, here):
    counts = segeval.count(reference=tif("r.tif", [[1]]), predicted="r.tif")
    os.symlink("r.tif", "link.nc")
    with pytest.raises(InputError, match="never overwritten"):
        segeval.save(counts, "link.nc")
    (here / "run.nc").write_text("earlier")

    def disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", disk_full)
    with pytest.raises(FileError, match="No space left"):
        segeval.save(counts, "run.nc")
    assert (here / "run.nc").read_text() == "earlier"
    assert sorted(os.listdir()) == ["link.nc", "r.tif", "run.nc"]


FIXTURES = ROOT / "fixtures"
# What release 0.3.0 saved in format version 4, and the arguments that it was given.
SAVED_BY_0_3_0 = {
    "scans-0.3.0.nc": (
        *(FIXTURES / "scans" / "tuned", "--reference", FIXTURES / "scans" / "reference"),
        *("--legend", FIXTURES / "scans" / "dataset.json", "--distances", "--union", "all=1,3"),
    ),
    "cells-0.3.0.nc": (
        *(FIXTURES / "cells" / "watershed", "--reference", FIXTURES / "cells" / "instances.json"),
        "--instances",
    ),
}


@pytest.mark.parametrize("name", SAVED_BY_0_3_0)
def test_scans_and_instances_saved_by_0_3_0_open_whole(name):
    saved = run_json("evaluate", ROOT / "tests" / "known" / name, "--by", "image")
    assert saved["maps"] == nearly(
        run_json("evaluate", *SAVED_BY_0_3_0[name], "--by", "image")["maps"]
    )
