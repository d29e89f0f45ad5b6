"""Iteration, replies to one peer, and the worked examples against solutions in one process."""

import logging
import math
import random
import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
from support import MS, ROOT, all_events, at_start, inputs, pipe

from tagline import Federate, Input, Options, Rti, Settled, Start, Timer, UsageError, hla

EXAMPLES = ROOT / "clients/python/examples"


def example(name: str) -> dict[str, Any]:
    """Its globals. Its functions belong to no module, as those of a script or a notebook."""
    names: dict[str, Any] = {"__name__": "example", "__file__": str(EXAMPLES / name)}
    exec((EXAMPLES / name).read_text(), names)
    return names


def test_the_battery_sees_this_minutes_voltage_and_the_charger_last_minutes_current() -> None:
    model = example("battery.py")
    expected: dict[str, list[float]] = {"charger": [], "battery": []}
    volts, amps, charge = 330.0, 0.0, 0.1
    for _ in range(180):
        volts = model["next_voltage"](volts, amps)
        amps = model["current"](volts, charge)
        charge += amps / model["CAPACITY_AMP_MINUTES"]
        expected["charger"].append(volts)
        expected["battery"].append(charge)
    assert model["simulate"]() == expected


def test_the_algebraic_loop_has_the_closed_form_solution_at_every_step() -> None:
    model = example("algebraic_loop.py")
    steps = model["simulate"]()
    used_coulombs = 0.0
    for seconds, cell, load in zip(range(0, 61, 10), steps["cell"], steps["load"], strict=True):
        source, ohms = model["open_circuit_volts"](used_coulombs), model["OHMS"]
        amps = (source - math.sqrt(source**2 - 4 * ohms * model["watts"](seconds))) / (2 * ohms)
        assert (*cell, *load) == pytest.approx((seconds, amps, seconds, source - ohms * amps), abs=1e-11)
        used_coulombs += amps * 10


