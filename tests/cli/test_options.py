"""Every option of every verb changes the result or is refused, and a saved run equals a live one.

The options come from the verbs themselves, so a new one fails here until it has an example.
"""

import json
import os
import re
import shlex
import shutil
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from click.testing import CliRunner
from rasterio.transform import Affine

import segeval
from segeval.cli.group import main
from tests.catalogues import collection, item
from tests.helpers import UTM, patches, run, spoiled, text, tif, vector
from tests.instances.helpers import runs_of

SHAPE = 96, 128
DEGREES = {"crs": "EPSG:4326", "transform": Affine(0.25, 0, 0, 0, -0.25, 70)}
SCORED = "{p} --reference {r}"
LINES = {
    "evaluate": SCORED,
    "reproducibility": SCORED,
    "compare": f"{{q}} {SCORED}",
    "report": f"{{q}} {SCORED} --output out/report.html",
    "curves": "{s} --reference {r}",
    "estimate": "{p} --samples {samples} --field truth --crs EPSG:4326 --drawn pixels",
    "sample": "{p}",
    "change": "{r} {p}",
    "matrix": "matrix.csv --rows reference",
    "inspect": "{r} {p}",
}
FILES = {name: f"{name}.tif" for name in "pqrs"} | {"samples": "samples.csv"}
FOLDERS = {"r": "r", "p": "p", "q": "q", "s": "s"}
STACKS = {name: f"{name}-stack.tif" for name in "pqrs"}
PLAIN = {name: f"{name}.npy" for name in "pqrs"}
POLYGONS = {"r": "r.gpkg", "p": "p.gpkg", "q": "q.gpkg"}
RUNS = {name: f"{name}.csv" for name in "pqr"}
SIZES = "--strata-sizes 400,300,200,100"
# Each option's value, then the other words and files with which it has to matter.
EXAMPLES = {
    "legend": ("legend.csv",),
    "legend_level": ("level", "--legend legend.csv"),
    "interpreters": ("other,truth", "--as-is"),
    "trajectory_map": ("out/trajectories.tif",),
    "ignore": ("1",),
    "exclude_from_mean": ("1",),
    "binary": ("",),
    "reference_recode": ("1=0",),
    "predicted_recode": ("1=0",),
    "reference_nodata": ("1",),
    "predicted_nodata": ("1", "--as-is"),
    "reference_band": ("2", "", {"r": STACKS["r"]}),
    "predicted_band": ("2", "", STACKS | {"r": "r.tif"}),
    "reference_threshold": ("2", "--as-is"),
    "predicted_threshold": ("2", "--as-is"),
    "reference_date": ("2020", "", {"r": "years.json"}),
    "predicted_date": ("2020", "", {"p": "years.json", "q": "again.json", "s": "scores.json"}),
    "reference_asset": ("other", "", {"r": "r.json"}),
    "predicted_asset": ("other", "", {name: f"{name}.json" for name in "pqs"}),
    "reference_glob": ("a*", "", FOLDERS),
    "predicted_glob": ("a*", "--allow-unpaired", FOLDERS),
    "for": ("p.tif nodata=1", "--as-is"),
    "mask": ("q.tif",),
    "resize": ("nearest", "", {"p": "small.npy", "q": "q.tif", "s": "small-scores.npy"}),
    "channel_axis": ("-1", "", {"p": "last.npy", "s": "last.npy"}),
    "x_field": ("x", "--x-field half_x --y-field y"),
    "y_field": ("y", "--x-field x --y-field top"),
    "palette": ("colour", "--legend legend.csv --as-is", {"p": "palette.tif", "r": "palette.tif"}),
    "missing": ("wrong", "--predicted-nodata 1"),
    "as_is": ("", "", {"p": "tagged.tif", "r": "tagged.tif"}),
    "background": ("0", "--field id --as-is", {"r": "zones.gpkg"}),
    "align": ("nearest", "", {"p": "fine.tif", "s": "fine.tif"}),
    "allow_unpaired": ("", "--predicted-glob a*", FOLDERS),
    "field": ("other", "--field id --as-is", {"r": "zones.gpkg"}),
    "zones": ("q.tif", "--by zone --zones p.tif"),
    "zone_field": ("other", "--by zone --block zone --zones zones.gpkg --zone-field id"),
    "tile": ("32", "--by tile"),
    "extents": ("16,48",),
    "grains": ("2",),
    "scores": ("s.tif",),
    "positive": ("2", "--scores band.tif --positive 1", {"s": "band.tif"}),
    "classes": ("3,2,1,0", "--scores s.tif"),
    "logits": ("", "--scores logits.tif", {"s": "logits.tif"}),
    "by": ("tile",),
    "weight": ("pixels",),
    "prevalence": ("equal",),
    "baseline": ("p",),
    "pairs": ("pairs.csv", "", {"p": "", "q": "", "s": "", "r": None}),
    "group": ("groups.csv", "--by group", FOLDERS),
    "erode": ("1",),
    "tolerance": ("1",),
    "boundary": ("",),
    "boundary_width": ("1", "--boundary"),
    "boundary_tolerance": ("1", "--boundary"),
    "objects": ("",),
    "min_object": ("5", "--objects"),
    "instances": ("", "--as-is"),
    "object_iou": ("0.9", "--objects"),
    "id_divisor": ("3", "--instances --as-is"),
    "crowds": ("1", "--id-divisor 2 --as-is"),
    "reference_values": ("classes", "--instances --as-is"),
    "predicted_values": ("classes", "--instances --as-is"),
    "resolution": ("0.5", "--field id --resolution 1 --as-is", POLYGONS),
    "image_size": ("128x96", "--image-size 96x128 --run-order columns --as-is", RUNS),
    "run_order": ("rows", "--as-is", {"r": "r.csv"}),
    "distances": ("", "", PLAIN),
    "spacing": ("1,2", "--distances", PLAIN),
    "union": ("u=1,2",),
    "multilabel": ("", "--as-is", {name: f"{name}-masks.npy" for name in "pqr"}),
    "average": ("images", "", FOLDERS),
    "metric": ("iou:1",),
    "metrics": ("kappa,f1",),
    "fail_if": ("accuracy>2",),
    "photos": ("q.tif", "--report out/other.html --metric mice"),
    "block": ("32",),
    "confidence": ("0.5", SIZES),
    "min_gini": ("0.7",),
    "min_scored": ("0.9", "--ignore 1"),
    "seed": ("1", "--output out/points.csv"),
    "interval": ("wald", SIZES),
    "model": ("m={p}",),
    "reference": ("q.tif",),
    "samples": ("fewer.csv",),
    "crs": ("EPSG:4807",),
    "design": ("simple",),
    "drawn": ("area",),
    "strata": ("q.tif",),
    "strata_field": ("other", SIZES),
    "predicted_field": ("truth", f"{SIZES} --predicted-field other", {"p": ""}),
    "strata_sizes": ("400,300,200,100",),
    "hectares_per_unit": ("2", SIZES),
    "fpc": ("", SIZES),
    "rows": ("predicted",),
    "save": ("out/run.nc",),
    "report": ("out/other.html",),
    "error_map": ("out/errors.tif",),
    "tile_map": ("out/tiles.tif",),
    "change_map": ("out/change.tif",),
    "tables": ("out/tables.xlsx",),
    "layer": ("out/layer.gpkg", "--zones r.tif"),
    "output": ("out/points.csv",),
    "size": ("300",),
    "target_se": ("0.05",),
    "target_area": ("1=20%",),
    "expected_accuracy": ("0.9",),
    "expected_share": ("0=0.2", "--target-area 1=20%"),
    "allocation": ("equal",),
    "min_per_stratum": ("450",),
    "blind": ("", "--output out/points.csv"),
    "bands": ("2,1", "", {"r": "", "p": STACKS["p"]}),
    "cluster_field": ("top", "--design simple"),
    "weight_field": ("top",),
    "alternate_field": ("other",),
    "before_field": ("other", "", {"p": "change.tif"}),
}
# These say how to run or print, and their own tests show that they change no number.
OF_RUNNING = {"workers", "scheduler", "format", "full", "percent", "digits", "help_all"}
OF_THE_REPORT = ("baseline", "extents", "grains", "min_gini", "min_scored")
WITH_A_REPORT = "--report out/other.html"
TWO_MAPS = {
    "evaluate": {"p": "q.tif p.tif"},
    "compare": {},
    "reproducibility": {"p": "q.tif p.tif"},
}
BY_VERB = {
    **{
        (verb, name): (EXAMPLES[name][0], f"{WITH_A_REPORT} --ignore 1", TWO_MAPS[verb])
        for verb, names in (
            ("evaluate", OF_THE_REPORT),
            ("compare", OF_THE_REPORT[1:]),
            ("reproducibility", OF_THE_REPORT[:1]),
        )
        for name in names
    },
    ("reproducibility", "zone_field"): ("other", "--zones zones.gpkg --zone-field id"),
    ("reproducibility", "block"): ("32", "--model m=p.tif"),
    ("reproducibility", "interval"): ("wald", "--model m=p.tif"),
    ("reproducibility", "by"): ("tile", "--zones r.tif --layer out/layer.gpkg"),
    ("reproducibility", "union"): ("u=1,2", WITH_A_REPORT),
    ("reproducibility", "legend_level"): ("level", f"--legend legend.csv {WITH_A_REPORT}"),
    ("sample", "field"): ("a,b", "--output out/points.csv"),
    ("sample", "zones"): ("q.tif",),
    ("sample", "zone_field"): ("other", "--zones zones.gpkg --zone-field id"),
    ("curves", "spacing"): ("1,1,1", "--positive 1 --by image", dict.fromkeys("rs", "r-masks.npy")),
    ("report", "by"): ("tile", "--tables out/tables"),
    ("report", "fail_if"): ("accuracy<2",),
    ("report", "output"): ("out/other.html",),
    ("compare", "scores"): ("s.tif --scores s.tif",),
    ("compare", "positive"): ("2", "--scores band.tif --scores ./band.tif --positive 1"),
    ("compare", "classes"): ("3,2,1,0", "--scores s.tif --scores ./s.tif"),
    ("compare", "logits"): ("", "--scores logits.tif --scores ./logits.tif"),
    ("compare", "model"): ("a={p} --model b={q}",),
    ("report", "photos"): ("q.tif", "--metric mice"),
    ("curves", "align"): ("majority", "", {"s": "fine.tif"}),
    ("curves", "as_is"): ("", "--positive 1", {"r": "tagged.tif", "s": "band.tif"}),
    ("curves", "missing"): ("drop", "--positive 1 --predicted-nodata 1", {"s": "p.tif"}),
    ("curves", "fail_if"): ("mean_auprc>2",),
    ("curves", "pairs"): ("scores.csv", "", {"s": "", "r": None}),
    ("reproducibility", "group"): ("groups.csv", "", FOLDERS),
    ("curves", "for"): ("s.tif band=2", "--positive 1"),
    ("estimate", "predicted_glob"): ("a*", "", FOLDERS),
    ("curves", "predicted_band"): ("2", "--positive 1"),
    ("estimate", "missing"): ("drop", "--predicted-nodata 1"),
    ("estimate", "as_is"): ("", "--predicted-nodata 1"),
    ("estimate", "predicted_nodata"): ("1", "--missing drop"),
    ("estimate", "for"): ("p.tif nodata=1", "--missing drop"),
    ("curves", "predicted_nodata"): ("1", "--positive 1 --as-is", {"s": "p.tif"}),
    ("estimate", "by"): ("zone",),
    ("estimate", "zones"): ("q.tif",),
    ("estimate", "zone_field"): ("other",),
    ("estimate", "baseline"): ("q", "", {"p": "p.tif q.tif"}),
    ("change", "as_is"): ("", "", {"r": "tagged.tif", "p": "white.tif"}),
    ("change", "by"): ("zone",),
    ("change", "zones"): ("q.tif",),
    ("change", "palette"): ("colour", "--legend legend.csv --as-is", {"p": "palette.tif"}),
    ("change", "zone_field"): ("other", "--zones zones.gpkg --zone-field id"),
    ("change", "predicted_band"): ("2", "", STACKS),
    ("change", "predicted_date"): ("2020", "", {"r": "again.json", "p": "years.json"}),
    ("change", "predicted_asset"): ("other", "", {"r": "q.json", "p": "p.json"}),
    ("change", "predicted_glob"): ("a*", "", FOLDERS),
    ("sample", "predicted_glob"): ("a*", "", FOLDERS),
    ("curves", "image_size"): (
        "96x128",
        "--resize nearest --run-order columns --positive 1",
        {"r": "r.csv", "s": "tall-band.npy"},
    ),
    ("inspect", "image_size"): ("128x96", "", {"r": "r.csv"}),
    ("inspect", "run_order"): ("rows", "", {"r": "rows.csv"}),
    ("inspect", "field"): ("id", "", {"r": "zones.gpkg"}),
}
# Zones imply --by zone on these verbs, and without them it is refused.
REFUSED = {("curves", "align"), ("estimate", "by"), ("change", "by")}
# Released programs pass these, so they get a note where a new flag would be refused.
NOTED = {
    ("inspect", "exclude_from_mean"),
    ("inspect", "missing"),
    ("inspect", "as_is"),
    ("inspect", "background"),
}


