"""The command and the versions that give a report again."""

import glob
import platform
import shlex
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import rasterio

import segeval
from segeval.model.data import CountData
from segeval.model.provenance import IN_MEMORY, Run
from segeval.model.scores import ScoreData
from segeval.output.blocks import Block, Widget, aside, prose, table
from segeval.output.views.parts import amount_cell
from segeval.paths import shown, without_home
from segeval.results import Result
from segeval.stats.jackknife.models import find_runs
from segeval.text import as_flag

_WITHOUT_FLAGS = (
    "class_files",
    "mosaic",
    "legend_bands",
    "selected",
    "renamed",
    "chosen",
    "gaps",
    "uncovered",
)
_MOST_COMMANDS = 10
_SCORE_OPTIONS = ("positive", "classes", "logits")


def reproduce_counts(data: CountData, settings: Mapping[str, Any]) -> Iterator[Block]:
    """`settings` are the report's own options that differ from their defaults."""
    commands = []
    for run in data.runs:
        paths, options, more = run.inputs["predicted"], dict(run.options), []
        if len(data.runs) == 1:
            # The counts may have been narrowed or merged since the scan.
            paths = {name: paths[name] for name in data.maps if name in paths} or paths
            grains = None if data.grains == (1,) else data.grains
            options |= {"tile": data.layout.tile, "grains": grains, **settings}
            if "models" in settings:
                runs = find_runs(data, options.pop("models")).items()
                more += [
                    word
                    for name, own in runs
                    for map in own
                    for word in (
                        "--model",
                        f"{name}={glob.escape(_as_typed(paths, run)[data.maps[map]])}",
                    )
                ]
            if settings.get("baseline") in paths:  # a map that was named by a key has only its path
                options["baseline"] = _as_typed(paths, run)[settings["baseline"]]
            if data.scores.keys() == paths.keys() and len(data.all_runs) == 1 + len(paths):
                for (scan,) in (data.scores[name].runs for name in paths):
                    more += ["--scores", *scan.inputs["scores"].values()]
                    options |= {name: scan.options.get(name) for name in _SCORE_OPTIONS}
        words = ["report", *map(_as_argument, _as_typed(paths, run).values()), *more]
        commands.append(_command(words, run, options, "--output"))
    yield from _reproduction(commands, data.runs)
    if True in data.option_values("selected"):
        yield aside("Only some of those images, zones or groups were then selected, in Python.")
    if data.scores and not any(command and "--scores" in command for command in commands):
        yield aside("The scores were counted apart, and are in no command here.")


def reproduce_scores(scores: ScoreData) -> Iterator[Block]:
    commands = [
        _command(
            ["curves", *map(_as_argument, _as_typed(run.inputs["scores"], run).values())],
            run,
            run.options,
            "--report",
        )
        for run in scores.runs
    ]
    return _reproduction(commands, scores.runs)


def reproduce_recorded(result: Result) -> Iterator[Block]:
    """The command, the files and the versions behind an estimate or a change analysis."""
    verb, run = result.kind, result.record
    assert run is not None
    words = ["segeval", verb, *map(_as_argument, run.maps.values())]
    words += _flags(run.options, run.maps, words)
    if verb == "estimate" and not (run.maps or "predicted_field" in run.options):
        options = {name: value for name, value in run.options.items() if name != "samples"}
        settings = shlex.join(_flags(options, {}, [])) or "no option"
        yield prose(f"These numbers come from a sample matrix, with {settings}.")
    else:
        yield from _commands([[*words, "--report", "report.html"]])
    if run.files:
        rows = (
            {
                "File": file["name"],
                "Bytes": amount_cell(file["bytes"]),
                "SHA-256": file["sha256"] or "too large to hash",
            }
            for file in run.files
        )
        yield table(rows, words=(0, 2))
    yield versions(run.version)


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def _as_typed(paths: Mapping[str, str], run: Run) -> Mapping[str, str]:
    """What stands for each map in a command: its path or, with a table of pairs, its name."""
    return {name: name for name in paths} if "pairs" in run.options else paths


def _command(words: list[str], run: Run, options: Mapping[str, Any], output: str) -> list[str]:
    reference = [] if "pairs" in run.options else ["--reference", run.inputs["reference"]]
    words = ["segeval", *words, *reference]
    paths = _as_typed(run.inputs.get("predicted") or run.inputs["scores"], run)
    return [*words, *_flags(options, paths, words), output, "report.html"]


def _flags(
    options: Mapping[str, Any], paths: Mapping[str, str], arguments: Sequence[str]
) -> list[str]:
    """`paths` are the maps' by name. Only a map among the `arguments` gets its own options."""
    words: list[str] = []
    for name, value in options.items():
        flag = as_flag(name)
        if name == "for":
            for map_name, own in value.items():
                if _as_argument(path := paths[map_name]) in arguments:
                    words += [word for key in own for word in (flag, path, f"{key}={own[key]}")]
        elif name == "union":
            texts = (f"{key}={','.join(map(str, codes))}" for key, codes in value.items())
            words += [word for text in texts for word in (flag, text)]
        elif name in _WITHOUT_FLAGS:
            continue
        elif value is True:
            words.append(flag)
        elif isinstance(value, list | tuple):
            words += [flag, ",".join(map(str, value))]
        elif value is not None:
            words += [flag, IN_MEMORY if isinstance(value, dict) else str(value)]
    return words


def _reproduction(commands: Sequence[list[str]], runs: Sequence[Run]) -> Iterator[Block]:
    if not commands:
        yield prose("These numbers come from a typed matrix, so no scan lies behind them.")
    elif any("renamed" in run.options for run in runs):
        yield prose("These runs were counted apart, and set side by side. Each has its command.")
    elif len(commands) > 1:
        yield prose(f"This is the sum of {len(commands):,} scans. Each command gives one of them.")
    yield from _commands(commands)
    yield versions(*(run.version for run in runs))


def _commands(commands: Sequence[list[str]]) -> Iterator[Block]:
    for command in commands[:_MOST_COMMANDS]:
        yield Widget("command", {"words": list(map(_for_a_shell, command))})
    if len(commands) > _MOST_COMMANDS:
        yield aside(f"Only the first {_MOST_COMMANDS} are shown.")
    if any(IN_MEMORY in command for command in commands):
        yield aside(f"{IN_MEMORY} stands for what was passed from Python. Put a file in its place.")


def _for_a_shell(word: str) -> str:
    """A shell expands a `~` only if it is not quoted."""
    word = without_home(shown(word))
    return f"~/{shlex.quote(word[2:])}" if word.startswith("~/") else shlex.quote(word)


def versions(*counted_by: str) -> Block:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "rasterio"))
    others = sorted(set(counted_by) - {segeval.__version__})
    return aside(
        f"Made by segeval {segeval.__version__}, with Python {platform.python_version()}, "
        f"{libraries} and GDAL {rasterio.__gdal_version__}."
        + (f" Counted by segeval {', '.join(others)}." if others else "")
    )
