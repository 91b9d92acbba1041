"""An experiment's sessions, each checked and given the key of all that decides its result."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tilecast.client.settings import StreamSettings
from tilecast.client.stage import Stage
from tilecast.dash.package import PackageFolder
from tilecast.errors import InputError, RunError
from tilecast.experiments.sweep import hashes
from tilecast.experiments.sweep.experiment import Experiment, Variant, Viewing
from tilecast.plugins import name_of
from tilecast.traces.read import read_bandwidth, read_head

_PLUGGABLE = ("policy", "predictor", "rate_rule", "crowd")


@dataclass(frozen=True, slots=True)
class Job:
    """What a worker needs to play one session."""

    key: str
    bandwidth: str
    settings: StreamSettings
    seed: int


class Grid:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.code = hashes.of_code()
        self._folder = cache(lambda source: PackageFolder(Path(source)))
        self._of_package = cache(lambda source: hashes.of_package(self._folder(source).folder))
        self._head = cache(self._describe_head)
        self._link = cache(self._describe_link)
        self._own: dict[tuple[object, ...], str] = {}
        self._check()

    def __len__(self) -> int:
        return len(self.experiment.viewings) * len(self.experiment.variants)

    def sessions(self, viewing: Viewing) -> Iterator[tuple[Job, dict[str, Any]]]:
        """With the columns that name each."""
        for variant in self.experiment.variants:
            settings, seed = self.experiment.settings(viewing, variant)
            written = {**variant.settings, **viewing.settings}
            viewer, of_head = self._head(viewing.head.source)
            mean_bps, is_constant, of_link = self._link(variant.bandwidth.source)
            provenance = {
                "seed": seed,
                "package_sha256": self._of_package(viewing.package.source),
                "head_sha256": of_head,
                "bandwidth_sha256": of_link,
                "plugins_sha256": self._of_own(settings, written),
                "code_sha256": self.code,
            }
            names = {name: name_of(written[name]) for name in _PLUGGABLE if written.get(name)}
            decisive = settings.model_dump(mode="json") | names | provenance
            key = hashes.digest([repr(decisive).encode()])
            scaled_bps = settings.bandwidth_mean_bps or mean_bps * (settings.bandwidth_scale or 1)
            columns = {
                "package": viewing.package.name,
                "head": viewing.head.name,
                "viewer": viewer or viewing.head.name,
                "contender": variant.contender,
                "condition": variant.condition,
                "link": variant.link,
                "bandwidth": variant.bandwidth.name,
                "link_bps": float(scaled_bps),
                "link_is_constant": is_constant,
            }
            yield Job(key, variant.bandwidth.source, settings, seed), columns | names | provenance

    def _of_own(self, settings: StreamSettings, written: dict[str, Any]) -> str:
        key = tuple(id(written.get(name)) for name in _PLUGGABLE)
        if key not in self._own:
            self._own[key] = hashes.of_own(settings)
        return self._own[key]

    @staticmethod
    def _describe_head(source: str) -> tuple[str, str]:
        head = read_head(source)
        return head.viewer, hashes.of_head(head)

    @staticmethod
    def _describe_link(source: str) -> tuple[float, bool, str]:
        link = read_bandwidth(source)
        return link.mean_bps, len(set(link.rates_bps.tolist())) == 1, hashes.of_link(link)

    def _check(self) -> None:
        """Arrange each variant once for each package, and fit each viewer to theirs."""
        variants, checked = self.experiment.variants, set()
        for viewing in self.experiment.viewings:
            stage = Stage(self._folder(viewing.package.source), viewing.head.source)
            kind = viewing.package.source, repr(viewing.settings)
            for variant in variants[:1] if kind in checked else variants:
                self._arrange(stage, viewing, variant)
            checked.add(kind)

    def _arrange(self, stage: Stage, viewing: Viewing, variant: Variant) -> None:
        try:
            with suppress(RunError):  # a plug-in that fails as it runs fails its own sessions
                settings, _ = self.experiment.settings(viewing, variant)
                stage.session("virtual", variant.bandwidth.source, settings)
        except InputError as error:
            raise InputError(f"{variant.contender} on {variant.link}: {error}") from None
