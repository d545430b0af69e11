"""`known/results` has a few whole results: printed tables, and the JSON of each main verb.

They guard against change, and other tests prove the values right. After a deliberate change,
`python -m tests.test_pinned_results` writes them again, and the diff shows what users will notice.
"""

import json
import re
import tempfile
import warnings
from contextlib import chdir

import pytest

from tests.cli.test_outputs import COMMANDS, PAIR, SCORES, json_of, result_of
from tests.helpers import ROOT, nearly, run, run_json

PINS = ROOT / "tests" / "known" / "results"
TABLES = [name for name in COMMANDS if name != "estimate by zone"]  # that one is very long
DOCUMENTS = {
    "evaluate": ("evaluate", *PAIR, *SCORES),
    "reproducibility": ("reproducibility", *PAIR, "--extents", 128),
    **{verb: COMMANDS[verb] for verb in ("compare", "estimate", "sample", "change")},
}
DECIMAL = re.compile(r"\d+\.\d+")

pytestmark = pytest.mark.usefixtures("here")


def pin_of(name, suffix):
    return PINS / f"{name.replace(' ', '-')}.{suffix}"


def printed(name):
    result = result_of(name)
    return result.stdout + result.stderr


def layout_of(table):
    return DECIMAL.sub(lambda number: re.sub(r"\d", "0", number[0]), table)


def digits_of(table):
    return [int(number.replace(".", "")) for number in DECIMAL.findall(table)]


@pytest.mark.parametrize("name", TABLES)
def test_tables_and_notes(name):
    table, pinned = printed(name), pin_of(name, "txt").read_text("utf-8")
    assert layout_of(table) == layout_of(pinned)
    # Another machine may round a number such as 0.0625 the other way.
    assert digits_of(table) == pytest.approx(digits_of(pinned), abs=1)


@pytest.mark.parametrize("verb", DOCUMENTS)
def test_the_json(verb):
    pinned = json.loads(pin_of(verb, "json").read_text("utf-8"))
    assert run_json(*DOCUMENTS[verb]) == nearly(pinned)


def test_estimates_by_zone_print_the_whole_map_and_then_each_zones_numbers():
    table = run(*COMMANDS["estimate by zone"], "--full").stdout
    assert printed("estimate").partition("Population matrix")[0] in table
    lines = [line.replace("≈", "").replace(",", "").split() for line in table.splitlines()]
    for entry in json_of("estimate by zone")["maps"]:
        for unit in entry["units"]:
            for metric in ("mice", "accuracy"):
                interval = unit["intervals"]["overall"][metric]
                numbers = unit["overall"][metric], interval["se"], interval["low"], interval["high"]
                row = "{} {} {:.4f} {:.4f} {:.4f} to {:.4f}"
                assert row.format(unit["zone"], unit["scored"], *numbers).split() in lines
            if "difference" in unit:
                row = "{zone} {value:+.4f} {low:+.4f} to {high:+.4f} {p:.3f}"
                assert row.format(**unit, **unit["difference"]["mice"]).split() in lines
            forest = (unit["per_class"][name][0] for name in ("mapped_area_ha", "area_ha"))
            assert ["1", "Forest", *(f"{ha:.1f}" for ha in forest)] in [own[:4] for own in lines]


def readable(value, indent=""):
    """JSON in which each list or object of plain values takes one line, to nine digits."""
    if not isinstance(value, dict | list):
        return json.dumps(float(f"{value:.9g}") if isinstance(value, float) else value)
    inner = indent + " "
    if isinstance(value, dict):
        (start, end), members = "{}", value.values()
        parts = [f"{json.dumps(key)}: {readable(own, inner)}" for key, own in value.items()]
    else:
        (start, end), members = "[]", value
        parts = [readable(own, inner) for own in value]
    if not any(isinstance(own, dict | list) for own in members):
        return start + ", ".join(parts) + end
    return f"{start}\n{inner}" + f",\n{inner}".join(parts) + f"\n{indent}{end}"


def write_pins():
    for name in TABLES:
        pin_of(name, "txt").write_text(printed(name), "utf-8")
    for verb, arguments in DOCUMENTS.items():
        pin_of(verb, "json").write_text(readable(run_json(*arguments)) + "\n", "utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_pins()
