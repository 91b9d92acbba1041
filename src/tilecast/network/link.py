"""The bottleneck link. Responses that are flowing share its capacity equally."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Any

from tilecast.traces.bandwidth import BandwidthTrace


class Transfer:
    """One request and its response. The link fills in these values as they become known."""

    usage: "Usage"
    sent_s = 0.0
    first_byte_s = math.inf
    ended_s = math.inf
    response_bytes = 0  # with headers; known once the server has answered
    received_bytes = 0  # known once it has ended; less than the response if it was abandoned
    is_abandoned = False
    joined_bytes: float | None = None  # how much each flow had been served when this one began


@dataclass(slots=True)
class Usage:
    """What one client has received. Call `Link.update` before you read the counts."""

    carried_bytes: float = 0.0
    flowing_s: float = 0.0  # the time in which any of its responses was flowing
    ended: list[Any] = field(default_factory=list)  # transfers that the client has yet to collect
    flows: int = 0
    updated_s: float = 0.0
    updated_bytes: float = 0.0


class Link(ABC):
    """A driver moves its clock, and tells it what the server has answered."""

    def __init__(self, rtt_s: float, header_bytes: int) -> None:
        self.rtt_s = rtt_s
        self.header_bytes = header_bytes
        self.now_s = 0.0

    @abstractmethod
    def carry(self, transfer: Transfer, needs_handshake: bool) -> None: ...

    @abstractmethod
    def answer(self, transfer: Transfer, body_bytes: int) -> None:
        """The server's whole response is ready."""

    def trickle(self, transfer: Transfer, body_bytes: int) -> None:  # noqa: B027
        """Part of the server's response is ready. Only an unshaped link has a use for that."""

    @abstractmethod
    def cut(self, transfer: Transfer) -> None:
        """Stop a response. What is already on its way still arrives, and is charged."""

    @abstractmethod
    def received_bytes(self, transfer: Transfer) -> float: ...

    @abstractmethod
    def update(self, usage: Usage) -> None: ...

    @property
    @abstractmethod
    def next_event_s(self) -> float: ...

    @abstractmethod
    def advance(self, to_s: float) -> None:
        """Move the clock to a time, or to the first moment before it at which a transfer ends."""


class ShapedLink(Link):
    """A link with the capacity of a trace. A request costs a round trip, a handshake another."""

    def __init__(self, capacity: BandwidthTrace, rtt_s: float, header_bytes: int) -> None:
        super().__init__(rtt_s, header_bytes)
        self._capacity = capacity
        self._offered_bits = capacity.bits_by(0)
        # Flows share equally, so one count of what a flow has been served orders all their ends.
        self._served_bytes = 0.0
        self._flowing: list[tuple[float, int, Transfer]] = []
        self._timers: list[tuple[float, int, Transfer, bool]] = []  # when one starts, or is cut
        self._order = count()

    def carry(self, transfer: Transfer, needs_handshake: bool) -> None:
        transfer.first_byte_s = self.now_s + (1 + needs_handshake) * self.rtt_s

    def answer(self, transfer: Transfer, body_bytes: int) -> None:
        transfer.response_bytes = body_bytes + self.header_bytes
        heappush(self._timers, (transfer.first_byte_s, next(self._order), transfer, True))

    def cut(self, transfer: Transfer) -> None:
        heappush(self._timers, (self.now_s + self.rtt_s, next(self._order), transfer, False))

    def received_bytes(self, transfer: Transfer) -> float:
        joined_bytes = transfer.joined_bytes
        return 0.0 if joined_bytes is None else self._served_bytes - joined_bytes

    def update(self, usage: Usage) -> None:
        if usage.flows:
            usage.carried_bytes += usage.flows * (self._served_bytes - usage.updated_bytes)
            usage.flowing_s += self.now_s - usage.updated_s
        usage.updated_s, usage.updated_bytes = self.now_s, self._served_bytes

    @property
    def next_event_s(self) -> float:
        event_s = self._timers[0][0] if self._timers else math.inf
        if self._flowing:
            needed_bits = 8 * len(self._flowing) * (self._flowing[0][0] - self._served_bytes)
            event_s = min(event_s, self._capacity.time_of(self._offered_bits + needed_bits))
        return max(event_s, self.now_s)

    def advance(self, to_s: float) -> None:
        flowing, timers, has_ended = self._flowing, self._timers, False
        while True:
            while timers and timers[0][0] <= self.now_s:
                _, _, transfer, is_start = heappop(timers)
                if transfer.ended_s < math.inf:
                    continue
                if is_start:
                    self._start(transfer)
                    continue
                flowing[:] = [each for each in flowing if each[2] is not transfer]
                heapify(flowing)
                self._end(transfer, max(round(self.received_bytes(transfer)), self.header_bytes))
                has_ended = True
            while flowing and flowing[0][0] - self._served_bytes < 1e-4:
                transfer = heappop(flowing)[2]
                self._end(transfer, transfer.response_bytes)
                has_ended = True
            if has_ended or self.now_s >= to_s:
                return
            self._flow(timers[0][0] if timers and timers[0][0] < to_s else to_s)

    def _flow(self, until_s: float) -> None:
        """Serve the flows up to a time, or to the first end of a response before it."""
        offered_bits = self._capacity.bits_by(until_s) if until_s < math.inf else math.inf
        if flows := len(self._flowing):
            share_bytes = (offered_bits - self._offered_bits) / 8 / flows
            if share_bytes > (needed_bytes := self._flowing[0][0] - self._served_bytes) - 1e-4:
                share_bytes = needed_bytes
                offered_bits = self._offered_bits + 8 * flows * needed_bytes
                if (end_s := self._capacity.time_of(offered_bits)) < until_s:
                    until_s = end_s if end_s > self.now_s else self.now_s
            self._served_bytes += share_bytes
        self.now_s, self._offered_bits = until_s, offered_bits

    def _start(self, transfer: Transfer) -> None:
        self.update(transfer.usage)
        transfer.usage.flows += 1
        transfer.first_byte_s, transfer.joined_bytes = self.now_s, self._served_bytes
        ends_at = self._served_bytes + transfer.response_bytes
        heappush(self._flowing, (ends_at, next(self._order), transfer))

    def _end(self, transfer: Transfer, received_bytes: int) -> None:
        self.update(usage := transfer.usage)
        usage.flows -= transfer.joined_bytes is not None
        transfer.ended_s, transfer.received_bytes = self.now_s, received_bytes
        usage.ended.append(transfer)
