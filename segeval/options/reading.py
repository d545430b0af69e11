"""The options that say how files are read, paired and counted."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from segeval.options import Limits, Option, Section, parsers
from segeval.options.instances import Annotations, Ids, Resolution
from segeval.options.measures import Erosion, MeasureOptions
from segeval.paths import StrPath

if TYPE_CHECKING:
    from segeval.formats.legends.codes import Codes
    from segeval.formats.legends.load import LegendSource, RecodeSource

Align = Literal["auto", "nearest", "majority", "none"]
Band = int | Literal["argmax"]
Bands = Iterable[int] | Literal["all"]
Grouping = str | Mapping[Any, Any] | Iterable[Any]
Missing = Literal["drop", "wrong"]
Nodata = float | Literal["none"]
Palette = Literal["index", "colour"]
Resize = Literal["nearest", "bilinear"]
Values = Literal["ids", "classes"]

# The options of one source. Each is declared for both sides, and "{}" stands for the side.
PER_SOURCE = {
    "nodata": Option(
        Section.READING,
        "The {}'s nodata value, in place of the file's own.",
        "VALUE|none",
        more="With 'none', no tag, mask or alpha is used. NaN is always nodata.",
    ),
    "recode": Option(
        Section.CLASSES,
        "Change the {}'s codes: OLD=NEW pairs such as 1=0,5=2, a crosswalk table, or a built-in "
        "name such as cityscapes-train.",
        "OLD=NEW,...|FILE",
        more="It may also be a dict. All codes change at once.",
    ),
    "band": Option(
        Section.READING,
        "The band of the {} to read, or argmax for a band of scores per class.",
        "N|argmax",
        parsers.number_or("argmax"),
        more="Bands count from 1. Under 'argmax' they are the legend's classes if those are as "
        "many, and else the codes from 0.",
    ),
    "threshold": Option(
        Section.READING,
        "Read the {} as 1 from this value up, and 0 below. It implies --binary. Of annotations or "
        "polygons with scores, keep those that reach it.",
        "VALUE",
        float,
    ),
    "glob": Option(
        Section.PAIRING, "In the {}'s folder, use only the files that match.", "PATTERN"
    ),
    "date": Option(
        Section.PAIRING,
        "Of the {}'s STAC catalogue, use the items that start in this year, month or day.",
        "DATE",
    ),
    "asset": Option(Section.PAIRING, "Of the {}'s STAC items, the asset that is the map.", "NAME"),
    "values": Option(
        Section.READING,
        "Under --instances, whether the {}'s masks hold ids, or classes whose connected patches "
        "are the objects.",
        by_default="ids, unless they are plainly binary",
    ),
}
_OF_REFERENCE = {name: own.about("reference") for name, own in PER_SOURCE.items()}
_OF_MAPS = {name: own.about("prediction") for name, own in PER_SOURCE.items()}


class Classes(TypedDict, total=False):
    legend: Annotated[
        "LegendSource | None",
        Option(
            Section.CLASSES,
            "The classes: a table with the columns code and name, nnU-Net's dataset.json, or one "
            "of ade20k, cityscapes, corine, dynamic-world, esri, isprs, loveda, nlcd, voc and "
            "worldcover.",
            "NAME|FILE",
            more="It may also be a side-car file, a dict of names by code, or a `Legend`.",
        ),
    ]
    ignore: Annotated[
        "Codes | None",
        Option(
            Section.CLASSES,
            "Codes or names that are not classes, such as 255 or 0,Cloud. Pixels that have one in "
            "the reference are left out. Where only a map has one, that pixel counts as wrong.",
            "CODE,...",
        ),
    ]
    binary: Annotated[bool, Option(Section.CLASSES, "Read every code but 0 as 1.")]


class LegendLevels(TypedDict, total=False):
    legend_level: Annotated[
        str | Iterable[str] | None,
        Option(
            Section.CLASSES,
            "Also give the results with the classes grouped as these columns of the legend group "
            "them, such as level1,level2.",
            "COLUMN,...",
        ),
    ]


class ReferenceClasses(TypedDict, total=False):
    exclude_from_mean: Annotated[
        "Codes | None",
        Option(Section.CLASSES, "Score these classes, but leave them out of means.", "CODE,..."),
    ]
    reference_recode: Annotated["RecodeSource | None", _OF_REFERENCE["recode"]]


class MapClasses(TypedDict, total=False):
    predicted_recode: Annotated["RecodeSource | None", _OF_MAPS["recode"]]
    predicted_threshold: Annotated[float | None, _OF_MAPS["threshold"]]


class MapFiles(TypedDict, total=False):
    predicted_nodata: Annotated[Nodata | str | None, _OF_MAPS["nodata"]]
    predicted_band: Annotated[Band | None, _OF_MAPS["band"]]
    predicted_glob: Annotated[str | None, _OF_MAPS["glob"]]
    predicted_date: Annotated[int | str | None, _OF_MAPS["date"]]
    predicted_asset: Annotated[str | None, _OF_MAPS["asset"]]
    palette: Annotated[
        Palette | None,
        Option(
            Section.READING,
            "Read an image with a palette by its indices, or by its colours.",
            more="By default it is read by its indices, unless the two sides give the same "
            "colours to other indices.",
        ),
    ]
    mask: Annotated[
        Any,
        Option(
            Section.PLACES,
            "The study area: polygons, or a raster that is 0 or nodata outside it.",
            "FILE|FOLDER",
            more="It may also be an array, or a folder of masks.",
        ),
    ]
    as_is: Annotated[
        bool,
        Option(
            Section.READING,
            "Score the input as it is. Each doubt about what it means is then a note, not a stop.",
        ),
    ]


class ReferenceFiles(TypedDict, total=False):
    """How the reference is read, and how maps are matched to it."""

    reference_nodata: Annotated[Nodata | str | None, _OF_REFERENCE["nodata"]]
    reference_band: Annotated[Band | None, _OF_REFERENCE["band"]]
    reference_threshold: Annotated[float | None, _OF_REFERENCE["threshold"]]
    reference_glob: Annotated[str | None, _OF_REFERENCE["glob"]]
    reference_date: Annotated[int | str | None, _OF_REFERENCE["date"]]
    reference_asset: Annotated[str | None, _OF_REFERENCE["asset"]]
    field: Annotated[
        str | None,
        Option(Section.READING, "The field that holds the class of each polygon.", "NAME"),
    ]
    background: Annotated[
        int | str | None,
        Option(
            Section.READING,
            "The class of the ground outside polygons or annotations, or none to leave out that of "
            "the reference.",
            "CODE|none",
        ),
    ]
    channel_axis: Annotated[
        int | None,
        Option(
            Section.READING,
            "The class axis of one image's array of scores; -1 is the last.",
            "N",
            limits=Limits(-3, 3, whole=True),
            by_default="0",
        ),
    ]
    allow_unpaired: Annotated[
        bool, Option(Section.PAIRING, "Go on when a reference file has no prediction.")
    ]
    resize: Annotated[
        Resize | None,
        Option(
            Section.PAIRING,
            "Stretch a map with no georeferencing to its reference's size.",
            more="'bilinear' is for scores, and comes before the arg-max.",
        ),
    ]


class MaskValues(TypedDict, total=False):
    reference_values: Annotated[Values | None, _OF_REFERENCE["values"]]
    predicted_values: Annotated[Values | None, _OF_MAPS["values"]]


class Alignment(TypedDict, total=False):
    align: Annotated[
        Align,
        Option(
            Section.PAIRING,
            "How to resample a map on another grid. With auto, one twice as fine goes by majority.",
            default="auto",
            more="Any other goes by nearest neighbour. 'none' refuses such a map.",
        ),
    ]


class Gaps(TypedDict, total=False):
    missing: Annotated[
        Missing | None,
        Option(
            Section.READING,
            "Where a prediction has a gap, drop the pixel or count an error.",
            more="By default it is an error if there is no CRS. With one it is dropped, unless "
            "the gaps are scattered.",
        ),
    ]


class Zones(TypedDict, total=False):
    zones: Annotated[
        Any, Option(Section.PLACES, "Polygons or a raster of regions, such as provinces.", "FILE")
    ]
    zone_field: Annotated[
        str | None,
        Option(
            Section.PLACES,
            "The field that names the zones: of --zones or, without them, of sample points.",
            "NAME",
        ),
    ]


class ByZone(Zones, total=False):
    by: Annotated[
        Literal["zone"] | None, Option(Section.PLACES, "Give each zone apart, as --zones implies.")
    ]


class PairsTable(TypedDict, total=False):
    pairs: Annotated[
        StrPath | None,
        Option(
            Section.PAIRING,
            "A table of files, in place of folders. Its columns are reference, and predicted or "
            "predicted:NAME for each map.",
            "FILE",
            more="`predicted` may then pick some maps by name.",
        ),
    ]


class Spacing(TypedDict, total=False):
    spacing: Annotated[
        Sequence[float] | None,
        Option(
            Section.READING,
            "The size of a voxel along the array's axes. It makes a volume of a stack or an array. "
            "Two numbers are the size of an image's pixel.",
            "Z,Y,X",
            parsers.numbers,
            by_default="the header's",
            more="Labels are then (Z, Y, X) or (B, Z, Y, X), and scores (B, C, Z, Y, X).",
        ),
    ]


class Unions(TypedDict, total=False):
    union: Annotated[
        "Mapping[str, Codes] | Sequence[str] | str | None",
        Option(
            Section.CLASSES,
            "Also score these classes together, as in tumour=1,2,3. It may be repeated.",
            "NAME=CODES",
            repeats=True,
            more="It may also be a dict of codes by name.",
        ),
    ]


class Images(TypedDict, total=False):
    """The reference, and the units that its counts are kept for."""

    reference: Annotated[
        Any,
        Option(
            Section.READING,
            "The true classes: a raster, a volume, a folder of those, polygons or annotations.",
            "REF",
            more="It may also be a URL, a zip of masks, or an array (NumPy, Dask, xarray, or a "
            "tensor). A 3-D array is a batch of images, first axis first.",
        ),
    ]
    images: Annotated[
        Iterable[str] | None,
        Option(
            Section.PLACES,
            "A name for each image, in order, such as the file names of a batch.",
            flag=None,
        ),
    ]
    group: Annotated[
        Grouping | StrPath | None,
        Option(
            Section.PLACES,
            "Put images in groups, such as cities or patients: by sub-folder, by a column of "
            "--pairs, or by a table with the columns image and group.",
            "folder|COLUMN|FILE",
            more="It may also be a dict by image, or a list.",
        ),
    ]
    tile: Annotated[
        int | None,
        Option(
            Section.PLACES,
            "Keep counts for square tiles of this many pixels.",
            "N",
            limits=Limits(1, whole=True),
            more="By default it suits the scene, and in a folder or batch each image is one unit.",
        ),
    ]


class Grains(TypedDict, total=False):
    grains: Annotated[
        int | Iterable[int] | None,
        Option(
            Section.SPREAD,
            "The pixel sizes to try. At grain 4, each 4 × 4 pixels take their majority class.",
            "N,N,...",
            parsers.whole_numbers,
        ),
    ]


class ScoreBands(TypedDict, total=False):
    positive: Annotated[
        int | str | None,
        Option(
            Section.SCORES,
            "The class that a single band of scores is for.",
            "CODE",
            more="It may be left out when the reference is 0 and one other code.",
        ),
    ]
    classes: Annotated[
        "Codes | None",
        Option(
            Section.SCORES,
            "The class of each band of scores.",
            "CODE,...",
            more="By default they are the legend's classes or the reference's, in ascending "
            "order, if those are as many as the bands; failing that 0, 1, 2 and so on.",
        ),
    ]
    logits: Annotated[
        bool,
        Option(
            Section.SCORES,
            "The scores are logits, not probabilities.",
            more="Several bands are put through a softmax.",
        ),
    ]


class ScoresBeside(ScoreBands, total=False):
    scores: Annotated[
        Sequence[Any] | Any,
        Option(
            Section.SCORES,
            "A model's probabilities or logits. Give them for each map, in the maps' order.",
            "SCORES",
            repeats=True,
            more="Each is a source or `ScoreCounts`, and several go in a list or in a dict by map.",
        ),
    ]


class Running(TypedDict, total=False):
    workers: Annotated[
        int | None,
        Option(
            Section.RUNNING,
            "The most threads to use.",
            "N",
            limits=Limits(1, whole=True),
            by_default="one for each core",
        ),
    ]
    scheduler: Annotated[
        str | None,
        Option(
            Section.RUNNING,
            "The address of a Dask scheduler to run on.",
            "ADDRESS",
            more="An active ``Client`` is used without it.",
        ),
    ]
    progress: Annotated[
        bool, Option(Section.RUNNING, "Show a progress bar on standard error.", flag=None)
    ]


class OneMap(Classes, MapClasses, MapFiles): ...


class _TwoSides(Classes, ReferenceClasses, MapFiles, ReferenceFiles, Annotations, Alignment): ...


class FileOptions(_TwoSides, MapClasses, Resolution, Gaps): ...


class RequestOptions(
    FileOptions, Zones, PairsTable, Spacing, Unions, Ids, MaskValues, Erosion, MeasureOptions
):
    """All that decides a pixel's class and what is measured of it. A saved run records these."""


