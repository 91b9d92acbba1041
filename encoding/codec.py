"""Encodes one segment of one stream to fragmented MP4, and decodes it again."""

import os
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple, get_args

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.video.reformatter import VideoReformatter

from tilecast.arrays import Pixels
from tilecast.dash.mp4 import split_initialization
from tilecast.dash.recipe import Codec, Recipe
from tilecast.encoding.pictures import Pictures, bicubic, planes_of
from tilecast.encoding.probe import Colour
from tilecast.encoding.settings import Preset


class Encoder(NamedTuple):
    library: str
    tag: str
    option: str  # the FFmpeg option that takes the library's own parameters
    parameters: dict[str, object]
    reorder_frames: int  # how far decoding times are set back, so none is after a frame's showing


# Segments are encoded in parallel. With one thread each, the bytes are the same on any machine.
ENCODERS: dict[Codec, Encoder] = {
    "hevc": Encoder(
        "libx265",
        "hvc1",
        "x265-params",
        {
            "keyint": -1,  # the segment's first frame is its only key frame
            "scenecut": 0,
            "open-gop": 0,  # so that it is an IDR, and a player can switch there
            "info": 0,  # the encoder's 2 kB banner can outweigh a small tile
            "pools": "none",
            "frame-threads": 1,
            "log-level": "error",
        },
        reorder_frames=2,
    ),
    "h264": Encoder(
        "libx264",
        "avc1",
        "x264-params",
        # Stitchable: the parameter sets don't depend on the QP, so qualities can share them.
        {"keyint": "infinite", "scenecut": 0, "stitchable": 1, "threads": 1},
        reorder_frames=2,
    ),
    "av1": Encoder(
        "libsvtav1",
        "av01",
        "svtav1-params",
        {"keyint": 100_000, "scd": 0, "rc": 0, "aq-mode": 0, "lp": 1},  # a constant quantiser
        reorder_frames=0,
    ),
}
SVT_PRESETS = dict(zip(get_args(Preset), (11, 10, 9, 8, 7, 6, 5, 4), strict=True))
MOVFLAGS = [
    "dash",
    "frag_custom",  # one fragment for the segment
    "frag_discont",  # it starts at its own timestamp,
    "delay_moov",  # which `empty_moov` would reset to 0
    "skip_sidx",  # the MPD is the index
    "skip_trailer",
]


def encode(
    pictures: Pictures, qp: int, recipe: Recipe, colour: Colour, segment: int
) -> tuple[bytes, bytes]:
    """Returns the initialisation segment and the media segment.

    The initialisation segment is the same for every QP and every time.
    """
    timeline, encoder = recipe.timeline, ENCODERS[recipe.codec]
    frames = timeline.frames_of(segment)
    muxing = {
        "movflags": "+".join(MOVFLAGS),
        "fflags": "+bitexact",
        "fragment_index": str(segment + 1),
        "video_track_timescale": str(timeline.timescale),
    }
    parameters = ":".join(f"{k}={v}" for k, v in {**encoder.parameters, "qp": qp}.items())
    preset = str(SVT_PRESETS[recipe.preset]) if recipe.codec == "av1" else recipe.preset
    os.environ.setdefault("SVT_LOG", "0")  # or it prints its settings for each tile
    output = BytesIO()
    with av.open(output, "w", format="mp4", options=muxing) as container:
        stream = container.add_stream(
            encoder.library, timeline.frame_rate, {"preset": preset, encoder.option: parameters}
        )
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height = pictures.size
        codec.codec_tag = encoder.tag
        codec.color_primaries, codec.color_trc = colour.primaries, colour.transfer
        codec.colorspace = colour.matrix
        packets = []
        for number, picture in zip(frames, pictures, strict=True):
            picture.pts, picture.time_base = number, 1 / timeline.frame_rate
            packets += stream.encode(picture)
        packets += stream.encode(None)
        if recipe.codec == "h264":  # x264 has no switch for its banner, which is an SEI
            banner_filter = BitStreamFilterContext("filter_units=remove_types=6", stream)
            packets[:1] = banner_filter.filter(packets[0])
            packets[0].stream = stream
        for number, packet in zip(frames, packets, strict=True):
            # x265's own decoding times are unset in a segment of one or two frames.
            packet.dts, packet.duration = number - encoder.reorder_frames, 1
            container.mux(packet)
    return split_initialization(output.getvalue())


def decode(initialization: bytes, media: bytes, width: int, height: int) -> Iterator[av.VideoFrame]:
    """What a player shows, scaled to the region that it fills."""
    scaler = VideoReformatter()
    with av.open(BytesIO(initialization + media), "r", format="mp4") as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        for frame in container.decode(stream):
            yield bicubic(scaler, frame, width, height)


def decode_luma(initialization: bytes, media: bytes, shape: tuple[int, ...]) -> Pixels:
    """Shape: [frames, height, width]."""
    luma = np.empty(shape, np.uint8)
    for target, frame in zip(luma, decode(initialization, media, *shape[:0:-1]), strict=True):
        target[:] = planes_of(frame)[0]
    return luma
