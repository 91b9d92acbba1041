"""Sessions over real HTTP, against virtual time and against the wire."""

import asyncio
import gzip
import shutil
import signal
import subprocess
import sys
from statistics import mean, median
from zipfile import ZipFile

import pytest
from aiohttp import web

import tilecast
from clock import on_test_clock
from faulty import serving
from helpers import TILECAST, wait_for
from relay import relayed
from tilecast.network.connections import CMCD_BYTES, REQUEST_BYTES
from tilecast.server.catalog import url_path

QUICK = {"head": "synthetic", "bandwidth": "5M", "policy": "monolithic"}


def assert_agree(real, virtual):
    assert real.ws_psnr_db == pytest.approx(virtual.ws_psnr_db, abs=0.2)
    assert real.bytes == pytest.approx(virtual.bytes, rel=0.03)
    assert real.stall_s == pytest.approx(virtual.stall_s, abs=0.3)


@on_test_clock
async def test_http_and_virtual_time_agree(package, url):
    sessions = [
        {"head": "synthetic", "bandwidth": link, "policy": policy, "buffer_target_s": 1.8} | solver
        for link, solver in (
            ("steps:2M,100k,1M,every=2.5", {"solver": "fast"}),
            ("1.5M", {"solver_time_s": 600}),
        )
        for policy in ("ilp", "monolithic", "expected")
    ]
    virtual = [tilecast.stream(package, **each).summary for each in sessions]
    started_s = asyncio.get_running_loop().time()
    runs = await asyncio.gather(*(tilecast.stream_async(url, **each) for each in sessions))
    for expected, run in zip(virtual, runs, strict=True):
        assert_agree(run.summary, expected)
        taken_s = asyncio.get_running_loop().time() - started_s
        assert taken_s > run.summary.played_s + run.summary.stall_s
    assert runs[0].summary.stall_s > 0.5 > runs[3].summary.stall_s
    assert runs[2].summary.fallback_share > 0.01


@on_test_clock
async def test_the_link_model_agrees_with_an_independent_limiter(package, url, tmp_path):
    async def both_ways(before_bps, after_bps, **settings):
        link = tmp_path / f"{after_bps}.csv"
        link.write_text(f"time_s,rate_bps\n0,{before_bps}\n3,{after_bps}\n99,{after_bps}")
        session = {"head": "synthetic", "solver": "fast", **settings}
        virtual = tilecast.stream(package, bandwidth=link, rtt_ms=0, **session).summary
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
        asked_bytes = sum(len(each["requests"]) for each in wire) / requests
        assert asked_bytes == pytest.approx(REQUEST_BYTES + CMCD_BYTES, abs=10)
        # What the header charge gets wrong, for each request.
        assert abs(sum(each["bytes"] for each in wire) - real.summary.bytes) / requests < 10


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "link"), [("SIGINT", "2M"), ("SIGTERM", "2M"), ("SIGKILL", "none")]
)
def test_a_session_that_is_stopped_keeps_all_that_played(url, scene, tmp_path, name, link):
    def has_played():
        return (tmp_path / "summary.json").exists() and tilecast.inspect(tmp_path)["played_s"]

    command = [*TILECAST, "stream", url, "--head=synthetic", "--bandwidth", link, "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        wait_for(has_played)
        client.send_signal(getattr(signal, name))
        messages = client.stderr.read()
    summary = tilecast.inspect(tmp_path)
    assert 1 <= summary["played_s"] < min(8, summary["wall_s"])
    assert not summary["complete"]
    exact_db = tilecast.score(tmp_path, scene, jobs=1).segments[: int(summary["played_s"])]
    assert mean(exact_db) == pytest.approx(summary["ws_psnr_db"], abs=0.1)
    if name != "SIGKILL":
        assert (client.returncode, messages.splitlines()[-1][:18]) == (130, "error: interrupted")
        assert ZipFile(tmp_path / "received.zip").testzip() is None


@on_test_clock
@pytest.mark.parametrize("name", ["my trip", "café", "100%"])
def test_a_package_plays_from_the_url_that_serve_prints(small_package, tmp_path, name):
    shutil.copytree(small_package, tmp_path / name)
    with tilecast.serving(tmp_path) as url:
        for address in (url + url_path(name), f"{url}/{name.replace('%', '%25')}"):
            assert tilecast.stream(address, **QUICK).summary.complete


@on_test_clock
async def test_the_mpd_is_charged_as_it_travelled_and_kept_plain(small_package, tmp_path):
    mpd, asked_for_gzip = (small_package / "manifest.mpd").read_bytes(), set()

    async def note(request, *_):
        if "Accept-Encoding" in request.headers:
            asked_for_gzip.add(request.path)

    with tilecast.serving(small_package) as url:
        packed = (await tilecast.stream_async(url, out=tmp_path, **QUICK)).summary
    async with serving(small_package, note) as url:
        plain = (await tilecast.stream_async(url, **QUICK)).summary
    assert packed.bytes == tilecast.stream(small_package, **QUICK).summary.bytes
    assert plain.bytes - packed.bytes == len(mpd) - len(gzip.compress(mpd, 6))
    assert asked_for_gzip == {"/manifest.mpd"}
    with ZipFile(tmp_path / "received.zip") as received:
        assert received.read("manifest.mpd") == mpd


@on_test_clock
async def test_an_mpd_that_unpacks_past_the_limit_is_refused(tmp_path):
    async def answer(*_):
        body = gzip.compress(bytes(17 << 20), 1)
        return web.Response(body=body, headers={"Content-Encoding": "gzip"})

    async with serving(tmp_path, answer) as url:
        with pytest.raises(tilecast.InputError, match="passes the limit of 16 MiB"):
            await tilecast.stream_async(url, **QUICK)


@on_test_clock
@pytest.mark.parametrize("manifest", ["", "/Tiles.MPD"])
async def test_a_token_goes_with_every_request(small_package, manifest):
    async def guard(request, *_):
        if request.rel_url.raw_query_string != "token=a%2Fb":
            return web.Response(status=403)
        is_manifest = request.path == manifest
        return (
            web.Response(body=(small_package / "manifest.mpd").read_bytes())
            if is_manifest
            else None
        )

    async with serving(small_package, guard) as url:
        summary = (await tilecast.stream_async(f"{url}{manifest}?token=a%2Fb", **QUICK)).summary
    assert (summary.complete, summary.retries, summary.ws_psnr_db > 20) == (True, 0, True)
