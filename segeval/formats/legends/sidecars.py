"""Class names and colours from the tables that GIS programs keep beside a raster, or in it."""

import io
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from segeval.errors import InputError, ignoring
from segeval.formats.tables.sheets import decode, plain
from segeval.model.legend import Legend, hex_colour
from segeval.notes import Note

Entry = tuple[int, str, str | None]  # code, name, colour

_NAME_FIELDS = ("classname", "class", "name", "label", "category", "landcover", "cover", "desc")
_NO_CODES = ("count", "histogram", "red", "green", "blue", "oid", "fid", "objectid")

# The code pages that the header's language byte may name.
_CODE_PAGES = {0x01: "437", 0x02: "850", 0x13: "932", 0x4D: "936", 0x4E: "949", 0x4F: "950"}
_CODE_PAGES |= {0x64: "852", 0x65: "866", 0xC8: "1250", 0xC9: "1251", 0xCA: "1254", 0xCB: "1253"}


def is_sidecar(path: Path) -> bool:
    return path.suffix.lower() in (".xml", ".qml", ".dbf")


def sidecars_of(raster: Path) -> list[Path]:
    """The side-cars that exist, the one that has the last word last."""
    endings = (".vat.dbf", ".aux.xml", ".qml")
    candidates = [
        raster.with_name(base + ending) for ending in endings for base in (raster.stem, raster.name)
    ]
    return [path for path in candidates if path.is_file()]


def read_sidecar(path: Path, notes: list[Note], band: int = 1) -> Legend:
    """The classes in a GDAL `.aux.xml`, an Esri `.vat.dbf` or a QGIS `.qml`, joined by value."""
    with _reading_names(str(path)):
        if path.suffix.lower() == ".dbf":
            return _legend(_from_attributes(_read_dbf(path, notes)))
        root = _parse_xml(path.read_bytes(), str(path), notes)
        return _legend(_from_qml(root) if path.suffix.lower() == ".qml" else _from_gdal(root, band))


def read_vrt_classes(vrt: bytes, name: str, notes: list[Note], band: int) -> Legend:
    """The classes in GDAL's description of a dataset, which has them as an `.aux.xml` does."""
    with _reading_names(name):
        return _legend(_from_gdal(_parse_xml(vrt, name, notes), band))


def flag_names(attributes: Mapping[str, Any]) -> dict[int, str]:
    """The classes of a variable that follows the CF conventions."""
    codes = re.findall(
        r"-?\d+(?:\.\d*)?", str(np.ravel(attributes.get("flag_values", "")).tolist())
    )
    names = str(attributes.get("flag_meanings", "")).split()
    if len(codes) != len(names) or "flag_masks" in attributes:
        return {}
    return {
        int(float(code)): name.replace("_", " ") for code, name in zip(codes, names, strict=True)
    }


@contextmanager
def _reading_names(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, ArithmeticError, SyntaxError, struct.error) as error:
        raise InputError(
            f"Cannot read class names from {name}: it is damaged ({error}). Export it again, or "
            "give the names in a table with --legend."
        ) from None


def _legend(found: Iterable[Entry]) -> Legend:
    entries = list(found)
    return Legend(
        {code: name.strip() for code, name, _ in entries if name.strip()},
        {code: colour for code, _, colour in entries if colour},
    )


def _parse_xml(data: bytes, name: str, notes: list[Note]) -> ElementTree.Element:
    """GDAL writes names as the bytes that it found, so they may not be the UTF-8 of XML."""
    return ElementTree.fromstring(str(decode(data, name, notes) or ""))


