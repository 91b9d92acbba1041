"""Hard networks, many tiles and many viewers."""

import json
import subprocess
import sys

import numpy as np
import pytest

import tilecast
from clock import on_test_clock
from helpers import TILECAST, counting, program, write_head, write_video
from nginx_peer import nginx
from relay import relayed
from tilecast.dash import cmcd

STILL = {"head": "synthetic", "predictor": "static"}


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    """Another tool's manifest is enough for rate control: 30 s, 8 tiles, 0.32 to 12.8 Mb/s."""
    rungs = "".join(f'<Representation id="{k}" bandwidth="{k}000"/>' for k in (40, 200, 800, 1600))
    regions = [f"{x},{y},1,1,4,2" for y in range(2) for x in range(4)]
    sets = "".join(
        f"""<AdaptationSet><SupplementalProperty schemeIdUri="urn:mpeg:dash:srd:2014"
        value="0,{region}"/><SegmentTemplate duration="1" media="a"/>{members}</AdaptationSet>"""
        for region, members in [
            *((each, rungs) for each in regions),
            ("0,0,4,2,4,2", '<Representation id="small" bandwidth="50000"/>'),
        ]
    )
    path = tmp_path_factory.mktemp("ladder") / "ladder.mpd"
    root = 'xmlns="urn:mpeg:dash:schema:mpd:2011" mediaPresentationDuration="PT30S"'
    path.write_text(f"<MPD {root}><Period>{sets}</Period></MPD>")
    return path


# `ilp` needs 26 s of the slow link for the segment that it asked for just before the drop.
@pytest.mark.parametrize(("policy", "slow"), [("expected", 1), ("ilp", 3)])
def test_it_switches_down_within_two_segments_and_back_up(ladder, policy, slow):
    link = f"steps:20M,{'0.5M,' * slow}20M,20M,20M,every=10"
    rows = tilecast.stream(ladder, bandwidth=link, policy=policy, solver="fast", **STILL).segments
    first = next(n for n, row in enumerate(rows) if row.requested_s >= 10)
    assert 8 * rows[first - 3].bytes > 10e6
    assert 8 * rows[first + 2].bytes < 1e6
    assert 8 * rows[-1].bytes > 10e6


@pytest.mark.parametrize("policy", ["expected", "ilp"])
@pytest.mark.parametrize(("rate_bps", "rtt_ms"), [(5e5, 0), (5e5, 300), (2e7, 40)])
def test_the_estimate_is_right_at_any_round_trip(ladder, policy, rate_bps, rtt_ms):
    session = {"policy": policy, "solver": "fast", "rtt_ms": rtt_ms, "cmcd": False, **STILL}
    rows = tilecast.stream(ladder, bandwidth=f"{rate_bps:.0f}", **session).segments
    payload_bps = rate_bps * 1448 / 1500
    # Slow start is over by then. A short window holds few packets, so single estimates vary,
    # and one that meets TCP's probe of the round trip is far too low.
    settled_bps = np.median([row.throughput_bps for row in rows[10:]])
    # The smallest tile counts as 5,342 bytes, of which 5,269 come back in four packets.
    assert 0.99 * payload_bps < settled_bps < rate_bps * 5342 / (5269 + 4 * 52) + 1


@pytest.mark.parametrize(("rate_bps", "rtt_ms"), [(5e5, 300), (2e7, 40), (1e8, 140)])
def test_the_first_estimate_sees_past_slow_start(package, rate_bps, rtt_ms):
    session = {"policy": "monolithic", "rtt_ms": rtt_ms, **STILL}
    first = tilecast.stream(package, bandwidth=f"{rate_bps:.0f}", **session).segments[0]
    # The requests' bytes count too, though they take none of the link, and these files are small.
    assert 0.99 < first.throughput_bps / (rate_bps * 1448 / 1500) < 1.11


@pytest.mark.parametrize("policy", ["expected", "ilp", "monolithic"])
@pytest.mark.parametrize(("rate_bps", "rtt_ms"), [(5e5, 0), (5e5, 300), (2e7, 40)])
def test_only_too_many_round_trips_stall_a_steady_link(package, policy, rate_bps, rtt_ms):
    session = {"policy": policy, "solver": "fast", "rtt_ms": rtt_ms, **STILL}
    run = tilecast.stream(package, bandwidth=f"{rate_bps:.0f}", **session)
    # `ilp` needs six rounds of 32 requests for each second, after a decision of 0.1 s.
    least_stall_s = 7 * (0.1 + 6 * rtt_ms / 1000 - 1) if policy == "ilp" else 0
    if least_stall_s > 0:
        assert (
            least_stall_s <= run.summary.stall_s < least_stall_s + 8 * run.summary.bytes / rate_bps
        )
    else:
        assert run.summary.stall_s == 0


