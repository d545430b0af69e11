"""Rasters that lie over the scene in a GIS: metrics by tile, the error map and the change map."""

from __future__ import annotations

import colorsys
import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.transform import Affine

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats.gdal.access import as_gdal_window
from segeval.geo.grid import IDENTITY, Grid, Window
from segeval.model.data import CountData
from segeval.model.legend import hex_colour, transition_names
from segeval.model.markers import NO_CLASS
from segeval.model.table import sum_by
from segeval.output.files import prove_whole
from segeval.output.writers.csv import as_text
from segeval.text import printable

BLOCK = 256
_MOST_COVERS = 255  # their transitions then fit 16 bits

_NOT_SCORED, _RIGHT, _WRONG = "#ffffff", "#dedede", "#d55e00"
# Okabe and Ito's colours, for the commonest confusions.
_FIRST_WRONG = [_WRONG, "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#000000"]


def _profile(grid: Grid, **more: Any) -> dict[str, Any]:
    layout = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "bigtiff": "if_safer"}
    place = {"transform": Affine(*grid.transform), "crs": grid.crs} if grid.transform else {}
    size = {"height": grid.shape[0], "width": grid.shape[1]}
    return {"driver": "GTiff", "compress": "deflate", **size, **layout, **place, **more}


def write_tile_map(path: Path, grid: Grid, side: int, bands: Mapping[str, Column]) -> None:
    """One pixel for each tile, and a named band for each metric."""
    a, b, c, d, e, f = grid.transform or IDENTITY
    stack = np.array(list(bands.values()), np.float32)
    tiles = Grid(stack.shape[1:], (a * side, b * side, c, d * side, e * side, f), grid.crs)
    profile = _profile(tiles, count=len(stack), dtype="float32", nodata=np.nan, interleave="band")
    with rasterio.open(path, "w", **profile) as target:
        target.descriptions = tuple(map(printable, bands))
        target.write(stack)


class Palette(NamedTuple):
    """The name and the colour of each code of a class map, from 0 up."""

    names: Sequence[str]
    colours: Sequence[str]
    nodata: int = 0


def change_palette(covers: Sequence[str], pixels: Column) -> Palette:
    """What is unchanged is grey, and the commonest changes have the clearest colours."""
    if len(covers) > _MOST_COVERS:
        raise InputError(
            f"A change map takes up to {_MOST_COVERS} classes, and there are {len(covers):,}."
        )
    is_stable = np.eye(len(covers), dtype=bool).ravel()
    ranks = np.argsort(np.argsort(-pixels.ravel() * ~is_stable, kind="stable"))
    greys = iter(np.linspace(235, 195, len(covers)))
    colours = [
        hex_colour([next(greys)] * 3) if stable else _wrong_colour(rank)
        for stable, rank in zip(is_stable, ranks.tolist(), strict=True)
    ]
    return Palette(transition_names(covers), colours, 255 if pixels.size <= 255 else 65_535)


@dataclass(frozen=True)
class ErrorLegend:
    """A code for each pair of classes that occurs, or for right and wrong. 0 is not scored.

    Attributes:
        codes: By reference class, then by predicted class with unclassified last.
    """

    codes: Column
    names: list[str]
    colours: list[str]

    @classmethod
    def of(cls, data: CountData, *, palette_size: int) -> ErrorLegend:
        """One coding for all the maps, so that their error maps can be set side by side."""
        cells = np.sum([data.matrix(map) for map in range(len(data.maps))], axis=0)
        reference, predicted = np.nonzero(cells)
        if len(reference) >= palette_size:
            codes = 2 - np.eye(*cells.shape, dtype=np.uint8)
            names = ["not scored", "right", "wrong"]
            return cls(codes, names, [_NOT_SCORED, _RIGHT, _WRONG])
        order = np.lexsort((-cells[reference, predicted], reference != predicted))
        reference, predicted = reference[order], predicted[order]
        codes = np.zeros(cells.shape, np.min_scalar_type(len(order)))
        codes[reference, predicted] = np.arange(1, len(order) + 1)
        labels, right = [*data.names, NO_CLASS], int((reference == predicted).sum())
        names = [
            f"{labels[r]}: right" if r == p else f"{labels[r]} predicted as {labels[p]}"
            for r, p in zip(reference, predicted, strict=True)
        ]
        greys = (hex_colour([grey] * 3) for grey in np.linspace(235, 195, right))
        colours = [_NOT_SCORED, *greys, *(_wrong_colour(n) for n in range(len(order) - right))]
        return cls(codes, ["not scored", *names], colours)

    @property
    def palette(self) -> Palette:
        return Palette(self.names, self.colours)

    def pixels(self, cells: Column) -> Column:
        """How many pixels each code must have in the map with this matrix."""
        return sum_by(self.codes.ravel(), cells.ravel(), len(self.names))

    def write_csv(self, path: Path) -> None:
        with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
            rows = zip(range(len(self.names)), map(as_text, self.names), self.colours, strict=True)
            csv.writer(file, lineterminator="\n").writerows([("code", "name", "colour"), *rows])