def _from_gdal(root: ElementTree.Element, band: int) -> Iterator[Entry]:
    for element in root.findall(f"*[@band='{band}']"):
        tags = {tag.get("key", ""): tag.text for tag in element.findall("Metadata/MDI")}
        yield from ((code, name, None) for code, name in flag_names(tags).items())
        for code, category in enumerate(element.findall("CategoryNames/Category")):
            yield code, category.text or "", None
        for table in element.findall("GDALRasterAttributeTable"):
            roles = {"2": "name", "3": "value", "5": "value", "6": "red", "7": "green", "8": "blue"}
            fields = [
                roles.get(field.findtext("Usage", "")) or field.findtext("Name", "")
                for field in table.findall("FieldDefn")
            ]
            # Without a value column, GDAL's rows are evenly spaced values.
            first, step = float(table.get("Row0Min", 0)), float(table.get("BinSize", 1))
            fields = _with_code_field(list(map(plain, fields)), table)
            rows = [
                {"value": str(round(first + step * int(row.get("index", position))))}
                | {field: cell.text or "" for field, cell in zip(fields, row, strict=True)}
                for position, row in enumerate(table.findall("Row"))
            ]
            yield from _from_attributes(rows)


def _with_code_field(fields: list[str], table: ElementTree.Element) -> list[str]:
    """Take a first column of numbers as the codes, if nothing else gives them. terra does so."""
    first = table.find("FieldDefn")
    if "value" in fields or "Row0Min" in table.attrib or first is None or fields[0] in _NO_CODES:
        return fields
    is_number = first.findtext("Usage", "0") == "0" and first.findtext("Type") in ("0", "1")
    return ["value", *fields[1:]] if is_number else fields


def _from_qml(tree: ElementTree.Element) -> Iterator[Entry]:
    entries = tree.findall(".//colorPalette/paletteEntry")
    for entry in entries or tree.findall(".//colorrampshader/item"):
        value, colour = float(entry.get("value", "")), entry.get("color", "")
        if value.is_integer():
            channels = bytes.fromhex(colour.removeprefix("#"))
            yield int(value), entry.get("label", ""), hex_colour(channels) if channels else None


def _from_attributes(rows: list[dict[str, str]]) -> Iterator[Entry]:
    if not rows:
        return
    worded = [field for field in rows[0] if any(_is_words(row[field]) for row in rows)]
    likely = [field for hint in _NAME_FIELDS for field in worded if hint in field]
    name_field = next(iter(likely + worded), "")
    channels = ("red", "green", "blue")
    colours = [[float(row.get(channel) or -1) for channel in channels] for row in rows]
    scale = 255 if max(map(max, colours)) <= 1 else 1
    for row, colour in zip(rows, colours, strict=True):
        valid = all(0 <= channel * scale <= 255 for channel in colour)
        shade = hex_colour(channel * scale for channel in colour) if valid else None
        yield int(float(row["value"])), row.get(name_field, ""), shade


def _is_words(cell: str) -> bool:
    try:
        float(cell or 0)
    except ValueError:
        return True
    return False


def _read_dbf(path: Path, notes: list[Note]) -> list[dict[str, str]]:
    """Each record, by the plain names of its fields. Damage raises ValueError or the like."""
    # Unlike pyogrio, pyshp is small enough to be always installed.
    from shapefile import DbfReader, ShapefileException

    data = path.read_bytes()
    if not (encoding := _stated_encoding(path, language=data[29])):
        header_size = int.from_bytes(data[8:10], "little")
        text = decode(data[header_size:].replace(b"\0", b""), str(path), notes)
        encoding = text.encoding if text else "utf_8"
    try:
        with ignoring(Warning):
            table = DbfReader(io.BytesIO(data), encoding=encoding, encodingErrors="replace")
            records = [record.as_dict() for record in table.records()]
    except ShapefileException as error:
        raise ValueError(error) from None
    return [
        {
            plain(field): " ".join(str(cell).split()) if isinstance(cell, str | int | float) else ""
            for field, cell in record.items()
        }
        for record in records
    ]


def _stated_encoding(path: Path, language: int) -> str | None:
    """The encoding that the `.cpg` beside it names, as in 'UTF-8' or 'ANSI 1251', or its header."""
    files = [file for ending in (".cpg", ".CPG") if (file := path.with_suffix(ending)).is_file()]
    stated = files[0].read_text("utf-8-sig").strip() if files else _CODE_PAGES.get(language, "")
    stated = re.sub(r"^8859-?", "iso8859-", stated)
    return re.sub(r"(?i)^(ANSI |OEM )?(?=\d+$)", "cp", stated) or None
