"""Measures what the setting `results` costs: the Python ring's speed, and the RTI's memory over many rows."""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compare import RINGS, steps_per_second, summary

import tagline

PORTS = [f"port{index}" for index in range(100)]
SAMPLE_SECONDS = 0.02


def speed(sizes: list[int], rounds: int, work: int, results: Path) -> None:
    print("| Federates | Without, steps/s | With results, steps/s | Cost |\n|---|---|---|---|")
    for federates in sizes:
        steps = max(1, work // federates)
        variants = ([], ["--results", str(results)])
        rates = [[steps_per_second(RINGS[0], federates, steps, *flags) for flags in variants] for _ in range(rounds)]
        plain, written = zip(*rates, strict=True)
        cost = 1 - statistics.median(written) / statistics.median(plain)
        print(f"| {federates} | {summary(plain)} | {summary(written)} | {cost:.1%} |", flush=True)


def source(options: tagline.Options) -> None:
    with tagline.Federate(options, outputs=PORTS) as federate:
        federate.every("1 s", offset="1 s")
        for event in federate:
            if isinstance(event, tagline.Timer):
                value = event.time_ns / 7
                for port in PORTS:
                    federate.send(port, value)


def resident_mib() -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmRSS:"))
    return int(line.split()[1]) / 1024


def memory(rows: int, results: Path) -> None:
    """The RTI is in this process, and the federate in another."""
    steps = rows // len(PORTS)
    samples = []
    with (
        ThreadPoolExecutor(1) as thread,
        tagline.Rti(["source"], stop_after=f"{steps} s", pacing="flat-out", results=results) as rti,
    ):
        run = thread.submit(rti.run, {"source": source}, processes=True)
        while not run.done():
            samples.append((results.stat().st_size, resident_mib()))
            time.sleep(SAMPLE_SECONDS)
        run.result()
    with results.open("rb") as table:
        written = sum(1 for _ in table) - 1
    if written != steps * len(PORTS):
        raise ValueError(f"the file has {written} of {steps * len(PORTS)} rows")
    print(f"| Share of {written:,} rows | Most memory so far, MiB |\n|---|---|")
    for share in 0.1, 0.25, 0.5, 0.75, 1:
        size = share * results.stat().st_size
        print(f"| {share:.0%} | {max(mib for size_then, mib in samples if size_then <= size):.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    ring = commands.add_parser("speed", help="run the ring with and without results, in turn")
    ring.add_argument("federates", type=int, nargs="*", default=[2, 8, 64], help="default: 2 8 64")
    ring.add_argument("--rounds", type=int, default=7, help="default: 7")
    ring.add_argument("--work", type=int, default=100_000, help="federates times steps; default: 100000")
    table = commands.add_parser("memory", help="write many rows as fast as one federate can; needs Linux")
    table.add_argument("--rows", type=int, default=10_000_000, help="default: 10000000")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "results.csv"
        if arguments.command == "speed":
            speed(arguments.federates, arguments.rounds, arguments.work, results)
        else:
            memory(arguments.rows, results)


if __name__ == "__main__":
    main()
