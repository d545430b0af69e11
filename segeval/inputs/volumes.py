"""Making volumes of stacks, and bringing each volume onto the grid of its reference."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from segeval.arrays import Floats
from segeval.doubts import Doubt, Reading
from segeval.errors import InputError
from segeval.formats.base import Raster
from segeval.formats.volumes.assembled import moved_volume, stacked_slices
from segeval.geo.grid import Grid
from segeval.geo.voxels import MILLIMETRES, MOST_VOXELS, Space, are_square
from segeval.inputs.scene import SourceImages
from segeval.inputs.spec import SCORED_ROLES, Request, Rules
from segeval.notes import Note, one_of_each_kind
from segeval.text import as_flag, percent

_LEAST_OVERLAP = 0.5  # of the smaller volume
_REVERSED = np.eye(4)[[2, 1, 0, 3]]
_OF_IMAGES_ALONE = ("erode", "tolerance", "boundary_width", "resize")


def as_volumes(opened: Sequence[SourceImages], request: Request) -> list[SourceImages]:
    """Join the slices of every source, if any source is a volume or the spacing says so."""
    axes = len(request.rules.spacing)
    rasters = [raster for each in opened if each.role in SCORED_ROLES for raster in each.rasters]
    # With no reference, as in a change analysis, the pages of a stack are dates.
    are_stacks = (
        axes != 2
        and request.reference
        and request.rules.joins_planes
        and any(r.stack for r in rasters)
    )
    if not (axes == 3 or are_stacks or any(raster.grid.depth for raster in rasters)):
        return list(opened)
    if axes == 2:
        raise InputError(f"{opened[0].label} is scored as a volume, so --spacing takes Z,Y,X.")
    volumes = list(map(_joined, opened))
    if not any(raster.grid.depth > 1 for raster in volumes[0].rasters) and axes:
        raise InputError(
            f"{opened[0].label} has no stack of slices, so --spacing takes the two numbers Y,X."
        )
    return volumes


def _joined(images: SourceImages) -> SourceImages:
    def volumes(planes: Sequence[Raster]) -> list[Raster]:
        if planes[0].grid.depth:
            return list(planes)
        name = planes[0].name.rpartition(" (")[0] if len(planes) > 1 else planes[0].name
        if planes[0].grid.crs:
            raise InputError(
                f"{name} is a georeferenced map, which cannot be scored as a volume. Give maps on "
                "both sides, and no --spacing."
            )
        depth = planes[0].stack.depth if planes[0].stack else len(planes)
        return [
            stacked_slices(planes[at : at + depth], name) for at in range(0, len(planes), depth)
        ]

    if images.files:
        return images.with_files([(name, volumes(planes)) for name, planes in images.files])
    if images.rasters[0].grid.depth:
        return images
    return replace(images, names=[None], rasters=volumes(images.rasters), many=False)


def on_reference_grids(
    opened: Sequence[SourceImages], request: Request, notes: list[Note]
) -> list[SourceImages]:
    """Every source with a volume for each of the first's, on that one's grid."""
    rules, (first, *others), found = request.rules, opened, list[Note]()
    _refuse_options(rules)
    if rules.options["spacing"] and all(raster.grid.spacing for raster in first.rasters):
        stated = " × ".join(f"{step:.4g}" for step in first.rasters[0].grid.spacing or ())
        raise InputError(
            f"{first.label} states its own spacing, {stated} {first.rasters[0].grid.unit}. "
            "--spacing is for volumes that have none, so leave it out."
        )
    cases = []
    for number, reference in enumerate(first.rasters):
        partners = [images.rasters[number % len(images.rasters)] for images in others]
        maps = [r for r, each in zip(partners, others, strict=True) if each.role == "predicted"]
        reference = _with_spacing(_covering(reference, maps), maps, rules)
        cases.append([reference, *(onto(own, reference, rules, found) for own in partners)])
        found += _reach_notes(reference, maps)
    notes += one_of_each_kind(found)
    placed = zip(opened, zip(*cases, strict=True), strict=True)
    return [images.with_rasters(rasters) for images, rasters in placed]


def _refuse_options(rules: Rules) -> None:
    given = [as_flag(name) for name in _OF_IMAGES_ALONE if dict(rules.options)[name] is not None]
    if rules.options["align"] == "majority":
        given.append("--align majority")
    if given:
        raise InputError(f"{given[0]} has no meaning for volumes. Leave it out.")


def _space_of(raster: Raster) -> Space | None:
    return Space.of(raster.grid, raster.space) if raster.space else None


def _covering(reference: Raster, maps: Sequence[Raster]) -> Raster:
    """Slicer may crop a segmentation to its segments. What the maps have beyond those is false."""
    if not (reference.segments and (ours := _space_of(reference))):
        return reference
    spaces = [
        theirs
        for raster in maps
        if (theirs := _space_of(raster))
        # Two cropped segmentations of one scan may lie anywhere in it.
        if (raster.segments and ours.lattice_onto(theirs) is not None)
        or _overlap(ours, theirs) >= _LEAST_OVERLAP
    ]
    corners = np.hstack([ours.corners, *(own.onto(ours) @ own.corners for own in spaces)])
    start, stop = (np.round(end[:3]) for end in (corners.min(axis=1), corners.max(axis=1)))
    (depth, height, width), matrix = map(int, stop - start + 1), np.eye(4)
    if depth * height * width > MOST_VOXELS:  # then they are of different scans
        return reference
    matrix[:3, 3] = start
    grid = replace(reference.grid, shape=(depth * height, width), depth=depth)
    return moved_volume(reference, grid, tuple((ours.affine @ matrix)[:3].ravel().tolist()), matrix)


def _with_spacing(reference: Raster, maps: Sequence[Raster], rules: Rules) -> Raster:
    """With its own spacing, or else the user's, or else that of a map of its shape."""
    grid, space = reference.grid, _space_of(reference)
    if space and "distances" in rules.spatial.measures and not are_square(space.affine[:3, :3]):
        raise InputError(
            f"The axes of {reference.name} are sheared, as by a tilted gantry, and --distances "
            "needs square ones. Resample it first."
        )
    if grid.spacing:
        return reference
    if given := rules.options["spacing"]:
        return reference.like(grid=replace(grid, spacing=tuple(given), unit=""))
    stated = (own.grid for own in maps if own.grid.spacing and own.grid.voxels == grid.voxels)
    return reference.like(grid=next(stated, grid))


