"""A naive matcher that compares every pair of whole masks, and the files of labelling tools."""

import json
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
from hypothesis import settings
from scipy import ndimage

FEWER = settings(max_examples=settings().max_examples // 3)  # each example is a whole evaluation
THRESHOLDS = [Fraction(step, 20) for step in range(10, 20)]


def masks_of(ids, code=1):
    return [(code, ids == own) for own in np.unique(ids) if own]


def patches_of(labels):
    found = []
    for code in np.unique(labels[labels > 0]).tolist():
        found += masks_of(ndimage.label(labels == code, np.ones((3,) * labels.ndim))[0], code)
    return found


def naive_counts(truth, guess, scored=True, void=False, least=1, threshold=0.5):
    """Sums by class and name, from lists of a class and a mask. The best pairs match first."""

    def objects(side):
        return [
            (c, own & scored, (own & void).sum())
            for c, own in side
            if (own & scored).sum() >= least
        ]

    truth, guess, sums = objects(truth), objects(guess), Counter()
    shared = {
        (a, b): int((ours & theirs).sum())
        for a, (code, ours, _) in enumerate(truth)
        for b, (other, theirs, _) in enumerate(guess)
        if code == other
    }
    sizes = [[int(mask.sum()) for _, mask, _ in side] for side in (truth, guess)]
    overlap = {(a, b): Fraction(n, sizes[0][a] + sizes[1][b] - n) for (a, b), n in shared.items()}
    for suffix, least_iou in (("", Fraction(str(threshold))), *enumerate(THRESHOLDS)):
        partner = {}
        for a, b in sorted(overlap, key=lambda pair: -overlap[pair]):
            if overlap[a, b] > least_iou and a not in partner and b not in partner.values():
                partner[a] = b
        for a, (code, *_) in enumerate(truth):
            sums[code, f"{'found' if a in partner else 'missed'}{suffix}"] += 1
            sums[code, f"iou{suffix}"] += float(overlap.get((a, partner.get(a)), 0))
        for b, (code, _, on_void) in enumerate(guess):
            sums[code, f"false{suffix}"] += b not in partner.values() and on_void <= sizes[1][b]
    holds = Counter(b for (a, b), n in shared.items() if 2 * n > sizes[0][a])
    for a, (code, *_) in enumerate(truth):
        own = {b: n for (first, b), n in shared.items() if first == a}
        sums[code, "split"] += sum(2 * n > sizes[1][b] for b, n in own.items()) > 1
        sums[code, "merged"] += any(2 * n > sizes[0][a] and holds[b] > 1 for b, n in own.items())
    return sums


def assert_counts(entry, sums):
    """A map's JSON must have these sums, and the scores that follow from them."""
    assert {code for (code, _), amount in sums.items() if amount} <= set(entry["classes"])
    for k, code in enumerate(entry["classes"]):
        found = {name: own[k] for name, own in entry["per_class"].items()}
        for name in ("found", "missed", "false", "split", "merged"):
            assert found[f"objects_{name}"] == sums[code, name], (code, name)

        def accuracy(suffix, code=code):
            hits, *errors = (sums[code, f"{name}{suffix}"] for name in ("found", "missed", "false"))
            return hits / (hits + sum(errors)) if hits + sum(errors) else np.nan

        objects = sums[code, "found"] + (sums[code, "missed"] + sums[code, "false"]) / 2
        expected = {
            "panoptic_quality": sums[code, "iou"] / objects if objects else np.nan,
            "object_accuracy": accuracy(""),
            "object_accuracy_50_95": np.mean(list(map(accuracy, range(10)))),
        }
        for name, value in expected.items():
            np.testing.assert_allclose(np.array(found[name], float), value, 1e-12, err_msg=name)
    for name in ("found", "missed", "false"):
        by_threshold = [
            sum(sums[code, f"{name}{n}"] for code in entry["classes"]) for n in range(10)
        ]
        assert entry["matching"][name] == by_threshold


def blobs(random, shape, number, most=9):
    """Boxes of ids, one over another. Some ids have two."""
    ids = np.zeros(shape, np.int64)
    for own in random.integers(1, number + 1, number + 2):
        corner = random.integers(shape)
        ids[tuple(map(slice, corner, corner + random.integers(1, most, len(shape))))] = own
    return ids


def disturbed(random, ids):
    """The ids moved a little, with some cut in two, some joined, and a few more."""
    moved = np.roll(ids, random.integers(2, size=ids.ndim), range(ids.ndim))
    joined = np.where(random.random(ids.max() + 1) < 0.25, np.arange(ids.max() + 1) // 2, 0)
    moved = np.where(joined[moved] > 0, joined[moved], moved)
    is_cut = (random.random(ids.max() + 1) < 0.3)[moved] & (np.indices(ids.shape)[-1] % 6 < 3)
    moved = np.where(is_cut & (moved > 0), moved + ids.max(), moved)
    more = blobs(random, ids.shape, 3, 14)
    return np.where((moved == 0) & (more > 0), more + 2 * ids.max(), moved)


def box(top, left, bottom, right, shape=(20, 30)):
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def corners(top, left, bottom, right):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def write_json(path, document):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(document))
    return str(path)


def lengths_of(mask):
    """COCO's uncompressed RLE."""
    edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False, append=~mask[-1, -1]))
    return {"size": list(mask.shape), "counts": np.diff(edges, prepend=0).tolist()}


