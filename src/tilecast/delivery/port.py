"""One of several viewers' connections, over a link that they share."""

from tilecast.delivery.link import Connections, Link, Request


class Port(Connections[Request]):
    """The link shares its capacity among all responses, whoever asked for them."""

    def __init__(self, link: Link[Request], connections: int) -> None:
        super().__init__(connections, link.rtt_s)
        self._link = link
        self._idle = 0
        self._ended_bytes = 0
        self._first_bytes_s: dict[Request, float] = {}
        self._abandoned: set[Request] = set()

    def send(self, request: Request) -> None:
        is_open = self._idle > 0
        self._idle -= is_open
        self.free -= 1
        self._first_bytes_s[request] = self._link.carry(request, is_open)
        self.sent.append(request)

    def abandon(self, request: Request) -> None:
        self._link.abandon(request)
        self._abandoned.add(request)
        self.free += 1

    def received_bytes(self, request: Request) -> float:
        return self._link.received_bytes(request)

    def catch_up(self, ended: list[tuple[Request, int]]) -> None:
        """To the link's time, given those of its transfers that have just ended."""
        now_s = self._link.now_s
        flowing_s = max(self.now_s, min(self._first_bytes_s.values(), default=now_s))
        self.now_s, self.busy_s = now_s, self.busy_s + max(0.0, now_s - flowing_s)
        for request, size_bytes in ended:
            del self._first_bytes_s[request]
            self._ended_bytes += size_bytes
            if request in self._abandoned:
                self._abandoned.remove(request)
            else:
                self.free += 1
                self._idle += 1
        self.carried_bytes = self._ended_bytes + sum(map(self.received_bytes, self._first_bytes_s))
