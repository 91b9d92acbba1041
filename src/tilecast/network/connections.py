"""One client's HTTP/1.1 connections. Each carries one request at a time."""

import math
from typing import Generic, NamedTuple, TypeVar

from tilecast.network.link import Link, Transfer, Usage

HEADER_BYTES = 375
"""The charge for one request's headers and its response's, as `tilecast serve` exchanges them."""
CMCD_BYTES = 100  # more, for a player that sends CMCD

Request = TypeVar("Request", bound=Transfer)


class Totals(NamedTuple):
    """A client's running counts."""

    now_s: float = 0.0
    carried_bytes: float = 0.0
    flowing_s: float = 0.0  # the time in which any response was flowing
    open_s: float = 0.0  # the time in which any request was open, so with the round trips


def flow_time_s(within_s: float, requests: int, connections: int, rtt_s: float) -> float:
    """How long responses can flow, if a number of requests must all be over within a time.

    One connection's round trips overlap the others' responses. The result is negative if the
    round trips alone take too long.
    """
    round_trips_s = math.ceil(requests / connections) * rtt_s
    return min(within_s - rtt_s, min(requests, connections) * (within_s - round_trips_s))


class Connections(Generic[Request]):
    """Shows a player what any HTTP client could observe, and nothing of the link's future."""

    def __init__(self, link: Link, limit: int) -> None:
        self.link = link
        self.limit = self.free = limit
        self.sent: list[Request] = []  # the driver takes these, and answers each
        self.usage = Usage()
        self._idle = 0  # free connections that need no handshake
        self._unended = 0
        self._open_s = self._opened_s = 0.0

    def send(self, request: Request) -> None:
        """Call this only while a connection is `free`."""
        if not self._unended:
            self._opened_s = self.link.now_s
        self._unended += 1
        self.free -= 1
        request.usage, request.sent_s = self.usage, self.link.now_s
        self.link.carry(request, not self._idle)
        self._idle -= self._idle > 0
        self.sent.append(request)

    def abandon(self, request: Request) -> None:
        """Close the request's connection, which is HTTP/1.1's only way to cancel."""
        request.is_abandoned = True
        self.free += 1
        self.link.cut(request)

    def collect(self) -> list[Request]:
        """The requests that have ended since the last call. Their connections become free."""
        ended, self.usage.ended = self.usage.ended, []
        for request in ended:
            if not request.is_abandoned:
                self.free += 1
                self._idle += 1
        self._unended -= len(ended)
        if ended and not self._unended:
            self._open_s += self.link.now_s - self._opened_s
        return ended

    def totals(self) -> Totals:
        self.link.update(usage := self.usage)
        now_s = self.link.now_s
        open_s = self._open_s + (now_s - self._opened_s if self._unended else 0.0)
        return Totals(now_s, usage.carried_bytes, usage.flowing_s, open_s)
