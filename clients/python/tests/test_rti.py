import copy
import logging
import random
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
from support import MS, all_events, at_start, inputs, pipe

from tagline import ConfigError, Federate, Options, Rti, RunError, UsageError, hla

DEPLOYMENT = """
[federation]
name = "plant"
stop_after = "1 h"
pacing = "flat-out"

[[federate]]
name = "source"
command = ["./never-started"]
parameters = { gains = [1, 2.5] }

[[federate]]
name = "sink"

[[connection]]
from = "source.out"
to = "sink.in"
after = "10 msec"
"""


def test_a_deployment_file_is_served_with_overrides(tmp_path: Path) -> None:
    file = tmp_path / "plant.toml"
    file.write_text(DEPLOYMENT)
    source = at_start(lambda federate: federate.send("out", federate.options.parameters))
    with Rti.from_file(file, stop_after=20 * MS) as rti:
        events = rti.run({"source": source, "sink": all_events})["sink"]
    assert [(event.time, event.value) for event in inputs(events)] == [(10 * MS, {"gains": [1, 2.5]})]
    assert events[-1].time == 20 * MS
    with pytest.raises(ConfigError, match=r"missing\.toml"):
        Rti.from_file(tmp_path / "missing.toml")


def test_a_file_takes_the_same_settings_as_the_constructor(tmp_path: Path) -> None:
    file = tmp_path / "plant.toml"
    file.write_text(DEPLOYMENT)
    limits = {"handshake_timeout": 10**9, "resume_window": 10**9}
    settings = {"name": "n", "secret": "s", "limits": limits, "clock_period": 10**6, "results_ports": []}
    for rti in Rti.from_file(file, **settings), pipe(**settings):
        with rti:
            variables = rti.environment("sink")
        assert (variables["TAGLINE_FEDERATE_FEDERATION"], variables["TAGLINE_FEDERATE_SECRET"]) == ("n", "s")
    with Rti([{"name": "a", "environment": {"period": 5}}]) as rti:
        assert rti.environment("a")["period"] == "5"


def test_a_path_may_stand_in_a_list(tmp_path: Path) -> None:
    file, hla = tmp_path / "plant.toml", {"modules": [tmp_path / "gone.xml"]}
    file.write_text('federation.name = "plant"\nfederate = [{ name = "a", kind = "hla" }]')
    with pytest.raises(ConfigError, match=r"gone\.xml"):
        Rti.from_file(file, hla=hla)
    with pytest.raises(ConfigError, match=r"gone\.xml"):
        Rti([{"name": "a", "kind": "hla", "command": ["java", "-jar", tmp_path / "a.jar"]}], hla=hla)


def test_a_members_own_function_holds_though_its_bank_comes_later() -> None:
    def own(options: Options) -> object:
        all_events(options)
        return "own"

    with Rti([{"name": "bank", "count": 2}], stop_after=0) as rti:
        results = rti.run({"bank[0]": own, "bank": all_events})
    assert results["bank[0]"] == "own" != results["bank[1]"]


def test_a_federate_or_a_key_of_the_wrong_type_is_named() -> None:
    with pytest.raises(TypeError, match="a name or a dict, not 3"):
        Rti([3])
    with pytest.raises(TypeError, match="a key must be text, not 3"):
        Rti([{"name": "a", 3: 4}])


def test_a_log_level_is_answered_with_what_to_do() -> None:
    with pytest.warns(UserWarning, match="setLevel"):
        pipe(log_level="debug")


@pytest.mark.parametrize(
    ("slip", "error", "logged"),
    [
        (lambda _: 1 / 0, ZeroDivisionError, "lost federate 0 (source)"),
        # This exception holds the federate itself.
        (lambda federate: federate.sned, AttributeError, "interrupted"),
    ],
)
def test_an_exception_ends_a_federate_that_has_no_with_block(
    slip: Callable[[Federate], object], error: type[Exception], logged: str, caplog: pytest.LogCaptureFixture
) -> None:
    def source(options: Options) -> None:
        for _ in (federate := Federate(options)):
            slip(federate)

    with pipe(stop_after=MS) as rti, pytest.raises(error):
        rti.run({"source": source, "sink": all_events})
    assert logged in caplog.text


def test_a_function_that_returns_without_joining_fails_the_run() -> None:
    with pipe() as rti, pytest.raises(RunError, match="source returned before its federate had joined"):
        rti.run({"source": lambda _: None, "sink": all_events})


