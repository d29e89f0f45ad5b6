import contextlib
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import MS

import tagline
from tagline import Options, Rti, hla

NS = 1_000_000
Pair = tuple[hla.Federate, hla.Federate]


@pytest.fixture
def pair() -> Iterator[Pair]:
    """A regulating sender with a lookahead of 1 ms, and a constrained receiver of its "level"."""
    with (
        Rti(["sender", "receiver"], scheduler="lbts") as rti,
        hla.Federate(rti.options("sender")) as sender,
        hla.Federate(rti.options("receiver")) as receiver,
    ):
        sender.publish("level")
        assert sender.enable_regulation(MS).time_ns == 0
        receiver.subscribe("level")
        receiver.enable_constraint()
        yield sender, receiver


def values(step: hla.Step) -> list[object]:
    return [message.value for message in step]


def test_federates_step_together() -> None:
    def simulate(options: Options) -> list[tuple[str, int, int]]:
        with hla.Federate(options) as federate:
            federate.publish("level")
            federate.subscribe("level")
            federate.enable_regulation(MS)
            federate.enable_constraint()
            federate.synchronize("ready")
            seen = []
            for step in (1, 2):
                federate.send("level", step, at=step * MS)
                seen += [(each.sender, each.time_ns, each.value) for each in federate.advance_to(step * MS)]
                assert federate.time == step * MS
            return seen

    with Rti(["left", "right"], scheduler="lbts") as rti:
        assert rti.run({"left": simulate, "right": simulate}) == {
            "left": [("right", NS, 1), ("right", 2 * NS, 2)],
            "right": [("left", NS, 1), ("left", 2 * NS, 2)],
        }


def test_next_messages_stops_at_each_timestamp_in_order(pair: Pair) -> None:
    sender, receiver = pair
    sender.send("level", "late", at=5 * MS)
    sender.send_bytes("level", b"early", at=2 * MS)
    sender.advance_to(9 * MS)

    [early] = receiver.next_messages()
    assert (early.topic, early.time, early.ordered, early.data) == ("level", 2 * MS, True, b"early")
    step = receiver.next_messages(8 * MS)
    assert (step.time, values(step)) == (5 * MS, ["late"])
    assert receiver.next_messages(8 * MS).time == 8 * MS
    assert (receiver.bounds().galt_ns, receiver.lbts_ns) == (10 * NS, 10 * NS)
    sender.disable_regulation()
    assert receiver.next_messages().time_ns == hla.FOREVER


def test_an_available_advance_is_granted_at_the_bound_itself(pair: Pair) -> None:
    sender, receiver = pair
    assert receiver.advance_to(MS, available=True).time == MS
    sender.send("level", "just in time", at=MS)
    sender.advance_to(MS)
    assert values(receiver.next_messages(available=True)) == ["just in time"]
    assert receiver.next_messages(2 * MS, available=True).time == 2 * MS


def test_a_flushed_message_can_still_be_retracted(pair: Pair) -> None:
    sender, receiver = pair
    receiver.bounds()  # It starts, and so shows that it will not regulate.
    sent = sender.send("level", "guess", at=5 * MS)
    sender.write()
    assert sender.bounds().galt_ns is None
    assert receiver.bounds().lits_ns == NS
    step = receiver.flush_queue(9 * MS)
    assert (step.time, values(step)) == (MS, ["guess"])
    sender.retract(sent)
    receiver.set_asynchronous_delivery(True)
    assert receiver.receive().retracted == [step.messages[0].id]


def test_receive_order_needs_no_advance(pair: Pair) -> None:
    sender, receiver = pair
    sender.publish("note", ordered=False)
    receiver.subscribe("note")
    receiver.unsubscribe("level")
    receiver.disable_constraint()
    with pytest.raises(TimeoutError):
        receiver.receive(timeout=MS)
    receiver.bounds()
    sender.send("level", "unheard", at=None)
    sender.send("note", "hello", at=7 * MS)
    [note] = receiver.receive()
    assert (note.value, note.time, note.ordered, receiver.constrained) == ("hello", 7 * MS, False, False)


def test_illegal_requests_name_their_cause(pair: Pair) -> None:
    sender, receiver = pair
    sender.set_lookahead(3 * MS)
    assert (sender.lookahead_ns, sender.promise_ns, receiver.lookahead_ns) == (3 * NS, 3 * NS, None)
    with pytest.raises(tagline.UsageError, match="nothing before 3000000"):
        sender.send("level", 0, at=MS)
    with pytest.raises(TypeError, match="not float"):
        sender.advance_to(1.0)
    sender.unpublish("level")
    with pytest.raises(tagline.UsageError, match='does not publish "level"'):
        sender.send("level", 0, at=9 * MS)
    sender.announce("ready")
    sender.bounds()
    assert sender.announced == ["ready"]


def test_an_interrupted_advance_can_be_resumed(pair: Pair) -> None:
    sender, receiver = pair

    def interrupt_once_it_waits() -> None:
        with contextlib.suppress(tagline.UsageError):
            while receiver.time_ns == 0:
                pass
        signal.raise_signal(signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=interrupt_once_it_waits).start()
    with pytest.raises(KeyboardInterrupt):
        receiver.advance_to(2 * MS)
    signal.signal(signal.SIGUSR1, previous)
    sender.send("level", "kept", at=MS)
    sender.resign()
    step = receiver.resume()
    assert (step.time, values(step)) == (2 * MS, ["kept"])


def test_an_execution_asks_for_no_secret_and_takes_ticks_as_times() -> None:
    harbour = Path(__file__).parents[3] / "fom/tests/fom/modules/harbour.xml"
    with Rti(["ship"], scheduler="lbts", hla={"modules": [harbour], "time": "integer"}) as rti:
        with hla.Federate(Options(rti.address, "ship")) as ship:
            ship.publish("HLAinteractionRoot.Hail")
            ship.send_interaction("HLAinteractionRoot.Hail", {"Text": b""}, at=5)
        rti.wait()
