"""The bottleneck: a drop-tail queue that empties at the rate of a trace, and may lose packets."""

from tilecast.network.link import Transfer
from tilecast.network.loss import RandomLoss
from tilecast.network.tcp import OVERHEAD_BYTES, PAYLOAD_BYTES, TcpConnection, repair_s
from tilecast.traces.bandwidth import BandwidthTrace

PACKET_BITS = 8 * (PAYLOAD_BYTES + OVERHEAD_BYTES)


class Bottleneck:
    """The queue is first in, first out, so a burst's arrival is known as soon as it is sent.

    Places in the queue are values of the trace's running count of bits.
    """

    def __init__(self, capacity: BandwidthTrace, queue_s: float, loss: RandomLoss | None) -> None:
        self.capacity, self.loss = capacity, loss
        self._queue_bits = queue_s * capacity.mean_bps
        self._packet_s = PACKET_BITS / capacity.mean_bps
        # TCP sets its timeouts from the usual wait in the queue, and not from that in an outage.
        self._longest_wait_s = queue_s + self._packet_s
        self._now_bits = self._tail_bits = capacity.bits_by(0)
        self._now_s = 0.0

    def take(self, transfer: Transfer, size_bytes: int, now_s: float, rtt_s: float) -> None:
        """Queue a burst of a response. What does not fit is left among its `unsent_bytes`."""
        connection, now_bits = transfer.connection, self._bits_by(now_s)
        packets = -(-size_bytes // PAYLOAD_BYTES)
        if self._tail_bits < now_bits:
            self._tail_bits = now_bits
        overflows = False
        if self._tail_bits - now_bits + (packets - 1) * PACKET_BITS > self._queue_bits:
            room = self._room(connection, size_bytes, rtt_s)
            if overflows := room < packets:
                packets, size_bytes = room, room * PAYLOAD_BYTES
        end_bits = self._tail_bits = self._tail_bits + 8 * (size_bytes + packets * OVERHEAD_BYTES)
        if (crossed_s := self.capacity.time_of(end_bits)) < now_s:  # by rounding
            crossed_s = now_s
        if packets:
            transfer.unsent_bytes -= size_bytes
            arrives_s = connection.send(size_bytes, now_s, crossed_s, rtt_s)
            if self.loss and (lost := self.loss.last_lost(packets)):
                repaired_s = self._repaired_s(transfer, lost, packets, arrives_s, rtt_s)
                arrives_s = max(arrives_s, repaired_s)
            if arrives_s > connection.delivered_s:  # TCP hands over its bytes in order
                connection.delivered_s = arrives_s
            if connection.delivered_s > crossed_s:
                end_bits = self.capacity.bits_by(connection.delivered_s)
            bursts = transfer.bursts
            while bursts and bursts[0][0] <= now_bits:
                transfer.received_bytes += bursts[0][1]
                bursts = bursts[1:]
            transfer.bursts = (*bursts, (end_bits, size_bytes))
            if not transfer.usage.first_train_bps:
                transfer.usage.first_train_bps = 8 * size_bytes / max(crossed_s - now_s, 1e-9)
        if overflows:
            self._overflow(connection, size_bytes + transfer.unsent_bytes, crossed_s, rtt_s)

    def arrived_bytes(self, transfer: Transfer, now_s: float) -> int:
        """Of a response that has begun. It counts whole packets, as a real client does."""
        now_bits, arrived_bytes = self._bits_by(now_s), transfer.received_bytes
        for end_bits, size_bytes in transfer.bursts:
            if end_bits > now_bits:
                whole, rest = divmod(size_bytes, PAYLOAD_BYTES)
                start_bits = end_bits - whole * PACKET_BITS - 8 * (rest and rest + OVERHEAD_BYTES)
                if now_bits > start_bits:
                    arrived_bytes += PAYLOAD_BYTES * int((now_bits - start_bits) / PACKET_BITS)
                break
            arrived_bytes += size_bytes
        return arrived_bytes

    def _bits_by(self, now_s: float) -> float:
        if self._now_s != now_s:
            self._now_s, self._now_bits = now_s, self.capacity.bits_by(now_s)
        return self._now_bits

    def _room(self, connection: TcpConnection, size_bytes: int, rtt_s: float) -> int:
        """How many packets fit, given that the queue empties while so many paced bytes come in."""
        paced_s = max(0, size_bytes - PAYLOAD_BYTES) * connection.byte_s(rtt_s)
        free_bits = (
            self.capacity.bits_by(self._now_s + paced_s) + self._queue_bits - self._tail_bits
        )
        return max(0, 1 + int(free_bits // PACKET_BITS))

    def _overflow(
        self, connection: TcpConnection, rest_bytes: int, crossed_s: float, rtt_s: float
    ) -> None:
        """The loss goes unseen if all the rest is sent now, and none of it gets through."""
        is_last = connection.requests == 1 and rest_bytes <= connection.free_bytes + PAYLOAD_BYTES
        is_last = is_last and not self._room(connection, rest_bytes, rtt_s)
        queued_s = min(crossed_s - self._now_s, self._longest_wait_s)
        connection.overflow(crossed_s + repair_s(rtt_s, queued_s, True, follows=True), is_last)

    def _repaired_s(
        self, transfer: Transfer, lost: int, packets: int, arrives_s: float, rtt_s: float
    ) -> float:
        """When packet number `lost` of a burst arrives, having been sent again."""
        later, packet_s, is_sent = packets - lost, self._packet_s, not transfer.unsent_bytes
        # It is missed when the third packet after it arrives, or after a wait for stragglers.
        missed_s = max(self._now_s, arrives_s - max(0, later - 3) * packet_s)
        if is_sent and 0 < later < 3:
            missed_s += rtt_s / 4
        queued_s = max(packet_s, arrives_s - self._now_s - (packets - 1) * packet_s)
        is_last = is_sent and not later and transfer.connection.requests == 1
        return missed_s + repair_s(rtt_s, min(queued_s, self._longest_wait_s), is_last, lost > 1)
