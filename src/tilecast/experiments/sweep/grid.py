"""An experiment's sessions. Each is checked, and gets a key: a hash of all its inputs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tilecast.client.settings import StreamSettings
from tilecast.dash.manifest import StreamSet
from tilecast.dash.package import Package, PackageFolder
from tilecast.dash.recipe import written_grid
from tilecast.errors import InputError, RunError
from tilecast.experiments.sweep import hashes
from tilecast.experiments.sweep.aligned import AlignedBuilder
from tilecast.experiments.sweep.entries import Input
from tilecast.experiments.sweep.experiment import Experiment, Viewing
from tilecast.experiments.sweep.variants import Variant
from tilecast.plugins import name_of
from tilecast.traces.read import read_bandwidth, read_head

_PLUGGABLE = ("policy", "predictor", "rate_rule", "crowd")


@dataclass(frozen=True, slots=True)
class Job:
    """What a worker needs to play one session."""

    key: str
    package: str
    bandwidth: str
    settings: StreamSettings


class _Head(NamedTuple):
    viewer: str
    is_plain: bool  # a plain CSV, whose viewer is only the name of the file
    digest: str


class Grid:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.code = hashes.of_code()
        self._folder = cache(lambda source: PackageFolder(Path(source)))
        self._of_package = cache(lambda source: hashes.of_package(self._folder(source).folder))
        self._head = cache(self._describe_head)
        self._link = cache(self._describe_link)
        self._read_link = cache(read_bandwidth)
        self._own: dict[tuple[object, ...], str] = {}
        self._segments: dict[tuple[object, ...], range] = {}  # that each viewer plays
        self._by_package = {
            shared: _by_package(variants, shared)
            for shared, variants in experiment.variants.items()
        }
        self._check()
        self._namesakes = Counter(
            (each.package, self._head(each.head.source).viewer) for each in experiment.viewings
        )

    def __len__(self) -> int:
        return sum(len(self.experiment.variants[each.package]) for each in self.experiment.viewings)

    @property
    def packages(self) -> set[Input]:
        """Those that are played."""
        return {package for played in self._by_package.values() for package in played}

    def step_frames(self, viewing: Viewing) -> int:
        """How often a segment starts in all the packages that a viewer plays."""
        recipes = (self._folder(p.source).package.recipe for p in self._by_package[viewing.package])
        return math.lcm(*(recipe.segment_frames for recipe in recipes))

    def sessions(self, viewing: Viewing) -> Iterator[tuple[Job, dict[str, Any], Variant]]:
        """A viewer's sessions, each with the columns that name it."""
        head, step_frames = self._head(viewing.head.source), self.step_frames(viewing)
        # p1/head.csv and p2/head.csv of one video are two people, despite the same name.
        is_vague = head.is_plain and self._namesakes[viewing.package, head.viewer] > 1
        for variant in self.experiment.variants[viewing.package]:
            package = variant.package or viewing.package
            played = self._folder(package.source).package
            settings = self.experiment.settings(viewing, variant)
            written = {**variant.settings, **viewing.settings}
            mean_bps, is_constant, of_link = self._link(
                variant.bandwidth.source,
                settings.bandwidth_offset_s,
                played.manifest.timeline.duration_s,
            )
            provenance = {
                "package_sha256": self._of_package(package.source),
                "head_sha256": head.digest,
                "bandwidth_sha256": of_link,
                "plugins_sha256": self._of_own(settings, written),
                "code_sha256": self.code,
            }
            names = {name: name_of(written[name]) for name in _PLUGGABLE if written.get(name)}
            decisive = settings.model_dump(mode="json") | names | provenance
            # Another contender's package can shorten a session, but only for some viewers.
            segments = self._segments.get(_stretch(viewing, variant), step_frames)
            key = hashes.digest([ascii((decisive, segments)).encode()])
            scaled_bps = settings.bandwidth_mean_bps or mean_bps * (settings.bandwidth_scale or 1)
            columns = {
                "video": viewing.video,
                "package": package.name,
                "packaging": _packaging(played, variant.tiling),
                "head": viewing.head.name,
                "viewer": viewing.head.name if is_vague else head.viewer or viewing.head.name,
                "contender": variant.contender,
                "condition": variant.condition,
                "link": variant.link,
                "bandwidth": variant.bandwidth.name,
                "link_bps": float(scaled_bps),
                "link_is_constant": is_constant,
            }
            yield (
                Job(key, package.source, variant.bandwidth.source, settings),
                columns | names | provenance,
                variant,
            )

    def jobs(self) -> Iterator[Job]:
        return (job for each in self.experiment.viewings for job, _, _ in self.sessions(each))

    def _of_own(self, settings: StreamSettings, written: dict[str, Any]) -> str:
        key = tuple(id(written.get(name)) for name in _PLUGGABLE)
        if key not in self._own:
            self._own[key] = hashes.of_own(settings)
        return self._own[key]

    @staticmethod
    def _describe_head(source: str) -> _Head:
        head = read_head(source)
        return _Head(head.viewer, head.format == "csv", hashes.of_head(head))

    def _describe_link(
        self, source: str, offset_s: float, duration_s: float
    ) -> tuple[float, bool, str]:
        link = self._read_link(source)
        # Rounded, so that a constant link's mean is exactly its rate.
        mean_bps = round(link.fitted(duration_s, offset_s).mean_over_bps(duration_s), 3)
        return mean_bps, len(set(link.rates_bps.tolist())) == 1, hashes.of_link(link)

    def _check(self) -> None:
        """Build each variant once for each package, and fit each viewer to their packages."""
        checked = set()
        for viewing in self.experiment.viewings:
            kind, step_frames = (viewing.package, repr(viewing.settings)), self.step_frames(viewing)
            for package, variants in self._by_package[viewing.package].items():
                folder = self._folder(package.source)
                builder = AlignedBuilder(folder, viewing.head.source, step_frames)
                for variant in variants:
                    if kind not in checked or _stretch(viewing, variant) not in self._segments:
                        self._build(builder, viewing, variant)
            checked.add(kind)

    def _build(self, builder: AlignedBuilder, viewing: Viewing, variant: Variant) -> None:
        try:
            with suppress(RunError):  # a plug-in that fails as it runs fails its own sessions
                settings = self.experiment.settings(viewing, variant)
                session = builder.build("virtual", variant.bandwidth.source, settings)
                self._segments[_stretch(viewing, variant)] = session.viewer.segments
        except InputError as error:
            raise InputError(f"{variant.contender} on {variant.link}: {error}") from error.__cause__


def _by_package(variants: list[Variant], shared: Input) -> dict[Input, list[Variant]]:
    groups = defaultdict(list)
    for variant in variants:
        groups[variant.package or shared].append(variant)
    return groups


def _stretch(viewing: Viewing, variant: Variant) -> tuple[object, ...]:
    """All that decides which segments a session plays."""
    return viewing.package, viewing.head, variant.package, variant.settings.get("head_offset_s")


def _packaging(package: Package, tiling: StreamSet) -> str:
    """What a contender fetches, like `4x8 tiles, 1 s segments, hevc`."""
    manifest = package.manifest
    is_whole = tiling == "whole" or len(manifest.tiles) == 1
    picture = "whole picture" if is_whole else f"{written_grid(package.recipe.grid)} tiles"
    keys = ", shared key frames" * (tiling == "tiles" and bool(manifest.keys))
    codec = package.recipe.codec + " at a CRF" * package.recipe.is_crf
    return f"{picture}, {manifest.timeline.segment_s:.3g} s segments{keys}, {codec}"
