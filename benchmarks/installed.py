"""Which peers this machine has."""

import re
import subprocess
import sys

PEERS = (
    *"script read pillow sklearn gval otb grass pyproj opencv".split(),
    *"monai torchmetrics stardist pycocotools".split(),
)
_NEED_NOTHING_MORE = {"script", "read"}


def find_peers(wanted, gval_python):
    """The wanted peers that can run, and the versions of their tools."""
    probes = {
        "pillow": ("Pillow", _package_version(sys.executable, "pillow")),
        "sklearn": ("scikit-learn", _package_version(sys.executable, "scikit-learn")),
        "pyproj": ("pyproj", _package_version(sys.executable, "pyproj")),
        "opencv": ("OpenCV", _package_version(sys.executable, "opencv-python-headless")),
        "monai": ("MONAI", _package_version(sys.executable, "monai")),
        "torchmetrics": ("torchmetrics", _package_version(sys.executable, "torchmetrics")),
        "stardist": ("StarDist", _package_version(sys.executable, "stardist")),
        "pycocotools": ("pycocotools", _package_version(sys.executable, "pycocotools")),
        "gval": ("gval", _package_version(gval_python, "gval")),
        "otb": ("Orfeo ToolBox", ["otbcli_ComputeConfusionMatrix", "-version"]),
        "grass": ("GRASS", ["grass", "--config", "version"]),
    }
    found, versions = _NEED_NOTHING_MORE.intersection(wanted), {}
    for peer, (tool, command) in probes.items():
        if peer in wanted and (number := _printed_version(command)):
            found.add(peer)
            versions[tool] = number
    return found, versions


def _package_version(python, package):
    code = (
        "from importlib.metadata import distributions\n"
        f"for found in distributions(name={package!r}): print(found.version)"
    )
    return [python, "-c", code]


def _printed_version(command):
    try:
        process = subprocess.run(command, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    number = re.search(r"(?:^|version )(\d+(?:\.\d+)+)", process.stdout + process.stderr, re.M)
    return number and number[1]
