"""A plug-in that remembers what it saw must not be able to read the future."""

import sys
from threading import Lock

import numpy as np
import pytest

import tilecast
from clock import on_test_clock
from tilecast import InputError, RunError

# It fails when it is shown a time before one that it has seen, and says that it was asked at all.
SOURCE = """
from pathlib import Path
import numpy as np
import tilecast

in_module = []

class Remembers:
    in_class = []

    def __init__(self):
        self.in_instance = []

    def predict(self, past, ahead_s):
        for seen in (in_module, self.in_class, self.in_instance):
            seen += past.now_s.tolist()
            assert past.now_s.min() >= max(seen), f"asked about {past.now_s} after {max(seen)}"
        if past.now_s[0] > 0:
            Path(__file__).with_name("asked").touch()
        return tilecast.Trajectory(np.repeat(past.angles_rad, ahead_s.shape[1], axis=1))

class Reads:
    def choose(self, situation):
        situation.chances(), situation.shares(), situation.in_view(10), situation.predict()
        return [2] * 18
"""
SESSION = {"head": "short.csv", "bandwidth": "steps:400k,60k,every=1.3"}
MINE = "memory.py:Remembers"
POLICIES = ["expected", "flare", "two-tier", "memory.py:Reads"]


@pytest.fixture
def asked(workplace):
    (workplace / "memory.py").write_text(SOURCE)
    yield
    assert (workplace / "asked").exists()


class InInstance:
    newest_s = -1

    def predict(self, past, ahead_s):
        assert past.now_s.min() >= max(self.newest_s, past.now_s.max())
        self.newest_s = past.now_s.max()
        return tilecast.Trajectory(np.zeros((*ahead_s.shape, 3)))


def test_time_never_goes_back_in_a_sweep(asked, workplace):
    (installed := workplace / "mine-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: mine\nVersion: 1")
    (installed / "entry_points.txt").write_text("[tilecast.predictors]\nmine = memory:Remembers")
    sys.path.insert(0, str(workplace))
    grid = {"packages": "package", "heads": "short.csv", "bandwidths": SESSION["bandwidth"]}
    grid |= {"policies": ["viewport", "flare"], "predictors": [MINE, "mine", InInstance()]}
    assert tilecast.sweep(grid, jobs=1)["error"].to_list() == [None] * 6


@pytest.mark.parametrize("policy", POLICIES)
def test_time_never_goes_back_while_a_run_is_logged(asked, policy):
    settings = {"policy": policy, "predictor": MINE, "pose_latency_ms": 30, "decision_ms": 40}
    assert tilecast.stream("package", out="run", **SESSION, **settings).summary.complete


@pytest.mark.parametrize("predictor", [MINE, InInstance()])
def test_viewers_of_one_trace_do_not_share_a_predictor(workplace, predictor):
    (workplace / "memory.py").write_text(SOURCE)
    settings = {"policy": "viewport", "predictor": predictor, "viewers": 2}
    assert len(tilecast.stream_many("package", **SESSION, **settings).sessions) == 2


def test_each_episode_has_a_new_predictor(asked):
    env = tilecast.StreamingEnv("package", "short.csv", "200k", predictor=MINE)
    for _ in range(2):
        env.reset()
        while not env.step(np.full(18, 2))[2]:
            pass
    env.reset()


@on_test_clock
@pytest.mark.parametrize("decision_ms", [2, 40])  # the slower one decides in a thread
def test_time_never_goes_back_over_http(asked, decision_ms):
    settings = {"predictor": MINE, "policy": "flare", "decision_ms": decision_ms}
    with tilecast.serving("package") as url:
        assert tilecast.stream(url, out="run", **SESSION, **settings).summary.complete


def test_an_evaluation_shows_one_moment_of_one_trace_at_a_time(asked):
    mine, _, static = tilecast.evaluate(
        MINE, InInstance(), "static", traces="heads", horizons_s=[1], grid="1x2"
    )
    assert mine.measures["error_deg"] == static.measures["error_deg"]


def test_a_negative_lag_is_refused_since_it_is_the_future(workplace):
    (peeking := InInstance()).lags_s = [-1, 0]
    with pytest.raises(InputError, match=r"lags_s .* 0 s or more"):
        tilecast.evaluate(peeking, traces="heads", horizons_s=[1])


def test_an_object_that_cannot_be_copied_is_refused_with_a_way_out(workplace):
    (locked := InInstance()).lock = Lock()
    with pytest.raises(InputError, match="Give its class"):
        tilecast.evaluate(locked, traces="heads", horizons_s=[1])
    with pytest.raises(InputError, match="Give its class"):
        tilecast.stream_many("package", predictor=locked, **SESSION)
    grid = {"packages": "package", "heads": "short.csv", "bandwidths": "1M", "policies": "ilp"}
    with pytest.raises(InputError, match="Give its class"):
        tilecast.sweep(grid | {"predictor": locked})


def test_a_predictor_that_changes_its_kind_of_answer_is_named(workplace):
    class Fickle:
        def predict(self, past, ahead_s):
            if past.now_s[0] < 3:
                return tilecast.Trajectory(np.zeros((*ahead_s.shape, 3)))
            return tilecast.Heatmap(np.ones((*ahead_s.shape, 2, 4)))

    with pytest.raises(RunError, match="Fickle must answer with the same kind"):
        tilecast.evaluate(Fickle, traces="heads", horizons_s=[1])
