"""Sessions in virtual time."""

import csv
import json
import math
from zipfile import ZipFile

import numpy as np
import pytest

import tilecast
from helpers import TINY, body_bytes, contents, counting, write_head, write_video
from tilecast import InputError


def play(package, bandwidth="2M", head="synthetic", policy="monolithic", **settings):
    return tilecast.stream(package, head=head, bandwidth=bandwidth, policy=policy, **settings)


def head_csv(path, *rows):
    return write_head(path, *np.transpose(rows))


@pytest.mark.parametrize(
    ("policy", "cmcd", "each"), [("monolithic", True, 438), ("ilp", False, 342)]
)
def test_every_byte_is_counted_once(package, tmp_path, policy, cmcd, each):
    run = play(package, policy=policy, cmcd=cmcd, out=tmp_path)
    with ZipFile(tmp_path / "received.zip") as received:
        names = set(received.namelist()) - {"package.json"}
    assert sum(name.endswith(".m4s") for name in names) == 8 * (32 if policy == "ilp" else 1)
    assert {"manifest.mpd"} < names
    assert run.summary.bytes == sum(body_bytes(package, name) + each for name in names)
    assert (run.summary.wasted_bytes > 0) == (policy == "ilp")
    assert run.summary.peak_decoders == (4 if policy == "ilp" else 1)


def test_a_link_below_the_ladder_stalls_for_as_long_as_the_bytes_need(package, tmp_path):
    no_waits = {"rtt_ms": 0, "queue_ms": 60_000, "decision_ms": 0, "decoder_speed": 1e6}
    run = play(package, "10k", out=tmp_path, **no_waits)
    summary = run.summary
    assert all(row.qps == (42,) * 32 and row.over_budget for row in run.segments)
    assert summary.stall_s > 1
    # Of each request's 438 bytes of headers, 269 come back. Each packet of 1,448 has 52 more.
    with ZipFile(tmp_path / "received.zip") as received:
        sizes = [body_bytes(package, name) + 269 for name in received.namelist()[1:]]
    wire_bytes = sum(size + 52 * math.ceil(size / 1448) for size in sizes)
    assert summary.startup_s + summary.stall_s + 7 == pytest.approx(wire_bytes * 8 / 10e3)
    assert (summary.played_s, summary.link_limited) == (8, True)


def test_an_outage_stalls_playback_for_what_the_buffer_does_not_cover(package, tmp_path):
    (tmp_path / "link.csv").write_text("time_s,rate_mbps\n0,1000\n1.5,0\n11.5,1000\n99,1000")
    run = play(package, tmp_path / "link.csv", rtt_ms=0, decision_ms=0)
    assert run.summary.stall_s == pytest.approx(11.5 - 5, abs=0.01)  # five segments had come
    assert max(row.buffer_s for row in run.segments) == pytest.approx(3)


def test_a_fast_link_gives_the_best_quality_and_says_that_it_was_no_limit(package):
    run = play(package, "500M", policy="ilp")
    assert run.segments[-1].qps == (22,) * 32
    assert run.summary.link_limited is False
    assert "never the limit" in run.summary.notes[0]
    scaled = play(package, "500M", bandwidth_scale=0.002)
    assert scaled.summary.link_limited is True
    assert scaled.segments == play(package, "1M").segments
    assert scaled.segments == play(package, "7M", bandwidth_mean_bps="1M").segments


def test_ilp_spends_where_the_viewer_looks_and_within_its_target(package, ladder_bps, tmp_path):
    def last_qps(yaw):
        head = head_csv(tmp_path / "head.csv", (0, yaw), (8, yaw))
        run = play(package, f"{ladder_bps[2]}", head, "ilp", predictor="static", rtt_ms=0)
        row = run.segments[-1]
        assert 0.9 * row.target_bps < 8 * row.bytes <= row.target_bps
        return np.reshape(row.qps, (4, 8))

    left, right = last_qps(-90), last_qps(90)
    assert left[:, :4].mean() < right[:, :4].mean() - 1
    assert left[:, 4:].mean() > right[:, 4:].mean() + 1