def options_of(verb):
    flags = (param.opts[0] for param in main.commands[verb].params)
    names = {flag[2:].replace("-", "_") for flag in flags if flag.startswith("--")}
    if verb == "report":  # it is slow, and gets its counts as `evaluate` does
        names -= options_of("evaluate") - {
            "weight",
            "average",
            "block",
            "confidence",
            "interval",
            "model",
            "metric",
            "metrics",
            "photos",
            "fail_if",
            "by",
            *OF_THE_REPORT,
        }
    return names - OF_RUNNING


CASES = [(verb, option) for verb in main.commands for option in sorted(options_of(verb))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("options"))
        truth, random = patches(0, SHAPE), np.random.default_rng(0)
        scores = (np.arange(4)[:, None, None] == truth) / 4 + random.random((4, *SHAPE)) * 0.75
        rasters = {"r": truth, "p": spoiled(truth, 1), "q": spoiled(truth, 2, 0.4), "s": scores}
        for name, array in rasters.items():
            for path in (f"{name}.tif", f"{name}/a.tif", f"{name}/b.tif"):
                tif(path, array, **DEGREES)
            first = array if array.ndim == 2 else array[0]
            np.save(PLAIN[name], array)
            np.save(f"{name}-masks.npy", [first > 0, first > 1])
            text(f"{name}.csv", f"id,rle\na,{runs_of(first > 1)}\n")
            vector(f"{name}.gpkg", [shapely.box(0, 0, 30, ord(name) / 7)], UTM["crs"], id=[1])
            tif(STACKS[name], [first[::-1], first], **DEGREES)
            other = {"href": "other-s.tif" if name == "s" else "q.tif" if name == "p" else "p.tif"}
            own = item(f"{name}.tif")
            collection(f"{name}.json", [own | {"assets": own["assets"] | {"other": other}}])
        for name, of in (("years", "p"), ("again", "q"), ("scores", "s")):
            collection(
                f"{name}.json", [item(f"{of}.tif", f"{year}-01-01") for year in (2020, 2021)]
            )
        np.save("small.npy", truth[::2, ::2])
        np.save("small-scores.npy", scores[:, ::2, ::2])
        np.save("tall-band.npy", scores[1].repeat(2, axis=0))
        text("rows.csv", f"id,rle\na,{runs_of(truth > 1, 'C')}\n")
        np.save("last.npy", np.moveaxis(scores, 0, -1))
        tif("tagged.tif", (truth > 1).astype("u1"), nodata=0, **DEGREES)
        tif("white.tif", (truth > 1).astype("u1") * 255, **DEGREES)
        tif("band.tif", scores[1], **DEGREES)
        tif("other-s.tif", scores[::-1], **DEGREES)
        tif("logits.tif", scores * 8 - 4, **DEGREES)
        finer = DEGREES | {"transform": DEGREES["transform"] * Affine.scale(1 / 3)}
        tif("fine.tif", spoiled(np.kron(truth, np.ones((3, 3), np.uint8)), 3, 0.5), **finer)
        tif("palette.tif", truth, colours={k: (255 - k, 0, 0) for k in range(4)}, **DEGREES)
        text(
            "legend.csv",
            "code,name,colour,level\n"
            + "".join(f"{k},c{k},#{252 + k:x}0000,g{k // 2}\n" for k in range(4)),
        )
        boxes = [shapely.box(8 * k, 50, 8 * k + 8, 70) for k in range(4)]
        vector("zones.gpkg", boxes, id=[0, 1, 2, 3], other=[1, 1, 0, 0])
        points = [
            f"{(col + 0.5) / 4},{70 - (row + 0.5) / 4},{truth[row, col]},{rasters['q'][row, col]},"
            f"{col / 8},69.9\n"
            for row, col in random.integers(SHAPE, size=(200, 2))
        ]
        text("samples.csv", "x,y,truth,other,half_x,top\n" + "".join(points))
        text("fewer.csv", "x,y,truth,other,half_x,top\n" + "".join(points[:100]))
        text("pairs.csv", "reference,predicted:p,predicted:q\nr.tif,p.tif,q.tif\n")
        text("scores.csv", "reference,predicted\nr.tif,s.tif\n")
        text("groups.csv", "image,group\na,north\nb,south\nr,east\n")
        run("change", "q.tif", "q/a.tif", "--change-map", "change.tif")
        text("matrix.csv", "9,1,0,2\n3,8,1,0\n0,2,7,1\n1,1,1,9\n")
        return Path.cwd()


