"""What the tests share."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import tagline

ROOT = Path(__file__).resolve().parents[3]
MS = timedelta(milliseconds=1)


def pipe(**settings: object) -> tagline.Rti:
    """An RTI for `source.out -> sink.in`."""
    return tagline.Rti(["source", "sink"], [("source.out", "sink.in")], **{"pacing": "flat-out", **settings})


def all_events(options: tagline.Options) -> list[tagline.Event]:
    with tagline.Federate(options) as federate:
        return list(federate)


def at_start(action: Callable[[tagline.Federate], object]) -> Callable[[tagline.Options], Any]:
    """A federate that does one thing, at its start, and returns the result."""

    def run(options: tagline.Options) -> Any:
        with tagline.Federate(options) as federate:
            assert isinstance(next(federate), tagline.Start)
            return action(federate)

    return run


def inputs(events: list[tagline.Event]) -> list[tagline.Input]:
    return [event for event in events if isinstance(event, tagline.Input)]


def received(action: Callable[[tagline.Federate], object]) -> tagline.Input:
    """The one message that a sink gets from a source that does `action`."""
    with pipe() as rti:
        [message] = inputs(rti.run({"source": at_start(action), "sink": all_events})["sink"])
    return message


@contextmanager
def python(script: str, variables: dict[str, str]) -> Iterator[subprocess.Popen[str]]:
    """A process that has imported `tagline`, and does not outlive the block."""
    # A suite that runs in the background inherits an ignored SIGINT.
    preamble = "import signal, tagline; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-uc", preamble + script]
    with subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()
