"""The public interface is a promise: `known/interface.json` may gain entries, and never lose any.

`python -m tests.test_interface` adds what is new to it.
"""

import inspect
import json
import tempfile
from contextlib import chdir
from importlib.util import find_spec

import pytest

import segeval
from segeval.cli.group import main
from tests.cli.test_outputs import COMMANDS, PAIR, json_of
from tests.helpers import ROOT, run_json

PINNED = ROOT / "tests" / "known" / "interface.json"


def parameters(function):
    """Positional parameters with their place, and keyword-only ones without."""
    listed = inspect.signature(function).parameters.values()
    return [
        ("" if own.kind is own.KEYWORD_ONLY else f"{place}: ")
        + str(own.replace(annotation=own.empty))
        for place, own in enumerate(listed)
    ]


def python_interface():
    public = {name: getattr(segeval, name) for name in segeval.__all__}
    public |= {f"plot.{name}": getattr(segeval.plot, name) for name in segeval.plot.__all__}
    described = {}
    for name, thing in public.items():
        if not inspect.isclass(thing):
            described[name] = parameters(thing)
        elif issubclass(thing, BaseException):
            described[name] = [base.__name__ for base in thing.__bases__]
        else:
            members = [m for m in sorted({*vars(thing), *thing.__annotations__}) if m[0] != "_"]
            described[name] = members + (parameters(thing) if name in ("Legend", "Source") else [])
            methods = {m: getattr(thing, m) for m in members if callable(getattr(thing, m, None))}
            described |= {f"{name}.{m}": parameters(method) for m, method in methods.items()}
    if find_spec("torch"):
        loss = segeval.torch.ICELoss
        described |= {
            "torch.ICELoss": parameters(loss),
            "torch.ICELoss.forward": parameters(loss.forward),
        }
    return described


def flags():
    def forms(own):
        choices = getattr(own.type, "choices", ())
        return [f"{own.opts[-1]} {choice}" for choice in choices] or [own.opts[-1]]

    return {
        verb: [form for own in command.params for form in forms(own)]
        for verb, command in main.commands.items()
    }


def key_paths(value, path=""):
    """The keys of each object, by where it stands. Objects that are keyed by metric are alike."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path)}
    if not isinstance(value, dict):
        return set()
    by_metric = "mice" in value or "iou" in value
    inner = (key_paths(item, f"{path}{'*' if by_metric else key}.") for key, item in value.items())
    return {path + key for key in value}.union(*inner)


def json_keys():
    keys = {"inspect": key_paths(run_json("inspect", PAIR[0], PAIR[2]))}
    for name, (verb, *_) in COMMANDS.items():
        keys.setdefault(verb, set()).update(key_paths(json_of(name)))
    return {verb: sorted(found) for verb, found in keys.items()}


PARTS = {"python": python_interface, "flags": flags, "json": json_keys}


@pytest.mark.parametrize("part", PARTS)
def test_the_interface_is_as_pinned(part, here):
    pinned = json.loads(PINNED.read_text())[part]
    pinned = {
        k: set(v) for k, v in pinned.items() if find_spec("torch") or not k.startswith("torch.")
    }
    assert {name: set(entries) for name, entries in PARTS[part]().items()} == pinned


def test_the_package_shows_only_public_names_and_the_manual_has_them_all():
    assert set(dir(segeval)) == {*segeval.__all__, "plot"}
    manual = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [name for name in segeval.__all__ if f"`{name}" not in manual] == []


def test_flags_and_keyword_arguments_share_their_names():
    functions = (
        segeval.evaluate,
        segeval.count,
        segeval.count_scores,
        segeval.metrics,
        segeval.intervals,
        segeval.compare,
        segeval.reproducibility,
        segeval.estimate,
        segeval.sample,
        segeval.change,
        segeval.Counts.from_matrix,
        segeval.report,
    )
    keywords = {name for function in functions for name in inspect.signature(function).parameters}
    options = {
        own.name
        for command in main.commands.values()
        for own in command.params
        if own.opts[0][0] == "-"
    }
    assert options - keywords == {
        "own_options",
        *("format", "full", "percent", "digits", "help_all"),
        "save",
        "report",
        "tables",
        "layer",
        "error_map",
        "tile_map",
    }


if __name__ == "__main__":
    before = json.loads(PINNED.read_text())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part, describe in PARTS.items():
            for name, entries in describe().items():
                known = before.setdefault(part, {}).setdefault(name, [])
                known += [entry for entry in entries if entry not in known]
    PINNED.write_text(json.dumps(before, indent=1) + "\n")
