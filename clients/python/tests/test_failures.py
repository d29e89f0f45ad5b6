import signal
import threading
from textwrap import dedent

import pytest
from support import MS, all_events, at_start, pipe, python

import tagline
from tagline import Federate, Options, Rti, RunError

FAILURES = {
    "in an event": "with tagline.Federate() as f:\n for event in f: 1 / 0",
    "after the last event": "with tagline.Federate() as f:\n list(f)\n 1 / 0",
    "in an HLA federate": "with tagline.hla.Federate(): 1 / 0",
    "with no block": "for event in tagline.Federate(): 1 / 0",
    "with no block, at the shutdown": "for e in tagline.Federate():\n if isinstance(e, tagline.Shutdown): 1 / 0",
    "with no block, in an HLA federate": "f = tagline.hla.Federate()\n1 / 0",
}


@pytest.mark.parametrize("place", FAILURES)
def test_an_uncaught_exception_fails_the_federate(place: str) -> None:
    with (
        Rti(["model"], scheduler="lbts" if "HLA" in place else None) as rti,
        python(FAILURES[place], rti.environment("model")) as process,
    ):
        cause = "" if "no block" in place else "ZeroDivisionError: division by zero"
        with pytest.raises(RunError, match=f"lost .*model.*{cause}"):
            rti.wait()
        assert process.communicate()[1].endswith("ZeroDivisionError: division by zero\n")


@pytest.mark.parametrize(
    "script",
    [
        "list(tagline.Federate())",
        "with tagline.Federate() as f:\n for event in f: break",
        "with tagline.Federate(): raise SystemExit(0)",
    ],
)
def test_an_orderly_end_resigns(script: str) -> None:
    with Rti(["model"]) as rti, python(script, rti.environment("model")) as process:
        rti.wait()
        assert process.communicate() == ("", "")


def test_an_exit_with_an_error_status_fails_the_federate() -> None:
    with Rti(["model"]) as rti:
        with pytest.raises(SystemExit), Federate(rti.options("model")):
            raise SystemExit(3)
        with pytest.raises(RunError, match="SystemExit: 3"):
            rti.wait()


def test_a_failure_that_nobody_waited_for_is_raised_at_the_end_of_the_block() -> None:
    with pytest.raises(RunError, match="out of range"), Rti(["model"]) as rti:
        Federate(rti.options("model")).fail("out of range")


@pytest.mark.parametrize("joins", [True, False])
def test_run_raises_the_exception_of_the_function_that_failed(joins: bool) -> None:
    def broken(_: object) -> None:
        raise KeyError("broken")

    with pipe() as rti, pytest.raises(KeyError, match="broken"):
        rti.run({"source": at_start(broken) if joins else broken, "sink": all_events})


def test_a_waiting_federate_learns_that_the_rti_was_interrupted() -> None:
    with Rti(["model"]) as rti, Federate(rti.options("model")) as federate:
        federate.external()
        next(federate)
        closing = threading.Thread(target=rti.close)
        closing.start()
        with pytest.raises(tagline.RtiError, match="the RTI was interrupted"):
            next(federate)
        closing.join()
        with pytest.raises(RunError, match="interrupted"):
            rti.wait(timeout=MS)


def test_a_wrong_secret_is_refused_and_a_missing_environment_is_explained(monkeypatch: pytest.MonkeyPatch) -> None:
    with Rti(["model"]) as rti:
        with pytest.raises(tagline.RtiError, match="another secret"):
            Federate(Options(rti.address, "model"))
        all_events(rti.options("model"))
    monkeypatch.delenv("TAGLINE_FEDERATE_RTI", raising=False)
    with pytest.raises(tagline.ConfigError, match="TAGLINE_FEDERATE_RTI is not set"):
        Federate()


WAITS = {
    "for the others to join": """
        rti = tagline.Rti(["a", "b"])
        wait = lambda: tagline.Federate(rti.options("a"))
    """,
    "for an event": """
        rti = tagline.Rti(["a"])
        federate = tagline.Federate(rti.options("a"))
        federate.external()
        wait = lambda: list(federate)
    """,
    "for a synchronisation point": """
        rti = tagline.Rti(["a", "b"], scheduler="lbts")
        wait = lambda: tagline.hla.Federate(rti.options("a")).synchronize("ready")
    """,
    "for the run": """
        rti = tagline.Rti(["a", "b"])
        wait = lambda: rti.run({"a": tagline.Federate})
    """,
}


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_a_wait(wait: str) -> None:
    # With no switch by time, the thread that says so runs only once the main one waits without the GIL.
    announce_and_wait = """
        import sys, threading
        sys.setswitchinterval(1000)
        gate = threading.Lock()
        gate.acquire()
        threading.Thread(target=lambda: gate.acquire() and print("waiting")).start()
        gate.release()
        wait()
    """
    with python(dedent(WAITS[wait]) + dedent(announce_and_wait), {}) as process:
        assert process.stdout.readline() == "waiting\n"
        process.send_signal(signal.SIGINT)
        # A log line of the RTI may come before the line break.
        assert "\nKeyboardInterrupt" in process.communicate()[1]
        assert process.returncode == -signal.SIGINT


@pytest.mark.parametrize("wait", ["for the others to join", "for an event"])
def test_each_signal_reaches_its_handler_during_a_wait(wait: str) -> None:
    # This would take a quarter of an hour if signals were found only by the wait's own timer.
    count_signals = """
        import signal, sys
        left = iter(range(64))
        signal.signal(signal.SIGALRM, lambda *_: next(left, None) is None and (signal.alarm(0), sys.exit(7)))
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        wait()
    """
    with python(dedent(WAITS[wait]) + dedent(count_signals), {}) as process:
        assert process.wait() == 7


def test_python_exits_cleanly_while_an_rti_runs_and_a_thread_waits() -> None:
    script = """
        import sys, threading, time

        class SlowExit:
            def __del__(self, sleep=time.sleep):
                self.rti._server.interrupt()
                sleep(0.2)  # The waiting threads wake meanwhile.

        rti = SlowExit.rti = tagline.Rti(["a", "b"])
        threading.Thread(target=tagline.Federate, args=[rti.options("a")], daemon=True).start()
        sys.modules["slow"] = SlowExit()
    """
    with python(dedent(script), {}) as process:
        assert process.wait() == 0


def test_a_survivor_knows_of_the_loss_by_its_shutdown() -> None:
    with (
        Rti(["source", "sink"], [("source.out", "sink.in")]) as rti,
        python("with tagline.Federate(): 1 / 0", rti.environment("source")),
    ):
        with tagline.Federate(rti.options("sink")) as sink:
            [loss] = [sink.loss for event in sink if isinstance(event, tagline.Shutdown)]
        assert loss is not None
        assert "(source)" in loss
        assert "ZeroDivisionError" in loss
        with pytest.raises(RunError):
            rti.wait()
