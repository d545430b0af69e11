"""Damaged, replaced and repeated bytes: a count is right, or it is an error."""

import gzip
import os
import zlib
from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil
import xarray as xr

from segeval import FileError, SegevalError, count
from segeval.api.count import count_maps
from segeval.formats.gdal.tiff import read_directories
from segeval.inputs.keywords import parse_request
from segeval.scan.execution import Execution
from tests.forks import Clock, forked_command
from tests.helpers import (
    TILED,
    naive_pairs,
    pairs,
    patches,
    png,
    python,
    spoiled,
    tif,
    vrt,
)
from tests.server import serving

pytestmark = pytest.mark.usefixtures("here")
TRUTH = patches(0, (96, 128))
GUESS = spoiled(TRUTH, 1)
DEFLATE = {"compress": "deflate"}


def test_a_wide_tiff_of_one_strip_is_read_in_every_row():
    ones = np.ones((2100, 33_000), np.uint8)
    reference = tif("r.tif", ones, blockysize=2100, **DEFLATE)
    ones[200:] = 2
    counts = count(reference=reference, predicted=tif("p.tif", ones, blockysize=2100, **DEFLATE))
    assert pairs(counts) == {(1, 1): 200 * 33_000, (1, 2): 1900 * 33_000}


def stored_bytes(path):
    """Where the compressed pixels and masks of a TIFF lie."""
    with open(path, "rb") as file:
        full = [each for each in read_directories(file) if not each.is_overview]
    blocks = [b for each in full for b in zip(each.offsets.flat, each.sizes.flat, strict=True)]
    return np.concatenate([np.arange(int(start), int(start + size)) for start, size in blocks])


LAYOUTS = {
    "strips": DEFLATE,
    "one strip": {**DEFLATE, "blockysize": 96},
    "tiles": DEFLATE | TILED,
    "predictor": {**DEFLATE, **TILED, "predictor": 2, "dtype": np.int16, "endianness": "big"},
    "floats": {**DEFLATE, "predictor": 3, "dtype": np.float32},
    "two bits": {**DEFLATE, "nbits": 2},
    "mask": {**DEFLATE, **TILED, "mask": TRUTH > 0},
    "cog": {**DEFLATE, "driver": "COG", "blocksize": 64},
    "bigtiff": {**DEFLATE, "bigtiff": "yes"},
}


