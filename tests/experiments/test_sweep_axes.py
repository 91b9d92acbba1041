"""Seeds, settings with no effect, and notes."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tilecast
from tilecast import InputError
from tilecast.experiments import curves, statistics

INPUTS = {"packages": "package", "heads": "short.csv"}


def test_seeds_give_other_links_that_are_paired_and_averaged_into_one_curve(workplace):
    link = {"trace": "fluctuating:200k,spread=0.2", "scale": [1, 2, 3]}
    grid = {"bandwidths": link, "seeds": [0, 1], "predictor": "static"}
    table = tilecast.sweep(INPUTS | grid | {"policies": ["monolithic", "viewport"]}, jobs=1)
    whole, tiled = table.partition_by("contender")
    assert whole["startup_s"].n_unique() == whole["link"].n_unique() == 6
    assert tiled["link"].to_list() == whole["link"].to_list()
    gap = statistics.paired(tiled, whole, pl.col("startup_s")).value
    assert gap == pytest.approx((tiled["startup_s"] - whole["startup_s"]).mean())
    points = curves.points(tiled).sort("link_bps")
    assert points["link_bps"].to_list() == [200_000, 400_000, 600_000]
    assert points["link"][0] == "fluctuating:200k,spread=0.2 scale=1"
    by_seed = np.array([tiled.filter(seed=seed)["ws_psnr_db"] for seed in (0, 1)])
    assert points["quality_db"].to_numpy() == pytest.approx(by_seed.mean(axis=0))


def test_a_policy_with_a_seed_of_its_own_is_not_paired_with_another_link(workplace):
    policies = ["monolithic", {"policy": "monolithic", "name": "lucky", "seed": 7}]
    table = tilecast.sweep(INPUTS | {"bandwidths": "fluctuating:1M", "policies": policies}, jobs=1)
    assert table["link"].to_list() == ["fluctuating:1M", "fluctuating:1M seed=7"]


def test_a_setting_is_an_axis_only_where_it_counts_and_sweep_prints_its_notes(cli):
    Path("grid.toml").write_text(
        'packages = "package"\nheads = "short.csv"\nbandwidths = "1M"\npredictor = "static"\n'
        'policies = ["monolithic", "viewport"]\nmargin = [0, 20]\nnu = [0, 1]\nseed = 3'
    )
    notes = cli("sweep grid.toml --out out --jobs 1").err
    contenders = pl.read_csv("out/sessions.csv")["contender"].to_list()
    assert contenders == ["monolithic", "viewport margin=0", "viewport margin=20"]
    for note in ("--nu had no effect", "--seed had no effect", "The head trace covers 0.0 to 3.0"):
        assert f"for 3 of 3 sessions: {note}" in notes
    assert "--margin" not in notes


def test_contenders_that_differ_only_in_a_setting_with_no_effect_are_refused(workplace):
    policies = [{"policy": "flare", "nu": nu} for nu in (0, 1)]
    with pytest.raises(InputError, match="twice, apart from settings with no effect"):
        tilecast.sweep(INPUTS | {"bandwidths": "1M", "policies": policies})
