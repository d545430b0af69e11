"""`segeval.estimate`: from its options to estimates, at each date and level."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from segeval.api.counts_of import check_levels
from segeval.api.read_sample import COLUMN_OPTIONS, label_columns, read_settled
from segeval.doubts import settle
from segeval.errors import InputError
from segeval.formats.legends.levels import load_levels
from segeval.formats.tables.design import NO_COLUMN
from segeval.inputs.keywords import parse_request
from segeval.inputs.names import name_maps
from segeval.inputs.records import record_run, with_options
from segeval.inputs.spec import as_source, recorded_path
from segeval.inputs.vectors import zones_source
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.model.levels import LegendLevel
from segeval.notes import Note
from segeval.options import changed, filled, takes
from segeval.options.sampling import EstimateOptions
from segeval.output.writers.json import to_builtin
from segeval.paths import is_file, is_path
from segeval.results.of_datasets import with_origin
from segeval.sampling.dates import along_dates, column_doubts, notes_by_date, points_by_date
from segeval.sampling.estimators import estimate_sample, with_tolerant
from segeval.sampling.readings import SampleReading
from segeval.sampling.strata import Design, load_sizes
from segeval.sampling.stratified_sample import from_matrix
from segeval.series.dates import name_dates, years_in
from segeval.stats.datasets import noted, with_levels
from segeval.text import as_flag, distinct, listing, plural

if TYPE_CHECKING:
    import xarray as xr

_DESIGN_FIELDS = ("strata_field", "weight_field", "cluster_field")


@takes(EstimateOptions)
def estimate(*, predicted: Any = None, **options: Unpack[EstimateOptions]) -> xr.Dataset:
    """Estimate accuracy, ICE and class areas from labelled sample points, with standard errors.

    Areas in hectares are ground areas, whatever the `weight`. Zones may cut across the strata. The
    result has these variables:

    - Each metric, and each class's `proportion`, `area` and `area_ha`, lie along `statistic`, which
      is `value`, `se`, `low` and `high`.
    - One such as `recall_thin` is true where a score is rough, as it rests on too few points.
    - `mapped_area_ha` has the areas that the map shows. `sample_matrix`, `population_matrix` and
      `matrix_ha` are the confusion matrix in points, proportions and hectares.
    - `present` is false for a class that only the legend has.
    - One such as `mean_iou_unscored_classes` counts the mapped classes that a mean leaves out. If
      there are any, quote that mean's interval and not its value.
    - Several maps add the dimension `map`, and variables such as `accuracy_difference`. Dates lie
      along `map` too, but have no differences.
    - Zones add the dimension `zone`. The whole map's results then have names such as
      `accuracy_whole`.
    - `tolerance` adds variables such as `tolerant_accuracy`, and a level of the legend adds those
      such as `accuracy_at_level1`.
    - `interpreters` adds an attribute of that name, with their agreement as JSON.

    Args:
        predicted: The map, or several. By default the first one's classes are the strata. If
            `field` names a column for each map, the maps are dates. They may then also be a folder
            of yearly maps, or one file with a band for each date.

    Returns:
        A dataset with the variables above.
    """
    as_given, samples = changed(EstimateOptions, options), options["samples"]
    passed_over = [name for name in _DESIGN_FIELDS if as_given.get(name) == NO_COLUMN]
    options = filled(EstimateOptions, as_given | dict.fromkeys(passed_over))
    _check_options(options)
    notes: list[Note] = []
    design, sources, crs = _design(options, notes), list(_tables(options)), ""
    options["missing"] = None  # it is about the points, and not about how the map is read
    if isinstance(samples, Counts):
        data = _sample_matrix(samples, predicted, options)
        sample, points = from_matrix(data, design), dict[str, Any]()
        levels = load_levels(data.legend, options["legend_level"])
        base = _baseline(options["baseline"], list(sample.surveys), predicted)
        estimates = partial(estimate_sample, baseline=base, options=options)
        result, said = estimates(sample)
        notes += said
        result = with_levels(
            result, {own.name: estimates(sample.at_level(own))[0] for own in levels}
        )
    else:
        check_levels(options)
        unused = [as_flag(name) for name in passed_over]
        readings = _readings(predicted, options, design, unused)
        result, said = _estimates(readings, predicted, options)
        notes += said
        first, *later = (own.reading for own in readings.values())
        crs, of_dates = first.points.crs or "", [own.sample.points for own in (first, *later)]
        points = points_by_date(of_dates) if later else dict(first.sample.points)
        read = (map for own in (first, *later) for map in (*own.maps, own.by_strata) if map)
        sources += distinct(source for map in read for source in map.sources)
        if first.agreement:
            result.attrs["interpreters"] = json.dumps(to_builtin(first.agreement), default=str)
    if options["tolerance"] is not None:
        result.attrs["tolerance"] = options["tolerance"]
    # As variables, the points would multiply the rows of `to_dataframe`.
    listed = json.dumps({name: to_builtin(own) for name, own in points.items()}, default=str)
    run = record_run(predicted, as_given, sources)
    result = noted(result, (), notes, crs=crs, run=run, points=listed)
    return with_origin(result, "estimate", sources, zones_source(options))


class _Read(NamedTuple):
    reading: SampleReading
    notes: list[Note]


def _readings(
    predicted: Any, options: EstimateOptions, design: Design, passed_over: Sequence[str]
) -> dict[str, _Read]:
    """That of each date by its name. With one column of labels, there is one for all the maps."""
    columns, notes = label_columns(options), list[Note]()

    def read(maps: Any, own: Mapping[str, object], first: SampleReading | None) -> _Read:
        chosen, said = filled(EstimateOptions, {**options, **own}), list(notes)
        return _Read(
            read_settled(maps, chosen, design, said, passed_over=passed_over, first=first), said
        )

    if len(columns) < 2:
        return {"": read(predicted, {"field": next(iter(columns), None)}, None)}
    dates, glob = _dates(predicted, columns, options, notes)
    found: dict[str, _Read] = {}
    for (date, map), column in zip(dates.items(), columns, strict=True):
        first = next((own.reading for own in found.values()), None)
        try:
            found[date] = read({date: map}, {"field": column, "predicted_glob": glob}, first)
        except InputError as error:
            raise type(error)(f"At {date}: {error}") from None
    classes = {code for own in found.values() for code in own.reading.sample.first.classes}
    return {
        date: _Read(own.reading.treated(other_classes=frozenset(classes)), own.notes)
        for date, own in found.items()
    }


def _dates(
    predicted: Any, columns: Sequence[str], options: EstimateOptions, notes: list[Note]
) -> tuple[dict[str, Any], str | None]:
    for name in ("baseline", "interpreters", "before_field", "alternate_field", "predicted_field"):
        if options.get(name) is not None:
            raise InputError(
                f"With a column of --field for each map, the maps are dates, and {as_flag(name)} "
                "does not go with those. Estimate each date alone."
            )
    dates, glob = name_dates(predicted, options, notes, fewest=1)
    if len(dates) != len(columns):
        raise InputError(
            f"--field names {len(columns)} columns ({listing(columns)}) for "
            f"{plural(len(dates), 'map')} ({listing(dates)}). Give one column for each map, in "
            "order, or one for them all."
        )
    by_date = dict(zip(dates, columns, strict=True))
    doubts = column_doubts(by_date, years_in(list(dates)), years_in(columns))
    notes += settle(doubts, as_is=options["as_is"]).notes
    return dates, glob


def _estimates(
    readings: Mapping[str, _Read], predicted: Any, options: EstimateOptions
) -> tuple[xr.Dataset, list[Note]]:
    """Those of every date and level, and the notes on them."""
    first = next(iter(readings.values())).reading
    base = _baseline(options["baseline"], list(first.sample.surveys), predicted)

    def at(level: LegendLevel | None) -> tuple[xr.Dataset, list[Note]]:
        datasets, notes = {}, {}
        for date, (reading, said) in readings.items():
            own = reading.treated(level=level) if level else reading
            dataset, of_estimates = estimate_sample(own.sample, base, options)
            if options["tolerance"] is not None:
                tolerant, _ = estimate_sample(own.treated(is_tolerant=True).sample, base, options)
                dataset = with_tolerant(dataset, tolerant)
            datasets[date], notes[date] = dataset, [*said, *of_estimates]
        if len(readings) == 1:
            return datasets[""], notes[""]
        return along_dates(datasets), list(notes_by_date(notes))

    result, notes = at(None)
    levels = {}
    for level in load_levels(first.request.rules.legend, options["legend_level"]):
        levels[level.name], said = at(level)
        scoped = (
            own._replace(scope=f"{own.scope}, {level.name}".lstrip(", "))
            for own in said
            if own not in notes
        )
        notes += list(scoped)
    return with_levels(result, levels), notes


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
        raise InputError(
            "--missing is about points where the map has no class, and a sample matrix has none. "
            "Drop it."
        )
    if options["design"] == "simple" and has("strata", "strata_field"):
        raise InputError(
            "A simple random sample has no strata. Drop --design simple, or the strata."
        )
    if (options["drawn"], options["weight"]) == ("area", "pixels"):
        raise InputError("With --drawn area every result is by area, so drop --weight pixels.")
    if options["fpc"] and options["drawn"] == "area":
        raise InputError(
            "--fpc needs a finite number of pixels to draw from, and with --drawn area there is "
            "none. Drop --fpc."
        )
    if has("x_field") != has("y_field"):
        raise InputError("--x-field and --y-field go together, so give both.")
    if has("before_field") and has("alternate_field", "reference_recode"):
        raise InputError(
            "--before-field cannot be used with --alternate-field or --reference-recode. Drop one "
            "of them."
        )
    if has("before_field") and has("interpreters"):
        raise InputError(
            "--interpreters takes one column for each person, so it cannot be used with "
            "--before-field. Drop one of them."
        )
    if has("by") and not has("zones", "zone_field"):
        raise InputError(
            "--by zone needs --zones FILE, or --zone-field with a column of the points."
        )
    if has("weight_field") and has("strata_sizes") != options["fpc"]:
        raise InputError(
            "With --weight-field, the weights give the sizes of the strata, and --strata-sizes "
            "only serves --fpc. Give both --strata-sizes and --fpc, or neither."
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
    of_points = {
        "x_field",
        "crs",
        "strata",
        "zones",
        "mask",
        "interpreters",
        "tolerance",
        *COLUMN_OPTIONS,
    }
    request = parse_request(
        {**options, "zones": None, "zone_field": None}, None, None, lambda: data.legend.names
    )
    of_codes = request.recorded.keys() - {"legend", "exclude_from_mean"}
    if predicted is not None or of_codes or of_points & changed(EstimateOptions, options).keys():
        raise InputError(
            "A sample matrix has no points to look up, so it takes no map, column, CRS, strata, "
            "zones or option that changes codes. It takes strata_sizes, legend and "
            "exclude_from_mean."
        )
    return with_options(data, options)
