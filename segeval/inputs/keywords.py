"""From the flat keyword arguments of the public functions, and of recorded runs, to a `Request`."""

import math
import operator
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from numbers import Real
from typing import Any, get_args

from segeval.errors import InputError, check_choice, check_positive
from segeval.formats.legends.codes import Names, as_number, parse_code, parse_codes
from segeval.formats.legends.load import Preset, load_legend, load_recoding
from segeval.inputs.catalogues import with_tiles_listed
from segeval.inputs.files import listed_sources, may_be_annotations
from segeval.inputs.names import name_maps, stored_names, with_codes
from segeval.inputs.spec import (
    Request,
    Rules,
    Source,
    as_source,
    own_options,
    recorded_path,
)
from segeval.model.legend import Legend, check_unions, legend_to_json
from segeval.model.spatial import Spatial
from segeval.notes import Note
from segeval.options import OptionError, changed, filled
from segeval.options.measures import SPATIAL_OPTIONS
from segeval.options.parsers import numbers
from segeval.options.reading import PER_SOURCE, RequestOptions, Values
from segeval.text import distinct, listing

_SIDES = ("reference", "predicted")


def parse_request(
    keywords: Mapping[str, Any], reference: Any, predicted: Any, names: Names | None = None
) -> Request:
    """Check the options among these keywords, and give each source its own.

    `names` gives the classes' names if there is no legend. By default the rasters give them.
    """
    options = _checked({**filled(RequestOptions, keywords)})
    notes: list[Note] = []
    legend = options["legend"]
    preset = Preset(Legend()) if legend is None else load_legend(legend, notes)
    if (table := options["pairs"]) is not None:
        reference, predicted = listed_sources(
            table, reference, predicted, options["allow_unpaired"], notes
        )

    reference = _with_keywords(
        reference, "reference", _side_options(options, "reference"), options["field"]
    )
    options |= {f"reference_{name}": getattr(reference, name) for name in PER_SOURCE}
    options["field"] = reference.field
    given_maps = {
        name: _checked_source(as_source(map), "predicted")
        for name, map in name_maps(predicted).items()
    }
    shared = _side_options(options, "predicted")
    maps = {name: replace(map, **shared | own_options(map)) for name, map in given_maps.items()}
    for option in shared:
        if all(option in own_options(map) for map in given_maps.values()):
            text = f"--predicted-{option} has no effect, as every map has its own."
            notes.append(Note("no effect", text))
    by_role = [("reference", reference), *(("predicted", map) for map in maps.values())]
    reference, *others = scored = with_tiles_listed(by_role, notes)
    maps = dict(zip(maps, others, strict=True))
    _check_options_of_ids(options, scored)
    if reference.data is not None and any(may_be_annotations(own.data) for own in scored):
        from segeval.inputs.annotations import with_annotations

        reference, *others = scored = with_annotations(scored, options, preset.legend, notes)
        maps = dict(zip(maps, others, strict=True))
    has_threshold = any(each.threshold is not None for each in scored)
    options["binary"] = options["binary"] or (has_threshold and not options["multilabel"])

    plain = [source for source in scored if source.recode in (None, "none")]
    find_names = names or partial(_names_in_files, plain, are_masks=options["multilabel"])
    class_names = cache(lambda: preset.legend.names or find_names())
    for name in ("ignore", "exclude_from_mean"):
        options[name] = parse_codes(options[name], class_names) or None
    if (crowds := options["crowds"]) is not None:
        options["crowds"] = (
            [] if str(crowds).lower() == "none" else parse_codes(crowds, class_names)
        )
    if (background := options["background"]) is not None:
        is_none = str(background).lower() == "none"
        options["background"] = "none" if is_none else parse_code(background, class_names)
    options["union"] = _unions(options["union"], class_names) or None
    spatial = Spatial.of(options)
    given = {
        name: _to_json(name, value, class_names)
        for name, value in changed(RequestOptions, options).items()
        if name not in SPATIAL_OPTIONS  # which have a form of their own
    }
    given |= spatial.options
    if own := {
        name: _own_to_json(s, class_names) for name, s in given_maps.items() if own_options(s)
    }:
        given["for"] = own

    areas: dict[str, Source] = {}
    for role, field in (("zones", options["zone_field"]), ("mask", None)):
        if options[role] is not None:
            source = _with_keywords(options[role], role, {}, field)
            (source,) = with_tiles_listed([(role, source)], notes)
            areas[role] = with_codes(source, dict, notes, is_raster=True)
            own, path = _own_to_json(as_source(options[role]), dict), recorded_path(source)
            given[role] = {"data": path, **own} if own else path
    if options["zone_field"] is not None and "zones" not in areas:
        raise InputError("--zone-field needs --zones FILE.")

    def coded(source: Source) -> Source:
        return with_codes(source, class_names, notes, is_raster=source.data is not None)

    rules = _rules(options, preset, spatial, binary_is_stated=bool(keywords.get("binary")))
    sources = coded(reference), {name: coded(map) for name, map in maps.items()}
    return Request(*sources, areas.get("zones"), areas.get("mask"), rules, given, distinct(notes))


def _names_in_files(sources: Sequence[Source], *, are_masks: bool) -> dict[int, str]:
    from segeval.inputs.segments import segment_names

    return segment_names(sources, are_masks=are_masks) or stored_names(sources)


