"""The one way that a file is written: never over an input, and only once it is proved whole."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from segeval.errors import InputError
from segeval.formats import raster_suffixes
from segeval.formats.gdal.access import gdal_settings
from segeval.formats.gdal.retries import GDAL_ERRORS, root_cause
from segeval.formats.gdal.tiff import is_tiff, read_directories
from segeval.formats.gdal.tiff_blocks import TiffBlocks
from segeval.formats.gdal.verifying import check_png
from segeval.geo.grid import Window
from segeval.inputs.overwriting import check_not_read
from segeval.paths import StrPath
from segeval.safe_write import atomic_write, check_writable


class FileKind(NamedTuple):
    """What an output is, the suffixes that say so, and advice for one who gave another."""

    description: str
    suffixes: tuple[str, ...]
    advice: str = ""


_TIFF, _TEXT = (".tif", ".tiff"), (".json", ".csv", ".md", ".tex")
FILE_KINDS = {
    "save": FileKind("A saved run is NetCDF", (".nc",)),
    "report": FileKind("A report is HTML", (".html", ".htm")),
    "tile_map": FileKind("A tile map is a GeoTIFF", _TIFF, " Vector layers are for --layer."),
    "error_map": FileKind("The error map of one scene is a GeoTIFF", _TIFF),
    "error_folder": FileKind("The error maps of many images are a folder", ()),
    "change_map": FileKind("A change map is a GeoTIFF", _TIFF),
    "trajectory_map": FileKind("A trajectory map is a GeoTIFF", _TIFF),
    "points": FileKind(
        "Points are a vector file or a table", (".gpkg", ".csv", ".geojson", ".kml")
    ),
    "layer": FileKind("A layer is in a GeoPackage", (".gpkg",)),
    "workbook": FileKind("Tables are a workbook", (".xlsx",), " A new folder gets CSV files."),
    "text": FileKind("A result as text is JSON, CSV, Markdown or LaTeX", _TEXT),
    "table_folder": FileKind("CSV tables are a folder", ()),
    "plot": FileKind("A plot is saved as PNG, SVG or PDF", (".png", ".svg", ".pdf")),
}
# A name that ends in one of these promises that format.
_FORMAT_SUFFIXES = (
    ".html .htm .csv .json .xlsx .md .tex .docx .svg .pdf .zip .npy .gpkg .shp .geojson .kml"
)
# GDAL and GIS programs would apply these to a new raster of the same name.
_SIDE_CARS = (".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".vat.dbf", ".vat.cpg")


def check_output(path: StrPath, kind: str, sources: Iterable[str]) -> list[Path]:
    """Raise if this output cannot be written there. Return the side-cars that it would outdate."""
    description, suffixes, advice = FILE_KINDS[kind]
    target, suffix = Path(path).resolve(), Path(path).suffix.lower()
    side_cars = [Path(f"{target}{ending}") for ending in _SIDE_CARS] if suffixes == _TIFF else []
    with gdal_settings():
        check_not_read(path, [target, *side_cars], sources, readable=suffix not in (".html", ".nc"))
    check_writable(path, folder=not suffixes)
    promises = kind not in ("save", "report", "tile_map") or suffix in (
        *_FORMAT_SUFFIXES.split(),
        *raster_suffixes(),
    )
    if kind == "error_folder" and suffix in _TIFF:
        raise InputError(
            f"Each image gets an error map of its own, so name a folder, such as "
            f"{Path(path).stem}/, in place of {path}."
        )
    if suffixes and promises and suffix not in suffixes:
        raise InputError(f"{description}, so end {path} in {' or '.join(suffixes)}.{advice}")
    return side_cars


@contextmanager
def write_output(path: StrPath, kind: str, sources: Iterable[str]) -> Iterator[Path]:
    """Yield a draft to write. It replaces `path` only if it is whole."""
    with atomic_write(path, check_output(path, kind, sources)) as draft:
        try:
            yield draft
        except GDAL_ERRORS as error:
            raise OSError(f"GDAL says: {root_cause(error)}") from None
        for file in draft.rglob("*.png") if draft.is_dir() else [draft]:
            prove_whole(file)


def prove_whole(path: Path) -> None:
    """Read a TIFF or a PNG back, since GDAL does not raise if a write fails as the file closes."""
    try:
        with path.open("rb") as file:
            if is_tiff(file):
                (directory,) = read_directories(file)
                if not directory.sizes.all():
                    raise OSError
                TiffBlocks(file, directory).verify(Window(0, 0, *directory.shape))
            elif path.suffix.lower() == ".png":
                check_png(path.name, str(path))
            elif len(file.read(1)) == 0:
                raise OSError
    except (OSError, ValueError):
        raise OSError("only a part of it was written, so the disk may be full") from None
