"""Many files on a server that is slow, fails, drops connections and asks for rest."""

import json
import random
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import rasterio
import shapely

import segeval
from benchmarks.server import CUT_SHORT, DROPPED
from segeval.formats.gdal.fetching import ByteRange, joined
from segeval.formats.gdal.retries import MOST_REQUESTS
from tests.catalogues import bare_item, collection, items_of
from tests.forks import Clock, forked_command
from tests.helpers import (
    UTM,
    at,
    cut,
    naive_pairs,
    nearly,
    pairs,
    patches,
    png,
    run,
    run_json,
    spoiled,
    text,
    tif,
    vector,
)
from tests.server import serving_folder

TRUTH = spoiled(patches(0, (1024, 1536)), 3, 0.5)
GUESS = spoiled(TRUTH, 1)
RIGHT = naive_pairs(TRUTH, GUESS)
BLOCKS = {"tiled": True, "blockxsize": 256, "blockysize": 256}
DEFLATE = {"compress": "deflate", **BLOCKS}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two catalogues of six tiles, of which GDAL must decode one, and a whole map."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("served"))
        for name, labels, compress in (("r", TRUTH, "deflate"), ("p", GUESS, "lzw")):
            tiles = cut(name, labels, [512], [512, 1024], compress=compress, **BLOCKS)
            collection(f"{name}.json", items_of(tiles))
        tif("whole.tif", np.tile(GUESS, (2, 2)), **DEFLATE)
        return Path.cwd()


@pytest.fixture(autouse=True)
def _elsewhere(here):
    """Results are written beside the test, and not among the served files."""


def evaluate(server, *options, predicted="p.json", query="", **how):
    sources = f"{server.url}/{predicted}{query}", "--reference", f"{server.url}/r.json{query}"
    return forked_command("evaluate", *sources, "--save", "run.nc", *options, **how)


def counted(result):
    assert result.returncode == 0, result.stderr
    return pairs(segeval.load("run.nc"))


def of_rasters(server):
    return [own for own in server.log if own.path.partition("?")[0].endswith(".tif")]


def test_each_file_takes_a_few_requests_which_overlap(folder):
    with serving_folder(folder, delay=0.02) as server:
        assert counted(evaluate(server)) == RIGHT
    stored = sum(path.stat().st_size for path in folder.glob("?/*.tif"))
    assert sum(own.sent for own in of_rasters(server)) < 1.3 * stored
    # Its size, its start, two side-cars, its blocks, and its headers again.
    assert server.requests <= 12 * 7 + 2
    assert server.most_in_flight >= 6


def test_the_requests_in_flight_are_bounded_and_keep_their_connections(here):
    for side, labels in (("r", TRUTH), ("p", GUESS)):
        masks = [png(f"{side}/{row}.png", labels[row : row + 8, :64]) for row in range(0, 160, 8)]
        text(f"{side}.txt", "\n".join(masks))
    with serving_folder(delay=0.05) as server:
        line = f"{server.url}/p.txt", "--reference", f"{server.url}/r.txt", "--save", "run.nc"
        result = forked_command("evaluate", *line)
    assert counted(result) == naive_pairs(TRUTH[:160, :64], GUESS[:160, :64])
    assert server.requests <= 40 * 9 + 2
    assert server.connections <= MOST_REQUESTS + 4  # and those of the lists
    assert MOST_REQUESTS / 2 < server.most_in_flight <= MOST_REQUESTS


@pytest.mark.parametrize("fault", [500, 503, 429, DROPPED, CUT_SHORT])
def test_passing_faults_leave_the_counts_exact(folder, fault):
    chance = random.Random(0).random
    with serving_folder(folder, lambda *_: fault if chance() < 0.15 else None) as server:
        assert counted(evaluate(server, clock=Clock())) == RIGHT


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (403, "403"),
        (404, "404"),
        (503, "503"),
        (429, "429"),
        (DROPPED, "Empty reply"),
        (CUT_SHORT, ""),
    ],
)
@pytest.mark.parametrize("in_mid_scan", [False, True])
def test_a_lasting_fault_ends_the_run_with_the_url_and_the_cause(folder, fault, cause, in_mid_scan):
    def of_one_tile(_, request):
        is_early = int(request.headers.get("Range", "-0").partition("-")[2]) < 2**14
        return fault if "p/04.tif?" in request.path and not (in_mid_scan and is_early) else None

    with serving_folder(folder, of_one_tile) as server:
        result = evaluate(server, query="?sig=hunter2", clock=Clock())
    assert (result.returncode, result.stdout) == (1, "")
    start, _, rest = result.stderr.partition(f"{server.url}/p/04.tif")
    assert (start, cause in rest, "hunter2" in rest) == ("Error: Cannot read ", True, False)
    assert not Path("run.nc").exists()


