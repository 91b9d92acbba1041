"""What a user may choose about a session, in groups."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from tilecast.errors import InputError
from tilecast.network.network import DEFAULT_QUEUE_MS
from tilecast.options import FieldOfView, Parameters, Settings
from tilecast.plugins import Plugin, PluginKind, name_of
from tilecast.predictors.registry import PREDICTOR
from tilecast.stored import legible
from tilecast.traces.profiles import LEAST_BPS, parse_rate_bps

POLICIES = ("expected", "ilp", "monolithic", "viewport", "two-tier", "flare")
RATE_RULES = ("buffer", "bola", "mpc")
PLUGIN_KINDS = {
    "policy": PluginKind("policies", ["choose", "plan"], POLICIES),
    "predictor": PREDICTOR,
    "rate_rule": PluginKind("rate_rules", ["rate_bps"], RATE_RULES),
}


def _rate(value: Any) -> Any:
    return parse_rate_bps(value) if isinstance(value, str) else value


def _unlimited(value: Any) -> Any:
    return None if value in ("unlimited", "none") else value


Rate = Annotated[float, BeforeValidator(_rate)]
Pluggable = Annotated[Any, PlainSerializer(lambda choice: legible(name_of(choice)))]
"""A name, a path, a class or an object."""


class AlgorithmSettings(Settings):
    policy: Pluggable = "expected"
    """expected, ilp, monolithic, viewport, two-tier, flare, or a plug-in like my.py:Mine"""
    predictor: Pluggable = "heatmap"
    """static, linear, kalman, lstm, hnet, hsmf, heatmap, oracle, a model file, or a plug-in"""
    rate_rule: Pluggable = "buffer"
    """buffer, bola, mpc, or a plug-in; expected and flare have their own"""
    set: Parameters = Field(default_factory=dict)
    """a keyword for a plug-in's class, like V=2; give it again for each one"""
    fallback: bool | None = None
    """buffer the fallback stream (default: on for expected, two-tier and flare)"""
    fallback_buffer_s: float = Field(30.0, gt=0, le=3600)
    """how far ahead the fallback is buffered, in seconds"""
    skip: bool | None = None
    """let tiles go unfetched, for the fallback to fill (default: on with the fallback)"""
    lead_s: float = Field(0.0, ge=0, le=30)
    """expected: have each tile this many seconds before its segment plays"""
    margin_deg: float | None = Field(None, ge=0, le=90)
    """viewport, two-tier: degrees added on each side of the view (default: 0, 15)"""
    spare: float = Field(0.25, ge=0, le=1)
    """flare: ξ, the share of unseen tiles that it takes when its predictions are all wrong"""
    trust: float = Field(0.9, gt=0, le=10)
    """flare: ζ, the share of the link's estimate that it counts on"""
    blur_deg: float = Field(8.0, ge=0, le=360)
    """the doubt given to a predictor that states none, in degrees for each second ahead"""

    def owners(self, key: str) -> list[str]:
        """The plug-ins that take a key of `set`. One like "policy.V" names its plug-in."""
        owner, _, keyword = key.rpartition(".")
        kinds = {n: kind for n, kind in PLUGIN_KINDS.items() if owner.replace("-", "_") in ("", n)}
        owners = [name for name, kind in kinds.items() if kind.takes(getattr(self, name), keyword)]
        if len(owners) > 1:
            raise InputError(f"--set {key} fits two plug-ins. Name one, like {owners[0]}.{key}.")
        return owners

    def parameters(self, owner: str) -> dict[str, Any]:
        for key in (key for key in self.set if not self.owners(key)):
            raise InputError(f"--set {key}: the class of no plug-in here takes that keyword")
        return {k.rpartition(".")[2]: v for k, v in self.set.items() if owner in self.owners(k)}

    def plugin(self, owner: str) -> Plugin | None:
        return PLUGIN_KINDS[owner].make(getattr(self, owner), self.parameters(owner))


