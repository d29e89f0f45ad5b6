import csv
import math
import os
from pathlib import Path

import pandas as pd
import pytest
from support import MS, all_events, at_start, pipe

from tagline import Federate, Options, Rti, RunError, Timer, hla


def rows(path: Path) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        titles, *rows = csv.reader(file)
    assert titles == ["time", "microstep", "sender", "port", "value", "to"]
    return rows


def test_each_kind_of_value_has_its_cell_and_text_stays_text(tmp_path: Path) -> None:
    cells = [
        (-3, "-3"),
        (2**64 - 1, "18446744073709551615"),
        (1.0, "1.0"),
        (-math.inf, "-inf"),
        (True, "True"),
        (None, ""),
        (1.5 - 2j, "(1.5-2.0j)"),
        ('é, "so"\nit is', 'é, "so"\nit is'),
        ("=cmd|' /c calc'!A0", "'=cmd|' /c calc'!A0"),
        ("007", "'007"),
        ("TRUE", "'TRUE"),
        ("NA", "'NA"),
        ("Sept 2", "'Sept 2"),
        ("MAR1", "'MAR1"),
        ("marker 1", "marker 1"),
        ("", "'"),
        (b"\x00\xff", "0x00ff"),
        ({"a": [1, 2j, None], 3: "x"}, '{"3":"x","a":[1,"(0.0+2.0j)",null]}'),
    ]

    def source(options: Options) -> None:
        with Federate(options, outputs=["out", "=raw"]) as federate:
            next(federate)
            federate.send_bytes("=raw", b"\x07\x00")
            for value, _ in cells:
                federate.schedule(0, "next")
                next(federate)
                federate.send("out", value)

    with pipe(results=tmp_path / "out.csv") as rti:
        rti.run({"source": source, "sink": all_events})
    expected = [["0", str(step + 1), "source", "out", cell, ""] for step, (_, cell) in enumerate(cells)]
    assert rows(tmp_path / "out.csv") == [["0", "0", "source", "'=raw", "0x0700", ""], *expected]


def test_pandas_reads_every_chosen_value_exactly(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    def sensor(options: Options) -> None:
        with Federate(options, outputs=["chosen", "other"]) as federate:
            federate.every(MS)
            for event in federate:
                if isinstance(event, Timer):
                    federate.send("chosen", math.sin(event.time // MS))
                    federate.send("other", 0)

    settings = {"results": tmp_path / "out.csv", "results_ports": ["sensor.chosen", "typo"], "pacing": "flat-out"}
    with Rti([{"name": "sensor", "count": 2}], stop_after="9999 ms", **settings) as rti:
        rti.run({"sensor": sensor})
    table = pd.read_csv(tmp_path / "out.csv")
    by_sender = table.pivot(index="time", columns="sender", values="value")
    expected = {step / 1000: math.sin(step) for step in range(10_000)}
    assert by_sender.to_dict() == {"sensor[0]": expected, "sensor[1]": expected}
    assert caplog.messages == ['results_ports lists ["typo"], on which nothing was sent']


def test_an_hla_message_has_a_row_with_or_without_a_timestamp(tmp_path: Path) -> None:
    def tank(options: Options) -> None:
        with hla.Federate(options) as federate:
            federate.publish("level")
            federate.send("level", 2.5, at="1.25 s")
            federate.send("level", 3, at=None)

    with Rti(["tank"], scheduler="lbts", results=tmp_path / "out.csv") as rti:
        rti.run({"tank": tank})
    assert rows(tmp_path / "out.csv") == [
        ["1.25", "0", "tank", "level", "2.5", ""],
        ["", "0", "tank", "level", "3", ""],
    ]


def test_results_that_cannot_be_written_fail_the_run(tmp_path: Path) -> None:
    fifo = tmp_path / "out.csv"
    os.mkfifo(fifo)
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    with pipe(results=fifo) as rti:
        os.close(reader)
        with pytest.raises(RunError, match=r"cannot write the results to .*out\.csv"):
            rti.run({"source": at_start(lambda source: source.send("out", 1, to="sink")), "sink": all_events})
