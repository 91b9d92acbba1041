"""Users' own policies, rate rules and predictors, and the Gymnasium environment."""

import sys

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tilecast
from tilecast import InputError, RunError

SOURCE = """
from dataclasses import dataclass
import numpy as np
import tilecast
from beside import QUALITY

@dataclass
class Flat:
    def choose(self, situation):
        return [QUALITY] * len(situation.size_bytes)

class Short:
    def choose(self, situation):
        return [0]

class Past:
    def choose(self, situation):
        return np.full(32, 5)

class Crash:
    def choose(self, situation):
        return 1 / 0

class Meddler:
    def choose(self, situation):
        situation.size_bytes[:] = 0

class Idle(tilecast.Scheduler):
    fallback = False
    def plan(self, outlook):
        return tilecast.Plan([])

class Broke:
    def rate_bps(self, conditions):
        return float("nan")

class Lost:
    lags_s = [0]
    def predict(self, past, ahead_s):
        return tilecast.Trajectory(np.full((*ahead_s.shape, 3), np.nan))
"""


@pytest.fixture
def play(package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my.py").write_text(SOURCE)
    (tmp_path / "beside.py").write_text("QUALITY = 2")
    (tmp_path / "typo.py").write_text("\nclass Mine(")
    session = {"head": "synthetic", "bandwidth": "2M", "predictor": "static"}
    return lambda **settings: tilecast.stream(package, **session | settings)


def test_a_class_in_a_file_plays_and_an_edit_counts_at_once(play, tmp_path):
    run = play(policy="my.py:Flat")
    assert (run.summary.policy, set(run.segments[3].qps)) == ("my.py:Flat", {32})
    (tmp_path / "my.py").write_text(SOURCE.replace("[QUALITY]", "[1]"))
    assert set(play(policy="my.py:Flat").segments[3].qps) == {27}


def test_two_plugins_each_get_their_own_helper_of_one_name(play, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "my.py").write_text(SOURCE)
    (other / "beside.py").write_text("QUALITY = 4")
    found = [play(policy=f"{folder}my.py:Flat").segments[3].qps[0] for folder in ("", "other/", "")]
    assert found == [32, 42, 32]


def test_an_entry_point_is_found_by_its_name(play, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "beside", raising=False)
    (installed := tmp_path / "mine-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: mine\nVersion: 1")
    (installed / "entry_points.txt").write_text("[tilecast.policies]\nflat = my:Flat")
    sys.path.insert(0, str(tmp_path))
    assert set(play(policy="flat").segments[3].qps) == {32}


@pytest.mark.parametrize(
    ("settings", "kind", "cause"),
    [
        ({"policy": "gone.py:Mine"}, InputError, "no such file"),
        ({"policy": "my.py"}, InputError, "name the class too"),
        ({"policy": "my.py:Mine"}, InputError, "has no Mine"),
        ({"policy": "typo.py:Mine"}, InputError, "SyntaxError.*line 2"),
        ({"policy": "my.py:Broke"}, InputError, "no method choose or plan"),
        ({"policy": "my.py:Short"}, RunError, "32 whole numbers from 0 to 4"),
        ({"policy": "my.py:Past"}, RunError, "32 whole numbers from 0 to 4"),
        ({"policy": "my.py:Crash"}, RunError, r"ZeroDivisionError.*\(my.py, line 22\)"),
        ({"policy": "my.py:Meddler"}, RunError, "read-only"),
        ({"policy": "my.py:Idle"}, RunError, "every tile"),
        ({"policy": "monolithic", "rate_rule": "my.py:Broke"}, RunError, "a rate of 0"),
        ({"predictor": "my.py:Lost"}, RunError, "finite numbers"),
    ],
)
def test_a_plugins_mistake_is_named(play, settings, kind, cause):
    with pytest.raises(kind, match=cause):
        play(**settings)


def test_a_predictor_is_never_shown_a_moment_before_it_is_due(play):
    class Watcher:
        lags_s, newest_s = np.zeros(1), 0

        def predict(self, past, ahead_s):
            self.newest_s = max(self.newest_s, past.now_s.max())
            return tilecast.Heatmap(np.ones((*ahead_s.shape, 6, 12)))

    class Check(tilecast.Scheduler):
        def plan(self, outlook):
            leads_s.append(watcher.newest_s - max(0, outlook.segment - outlook.starts_s[0]))
            assert outlook.shares.sum(axis=1) == pytest.approx(1)
            return tilecast.Plan([])

    watcher, leads_s = Watcher(), []
    play(policy=Check, predictor=watcher)
    assert len(leads_s) > 70
    assert -0.1 < max(leads_s) < 1e-6


@pytest.mark.parametrize("fallback", [False, True])
def test_an_episodes_rewards_add_up_to_its_sessions_qoe(package, play, fallback):
    qoe, settings = tilecast.Qoe(data=0.3), {"predictor": "static", "fallback": fallback}
    link = "steps:2M,50k,50k,every=2"
    env = tilecast.StreamingEnv(package, "synthetic", link, qoe, **settings)
    env.reset(seed=0)
    rewards, is_over = [], False
    while not is_over:
        _, reward, is_over, _, info = env.step(np.full(32, 2))
        rewards.append(reward)
    same = play(policy="my.py:Flat", bandwidth=link, **settings).summary
    assert info["summary"]["bytes"] == same.bytes
    assert (same.stall_s > 0) != fallback
    quality = 8 * (same.ws_psnr_db - same.spread_db / 2) - same.switches_db / 2
    expected = quality - 40 * same.stall_s - 0.3 * same.bytes * 8e-6
    assert sum(rewards) == pytest.approx(expected, abs=0.01)
    assert len(rewards) == 8
    assert rewards[0] > 20  # at once, and not when the segment has played


def test_the_environment_follows_gymnasiums_rules(package):
    env = tilecast.StreamingEnv(package, ["synthetic"], ["1M", "3M"], predictor="static")
    check_env(env, skip_render_check=True)
