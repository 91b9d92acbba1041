"""Playing a package whose tiles share key frames."""

import csv
import gzip
import re
import shutil
from zipfile import ZipFile

import numpy as np
import pytest
from aiohttp import web

import tilecast
from clock import on_test_clock
from faulty import serving
from helpers import write_head
from tilecast import InputError, Plan
from tilecast.client.drivers import remote
from tilecast.dash.package import PackageFolder

SESSION = {"head": "synthetic", "predictor": "static"}
POLICIES = {"expected": {}, "ilp": {"solver": "fast"}, "viewport": {}, "two-tier": {}, "flare": {}}


def shown(run):
    with (run / "shown.csv").open() as file:
        return [(int(row["segment"]), row["stream"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_pays_once_for_each_key_frame_and_the_table_matches_the_pixels(
    keyed_package, still_video, tmp_path, policy
):
    session = SESSION | POLICIES[policy] | {"policy": policy, "bandwidth": "150k", "protocol": "h2"}
    run = tilecast.stream(keyed_package, out=tmp_path, **session)
    with ZipFile(tmp_path / "received.zip") as received:
        media = [each for each in received.infolist() if each.filename.endswith(".m4s")]
    names = [each.filename for each in media]
    assert len(names) == len(set(names))
    assert any("-k" in name for name in names)
    assert run.summary.media_bytes >= sum(each.file_size for each in media)
    pixels = tilecast.score(tmp_path, still_video, jobs=1)
    gaps_db = np.subtract(pixels.segments, [row.ws_psnr_db for row in run.segments])
    assert np.abs(gaps_db).max() < 0.3  # its blocks are few and large, so less exact than usual


def test_a_policy_is_shown_a_key_frames_bytes_until_it_has_asked_for_it(keyed_package):
    sizes = []

    class Best:
        def choose(self, situation):
            sizes.append(situation.size_bytes[5, 0])
            return np.zeros(8, int)

    run = tilecast.stream(keyed_package, bandwidth="5M", policy=Best(), **SESSION)
    folder, header_bytes = PackageFolder(keyed_package), run.summary.header_bytes
    files = [folder.package.manifest.tiles[5][0].coded(each, folder.read) for each in range(8)]
    expected = [len(each.media) + header_bytes for each in files]
    for segment in (0, 4):
        expected[segment] += len(files[segment].key) + header_bytes
    assert sizes == expected


def test_a_key_frame_alone_shows_as_a_still(keyed_package, still_video, tmp_path):
    class Stills:
        def plan(self, outlook):
            segments, tiles, qualities = outlook.size_bytes.shape
            return Plan(
                [(s, tile, qualities + 1) for s in range(segments) for tile in range(tiles)]
            )

    head = write_head(tmp_path / "head.csv", np.arange(90) / 10, 135)
    session = {"head": head, "predictor": "static", "bandwidth": "2M", "fov_deg": (80, 80)}
    run = tilecast.stream(keyed_package, policy=Stills(), out=tmp_path / "run", **session)
    assert run.summary.still_share > 0.99
    assert {qp for row in run.segments for qp in row.qps} == {None}
    assert tilecast.score(tmp_path / "run", still_video, jobs=1).ws_psnr_db > 43
    assert run.summary.ws_psnr_db > 43
    assert tilecast.render(tmp_path / "run", out=tmp_path / "run.mp4", width=64).stat().st_size


def test_expected_fetches_key_frames_behind_the_viewer_only_on_an_idle_link(
    keyed_package, tmp_path
):
    head = write_head(tmp_path / "head.csv", np.arange(90) / 10, 45)

    def finest_behind(link):
        tilecast.stream(
            keyed_package, head=head, predictor="static", bandwidth=link, out=tmp_path / link
        )
        key = PackageFolder(keyed_package).package.manifest.tiles[4][0].key
        with ZipFile(tmp_path / link / "received.zip") as received:
            return key.segment_path(4) in received.namelist()

    assert [finest_behind(link) for link in ("25k", "3M")] == [False, True]


def test_a_key_frame_that_waits_for_a_connection_past_a_segments_end_is_counted(
    keyed_package, tmp_path
):
    class JustBeforeTheEnd:
        def plan(self, outlook):
            is_due = outlook.has_started and outlook.segment == 1 and outlook.starts_s[1] < 0.15
            return Plan([(1, 5, 0)] * bool(is_due))

    session = {"bandwidth": "1M", "rtt_ms": 200, "connections": 1, "out": tmp_path}
    tilecast.stream(keyed_package, policy=JustBeforeTheEnd(), **SESSION, **session)
    tile = PackageFolder(keyed_package).package.manifest.tiles[5][0]
    with ZipFile(tmp_path / "received.zip") as received:
        assert {tile.segment_path(2), tile.key_path(2)} <= set(received.namelist())


def test_a_session_does_not_wait_for_a_key_frame_after_its_last_frame(keyed_package):
    class StillAtTheEnd:
        def plan(self, outlook):
            is_due = outlook.segment == 7 and outlook.starts_s[1] < 0.3
            return Plan([(0, 5, outlook.size_bytes.shape[2] + 1)] * bool(is_due))

    run = tilecast.stream(keyed_package, policy=StillAtTheEnd(), bandwidth="30k", **SESSION)
    assert run.summary.complete
    assert run.segments[-1].abandoned == 1


def test_a_link_that_carries_the_best_tiles_but_not_their_key_frames_is_the_limit(keyed_package):
    rate_kbps = 1.15 * tilecast.inspect(keyed_package)["tiles_bps"][0] / 1000
    session = SESSION | {"protocol": "h2", "rtt_ms": 0}
    runs = [
        tilecast.stream(keyed_package, bandwidth=f"{n * rate_kbps:.0f}k", **session) for n in (1, 5)
    ]
    assert [each.summary.link_limited for each in runs] == [True, False]


def test_a_key_frame_of_zeros_is_named_when_the_run_is_decoded(
    keyed_package, still_video, tmp_path
):
    copy = shutil.copytree(keyed_package, tmp_path / "copy")
    for path in copy.rglob("t*-k*.m4s"):
        path.write_bytes(bytes(path.stat().st_size))
    tilecast.stream(copy, bandwidth="1M", out=tmp_path / "run", **SESSION)
    with pytest.raises(InputError, match=r"stream t\d-\w+ can't be decoded"):
        tilecast.score(tmp_path / "run", still_video, jobs=1)


def test_an_episodes_rewards_include_the_stills_that_later_steps_bring(keyed_package):
    env = tilecast.StreamingEnv(keyed_package, "synthetic", "1M", predictor="static", fallback=True)
    env.reset(seed=0)
    skipped, best = np.full(8, 3), np.zeros(8, int)
    steps = [env.step(best if segment == 2 else skipped) for segment in range(8)]
    summary = steps[-1][4]["summary"]
    assert summary["still_share"] > 0
    expected = 8 * tilecast.Qoe().of_session(summary)
    assert sum(step[1] for step in steps) == pytest.approx(expected, abs=0.01)


def test_playback_starts_in_time_if_the_link_slows_down_during_start_up(keyed_package):
    run = tilecast.stream(keyed_package, bandwidth=f"steps:2M,{'40k,' * 30}every=0.3", **SESSION)
    assert run.summary.startup_s < 1


@on_test_clock
@pytest.mark.parametrize("protocol", ["http1", "h2"])
async def test_http_matches_virtual_time(keyed_package, protocol):
    async def gzipping(request, *_):
        if request.path.endswith(".mpd"):
            body = gzip.compress((keyed_package / "manifest.mpd").read_bytes(), 6)
            return web.Response(body=body, headers={"Content-Encoding": "gzip"})
        return None

    session = SESSION | {"bandwidth": "200k", "protocol": protocol}
    virtual = tilecast.stream(keyed_package, **session).summary
    async with serving(keyed_package, gzipping, protocol) as url:
        real = (await tilecast.stream_async(url, **session)).summary
    assert real.ws_psnr_db == pytest.approx(virtual.ws_psnr_db, abs=0.05)
    assert real.bytes == pytest.approx(virtual.bytes, rel=0.01)


@on_test_clock
@pytest.mark.parametrize("policy", ["expected", "ilp"])
@pytest.mark.parametrize("lost", ["finest", "t6-k", "fallback-k"])
async def test_a_lost_key_frame_is_survived(keyed_package, tmp_path, monkeypatch, policy, lost):
    monkeypatch.setattr(remote, "PATIENCE_S", 10)
    ladder = PackageFolder(keyed_package).package.manifest.tiles[6]
    part = ladder[0].key.id if lost == "finest" else lost

    async def fault(request, *_):
        return web.Response(status=404) if part in request.path else None

    session = SESSION | POLICIES[policy] | {"policy": policy, "bandwidth": "5M", "out": tmp_path}
    async with serving(keyed_package, fault) as url:
        summary = (await tilecast.stream_async(url, **session)).summary
    streams = {name for _, name in shown(tmp_path)}
    assert summary.complete
    assert summary.lost or (policy, lost) == ("ilp", "fallback-k")
    assert ("t6-q22" in streams) == (lost == "fallback-k")
    assert ("t6-q32" in streams) or lost != "finest"
    assert "fallback" not in streams or lost != "fallback-k"


@on_test_clock
async def test_a_segment_is_covered_once_however_many_key_frames_are_lost(keyed_package):
    asked = []

    async def fault(request, *_):
        asked.append(request.path)
        return web.Response(status=404) if re.search(r"-k\d", request.path) else None

    session = SESSION | {"policy": "viewport", "bandwidth": "200k"}
    async with serving(keyed_package, fault) as url:
        assert (await tilecast.stream_async(url, **session)).summary.complete
    assert sum(path.endswith("00000/whole-q42.m4s") for path in asked) == 1
