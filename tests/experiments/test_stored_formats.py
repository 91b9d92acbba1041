"""What release 0.1.0 stored still opens, and gives the figures that it stored."""

import json
import shutil
from pathlib import Path

import av
import polars as pl
import pytest

import tilecast


def test_inspect_reads_each_kind(stored):
    kinds = "package", "run", "sweep", "evaluation"
    package, run, sweep, evaluation = found = [tilecast.inspect(stored / each) for each in kinds]
    assert [(each["kind"], each["format"]) for each in found] == [(each, 1) for each in kinds]
    assert (package["segments"], package["qps"], run["ws_psnr_db"]) == (8, [24, 33, 42], 37.6423)
    assert (sweep["sessions"], sweep["contenders"]) == (24, ["monolithic", "expected"])
    assert evaluation["predictors"][0] == "static"


@pytest.mark.slow
def test_the_run_scores_as_it_was_logged_and_renders_whole(stored, tmp_path):
    logged = pl.read_csv(stored / "run/segments.csv")["ws_psnr_db"].to_list()
    score = tilecast.score(stored / "run", "synthetic", jobs=1)
    assert score.segments == pytest.approx(logged, abs=0.1)
    with av.open(tilecast.render(stored / "run", out=tmp_path / "run.mp4", width=64)) as video:
        assert video.streams.video[0].frames == 192


@pytest.mark.parametrize("kind", ["run", "sweep", "evaluation"])
def test_a_report_shows_the_stored_figures(stored, tmp_path, kind):
    sessions = pl.read_csv(stored / "sweep/sessions.csv").filter(contender="expected")
    entry = json.loads((stored / "evaluation/evaluation.json").read_text())["entries"][0]
    figures = {
        "run": json.loads((stored / "run/summary.json").read_text())["ws_psnr_db"],
        "sweep": sessions["ws_psnr_db"].mean(),
        "evaluation": entry["measures"]["error_deg"]["1"]["value"],
    }
    tilecast.report(stored / kind, tmp_path)
    assert f"& {figures[kind]:.2f}" in "".join(each.read_text() for each in tmp_path.glob("*.tex"))


def test_a_resumed_sweep_plays_again_with_todays_code_and_keeps_the_old_journal(stored, workplace):
    journal = shutil.copytree(stored / "sweep", Path("sweep")) / "journal.jsonl"
    before = journal.read_text()
    grid = {"packages": "package", "heads": "heads/viewer0.csv", "bandwidths": "400k"}
    table = tilecast.sweep(grid | {"policies": "monolithic"}, "sweep", jobs=1)
    assert len(journal.read_text().removeprefix(before).splitlines()) == 1
    # The link carries the best quality throughout, so a change of player can't change this.
    assert table["ws_psnr_db"].to_list() == [37.9505]
