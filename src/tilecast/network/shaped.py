"""The modelled link: TCP connections send bursts of packets through one drop-tail queue."""

import math
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Any

from tilecast.network.link import Link, Transfer
from tilecast.network.loss import RandomLoss
from tilecast.network.tcp import (
    HANDSHAKE_TIMEOUT_S,
    OVERHEAD_BYTES,
    PAYLOAD_BYTES,
    TcpConnection,
    repair_s,
)
from tilecast.traces.bandwidth import BandwidthTrace

PACKET_BITS = 8 * (PAYLOAD_BYTES + OVERHEAD_BYTES)


class ShapedLink(Link):
    """A link with the capacity of a trace. A request costs a round trip, a handshake another.

    The queue is first in, first out, so a burst's arrival is known as soon as it is sent. Places
    in the queue are values of the trace's running count of bits.
    """

    def __init__(
        self,
        capacity: BandwidthTrace,
        rtt_s: float,
        header_bytes: int,
        request_bytes: int,
        queue_s: float,
        loss: RandomLoss | None,
    ) -> None:
        """`request_bytes` of the headers go the other way, and take none of the capacity."""
        super().__init__(capacity.rtt_at(0) if capacity.rtts_s is not None else rtt_s, header_bytes)
        self._capacity, self._request_bytes, self._loss = capacity, request_bytes, loss
        self._queue_bits = queue_s * capacity.mean_bps
        self._now_bits = self._tail_bits = capacity.bits_by(0)
        self._counted_s = 0.0  # the time of `_now_bits`
        self._events: list[tuple[float, int, Callable[[Any], None], Any]] = []
        self._order = count()

    def carry(self, transfer: Transfer) -> None:
        connection, loss = transfer.connection, self._loss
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
        """It counts whole packets, as a real client does."""
        if not transfer.bursts:
            return 0
        now_bits, received_bytes = self._bits_now(), transfer.received_bytes
        for end_bits, size_bytes in transfer.bursts:
            if end_bits > now_bits:
                whole, rest = divmod(size_bytes, PAYLOAD_BYTES)
                start_bits = end_bits - whole * PACKET_BITS - 8 * (rest and rest + OVERHEAD_BYTES)
                if now_bits > start_bits:
                    received_bytes += PAYLOAD_BYTES * int((now_bits - start_bits) / PACKET_BITS)
                break
            received_bytes += size_bytes
        return received_bytes and received_bytes + self._request_bytes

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

    def _bits_now(self) -> float:
        if self._counted_s != self.now_s:
            self._counted_s, self._now_bits = self.now_s, self._capacity.bits_by(self.now_s)
        return self._now_bits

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
                self._enqueue(connection, connection.responses[0], size_bytes)
                continue
            else:
                wakes_s = connection.next_ack_s
            if wakes_s != connection.wakes_s:
                connection.wakes_s = wakes_s
                heappush(self._events, (wakes_s, next(self._order), self._wake, connection))
            return

    def _enqueue(self, connection: TcpConnection, transfer: Transfer, size_bytes: int) -> None:
        now_s, now_bits, capacity = self.now_s, self._bits_now(), self._capacity
        if transfer.unsent_bytes < size_bytes:
            size_bytes = transfer.unsent_bytes
        packets = -(-size_bytes // PAYLOAD_BYTES)
        start_bits = self._tail_bits if self._tail_bits > now_bits else now_bits
        if overflows := (room := self._room(now_bits, start_bits)) < packets:
            # The queue also empties while a paced burst comes in.
            room = self._room(self._bits_after(connection, size_bytes), start_bits)
            if overflows := room < packets:
                packets, size_bytes = room, room * PAYLOAD_BYTES
        end_bits = self._tail_bits = start_bits + 8 * (size_bytes + packets * OVERHEAD_BYTES)
        if (crossed_s := capacity.time_of(end_bits)) < now_s:  # by rounding
            crossed_s = now_s
        transfer.unsent_bytes -= size_bytes
        if packets:
            arrives_s = connection.send(size_bytes, now_s, crossed_s, self.rtt_s)
            if self._loss and (lost := self._loss.last_lost(packets)):
                arrives_s = max(arrives_s, self._repaired_s(transfer, lost, packets, arrives_s))
            if arrives_s < connection.delivered_s:  # TCP hands over its bytes in order
                arrives_s = connection.delivered_s
            connection.delivered_s = arrives_s
            if arrives_s > crossed_s:
                end_bits = capacity.bits_by(arrives_s)
            self._note(transfer, end_bits, size_bytes, crossed_s)
        if overflows:
            self._overflow(connection, transfer.unsent_bytes, size_bytes, crossed_s)
        elif not transfer.unsent_bytes:
            connection.responses.popleft()
            heappush(self._events, (arrives_s, next(self._order), self._finish, transfer))

    def _room(self, by_bits: float, tail_bits: float) -> int:
        """In packets. One is let in as long as the queue is not over its limit."""
        packets = 1 + (by_bits + self._queue_bits - tail_bits) // PACKET_BITS
        return int(packets) if packets > 0 else 0

    def _bits_after(self, connection: TcpConnection, size_bytes: int) -> float:
        """The link's count when the last packet of so many paced bytes reaches the queue."""
        paced_s = max(0, size_bytes - PAYLOAD_BYTES) * connection.byte_s(self.rtt_s)
        return self._capacity.bits_by(self.now_s + paced_s)

    def _overflow(
        self, connection: TcpConnection, unsent_bytes: int, sent_bytes: int, crossed_s: float
    ) -> None:
        """The loss goes unseen if all the rest is sent now, and none of it gets through."""
        rest_bytes = sent_bytes + unsent_bytes
        is_last = connection.requests == 1 and rest_bytes <= connection.free_bytes + PAYLOAD_BYTES
        is_last = is_last and not self._room(
            self._bits_after(connection, rest_bytes), self._tail_bits
        )
        late_s = repair_s(self.rtt_s, crossed_s - self.now_s, is_last=True, follows=True)
        connection.overflow(crossed_s + late_s, is_last)

    def _repaired_s(self, transfer: Transfer, lost: int, packets: int, arrives_s: float) -> float:
        """When packet number `lost` of a burst arrives, having been sent again."""
        is_last = lost == packets and not transfer.unsent_bytes
        is_last = is_last and transfer.connection.requests == 1
        # It is missed when the third packet after it arrives.
        packet_s = PACKET_BITS / self._capacity.mean_bps
        missed_s = max(self.now_s, arrives_s - max(0, packets - lost - 3) * packet_s)
        queued_s = max(0.0, arrives_s - self.now_s - packets * packet_s)
        return missed_s + repair_s(self.rtt_s, queued_s, is_last, follows=lost > 1)

    def _note(self, transfer: Transfer, end_bits: float, size_bytes: int, crossed_s: float) -> None:
        if not transfer.usage.first_train_bps:
            transfer.usage.first_train_bps = 8 * size_bytes / max(crossed_s - self.now_s, 1e-9)
        bursts = transfer.bursts
        while bursts and bursts[0][0] <= self._now_bits:
            transfer.received_bytes += bursts[0][1]
            bursts = bursts[1:]
        transfer.bursts = (*bursts, (end_bits, size_bytes))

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
