"""The imagery under a report's worst units."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
import rasterio.warp
from PIL import Image
from rasterio.transform import Affine

from tests.helpers import UTM, patches, png, refusal, run, tif

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (64, 96))
WRONG = TRUTH.copy()
WRONG[32:, 64:] = 3 - WRONG[32:, 64:]  # the last of six tiles
SCENE = "p.tif", "--reference", "r.tif", "--tile", 32, "--metric", "accuracy", "--output", "r.html"
FOLDERS = "p", "--reference", "r", "--metric", "accuracy", "--output", "r.html"


def imagery(scale=1):
    """Blue, but for the last tile, which is red above and green below."""
    pixels = np.zeros((3, 64, 96), np.uint8)
    pixels[2], pixels[2, 32:, 64:] = 255, 0
    pixels[0, 32:48, 64:] = pixels[1, 48:, 64:] = 255
    return pixels.repeat(scale, 1).repeat(scale, 2)


def photos():
    found = re.findall(r"url\(data:image/jpeg;base64,([^)]*)", Path("r.html").read_text("utf-8"))
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in found]


def reprojected():
    pixels, transform = rasterio.warp.reproject(
        imagery(2),
        src_transform=UTM["transform"] * Affine.scale(0.5),
        src_crs=UTM["crs"],
        dst_crs="EPSG:3857",
    )
    return tif("web.tif", pixels, crs="EPSG:3857", transform=transform)


def in_tiles():
    tif("ortho/west.tif", imagery()[:, :, :80])
    tif(
        "ortho/east.tif",
        imagery()[:, :, 80:],
        transform=UTM["transform"] * Affine.translation(80, 0),
    )
    return "ortho"


SOURCES = {
    "larger picture": lambda: png("photo.jpg", imagery(3).transpose(1, 2, 0)),
    "16 bits": lambda: tif("deep.tif", imagery().astype(np.uint16) * 12 + 300),
    "palette": lambda: png(
        "indexed.png", imagery().argmax(axis=0), palette=(np.eye(3, dtype=int) * 255).tolist()
    ),
    "another CRS": reprojected,
    "tiles": in_tiles,
}


@pytest.mark.usefixtures("blank_charts")
@pytest.mark.parametrize("kind", SOURCES)
def test_the_photo_of_the_worst_tile_is_of_its_own_ground(kind):
    tif("r.tif", TRUTH), tif("p.tif", WRONG)
    run("report", *SCENE, "--photos", SOURCES[kind]())
    worst = photos()[0]
    np.testing.assert_allclose(worst[100, [100, 400]], [(255, 0, 0)] * 2, atol=12)
    np.testing.assert_allclose(worst[400, [100, 400]], [(0, 255, 0)] * 2, atol=12)


def folders():
    for number in range(3):
        png(f"r/im{number}_gtFine.png", TRUTH)
        png(f"p/im{number}.png", WRONG if number == 1 else TRUTH)


def test_photos_pair_by_name_and_a_missing_one_is_named():
    folders()
    for number in (0, 1):
        png(f"photos/im{number}_leftImg8bit.jpg", np.full((64, 96), 50 + 100 * number))
    run("report", *FOLDERS, "--photos", "photos")
    assert [round(photo.mean()) for photo in photos()] == [150, 50]
    assert "im2_gtFine: accuracy 1.000. It has no photo" in Path("r.html").read_text("utf-8")


def test_photos_that_cannot_be_used_are_refused():
    folders()
    png("others/cat.jpg", TRUTH), png("turned/im1.jpg", TRUTH.T), png("turned/im0.jpg", TRUTH.T)
    assert "No photo in others" in refusal("report", *FOLDERS, "--photos", "others")
    assert "not the shape of its reference" in refusal("report", *FOLDERS, "--photos", "turned")
    assert "no such file" in refusal("report", *FOLDERS, "--photos", "nowhere", "--save", "run.nc")
    assert "need --report" in run("evaluate", *FOLDERS[:3], "--photos", "others", code=2).stderr
    assert not {Path("r.html"), Path("run.nc")} & set(Path().iterdir())
