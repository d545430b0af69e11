"""Run the examples in the manual, compare what they print with what it shows, and follow its links.

`python -m tests.test_docs` pastes what they print into the pages, after a deliberate change.
"""

import os
import re
import runpy
import subprocess
import sys
import tempfile
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

import pytest
from matplotlib import pyplot

from segeval.cli.group import main
from tests.helpers import ROOT, run, text

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# The first shows that `import segeval` is enough, and the second starts a cluster.
IN_A_NEW_PROCESS = ("README.md", "large-scenes.md")
# The function sends its arguments as one line, waits for an answer, and prints the result.
HAND_OVER = r"""
exec 3>&1 4<&0 </dev/null
segeval() { printf '%s\0' "$@" >&3; echo >&3; read -r <&4; cat .printed; }
"""
BODY = r"((?:(?!```).*\n)*)```"
COMMANDS_AND_OUTPUT = re.compile(rf"^```sh\n{BODY}(?:\n\n```text\n{BODY})?", re.M)
CUT_SHORT = "\n\n...\n"


def examples(page, language):
    return re.findall(rf"^```{language}\n{BODY}", page.read_text("utf-8"), re.M)


def pages_in(language):
    pages = [page for page in PAGES if examples(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def printed_by(blocks):
    """Bash runs them, and hands each `segeval` command to this process, which has its imports."""
    parts = [f"exec >.block{at}\n{block}" for at, block in enumerate(blocks)]
    script = text("example.sh", HAND_OVER + "".join(parts))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash", "-euo", "pipefail", script], **pipes) as shell:
        for line in shell.stdout:
            text(".printed", run(*line.split("\0")[:-1]).stdout)
            print(file=shell.stdin, flush=True)
    assert shell.returncode == 0
    assert os.path.exists(".printed")
    return [Path(f".block{at}").read_text("utf-8") for at in range(len(blocks))]


def with_true_output(page):
    """The page with each output as printed. One that ends in dots keeps as many paragraphs."""
    outputs = iter(printed_by(examples(page, "sh")))

    def pasted(example):
        (commands, shown), printed = example.groups(), next(outputs)
        if shown is None:
            return example[0]
        if shown.endswith(CUT_SHORT):
            printed = "\n\n".join(printed.split("\n\n")[: shown.count("\n\n")]) + CUT_SHORT
        return f"```sh\n{commands}```\n\n```text\n{printed}```"

    return COMMANDS_AND_OUTPUT.sub(pasted, page.read_text("utf-8"))


@pytest.fixture
def _beside_fixtures(here, monkeypatch):
    (here / "fixtures").symlink_to(ROOT / "fixtures")
    monkeypatch.setenv("MPLBACKEND", "agg")


@pages_in("sh")
@pytest.mark.chart_layout
@pytest.mark.usefixtures("_beside_fixtures")
def test_the_shell_examples_run_and_print_what_is_shown(page):
    assert page.read_text("utf-8") == with_true_output(page)


@pages_in("python")
@pytest.mark.chart_layout
@pytest.mark.usefixtures("_beside_fixtures")
def test_the_python_examples_run(page):
    runnable = [
        code
        for code in examples(page, "python")
        if "import torch" not in code or find_spec("torch")
    ]
    script = text("example.py", "\n".join(runnable))
    if page.name in IN_A_NEW_PROCESS:
        subprocess.run([sys.executable, script], check=True)
    else:
        pyplot.switch_backend("agg")
        runpy.run_path(script, run_name="__main__")
        pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_manual_names_only_flags_that_exist():
    flags = {flag for verb in main.commands.values() for own in verb.params for flag in own.opts}
    # The other pages also have the flags of benchmarks, or of earlier releases.
    others = ("CHANGELOG.md", "evidence.md", "performance.md")
    manual = "".join(page.read_text("utf-8") for page in PAGES if page.name not in others)
    named = set(re.findall(r"--[a-z][a-z-]*", manual))
    assert named - flags == {"--help", "--predicted-", "--reference-"}


if __name__ == "__main__":
    for page in PAGES:
        if examples(page, "sh"):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                Path("fixtures").symlink_to(ROOT / "fixtures")
                page.write_text(with_true_output(page), "utf-8")
