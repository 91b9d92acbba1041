"""A linear quality of experience."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Qoe:
    """What each term is worth. The defaults are a convention, and were not fitted to people."""

    quality: float = 1.0  # for each dB of WS-PSNR, for each second played
    stall: float = 40.0  # for each second: a stall costs about what a second of video gives
    switch: float = 0.5  # for each dB of change from one segment to the next
    spread: float = 0.5  # for each dB of deviation within the viewport, for each second
    data: float = 0.0  # for each megabit

    def total(
        self,
        *,
        played_s: float = 0,
        ws_psnr_db: float = 0,
        spread_db: float = 0,
        switches_db: float = 0,
        stall_s: float = 0,
        size_bytes: float = 0,
    ) -> float:
        """Of a segment, or of a whole session."""
        return (
            played_s * (self.quality * ws_psnr_db - self.spread * spread_db)
            - self.switch * switches_db
            - self.stall * stall_s
            - self.data * size_bytes * 8e-6
        )

    def of_session(self, summary: Mapping[str, Any]) -> float:
        """For each second played."""
        terms = ("played_s", "ws_psnr_db", "spread_db", "switches_db", "stall_s")
        total = self.total(size_bytes=summary["bytes"], **{name: summary[name] for name in terms})
        return round(total / summary["played_s"], 4)
