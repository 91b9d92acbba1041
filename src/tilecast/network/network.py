"""A session's network, as its settings describe it."""

from dataclasses import dataclass
from typing import Literal

from tilecast.network.connections import CMCD_BYTES, HEADER_BYTES
from tilecast.network.link import Link, ShapedLink
from tilecast.network.unshaped import UnshapedLink
from tilecast.traces.bandwidth import BandwidthTrace


@dataclass(frozen=True, slots=True)
class Network:
    capacity: BandwidthTrace | None  # None for a real network that is left unshaped
    rtt_s: float
    connections: int
    cmcd: bool
    protocol: Literal["http1", "h2"] = "http1"

    @property
    def header_bytes(self) -> int:
        return HEADER_BYTES + CMCD_BYTES * self.cmcd

    def link(self) -> Link:
        if self.capacity is None:
            return UnshapedLink(self.rtt_s, self.header_bytes)
        return ShapedLink(self.capacity, self.rtt_s, self.header_bytes)
