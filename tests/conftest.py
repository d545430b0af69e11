import gc
import json
import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from segeval.cli import keep_freed_memory
from segeval.scan.tasks import tuned

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("SEGEVAL_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests have a process on each core, so the threads of BLAS and torch would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Collecting cycles would go through the libraries' many objects again and again.
gc.set_threshold(50_000)
keep_freed_memory()


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    """The folder of real rasters, which belong to other people and are read in place."""
    if not os.environ.get("SEGEVAL_DATA"):
        pytest.skip("SEGEVAL_DATA names no folder of real data")
    return Path(os.environ["SEGEVAL_DATA"]).resolve()


@pytest.fixture(scope="session")
def expected(data):
    """Answers for the real data, computed with plain NumPy, rasterio and scikit-learn."""
    return json.loads((data / "expected.json").read_text())


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def _charts_without_layout(request, monkeypatch):
    """Render each chart once. To fit its margins, matplotlib would go through it three times more.

    Tests of how charts look have the mark `chart_layout`.
    """
    from matplotlib.figure import Figure

    def save_as_it_is(figure, file, **options):
        figure.set_layout_engine(None)
        save(figure, file, **options | {"bbox_inches": None})

    save = Figure.savefig
    if not request.node.get_closest_marker("chart_layout"):
        monkeypatch.setattr(Figure, "savefig", save_as_it_is)
        monkeypatch.setattr("segeval.output.report.fitted_box", lambda figure: None)


@pytest.fixture
def blank_charts(_charts_without_layout, monkeypatch):
    """For many reports of one scene whose charts no test reads. They are plotted, but not saved."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def tune():
    """A function that changes the tuning of scans for the rest of the test."""
    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(tuned(**changes))


@pytest.fixture
def small_windows(tune):
    """Make even a tiny raster take many windows, merges and tasks."""
    tune(window_shape=(16, 32), least_task_pixels=1, cost_of_opening=1, rows_between_merges=20)
    tune(most_pixels_without_dask=0)


@pytest.fixture(scope="module")
def cluster():
    """Two worker processes that listen on this machine only."""
    import dask

    from tests.forks import warm_context

    distributed = pytest.importorskip("distributed")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    method = {"distributed.worker.multiprocessing-method": warm_context().get_start_method()}
    with (
        dask.config.set(method),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, silence_logs=50, **local
        ) as own,
    ):
        yield own
