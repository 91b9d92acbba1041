"""A session's network, as its settings describe it."""

from dataclasses import dataclass
from typing import Literal

from tilecast.network import connections as http
from tilecast.network.bottleneck import Bottleneck
from tilecast.network.link import Link
from tilecast.network.loss import RandomLoss
from tilecast.network.shaped import ShapedLink
from tilecast.network.unshaped import UnshapedLink
from tilecast.traces.bandwidth import BandwidthTrace

DEFAULT_QUEUE_MS = 1000.0


@dataclass(frozen=True, slots=True)
class Network:
    capacity: BandwidthTrace | None  # None for a real network that is left unshaped
    rtt_s: float  # where the capacity's trace states round trips, their mean
    connections: int  # how many requests may be open at once: under HTTP/2, streams
    cmcd: bool
    protocol: Literal["http1", "h2"] = "http1"
    queue_s: float = DEFAULT_QUEUE_MS / 1000
    loss: float = 0.0
    seed: int = 0

    @property
    def header_bytes(self) -> int:
        return (http.H2_HEADER_BYTES if self.is_multiplexed else http.HEADER_BYTES) + self._cmcd

    @property
    def is_multiplexed(self) -> bool:
        return self.protocol == "h2"

    @property
    def _cmcd(self) -> int:
        return (http.H2_CMCD_BYTES if self.is_multiplexed else http.CMCD_BYTES) * self.cmcd

    def link(self) -> Link:
        if self.capacity is None:
            return UnshapedLink(self.rtt_s, self.header_bytes)
        request_bytes = http.H2_REQUEST_BYTES if self.is_multiplexed else http.REQUEST_BYTES
        loss = RandomLoss(self.loss, self.seed) if self.loss else None
        bottleneck = Bottleneck(self.capacity, self.queue_s, loss)
        return ShapedLink(bottleneck, self.rtt_s, self.header_bytes, request_bytes + self._cmcd)
