"""What every link has: transfers, each client's counts, and a clock that a driver moves."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tilecast.network.tcp import TcpConnection


class Transfer:
    """One request and its response. The link fills in these values as they become known."""

    usage: "Usage"
    connection: "TcpConnection"
    sent_s = 0.0
    first_byte_s = math.inf
    ended_s = math.inf
    response_bytes = 0  # with headers; known once the server has answered
    received_bytes = 0  # known once it has ended; less than the response if it was abandoned
    is_abandoned = False
    # A shaped link's own notes.
    order = 0
    heard_s = 0.0  # the server does not have the request before this
    unsent_bytes = 0
    bursts: tuple[tuple[float, int], ...] = ()  # the link's bit count at each one's end; its bytes


@dataclass(slots=True, eq=False)
class Usage:
    """What one client has received.

    A response counts as flowing from when its first byte is due until it ends. A real client can't
    tell a slow link from a wait for TCP's window or for a lost packet, so those count too.
    """

    ended_bytes: int = 0  # of the transfers that have ended
    ended: list[Any] = field(default_factory=list)  # transfers that the client has yet to collect
    flows: dict[Transfer, None] = field(default_factory=dict)
    # Its first ten packets are sent back to back, so they come at the link's own rate.
    first_train_bps: float = 0.0
    _flowed_s: float = 0.0
    _since_s: float = 0.0

    def flowing_s(self, now_s: float) -> float:
        """The time in which any of its responses was flowing."""
        return self._flowed_s + (now_s - self._since_s if self.flows else 0.0)

    def add_flowing(self, time_s: float) -> None:
        self._flowed_s += time_s

    def begin(self, transfer: Transfer, now_s: float) -> None:
        if not self.flows:
            self._since_s = now_s
        self.flows[transfer] = None

    def end(self, transfer: Transfer, now_s: float, received_bytes: int) -> None:
        transfer.ended_s, transfer.received_bytes = now_s, received_bytes
        self.ended_bytes += received_bytes
        self.ended.append(transfer)
        if transfer in self.flows:
            del self.flows[transfer]
            if not self.flows:
                self._flowed_s += now_s - self._since_s


class Link(ABC):
    """A driver moves its clock, and tells it what the server has answered."""

    def __init__(self, rtt_s: float, header_bytes: int) -> None:
        self.rtt_s = rtt_s
        self.header_bytes = header_bytes
        self.now_s = 0.0
        self.just_ended: list[Transfer] = []  # in the last `advance`

    @abstractmethod
    def carry(self, transfer: Transfer) -> None:
        """Send the request on its connection, after a handshake if that is new."""

    @abstractmethod
    def answer(self, transfer: Transfer, body_bytes: int) -> None:
        """The server's whole response is ready."""

    def trickle(self, transfer: Transfer, body_bytes: int) -> None:  # noqa: B027
        """Part of the server's response is ready. Only an unshaped link has a use for that."""

    @abstractmethod
    def cut(self, transfer: Transfer) -> None:
        """Stop a response. It flows on for a round trip, and that is charged."""

    @abstractmethod
    def received_bytes(self, transfer: Transfer) -> float: ...

    @property
    @abstractmethod
    def next_event_s(self) -> float: ...

    @abstractmethod
    def advance(self, to_s: float) -> None:
        """Move the clock to a time, or to the first moment before it at which a transfer ends."""