class ScanOptions(Images, RequestOptions, Running): ...


class CountOptions(ScanOptions, Grains): ...


class ScoreOptions(
    Images, ScoreBands, _TwoSides, Zones, PairsTable, Spacing, Erosion, Running, total=False
):
    missing: Annotated[
        Literal["drop"] | None,
        Option(Section.READING, "Leave out the pixels that have no scores, however many they are."),
    ]


class ChangeOptions(ByZone, OneMap, LegendLevels, Alignment, Running, total=False):
    bands: Annotated[
        Bands | None,
        Option(
            Section.READING,
            "The bands of one stack that are the dates, from 1.",
            "N,N,...|all",
            parsers.bands,
            by_default="all",
        ),
    ]
    change_map: Annotated[
        StrPath | None,
        Option(
            Section.OUTPUT,
            "Write each pixel's transition from the first date to the last, as a GeoTIFF.",
            "FILE.tif",
        ),
    ]
    trajectory_map: Annotated[
        StrPath | None,
        Option(
            Section.OUTPUT,
            "Write how often each pixel changed, and when it first and last did, as a GeoTIFF.",
            "FILE.tif",
        ),
    ]


def has_rasters(options: Mapping[str, object]) -> bool:
    """Whether there is anything to scan, or else only counts that are already made."""
    return options.get("reference") is not None or options.get("pairs") is not None
