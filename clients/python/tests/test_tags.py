import threading
from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from support import MS, all_events, at_start, inputs, pipe

import tagline
from tagline import Deferred, External, Federate, Input, Options, Rti, Scheduled, Shutdown, Start, Timer


@pytest.fixture
def alone() -> Iterator[Federate]:
    with Rti(["alone"], stop_after=25 * MS, pacing="flat-out") as rti, Federate(rti.options("alone")) as federate:
        yield federate


def test_messages_arrive_in_tag_order_after_their_delay() -> None:
    def sensor(options: Options) -> None:
        with Federate(options) as federate:
            federate.every(10 * MS, "sample")
            for event in federate:
                match event:
                    case Timer("sample"):
                        federate.send("reading", {"at": federate.time_ns})

    connections = [("sensor.reading", "logger.input", 5 * MS)]
    with Rti(["sensor", "logger"], connections, stop_after=20 * MS, pacing="flat-out") as rti:
        events = rti.run({"sensor": sensor, "logger": all_events})["logger"]

    assert [(type(event), event.time) for event in events] == [
        (Start, 0 * MS),
        (Input, 5 * MS),
        (Input, 15 * MS),
        (Shutdown, 20 * MS),
    ]
    assert [(event.sender, event.name, event.value) for event in inputs(events)] == [
        ("sensor", "input", {"at": 0}),
        ("sensor", "input", {"at": 10_000_000}),
    ]


def test_timers_and_scheduled_events_keep_to_the_nanosecond_and_microstep(alone: Federate) -> None:
    assert isinstance(next(alone), Start)
    alone.every(20 * MS, offset="3 ns")
    alone.schedule(0, "soon")
    with pytest.warns(tagline.UnitWarning):
        alone.schedule(np.int64(1500), "later", [1, 2])
    alone.schedule_at(7 * MS, "fixed", "x", microstep=2)
    events = list(alone)

    assert [repr(event) for event in events] == [
        "<Scheduled 'soon' at (0ns, 1)>",
        "<Timer 'timer' at (3ns, 0)>",
        "<Scheduled 'later' at (1.5µs, 0)>",
        "<Scheduled 'fixed' at (7ms, 2)>",
        "<Timer 'timer' at (20.000003ms, 0)>",
        "<Shutdown at (25ms, 0)>",
    ]
    assert [event.value for event in events if isinstance(event, Scheduled)] == [None, [1, 2], "x"]
    assert (events[2].time_ns, events[2].time, events[3].microstep) == (1500, timedelta(microseconds=1), 2)
    assert alone.at_stop_tag
    assert alone.next_event() is None


@pytest.mark.parametrize("time", [0.5, 1.0, np.float64(1), True, None, np.timedelta64(1, "s")])
def test_a_time_without_an_exact_unit_is_refused(alone: Federate, time: object) -> None:
    with pytest.raises(TypeError, match="timedelta or integer nanoseconds"):
        alone.schedule(time, "event")


@pytest.mark.parametrize("time", [-1, -MS, 2**64, timedelta.max])
def test_a_time_out_of_range_is_refused(alone: Federate, time: object) -> None:
    with pytest.raises(ValueError, match="from 0 to 584 years"):
        alone.schedule(time, "event")


def test_a_duration_may_be_text(alone: Federate) -> None:
    alone.every("10 ms", offset="1.5ms")
    alone.schedule("60 ns", "soon")
    assert [event.time_ns for event in alone][1:-1] == [60, 1_500_000, 11_500_000, 21_500_000]
    with pytest.raises(ValueError, match="has no unit"):
        alone.next_event(timeout="60")


@pytest.mark.parametrize("seconds", [1, 60, 86_400, 7 * 86_400, 365 * 86_400])
def test_an_integer_that_looks_like_seconds_draws_a_warning_at_the_callers_line(alone: Federate, seconds: int) -> None:
    slips = [
        lambda: alone.schedule(seconds, "event"),
        lambda: Rti(["a"], stop_after=seconds),
        lambda: Rti(["a"], [("a.out", "a.in", seconds)]),
    ]
    for slip in slips:
        with pytest.warns(tagline.UnitWarning, match="counts nanoseconds") as caught:
            slip()
        assert [warning.filename for warning in caught] == [__file__]


def test_a_pandas_timedelta_keeps_its_nanoseconds() -> None:
    with Rti(["alone"], stop_after=pd.Timedelta(3001, "ns")) as rti, Federate(rti.options("alone")) as federate:
        federate.every(pd.Timedelta(1500, "ns"))
        assert [event.time_ns for event in federate] == [0, 0, 1500, 3000, 3001]


def test_misuse_names_its_cause_and_changes_nothing() -> None:
    def misuse(federate: Federate) -> None:
        with pytest.raises(tagline.UsageError, match=r'"typo" is not a connected output.*"out"'):
            federate.send("typo", 0)
        with pytest.raises(tagline.UsageError, match="not after the current tag"):
            federate.schedule_at(0, "past")
        with pytest.raises(tagline.PayloadError, match="101 bytes is over the RTI's limit of 100"):
            federate.send_bytes("out", bytes(101))
        federate.send("out", 1)
        with pytest.raises(tagline.UsageError, match="already been written"):
            federate.send("out", 2)
        federate.resign()
        with pytest.raises(tagline.UsageError, match="has left"):
            federate.send("out", 3)

    with pipe(limits={"payload": 100}) as rti:
        events = rti.run({"source": at_start(misuse), "sink": all_events})["sink"]
    assert [event.value for event in inputs(events)] == [1]


