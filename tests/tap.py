"""A TCP relay that records HTTP/2's frames. It runs in threads, and shares no code with h2."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import NamedTuple
from urllib.parse import urlsplit

DATA, HEADERS, RST_STREAM, GOAWAY = 0, 1, 3, 7
PREFACE_BYTES = 24


class Frame(NamedTuple):
    kind: int
    stream: int
    payload: bytes


@dataclass
class Wire:
    """One connection's bytes."""

    up: bytearray = field(default_factory=bytearray)
    down: bytearray = field(default_factory=bytearray)

    def sent(self, kind):
        return [each for each in _frames(self.up, PREFACE_BYTES) if each.kind == kind]

    def received(self, kind):
        return [each for each in _frames(self.down, 0) if each.kind == kind]


def _frames(data, start):
    """RFC 9113, section 4.1."""
    while start + 9 <= len(data):
        end = start + 9 + int.from_bytes(data[start : start + 3])
        stream = int.from_bytes(data[start + 5 : start + 9])
        yield Frame(data[start + 3], stream, bytes(data[start + 9 : end]))
        start = end


@contextmanager
def tapped(url):
    """Gives the relay's URL and its connections, which are whole once the block has ended."""
    wires = []

    class Relay(BaseRequestHandler):
        def handle(self):
            wires.append(wire := Wire())
            client, server = self.request, socket.create_connection(("127.0.0.1", port))
            routes = {client: (server, wire.up), server: (client, wire.down)}
            for each in routes:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with server, suppress(ConnectionError):
                while routes:
                    for source in select.select(list(routes), [], [])[0]:
                        target, record = routes[source]
                        record += (data := source.recv(1 << 16))
                        target.sendall(data)
                        if not data:
                            del routes[source]
                            with suppress(OSError):
                                target.shutdown(socket.SHUT_WR)

    port = urlsplit(url).port
    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}", wires
        finally:
            relay.shutdown()
