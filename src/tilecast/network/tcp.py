"""The sender's side of one TCP connection: an outline of Linux's BBR, in bursts of packets.

Times are those at which a burst reaches the bottleneck, which is taken to be next to the client.
"""

import math
from collections import deque

from tilecast.network.link import Transfer

PAYLOAD_BYTES = 1448  # of a full packet
OVERHEAD_BYTES = 52  # IPv4's and TCP's headers, with timestamps
INITIAL_WINDOW_BYTES = 10 * PAYLOAD_BYTES  # RFC 6928
WINDOW_GAIN = 2.0
PACING_GAIN = 2.89  # BBR's at start-up, which a connection with pauses seldom leaves
TIMEOUT_S = 0.2  # what Linux adds to a round trip before it sends an unanswered packet again
HANDSHAKE_TIMEOUT_S = 1.0


class TcpConnection:
    """Its window is twice what it has seen the path deliver in a round trip.

    So the window doubles with each round trip until the link is full, and a loss does not cut it.
    """

    def __init__(self) -> None:
        self.opens_s = math.inf  # when its handshake is over
        self.responses: deque[Transfer] = deque()  # with bytes to send, in the order of serving
        self.requests = 0  # that have not ended
        self.resumes_s = 0.0  # it sends nothing before this
        self.wakes_s = math.inf  # when the link will next look at it
        self.delivered_s = 0.0  # when the client will have all that was sent so far
        self._path_bytes = INITIAL_WINDOW_BYTES / WINDOW_GAIN  # the bandwidth-delay product
        self._sent_bytes = self._acked_bytes = 0
        self._acks: deque[tuple[float, int, float]] = deque()  # when, up to which byte, a sample

    @property
    def next_ack_s(self) -> float:
        return self._acks[0][0] if self._acks else math.inf

    def burst_bytes(self, now_s: float) -> int:
        """How much it may send at once. This is 0 while the window is full."""
        acks = self._acks
        while acks and acks[0][0] <= now_s:
            was_full = self._sent_bytes - self._acked_bytes >= WINDOW_GAIN * self._path_bytes
            _, self._acked_bytes, path_bytes = acks.popleft()
            if path_bytes > self._path_bytes:
                self._path_bytes = path_bytes
            elif was_full:  # otherwise the sample is low only because there was little to send
                least_bytes = INITIAL_WINDOW_BYTES / WINDOW_GAIN
                self._path_bytes = max(path_bytes, 0.9 * self._path_bytes, least_bytes)
        window_bytes = WINDOW_GAIN * self._path_bytes
        if self._sent_bytes - self._acked_bytes >= window_bytes:
            return 0
        # A quarter of the window is fine enough to keep the link full, and makes few events.
        packets = int(window_bytes / (4 * PAYLOAD_BYTES))
        return PAYLOAD_BYTES * (packets if packets > 5 else 5)

    def send(self, size_bytes: int, now_s: float, crossed_s: float, rtt_s: float) -> float:
        """Send a burst that the link could carry by `crossed_s`. Returns when it has arrived."""
        self._sent_bytes += size_bytes
        if self._sent_bytes > INITIAL_WINDOW_BYTES:  # Linux does not pace the first ten packets
            path_bytes = self._path_bytes
            if path_bytes < INITIAL_WINDOW_BYTES:
                path_bytes = INITIAL_WINDOW_BYTES
            byte_s = rtt_s / (PACING_GAIN * path_bytes)
            self.resumes_s = now_s + size_bytes * byte_s
            if (last_packet_s := self.resumes_s - PAYLOAD_BYTES * byte_s) > crossed_s:
                crossed_s = last_packet_s
        share = rtt_s and rtt_s / (crossed_s + rtt_s - now_s)
        path_bytes = share * (self._sent_bytes - self._acked_bytes)
        self._acks.append((crossed_s + rtt_s, self._sent_bytes, path_bytes))
        return crossed_s
