"""Grouping viewers: by the overlap of their frustums, and by their access sequences."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Literal

import numpy as np
from scipy.cluster.hierarchy import cut_tree, fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from scipy.stats import qmc

from tilecast.arrays import Floats, Ints
from tilecast.predictors.ace.access import Visit
from tilecast.predictors.ace.scene import ArScene
from tilecast.sphere.orientation import to_rotation

Distance = Literal["hamming", "jaccard"]

LEAST_OVERLAP, LEAST_TIME = 0.8, 0.6  # the paper's section 3.2
MOMENTS = 50
POINTS = 128  # that stand for a frustum's volume


def stretched(steps: int, length: int) -> Ints:
    """The step of a visit at each step of a longer or shorter clock."""
    return np.rint(np.linspace(0, steps - 1, length)).astype(int)


def frustum_clusters(scene: ArScene, visits: Sequence[Visit]) -> Ints:
    """Any two of a cluster share over 80% of their frustums, for 60% of their stretched visits."""
    if len(visits) < 2:
        return np.zeros(len(visits), int)
    unit = qmc.Halton(3, rng=0).random(POINTS)
    slopes = (2 * unit[:, 1:] - 1) * np.tan(np.radians(scene.fov_deg) / 2)
    points_m = scene.reach_m * np.cbrt(unit[:, :1]) * np.column_stack([np.ones(POINTS), slopes])
    moments = [stretched(len(visit.times_s), MOMENTS) for visit in visits]
    positions_m = [visit.positions_m[at, None] for visit, at in zip(visits, moments, strict=True)]
    angles_rad = [visit.angles_rad[at] for visit, at in zip(visits, moments, strict=True)]
    volumes_m = [points_m @ to_rotation(each).as_matrix().mT for each in angles_rad]

    def apart(first: int, second: int) -> float:
        offsets_m = volumes_m[first] + positions_m[first] - positions_m[second]
        overlaps = scene.view.contains(angles_rad[second], offsets_m, scene.reach_m).mean(axis=1)
        return float(np.mean(overlaps <= LEAST_OVERLAP))

    distances = [apart(*pair) for pair in combinations(range(len(visits)), 2)]
    return fcluster(linkage(distances, "complete"), 1 - LEAST_TIME + 1e-9, "distance") - 1


def medoids(sequences: Sequence[Ints], clusters: int, distance: Distance) -> list[tuple[int, int]]:
    """Each cluster's most central sequence, and how many it stands for."""
    if len(sequences) <= clusters:
        return [(index, 1) for index in range(len(sequences))]
    distances = sequence_distances(sequences, distance)
    labels = cut_tree(linkage(distances, "average"), n_clusters=clusters)[:, 0]
    table, found = squareform(distances), []
    for members in (np.flatnonzero(labels == label) for label in range(clusters)):
        central = table[np.ix_(members, members)].sum(axis=1).argmin()
        found.append((int(members[central]), len(members)))
    return found


def sequence_distances(sequences: Sequence[Ints], distance: Distance) -> Floats:
    """Of each pair. Nearly all viewers see every object, so Jaccard's sets are of the changes."""
    if distance == "hamming":
        length = max(map(len, sequences))
        return pdist([each[stretched(len(each), length)] for each in sequences], "hamming")
    changes = [{(a, b) for a, b in pairwise(each.tolist()) if a != b} for each in sequences]
    return np.array([len(a ^ b) / max(len(a | b), 1) for a, b in combinations(changes, 2)])
