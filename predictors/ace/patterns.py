"""ACE's model, which is the access sequences of a few typical viewers, and matching against it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from tilecast.arrays import Floats, Ints
from tilecast.errors import InputError
from tilecast.predictors.ace.access import NOTHING, STEP_S, Visit
from tilecast.predictors.ace.clustering import Distance, frustum_clusters, medoids, stretched
from tilecast.predictors.ace.scene import ArScene
from tilecast.predictors.model import MAX_MODEL_BYTES
from tilecast.stored import Document, require_file

# These were chosen on validation viewers.
MEMORY_S = 8.0  # over which a mismatch is forgotten
SHARPNESS = 5.0  # a place that matched nothing of late is e to this power less likely
STAYING = 0.5  # the weight, in places that match wholly, of the guess that nothing changes


class Patterns(Document):
    KIND: ClassVar[str] = "model"

    scene: str  # its fingerprint
    objects: PositiveInt
    distance: Distance
    frustum_clusters: NonNegativeInt
    sequences: Annotated[list[Annotated[list[int], Field(min_length=1)]], Field(min_length=1)]
    members: list[PositiveInt]  # how many viewers each stands for
    longest: PositiveInt  # visit, in steps
    fingerprints: list[str]  # of the traces that it was made from

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        is_known = all(NOTHING <= min(each) <= max(each) < self.objects for each in self.sequences)
        if not is_known or len(self.members) != len(self.sequences):
            raise ValueError("the sequences are not of these objects and members")
        return self

    @classmethod
    def fit(
        cls, scene: ArScene, visits: Sequence[Visit], distance: Distance, clusters: int | None
    ) -> Self:
        """By default, as in the paper, there are as many clusters as the frustums form."""
        by_frustum = len(set(frustum_clusters(scene, visits).tolist()))
        chosen = medoids([each.watched for each in visits], clusters or by_frustum, distance)
        return cls(
            scene=scene.fingerprint,
            objects=len(scene.objects),
            distance=distance,
            frustum_clusters=by_frustum,
            sequences=[visits[index].watched.tolist() for index, _ in chosen],
            members=[members for _, members in chosen],
            longest=max(len(each.watched) for each in visits),
            fingerprints=sorted(each.head.fingerprint for each in visits),
        )

    @classmethod
    def read(cls, path: Path, scene: ArScene) -> Self:
        require_file(path)
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{path} passes the limit of {MAX_MODEL_BYTES >> 20} MiB for a model")
        patterns = cls.parse(path.read_bytes(), path)
        if (patterns.scene, patterns.objects) != (scene.fingerprint, len(scene.objects)):
            raise InputError(f"{path} was trained on another scene")
        return patterns


class Matcher:
    """Follows one viewer, step by step, and knows nothing of their future.

    People go at their own pace, so the recent past is compared with every place in every pattern,
    by a Hamming distance that forgets. The places vote on what comes next.
    """

    def __init__(self, patterns: Patterns, steps_ahead: Ints) -> None:
        self._symbols = patterns.objects + 1
        sequences = [np.array(each) % self._symbols for each in patterns.sequences]
        lengths = [len(each) for each in sequences]
        self._watched = np.concatenate(sequences)
        self._members = np.repeat(patterns.members, lengths)
        self._firsts = np.cumsum([0, *lengths[:-1]])
        self._next = np.concatenate(
            [s[np.minimum(np.arange(len(s))[:, None] + steps_ahead, len(s) - 1)] for s in sequences]
        )
        self._next += self._symbols * np.arange(len(steps_ahead))
        self._places = [np.flatnonzero(self._watched == each) for each in range(self._symbols)]
        self._distances = np.zeros(len(self._watched))

    def chances(self, watched: int) -> Floats:
        """Given the next step's object. Shape: [horizons, objects + 1], where the last is none."""
        symbol, kept, distances = watched % self._symbols, 1 - STEP_S / MEMORY_S, self._distances
        earlier = np.roll(distances, 1)
        earlier[self._firsts] = distances[self._firsts]
        self._distances = kept * earlier + (1 - kept) * (self._watched != symbol)

        places, horizons = self._places[symbol], self._next.shape[1]
        weights = self._members[places] * np.exp(-SHARPNESS * self._distances[places])
        votes = (
            np.bincount(
                self._next[places].ravel(), weights.repeat(horizons), horizons * self._symbols
            )
            .reshape(horizons, -1)
            .astype(float)
        )
        votes[:, symbol] += STAYING
        return votes / votes[0].sum()

    def watch(self, watched: int) -> Ints:
        """The likeliest object at each horizon."""
        likeliest = self.chances(watched).argmax(axis=1)
        return np.where(likeliest == self._symbols - 1, NOTHING, likeliest)


def match_stretched(patterns: Patterns, watched: Ints, steps_ahead: Ints) -> Ints:
    """The paper's matching. It stretches a visit to one length, so it knows when that will end.

    Shapes: [steps], [horizons] -> [steps, horizons].
    """
    length = patterns.longest
    table = np.array([np.array(each)[stretched(len(each), length)] for each in patterns.sequences])
    nearest = (table != watched[stretched(len(watched), length)]).cumsum(axis=1).argmin(axis=0)
    clock = stretched(length, len(watched))
    later = np.minimum(np.arange(len(watched))[:, None] + steps_ahead, len(watched) - 1)
    return table[nearest[clock, None], clock[later]]
