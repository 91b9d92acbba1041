"""The flat picture of the viewport: `render`, SSIM and VMAF."""

import json

import av
import numpy as np
import pytest

import tilecast
from helpers import ffmpeg, write_video
from tilecast import InputError
from tilecast.encoding.vmaf import vmaf


@pytest.fixture(scope="module")
def runs(small_package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    (folder / "head.csv").write_text(
        "time_s,yaw_deg,pitch_deg,roll_deg\n0,170,-20,15\n3,170,-20,15"
    )
    session = {"head": folder / "head.csv", "predictor": "static"}
    tilecast.stream(small_package, bandwidth="100M", out=folder / "good", **session)
    tilecast.stream(
        small_package, bandwidth="10k", policy="monolithic", out=folder / "poor", **session
    )
    return folder / "good", folder / "poor"


def luma_of(path):
    with av.open(path) as video:
        return np.array([f.to_ndarray()[: f.height] for f in video.decode(video=0)], float)


def test_the_video_is_what_ffmpeg_projects_from_the_source(runs, scene, tmp_path):
    ours = luma_of(tilecast.render(runs[0], out=tmp_path / "ours.mp4", width=128))[:, :128]
    view = "v360=e:flat:h_fov=100:v_fov=100:w=128:h=128:interp=cubic:yaw=170:pitch=-20:roll="

    def error(roll_deg):
        theirs = tmp_path / "theirs.mp4"
        ffmpeg("-i", scene, "-t", 3, "-vf", f"scale=256:128,{view}{roll_deg}", "-qp", 0, theirs)
        return np.mean((luma_of(theirs) - ours) ** 2)

    assert len(ours) == 72
    assert error(15) < 0.2 * error(-15)


def test_side_by_side_a_stall_freezes_one_half(runs, tmp_path):
    stall_s = tilecast.inspect(runs[1])["stall_s"]
    video = luma_of(tilecast.render(*runs, out=tmp_path / "both.mkv", width=64))
    assert stall_s > 0.5
    assert video.shape == (72 + round(24 * stall_s), 64 + 16, 128)
    moved = np.abs(video[24, :64] - video[29, :64])
    assert moved[:, 64:].mean() < 0.3 * moved[:, :64].mean()
    with pytest.raises(InputError, match="--overwrite"):
        tilecast.render(runs[0], out=tmp_path / "both.mkv")


@pytest.mark.slow
def test_ssim_and_vmaf_rank_runs_as_ws_psnr_does(runs, scene):
    good, poor = (tilecast.score(run, scene, ssim=True, vmaf=True, jobs=1) for run in runs)
    assert 1 > good.ssim > 0.9 > poor.ssim > 0
    assert 100 >= good.vmaf > poor.vmaf + 10 > 10


def test_vmaf_is_ffmpegs_own_on_two_files(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = luma_of(scene)[:8, 200:296, :96].astype(np.uint8)
    shown = source // 8 * 8 + 4
    inputs = (
        "-i",
        write_video(tmp_path / "a.mp4", shown),
        "-i",
        write_video(tmp_path / "b.mp4", source),
    )
    ffmpeg(*inputs, "-lavfi", "libvmaf=log_fmt=json:log_path=log.json", "-f", "null", "-")
    frames = json.loads((tmp_path / "log.json").read_text())["frames"]
    theirs = [frame["metrics"]["vmaf"] for frame in frames]
    assert vmaf(source, shown)[1:] == pytest.approx(theirs[1:], abs=1e-3)
