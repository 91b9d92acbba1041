"""Preparing can be interrupted and repeated, and loses nothing."""

import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import tilecast
from helpers import ROOT, TILECAST, TINY, contents, counting, decoded, ffmpeg, wait_for, write_video
from tilecast import InputError
from tilecast.cli.main import main
from tilecast.dash.package import PackageFolder


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "video.mp4", counting(45))


def test_a_killed_run_resumes_to_the_same_bytes_and_leaves_no_worker(scene, tmp_path):
    options = {"size": "256x128", "grid": "2x4", "qps": "27,37", "segment": "0.5"}
    flags = [f"--{name}={value}" for name, value in options.items()]
    command = [*TILECAST, "prepare", scene, tmp_path / "killed", *flags, "--jobs=2"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: list(tmp_path.glob("killed/*/0000[0-9]")))
        workers = psutil.Process(process.pid).children(recursive=True)
        with pytest.raises(InputError, match="another `tilecast prepare`"):
            tilecast.prepare(scene, tmp_path / "killed", overwrite=True)
        process.kill()
    assert workers
    wait_for(lambda: not any(is_working(worker) for worker in workers))
    with pytest.raises(InputError, match="unfinished"):
        tilecast.inspect(tmp_path / "killed")

    counts = []
    options["segment_s"] = options.pop("segment")
    tilecast.prepare(scene, tmp_path / "killed", progress=lambda n, _: counts.append(n), **options)
    tilecast.prepare(scene, tmp_path / "whole", jobs=1, **options)
    assert 0 < counts[0] < counts[-1] == 16
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")


def is_working(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_finished_package_is_left_as_it_is(video, tmp_path):
    folder = tilecast.prepare(video, tmp_path / "package", **TINY)
    written = {path: path.stat().st_mtime_ns for path in folder.rglob("*.*")}
    tilecast.prepare(video, folder, **TINY)
    with pytest.raises(InputError, match=r"qps .*30.*--overwrite"):
        tilecast.prepare(video, folder, **TINY | {"qps": "31"})
    with pytest.raises(InputError, match="another video"):
        tilecast.prepare(write_video(tmp_path / "other.mp4", counting(45) + 1), folder, **TINY)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*.*")} == written


def test_overwrite_replaces_the_package_and_nothing_else(video, tmp_path):
    folder = tilecast.prepare(video, tmp_path / "package", **TINY)
    (folder / "notes.txt").write_text("mine")
    tilecast.prepare(video, folder, overwrite=True, **TINY | {"qps": "31"})
    assert {path.name for path in folder.rglob("t0-*")} == {"t0-q31.m4s"}
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["thesis.tex", "package.json"])
def test_someone_elses_folder_is_never_used(video, tmp_path, name):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text("{}")
    with pytest.raises(InputError):
        tilecast.prepare(video, tmp_path / "mine", overwrite=True, **TINY)
    assert contents(tmp_path / "mine") == {name: b"{}"}


def test_the_script_is_the_same_command(video, tmp_path):
    script = [sys.executable, ROOT / "scripts" / "prepare_tiles.py", video, tmp_path / "script"]
    flags = [f"--{name}={value}" for name, value in (TINY | {"jobs": 2}).items()]
    result = subprocess.run([*script, *flags], check=True, capture_output=True, text=True)
    assert result.stderr == "encoding: 1/2\nencoding: 2/2\n"
    from_python = tilecast.prepare(video, tmp_path / "python", **TINY)
    assert contents(tmp_path / "script") == contents(from_python)


@pytest.mark.parametrize(
    ("codec", "name"), [("hevc", "hvc1.1."), ("h264", "avc1.64"), ("av1", "av01.0.")]
)
def test_each_codec_plays_in_order_with_one_key_frame_across_a_scene_cut(tmp_path, codec, name):
    luma = counting(20, 128, 64) + 100 * (np.arange(20) >= 5)[:, None, None]
    sound = "-f", "lavfi", "-i", "sine=d=0.7", "-qp", "0"
    ffmpeg("-i", write_video(tmp_path / "mute.mp4", luma), *sound, tmp_path / "video.mp4")
    settings = TINY | {"codec": codec, "qps": "10,20", "segment_s": 0.4, "preset": "superfast"}
    folder = tilecast.prepare(tmp_path / "video.mp4", tmp_path / "package", **settings)
    for stream in PackageFolder(folder).package.manifest.tiles[1]:
        frames = decoded(folder, stream, range(2))
        assert stream.codecs.startswith(name)
        assert [n for n, frame in enumerate(frames) if frame.key_frame] == [0, 12]
        assert np.diff([frame.time for frame in frames]) == pytest.approx([1 / 30] * 19)
        brightness = [frame.to_ndarray()[:64].mean() for frame in frames]
        assert brightness == pytest.approx(luma.mean(axis=(1, 2)), abs=1.5)
        assert b"x26" not in (folder / stream.segment_path(0)).read_bytes()  # no banner


def test_a_dry_run_writes_nothing_and_foresees_the_files(scene, small_package, tmp_path, capsys):
    options = (
        "--size=256x128",
        "--grid=2x4",
        "--qps=22,32,42",
        "--duration=3",
        "--dry-run",
        "--json",
    )
    assert main(["prepare", str(scene), str(tmp_path / "package"), *options]) == 0
    cost, files = json.loads(capsys.readouterr().out), contents(small_package)
    assert not (tmp_path / "package").exists()
    assert cost["files"] == len(files)
    assert cost["disk_bytes"] == pytest.approx(sum(map(len, files.values())), rel=0.1)


def test_a_full_disk_leaves_no_package_that_looks_whole(video, tmp_path, monkeypatch):
    write_bytes = Path.write_bytes

    def until_full(path, data):
        if path.name.startswith("manifest"):
            write_bytes(path, data[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", until_full)
        tilecast.prepare(video, tmp_path / "package", **TINY)
    with pytest.raises(InputError, match="unfinished"):
        tilecast.inspect(tmp_path / "package")
    assert tilecast.inspect(tilecast.prepare(video, tmp_path / "package", **TINY))["segments"]