def test_two_fmus_step_side_by_side() -> None:
    level = inflow = 0.0
    for _ in range(20):
        level, inflow = level + (inflow - 0.1 * level) * 0.5, inflow + (0.3 * (2 - level) - inflow) * 0.5
    command = [sys.executable, EXAMPLES / "two_fmus.py"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert printed == f"{ {'tank': {'level': level}, 'valve': {'inflow': inflow}} }\n"


def test_the_sweep_writes_a_table_for_each_gain_and_a_plot(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.setattr(sys, "argv", ["sweep.py", str(tmp_path)])
    runpy.run_path(str(EXAMPLES / "sweep.py"), run_name="__main__")
    peaks = [float(line.split()[-2]) for line in capsys.readouterr().out.splitlines()]
    assert peaks[0] < 21 < peaks[1] < peaks[2]
    assert [len(table.read_text().splitlines()) for table in tmp_path.glob("*.csv")] == [42] * 3
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")


def test_a_settled_instant_takes_no_further_microstep_but_reaches_a_logger() -> None:
    def solver(options: Options) -> None:
        with Federate(options, iterates=True) as federate:
            federate.every(MS)
            for event in federate:
                if isinstance(event, Settled):
                    federate.send("result", event.time // MS)
                    for again in lambda: federate.send("guess", 0), lambda: federate.schedule(0, "again"):
                        if not federate.at_stop_tag:
                            with pytest.raises(UsageError, match="its instant has settled"):
                                again()

    connections = [("solver.guess", "solver.guess", "0"), ("solver.result", "logger.in")]
    with Rti(["solver", "logger"], connections, stop_after=2 * MS, pacing="flat-out") as rti:
        events = rti.run({"solver": solver, "logger": all_events})["logger"]
    assert [(event.time // MS, event.value) for event in inputs(events)] == [(0, 0), (1, 1), (2, 2)]


def test_each_sender_of_a_fan_in_gets_its_own_answer() -> None:
    def charger(options: Options) -> list[tuple[str, str]]:
        with Federate(options) as federate:
            assert isinstance(next(federate), Start)
            for port in federate.outputs:
                federate.send(port, options.index)
            return [(event.name, event.value) for event in inputs(list(federate))]

    def controller(options: Options) -> None:
        with Federate(options) as federate:
            for event in federate:
                if isinstance(event, Input):
                    with pytest.raises(UsageError, match="does not name exactly one connection"):
                        federate.send("answer", 0, to=event.sender)
                    federate.send(
                        "answer", f"{event.value} {event.sender_port}", to=f"{event.sender}.{event.sender_port}"
                    )
                    with pytest.raises(UsageError, match="already been written"):
                        federate.send("answer", "to all")

    ports = ["ev1.soc", "ev2.soc"]
    connections = [(f"charger.{port}", "controller.soc") for port in ports]
    connections += [("controller.answer", f"charger.{port}", MS) for port in ports]
    with Rti([{"name": "charger", "count": 2}, "controller"], connections, pacing="flat-out") as rti:
        answers = rti.run({"charger": charger, "controller": controller})
    for index in range(2):
        assert answers[f"charger[{index}]"] == [(port, f"{index} {port}") for port in ports]


def test_a_topic_that_nobody_published_is_named(caplog: pytest.LogCaptureFixture) -> None:
    def model(options: Options) -> None:
        with hla.Federate(options) as federate:
            federate.subscribe("Level")
            federate.subscribe("flow")
            federate.publish("level")
            federate.publish("flow")

    with Rti(["tank"], scheduler="lbts") as rti:
        rti.run({"tank": model})
    assert caplog.messages == ['tank subscribed to the topic "Level", which nobody published']


def test_a_long_run_in_real_time_says_so_unless_that_was_asked_for(caplog: pytest.LogCaptureFixture) -> None:
    caplog.set_level(logging.WARNING, "tagline")
    for settings, warns in ({"pacing": None}, True), ({"pacing": "real-time"}, False), ({}, False):
        caplog.clear()
        with pipe(stop_after="1 day", **settings) as rti:
            rti.run(dict.fromkeys(["source", "sink"], at_start(lambda _: None)))
        assert ('pass pacing="flat-out"' in caplog.text) == warns


def test_a_requested_stop_waits_until_its_instant_has_settled() -> None:
    with Rti(["a"], pacing="flat-out") as rti, Federate(rti.options("a"), iterates=True) as federate:
        federate.every(MS, offset=MS)
        kinds = []
        for event in federate:
            kinds.append((type(event).__name__, event.time // MS))
            if isinstance(event, Timer):
                federate.request_stop()
    assert kinds == [("Start", 0), ("Settled", 0), ("Timer", 1), ("Settled", 1), ("Shutdown", 1)]


@pytest.mark.parametrize("seed", range(12))
def test_random_rings_settle_only_after_their_last_round(seed: int) -> None:
    """At each tick a count goes round, one less at each hop. Quiet ticks draw leases and suppression."""
    chance = random.Random(seed)
    size = 1 + seed % 4
    counts = [chance.choice([0, 0, 0, 1, 2, 7]) for _ in range(40)]

    def member(options: Options) -> list[int]:
        hops, settled = 0, []
        with Federate(options, iterates=True) as federate:
            federate.every(MS)
            for event in federate:
                if isinstance(event, Timer) and options.index == 0 and counts[event.time // MS]:
                    federate.send("out", counts[event.time // MS])
                elif isinstance(event, Input):
                    hops += 1
                    if event.value > 1:
                        federate.send("out", event.value - 1)
                elif isinstance(event, Settled):
                    settled.append(hops)
                    hops = 0
        return settled

    ring = [(f"ring[{index}].out", f"ring[{(index + 1) % size}].in", "0") for index in range(size)]
    settings = {"stop_after": 39 * MS, "pacing": "flat-out", "suppression": ["dnet", "ndt", "none"][seed % 3]}
    with Rti([{"name": "ring", "count": size}], ring, **settings) as rti:
        hops = rti.run({"ring": member})
    assert [sum(each) for each in zip(*hops.values(), strict=True)] == counts
