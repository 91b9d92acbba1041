"""`tilecast render`: a video of what a run's viewer saw."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import count, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydantic import Field

from tilecast.arrays import Pixels
from tilecast.client.metrics.results import Summary
from tilecast.client.metrics.run_folder import StoredRun, opened_run, read_summary
from tilecast.encoding.pictures import Pictures
from tilecast.errors import InputError
from tilecast.experiments.stitch import decoded, stitched, visible
from tilecast.options import Settings
from tilecast.progress import Progress, silent
from tilecast.quality.viewport_picture import Lens
from tilecast.sphere.viewport import Viewport
from tilecast.stored import PARTIAL, remove

CONTAINERS = {".mp4": "mp4", ".mkv": "matroska", ".mov": "mov"}
X264_OPTIONS = {"preset": "veryfast", "crf": "14"}  # adds little to the faults that are on show
BLACK, WHITE = 16, 235


class RenderSettings(Settings):
    width: int = Field(720, ge=64, le=4096)
    """each viewport's width, in pixels"""
    overwrite: bool = False
    """replace the --out file"""


def render(
    *runs: str | PathLike[str],
    out: str | PathLike[str],
    progress: Progress = silent,
    **settings: Any,
) -> Path:
    """One run, or two side by side from their first frames. A stall freezes the picture."""
    chosen, path = RenderSettings.checked(**settings), Path(out)
    _check(runs, path, chosen.overwrite)
    summaries = [read_summary(Path(run)) for run in runs]
    with ExitStack() as stack:
        stored = [stack.enter_context(opened_run(Path(run))) for run in runs]
        rates = {each.package.recipe.frame_rate for each in stored}
        if len(rates) > 1 or len({each.fov_deg for each in summaries}) > 1:
            raise InputError("runs side by side need the same frame rate and field of view")
        total, done = sum(len(each.angles_rad) for each in stored), count(1)
        lens = Lens(Viewport(*summaries[0].fov_deg), chosen.width)
        films = [
            _film(*each, lens, lambda: progress(next(done), total))
            for each in zip(stored, summaries, strict=True)
        ]
        partial = path.with_name(path.name + PARTIAL)
        stack.callback(remove, [partial])
        _write(_side_by_side(films), partial, CONTAINERS[path.suffix.lower()], stored[0])
        partial.replace(path)
    return path


def _check(runs: Sequence[object], path: Path, overwrite: bool) -> None:
    if not 1 <= len(runs) <= 2:
        raise InputError("name one run, or two to show side by side")
    if path.suffix.lower() not in CONTAINERS:
        raise InputError(f"--out {path}: end its name with one of {', '.join(CONTAINERS)}")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder")
    if path.is_dir() or (path.exists() and not overwrite):
        raise InputError(f"{path} exists. Name another file, or replace it with --overwrite.")


def _film(
    run: StoredRun, summary: Summary, lens: Lens, on_segment: Callable[[], None]
) -> Iterator[Pictures]:
    recipe, view = run.package.recipe, Viewport(*summary.fov_deg)
    picture, frozen, stalled_s = Pictures.blank(1, *lens.size), 0, 0.0
    for segment, angles_rad in run.angles_rad.items():
        row = run.segments[segment]
        stalled_s += float(row["stall_s"])
        while frozen < round(stalled_s * recipe.frame_rate):
            frozen += 1
            yield _captioned(picture, _strip(f"{summary.title}   stalled", lens.size[0]))
        quality = f"{float(row['ws_psnr_db']):.1f} dB" if row["ws_psnr_db"] else ""
        strip = _strip(f"{summary.title}   {quality}", lens.size[0])
        needed = visible(run.shown(segment), recipe, angles_rad, view)
        screen = stitched(needed, recipe, len(angles_rad))
        for luma, chroma, pose in zip(screen.luma, screen.chroma, angles_rad, strict=True):
            places, picture = lens.aim(pose), Pictures.blank(1, *lens.size)
            picture.luma[0] = lens.sample(luma, places)
            picture.chroma[0] = [lens.sample(plane, places[:, ::2, ::2]) for plane in chroma]
            yield _captioned(picture, strip)
        on_segment()


def _strip(text: str, width: int) -> Pixels:
    height = 2 * max(8, width // 48)
    strip = Image.new("L", (width, height), BLACK)
    font = ImageFont.load_default(0.6 * height)
    line = " ".join(text.split())
    ImageDraw.Draw(strip).text((height / 3, height / 2), line, WHITE, font, anchor="lm")
    return np.asarray(strip)


def _captioned(picture: Pictures, strip: Pixels) -> Pictures:
    """The caption goes below, and hides nothing."""
    width, height = picture.size
    framed = Pictures.blank(1, width, height + len(strip))
    framed.chroma[:] = 128
    framed.luma[0] = np.vstack([picture.luma[0], strip])
    framed.chroma[0, :, : height // 2] = picture.chroma[0]
    return framed


def _side_by_side(films: Sequence[Iterator[Pictures]]) -> Iterator[av.VideoFrame]:
    """One that ends first holds its last picture."""
    shown: Sequence[Pictures] = ()
    for pictures in zip_longest(*films):
        shown = [new or old for new, old in zip(pictures, shown or pictures, strict=True)]
        width, height = shown[0].size
        joined = Pictures.blank(1, width * len(shown), height)
        joined.luma[:] = np.concatenate([each.luma for each in shown], axis=-1)
        joined.chroma[:] = np.concatenate([each.chroma for each in shown], axis=-1)
        yield from joined


def _write(frames: Iterator[av.VideoFrame], path: Path, container: str, run: StoredRun) -> None:
    sample, rate = run.shown(next(iter(run.angles_rad)))[0], run.package.recipe.frame_rate
    colour = next(decoded(sample, run.package.recipe))
    with path.open("wb") as file, av.open(file, "w", format=container) as output:
        stream = output.add_stream("libx264", rate, X264_OPTIONS)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.colorspace = colour.colorspace
        for number, frame in enumerate(frames):
            if number == 0:
                stream.width, stream.height = frame.width, frame.height
            frame.pts, frame.time_base = number, 1 / rate
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
