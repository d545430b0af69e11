"""What segeval raises and warns."""

import importlib
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

from segeval.paths import without_secrets

# For an optional dependency, the packages that it is to do without. Only the command sets any.
HIDDEN_FROM: dict[str, tuple[str, ...]] = {}


class SegevalError(Exception):
    """The base of every error that segeval raises on purpose."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(without_secrets(a) if isinstance(a, str) else a for a in arguments))


class InputError(SegevalError, ValueError):
    """An input or option cannot be evaluated as given."""


class NotAClassMapError(InputError):
    """A raster holds something other than class codes, such as scores."""


class FileError(SegevalError, OSError):
    """A file is missing or damaged, or cannot be written."""


class ClusterError(SegevalError, ConnectionError):
    """A Dask cluster cannot be reached, or cannot finish the scan."""


class MissingExtraError(SegevalError, ImportError):
    """A feature needs an optional dependency."""


class SegevalWarning(UserWarning):
    """A warning about the inputs or the result, to read before you publish its numbers."""


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    hidden = [] if module in sys.modules else HIDDEN_FROM.get(module, ())
    absent: dict[str, Any] = {name: None for name in hidden if name not in sys.modules}
    sys.modules.update(absent)
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra ({error}). "
            f'In the segeval checkout, run: pip install ".[{extra}]"'
        ) from error
    finally:
        for name in absent:
            del sys.modules[name]


def check_choice(option: str, value: object, *choices: object) -> None:
    if value not in choices:
        allowed = ", ".join(map(repr, choices))
        raise InputError(f"{option} must be one of {allowed}, not {value!r}.")


def check_positive(option: str, value: object) -> int:
    """The value as an int, provided that it is a whole number of at least 1."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < 1:
        raise InputError(f"{option} must be a whole number of at least 1, not {value!r}.")
    return int(value.__index__())


def positive_integers(option: str, values: object) -> tuple[int, ...]:
    """One whole number of at least 1, or several, in ascending order."""
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
    return tuple(
        sorted({check_positive(f"Each of {option}", value) for value in listed or [values]})
    )


@contextmanager
def ignoring(category: type[Warning], message: str = "") -> Iterator[None]:
    """Ignore some warnings. `catch_warnings` would leave its filters behind among threads."""
    entry: Any = "ignore", re.compile(message), category, None, 0
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # the host may have reset them
            filters.remove(entry)
