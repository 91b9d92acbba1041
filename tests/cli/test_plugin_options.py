"""`--set` and `--debug`, in each command that runs plug-ins."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

SOURCE = """
from dataclasses import dataclass
import numpy as np
import tilecast

@dataclass
class Flat:
    quality: int = 0
    error: str = ""
    def choose(self, situation):
        return [self.quality] * 18

@dataclass
class Fixed:
    yaw_deg: float = 0
    error: str = ""
    def predict(self, past, ahead_s):
        return tilecast.Trajectory(np.radians([self.yaw_deg, 0, 0]) * np.ones((*ahead_s.shape, 1)))

@dataclass
class Steady:
    rate: float
    def rate_bps(self, conditions):
        return self.rate

def deep_inside():
    raise KeyError("mine")

class Runs:
    def predict(self, past, ahead_s):
        deep_inside()

class Loads(Runs):
    def __init__(self):
        deep_inside()
"""
STREAM = "stream package --head short.csv --bandwidth 2M"
EVALUATE = "evaluate --traces still --horizons 1 --grid 1x2"
SWEEP = "sweep grid.toml --out out --jobs 1"
GRID = 'packages = "package"\nheads = "short.csv"\nbandwidths = "2M"\n'


@pytest.fixture(autouse=True)
def files(workplace):
    Path("my.py").write_text(SOURCE)
    Path("still").mkdir()
    Path("still/a.csv").write_text("time_s,yaw_deg,pitch_deg\n0,0,0\n1,0,0\n2,0,0\n3,0,0")


def test_each_keyword_goes_to_the_class_that_takes_it(cli):
    plugins = "--policy my.py:Flat --predictor my.py:Fixed --rate-rule my.py:Steady"
    cli(f"{STREAM} {plugins} --set quality=1 --set yaw_deg=30 --set rate_rule.rate=5e5 --out run")
    segments, frames = pl.read_csv("run/segments.csv"), pl.read_csv("run/frames.csv")
    assert (set(segments["qp_0"]), set(segments["target_bps"])) == ({33}, {500_000})
    assert set(frames["predicted_yaw_deg"]) == {30}
    given = json.loads(Path("run/summary.json").read_text())["set"]
    assert given == {"quality": 1, "yaw_deg": 30, "rate_rule.rate": 5e5}


def test_evaluate_gives_a_keyword_to_the_predictors_that_take_it(cli):
    found = json.loads(
        cli(f"{EVALUATE} --predictor my.py:Fixed,static --set yaw_deg=30 --json").out
    )
    errors = {name: each["error_deg"]["1"] for name, each in found.items()}
    assert errors == pytest.approx({"my.py:Fixed yaw_deg=30": 30, "static": 0}, abs=1e-4)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{STREAM} --policy my.py:Flat --set V=2", "--set V: the class of no plug-in"),
        (f"{STREAM} --set quality", "like V=2"),
        (f"{STREAM} --policy my.py:Flat --set quality=1 --set quality=2", "each name once"),
        (f"{STREAM} --policy my.py:Flat --predictor my.py:Fixed --set error=x", "policy.error"),
        (f"{STREAM} --policy ilp --rate-rule my.py:Steady", "missing 1 required .* 'rate'"),
        (f"{EVALUATE} --predictor static --set yaw_deg=2", "--set yaw_deg: the class of no"),
    ],
)
def test_a_keyword_that_does_not_fit_is_refused(cli, line, cause):
    (error,) = cli(f"{line} --out new", status=2).err.splitlines()
    assert re.search(cause, error)
    assert not Path("new").exists()


def test_a_list_is_an_axis_with_its_own_column_and_a_resume_plays_only_new_values(cli):
    def sweep(qualities):
        own = f'{{ policy = "my.py:Flat", set = {{ quality = {qualities} }} }}'
        shared = 'predictor = "my.py:Fixed"\nset.predictor.yaw_deg = 30'
        Path("grid.toml").write_text(f'{GRID}{shared}\npolicies = ["monolithic", {own}]')
        cli(SWEEP)
        played = len(Path("out/journal.jsonl").read_text().splitlines())
        return pl.read_parquet("out/sessions.parquet"), played

    assert sweep([0, 2])[1] == 3
    table, played = sweep([0, 1, 2])
    assert (table["quality"].to_list(), played) == ([None, 0, 1, 2], 4)
    assert table["predictor.yaw_deg"].to_list() == [None, 30, 30, 30]
    assert table["contender"][2] == "my.py:Flat predictor.yaw_deg=30 quality=1"
    assert table["bytes"][1] > table["bytes"][2] > table["bytes"][3]


@pytest.mark.parametrize(
    ("value", "cause"), [("{ V = 1 }", "set.V: the class of no"), ("3", "must be a table")]
)
def test_a_sweep_refuses_keywords_that_do_not_fit(cli, value, cause):
    Path("grid.toml").write_text(f'{GRID}policies = "my.py:Flat"\nset = {value}')
    assert cause in cli(SWEEP, status=2).err


@pytest.mark.parametrize(("name", "status"), [("Runs", 1), ("Loads", 2)])
@pytest.mark.parametrize("line", [f"{STREAM} --predictor X", f"{EVALUATE} --predictor X", SWEEP])
def test_debug_shows_where_a_plugin_failed(cli, line, name, status):
    Path("grid.toml").write_text(f'{GRID}policies = "viewport"\npredictor = "my.py:{name}"')
    line = line.replace("X", f"my.py:{name}")
    assert "deep_inside" not in cli(line, status).err
    shown = cli(f"{line} --debug", status).err
    assert 'in deep_inside\n    raise KeyError("mine")' in shown
    assert "(my.py, line 27)" in shown.splitlines()[-1]
