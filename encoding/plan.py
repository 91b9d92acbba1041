"""Makes a recipe from a video and a user's settings, and refuses what can't be encoded."""

import os
from collections.abc import Callable, Iterable

import av
import av.logging

from tilecast.dash.manifest import MAX_CHOICES, MAX_SEGMENTS
from tilecast.dash.recipe import (
    MAX_SIDE,
    Pair,
    Recipe,
    Rung,
    TileCounts,
    tiles_in_rows,
    written_grid,
)
from tilecast.encoding.codec import ENCODERS, encode
from tilecast.encoding.dependent import encode_independent, key_qps
from tilecast.encoding.layout import layout_of
from tilecast.encoding.pictures import Pictures
from tilecast.encoding.probe import Video
from tilecast.encoding.settings import PrepareSettings
from tilecast.encoding.track import Track
from tilecast.errors import InputError
from tilecast.sphere.tiling import MAX_PIECES, Tiling

MIN_SIDE = 16  # x265's smallest picture
MAX_SEGMENT_BYTES = 8 << 30  # a worker holds one segment's decoded pictures

# Rows and columns of the error table. docs/measurement.md has what this costs in accuracy.
BLOCKS = (16, 32)
CELLS = (128, 256)
MIN_BLOCK_SIDE = 16
MIN_CELL_SIDE = 2
# Stills take over much of the fallback's work, and its own shared key frame keeps its detail.
FALLBACK_QPS = {"shared": 45, "segment": 37}


