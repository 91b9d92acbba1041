"""The sender's side of one TCP connection: an outline of Linux's BBR, in bursts of packets.

Times are those at which a burst reaches the bottleneck, which is taken to be next to the client.
"""

import math
from collections import deque

from tilecast.network.link import Transfer

PAYLOAD_BYTES = 1448  # of a full packet
OVERHEAD_BYTES = 52  # IPv4's and TCP's headers, with timestamps
INITIAL_WINDOW_BYTES = 10 * PAYLOAD_BYTES  # RFC 6928
SPARE_BYTES = 6 * PAYLOAD_BYTES  # that a window has on top of its gain
SMALL_BURST_BYTES = 5 * PAYLOAD_BYTES
STARTUP_GAIN = 2.89  # of the window and the pace; a connection with pauses seldom leaves start-up
STEADY_GAIN = 2.0  # of the window, after start-up
GROWTH = 1.25  # the pace's gain after start-up
FLAT_ROUNDS = 3  # start-up ends when the path has not grown by GROWTH for so many round trips
LEAST_PATH_BYTES = INITIAL_WINDOW_BYTES  # for the pace
LEAST_PATH_S = 1e-4  # with no round trip the window would stay tiny, and make countless bursts
# Now and then BBR all but stops, to measure the round trip with an empty queue.
PROBE_EVERY_S, PROBE_S, PROBE_WINDOW_BYTES = 10.0, 0.2, 4 * PAYLOAD_BYTES
TIMEOUT_S = 0.2  # the least that is added to a round trip before a packet is sent again
DELAYED_ACK_S = 0.04  # which lengthens the round trips that a timeout is set from
HANDSHAKE_TIMEOUT_S = 1.0


def repair_s(rtt_s: float, queued_s: float, is_last: bool, follows: bool) -> float:
    """How late a lost packet arrives. It `follows` if another was sent just before it.

    Later packets show a loss within a round trip. The last one has to wait for a timeout, which
    starts again when the packet before it is acknowledged.
    """
    loaded_s = rtt_s + queued_s
    if not is_last:
        return loaded_s
    return loaded_s + DELAYED_ACK_S + follows * rtt_s + max(TIMEOUT_S, loaded_s)


