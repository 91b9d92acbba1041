import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import tilecast
from helpers import TINY, contents, counting, write_video
from tilecast import InputError
from tilecast.dash.package import PackageFolder
from tilecast.encoding.maps import motion
from tilecast.traces.synthetic import ball_angles_rad


def peak_deg(values):
    row, column = np.unravel_index(values.argmax(), values.shape)
    return (column + 0.5) / values.shape[1] * 360 - 180, 90 - (row + 0.5) / values.shape[0] * 180


def test_a_turn_of_the_whole_view_is_removed_and_an_objects_motion_is_kept():
    ground = 128 + 300 * gaussian_filter(
        np.random.default_rng(0).normal(size=(192, 384)), 2, mode="wrap"
    )
    before = ground.clip(0, 255).astype(np.uint8)
    turned = np.roll(before, 3, axis=1)
    step_rad = 3 * 2 * np.pi / 384
    assert motion(before, turned)[8:-8].max() < 0.1 * step_rad

    turned[80:112, 272:304] = before[80:112, 272:304]  # something that keeps pace with the view
    found = motion(before, turned)
    assert peak_deg(found) == pytest.approx((90, 0), abs=10)
    assert found.max() == pytest.approx(step_rad, rel=0.3)


def test_maps_can_be_added_to_a_package_and_find_the_ball(scene, tmp_path):
    options = TINY | {"size": "128x64", "start_s": 2, "duration_s": 1.5}
    before = contents(tilecast.prepare(scene, tmp_path, **options))
    after = contents(tilecast.prepare(scene, tmp_path, maps=True, **options))
    assert after.pop("maps.npz") and after == before
    maps = PackageFolder(tmp_path).maps()
    assert len(maps.motion) == 15
    for index in (0, 14):
        ball_deg = np.degrees(ball_angles_rad(np.array(2 + index / 10)))[:2]
        assert peak_deg(maps.saliency[index]) == pytest.approx(ball_deg, abs=15)
        assert peak_deg(maps.motion[index]) == pytest.approx(ball_deg, abs=15)

    with tilecast.serving(tmp_path) as url:
        run = tilecast.stream(url, head="synthetic", bandwidth="1M", predictor="hsmf")
    assert not any("hnet" in note for note in run.summary.notes)


def test_a_users_own_saliency_is_taken_and_never_replaced_unasked(tmp_path):
    video, own = write_video(tmp_path / "video.mp4", counting(30)), np.full((10, 32, 64), 16)
    own[:, 8, 48] = 235
    own_path = write_video(tmp_path / "own.mp4", own, rate="10")
    folder = tilecast.prepare(video, tmp_path / "package", saliency=own_path, **TINY)
    assert peak_deg(PackageFolder(folder).maps().saliency[5]) == pytest.approx(
        (92.8, 42.2), abs=0.1
    )
    with pytest.raises(InputError, match="other saliency maps"):
        tilecast.prepare(video, folder, maps=True, **TINY)
    with pytest.raises(InputError, match="ends before"):
        tilecast.prepare(video, folder, saliency=write_video(own_path, own[:5], rate="10"), **TINY)
