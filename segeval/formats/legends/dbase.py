"""The dBASE table of a `.vat.dbf`."""

import io
import re
from pathlib import Path

from segeval.errors import ignoring
from segeval.formats.encodings import decode
from segeval.formats.tables.sheets import plain
from segeval.notes import Note

# The code pages that the header's language byte may name.
_CODE_PAGES = {0x01: "437", 0x02: "850", 0x13: "932", 0x4D: "936", 0x4E: "949", 0x4F: "950"}
_CODE_PAGES |= {0x64: "852", 0x65: "866", 0xC8: "1250", 0xC9: "1251", 0xCA: "1254", 0xCB: "1253"}


def read_dbf(path: Path, notes: list[Note]) -> list[dict[str, str]]:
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