@pytest.mark.parametrize(("status", "is_a_date"), [(429, False), (503, True)])
def test_a_server_gets_the_rest_that_it_asks_for(folder, status, is_a_date):
    clock, refused = Clock(), []

    def throttle(number, _):
        if number < 30 or (refused and clock.now() > refused[0] + 39):
            return None
        refused.append(clock.now())
        return status

    with serving_folder(folder, throttle) as server:
        wait = formatdate(time.time() + 43, usegmt=True) if is_a_date else "40"
        server.headers = lambda _: {"Retry-After": wait}
        assert counted(evaluate(server, clock=clock)) == RIGHT
    assert max(refused) - refused[0] < 5  # only requests that were under way, and one to ask why


def test_a_server_that_takes_few_requests_at_once_is_read(folder):
    def when_busy(_, request):
        return 429 if request.server.in_flight > 3 else None

    with serving_folder(folder, when_busy, delay=0.005) as server:
        assert counted(evaluate(server, clock=Clock())) == RIGHT


def test_a_rest_of_an_hour_is_refused_at_once(folder):
    with serving_folder(folder, lambda *_: 429) as server:
        server.headers = lambda _: {"Retry-After": "3600"}
        assert "more than 120 seconds of rest" in evaluate(server).stderr


def test_a_signature_reaches_every_link_and_no_output(folder):
    def unless_signed(_, request):
        return None if request.path.endswith("?sig=hunter2") else 403

    with serving_folder(folder, unless_signed) as server:
        outputs = "--report", "report.html", "--tables", "tables", "--format", "json"
        result = evaluate(server, *outputs, query="?sig=hunter2")
    assert counted(result) == RIGHT
    written = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(
        b"hunter2" in own for own in (*written, (result.stdout + result.stderr).encode())
    )


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_search_is_followed_through_its_pages(folder, method):
    items = json.loads((folder / "p.json").read_text())["features"]

    def with_search(request, files):
        if not request.path.startswith("/search"):
            return files(request)
        asked = json.loads(request.posted or "{}") or parse_qs(urlsplit(request.path).query)
        page = int(asked.get("page", [0])[0])
        link = {"rel": "next", "href": f"{server.url}/search", "method": method}
        link |= (
            {"body": {"page": [page + 1]}} if method == "POST" else {"href": f"?page={page + 1}"}
        )
        own = items[max(2 * page - 1, 0) : 2 * page + 2]  # pages may overlap
        found = {"type": "FeatureCollection", "features": own, "numberMatched": len(items)}
        return json.dumps(found | {"links": [link] if page < 2 else []}).encode()

    with serving_folder(folder) as server:
        server.content = lambda request, files=server.content: with_search(request, files)
        assert counted(evaluate(server, predicted="search?collections=p")) == RIGHT


def test_a_district_in_a_global_catalogue_opens_its_items_and_fetches_its_blocks(folder):
    corners = ((x, y) for x in range(-180, 180, 5) for y in range(-90, 90, 5) if abs(x - 12) > 5)
    far = [bare_item(f"{x} {y}", (x, y, x + 5, y + 5), f"far/{x}/{y}.tif") for x, y in corners]
    district = shapely.box(*at(200, 600) * (0, 0), *at(100, 700) * (0, 0))
    with serving_folder(folder) as server:
        for name in "rp":
            items = json.loads((folder / f"{name}.json").read_text())["features"] + far
            for own in items:
                own["links"] = [{"rel": "self", "href": f"{server.url}/item.json"}]
            collection(f"{name}.json", items)
        line = "p.json", "--reference", "r.json", "--mask", vector("m.gpkg", [district], UTM["crs"])
        result = forked_command("evaluate", *line, "--save", "run.nc")
    assert len(far) > 2500
    assert counted(result) == naive_pairs(TRUTH[100:200, 600:700], GUESS[100:200, 600:700])
    assert {own.path.partition(".")[0] for own in server.log} == {"/r/01", "/p/01"}


def test_windows_beyond_a_mask_are_not_fetched(folder):
    mask, url = tif("m.tif", np.ones((100, 100), "u1")), "{}/whole.tif"
    with serving_folder(folder) as server:
        line = url.format(server.url), "--reference", folder / "whole.tif", "--mask", mask
        assert forked_command("evaluate", *line).returncode == 0
    assert sum(own.sent for own in server.log) < 0.4 * (folder / "whole.tif").stat().st_size


