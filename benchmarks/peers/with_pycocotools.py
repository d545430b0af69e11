"""Count COCO results against a dataset as a user would: pycocotools draws, and bincount counts.

python -m benchmarks.peers.with_pycocotools INSTANCES RESULTS
"""

import json
import sys
from collections import defaultdict

import numpy as np
from pycocotools import mask as masks

from benchmarks.peers.answers import cells_of, print_answer


def load(path):
    with open(path, "rb") as file:
        return json.load(file)


def by_image(annotations):
    found = defaultdict(list)
    for own in annotations:
        found[own["image_id"]].append(own)
    return found


def runs(shape, height, width):
    if isinstance(shape, list):
        return masks.merge(masks.frPyObjects(shape, height, width))
    return masks.frPyObjects(shape, height, width) if isinstance(shape["counts"], list) else shape


def labels(annotations, height, width):
    """The smaller lies on top. Arrays stay in pycocotools' own order, which is the quickest."""
    drawn = np.zeros((height, width), np.uint8, "F")
    shapes = [(runs(own["segmentation"], height, width), own["category_id"]) for own in annotations]
    for shape, code in sorted(shapes, key=lambda own: -int(masks.area(own[0]))):
        np.copyto(drawn, code, where=masks.decode(shape).view(bool))
    return drawn.ravel("F")


def main(instances, results):
    dataset = load(instances)
    sides = by_image(dataset["annotations"]), by_image(load(results))
    size = max(own["id"] for own in dataset["categories"]) + 1
    cells = np.zeros(size * size, np.int64)
    for image in dataset["images"]:
        truth, guess = (labels(own[image["id"]], image["height"], image["width"]) for own in sides)
        cells += np.bincount(truth.astype(np.uint16) * size + guess, minlength=size * size)
    print_answer(cells_of(cells.reshape(size, size), range(size)))


if __name__ == "__main__":
    main(*sys.argv[1:])
