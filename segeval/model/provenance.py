"""Where counts came from."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from segeval.paths import (
    is_file,
    is_remote,
    relative_to,
    shown,
    split_member,
    without_home,
    without_suffix,
)

IN_MEMORY = "<in memory>"
TABLE_OPTIONS = ("legend", "reference_recode", "predicted_recode", "strata_sizes", "pairs", "group")
# What parts a file from the rest of a name such as NETCDF:"a.nc":band or /vsizip/a.zip/map.tif.
_AROUND_A_FILE = re.compile(r'(://|^/vsi\w+/|(?<!\b[A-Za-z]):|["{}!]|(?<=\.zip)/|(?<=\.tar)/)')


@dataclass(frozen=True)
class Run:
    """One scan, in plain JSON values.

    Attributes:
        version: The version of segeval that made it.
        inputs: `reference`, and `predicted` or `scores` by name. Arrays stand as `IN_MEMORY`.
        options: The keyword arguments that differed from their defaults. `for` has each map's
            own options, and `mosaic` is true if a folder was read as one raster. `selected` is
            true if only some of its units are left. Side by side with others, `renamed` has what
            the scan called each of its maps, by the name that the map has now. `legend_bands` is
            true if an arg-max gave the legend's classes, and not positions from 0.
        directory: What relative paths were relative to.
        array_files: The files that xarray says its arrays came from. They are not saved.
    """

    version: str
    inputs: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)
    directory: str = ""
    array_files: tuple[str, ...] = ()

    @property
    def has_named_maps(self) -> bool:
        """Whether there were several maps, or one with another name than its file's."""
        maps = self.inputs.get("predicted", {})
        return len(maps) > 1 or any(
            name not in ("map", *_names_of(path)) for name, path in maps.items()
        )

    def has_map(self, map: str) -> bool:
        """Whether it counted any of this map, which it did unless runs stand side by side."""
        return map in self.options.get("renamed", [map])

    def scanned_name(self, map: str) -> str:
        return str(self.options.get("renamed", {}).get(map, map))

    def map_option(self, map: str, name: str) -> Any:
        """What an option such as `threshold` was for one map."""
        own = self.options.get("for", {}).get(self.scanned_name(map), {})
        return own.get(name, self.options.get(f"predicted_{name}"))

    def to_json(self, folder: str) -> dict[str, Any]:
        """What is saved of it in this folder, which is no URL's secrets and no home folder."""
        run = self._with_paths(lambda file: relative_to(file, folder))
        saved = {"inputs": _for_others(run.inputs), "options": _for_others(run.options)}
        return {"version": self.version, **saved, "directory": os.curdir}

    @classmethod
    def from_json(cls, saved: dict[str, Any], folder: str) -> Run:
        """The run that was saved in this folder, with its paths as they read from here."""
        run = cls(**saved)
        if run.directory != os.curdir:  # up to 0.2.0, it is the folder that the scan ran in
            return run
        found = cls._with_paths(replace(run, directory=folder), _as_typed_here)
        return replace(found, directory=os.getcwd())

    def find(self, path: str) -> str:
        """The path as it was then if it is still there, and otherwise as it reads from here."""
        return self._rewritten(path, str)

    def _with_paths(self, rewrite: Callable[[str], str]) -> Run:
        """The same run, in which the full path of each input that is found is rewritten."""

        def moved(value: Any, *, is_table: bool = False) -> Any:
            if not isinstance(value, str):
                return value
            # A table's option may also be the name of a preset, a recoding or a pattern.
            if is_table and not (is_file(self.find(value)) and re.search(r"[./\\]", value)):
                return value
            return self._rewritten(value, rewrite)

        def source(own: Any) -> Any:
            if not isinstance(own, dict):
                return moved(own)
            paths = own.keys() & {"data", "recode"}
            return own | {key: moved(own[key], is_table=key == "recode") for key in paths}

        inputs = {
            role: {name: moved(path) for name, path in own.items()}
            if isinstance(own, dict)
            else moved(own)
            for role, own in self.inputs.items()
        }
        options = dict(self.options)
        for name, value in self.options.items():
            if name in TABLE_OPTIONS:
                options[name] = moved(value, is_table=True)
            elif name in ("zones", "mask"):
                options[name] = source(value)
            elif name == "for":
                options[name] = {map: source(own) for map, own in value.items()}
        return replace(self, inputs=inputs, options=options)

    def _rewritten(self, name: str, rewrite: Callable[[str], str]) -> str:
        """The name, with the full path of the file or folder in it rewritten, if that is there."""
        for path in (name, split_member(name)[0]):
            if path and os.path.exists(then := self._full_path(path)):
                return rewrite(then) + name.removeprefix(path)
        parts = [] if is_remote(name) else _AROUND_A_FILE.split(name)
        for position in range(0, len(parts), 2):
            if os.path.isfile(then := self._full_path(parts[position])):
                return "".join([*parts[:position], rewrite(then), *parts[position + 1 :]])
        return name

    def _full_path(self, path: str) -> str:
        return os.path.join(self.directory, os.path.expanduser(path))


def input_paths(runs: Iterable[Run]) -> Iterator[str]:
    """The sources that these scans read."""
    for run in runs:
        tables = _texts_in([run.options.get(name) for name in (*TABLE_OPTIONS, "for")])
        yield from (*run.array_files, *filter(is_file, map(run.find, tables)))
        for text in _texts_in([run.inputs, run.options.get("zones"), run.options.get("mask")]):
            yield run.find(text)
            # The file in a name such as NETCDF:a.nc:band, from any working directory.
            yield from filter(os.path.isfile, map(run.find, _AROUND_A_FILE.split(text)))


def _as_typed_here(path: str) -> str:
    """A path is relative if it lies in the working folder, and otherwise absolute."""
    way = relative_to(path, os.getcwd())
    return os.path.abspath(path) if way.startswith(("..", "~")) else way


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif isinstance(value, str) and value:
        yield value


def _names_of(path: str) -> tuple[str, str]:
    file = PurePath(os.path.abspath(shown(path)))
    return file.name, without_suffix(file.name)


def _for_others(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _for_others(item) for key, item in value.items()}
    return without_home(shown(value)) if isinstance(value, str) else value


def has_unread_labels(runs: Iterable[Run]) -> bool:
    """Whether some of a reference lay beyond the maps' files, and no mask says that it may."""
    return any(run.options.get("uncovered") and "mask" not in run.options for run in runs)
