import sys
from textwrap import dedent

import pytest
from support import MS, pipe, python

SIZE_MIB = 48

PROGRAM = """
    import re, pathlib

    def mib(field):
        return int(re.search(field + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) / 1024

    with tagline.Federate() as federate:
        before = mib("VmRSS")
        federate.schedule(5_000_000, "later")
        for event in federate:
            if isinstance(event, tagline.Start) and federate.options.name == "source":
                federate.send_bytes("out", b"x" * (SIZE_MIB << 20))
            elif isinstance(event, tagline.Input):
                assert len(event.data) == SIZE_MIB << 20 and event.data[0] == event.data[-1] == ord("x")
            elif isinstance(event, tagline.Scheduled):
                print(mib("VmHWM") - before, mib("VmRSS") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_large_message_is_received_once_and_freed_at_both_ends() -> None:
    program = f"SIZE_MIB = {SIZE_MIB}\n" + dedent(PROGRAM)
    with (
        pipe(stop_after=10 * MS) as rti,
        python(program, rti.environment("source")) as source,
        python(program, rti.environment("sink")) as sink,
    ):
        _, source_kept = map(float, source.communicate()[0].split())
        sink_peak, sink_kept = map(float, sink.communicate()[0].split())
    assert SIZE_MIB * 0.9 < sink_peak < SIZE_MIB * 1.5
    assert max(source_kept, sink_kept) < SIZE_MIB / 4
