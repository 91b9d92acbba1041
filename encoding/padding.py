"""How much of each edge of a cube's faces is padding.

The metadata's RFC gives the padding of one edge. FFmpeg's v360 gives the sum of both edges, and
files that it made are tagged with that sum. Only the picture shows which of the two a file means.
"""

import math

import av
import numpy as np

from tilecast.arrays import Floats

# The row and column of the front, right, back and left faces. Each meets the next on its right.
_AROUND = ((1, 1), (0, 0), (1, 2), (0, 1))


def edge_padding_px(stated_px: int, eye: Floats) -> float:
    """The padding as the RFC defines it, unless the faces join far better with v360's meaning."""
    if 2 * stated_px >= min(eye.shape[0] // 2, eye.shape[1] // 3):
        return stated_px / 2
    is_halved = 2 * _seam_error(eye, stated_px // 2) < _seam_error(eye, stated_px)
    return stated_px / 2 if is_halved else stated_px


def first_eye(picture: av.VideoFrame, size: tuple[int, int]) -> Floats:
    """The brightness of the first eye's picture, turned as it is shown."""
    shown = np.rot90(picture.to_ndarray(format="gray"), picture.rotation // 90)
    return shown[: size[1], : size[0]].astype(float)


def _seam_error(eye: Floats, padding_px: int) -> float:
    """How much the faces differ where they meet, relative to how much those edges vary."""
    height, width = eye.shape[0] // 2, eye.shape[1] // 3
    inner = slice(padding_px, height - padding_px), slice(padding_px, width - padding_px)
    faces = np.array([eye[row * height :, column * width :][inner] for row, column in _AROUND])
    rights, lefts = faces[:, :, -1], np.roll(faces[:, :, 0], -1, axis=0)
    spread = rights.std()
    # Edges of one colour, such as black padding, would join perfectly and prove nothing.
    return float(np.abs(rights - lefts).mean() / spread) if spread > 2 else math.inf
