"""Contenders with their own packages and links."""

import json
import shutil
from pathlib import Path

import pytest

import tilecast
from helpers import TINY, write_head
from tilecast import InputError
from tilecast.experiments.report import comparison, figures
from tilecast.experiments.sweep.table import read_table

SHARED = {"heads": "all.csv", "bandwidths": "1M", "predictor": "static"}
LONG = {"name": "long", "policy": "monolithic", "package": "long"}


@pytest.fixture(scope="module")
def packages(scene, tmp_path_factory):
    """Two packages of the same 5 s, in segments of 1 s and of 2 s."""
    folder = tmp_path_factory.mktemp("videos")
    settings = TINY | {"size": "64x32", "duration_s": 5, "codec": "h264", "qps": "22,42"}
    tilecast.prepare(scene, folder / "short", **settings)
    tilecast.prepare(scene, folder / "long", segment_s=2, **settings)
    return folder


@pytest.fixture(autouse=True)
def _inputs(packages, tmp_path, monkeypatch):
    shutil.copytree(packages, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    write_head(tmp_path / "all.csv", [0, 5], [0, 90])


def copy(package, name, **fields):
    """A package that claims to have been made in another way."""
    recipe = Path(shutil.copytree(package, name), "package.json")
    recipe.write_text(json.dumps(json.loads(recipe.read_text()) | fields))


def sweep(*policies, out=None, **keys):
    return tilecast.sweep(SHARED | {"policies": policies} | keys, out, jobs=1)


def test_a_contender_plays_its_own_package_from_the_experiments_folder():
    Path("study").mkdir()
    Path("study/grid.toml").write_text(
        'packages = "../short"\nheads = "../all.csv"\nbandwidths = "1M"\npredictor = "static"\n'
        'policies = [{ name = "long", policy = "monolithic", package = "../long" }, "viewport"]'
    )
    table = tilecast.sweep("study/grid.toml", "out", jobs=1)
    assert table.select("contender", "video", "package", "packaging").rows() == [
        ("long", "../short", "../long", "whole picture, 2 s segments, h264"),
        ("viewport", "../short", "../short", "1x2 tiles, 1 s segments, shared key frames, h264"),
    ]
    alone = tilecast.stream(
        "long", head="all.csv", bandwidth="1M", policy="monolithic", predictor="static"
    ).summary
    assert table.select("ws_psnr_db", "bytes").row(0) == (alone.ws_psnr_db, alone.bytes)
    assert table["package_sha256"].n_unique() == 2
    assert list(read_table(Path("out"))[0].storage_bytes) == ["../long", "../short"]


def test_several_packages_give_a_contender_each_and_need_no_shared_one():
    copy("long", "other/long", preset="slow")
    table = sweep(LONG | {"name": "whole", "package": ["sh*", "long", "other/long"]})
    names = [f"whole package={name}" for name in ("short", "long", "other/long")]
    assert table["contender"].to_list() == names
    assert set(table["video"]) == {"scene.mp4"}


def test_an_entry_keeps_its_name_over_several_videos():
    copy("short", "b-short", source_sha256="b")
    copy("long", "b-long", source_sha256="b")
    table = sweep(LONG | {"package": "*long"}, packages=["short", "b-short"])
    assert table.select("video", "contender", "package").rows() == [
        ("short", "long", "long"),
        ("b-short", "long", "b-long"),
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"source_sha256": "b", "source_name": "b.mp4"}, "it was made from another source .*b.mp4"),
        ({"stereo": "tb", "track": 1}, "its stereo is tb, not mono; its track is 1, not 0"),
        ({"front_deg": [90, 0, 0]}, r"its front_deg is \(90.0"),
        ({"start_frame": 24}, "its start_frame is 24, not 0"),
    ],
)
def test_a_package_of_another_video_is_refused_with_the_difference(fields, cause):
    copy("long", "odd", **fields)
    with pytest.raises(InputError, match=f"odd can't be compared with short: {cause}"):
        sweep(LONG | {"package": "odd"}, packages="short", out="out")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("policies", "keys", "cause"),
    [
        ([LONG], {"packages": ["short", "long"]}, "could be compared with short or long"),
        ([LONG], {"packages": ["short", "b"]}, "no contender has a package .* as b"),
        ([LONG | {"package": ["long", "b"]}], {}, "b can't be compared with long"),
        ([LONG, "expected"], {}, "packages is missing"),
        ([LONG, LONG | {"package": "short"}], {}, "long, 1M is in the grid twice"),
        ([LONG | {"package": {"path": "long"}}], {}, "a folder, a pattern or a list"),
        ([LONG | {"packages": "long"}], {}, "Is it package"),
    ],
)
def test_an_unclear_choice_of_package_is_refused(policies, keys, cause):
    copy("long", "b", source_sha256="b")
    with pytest.raises(InputError, match=cause):
        sweep(*policies, **keys)


def test_a_viewer_plays_the_same_frames_on_the_same_link_in_every_package():
    write_head(Path("late.csv"), [1, 5], 0)
    write_head(Path("early.csv"), [0, 3], 0)
    Path("link.csv").write_text("time_s,rate_kbps\n0,900\n1,100\n2,500")
    link = {"trace": "link.csv", "mean": "300k"}
    heads = ["all.csv", "late.csv", "early.csv"]
    keys = {"packages": "short", "heads": heads, "bandwidths": link, "out": "out"}
    assert sweep("monolithic", **keys)["played_s"].to_list() == [5, 4, 3]

    table = sweep("monolithic", LONG, **keys)
    assert table["played_s"].to_list() == [5, 5, 3, 3, 2, 2]
    assert table.select("link", "link_bps").n_unique() == 1
    assert "cut to 2.0 to 5.0 s" in table["notes"][2]
    # Of the first three sessions, only the two that are now shorter were played again.
    assert len(Path("out/journal.jsonl").read_text().splitlines()) == 3 + 5


def test_a_viewer_who_covers_no_segment_of_the_longest_is_refused():
    write_head(Path("middle.csv"), [1, 3], 0)
    with pytest.raises(InputError, match=r"together only every 2 s, and .*middle.csv covers no"):
        sweep("monolithic", LONG, packages="short", heads="middle.csv")


def test_the_report_compares_packages_in_one_figure_and_states_their_packaging(monkeypatch):
    drawn = []
    monkeypatch.setattr(figures, "curves", lambda *arguments: drawn.append(arguments))
    monkeypatch.setattr(figures, "side_by_side", lambda *_: None)
    own = LONG | {"bandwidths": ["20k", "40k", "1M"]}
    table = sweep("viewport", own, packages="short", bandwidths=["50k", "90k", "1M"], out="out")
    assert table["link"].to_list() == ["50k", "90k", "1M", "20k", "40k", "1M"]

    section, _storage = comparison.sections(*read_table(Path("out")), "long", None)
    _, caption, _, lines = drawn[0]
    assert list(lines) == ["viewport", "long"]
    assert "long: whole picture, 2 s segments, h264, from long." in caption
    savings = section.tables[0]
    assert savings.caption.startswith("Bits against long (whole picture, 2 s segments, h264)")
    assert [str(row[0]) for row in savings.rows] == [
        "viewport; 1x2 tiles, 1 s segments, shared key frames, h264"
    ]
    assert any("played on different links" in notice for notice in section.notices)
