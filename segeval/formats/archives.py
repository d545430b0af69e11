"""Zip archives, and the workbooks and NumPy files that are made of them."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PureWindowsPath

from segeval.errors import InputError, SegevalError
from segeval.formats.gdal.access import cannot_read, open_bytes, reading
from segeval.formats.gdal.library import vsi_name
from segeval.paths import absolute, shown

MEGABYTE = 10**6
MOST_IN_ALL, MOST_IN_A_MEMBER = 4000 * MEGABYTE, 1000 * MEGABYTE
HIDDEN = (".", "__MACOSX", "@eaDir")  # how the names that file managers add begin


@contextmanager
def open_archive(path: str, most: int = MOST_IN_ALL) -> Iterator[zipfile.ZipFile]:
    """Open an archive, provided that it unpacks to no more than `most` bytes."""
    with reading(path), open_bytes(vsi_name(path)) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_members(archive, shown(path), most)
                yield archive
        except SegevalError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise cannot_read(shown(path), f"it is damaged ({error})") from None


def _check_members(archive: zipfile.ZipFile, name: str, most: int) -> None:
    members = archive.infolist()
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{name} is locked with a password. Unpack it first.")
    for member in members:
        path = PureWindowsPath(member.filename)  # which takes either slash
        if path.anchor or ".." in path.parts:
            raise InputError(
                f"{name} holds '{member.filename}', a path that leads outside the archive. Make "
                "the archive again from within its folder."
            )
    limits = [(name, sum(member.file_size for member in members), most)]
    limits += [(f"{m.filename} in {name}", m.file_size, MOST_IN_A_MEMBER) for m in members]
    for what, size, limit in limits:
        if size > limit:
            raise InputError(
                f"{what} would unpack to {-(-size // MEGABYTE):,} MB, and the limit is "
                f"{limit // MEGABYTE:,} MB. Unpack it first, or save only what is needed."
            )


def list_members(path: str) -> list[str]:
    """The files in an archive that are not hidden, by their paths in it."""
    with open_archive(path) as archive:
        names = [name.replace("\\", "/").removeprefix("./") for name in archive.namelist()]
    files = [name for name in names if name and not name.endswith("/")]
    return [name for name in files if not any(part.startswith(HIDDEN) for part in name.split("/"))]


def member_path(archive: str, member: str) -> str:
    """What GDAL calls a file in an archive."""
    return f"/vsizip/{vsi_name(absolute(archive))}/{member}"
