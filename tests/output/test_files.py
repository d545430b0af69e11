"""No input is written over, no broken file replaces a good one, and no secret is shown."""

import csv
import io
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import shapely

import segeval
from segeval import InputError, count
from tests.forks import Clock, forked_command
from tests.helpers import patches, png, refusal, run, spoiled, text, tif, vector, vrt
from tests.server import serving

TRUTH = patches(0, (300, 400))
GUESS = spoiled(TRUTH, 1)
EVALUATE = "evaluate", "p.tif", "--reference", "r.tif"
posix = pytest.mark.skipif(os.name != "posix", reason="needs limits, links and signals")


@pytest.fixture(autouse=True)
def scene(here):
    tif("r.tif", TRUTH)
    tif("p.tif", GUESS)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@posix
@pytest.mark.parametrize(
    "line",
    [
        "p.vrt --error-map p.tif",
        "outer.vrt --tile-map p.tif",
        "p.tif --error-map hard.tif",
        "p.tif --error-map soft.tif",
        "p.tif --zones z.gpkg:z --zone-field id --save z.gpkg",
        "p.tif --zones z.shp --zone-field id --save z.dbf",
        "NETCDF:p.nc:Band1 --save p.nc",
        "GTIFF_DIR:1:p.tif --error-map p.tif",
        "p.tif --legend legend.txt --report legend.txt",
    ],
)
def test_no_file_that_an_input_reads_is_written_over(line):
    vrt("p.vrt", "p.tif")
    text("outer.vrt", Path("p.vrt").read_text().replace("p.tif", "p.vrt"))
    rasterio.shutil.copy("p.tif", "p.nc", driver="netCDF")
    os.link("p.tif", "hard.tif")
    os.symlink("p.tif", "soft.tif")
    for name in ("z.gpkg", "z.shp"):
        vector(name, [shapely.box(500e3, 4_999e3, 501e3, 5e6)], "EPSG:32633", id=[1])
    text("legend.txt", "code,name\n0,a\n1,b\n2,c\n3,d\n")
    before = contents()
    assert "never overwritten" in refusal("evaluate", "--reference", "r.tif", *line.split())
    assert contents() == before


def test_the_tiles_of_an_index_are_not_written_over():
    with rasterio.Env() as gdal, rasterio.open("p.tif") as tile:
        if "GTI" not in gdal.drivers():
            pytest.skip("this GDAL has no tile indexes")
        outline = shapely.box(*tile.bounds)
    vector("i.gti.gpkg", [outline], "EPSG:32633", location=np.array(["p.tif"], object))
    line = "evaluate", "i.gti.gpkg", "--reference", "r.tif", "--tile-map", "p.tif"
    assert "never overwritten" in refusal(*line)


def test_a_vrt_is_guarded_from_another_folder(monkeypatch):
    relative = Path(vrt("p.vrt", "p.tif")).read_text().replace('ToVRT="1"', 'ToVRT="0"')
    text("p.vrt", relative)
    text("outer.vrt", relative.replace("p.tif", "p.vrt"))
    run("evaluate", "outer.vrt", "--reference", "r.tif", "--save", "s.nc")
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    assert "never overwritten" in refusal("evaluate", "../s.nc", "--tile-map", "../p.tif")


def test_no_secret_is_shown_of_zones_or_of_an_output():
    with serving("r.tif", lambda *_: 500) as (url, _):
        url = url.replace("://", "://me:hunter2@").replace(".tif", ".gpkg") + "?sig=hunter2"
        for options in (["--zones", url, "--zone-field", "id"], ["--save", url]):
            result = forked_command(*EVALUATE, *options, clock=Clock())
            assert (result.returncode, "hunter2" in result.stderr) == (1, False)


def test_python_guards_the_inputs_too():
    counts = count(reference="r.tif", predicted=vrt("p.vrt", "p.tif"))
    samples = {"x": [0.5, 1.5, 20.5], "y": [0.5] * 3, "truth": [0, 1, 1]}
    estimate = segeval.estimate(
        samples=samples, field="truth", predicted=png("m.png", GUESS), design="simple"
    )
    before = contents()
    for write in (segeval.error_map, segeval.tile_map, segeval.save, segeval.report):
        with pytest.raises(InputError, match="never overwritten"):
            write(counts, "p.tif")
    with pytest.raises(InputError, match="never overwritten"):
        segeval.plot.areas(estimate, path="m.png")
    assert contents() == before