class TcpConnection:
    """Its window is a multiple of the path: what it has seen delivered in one round trip.

    So the window doubles with each round trip until the link is full, and a loss does not cut it.
    """

    def __init__(self) -> None:
        self.opens_s = math.inf  # when its handshake is over
        self.hears_s = 0.0  # a lost request holds back the later ones until then
        self.responses: deque[Transfer] = deque()  # with bytes to send, in the order of serving
        self.requests = 0  # that have not ended
        self.resumes_s = 0.0  # it sends nothing before this
        self.wakes_s = math.inf  # when the link will next look at it
        self.delivered_s = 0.0  # when the client will have all that was sent so far
        self.free_bytes = self._window_bytes = float(INITIAL_WINDOW_BYTES)
        self._path_bytes = self._grown_bytes = 0.0
        self._flat_rounds = 0
        self._has_overflowed = self._awaits_timeout = False
        self._probe_ends_s = -math.inf
        # Places in the stream of bytes.
        self._sent_bytes = self._acked_bytes = self._round_end_bytes = self._emptied_bytes = 0
        self._acks: deque[tuple[float, int, float, bool]] = deque()

    @property
    def next_ack_s(self) -> float:
        return self._acks[0][0] if self._acks else math.inf

    def add(self, response: Transfer) -> None:
        if not self.responses:
            self._emptied_bytes, self._has_overflowed = self._sent_bytes, False
        self.responses.append(response)
        if self._awaits_timeout:  # its packets will show what was lost
            self.resumes_s, self._awaits_timeout = 0.0, False

    def overflow(self, timeout_s: float, is_last: bool) -> None:
        """The queue has dropped the rest of a burst. It is sent again once that is known."""
        # What it sends again after an earlier overflow also shows a later one.
        self._awaits_timeout = (is_last and not self._has_overflowed) or not self._acks
        self._has_overflowed = True
        self.resumes_s = timeout_s if self._awaits_timeout else self.next_ack_s

    def burst_bytes(self, now_s: float) -> int:
        """How much it may send at once. This is 0 while the window is full."""
        acks = self._acks
        while acks and acks[0][0] <= now_s:
            self._acknowledge(*acks.popleft())
        if now_s > self._probe_ends_s + PROBE_EVERY_S:  # an idle connection needs no probe
            self._probe_ends_s = acks[-1][0] + PROBE_S if acks else now_s
        window_bytes = PROBE_WINDOW_BYTES if now_s < self._probe_ends_s else self._window_bytes
        size_bytes = self.free_bytes = window_bytes - self._sent_bytes + self._acked_bytes
        if size_bytes >= INITIAL_WINDOW_BYTES >= self.responses[0].unsent_bytes:
            return INITIAL_WINDOW_BYTES
        if size_bytes > SMALL_BURST_BYTES:
            # A quarter of the window is fine enough to keep the link full, and makes few events.
            size_bytes = min(size_bytes, max(window_bytes / 4, SMALL_BURST_BYTES))
        return PAYLOAD_BYTES * math.ceil(size_bytes / PAYLOAD_BYTES) if size_bytes > 0 else 0

    def byte_s(self, rtt_s: float) -> float:
        """The pace. Linux does not pace the first ten packets."""
        if self._sent_bytes < INITIAL_WINDOW_BYTES:
            return 0.0
        gain = STARTUP_GAIN if self._flat_rounds < FLAT_ROUNDS else GROWTH
        path_bytes = self._path_bytes
        return rtt_s / gain / (path_bytes if path_bytes > LEAST_PATH_BYTES else LEAST_PATH_BYTES)

    def send(self, size_bytes: int, now_s: float, crossed_s: float, rtt_s: float) -> float:
        """Send a burst that the link could carry by `crossed_s`. Returns when it has arrived."""
        byte_s = self.byte_s(rtt_s)
        self._sent_bytes += size_bytes
        self._awaits_timeout = False
        self.resumes_s = now_s + size_bytes * byte_s
        if (last_packet_s := self.resumes_s - PAYLOAD_BYTES * byte_s) > crossed_s:
            crossed_s = last_packet_s
        path_s = rtt_s if rtt_s > LEAST_PATH_S else LEAST_PATH_S
        share = path_s / (crossed_s + path_s - now_s)
        path_bytes = share * (self._sent_bytes - self._acked_bytes)
        # A low sample may only mean that there was little to send, unless bytes had to wait.
        is_telling = self._acked_bytes > self._emptied_bytes and now_s >= self._probe_ends_s
        self._acks.append((crossed_s + rtt_s, self._sent_bytes, path_bytes, is_telling))
        return crossed_s

    def _acknowledge(self, _: float, acked_bytes: int, path_bytes: float, is_telling: bool) -> None:
        self._acked_bytes = acked_bytes
        if path_bytes > self._path_bytes:
            self._path_bytes = path_bytes
        elif is_telling:
            self._path_bytes = max(path_bytes, 0.9 * self._path_bytes)
        if is_telling and self._flat_rounds < FLAT_ROUNDS and acked_bytes > self._round_end_bytes:
            self._round_end_bytes, self._flat_rounds = self._sent_bytes, self._flat_rounds + 1
            if self._path_bytes > GROWTH * self._grown_bytes:
                self._grown_bytes, self._flat_rounds = self._path_bytes, 0
        if self._flat_rounds >= FLAT_ROUNDS:
            self._window_bytes = STEADY_GAIN * self._path_bytes + SPARE_BYTES
        elif (target_bytes := STARTUP_GAIN * self._path_bytes + SPARE_BYTES) > self._window_bytes:
            self._window_bytes = min(target_bytes, INITIAL_WINDOW_BYTES + acked_bytes)