def test_a_side_car_of_one_tile_applies_to_that_tile(here):
    collection("r.json", items_of(cut("r", TRUTH[:64, :640], [], range(64, 640, 64))))
    collection("p.json", items_of(cut("p", GUESS[:64, :640], [], range(64, 640, 64))))
    band = '<PAMRasterBand band="1"><NoDataValue>2</NoDataValue></PAMRasterBand>'
    text("r/07.tif.aux.xml", f"<PAMDataset>{band}</PAMDataset>")
    is_kept = (TRUTH[:64, :640] != 2) | (np.arange(640) // 64 != 7)
    right = naive_pairs(TRUTH[:64, :640][is_kept], GUESS[:64, :640][is_kept])
    with serving_folder() as server:
        assert counted(evaluate(server, "--as-is")) == right
    assert server.requests <= 20 * 7 + 4
    assert pairs(segeval.count(reference="r.json", predicted="p.json", as_is=True)) == right


@pytest.mark.parametrize(("changes", "words"), [(True, "changed while"), (False, "damaged")])
def test_a_tile_that_changes_or_is_damaged_is_an_error(folder, changes, words):
    damaged = bytearray((folder / "r/03.tif").read_bytes())
    damaged[-1] ^= 1

    def content(request, files):
        seen = sum(own.path == "/r/03.tif" and own.start > 0 for own in server.log)
        is_other = request.path == "/r/03.tif" and (seen or not changes)
        return bytes(damaged) if is_other else files(request)

    with serving_folder(folder) as server:
        server.content = lambda request, files=server.content: content(request, files)
        message = evaluate(server, clock=Clock()).stderr
    assert f"{server.url}/r/03.tif" in message
    assert words in message


def labelled_points(rows, cols):
    lines = (
        f"{500_005 + 10 * col},{4_999_995 - 10 * row},{TRUTH[row % 1024, col % 1536]}\n"
        for row, col in zip(rows, cols, strict=True)
    )
    return "--samples", text("s.csv", "x,y,c\n" + "".join(lines)), "--field", "c"


def same_estimates(result, local):
    assert result.returncode == 0, result.stderr
    remote = json.loads(result.stdout)
    assert any("only at the points" in note for note in remote["notes"])
    keys = "overall", "per_class", "intervals"
    ours, theirs = ({key: own["maps"][0].get(key) for key in keys} for own in (remote, local))
    return ours == nearly(theirs)


@pytest.mark.parametrize("source", ["whole.tif", "p.json"])
def test_points_with_sized_strata_fetch_only_their_own_blocks(folder, source):
    rows, cols = np.random.default_rng(0).integers(256, size=(2, 80))
    points = labelled_points(rows + 768 * (np.arange(80) % 2), cols)
    sizes = "--crs", UTM["crs"], "--strata-sizes", "4,3,2,1", "--hectares-per-unit", 100
    local = run_json("estimate", folder / source, *points, *sizes)
    with serving_folder(folder) as server:
        result = forked_command(
            "estimate", f"{server.url}/{source}", *points, *sizes, "--format", "json"
        )
    assert same_estimates(result, local)
    files = Counter(own.path for own in of_rasters(server))
    assert files.keys() == ({"/whole.tif"} if source == "whole.tif" else {"/p/00.tif", "/p/03.tif"})
    with rasterio.open(folder / next(iter(files))[1:]) as raster:
        # A file's start, and each end of a block, is fetched in whole chunks of 16 kB.
        most = len(files) * 2**14 + 2 * (raster.block_size(1, 0, 0) + 2**15)
    assert sum(own.sent for own in of_rasters(server)) <= most


def test_drawn_points_carry_their_sizes_and_so_need_no_scan(folder):
    run(
        "sample",
        folder / "whole.tif",
        "--size",
        12,
        "--min-per-stratum",
        3,
        "--allocation",
        "equal",
        "--output",
        "drawn.csv",
    )
    head, *rows = Path("drawn.csv").read_text().splitlines()
    text("s.csv", "\n".join([f"{head},c", *(f"{row},{n % 5 % 4}" for n, row in enumerate(rows))]))
    points = "--samples", "s.csv", "--field", "c", "--as-is"
    with serving_folder(folder) as server:
        result = forked_command("estimate", f"{server.url}/whole.tif", *points, "--format", "json")
    assert same_estimates(result, run_json("estimate", folder / "whole.tif", *points))
    assert sum(own.sent for own in server.log) < 0.3 * (folder / "whole.tif").stat().st_size


def test_the_same_job_runs_on_a_cluster_through_faults_and_sees_a_new_map(folder, cluster):
    chance, address = random.Random(0).random, cluster.scheduler_address
    with serving_folder(folder, lambda *_: 503 if chance() < 0.05 else None) as server:
        assert counted(evaluate(server, "--scheduler", address)) == RIGHT
        files = server.content

        def as_the_reference(request):
            request.path = request.path.replace("/p/", "/r/")
            return files(request)

        server.content = as_the_reference
        assert counted(evaluate(server, "--scheduler", address)) == naive_pairs(TRUTH, TRUTH)


def test_only_near_ranges_of_one_file_are_joined():
    ranges = [("a", 90_000, 91_000), ("a", 0, 10), ("a", 18, 500), ("b", 500, 600), ("a", 20, 30)]
    right = [("a", 0, 500), ("a", 90_000, 91_000), ("b", 500, 600)]
    assert joined(ByteRange(*own) for own in ranges) == right
