"""Whatever the file, the right frames must come out, as ERP in limited range."""

from fractions import Fraction

import numpy as np
import pytest

from helpers import counting, ffmpeg, frame_numbers, real, write_video
from tilecast import InputError
from tilecast.encoding.plan import plan
from tilecast.encoding.probe import probe
from tilecast.encoding.settings import PrepareSettings
from tilecast.encoding.source import read_segment

B_FRAMES = ("-qp", "4", "-g", "17", "-bf", "3")


def read(path, **settings):
    video = probe(path)
    recipe = plan(video, path.name, PrepareSettings(grid="1x1", **settings))
    segments = range(recipe.timeline.segments)
    return recipe, np.concatenate([read_segment(video, recipe, s).luma for s in segments])


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "mov", "avi"])
@pytest.mark.parametrize("rate", ["30000/1001", "25"])
def test_segments_join_with_no_frame_lost_or_repeated(tmp_path, suffix, rate):
    path = write_video(tmp_path / f"video.{suffix}", counting(100), rate, B_FRAMES)
    recipe, luma = read(path, start_s=0.4, segment_s=0.7)
    assert recipe.frame_rate == Fraction(rate)
    assert frame_numbers(luma) == list(range(round(0.4 * Fraction(rate)), 100))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("v.avi", ("-c:v", "mpeg4", "-q:v", "1", "-g", "9", "-bf", "2")),
        ("v.avi", ("-qp", "0", "-g", "9")),
        ("v.asf", B_FRAMES),
    ],
)
def test_a_container_without_presentation_times_gives_every_frame(tmp_path, name, options):
    path = write_video(tmp_path / name, counting(50), "25", options)
    assert frame_numbers(read(path)[1]) == list(range(50))


def test_a_variable_rate_holds_the_frame_that_was_on_screen(tmp_path):
    gap = ("-vf", "select='not(between(n,25,39))'", "-fps_mode", "passthrough", "-qp", "0")
    _, luma = read(write_video(tmp_path / "video.mp4", counting(70), options=gap))
    assert frame_numbers(luma) == [*range(25), *[24] * 15, *range(40, 70)]


@pytest.mark.parametrize(("projection", "name"), [("eac", "eac"), ("cubemap", "c3x2")])
def test_a_cube_unfolds_to_the_picture_that_it_was_made_from(tmp_path, projection, name):
    lon, lat = np.meshgrid(np.linspace(-np.pi, np.pi, 384), np.linspace(1.57, -1.57, 192))
    picture = np.rint(128 + 50 * np.cos(lat) * np.sin(lon + 1) + 40 * np.sin(lat))
    fold = ("-vf", f"v360=e:{name}:w=384:h=256", "-qp", "0")
    path = write_video(tmp_path / "cube.mp4", np.stack([picture] * 2), options=fold)
    recipe, luma = read(path, projection=projection)
    assert recipe.size == (384, 192)
    assert np.abs(luma[0] - picture).mean() < 1


@pytest.mark.parametrize(("stereo", "axis"), [("tb", 1), ("sbs", 2)])
def test_stereo_must_be_named_and_gives_the_left_eye(tmp_path, stereo, axis):
    eyes = np.concatenate([counting(3), counting(3) + 100], axis=axis)
    path = write_video(tmp_path / "video.mp4", eyes)
    with pytest.raises(InputError, match=f"--stereo {stereo}"):
        read(path)
    assert (read(path, stereo=stereo)[1] == counting(3)).all()


def test_a_picture_that_is_shown_square_is_taken_for_two_eyes(tmp_path):
    path = write_video(tmp_path / "video.mp4", counting(2), options=("-aspect", "1"))
    with pytest.raises(InputError, match="--stereo tb"):
        read(path)


def test_stereo_metadata_is_followed():
    recipe, _ = read(real("video/congo/congo.mp4"), duration_s=0.1)
    assert (recipe.stereo, recipe.size) == ("tb", (1920, 540))


@pytest.mark.parametrize("pixels", ["yuvj420p", "yuv420p10le", "yuv444p"])
def test_other_pixel_formats_give_the_same_brightness(tmp_path, pixels):
    path = write_video(tmp_path / "v.mp4", counting(100), options=("-pix_fmt", pixels, "-qp", "0"))
    assert np.abs(read(path)[1] - counting(100)).max() <= 1


def test_odd_sides_are_made_even(tmp_path):
    odd = ("-vf", "scale=65:33,format=yuv444p")
    assert read(write_video(tmp_path / "v.mp4", counting(2), options=odd))[0].size == (64, 32)


def test_a_name_is_only_a_name(tmp_path):
    path = write_video(tmp_path / "-my 'odd', 100% vidéo.mp4", counting(3))
    assert frame_numbers(read(path)[1]) == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "options"), [("v.mp4", ()), ("v.mp4", ("-movflags", "faststart")), ("v.mkv", ())]
)
def test_a_truncated_file_is_reported(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(0, 255, (90, 32, 64))
    path = write_video(tmp_path / name, noise, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut short"):
        probe(path)


def test_sound_or_a_playlist_is_not_a_video(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.1", tmp_path / "sound.mp4")
    with pytest.raises(InputError, match="no video track"):
        probe(tmp_path / "sound.mp4")
    write_video(tmp_path / "other.mp4", counting(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match="not a video"):
        probe(tmp_path / "list.mp4")
