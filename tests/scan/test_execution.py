"""Clusters, remote files and interruptions, all on 127.0.0.1."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import suppress

import dask.array as da
import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine

import segeval
from segeval import ClusterError, FileError, count
from segeval.api.count import count_maps
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.keywords import parse_request
from segeval.inputs.plan import plan_scenes
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.scan.scene_window import Measurement
from segeval.scan.tasks import Tuning, plan_tasks
from tests.forks import Clock, forked_command
from tests.helpers import (
    ROOT,
    SCENE,
    UTM,
    naive_pairs,
    pairs,
    patches,
    refusal,
    run_json,
    spoiled,
    text,
    tif,
)
from tests.server import serving

TRUTH = patches(0, (2048, 4096), side=7)
GUESS = spoiled(TRUTH, 1, 0.01)


@pytest.fixture(scope="module")
def right():
    cells = np.bincount(TRUTH.ravel() * 4 + GUESS.ravel()).reshape(4, 4)
    return {place: int(pixels) for place, pixels in np.ndenumerate(cells)}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cogs")
    cog = {"driver": "COG", "blocksize": 256, "overviews": "none", "compress": "deflate"}
    return {
        "reference": tif(folder / "r.tif", TRUTH, **cog),
        "predicted": tif(folder / "p.tif", GUESS, **cog),
    }


def remote_pairs(url, files, *arguments, **options):
    result = forked_command(
        "evaluate",
        url,
        "--reference",
        files["reference"],
        "--save",
        "run.nc",
        *arguments,
        **options,
    )
    assert result.returncode == 0, result.stderr
    return pairs(segeval.load("run.nc"))


def test_a_remote_cog_is_read_by_ranges_and_each_block_about_once(files, right, here):
    with serving(files["predicted"]) as (url, server):
        assert remote_pairs(url, files) == right
    assert sum(own.sent for own in server.log) < 1.25 * len(server.body)


@pytest.mark.parametrize("seed", range(2))
def test_a_server_that_sometimes_answers_503_leaves_the_counts_exact(files, right, seed, here):
    random = np.random.default_rng(seed)
    with serving(
        files["predicted"], lambda number, _: 503 if number == 1 or random.random() < 0.3 else None
    ) as (url, _):
        assert remote_pairs(url, files, clock=Clock()) == right


@pytest.mark.parametrize("when", ["from the start", "in mid-scan"])
def test_a_server_that_stays_down_gives_an_error_and_no_score(files, when):
    def fault(_, request):
        early = request.headers.get("Range", "bytes=0-").startswith("bytes=0-")
        return None if early and when == "in mid-scan" else 503

    with serving(files["predicted"], fault) as (url, _):
        result = forked_command("evaluate", url, "--reference", files["reference"], clock=Clock())
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"Error: Cannot read {url}")


def test_a_remote_side_car_still_applies(here):
    tif("p.tif", [[1, 2]])
    band = '<PAMRasterBand band="1"><NoDataValue>2</NoDataValue></PAMRasterBand>'
    text("p.tif.aux.xml", f"<PAMDataset>{band}</PAMDataset>")
    with serving("p.tif") as (url, server):
        server.side_car = (here / "p.tif.aux.xml").read_bytes()
        assert remote_pairs(url, {"reference": tif("r.tif", [[1, 3]])}) == {(1, 1): 1}


def test_a_remote_cog_is_read_without_holding_the_gil(files):
    script = (
        "import sys, segeval; from tests.scan.test_execution import serving\n"
        "with serving(sys.argv[1]) as (url, _): segeval.count(reference=url, predicted=url)"
    )
    subprocess.run(
        [sys.executable, "-c", script, files["predicted"]], cwd=ROOT, check=True, timeout=90
    )


def test_secrets_in_a_url_are_not_saved(files, here):
    with serving(
        files["predicted"], lambda _, request: 200 if request.path.endswith("=hunter2") else None
    ) as (url, _):
        remote_pairs(f"{url}?token=hunter2", files)
    assert b"hunter2" not in (here / "run.nc").read_bytes()


def settings_seen(task, check_stopped):
    return (
        os.getpid(),
        rasterio.env.get_gdal_config("GDAL_HTTP_USERAGENT"),
        rasterio.env.get_gdal_config("CPL_VSIL_CURL_USE_HEAD"),
    )


def run_with_settings(files, monkeypatch, **where):
    seen = set()
    monkeypatch.setenv("CPL_VSIL_CURL_USE_HEAD", "maybe")
    with rasterio.Env(GDAL_HTTP_USERAGENT="tester"), gdal_settings():
        tasks = plan_tasks(plan_scenes(parse_request({}, **files)).scenes, Tuning())
        Execution(**where).run(settings_seen, tasks, seen.add)
    return seen


def test_the_users_gdal_settings_reach_threads_and_the_cache_is_left_as_it_was(files, monkeypatch):
    cache = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
    assert run_with_settings(files, monkeypatch) == {(os.getpid(), "tester", "maybe")}
    assert rasterio.env.get_gdal_config("GDAL_CACHEMAX") == cache


def test_the_same_call_runs_on_an_active_client_or_an_address(cluster, files, right, monkeypatch):
    with cluster.get_client() as client:
        assert pairs(count(**files)) == right
        assert {own[0] for own in run_with_settings(files, monkeypatch)} <= set(
            client.run(os.getpid).values()
        )
    assert {
        own[1:]
        for own in run_with_settings(files, monkeypatch, scheduler=cluster.scheduler_address)
    } == {("tester", "maybe")}
    for arguments in (
        (
            "reproducibility",
            SCENE / "smooth.tif",
            "--zones",
            SCENE / "zones.geojson",
            "--zone-field",
            "name",
            "--grains",
            "1,2",
        ),
        ("curves", SCENE / "water-scores.tif", "--positive", 5),
    ):
        arguments += ("--reference", SCENE / "reference.tif")
        assert run_json(*arguments, "--scheduler", cluster.scheduler_address) == run_json(
            *arguments
        )


class Decodings(Measurement):
    """A token for each time that a window's result is computed, by how often it is used."""

    def measure(self, window):
        return Counter(window.unless_repeated("token", lambda: [uuid.uuid4()]))

    def merge(self, parts):
        return sum(parts, Counter())


