"""The network's settings in whole sessions, and the player on the links that they describe."""

import json

import pytest

import tilecast
from tilecast import InputError
from tilecast.network.tcp import TcpConnection

STILL = {"head": "synthetic", "predictor": "static"}


def play(package, bandwidth, policy="viewport", **settings):
    return tilecast.stream(package, bandwidth=bandwidth, policy=policy, **STILL, **settings)


def test_a_logs_round_trip_is_used_unless_one_is_given(small_package, tmp_path):
    sabre, table = tmp_path / "log.json", tmp_path / "log.csv"
    sabre.write_text(json.dumps([{"duration_ms": 900, "bandwidth_kbps": 2000, "latency_ms": 250}]))
    table.write_text("time_s,rate_mbps,rtt_ms\n0,2,250\n5,2,n/a\n")
    slow, quick = (play(small_package, "2M", rtt_ms=ms).summary.startup_s for ms in (250, 10))
    for log in (sabre, table):
        summary = play(small_package, log).summary
        assert (summary.rtt_ms, summary.startup_s) == (250, pytest.approx(slow))
    assert play(small_package, sabre, rtt_ms=10).summary.startup_s == pytest.approx(quick)


def test_loss_slows_a_session_and_repeats_with_its_seed(small_package):
    clean = play(small_package, "1M")
    once, again, other = (play(small_package, "1M", loss=0.1, seed=seed) for seed in (1, 1, 2))
    assert once.segments == again.segments != other.segments
    assert once.summary.startup_s > clean.summary.startup_s


def test_a_real_network_takes_no_queue_or_loss(url):
    with pytest.raises(InputError, match="real network's queue and loss"):
        play(url, "none", loss=0.01)


def test_http2_spares_a_policy_its_rounds_of_requests(package):
    """32 requests on six connections take six round trips, which here is 1.8 s for each second."""
    assert play(package, "5M", rtt_ms=300).summary.stall_s > 7 * 0.8
    assert play(package, "5M", rtt_ms=300, protocol="h2").summary.stall_s == 0


def test_connections_have_no_effect_under_http2(small_package):
    notes = play(small_package, "100k", protocol="h2", connections=2).summary.notes
    assert any("--connections had no effect" in each for each in notes)


def test_six_connections_do_not_overflow_a_short_queue(package, monkeypatch):
    """At 200 kb/s the queue holds 5,000 bytes: one tile of this package, but not six."""
    overflows, overflow = [], TcpConnection.overflow

    def counted(connection, *arguments):
        overflows.extend(each for each in [connection.responses[0]] if each.media)
        overflow(connection, *arguments)

    monkeypatch.setattr(TcpConnection, "overflow", counted)
    assert play(package, "200k", queue_ms=200).summary.requests > 8 * 32
    assert overflows == []
    play(package, "200k", queue_ms=20)
    assert overflows


@pytest.mark.parametrize(("link", "rtt_ms"), [("20M", 40), ("100M", 140)])
def test_slow_start_does_not_keep_a_fast_link_at_a_low_quality(package, link, rtt_ms):
    rows = play(package, link, "ilp", rtt_ms=rtt_ms, solver="fast").segments
    assert rows[0].qps == rows[-1].qps == (22,) * 32
