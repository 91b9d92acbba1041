"""A session's inputs, checked and fitted together before anything plays."""

import math
from dataclasses import dataclass
from typing import Literal

from tilecast.client.foresight import Foresight
from tilecast.client.menu import Documents, Menu
from tilecast.client.policies.interface import Policy, Scheduler
from tilecast.client.rate import RateRule
from tilecast.client.settings import StreamSettings
from tilecast.client.viewer import Viewer
from tilecast.dash.package import Presentation
from tilecast.dash.timeline import Timeline
from tilecast.predictors.forecast import GRID_S
from tilecast.sphere.viewport import Viewport
from tilecast.traces.bandwidth import BandwidthTrace

Driver = Literal["virtual", "http"]


@dataclass(frozen=True, slots=True)
class Session:
    package: Presentation
    timeline: Timeline
    driver: Driver
    inputs: dict[str, str]  # the package, head and bandwidth, by name
    settings: StreamSettings  # with every default filled in
    viewer: Viewer
    foresight: Foresight
    view: Viewport
    menu: Menu
    documents: Documents
    capacity: BandwidthTrace | None
    policy: Policy | Scheduler
    rule: RateRule
    header_bytes: int
    rtt_s: float
    decision_s: float
    latency_s: float
    buffer_max_s: float
    may_skip: bool
    tile_decoders: int  # those that the fallback leaves
    lateness: float  # a tile that arrives t into its segment shows from t times this

    def step_at(self, position_s: float) -> int:
        """The newest prediction that there is at a media time."""
        return math.floor((position_s - self.latency_s) / GRID_S + 1e-6)
