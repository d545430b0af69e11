"""The options that say what annotations, polygons and masks of ids leave unsaid."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from segeval.options import Limits, Option, Section

if TYPE_CHECKING:
    from segeval.formats.legends.codes import Codes


class Resolution(TypedDict, total=False):
    resolution: Annotated[
        float | None,
        Option(
            Section.READING,
            "The size of a pixel, when both sides are polygons: in the reference's units, or in "
            "metres if those are degrees.",
            "SIZE",
            limits=Limits(0, open=True),
        ),
    ]


class Annotations(TypedDict, total=False):
    image_size: Annotated[
        Sequence[int] | str | None,
        Option(
            Section.READING,
            "The height and width of images whose annotations give none.",
            "HxW",
            by_default="the size of their photos, or else of the other side's images",
        ),
    ]
    run_order: Annotated[
        Literal["columns", "rows"] | None,
        Option(
            Section.READING, "The direction of the runs in a table of runs.", by_default="columns"
        ),
    ]


class Ids(TypedDict, total=False):
    """How masks are read under --instances."""

    id_divisor: Annotated[
        int | None,
        Option(
            Section.READING,
            "Values from N up are class × N + instance, as in Cityscapes, where N is 1000. It "
            "implies --instances.",
            "N",
            limits=Limits(2, 2**62, whole=True),
        ),
    ]
    crowds: Annotated[
        "Codes | None",
        Option(
            Section.READING,
            "With --id-divisor, the classes whose values below N are crowds in the reference, and "
            "not one object each. With none, COCO's crowds are objects too.",
            "CODE,...|none",
            by_default="those that have instances there",
        ),
    ]
