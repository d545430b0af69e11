"""Run the examples in the manual, and follow its links."""

import os
import re
import runpy
import subprocess
import sys
from importlib.util import find_spec

import pytest
from matplotlib import pyplot

from tests.helpers import ROOT, SCENE, run, text

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# The first shows that `import segeval` is enough, and the second starts a cluster.
IN_A_NEW_PROCESS = ("README.md", "large-scenes.md")
# The function sends its arguments as one line, waits for an answer, and prints the result.
HAND_OVER = r"""
exec 3>&1 4<&0 >/dev/null </dev/null
segeval() { printf '%s\0' "$@" >&3; echo >&3; read -r <&4; cat .printed; }
"""


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages_in(language):
    pages = [page for page in PAGES if examples(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def _beside_fixtures(here, monkeypatch):
    (here / "fixtures").symlink_to(ROOT / "fixtures")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pages_in("sh")
@pytest.mark.chart_layout
@pytest.mark.usefixtures("_beside_fixtures")
def test_the_shell_examples_run(page):
    """Bash runs them, and hands each `segeval` command to this process, which has its imports."""
    script = text("example.sh", HAND_OVER + "\n".join(examples(page, "sh")))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash", "-euo", "pipefail", script], **pipes) as shell:
        for line in shell.stdout:
            text(".printed", run(*line.split("\0")[:-1]).stdout)
            print(file=shell.stdin, flush=True)
    assert shell.returncode == 0
    assert os.path.exists(".printed")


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


def test_the_readme_shows_what_the_demo_prints():
    (shown,) = examples(PAGES[0], "text")
    demo = run(
        "evaluate",
        SCENE / "smooth.tif",
        "--reference",
        SCENE / "reference.tif",
        "--legend",
        SCENE / "legend.csv",
    )
    assert demo.stdout == shown


@pytest.mark.parametrize(
    "name", ["compare-models.md", "place-to-place.md", "score-scans.md", "count-objects.md"]
)
def test_a_task_page_shows_what_its_first_command_prints(name, here):
    page = ROOT / "docs" / name
    (here / "fixtures").symlink_to(ROOT / "fixtures")
    _, *arguments = examples(page, "sh")[0].replace("\\", "").split()
    assert run(*arguments).stdout.startswith(examples(page, "text")[0])
