"""An RTI on threads of the calling process."""

import os
import threading
import time
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent import futures
from datetime import timedelta
from functools import partial
from typing import Self, TypeAlias, TypeVar, cast

from tagline import _log, _native
from tagline._native import Options
from tagline._process import Process
from tagline.errors import RtiError, RunError, UsageError

T = TypeVar("T")
Time: TypeAlias = str | timedelta | int
Table: TypeAlias = Mapping[str, object]
Connection: TypeAlias = tuple[str, str] | tuple[str, str, Time] | Table

# A run ends a moment after its last federate has left.
_GRACE_SECONDS = 0.5
_LEAVING_SECONDS = 2
_POLL_SECONDS = 0.01
# The RTI's own line on its pacing is not shown by default, and a longer run could be taken for a hang.
_LONG_RUN_NS = 10 * 10**9
# How the keys of durations end, within their table or as in `clock_period`.
_DURATIONS = ("after", "delay", "multiple", "period", "timeout", "warning", "window")


class Rti:
    """An RTI for one run, on a free loopback port and with a fresh secret.

        with tagline.Rti(["sensor", "logger"], [("sensor.reading", "logger.input")]) as rti:
            rti.run({"sensor": sensor, "logger": logger})

    The arguments are a deployment file's parts. A federate is a name, or a dict with the keys of
    `[[federate]]`. A connection is `(from, to)`, `(from, to, after)`, or a dict with the keys of
    `[[connection]]`. `settings` are the keys of `[federation]`, such as `stop_after`,
    `pacing="flat-out"` and `scheduler="lbts"`.

    The end of the `with` block interrupts a run that is still going, and raises `RunError` for a
    failure that nothing has reported yet. The log goes to the logger `tagline`.
    """

    def __init__(
        self, federates: Iterable[str | Table], connections: Iterable[Connection] = (), **settings: object
    ) -> None:
        if isinstance(federates, str):
            raise TypeError(f"federates must be a list, such as [{federates!r}]")
        _warn_of_log_level(settings)
        federation = _as_in_file({"name": "default", **settings})
        deployment = {
            "federation": federation,
            "federate": [_federate_table(each) for each in federates],
            "connection": [_as_in_file(_connection_table(each)) for each in connections],
        }
        self._watch(_native.Server.from_table(deployment))
        stop_after = federation.get("stop_after")
        if stop_after and "pacing" not in federation and _native.nanoseconds(stop_after) > _LONG_RUN_NS:
            _log.logger.warning('the run keeps to the clock; to run it as fast as it can go, pass pacing="flat-out"')

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **settings: object) -> Self:
        """Serves a deployment file, with `settings` in place of its own. It starts none of the file's commands."""
        _warn_of_log_level(settings)
        rti = cls.__new__(cls)
        rti._watch(_native.Server.from_file(path, dict(_flags(_as_in_file(settings)))))
        return rti

    def _watch(self, server: _native.Server) -> None:
        _log.keep_flushing()
        self._server = server
        self._reported = False
        self._outcome = _in_thread("tagline rti", server.wait)
        weakref.finalize(self, server.interrupt)

    @property
    def address(self) -> str:
        """Where it listens, as `host:port`."""
        return self._server.address

    def options(self, name: str) -> Options:
        """What the federate `name` or `bank[index]` joins with. `multiprocessing` can pass it on."""
        self._require_unfinished()
        return self._server.options(name)

    def environment(self, name: str) -> dict[str, str]:
        """The same as variables, secret included, for a federate in any language that reads its environment."""
        self._require_unfinished()
        return self._server.environment(name)

    def _require_unfinished(self) -> None:
        if self._outcome.done():
            _, reason = self._outcome.result()
            raise UsageError(f"an Rti serves one run, so make a new one; {reason}")

    def run(self, federates: Mapping[str, Callable[[Options], T]], *, processes: bool = False) -> dict[str, T]:
        """Calls each function with its federate's options, and waits for the run's end.

        Each runs on a thread, or with `processes` in a fresh Python process. Threads share every global,
        such as the seed of `numpy.random`. A process gets a copy of what its function uses, by cloudpickle.

        A bank's name stands for those of its members that have no function of their own. Returns each
        federate's result by its name, or raises the exception that a function raised. `sys.exit(0)` counts as
        returning None. A function that returns before its federate has joined, or before it has left, fails
        the run. Ctrl-C interrupts it.
        """
        jobs: dict[str, Callable[[], T]] = {
            member: partial(_call_federate, federates.get(member, function), self.options(member))
            for name, function in federates.items()
            for member in self._server.members(name)
        }
        children: list[Process[T]] = []
        failures: list[BaseException] = []
        try:
            if processes:
                for member, job in jobs.items():
                    children.append(Process(member, job))
                    jobs[member] = children[-1].result
            calls = {_in_thread(member, job): member for member, job in jobs.items()}
            for call in futures.as_completed(calls):
                if failure := self._judge_end(calls[call], call.exception()):
                    failures.append(failure)
            if failures:
                # An RtiError is most often the echo of another federate's failure.
                raise min(failures, key=lambda failure: isinstance(failure, RtiError))
            self.wait()
        finally:
            self._reported = True
            self.close()
            for child in children:
                child.kill()
        return {member: call.result() for call, member in calls.items()}

    def _judge_end(self, member: str, failure: BaseException | None) -> BaseException | None:
        """Keeps the others from waiting for a federate whose function has ended, and returns its failure."""
        is_transient = self._server.retire(member)
        if failure and not is_transient:
            self._server.abandon_start()
        elif self._server.abandon_if_absent(member):
            return failure or RunError(f"the function of {member} returned before its federate had joined")
        if self._stays_joined(member):
            # Something still holds it: the function's result, a global, or the `obj` of an AttributeError.
            self._server.interrupt()
            remedy = "use the federate in a `with` block, or call its resign()"
            return failure or RunError(f"the function of {member} returned while its federate was joined; {remedy}")
        return failure

    def _stays_joined(self, member: str) -> bool:
        """The RTI needs a moment to notice that a federate has left."""
        deadline = time.monotonic() + _LEAVING_SECONDS
        while self._server.is_running(member):
            if time.monotonic() > deadline:
                return True
            futures.wait([self._outcome], _POLL_SECONDS)
        return False

    def wait(self, timeout: Time | None = None) -> None:
        """Waits for the run's end, and raises `RunError` unless it completed.

        Raises `TimeoutError` after `timeout` of real time. The run then goes on.
        """
        seconds = None if timeout is None else _native.nanoseconds(timeout) / 1e9
        if not futures.wait([self._outcome], seconds).done:
            raise TimeoutError(f"the run has not ended within {seconds} s")
        _log.flush()
        self._reported = True
        verdict, reason = self._outcome.result()
        if verdict != "completed":
            raise RunError(reason)

    def close(self) -> None:
        """Interrupts the run if it is still going, and frees the port."""
        if not futures.wait([self._outcome], _GRACE_SECONDS).done:
            self._server.interrupt()
        self._outcome.result()
        _log.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close()
        verdict, reason = self._outcome.result()
        if verdict == "failed" and kind is None and not self._reported:
            raise RunError(reason)

    def __repr__(self) -> str:
        return f"<Rti at {self.address}>"


