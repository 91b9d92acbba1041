"""A ranking like Flare's (Qian et al., MobiCom 2018): our reimplementation, on our player."""

import math
from collections import deque
from functools import cache, lru_cache
from itertools import combinations_with_replacement

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.client.abr.interface import Scheduler
from tilecast.client.player.outlook import Outlook, Plan
from tilecast.predictors.prediction import touched
from tilecast.sphere.orientation import direction
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport

# Class 0 is in the predicted viewport. Classes 1 and 2 have their centres within these of it.
CLASS_RADII_RAD = np.radians([85, 115])
CLASSES = 4
JUDGED_AFTER = 5  # predictions; each is then compared with where the head went


class Flare(Scheduler):
    """Ranks tiles around each predicted pose, and takes more of them as predictions go wrong."""

    horizon_s = 3

    def __init__(self, spare: float, trust: float) -> None:
        self._spare = spare  # ξ: the share of the other tiles that it takes at worst
        self._trust = trust  # ζ: the share of the link that it counts on
        self._accuracy = 1.0  # S: a moving average of the Jaccard index
        self._predicted: deque[Bools] = deque(maxlen=JUDGED_AFTER)

    def plan(self, outlook: Outlook) -> Plan:
        middles_s = (outlook.edges_s[:-1] + outlook.edges_s[1:]) / 2
        slots = int(np.searchsorted(middles_s - middles_s[0], self.horizon_s))
        poses = outlook.poses_rad[:slots]
        in_view, classes, ranks = _ranked(poses.tobytes(), poses.dtype, outlook.grid, outlook.view)
        self._judge(in_view)

        tiles, visible = len(outlook.grid), in_view.sum(axis=1, keepdims=True)
        spare = np.ceil(self._spare * (1 - self._accuracy) * (tiles - visible))
        count = np.minimum(visible + spare, outlook.decoders) if outlook.may_skip else tiles
        segments = np.searchsorted(outlook.starts_s, middles_s[:slots], side="right") - 1
        segments = np.clip(segments, 0, len(outlook.held) - 1)
        missing = np.minimum(outlook.held, outlook.coming) == outlook.size_bytes.shape[2]
        slot, tile = np.nonzero((ranks < count) & missing[segments])
        # By time and then by rank, with each tile at the first place where it is needed.
        order = np.lexsort((ranks[slot, tile], slot))
        firsts = np.unique((segments[slot] * tiles + tile)[order], return_index=True)[1]
        slot, tile = (each[order[np.sort(firsts)]] for each in (slot, tile))
        if not slot.size:
            return Plan([])
        segment = segments[slot]
        due_s = np.maximum(middles_s[slot], outlook.starts_s[segment])
        qualities = self._qualities(outlook, segment, tile, classes[slot, tile], due_s)
        return Plan(np.column_stack([segment, tile, qualities]).tolist())

    def _judge(self, in_view: Bools) -> None:
        if len(self._predicted) == JUDGED_AFTER:
            predicted, actual = self._predicted[0], in_view[0]
            jaccard = (predicted & actual).sum() / (predicted | actual).sum()
            self._accuracy = (self._accuracy + jaccard) / 2
        self._predicted.append(in_view[JUDGED_AFTER])

    def _qualities(
        self, outlook: Outlook, segment: Ints, tile: Ints, classes: Ints, due_s: Floats
    ) -> Ints:
        """One quality for each class, never better further out, such that all come in time."""
        options = _falling_qualities(outlook.size_bytes.shape[2])
        qualities = options[:, classes]  # [options, requests]
        sent_bytes = outlook.size_bytes[segment, tile, qualities].cumsum(axis=1)
        room_bytes = self._trust * outlook.rate_bps / 8 * (due_s - outlook.rtt_s)
        is_late = sent_bytes > room_bytes - outlook.reserved_bytes[segment]
        # What is late even at the lowest quality does not hold the others back.
        is_feasible = ~(is_late & ~is_late[-1]).any(axis=1)
        utility = -(qualities * 0.5**classes).sum(axis=1) - qualities.std(axis=1)
        return qualities[np.where(is_feasible, utility, -math.inf).argmax()]


@cache
def _falling_qualities(qualities: int) -> Ints:
    return np.array(list(combinations_with_replacement(range(qualities), CLASSES)))


@lru_cache(maxsize=1024)  # a viewer's predictions recur on each network of a sweep
def _ranked(
    poses: bytes, kind: np.dtype, tiling: Tiling, view: Viewport
) -> tuple[Bools, Ints, Ints]:
    """Whether each tile is in view, its class and its rank. Shapes: [poses, tiles]."""
    poses_rad = np.frombuffer(poses, kind).reshape(-1, 3).copy()
    in_view = touched(poses_rad, tiling, view)
    centres = direction(tiling.centres_rad)
    apart_rad = np.arccos(np.clip(direction(poses_rad) @ centres.T, -1, 1))
    classes = np.where(in_view, 0, 1 + np.searchsorted(CLASS_RADII_RAD, apart_rad))
    return in_view, classes, (classes * 4 + apart_rad).argsort(axis=1).argsort(axis=1)
