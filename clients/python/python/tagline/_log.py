"""Passes the log of in-process RTIs to the logger `tagline`."""

import logging
import threading

from tagline import _native

logger = logging.getLogger("tagline")
_in_order = threading.RLock()
_started = threading.Lock()


def flush() -> None:
    """Returns once all that the RTIs have logged so far has been handled."""
    with _in_order:
        for level, text in _native.take_log():
            logger.log(level, text)


def keep_flushing() -> None:
    """Starts the one thread that handles lines as they come."""

    def forward() -> None:
        while True:
            _native.await_log()
            flush()

    if _started.acquire(blocking=False):
        threading.Thread(target=forward, name="tagline log", daemon=True).start()
