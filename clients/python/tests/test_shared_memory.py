"""A federate that dies or misuses its shared memory harms only itself."""

import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import MS, all_events, inputs, python

import tagline

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the shared memory")

KILLS = int(os.environ.get("TEST_KILLS", "10"))
BYSTANDER_STEPS = 200

# Message n is its own length in bytes n. Many are longer than the memory, so a kill often falls inside a write.
VICTIM = """
import ctypes, random
rng = random.Random(SEED)
with tagline.Federate() as federate:
    [line] = [line for line in open("/proc/self/maps") if "memfd:tagline" in line]
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    federate.every(1_000_000)
    for number, event in enumerate(event for event in federate if isinstance(event, tagline.Timer)):
        if number == RUBBISH_AT:
            ctypes.memmove(start, rng.randbytes(end - start), end - start)
        federate.send_bytes("out", bytes([number % 256]) * rng.choice([1, 100, 70_000, 1_500_000]))
"""


def tick(options: tagline.Options) -> None:
    with tagline.Federate(options) as federate:
        federate.every(MS)
        timers = (event for event in federate if isinstance(event, tagline.Timer))
        for step, _ in zip(range(BYSTANDER_STEPS), timers, strict=False):
            federate.send("out", step)


def lose_the_victim(seed: int, *, kill_at: int | None = None, rubbish_at: int | None = None) -> str:
    """Checks what the others get, and returns the run's failure."""
    connections = [("victim.out", "sink.in"), ("ticker.out", "bystander.in")]
    names = ["victim", "sink", "ticker", "bystander"]
    script = f"SEED, RUBBISH_AT = {seed}, {rubbish_at}\n{VICTIM}"
    with (
        ThreadPoolExecutor() as threads,
        tagline.Rti(names, connections, pacing="flat-out", on_failure="continue", shared_memory=True) as rti,
        python(script, rti.environment("victim")) as victim,
    ):
        ticker = threads.submit(tick, rti.options("ticker"))
        bystander = threads.submit(all_events, rti.options("bystander"))
        rng, count = random.Random(seed), 0
        with tagline.Federate(rti.options("sink")) as sink:
            for event in (event for event in sink if isinstance(event, tagline.Input)):
                assert event.data == bytes([count % 256]) * rng.choice([1, 100, 70_000, 1_500_000])
                count += 1
                if count == kill_at:
                    victim.kill()
        assert count >= (kill_at or 0)
        ticker.result()
        assert [event.value for event in inputs(bystander.result())] == list(range(BYSTANDER_STEPS))
        with pytest.raises(tagline.RunError, match="victim") as failure:
            rti.wait()
    return str(failure.value)


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_federate_that_is_killed_at_any_moment_is_lost_and_the_others_end_rightly(seed: int) -> None:
    assert "connection ended" in lose_the_victim(seed, kill_at=random.Random(seed).randrange(1, 30))


@pytest.mark.parametrize("seed", range(3))
def test_a_federate_that_overwrites_its_memory_is_lost_and_the_others_end_rightly(seed: int) -> None:
    lose_the_victim(seed, rubbish_at=0)
