"""The policies, the fallback and late tiles, in virtual time."""

import csv
import shutil
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast
from helpers import body_bytes, write_head
from tilecast import InputError, Plan
from tilecast.client.api import play_session
from tilecast.client.drivers.emulation import Emulation
from tilecast.client.session import SessionBuilder
from tilecast.client.settings import POLICIES, RATE_RULES, StreamSettings
from tilecast.dash.package import PackageFolder
from tilecast.network.connections import CMCD_BYTES, HEADER_BYTES, REQUEST_BYTES
from tilecast.traces.read import read_bandwidth


@pytest.fixture(scope="module")
def play(package):
    stage = SessionBuilder(PackageFolder(package), "synthetic", is_shared=True)
    return lambda link, **settings: play_session(stage, link, StreamSettings.checked(**settings))


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def link_csv(folder, *periods):
    lines = [f"{time_s},{mbps}" for time_s, mbps in (*periods, (999, periods[-1][1]))]
    (folder / "link.csv").write_text("\n".join(["time_s,rate_mbps", *lines]))
    return folder / "link.csv"


def test_expected_is_the_default_and_beats_every_baseline_on_one_link(play, ladder_bps):
    link = f"{ladder_bps[2]}"
    ours = play(link).summary
    assert (ours.policy, ours.stall_s) == ("expected", 0)
    for policy in POLICIES[1:]:
        theirs = play(link, policy=policy, solver="fast", buffer_target_s=1.3).summary
        assert ours.ws_psnr_db > theirs.ws_psnr_db, policy


def test_a_fast_link_gives_the_best_quality_even_in_a_sudden_turn(package, tmp_path):
    head = write_head(tmp_path / "head.csv", [0, 4.4, 4.5, 8], [0, 0, 179, 179])
    run = tilecast.stream(package, head=head, bandwidth="100M", predictor="static")
    assert {qp for row in run.segments[1:] for qp in row.qps} == {22}
    assert run.summary.fallback_share == 0
    assert run.summary.link_limited is False


def test_a_slow_link_skips_what_is_behind_and_follows_a_turn_within_the_segment(package, tmp_path):
    head = write_head(tmp_path / "head.csv", [0, 4.0, 4.1, 8], [0, 0, 179, 179])
    run = tilecast.stream(
        package, head=head, bandwidth="200k", predictor="static", out=tmp_path / "run"
    )
    ahead, behind = [11, 12, 19, 20], [16, 23]
    assert None not in [run.segments[3].qps[tile] for tile in ahead[2:]]
    assert [run.segments[3].qps[tile] for tile in behind] == [None, None]
    assert None not in [run.segments[4].qps[tile] for tile in behind]
    shown = [row for row in rows(tmp_path / "run" / "shown.csv") if row["segment"] == "4"]
    late = [int(row["from_frame"]) - 4 * 24 for row in shown if row["stream"].startswith("t16-")]
    assert 3 <= late[0] < 24


def test_the_fallback_rides_out_an_outage_that_stalls_the_papers_policy(play, tmp_path):
    link = link_csv(tmp_path, (0, 3), (3, 0), (9, 3))
    paper = {"policy": "ilp", "solver": "fast"}
    assert play(link, **paper).summary.stall_s > 2
    for settings in ({}, paper | {"fallback": True}):
        run = play(link, **settings)
        assert run.summary.stall_s == 0
        assert run.segments[-1].fallback_share == pytest.approx(1)
    assert play(link, fallback_buffer_s=1).summary.stall_s > 2


def test_pixels_agree_with_the_table_with_the_fallback_and_late_tiles(package, scene, tmp_path):
    link = link_csv(tmp_path, (0, 0.6), (3.3, 0.04), (6, 0.3))
    run = tilecast.stream(package, head="synthetic", bandwidth=link, out=tmp_path / "run")
    assert run.summary.fallback_share > 0.1
    assert any(int(row["from_frame"]) % 24 for row in rows(tmp_path / "run" / "shown.csv"))
    exact = tilecast.score(tmp_path / "run", scene, jobs=1)
    assert exact.segments == pytest.approx([row.ws_psnr_db for row in run.segments], abs=0.1)

    # What was abandoned is not in the archive, and is charged all the same.
    with ZipFile(tmp_path / "run" / "received.zip") as received:
        whole = [body_bytes(package, name) for name in received.namelist()[1:]]
    assert run.summary.abandoned == run.summary.requests - len(whole) > 0
    assert run.summary.bytes >= sum(whole) + run.summary.requests * (HEADER_BYTES + CMCD_BYTES)


class OneLateTile(tilecast.Scheduler):
    decision_ms = 0

    def plan(self, outlook):
        is_time = outlook.segment == 2 and outlook.starts_s[0] <= -0.299
        return Plan([(0, 12, 0)] if is_time else [])


@pytest.mark.parametrize(("speed", "frame"), [(4, 14), (2, 21), (1.5, None)])
def test_a_late_tile_shows_once_its_decoder_has_caught_up(package, tmp_path, speed, frame):
    session = {"policy": OneLateTile, "rtt_ms": 100, "decoder_speed": speed, "out": tmp_path}
    tilecast.stream(package, head="synthetic", bandwidth="10G", **session)
    # It arrives just after 0.4 s, and frame k is decoded (k + 1) / speed frames later.
    tiles = [row for row in rows(tmp_path / "shown.csv") if row["stream"] != "fallback"]
    assert [int(row["from_frame"]) - 48 for row in tiles] == ([frame] if frame else [])


