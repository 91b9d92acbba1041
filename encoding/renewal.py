"""Decides when a tile renews its key frame, and when it shares none.

It looks at a sample of the tile's blocks, in one frame of each segment. The median pictures of many
stretches of time are the candidates. A segment's bits are estimated with each candidate and with
none, and the cheapest path through those choices wins. All sums are of whole numbers, so that a
resumed `prepare` decides the same on any machine.
"""

from functools import reduce
from itertools import pairwise

import numpy as np

from tilecast.arrays import Ints, Pixels
from tilecast.jit import compiled

SIDE = 8
MOST_BLOCKS = 192
# A shared key frame costs this many plain ones. It is finer, and a viewer who pays for it looks at
# only some of its segments. Tuned on training data.
KEY_COST = 3.0
SHORT_KEY_COST = 1.6  # for a span that is too short to pay that: neither reason counts for much
# A block that the key frame can't predict costs this much more than with a key frame of the
# segment's own, because such a segment is encoded for a still scene.
MISS_PERCENT = 130
_HADAMARD = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * 6)  # of 8×8, flattened
# A coefficient's bits and distortion together, by its magnitude, at a middling QP.
_KNEE = 10 * SIDE
_COSTS = np.rint(64 * np.log2(1 + (np.arange(2 * 255 * SIDE**2 + 1) / _KNEE) ** 2)).astype(np.int32)
_MEAN_COST = 64  # of a block's mean, which its neighbours mostly predict


def sampled_blocks(luma: Pixels) -> Pixels:
    """Blocks that are spread evenly over a picture. Shapes: [height, width] -> [blocks, 64]."""
    rows, columns = (side // SIDE for side in luma.shape)
    blocks = luma[: rows * SIDE, : columns * SIDE].reshape(rows, SIDE, columns, SIDE)
    if (count := rows * columns) <= MOST_BLOCKS:
        return blocks.swapaxes(1, 2).reshape(count, -1)
    steps = np.arange(MOST_BLOCKS)
    # Steps of the golden ratio never line up with the rows.
    row, column = steps * rows // MOST_BLOCKS, steps * 987 % 1597 * columns // 1597
    return blocks[row, :, column].reshape(MOST_BLOCKS, -1)


def median(pictures: Pixels) -> Pixels:
    """Over the first axis. It removes noise, and whatever only passes by."""
    ordered, count = np.sort(pictures, axis=0, kind="stable"), len(pictures)
    return ((ordered[(count - 1) // 2].astype(np.uint16) + ordered[count // 2]) // 2).astype(
        np.uint8
    )


def key_spans(blocks: Pixels) -> list[range]:
    """The runs of segments that should share a key frame. Shape: [segments, blocks, 64]."""
    count = len(blocks)
    lengths = [2**power for power in range(1, (count - 1).bit_length() + 1)]
    windows = [(a, a + n) for n in lengths for a in range(0, count - n // 2, n // 2)]
    if not windows:
        return []
    frames = _transformed(blocks)
    candidates = _transformed(np.stack([median(blocks[a:b]) for a, b in windows]))
    alone = _intra_costs(frames)
    keyed = _inter_costs(frames, candidates, alone * MISS_PERCENT // 100, _COSTS)
    # The last choice is no key frame.
    costs = np.column_stack([keyed, alone.sum(axis=1)])
    plain_costs, none = np.append(_intra_costs(candidates).sum(axis=1), 0), len(windows)

    def runs(segments: range, key_cost: float) -> list[tuple[int, range]]:
        path = _cheapest_path(costs[segments], np.rint(key_cost * plain_costs).astype(int))
        edges = [0, *(np.flatnonzero(np.diff(path)) + 1).tolist(), len(path)]
        return [(path[start], segments[start:stop]) for start, stop in pairwise(edges)]

    found: list[tuple[int, range]] = []
    for choice, run in runs(range(count), KEY_COST):
        found += runs(run, SHORT_KEY_COST) if choice == none else [(choice, run)]
    return [run for choice, run in found if choice != none and len(run) > 1]


def _transformed(blocks: Pixels) -> Ints:
    return (blocks @ _HADAMARD).astype(np.int16)  # exact: no sum passes what a float holds


def _intra_costs(coefficients: Ints) -> Ints:
    return _COSTS[np.abs(coefficients[..., 1:])].sum(axis=-1) + _MEAN_COST


@compiled()
def _inter_costs(frames: Ints, candidates: Ints, alone: Ints, table: Ints) -> Ints:
    """Each block is predicted from the candidate, or coded alone. Shape: [frames, candidates]."""
    costs = np.zeros((len(frames), len(candidates)), np.int64)
    for frame in range(len(frames)):
        for candidate in range(len(candidates)):
            for block in range(frames.shape[1]):
                own, other, cost = frames[frame, block], candidates[candidate, block], 0
                for each in range(len(own)):
                    cost += table[np.uint32(abs(own[each] - other[each]))]
                costs[frame, candidate] += min(cost, alone[frame, block])
    return costs


def _cheapest_path(costs: Ints, entry_costs: Ints) -> list[int]:
    """Viterbi's algorithm, where each change to a choice has that choice's entry cost."""
    totals, origins = entry_costs + costs[0], []
    for row in costs[1:]:
        changed = totals.min() + entry_costs
        origins.append(np.where(totals <= changed, np.arange(len(row)), totals.argmin()))
        totals = np.minimum(totals, changed) + row
    path = [int(totals.argmin())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]