def test_a_worker_skips_the_repeated_blocks_of_a_mosaic_across_its_tasks(cluster, here, tune):
    sea, stored = np.ones((1024, 1024), np.uint8), {"tiled": True, "compress": "deflate"}
    for number in range(4):
        place = UTM["transform"] * Affine.translation(1024 * number, 0)
        tif(f"tiles/{number}.tif", sea, transform=place, **stored)
    reference = tif("r.tif", np.tile(sea, 4), **stored)
    tune(window_shape=(256, 256), least_task_pixels=1, fewest_tasks=16)
    with gdal_settings():
        scenes = plan_scenes(parse_request({}, reference, "tiles")).scenes
        execution = Execution(scheduler=cluster.scheduler_address)
        (tokens,), _ = run_scan(scenes, [Decodings()], execution)
    assert tokens.total() == 64
    assert len(tokens) <= 2  # once on each worker


@pytest.mark.parametrize("most_pixels", [0, 2**40])
def test_threads_count_alike_with_dask_and_without(files, right, tune, most_pixels):
    tune(most_pixels_without_dask=most_pixels)
    assert pairs(count(**files, workers=3)) == right


def test_lazy_and_persisted_dask_arrays_are_counted_on_the_cluster(cluster):
    truth, guess = TRUTH[:100, :100], GUESS[:100, :100]
    with cluster.get_client() as client:
        lazy, persisted = da.from_array(truth, 50), client.persist(da.from_array(guess, 50) + 0)
        assert pairs(count(reference=lazy, predicted=persisted)) == naive_pairs(truth, guess)


