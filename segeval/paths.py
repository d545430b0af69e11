"""Paths and URLs: what kind each is, and how it is shown to people."""

import os
import re
from pathlib import Path
from typing import TypeGuard
from urllib.parse import unquote

StrPath = str | os.PathLike[str]

_REMOTE = re.compile(r"\b(?:https?|ftps?|s3|gs|az|oss)://|/vsi(?:curl|s3|gs|az|adls|oss|swift)")
_USER = re.compile(r"(?:(?<=://)|(?<=\w\w:/))[^/?\s]*@")  # pathlib leaves one slash of two
# A query ends before any punctuation that closes the sentence, or the quotes, around it.
_QUERY = re.compile(r"""(://[^?\s]*|\S(?=\?[^\s=]*=))\?\S*?(?=[.,:;)\]'"]*(?:\s|$))""")
_MEMBER = re.compile(r"(.*\.(?:gpkg|km[lz]|xls[xm]?|npz|zip)):(.+)", re.IGNORECASE)
_PASSWORD = re.compile(r"(?<=\bpassword=)(?:'[^']*'|\S+)")


def is_path(source: object) -> TypeGuard[StrPath]:
    return isinstance(source, str | os.PathLike)


def is_remote(path: str) -> bool:
    return ("://" in path or "/vsi" in path) and bool(_REMOTE.search(path))  # searching is slow


def without_query(path: str) -> str:
    return path.partition("?")[0] if is_remote(path) else path


def shown(path: StrPath) -> str:
    """A source as people may see it: a URL loses its user, its password and its query."""
    text = os.fspath(path)
    if inner := re.match(r"/vsicurl\?(?:.*&)?url=([^&]*)", text):
        text = unquote(inner[1])
    return without_secrets(re.sub(r"(?<=://)[^/]*@", "", without_query(text)))


def without_secrets(text: str) -> str:
    """Text, such as a library's message, without the secrets of any URL that it quotes."""
    return _PASSWORD.sub("…", _QUERY.sub(r"\1", _USER.sub("", text)))


def split_member(source: StrPath) -> tuple[str, str | None]:
    """The file and its layer, sheet or array, in a name such as `zones.gpkg:districts`."""
    found = ":" in (name := os.fspath(source)) and _MEMBER.fullmatch(name)
    return (found[1], found[2]) if found and not os.path.exists(name) else (name, None)


def is_file(source: StrPath) -> bool:
    """Whether this names a local file, or a member of one."""
    return os.path.isfile(split_member(source)[0])


def may_exist(source: str) -> bool:
    """False only for a local file that is not there. No server is asked."""
    return is_remote(source) or os.path.exists(split_member(source)[0])


def bare_name(source: str) -> str:
    """In lower case and with no member or query, so that it ends in the file's suffix."""
    return without_query(split_member(source)[0]).lower()


def absolute(name: str) -> str:
    """A path that holds on workers too, which may have another working directory."""
    return os.path.abspath(name) if os.path.exists(name) else name


def without_home(text: str) -> str:
    """Text with `~` for the user's home folder, whose name is not for others to read."""
    for home in _home_folders():
        text = re.sub(rf"(?<![\w.~-]){re.escape(home)}(?![\w.-])", "~", text)
    return text


def relative_to(path: str, folder: str) -> str:
    """The shortest way from a folder to a file. One that enters the home folder starts at `~`."""
    file, start = Path(path).absolute(), Path(folder).resolve()
    ways = []
    for form in (Path(os.path.abspath(file)), file.parent.resolve() / file.name):
        if any(form.is_relative_to(h) and not start.is_relative_to(h) for h in _home_folders()):
            ways.append(without_home(str(form)))
        else:  # Windows has no way from one drive to another
            ways.append(os.path.relpath(form, start) if form.anchor == start.anchor else str(form))
    right = [way for way in ways if (start / os.path.expanduser(way)).resolve() == file.resolve()]
    return min(right, key=lambda way: (way[0] == "~", way.count(".."))).replace(os.sep, "/")


def _home_folders() -> list[str]:
    """The home folder, as it is named and as it is after links. The root is nobody's."""
    home = os.path.expanduser("~")
    forms = {home, os.path.realpath(home)} if os.path.isabs(home) else set()
    return sorted((form for form in forms if os.path.basename(form)), key=len, reverse=True)


def without_suffix(file: str) -> str:
    """The name or path without its suffix, which for some volumes is a double one."""
    if file[-9:].lower().endswith((".nii.gz", ".seg.nrrd")):
        file = file[: file.rfind(".")]
    return os.path.splitext(file)[0]