def test_one_deferred_event_follows_all_inputs_from_a_bank() -> None:
    def total(options: Options) -> list[dict[str, float]]:
        values, totals = {}, []
        with Federate(options) as federate:
            for event in federate:
                match event:
                    case Input("in", value):
                        values[event.sender] = value
                        federate.defer("sum")
                    case Deferred("sum"):
                        totals.append(dict(values))
        return totals

    worker = at_start(lambda each: each.send("out", each.options.index * each.options.parameters["gain"]))
    federates = [{"name": "worker", "count": 3, "parameters": {"gain": 0.5}}, "total"]
    with Rti(federates, [("worker.out", "total.in")], pacing="flat-out") as rti:
        results = rti.run({"worker": worker, "total": total})
    assert results["total"] == [{"worker[0]": 0, "worker[1]": 0.5, "worker[2]": 1}]


def test_a_zero_delay_cycle_answers_within_the_tag() -> None:
    def plant(options: Options) -> list[tuple[timedelta, int]]:
        answers = []
        with Federate(options, depends_on={"state": []}) as federate:
            federate.every(MS)
            for event in federate:
                match event:
                    case Timer():
                        federate.send("state", federate.time // MS)
                    case Input("force", value):
                        answers.append((event.time, value))
        return answers

    def controller(options: Options) -> None:
        for event in (federate := Federate(options)):
            if isinstance(event, Input):
                federate.send("force", -event.value)

    connections = [("plant.state", "controller.state"), ("controller.force", "plant.force")]
    with Rti(["plant", "controller"], connections, stop_after=2 * MS, pacing="flat-out") as rti:
        answers = rti.run({"plant": plant, "controller": controller})["plant"]
    assert answers == [(0 * MS, 0), (1 * MS, -1), (2 * MS, -2)]


def test_another_thread_runs_during_a_wait_and_brings_in_an_event() -> None:
    with Rti(["alone"]) as rti, Federate(rti.options("alone")) as federate:
        sender = federate.external()
        assert isinstance(next(federate), Start)
        with pytest.raises(TimeoutError, match="nothing came within 1ms"):
            federate.next_event(timeout=MS)

        def send_once_it_waits() -> None:
            try:
                while federate.time_ns == 0:
                    pass
            except tagline.UsageError as error:
                sender.send("refusal", str(error))
                sender.send_bytes("raw", b"\xff")

        thread = threading.Thread(target=send_once_it_waits)
        thread.start()
        refusal = next(federate)
        thread.join()
        assert isinstance(refusal, External)
        assert "use it from one thread" in refusal.value
        assert next(federate).data == b"\xff"
        federate.request_stop()
        assert [type(event) for event in federate] == [Shutdown]


@pytest.mark.parametrize(("stop_after", "asks_to_stop"), [(None, False), (0, False), (MS, False), (MS, True)])
def test_the_rest_of_a_with_block_holds_no_receiver_back(stop_after: object, asks_to_stop: bool) -> None:
    all_have_ended = threading.Barrier(3)

    def relay(options: Options) -> list[int]:
        values = []
        with Federate(options) as federate:
            for event in federate:
                if isinstance(event, Input):
                    values.append(event.value)
                    if options.name == "b":
                        federate.send("out", event.value + 1)
                elif isinstance(event, Shutdown) and options.name == "a":
                    federate.send("out", 1)
                elif isinstance(event, Start) and options.name == "a" and asks_to_stop:
                    federate.request_stop()
            all_have_ended.wait()
        return values

    with Rti(["a", "b", "c"], [("a.out", "b.in"), ("b.out", "c.in")], stop_after=stop_after, pacing="flat-out") as rti:
        assert rti.run(dict.fromkeys("abc", relay)) == {"a": [], "b": [1], "c": [2]}


def test_a_transient_joins_late_and_is_told_its_first_time() -> None:
    federates: list[str | dict[str, object]] = ["plant", {"name": "operator", "transient": True}]
    connections = [("operator.order", "plant.order")]
    with (
        Rti(federates, connections, pacing="flat-out") as rti,
        Federate(rti.options("plant")) as plant,
    ):
        plant.schedule("1 hour", "shift")
        assert isinstance(plant.next_event(), Start)
        assert isinstance(plant.next_event(), Scheduled)
        with Federate(rti.options("operator")) as operator:
            first_ns = operator.first_time_ns
            start = operator.next_event()
            assert isinstance(start, Start)
            assert start.time_ns == first_ns == 3600 * 10**9 + 1
            operator.send("order", "halt")
        order = plant.next_event()
        assert isinstance(order, Input)
        assert (order.time_ns, order.value, plant.first_time_ns) == (first_ns, "halt", 0)