@pytest.fixture(scope="module")
def count_once():
    """Many commands differ only in what they make of the same counts."""
    count, known = segeval.count, {}

    def once(**options):
        if (key := repr(options)) not in known:
            known[key] = count(**options)
        return known[key]

    return once


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch, blank_charts, count_once):
    monkeypatch.setattr(segeval, "count", count_once)
    monkeypatch.chdir(folder)
    os.makedirs("out", exist_ok=True)


def words(verb, *options, given):
    """The verb's line, with the examples' other flags that it has and perhaps the options."""
    files, others, own = dict(FILES), "", []
    for option in options:
        example = BY_VERB.get((verb, option), EXAMPLES[option])
        value, more, its_files = (*example, *("", {})[len(example) - 1 :])
        files, others = files | its_files, f"{others} {more}"
        own.append(f"--{option.replace('_', '-')} {value}")
    line = LINES[verb].format(**files).replace("--reference None", "")
    start, *flags = re.split(r" (?=--)", f"{line} {others}")
    flags += [flag.format(**files) for flag in own] * given
    known = {param.opts[0] for param in main.commands[verb].params}
    if verb == "reproducibility" and "by" not in options:  # there it is only for the layer
        known.remove("--by")
    latest = {_name_of(flag): flag for flag in flags if flag.split()[0] in known}
    return [verb, *shlex.split(" ".join([start, *latest.values()]))]


