"""A real network, left unshaped: the driver reports what arrives, and nothing is held back."""

import math

from tilecast.network.link import Link, Transfer
from tilecast.network.tcp import INITIAL_WINDOW_BYTES, PAYLOAD_BYTES

CLOCK_STEP_S = 0.001  # arrivals that are closer than this can't be told apart


class UnshapedLink(Link):
    """It has one client. The round trip is the shortest that was seen, or `least_rtt_s`."""

    def __init__(self, least_rtt_s: float, header_bytes: int) -> None:
        super().__init__(least_rtt_s, header_bytes)
        self._least_rtt_s = least_rtt_s
        self._quickest = math.inf, 0  # the shortest wait for a first packet, and its bytes
        self._is_timed, self._first_bytes = False, 0
        self._ends_s: dict[Transfer, float] = {}  # in the order of sending
        self._awaited: dict[Transfer, int] = {}  # not flowing yet; the round trips that each needs

    def carry(self, transfer: Transfer) -> None:
        self._awaited[transfer] = 2 if transfer.connection.opens_s == math.inf else 1
        transfer.connection.opens_s = self.now_s
        self._ends_s[transfer] = math.inf

    def trickle(self, transfer: Transfer, body_bytes: int) -> None:
        if transfer not in self._ends_s:
            return
        if transfer.first_byte_s == math.inf:
            transfer.first_byte_s = self.now_s
            self._time_round_trip(transfer, body_bytes)
        self._time_first_train(transfer, body_bytes)
        if self._awaited.pop(transfer, 0):
            transfer.usage.begin(transfer, self.now_s)
        # A retry starts again from nothing.
        transfer.usage.ended_bytes += max(
            0, transfer.received_bytes - body_bytes - self.header_bytes
        )
        transfer.received_bytes = body_bytes + self.header_bytes

    def _time_round_trip(self, transfer: Transfer, body_bytes: int) -> None:
        """The first packet's own time on a slow link is not part of the round trip."""
        usage, taken_s = transfer.usage, self.now_s - transfer.sent_s
        if not (usage.ended_bytes or usage.flows):  # the first of all, which needed a handshake
            self.rtt_s, self._is_timed = max(self._least_rtt_s, taken_s / 2), True
            return
        packet_bytes = min(body_bytes + self.header_bytes, PAYLOAD_BYTES)
        taken_s, packet_bytes = self._quickest = min(self._quickest, (taken_s, packet_bytes))
        byte_s = usage.ended_bytes and usage.flowing_s(self.now_s) / usage.ended_bytes
        self.rtt_s = max(self._least_rtt_s, taken_s - packet_bytes * byte_s, taken_s / 2)

    def _time_first_train(self, transfer: Transfer, body_bytes: int) -> None:
        if not (usage := transfer.usage).first_train_bps:
            self._first_bytes = self._first_bytes or body_bytes
            if body_bytes >= INITIAL_WINDOW_BYTES - 2 * PAYLOAD_BYTES:
                # What came in the first read took a time that is not known.
                timed_bytes = body_bytes - self._first_bytes or body_bytes
                taken_s = max(self.now_s - transfer.first_byte_s, CLOCK_STEP_S)
                usage.first_train_bps = 8 * timed_bytes / taken_s

    def answer(self, transfer: Transfer, body_bytes: int) -> None:
        self.trickle(transfer, body_bytes)
        self._end_by(transfer, max(self.now_s, transfer.sent_s + self._least_rtt_s))

    def cut(self, transfer: Transfer) -> None:
        self._end_by(transfer, self.now_s + self.rtt_s)

    def _end_by(self, transfer: Transfer, time_s: float) -> None:
        if transfer in self._ends_s:
            self._ends_s[transfer] = min(self._ends_s[transfer], time_s)

    def received_bytes(self, transfer: Transfer) -> float:
        return transfer.received_bytes

    @property
    def next_event_s(self) -> float:
        return min(self._ends_s.values(), default=math.inf)

    def advance(self, to_s: float) -> None:
        to_s = min(to_s, self.next_event_s)
        if self._is_timed:  # until then, nothing tells when a response is due
            dues_s = {each: each.sent_s + n * self.rtt_s for each, n in self._awaited.items()}
            for transfer in sorted(dues_s, key=dues_s.__getitem__):
                if dues_s[transfer] <= to_s:
                    del self._awaited[transfer]
                    transfer.usage.begin(transfer, max(self.now_s, dues_s[transfer]))
        self.now_s = to_s
        for transfer in [each for each, ends_s in self._ends_s.items() if ends_s <= to_s]:
            del self._ends_s[transfer]
            self._awaited.pop(transfer, 0)
            transfer.usage.end(transfer, to_s, max(transfer.received_bytes, self.header_bytes))