def test_viewport_only_gives_the_view_one_quality_and_the_rest_the_lowest(package, tmp_path):
    head = write_head(tmp_path / "head.csv", [0, 8], 0)
    session = {"head": head, "bandwidth": "100M", "predictor": "static", "fov_deg": "60x60"}
    for policy, rest, columns in (("viewport", 42, 2), ("two-tier", None, 4)):
        margin = {"margin_deg": 16} if policy == "two-tier" else {}
        run = tilecast.stream(package, policy=policy, **session, **margin)
        qps = np.reshape(run.segments[-1].qps, (4, 8))
        assert qps[1].tolist() == [rest] * (4 - columns // 2) + [22] * columns + [rest] * (
            4 - columns // 2
        )


def test_pose_latency_delays_what_the_player_knows(package, tmp_path):
    head = write_head(tmp_path / "head.csv", [0, 3.0, 3.05, 8], [0, 0, 179, 179])
    prompt, slow = (
        tilecast.stream(package, head=head, bandwidth="200k", pose_latency_ms=ms).segments
        for ms in (0, 1500)
    )
    assert prompt[4].fallback_share < slow[4].fallback_share - 0.3
    assert prompt[4].ws_psnr_db > slow[4].ws_psnr_db + 1


def test_a_package_without_the_fallbacks_table_plays_the_same(package, play, tmp_path):
    shutil.copytree(package, tmp_path / "package")
    next(tmp_path.glob("package/*/fallback.npz")).unlink()
    run = tilecast.stream(tmp_path / "package", head="synthetic", bandwidth="1M")
    assert run.segments == play("1M").segments


@pytest.mark.slow
@given(
    policy=st.sampled_from(POLICIES),
    rate_rule=st.sampled_from(RATE_RULES),
    link=st.sampled_from(["30k", "1M", "steps:4M,0,100k,every=1.7", "fluctuating:800k,spread=1"]),
    extra=st.sampled_from(
        [{}, {"fallback": False}, {"fallback": True, "skip": False}]
        + [{"fallback": True, "decoders": count, "decoder_speed": 3} for count in (1, 8)]
        + [{"decoders": 1, "decoder_slowdown": 80}, {"fallback": True, "decoder_memory_mb": 3}]
    ),
    rtt_ms=st.sampled_from([0, 40, 600]),
    connections=st.sampled_from([1, 6]),
    decision_ms=st.sampled_from([None, 0, 1300]),
    lead_s=st.sampled_from([0, 1]),
    pose_latency_ms=st.sampled_from([0, 20]),
)
def test_any_session_plays_whole_and_within_its_link(play, link, extra, **settings):
    run = play(link, solver="fast", **extra, **settings)
    summary, ends_s = run.summary, run.segments[-1].shown_s + 1
    assert summary.complete and len(run.frame_ws_psnr_db) == 8 * 24
    assert ends_s == pytest.approx(summary.startup_s + summary.stall_s + 8, abs=1e-4)
    assert summary.peak_decoders <= extra.get("decoders", 4)
    assert summary.peak_picture_mb <= extra.get("decoder_memory_mb", 1024)
    assert 0 <= summary.wasted_bytes < summary.bytes
    assert summary.fallback or summary.fallback_share == 0
    carried_bytes = read_bandwidth(link).bits_by(ends_s + settings["rtt_ms"] / 1000) / 8
    carried_bytes += (REQUEST_BYTES + CMCD_BYTES) * summary.requests  # these go the other way
    assert summary.bytes <= carried_bytes + (HEADER_BYTES - REQUEST_BYTES) * summary.abandoned + 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"policy": "best"}, "name one of expected, ilp"),
        ({"rate_rule": "pensieve"}, "name one of buffer, bola, mpc"),
        ({"policy": "ilp", "skip": True}, "needs --fallback on"),
        ({"policy": "ilp", "decoder_memory_mb": 2}, "can't hold the pictures of all 32 tiles"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(play, settings, cause):
    with pytest.raises(InputError, match=cause):
        play("1M", **settings)


def test_a_rate_rule_that_a_scheduler_ignores_is_said_to_be_ignored(play):
    assert "no effect" in play("1M", rate_rule="bola").summary.notes[0]
    assert play("1M", rate_rule="bola", policy="monolithic").summary.notes == []


@pytest.mark.parametrize("policy", ["expected", "flare", "two-tier", "monolithic"])
def test_it_makes_no_difference_when_a_driver_stops_the_clock(play, policy, monkeypatch):
    """The HTTP driver stops it for each real response, at a moment that is never the same twice."""
    link = "steps:2M,100k,1M,every=2.5"
    advance, random = Emulation.advance, np.random.default_rng(0)

    def in_steps(emulation, _):
        while not emulation.finished:
            yield from advance(emulation, emulation.link.now_s + random.uniform(0, 0.005))

    in_one_go = play(link, policy=policy).summary
    monkeypatch.setattr(Emulation, "advance", in_steps)
    stepped = play(link, policy=policy).summary
    assert (stepped.bytes, stepped.ws_psnr_db) == (in_one_go.bytes, in_one_go.ws_psnr_db)
