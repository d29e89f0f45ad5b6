"""Steps per second of Python federates, a process each, over shared memory and over TCP in turn."""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import tagline
from tagline import hla

STEP_NS = 1_000_000

Span = tuple[float, float]
Link = tuple[int, int, bool]


def tag_member(options: tagline.Options, shape: str, size: int, steps: int) -> Span:
    """Writes once at each tag at which it has an event. Returns when it began and ended."""
    index, spec = int(options.name), SHAPES[shape]
    inputs, written_at = 0, -1
    with tagline.Federate(options) as federate:
        has_output = any(sender == index for sender, _, _ in spec.links(size))
        if index == 0 and spec.has_timer:
            federate.every(STEP_NS)
        for event in federate:
            if isinstance(event, tagline.Input):
                inputs += event.value
            elif isinstance(event, tagline.Start):
                began = time.monotonic()
                if index > 0 and not spec.all_start:
                    continue
            elif isinstance(event, tagline.Shutdown):
                ended = time.monotonic()
                continue
            if has_output and event.time_ns != written_at:
                written_at = event.time_ns
                compute(spec.work_s)
                federate.send("out", 1)
    if inputs < steps // size - 1 and not (index == 0 and spec.has_timer):
        raise ValueError(f"member {index} got only {inputs} inputs in {steps} steps")
    return began, ended


def hla_member(options: tagline.Options, shape: str, size: int, steps: int) -> Span:
    """Regulates, is constrained, and asks for one step after another."""
    with hla.Federate(options) as federate:
        federate.enable_regulation(STEP_NS)
        federate.enable_constraint()
        federate.synchronize("ready")
        began = time.monotonic()
        for time_ns in range(STEP_NS, (steps + 1) * STEP_NS, STEP_NS):
            if federate.advance_to(time_ns).time_ns != time_ns:
                raise ValueError(f"it was not granted {time_ns}")
        return began, time.monotonic()


def compute(seconds: float) -> None:
    if seconds:
        until = time.process_time() + seconds
        while time.process_time() < until:
            pass


def ring(size: int) -> list[Link]:
    return [((index - 1) % size, index, True) for index in range(size)]


def star(size: int) -> list[Link]:
    return [link for leaf in range(1, size) for link in [(0, leaf, False), (leaf, 0, True)]]


def tree(size: int) -> list[Link]:
    return [((index - 1) // 2, index, False) for index in range(1, size)]


class Shape(NamedTuple):
    # Each with its sender, its receiver, and whether it has a delay of one step.
    links: Callable[[int], list[Link]]
    member: Callable[[tagline.Options, str, int, int], Span] = tag_member
    all_start: bool = False
    has_timer: bool = False
    work_s: float = 0


SHAPES = {
    "ring": Shape(ring, all_start=True),
    "hla": Shape(lambda _: [], member=hla_member),
    "token": Shape(ring),
    "star": Shape(star),
    "tree": Shape(tree, has_timer=True),
    "compute": Shape(ring, all_start=True, work_s=0.001),
}


def run_once(shape: str, size: int, steps: int, over_tcp: bool) -> float:
    names = [str(index) for index in range(size)]
    links = SHAPES[shape].links(size)
    connections = [
        (f"{a}.out", f"{b}.in{a}", STEP_NS) if delayed else (f"{a}.out", f"{b}.in{a}") for a, b, delayed in links
    ]
    settings: dict[str, object] = {"shared_memory": False} if over_tcp else {}
    settings |= {"scheduler": "lbts"} if shape == "hla" else {"stop_after": steps * STEP_NS, "pacing": "flat-out"}
    with (
        ProcessPoolExecutor(size, multiprocessing.get_context("forkserver")) as processes,
        tagline.Rti(names, connections, **settings) as rti,
    ):
        members = [processes.submit(SHAPES[shape].member, rti.options(name), shape, size, steps) for name in names]
        began, ended = zip(*(member.result() for member in members), strict=True)
        rti.wait()
    return steps / (max(ended) - min(began))


def measure(shape: str, size: int, steps: int, way: str, package: str | None = None) -> float:
    command = [sys.executable, __file__, "--once", way, "--steps", str(steps), shape, str(size)]
    variables = dict(os.environ) | ({"PYTHONPATH": package} if package else {})
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, env=variables).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", metavar="SHAPE N", help=f"the shapes are {', '.join(SHAPES)}")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--seconds", type=float, default=0.5, help="about how long a run takes over TCP; default: 0.5")
    parser.add_argument("--other", metavar="FOLDER", help="also run the tagline package in this folder")
    parser.add_argument("--once", choices=["default", "tcp"], help="make one run, and print its steps per second")
    parser.add_argument("--steps", type=int, default=50, help="of the first run, which sizes the others; default: 50")
    arguments = parser.parse_args()
    workloads = list(zip(arguments.workloads[::2], map(int, arguments.workloads[1::2]), strict=True))
    if arguments.once:
        multiprocessing.set_forkserver_preload(["tagline", "__main__"])
        print(run_once(*workloads[0], arguments.steps, arguments.once == "tcp"))
        return

    ways = [("default", None), ("tcp", None)] + ([("default", arguments.other)] if arguments.other else [])
    print("| Workload | Steps/s | Over TCP | Times faster |" + " Other package | Times faster |" * (len(ways) - 2))
    print("|---|---|" + "---|---|" * (len(ways) - 1))
    for shape, size in workloads:
        steps = arguments.steps
        for share in (0.2, 1):
            steps = max(arguments.steps, int(share * arguments.seconds * measure(shape, size, steps, "tcp")))
        rounds = [[measure(shape, size, steps, *way) for way in ways] for _ in range(arguments.rounds)]
        ours, *others = map(statistics.median, zip(*rounds, strict=True))
        cells = "".join(f" {other:,.0f} | {ours / other:.2f} |" for other in others)
        print(f"| {shape} {size} | {ours:,.0f} |{cells}", flush=True)


if __name__ == "__main__":
    main()
