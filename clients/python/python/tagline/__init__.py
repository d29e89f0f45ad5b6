"""Write federates for the Tagline RTI, and run that RTI in-process.

`Federate` takes events in tag order, and `hla.Federate` uses HLA's time management. Every time
and duration is text such as "60 s", a `timedelta` or integer nanoseconds.
"""

from tagline import _native, hla
from tagline._native import (
    Deferred,
    Event,
    External,
    ExternalSender,
    Federate,
    Input,
    Message,
    Options,
    Scheduled,
    Settled,
    Shutdown,
    Start,
    Timer,
)
from tagline._rti import Rti
from tagline.errors import ConfigError, Error, PayloadError, RtiError, RunError, UnitWarning, UsageError

__version__ = _native.VERSION

__all__ = [
    "ConfigError",
    "Deferred",
    "Error",
    "Event",
    "External",
    "ExternalSender",
    "Federate",
    "Input",
    "Message",
    "Options",
    "PayloadError",
    "Rti",
    "RtiError",
    "RunError",
    "Scheduled",
    "Settled",
    "Shutdown",
    "Start",
    "Timer",
    "UnitWarning",
    "UsageError",
    "hla",
]
