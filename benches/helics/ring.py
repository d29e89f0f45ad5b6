"""The ring of clients/python/examples/ring.py on HELICS: its default core, over loopback."""

import argparse
import multiprocessing
import socket
import time
from concurrent.futures import ProcessPoolExecutor, as_completed

import helics


def member(port: int, index: int, size: int, steps: int) -> tuple[float, float]:
    """Returns when its first step began and when its last one ended."""
    neighbour = (index - 1) % size
    info = helics.helicsCreateFederateInfo()
    core = f"--federates=1 --broker_address=tcp://127.0.0.1 --broker_port={port} --local_interface=tcp://127.0.0.1"
    helics.helicsFederateInfoSetCoreInitString(info, core)
    helics.helicsFederateInfoSetTimeProperty(info, helics.HELICS_PROPERTY_TIME_PERIOD, 1.0)
    # Spares HELICS the search for earlier grants, and makes a value sent in one step the input of the next.
    helics.helicsFederateInfoSetFlagOption(info, helics.HELICS_FLAG_UNINTERRUPTIBLE, True)
    federate = helics.helicsCreateValueFederate(f"member{index}", info)
    output = helics.helicsFederateRegisterGlobalPublication(federate, f"out{index}", helics.HELICS_DATA_TYPE_DOUBLE)
    source = helics.helicsFederateRegisterSubscription(federate, f"out{neighbour}")
    helics.helicsFederateEnterExecutingMode(federate)
    try:
        began = time.monotonic()
        for step in range(steps):
            helics.helicsPublicationPublishDouble(output, step + index / size)
            granted = helics.helicsFederateRequestTime(federate, step + 1)
            value = helics.helicsInputGetDouble(source)
            if granted != step + 1 or value != step + neighbour / size:
                raise ValueError(f"member {index} got {value} at {granted} in step {step + 1}")
        return began, time.monotonic()
    finally:
        helics.helicsFederateDisconnect(federate)


def free_port() -> int:
    """The broker gives its cores the ports that follow, so this is one below those of outgoing connections."""
    for port in range(24_000, 32_000, 500):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise OSError("no port is free for the broker")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("federates", type=int)
    parser.add_argument("steps", type=int)
    arguments = parser.parse_args()
    size, steps, port = arguments.federates, arguments.steps, free_port()

    where = f"--local_interface=tcp://127.0.0.1 --port={port} --portstart={port + 2}"
    broker = helics.helicsCreateBroker("default", "", f"--federates={size} {where}")
    with ProcessPoolExecutor(size, multiprocessing.get_context("spawn")) as processes:
        members = [processes.submit(member, port, index, size, steps) for index in range(size)]
        began, ended = zip(*(each.result() for each in as_completed(members)), strict=True)
    helics.helicsBrokerWaitForDisconnect(broker, -1)
    print(f"{steps / (max(ended) - min(began)):.0f} steps/s")


if __name__ == "__main__":
    main()
