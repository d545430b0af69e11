"""Count a mosaic of WorldCover-sized tiles on worker processes, and measure what would scale."""

import pickle
import shutil
import tempfile
import time
import warnings
from pathlib import Path

import click
import dask
import numpy as np
import rasterio
from distributed import Client, get_task_stream
from rasterio.transform import Affine
from rasterio.windows import Window

import segeval
from benchmarks import landscapes, report, scenes
from benchmarks.markdown import table_head, table_row
from benchmarks.setting import Setting, Skipped
from segeval.model.counts import data_of

_LOCAL = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}
_KEEP_FREED_MEMORY = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
_SIDES = ("reference", "predicted")
_DENSE_SIDE = 8192  # the dense land that is repeated to fill a tile


def copies(setting, pair, side, *, paired):
    """Folders of `side` × `side` copies of a pair, each moved to its place around the equator.

    Unless they are `paired`, no name matches, and each folder is read as one raster.
    """

    def build(folder):
        for role, path in zip(_SIDES, pair, strict=True):
            (folder / role).mkdir()
            for number, (row, col) in enumerate(np.ndindex(side, side)):
                name = number if paired or role == "reference" else side**2 + 7 * number
                copy = shutil.copyfile(path, folder / role / f"{name}.tif")
                with rasterio.open(copy, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
                    moved = col * raster.width, (row - side // 2) * raster.height
                    raster.transform *= Affine.translation(*moved)

    name = f"{pair[0].parent.name}-{pair[0].stem}-copies-{side}-{'paired' if paired else 'mosaic'}"
    folder = setting.cached(name, build)
    return [folder / role for role in _SIDES]


def dense_tile(setting, like):
    """A tile that is stored as this one is, and is all dense land."""

    def build(folder):
        with rasterio.open(like) as raster:
            profile = raster.profile
        step = _DENSE_SIDE - 192  # off the blocks' lattice, so that no block repeats
        for role, pixels in zip(_SIDES, landscapes.dense(setting).mirrored(step), strict=True):
            with rasterio.open(folder / f"{role}.tif", "w", **profile) as raster:
                cols = np.arange(raster.width) % step
                for top in range(0, raster.height, 1024):
                    rows = np.arange(top, min(top + 1024, raster.height)) % step
                    window = Window(0, top, raster.width, len(rows))
                    raster.write(pixels[rows][:, cols], 1, window=window)

    folder = setting.cached(f"dense-tile-like-{like.parent.name}", build)
    return [folder / f"{role}.tif" for role in _SIDES]


def measure(client, folders, one_tile, tiles, tile):
    """A row of the table. It fails unless the matrix is that of one tile, so many times."""
    scheduler, client_cpu = time.process_time(), time.thread_time()
    start = time.perf_counter()
    with get_task_stream(client) as stream:
        counts = segeval.count(reference=folders[0], predicted=folders[1], tile=tile)
        seconds = time.perf_counter() - start
    # The scheduler shares this process with the caller, whose own thread plans and merges.
    client_cpu = time.thread_time() - client_cpu
    scheduler = time.process_time() - scheduler - client_cpu
    if not counts.matrix().equals(tiles * one_tile.matrix()):
        raise click.ClickException("The cluster's matrix is not that of its tiles.")
    steps = [step for task in stream.data for step in task["startstops"]]
    busy = sum(step["stop"] - step["start"] for step in steps if step["action"] == "compute")
    with tempfile.TemporaryDirectory() as folder:
        segeval.save(counts, saved := Path(folder, "run.nc"))
        on_disk = saved.stat().st_size
    table, tasks = data_of(counts).table, len(stream.data)
    return (
        f"{tiles:,}",
        f"{seconds:.1f} s",
        f"{busy / tiles:.2f} s",
        f"{tasks:,}",
        f"{scheduler / tasks * 1e3:.1f} ms",
        f"{client_cpu / tiles * 1e3:.0f} ms",
        f"{len(table):,}",
        f"{len(pickle.dumps(table)) / 1e6:.1f} MB",
        f"{on_disk / 1e6:.1f} MB",
    )


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option(
    "--data",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    envvar="SEGEVAL_DATA",
    required=True,
)
@click.option(
    "--scenes",
    "folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=Path(tempfile.gettempdir(), "segeval-scenes"),
    help="Where generated scenes are kept.",
)
@click.option("--side", type=click.IntRange(2, 50), default=10, help="Tiles down and across.")
@click.option("--tile", type=click.IntRange(1), default=4000, help="The side of a unit in pixels.")
@click.option("--quick", is_flag=True, help="Small tiles, which prove the case but not speed.")
def main(data, folder, side, tile, quick):
    warnings.simplefilter("ignore", segeval.SegevalWarning)
    setting = Setting(folder, data, None, "", quick)
    try:
        coast = scenes.worldcover(setting)
    except Skipped as lack:
        raise click.ClickException(f"This benchmark cannot run: {lack}.") from None
    land = dense_tile(setting, coast[0])
    cases = {
        "Sea and islands, paired by name": (coast, side, True),
        "Sea and islands, as one mosaic": (coast, side, False),
        "Dense land, paired by name": (land, side, True),
    }
    click.echo(report.preamble(setting.threads, {}))
    heads = "Time", "Worker's time a tile", "Tasks", "Scheduler's CPU a task", "Caller's CPU a tile"
    click.echo(table_head("Work", "Tiles", *heads, "Rows", "In memory", "Saved"))
    dask.config.set(_KEEP_FREED_MEMORY)
    for title, (pair, across, paired) in cases.items():
        folders = copies(setting, pair, across, paired=paired)
        one_tile = segeval.count(reference=pair[0], predicted=pair[1])
        with Client(n_workers=setting.threads, threads_per_worker=1, **_LOCAL) as client:
            segeval.count(reference=pair[0], predicted=pair[1])  # the workers import segeval
            click.echo(table_row(title, *measure(client, folders, one_tile, across**2, tile)))


if __name__ == "__main__":
    main()
