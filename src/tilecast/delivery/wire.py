"""A real network, left unshaped: the driver reports what arrives, and nothing is held back."""

import math
from dataclasses import dataclass

from tilecast.delivery.link import HEADER_BYTES, Carrier, Request


@dataclass(slots=True)
class _Transfer:
    sent_s: float
    received_bytes: int = 0
    ends_s: float = math.inf
    is_abandoned: bool = False


class Wire(Carrier[Request]):
    """No response arrives sooner than `least_rtt_s`. The round trip is the shortest seen."""

    def __init__(
        self, least_rtt_s: float, connections: int, header_bytes: int = HEADER_BYTES
    ) -> None:
        super().__init__(connections, least_rtt_s, header_bytes)
        self._least_rtt_s = least_rtt_s
        self._shortest_s = math.inf
        self._transfers: dict[Request, _Transfer] = {}

    def send(self, request: Request) -> None:
        self.free -= 1
        self._transfers[request] = _Transfer(self.now_s)
        self.sent.append(request)

    def trickle(self, request: Request, body_bytes: int) -> None:
        if transfer := self._transfers.get(request):
            self._shortest_s = min(self._shortest_s, self.now_s - transfer.sent_s)
            self.rtt_s = max(self._least_rtt_s, self._shortest_s)
            received_bytes = body_bytes + self.header_bytes  # less than before, after a retry
            self.carried_bytes += max(0, received_bytes - transfer.received_bytes)
            transfer.received_bytes = received_bytes

    def answer(self, request: Request, body_bytes: int) -> None:
        self.trickle(request, body_bytes)
        if transfer := self._transfers.get(request):
            due_s = max(self.now_s, transfer.sent_s + self._least_rtt_s)
            transfer.ends_s = min(transfer.ends_s, due_s)

    def abandon(self, request: Request) -> None:
        transfer = self._transfers[request]
        transfer.is_abandoned = True
        transfer.ends_s = min(transfer.ends_s, self.now_s + self.rtt_s)
        self.free += 1

    def received_bytes(self, request: Request) -> float:
        return self._transfers[request].received_bytes

    @property
    def next_event_s(self) -> float:
        return min((each.ends_s for each in self._transfers.values()), default=math.inf)

    def advance(self, to_s: float) -> list[tuple[Request, int]]:
        to_s = min(to_s, self.next_event_s)
        oldest_s = min((each.sent_s for each in self._transfers.values()), default=math.inf)
        self.busy_s += max(0.0, to_s - max(self.now_s, oldest_s + self.rtt_s))
        self.now_s = to_s
        ended = {key: each for key, each in self._transfers.items() if each.ends_s <= to_s}
        for request, transfer in ended.items():
            del self._transfers[request]
            self.free += not transfer.is_abandoned
        return [(key, max(each.received_bytes, self.header_bytes)) for key, each in ended.items()]
