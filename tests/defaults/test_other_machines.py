"""Other systems, libraries and servers than the ones that segeval was written on."""

import os
import shutil
import stat
import sys
import zipfile
from email.utils import formatdate
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image

import segeval
from segeval.errors import FileError
from segeval.formats.gdal import library
from segeval.formats.legends.load import load_legend
from tests.forks import Clock, forked_command
from tests.helpers import (
    TILED,
    at,
    command,
    cut,
    naive_pairs,
    pairs,
    patches,
    png,
    python,
    run,
    spoiled,
    text,
    tif,
    vrt,
)
from tests.server import serving

pytestmark = pytest.mark.usefixtures("here")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")

TRUTH = patches(0, (96, 128))
GUESS = spoiled(TRUTH, 1)
RIGHT = naive_pairs(TRUTH, GUESS)
DEFLATE = {"compress": "deflate", **TILED}


def evaluate():
    return "evaluate", tif("p.tif", GUESS, **DEFLATE), "--reference", tif("r.tif", TRUTH)


@pytest.fixture
def no_gdal_library(monkeypatch):
    monkeypatch.setattr(library, "_library_names", lambda: ["no-such-gdal"])
    library.find_gdal.cache_clear()
    yield
    library.find_gdal.cache_clear()


def zipped(path):
    with zipfile.ZipFile("maps.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path)
    return f"/vsizip/maps.zip/{path}"


@pytest.mark.usefixtures("no_gdal_library")
@pytest.mark.parametrize(
    "write",
    [
        lambda: tif("p.tif", GUESS, **DEFLATE),
        lambda: tif("p.tif", GUESS, compress="deflate", predictor=2, blockysize=7),
        lambda: vrt("p.vrt", tif("p.tif", GUESS, **DEFLATE)),
        lambda: png("p.png", GUESS),
        lambda: zipped(tif("p.tif", GUESS, **DEFLATE)),
        lambda: zipped(png("p.png", GUESS)),
    ],
)
def test_local_files_are_read_without_gdals_library(write):
    assert pairs(segeval.count(reference=TRUTH, predicted=write())) == RIGHT


@pytest.mark.usefixtures("no_gdal_library")
def test_damage_is_noticed_and_rasters_are_written_without_gdals_library():
    run(*evaluate(), "--error-map", "errors.tif")
    stored = bytearray(Path("p.tif").read_bytes())
    stored[-1] ^= 1  # in the last block's checksum
    Path("p.tif").write_bytes(stored)
    with pytest.raises(FileError, match="checksum"):
        segeval.count(reference="r.tif", predicted="p.tif")
    with serving("r.tif") as (url, _), pytest.raises(FileError, match="needs GDAL's own library"):
        segeval.count(reference="r.tif", predicted=url)


def test_windows_is_asked_for_the_name_that_osgeo4w_gives_gdal(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(rasterio, "__gdal_version__", "3.9.2")
    assert "gdal309.dll" in library._library_names()  # noqa: SLF001


@pytest.mark.parametrize("form", ["csv", "latex", "markdown"])
def test_redirected_output_is_utf8_under_any_code_page(form):
    legend = text("legend.csv", "code,name\n0,Łąka\n1,b\n2,c\n3,d\n")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    arguments = *evaluate(), "--legend", legend, "--format", form
    assert "Łąka" in command(*arguments, env=environment, encoding="utf-8").stdout


@posix
@pytest.mark.parametrize("output", ["--save run.nc", "--error-map e.tif", "--tables t.xlsx"])
def test_a_new_file_has_the_usual_permissions_and_a_replaced_one_keeps_its_own(output):
    flag, name = output.split()
    run(*evaluate(), flag, name)
    assert os.stat(name).st_mode == os.stat(text("plain", "")).st_mode
    os.chmod(name, 0o600)
    os.utime(name, (0, 0))
    run(*evaluate(), flag, name)
    assert stat.S_IMODE(os.stat(name).st_mode) == 0o600
    assert os.stat(name).st_mtime > 0


@posix
def test_an_empty_folder_that_is_filled_keeps_its_permissions():
    os.mkdir("tables", 0o700)
    run(*evaluate(), "--tables", "tables")
    assert stat.S_IMODE(os.stat("tables").st_mode) == 0o700


@pytest.mark.parametrize(
    "change",
    [
        "del caching.FunctionCache",
        "caching.FunctionCache.__init__ = lambda self, function, more: None",
        "del caching.Cache._load_overload, caching.Cache._save_overload",
    ],
)
def test_kernels_run_when_numbas_cache_has_changed(change, here):
    program = (
        f"import numba, numpy; from numba.core import caching, ccallback; {change}\n"
        "from segeval.kernels.unfiltering import undo_differences\n"
        "print(undo_differences(numpy.ones((1, 3, 1), 'u1')).ravel())"
    )
    assert python(program, env=os.environ | {"NUMBA_CACHE_DIR": str(here)}) == "[1 2 3]\n"


def score_remotely(url):
    return forked_command("evaluate", url, "--reference", tif("r.tif", TRUTH), "--save", "run.nc")


@pytest.mark.parametrize(
    "headers",
    [
        lambda number: {"ETag": f'"{number}"'},
        lambda number: {"ETag": f'"{number}"', "Last-Modified": formatdate(usegmt=True)},
    ],
)
def test_headers_that_differ_at_each_request_are_no_change(headers):
    with serving(tif("p.tif", GUESS, **DEFLATE)) as (url, server):
        server.headers = headers
        assert score_remotely(url).returncode == 0
    assert pairs(segeval.load("run.nc")) == RIGHT


@pytest.mark.parametrize(("place", "has_steady_etag"), [(-1, True), (9000, False)])
def test_a_remote_file_that_changes_and_keeps_its_size_is_an_error(place, has_steady_etag):
    def change(_, request):
        if not request.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            request.server.body = bytes(changed)

    path = tif("p.tif", GUESS, "uint32")
    changed = bytearray(Path(path).read_bytes())
    changed[place] ^= 1
    with serving(path, change) as (url, server):
        if not has_steady_etag:
            server.headers = lambda number: {"ETag": f'"{number}"'}
        assert "changed while it was being read" in score_remotely(url).stderr


@pytest.mark.parametrize(("compress", "in_mid_scan"), [("deflate", False), ("lzw", True)])
def test_a_server_that_asks_for_ten_seconds_of_rest_is_read(compress, in_mid_scan):
    clock, refused_since = Clock(), []

    def throttle(_, request):
        is_early = request.headers.get("Range", "bytes=0-").startswith("bytes=0-")
        if not (in_mid_scan and is_early):
            refused_since.append(clock.now())
        return 429 if refused_since and clock.now() < refused_since[0] + 10 else None

    truth, guess = np.tile(TRUTH, (4, 4)), np.tile(GUESS, (4, 4))
    with serving(tif("p.tif", guess, compress=compress, **TILED), throttle) as (url, server):
        server.headers = lambda _: {"Retry-After": "10"}
        line = "evaluate", url, "--reference", tif("r.tif", truth), "--save", "run.nc"
        result = forked_command(*line, clock=clock)
    assert result.returncode == 0, result.stderr
    assert refused_since
    assert pairs(segeval.load("run.nc")) == naive_pairs(truth, guess)


UNDER_EACH_LIMIT = """
import os, resource, signal, segeval
from pathlib import Path
counts = segeval.count(reference="r.tif", predicted="p.tif", tile=8)
segeval.layer(counts, "tiles.gpkg")
old = Path("tiles.gpkg").read_bytes()
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for room in range(len(old) - 1, len(old) - 40_000, -4096):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    try:
        segeval.layer(counts, "tiles.gpkg")
        print("written")
    except segeval.SegevalError:
        print("kept" if Path("tiles.gpkg").read_bytes() == old else "lost")
"""


@posix
def test_a_geopackage_that_meets_a_size_limit_near_its_end_is_an_error():
    pytest.importorskip("pyogrio")
    evaluate()
    assert python(UNDER_EACH_LIMIT).split() == ["kept"] * 10


@posix
@pytest.mark.parametrize("folder", ["a?b", "a#b&c=%20", "a!b"])
def test_a_mosaics_error_maps_go_into_a_folder_of_any_name(folder):
    os.mkdir(folder)
    truth, guess = np.tile(TRUTH, (4, 1)), np.tile(GUESS, (4, 1))
    tiles = cut("truth", truth, [50], [60])
    run("evaluate", tif("p.tif", guess), "--reference", tiles, "--error-map", f"{folder}/em")
    run("evaluate", "p.tif", "--reference", tif("r.tif", truth), "--error-map", "whole.tif")
    shutil.move(f"{folder}/em", "em")
    with rasterio.open("whole.tif") as whole, rasterio.open("em/03.png") as part:
        assert np.array_equal(Image.open("em/03.png"), whole.read(1)[50:, 60:])
        assert part.transform == at(50, 60)


def test_corines_dump_sites_have_the_colour_of_its_published_legend():
    assert load_legend("corine").legend.colours[132] == "#a64d00"  # 166-077-000


def test_a_kernel_never_runs_the_code_that_was_compiled_for_other_types(here):
    """Two processes that compile at once can leave their files of code swapped."""
    program = (
        "import numpy; from segeval.kernels.counting import look_up\n"
        "for kind in ('i1', 'u1'):\n"
        "    out = numpy.zeros(1, int)\n"
        "    print(look_up(numpy.array([255]).astype(kind), numpy.zeros(1, 'u1'), out))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(here)}
    assert python(program, env=environment) == "[-1]\n[255]\n"
    first, second = here.rglob("*look_up*.nbc")
    code = first.read_bytes()
    first.write_bytes(second.read_bytes()), second.write_bytes(code)
    assert python(program, env=environment) == "[-1]\n[255]\n"
