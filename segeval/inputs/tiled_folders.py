"""Deciding which folders are mosaics, and which are images that pair by name."""

from collections.abc import Callable, Sequence

from segeval.errors import InputError
from segeval.geo.crs import same_crs
from segeval.geo.grid import Grid, Tiling, WindowIndex, footprint
from segeval.inputs.folders import Folder
from segeval.inputs.pairing import pair_folders

GridsOf = Callable[[Folder, str], list[Grid]]  # those of the images in one file


def find_mosaics(
    scored: Sequence[Folder | None],
    others: Sequence[Folder],
    grids_of: GridsOf,
    allow_unpaired: bool,
) -> list[Folder]:
    """The folders to read as one raster each.

    Args:
        scored: The reference and then each map, with None for those that are no folder.
        others: The folders of zones or of a mask.
    """
    reference, maps = scored[0], list(filter(None, scored[1:]))
    folders = list(filter(None, scored))

    def is_placed(folder: Folder) -> bool:
        return all(grid.crs for grid in grids_of(folder, folder.files[0]))

    def pairs_with_first(folder: Folder) -> bool:
        return _match(folders[0], folder, grids_of, allow_unpaired)

    if not all(map(is_placed, folders)):
        return []
    if not (reference and maps and all(map(pairs_with_first, maps))):
        every = [*folders, *others]
        if all(is_placed(folder) and _is_tiling(folder, grids_of) for folder in every):
            return every
    apart = (f for f in others if is_placed(f) and not (folders and pairs_with_first(f)))
    return [folder for folder in apart if _is_tiling(folder, grids_of)]


def _is_tiling(folder: Folder, grids_of: GridsOf) -> bool:
    """Whether the files are pieces of one map, and not dates or models of the same places."""
    by_file = [grids_of(folder, file) for file in folder.files]
    if not all(len(grids) == 1 and grids[0].crs for grids in by_file):
        return False
    return len({grids[0] for grids in by_file}) == len(by_file)


def are_one_raster(paired: Sequence[Folder], grids_of: GridsOf, *, if_they_abut: bool) -> bool:
    """Whether these folders, which pair by name, are each one raster that was cut up.

    Tiles that overlap always are, so that ground counts once. A file that lies wholly within
    another is no tile, but another date or view.
    """
    if not grids_of(paired[0], paired[0].files[0])[0].crs:
        return False
    if not all(_is_tiling(folder, grids_of) for folder in paired):
        return False
    grids = [grids_of(paired[0], file)[0] for file in paired[0].files]
    tiling = Tiling(grids)
    if tiling.has_overlaps():
        return not tiling.nested()
    lattice = next(tiling.lattices(range(len(grids))))
    if not if_they_abut or len(lattice.tiles) < len(grids):
        return False
    index = WindowIndex(lattice.windows)
    return any(len(index.meeting(window.padded(1))) > 1 for window in lattice.windows)


def _match(first: Folder, other: Folder, grids_of: GridsOf, allow_unpaired: bool) -> bool:
    """Whether the folders' files pair by name, and each pair covers the same ground."""
    try:
        pairing = pair_folders(first, other)
    except InputError:  # files that double one another are refused when they are paired
        return True
    if not pairing.pairs or (pairing.missing and pairing.extra and not allow_unpaired):
        return False
    pairs = ((grids_of(first, a)[0], grids_of(other, b)[0]) for a, b in pairing.pairs.items())
    return all(a == b or (_covers(a, b) and _covers(b, a)) for a, b in pairs)


def _covers(grid: Grid, other: Grid) -> bool:
    """Whether it reaches over the other grid, but for the part of a pixel that resampling loses."""
    if not (grid.crs and other.crs):
        return True  # they are paired by name, and placed as any two rasters are
    if (window := footprint(grid, other)) is None:
        return False
    sides = zip(other.shape, window.shape, grid.shape, strict=True)
    return all(
        side - covered < max(covered / ours, 1) + (not same_crs(grid.crs, other.crs))
        for side, covered, ours in sides
    )
