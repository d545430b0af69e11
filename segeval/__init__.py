"""Evaluate classified rasters and segmentation masks against reference labels.

The names in `__all__` and the modules `plot` and `torch` are the public interface. They load on
first use, since importing the numerical libraries takes longer than most scans.
"""

import lazy_loader as _lazy_loader

__version__ = "0.3.0"

# The names are listed once, in `__init__.pyi`, which type checkers read too.
__getattr__, _, _names = _lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("plot", "torch")]


def __dir__() -> list[str]:
    return [*__all__, "plot"]  # without torch, which may not be installed
