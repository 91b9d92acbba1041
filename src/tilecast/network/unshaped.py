"""A real network, left unshaped: the driver reports what arrives, and nothing is held back."""

import math

from tilecast.network.link import Link, Transfer, Usage
from tilecast.network.tcp import INITIAL_WINDOW_BYTES, PAYLOAD_BYTES

# Round trips vary. A first byte that is no later than this says nothing of the link's rate.
JITTER_S = 0.03
CLOCK_STEP_S = 0.001  # arrivals that are closer than this can't be told apart


class UnshapedLink(Link):
    """It has one client. The round trip is the shortest that was seen, or `least_rtt_s`."""

    def __init__(self, least_rtt_s: float, header_bytes: int) -> None:
        super().__init__(least_rtt_s, header_bytes)
        self._least_rtt_s = least_rtt_s
        self._quickest = math.inf, 0  # the shortest wait for a first packet, and its bytes
        self._has_heard = False
        self._first_reads: dict[Transfer, int] = {}  # their bytes, until a train has been timed
        self._untimed_bytes = 0  # of first reads that came before any rate was known
        self._ends_s: dict[Transfer, float] = {}  # in the order of sending
        self._awaited: dict[Transfer, int] = {}  # not flowing yet; the round trips that each needs
        self._ended_s = 0.0  # when the last response that flowed ended

    def carry(self, transfer: Transfer) -> None:
        self._awaited[transfer] = 2 if transfer.connection.opens_s == math.inf else 1
        transfer.connection.opens_s = self.now_s
        self._ends_s[transfer] = math.inf

    def trickle(self, transfer: Transfer, body_bytes: int) -> None:
        if transfer not in self._ends_s:
            return
        usage, received_bytes = transfer.usage, body_bytes + self.header_bytes
        if transfer.first_byte_s == math.inf:
            transfer.first_byte_s = self.now_s
            self._time_round_trip(transfer, received_bytes)
        if not usage.first_train_bps:
            self._time_first_train(transfer, received_bytes)
        if transfer in self._awaited:
            # These bytes began to flow before they were read, but not before they were due.
            began_s = self.now_s - received_bytes * (byte_s := self._byte_s(usage))
            self._untimed_bytes += 0 if byte_s else received_bytes
            self._begin(transfer, min(max(began_s, self._due_s(transfer)), self.now_s))
        usage.ended_bytes += max(0, transfer.received_bytes - received_bytes)  # after a retry
        transfer.received_bytes = received_bytes

    def answer(self, transfer: Transfer, body_bytes: int) -> None:
        self.trickle(transfer, body_bytes)
        self._end_by(transfer, max(self.now_s, transfer.sent_s + self._least_rtt_s))

    def cut(self, transfer: Transfer) -> None:
        self._end_by(transfer, self.now_s + self.rtt_s)

    def received_bytes(self, transfer: Transfer) -> float:
        return transfer.received_bytes

    @property
    def next_event_s(self) -> float:
        return min(self._ends_s.values(), default=math.inf)

    def advance(self, to_s: float) -> None:
        to_s = min(to_s, self.next_event_s)
        if self._has_heard:  # until then, nothing tells when a response is due
            for transfer in sorted(self._awaited, key=self._due_s):
                if self._due_s(transfer) + JITTER_S <= to_s:
                    self._begin(transfer, self._due_s(transfer))
        self.now_s = to_s
        self.just_ended = [each for each, ends_s in self._ends_s.items() if ends_s <= to_s]
        for transfer in self.just_ended:
            del self._ends_s[transfer]
            if not self._awaited.pop(transfer, 0):
                self._ended_s = to_s
            transfer.usage.end(transfer, to_s, max(transfer.received_bytes, self.header_bytes))
            if self._untimed_bytes and not transfer.usage.flows:
                self._time_first_reads(transfer.usage)

    def _due_s(self, transfer: Transfer) -> float:
        return transfer.sent_s + self._awaited[transfer] * self.rtt_s

    def _begin(self, transfer: Transfer, time_s: float) -> None:
        del self._awaited[transfer]
        transfer.usage.begin(transfer, max(time_s, self._ended_s))

    def _end_by(self, transfer: Transfer, time_s: float) -> None:
        if transfer in self._ends_s:
            self._ends_s[transfer] = min(self._ends_s[transfer], time_s)

    def _byte_s(self, usage: Usage) -> float:
        """The time that a byte has taken so far."""
        return usage.ended_bytes and usage.flowing_s(self.now_s) / usage.ended_bytes

    def _time_round_trip(self, transfer: Transfer, received_bytes: int) -> None:
        """The first packet's own time on a slow link is not part of the round trip."""
        taken_s = self.now_s - transfer.sent_s
        if self._has_heard:
            self._quickest = min(self._quickest, (taken_s, min(received_bytes, PAYLOAD_BYTES)))
            taken_s, packet_bytes = self._quickest
            rtt_s = max(taken_s - packet_bytes * self._byte_s(transfer.usage), taken_s / 2)
        else:  # the first of all needed a handshake too
            rtt_s, self._has_heard = taken_s / 2, True
        self.rtt_s = max(self._least_rtt_s, rtt_s)

    def _time_first_reads(self, usage: Usage) -> None:
        """They are taken to have come at the rate of the rest. They can be half of an MPD."""
        timed_bytes, timed_s = usage.ended_bytes - self._untimed_bytes, usage.flowing_s(self.now_s)
        if timed_bytes > 0 and timed_s:
            untimed_s = timed_s * self._untimed_bytes / timed_bytes
            usage.add_flowing(min(untimed_s, self.now_s - timed_s))
            self._untimed_bytes = 0

    def _time_first_train(self, transfer: Transfer, received_bytes: int) -> None:
        first_bytes = self._first_reads.setdefault(transfer, received_bytes)
        if received_bytes >= INITIAL_WINDOW_BYTES - 2 * PAYLOAD_BYTES:
            # What came in the first read took a time that is not known.
            timed_bytes = received_bytes - first_bytes or received_bytes
            taken_s = max(self.now_s - transfer.first_byte_s, CLOCK_STEP_S)
            transfer.usage.first_train_bps = 8 * timed_bytes / taken_s
            self._first_reads.clear()