@posix
@pytest.mark.parametrize("lost", [20, 2000, 0.5])
@pytest.mark.parametrize("output", ["--error-map e.tif", "--tile-map t.tif", "--save s.nc"])
def test_a_full_disk_leaves_the_old_file(output, lost):
    flag, name = output.split()
    run(*EVALUATE, flag, name)
    before, size = contents(), os.path.getsize(name)
    room = int(size * lost if lost < 1 else size - lost)
    result = forked_command(*EVALUATE, flag, name, limits={"RLIMIT_FSIZE": room})
    assert result.returncode == 1
    assert f"Cannot write {name}" in result.stderr
    assert contents() == before


@posix
def test_a_write_that_the_command_is_terminated_in_leaves_nothing():
    program = (
        "from segeval.cli import prepare_process; prepare_process()\n"
        "import os, signal; from segeval.safe_write import atomic_write\n"
        "with atomic_write('x.nc') as draft:\n"
        "    draft.write_text('half'); os.kill(os.getpid(), signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGTERM
    assert sorted(os.listdir()) == ["p.tif", "r.tif"]


def test_old_overviews_go_with_the_map_that_they_were_of():
    stale = [text(f"e.tif{ending}", "old") for ending in (".ovr", ".msk")]
    run(*EVALUATE, "--error-map", "e.tif")
    assert not any(map(os.path.exists, stale))


def test_maps_with_like_names_get_a_file_each_and_one_coding():
    maps = {"unet+crf.tif": np.minimum(GUESS, 2), "unet crf.tif": np.maximum(GUESS, 1)}
    run("evaluate", *(tif(*each) for each in maps.items()), *EVALUATE[2:], "--error-map", "e.tif")
    meanings = set()
    for name, guess in zip(("e-unet-crf.tif", "e-unet-crf-2.tif"), maps.values(), strict=True):
        with rasterio.open(name) as file:
            meanings |= set(zip(file.read(1).flat, TRUTH.flat, guess.flat, strict=True))
    assert len({code for code, *_ in meanings}) == len(meanings) == 16


def test_a_name_that_promises_another_format_is_refused():
    assert "--layer" in refusal(*EVALUATE, "--tile-map", "x.gpkg")
    assert "NetCDF" in refusal(*EVALUATE, "--save", "x.csv")
    assert sorted(os.listdir()) == ["p.tif", "r.tif"]


def test_a_folder_with_a_presets_name_is_no_legend():
    os.mkdir("voc")
    run(*EVALUATE, "--legend", "voc", "--error-map", "e.tif")
    assert os.path.exists("e.tif")


@pytest.mark.parametrize("status", [None, 403])
def test_no_secret_of_a_url_is_shown_or_saved(status):
    outputs = "--save", "s.nc", "--report", "r.html", "--format", "json"
    shifted = tif("q.tif", GUESS, transform=rasterio.Affine(10, 0, 500_003, 0, -10, 5e6))
    with serving(shifted, lambda *_: status) as (url, _):
        url = url.replace("://", "://me:hunter2@") + "?sig=ab/hunter2&se=1"
        results = [
            forked_command("evaluate", url, *EVALUATE[2:], *outputs),
            forked_command("inspect", "r.tif", url),
        ]
    assert [result.returncode for result in results] == [bool(status)] * 2
    for result in results:
        assert "127.0.0.1" in result.stdout + result.stderr
        assert "hunter2" not in result.stdout + result.stderr
    assert not any(b"hunter2" in content for content in contents().values())


def test_awkward_names_stay_text():
    names = {0: "x\r=2+2", 1: "a\ufffeb", 2: "y;=1", 3: "d"}
    counts = count(reference="r.tif", predicted="p.tif", legend=names)
    segeval.save(counts, "s.nc")
    printed = run("evaluate", "s.nc", "--format", "csv", "--error-map", "e.tif").stdout
    for delimiter in ",;":
        rows = csv.reader(io.StringIO(printed, None), delimiter=delimiter)
        assert not any(cell.startswith("=") for row in rows for cell in row)
    segeval.plot.class_ice(counts, path="c.svg")
    for name in ("e.tif.aux.xml", "c.svg"):
        assert len(ElementTree.parse(name).getroot())
        assert "a\\ufffeb" in Path(name).read_text("utf-8")


def test_a_file_that_looks_like_a_flag_is_quoted_as_a_file():
    segeval.report(count(reference="r.tif", predicted=tif("-a.tif", GUESS)), "r.html")
    assert "./-a.tif" in Path("r.html").read_text("utf-8")


def test_calls_from_many_threads_restore_the_hosts_cache():
    before = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: count(reference="r.tif", predicted="p.tif"), range(64)))
    assert rasterio.env.get_gdal_config("GDAL_CACHEMAX") == before > 16 * 2**20
