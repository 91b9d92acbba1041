"""Sessions over real HTTP, against virtual time and against the wire."""

import asyncio
import signal
import subprocess
import sys
from statistics import median

import pytest

import tilecast
from helpers import TILECAST, wait_for
from relay import relayed


def assert_agree(real, virtual):
    assert real.ws_psnr_db == pytest.approx(virtual.ws_psnr_db, abs=0.2)
    assert real.bytes == pytest.approx(virtual.bytes, rel=0.03)
    assert real.stall_s == pytest.approx(virtual.stall_s, abs=0.3)


async def test_http_and_virtual_time_agree(package, url):
    """Side by side, since each session waits on the real clock."""
    sessions = [
        {"head": "synthetic", "bandwidth": link, "policy": policy, "buffer_target_s": 1.8} | solver
        for link, solver in (("steps:2M,100k,1M,every=2.5", {"solver": "fast"}), ("1.5M", {}))
        for policy in ("ilp", "monolithic", "expected")
    ]
    virtual = [tilecast.stream(package, **each).summary for each in sessions]
    runs = await asyncio.gather(*(tilecast.stream_async(url, **each) for each in sessions))
    for expected, run in zip(virtual, runs, strict=True):
        assert_agree(run.summary, expected)
        assert run.summary.wall_s > run.summary.played_s + run.summary.stall_s
    assert runs[0].summary.stall_s > 0.5 > runs[3].summary.stall_s
    assert runs[2].summary.fallback_share > 0.01


async def test_the_link_model_agrees_with_an_independent_limiter(package, url, tmp_path):
    async def both_ways(before_bps, after_bps, **settings):
        link = tmp_path / f"{after_bps}.csv"
        link.write_text(f"time_s,rate_bps\n0,{before_bps}\n3,{after_bps}\n99,{after_bps}")
        session = {"head": "synthetic", "solver": "fast", **settings}
        virtual = tilecast.stream(package, bandwidth=link, rtt_ms=0, **session).summary
        await asyncio.sleep(0)  # so that no real clock starts until all the virtual ones are done
        async with relayed(url, lambda time_s: before_bps if time_s < 3 else after_bps) as relay:
            real = await tilecast.stream_async(relay.url, bandwidth="none", **session)
        return real, virtual, relay.media

    *papers, (real, virtual, wire) = await asyncio.gather(
        both_ways(1e6, 1e6, policy="ilp"), both_ways(1.2e6, 2e5, policy="ilp"), both_ways(5e5, 5e5)
    )
    assert median(row.throughput_bps for row in real.segments) == pytest.approx(5e5, rel=0.15)
    assert real.summary.ws_psnr_db == pytest.approx(virtual.ws_psnr_db, abs=0.4)
    assert real.summary.bytes == pytest.approx(sum(each["bytes"] for each in wire), rel=0.03)

    assert [virtual.stall_s > 0.5 for _, virtual, _ in papers] == [False, True]
    for real, virtual, wire in papers:
        assert_agree(real.summary, virtual)
        requests = sum(each["requests"].count(b"GET ") for each in wire)
        assert len(wire) == 6  # kept alive, and used in parallel
        assert requests == 2 + 1 + 8 * 32
        # What the header charge gets wrong, for each request.
        assert abs(sum(each["bytes"] for each in wire) - real.summary.bytes) / requests < 10


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_segments_are_logged_as_they_play_and_survive_ctrl_c(url, scene, tmp_path):
    log = tmp_path / "segments.csv"
    command = [*TILECAST, "stream", url, "--head=synthetic", "--bandwidth=2M", "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        wait_for(lambda: log.exists() and len(log.read_text().splitlines()) > 1)
        client.send_signal(signal.SIGINT)
        assert client.stderr.read().splitlines()[-1].startswith("error: interrupted")
    assert client.returncode == 130
    summary = tilecast.inspect(tmp_path)
    assert 1 <= summary["played_s"] < 8
    exact_db = tilecast.score(tmp_path, scene).ws_psnr_db
    assert exact_db == pytest.approx(summary["ws_psnr_db"], abs=0.1)
