"""`tilecast prepare --dry-run`: what a package would cost, from encoding a sample of it."""

import math
import time
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any

from tilecast.dash.signalling import signalled_path
from tilecast.encoding.keys import Task, chapter_of
from tilecast.encoding.plan import plan
from tilecast.encoding.scene import opened_video
from tilecast.encoding.segment import encode_segment, memory_bytes
from tilecast.encoding.settings import PrepareSettings
from tilecast.workers import default_jobs

DOCUMENTS = 3  # the MPD, package.json and the preview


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
        timeline, planned = recipe.timeline, recipe.planned()
        jobs = min(chosen.jobs or default_jobs(memory_bytes(recipe)), timeline.segments)
        task, key_frames, start = Task((timeline.segments - 1) // 2, {}), 0.0, time.perf_counter()
        choosing_s = 0.0
        if recipe.keys == "shared":
            with chapter_of(source, recipe, task.segment, jobs) as chapter:
                task, chapters = (
                    chapter.task(task.segment),
                    timeline.segments / len(chapter.segments),
                )
            *of_tiles, of_fallback = map(len, chapter.spans)
            key_frames = chapters * (sum(of_tiles) * len(recipe.key_levels) + of_fallback)
            choosing_s, start = chapters * (time.perf_counter() - start), time.perf_counter()
        sample = encode_segment(source, recipe, task)
        taken_s = time.perf_counter() - start
    share = timeline.frames / len(timeline.frames_of(sample.segment))
    initializations = {each.initialization for each in planned}
    key_bytes = [len(data) for path, data in sample.shared.items() if path not in initializations]
    tables = 2 + bool(recipe.rungs) + bool(key_frames)  # the tiles and the fallback always have one
    return Cost(
        segments=timeline.segments,
        jobs=jobs,
        time_s=round(choosing_s + taken_s * math.ceil(timeline.segments / jobs), 1),
        disk_bytes=round(
            share * sum(map(len, sample.files.values())) + key_frames * fmean(key_bytes or [0])
        ),
        files=timeline.segments * len(sample.files)
        + round(key_frames)
        + len(initializations)
        + len({signalled_path(planned, each) for each in planned})
        + DOCUMENTS
        + tables * (1 + recipe.has_packed_tables)
        + bool(chosen.maps or chosen.saliency),
        memory_bytes=jobs * memory_bytes(recipe),
    )
