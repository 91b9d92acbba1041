"""One client's connections: several for HTTP/1.1, or one with many streams for HTTP/2."""

import math
from collections import deque
from typing import Generic, NamedTuple, TypeVar

from tilecast.network.link import Link, Transfer, Usage
from tilecast.network.tcp import TcpConnection

HEADER_BYTES = 342
"""The charge for one request's headers and its response's, as `tilecast serve` exchanges them."""
CMCD_BYTES = 96  # more, for a player that sends CMCD
REQUEST_BYTES = 73  # the request's part of HEADER_BYTES
H2_REQUEST_BYTES = 43
H2_STREAMS = 128  # that nginx lets a client have open

H2_HEADER_BYTES = 168  # frames and HPACK, both ways, as nginx.conf exchanges them
H2_CMCD_BYTES = 10

Request = TypeVar("Request", bound=Transfer)


class Totals(NamedTuple):
    """A client's running counts."""

    now_s: float = 0.0
    carried_bytes: float = 0.0
    flowing_s: float = 0.0  # the time in which any response was flowing
    open_s: float = 0.0  # the time in which any request was open, so with the round trips
    first_train_bps: float = 0.0  # the rate at which the first few packets came
    rtt_s: float = 0.0


def flow_time_s(within_s: float, requests: int, connections: int, rtt_s: float) -> float:
    """How long responses can flow, if a number of requests must all be over within a time.

    One connection's round trips overlap the others' responses. The result is negative if the
    round trips alone take too long.
    """
    round_trips_s = math.ceil(requests / connections) * rtt_s
    return min(within_s - rtt_s, min(requests, connections) * (within_s - round_trips_s))


class Connections(Generic[Request]):
    """Shows a player what any HTTP client could observe, and nothing of the link's future.

    `limit` requests may be open at once. Each has a connection to itself, unless they are
    multiplexed. Then they share one, and are served in the order of sending.
    """

    def __init__(self, link: Link, limit: int, is_multiplexed: bool = False) -> None:
        self.link = link
        self.limit = self.free = limit
        self.sent: list[Request] = []  # the driver takes these, and answers each
        self.usage = Usage()
        self.is_multiplexed = is_multiplexed
        self._idle: deque[TcpConnection] = deque()  # these need no handshake
        self._unended = 0
        self._open_s = self._opened_s = 0.0

    def send(self, request: Request) -> None:
        """Call this only while a connection is `free`."""
        if not self._unended:
            self._opened_s = self.link.now_s
        self._unended += 1
        self.free -= 1
        request.usage, request.sent_s = self.usage, self.link.now_s
        request.connection = self._idle.popleft() if self._idle else TcpConnection()
        if self.is_multiplexed:
            self._idle.append(request.connection)
        self.link.carry(request)
        self.sent.append(request)

    def abandon(self, request: Request) -> None:
        """HTTP/2 resets the request's stream. HTTP/1.1 can only close its connection."""
        request.is_abandoned = True
        self.free += 1
        self.link.cut(request)

    def collect(self) -> list[Request]:
        """The requests that have ended since the last call. Their connections become free."""
        ended, self.usage.ended = self.usage.ended, []
        for request in ended:
            if not request.is_abandoned:
                self.free += 1
                if not self.is_multiplexed:
                    self._idle.append(request.connection)
        self._unended -= len(ended)
        if ended and not self._unended:
            self._open_s += self.link.now_s - self._opened_s
        return ended

    def totals(self) -> Totals:
        usage, now_s = self.usage, self.link.now_s
        carried_bytes = usage.ended_bytes + sum(map(self.link.received_bytes, usage.flows))
        open_s = self._open_s + (now_s - self._opened_s if self._unended else 0.0)
        times_s = usage.flowing_s(now_s), open_s
        return Totals(now_s, carried_bytes, *times_s, usage.first_train_bps, self.link.rtt_s)