class HeadsetSettings(Settings):
    decoders: Annotated[Annotated[int, Field(ge=1)] | None, BeforeValidator(_unlimited)] = 4
    """how many decoders the headset has, or unlimited"""
    decoder_memory_mb: float = Field(1024.0, gt=0, le=1e9)
    """megabytes for decoded pictures"""
    decoder_slowdown: float = Field(2.0, gt=0, le=1e6)
    """how many times slower a decoder is than FFmpeg on one core of a server"""
    decoder_speed: float | None = Field(None, ge=1.01, le=1e6)
    """decode every stream at this many times real time, whatever its size"""
    pose_latency_ms: float = Field(0.0, ge=0, le=10_000)
    """how old the head's pose is when the player gets it, in ms"""
    crowd: Annotated[Path, PlainSerializer(legible)] | None = None
    """heatmap: a folder with earlier viewers of the video"""
    fov_deg: FieldOfView = (100, 100)
    """the viewport's width x height, in degrees"""
    head_offset_s: float | None = None
    """the time in the source video at the head trace's 0 (default: as stated, or the package's)"""


class NetworkSettings(Settings):
    rtt_ms: float | None = Field(None, ge=0, le=10_000)
    """the round trip, in ms (default: the log's own, or 40; 0 with --bandwidth none)"""
    queue_ms: float = Field(DEFAULT_QUEUE_MS, ge=0, le=60_000)
    """the bottleneck's queue, in ms at the link's mean rate; packets beyond it are dropped"""
    loss: float = Field(0.0, ge=0, le=0.2)
    """the share of packets that the link loses at random, such as 0.01"""
    protocol: Literal["http1", "h2"] = "http1"
    """HTTP/1.1 on several connections, or HTTP/2 on one"""
    connections: int = Field(6, ge=1, le=128)
    """parallel connections, for http1"""
    bandwidth_scale: float | None = Field(None, gt=0, le=1e6)
    """multiply the link's rates by this"""
    bandwidth_mean_bps: Annotated[Rate, Field(ge=LEAST_BPS)] | None = None
    """scale the link's rates to this mean over the video's length, such as 3M"""
    bandwidth_offset_s: float = Field(0.0, ge=0)
    """start this many seconds into the bandwidth trace"""
    seed: int = Field(0, ge=0, lt=2**32)
    """draw another fluctuating link, and other lost packets"""
    cmcd: bool = True
    """send CMCD (CTA-5004) with each request, which is charged to the link"""

    @model_validator(mode="after")
    def _scaled_once(self) -> Self:
        if self.bandwidth_scale is not None and self.bandwidth_mean_bps is not None:
            raise ValueError("give --bandwidth-scale or --bandwidth-mean, not both")
        return self


class RateControlSettings(Settings):
    buffer_target_s: float | None = Field(None, gt=0)
    """the buffer that rate control aims for, in seconds (default: a segment and 1.5)"""
    buffer_max_s: float | None = Field(None, gt=0)
    """request nothing while the buffer is above this (default: the target and 0.5, or 10)"""
    rate_floor_bps: Annotated[Rate, Field(ge=0)] = 0
    """the least target rate, in bit/s"""
    throughput_window_s: float | None = Field(None, gt=0)
    """seconds over which throughput is averaged (default: 3, or 0.4 for a scheduler)"""
    decision_ms: float | None = Field(None, ge=0, le=10_000)
    """ms that the headset takes to decide (default: 100 for ilp, 2 for a scheduler, or 10)"""


class IlpSettings(Settings):
    nu: float = Field(0.2, ge=0, le=100)
    """ilp: the weight of the spatial variance"""
    solver: Literal["highs", "fast"] = "highs"
    """ilp: Pyomo and HiGHS, or Tilecast's own solver of the same problem"""
    solver_gap: float = Field(1e-3, ge=0, lt=1)
    """ilp: stop within this share of the optimum"""
    solver_nodes: int = Field(500, ge=1, lt=2**31)
    """ilp: stop after this many nodes"""
    solver_time_s: float = Field(0.5, gt=0)
    """ilp: stop after this many seconds, over HTTP only"""


class StreamSettings(
    IlpSettings, RateControlSettings, NetworkSettings, HeadsetSettings, AlgorithmSettings
):
    overwrite: bool = Field(False, exclude=True)
    """replace the run that is in the --out folder"""


class AudienceSettings(Settings):
    viewers: int = Field(1, ge=1, le=1000)
    """how many watch at once; they take in turn a --head folder's traces, and --policy a,b"""
    shared: bool = False
    """the viewers share the link, and don't each have a copy of it"""
