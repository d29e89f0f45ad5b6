"""A ring of Python processes in lock step. Each publishes one float a step, and checks its neighbour's."""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, as_completed

import tagline

STEP_NS = 1_000_000


def member(options: tagline.Options, size: int, steps: int) -> tuple[float, float]:
    """Returns when its first step began and when its last one ended."""
    index = int(options.name)
    neighbour = (index - 1) % size
    step = 0
    with tagline.Federate(options) as federate:
        for event in federate:
            if isinstance(event, tagline.Input):
                step += 1
                if event.time_ns != step * STEP_NS or event.value != step - 1 + neighbour / size:
                    raise ValueError(f"member {index} got {event.value} at {event.time} in step {step}")
            elif isinstance(event, tagline.Start):
                began = time.monotonic()
            else:
                ended = time.monotonic()
                break
            federate.send("out", step + index / size)
        if step != steps:
            raise ValueError(f"member {index} made {step} of {steps} steps")
    return began, ended


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("federates", type=int)
    parser.add_argument("steps", type=int)
    parser.add_argument("--results", help="write every value to this CSV file")
    arguments = parser.parse_args()
    size, steps = arguments.federates, arguments.steps
    if size < 2 or steps < 1:
        parser.error("a ring needs at least 2 federates and 1 step")

    names = [str(index) for index in range(size)]
    connections = [(f"{names[index - 1]}.out", f"{names[index]}.in", STEP_NS) for index in range(size)]
    with (
        ProcessPoolExecutor(size, multiprocessing.get_context("spawn")) as processes,
        tagline.Rti(
            names, connections, stop_after=steps * STEP_NS, pacing="flat-out", results=arguments.results
        ) as rti,
    ):
        members = [processes.submit(member, rti.options(name), size, steps) for name in names]
        began, ended = zip(*(each.result() for each in as_completed(members)), strict=True)
        rti.wait()
    print(f"{steps / (max(ended) - min(began)):.0f} steps/s")


if __name__ == "__main__":
    main()
