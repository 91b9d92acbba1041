"""The buffer-based rule of 360ProbDASH (Xie et al., ACM Multimedia 2017)."""

from dataclasses import dataclass

from tilecast.client.abr.rules.interface import Conditions, RateRule


@dataclass(frozen=True)
class BufferRule(RateRule):
    """Spends what would leave the buffer at its target after the download."""

    target_s: float
    floor_bps: float

    def rate_bps(self, conditions: Conditions) -> float:
        spare_s = conditions.buffer_s + conditions.segment_s - self.target_s
        return max(conditions.throughput_bps * spare_s / conditions.segment_s, self.floor_bps)
