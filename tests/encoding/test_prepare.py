"""Preparing can be interrupted and repeated, and loses nothing."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

import tilecast
from helpers import ROOT, TILECAST, TINY, contents, counting, decoded, ffmpeg, wait_for, write_video
from tilecast import InputError
from tilecast.cli.main import main
from tilecast.dash.package import PackageFolder
from tilecast.dash.recipe import Recipe

# As Tilecast 0.1.0 wrote it.
FORMAT_1 = b"""
{"format":1, "media":"media-022530eb", "source_name":"t.mp4",
"source_sha256":"a88dbfcbec7715c31a1b519a1a5def8bf88a3f11bf89e3e625a14ea8ca26268c",
"projection":"erp", "stereo":"mono", "frame_rate":"25", "start_frame":0, "frames":25,
"segment_frames":25, "size":[64, 32], "grid":[1, 2], "blocks_per_tile":[2, 2],
"cells_per_block":[8, 8], "qps":[32], "fallback_size":[16, 16], "fallback_qp":37,
"preset":"superfast", "encoder":"libx265 in PyAV 18.1.1", "codec":"hevc"}
"""


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "video.mp4", counting(45))


@pytest.mark.slow
@pytest.mark.realtime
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


@pytest.mark.parametrize("qps", ["30", "31"], ids=["same recipe", "another recipe"])
def test_an_interrupted_overwrite_resumes(video, tmp_path, qps):
    def interrupt(done, _):
        if done:
            raise KeyboardInterrupt

    folder = tilecast.prepare(video, tmp_path / "package", **TINY)
    settings, counts = TINY | {"qps": qps, "overwrite": True}, []
    with pytest.raises(KeyboardInterrupt):
        tilecast.prepare(video, folder, progress=interrupt, **settings)
    tilecast.prepare(video, folder, progress=lambda done, _: counts.append(done), **settings)
    assert counts == [1, 2]
    assert contents(folder) == contents(tilecast.prepare(video, tmp_path / "new", **settings))


def test_a_package_that_lacks_a_file_or_part_of_one_is_mended(video, tmp_path):
    folder = tilecast.prepare(video, tmp_path / "package", **TINY)
    whole, counts = contents(folder), []
    for pattern, kept_bytes, segments_kept in [
        ("*/00001/t1-q30.m4s", 0, 1),
        ("*/00000/fallback.m4s", 50, 1),
        ("*/init-keyed-32x32.mp4", 0, 1),
        ("*/init-tile-*", 0, 2),
        ("*/tiles.npz", 0, 2),
        ("*/tiles-packed.npz", 0, 2),
    ]:
        (path,) = folder.glob(pattern)
        if kept_bytes:
            os.truncate(path, kept_bytes)
        else:
            path.unlink()
        counts.clear()
        tilecast.prepare(video, folder, progress=lambda done, _: counts.append(done), **TINY)
        assert (counts[0], contents(folder)) == (segments_kept, whole), pattern


def test_the_preview_shows_the_sphere_that_was_encoded_and_is_named(tmp_path, capsys):
    left_eye = np.broadcast_to(np.repeat([16, 235], 32), (2, 32, 64))
    video = write_video(tmp_path / "v.mp4", np.concatenate([left_eye, 251 - left_eye], axis=1))
    flags = [f"--{name}={value}" for name, value in TINY.items()]
    assert main(["prepare", str(video), str(tmp_path / "package"), "--stereo=tb", *flags]) == 0
    assert str(tmp_path / "package" / "preview.jpg") in capsys.readouterr().out
    picture = np.asarray(Image.open(tmp_path / "package" / "preview.jpg").convert("L"))
    assert picture == pytest.approx(np.broadcast_to(np.repeat([0, 255], 32), (32, 64)), abs=8)


def test_a_users_own_preview_is_not_replaced(video, tmp_path):
    folder = tilecast.prepare(video, tmp_path / "package", **TINY)
    Image.new("L", (8, 8)).save(folder / "preview.jpg")
    before = contents(folder)
    with pytest.raises(InputError, match="Move it"):
        tilecast.prepare(video, folder, overwrite=True, **TINY)
    assert contents(folder) == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only Unicode names")
def test_names_and_titles_need_not_be_utf_8(tmp_path, capsys):
    name = os.fsdecode("café".encode("latin-1"))
    title = "-metadata", f"title={name}", "-metadata:s:v", f"handler_name={name}"
    video = write_video(tmp_path / f"{name}.mp4", counting(2), options=title)
    flags = [f"--{name}={value}" for name, value in TINY.items()]
    assert main(["prepare", str(video), str(tmp_path / name), *flags]) == 0
    assert "preview.jpg" in capsys.readouterr().out
    assert tilecast.inspect(tmp_path / name)["source_name"] == "caf\N{REPLACEMENT CHARACTER}.mp4"


def test_a_stored_recipe_keeps_its_media_folder_and_another_reading_gets_another():
    stored = Recipe.parse(FORMAT_1, "package.json")
    assert stored.named().media == stored.media
    assert stored.model_copy(update={"front_deg": (90.0, 0.0, 0.0)}).named().media != stored.media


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