def _wrong_colour(rank: int) -> str:
    if rank < len(_FIRST_WRONG):
        return _FIRST_WRONG[rank]
    shade = colorsys.hsv_to_rgb(rank * 0.618034 % 1, 0.85, 0.95 - 0.2 * (rank % 3))
    return hex_colour(255 * channel for channel in shade)


@contextmanager
def open_class_map(
    path: Path, grid: Grid, palette: Palette
) -> Iterator[Callable[[Window, Column], None]]:
    """Yield a function that writes a window's codes. A PNG is made from a GeoTIFF at the end."""
    is_png = path.suffix == ".png"
    tiff = path.with_suffix(".tif") if is_png else path
    dtype = np.min_scalar_type(max(len(palette.names) - 1, palette.nodata))
    profile = _profile(grid, count=1, dtype=dtype, nodata=palette.nodata, zlevel=3)
    with rasterio.open(tiff, "w", **profile) as target:
        colours = (tuple(bytes.fromhex(colour[1:])) for colour in palette.colours)
        target.write_colormap(1, dict(enumerate(colours)))
        yield lambda window, codes: target.write(codes, 1, window=as_gdal_window(window))
    if is_png:
        prove_whole(tiff)
        rasterio.shutil.copy(tiff, path, driver="PNG")
        tiff.unlink()
        return
    # A GeoTIFF has no place for class names, so GDAL and QGIS read them from beside it.
    root = ElementTree.Element("PAMDataset")
    categories = ElementTree.SubElement(
        ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames"
    )
    for name in palette.names:
        ElementTree.SubElement(categories, "Category").text = printable(name)
    ElementTree.ElementTree(root).write(f"{path}.aux.xml", encoding="utf-8")


@contextmanager
def open_trajectory_map(
    path: Path, grid: Grid, nodata: int, dates: Mapping[int, str]
) -> Iterator[Callable[[Window, Column], None]]:
    """Yield a function that writes a window's bands. `dates` go by their values there."""
    profile = _profile(grid, count=3, dtype="uint16", nodata=nodata, zlevel=3, interleave="band")
    with rasterio.open(path, "w", **profile) as target:
        target.descriptions = "changes", "first change", "last change"
        target.update_tags(**{f"DATE_{value}": printable(name) for value, name in dates.items()})
        yield lambda window, bands: target.write(bands, window=as_gdal_window(window))


def cut_error_map(path: Path, grid: Grid, palette: Palette, windows: Mapping[str, Window]) -> None:
    """Replace an error map by a PNG beside it for each of these named windows."""
    prove_whole(path)
    with rasterio.open(path) as whole:
        for name, window in windows.items():
            part = path.parent / f"{name}.png"
            part.parent.mkdir(parents=True, exist_ok=True)
            with open_class_map(part, grid.crop(window), palette) as write:
                for row in range(0, window.height, BLOCK):
                    strip = Window(row, 0, BLOCK, window.width).within(window.shape)
                    source = as_gdal_window(strip.moved(window.row, window.col))
                    write(strip, whole.read(1, window=source))
    rasterio.shutil.delete(path)
