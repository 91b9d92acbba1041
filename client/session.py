"""Building a session: its inputs are checked and fitted together before anything plays."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, Literal, TypeVar

from tilecast.client.abr.interface import Scheduler
from tilecast.client.abr.monolithic import Monolithic
from tilecast.client.abr.registry import make_policy, unused_settings
from tilecast.client.metrics.recorder import Recorder
from tilecast.client.metrics.scorer import Scorer
from tilecast.client.parts import (
    UNSHAPED,
    decoder_capacity,
    defaults,
    make_algorithm,
    make_capacity,
    make_headset,
    make_network,
)
from tilecast.client.player.index import SegmentIndex
from tilecast.client.player.outlook import Outlook, Plan
from tilecast.client.player.player import Player, PlayerOptions
from tilecast.client.settings import PLUGIN_KINDS, StreamSettings
from tilecast.client.viewer import Viewer, borrowed_note
from tilecast.dash.package import PackageFiles
from tilecast.dash.tables import tables_of
from tilecast.errors import InputError
from tilecast.network.connections import Connections
from tilecast.network.link import Link
from tilecast.network.network import Network
from tilecast.options import flag
from tilecast.plugins import copied
from tilecast.stored import legible
from tilecast.traces.profiles import is_random
from tilecast.traces.read import Source, read_bandwidth, read_head

CROWD = "crowd.bin"


Driver = Literal["virtual", "http"]
T = TypeVar("T")
_version = cache(version)


@dataclass(frozen=True, slots=True)
class Session:
    """The parts that a driver runs. Each part knows only what it needs."""

    index: SegmentIndex
    viewer: Viewer
    network: Network
    options: PlayerOptions
    algorithm: Scheduler
    recorder: Recorder

    def plan(self, outlook: Outlook) -> Plan:
        plan = self.algorithm.plan(outlook)
        if self.recorder.tracer:
            self.recorder.tracer.planned(outlook, plan)
        return plan

    def player(self, link: Link) -> Player:
        connections = Connections[Any](link, self.network.connections, self.network.is_multiplexed)
        return Player(self.index, self.viewer.predictions, self.options, connections)


class SessionBuilder:
    """Builds sessions for one package and head trace, and caches what they share.

    If it `is_shared`, it builds many sessions, and keeps all that does not depend on the network.
    """

    def __init__(self, files: PackageFiles, head: Source, is_shared: bool = False) -> None:
        self.files, self.tables, self.is_shared = files, tables_of(files), is_shared
        self._head, self._trace = head, read_head(head)
        self._cache: dict[Hashable, Any] = {}
        self._read_bandwidth: Any = cache(read_bandwidth)

    def build(self, driver: Driver, bandwidth: Source, settings: StreamSettings) -> Session:
        if self.is_shared:  # a user's object must not carry anything from one session to the next
            copies = {name: copied(getattr(settings, name)) for name in PLUGIN_KINDS}
            own = {k: v for k, v in copies.items() if v is not getattr(settings, k)}
            settings = settings.model_copy(update=own)
        manifest, timeline = self.files.package.manifest, self.files.package.manifest.timeline
        policy, viewer = make_policy(settings, driver == "http"), self._viewer(settings)
        played_s = sum(map(timeline.length_s, viewer.segments))
        if bandwidth == UNSHAPED and driver == "virtual":
            raise InputError("--bandwidth none needs a URL: virtual time has no network of its own")
        capacity = make_capacity(bandwidth, settings, played_s, self._read_bandwidth)
        unused = unused_settings(settings, policy, driver == "http")
        if "seed" in settings.model_fields_set and not _draws_at_random(settings, bandwidth):
            unused.append("seed")
        headset, notes = make_headset(settings), [*viewer.notes, *self._package_notes()]
        view = viewer.predictions.view
        if settings.policy == "expected" and headset.needs_whole_picture(manifest, view):
            policy = Monolithic()
            notes.append("The decoders can't keep up with tiles, so the whole picture was played.")
        filled = defaults(settings, policy, timeline.segment_s, bool(manifest.spare), capacity)
        settings = settings.model_copy(update=filled | {"head_offset_s": viewer.offset_s})

        network = make_network(settings, capacity)
        kind = policy.tiling, filled["fallback"], network.header_bytes
        index = self._cached(kind, lambda: SegmentIndex.read(manifest, self.tables, *kind))
        algorithm = make_algorithm(policy, settings, filled, index, viewer.segments)
        options = PlayerOptions(
            segments=viewer.segments,
            documents=index.documents | ({CROWD: viewer.crowd_bytes} if viewer.crowd_bytes else {}),
            headset=headset,
            capacity=decoder_capacity(headset, index, filled["skip"]),
            may_skip=filled["skip"],
            fallback_buffer_s=settings.fallback_buffer_s,
            throughput_window_s=filled["throughput_window_s"],
            decision_s=filled["decision_ms"] / 1000,
            horizon_s=algorithm.horizon_s,
        )
        inputs = {"package": self.files.name, "head": self._head, "bandwidth": bandwidth}
        provenance = {
            **{name: legible(value) for name, value in inputs.items()},
            **settings.model_dump(mode="json"),
            "driver": driver,
            "media": self.tables.recipe and self.tables.recipe.media,
            "header_bytes": network.header_bytes,
            "tilecast": _version("tilecast"),
        }
        notes += map(unused_note, unused)
        notes += capacity.notes if capacity else ()
        recorder = Recorder(
            index, viewer, network, headset, self._scorer(viewer), provenance, notes
        )
        return Session(index, viewer, network, options, algorithm, recorder)

    def _viewer(self, settings: StreamSettings) -> Viewer:
        """A plug-in's predictions are never shared, since it may remember an earlier session."""
        names = "predictor", "crowd", "head_offset_s", "fov_deg", "blur_deg", "pose_latency_ms"
        key = tuple(getattr(settings, name) for name in names)
        if isinstance(settings.predictor, str) and key in self._cache:
            return self._cache[key]
        viewer = Viewer.fit(self._trace, self._head, self.files, settings, self.is_shared)
        if not viewer.predictions.may_keep_state:
            self._cache[key] = viewer
        return viewer

    def _scorer(self, viewer: Viewer) -> Scorer | None:
        if (recipe := self.tables.recipe) is None:
            return None
        manifest, view = self.files.package.manifest, viewer.predictions.view
        return self._cached(
            (viewer.offset_s, view),
            lambda: Scorer(recipe, manifest, viewer.head, view, self.is_shared),
        )

    def _package_notes(self) -> list[str]:
        if recipe := self.tables.recipe:
            return borrowed_note(self._trace, recipe.source_name)
        return [
            "The manifest has none of Tilecast's tables, so policies went by its declared "
            "bitrates, and there is no WS-PSNR. A tile's QP in the log is its rank, from 0."
        ]

    def _cached(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]


def _draws_at_random(settings: StreamSettings, bandwidth: Source) -> bool:
    has_plugin = any(getattr(settings, n) not in kind.built_in for n, kind in PLUGIN_KINDS.items())
    return has_plugin or settings.loss > 0 or is_random(str(bandwidth))


def unused_note(name: str) -> str:
    return f"{flag(name)} had no effect, because this policy and its settings don't use it."
