"""The files and options of an estimate or a change analysis, as an auditor would want them."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from segeval.inputs.names import name_maps
from segeval.inputs.spec import Source, as_source, own_options, recorded_path
from segeval.model.provenance import IN_MEMORY
from segeval.options import declared
from segeval.options.reading import Running
from segeval.paths import is_file, is_path, shown, split_member, without_home
from segeval.text import distinct

_MOST_BYTES_HASHED = 2**28
_UNRECORDED = (*declared(Running), "change_map")


class RunRecord(NamedTuple):
    """What `record_run` wrote, and the version of segeval that wrote it."""

    maps: Mapping[str, str]
    options: Mapping[str, Any]
    files: Sequence[Mapping[str, Any]]
    version: str


def record_run(predicted: Any, given: Mapping[str, Any], sources: Iterable[str]) -> str:
    """JSON of `maps`, `options` with each map's own under `for`, and `files` with checksums."""
    options = {k: _as_typed(v) for k, v in given.items() if k not in _UNRECORDED}
    maps = {} if predicted is None else name_maps(predicted)
    own = {name: own_options(as_source(map)) for name, map in maps.items()}
    if any(own.values()):
        options["for"] = {name: {k: _as_typed(v) for k, v in own[name].items()} for name in own}
    files = distinct(os.path.abspath(split_member(path)[0]) for path in sources if is_file(path))
    return json.dumps(
        {
            "maps": {
                name: without_home(shown(recorded_path(as_source(map))))
                for name, map in maps.items()
            },
            "options": options,
            "files": list(map(_describe, files)),
        }
    )


def _as_typed(value: Any) -> Any:
    """A value as its flag would take it, if one would."""
    if isinstance(value, Source):
        return IN_MEMORY if own_options(value) else _as_typed(value.data)
    if is_path(value):
        return without_home(shown(value))
    if isinstance(value, Mapping) and all(isinstance(v, int | float) for v in value.values()):
        return ",".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, list | tuple | set | range) and all(
        isinstance(v, int | float | str) for v in value
    ):
        return ",".join(map(str, value))
    return value if isinstance(value, int | float) else IN_MEMORY


def _describe(path: str) -> dict[str, Any]:
    size, digest = os.path.getsize(path), None
    if size <= _MOST_BYTES_HASHED:
        with open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"name": os.path.basename(path), "bytes": size, "sha256": digest}
