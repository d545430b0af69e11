"""Where the dates of a series come from, and what they are called."""

import shutil

import deflate
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from rasterio.transform import Affine

import segeval
from tests.helpers import TILED, UTM, at, cut, has_note, png, refusal, run_json, tif
from tests.series.test_histories import check, random_stack

STACK = random_stack(0, 4, (32, 48)) + 1
YEARS = ["2001", "2002", "2003", "2004"]
EVERYWHERE = STACK[0] > 0


def read(source, dates=YEARS, **options):
    result = segeval.change(source, **options)
    assert result["date"].values.tolist() == dates
    check(result, STACK, EVERYWHERE)
    return result


def folder(pattern, values=YEARS):
    for value, own in zip(values, STACK, strict=True):
        tif(f"years/{pattern.format(value)}.tif", own)
    return "years"


@pytest.mark.parametrize(
    "pattern",
    [
        "{}",
        "brasil_coverage_{}",
        "ESA_WorldCover_10m_{}_v100_N00E006_Map",
        "nlcd_{}_land_cover_l48_20210604",
        "10T_{0}0101-{0}1231",
        "ESACCI-LC-L4-LCCS-Map-300m-P1Y-{}-v2.0.7",
        "series_1985-2023_{}",
        "MCD12Q1.A{}001.h10v04.061",
        "lc_{}_10m",
        "{}/map",
    ],
)
def test_a_folder_names_its_years(here, pattern):
    read(folder(pattern))


def test_the_year_of_a_release_is_not_the_maps(here):
    names = ["U2000_CLC1990", "U2006_CLC2000", "U2012_CLC2006", "U2018_CLC2012"]
    result = read(folder("{}_V2020_20u1", names), ["1990", "2000", "2006", "2012"])
    assert not result.attrs["notes"]


def test_months_are_named_where_years_repeat(here):
    days = ["2020_12_05", "2021_01_05", "2021_02_05", "2021_11_05"]
    read(folder("z{}", days), ["2020-12", "2021-01", "2021-02", "2021-11"])


def test_each_year_may_be_tiles(here):
    for year, own in zip(YEARS, STACK, strict=True):
        cut(f"years/{year}", own, [10 if year == "2002" else 16], [20])
        for name, cols in (("west", np.s_[:20]), ("east", np.s_[20:])):
            tif(f"flat/{name}_{year}.tif", own[:, cols], transform=at(0, cols.start or 0))
    read("years")
    read("flat", trajectory_map="t.tif")
    read(shutil.make_archive("years", "zip", "years"))


def test_each_year_may_be_images_with_no_place(here):
    for year, own in zip(YEARS, STACK, strict=True):
        png(f"years/{year}/top.png", own[:10])
        png(f"years/{year}/rest.png", own[10:])
    read("years")


def test_a_year_that_lacks_a_tile_is_told_of(here):
    for year, own in zip(YEARS, STACK, strict=True):
        cut(f"years/{year}", own, [], [20])
    (here / "years" / "2003" / "01.tif").unlink()
    assert run_json("change", "years")["series"]["left_out_pixels"] == 32 * 28
    (here / "years" / "2001" / "01.tif").unlink()
    assert has_note(
        segeval.change("years"), "Some ground of 2002, 2004 lies beyond the first map, 2001"
    )


def test_a_file_with_no_date_is_named(here):
    tif(f"{folder('lc_{}')}/mask.tif", EVERYWHERE.astype(np.uint8))
    assert "no year is in the name of mask.tif" in refusal("change", "years")
    read("years", predicted_glob="lc_*")


def test_a_missing_year_is_named(here):
    years = ["2001", "2002", "2004", "2005"]
    assert has_note(read(folder("{}", years), years), "no map for 2003")


def test_maps_out_of_order_stop(here):
    folder("{}")
    paths = [f"years/{year}.tif" for year in ("2001", "2003", "2002")]
    assert "2003 comes before 2002" in refusal("change", *paths)
    assert run_json("change", *paths, "--as-is")["series"]["dates"] == ["2001", "2003", "2002"]


def test_a_date_on_another_grid_is_read_on_the_first(here):
    folder("{}")
    finer = UTM["transform"] * Affine.scale(0.5)
    tif("years/2003.tif", STACK[2].repeat(2, 0).repeat(2, 1), transform=finer)
    tif("years/2004.tif", np.pad(STACK[3], 3, constant_values=1), transform=at(-3, -3))
    assert has_note(read("years"), "2003.tif")
    assert "2003.tif" in refusal("change", "years", "--align", "none")


def described(descriptions, stack=STACK, **profile):
    with rasterio.open(tif("stack.tif", stack, **profile), "r+") as file:
        file.descriptions = descriptions
    return "stack.tif"


def test_bands_go_by_their_descriptions(here):
    read(described([f"classification_{year}" for year in YEARS]))
    read(described(YEARS[::-1], STACK[::-1]))
    seasons = ["spring", "summer", "autumn", "winter"]
    read(described(seasons), seasons)
    read(described(["a", "a", "b", ""]), [f"band {n}" for n in (1, 2, 3, 4)])


def test_a_fourth_band_of_bytes_is_a_date_and_no_alpha(here):
    read(described(YEARS), bands="all")
    alpha = np.full((1, *STACK.shape[1:]), 255, np.uint8)
    result = segeval.change(tif("rgba.tif", np.vstack([STACK[:3], alpha])))
    assert result.sizes["date"] == 3


def test_a_picture_is_no_stack(here):
    assert "from 2 to 200 dates" in refusal("change", png("p.png", STACK[:3].transpose(1, 2, 0)))


def test_a_stack_is_inflated_once_for_all_its_dates(here, monkeypatch):
    path, inflated = (
        described(YEARS, STACK.astype("i2"), compress="deflate", interleave="pixel", **TILED),
        [],
    )
    inflate = deflate.zlib_decompress
    monkeypatch.setattr(
        deflate, "zlib_decompress", lambda *own: inflated.append(1) or inflate(*own)
    )
    read(path, bands=[1, 2, 3, 4])
    assert len(inflated) == 6


def cube(times, name="time"):
    coords = {name: times, "y": 50 - 0.1 * np.arange(32), "x": 10 + 0.1 * np.arange(48)}
    return xr.DataArray(STACK, coords, name="cover")


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_netcdf_goes_by_its_time_axis(here, engine):
    times = pd.to_datetime([f"{year}-07-01" for year in YEARS])
    cube(times).astype(np.int16).to_netcdf("time.nc", engine=engine)
    cube(times)[::-1].astype(np.int16).to_netcdf("back.nc", engine=engine)
    cube(np.arange(2001, 2005), "year").astype(np.int16).to_netcdf("year.nc", engine=engine)
    for path in ("time.nc", "back.nc", "year.nc"):
        read(path)


def test_an_array_goes_by_its_time_axis():
    array = cube(pd.to_datetime([f"{year}-01-01" for year in YEARS]))
    read(array)
    read(array.transpose("y", "x", "time"))
    read(STACK, [f"band {n}" for n in (1, 2, 3, 4)])
