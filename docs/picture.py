"""Draw the README's picture from the synthetic fixtures: python docs/picture.py"""

from pathlib import Path

from matplotlib.figure import Figure

import segeval

DOCS = Path(__file__).parent
SCENE = DOCS.parent / "fixtures" / "scene"

counts = segeval.count(
    reference=SCENE / "reference.tif",
    predicted={"Synthetic map": SCENE / "speckled.tif"},
    legend=SCENE / "legend.csv",
)
figure = Figure((11, 4), layout="constrained")
left, right = figure.subplots(1, 2)
segeval.plot.class_ice(counts, ax=left)
segeval.plot.tile_map(counts, ax=right)
figure.savefig(DOCS / "picture.png", dpi=110, bbox_inches="tight")
