import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilecast.network.connections import HEADER_BYTES, Connections
from tilecast.network.link import Transfer
from tilecast.network.network import Network
from tilecast.traces.bandwidth import BandwidthTrace
from tilecast.traces.profiles import parse_profile


def connect(capacity, rtt_s, limit):
    link = Network(capacity, rtt_s, limit, cmcd=False).link()
    return link, Connections(link, limit)


def send(connections, size_bytes=None):
    connections.send(transfer := Transfer())
    if size_bytes:
        connections.link.answer(transfer, size_bytes - HEADER_BYTES)
    return transfer


def ended_by(connections, time_s):
    connections.link.advance(time_s)
    return [(each, each.received_bytes) for each in connections.collect()]


def arrivals_s(capacity, rtt_s, limit, sizes_bytes):
    _, connections = connect(capacity, rtt_s, limit)
    waiting, sent = list(sizes_bytes), []
    while waiting or connections.free < limit:
        while waiting and connections.free:
            sent.append(send(connections, waiting.pop(0)))
        ended_by(connections, math.inf)
    return [each.ended_s for each in sent]


def test_a_request_costs_a_round_trip_and_a_new_connection_another():
    assert arrivals_s(parse_profile("8M"), 0.1, 1, [10**6] * 2) == pytest.approx([1.2, 2.3])


def test_connections_share_the_capacity_equally():
    assert arrivals_s(parse_profile("8M"), 0, 6, [10**6, 3 * 10**6]) == pytest.approx([2, 4])


def test_requests_beyond_the_connections_wait_their_turn():
    assert arrivals_s(None, 0.1, 2, [500] * 5) == pytest.approx([0.1, 0.1, 0.2, 0.2, 0.3])


def test_an_outage_is_waited_out_and_the_trace_repeats():
    link = parse_profile("steps:8M,0,every=1")
    assert arrivals_s(link, 0, 1, [10**6, 1_500_000]) == pytest.approx([1, 4.5])


def test_a_response_does_not_flow_before_the_server_has_answered():
    link, connections = connect(parse_profile("8M"), 0.01, 1)
    late = send(connections)
    assert ended_by(connections, 5) == []
    link.answer(late, 10**6 - HEADER_BYTES)
    assert ended_by(connections, 9) == [(late, 10**6)]
    assert (late.first_byte_s, link.now_s) == pytest.approx((5, 6))


def test_abandoning_pays_for_a_round_trip_of_bytes_and_for_a_new_connection():
    link, connections = connect(parse_profile("8M"), 0.1, 1)
    large = send(connections, 10**7)
    link.advance(0.5)
    connections.abandon(large)
    following = send(connections, 10**5)
    assert ended_by(connections, 9) == [(large, 400_000)]  # it flowed from 0.2 s to 0.6 s
    assert ended_by(connections, 9) == [(following, 10**5)]
    assert connections.totals() == pytest.approx((0.8, 500_000, 0.5, 0.8))


def test_clients_of_one_link_each_count_only_their_own_bytes():
    link, first = connect(parse_profile("8M"), 0, 6)
    second = Connections(link, 6)
    for connections in (first, first, second):
        send(connections, 10**6)
    link.advance(1.5)
    assert [each.totals().carried_bytes for each in (first, second)] == pytest.approx([1e6, 5e5])


def test_an_unshaped_link_measures_the_network_and_charges_what_came():
    link, connections = connect(None, 0, 2)
    a, b = send(connections), send(connections)
    link.advance(0.05)
    link.trickle(a, 1000)
    link.advance(0.25)
    link.trickle(a, 5000)
    connections.abandon(a)
    connections.abandon(b)
    assert ended_by(connections, 9) == [(a, 5000 + HEADER_BYTES), (b, HEADER_BYTES)]
    assert (link.rtt_s, connections.free) == (0.05, 2)


@given(
    st.lists(st.sampled_from([0, 1e5, 1e6, 5e6]), max_size=5),
    st.lists(st.integers(400, 40_000), min_size=1, max_size=8),
    st.sampled_from([0, 0.02, 0.1]),
    st.integers(1, 6),
)
def test_the_link_matches_a_simulation_in_small_steps(rates, sizes, rtt_s, connections):
    rates_bps = np.array([*rates, 2e6])
    waiting, flowing, expected, step_s, step = list(enumerate(sizes)), {}, {}, 1e-4, 0
    while len(expected) < len(sizes):
        while waiting and len(flowing) < connections:
            request, size = waiting.pop(0)
            flowing[request] = [step + round(rtt_s / step_s) * (1 + (request < connections)), size]
        ready = [request for request in flowing if flowing[request][0] <= step]
        for request in ready:
            flowing[request][1] -= rates_bps[step // 500 % len(rates_bps)] / 8 * step_s / len(ready)
            if flowing[request][1] <= 1e-6:
                expected[request] = (step + 1) * step_s
                del flowing[request]
        step += 1
    capacity = BandwidthTrace(np.full(len(rates_bps), 0.05), rates_bps, "test")
    # Compared in bits, since a rounding just before an outage becomes a long wait.
    found_bits = map(capacity.bits_by, arrivals_s(capacity, rtt_s, connections, sizes))
    expected_bits = [capacity.bits_by(expected[request]) for request in range(len(sizes))]
    assert list(found_bits) == pytest.approx(expected_bits, rel=0.02, abs=4000)
