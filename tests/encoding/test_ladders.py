"""The options that make the whole picture as a service would."""

import shutil

import numpy as np
import pytest

import tilecast
from helpers import contents, decoded
from tilecast import InputError
from tilecast.dash.package import PackageFolder
from tilecast.encoding import plan

WHOLE = {"grid": "1x1", "segment_s": 2, "duration_s": 4, "jobs": 1}
SESSION = {"head": "synthetic", "predictor": "static"}


def whole_bytes(folder):
    return [path.stat().st_size for path in sorted(folder.rglob("00000/whole-*.m4s"))]


@pytest.mark.parametrize("codec", ["hevc", "h264", "av1"])
def test_a_crf_ladder_of_two_sizes_plays_and_scores(still_video, tmp_path, codec):
    ladder = {"crf": "30", "whole": "128x64:24,256x128:24,256x128:30", "codec": codec}
    folder = tilecast.prepare(still_video, tmp_path / "package", **WHOLE, **ladder)
    whole = PackageFolder(folder).package.manifest.whole
    assert [(each.size[0], each.qp) for each in whole] == [(256, 24), (256, 30), (128, 24)]
    assert {frame.width for frame in decoded(folder, whole[-1], [1])} == {128}
    run = tilecast.stream(
        folder, head="synthetic", bandwidth="20k", policy="monolithic", out=tmp_path / "run"
    )
    assert "whole-128x64-q24" in (tmp_path / "run/shown.csv").read_text()
    pixels = tilecast.score(tmp_path / "run", still_video, jobs=1)
    assert np.allclose(pixels.segments, [row.ws_psnr_db for row in run.segments], atol=0.1)


def test_a_crf_and_the_encoders_parameters_reach_the_encoder(still_video, tmp_path):
    kinds = {"qp": {"qps": "30"}, "crf": {"crf": "30"}}
    kinds["finer"] = {"qps": "30", "encoder_params": "ipratio=4"}
    sizes = {
        n: whole_bytes(tilecast.prepare(still_video, tmp_path / n, **WHOLE, **k))
        for n, k in kinds.items()
    }
    assert sizes["crf"] != sizes["qp"] < sizes["finer"]


def test_without_the_whole_picture_only_tiles_play(still_video, tmp_path):
    folder = tilecast.prepare(
        still_video, tmp_path, **WHOLE | {"grid": "1x2"}, qps="32", whole="off"
    )
    assert not whole_bytes(folder)
    assert tilecast.inspect(folder)["whole_bps"] == []
    assert tilecast.stream(folder, bandwidth="1M", **SESSION).summary.complete
    with pytest.raises(InputError, match="--whole off"):
        tilecast.stream(folder, bandwidth="1M", head="synthetic", policy="monolithic")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"crf": "30", "qps": "30"}, "not both"),
        ({"crf": "30", "keys": "shared"}, "needs --qps"),
        ({"crf": "60"}, "--crf and --fallback-qp run from 0 to 51"),
        ({"whole": "128x64"}, "write it like 3840x1920:22"),
        ({"whole": "512x256:30"}, "larger than 256x128"),
        ({"whole": "127x64:30"}, "must be even"),
        ({"encoder_params": "--psy-rd 0"}, "write it like ipratio"),
        ({"encoder_params": "ref=2:qp=3"}, "--qps or --crf"),
        ({"encoder_params": "colour=blue"}, "Unknown option: colour"),
        ({"encoder_params": "bframes=99"}, "can't start"),
        ({"encoder_params": "colour=blue", "codec": "h264"}, "colour"),
        ({"encoder_params": "colour=blue", "codec": "av1"}, "colour"),
    ],
)
def test_a_wrong_ladder_is_refused_before_anything_is_written(
    still_video, tmp_path, settings, cause
):
    with pytest.raises(InputError, match=cause):
        tilecast.prepare(still_video, tmp_path / "package", **settings)
    assert not (tmp_path / "package").exists()


def test_a_package_of_format_1_is_mended_as_it_was_made(still_video, tmp_path, monkeypatch):
    settings = WHOLE | {"grid": "1x2", "qps": "32"}
    with monkeypatch.context() as patch:
        made = plan.Recipe
        patch.setattr(plan, "Recipe", lambda **fields: made(**fields | {"format": 1, "tune": ""}))
        old = tilecast.prepare(still_video, tmp_path / "old", keys="segment", **settings)
    copy = shutil.copytree(old, tmp_path / "copy")
    next(copy.rglob("t1-q32.m4s")).unlink()
    assert contents(tilecast.prepare(still_video, copy, **settings)) == contents(old)
    with pytest.raises(InputError, match="with keys segment, not shared"):
        tilecast.prepare(still_video, copy, keys="shared", **settings)
