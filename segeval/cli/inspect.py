from typing import Any

import click

from segeval.cli.flag_table import FORMATS
from segeval.cli.flags import EXECUTION, READING, flags, keywords
from segeval.cli.inputs import with_own_options
from segeval.cli.outputs import emit, show_progress
from segeval.cli.verb import verb

_FORMAT = {"type": click.Choice([form for form in FORMATS if form != "csv"])}


@verb(lead=("legend", "format"), examples=("map.tif", "masks/ unet/"))
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@flags("format", *READING, *EXECUTION, format=_FORMAT)
def inspect(files: tuple[str, ...], **values: Any) -> None:
    """Show the grid, nodata and classes of files or folders.

    Of two inputs the first is taken as the reference, to show how they would be paired and aligned,
    and whether the second seems to be a few pixels out of place.
    """
    from segeval.output.progress import progress_bar
    from segeval.results.inspection import describe_inputs
    from segeval.scan.execution import Execution

    with progress_bar("Reading", shown=show_progress()) as advance:
        execution = Execution(values["workers"], values["scheduler"], advance)
        result = describe_inputs(
            with_own_options(files, values), keywords(values, *READING), execution
        )
    emit(result, values["format"])
