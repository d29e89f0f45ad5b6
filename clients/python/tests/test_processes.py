import os
import signal
import threading
from collections.abc import Callable
from textwrap import dedent

import pytest
from support import all_events, at_start, pipe, python

from tagline import RunError


def test_functions_with_no_file_get_a_process_and_a_seed_each() -> None:
    script = """
        import random

        def model(options):
            random.seed(options.index)
            with tagline.Federate(options) as federate:
                federate.every("1 ms")
                return sum(random.random() for _ in federate)

        def alone(seed):
            generator = random.Random(seed)
            return sum(generator.random() for _ in range(103))

        ring = [("model[0].out", "model[1].in", "1 ms"), ("model[1].out", "model[0].in", "1 ms")]
        with tagline.Rti([{"name": "model", "count": 2}], ring, stop_after="100 ms", pacing="flat-out") as rti:
            print(rti.run({"model": model}, processes=True) == {"model[0]": alone(0), "model[1]": alone(1)})
    """
    with python(dedent(script), {}) as process:
        assert process.communicate() == ("True\n", "")


def test_an_exception_comes_back_with_its_traceback() -> None:
    with pipe() as rti, pytest.raises(ZeroDivisionError) as raised:
        rti.run({"source": at_start(lambda _: 1 / 0), "sink": lambda options: len(all_events(options))}, processes=True)
    assert "In the process of source:\nTraceback" in raised.value.__notes__[0]


def raise_what_cannot_be_pickled(_: object) -> None:
    raise ValueError("diverged", threading.Lock())


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), "process of source was killed by signal 9"),
        (lambda _: os._exit(0), "process of source exited with status 0"),
        (raise_what_cannot_be_pickled, "ValueError: .'diverged"),
    ],
)
def test_a_process_that_gives_no_result_fails_the_run(ending: Callable[[object], None], cause: str) -> None:
    with pipe() as rti, pytest.raises(RunError, match=cause):
        rti.run({"source": at_start(ending), "sink": lambda options: len(all_events(options))}, processes=True)


def test_a_function_that_cannot_go_to_a_process_is_named() -> None:
    lock = threading.Lock()
    with pipe() as rti, pytest.raises(TypeError, match=r"function of sink uses.*lock"):
        rti.run({"source": all_events, "sink": lambda _: lock}, processes=True)