def plan(video: Video, name: str, settings: PrepareSettings) -> Recipe:
    name = os.fsencode(name).decode(errors="replace")  # JSON can't hold bytes that are not UTF-8
    layout = layout_of(video, name, settings)
    width, height = settings.size or map(_even, layout.erp_size)
    fallback_size = settings.fallback_size or (
        max(MIN_SIDE, _even(width // 4)),
        max(MIN_SIDE, _even(height // 4)),
    )
    _check_size("--size", width, height)
    _check_size("--fallback-size", *fallback_size)
    _check_grid(settings.grid, width, height)
    for rung in settings.whole or ():
        _check_size("--whole", *rung[:2])
        if rung[0] > width or rung[1] > height:
            raise InputError(f"--whole {rung[0]}x{rung[1]} is larger than {width}x{height}")
    counts, qps = tiles_in_rows(settings.grid), settings.crf or settings.qps
    rows, columns = len(counts), max(counts)
    keys = settings.keys or ("segment" if settings.crf or counts == [1] else "shared")
    start_frame, frames, segment_frames = _frames(video.track, name, settings)
    if segment_frames * width * height * 1.5 > MAX_SEGMENT_BYTES:
        raise InputError(
            f"a segment of {segment_frames} frames at {width}x{height} passes the limit of "
            f"{MAX_SEGMENT_BYTES >> 30} GiB decoded. Use a shorter --segment or a smaller --size."
        )
    if -(-frames // segment_frames) * sum(counts) * len(qps) > MAX_CHOICES:
        raise InputError(f"the limit is {MAX_CHOICES:,} tile segments. Use fewer or longer ones.")
    blocks = _subdivision(BLOCKS, MIN_BLOCK_SIDE, (rows, columns), (height, width))
    block_shape = rows * blocks[0], columns * blocks[1]
    recipe = Recipe(
        source_name=name,
        source_sha256=video.sha256,
        track=video.chosen,
        projection=layout.projection,
        stereo=layout.stereo,
        eye_is_turned=layout.eye_is_turned,
        padding_px=layout.padding_px,
        bounds=layout.bounds,
        front_deg=layout.front_deg,
        frame_rate=video.track.frame_rate,
        start_frame=start_frame,
        frames=frames,
        segment_frames=segment_frames,
        size=(width, height),
        grid=settings.grid,
        blocks_per_tile=blocks,
        cells_per_block=_subdivision(CELLS, MIN_CELL_SIDE, block_shape, (height, width)),
        qps=tuple(qps),
        fallback_size=fallback_size,
        fallback_qp=FALLBACK_QPS[keys] if settings.fallback_qp is None else settings.fallback_qp,
        preset=settings.preset,
        encoder=f"{ENCODERS[settings.codec].library} in PyAV {av.__version__}",
        codec=settings.codec,
        keys=keys,
        key_qps=key_qps(qps, settings.codec) if keys == "shared" else (),
        is_crf=bool(settings.crf),
        whole=settings.whole and _best_first(settings.whole),
        tune="psnr",  # since that is what is scored
        encoder_params=settings.encoder_params,
    ).named()
    if settings.encoder_params:
        _check_encoder_params(video, recipe)
    return recipe


def _best_first(rungs: Iterable[Rung]) -> tuple[Rung, ...]:
    return tuple(sorted(set(rungs), key=lambda each: (-each[0] * each[1], each[2], each[0])))


def _check_encoder_params(video: Video, recipe: Recipe) -> None:
    """FFmpeg only warns of a parameter that the encoder does not take, and then ignores it."""
    stream, level = recipe.planned().fallback, av.logging.get_level()
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    # A stream with shared key frames overrides some parameters that the whole picture takes.
    trials: list[Callable[..., object]] = [encode]
    trials += [encode_independent] if stream.key else []
    try:
        with av.logging.Capture() as logs:
            for trial in trials:
                trial(Pictures.blank(1, *stream.size), stream, recipe, video.colour, 0)
        complaints = [text.strip() for _, name, text in logs if name in recipe.encoder.split()]
    except av.FFmpegError:
        complaints = ["the encoder can't start with these"]
    finally:
        av.logging.set_level(level)
    if complaints:
        raise InputError(f"--encoder-params {recipe.encoder_params}: {complaints[0]}")


def _even(pixels: int) -> int:
    return pixels - pixels % 2


def _subdivision(wanted: Pair, min_side: int, shape: Pair, pixels: Pair) -> Pair:
    """How to divide each rectangle of a grid, to get about `wanted` rows and columns in all."""
    rows, columns = (
        max(1, round(min(count, length // min_side) / parts))
        for count, parts, length in zip(wanted, shape, pixels, strict=True)
    )
    return rows, columns


def _check_size(option: str, width: int, height: int) -> None:
    if width % 2 or height % 2 or min(width, height) < MIN_SIDE or max(width, height) > MAX_SIDE:
        raise InputError(
            f"{option} {width}x{height}: each side must be even, and from {MIN_SIDE} to {MAX_SIDE}"
        )


def _check_grid(grid: TileCounts, width: int, height: int) -> None:
    counts = tiles_in_rows(grid)
    rows, columns = len(counts), max(counts)
    most_rows, most_columns = height // MIN_SIDE, width // MIN_SIDE
    if columns > most_columns or rows > most_rows:
        fitting = f"{min(rows, most_rows)}x{min(columns, most_columns)}"
        if isinstance(grid, str) and rows <= most_rows:
            fitting = ",".join(str(min(count, most_columns)) for count in counts)
        size = f"{max(width, columns * MIN_SIDE)}x{max(height, rows * MIN_SIDE)}"
        raise InputError(
            f"a {written_grid(grid)} grid on {width}x{height} gives "
            f"{width // columns}x{height // rows} tiles; x265 needs {MIN_SIDE}x{MIN_SIDE}. "
            f"Use --grid {fitting} or --size {size}."
        )
    if len(Tiling.in_rows(counts, width, height).pieces) > MAX_PIECES:
        raise InputError("--grid has too many different edges. Give more rows the same number.")


def _frames(track: Track, name: str, settings: PrepareSettings) -> tuple[int, int, int]:
    """The first frame, how many to take, and how many make a segment."""
    rate = track.frame_rate
    start_frame = round(settings.start_s * rate)
    frames = track.frames - start_frame
    if frames < 1:
        length_s = float(track.frames / rate)
        raise InputError(f"--start {settings.start_s:g}: {name} ends at {length_s:.1f} s")
    if settings.duration_s is not None:
        frames = min(frames, round(settings.duration_s * rate))
    segment_frames = min(frames, round(settings.segment_s * rate))
    if segment_frames < 1:
        option = "--duration" if frames < 1 else "--segment"
        raise InputError(f"{option} is shorter than one frame of {name} ({float(1 / rate):.3f} s)")
    if frames > MAX_SEGMENTS * segment_frames:
        raise InputError(f"the limit is {MAX_SEGMENTS:,} segments. Use a longer --segment.")
    return start_frame, frames, segment_frames
