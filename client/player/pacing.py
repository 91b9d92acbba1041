"""Pacing: requests are spread out, so that the link stays busy and its queue stays short."""

from tilecast.client.player.requests import Requests

# How long a response may wait in the link's queue. Some wait keeps the link busy when round trips
# vary. But a request that is held back may yet be replaced by a better one, unless its plan stands.
OPEN_PLAN_WAIT_S, STANDING_PLAN_WAIT_S = 0.04, 0.08
LEAST_WAIT_S = 0.01
# A response that overflows the queue may lose its last packets, and TCP is slow to notice that.
SHORT_QUEUE_S = 0.2
STEP_S = 0.005  # a pause is this much longer than it must be, so that few end too early


def pause_s(requests: Requests, size_bytes: int, rate_bps: float, plan_stands: bool) -> float:
    """How long to hold back a request for so many bytes. It is 0 or less if it can go now."""
    link, byte_s = requests.connections.link, 8 / rate_bps
    left_bytes = drained_s = 0.0
    for request in requests.open:
        left_bytes += requests.left_bytes(request)
        if request.sent_s > drained_s:
            drained_s = request.sent_s
        drained_s += byte_s * (request.size_bytes or 0)
    # What arrives tells of the queue only a round trip later. Until then, the clock does.
    backlog_s = byte_s * left_bytes
    queued_s = max(backlog_s - link.rtt_s, min(drained_s - link.now_s, backlog_s))
    allowed_s = STANDING_PLAN_WAIT_S if plan_stands else OPEN_PLAN_WAIT_S
    excess_s = queued_s - min(allowed_s, max(SHORT_QUEUE_S - byte_s * size_bytes, LEAST_WAIT_S))
    return excess_s + STEP_S * (excess_s > 0)
