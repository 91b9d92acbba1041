"""A synthetic 360° scene, for trying Tilecast with no data: a ball over moving ground."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from tilecast.arrays import Floats
from tilecast.encoding.probe import Video, probe
from tilecast.sphere.orientation import cell_centres_rad, direction
from tilecast.traces.synthetic import SYNTHETIC, ball_angles_rad

FRAME_RATE = 24
BALL_RADIUS_RAD = 0.22


@contextmanager
def opened_video(video: str | PathLike[str], track: int | None = None) -> Iterator[Video]:
    """A video file, or the scene for the word "synthetic"."""
    if video != SYNTHETIC:
        yield probe(Path(video), track)
        return
    with TemporaryDirectory() as folder:
        path = Path(folder) / "synthetic.mp4"
        write_scene(path)
        yield probe(path, track)


def write_scene(path: Path, height: int = 384, duration_s: int = 8) -> None:
    """It writes the same bytes each time, so a package made from it can be resumed and scored."""
    with av.open(path, "w", options={"fflags": "+bitexact"}) as container:
        options = {"preset": "ultrafast", "qp": "0", "g": str(FRAME_RATE), "threads": "1"}
        stream = container.add_stream("libx264", FRAME_RATE, options)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = 2 * height, height
        for picture in _pictures(height, 2 * height, duration_s):
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))


def _pictures(height: int, width: int, duration_s: int) -> Iterator[av.VideoFrame]:
    rng = np.random.default_rng(0)
    yaw, pitch = np.moveaxis(cell_centres_rad(height, width), -1, 0)
    rays = direction(cell_centres_rad(height, width)).astype(np.float32)
    is_sky = pitch > 0.3 + 0.08 * np.sin(3 * yaw) + 0.03 * np.sin(11 * yaw)
    clouds, soil, ripples = (_texture(rng, height, width, each) for each in (1.7, 0.9, 0.9))
    for frame in range(FRAME_RATE * duration_s):
        # Two patterns that slide over each other can't be predicted from the frame before.
        ground = 110 + 20 * soil + 7 * np.roll(ripples, frame, axis=1)
        luma = np.where(is_sky, 185 + 16 * np.roll(clouds, -frame, axis=1), ground)
        nearness = rays @ direction(ball_angles_rad(np.array(frame / FRAME_RATE)))
        is_ball = nearness > np.cos(BALL_RADIUS_RAD)
        luma[is_ball] = 150 + 60 * np.cos(45 * np.arccos(np.minimum(nearness[is_ball], 1)))
        blue = np.where(is_ball, 90, np.where(is_sky, 148, 108))[::2, ::2]
        red = np.where(is_ball, 190, np.where(is_sky, 116, 120))[::2, ::2]
        planes = np.concatenate([np.clip(plane, 16, 235).ravel() for plane in (luma, blue, red)])
        yield av.VideoFrame.from_ndarray(planes.astype(np.uint8).reshape(-1, width), "yuv420p")


def _texture(rng: np.random.Generator, height: int, width: int, smoothness: float) -> Floats:
    """Noise of unit variance whose amplitude falls with frequency, as in natural pictures."""
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    spectrum = np.fft.rfft2(rng.standard_normal((height, width)))
    noise = np.fft.irfft2(spectrum / (frequency + 0.01) ** smoothness)
    return (noise / noise.std()).astype(np.float32)
