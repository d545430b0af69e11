"""Draw the README's picture from the synthetic fixtures: python docs/picture.py"""

from pathlib import Path

import nibabel
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

import segeval

DOCS = Path(__file__).parent
SCENE, MASKS, SCANS, CELLS = (
    DOCS.parent / "fixtures" / name for name in ("scene", "masks", "scans", "cells")
)
WRONG = "#c2185b"
KINDS = ("found", "missed", "false")
CLASSES = ListedColormap(["#eeeeee", "#8fbf9f", "#eadb94", "#c5e0a5", "#9e9e9e", "#92bfe0"])


def read(path):
    return np.asarray(Image.open(path))


def with_interval(result, metric, name):
    score = result.score(metric)
    return f"{name} {score.value:.2f} ({score.low:.2f} to {score.high:.2f})"


def land_cover():
    reference, predicted = SCENE / "reference.tif", SCENE / "smooth.tif"
    result = segeval.evaluate(reference=reference, predicted=predicted)
    truth, guess = (read(path)[300:620, 400:720] for path in (reference, predicted))
    scores = with_interval(result, "accuracy", "Accuracy"), with_interval(result, "mice", "MICE")
    return "Land-cover maps", truth, truth != guess, scores


def masks():
    result = segeval.evaluate(reference=MASKS / "reference", predicted=MASKS / "fine", ignore=255)
    truth, guess = read(MASKS / "reference/image_01_gt.png"), read(MASKS / "fine/image_01.png")
    scores = with_interval(result, "mean_iou", "Mean IoU"), with_interval(result, "mice", "MICE")
    scored = truth != 255
    return "Segmentation masks", truth * scored, (truth != guess) & scored, scores


def scans():
    reference, predicted = SCANS / "reference", SCANS / "tuned"
    result = segeval.evaluate(reference=reference, predicted=predicted, distances=True)
    truth, guess = (
        np.asarray(nibabel.load(folder / "case_01.nii.gz").dataobj)
        for folder in (reference, predicted)
    )
    fullest = truth.sum(axis=(0, 1)).argmax()
    scores = (
        with_interval(result, "mean_f1", "Dice"),
        with_interval(result, "mean_hd95", "HD95 in mm"),
    )
    return "Scans", truth[..., fullest].T, (truth != guess)[..., fullest].T, scores


def cells():
    reference, predicted = CELLS / "reference", CELLS / "threshold"
    result = segeval.evaluate(reference=reference, predicted=predicted, instances=True)
    truth, guess = (read(folder / "image_01.png") for folder in (reference, predicted))
    counts = [f"{result.score(f'objects_{kind}:1').value:.0f} {kind}" for kind in KINDS]
    scores = with_interval(result, "mean_object_f1", "Object F1"), ", ".join(counts)
    return (
        "Cells and buildings",
        np.where(truth, truth % 5 + 1, 0),
        (truth > 0) != (guess > 0),
        scores,
    )


figure = Figure((11, 3.1), layout="constrained")
for ax, panel in zip(figure.subplots(1, 4), (land_cover, masks, scans, cells), strict=True):
    title, classes, wrong, scores = panel()
    ax.imshow(classes, cmap=CLASSES, vmin=0, vmax=5, interpolation="nearest")
    ax.imshow(np.ma.masked_equal(wrong, 0), cmap=ListedColormap([WRONG]), interpolation="nearest")
    ax.set_title(title, fontweight="bold")
    ax.set_xlabel("\n".join(scores), fontsize=11)
    height, width = classes.shape
    middle, half = height / 2 - 0.5, width * 3 / 8  # so that all panels have one shape
    ax.set(xticks=[], yticks=[], frame_on=False, ylim=(middle + half, middle - half))
legend = "Wrong pixels in a part of each synthetic example. Scores have 95% intervals."
figure.legend(handles=[Patch(color=WRONG, label=legend)], loc="outside lower center", frameon=False)
figure.savefig(DOCS / "picture.png", dpi=110, bbox_inches="tight")
