"""Calls a federate's function in a fresh Python process, even one that a notebook has defined."""

import os
import pickle
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import Generic, TypeVar, cast

import cloudpickle  # type: ignore[import-untyped]

from tagline.errors import RunError

T = TypeVar("T")

# The child does not import the main module, so that needs no `if __name__ == "__main__"`.
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[2:]; from tagline._process import serve; serve(int(sys.argv[1]))"


class Process(Generic[T]):
    """One call. It goes to the child in a file with no name, and its outcome comes back in the same file."""

    def __init__(self, name: str, call: Callable[[], T]) -> None:
        self._name = name
        try:
            job = cloudpickle.dumps(call)
        except (TypeError, pickle.PicklingError) as error:
            raise TypeError(f"the function of {name} uses something that cannot go to a process: {error}") from error
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file.write(job)
        self._file.seek(0)
        descriptor = self._file.fileno()
        command = [sys.executable, "-uc", _BOOTSTRAP, str(descriptor), *map(str, sys.path)]
        self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[descriptor])

    def result(self) -> T:
        """Waits for the process to end, and returns or raises what the call did."""
        with self._file as file:
            status = self._child.wait()
            if status != 0 or not os.fstat(file.fileno()).st_size:
                ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
                raise RunError(f"the process of {self._name} {ending}")
            file.seek(0)
            trace, outcome = pickle.load(file)
        if trace is None:
            return cast(T, pickle.loads(outcome))
        try:
            error: BaseException = pickle.loads(outcome)
        except Exception:
            # Pickle cannot make an exception whose constructor takes other arguments than it stores.
            error = RunError(f"the function of {self._name} raised an exception")
        error.add_note(f"In the process of {self._name}:\n{trace}")
        raise error

    def kill(self) -> None:
        """Ends the process, unless it has ended."""
        self._child.kill()
        self._child.wait()
        self._file.close()


def serve(descriptor: int) -> None:
    """The child's side. It writes the traceback or None, and the pickled exception or result."""
    os.set_inheritable(descriptor, False)
    del sys.argv[1:]
    with os.fdopen(descriptor, "r+b") as file:
        job = file.read()
        file.truncate(0)
        file.seek(0)
        try:
            outcome: tuple[str | None, bytes] = None, cloudpickle.dumps(pickle.loads(job)())
        except BaseException as error:
            outcome = traceback.format_exc(), _pickled_if_possible(error)
        pickle.dump(outcome, file)


def _pickled_if_possible(error: BaseException) -> bytes:
    try:
        return cast(bytes, cloudpickle.dumps(error))
    except Exception:
        return b""
