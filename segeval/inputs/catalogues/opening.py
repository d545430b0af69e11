"""The order in which sources are opened, if some are catalogues that the others narrow."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from segeval.errors import InputError
from segeval.formats import opening_together
from segeval.formats.features import Features
from segeval.geo.grid import Grid
from segeval.inputs.catalogues.items import Catalogue
from segeval.inputs.catalogues.touched import Ground, limits_of, pixel_degrees, touched
from segeval.inputs.files import Folder
from segeval.inputs.scene import SourceImages
from segeval.inputs.spec import Request, Role
from segeval.notes import Note
from segeval.paths import shown

# It opens some of the sources at once, by their positions, and pairs none of them if told so.
Opener = Callable[[Mapping[int, Folder | None], bool], dict[int, SourceImages]]


def open_touched(
    roles: Mapping[int, Role],
    folders: Mapping[int, Folder | None],
    request: Request,
    vectors: Sequence[tuple[str, Features]],
    open_some: Opener,
    notes: list[Note],
) -> list[SourceImages]:
    """First the plain sources, then the catalogue that sets the grid, and then the others."""
    catalogues = {at: own for at, own in folders.items() if isinstance(own, Catalogue)}
    opened = open_some({at: own for at, own in folders.items() if at not in catalogues}, False)

    def ground_of(*positions: int, leaves_out_labels: bool = False) -> Ground:
        names, grids = list[str](), list[Grid | None]()
        for at in positions:
            if at in opened:
                names.append(opened[at].label)
                grids += [raster.grid for raster in opened[at].rasters]
            else:
                names.append(shown(catalogues[at].path))
                grids += map(catalogues[at].footprint, catalogues[at].files)
        return Ground(" or ".join(names), grids, leaves_out_labels)

    masks = [ground_of(at)._replace(is_a_mask=True) for at, role in roles.items() if role == "mask"]
    limits, first = [*limits_of(request, vectors), *masks], min(roles)
    others = catalogues.keys() - {first}
    # Erosion and measures look at the pixels around a scored one, which may lie in the next item.
    narrowed = partial(touched, with_neighbours=bool(request.rules.spatial.settings))

    def on_the_grid(margin: float, notes: list[Note]) -> dict[int, Catalogue]:
        frame = ground_of(first)
        grounds = {at: [frame] if roles[at] == "zones" else [*limits, frame] for at in others}
        return {at: narrowed(catalogues[at], grounds[at], margin, notes) for at in sorted(others)}

    likely: Iterable[Catalogue] = ()
    if first in catalogues:
        maps = [at for at, role in roles.items() if role == "predicted"]
        # Labels beyond the maps matter as misses, as gaps in a mask, or for a map of polygons.
        is_all = request.rules.options["missing"] == "wrong" or bool(masks)
        is_all |= not {"predicted", "mask"}.isdisjoint(dict(vectors))
        by_maps = roles[first] == "reference" and maps and not is_all
        grounds = [*limits, *([ground_of(*maps, leaves_out_labels=True)] if by_maps else [])]
        catalogues[first] = narrowed(catalogues[first], grounds, 0, notes)
        likely = [catalogues[first], *on_the_grid(0, []).values()]
    with opening_together([own.path_of(file) for own in likely for file in own.files]):
        opened |= open_some({first: catalogues[first]} if likely else {}, True)
        # A pixel of the grid that lies in the mask may reach into an item that does not.
        margin = pixel_degrees(opened[first].rasters[0].grid)
        opened |= open_some(on_the_grid(margin, notes), True)
    for at in catalogues:
        if not opened[at].is_mosaic:
            raise InputError(
                f"Some items in {opened[at].label} have the very same grid, so they are not tiles "
                "of one map. Choose among them by their date or their ids, as with "
                "--predicted-date or --predicted-glob."
            )
    return [opened[at] for at in sorted(opened)]
