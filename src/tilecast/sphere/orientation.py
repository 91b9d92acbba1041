"""Head orientations, as arrays whose last axis is yaw, pitch and roll in radians.

Yaw is 0 at the centre of the equirectangular (ERP) picture and grows to the right. Pitch grows
upwards. Roll grows as the right ear drops. As vectors, x is forward, y right and z down.
"""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from tilecast.arrays import Floats


def to_rotation(angles_rad: Floats) -> Rotation:
    return Rotation.from_euler("ZYX", angles_rad)


def to_angles(rotation: Rotation) -> Floats:
    # Looking straight up or down, yaw and roll turn about one axis, so any split is right.
    return rotation.as_euler("ZYX", suppress_warnings=True)


def wrap(angle_rad: Floats) -> Floats:
    """The same angle, between -π and π."""
    return angle_rad - 2 * np.pi * np.floor(angle_rad / (2 * np.pi) + 0.5)  # `%` is far slower


def direction(angles_rad: Floats) -> Floats:
    """The unit vector along which the head looks. Shapes: [..., 2 or 3] -> [..., 3]."""
    yaw, pitch = angles_rad[..., 0], angles_rad[..., 1]
    return np.stack([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), -np.sin(pitch)], -1)


def looking_along(vectors: Floats) -> Floats:
    """The yaw and pitch of vectors of any length. Shapes: [..., 3] -> [..., 2]."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.stack([np.arctan2(y, x), np.arctan2(-z, np.hypot(x, y))], -1)


@cache
def cell_centres_rad(rows: int, columns: int) -> Floats:
    """The yaw and pitch of each cell of an ERP map. Shape: [rows, columns, 2]."""
    yaw = ((np.arange(columns) + 0.5) / columns - 0.5) * 2 * np.pi
    return np.stack(np.meshgrid(yaw, latitude_rad(np.arange(rows) + 0.5, rows)), -1)


def great_circle_rad(first_rad: Floats, second_rad: Floats) -> Floats:
    """The angle between two viewing directions."""
    first, second = direction(first_rad), direction(second_rad)
    sine = np.linalg.norm(np.cross(first, second), axis=-1)
    return np.arctan2(sine, (first * second).sum(axis=-1))


def latitude_rad(y_px: Floats, height: int) -> Floats:
    """The latitude at a distance below the top of an ERP picture. Row y's centre is y + 0.5."""
    return (0.5 - y_px / height) * np.pi
