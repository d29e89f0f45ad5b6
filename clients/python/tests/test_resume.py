"""Federates behind a proxy that resets their connections have the results of an undisturbed run."""

import random
import select
import socket
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pytest
from support import MS, pipe

import tagline
from tagline import Options, Rti, hla

SECRET = "a secret that the test knows"
STEPS = 60


class Proxy(socketserver.ThreadingTCPServer):
    """Resets each connection after up to 3,000 bytes, in both directions together."""

    daemon_threads = True

    def __init__(self, target: str) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.target = ("127.0.0.1", int(target.rsplit(":", 1)[1]))
        self.budgets: list[int] = []
        self.random = random.Random(0)

    def finish_request(self, request: Any, client_address: object) -> None:
        budget = self.random.randrange(3000)
        self.budgets.append(budget)
        with request, suppress(OSError), socket.create_connection(self.target) as rti:
            for end in (request, rti):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            while budget > 0:
                source = select.select([request, rti], [], [])[0][0]
                if not (data := source.recv(budget)):
                    return
                (rti if source is request else request).sendall(data)
                budget -= len(data)


@contextmanager
def proxy_for(rti: Rti) -> Iterator[Proxy]:
    with Proxy(rti.address) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


def value(step: int) -> list[int]:
    return list(range(10 * step))


def tag_source(options: Options) -> object:
    with tagline.Federate(options) as federate:
        federate.every(MS, "tick")
        for event in federate:
            if isinstance(event, tagline.Timer):
                federate.send("out", value(event.time // MS))
    return None


def tag_sink(options: Options) -> object:
    with tagline.Federate(options) as federate:
        return [(event.time, event.value) for event in federate if isinstance(event, tagline.Input) and event.time]


def hla_source(options: Options) -> object:
    with hla.Federate(options) as federate:
        federate.publish("data")
        federate.enable_regulation(MS)
        federate.synchronize("ready")
        for step in range(1, STEPS + 1):
            federate.send("data", value(step), at=step * MS)
            federate.advance_to(step * MS)
    return None


def hla_sink(options: Options) -> object:
    with hla.Federate(options) as federate:
        federate.subscribe("data")
        federate.enable_constraint()
        federate.synchronize("ready")
        return [(step * MS, each.value) for step in range(1, STEPS + 1) for each in federate.advance_to(step * MS)]


def behind(proxy: Proxy, federate: Callable[[Options], object]) -> Callable[[Options], object]:
    return lambda options: federate(Options(f"127.0.0.1:{proxy.server_address[1]}", options.name, secret=SECRET))


@pytest.mark.parametrize("is_hla", [False, True])
def test_resets_lose_and_repeat_nothing(is_hla: bool) -> None:
    if is_hla:
        rti, source, sink = Rti(["source", "sink"], scheduler="lbts", secret=SECRET), hla_source, hla_sink
    else:
        rti, source, sink = pipe(stop_after=STEPS * MS, secret=SECRET), tag_source, tag_sink
    with rti, proxy_for(rti) as proxy:
        results = rti.run({"source": behind(proxy, source), "sink": behind(proxy, sink)})
    assert results["sink"] == [(step * MS, value(step)) for step in range(1, STEPS + 1)]
    assert len(proxy.budgets) > 20
