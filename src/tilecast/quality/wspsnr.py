"""WS-PSNR of luma over the ERP pixels in the viewport (HSMF-Net, Eq. 21 to 23)."""

import numpy as np

from tilecast.arrays import Floats, Pixels
from tilecast.sphere.orientation import latitude_rad
from tilecast.sphere.viewport import Viewport

PEAK = 255
CAP_DB = 60.0  # a black frame has no error, and its infinite score would make the mean infinite


def row_weights(height: int) -> Floats:
    return np.cos(latitude_rad(np.arange(height) + 0.5, height))


def decibels(weighted_mse: Floats) -> Floats:
    return 10 * np.log10(PEAK**2 / np.maximum(weighted_mse, PEAK**2 / 10 ** (CAP_DB / 10)))


def pixel_ws_psnr_db(source: Pixels, shown: Pixels, angles_rad: Floats, view: Viewport) -> Floats:
    """Each frame's score, over the pixels whose centres are in view.

    Shapes: [frames, height, width] twice, [frames, 3] -> [frames].
    """
    frames, height, width = source.shape
    weights = row_weights(height)
    spans = view.spans(angles_rad, latitude_rad(np.arange(height) + 0.5, height))
    columns = np.ceil(spans * width - 0.5).astype(np.int64)
    weighted_mse = np.empty(frames)
    for frame in range(frames):
        row, span = np.nonzero(columns[frame, ..., 1] > columns[frame, ..., 0])
        runs = columns[frame, row, span]
        band = slice(row[0], row[-1] + 1)
        error = np.subtract(source[frame, band], shown[frame, band], dtype=np.int16)
        squared = np.square(error, out=error).view(np.uint16).ravel()  # 255² fits, unsigned
        bounds = ((row - row[0])[:, None] * width + runs).ravel()
        sums = np.add.reduceat(squared, bounds[bounds < squared.size], dtype=np.uint32)[::2]
        weighted_mse[frame] = weights[row] @ sums / (weights[row] @ np.diff(runs)[:, 0])
    return decibels(weighted_mse)
