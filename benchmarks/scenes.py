"""The raster and polygon files of each scene, written once and then cached."""

import json
from itertools import pairwise, product
from xml.sax.saxutils import escape

import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.windows import Window

from benchmarks.landscapes import DENSE_WINDOW, WORLDCOVER

_TILED = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"}
LAYOUTS = {
    "tiled": _TILED,
    "strips": {"compress": "lzw"},
    "float32": _TILED | {"dtype": "float32", "nodata": np.nan},
}
_EPSG = 32632
_TRANSFORM = from_origin(400_000, 200_000, 10, 10)
_PAIR = ("reference.tif", "predicted.tif")


def raster_pair(setting, landscape, side, layout="tiled"):
    def build(folder):
        for name, pixels in zip(_PAIR, landscape.mirrored(side), strict=True):
            write_raster(folder / name, pixels, **LAYOUTS[layout])

    folder = setting.cached(f"{landscape.name.replace(' ', '-')}-{side}-{layout}", build)
    return [folder / name for name in _PAIR]


def shifted_map(setting, path, pixels):
    """One more map of a scene."""

    def build(folder):
        with rasterio.open(path) as raster:
            write_raster(folder / path.name, np.roll(raster.read(1), pixels, axis=1), **_TILED)

    return setting.cached(f"{path.parent.name}-shifted-{pixels}", build) / path.name


def real_raster(setting, name, quick_window):
    """A published file as it is, or in a quick run one window of it."""
    path = setting.real(name)
    if not setting.quick:
        return path

    def build(folder):
        with rasterio.open(path) as raster:
            place = {"crs": raster.crs, "transform": raster.window_transform(quick_window)}
            pixels = raster.read(1, window=quick_window)
            write_raster(folder / path.name, pixels, nodata=raster.nodata, **place, **_TILED)

    return setting.cached(f"{path.parent.name}-{path.stem}-window", build) / path.name


def worldcover(setting):
    return [real_raster(setting, name, DENSE_WINDOW) for name in WORLDCOVER]


def mosaic(path, folder, rows, cols):
    """A VRT of copies of a byte raster, side by side."""
    with rasterio.open(path) as raster:
        size = f'xSize="{raster.width}" ySize="{raster.height}"'
        sources = "".join(
            f"<SimpleSource><SourceFilename>{escape(str(path))}</SourceFilename>"
            f'<SourceBand>1</SourceBand><SrcRect xOff="0" yOff="0" {size}/>'
            f'<DstRect xOff="{col * raster.width}" yOff="{row * raster.height}" {size}/>'
            "</SimpleSource>"
            for row, col in np.ndindex(rows, cols)
        )
        vrt = folder / f"{path.stem}-{rows}x{cols}.vrt"
        vrt.write_text(
            f'<VRTDataset rasterXSize="{cols * raster.width}" rasterYSize="{rows * raster.height}">'
            f"<SRS>{escape(raster.crs.to_wkt())}</SRS>"
            f"<GeoTransform>{', '.join(map(str, raster.transform.to_gdal()))}</GeoTransform>"
            f'<VRTRasterBand dataType="Byte" band="1"><NoDataValue>{raster.nodata}</NoDataValue>'
            f"{sources}</VRTRasterBand></VRTDataset>"
        )
    return vrt


def tiles(setting, path, rows, cols):
    """A folder of a raster's tiles, so many down and across."""

    def build(folder):
        with rasterio.open(path) as raster:
            down, across = (
                pairwise(np.linspace(0, side, number + 1, dtype=int).tolist())
                for side, number in zip(raster.shape, (rows, cols), strict=True)
            )
            for number, spans in enumerate(product(down, across)):
                window = Window.from_slices(*spans)
                place = {"crs": raster.crs, "transform": raster.window_transform(window)}
                pixels = raster.read(1, window=window)
                write_raster(
                    folder / f"{number}.tif", pixels, nodata=raster.nodata, **place, **_TILED
                )

    return setting.cached(f"{path.parent.name}-{path.stem}-{rows}x{cols}", build)


def zone_polygons(setting, side, across, down, pieces=1):
    """A lattice of crooked quadrilaterals over a generated scene. Each side is in `pieces`."""

    def build(folder):
        lattice = np.indices((across + 1, down + 1), float)
        lattice += np.random.default_rng(0).uniform(-0.25, 0.25, lattice.shape)
        corners = np.stack(_TRANSFORM * tuple(lattice * side / [[[across]], [[down]]]), axis=-1)
        features = []
        for i, j in np.ndindex(across, down):
            ring = corners[[i, i + 1, i + 1, i, i], [j, j, j + 1, j + 1, j]]
            ring = _winding(ring, pieces) if pieces > 1 else ring
            geometry = {"type": "Polygon", "coordinates": [ring.tolist()]}
            properties = {"name": f"zone {i} {j}"}
            features.append({"type": "Feature", "properties": properties, "geometry": geometry})
        crs = {"type": "name", "properties": {"name": f"EPSG:{_EPSG}"}}
        collection = {"type": "FeatureCollection", "crs": crs, "features": features}
        (folder / "zones.geojson").write_text(json.dumps(collection))

    return setting.cached(f"zones-{side}-{across}x{down}-{pieces}", build) / "zones.geojson"


def _winding(ring, pieces):
    """Each point moves by its place alone, so neighbours keep their common border."""
    along = np.linspace(0, len(ring) - 1, (len(ring) - 1) * pieces + 1)
    points = np.column_stack([np.interp(along, np.arange(len(ring)), own) for own in ring.T])
    return (points + 30 * np.sin(points[:, ::-1] / 80)).round(2)


def write_raster(path, pixels, driver="GTiff", **options):
    height, width = pixels.shape
    profile = {"dtype": pixels.dtype, "nodata": 0, "crs": f"EPSG:{_EPSG}", "transform": _TRANSFORM}
    with rasterio.open(path, "w", driver, width, height, 1, **profile | options) as raster:
        raster.write(pixels.astype(raster.dtypes[0], copy=False), 1)
