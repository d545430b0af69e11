"""The options of drawing a sample, and of estimating from one."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, get_args

from segeval.options import REQUIRED, Limits, Option, Section, parsers
from segeval.options.analysis import Baseline, Confidence, IntervalKind, Weighting
from segeval.options.measures import MOST_RADIUS
from segeval.options.reading import ByZone, LegendLevels, OneMap, ReferenceClasses, Running
from segeval.paths import StrPath

if TYPE_CHECKING:
    from segeval.sampling.strata import Sizes

Allocation = Literal["neyman", "proportional", "equal"]
ByClass = Mapping[Any, float]  # by code or by name

_OR_NONE = "The word 'none' passes over a column that only seems to hold the design."


class SampleDesign(TypedDict, total=False):
    design: Annotated[
        Literal["stratified", "simple"],
        Option(
            Section.DESIGN,
            "The kind of random sample.",
            default="stratified",
            more="A simple one has the whole map as its one stratum.",
        ),
    ]


class Goal(SampleDesign, Confidence, total=False):
    """What decides how many points each stratum gets."""

    size: Annotated[
        int | None,
        Option(
            Section.SAMPLE_SIZE, "Draw this many points in all.", "N", limits=Limits(2, whole=True)
        ),
    ]
    target_se: Annotated[
        float | None,
        Option(
            Section.SAMPLE_SIZE,
            "Draw enough points for this standard error of overall accuracy.",
            "S",
            parsers.one_share,
            by_default="0.01",
        ),
    ]
    target_area: Annotated[
        ByClass | None,
        Option(
            Section.SAMPLE_SIZE,
            "Draw enough points for this margin of one class's area, such as Forest=10%.",
            "CODE=MARGIN",
            parsers.by_class,
            more="It is a dict of one class, and the margin is a share of that area.",
        ),
    ]
    expected_accuracy: Annotated[
        float | ByClass | None,
        Option(
            Section.SAMPLE_SIZE,
            "Your guess at user's accuracy, for all classes or for each.",
            "U|CODE=U,...",
            parsers.share_or_by_class,
            by_default="0.8",
        ),
    ]
    expected_share: Annotated[
        ByClass | None,
        Option(
            Section.SAMPLE_SIZE,
            "With --target-area, your guess at that class's true share of any of the strata.",
            "CODE=Q,...",
            parsers.by_class,
            more="By default the map is taken to miss as much of it as it adds.",
        ),
    ]
    allocation: Annotated[
        Allocation | ByClass | None,
        Option(
            Section.SAMPLE_SIZE,
            "How the points are divided among the strata: neyman, proportional, equal, or your "
            "own numbers, as in 3=500,15=100.",
            "RULE|CODE=N,...",
            parsers.numbers_or(*get_args(Allocation)),
            by_default="neyman",
            more="With --zones a class's number holds in each zone, and ZONE:CODE names one.",
        ),
    ]
    min_per_stratum: Annotated[
        int | None,
        Option(
            Section.SAMPLE_SIZE,
            "The fewest points in a stratum.",
            "N",
            limits=Limits(2, whole=True),
            by_default="50",
        ),
    ]


class SampleOptions(Goal, OneMap, Running, total=False):
    zones: Annotated[
        Any,
        Option(
            Section.DESIGN,
            "Polygons or a raster of regions. Each class in each is a stratum.",
            "FILE",
        ),
    ]
    zone_field: Annotated[
        str | None, Option(Section.DESIGN, "The field that names the zones.", "NAME")
    ]
    field: Annotated[
        str | Sequence[str] | None,
        Option(
            Section.OUTPUT,
            "The columns to label, such as one for each year or for each interpreter.",
            "NAME,...",
            by_default="reference",
        ),
    ]
    output: Annotated[
        StrPath | None,
        Option(
            Section.OUTPUT,
            "Write the points to a new .gpkg, .csv, .geojson or .kml. Without it, only plan.",
            "FILE",
        ),
    ]
    seed: Annotated[
        int,
        Option(
            Section.DESIGN,
            "The same seed gives the same points, and a larger sample holds a smaller one.",
            "N",
            limits=Limits(0, 2**64 - 1, whole=True),
            default=0,
        ),
    ]
    blind: Annotated[
        bool,
        Option(
            Section.OUTPUT,
            "Leave out each point's map class and weight, so that interpreters are not swayed.",
        ),
    ]


class StrataSizes(TypedDict, total=False):
    strata_sizes: Annotated[
        "Sizes | None",
        Option(
            Section.DESIGN,
            "Each stratum's pixels, area or proportion: in order, as NAME=N, or in a table.",
            "N,N,...|FILE",
            parsers.sizes,
            more="It is a list in ascending order of stratum, a dict by stratum, or a path.",
        ),
    ]
    hectares_per_unit: Annotated[
        float | None,
        Option(
            Section.DESIGN,
            "The area of one unit of --strata-sizes, or of weight.",
            "HA",
            limits=Limits(0, open=True),
        ),
    ]
    fpc: Annotated[bool, Option(Section.DESIGN, "Apply the finite population correction.")]


class Columns(TypedDict, total=False):
    """The options that may name a column of the points, beside `field` and `zone_field`."""

    predicted_field: Annotated[
        str | None,
        Option(Section.POINTS, "The column of map classes, in place of the map.", "NAME"),
    ]
    strata_field: Annotated[
        str | None,
        Option(
            Section.DESIGN,
            "The field that names the strata, in --strata or else in --samples, or none.",
            "NAME",
            more=f"Strata in the samples need `strata_sizes`. {_OR_NONE}",
        ),
    ]
    cluster_field: Annotated[
        str | None,
        Option(
            Section.DESIGN,
            "The column that names each point's plot, if whole plots were drawn, or none.",
            "NAME",
            more=_OR_NONE,
        ),
    ]
    weight_field: Annotated[
        str | None,
        Option(
            Section.DESIGN,
            "The column of each point's sampling weight, or none.",
            "NAME",
            more=f"The weights take the place of the strata's sizes. {_OR_NONE}",
        ),
    ]
    alternate_field: Annotated[
        str | None,
        Option(
            Section.POINTS, "The column of a second label. A map is right if it has either.", "NAME"
        ),
    ]
    before_field: Annotated[
        str | None,
        Option(
            Section.POINTS,
            "For a change map, the column of earlier labels. --field has the later ones.",
            "NAME",
        ),
    ]


class Points(TypedDict, total=False):
    samples: Annotated[
        Any,
        Option(
            Section.POINTS,
            "The labelled points or plots: a table or a vector file.",
            "FILE",
            default=REQUIRED,
            more="It may also be a DataFrame or a dict of columns. Points from `sample` know "
            "their own design and CRS. Or it is a sample matrix as `Counts`, stratified by "
            "predicted class.",
        ),
    ]
    field: Annotated[
        str | Sequence[str] | None,
        Option(
            Section.POINTS,
            "The column of each point's true class, as a code or name. If the maps are dates, one "
            "for each in turn.",
            "NAME,...",
        ),
    ]
    interpreters: Annotated[
        str | Sequence[str] | None,
        Option(
            Section.POINTS,
            "The columns of several interpreters' labels. The majority's counts, and --field "
            "decides a tie.",
            "NAME,NAME,...",
        ),
    ]
    tolerance: Annotated[
        int | None,
        Option(
            Section.POINTS,
            "Also score with a point right if its class is mapped within this many pixels.",
            "R",
            limits=Limits(0, MOST_RADIUS, whole=True),
        ),
    ]
    x_field: Annotated[
        str | None,
        Option(Section.POINTS, "The column of x or longitude, if it has an unusual name.", "NAME"),
    ]
    y_field: Annotated[str | None, Option(Section.POINTS, "The column of y or latitude.", "NAME")]
    crs: Annotated[
        str | None,
        Option(
            Section.POINTS,
            "The points' CRS, such as EPSG:32618. A table from another tool needs it.",
            "CRS",
            more="It overrides a vector file's own.",
        ),
    ]
    drawn: Annotated[
        Literal["pixels", "area"] | None,
        Option(
            Section.DESIGN,
            "What had an equal chance to be drawn: each pixel, or each hectare.",
            more="With 'area', every result is by ground area. It must be given where it matters.",
        ),
    ]
    strata: Annotated[
        Any,
        Option(
            Section.DESIGN,
            "A raster or polygons of the strata.",
            "FILE",
            by_default="the first map's classes",
        ),
    ]
    missing: Annotated[
        Literal["drop"] | None,
        Option(
            Section.READING, "Points on the map's nodata, or outside it, are no part of the study."
        ),
    ]


class _Estimation(SampleDesign, StrataSizes, ByZone, Baseline, IntervalKind, Weighting): ...


class EstimateOptions(
    Points, Columns, _Estimation, OneMap, ReferenceClasses, LegendLevels, Running
): ...
