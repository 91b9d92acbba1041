"""`tilecast score`: viewport WS-PSNR from the decoded pixels of what a session received."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveInt

from tilecast.arrays import Floats
from tilecast.client.run_folder import Shown, opened_run, read_summary
from tilecast.dash.recipe import Recipe
from tilecast.encoding.hevc import decode_luma
from tilecast.encoding.probe import Video
from tilecast.encoding.scene import opened_video
from tilecast.encoding.segment import memory_bytes
from tilecast.encoding.source import read_segment
from tilecast.errors import InputError
from tilecast.options import Settings
from tilecast.progress import Progress, silent
from tilecast.quality.wspsnr import pixel_ws_psnr_db
from tilecast.sphere.viewport import Viewport
from tilecast.workers import default_jobs, in_parallel


class ScoreSettings(Settings):
    jobs: PositiveInt | None = None
    """segments scored at once (default: one for each core, as memory allows)"""


@dataclass(frozen=True, slots=True)
class Score:
    ws_psnr_db: float
    ws_psnr_p5_db: float
    segments: list[float]
    table_ws_psnr_db: float | None  # what the session logged
    reads_future: bool


def score(
    run: str | PathLike[str],
    source: str | PathLike[str],
    *,
    progress: Progress = silent,
    **settings: Any,
) -> Score:
    """`source` is the video that the package was prepared from. The package is not needed."""
    chosen, summary = ScoreSettings.checked(**settings), read_summary(Path(run))
    with opened_run(Path(run)) as stored, opened_video(source) as video:
        recipe, poses = stored.package.recipe, stored.angles_rad
        if video.sha256 != recipe.source_sha256:
            raise InputError(f"{source} is not the video that {run} played ({recipe.source_name})")
        work = partial(_score_segment, video, recipe, Viewport(*summary.fov_deg))
        tasks = ((segment, stored.shown(segment), poses[segment]) for segment in poses)
        scores: dict[int, Floats] = {}
        progress(0, len(poses))
        jobs = min(len(poses), chosen.jobs or default_jobs(memory_bytes(recipe)))
        with in_parallel(work, tasks, jobs) as results:
            for segment, frames_db in results:
                scores[segment] = frames_db
                progress(len(scores), len(poses))
    frames_db = np.concatenate([scores[segment] for segment in poses])
    return Score(
        ws_psnr_db=round(float(frames_db.mean()), 4),
        ws_psnr_p5_db=round(float(np.percentile(frames_db, 5)), 4),
        segments=[round(float(scores[segment].mean()), 4) for segment in poses],
        table_ws_psnr_db=summary.ws_psnr_db,
        reads_future=summary.reads_future,
    )


def _score_segment(
    video: Video, recipe: Recipe, view: Viewport, task: tuple[int, Sequence[Shown], Floats]
) -> tuple[int, Floats]:
    segment, shown, angles_rad = task
    source = read_segment(video, recipe, segment).luma
    screen = np.zeros_like(source)
    for each in shown:
        region = each.stream.region
        luma = decode_luma(each.initialization, each.media, region.width, region.height)
        screen[each.from_frame :, region.rows, region.columns] = luma[each.from_frame :]
    return segment, pixel_ws_psnr_db(source, screen, angles_rad, view)