def _name_of(flag):
    is_repeated = flag.startswith(("--model", "--scores ./"))
    return flag if is_repeated else flag.split()[0]


def _content(file):
    """The text of a table, a page without the command that made it, or the layers of a file."""
    if file.suffix == ".gpkg":
        return pyogrio.list_layers(file).tolist()
    if file.suffix in (".csv", ".html"):
        return file.read_text("utf-8").partition('id="reproduce"')[0]
    return None


def empty_out():
    shutil.rmtree("out")
    os.mkdir("out")


def outcome(arguments):
    """The numbers that a command gives and the files that it writes, or None if it is refused."""
    empty_out()
    form = [] if arguments[0] == "report" else ["--format", "json"]
    result = CliRunner().invoke(main, [*arguments, *form], catch_exceptions=False)
    if result.exit_code:
        assert "Error: " in result.stderr or "Failed: " in result.stderr
        return None if "Error: " in result.stderr else result.stderr
    files = {str(file): _content(file) for file in Path("out").rglob("*")}
    printed = json.loads(result.stdout) if form else {}
    return printed | {"notes": None, "files": files}


@cache
def shared_outcome(*arguments):
    """Many cases run the same command, and nothing changes its inputs."""
    return outcome(arguments)


@pytest.mark.parametrize(("verb", "option"), CASES)
def test_an_option_changes_the_result_or_is_refused(verb, option):
    without, changed = (
        shared_outcome(*words(verb, option, given=given)) for given in (False, True)
    )
    assert (changed is None) == ((verb, option) in REFUSED)
    if (verb, option) in NOTED:
        assert "has no effect" in run(*words(verb, option, given=True)).stderr
    elif changed is not None:
        assert changed != without