def coco(path, by_image, names=("roof",), first=1, shape=(20, 30)):
    """Each annotation is a category, a mask or a segmentation, and perhaps more keys."""
    annotations = [
        {"image_id": image, "category_id": category, **(more[0] if more else {})}
        | {"segmentation": lengths_of(own) if isinstance(own, np.ndarray) else own}
        for image, listed in enumerate(by_image.values(), 1)
        for category, own, *more in listed
    ]
    if names is None:
        return write_json(path, annotations)
    size = {"height": shape[0], "width": shape[1]}
    named = names.items() if isinstance(names, dict) else enumerate(names, first)
    document = {
        "images": [
            {"id": n, "file_name": f"{name}.jpg", **size} for n, name in enumerate(by_image, 1)
        ],
        "categories": [{"id": n, "name": name} for n, name in named],
        "annotations": [{"id": n, **own} for n, own in enumerate(annotations, 1)],
    }
    return write_json(path, document)


def labelme(path, *shapes, size=(20, 30), photo="a.jpg"):
    """Each shape is a label, a kind and points, and perhaps more keys."""
    listed = [
        {"label": label, "shape_type": kind, "points": points, **(more[0] if more else {})}
        for label, kind, points, *more in shapes
    ]
    sides = {"imageHeight": size[0], "imageWidth": size[1]}
    return write_json(path, {"version": "5.5.0", "shapes": listed, "imagePath": photo, **sides})


def yolo(path, *lines, shape=(20, 30)):
    """Each line is a class and the sides of a box, and perhaps a score."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rows = (
        [label, *np.divide(corners(*sides), shape[::-1]).ravel().tolist(), *score]
        for label, sides, *score in lines
    )
    Path(path).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return str(path)


def runs_of(mask, order="F"):
    """As Kaggle has them."""
    starts, stops = (
        np.flatnonzero(np.diff(mask.ravel(order), prepend=False, append=False)).reshape(-1, 2).T
    )
    return " ".join(
        f"{start + 1} {stop - start}" for start, stop in zip(starts, stops, strict=True)
    )


def qupath_feature(sides, name=None, kind="annotation"):
    ring = [*corners(*sides), corners(*sides)[0]]
    classified = {"classification": {"name": name, "color": [200, 0, 0]}} if name else {}
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": {"objectType": kind, **classified},
    }


def qupath(path, *features):
    return write_json(path, {"type": "FeatureCollection", "features": list(features)})


def objects_of(entry, code=1):
    """Those found, missed and false."""
    k = entry["classes"].index(code)
    return tuple(entry["per_class"][f"objects_{name}"][k] for name in ("found", "missed", "false"))


def pixels_of(entry):
    """The reference's, by the name of their class."""
    return dict(zip(entry["names"], map(sum, entry["matrix"]["counts"]), strict=True))
