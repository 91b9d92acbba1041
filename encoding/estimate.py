"""`tilecast prepare --dry-run`: what a package would cost, from encoding a sample of it."""

import math
import time
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from tilecast.dash.signalling import signalled_path
from tilecast.encoding.plan import plan
from tilecast.encoding.scene import opened_video
from tilecast.encoding.segment import encode_segment, memory_bytes
from tilecast.encoding.settings import PrepareSettings
from tilecast.workers import default_jobs

DOCUMENTS = 6  # the MPD, package.json, the preview and three tables


@dataclass(frozen=True, slots=True)
class Cost:
    segments: int
    jobs: int
    time_s: float  # without maps
    disk_bytes: int
    files: int
    memory_bytes: int


def estimate(video: str | PathLike[str], **settings: Any) -> Cost:
    """Encode the middle segment, and write nothing. `settings` are those of `prepare`."""
    chosen = PrepareSettings.checked(**settings)
    with opened_video(video, chosen.track) as source:
        recipe = plan(source, Path(video).name, chosen)
        timeline, start = recipe.timeline, time.perf_counter()
        sample = encode_segment(source, recipe, (timeline.segments - 1) // 2)
        taken_s = time.perf_counter() - start
    jobs = min(chosen.jobs or default_jobs(memory_bytes(recipe)), timeline.segments)
    share = timeline.frames / len(timeline.frames_of(sample.segment))
    has_maps = bool(chosen.maps or chosen.saliency)
    planned = recipe.planned()
    return Cost(
        segments=timeline.segments,
        jobs=jobs,
        time_s=round(taken_s * math.ceil(timeline.segments / jobs), 1),
        disk_bytes=round(share * sum(map(len, sample.files.values()))),
        files=timeline.segments * len(sample.files)
        + len(sample.initializations)
        + len({signalled_path(planned, each) for each in planned})
        + DOCUMENTS
        + has_maps,
        memory_bytes=jobs * memory_bytes(recipe),
    )
