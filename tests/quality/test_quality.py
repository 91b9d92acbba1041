import subprocess

import numpy as np
import pytest
from hypothesis import given

import tilecast
from helpers import TILECAST, poses, real
from tilecast.dash.package import PackageFolder
from tilecast.dash.sidecars import Errors
from tilecast.quality.error_table import ErrorMeter, ViewedErrors
from tilecast.quality.wspsnr import pixel_ws_psnr_db
from tilecast.sphere.viewport import Viewport

BLACK = np.zeros((1, 480, 960), np.uint8)


def db(mse):
    return 10 * np.log10(255**2 / mse)


@given(poses)
def test_a_uniform_error_scores_the_same_in_every_direction(pose):
    assert pixel_ws_psnr_db(BLACK, BLACK + 5, pose[None], Viewport()) == pytest.approx(db(25))


def test_the_largest_error_does_not_overflow():
    assert pixel_ws_psnr_db(BLACK + 255, BLACK, np.zeros((1, 3)), Viewport()) == pytest.approx(0)


def test_a_perfect_frame_is_capped():
    assert pixel_ws_psnr_db(BLACK, BLACK, np.zeros((1, 3)), Viewport()) == pytest.approx(60)


def test_an_error_in_a_polar_cap_counts_by_its_solid_angle():
    shown = BLACK.copy()
    shown[:, : 480 // 6] = 20  # above 60° north
    cap, viewport = 2 * np.pi * (1 - np.sin(np.pi / 3)), 4 * np.arcsin(np.sin(np.radians(50)) ** 2)
    score = pixel_ws_psnr_db(BLACK, shown, np.radians([[30, 90, 10]]), Viewport())
    assert score == pytest.approx(db(400 * cap / viewport), abs=0.005)


@pytest.mark.parametrize("error", [1, 3, 7, 200])
def test_a_flat_error_survives_the_tables_rounding(package, error):
    known = PackageFolder(package).package
    recipe, manifest = known.recipe, known.manifest
    meter = ErrorMeter(recipe, manifest, 0)
    source = np.zeros((24, 256, 512), np.uint8)
    meter.measure(manifest.whole[0], source, source + error)
    errors = Errors.parse(meter.errors.to_bytes(), recipe, manifest, 0)
    viewed = ViewedErrors.reduce(errors, recipe, np.full((24, 3), 0.4), Viewport())
    layers = np.array([manifest.layer_of[manifest.whole[0].id]])
    frames_db, _, _ = viewed.quality_db(np.zeros((24, 32), int), layers, np.ones(24, bool))
    assert frames_db == pytest.approx(db(error**2), abs=0.02)
    assert errors.stream_mse.max() == pytest.approx(error**2)


def assert_table_matches_pixels(package, source, out, **session):
    run = tilecast.stream(package, out=out, **session)
    exact = tilecast.score(out, source)
    gaps = np.abs(np.subtract(exact.segments, [row.ws_psnr_db for row in run.segments]))
    assert gaps.mean() <= 0.03
    assert gaps.max() <= 0.1
    assert exact.ws_psnr_db == pytest.approx(run.summary.ws_psnr_db, abs=0.03)


@pytest.mark.parametrize(("policy", "fov"), [("ilp", "100x100"), ("monolithic", "110x70")])
def test_the_table_matches_the_pixels(package, scene, tmp_path, policy, fov):
    assert_table_matches_pixels(
        package, scene, tmp_path, head="synthetic", bandwidth="2M", policy=policy, fov_deg=fov
    )


@pytest.mark.slow
def test_the_table_matches_the_pixels_on_rhino(rhino_video, rhino_heads, tmp_path):
    package = tilecast.prepare(
        rhino_video, tmp_path / "rhino", projection="eac", size="960x480", start_s=30, duration_s=4
    )
    link = real("bandwidth/sabre/4Glogs/report_bus_0001.json")
    assert_table_matches_pixels(
        package,
        rhino_video,
        tmp_path / "run",
        head=rhino_heads[0],
        bandwidth=link,
        rate_floor_bps="900k",
    )


def test_scoring_in_parallel_prints_only_its_progress(package, scene, tmp_path):
    tilecast.stream(package, head="synthetic", bandwidth="1M", policy="monolithic", out=tmp_path)
    command = [*TILECAST, "score", tmp_path, "--source", scene, "--jobs=2"]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert lines == [f"scoring: {done}/8" for done in range(1, 9)]


def test_the_table_is_no_larger_than_the_media(package):
    table, media = (sum(p.stat().st_size for p in package.rglob(g)) for g in ("*.npz", "*.m4s"))
    assert table < media
