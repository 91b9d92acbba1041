"""Other people's axes, as matrices that take them to ours: forward, right and down."""

import numpy as np
from scipy.spatial.transform import Rotation

from tilecast.arrays import Floats, Ints
from tilecast.sphere.orientation import to_angles

FROM_UNITY = np.array([[0, 0, 1], [1, 0, 0], [0, -1, 0]])  # right, up and forward
FROM_OPENXR = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]])  # right, up and back
FROM_UPRIGHT = np.diag([1, 1, -1])  # forward, right and up, as in Tilecast's own files


def angles_from(axes: Ints, turns: Rotation) -> Floats:
    return to_angles(Rotation.from_matrix(axes @ turns.as_matrix() @ axes.T))
