"""A real IP link between two network namespaces, so that the kernel's own TCP carries a session.

It needs Linux, root and iproute2. The namespaces have no names, and end with their processes.
"""

import ctypes
import fcntl
import multiprocessing
import os
import random
import select
import struct
import subprocess
import time
from collections import deque
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address

CLONE_NEWNET = 0x40000000
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
FIRST_ADDRESS = IPv4Address("198.18.0.0")  # RFC 2544 keeps this range for benchmarks
TCP = 6


def enter_new_namespace():
    """From now on, this process and its children reach only each other."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise SystemExit(
            f"error: can't make a network namespace: {os.strerror(ctypes.get_errno())}"
        )
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def _interface(name, address):
    device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", name.encode(), IFF_TUN | IFF_NO_PI))
    commands = f"address add {address}/30 dev {name}\nlink set dev {name} txqueuelen 10000 up\n"
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
    return device


class Direction:
    """Random loss, then a drop-tail queue that empties at the link's rate, then the delay."""

    def __init__(self, rate_bps, delay_s, queue_s, loss, seed):
        self._rate_bps, self._delay_s, self._queue_s, self._loss = rate_bps, delay_s, queue_s, loss
        self._random, self._empty_s = random.Random(seed), 0.0
        self.crossing = deque()  # when each packet arrives, and the packet
        self.packets = self.overflowed = 0

    def take(self, packet, now_s):
        self.packets += 1
        if self._random.random() < self._loss:
            return
        if self._empty_s > now_s + self._queue_s:
            self.overflowed += 1
            return
        self._empty_s = max(self._empty_s, now_s) + 8 * len(packet) / self._rate_bps
        self.crossing.append((self._empty_s + self._delay_s, packet))


def _forward(server, client, down, up, overflow):
    """The client's first connection brings the tables for scoring, so it is passed straight on."""
    ways, first_port = {server: (down, client), client: (up, server)}, None
    while True:
        due_s = [way.crossing[0][0] for way in (down, up) if way.crossing]
        wait_s = max(0, min(due_s) - time.monotonic()) if due_s else None
        for source in select.select(ways, [], [], wait_s)[0]:
            way, target = ways[source]
            with suppress(BlockingIOError):
                while packet := os.read(source, 2048):
                    if packet[0] >> 4 != 4 or packet[9] != TCP:
                        continue
                    port = packet[20:22] if source == client else packet[22:24]
                    first_port = first_port or port
                    if port == first_port:
                        os.write(target, packet)
                    else:
                        way.take(packet, time.monotonic())
        for way, target in ways.values():
            while way.crossing and way.crossing[0][0] <= time.monotonic():
                os.write(target, way.crossing.popleft()[1])
        overflow.value = down.overflowed / max(down.packets, 1)


@contextmanager
def behind_link(number, rate_bps, rtt_s, queue_s, loss):
    """Move this process to a new namespace, with link `number` to the one that it was in.

    Gives the far end's address, and the share of packets from there that overflowed the queue.
    """
    address = FIRST_ADDRESS + 4 * number + 1
    server = _interface(f"tun{number}", address)
    enter_new_namespace()
    client = _interface("tun0", address + 1)
    ways = [Direction(rate_bps, rtt_s / 2, queue_s, loss, 2 * number + way) for way in (0, 1)]
    context = multiprocessing.get_context("fork")
    overflow = context.RawValue("d")
    forwarder = context.Process(target=_forward, args=(server, client, *ways, overflow))
    forwarder.start()
    try:
        yield address, overflow
    finally:
        forwarder.terminate()
        forwarder.join()