def test_only_the_oracle_foresees_a_turn_and_it_is_marked(package, ladder_bps, tmp_path):
    head = head_csv(tmp_path / "head.csv", (0, 0), (5.9, 0), (6, 179), (8, 179))
    static, oracle = (
        play(package, f"{ladder_bps[2]}", head, "ilp", predictor=name, rtt_ms=0)
        for name in ("static", "oracle")
    )
    assert oracle.segments[6].ws_psnr_db > static.segments[6].ws_psnr_db + 0.5
    assert (static.summary.reads_future, oracle.summary.reads_future) == (False, True)
    assert all(row.reads_future for row in oracle.segments)


def test_a_run_repeats_bit_for_bit_and_its_files_agree(package, tmp_path):
    runs = [play(package, "fluctuating:2M", policy="ilp", out=tmp_path / name) for name in "ab"]
    for name in ("segments.csv", "frames.csv", "shown.csv"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    summary = json.loads((tmp_path / "a" / "summary.json").read_text())
    assert summary == runs[0].summary.model_dump(mode="json")
    rows = list(csv.DictReader((tmp_path / "a" / "segments.csv").read_text().splitlines()))
    assert sum(int(row["bytes"]) for row in rows) == summary["bytes"]
    frames_db = np.loadtxt(tmp_path / "a" / "frames.csv", delimiter=",", skiprows=1)[:, 4]
    assert frames_db.mean() == pytest.approx(summary["ws_psnr_db"], abs=1e-3)
    assert np.percentile(frames_db, 5) == pytest.approx(summary["ws_psnr_p5_db"], abs=1e-3)


def test_a_run_is_replaced_only_when_asked(package, tmp_path):
    play(package, out=tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        play(package, "1M", out=tmp_path)
    with pytest.raises(InputError, match="no such file"):
        play(package, "missing.csv", out=tmp_path, overwrite=True)
    assert contents(tmp_path) == before
    play(package, "1M", out=tmp_path, overwrite=True)
    assert tilecast.inspect(tmp_path)["bandwidth"] == "1M"
    assert (tmp_path / "notes.txt").exists()


def test_a_short_trace_plays_only_what_it_covers(package, tmp_path):
    run = play(package, head=head_csv(tmp_path / "head.csv", (2, 0), (5.5, 0)))
    assert [row.segment for row in run.segments] == [2, 3, 4]
    assert "2.0 to 5.0 s" in run.summary.notes[0]


def test_a_stated_offset_is_aligned_with_the_packages_start(tmp_path):
    video = write_video(tmp_path / "video.mp4", counting(7), rate="1")
    package = tilecast.prepare(video, tmp_path / "package", start_s=3, duration_s=3, **TINY)
    half_turns = np.radians(np.arange(150) / 3) / 2  # 10° a second, to the left
    rows = [f"{i / 30} {i} {-np.sin(a)} 1e-9 0 {np.cos(a)}" for i, a in enumerate(half_turns)]
    head = tmp_path / "Video_0.txt"
    head.write_text("\n".join(rows))

    def first_yaw_deg(offset_s, **settings):
        (tmp_path / "Video.ini").write_text(f"[Video1]\nstartOffsetInSecond={offset_s}")
        play(package, head=head, out=tmp_path / "run", overwrite=True, **settings)
        return np.loadtxt(tmp_path / "run" / "frames.csv", delimiter=",", skiprows=1)[0, 1]

    assert first_yaw_deg(1) == pytest.approx(-20, abs=1e-3)
    assert first_yaw_deg(40, head_offset_s=3) == pytest.approx(0, abs=1e-3)
    for unfit_s in (40, 4.5):
        with pytest.raises(InputError, match="--head-offset"):
            first_yaw_deg(unfit_s)
