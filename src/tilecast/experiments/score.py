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
from tilecast.client.metrics.run_folder import Shown, opened_run, read_summary
from tilecast.dash.recipe import Recipe
from tilecast.encoding.probe import Video
from tilecast.encoding.scene import opened_video
from tilecast.encoding.segment import memory_bytes
from tilecast.encoding.source import read_segment
from tilecast.encoding.vmaf import vmaf
from tilecast.errors import InputError
from tilecast.experiments.stitch import stitched, visible
from tilecast.options import Settings
from tilecast.progress import Progress, silent
from tilecast.quality.wspsnr import pixel_ws_psnr_db
from tilecast.sphere.viewport import Viewport
from tilecast.workers import default_jobs, in_parallel

Measures = dict[str, Floats]  # of each frame


class ScoreSettings(Settings):
    ssim: bool = False
    """also the SSIM of the flat picture that the headset shows"""
    vmaf: bool = False
    """also its VMAF"""
    jobs: PositiveInt | None = None
    """segments scored at once (default: one for each core, as memory allows)"""


@dataclass(frozen=True, slots=True)
class Score:
    ws_psnr_db: float
    ws_psnr_p5_db: float
    segments: list[float | None]  # None where the head was not tracked
    table_ws_psnr_db: float | None  # what the session logged
    reads_future: bool
    ssim: float | None
    vmaf: float | None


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
        timeline = recipe.timeline
        tracked = {s: np.array(list(map(stored.is_tracked, timeline.frames_of(s)))) for s in poses}
        work = partial(_score_segment, video, recipe, Viewport(*summary.fov_deg), chosen)
        tasks = ((segment, stored.shown(segment), poses[segment]) for segment in poses)
        scores: dict[int, Measures] = {}
        progress(0, len(poses))
        jobs = min(len(poses), chosen.jobs or default_jobs(memory_bytes(recipe)))
        with in_parallel(work, tasks, jobs) as results:
            for segment, measures in results:
                scores[segment] = {name: each[tracked[segment]] for name, each in measures.items()}
                progress(len(scores), len(poses))
    frames = {name: np.concatenate([scores[s][name] for s in poses]) for name in measures}
    if not frames["ws_psnr_db"].size:
        raise InputError(f"{run} has no frame in which the head was tracked")
    segments_db = [scores[segment]["ws_psnr_db"] for segment in poses]
    means = {name: round(float(values.mean()), 4) for name, values in frames.items()}
    return Score(
        ws_psnr_db=means["ws_psnr_db"],
        ws_psnr_p5_db=round(float(np.percentile(frames["ws_psnr_db"], 5)), 4),
        segments=[round(float(each.mean()), 4) if each.size else None for each in segments_db],
        table_ws_psnr_db=summary.ws_psnr_db,
        reads_future=summary.reads_future,
        ssim=means.get("ssim"),
        vmaf=means.get("vmaf"),
    )


def _score_segment(
    video: Video,
    recipe: Recipe,
    view: Viewport,
    chosen: ScoreSettings,
    task: tuple[int, Sequence[Shown], Floats],
) -> tuple[int, Measures]:
    segment, shown, angles_rad = task
    source = read_segment(video, recipe, segment).luma
    screen = stitched(visible(shown, recipe, angles_rad, view), recipe, len(source)).luma
    measures = {"ws_psnr_db": pixel_ws_psnr_db(source, screen, angles_rad, view)}
    if chosen.ssim or chosen.vmaf:
        from tilecast.quality.viewport_picture import Lens, ssim  # only these need OpenCV

        lens = Lens(view, round(recipe.size[0] * view.width_deg / 360))
        frames = zip(source, screen, map(lens.aim, angles_rad), strict=True)
        flat = np.array([[lens.sample(each, places) for each in pair] for *pair, places in frames])
        if chosen.ssim:
            measures["ssim"] = np.array([ssim(*pair) for pair in flat])
        if chosen.vmaf:
            measures["vmaf"] = vmaf(flat[:, 0], flat[:, 1])
    return segment, measures
