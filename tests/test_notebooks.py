"""The notebooks run from top to bottom, and give the numbers that their text relies on."""

import shutil
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
pytest.importorskip("ipykernel")

ROOT = Path(__file__).parents[1]
# From scikit-learn on the fixtures, but for the paradox, which is 10,000 / 10,100.
SHOWN = {
    "land-cover": "323,555",
    "two-models": "0.754",
    "reproducibility": "0.834",
    "why-accuracy-misleads": "0.990099",
}


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_draws_and_leaves_nothing_behind(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    shutil.copytree(ROOT / "fixtures", tmp_path / "fixtures")
    (tmp_path / "notebooks").mkdir()
    before = set(tmp_path.rglob("*"))
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "Commit it without outputs"
    resources = {"metadata": {"path": tmp_path / "notebooks"}}
    nbclient.NotebookClient(notebook, timeout=300, resources=resources).execute()
    shown = [own.get("data", {}) for cell in notebook.cells for own in cell.get("outputs", [])]
    assert any("image/png" in own for own in shown)
    assert any(SHOWN[path.stem] in own.get("text/html", "") for own in shown)
    assert set(tmp_path.rglob("*")) == before
