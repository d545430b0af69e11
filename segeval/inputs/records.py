"""What is recorded of a run, and the way back from that to the request that made it."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from segeval.errors import InputError
from segeval.formats.legends.load import preset_names, recoding_names
from segeval.inputs.keywords import parse_request
from segeval.inputs.layers import LEGEND_BANDS
from segeval.inputs.names import described, name_maps, recorded_group
from segeval.inputs.plan import ScanPlan, plan_scenes
from segeval.inputs.spec import Source, as_source, own_options, recorded_path
from segeval.model.data import CountData
from segeval.model.legend import legend_from_json
from segeval.model.provenance import IN_MEMORY, TABLE_OPTIONS, Run
from segeval.model.regrouping import with_legend
from segeval.options import declared
from segeval.options.reading import Grouping, Running
from segeval.paths import StrPath, is_file, is_path, shown, split_member, without_home
from segeval.text import distinct

_MOST_BYTES_HASHED = 2**28
_UNRECORDED = (*declared(Running), "change_map", "trajectory_map")
_NOT_ONE_SCAN = (
    "The pixels can be read again only for counts from one whole scan of files, and these were "
    "added up, selected or counted from arrays. Score the files again in one run."
)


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


def run_of(data: CountData, map: int) -> tuple[Run, int]:
    """The scan that counted this map, and the map's position in it."""
    runs = data.runs_of(data.maps[map])
    if len(runs) != 1 or "selected" in runs[0].options:
        raise InputError(_NOT_ONE_SCAN)
    return runs[0], list(runs[0].inputs["predicted"]).index(runs[0].scanned_name(data.maps[map]))


def reopen(data: CountData, run: Run) -> ScanPlan:
    """The plan of one of these counts' scans. Call within `gdal_settings()`."""
    reference, maps = run.inputs["reference"], run.inputs["predicted"]
    mask = run.options.get("mask")
    mask = {"data": mask} if isinstance(mask, str) else mask
    if IN_MEMORY in (reference, *maps.values(), mask and mask["data"]):
        raise InputError(_NOT_ONE_SCAN)
    if data.grains[0] != 1:
        raise InputError(
            "The pixels can be read again only for counts that include grain 1. Score the files "
            "again with 1 among the --grains."
        )
    options = {"align": "nearest"} | run.options | {"zones": None, "zone_field": None}
    options["mask"] = mask and Source(**mask | {"data": run.find(mask["data"])})
    options |= {name: _find_table(options[name], run) for name in TABLE_OPTIONS if name in options}
    is_listed, found = "pairs" in options, {}
    for name, path in maps.items():
        own = Source(
            name if is_listed else run.find(path), **run.options.get("for", {}).get(name, {})
        )
        found[name] = replace(own, recode=_find_table(own.recode, run))
    sources = (None, list(found.values())) if is_listed else (run.find(reference), found)
    request = parse_request(options, *sources)
    rules = replace(
        request.rules,
        joins_tiles="mosaic" in options,
        joins_planes=not any("/" in (own.name or "") for own in data.layout.images)
        or data.layout.has_volumes
        or "class_files" in options,
        bands_follow_legend=LEGEND_BANDS in options,
        misses_outside=not data.pixels["outside"],
    )
    plan = plan_scenes(replace(request, rules=rules))

    images = data.layout.images
    if len(plan.scenes) < len(images) and len(images) % len(plan.scenes) == 0:
        raise InputError(_NOT_ONE_SCAN)  # the same scan was added to itself
    if plan.shapes != [image.grid.shape for image in images]:
        raise plan.scenes[0].changed_error()
    return plan


def _find_table(value: Any, run: Run) -> Any:
    if isinstance(value, dict):
        return legend_from_json(value)
    is_file_name = value and value.lower() not in (*preset_names(), *recoding_names(), "none")
    return run.find(value) if is_file_name else value


def with_options(data: CountData, keywords: Mapping[str, Any]) -> CountData:
    """Apply a legend, ignored codes or excluded classes to counts that are already made."""
    request = parse_request(keywords, None, None, lambda: data.legend.names)
    preset, legend = request.rules.preset, request.recorded.get("legend")
    if preset.predicted_recode and any(run.options.get("legend") != legend for run in data.runs):
        raise InputError(
            f"--legend {legend} recodes the prediction, which needs the rasters. Score the rasters "
            "again with that legend."
        )
    data = replace(data, notes=(*data.notes, *request.notes))
    return with_legend(data, request.rules.legend, request.recorded) if request.recorded else data


def with_groups(data: CountData, group: Grouping | StrPath) -> CountData:
    """Apply `--group` to counts that are already made."""
    notes = list(data.notes)
    layout = described(data.layout, None, group, notes)
    return replace(data, layout=layout, notes=tuple(notes)).with_options(
        group=recorded_group(group)
    )
