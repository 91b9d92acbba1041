import csv
import json
import os
import subprocess
import sys
from contextlib import ExitStack

import polars as pl
import pytest

import tilecast
from helpers import TILECAST, TINY, contents, wait_for, write_head
from tilecast import InputError
from tilecast.experiments.sweep.run import SessionsFailed

EXPERIMENT = """
packages = [{package}]
heads = ["heads"]
bandwidths = ["300k", {{ trace = "link.csv", scale = [1, 2], offset = 1 }}]
predictors = ["static"]
rtt = [10, 40]
policies = ["monolithic", {{ policy = "ilp", nu = 0.4 }}, "expected", "my.py:Random"]
"""
PLUGIN = """
import os, pathlib, time
import numpy as np
from limits import WORST

class Random:
    def choose(self, situation):
        if trap := os.environ.get("TRAP"):
            pathlib.Path(trap).touch()
            time.sleep(60)
        return np.random.randint(WORST + 1, size=8)

class Fussy:
    def choose(self, situation):
        assert situation.rtt_s > 0.02, "too fast"
        return [2] * 8
"""


def lay_out(folder, package):
    write_head(folder / "heads" / "still.csv", [0, 3], 0)
    write_head(folder / "heads" / "=1+1.csv", [0, 3], [0, 170])
    (folder / "link.csv").write_text("time_s,rate_kbps\n0,900\n1,100\n2,500")
    (folder / "my.py").write_text(PLUGIN)
    (folder / "limits.py").write_text("WORST = 2")
    (folder / "grid.toml").write_text(EXPERIMENT.format(package=json.dumps(str(package))))
    return folder / "grid.toml"


