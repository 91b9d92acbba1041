"""HTTP/1.1 and HTTP/2 over the link. On `FAST`, a full packet takes one millisecond."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from links import FAST, PACKET, arrivals_s, connect, ended_by, send
from tilecast.network.connections import HEADER_BYTES, REQUEST_BYTES, Connections
from tilecast.traces.bandwidth import BandwidthTrace
from tilecast.traces.profiles import parse_profile


def test_a_request_costs_a_round_trip_and_a_new_connection_another():
    assert arrivals_s(FAST, 0.1, 1, [4 * PACKET] * 2) == pytest.approx([0.204, 0.308])


def test_responses_cross_in_the_order_in_which_they_reach_the_queue():
    assert arrivals_s(FAST, 0, 6, [3 * PACKET, PACKET]) == pytest.approx([0.003, 0.004])


def test_long_responses_share_the_capacity():
    found_s = arrivals_s(FAST, 0, 6, [1000 * PACKET, 3000 * PACKET])
    assert found_s == pytest.approx([2, 4], abs=0.011)  # to within one window


def test_requests_beyond_the_connections_wait_their_turn():
    assert arrivals_s(None, 0.1, 2, [500] * 5) == pytest.approx([0.1, 0.1, 0.2, 0.2, 0.3])


def test_an_outage_is_waited_out_and_the_trace_repeats():
    link = parse_profile("steps:12M,0,every=1")
    assert arrivals_s(link, 0, 1, [900 * PACKET, 1600 * PACKET]) == pytest.approx([0.9, 4.5])


def test_a_response_does_not_flow_before_the_server_has_answered():
    link, connections = connect(FAST, 0.01, 1)
    late = send(connections)
    assert ended_by(connections, 5) == []
    link.answer(late, PACKET + REQUEST_BYTES - HEADER_BYTES)
    assert ended_by(connections, 9) == [(late, PACKET + REQUEST_BYTES)]
    assert (late.first_byte_s, link.now_s) == pytest.approx((5, 5.001))


def test_abandoning_pays_for_a_round_trip_of_bytes_and_for_a_new_connection():
    link, connections = connect(FAST, 0.002, 1)
    large = send(connections, 10**7)
    link.advance(0.0505)
    connections.abandon(large)
    following = send(connections, PACKET)
    # It flowed from 4 ms to 52.5 ms, and only whole packets count.
    assert ended_by(connections, 9) == [(large, 48 * PACKET + REQUEST_BYTES)]
    ended_by(connections, 9)
    assert following.first_byte_s == pytest.approx(0.0505 + 2 * 0.002)


def test_clients_of_one_link_each_count_only_their_own_bytes():
    link, first = connect(FAST, 0, 6)
    second = Connections(link, 6)
    for connections in (first, first, second):
        send(connections, 10**7)
    link.advance(3)
    packets = [each.totals().carried_bytes / PACKET for each in (first, second)]
    assert packets == pytest.approx([2000, 1000], abs=10)


def test_a_client_counts_its_round_trips_as_open_but_not_as_flowing():
    _, connections = connect(FAST, 0.1, 1)
    for _ in range(2):
        send(connections, 5 * PACKET)
        ended_by(connections, 9)
    totals = connections.totals()
    assert (totals.flowing_s, totals.open_s) == pytest.approx((0.01, 0.31))


def test_http2_makes_one_handshake_and_serves_in_the_order_of_sending():
    sizes = [4 * PACKET, PACKET, 2 * PACKET]
    assert arrivals_s(FAST, 0.1, 128, sizes, "h2") == pytest.approx([0.204, 0.205, 0.207])
    # With HTTP/1.1 these would end together, after 2 s.
    assert arrivals_s(FAST, 0, 128, [1000 * PACKET] * 2, "h2") == pytest.approx([1, 2])


def test_http2_cancels_with_no_new_handshake():
    link, connections = connect(FAST, 0.1, 128, "h2")
    large = send(connections, 10**7)
    link.advance(0.25)
    connections.abandon(large)
    following = send(connections, PACKET)
    while following.ended_s == math.inf:
        ended_by(connections, 9)
    assert following.first_byte_s == pytest.approx(0.35)
    assert large.received_bytes < 30 * PACKET + 200  # two rounds of slow start


def test_the_round_trip_follows_the_log():
    log = BandwidthTrace(np.ones(3), np.full(3, 12e6), "test")
    link, connections = connect(log.with_rtts(np.array([20, 300, np.nan])), 0.04, 1)
    taken_s = []
    for time_s in (0, 0.5, 1.2, 2.2, 3.2):
        link.advance(time_s)
        request = send(connections, PACKET)
        ended_by(connections, 9)
        taken_s.append(request.ended_s - time_s)
    assert taken_s == pytest.approx([0.041, 0.021, 0.301, 0.301, 0.021])


def test_an_unshaped_link_measures_the_network_and_charges_what_came():
    link, connections = connect(None, 0, 2)
    a, b = send(connections), send(connections)
    link.advance(0.1)  # a handshake and a request
    link.trickle(a, 1000)
    link.advance(0.25)
    link.trickle(a, 5000)
    connections.abandon(a)
    connections.abandon(b)
    assert ended_by(connections, 9) == [(a, 5000 + HEADER_BYTES), (b, HEADER_BYTES)]
    assert (link.rtt_s, connections.free) == (0.05, 2)


@given(
    st.lists(st.sampled_from([0, 1e5, 1e6, 5e6]), max_size=5),
    st.lists(st.integers(400, 5 * PACKET), min_size=1, max_size=6),
    st.sampled_from([0, 0.02, 0.1]),
    st.integers(3, 6),
)
def test_the_link_matches_a_simulation_in_small_steps(rates, sizes, rtt_s, connections):
    """No connection sends more than its first window here."""
    rates_bps = np.array([*rates, 2e6])
    waiting, flowing, expected, step_s, step = list(enumerate(sizes)), {}, {}, 1e-4, 0
    while len(expected) < len(sizes):
        while waiting and len(flowing) < connections:
            request, size = waiting.pop(0)
            due = step + round(rtt_s / step_s) * (1 + (request < connections))
            flowing[request] = [due, size + 52 * math.ceil(size / PACKET)]
        request = min(flowing, key=lambda each: flowing[each][0])
        if flowing[request][0] <= step:
            flowing[request][1] -= rates_bps[step // 500 % len(rates_bps)] / 8 * step_s
            if flowing[request][1] <= 1e-6:
                expected[request] = (step + 1) * step_s
                del flowing[request]
        step += 1
    capacity = BandwidthTrace(np.full(len(rates_bps), 0.05), rates_bps, "test")
    # Compared in bits, since a rounding just before an outage becomes a long wait.
    found_bits = map(capacity.bits_by, arrivals_s(capacity, rtt_s, connections, sizes))
    expected_bits = [capacity.bits_by(expected[request]) for request in range(len(sizes))]
    assert list(found_bits) == pytest.approx(expected_bits, rel=0.02, abs=4000)


@pytest.mark.parametrize(("late_s", "flowing_s"), [(0.02, 0.01), (0.2, 0.21)])
def test_an_unshaped_link_does_not_take_jitter_for_a_low_rate(late_s, flowing_s):
    """Each response has two halves of 5 ms. The third is late, by jitter or by an outage."""
    link, connections = connect(None, 0, 1)
    for wait_s in (0.2, 0.1, 0.1 + late_s):
        before_s, request = connections.totals().flowing_s, send(connections)
        for after_s, size_bytes in ((wait_s + 0.005, PACKET), (0.005, 2 * PACKET)):
            link.advance(link.now_s + after_s)
            link.trickle(request, size_bytes - HEADER_BYTES)
        link.answer(request, size_bytes - HEADER_BYTES)
        ended_by(connections, link.now_s)
    assert connections.totals().flowing_s - before_s == pytest.approx(flowing_s, abs=0.003)


def test_an_unshaped_link_counts_the_time_of_its_very_first_packet():
    link, connections = connect(None, 0, 1)
    request = send(connections)
    for at_s, size_bytes in ((0.2, PACKET), (0.21, 2 * PACKET)):
        link.advance(at_s)
        link.trickle(request, size_bytes - HEADER_BYTES)
    link.answer(request, size_bytes - HEADER_BYTES)
    ended_by(connections, link.now_s)
    assert connections.totals().flowing_s == pytest.approx(2 * 0.01)
