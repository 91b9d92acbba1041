"""A scene with its viewers, split into those who are learnt from and those who are measured."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveInt

from tilecast.errors import InputError
from tilecast.options import Settings
from tilecast.predictors.ace.access import Visit
from tilecast.predictors.ace.clustering import Distance
from tilecast.predictors.ace.patterns import Patterns
from tilecast.predictors.ace.scene import ArScene
from tilecast.predictors.ace.walkers import walkers
from tilecast.predictors.corpus import Corpus, CorpusSettings
from tilecast.predictors.split import Part, Split
from tilecast.traces.head import HeadTrace
from tilecast.traces.read import Source
from tilecast.traces.synthetic import SYNTHETIC

ACE = "ace"
SceneName = Annotated[str, BeforeValidator(str)]


class PatternSettings(Settings):
    distance: Distance = "hamming"
    """ace: how access sequences are compared for clustering"""
    clusters: PositiveInt | None = Field(None, le=10_000)
    """ace: how many patterns to keep (default: as many as the viewers' frustums form)"""


@dataclass(frozen=True)
class Study:
    scene: ArScene
    heads: list[HeadTrace]
    split: Split
    settings: PatternSettings

    @classmethod
    def read(
        cls,
        scene: Source,
        traces: Source,
        corpus: CorpusSettings,
        split: str | None,
        settings: PatternSettings,
        seed: int = 0,
    ) -> "Study":
        """Without a split, viewers are dealt at random, and always in the same way for a seed."""
        found = ArScene.read(scene)
        heads = walkers(found) if traces == SYNTHETIC else Corpus(traces, corpus).heads
        if len(videos := sorted({head.video for head in heads})) > 1:
            raise InputError(
                f"the traces are of {len(videos)} scenes. Name one, like --videos {videos[0]}."
            )
        chosen = Split.read(split) if split else Split.at_random(heads, "viewer", seed)
        return cls(found, heads, chosen, settings)

    def visits(self, part: Part) -> list[Visit]:
        visits = [Visit.of(self.scene, head) for head in self.split.select(self.heads, part)]
        if not any(each.sees_anything for each in visits):
            raise InputError(
                f"no {part} viewer ever has an object in view. Is the scene in the traces' axes, "
                "in metres, and within reach_m?"
            )
        return visits

    @cached_property
    def fitted(self) -> Patterns:
        visits = self.visits("train")
        return Patterns.fit(self.scene, visits, self.settings.distance, self.settings.clusters)

    def patterns(self, name: str) -> Patterns:
        """Fitted now, for the name `ace`, or else from a model file."""
        return self.fitted if name == ACE else Patterns.read(Path(name), self.scene)

    @property
    def notes(self) -> list[str]:
        is_simulated = self.heads[0].format == SYNTHETIC
        return ["The viewers are simulated walkers, and not people."] * is_simulated
