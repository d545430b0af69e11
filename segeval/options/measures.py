"""The options of what is measured besides the confusion. Widths are in reference pixels.

A measure is a group here, which is named after its first option. Any option of it turns it on.
"""

from typing import Annotated, NamedTuple, TypedDict

from segeval.options import Limits, Option, Section, declared

MOST_RADIUS, MOST_BOUNDARY_WIDTH = 128, 512


class Erosion(TypedDict, total=False):
    erode: Annotated[
        float | None,
        Option(
            Section.MEASURES,
            "Leave out pixels within this distance of another class in the reference.",
            "R",
            limits=Limits(0, MOST_RADIUS),
        ),
    ]


class Tolerance(TypedDict, total=False):
    tolerance: Annotated[
        int | None,
        Option(
            Section.MEASURES,
            "Also score with a pixel right if its class is predicted within this distance.",
            "R",
            limits=Limits(0, MOST_RADIUS, whole=True),
        ),
    ]


class _EdgeTolerance(TypedDict, total=False):
    boundary_tolerance: Annotated[
        float | None,
        Option(
            Section.MEASURES,
            "How far off an edge may be: in pixels, or in the unit of --distances. Without "
            "--distances it implies --boundary.",
            "T",
            limits=Limits(0),
            by_default="1 with a spacing, 2 pixels with a CRS, or 0.75% of the diagonal",
        ),
    ]


class _Bands(TypedDict, total=False):
    boundary: Annotated[
        bool, Option(Section.MEASURES, "Add Boundary IoU, boundary F1 and surface Dice.")
    ]
    boundary_width: Annotated[
        int | None,
        Option(
            Section.MEASURES,
            "The width of Boundary IoU's band. It implies --boundary.",
            "D",
            limits=Limits(1, MOST_BOUNDARY_WIDTH, whole=True),
            by_default="3 with a CRS, or 2% of the diagonal",
        ),
    ]


class Boundary(_Bands, _EdgeTolerance): ...


class Objects(TypedDict, total=False):
    objects: Annotated[
        bool, Option(Section.MEASURES, "Add found, missed and false objects, and panoptic quality.")
    ]
    instances: Annotated[
        bool,
        Option(
            Section.MEASURES,
            "Each value of a mask, each feature and each annotation is an object, and 0 is the "
            "background. It implies --objects.",
        ),
    ]
    object_iou: Annotated[
        float | None,
        Option(
            Section.MEASURES,
            "Two objects match when their IoU is over this. It implies --objects.",
            "T",
            limits=Limits(0.5, 0.999),
            by_default="0.5",
        ),
    ]
    min_object: Annotated[
        int | None,
        Option(
            Section.MEASURES,
            "Drop objects of fewer pixels from both sides. It implies --objects.",
            "N",
            limits=Limits(1, whole=True),
        ),
    ]


class _DistancesSwitch(TypedDict, total=False):
    distances: Annotated[
        bool,
        Option(
            Section.MEASURES,
            "Add the Hausdorff distance, HD95, the mean surface distance and surface Dice.",
            more="They are found for each image or volume as a whole, and then averaged.",
        ),
    ]


class Distances(_DistancesSwitch, _EdgeTolerance): ...


class Multilabel(TypedDict, total=False):
    multilabel: Annotated[
        bool,
        Option(
            Section.CLASSES,
            "Classes may overlap, so score each against the rest. Each channel, layer or file of "
            "a case is then a class.",
        ),
    ]


class MeasureOptions(Tolerance, Boundary, Objects, Distances, Multilabel): ...


class Width(NamedTuple):
    """The default of a measure's option. With no CRS it may be a share of the image's diagonal."""

    pixels: float
    of_the_diagonal: float | None = None
    with_a_spacing: float | None = None


MEASURE_OPTIONS: dict[str, type] = {
    "tolerance": Tolerance,
    "boundary": Boundary,
    "objects": Objects,
    "distances": Distances,
    "multilabel": Multilabel,
}
OF_OUTLINES = ("boundary", "objects", "distances")  # the measures that erosion would spoil
OF_ONE_CLASS = ("tolerance", "boundary", "objects")  # those that need one class for each pixel
DEFAULT_WIDTHS = {
    "boundary_width": Width(3, 0.02),  # Cheng et al. 2021
    "boundary_tolerance": Width(2, 0.0075, 1),  # Csurka et al. 2013
    "min_object": Width(1),
}
SPATIAL_OPTIONS = (*declared(Erosion), *declared(MeasureOptions))