# The options that choose what is read or measured. The others only act on the counts.
COMBINED = {
    "evaluate": "mask zones group pairs tile by block model erode tolerance boundary objects "
    "instances distances union average scores weight prevalence align missing binary metric "
    "error_map tile_map layer save",
    "reproducibility": "mask zones group pairs model grains extents erode tolerance boundary "
    "objects distances average scores weight metric tables",
    "estimate": "mask zones strata design drawn cluster_field weight_field alternate_field fpc "
    "strata_sizes baseline weight ignore layer",
}


@pytest.mark.long
@pytest.mark.parametrize("verb", COMBINED)
def test_two_options_work_together_or_are_refused_by_name(verb):
    unnamed = []
    for pair in combinations(COMBINED[verb].split(), 2):
        empty_out()
        arguments = words(verb, *pair, given=True)
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        message = result.stderr.rpartition("Error: ")[2]
        # A message may speak of "a tile map", or name the flag that would make the pair work.
        names = [*(name.replace("_", " ") for name in pair), "tile N", "strata sizes"]
        names += ["georeferencing"] if "align" in pair else []  # which some examples lack
        if result.exit_code and not any(name in message.replace("-", " ") for name in names):
            unnamed.append(f"{shlex.join(arguments)}: {message}")
    assert not unnamed, "".join(unnamed)


