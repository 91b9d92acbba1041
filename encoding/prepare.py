"""`tilecast prepare`."""

from functools import partial
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from tilecast.dash.package import RECIPE
from tilecast.dash.writer import writing_package
from tilecast.encoding.keys import tasks
from tilecast.encoding.plan import plan
from tilecast.encoding.preview import preview
from tilecast.encoding.scene import opened_video
from tilecast.encoding.segment import encode_segment, memory_bytes
from tilecast.encoding.settings import PrepareSettings
from tilecast.progress import Progress, silent
from tilecast.workers import default_jobs, in_parallel


def prepare(
    video: str | PathLike[str],
    package: str | PathLike[str],
    *,
    progress: Progress = silent,
    **settings: Any,
) -> Path:
    """Encode a video into a package, or finish or mend one. Returns its folder.

    `settings` are the fields of `PrepareSettings`.
    """
    chosen, folder = PrepareSettings.checked(**settings), Path(package)
    with opened_video(video, chosen.track) as source:
        recipe = plan(source, Path(video).name, chosen)
        if (folder / RECIPE).exists() and not chosen.overwrite and chosen.keys != "shared":
            # A package of format 1 is finished, mended or given maps as it was made.
            older = plan(source, Path(video).name, chosen.model_copy(update={"keys": "segment"}))
            older = older.model_copy(update={"format": 1, "tune": ""}).named()
            recipe = older if (folder / older.media).is_dir() else recipe
        mapper = None
        if chosen.maps or chosen.saliency:
            from tilecast.encoding.maps import Mapper  # only maps need OpenCV

            mapper = Mapper.of(source, recipe, chosen.saliency)
        jobs, total = chosen.jobs or default_jobs(memory_bytes(recipe)), recipe.timeline.segments
        scheduler = chosen.scheduler
        picture = preview(source, recipe)  # first, so that a bad source replaces no package

        with writing_package(folder, recipe, chosen.overwrite) as writer:
            writer.add_preview(picture)
            mapper = mapper if mapper and writer.needs_maps(mapper.saliency_source) else None
            missing = writer.missing_segments()
            steps = total * 2 if mapper else total
            done = count(total - len(missing))
            progress(next(done), steps)
            encode = partial(encode_segment, source, recipe)
            work = tasks(source, recipe, missing, threads=jobs)
            with in_parallel(encode, work, min(jobs, len(missing)), scheduler) as results:
                for encoded in results:
                    writer.add(encoded)
                    progress(next(done), steps)
            if mapper:
                parts = {}
                segments = range(total)
                with in_parallel(mapper.of_segment, segments, min(jobs, total), scheduler) as maps:
                    for segment, part in maps:
                        parts[segment] = part
                        progress(next(done), steps)
                writer.add_maps(mapper.joined([parts[segment] for segment in range(total)]))
            if not writer.is_finished():
                writer.finish()
    return folder
