import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ffmpeg, poses
from tilecast.quality.wspsnr import pixel_ws_psnr_db
from tilecast.sphere.orientation import great_circle_rad, latitude_rad, to_angles, to_rotation
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport

views = st.builds(Viewport, st.floats(10, 170), st.floats(10, 170))
TILING = Tiling.even(4, 8, 3840, 1920)
GRID = TILING.pieces


def mask(view, pose, width, height):
    spans = view.spans(pose[None], latitude_rad(np.arange(height) + 0.5, height))[0]
    u = ((np.arange(width) + 0.5) / width)[None, :, None]
    return ((spans[:, None, :, 0] <= u) & (u < spans[:, None, :, 1])).any(axis=-1)


@given(poses, views)
def test_spans_hold_the_pixels_that_project_onto_the_screen(pose, view):
    lon, lat = np.meshgrid(np.radians(np.arange(-179, 180, 2)), np.radians(np.arange(89, -90, -2)))
    rays = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), -np.sin(lat)], -1)
    ahead, right, down = np.moveaxis(rays @ to_rotation(pose).as_matrix(), -1, 0)
    margin = np.minimum(
        ahead * np.tan(np.radians(view.width_deg / 2)) - abs(right),
        ahead * np.tan(np.radians(view.height_deg / 2)) - abs(down),
    )
    is_clear = abs(margin) > 1e-6
    assert (mask(view, pose, 180, 90) == (margin > 0))[is_clear].all()


@given(poses, st.builds(Viewport, st.floats(60, 170), st.floats(60, 170)))
def test_coverage_sums_to_the_solid_angle_of_a_pyramid(pose, view):
    sines = np.sin(np.radians([view.width_deg, view.height_deg]) / 2)
    covered = view.coverage(pose[None], GRID)[0]
    assert covered.sum() == pytest.approx(4 * np.arcsin(sines.prod()), rel=0.01)
    assert (covered <= GRID.solid_angles() * 1.001).all()


@pytest.mark.parametrize(
    ("yaw", "pitch", "tiles"),
    [(0, 0, [11, 12, 19, 20]), (180, 0, [8, 15, 16, 23]), (67, 22, [13]), (0, -90, range(24, 32))],
)
def test_a_narrow_view_touches_the_tiles_that_it_points_at(yaw, pitch, tiles):
    covered = Viewport(20, 20).coverage(np.radians([[yaw, pitch, 0]]), GRID)
    assert np.flatnonzero(covered).tolist() == list(tiles)


@pytest.mark.parametrize("pose", [(0, 0, 0), (170, 20, 0), (-60, -35, 25), (100, 75, -50)])
def test_the_pixels_in_view_are_those_that_ffmpeg_v360_samples(pose):
    width, height, view = 256, 128, Viewport(110, 70)
    x, y = np.meshgrid(np.arange(width), np.arange(height))
    yaw, pitch, roll = pose
    flat = f"v360=e:flat:yaw={yaw}:pitch={pitch}:roll={roll}:h_fov=110:v_fov=70"
    raw = ("-f", "rawvideo", "-pix_fmt", "gbrp")
    rendered = ffmpeg(
        *(*raw, "-s", f"{width}x{height}", "-i", "-"),
        *("-vf", f"{flat}:w=1600:h=1000:interp=near", *raw, "-"),
        stdin=np.stack([x, y, x]).astype(np.uint8).tobytes(),
    )
    seen_x, seen_y, _ = np.frombuffer(rendered, np.uint8).reshape(3, -1)
    sampled = np.zeros((height, width), bool)
    sampled[seen_y, seen_x] = True

    # FFmpeg also samples pixels that the edge cuts, so the two may differ by a rim.
    inner, outer = (mask(Viewport(110 + d, 70 + d), np.radians(pose), 256, 128) for d in (-4, 4))
    away_from_poles = (y > 2) & (y < height - 3)
    assert sampled[inner & away_from_poles].all()
    assert not sampled[~outer].any()
    errors = np.where(sampled, 10, 0).astype(np.uint8)[None]
    score = pixel_ws_psnr_db(np.zeros_like(errors), errors, np.radians([pose]), view)
    assert score == pytest.approx(20 * np.log10(255 / 10), abs=0.03)


@given(poses)
def test_angles_survive_a_round_trip(pose):
    turn = to_rotation(to_angles(to_rotation(pose))) * to_rotation(pose).inv()
    assert turn.magnitude() < 1e-6


def test_distance_is_short_across_the_seam():
    apart = great_circle_rad(np.radians([179.0, 0]), np.radians([-179.0, 0]))
    assert np.degrees(apart) == pytest.approx(2)


def test_sphere_factors_are_the_papers_for_45_degree_tiles():
    polar, equatorial = (1 - 0.5**0.5) / (np.pi / 4), 0.5**0.5 / (np.pi / 4)
    assert TILING.sphere_factors()[::8] == pytest.approx([polar, equatorial, equatorial, polar])
