"""Saved runs: NetCDF that plain xarray opens. `docs/saved-format.md` describes the layout."""

import hashlib
import io
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import segeval
from segeval.arrays import Column
from segeval.errors import FileError, InputError, SegevalError
from segeval.geo.grid import Grid, Window
from segeval.model.counts import Counts
from segeval.model.data import FURTHER_KEYS, KEYS, CountData, Part
from segeval.model.layout import UNIT_KEYS, Image, Layout, positions_in_overlaps
from segeval.model.legend import legend_from_json, legend_to_json
from segeval.model.provenance import Run
from segeval.model.scores import ScoreCounts, ScoreData
from segeval.model.spatial import Spatial
from segeval.model.table import Table
from segeval.notes import Note, as_texts
from segeval.options.measures import SPATIAL_OPTIONS
from segeval.paths import StrPath
from segeval.text import as_flag, listing

Data = TypeVar("Data", CountData, ScoreData)

FORMAT_VERSION = 4

_SINCE_VERSION_2 = {
    "mask",
    "for",
    "mosaic",
    "resize",
    "channel_axis",
    "pairs",
    "group",
    "selected",
    "renamed",
}
_SINCE_VERSION_3 = {"erode", "tolerance", "boundary", "objects"}
_SINCE_VERSION_4 = {
    "spacing",
    "union",
    "distances",
    "multilabel",
    "class_files",
    "instances",
    "object_iou",
}
_HDF5 = b"\x89HDF\r\n\x1a\n"
# HDF5 can hang on a damaged file, so a checksum of all its bytes is appended to it.
_SEAL = b"segeval-sha256:"
_SEAL_LENGTH = len(_SEAL) + 64
_PACKING = {"compression": "gzip", "compression_opts": 1, "shuffle": True}


def to_bytes(data: CountData | ScoreData, path: StrPath) -> bytes:
    """The run to save at `path`. It is made in memory, since HDF5 can crash when a disk fills."""
    import h5netcdf

    with h5netcdf.File(buffer := io.BytesIO(), "w") as file:
        file.attrs["format_version"] = _oldest_version(data)
        file.attrs["segeval_version"] = segeval.__version__
        _write(file, data, _folder_of(path))
    return buffer.getvalue() + _SEAL + hashlib.sha256(buffer.getbuffer()).hexdigest().encode()


def _oldest_version(data: CountData | ScoreData) -> int:
    """The first format that can hold the data, so that as many releases as possible open it."""
    parts = [data, *(data.scores.values() if isinstance(data, CountData) else ())]
    has_files = any(image.files for part in parts for image in part.layout.images)
    options = {name for part in parts for run in part.runs for name in run.options}
    has_new_rules = any(part.legend.unions or part.legend.tolerances for part in parts)
    has_more = any(part.layout.overlaps or part.layout.has_volumes for part in parts)
    if has_new_rules or has_more or options & _SINCE_VERSION_4:
        return 4
    if options & _SINCE_VERSION_3:
        return 3
    return 2 if has_files or options & _SINCE_VERSION_2 else 1


def load(path: StrPath) -> Any:
    """Open a saved run, as the `Counts` or `ScoreCounts` that was saved."""
    data = load_data(path)
    return Counts(data) if isinstance(data, CountData) else ScoreCounts(data)


def load_data(path: StrPath) -> CountData | ScoreData:
    import h5netcdf

    try:
        seal = _seal(Path(path))
        if seal and seal != _checksum(Path(path), os.path.getsize(path) - _SEAL_LENGTH):
            raise ValueError("its checksum does not match")
        with h5netcdf.File(path, "r", phony_dims="sort") as file:
            version = file.attrs.get("format_version")
            if version is None or "segeval_version" not in file.attrs:
                raise InputError(
                    f"{path} is not a run saved by segeval. Give a file that --save wrote."
                )
            if int(version) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, from segeval "
                    f"{file.attrs['segeval_version']}. "
                    f"This release reads up to version {FORMAT_VERSION}, so upgrade to a newer one."
                )
            return _read(file, _folder_of(path))
    except SegevalError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    except (OSError, RuntimeError, ValueError, LookupError, TypeError) as error:
        raise FileError(
            f"Cannot read the saved run {path}: it is damaged ({error}). Copy it again, or score "
            "the rasters again with --save."
        ) from None


