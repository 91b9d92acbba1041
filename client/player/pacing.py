"""Pacing: requests are spread out, so that the link stays busy and its queue stays short."""

from tilecast.client.player.requests import Requests

# How long a response may wait in the link's queue. Some wait keeps the link busy when round trips
# vary. But a request that is held back may yet be replaced by a better one, unless its plan stands.
OPEN_PLAN_WAIT_S, STANDING_PLAN_WAIT_S = 0.04, 0.08
LEAST_WAIT_S = 0.01
# A response that overflows the queue may lose its last packets, and TCP is slow to notice that.
SHORT_QUEUE_S = 0.2
STEP = 0.75  # a pause lasts until this share of the allowed wait is left, so that few end too early


class Pacer:
    """Estimates the link's queue by the clock, since arrivals show it only a round trip later."""

    def __init__(self, requests: Requests) -> None:
        self._requests, self._link = requests, requests.connections.link
        self._counted_bytes = 0
        self._drained_s = 0.0  # when all that was requested will have entered the link

    def pause_s(self, size_bytes: int, rate_bps: float, plan_stands: bool) -> float:
        """How long to hold back a request for so many bytes, while others are open."""
        requests, now_s, byte_s = self._requests, self._link.now_s, 8 / rate_bps
        if new_bytes := requests.sent_bytes - self._counted_bytes:
            self._counted_bytes = requests.sent_bytes
            if requests.last_sent_s > self._drained_s:
                self._drained_s = requests.last_sent_s
            self._drained_s += new_bytes * byte_s
        queued_s = self._drained_s - now_s
        if (open_s := requests.open_bytes * byte_s) < queued_s:  # the link is faster than it seemed
            queued_s, self._drained_s = open_s, now_s + open_s
        allowed_s = STANDING_PLAN_WAIT_S if plan_stands else OPEN_PLAN_WAIT_S
        if (room_s := SHORT_QUEUE_S - size_bytes * byte_s) < allowed_s:
            allowed_s = max(room_s, LEAST_WAIT_S)
        if not plan_stands:  # it must also notice at once that the link has become slower
            backlog_s = byte_s * sum(map(requests.left_bytes, requests.open))
            queued_s = max(backlog_s - self._link.rtt_s, min(queued_s, backlog_s))
        return queued_s - STEP * allowed_s if queued_s > allowed_s else 0.0
