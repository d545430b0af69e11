"""segeval and its peers as whole commands, each with a way to read its answer."""

import json
import shlex
import sys
from functools import partial

import rasterio

from benchmarks.measure import run_command
from benchmarks.peers.answers import cells_of, labelled, parse_answer
from benchmarks.race import Contender

SEGEVAL = (sys.executable, "-m", "segeval")
SCRIPT, PILLOW, GVAL = "rasterio + bincount", "Pillow + bincount", "gval"
OTB, GRASS = "Orfeo ToolBox", "GRASS r.kappa"
RELEASE = "The earlier version"


def parse_matrices(text):
    first, *others = (
        cells_of(entry["matrix"]["counts"], entry["classes"]) for entry in json.loads(text)["maps"]
    )
    for number, cells in enumerate(others, 1):
        first |= labelled(number, cells)
    return first


def evaluate(reference, *arguments, name="segeval", parse=parse_matrices, environment=None):
    command = [*SEGEVAL, "evaluate", *arguments, "--reference", reference, "--format", "json"]
    return Contender(name, partial(run_command, command, parse, environment=environment))


def in_release(setting, run):
    """The earlier version as a contender, if there is one. `run` takes an `environment`."""
    if setting.release is None:
        return []
    return [Contender(RELEASE, partial(run, environment={"PYTHONPATH": str(setting.release)}))]


def python_peer(name, peer, module, *arguments, python=sys.executable, parse=parse_answer):
    command = [python, "-m", f"benchmarks.peers.{module}", *arguments]
    return Contender(name, partial(run_command, command, parse), peer)


script = partial(python_peer, SCRIPT, "script", "script")
pillow = partial(python_peer, PILLOW, "pillow", "masks")
sklearn = partial(python_peer, "scikit-learn", "sklearn", "with_sklearn")
gval = partial(python_peer, GVAL, "gval", "with_gval")


def otb(reference, predicted):
    command = ["otbcli_ComputeConfusionMatrix", "-out", "matrix.csv", "-progress", "false"]
    command += ["-ref.raster.in", reference, "-in", predicted]
    for option, path in (("-ref.raster.nodata", reference), ("-nodatalabel", predicted)):
        with rasterio.open(path) as raster:
            if raster.nodata is not None and raster.nodata.is_integer():
                command += [option, int(raster.nodata)]
    return Contender(OTB, partial(run_command, command, _parse_otb, output="matrix.csv"), "otb")


def _parse_otb(text):
    rows, columns, *matrix = (
        [int(cell) for cell in line.rpartition(":")[2].split(",")] for line in text.splitlines()
    )
    return cells_of(matrix, rows, columns)


def grass(reference, predicted):
    steps = (  # linking the files is quicker than importing them
        ["r.external", f"input={reference}", "output=reference"],
        ["r.external", f"input={predicted}", "output=predicted"],
        ["g.region", "raster=reference"],
        ["r.kappa", "-m", "classification=predicted", "reference=reference"],
    )
    shell = " && ".join(map(shlex.join, steps))
    command = ["grass", "--tmp-location", reference, "--exec", "sh", "-c", shell]
    return Contender(GRASS, partial(run_command, command, _parse_grass), "grass")


def _parse_grass(text):
    head, *lines, _ = (line.split("\t") for line in text.strip().splitlines())
    return {
        (int(reference), int(line[0])): int(pixels)
        for line in lines
        for reference, pixels in zip(head[1:-1], line[1:-1], strict=True)
    }