def onto(raster: Raster, reference: Raster, rules: Rules, notes: list[Note]) -> Raster:
    """The volume on the grid of another."""
    ours, theirs = _space_of(reference), _space_of(raster)
    if ours and theirs and _has_lost_its_place(raster, reference, rules, notes):
        theirs = None
    if not (ours and theirs):
        if (matrix := _by_index(raster, reference, notes)) is not None:
            return moved_volume(raster, reference.grid, reference.space, matrix)
        ours, theirs = _in_one_frame(raster, reference)
    if (overlap := _overlap(ours, theirs)) < _LEAST_OVERLAP:
        raise InputError(
            f"{raster.name} and {reference.name} barely overlap in space: they share "
            f"{percent(overlap)} of the smaller one. They may be of different scans, or one may "
            "have lost its origin or its orientation. Check the pairing, and copy the scan's "
            "header to any mask that has lost it."
        )
    if (matrix := ours.lattice_onto(theirs)) is None:
        grids = f"{_described(raster.grid)}, and not {_described(reference.grid)}"
        difference = (
            "it is shifted or turned" if _are_alike(raster, reference) else f"it has {grids}"
        )
        if rules.options["align"] == "none":
            raise InputError(
                f"{raster.name} is not on the grid of {reference.name}: {difference}. To resample "
                "it, give --align nearest."
            )
        text = f"is resampled onto the reference grid by nearest neighbour: {difference}."
        notes.append(Note("resampled", text, files=(raster.name,)))
        matrix = ours.nearest_onto(theirs)
    is_gap = rules.options["missing"] is not None and not raster.segments
    if (covered := ours.share_in(theirs)) < 1 and not (is_gap or raster.segments):
        text = f"covers {percent(covered)} of its reference, and is taken as 0 in the rest."
        notes.append(Note("smaller volume", text, files=(raster.name,)))
    return moved_volume(raster, reference.grid, reference.space, matrix, marks_outside=is_gap)


def _overlap(one: Space, other: Space) -> float:
    return max(one.share_in(other), other.share_in(one))


def _are_alike(one: Raster, other: Raster) -> bool:
    return _described(one.grid) == _described(other.grid)


def _described(grid: Grid) -> str:
    steps = " × ".join(f"{step:.4g}" for step in reversed(grid.spacing or ()))
    return f"{grid.describe_size()} of {steps} {grid.unit}".strip()


