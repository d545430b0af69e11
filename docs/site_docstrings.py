"""A Griffe extension that gives the API reference the docstrings that `help()` shows.

`@takes` adds a function's options to its docstring at run time, so the source does not have them.
"""

import re
from pkgutil import resolve_name

import griffe


class OptionsInDocstrings(griffe.Extension):
    def on_function_instance(self, *, func, **_):
        if any(each.callable_path.endswith(".takes") for each in func.decorators):
            about, options = resolve_name(func.path).__doc__.split("\nOptions:\n")
            listed = re.sub(r"^    (\w+):", r"- `\1`:", options, flags=re.M).replace(" " * 8, "  ")
            func.docstring.value = f"{about}\n**Options**\n\n{listed}"
