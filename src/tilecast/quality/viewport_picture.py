"""The flat picture that a headset shows, and its SSIM."""

import cv2
import numpy as np

from tilecast.arrays import Floats, Pixels
from tilecast.quality.wspsnr import PEAK
from tilecast.sphere.orientation import to_rotation
from tilecast.sphere.viewport import Viewport

_LEAST_SIDE = 64  # VMAF works on four scales


class Lens:
    """Samples a rectilinear viewport from ERP planes, bicubically."""

    def __init__(self, view: Viewport, width: int) -> None:
        across, down = np.tan(np.radians([view.width_deg, view.height_deg]) / 2)
        self.size = _even(width), _even(min(width * down / across, 2 * width))
        right, below = ((np.arange(side) + 0.5) / side * 2 - 1 for side in self.size)
        rays = np.meshgrid([1], right * across, below * down, indexing="ij")
        self._rays = np.array(rays, np.float32)[:, 0].swapaxes(1, 2).reshape(3, -1).copy()

    def aim(self, angles_rad: Floats) -> Floats:
        """Where each pixel looks, in fractions of the ERP picture. Shape: [2, height, width]."""
        rotation = to_rotation(angles_rad).as_matrix().astype(np.float32)
        x, y, z = (rotation @ self._rays).reshape(3, *self.size[::-1])
        places = np.arctan2(y, x) / (2 * np.pi), np.arctan2(z, np.sqrt(x * x + y * y)) / np.pi
        return np.array(places) + 0.5

    @staticmethod
    def sample(plane: Pixels, places: Floats) -> Pixels:
        height, width = plane.shape
        # The picture wraps at its seam, but not at its poles.
        x, y = places[0] * width - 0.5, np.clip(places[1] * height - 0.5, 1, height - 2)
        sampled = cv2.remap(plane, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
        return np.asarray(sampled, np.uint8)


def _even(pixels: float) -> int:
    return max(_LEAST_SIDE, 2 * round(pixels / 2))


def ssim(source: Pixels, shown: Pixels) -> float:
    """SSIM with the window and constants of Wang et al. 2004."""
    from skimage.metrics import structural_similarity  # slow to load

    pair = source.astype(np.float32), shown.astype(np.float32)
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    return float(structural_similarity(*pair, data_range=PEAK, **window))
