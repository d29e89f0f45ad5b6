"""What can go wrong. An argument of the wrong type or range raises `TypeError` or `ValueError`."""


class Error(Exception):
    """The base of Tagline's exceptions."""


class ConfigError(Error, ValueError):
    """A deployment, a setting or a federate's environment is unusable."""


class PayloadError(Error, ValueError):
    """A value is too large or too deep to send, or a payload is not a value."""


class RtiError(Error, ConnectionError):
    """The RTI cannot be reached, has turned this federate away, or has given up on the run."""


class RunError(Error):
    """The run of an `Rti` has failed, or was interrupted."""


class UsageError(Error):
    """The rules forbid this call, as they do sending into the past. It has had no effect.

    If the text begins "the RTI refused", it is about an earlier HLA request. This call's own request
    stands, and `resume()` finishes it.
    """


class UnitWarning(UserWarning):
    """A bare integer, which counts nanoseconds, looks as if it were meant as seconds."""
