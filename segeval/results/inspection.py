"""What is in a file, and how two would be paired and aligned."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from segeval.arrays import Column
from segeval.errors import InputError, NotAClassMapError
from segeval.formats import open_features
from segeval.formats.base import Raster
from segeval.formats.features import Features
from segeval.formats.gdal.access import gdal_settings
from segeval.geo.crs import crs_name
from segeval.inputs.files import Listed, first_raster, is_folder, list_folder, may_be_annotations
from segeval.inputs.keywords import parse_request
from segeval.inputs.names import stored_names
from segeval.inputs.plan import plan_scenes
from segeval.inputs.scene import Layer
from segeval.inputs.spec import Request, Source
from segeval.measures.confusion import ClassSizes, sizes_by
from segeval.measures.shift import MOST_SHIFT, Shift, find_shift
from segeval.notes import Note, as_texts
from segeval.paths import shown
from segeval.saved_run import is_saved_run, load, load_data
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.text import as_flag, listing, percent, plural

Facts = dict[str, object]  # what a file is, in words and numbers that are only ever shown


class Input(NamedTuple):
    """One file or folder. `per_class` has each class's pixels and, with a CRS, its hectares."""

    name: str
    facts: Facts
    classes: Sequence[int] = ()
    names: Sequence[str] = ()
    per_class: Mapping[str, Column] = {}


class Pairing(NamedTuple):
    """How a reference and a map would be scored together, and whether the map is out of place."""

    usable: bool
    summary: Sequence[str]
    pairs: Sequence[Sequence[str]] = ()
    shift: Shift | None = None


class Inspection(NamedTuple):
    inputs: Sequence[Input]
    pairing: Pairing | None
    notes: Sequence[str]
    kind: str = "inspect"


def describe_inputs(
    sources: Sequence[Source], keywords: Mapping[str, Any], execution: Execution
) -> Inspection:
    """Describe each input alone. Of two, the first is the reference and the second a map."""
    notes: list[Note] = []
    entries = []
    with gdal_settings():
        names = cache(
            partial(
                stored_names,
                [s for s in sources if not (is_saved_run(s.data) or may_be_annotations(s.data))],
            )
        )
        for index, source in enumerate(sources):
            path, is_map = source.data, index == 1 and len(sources) == 2
            sides = (None, source) if is_map else (source, None)
            request = parse_request(
                {**keywords, "field": None, "background": None}, sides[0], sides[1], names
            )
            alone = replace(request, reference=None) if is_map else replace(request, maps={})
            entries.append(_describe(path, alone, execution, notes))
        pairing = (
            _pairing(parse_request(keywords, sources[0], sources[1])) if len(sources) == 2 else None
        )
    return Inspection(entries, pairing, as_texts([*notes, *_idle_options(keywords, pairing)]))


def _idle_options(names: Iterable[str], pairing: Pairing | None) -> Iterator[Note]:
    """All the flags of a scan are accepted, so that its line can be tried as it is."""
    for name in names:
        is_of_pairs = name.startswith("predicted_") or name in (
            "align",
            "allow_unpaired",
            "resize",
            "field",
            "resolution",
            "image_size",
            "run_order",
        )
        if name in ("exclude_from_mean", "missing", "as_is", "background") or (
            is_of_pairs and pairing is None
        ):
            purpose = "a reference and a map" if is_of_pairs else "scoring"
            yield Note("no effect", f"{as_flag(name)} has no effect here, as it is for {purpose}.")


def _describe(path: str, request: Request, execution: Execution, notes: list[Note]) -> Input:
    name = shown(path)
    source = request.reference or next(iter(request.maps.values()))
    listed = source.data if isinstance(source.data, Listed) else None
    if not listed and may_be_annotations(path) and (facts := _annotation_facts(request, notes)):
        return Input(name, facts)
    if features := open_features(listed or path):
        return Input(name, _feature_facts(features))
    if is_saved_run(path):
        inputs = {
            f"made_from_{n}": run.to_json(os.curdir)["inputs"]
            for n, run in enumerate(load_data(path).runs[:3], 1)
        }
        return Input(name, {"saved_run": " ".join(repr(load(path)).split()), **inputs})
    facts = {}
    if is_folder(listed or path):
        folder = list_folder(listed or path, source.glob)
        facts = {"files": len(folder.files), "first_file": folder.files[0]}
    facts |= _raster_facts(first_raster(listed or path, source.glob))
    try:
        plan = plan_scenes(request)
        (rows,), findings = run_scan(plan.scenes, [ClassSizes(tile=None)], execution)
        findings.refuse_unknown_codes(request.rules.preset)
    except NotAClassMapError as error:
        return Input(name, facts | {"not_a_class_map": str(error)})
    except InputError as error:  # the fault lies in an option, and the file may be sound
        notes.append(Note("classes not listed", f"The classes are not listed. {error}"))
        return Input(name, facts)
    if plan.scenes[0].image.files:
        whole = _raster_facts(plan.scenes[0].layers[0].raster)
        facts |= {
            "read_as": "one mosaic",
            **{key: whole[key] for key in ("width", "height", "extent")},
        }
    notes += [*plan.notes, *findings.notes()]
    _, per_class = sizes_by(rows.table, "reference")
    facts["pixels_with_no_class"] = int(rows.table["count"].sum() - per_class["pixels"].sum())
    names = list(map(plan.legend_for(rows.classes).name, rows.classes))
    return Input(name, facts, rows.classes, names, per_class)


