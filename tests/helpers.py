"""Writing test files, running the command, and naive versions to check against."""

import csv
import io
import json
import shutil
import subprocess
import sys
import warnings
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from click.testing import CliRunner
from PIL import Image
from rasterio.transform import Affine

import segeval
from segeval.cli.group import main

ROOT = Path(__file__).parent.parent
SCENE, MASKS = ROOT / "fixtures" / "scene", ROOT / "fixtures" / "masks"
SERIES = ROOT / "fixtures" / "series"
UTM = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 5_000_000)}
TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16}


def published(*kinds):
    cases = json.loads((ROOT / "tests" / "known" / "published.json").read_text())["cases"]
    return [case for case in cases if case["kind"] in kinds]


def tif(path, array, dtype=None, *, mask=None, colours=None, **profile):
    """A GeoTIFF, in UTM unless told otherwise. Lists become bytes."""
    array = np.asarray(array, dtype or getattr(array, "dtype", np.uint8))
    bands = array.reshape(-1, *array.shape[-2:])
    count, height, width = bands.shape
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    size = {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with rasterio.open(path, "w", **{"driver": "GTiff", **size, **UTM, **profile}) as file:
            file.write(bands)
            if mask is not None:
                file.write_mask(np.asarray(mask, bool))
            if colours:
                file.write_colormap(1, colours)
    return str(path)


def at(row, col):
    """The transform of a raster that starts at this pixel of the usual grid."""
    return UTM["transform"] * Affine.translation(col, row)


def cut(folder, labels, rows, cols, overlap=0, **profile):
    """Tiles between these rows and columns. Each reaches `overlap` pixels into the next."""
    shutil.rmtree(folder, ignore_errors=True)
    edges = (
        pairwise([0, *cuts, side])
        for cuts, side in zip((rows, cols), labels.shape[-2:], strict=True)
    )
    for number, ((top, bottom), (left, right)) in enumerate(product(*edges)):
        part = labels[..., top : bottom + overlap, left : right + overlap]
        tif(f"{folder}/{number:02}.tif", part, transform=at(top, left), **profile)
    return folder


def png(path, array, dtype=np.uint8, *, palette=None, **options):
    """An image as Pillow saves it, with any channels last."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(np.asarray(array, dtype))
    if palette:
        image.putpalette([channel for colour in palette for channel in colour])
    image.save(path, **options)
    return str(path)


def text(path, content, encoding="utf-8"):
    Path(path).write_bytes(content.encode(encoding))
    return str(path)


def patches(seed, shape, classes=4, side=5):
    """Square patches of random classes."""
    coarse = np.random.default_rng(seed).integers(classes, size=[-(-n // side) for n in shape])
    return np.kron(coarse, np.ones((side, side), int))[: shape[0], : shape[1]].astype(np.uint8)


def spoiled(labels, seed, rate=0.2, classes=None):
    """The labels with a share of them drawn afresh."""
    random = np.random.default_rng(seed)
    noise = random.integers(classes or labels.max() + 1, size=labels.shape)
    return np.where(random.random(labels.shape) < rate, noise, labels).astype(labels.dtype)


def pairs(counts):
    """The nonzero cells as {(reference, predicted): pixels}. Unclassified is None."""
    cells = np.column_stack([counts.matrix().values, counts.unclassified().values])
    codes = [*counts.classes, None]
    return {(codes[r], codes[p]): int(cells[r, p]) for r, p in np.argwhere(cells)}


def naive_pairs(reference, predicted):
    return dict(
        Counter(zip(np.ravel(reference).tolist(), np.ravel(predicted).tolist(), strict=True))
    )


def left_out(counts):
    """The reasons that took any pixel, once the account is seen to add up."""
    total, scored, *_ = counts.pixels.values()
    reasons = {reason: n for reason, n in list(counts.pixels.items())[2:] if n}
    assert scored + sum(reasons.values()) == total
    return reasons


def has_note(result, *words):
    notes = result.attrs["notes"] if hasattr(result, "attrs") else result.notes
    return any(all(word in note for word in words) for note in notes)


def nearly(value):
    """What equals this value, but for the last digits of any floats in it."""
    if isinstance(value, dict):
        return {key: nearly(own) for key, own in value.items()}
    if isinstance(value, list):
        return [nearly(own) for own in value]
    return pytest.approx(value, rel=1e-7, abs=1e-9) if isinstance(value, float) else value


def run(*arguments, code=0):
    """Run the command in this process. Any traceback fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def strict_json(content):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    return json.loads(content, parse_constant=refuse)


def run_json(*arguments):
    return strict_json(run(*arguments, "--format", "json").stdout)


def run_csv(*arguments):
    return list(csv.DictReader(io.StringIO(run(*arguments, "--format", "csv").stdout)))


def refusal(*arguments):
    """The message of a command that must exit 1 with no result."""
    result = run(*arguments, code=1)
    assert result.stdout == ""
    return result.stderr


def command(*arguments, **options):
    """The command from a cold start. `forks.forked_command` is quicker, where it will do."""
    return subprocess.run(
        [sys.executable, "-m", "segeval", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=90,
        **options,
    )


def python(code, *arguments, **options):
    """What a program prints in a process of its own."""
    line = [sys.executable, "-W", "ignore", "-c", code, *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, timeout=90, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def vector(path, shapes, crs="EPSG:4326", **fields):
    """A vector file, in the format that its suffix says."""
    import pyogrio.raw
    import shapely

    columns = [np.ma.asarray(column) for column in fields.values()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pyogrio.raw.write(
            str(path),
            shapely.to_wkb(np.array(shapes, object)),
            [column.data for column in columns],
            list(fields),
            field_mask=[np.ma.getmaskarray(column) for column in columns],
            crs=crs,
            geometry_type="Unknown",
            driver="LIBKML" if str(path).endswith(".kml") else None,
        )
    return str(path)


def vrt(path, source):
    rasterio.shutil.copy(source, path, driver="VRT")
    return str(path)


def workbook(path, **sheets):
    """An .xlsx file. Each sheet is rows, or CSV text whose numbers become numbers."""
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(
                csv.reader(rows.splitlines()) if isinstance(rows, str) else rows
            ):
                sheet.write_row(number, 0, row)
    return str(path)


def tables_around_netcdf(dataset, folder):
    """The text of each of its tables, before it is saved and after it is read back."""
    import xarray as xr

    dataset.to_netcdf(folder / "saved.nc", engine="h5netcdf")
    segeval.tables(dataset, folder / "before")
    segeval.tables(xr.load_dataset(folder / "saved.nc", engine="h5netcdf"), folder / "after")
    return [
        {file.name: file.read_text() for file in (folder / own).iterdir()}
        for own in ("before", "after")
    ]
