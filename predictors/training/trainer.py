"""Training each architecture, from traces to the bytes of a model file."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import torch

from tilecast.predictors import qlook
from tilecast.predictors.corpus import Corpus
from tilecast.predictors.hsmf import INPUTS
from tilecast.predictors.model import Architecture, Card
from tilecast.predictors.training import examples, loop
from tilecast.predictors.training.examples import Examples
from tilecast.predictors.training.heatmap_network import HeatmapNetwork
from tilecast.predictors.training.hsmf_networks import FusionNetwork, SingleNetwork
from tilecast.predictors.training.network import Network
from tilecast.predictors.training.qlook_networks import BodyNetwork, HeadNetwork
from tilecast.predictors.training.settings import TrainSettings
from tilecast.progress import Progress
from tilecast.traces.head import HeadTrace

_REGIMES = {"heatmap": loop.OURS, "position": loop.QLOOK_BODY, "orientation": loop.QLOOK_HEAD}


@dataclass(frozen=True, slots=True)
class Trainer:
    corpus: Corpus
    train: Sequence[HeadTrace]
    validation: Sequence[HeadTrace]
    settings: TrainSettings
    checkpoints: Path
    stage: Callable[[str], AbstractContextManager[Progress]]

    def model(self, architecture: Architecture, command: str) -> bytes:
        if architecture == "heatmap":
            network, sample = self._heatmap()
        elif architecture in qlook.ARCHITECTURES:
            network, sample = self._qlook(architecture)
        else:
            network, sample = self._course(architecture)
        heads = [*self.train, *self.validation]
        card = Card(
            architecture=architecture,
            command=command,
            # A plain CSV's viewer is only its file's name, which anyone's may share.
            viewers=sorted({head.viewer for head in heads if head.format != "csv"}),
            fingerprints=sorted(head.fingerprint for head in heads),
        )
        return network.to_onnx(sample, card)

    def _heatmap(self) -> tuple[Network, Examples]:
        train, validation = (
            examples.for_heatmap(heads, self.train, self.settings.seed)
            for heads in (self.train, self.validation)
        )
        network = self._fit(
            "heatmap", lambda: HeatmapNetwork(train, self.settings.inputs), train, validation
        )
        return network, validation

    def _qlook(self, architecture: Architecture) -> tuple[Network, Examples]:
        seed = self.settings.seed
        clean, validation = (examples.for_qlook(h, 0, seed) for h in (self.train, self.validation))
        parts = [{name: each[name] for name in ("body", "moves")} for each in (clean, validation)]
        body = cast(BodyNetwork, self._fit("position", lambda: BodyNetwork(clean), *parts))
        train = examples.for_qlook(self.train, self.settings.noise_deg, seed)
        with torch.no_grad():
            for each in (train, validation):
                (each["foreseen"],) = body(each["body"])

        def build() -> Network:
            return HeadNetwork(architecture, body, train, self.settings.start == "identity")

        return self._fit("orientation", build, train, validation), validation

    def _course(self, architecture: Architecture) -> tuple[Network, Examples]:
        names = INPUTS[architecture]
        train, validation = self._course_examples(names)  # first, in case there are no maps
        cores = [self._single(name, is_lstm=architecture == "lstm") for name in names]
        if len(cores) == 1:
            return cores[0], validation
        return self._fit("fusion", lambda: FusionNetwork(*cores), train, validation), validation

    def _single(self, name: str, is_lstm: bool) -> SingleNetwork:
        train, validation = self._course_examples([name])
        network = self._fit(
            name, lambda: SingleNetwork(name, train[name], is_lstm), train, validation
        )
        return cast(SingleNetwork, network)

    def _course_examples(self, names: Sequence[str]) -> list[Examples]:
        parts = self.train, self.validation
        return [examples.for_course(self.corpus, heads, names) for heads in parts]

    def _fit(
        self, stage: str, build: Callable[[], Network], train: Examples, validation: Examples
    ) -> Network:
        regime = _REGIMES.get(stage, loop.PAPERS)
        regime = replace(regime, epochs=self.settings.epochs or regime.epochs)
        with self.stage(f"epochs of {stage}") as progress:
            seed = self.settings.seed
            return loop.fit(build, train, validation, regime, seed, self.checkpoints, progress)
