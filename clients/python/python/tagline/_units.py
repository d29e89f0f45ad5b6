"""Warns of a duration whose unit was probably forgotten."""

import inspect
import traceback
import warnings
from itertools import takewhile

from tagline.errors import UnitWarning


def warn_of_bare_integer() -> None:
    """The warning points at the caller's line, however deep in the package the integer was read."""
    packages = (frame.f_globals.get("__package__") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    own_frames = len(list(takewhile(lambda package: package == __package__, packages)))
    message = 'a bare integer counts nanoseconds, and this one looks like seconds; give a unit, as in "60 s" or "60 ns"'
    warnings.warn(message, UnitWarning, stacklevel=own_frames + 1)
