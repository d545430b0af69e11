"""Every flag, under the heading that `--help` gives it. Each is named as its keyword argument."""

from collections.abc import Sequence
from typing import Any

import click

from segeval.options import parsers
from segeval.text import listing

FORMATS = ["table", "json", "csv", "markdown", "latex"]
Flag = dict[str, Any]  # the keyword arguments of `click.option`


def _takes(metavar: str, help: str, type: Any = None, **more: Any) -> Flag:
    return {"metavar": metavar, "help": help, "type": type, **more}


def _choice(choices: Sequence[str], help: str) -> Flag:
    return {"type": click.Choice(choices), "help": help}


def _choice_or_first(choices: Sequence[str], help: str) -> Flag:
    """The first choice is the library's default."""
    return _choice(choices, f"{help}  [default: {choices[0]}]")


def _switch(help: str) -> Flag:
    return {"is_flag": True, "help": help}


def _own_option(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    if key not in PER_SOURCE or not value:
        raise ValueError(f"'{text}' is not KEY=VALUE with one of the keys {listing(PER_SOURCE)}")
    return key, (PER_SOURCE[key]["type"] or str)(value)


def _for_both_sides(*names: str) -> dict[str, Flag]:
    return {
        f"{side}_{name}": PER_SOURCE[name] | {"help": PER_SOURCE[name]["help"].format(noun)}
        for name in names
        for side, noun in (("reference", "reference"), ("predicted", "prediction"))
    }


_POSITIVE, _SHARE = click.IntRange(min=1), click.FloatRange(0, 1)
_LEVEL = click.FloatRange(0, 1, min_open=True, max_open=True)
PER_SOURCE = {
    "recode": _takes(
        "RECODING",
        "Change the {}'s codes: OLD=NEW pairs such as 1=0,5=2, a crosswalk table, or a built-in "
        "name such as cityscapes-train.",
    ),
    "nodata": _takes("VALUE|none", "The {}'s nodata value, in place of the file's own."),
    "band": _takes(
        "N|argmax",
        "The band of the {} to read, or argmax for a band of scores per class.",
        parsers.number_or("argmax"),
    ),
    "threshold": _takes(
        "VALUE", "Read the {} as 1 from this value up, and 0 below. Implies --binary.", float
    ),
    "glob": _takes("PATTERN", "In the {}'s folder, use only the files that match."),
}
SECTIONS: dict[str, dict[str, Flag]] = {
    "Sample size": {
        "size": _takes("N", "Draw this many points in all.", _POSITIVE),
        "target_se": _takes(
            "S",
            "Draw enough points for this standard error of overall accuracy.  [default: 0.01]",
            parsers.one_share,
        ),
        "target_area": _takes(
            "CODE=MARGIN",
            "Draw enough points for this margin of one class's area, such as Forest=10%.",
            parsers.by_class,
        ),
        "expected_accuracy": _takes(
            "U|CODE=U,...",
            "Your guess at user's accuracy, for all classes or for each.  [default: 0.8]",
            parsers.share_or_by_class,
        ),
        "expected_share": _takes(
            "CODE=Q,...",
            "With --target-area, your guess at that class's true share of any of the strata.",
            parsers.by_class,
        ),
        "allocation": _choice_or_first(
            ["neyman", "proportional", "equal"], "How the points are divided among the strata."
        ),
        "min_per_stratum": _takes("N", "The fewest points in a stratum.  [default: 50]", _POSITIVE),
    },
    "Sample points": {
        "samples": _takes("FILE", "The labelled points or plots: a table or a vector file."),
        "x_field": _takes("NAME", "The column of x or longitude, if it has an unusual name."),
        "y_field": _takes("NAME", "The column of y or latitude."),
        "crs": _takes(
            "CRS", "The points' CRS, such as EPSG:32618. A table from another tool needs it."
        ),
        "predicted_field": _takes("NAME", "The column of map classes, in place of PREDICTED."),
        "alternate_field": _takes(
            "NAME", "The column of a second label. A map is right if it has either."
        ),
        "before_field": _takes(
            "NAME", "For a change map, the column of earlier labels. --field has the later ones."
        ),
    },
    "Sample design": {
        "design": _choice_or_first(["stratified", "simple"], "The kind of random sample."),
        "drawn": _choice(
            ["pixels", "area"], "What had an equal chance to be drawn: each pixel, or each hectare."
        ),
        "strata": _takes(
            "FILE", "A raster or polygons of the strata.  [default: the map's classes]"
        ),
        "strata_field": _takes(
            "NAME", "The field that names the strata, in --strata or else in --samples, or none."
        ),
        "strata_sizes": _takes(
            "N,N,...|FILE",
            "Each stratum's pixels, area or proportion: in order, as NAME=N, or in a table.",
            parsers.sizes,
        ),
        "hectares_per_unit": _takes("HA", "The area of one unit of --strata-sizes.", float),
        "cluster_field": _takes(
            "NAME", "The column that names each point's plot, if whole plots were drawn, or none."
        ),
        "weight_field": _takes("NAME", "The column of each point's sampling weight, or none."),
        "fpc": _switch("Apply the finite population correction."),
    },
    "Classes": {
        "legend": _takes(
            "NAME|FILE",
            "The classes: a table with the columns code and name, or one of ade20k, cityscapes, "
            "corine, dynamic-world, esri, isprs, loveda, nlcd, voc and worldcover.",
        ),
        "ignore": _takes(
            "CODES",
            "Codes or names that are not classes, such as 255 or 0,Cloud. In the reference such a "
            "pixel is left out, and in a prediction it is an error.",
        ),
        "exclude_from_mean": _takes("CODES", "Score these classes, but leave them out of means."),
        "binary": _switch("Read every code but 0 as 1."),
        **_for_both_sides("recode"),
    },
    "Reading files": {
        "reference": _takes("REF", "The true classes: a raster, a folder of masks, or polygons."),
        "field": _takes("NAME", "The field that holds the class of each reference polygon."),
        "background": _takes(
            "CODE|none",
            "The class of the ground outside the reference's polygons, or none to leave it out.",
        ),
        "rows": _choice(["reference", "predicted"], "Which side the table's rows are."),
        "bands": _takes("N,N,...|all", "The bands of one stack that are the dates.", parsers.bands),
        **_for_both_sides("nodata"),
        "missing": _choice(
            ["drop", "wrong"], "Where a prediction has a gap, drop the pixel or count an error."
        ),
        **_for_both_sides("band", "threshold"),
        "channel_axis": _takes(
            "N", "The class axis of an array of scores; -1 is the last.  [default: 0]", int
        ),
        "palette": _choice(
            ["index", "colour"], "Read an image with a palette by its indices, or by its colours."
        ),
        "for": _takes(
            "MAP KEY=VALUE",
            "Give one map its own recode, nodata, band, threshold or glob, as in "
            "--for esri band=2. It may be repeated.",
            (str, _own_option),
            multiple=True,
        ),
        "as_is": _switch(
            "Score the input as it is. Each doubt about what it means is then a note, not a stop."
        ),
    },
    "Pairing and aligning files": {
        "pairs": _takes(
            "FILE",
            "A table of files, in place of folders. Its columns are reference, and predicted or "
            "predicted:NAME for each map.",
        ),
        **_for_both_sides("glob"),
        "allow_unpaired": _switch("Go on when a reference file has no prediction."),
        "align": _choice_or_first(
            ["auto", "nearest", "majority", "none"],
            "How to resample a map on another grid. With auto, one twice as fine goes by majority.",
        ),
        "resize": _choice(
            ["nearest", "bilinear"], "Stretch a map with no georeferencing to its reference's size."
        ),
    },
    "Places": {
        "mask": _takes(
            "FILE|FOLDER", "The study area: polygons, or a raster that is 0 or nodata outside it."
        ),
        "zones": _takes("FILE", "Polygons or a raster of regions, such as provinces."),
        "zone_field": _takes("NAME", "The field that names each polygon's zone."),
        "group": _takes(
            "folder|COLUMN|FILE",
            "Put images in groups, such as cities or patients: by sub-folder, by a column of "
            "--pairs, or by a table with the columns image and group.",
        ),
        "tile": _takes("N", "Keep counts for square tiles of N pixels.", _POSITIVE),
        "by": _choice(["tile", "image", "zone", "group"], "Also score each of these apart."),
    },
    "Spread from place to place": {
        "extents": _takes("N,N,...", "The tile sizes to try, in pixels.", parsers.whole_numbers),
        "grains": _takes(
            "N,N,...",
            "The pixel sizes to try. At grain 4, each 4 × 4 pixels take their majority class.",
            parsers.whole_numbers,
        ),
        "min_gini": _takes(
            "G",
            "Leave a place out of the spread if it is nearly one class: if its Gini impurity is "
            "below G.  [default: only for MICE and ICE, at 0.1 or half the whole map's if less]",
            _SHARE,
        ),
        "min_scored": _takes(
            "SHARE",
            "Leave a tile out of the spread if less of it is scored.  [default: 0.25, though 100 "
            "pixels are enough except for MICE and ICE]",
            _SHARE,
        ),
    },
    "Metrics": {
        "metric": _takes(
            "NAME",
            "The metric to judge and rank by, such as mean_iou or iou:Car.  "
            "[default: mice, or in binary masks the foreground's iou]",
        ),
        "metrics": _takes("NAME,NAME,...", "The metrics to show in tables, such as mice,iou."),
        "weight": _choice(
            ["pixels", "area"],
            "Count pixels, or their ground area.  [default: area if the pixels' areas vary]",
        ),
        "prevalence": _takes(
            "equal|CODE=SHARE,...",
            "Give the metrics as they would be if the classes had these shares.",
            parsers.shares,
        ),
        "fail_if": _takes(
            "'METRIC<NUMBER'",
            "Exit with 3 if this holds, or if the metric is undefined. It may be repeated.",
            multiple=True,
        ),
    },
    "Intervals and tests": {
        "baseline": _takes("MAP", "The map to compare the others with.  [default: the first]"),
        "model": _takes(
            "NAME=GLOB",
            "Treat these maps as training runs of one model, as in unet='runs/unet_*'. Give it "
            "once for each model.",
            parsers.named_pattern,
            multiple=True,
        ),
        "block": _takes(
            "N|image|zone|group",
            "What intervals treat as independent: squares of N pixels, images, zones or groups.  "
            "[default: groups, images or squares, allowing for neighbours that are alike]",
            parsers.number_or("image", "zone", "group"),
        ),
        "confidence": _takes("LEVEL", "The level of intervals.  [default: 0.95]", _LEVEL),
        "interval": _choice_or_first(
            ["adjusted", "wald"], "Intervals that hold for rare classes too, or symmetric ones."
        ),
        "seed": _takes("N", "", click.IntRange(min=0)),
    },
    "Boundaries and objects, in pixels": {
        "erode": _takes("R", "Leave out pixels within R of another class in the reference.", float),
        "tolerance": _takes("R", "Also score with predictions allowed to be R off.", int),
        "boundary": _switch("Add Boundary IoU, boundary F1 and surface Dice."),
        "boundary_width": _takes(
            "D",
            "The width of Boundary IoU's band.  [default: 3 with a CRS, or 2% of the diagonal]",
            int,
        ),
        "boundary_tolerance": _takes(
            "T",
            "How far off an edge may be.  [default: 2 with a CRS, or 0.75% of the diagonal]",
            float,
        ),
        "objects": _switch("Add found, missed and false objects, and panoptic quality."),
        "min_object": _takes("N", "Drop smaller objects from both sides. Implies --objects.", int),
    },
    "Class scores, for AUPRC": {
        "scores": _takes(
            "SCORES",
            "A model's probabilities or logits. Give it once for each map, in their order.",
            multiple=True,
        ),
        "positive": _takes("CODE", "The class that a single band of scores is for."),
        "classes": _takes("CODES", "The class of each band of scores."),
        "logits": _switch("The scores are logits, not probabilities."),
    },
    "Output": {
        "format": _choice_or_first(FORMATS, "How to print results.") | {"default": "table"},
        "output": _takes(
            "FILE",
            "Write the points to a new .gpkg, .csv, .geojson or .kml. Without it, only plan.",
        ),
        "blind": _switch("Leave each point's map class and weight out of the file."),
        "report": _takes("FILE.html", "Write a report with figures, as one HTML file."),
        "photos": _takes("FOLDER|FILE", "Imagery to show under the report's worst places."),
        "tables": _takes("FILE.xlsx|FOLDER", "Write every table, as a workbook or as CSV files."),
        "save": _takes("RUN.nc", "Save the counts. That file can then stand in for the rasters."),
        "layer": _takes("FILE.gpkg", "Write the zones, tiles or points with their results."),
        "error_map": _takes("FILE.tif|FOLDER", "Write where a map is right, and what it confused."),
        "tile_map": _takes("FILE.tif", "Write a pixel for each tile, and a band for each metric."),
        "change_map": _takes(
            "FILE.tif", "Write each pixel's transition from the first date to the last."
        ),
    },
    "Running": {
        "workers": _takes("N", "Threads to use.  [default: one for each core]", _POSITIVE),
        "scheduler": _takes("ADDRESS", "A Dask scheduler to run on."),
    },
}
FLAGS = {name: flag for section in SECTIONS.values() for name, flag in section.items()}
