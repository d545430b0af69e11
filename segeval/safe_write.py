"""Writing a file or a folder whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from segeval.errors import FileError, SegevalError
from segeval.paths import StrPath

_scratch_folders: set[Path] = set()


def check_writable(path: StrPath, *, folder: bool = False) -> None:
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileError(f"Cannot write {path}: its folder does not exist. Create the folder first.")
    if folder and target.exists() and (target.is_file() or any(target.iterdir())):
        raise FileError(
            f"Cannot write {path}: it must be a new or empty folder. Choose another name, or empty "
            "the folder."
        )
    if not folder and target.exists() and not target.is_file():
        raise FileError(
            f"Cannot write {path}: it is a folder or a device, and not a regular file. Choose "
            "another name."
        )


@contextmanager
def atomic_write(path: StrPath, outdated: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a path to write to. On success, that and any file beside it are moved into place.

    The `outdated` files, which describe an older file of this name, are then removed.
    """
    target = Path(path).resolve()
    try:
        with _scratch_folder(target.parent) as scratch:
            yield scratch / target.name
            drafts = sorted(scratch.iterdir(), reverse=True)  # side-cars first
            for draft in filter(Path.is_file, drafts):
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())  # some file systems report a full disk only now
            for draft in drafts:
                _keep_permissions(target.with_name(draft.name), draft)
            for draft in drafts:
                draft.replace(target.with_name(draft.name))
            for old in set(outdated) - {target.with_name(draft.name) for draft in drafts}:
                old.unlink(missing_ok=True)
    except SegevalError:
        raise
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from error


def _keep_permissions(old: Path, draft: Path) -> None:
    """Give a draft the owner, the group and the permissions of any file that it replaces."""
    if not old.exists():
        return
    if sys.platform != "win32":
        status = old.stat()
        with suppress(OSError):  # only a member may choose a group, and only root an owner
            os.chown(draft, -1, status.st_gid)
            os.chown(draft, status.st_uid, -1)
    with suppress(OSError):  # some file systems have no permissions
        shutil.copystat(old, draft)  # unlike copymode, it takes access control lists along
        os.utime(draft)


def remove_drafts() -> None:
    """Remove whatever is being written, for a process that ends without unwinding."""
    for folder in list(_scratch_folders):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is removed afterwards."""
    folder = parent / f".segeval-{os.urandom(6).hex()}"
    # On Windows, what is made in a private folder stays private when it is moved out.
    folder.mkdir(0o777 if sys.platform == "win32" else 0o700)
    try:
        _scratch_folders.add(folder)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _scratch_folders.discard(folder)
