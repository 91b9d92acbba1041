"""One segment of one stream, to HEVC Main in fragmented MP4 and back."""

from collections.abc import Iterator
from io import BytesIO

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from tilecast.arrays import Pixels
from tilecast.dash.mp4 import split_initialization
from tilecast.dash.timeline import Timeline
from tilecast.encoding.pictures import Pictures, bicubic, planes_of
from tilecast.encoding.probe import Colour

X265_PARAMS = {
    "keyint": -1,  # the segment's first frame is its only key frame
    "scenecut": 0,
    "open-gop": 0,  # so that it is an IDR, and a player can switch there
    "info": 0,  # the encoder's 2 kB banner can outweigh a small tile
    "pools": "none",  # segments run side by side; one thread each gives the same bytes anywhere
    "frame-threads": 1,
    "log-level": "error",
}
MOVFLAGS = [
    "dash",
    "frag_custom",  # one fragment for the segment
    "frag_discont",  # it starts at its own timestamp,
    "delay_moov",  # which `empty_moov` would reset to 0
    "skip_sidx",  # the MPD is the index
    "skip_trailer",
]
REORDER_FRAMES = 2  # x265's B-pyramid shows a frame at most this long before it is decoded


def encode(
    pictures: Pictures, qp: int, preset: str, colour: Colour, timeline: Timeline, segment: int
) -> tuple[bytes, bytes]:
    """The initialisation segment, which depends on neither QP nor time, and the media segment."""
    frames = timeline.frames_of(segment)
    muxing = {
        "movflags": "+".join(MOVFLAGS),
        "fflags": "+bitexact",
        "fragment_index": str(segment + 1),
        "video_track_timescale": str(timeline.timescale),
    }
    params = ":".join(f"{name}={value}" for name, value in {**X265_PARAMS, "qp": qp}.items())
    output = BytesIO()
    with av.open(output, "w", format="mp4", options=muxing) as container:
        stream = container.add_stream(
            "libx265", timeline.frame_rate, {"preset": preset, "x265-params": params}
        )
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height = pictures.size
        codec.codec_tag = "hvc1"
        codec.color_primaries, codec.color_trc = colour.primaries, colour.transfer
        codec.colorspace = colour.matrix
        packets = []
        for number, picture in zip(frames, pictures, strict=True):
            picture.pts, picture.time_base = number, 1 / timeline.frame_rate
            packets += stream.encode(picture)
        for number, packet in zip(frames, packets + stream.encode(None), strict=True):
            # x265's own decoding times are unset in a segment of one or two frames.
            packet.dts, packet.duration = number - REORDER_FRAMES, 1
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
