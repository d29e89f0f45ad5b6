"""The CPU time and memory of a real-time ring of Python processes that does little. It needs Linux."""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import tagline

SECOND_NS = 1_000_000_000
# Long enough for everybody to have started, and for the first tag's traffic to be over.
SETTLING_SECONDS = 3


class Cost(NamedTuple):
    core_share: float
    memory_kib: int


def member(options: tagline.Options, period_ns: int | None, payload_bytes: int) -> None:
    """Writes at the start, and then once per period."""
    with tagline.Federate(options) as federate:
        if period_ns:
            federate.every(period_ns, offset=period_ns)
        for event in federate:
            if isinstance(event, tagline.Start | tagline.Timer):
                federate.send_bytes("out", bytes(payload_bytes))


def cpu_ns(process: int) -> int:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process}/task").glob("*/schedstat"))


def proportional_kib(process: int) -> int:
    """Each page counts once in the sum over all processes that share it."""
    return int(Path(f"/proc/{process}/smaps_rollup").read_text().split("Pss:")[1].split()[0])


def measure(size: int, period_ns: int | None, seconds: int, shared_memory: bool = True, payload_bytes: int = 8) -> Cost:
    """Of the RTI, which is in this process, and of all federates together."""
    names = [str(index) for index in range(size)]
    connections = [(f"{names[index - 1]}.out", f"{names[index]}.in", 1_000_000) for index in range(size)]
    lifetime_ns = (2 * SETTLING_SECONDS + seconds + size // 50) * SECOND_NS
    context = multiprocessing.get_context("forkserver")
    with tagline.Rti(names, connections, stop_after=lifetime_ns, shared_memory=shared_memory) as rti:
        members = [context.Process(target=member, args=(rti.options(name), period_ns, payload_bytes)) for name in names]
        for process in members:
            process.start()
        processes = [os.getpid(), *(process.pid for process in members)]
        time.sleep(SETTLING_SECONDS + size // 200)
        before = sum(map(cpu_ns, processes[1:])) + cpu_ns(processes[0]) - time.thread_time_ns()
        time.sleep(seconds)
        after = sum(map(cpu_ns, processes[1:])) + cpu_ns(processes[0]) - time.thread_time_ns()
        memory_kib = sum(map(proportional_kib, processes))
        rti.wait()
    for process in members:
        process.join()
    return Cost((after - before) / (seconds * SECOND_NS), memory_kib)


def in_new_process(size: int, shared_memory: bool, payload_bytes: int) -> int:
    """The memory of an idle ring, with none left over from an earlier one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, size, None, 1, shared_memory, payload_bytes).result().memory_kib


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["cpu", "memory"])
    parser.add_argument("sizes", nargs="+", type=int, metavar="FEDERATES")
    parser.add_argument("--seconds", type=int, default=5, help="how long CPU time is counted; default: 5")
    arguments = parser.parse_args()
    if arguments.figure == "cpu":
        print("| Federates | Share of a core, idle | Ticking every 100 ms |\n|---|---|---|")
        for size in arguments.sizes:
            idle, ticking = (measure(size, period, arguments.seconds) for period in (None, SECOND_NS // 10))
            print(f"| {size} | {idle.core_share:.2%} | {ticking.core_share:.2%} |", flush=True)
        return
    print("| Federates | KiB that shared memory adds to each | After a message that fills its rings |\n|---|---|---|")
    for size in arguments.sizes:
        added = [in_new_process(size, True, payload) - in_new_process(size, False, payload) for payload in (8, 1 << 17)]
        print(f"| {size} | {added[0] / size:.0f} | {added[1] / size:.0f} |", flush=True)


multiprocessing.set_forkserver_preload(["tagline", "__main__"])
if __name__ == "__main__":
    main()
