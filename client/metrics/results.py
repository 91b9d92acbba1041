"""What a session measured. docs/measurement.md defines each figure."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pydantic import ConfigDict

from tilecast.arrays import Floats
from tilecast.stored import Document


@dataclass(frozen=True, slots=True)
class SegmentResult:
    """A row of `segments.csv`."""

    segment: int
    ws_psnr_db: float | None  # None if its table was not fetched, or the head not tracked
    bytes: int
    wasted_bytes: int | None
    target_bps: int
    throughput_bps: int
    buffer_s: float
    stall_s: float
    decide_ms: float
    requested_s: float
    shown_s: float
    over_budget: bool
    reads_future: bool
    link_bps: int | None
    playable_s: float
    spread_db: float | None
    fallback_share: float | None
    requests: int
    abandoned: int
    retries: int
    lost: int
    qps: tuple[int | None, ...]  # of each tile at the segment's end; None where no tile showed


class Summary(Document):
    """`summary.json`. Beside these it holds the inputs and every setting."""

    model_config = ConfigDict(extra="allow")
    KIND: ClassVar[str] = "run"

    complete: bool
    ws_psnr_db: float | None
    ws_psnr_p5_db: float | None
    stall_s: float
    startup_s: float | None
    played_s: float
    bytes: int
    wasted_bytes: int
    wall_s: float
    peak_decoders: int
    link_limited: bool | None
    reads_future: bool
    training_viewer: bool
    notes: list[str]
    fov_deg: tuple[float, float]
    ws_psnr_p1_db: float | None = None
    spread_db: float | None = None
    switches_db: float | None = None
    fallback_share: float | None = None
    still_share: float | None = None
    peak_decoding_load: float | None = None
    peak_picture_mb: float | None = None
    media_bytes: int | None = None
    requests: int | None = None
    abandoned: int | None = None
    retries: int | None = None
    lost: int | None = None

    @property
    def title(self) -> str:
        settings = self.model_dump()
        if settings["policy"] == "monolithic":
            return "monolithic"
        mark = " (reads the future)" * self.reads_future
        return f"{Path(settings['policy']).name} with {Path(settings['predictor']).name}{mark}"


@dataclass(frozen=True, slots=True)
class Run:
    summary: Summary
    segments: list[SegmentResult]
    frame_ws_psnr_db: Floats  # NaN where the head was not tracked