@pytest.fixture
def experiment(small_package, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lay_out(tmp_path, small_package)


@pytest.fixture(scope="module")
def reference(small_package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    tilecast.sweep(lay_out(folder, small_package), folder / "out", jobs=1)
    return folder / "out"


def played(experiment, out):
    """How many sessions a sweep had to play."""
    steps = []
    tilecast.sweep(experiment, out, jobs=1, progress=lambda *step: steps.append(step))
    return steps[-1][0] - steps[0][0]


def test_each_row_is_the_session_that_stream_plays(small_package, reference):
    table = pl.read_parquet(reference / "sessions.parquet")
    assert len(table) == 2 * 3 * 2 * 4
    assert table["contender"].unique(maintain_order=True).to_list()[:2] == [
        "monolithic",
        "ilp nu=0.4",
    ]
    chosen = table.filter(head="heads/=1+1.csv", link="link.csv scale=2 offset=1", rtt_ms=10)
    for row in chosen.head(3).to_dicts():
        run = tilecast.stream(
            small_package,
            head=reference.parent / row["head"],
            bandwidth=reference.parent / "link.csv",
            **{name: row[name] for name in ("policy", "predictor", "nu", "solver")},
            bandwidth_scale=2,
            bandwidth_offset_s=1,
            rtt_ms=10,
        )
        assert (row["ws_psnr_db"], row["bytes"]) == (run.summary.ws_psnr_db, run.summary.bytes)
        assert (row["condition"], row["link_bps"], row["solver"]) == ("rtt=10", 1e6, "fast")
    assert str(reference.parent) not in (reference / "sessions.csv").read_text()


def test_a_name_stays_text_in_a_spreadsheet(reference):
    rows = list(csv.DictReader((reference / "sessions.csv").read_text().splitlines()))
    assert {row["viewer"] for row in rows} == {"still", "'=1+1"}
    assert set(pl.read_parquet(reference / "sessions.parquet")["viewer"]) == {"still", "=1+1"}


@pytest.mark.slow
def test_two_workers_give_the_same_files(experiment, reference, tmp_path):
    subprocess.run(
        [*TILECAST, "sweep", experiment, "--out", tmp_path / "out", "--jobs=2"], check=True
    )
    for name in ("sessions.csv", "sessions.parquet"):
        assert (tmp_path / "out" / name).read_bytes() == (reference / name).read_bytes()


def test_a_resume_plays_only_what_is_missing_or_changed(experiment, reference, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "sweep.json").write_bytes((reference / "sweep.json").read_bytes())
    lines = (reference / "journal.jsonl").read_text().splitlines(keepends=True)
    (out / "journal.jsonl").write_text("".join(lines[:40]) + lines[40][:50])  # as a kill leaves it
    assert played(experiment, out) == 8
    assert (out / "sessions.csv").read_bytes() == (reference / "sessions.csv").read_bytes()
    assert played(experiment, out) == 0
    write_head(tmp_path / "heads" / "still.csv", [0, 3], 5)
    assert played(experiment, out) == 24
    (tmp_path / "link.csv").write_text("time_s,rate_kbps\n0,800\n1,100\n2,500")
    assert played(experiment, out) == 32
    (tmp_path / "limits.py").write_text("WORST = 0  # which the plug-in imports")
    assert played(experiment, out) == 12
    table = pl.read_parquet(out / "sessions.parquet").filter(contender="my.py:Random")
    assert table["media_bytes"].n_unique() == 1


def test_a_resume_follows_positions_and_helpers_in_folders(small_package, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    head = "time_s,yaw_deg,pitch_deg,forward_m,right_m,up_m\n0,0,0,0,0,1\n3,0,0,{},0,1"
    for name, text in {
        "p1/head.csv": head.format(1),
        "p2/head.csv": head.format(2),
        "kit/limits.py": "WORST = 2",
        "my.py": PLUGIN.replace("from limits", "from kit.limits"),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    experiment = {"packages": small_package, "heads": "p*/head.csv", "bandwidths": "1M"}
    experiment |= {"policies": "my.py:Random", "predictor": "static"}
    assert played(experiment, "out") == 2
    assert pl.read_parquet("out/sessions.parquet")["viewer"].n_unique() == 2
    (tmp_path / "p2/head.csv").write_text(head.format(3))
    assert played(experiment, "out") == 1

    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "kit/limits.py").write_text("WORST = 1")
    with pytest.raises(KeyboardInterrupt):
        tilecast.sweep(experiment, "out", progress=interrupt)
    with pytest.raises(InputError, match="unfinished"):
        tilecast.report("out")
    assert played(experiment, "out") == 2


@pytest.mark.slow
def test_a_failed_session_is_reported_and_spoils_its_mean(experiment, tmp_path):
    experiment.write_text(experiment.read_text().replace("Random", "Fussy"))
    with pytest.warns(SessionsFailed, match="of 48 sessions failed.*too fast"):
        table = tilecast.sweep(experiment, tmp_path / "out", jobs=1)
    failed = table.filter(pl.col("error").is_not_null())
    assert set(failed["contender"]) == {"my.py:Fussy"}
    assert 0 < len(failed) < 12
    means = table.group_by("contender").agg(pl.col("ws_psnr_db").mean())
    assert means.filter(pl.col("ws_psnr_db").is_nan())["contender"].to_list() == ["my.py:Fussy"]
    command = [*TILECAST, "sweep", experiment, "--out", tmp_path / "out", "--jobs=1"]
    again = subprocess.run(command, capture_output=True, text=True)
    assert (again.returncode, again.stderr.splitlines()[-1][:6]) == (1, "error:")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rtt =", "rt =", "no setting rt. Is it rtt"),
        ("[10, 40]", "[10, -1]", "--rtt -1"),
        ("[10, 40]", "[]", "empty list"),
        ("[10, 40]", "[10, 40", "not TOML.*line"),
        ('"expected"', '"monolithic"', "in the grid twice"),
        ('"expected"', '"best"', "name one of"),
        ('"heads"]', '"heads/*.txt"]', "nothing matches"),
        ('"300k"', '"gone.csv"', "no such file"),
        ("Random", "Gone", "has no Gone"),
        ("heads =", "#", "heads is missing"),
        ('["heads"]', '["heads", "./heads"]', "in the grid twice"),
        ('["heads"]', '[{ trace = "heads", rtt = 9 }]', "rtt is set for a package or head"),
        ("offset = 1", 'policy = "ilp"', "list the policies under policies"),
        ("offset = 1", "nu = 0", "nu is set for both a policy and a link"),
        ("nu = 0.4", "rtt = 5", "compared with no other"),
        ("rtt =", "settings.rtt = 3\nrtt =", "rtt is set at the top and under"),
        ("rtt =", "fov = [60, 110]\nrtt =", "one view or several"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(experiment, tmp_path, old, new, cause):
    experiment.write_text(experiment.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        tilecast.sweep(experiment, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_files_is_left_alone(experiment, tmp_path):
    with pytest.raises(InputError, match="holds other files"):
        tilecast.sweep(experiment, tmp_path / "heads")


@pytest.mark.slow
@pytest.mark.realtime
def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(
    experiment, reference, scene, tmp_path
):
    def start(*arguments, **variables):
        process = subprocess.Popen(arguments, env=os.environ | variables, stderr=subprocess.DEVNULL)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    dask, local = [sys.executable, "-m", "dask"], ["--host=127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address=127.0.0.1:0"]
    card, trap = tmp_path / "scheduler.json", tmp_path / "trap"
    with ExitStack() as stack:
        start(*dask, "scheduler", "--port=0", f"--scheduler-file={card}", *local)
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        worker = [*dask, "worker", address, "--nthreads=1", "--no-nanny", *local]
        doomed = start(*worker, TRAP=str(trap))
        sweep = start(
            *TILECAST, "sweep", experiment, "--out", tmp_path / "out", "--scheduler", address
        )
        wait_for(trap.exists)
        start(*worker)
        doomed.kill()
        assert sweep.wait(60) == 0
        tilecast.prepare(
            scene, tmp_path / "far", size="64x32", duration_s=2, scheduler=address, **TINY
        )
    assert (tmp_path / "out/sessions.csv").read_bytes() == (reference / "sessions.csv").read_bytes()
    tilecast.prepare(scene, tmp_path / "near", size="64x32", duration_s=2, **TINY)
    assert contents(tmp_path / "far") == contents(tmp_path / "near")