def _has_lost_its_place(raster: Raster, reference: Raster, rules: Rules, notes: list[Note]) -> bool:
    """A script that saves an array often gives it the identity as its affine."""
    ours, theirs = (Space.of(own.grid, own.space or ()) for own in (reference, raster))
    # ITK's identity is in other axes than nibabel's.
    identities = _REVERSED, np.diag([-1, -1, 1, 1]) @ _REVERSED
    is_identity = (
        any((theirs.affine == own).all() for own in identities) and theirs.shape == ours.shape
    )
    if not is_identity or np.allclose(ours.affine[:3, :3], theirs.affine[:3, :3], atol=1e-4):
        return False
    if ours.lattice_onto(theirs) is not None and ours.share_in(theirs) == 1:
        return False  # they are the same voxels, in another order
    evidence = (
        f"{raster.name} has the shape of {reference.name}, but its affine is the identity matrix, "
        "so it may have lost its position and orientation when it was saved. The two would be "
        "compared voxel by voxel, as they are stored."
    )
    reading = Reading(
        "it was made on the reference's grid", "a copy that is saved with the reference's affine"
    )
    doubt = Doubt("lost affine", evidence, (reading,))
    notes += rules.settled([doubt])
    return True


def _by_index(raster: Raster, reference: Raster, notes: list[Note]) -> Floats | None:
    """Libraries differ in whether an array of a scan has its slices first or last."""
    ours, theirs = reference.grid.voxels, raster.grid.voxels
    formats = {own.format for own in (raster, reference)}
    may_be_reversed = "NIfTI" in formats and bool(formats & {"", "NumPy"})
    if may_be_reversed and ours == theirs == theirs[::-1]:
        raise InputError(
            f"{raster.name} and {reference.name} are an array and a NIfTI file of "
            f"{raster.grid.describe_size()}, so nothing tells the order of the array's axes. "
            "Give both as arrays, or both as files."
        )
    if not (theirs == ours or (may_be_reversed and theirs == ours[::-1])):
        return None
    if raster.space or reference.space:
        text = (
            "is compared with the reference voxel by voxel, because one of the two has no origin "
            "and orientation."
        )
        notes.append(Note("paired by index", text, files=(raster.name,)))
    return np.eye(4) if theirs == ours else _REVERSED


def _in_one_frame(raster: Raster, reference: Raster) -> tuple[Space, Space]:
    """Two volumes with no origin share a frame if their spacings make them the same size."""
    grids = reference.grid, raster.grid
    if all(grid.spacing for grid in grids) and not (raster.space or reference.space):
        steps = np.array([np.multiply(own.spacing or (), MILLIMETRES[own.unit]) for own in grids])
        sizes = steps * [grid.voxels for grid in grids]
        if (np.ptp(sizes, axis=0) <= steps.max(axis=0)).all():
            ours, theirs = (
                Space.of(grid, tuple(np.column_stack([np.diag(step), step / 2]).ravel()))
                for grid, step in zip(grids, steps, strict=True)
            )
            return ours, theirs
    raise InputError(
        f"{raster.name} is {raster.grid.describe_size()} and {reference.name} is "
        f"{reference.grid.describe_size()}. Unless both have an origin and an orientation, they "
        "must be the same size. Resample one to the other."
        + (
            " To score a stack's slices as separate images, give --spacing Y,X."
            if raster.grid.depth == 1
            else ""
        )
    )


def _reach_notes(reference: Raster, maps: Sequence[Raster]) -> Iterator[Note]:
    for raster in maps:
        ours, theirs = _space_of(reference), _space_of(raster)
        if ours and theirs and (share := theirs.share_in(ours)) < 0.99:
            text = f"reaches beyond its reference, and only the {percent(share)} within is scored."
            yield Note("larger volume", text, files=(raster.name,))


def for_volumes(request: Request, notes: list[Note]) -> Request:
    """The request in which --boundary stands for --distances, as bands in pixels suit no volume."""
    if "boundary" not in request.rules.spatial.measures:
        return request
    text = (
        "In volumes, --boundary gives the scores of --distances. Boundary IoU and F1 are only for "
        "2-D images."
    )
    if request.rules.options["boundary"]:
        notes.append(Note("boundary of volumes", text))
    rules = request.rules.choosing(boundary=False, distances=True)
    recorded = {name: value for name, value in request.recorded.items() if name != "boundary"}
    return replace(request, rules=rules, recorded=recorded | {"distances": True})
