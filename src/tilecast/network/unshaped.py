"""A real network, left unshaped: the driver reports what arrives, and nothing is held back."""

import math

from tilecast.network.link import Link, Transfer, Usage


class UnshapedLink(Link):
    """It has one client. The round trip is the shortest that was seen, or `least_rtt_s`."""

    def __init__(self, least_rtt_s: float, header_bytes: int) -> None:
        super().__init__(least_rtt_s, header_bytes)
        self._least_rtt_s = least_rtt_s
        self._shortest_s = math.inf
        self._ends_s: dict[Transfer, float] = {}  # in the order of sending

    def carry(self, transfer: Transfer, needs_handshake: bool) -> None:
        self._ends_s[transfer] = math.inf

    def trickle(self, transfer: Transfer, body_bytes: int) -> None:
        if transfer in self._ends_s:
            transfer.first_byte_s = min(transfer.first_byte_s, self.now_s)
            self._shortest_s = min(self._shortest_s, self.now_s - transfer.sent_s)
            self.rtt_s = max(self._least_rtt_s, self._shortest_s)
            received_bytes = body_bytes + self.header_bytes  # less than before, after a retry
            transfer.usage.carried_bytes += max(0, received_bytes - transfer.received_bytes)
            transfer.received_bytes = received_bytes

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

    def update(self, usage: Usage) -> None:
        """The counts are always up to date."""

    @property
    def next_event_s(self) -> float:
        return min(self._ends_s.values(), default=math.inf)

    def advance(self, to_s: float) -> None:
        to_s = min(to_s, self.next_event_s)
        if oldest := next(iter(self._ends_s), None):
            oldest.usage.flowing_s += max(0.0, to_s - max(self.now_s, oldest.sent_s + self.rtt_s))
        self.now_s = to_s
        for transfer in [each for each, ends_s in self._ends_s.items() if ends_s <= to_s]:
            del self._ends_s[transfer]
            transfer.ended_s = to_s
            transfer.received_bytes = max(transfer.received_bytes, self.header_bytes)
            transfer.usage.ended.append(transfer)
