"""Traces with gaps, names that are not UTF-8, and URLs with secrets."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from aiohttp import web

import tilecast
from clock import on_test_clock
from faulty import serving
from helpers import contents, write_head

GRID = 'packages = "{}"\nheads = "{}"\nbandwidths = "{}"\npolicies = "{}"'


def test_a_gap_in_tracking_is_left_out_of_every_score(cli):
    write_head(Path("gap.csv"), np.r_[0:1:0.05, 6:8.01:0.05], np.r_[[0] * 20, [120] * 41])
    stream = "stream package --head gap.csv --bandwidth 1M --policy monolithic --out run --json"
    printed, frames = cli(stream), pl.read_csv("run/frames.csv")
    tracked_db = frames.filter(~pl.col("frame").is_between(23, 143))["ws_psnr_db"]
    assert frames["ws_psnr_db"].count() == tracked_db.count() == 71
    assert json.loads(printed.out)["ws_psnr_db"] == pytest.approx(tracked_db.mean(), abs=1e-3)
    Path("grid.toml").write_text(GRID.format("package", "gap.csv", "1M", "monolithic"))
    for notes in (printed.err, cli("sweep grid.toml --out out --jobs 1").err):
        assert "not tracked for 5.05 s" in notes
    (swept_db,) = pl.read_csv("out/sessions.csv")["ws_psnr_db"]
    assert swept_db == pytest.approx(tracked_db.mean(), abs=1e-3)


def test_angles_that_look_like_radians_are_noted(cli):
    write_head(Path("small.csv"), np.arange(161) / 20, np.sin(np.arange(161) / 20))
    notes = cli("stream package --head small.csv --bandwidth 1M --policy monolithic").err
    assert "name its columns yaw_rad" in notes


def test_latin_1_names_are_stored_with_escapes(cli):
    name = os.fsdecode(b"caf\xe9")
    try:
        Path("package").rename(name)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    shutil.copy("short.csv", f"{name}.csv")
    Path(f"{name}.txt").write_text("time_s,rate_mbps\n0,1\n1,2")
    Path(f"{name}.py").write_text(
        "class Mine:\n def __init__(self, file=''): pass\n def choose(self, _): return [0] * 18"
    )
    inputs = f"{name} --head {name}.csv --bandwidth {name}.txt --policy {name}.py:Mine"
    cli(f"stream {inputs} --predictor static --set file={name} --out {name}.run --trace")
    summary = json.loads(Path(f"{name}.run/summary.json").read_text("utf-8"))
    assert (summary["head"], summary["set"]) == (r"caf\xe9.csv", {"file": r"caf\xe9"})
    grid = {"packages": name, "heads": f"{name}.csv", "bandwidths": f"{name}.txt"}
    grid |= {"policies": f"{name}.py:Mine", "predictor": "static", "set": {"file": name}}
    assert tilecast.sweep(grid, f"{name}.sweep", jobs=1)["link"].to_list() == [r"caf\xe9.txt"]
    cli(f"report {name}.run")
    assert r"caf\xe9.py:Mine" in Path(f"{name}.run/report/index.html").read_text("utf-8")


@on_test_clock
async def test_a_token_reaches_no_other_origin_and_no_file(workplace):
    asked = []

    async def record(request, *_):
        asked.append(f"{request.rel_url} {request.headers}")

    async def point_elsewhere(request, *_):
        if request.path == "/manifest.mpd":
            text = Path("package/manifest.mpd").read_text("utf-8")
            return web.Response(text=text.replace('media="', f'media="{other}/'))
        return web.Response(status=404) if request.path == "/package.json" else None

    session = {"head": "short.csv", "bandwidth": "1M", "policy": "monolithic", "trace": True}
    async with (
        serving(Path("package"), record) as other,
        serving(Path("package"), point_elsewhere) as url,
    ):
        address = url.replace("//", "//me:hunter2@") + "?token=hunter2"
        assert (await tilecast.stream_async(address, out="run", **session)).summary.complete
    assert len(asked) >= 3
    assert not [each for each in asked if "hunter2" in each or "Authorization" in each]
    assert not [name for name, data in contents(Path("run")).items() if b"hunter2" in data]