@pytest.mark.parametrize("behind_a_vrt", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_flipped_bit_in_a_deflate_block_changes_a_count(layout, behind_a_vrt):
    path = Path(tif("p.tif", GUESS, **LAYOUTS[layout]))
    inputs = {
        "reference": tif("r.tif", TRUTH),
        "predicted": vrt("p.vrt", path) if behind_a_vrt else path,
        "missing": "drop",
    }
    kept = LAYOUTS[layout].get("mask", np.ones_like(TRUTH, bool))
    sound, random, errors = path.read_bytes(), np.random.default_rng(0), 0
    assert pairs(count(**inputs)) == naive_pairs(TRUTH[kept], GUESS[kept])
    for place in random.choice(stored_bytes(path), 40):
        damaged = bytearray(sound)
        damaged[place] ^= 1 << random.integers(8)
        path.write_bytes(damaged)
        try:
            assert pairs(count(**inputs)) == naive_pairs(TRUTH[kept], GUESS[kept])
        except FileError:
            errors += 1
    assert errors > 30


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("p.nc", {"driver": "netCDF", "format": "NC"}),
        ("p.nc", {"driver": "netCDF", "format": "NC4"}),
        ("p.bil", {"driver": "ENVI"}),
        ("p.bil", {"driver": "EHdr"}),
        ("p.pix", {"driver": "PCIDSK"}),
        ("p.img", {"driver": "HFA"}),
        ("p.png", {"driver": "PNG"}),
        ("p.tif", {"driver": "GTiff"}),
        ("p.tif", {"driver": "COG"}),
    ],
)
def test_a_file_that_is_cut_in_half_is_an_error(name, options):
    rasterio.shutil.copy(tif("whole.tif", GUESS), name, **options)
    inputs = {"reference": tif("r.tif", TRUTH), "predicted": name}
    assert pairs(count(**inputs)) == naive_pairs(TRUTH, GUESS)
    os.truncate(name, os.path.getsize(name) // 2)
    with pytest.raises(FileError, match=name):
        count(**inputs)


def test_a_classic_netcdf_of_records_that_lacks_its_end_is_an_error():
    array = xr.DataArray(GUESS.astype(np.int16), dims=("y", "x"), name="map")
    array.to_netcdf("p.nc", engine="scipy", unlimited_dims="y")
    assert pairs(count(reference=TRUTH, predicted="p.nc")) == naive_pairs(TRUTH, GUESS)
    os.truncate("p.nc", os.path.getsize("p.nc") - 8)
    with pytest.raises(FileError, match="truncated"):
        count(reference=TRUTH, predicted="p.nc")


@pytest.mark.parametrize("lost", [1, 100, 400, 700])
def test_a_tiff_that_is_cut_through_its_mask_is_an_error(lost):
    path = tif("p.tif", GUESS, mask=TRUTH > 0, **DEFLATE)
    os.truncate(path, os.path.getsize(path) - lost)
    with pytest.raises(FileError, match=r"p\.tif"):
        count(reference=tif("r.tif", TRUTH), predicted=path)


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize("source", ["p.tif", "p.vrt"])
@pytest.mark.parametrize(
    "change", [lambda: os.replace("new.tif", "p.tif"), lambda: os.truncate("p.tif", 1000)]
)
def test_an_input_that_changes_during_the_scan_is_an_error(change, source):
    vrt("p.vrt", tif("p.tif", GUESS, **TILED, **DEFLATE))
    tif("new.tif", TRUTH, **TILED, **DEFLATE)
    request = parse_request({}, tif("r.tif", TRUTH, **TILED), source)
    execution = Execution(progress=lambda done, _: done == 1 and change(), inline=True)
    with pytest.raises(SegevalError, match="changed while it was being read"):
        count_maps(request, execution)


TWICE = """
import sys, urllib.request, segeval
for _ in range(2):
    print(segeval.metrics(segeval.count(reference="r.tif", predicted=sys.argv[1])).accuracy.item())
    urllib.request.urlopen(sys.argv[1] + "?replace")
"""


def test_a_map_that_is_replaced_on_its_server_is_read_afresh():
    new = Path(tif("r.tif", TRUTH)).read_bytes()

    def replace(_, request):
        if request.path.endswith("?replace"):
            request.server.body = new

    with serving(tif("p.tif", GUESS), replace) as (url, _):
        assert list(map(float, python(TWICE, url).split())) == [(TRUTH == GUESS).mean(), 1]


def test_a_flipped_bit_in_a_remote_cog_is_an_error():
    path = Path(tif("p.tif", GUESS, **LAYOUTS["cog"]))
    with serving(path) as (url, server):
        damaged = bytearray(server.body)
        damaged[stored_bytes(path)[-2]] ^= 1
        server.body = bytes(damaged)
        result = forked_command("evaluate", url, "--reference", tif("r.tif", TRUTH))
    assert result.returncode == 1
    assert "damaged" in result.stderr


NODATA = (
    b'<PAMDataset><PAMRasterBand band="1"><NoDataValue>3</NoDataValue></PAMRasterBand></PAMDataset>'
)


@pytest.mark.parametrize("suffix", [".aux.xml", ".msk"])
def test_a_side_car_that_the_server_fails_to_give_is_an_error(suffix):
    def busy(_, request):
        return 503 if request.path.endswith(suffix) else None

    with serving(tif("p.tif", GUESS), busy) as (url, _):
        result = forked_command("evaluate", url, "--reference", tif("r.tif", TRUTH), clock=Clock())
    assert result.returncode == 1
    assert suffix in result.stderr


def test_a_side_car_behind_a_query_is_not_passed_over():
    with serving(tif("p.tif", GUESS)) as (url, server):
        server.side_car = NODATA
        result = forked_command("evaluate", f"{url}?v=1", "--reference", tif("r.tif", TRUTH))
    assert result.returncode == 1
    assert ".aux.xml" in result.stderr


@pytest.mark.parametrize("suffix", [".tfw", ".tifw", ".wld"])
def test_a_remote_world_file_places_the_map(suffix):
    with serving(tif("p.tif", TRUTH[:, 32:], crs=None, transform=None)) as (
        url,
        server,
    ):
        server.side_car, server.side_car_suffix = b"10\n0\n0\n-10\n500325\n4999995\n", suffix
        result = forked_command("evaluate", url, "--reference", tif("r.tif", TRUTH))
    assert f"{96 * 96:,} scored pixels" in result.stdout
    assert "1.0000" in result.stdout


@pytest.mark.parametrize(
    ("driver", "name", "pixels"), [("EHdr", "p.bil", "p.bil"), ("RRASTER", "p.grd", "p.gri")]
)
def test_a_small_raw_raster_that_is_cut_short_is_an_error(driver, name, pixels):
    truth, guess = TRUTH[:64, :64], GUESS[:64, :64]
    rasterio.shutil.copy(tif("whole.tif", guess), name, driver=driver)
    assert pairs(count(reference=truth, predicted=name)) == naive_pairs(truth, guess)
    os.truncate(pixels, guess.size * 2 // 3)
    with pytest.raises(FileError, match="truncated"):
        count(reference=truth, predicted=name)


@pytest.mark.parametrize("cut_before_packing", [False, True])
def test_a_gzipped_envi_file_that_is_cut_short_is_an_error(cut_before_packing):
    packed = gzip.compress(GUESS.tobytes())
    cut = gzip.compress(GUESS[:-1].tobytes()) if cut_before_packing else packed[:-200]
    for name, data in ("whole", packed), ("cut", cut):
        rasterio.shutil.copy(tif("p.tif", GUESS), f"{name}.dat", driver="ENVI")
        os.remove(f"{name}.dat.aux.xml")
        Path(f"{name}.dat").write_bytes(data)
        with open(f"{name}.hdr", "a") as header:
            header.write("file compression = 1\n")
    assert pairs(count(reference=TRUTH, predicted="whole.dat")) == naive_pairs(TRUTH, GUESS)
    with pytest.raises(FileError, match=r"cut\.dat: it is truncated"):
        count(reference=TRUTH, predicted="cut.dat")


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("from_the_bottom", [False, True])
def test_a_vrt_of_bare_pixels_is_read_unless_they_are_cut_short(from_the_bottom, nested):
    os.mkdir("maps")
    stored = (GUESS[::-1] if from_the_bottom else GUESS).astype("<i2")
    Path("maps/p.bin").write_bytes(b"head" + stored.tobytes())
    start, step = (4 + 95 * 256, -256) if from_the_bottom else (4, 256)
    Path("maps/p.vrt").write_text(
        '<VRTDataset rasterXSize="128" rasterYSize="96">'
        '<VRTRasterBand dataType="Int16" band="1" subClass="VRTRawRasterBand">'
        '<SourceFilename relativeToVRT="1">p.bin</SourceFilename><ByteOrder>LSB</ByteOrder>'
        f"<ImageOffset>{start}</ImageOffset><LineOffset>{step}</LineOffset>"
        "</VRTRasterBand></VRTDataset>"
    )
    Path("outer.vrt").write_text(
        '<VRTDataset rasterXSize="128" rasterYSize="96"><VRTRasterBand dataType="Int16" band="1">'
        '<SimpleSource><SourceFilename relativeToVRT="1">maps/p.vrt</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    inputs = {"reference": TRUTH, "predicted": "outer.vrt" if nested else "maps/p.vrt"}
    assert pairs(count(**inputs)) == naive_pairs(TRUTH, GUESS)
    os.truncate("maps/p.bin", 3 + stored.nbytes)
    with pytest.raises(FileError, match=r"p\.bin, which is truncated"):
        count(**inputs)


def test_a_png_whose_deflate_checksum_fails_is_called_damaged():
    data = bytearray(Path(png("p.png", GUESS)).read_bytes())
    start, end = data.rindex(b"IDAT"), data.rindex(b"IEND") - 8
    data[end - 1] ^= 1
    data[end : end + 4] = zlib.crc32(data[start:end]).to_bytes(4)
    Path("p.png").write_bytes(data)
    with pytest.raises(FileError, match="damaged, as its pixels do not unpack correctly"):
        count(reference=TRUTH, predicted="p.png")
