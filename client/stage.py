"""One viewer in front of one package, from which sessions are arranged."""

import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from tilecast.client.algorithms import make_policy, make_rule
from tilecast.client.foresight import Foresight
from tilecast.client.menu import Menu
from tilecast.client.scorer import Scorer
from tilecast.client.session import Driver, Session
from tilecast.client.settings import StreamSettings
from tilecast.client.viewer import Viewer
from tilecast.dash.package import PackageFiles
from tilecast.delivery.link import CMCD_BYTES, HEADER_BYTES
from tilecast.errors import InputError
from tilecast.predictors.registry import Chosen
from tilecast.sphere.viewport import Viewport
from tilecast.traces.bandwidth import BandwidthTrace
from tilecast.traces.profiles import LEAST_BPS, is_random, parse_profile
from tilecast.traces.read import Source, read_bandwidth, read_head

UNSHAPED = "none"
CROWD = "crowd.bin"
DEFAULT_RTT_MS = 40.0
DEEP_BUFFER_S = 10.0  # for rate rules that have no target of their own
PREDICTED_AT_ONCE = 10

T = TypeVar("T")


class Stage:
    """Where it `is_shared` by many sessions, what does not depend on the network is done once."""

    def __init__(self, files: PackageFiles, head: Source, is_shared: bool = False) -> None:
        self.files = files
        self._head = str(head)
        self.is_shared = is_shared
        self._trace = read_head(head)
        self._kept: dict[Hashable, Any] = {}

    def session(self, driver: Driver, bandwidth: Source, settings: StreamSettings) -> Session:
        package, timeline = self.files.package, self.files.package.manifest.timeline
        policy = make_policy(settings, is_real_time=driver == "http")
        has_fallback = _first_of(
            settings.fallback, policy.fallback and bool(package.manifest.spare)
        )
        header_bytes = HEADER_BYTES + CMCD_BYTES * settings.cmcd
        may_skip = _first_of(settings.skip, has_fallback)
        menu = self._keep(
            ("menu", policy.tiling, has_fallback, header_bytes),
            lambda: Menu.read(self.files, policy.tiling, has_fallback, header_bytes),
        )
        tile_decoders = _tile_decoders(settings, len(menu.ladders), has_fallback, may_skip)
        target_s, max_s = _buffer_limits(timeline.segment_s, settings)
        viewer, foresight = self._viewer(settings)
        played_s = sum(map(timeline.length_s, viewer.segments))
        capacity = _capacity(bandwidth, self._link, driver, settings, played_s)
        rtt_ms = _first_of(settings.rtt_ms, DEFAULT_RTT_MS if capacity else 0.0)
        decision_ms = _first_of(settings.decision_ms, policy.decision_ms)
        filled = {
            "head_offset_s": viewer.offset_s,
            "rtt_ms": rtt_ms,
            "decision_ms": decision_ms,
            "buffer_target_s": target_s,
            "buffer_max_s": max_s,
            "fallback": has_fallback,
            "skip": may_skip,
            "margin_deg": getattr(policy, "margin_deg", None),
        }
        return Session(
            package=package,
            timeline=timeline,
            driver=driver,
            inputs={"package": self.files.name, "head": self._head, "bandwidth": str(bandwidth)},
            settings=settings.model_copy(update=filled),
            viewer=viewer,
            foresight=foresight,
            view=Viewport(*settings.fov_deg),
            menu=menu,
            documents=menu.documents | ({CROWD: viewer.crowd_bytes} if viewer.crowd_bytes else {}),
            capacity=capacity,
            policy=policy,
            rule=make_rule(settings, target_s),
            header_bytes=header_bytes,
            rtt_s=rtt_ms / 1000,
            decision_s=decision_ms / 1000,
            latency_s=settings.pose_latency_ms / 1000,
            buffer_max_s=max_s,
            may_skip=may_skip,
            tile_decoders=tile_decoders,
            lateness=settings.decoder_speed / (settings.decoder_speed - 1),
        )

    def scorer(self, session: Session) -> Scorer:
        return self._keep(
            ("scorer", session.viewer.offset_s, session.view),
            lambda: Scorer(session.package, session.viewer.head, session.view, self.is_shared),
        )

    def _link(self, source: Source) -> BandwidthTrace:
        return self._keep(("link", repr(source)), lambda: read_bandwidth(source))

    def _viewer(self, settings: StreamSettings) -> tuple[Viewer, Foresight]:
        def arranged() -> tuple[Viewer, Foresight]:
            package, chosen = self.files.package, Chosen.named(settings.predictor)
            maps = self.files.maps() if chosen.uses_maps or chosen.is_plugin else None
            viewer = Viewer.arrange(self._trace, self._head, package, chosen, maps, settings)
            return viewer, Foresight(
                viewer.forecast,
                package.manifest,
                Viewport(*settings.fov_deg),
                blur_deg=0 if chosen.reads_future else settings.blur_deg,
                # One at a time for a plug-in, which might keep what it saw of a later moment.
                batch=1 if chosen.is_plugin else PREDICTED_AT_ONCE,
                is_shared=self.is_shared,
            )

        predictor = settings.predictor if isinstance(settings.predictor, Hashable) else object()
        key = predictor, settings.crowd, settings.head_offset_s, settings.fov_deg, settings.blur_deg
        return self._keep(("viewer", *key), arranged)

    def _keep(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]


