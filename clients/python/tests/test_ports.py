import pytest
from support import MS, all_events, at_start, pipe

from tagline import ConfigError, Deferred, Federate, Input, Options, Rti, Timer, UsageError


@pytest.mark.parametrize(
    ("name", "ports", "cause"),
    [
        ("sink", {"inputs": ["other", "In"]}, 'input "in" of sink.*did you mean "In"'),
        ("source", {"outputs": ["outt", "x"]}, 'output "out" of source.*did you mean "outt"'),
        ("sink", {"inputs": []}, "which declares none"),
    ],
)
def test_a_connection_to_an_undeclared_port_is_refused_at_the_join(
    name: str, ports: dict[str, list[str]], cause: str
) -> None:
    with pipe() as rti, pytest.raises(ConfigError, match=cause):
        rti.run({"source": all_events, "sink": all_events, name: lambda options: Federate(options, **ports)})


def test_a_federate_lists_its_declared_ports_or_else_its_connected_ones() -> None:
    def source(options: Options) -> tuple[list[str], list[str]]:
        with Federate(options, inputs=["idle"], outputs=["spare", "out"]) as federate:
            next(federate)
            federate.send("spare", "goes nowhere")
            return federate.inputs, federate.outputs

    connections = [("source.out", "sink.z"), ("source.out", "sink.a")]
    with Rti([{"name": "source", "count": 2}, "sink"], connections) as rti:
        ports = rti.run({"source": source, "sink": at_start(lambda sink: (sink.inputs, sink.outputs))})
    assert (ports["source[0]"], ports["sink"]) == ((["idle"], ["spare", "out"]), (["z", "a"], []))


def test_the_latest_value_is_that_of_the_last_input_event() -> None:
    def source(options: Options) -> None:
        with Federate(options) as federate:
            federate.every(2 * MS)
            for event in federate:
                if isinstance(event, Timer):
                    federate.send("out", event.time // MS)

    def sink(options: Options) -> list[object]:
        seen = []
        with Federate(options, inputs=["in"]) as federate:
            federate.every(MS)
            for event in federate:
                if isinstance(event, Timer):
                    federate.defer("after")
                if isinstance(event, Timer | Deferred):
                    seen.append(federate.latest("in", "none"))
            with pytest.raises(UsageError, match=r'"typo" is not among \["in"\]'):
                federate.latest("typo")
        return seen

    with pipe(stop_after=2 * MS) as rti:
        assert rti.run({"source": source, "sink": sink})["sink"] == ["none", 0, 0, 0, 0, 2]


@pytest.mark.parametrize("attempt", range(5))
def test_stopped_by_ends_every_run_a_microstep_after_the_request(attempt: int) -> None:
    def clock(options: Options) -> tuple[object, ...]:
        with Federate(options, inputs=[]) as federate:
            federate.every(MS)
            for event in federate:
                if isinstance(event, Timer) and federate.outputs:
                    federate.send("out", event.time // MS)
            return federate.time, federate.microstep

    def monitor(options: Options) -> tuple[object, ...]:
        with Federate(options) as federate:
            for event in federate:
                if isinstance(event, Input) and event.value == 50 + attempt:
                    federate.request_stop()
            assert (federate.inputs, federate.outputs) == (["in"], [])
            return federate.time, federate.microstep

    names = ["source", "bystander", "monitor"]
    with Rti(names, [("source.out", "monitor.in")], stopped_by="monitor", pacing="flat-out") as rti:
        ends = rti.run({"source": clock, "bystander": clock, "monitor": monitor})
    assert ends == dict.fromkeys(names, ((50 + attempt) * MS, 1))
