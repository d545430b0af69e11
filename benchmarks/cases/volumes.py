"""Distances in volumes: against MONAI, and their memory as the cases grow in number."""

import json
import os
from functools import partial

import numpy as np
from scipy import ndimage

import segeval
from benchmarks.contenders import evaluate
from benchmarks.measure import run_function
from benchmarks.race import Contender, Race
from benchmarks.setting import Skipped
from benchmarks.targets import faster_than, memory_within, peak_under

_MONAI, _TEN = "MONAI's HD95 alone", "segeval on 10 cases"
_SPACING = 1.5, 0.8, 0.8
_PER_UNIT = 100  # answers are whole numbers, here of hundredths of a millimetre


def _body(shape, classes):
    """Lumpy organs that fill an elliptic cylinder, and a map whose edges are up to 3 voxels off.

    One organ in ten also has a false speck somewhere in the volume.
    """
    random, coarse = np.random.default_rng(0), np.array(shape) // 4
    places = np.indices(coarse).reshape(3, -1).T / coarse
    is_inside = np.hypot((places[:, 1] - 0.5) / 0.35, (places[:, 2] - 0.5) / 0.45) < 1
    seeds = np.ones(coarse, bool)
    seeds.flat[random.choice(np.flatnonzero(is_inside), classes, replace=False)] = False
    nearest = ndimage.distance_transform_edt(seeds, return_distances=False, return_indices=True)
    organs = np.cumsum(~seeds).reshape(coarse)[tuple(nearest)] * is_inside.reshape(coarse)

    def shifts(reach):
        noise = ndimage.gaussian_filter(random.normal(size=(3, *coarse)), (0, 3, 3, 3))
        return noise / np.abs(noise).max() * reach / 4

    def drawn(moves):
        labels, plane = np.empty(shape, np.uint8), np.indices(shape[1:]) / 4
        for z in range(shape[0]):
            own = ndimage.zoom(moves[:, z // 4], (1, 4, 4), order=1)
            at = [z / 4 + own[0], *(plane + own[1:])]
            labels[z] = ndimage.map_coordinates(organs, at, order=0, mode="nearest")
        return labels

    lumps = shifts(20)
    reference, predicted = drawn(lumps), drawn(lumps + shifts(3))
    for code in range(1, classes + 1, 10):
        predicted[tuple(slice(at, at + 2) for at in random.integers(shape))] = code
    return reference, predicted


def _body_files(setting, shape, classes):
    import nibabel

    def build(folder):
        affine = np.diag([*_SPACING[::-1], 1])
        for name, labels in zip(("reference", "predicted"), _body(shape, classes), strict=True):
            nibabel.Nifti1Image(labels.T, affine).to_filename(folder / f"{name}.nii.gz")

    folder = setting.cached(f"body-{'x'.join(map(str, shape))}-{classes}", build)
    return folder / "reference.nii.gz", folder / "predicted.nii.gz"


def _loaded(files):
    import nibabel

    images = list(map(nibabel.load, files))
    arrays = [np.ascontiguousarray(np.asarray(own.dataobj).T, np.uint8) for own in images]
    return *arrays, tuple(map(float, images[0].header.get_zooms()[::-1]))


def _segeval(reference, predicted, spacing):
    options = {"spacing": spacing, "distances": True, "as_is": True, "workers": 1}
    found = segeval.metrics(segeval.count(reference=reference, predicted=predicted, **options))
    return dict(zip(found.label.values[1:].tolist(), found.hd95.values[1:], strict=True))


def _monai(masks, spacing):
    from monai.metrics import compute_hausdorff_distance

    options = {"include_background": True, "percentile": 95, "spacing": spacing}
    return compute_hausdorff_distance(*masks, **options).item()


def _run_monai(reference, predicted, spacing):
    """Class by class, since 100 one-hot channels would take 16 GB. Making them is not timed."""
    import torch

    runs = []
    for code in np.unique(reference)[1:].tolist():
        pair = [torch.from_numpy(own == code)[None, None] for own in (predicted, reference)]
        runs.append(run_function(partial(_monai, pair, spacing), partial(_of_class, code)))
    answer = {key: value for run in runs for key, value in run.answer.items()}
    return runs[0]._replace(seconds=sum(run.seconds for run in runs), answer=answer)


def _of_class(code, hd95):
    return _answer({code: hd95})


def _answer(hd95):
    return {f"HD95 of {code}": round(value * _PER_UNIT) for code, value in hd95.items()}


def _race(title, arrays, times, once=False):
    try:
        import monai  # noqa: F401
    except ImportError:
        raise Skipped("it needs MONAI") from None
    ours = Contender("segeval", partial(run_function, partial(_segeval, *arrays), _answer))
    theirs = Contender(_MONAI, partial(_run_monai, *arrays), "monai", tolerance=2, once=once)
    return Race(f"All distances in process, {title}", [ours, theirs], [faster_than(_MONAI, times)])


def distances(setting):
    shape, classes = setting.size(((300, 512, 512), 100), ((24, 48, 48), 5))
    size = " × ".join(map(str, shape[::-1]))
    arrays = _loaded(_body_files(setting, shape, classes))
    yield _race(f"a synthetic {size} volume of {classes} classes", arrays, 20, once=True)

    side, random = setting.size(160, 16), np.random.default_rng(0)
    for classes in (2, 10):
        noise = random.integers(classes, size=(2, side, side, side), dtype=np.uint8)
        yield _race(f"synthetic speckle of {classes} classes, {side}³", (*noise, _SPACING), 1)
    ball = np.linalg.norm(np.indices(noise[0].shape) - side / 4, axis=0) < side / 8
    arrays = ball.view(np.uint8), noise[0] % 2, _SPACING
    yield _race(f"synthetic speckle against one small ball, {side}³", arrays, 1)


def spine(setting):
    files = [setting.real(f"spine/{name}.nii.gz") for name in ("reference", "predicted")]
    yield _race("a spine MRI of 512 × 512 × 17 and 14 classes", _loaded(files), 10)


def _mean_hd95(text):
    (found,) = json.loads(text)["maps"]
    return _answer(dict(zip(found["classes"][1:], found["per_class"]["hd95"][1:], strict=True)))


def cases(setting):
    shape, classes = setting.size(((300, 512, 512), 100), ((24, 48, 48), 5))
    files = _body_files(setting, shape, classes)

    def copies(number, name):
        def build(folder):
            for side, file in zip("rp", files, strict=True):
                (folder / side).mkdir()
                for case in range(number):
                    os.link(file, folder / side / f"{case}.nii.gz")

        folder = setting.cached(f"{files[0].parent.name}-{number}", build)
        flags = "--distances", "--workers", 1
        return evaluate(folder / "r", folder / "p", *flags, name=name, parse=_mean_hd95)

    yield Race(
        f"100 synthetic NIfTI cases of {' × '.join(map(str, shape[::-1]))}, with one worker",
        [copies(100, "segeval"), copies(10, _TEN)],
        [memory_within(_TEN, 1.1), peak_under(1000)],
    )