def _first_of(choice: T | None, default: T) -> T:
    return default if choice is None else choice


def _capacity(
    source: Source,
    read: Callable[[Source], BandwidthTrace],
    driver: Driver,
    settings: StreamSettings,
    played_s: float,
) -> BandwidthTrace | None:
    if source == UNSHAPED:
        if driver == "virtual":
            raise InputError("--bandwidth none needs a URL: virtual time has no network of its own")
        if settings.bandwidth_scale or settings.bandwidth_mean_bps or settings.bandwidth_offset_s:
            raise InputError("--bandwidth none can't be scaled or offset")
        return None
    is_drawn = isinstance(source, str) and is_random(source) and settings.seed
    trace = (parse_profile(str(source), settings.seed) if is_drawn else read(source)).fitted(
        played_s,
        settings.bandwidth_offset_s,
        settings.bandwidth_scale or 1,
        settings.bandwidth_mean_bps,
    )
    if round(trace.mean_bps) < LEAST_BPS:
        raise InputError(f"once scaled, {source} carries under {LEAST_BPS} bit/s on average")
    return trace


def _tile_decoders(settings: StreamSettings, tiles: int, has_fallback: bool, may_skip: bool) -> int:
    if may_skip and not has_fallback:
        raise InputError("--skip on needs --fallback on, to show in place of what is skipped")
    if settings.decoders is None:
        return sys.maxsize
    tile_decoders = settings.decoders - has_fallback
    if tile_decoders < tiles and not may_skip:
        raise InputError(
            f"--decoders {settings.decoders} can't play all {tiles} tiles. "
            "Let some be skipped, with --fallback on and --skip on."
        )
    return tile_decoders


def _buffer_limits(segment_s: float, settings: StreamSettings) -> tuple[float, float]:
    target_s = _first_of(settings.buffer_target_s, segment_s + 1.5)
    if settings.rate_rule != "buffer":
        return target_s, _first_of(settings.buffer_max_s, max(DEEP_BUFFER_S, 3 * segment_s))
    max_s = _first_of(settings.buffer_max_s, target_s + 0.5)
    if target_s < segment_s:
        raise InputError(f"--buffer-target {target_s:g} is less than a segment ({segment_s:g} s)")
    if max_s <= target_s - segment_s:
        raise InputError(
            f"with --buffer-max {max_s:g}, the buffer can't reach its target of {target_s:g} s"
        )
    return target_s, max_s
