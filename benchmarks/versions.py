"""Time this checkout against another, such as a release, by running their benchmarks in turn."""

import re
import subprocess
import sys
from pathlib import Path
from statistics import median

import click

from benchmarks.cases import CASES
from benchmarks.markdown import table_head, table_row

_HERE = Path(__file__).resolve().parent.parent


def _seconds(checkout, case):
    """segeval's time in each race of a case, by the race's title."""
    command = [sys.executable, "-m", "benchmarks", case, "--peers", "none"]
    process = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    if process.returncode:
        raise click.ClickException(f"{case} failed in {checkout}:\n{process.stderr}")
    rows = re.findall(r"^\| (.+?) \| segeval \| ([\d.]+) (m?)s ", process.stdout, re.M)
    return {title: float(time) / (1000 if milli else 1) for title, time, milli in rows}


@click.command(help=__doc__)
@click.argument("other", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("cases", nargs=-1, type=click.Choice(CASES), metavar="[CASE]...")
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
def main(other, cases, rounds):
    click.echo(table_head("Work", "This ÷ other, median", "Range"))
    for case in cases or [case for case in CASES if case != "own"]:
        runs = [(_seconds(other, case), _seconds(_HERE, case)) for _ in range(rounds)]
        for title in filter(runs[0][0].__contains__, runs[0][1]):
            # A machine's speed drifts, so each time is divided by the one next to it.
            ratios = [ours[title] / theirs[title] for theirs, ours in runs]
            spread = f"{min(ratios):.2f}–{max(ratios):.2f}"
            click.echo(table_row(title, f"{median(ratios):.2f}", spread))


if __name__ == "__main__":
    main()