def _in_thread(name: str, function: Callable[[], T]) -> futures.Future[T]:
    """Unlike an executor's threads, this one cannot keep the interpreter from exiting."""
    future: futures.Future[T] = futures.Future()

    def call() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            # Its frames may hold a federate, which the RTI must see fail.
            traceback.clear_frames(error.__traceback__)
            future.set_exception(error)

    threading.Thread(target=call, name=name, daemon=True).start()
    return future


def _call_federate(function: Callable[[Options], T], options: Options) -> T:
    """`sys.exit(0)` ends one federate, as it would if that had a process of its own."""
    try:
        return function(options)
    except SystemExit as exit:
        if exit.code not in (None, 0):
            raise
        return cast(T, None)


def _federate_table(federate: str | Table) -> Table:
    if isinstance(federate, str):
        return {"name": federate}
    if not isinstance(federate, Mapping):
        raise TypeError(f"a federate must be a name or a dict, not {federate!r}")
    if isinstance(parameters := federate.get("parameters"), dict):
        _native.check_parameters(str(federate.get("name")), parameters)
    return _as_in_file(federate)


def _connection_table(connection: Connection) -> Table:
    if isinstance(connection, Mapping):
        return connection
    if isinstance(connection, str) or len(connection) not in (2, 3):
        raise TypeError(f"a connection must be (from, to), (from, to, after) or a dict, not {connection!r}")
    return dict(zip(("from", "to", "after"), connection, strict=False))


def _warn_of_log_level(settings: Table) -> None:
    if settings.get("log_level") is not None:
        warnings.warn('log_level has no effect; call logging.getLogger("tagline").setLevel', stacklevel=3)


def _flags(table: Table, prefix: str = "") -> Iterator[tuple[str, str]]:
    """The values of nested tables, under their dotted keys."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flags(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            yield prefix + key, ", ".join(map(str, value))
        else:
            yield prefix + key, str(value)


def _as_in_file(table: Table, durations: tuple[str, ...] = _DURATIONS) -> dict[str, object]:
    """Writes durations and paths as a file has them. None leaves a key out."""

    def written(key: object, value: object) -> object:
        if not isinstance(key, str):
            raise TypeError(f"a key must be text, not {key!r}")
        if isinstance(value, timedelta) or (key.endswith(durations) and not isinstance(value, str)):
            return f"{_native.nanoseconds(value)} ns"
        if isinstance(value, Mapping) and key != "parameters":
            return _as_in_file(value, () if key == "environment" else durations)
        return [_path_as_text(item) for item in value] if isinstance(value, list | tuple) else _path_as_text(value)

    return {key: written(key, value) for key, value in table.items() if value is not None}


def _path_as_text(value: object) -> object:
    """A path becomes text, and anything else stays as it is."""
    return os.fspath(value) if isinstance(value, os.PathLike) else value
