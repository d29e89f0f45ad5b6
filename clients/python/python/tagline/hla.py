"""Federates under HLA's time management, for an RTI with `scheduler = "lbts"`.

One tick of the RTI's logical time is one nanosecond. `FOREVER` is later than every timestamp.
"""

from tagline._native import FOREVER, Bounds, Sent, Step
from tagline._native import HlaFederate as Federate
from tagline._native import HlaMessage as Message

__all__ = ["FOREVER", "Bounds", "Federate", "Message", "Sent", "Step"]