def test_the_estimate_is_finite_on_an_instant_link(ladder):
    for policy in ("expected", "viewport"):
        run = tilecast.stream(ladder, bandwidth="900G", policy=policy, rtt_ms=0, **STILL)
        # A request's bytes take none of the link, and for this small MPD they are a fifth of all.
        assert all(1e6 < row.throughput_bps <= 9e11 * 1.25 for row in run.segments)


def test_viewers_who_share_a_link_each_get_their_part(ladder, tmp_path):
    for yaw in (0, 120, 240):
        write_head(tmp_path / "heads" / f"{yaw}.csv", [0, 30], yaw)
    session = {"head": tmp_path / "heads", "predictor": "static", "viewers": 3}
    shared = tilecast.stream_many(
        ladder, bandwidth="6M", shared=True, out=tmp_path / "out", **session
    )
    apart = tilecast.stream_many(ladder, bandwidth="2M", **session)
    alone = tilecast.stream(
        ladder, head=tmp_path / "heads/0.csv", predictor="static", bandwidth="2M"
    )
    assert apart.sessions[0].bytes == alone.summary.bytes
    assert shared.bytes == pytest.approx(apart.bytes, rel=0.05)
    rates = np.array([each.bytes for each in shared.sessions], float)
    assert shared.rate_fairness == pytest.approx(
        1 / (1 + (rates.std() / rates.mean()) ** 2), abs=1e-4
    )
    assert (shared.rate_fairness > 0.9, shared.stall_s) == (True, 0)
    assert json.loads((tmp_path / "out" / "viewers.json").read_text())["viewers"] == 3


@on_test_clock
def test_viewers_play_from_nginx_as_in_virtual_time(small_package, tmp_path):
    session = {"bandwidth": "900k", "viewers": 4, "shared": True, **STILL}
    with nginx(program("nginx"), small_package, tmp_path) as url:
        real = tilecast.stream_many(url, **session)
    virtual = tilecast.stream_many(small_package, **session)
    assert real.ws_psnr_db == pytest.approx(virtual.ws_psnr_db, abs=0.2)
    assert (real.bytes, real.retries) == (pytest.approx(virtual.bytes, rel=0.03), 0)


@on_test_clock
async def test_cmcd_is_sent_logged_and_charged(small_package, tmp_path):
    with tilecast.serving(small_package, cmcd_log=tmp_path / "log") as url:
        async with relayed(url, lambda _: 1e9) as relay:
            run = await tilecast.stream_async(relay.url, bandwidth="5M", **STILL)
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert len(lines) == run.summary.requests
    assert len({line["cmcd"]["sid"] for line in lines}) == 1
    assert [lines[0]["cmcd"][key] for key in ("ot", "su", "sf", "st")] == ["m", True, "d", "v"]
    last = lines[-1]["cmcd"]
    assert (last["ot"], last["d"], last["bl"] % 100) == ("v", 1000, 0)
    assert last["mtp"] in (4900, 5000, 5100)
    assert "su" not in last
    wire_bytes = sum(each["bytes"] for each in relay.media)
    assert abs(wire_bytes - run.summary.bytes) / len(lines) < 15


def test_cmcd_is_written_as_the_standard_has_it():
    values = {"sid": 'a"b,c', "su": True, "bs": False, "ot": "v", "br": 3200}
    assert cmcd.written(values) == r'br=3200,ot=v,sid="a\"b,c",su'
    assert cmcd.parsed(cmcd.written(values)) == {k: v for k, v in values.items() if k != "bs"}
    assert cmcd.parsed("pr=1.08") == {"pr": 1.08}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_450_tiles_prepare_and_play_with_256_descriptors(tmp_path):
    video = write_video(tmp_path / "video.mp4", counting(2, 480, 240), rate="2")

    def run(*arguments):
        command = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "-", *TILECAST, *map(str, arguments)]
        return subprocess.check_output(command)

    run("prepare", video, tmp_path / "package", "--grid=15x30", "--qps=30", "--preset=ultrafast")
    options = "--head=synthetic", "--bandwidth=none", "--policy=viewport", "--predictor=static"
    with tilecast.serving(tmp_path / "package", workers=1) as url:
        summary = json.loads(run("stream", url, *options, "--json", "--out", tmp_path / "run"))
    assert (summary["requests"], summary["complete"], summary["retries"]) == (3 + 450, True, 0)
