"""An experiment's sessions, each checked and given the key of all that decides its result."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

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


class _Head(NamedTuple):
    viewer: str
    video: str
    is_plain: bool  # so those two are only the names of its file and folder
    digest: str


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
        self._namesakes = Counter(
            (each.package, self._head(each.head.source).viewer) for each in experiment.viewings
        )
        self._videos = defaultdict(set)
        for each in experiment.viewings:
            if not (head := self._head(each.head.source)).is_plain:
                self._videos[each.package].add(head.video)

    def __len__(self) -> int:
        return len(self.experiment.viewings) * len(self.experiment.variants)

    def sessions(self, viewing: Viewing) -> Iterator[tuple[Job, dict[str, Any]]]:
        """With the columns that name each."""
        head = self._head(viewing.head.source)
        # Of one video, p1/head.csv and p2/head.csv are two people.
        is_vague = head.is_plain and self._namesakes[viewing.package, head.viewer] > 1
        for variant in self.experiment.variants:
            settings, seed = self.experiment.settings(viewing, variant)
            written = {**variant.settings, **viewing.settings}
            mean_bps, is_constant, of_link = self._link(variant.bandwidth.source)
            provenance = {
                "seed": seed,
                "package_sha256": self._of_package(viewing.package.source),
                "head_sha256": head.digest,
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
                "viewer": viewing.head.name if is_vague else head.viewer or viewing.head.name,
                "contender": variant.contender,
                "condition": variant.condition,
                "link": variant.link,
                "bandwidth": variant.bandwidth.name,
                "link_bps": float(scaled_bps),
                "link_is_constant": is_constant,
            }
            yield Job(key, variant.bandwidth.source, settings, seed), columns | names | provenance

    def notes(self, viewing: Viewing) -> list[str]:
        videos = len(self._videos[viewing.package])
        return [f"These viewers watched {videos} different videos, so some are borrowed."] * (
            videos > 1
        )

    def _of_own(self, settings: StreamSettings, written: dict[str, Any]) -> str:
        key = tuple(id(written.get(name)) for name in _PLUGGABLE)
        if key not in self._own:
            self._own[key] = hashes.of_own(settings)
        return self._own[key]

    @staticmethod
    def _describe_head(source: str) -> _Head:
        head = read_head(source)
        return _Head(head.viewer, head.video, head.format == "csv", hashes.of_head(head))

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
