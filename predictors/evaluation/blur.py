"""Chances for a predictor that gives only a point: the blur around it that scores best."""

from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from tilecast.arrays import Bools, Floats
from tilecast.predictors.evaluation.metrics import log_loss
from tilecast.predictors.prediction import Spread
from tilecast.sphere.orientation import wrap
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport

COMPONENTS = 3
FITTED_ON = 2000
STRETCHES = (0.8, 1, 1.25)


def blurred(
    poses_rad: Floats, true_rad: Floats, seen: Bools, tiling: Tiling, view: Viewport
) -> Floats:
    """Each tile's chance, at one horizon. Shapes: [predictions, 3] -> [predictions, tiles].

    The blur is fitted to these very errors, which can only favour the predictor.
    """
    sample = slice(None, None, -(-len(poses_rad) // FITTED_ON))
    weights, scales = _likeliest(wrap(true_rad - poses_rad)[sample, :2])

    def chances(rows: slice, stretch: tuple[float, ...]) -> Floats:
        centres = poses_rad[rows, None, None, :2]
        shape = (len(centres), 1, COMPONENTS, 2)
        spread = Spread(
            np.broadcast_to(weights, shape[:3]),
            np.broadcast_to(centres, shape),
            np.broadcast_to(scales * stretch, shape),
        )
        return spread.in_view(tiling, view)[:, 0]

    stretches = product(STRETCHES, repeat=2)
    best = min(stretches, key=lambda each: log_loss(chances(sample, each), seen[sample]).mean())
    return chances(slice(None), best)


def _likeliest(errors_rad: Floats) -> tuple[Floats, Floats]:
    """The mixture of centred logistics, in yaw and pitch, that best explains the errors."""
    sizes = np.abs(errors_rad)[:, None]

    def surprise(parameters: Floats) -> tuple[float, Floats]:
        logits, log_scales = parameters[:COMPONENTS], parameters[COMPONENTS:].reshape(-1, 2)
        apart = sizes / np.exp(log_scales)
        log_densities = (-apart - 2 * np.log1p(np.exp(-apart)) - log_scales).sum(axis=-1)
        joint = logits - logsumexp(logits) + log_densities
        shares = softmax(joint, axis=1)
        by_scale = (shares[..., None] * (1 - apart * np.tanh(apart / 2))).mean(axis=0)
        slope = np.append(softmax(logits) - shares.mean(axis=0), by_scale)
        return -logsumexp(joint, axis=1).mean(), slope

    widths = np.outer([0.1, 0.5, 2], sizes.mean(axis=(0, 1)) + 1e-3)
    start = np.append(np.zeros(COMPONENTS), np.log(widths))
    found = minimize(surprise, start, jac=True, bounds=[(-7, 3)] * len(start)).x
    return softmax(found[:COMPONENTS]), np.exp(found[COMPONENTS:].reshape(-1, 2))