def is_saved_run(path: StrPath) -> bool:
    """Whether a file is a saved run, and not, say, a raster in NetCDF."""
    try:
        if _seal(Path(path)):
            return True
        import h5py

        with h5py.File(path) as file:
            return "segeval_version" in file.attrs
    except (OSError, InputError):
        return False


def _folder_of(path: StrPath) -> str:
    """What the paths in a saved run are relative to."""
    return str(Path(path).resolve().parent)


def _checksum(path: Path, length: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.sha256(file.read(length)).hexdigest().encode()


def _seal(path: Path) -> bytes:
    """Read the appended checksum, if no other tool has rewritten the file and dropped it."""
    with path.open("rb") as file:
        if file.read(len(_HDF5)) != _HDF5:
            raise InputError(
                f"{path} is not a run saved by segeval, or it is damaged. Give a file that --save "
                "wrote."
            )
        file.seek(max(path.stat().st_size - _SEAL_LENGTH, 0))
        tail = file.read()
    return tail.removeprefix(_SEAL) if tail.startswith(_SEAL) else b""


def _digest(texts: dict[str, str], columns: dict[str, Column]) -> str:
    digest = hashlib.sha256("".join(texts[name] for name in sorted(texts)).encode())
    for name in sorted(columns):
        dtype = "<f8" if columns[name].dtype.kind == "f" else "<i8"
        digest.update(columns[name].astype(dtype).data)
    return digest.hexdigest()


def _write(group: Any, data: CountData | ScoreData, folder: str) -> None:
    layout = data.layout
    systems = list(dict.fromkeys(image.grid.crs for image in layout.images))
    images = [
        {"name": name, "shape": g.shape, "transform": g.transform, "crs": systems.index(g.crs)}
        | ({"depth": g.depth} if g.depth else {})
        | ({"spacing": g.spacing, "unit": g.unit} if g.spacing else {})
        | ({"files": files} if files else {})
        | ({"columns": dict(columns)} if columns else {})
        | ({} if checksum is None else {"checksum": f"{checksum:016x}"})
        for name, g, files, columns, checksum in layout.images
    ]
    facts: dict[str, Any] = {
        "classes": data.classes,
        "legend": legend_to_json(data.legend),
        "layout": {"tile": layout.tile, "zones": layout.zones, "crs": systems, "images": images}
        | ({"groups": list(layout.image_groups)} if layout.image_groups else {})
        | ({"overlaps": positions_in_overlaps(layout.zone_keys)} if layout.overlaps else {}),
        "notes": as_texts(data.all_notes),
        "runs": [run.to_json(folder) for run in data.runs],
    }
    if levels := data.legend.levels:  # apart from the legend, so that earlier releases read that
        facts["legend_levels"] = {name: sorted(own.items()) for name, own in levels.items()}
    if isinstance(data, CountData):
        facts |= {"kind": "counts", "maps": data.maps, "grains": data.grains}
        facts["with_scores"] = sorted(data.scores)
        if data.spatial.options:
            facts |= {"spatial": data.spatial.options, "widths": data.widths}
            facts["cut_at_unscored"] = data.spatial.cut_at_unscored
        tables = {"": data.table} | {f"{name}_": own for name, own in data.spatial_tables.items()}
    else:
        facts |= {"kind": "scores", "name": data.name, "pixels": data.pixels}
        facts |= {"scale": data.scale, "unit_step": data.unit_step}
        tables = {"": data.by_unit, "pooled_": data.pooled}
    texts = {name: json.dumps(value) for name, value in facts.items()}
    columns = {}
    for prefix, table in tables.items():
        group.dimensions[f"{prefix}entry"] = len(table) or None
        packing = _PACKING if len(table) else {}
        for name, column in (table.keys | table.amounts).items():
            columns[prefix + name] = column
            group.create_variable(prefix + name, (f"{prefix}entry",), data=column, **packing)
    group.attrs.update(texts)
    group.attrs["described_by"] = " ".join(texts)
    group.attrs["digest"] = _digest(texts, columns)
    if isinstance(data, CountData):
        for name, scores in data.scores.items():
            _write(group.create_group(f"scores_{data.maps.index(name)}"), scores, folder)


def _read(group: Any, folder: str) -> CountData | ScoreData:
    def text(name: str) -> str:
        value = group.attrs[name]
        return value.decode() if isinstance(value, bytes) else str(value)

    texts = {name: text(name) for name in text("described_by").split()}
    columns = {name: variable[...] for name, variable in group.variables.items()}
    if _digest(texts, columns) != text("digest"):
        raise ValueError("its contents were changed after it was saved")
    facts = {name: json.loads(value) for name, value in texts.items()}

    def table(keys: tuple[str, ...], prefix: str = "") -> Table:
        own = {
            name.removeprefix(prefix): columns[name]
            for name, variable in group.variables.items()
            if variable.dimensions == (f"{prefix}entry",)
        }
        further = [name for name in FURTHER_KEYS if name in own]
        return Table({name: own.pop(name) for name in (*keys, *further)}, own)

    layout, classes = _layout(facts["layout"]), tuple(facts["classes"])
    levels = {name: dict(own) for name, own in facts.get("legend_levels", {}).items()}
    legend = replace(legend_from_json(facts["legend"]), levels=levels)
    notes = tuple(Note("saved", text) for text in facts["notes"])
    runs = tuple(Run.from_json(run, folder) for run in facts["runs"])
    if facts["kind"] == "scores":
        tables = table(("label", "bin"), "pooled_"), [(table((*UNIT_KEYS, "label", "bin")), layout)]
        described = facts["name"], classes, legend, facts["pixels"], notes, facts["scale"]
        return _without_derived_notes(
            ScoreData(*described, *tables, facts["unit_step"], layout, runs)
        )
    maps, grains = tuple(facts["maps"]), tuple(facts["grains"])
    inner = {int(name.removeprefix("scores_")): part for name, part in group.groups.items()}
    scores: dict[str, Any] = {
        maps[position]: _read(part, folder) for position, part in inner.items()
    }
    if sorted(scores) != facts["with_scores"]:
        raise ValueError("its scores are missing")
    if unknown := facts.get("spatial", {}).keys() - set(SPATIAL_OPTIONS):
        flags = listing(map(as_flag, sorted(unknown)))
        raise InputError(
            f"This run was counted with {flags}, which needs a later segeval. Upgrade segeval to "
            "open it."
        )
    spatial = Spatial.of(facts.get("spatial", {}))
    further = {name: table(KEYS, f"{name}_") for name in spatial.measures}
    part = Part(table(KEYS), classes, maps, layout, further)
    data = CountData(maps, grains, classes, legend, layout, (part,), notes, scores, runs, spatial)
    if spatial.measures and facts.get("cut_at_unscored", data.has_unscored):  # 0.2.0 does not say
        data = replace(data, spatial=spatial.as_cut())
    return _without_derived_notes(data)


def _without_derived_notes(data: Data) -> Data:
    """Drop the saved notes that follow from the counts, so that they stay true in a sum."""
    derived = as_texts(replace(data, notes=()).all_notes)
    return replace(data, notes=tuple(note for note in data.notes if note.text not in derived))


def _layout(data: dict[str, Any]) -> Layout:
    images = []
    for image in data["images"]:
        transform = image["transform"] and tuple(image["transform"])
        voxels = (
            image.get("depth", 0),
            tuple(image.get("spacing", ())) or None,
            image.get("unit", ""),
        )
        grid = Grid(tuple(image["shape"]), transform, data["crs"][image["crs"]], *voxels)
        files = tuple((name, Window(*window)) for name, window in image.get("files", ()))
        columns = tuple(image.get("columns", {}).items())
        checksum = int(image["checksum"], 16) if "checksum" in image else None
        images.append(Image(image["name"], grid, files, columns, checksum))
    zones, groups = tuple(data["zones"]), tuple(data.get("groups", ()))
    overlaps = tuple(frozenset(zones[at] for at in own) for own in data.get("overlaps", ()))
    return Layout(tuple(images), data["tile"], zones, groups, overlaps)
