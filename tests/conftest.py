import json
import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
    distributed = pytest.importorskip("distributed")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, silence_logs=50, **local
    ) as own:
        yield own