def _unions(given: Any, names: Names) -> dict[str, list[int]]:
    """From a dict, or from texts such as 'tumour=1,2,3'."""
    texts = [given] if isinstance(given, str) else given or ()
    named = (
        given.items() if isinstance(given, Mapping) else (str(t).partition("=")[::2] for t in texts)
    )
    unions: dict[str, list[int]] = {}
    for name, codes in ((str(name).strip(), parse_codes(own, names)) for name, own in named):
        if not (name and codes):
            raise InputError("--union takes NAME=CODES, as in tumour=1,2,3.")
        if name in unions:
            raise InputError(f"--union names '{name}' twice. Give each union a name of its own.")
        unions[name] = codes
    return unions


def _spacing(given: Any) -> list[float]:
    try:
        steps = numbers(given) if isinstance(given, str) else list(map(float, given))
    except (TypeError, ValueError):
        steps = []
    if len(steps) not in (2, 3) or not all(0 < step < math.inf for step in steps):
        raise OptionError(f"--spacing takes Z,Y,X or Y,X, each above 0, and not {given!r}.")
    return steps


def _image_size(given: Any) -> list[int]:
    with suppress(TypeError, ValueError):
        sides = re.split("[xX×,]", given) if isinstance(given, str) else map(operator.index, given)
        if len(size := list(map(int, sides))) == 2 and 0 < min(size) <= max(size) < 2**31:
            return size
    raise OptionError(f"--image-size takes a height and a width, as in 480x640, and not {given!r}.")


def _check_options_of_ids(options: Mapping[str, Any], scored: Sequence[Source]) -> None:
    if options["crowds"] is not None and not options["id_divisor"]:
        is_none = options["crowds"] == [] or str(options["crowds"]).lower() == "none"
        has_annotations = any(may_be_annotations(own.data) for own in scored)
        if not (is_none and has_annotations and "objects" in Spatial.of(options).measures):
            raise OptionError(
                "--crowds needs --id-divisor. The exception is --crowds none, when the objects of "
                "a COCO file are scored."
            )
    for position, source in enumerate(scored):
        flag = f"--{'predicted' if position else 'reference'}-values"
        check_choice(flag, source.values, None, *get_args(Values))
        if source.values and not options["instances"]:
            raise OptionError(f"{flag} needs --instances.")


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    options["instances"] = options["instances"] or options["id_divisor"] is not None
    if options["image_size"] is not None:
        options["image_size"] = _image_size(options["image_size"])
    if options["spacing"] is not None:
        options["spacing"] = _spacing(options["spacing"])
    for side in _SIDES:
        if given := _side_options(options, side):
            checked = _checked_source(Source(None, **given), side)
            options |= {f"{side}_{name}": value for name, value in own_options(checked).items()}
    return options


def _side_options(options: Mapping[str, Any], side: str) -> dict[str, Any]:
    given = {name: options[f"{side}_{name}"] for name in PER_SOURCE}
    return {name: value for name, value in given.items() if value is not None}


def _with_keywords(data: Any, role: str, options: dict[str, Any], field: str | None) -> Source:
    """The one source of a role, whose options may come with it or as keywords."""
    source = _checked_source(as_source(data), role)
    options = options if field is None else options | {"field": field}
    if twice := sorted(options.keys() & own_options(source)):
        raise InputError(
            f"The {role} has its {listing(twice)} both in a Source and as a keyword. Give only one "
            "of the two."
        )
    return replace(source, **options)


def _checked_source(source: Source, side: str) -> Source:
    nodata, band, threshold = source.nodata, source.band, source.threshold
    if source.date is not None:  # a year or a `datetime.date`, as text that a run can record
        source = replace(source, date=str(source.date))
    if nodata is band is threshold is None:
        return source
    if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise InputError(f"--{side}-threshold takes a number, not {threshold!r}.")
    return replace(
        source,
        nodata=None if nodata is None else _parse_nodata(nodata),
        band=band if band in (None, "argmax") else check_positive(f"--{side}-band", band),
        threshold=None if threshold is None else float(threshold),
    )


def _parse_nodata(value: object) -> float | str:
    """A number, 'none', or what may be the name of a class."""
    if not isinstance(value, float) and (code := as_number(value)) is not None:
        return code
    try:
        return float(str(value))
    except ValueError:
        return "none" if str(value).lower() == "none" else str(value)


def _rules(
    options: Mapping[str, Any], preset: Preset, spatial: Spatial, *, binary_is_stated: bool
) -> Rules:
    legend = replace(
        preset.legend,
        ignore=preset.legend.ignore.union(options["ignore"] or ()),
        exclude_from_mean=preset.legend.exclude_from_mean.union(options["exclude_from_mean"] or ()),
        unions={**preset.legend.unions, **(options["union"] or {})},
    )
    check_unions(
        legend.unions if binary_is_stated else options["union"] or {},
        legend,
        is_binary=binary_is_stated,
    )
    return Rules(filled(RequestOptions, options), legend, preset, spatial, binary_is_stated)


def _own_to_json(source: Source, names: Names) -> dict[str, Any]:
    return {name: _to_json(name, value, names) for name, value in own_options(source).items()}


def _to_json(name: str, value: Any, names: Names) -> Any:
    if isinstance(value, Legend):
        return legend_to_json(value)
    if isinstance(value, Mapping) and name == "legend":
        return legend_to_json(load_legend(value).legend)
    if isinstance(value, Mapping) and name != "union":
        return load_recoding(value, names).as_text()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value