def test_a_worker_killed_in_mid_scan_leaves_the_counts_exact(cluster, files, right, tune):
    tune(window_shape=(256, 256), least_task_pixels=1, fewest_tasks=128)
    with cluster.get_client() as client:
        victim, steps = min(client.run(os.getpid).values()), Counter()

        def kill_on_the_way(done, total):
            steps[total] += 1
            if done == 3:
                os.kill(victim, signal.SIGKILL)

        counts = count_maps(
            parse_request({}, **files),
            Execution(progress=kill_on_the_way),
        )
        client.wait_for_workers(2, timeout=60)
    ((total, reported),) = steps.items()
    assert (pairs(segeval.Counts(counts)), reported) == (right, total + 1)


def test_a_worker_that_cannot_see_the_file_says_so(cluster, here):
    file = tif("only-here.tif", TRUTH[:9, :9])
    execution = Execution(scheduler=cluster.scheduler_address, progress=lambda *_: os.remove(file))
    with pytest.raises(FileError, match=r"On a worker: .*only-here\.tif.*same path"):
        count_maps(parse_request({}, file, file), execution)


def test_an_unreachable_scheduler_and_one_without_workers_give_errors(files, tune):
    distributed = pytest.importorskip("distributed")
    tune(connect_seconds=1, workerless_seconds=1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"Cannot reach a Dask scheduler at {address}" in refusal(
            "evaluate",
            files["predicted"],
            "--reference",
            files["reference"],
            "--scheduler",
            address,
        )
    empty = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with empty, pytest.raises(ClusterError, match="no worker"):
        count(**files, scheduler=empty.scheduler_address)


HUGE = (
    '<VRTDataset rasterXSize="1000000" rasterYSize="1000000">'
    '<VRTRasterBand dataType="Byte"/></VRTDataset>'
)


def test_the_plan_stays_small_for_a_trillion_pixels(here):
    (scene,) = plan_scenes(parse_request({}, text("huge.vrt", HUGE), "huge.vrt")).scenes
    tasks = plan_tasks([scene], Tuning())
    assert len(tasks) <= 4096
    assert sum(window.size for task in tasks for windows in task for window in windows) == 10**12


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_ctrl_c_stops_the_scan(here):
    ours, theirs = os.openpty()
    # A shell's background jobs ignore Ctrl-C, and the command would inherit that from the tests.
    in_foreground = (
        "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "runpy.run_module('segeval', run_name='__main__')"
    )
    arguments = [
        sys.executable,
        "-c",
        in_foreground,
        "evaluate",
        text("huge.vrt", HUGE),
        "--reference",
        "huge.vrt",
    ]
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        try:
            shown = b""
            while b"0%" not in shown:
                shown += os.read(ours, 4096)
            process.send_signal(signal.SIGINT)
            with suppress(OSError):  # a terminal that nobody reads would fill, and block the bar
                deadline = time.monotonic() + 30
                while time.monotonic() < deadline and os.read(ours, 4096):
                    pass
            assert process.wait(timeout=30) == 130
        finally:
            process.kill()
        assert (b"Counting" in shown, process.stdout.read()) == (True, b"")
    os.close(ours)


def test_a_mosaic_and_a_mask_run_on_a_cluster(cluster, here):
    truth, inside = patches(0, (40, 60)), patches(1, (40, 60), 2)
    for col in (0, 25, 50):
        tif(
            f"map/{col}.tif",
            truth[::-1, col : col + 27],
            transform=UTM["transform"] * Affine.translation(col, 0),
        )
    counts = count(
        reference=tif("r.tif", truth),
        predicted="map",
        mask=tif("m.tif", inside),
        scheduler=cluster.scheduler_address,
    )
    assert pairs(counts) == naive_pairs(truth[inside > 0], truth[::-1][inside > 0])
