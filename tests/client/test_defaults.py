"""What a session does with no tuning, and what it tells its user."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tilecast
from helpers import write_head
from tilecast.client.session import SessionBuilder
from tilecast.client.settings import StreamSettings
from tilecast.client.viewer import borrowed_note
from tilecast.dash.package import PackageFolder

BEST_QP = 24
RULES = ["buffer", "bola", "mpc"]
NO_LIMIT = "never the limit"


@pytest.fixture
def play(workplace):
    write_head(Path("still.csv"), np.arange(4), 0)
    return lambda **settings: tilecast.stream("package", **{"head": "still.csv"} | settings)


def is_best_ahead(run):
    """Whether the two tiles straight ahead were always at the best QP."""
    return {qp for each in run.segments for qp in each.qps[8:10]} == {BEST_QP}


@pytest.mark.parametrize(
    "settings",
    [{"policy": "expected"}, {"policy": "flare"}]
    + [
        {"policy": policy, "rate_rule": rule}
        for policy in ("ilp", "monolithic", "viewport", "two-tier")
        for rule in RULES
    ],
    ids=lambda settings: " ".join(settings.values()),
)
def test_on_a_fast_link_every_policy_starts_at_the_best_quality(play, settings):
    run = play(bandwidth="20M", predictor="static", solver="fast", **settings)
    assert is_best_ahead(run)
    assert (run.summary.stall_s, NO_LIMIT in str(run.summary.notes)) == (0, True)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("rtt_ms", "link"), [(140, "100M"), (400, "100M"), (400, "1M")])
def test_round_trips_do_not_keep_ilp_at_the_lowest_quality(play, rule, rtt_ms, link):
    """At 400 ms, a segment's three rounds of requests take longer than it plays."""
    settings = {"policy": "ilp", "solver": "fast", "predictor": "static", "rate_rule": rule}
    run = play(bandwidth=link, rtt_ms=rtt_ms, **settings)
    assert is_best_ahead(run)
    assert rtt_ms < 400 or NO_LIMIT not in str(run.summary.notes)


def test_a_link_that_delays_the_start_was_a_limit(play):
    run = play(bandwidth="steps:0,1M,every=30", policy="monolithic")
    assert (run.summary.startup_s > 30, run.summary.link_limited) == (True, True)
    assert NO_LIMIT not in str(run.summary.notes)
    assert is_best_ahead(run)


@pytest.mark.parametrize(
    "link",
    [
        {"bandwidth": "fluctuating:1M"},
        {"bandwidth": "fluctuating:1M", "seed": 5, "bandwidth_offset_s": 50},
        {"bandwidth": "fluctuating:4M,spread=1", "bandwidth_scale": 0.25},
        {"bandwidth": "steps:8M,2M,30M,every=2", "bandwidth_mean_bps": "1M"},
        {"bandwidth": "steps:8M,2M,every=2", "bandwidth_mean_bps": "1M", "bandwidth_offset_s": 3},
    ],
)
def test_a_stated_mean_holds_over_the_time_that_is_played(workplace, link):
    builder = SessionBuilder(PackageFolder(Path("package")), "short.csv")
    source, settings = link["bandwidth"], {k: v for k, v in link.items() if k != "bandwidth"}
    session = builder.build("virtual", source, StreamSettings(policy="monolithic", **settings))
    bits_by = session.network.capacity.bits_by
    assert bits_by(3) - bits_by(0) == pytest.approx(3e6)


@pytest.mark.parametrize(
    ("options", "unused"),
    [
        ("--policy flare --nu 1 --rate-rule bola --spare 0.5", ["--nu", "--rate-rule"]),
        ("--policy monolithic --predictor static --rate-floor 1M", ["--predictor"]),
        ("--policy viewport --rate-rule mpc --buffer-target 3 --margin 5", ["--buffer-target"]),
        ("--policy monolithic --seed 3", ["--seed"]),
        ("--policy ilp --solver fast --solver-gap 0.1 --nu 1", ["--solver-gap"]),
    ],
)
def test_a_setting_that_is_said_to_have_no_effect_has_none(cli, options, unused):
    stream = "stream package --head short.csv --bandwidth 200k --json"
    printed = cli(f"{stream} {options}")
    assert sorted(re.findall(r"note: (\S+) had no effect", printed.err)) == unused
    plain = cli(f"{stream} " + re.sub(rf"({'|'.join(unused)}) \S+", "", options))
    assert "no effect" not in plain.err
    for name in ("bytes", "ws_psnr_db", "startup_s"):
        assert json.loads(plain.out)[name] == json.loads(printed.out)[name]


@pytest.mark.parametrize(
    ("video", "kind", "is_noted"),
    [
        ("Paris-sJxiPiAaB4k", "imt", True),
        ("Rhino-training-7IWp875pCxQ", "imt", False),
        ("heads", "csv", False),
    ],
)
def test_a_viewer_of_another_video_is_noted(video, kind, is_noted):
    trace = SimpleNamespace(video=video, format=kind)
    assert bool(borrowed_note(trace, "rhino-eac-2560x1440.mp4")) == is_noted


def test_a_situation_holds_what_the_package_and_the_settings_say(play):
    seen = []

    class Looks:
        def choose(self, situation):
            seen.append((situation, situation.chances()))
            return [0] * 18

    play(bandwidth="1M", policy=Looks, predictor="oracle", rtt_ms=70, buffer_max_s=4, out="run")
    first, chances = seen[0]
    assert (first.segment_s, first.buffer_max_s, first.rtt_s) == (1, 4, 0.07)
    assert [len(each.later_size_bytes) for each, _ in seen] == [2, 1, 0]
    header_bytes = json.loads(Path("run/summary.json").read_text())["header_bytes"]
    tiles = PackageFolder(Path("package")).package.manifest.tiles
    files = [[[Path("package", s.segment_path(n)) for s in tile] for tile in tiles] for n in (1, 2)]
    on_disk = np.vectorize(lambda path: path.stat().st_size)(files)
    assert (first.later_size_bytes == on_disk + header_bytes).all()
    # Tiles are 60° square. A view of 100° ahead touches the two middle columns, in every row.
    assert chances.reshape(3, 6).tolist() == [[0, 0, 1, 1, 0, 0]] * 3


def test_a_policy_that_waits_is_asked_again_until_it_chooses(play):
    class JustInTime:
        def choose(self, situation):
            return "wait" if situation.buffer_s > 0.65 else [2] * 18

    run = play(bandwidth="20M", policy=JustInTime, predictor="static")
    assert all(0.55 <= each.buffer_s <= 0.65 for each in run.segments[1:])
    assert (run.summary.complete, run.summary.stall_s) == (True, 0)