def _annotation_facts(request: Request, notes: list[Note]) -> Facts:
    from segeval.inputs.annotations import Annotations, with_annotations

    ((_, source), *_), rules = request.sources, request.rules
    (read,) = with_annotations([source], rules.options, rules.legend, notes)
    if not isinstance(found := read.data, Annotations):
        return {}
    notes += request.notes
    every = [own for image in found.images.values() for own in image.annotations]
    codes = Counter(found.codes[own.label] for own in every if own.label is not None)
    names = {code: f"{code} {found.classes.names.get(code, '')}".strip() for code in codes}
    return {
        "format": found.content.tool,
        "images": len(found.files),
        "annotations": len(every),
        "crowds": sum(own.is_crowd for own in every) or None,
        "classes": listing(
            (f"{names[code]} ({plural(n, 'shape')})" for code, n in sorted(codes.items())), 100
        ),
    }


def _feature_facts(features: Features) -> Facts:
    return {
        "features": len(features.geometries),
        "geometry": listing(sorted({s.geom_type for s in features.geometries if s is not None})),
        "crs": crs_name(features.crs),
        "fields": listing(features.fields, 40),
    }


def _volume_facts(raster: Raster) -> Facts:
    if not (grid := raster.stack or raster.grid).depth:
        return {}
    steps = " × ".join(f"{step:.6g}" for step in reversed(grid.spacing or ()))
    return {"slices": grid.depth, "spacing": f"{steps} {grid.unit}" if steps else "none"}


def _raster_facts(raster: Raster) -> Facts:
    grid = raster.grid
    mask = "mask band" if raster.has_mask_band or raster.nodata_in_mask else None
    return {
        "format": raster.format,
        "width": grid.shape[1],
        "height": grid.voxels[1],
        **_volume_facts(raster),
        "bands": len(raster.bands),
        "type": f"{raster.dtype}, {raster.colour_interpretation}".removesuffix(", grey"),
        "blocks": f"{raster.block[1]} × {raster.block[0]}",
        "crs": crs_name(grid.crs),
        "resolution": grid.transform and "{:.9g} × {:.9g}".format(*grid.resolution),
        "extent": grid.transform and grid.describe_extent(),
        "nodata": "none" if raster.nodata is None else f"{raster.nodata:.10g}",
        "mask": "alpha" if raster.alpha else mask,
    }


def _pairing(request: Request) -> Pairing:
    try:
        plan = plan_scenes(request)
    except InputError as error:
        return Pairing(usable=False, summary=[f"They cannot be scored as they are. {error}"])
    summary = [f"They make {plural(len(plan.scenes), 'pair')}."] if plan.many else []
    maps = [scene.predicted[0] for scene in plan.scenes]
    if not any(layer.placement.note for layer in maps):
        same_size = [layer.raster.grid.shape for layer in maps] == plan.shapes
        summary.append(
            "They are on the same grid, so nothing is resampled."
            if same_size and all(layer.placement.offset == (0, 0) for layer in maps)
            else "Their pixels line up but their extents differ, so only the overlap is scored."
        )

    def short_name(layer: Layer) -> str:
        name, folder = layer.raster.name, os.fspath(layer.source.data)
        is_inside = name != folder and os.path.exists(folder) and name.startswith(folder)
        return os.path.relpath(name, folder) if is_inside else name

    pairs = [list(map(short_name, (scene.reference, *scene.predicted))) for scene in plan.scenes]
    summary += as_texts(plan.notes)
    shift = None
    with suppress(InputError):  # what is no class map has been described as such already
        shift = find_shift(plan.scenes)
    if shift:
        summary.append(_explain_shift(shift))
    return Pairing(usable=True, summary=summary, pairs=pairs, shift=shift)


def _explain_shift(shift: Shift) -> str:
    steps = ((shift.cols, "right", "left"), (shift.rows, "down", "up"))
    way = " and ".join(
        f"{plural(abs(n), 'pixel')} {on if n > 0 else back}" for n, on, back in steps if n
    )
    further = " A larger shift may do better still." if MOST_SHIFT in map(abs, shift[:2]) else ""
    return (
        f"The map seems to be out of place. Moved {way}, it would be right on "
        f"{percent(shift.shifted_accuracy)} of {shift.pixels:,} sampled pixels, and not "
        f"{percent(shift.accuracy)}.{further} Check its georeferencing, or score with --tolerance."
    )