@pytest.mark.parametrize(
    ("arguments", "settings", "error", "cause"),
    [
        ((["a"],), {"pacin": "flat-out"}, ConfigError, "did you mean pacing"),
        ((["a", "a"],), {}, ConfigError, "also called"),
        (([],), {}, ConfigError, "federate.*missing"),
        ((["sensor"], [("sensor.out", "sensr.in")]), {}, ConfigError, 'did you mean "sensor"'),
        ((["a"], [("a.out", "a.in", "10")]), {}, ConfigError, "has no unit"),
        ((["a"], [("a.out", "a.in", 0.01)]), {}, TypeError, "timedelta or integer nanoseconds"),
        ((["a"],), {"stop_after": 1.5}, TypeError, "timedelta or integer nanoseconds"),
        ((["a"], ("a.out", "a.in")), {}, TypeError, "a connection must be"),
        (("ab",), {}, TypeError, "must be a list"),
    ],
)
def test_bad_arguments_are_refused_as_in_a_file(
    arguments: tuple[object, ...], settings: dict[str, object], error: type[Exception], cause: str
) -> None:
    with pytest.raises(error, match=cause):
        Rti(*arguments, **settings)


def test_a_port_in_use_and_an_unknown_name_are_named() -> None:
    with pipe() as rti:
        with pytest.raises(ConfigError, match=f"cannot listen on {rti.address}"):
            pipe(port=int(rti.address.rpartition(":")[2]))
        with pytest.raises(ConfigError, match='no federate is called "sauce"'):
            rti.options("sauce")
        with pytest.raises(TimeoutError):
            rti.wait(timeout=MS)


def test_each_rti_is_on_loopback_with_a_secret_of_its_own_that_is_never_shown(caplog: pytest.LogCaptureFixture) -> None:
    caplog.set_level(logging.DEBUG, "tagline")
    secrets = set()
    for _ in range(2):
        with pipe() as rti:
            assert rti.address.startswith("127.0.0.1:")
            secret = rti.environment("sink")["TAGLINE_FEDERATE_SECRET"]
            options = rti.options("sink")
            rti.run({"source": all_events, "sink": all_events})
        assert f"listening on {rti.address}" in caplog.text
        assert secret not in caplog.text + repr(rti) + repr(options)
        secrets.add(secret)
    assert len(secrets) == 2
    assert {record.levelname for record in caplog.records} == {"DEBUG", "INFO"}


def test_options_survive_the_way_to_another_process() -> None:
    keywords = {"secret": "s", "federation": "f", "index": 2, "parameters": {"x": [1]}, "connect_timeout": 10**9}
    options = copy.copy(Options("host:1", "bank", ca="ca.pem", **keywords))
    assert options.__getnewargs_ex__() == (("host:1", "bank"), {"ca": Path("ca.pem"), **keywords})


def test_a_successful_exit_ends_one_federate_and_hides_no_failure() -> None:
    def sink(options: Options) -> None:
        all_events(options)
        raise ArithmeticError("diverged")

    source = at_start(lambda _: sys.exit(0))
    with pipe() as rti:
        assert rti.run({"source": source, "sink": all_events})["source"] is None
    with pipe() as rti, pytest.raises(ArithmeticError, match="diverged"):
        rti.run({"source": source, "sink": sink})
    with pipe() as rti, pytest.raises(SystemExit, match="3"):
        rti.run({"source": at_start(lambda _: sys.exit(3)), "sink": all_events})


@pytest.mark.parametrize(("join", "scheduler"), [(Federate, None), (hla.Federate, "lbts")])
def test_a_function_that_returns_while_joined_is_named(join: Callable[[Options], object], scheduler: str) -> None:
    with Rti(["tank"], scheduler=scheduler) as rti, pytest.raises(RunError, match="of tank returned while"):
        rti.run({"tank": join})


def test_a_second_run_is_refused_at_once() -> None:
    rti = Rti(["model"])
    rti.run({"model": all_events})
    for again in lambda: rti.run({"model": all_events}), lambda: rti.options("model"), lambda: rti.environment("model"):
        with pytest.raises(UsageError, match="serves one run"):
            again()


def test_floats_in_parameters_arrive_bit_for_bit(monkeypatch: pytest.MonkeyPatch) -> None:
    generator = random.Random(7)
    gains = [generator.random() * 10.0 ** generator.randint(-300, 300) for _ in range(500)]
    with Rti([{"name": "model", "parameters": {"gains": gains}}]) as rti:
        for name, value in rti.environment("model").items():
            monkeypatch.setenv(name, value)
        assert rti.options("model").parameters == Options.from_env().parameters == {"gains": gains}


@pytest.mark.parametrize("value", [b"raw", Path("data"), 2**64 - 1, float("nan"), [{"deep": 1j}], {1: 2}, MS])
def test_an_unusable_parameter_is_named_with_its_federate(value: object) -> None:
    parameters = {"fine": 1, "gain": value}
    with pytest.raises(ConfigError, match=r"federate \"model\", parameter 'gain'"):
        Rti(["other", {"name": "model", "parameters": parameters}])
    with pytest.raises(ConfigError, match=r"federate \"model\", parameter 'gain'"):
        Options("host:1", "model", parameters=parameters)
