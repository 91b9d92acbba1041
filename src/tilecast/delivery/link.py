"""The link between server and headset, as a model with no I/O. Both drivers use it.

Each connection carries one request at a time. A request costs a round trip, and a new connection
another. Responses that are flowing share the capacity equally. Loss and slow start are not
modelled.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Generic, TypeVar

from tilecast.traces.bandwidth import BandwidthTrace

HEADER_BYTES = 375
"""The charge for one request's headers and its response's, as `tilecast serve` exchanges them."""
CMCD_BYTES = 100  # more, for a player that reports

Request = TypeVar("Request")


def flow_time_s(within_s: float, requests: int, connections: int, rtt_s: float) -> float:
    """How long responses can flow, if a number of requests must all be over within a time.

    One connection's round trips overlap the others' responses. It is negative if they alone
    take too long.
    """
    round_trips_s = math.ceil(requests / connections) * rtt_s
    return min(within_s - rtt_s, min(requests, connections) * (within_s - round_trips_s))


class Connections(ABC, Generic[Request]):
    """A link as a player sees it: what any HTTP client could observe, and nothing of its future."""

    def __init__(self, connections: int, rtt_s: float) -> None:
        self.connections = connections
        self.free = connections
        self.rtt_s = rtt_s
        self.now_s = 0.0
        self.carried_bytes = 0.0
        self.busy_s = 0.0  # for how long some response has been flowing
        self.sent: list[Request] = []  # each awaits the driver's `answer`

    @abstractmethod
    def send(self, request: Request) -> None:
        """Only while a connection is `free`."""

    @abstractmethod
    def abandon(self, request: Request) -> None:
        """Close its connection. What is already on its way still arrives, and is charged."""

    @abstractmethod
    def received_bytes(self, request: Request) -> float: ...


class Carrier(Connections[Request]):
    """A link as a driver sees it."""

    def __init__(self, connections: int, rtt_s: float, header_bytes: int) -> None:
        super().__init__(connections, rtt_s)
        self.header_bytes = header_bytes

    @property
    @abstractmethod
    def next_event_s(self) -> float: ...

    @abstractmethod
    def answer(self, request: Request, body_bytes: int) -> None:
        """The server's whole response is at hand."""

    def trickle(self, request: Request, body_bytes: int) -> None:
        """Part of it is."""

    @abstractmethod
    def advance(self, to_s: float) -> list[tuple[Request, int]]:
        """Move the clock to a time, or to the first at which transfers end. Gives their bytes."""


@dataclass(slots=True)
class _Transfer:
    first_byte_s: float
    size_bytes: int | None = None  # unknown until the server has answered
    joined_bytes: float | None = None  # the link's `_served_bytes` when it began to flow
    is_abandoned: bool = False


class Link(Carrier[Request]):
    def __init__(
        self,
        capacity: BandwidthTrace,
        rtt_s: float,
        connections: int,
        header_bytes: int = HEADER_BYTES,
    ) -> None:
        super().__init__(connections, rtt_s, header_bytes)
        self._capacity = capacity
        self._offered_bits = capacity.bits_by(0)
        self._idle = 0  # connections that are open, and free
        self._transfers: dict[Request, _Transfer] = {}
        # Flows share equally, so one count of what a flow has been served orders all their ends.
        self._served_bytes = 0.0
        self._flowing: list[tuple[float, int, Request]] = []
        self._timers: list[tuple[float, int, Request, bool]] = []  # when one starts, or is cut
        self._order = count()

    def send(self, request: Request) -> None:
        is_open = self._idle > 0
        self._idle -= is_open
        self.free -= 1
        self.carry(request, is_open)
        self.sent.append(request)

    def carry(self, request: Request, is_open: bool) -> float:
        """On an open connection or a new one. Gives the time at which its response can begin."""
        first_byte_s = self.now_s + (1 if is_open else 2) * self.rtt_s
        self._transfers[request] = _Transfer(first_byte_s)
        return first_byte_s

    def answer(self, request: Request, body_bytes: int) -> None:
        if transfer := self._transfers.get(request):
            transfer.size_bytes = body_bytes + self.header_bytes
            heappush(self._timers, (transfer.first_byte_s, next(self._order), request, True))

    def abandon(self, request: Request) -> None:
        self._transfers[request].is_abandoned = True
        self.free += 1
        heappush(self._timers, (self.now_s + self.rtt_s, next(self._order), request, False))

    def received_bytes(self, request: Request) -> float:
        joined_bytes = self._transfers[request].joined_bytes
        return 0.0 if joined_bytes is None else self._served_bytes - joined_bytes

    @property
    def next_event_s(self) -> float:
        event_s = self._timers[0][0] if self._timers else math.inf
        if self._flowing:
            needed_bits = 8 * len(self._flowing) * (self._flowing[0][0] - self._served_bytes)
            event_s = min(event_s, self._capacity.time_of(self._offered_bits + needed_bits))
        return max(event_s, self.now_s)

    def advance(self, to_s: float) -> list[tuple[Request, int]]:
        ended: list[tuple[Request, int]] = []
        flowing, timers = self._flowing, self._timers
        while True:
            while timers and timers[0][0] <= self.now_s:
                _, _, request, is_start = heappop(timers)
                if request not in self._transfers:
                    continue
                if is_start:
                    self._start(request)
                else:
                    ended.append(self._cut(request))
            while flowing and flowing[0][0] - self._served_bytes < 1e-4:
                ended.append(self._finish(heappop(flowing)[2]))
            if ended or self.now_s >= to_s:
                return ended
            self._flow(timers[0][0] if timers and timers[0][0] < to_s else to_s)

    def _flow(self, until_s: float) -> None:
        """Up to a time, or to the first end of a response before it."""
        offered_bits = self._capacity.bits_by(until_s) if until_s < math.inf else math.inf
        if flows := len(self._flowing):
            share_bytes = (offered_bits - self._offered_bits) / 8 / flows
            if share_bytes > (needed_bytes := self._flowing[0][0] - self._served_bytes) - 1e-4:
                share_bytes = needed_bytes
                offered_bits = self._offered_bits + 8 * flows * needed_bytes
                if (end_s := self._capacity.time_of(offered_bits)) < until_s:
                    until_s = end_s if end_s > self.now_s else self.now_s
            self._served_bytes += share_bytes
            self.carried_bytes += share_bytes * flows
            self.busy_s += until_s - self.now_s
        self.now_s, self._offered_bits = until_s, offered_bits

    def _start(self, request: Request) -> None:
        transfer = self._transfers[request]
        transfer.joined_bytes = self._served_bytes
        ends_at = self._served_bytes + (transfer.size_bytes or 0)
        heappush(self._flowing, (ends_at, next(self._order), request))

    def _finish(self, request: Request) -> tuple[Request, int]:
        transfer = self._transfers.pop(request)
        if not transfer.is_abandoned:
            self.free += 1
            self._idle += 1
        return request, transfer.size_bytes or 0

    def _cut(self, request: Request) -> tuple[Request, int]:
        charged_bytes = max(round(self.received_bytes(request)), self.header_bytes)
        del self._transfers[request]
        self._flowing[:] = [each for each in self._flowing if each[2] != request]
        heapify(self._flowing)
        return request, charged_bytes
