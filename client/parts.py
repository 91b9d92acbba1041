"""Turning a session's settings into its parts: the algorithm, the network and the headset."""

from collections.abc import Callable
from typing import Any

from tilecast.client.abr.adapter import PolicyAdapter
from tilecast.client.abr.interface import Policy, Scheduler
from tilecast.client.abr.registry import make_rule
from tilecast.client.headset.costs import UNLIMITED, Capacity, Headset
from tilecast.client.player.index import SegmentIndex
from tilecast.client.player.throughput import SHORT_WINDOW_S
from tilecast.client.settings import StreamSettings
from tilecast.errors import InputError
from tilecast.network.connections import H2_STREAMS
from tilecast.network.network import DEFAULT_QUEUE_MS, Network
from tilecast.traces.bandwidth import DEFAULT_RTT_MS, BandwidthTrace
from tilecast.traces.profiles import LEAST_BPS, is_random, parse_profile
from tilecast.traces.read import Source

UNSHAPED = "none"
DEEP_BUFFER_S = 10.0  # for rate rules that have no target of their own
RULE_WINDOW_S = 3.0  # over which 360ProbDASH averages throughput


def defaults(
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


def make_algorithm(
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


def make_capacity(
    source: Source,
    settings: StreamSettings,
    played_s: float,
    read: Callable[[Source], BandwidthTrace],
) -> BandwidthTrace | None:
    """The link's trace, fitted to the video. None for a real network that is left unshaped."""
    if source == UNSHAPED:
        if settings.bandwidth_scale or settings.bandwidth_mean_bps or settings.bandwidth_offset_s:
            raise InputError("--bandwidth none can't be scaled or offset")
        if settings.loss or settings.queue_ms != DEFAULT_QUEUE_MS:
            raise InputError("--bandwidth none has the real network's queue and loss")
        return None
    if isinstance(source, str) and is_random(source):
        trace = parse_profile(source, settings.seed)
    else:
        trace = read(source)
    scale, mean_bps = settings.bandwidth_scale or 1, settings.bandwidth_mean_bps
    trace = trace.fitted(played_s, settings.bandwidth_offset_s, scale, mean_bps)
    if round(trace.mean_bps) < LEAST_BPS:
        raise InputError(f"once scaled, {source} carries under {LEAST_BPS} bit/s on average")
    return trace if settings.rtt_ms is None else trace.without_rtts()


def make_network(settings: StreamSettings, capacity: BandwidthTrace | None) -> Network:
    return Network(
        capacity,
        (settings.rtt_ms or 0) / 1000,
        H2_STREAMS if settings.protocol == "h2" else settings.connections,
        settings.cmcd,
        settings.protocol,
        settings.queue_ms / 1000,
        settings.loss,
        settings.seed,
    )


def make_headset(settings: StreamSettings) -> Headset:
    return Headset(
        decoders=settings.decoders or UNLIMITED,
        memory_bytes=settings.decoder_memory_mb * 1e6,
        slowdown=settings.decoder_slowdown,
        speed=settings.decoder_speed,
    )


def decoder_capacity(headset: Headset, index: SegmentIndex, may_skip: bool) -> Capacity:
    fallback = None if index.fallback_bytes is None else index.manifest.fallback
    capacity = headset.capacity(index.manifest.timeline, index.ladders, fallback)
    if capacity.by_memory < len(index.ladders) and not may_skip:
        raise InputError(
            f"--decoder-memory {headset.memory_bytes / 1e6:g} can't hold the pictures of all "
            f"{len(index.ladders)} tiles. Raise it, or skip tiles with --fallback on and --skip on."
        )
    return capacity
