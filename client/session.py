"""Building a session: its inputs are checked and fitted together before anything plays."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, Literal, TypeVar

from tilecast.client.abr.adapter import PolicyAdapter
from tilecast.client.abr.interface import Policy, Scheduler
from tilecast.client.abr.monolithic import Monolithic
from tilecast.client.abr.registry import make_policy, make_rule, unused_settings
from tilecast.client.headset.costs import UNLIMITED, Capacity, Headset
from tilecast.client.metrics.recorder import Recorder
from tilecast.client.metrics.scorer import Scorer
from tilecast.client.player.index import SegmentIndex
from tilecast.client.player.outlook import Outlook, Plan
from tilecast.client.player.player import Player, PlayerOptions
from tilecast.client.player.throughput import SHORT_WINDOW_S
from tilecast.client.settings import PLUGIN_KINDS, StreamSettings
from tilecast.client.viewer import Viewer, borrowed_note
from tilecast.dash.package import PackageFiles
from tilecast.dash.tables import tables_of
from tilecast.errors import InputError
from tilecast.network.connections import H2_STREAMS, Connections
from tilecast.network.link import Link
from tilecast.network.network import DEFAULT_QUEUE_MS, Network
from tilecast.options import flag
from tilecast.plugins import copied
from tilecast.stored import legible
from tilecast.traces.bandwidth import DEFAULT_RTT_MS, BandwidthTrace
from tilecast.traces.profiles import LEAST_BPS, is_random, parse_profile
from tilecast.traces.read import Source, read_bandwidth, read_head

UNSHAPED = "none"
CROWD = "crowd.bin"
DEEP_BUFFER_S = 10.0  # for rate rules that have no target of their own
RULE_WINDOW_S = 3.0  # over which 360ProbDASH averages throughput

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

    def build(self, driver: Driver, bandwidth: Source, settings: StreamSettings) -> Session:
        if self.is_shared:  # a user's object must not carry anything from one session to the next
            copies = {name: copied(getattr(settings, name)) for name in PLUGIN_KINDS}
            own = {k: v for k, v in copies.items() if v is not getattr(settings, k)}
            settings = settings.model_copy(update=own)
        manifest, timeline = self.files.package.manifest, self.files.package.manifest.timeline
        policy, viewer = make_policy(settings, driver == "http"), self._viewer(settings)
        played_s = sum(map(timeline.length_s, viewer.segments))
        capacity = self._capacity(bandwidth, driver, settings, played_s)
        unused = unused_settings(settings, policy, driver == "http")
        if "seed" in settings.model_fields_set and not _draws_at_random(settings, bandwidth):
            unused.append("seed")
        headset, notes = _headset(settings), [*viewer.notes, *self._package_notes()]
        if settings.policy == "expected" and headset.needs_whole_picture(
            manifest, viewer.predictions.view
        ):
            policy = Monolithic()
            notes.append(
                "The headset's decoders can't keep up with tiles, so the whole picture played."
            )
        filled = _defaults(settings, policy, timeline.segment_s, bool(manifest.spare), capacity)
        settings = settings.model_copy(update=filled | {"head_offset_s": viewer.offset_s})

        network = Network(
            capacity,
            filled["rtt_ms"] / 1000,
            H2_STREAMS if settings.protocol == "h2" else settings.connections,
            settings.cmcd,
            settings.protocol,
            settings.queue_ms / 1000,
            settings.loss,
            settings.seed,
        )
        kind = policy.tiling, filled["fallback"], network.header_bytes
        index = self._cached(kind, lambda: SegmentIndex.read(manifest, self.tables, *kind))
        algorithm = _algorithm(policy, settings, filled, index, viewer.segments)
        options = PlayerOptions(
            segments=viewer.segments,
            documents=index.documents | ({CROWD: viewer.crowd_bytes} if viewer.crowd_bytes else {}),
            headset=headset,
            capacity=_capacity_for(headset, index, filled["skip"]),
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

    def _capacity(
        self, source: Source, driver: Driver, settings: StreamSettings, played_s: float
    ) -> BandwidthTrace | None:
        if source == UNSHAPED:
            if driver == "virtual":
                raise InputError(
                    "--bandwidth none needs a URL: virtual time has no network of its own"
                )
            if (
                settings.bandwidth_scale
                or settings.bandwidth_mean_bps
                or settings.bandwidth_offset_s
            ):
                raise InputError("--bandwidth none can't be scaled or offset")
            if settings.loss or settings.queue_ms != DEFAULT_QUEUE_MS:
                raise InputError("--bandwidth none has the real network's queue and loss")
            return None
        if isinstance(source, str) and is_random(source):
            trace = parse_profile(source, settings.seed)
        else:
            trace = self._cached(repr(source), lambda: read_bandwidth(source))
        scale, mean_bps = settings.bandwidth_scale or 1, settings.bandwidth_mean_bps
        trace = trace.fitted(played_s, settings.bandwidth_offset_s, scale, mean_bps)
        if round(trace.mean_bps) < LEAST_BPS:
            raise InputError(f"once scaled, {source} carries under {LEAST_BPS} bit/s on average")
        return trace if settings.rtt_ms is None else trace.without_rtts()

    def _cached(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]


def _draws_at_random(settings: StreamSettings, bandwidth: Source) -> bool:
    has_plugin = any(getattr(settings, n) not in kind.built_in for n, kind in PLUGIN_KINDS.items())
    return has_plugin or settings.loss > 0 or is_random(str(bandwidth))


def unused_note(name: str) -> str:
    return f"{flag(name)} had no effect, because this policy and its settings don't use it."


def _defaults(
    settings: StreamSettings,
    policy: Policy | Scheduler,
    segment_s: float,
    offers_fallback: bool,
    capacity: BandwidthTrace | None,
) -> dict[str, Any]:
    """The settings whose defaults depend on the policy, the package or the link."""

    def chosen(name: str, default: Any) -> Any:
        values[name] = default if getattr(settings, name) is None else getattr(settings, name)
        return values[name]

    values: dict[str, Any] = {"margin_deg": getattr(policy, "margin_deg", None)}
    chosen("skip", chosen("fallback", policy.fallback and offers_fallback))
    chosen("rtt_ms", capacity.mean_rtt_ms or DEFAULT_RTT_MS if capacity else 0.0)
    chosen("decision_ms", policy.decision_ms)
    chosen("throughput_window_s", RULE_WINDOW_S if isinstance(policy, Policy) else SHORT_WINDOW_S)
    target_s, has_target = (
        chosen("buffer_target_s", segment_s + 1.5),
        settings.rate_rule == "buffer",
    )
    max_s = chosen(
        "buffer_max_s", target_s + 0.5 if has_target else max(DEEP_BUFFER_S, 3 * segment_s)
    )
    if values["skip"] and not values["fallback"]:
        raise InputError("--skip on needs --fallback on, to show in place of what is skipped")
    if has_target and target_s < segment_s:
        raise InputError(f"--buffer-target {target_s:g} is less than a segment ({segment_s:g} s)")
    if has_target and max_s <= target_s - segment_s:
        raise InputError(
            f"with --buffer-max {max_s:g}, the buffer can't reach its target of {target_s:g} s"
        )
    return values


def _algorithm(
    policy: Policy | Scheduler,
    settings: StreamSettings,
    filled: dict[str, Any],
    index: SegmentIndex,
    segments: range,
) -> Scheduler:
    rule = make_rule(settings, filled["buffer_target_s"])  # a wrong name is refused with any policy
    if isinstance(policy, Scheduler):
        return policy
    return PolicyAdapter(
        *(policy, rule, index, segments),
        may_skip=filled["skip"],
        buffer_max_s=filled["buffer_max_s"],
        decision_s=filled["decision_ms"] / 1000,
    )


def _headset(settings: StreamSettings) -> Headset:
    return Headset(
        decoders=settings.decoders or UNLIMITED,
        memory_bytes=settings.decoder_memory_mb * 1e6,
        slowdown=settings.decoder_slowdown,
        speed=settings.decoder_speed,
    )


def _capacity_for(headset: Headset, index: SegmentIndex, may_skip: bool) -> Capacity:
    fallback = None if index.fallback_bytes is None else index.manifest.fallback
    capacity = headset.capacity(index.manifest.timeline, index.ladders, fallback)
    if capacity.by_memory < len(index.ladders) and not may_skip:
        raise InputError(
            f"--decoder-memory {headset.memory_bytes / 1e6:g} can't hold the pictures of all "
            f"{len(index.ladders)} tiles. Raise it, or skip tiles with --fallback on and --skip on."
        )
    return capacity