RULES = [
    "",
    "--binary",
    "--predicted-threshold 2 --binary",
    "--missing wrong --predicted-nodata 2",
    "--scores s.tif",
    "--ignore 3",
]


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("option", sorted(options_of("evaluate") - {"reference"}))
def test_a_saved_run_with_an_option_equals_a_live_one_or_refuses(option, rules):
    path, counted = (
        f"run-{RULES.index(rules)}.nc",
        ["evaluate", "p.tif", "--reference", "r.tif", *rules.split()],
    )
    if not os.path.exists(path):
        outcome([*counted, "--save", path])
    flag = [f"--{option.replace('_', '-')}", *EXAMPLES[option][0].split()]
    if (saved := outcome(["evaluate", path, *flag])) is None:
        assert option not in ("legend", "exclude_from_mean", "by", "weight", "block")
        assert (option, rules) != ("ignore", "")
        return
    if flag[0] in counted:  # a saved run adds to what it ignores
        counted, flag = counted[:-2], ["--ignore", f"{counted[-1]},{flag[1]}"]
    assert rounded(saved) == rounded(shared_outcome(*counted, *flag))


def rounded(document):
    return json.loads(
        json.dumps(document), parse_float=lambda text: f"{round(float(text), 12) + 0:.9g}"
    )


@pytest.mark.parametrize(
    ("verb", "flag", "needed"),
    [
        ("evaluate", "--extents 16", "--report"),
        ("compare", "--grains 2", "--report or --save"),
        ("reproducibility", "--interval wald", "--model or --report or --layer"),
        ("report", "--by tile", "--tables or --layer"),
    ],
)
def test_a_flag_that_only_a_file_would_follow_needs_that_file(verb, flag, needed):
    message = run(*words(verb, given=True), *flag.split(), code=2).stderr
    assert f"{flag.split()[0]} would change nothing here without {needed}." in message


def test_the_verbs_that_score_maps_share_their_flags():
    flags = {verb: {own.name for own in main.commands[verb].params} for verb in list(LINES)[:4]}
    assert flags["compare"] == flags["reproducibility"] == flags["evaluate"] - {"prevalence"}
    assert flags["report"] == flags["compare"] - {"format", "full", "percent", "digits"}
