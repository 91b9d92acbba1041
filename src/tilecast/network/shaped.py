"""The modelled link: TCP connections send bursts of packets through one bottleneck."""

import math
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Any

from tilecast.network.bottleneck import Bottleneck
from tilecast.network.link import Link, Transfer
from tilecast.network.tcp import HANDSHAKE_TIMEOUT_S, TcpConnection, repair_s


class ShapedLink(Link):
    """A request costs a round trip, and a handshake another. `rtt_s` gives way to a trace's own."""

    def __init__(
        self, bottleneck: Bottleneck, rtt_s: float, header_bytes: int, request_bytes: int
    ) -> None:
        """`request_bytes` of the headers go the other way, and take none of the capacity."""
        self._capacity = capacity = bottleneck.capacity
        super().__init__(rtt_s if capacity.rtts_s is None else capacity.rtt_at(0), header_bytes)
        self._bottleneck, self._request_bytes = bottleneck, request_bytes
        self._events: list[tuple[float, int, Callable[[Any], None], Any]] = []
        self._order = count()

    def carry(self, transfer: Transfer) -> None:
        connection, loss = transfer.connection, self._bottleneck.loss
        if connection.opens_s == math.inf:
            connection.opens_s = self.now_s + self.rtt_s
            if loss and loss.last_lost(2):
                connection.hears_s = connection.opens_s + self.rtt_s + HANDSHAKE_TIMEOUT_S
        due_s = (connection.opens_s if connection.opens_s > self.now_s else self.now_s) + self.rtt_s
        transfer.first_byte_s, transfer.order = due_s, next(self._order)
        connection.requests += 1
        if loss and loss.last_lost(1):
            late_s = repair_s(self.rtt_s, 0.0, connection.requests == 1, follows=False)
            connection.hears_s = max(connection.hears_s, due_s + late_s)
        transfer.heard_s = connection.hears_s

    def answer(self, transfer: Transfer, body_bytes: int) -> None:
        transfer.response_bytes = body_bytes + self.header_bytes
        transfer.unsent_bytes = transfer.response_bytes - self._request_bytes
        start_s = transfer.first_byte_s if transfer.first_byte_s > self.now_s else self.now_s
        heappush(self._events, (start_s, transfer.order, self._start, transfer))

    def cut(self, transfer: Transfer) -> None:
        heappush(self._events, (self.now_s + self.rtt_s, next(self._order), self._stop, transfer))

    def received_bytes(self, transfer: Transfer) -> float:
        arrived_bytes = (
            self._bottleneck.arrived_bytes(transfer, self.now_s) if transfer.bursts else 0
        )
        return arrived_bytes and arrived_bytes + self._request_bytes

    @property
    def next_event_s(self) -> float:
        return self._events[0][0] if self._events else math.inf

    def advance(self, to_s: float) -> None:
        events, self.just_ended = self._events, []
        varies = self._capacity.rtts_s is not None
        while events and events[0][0] <= to_s:
            self.now_s, _, handle, subject = heappop(events)
            if varies:
                self.rtt_s = self._capacity.rtt_at(self.now_s)
            handle(subject)
            if self.just_ended:
                to_s = self.now_s
        self.now_s = to_s
        if varies and to_s < math.inf:
            self.rtt_s = self._capacity.rtt_at(to_s)

    def _start(self, transfer: Transfer) -> None:
        if transfer.ended_s == math.inf:
            transfer.first_byte_s = self.now_s
            transfer.usage.begin(transfer, self.now_s)
            if transfer.heard_s > self.now_s:
                heappush(self._events, (transfer.heard_s, transfer.order, self._serve, transfer))
            else:
                self._serve(transfer)

    def _serve(self, transfer: Transfer) -> None:
        if transfer.ended_s == math.inf:
            transfer.connection.add(transfer)
            self._send(transfer.connection)

    def _wake(self, connection: TcpConnection) -> None:
        if connection.wakes_s == self.now_s:
            connection.wakes_s = math.inf
            self._send(connection)

    def _send(self, connection: TcpConnection) -> None:
        """Send what the window and the pacing allow, and come back when they allow more."""
        now_s = self.now_s
        while connection.responses:
            if connection.resumes_s > now_s:
                wakes_s = connection.resumes_s
            elif size_bytes := connection.burst_bytes(now_s):
                transfer = connection.responses[0]
                if transfer.unsent_bytes < size_bytes:
                    size_bytes = transfer.unsent_bytes
                self._bottleneck.take(transfer, size_bytes, now_s, self.rtt_s)
                if not transfer.unsent_bytes:
                    event = connection.delivered_s, next(self._order), self._finish
                    heappush(self._events, (*event, connection.responses.popleft()))
                continue
            else:
                wakes_s = connection.next_ack_s
            if wakes_s != connection.wakes_s:
                connection.wakes_s = wakes_s
                heappush(self._events, (wakes_s, next(self._order), self._wake, connection))
            return

    def _finish(self, transfer: Transfer) -> None:
        if transfer.ended_s == math.inf:
            self._end(transfer, transfer.response_bytes)

    def _stop(self, transfer: Transfer) -> None:
        if transfer.ended_s == math.inf:
            if transfer in transfer.connection.responses:
                transfer.connection.responses.remove(transfer)
            self._end(transfer, max(round(self.received_bytes(transfer)), self.header_bytes))

    def _end(self, transfer: Transfer, received_bytes: int) -> None:
        transfer.connection.requests -= 1
        transfer.usage.end(transfer, self.now_s, received_bytes)
        self.just_ended.append(transfer)
