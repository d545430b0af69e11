"""Run the examples in the manual, and follow its links."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.helpers import ROOT, SCENE, run

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
INTERPRETERS = {"python": [sys.executable], "sh": ["bash", "-euo", "pipefail"]}


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, language) for page in PAGES for language in INTERPRETERS if examples(page, language)],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_examples_run(page, language, here):
    runnable = [
        code
        for code in examples(page, language)
        if "import torch" not in code or find_spec("torch")
    ]
    (here / "fixtures").symlink_to(ROOT / "fixtures")
    (here / "example").write_text("\n".join(runnable), "utf-8")
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    result = subprocess.run(
        [*INTERPRETERS[language], "example"], capture_output=True, text=True, env=environment
    )
    assert result.returncode == 0, result.stderr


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


@pytest.mark.parametrize("name", ["compare-models.md", "place-to-place.md"])
def test_a_task_page_shows_what_its_first_command_prints(name, here):
    page = ROOT / "docs" / name
    (here / "fixtures").symlink_to(ROOT / "fixtures")
    _, *arguments = examples(page, "sh")[0].replace("\\", "").split()
    assert run(*arguments).stdout.startswith(examples(page, "text")[0])
