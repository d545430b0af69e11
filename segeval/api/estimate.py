"""`segeval.estimate`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from segeval.api.estimate_doubts import read_in_one_coding, settled
from segeval.api.estimate_inputs import COLUMN_OPTIONS
from segeval.errors import InputError
from segeval.formats.tables.design import NO_COLUMN
from segeval.inputs.names import name_maps
from segeval.inputs.replay import with_options
from segeval.inputs.run_record import record_run
from segeval.inputs.spec import as_source, recorded_path
from segeval.inputs.vectors import zones_source
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.notes import Note
from segeval.options import changed, filled, takes
from segeval.options.reading import RequestOptions
from segeval.options.sampling import EstimateOptions
from segeval.output.writers.json import to_builtin
from segeval.paths import is_file, is_path
from segeval.results.of_datasets import with_origin
from segeval.sampling.estimators import estimate_sample
from segeval.sampling.strata import Design, load_sizes
from segeval.sampling.stratified_sample import from_matrix
from segeval.text import as_flag, listing

if TYPE_CHECKING:
    import xarray as xr

_DESIGN_FIELDS = ("strata_field", "weight_field", "cluster_field")


@takes(EstimateOptions)
def estimate(*, predicted: Any = None, **options: Unpack[EstimateOptions]) -> xr.Dataset:
    """Accuracy, ICE and class areas from a probability sample, with standard errors.

    Areas in hectares are ground areas, whatever the `weight`. Zones may cut across the strata.

    Args:
        predicted: The map, or several. By default the first one's classes are the strata.

    Returns:
        A variable for each metric and for ``proportion``, ``area`` and ``area_ha``, along
        ``statistic``: value, se, low and high. Beside it, one such as ``recall_thin`` marks
        the scores that rest on too few points. Also ``mapped_area_ha``, ``sample_matrix``,
        ``population_matrix`` and ``matrix_ha``. ``present`` is false for a class that only the
        legend has. One such as ``mean_iou_unscored_classes`` counts the mapped classes that a mean
        lacks, and if there are any only its interval should be quoted. Several maps add
        ``map``, and ``accuracy_difference`` and the like. Zones add ``zone``, and the whole map's
        results are then ``accuracy_whole`` and the like.
    """
    as_given, samples = changed(EstimateOptions, options), options["samples"]
    passed_over = [name for name in _DESIGN_FIELDS if as_given.get(name) == NO_COLUMN]
    options = filled(EstimateOptions, as_given | dict.fromkeys(passed_over))
    _check_options(options)
    notes: list[Note] = []
    design, sources, crs = _design(options, notes), list(_tables(options)), ""
    options["missing"] = None  # it is about the points, and not about how the map is read
    if isinstance(samples, Counts):
        sample = from_matrix(_sample_matrix(samples, predicted, options), design)
    else:
        reading = settled(
            read_in_one_coding(predicted, options, design, notes),
            notes,
            passed_over=[as_flag(name) for name in passed_over],
            has_plots=options["cluster_field"] is not None,
        )
        sample, crs = reading.sample, reading.points.crs or ""
        read = *reading.maps, reading.by_strata
        sources += [source for map in read if map for source in map.sources]

    base = _baseline(options["baseline"], list(sample.surveys), predicted)
    result = estimate_sample(sample, base, options["confidence"], options["interval"], notes)
    # As variables, the points would multiply the rows of `to_dataframe`.
    points = json.dumps({name: to_builtin(own) for name, own in sample.points.items()}, default=str)
    run = record_run(predicted, as_given, sources)
    result = result.assign_attrs(crs=crs, run=run, points=points)
    return with_origin(result, "estimate", sources, zones_source(options))


def _design(options: EstimateOptions, notes: list[Note]) -> Design:
    sizes = options["strata_sizes"]
    return Design(
        options["design"],
        None if sizes is None else load_sizes(sizes, notes),
        options["weight"],
        options["drawn"],
        options["hectares_per_unit"],
        options["fpc"],
        options["missing"],
    )


def _tables(options: EstimateOptions) -> Iterator[str]:
    """The files beside the maps that an estimate rests on."""
    for name in (
        "samples",
        "strata",
        "strata_sizes",
        "legend",
        "reference_recode",
        "predicted_recode",
    ):
        own = vars(as_source(options.get(name))).values()
        yield from (os.fspath(path) for path in own if is_path(path) and is_file(path))


def _check_options(options: EstimateOptions) -> None:
    def has(*names: str) -> bool:
        return any(options.get(name) is not None for name in names)

    if has("missing") and isinstance(options["samples"], Counts):
        raise InputError("A sample matrix has no point that is missing from the map.")
    if options["design"] == "simple" and has("strata", "strata_field"):
        raise InputError(
            "A simple random sample has no strata. Drop --design simple, or the strata."
        )
    if (options["drawn"], options["weight"]) == ("area", "pixels"):
        raise InputError("With --drawn area every result is by area, so drop --weight pixels.")
    if options["fpc"] and options["drawn"] == "area":
        raise InputError("Points drawn by area come from no finite set of units, so drop --fpc.")
    if has("x_field") != has("y_field"):
        raise InputError("--x-field and --y-field go together.")
    if has("before_field") and has("alternate_field", "reference_recode"):
        raise InputError("--before-field goes with no --alternate-field and no --reference-recode.")
    if has("by") and not has("zones", "zone_field"):
        raise InputError("--by zone needs --zones FILE, or the samples' own --zone-field.")
    if has("weight_field") and has("strata_sizes") != options["fpc"]:
        raise InputError(
            "Beside --weight-field, --strata-sizes and --fpc go together: the weights size the "
            "strata, and the sizes only count the units that were drawn from."
        )


def _baseline(name: str | None, maps: Sequence[str], predicted: Any) -> int:
    """Find a map by its name or its path."""
    if name is None:
        return 0
    if len(maps) == 1:
        raise InputError("--baseline needs two or more maps.")
    paths = [recorded_path(as_source(source)) for source in name_maps(predicted).values()]
    for spellings in (maps, paths, list(map(os.path.basename, paths))):
        if spellings.count(name) == 1:
            return spellings.index(name)
    raise InputError(f"There is no map named '{name}'. The maps are {listing(maps)}.")


def _sample_matrix(counts: Counts, predicted: Any, options: EstimateOptions) -> CountData:
    data = data_of(counts)
    of_points = {"x_field", "crs", "strata", "zones", *COLUMN_OPTIONS}
    of_codes = changed(RequestOptions, options).keys() - {"legend", "exclude_from_mean"}
    if predicted is not None or of_codes or of_points & changed(EstimateOptions, options).keys():
        raise InputError(
            "A sample matrix takes strata_sizes, a legend and exclude_from_mean, but no map, "
            "field, CRS, strata or option that changes codes."
        )
    return with_options(data, options)
