"""Encodes one segment of one stream to fragmented MP4, and decodes it again."""

import os
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from itertools import chain, islice, repeat
from typing import NamedTuple, get_args

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.video.reformatter import VideoReformatter

from tilecast.arrays import Pixels
from tilecast.dash import mp4
from tilecast.dash.manifest import Representation
from tilecast.dash.mp4 import Coded
from tilecast.dash.recipe import Codec, Recipe
from tilecast.dash.timeline import Timeline
from tilecast.encoding.pictures import bicubic, planes_of
from tilecast.encoding.probe import Colour
from tilecast.encoding.settings import Preset


class Encoder(NamedTuple):
    library: str
    tag: str
    option: str  # the FFmpeg option that takes the library's own parameters
    parameters: dict[str, object]
    reorder_frames: int  # how far decoding times are set back, so none is after a frame's showing
    constant_qp: dict[str, object] = {}  # noqa: RUF012 (what it needs beside `qp`)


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
        {"keyint": 100_000, "scd": 0, "rc": 0, "lp": 1},
        reorder_frames=0,
        constant_qp={"aq-mode": 0},
    ),
}
_DECODERS = {b"hvcC": "hevc", b"avcC": "h264", b"av1C": "libdav1d"}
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
    pictures: Iterable[av.VideoFrame],
    stream: Representation,
    recipe: Recipe,
    colour: Colour,
    segment: int,
    parameters: Mapping[str, object] = {},
) -> Coded:
    """The user's parameters override the usual ones, and `parameters` override the user's.

    The initialisation segment is the same for every QP and every time.
    """
    timeline, encoder = recipe.timeline, ENCODERS[recipe.codec]
    first = timeline.frames_of(segment).start
    muxing = {
        "movflags": "+".join(MOVFLAGS),
        "fflags": "+bitexact",
        "fragment_index": str(segment + 1),
        "video_track_timescale": str(timeline.timescale),
    }
    os.environ.setdefault("SVT_LOG", "0")  # or it prints its settings for each tile
    output = BytesIO()
    with av.open(output, "w", format="mp4", options=muxing) as container:
        options = _options(recipe, stream.qp, parameters)
        track = container.add_stream(encoder.library, timeline.frame_rate, options)
        assert isinstance(track, av.VideoStream)
        codec = track.codec_context
        codec.width, codec.height = stream.size
        codec.codec_tag = encoder.tag
        codec.color_primaries, codec.color_trc = colour.primaries, colour.transfer
        codec.colorspace = colour.matrix
        packets = []
        for number, picture in enumerate(pictures, first):
            picture.pts, picture.time_base = number, 1 / timeline.frame_rate
            packets += track.encode(picture)
        packets += track.encode(None)
        if recipe.codec == "h264":  # x264 has no switch for its banner, which is an SEI
            banner_filter = BitStreamFilterContext("filter_units=remove_types=6", track)
            packets[:1] = banner_filter.filter(packets[0])
            packets[0].stream = track
        for number, packet in enumerate(packets, first):
            # x265's own decoding times are unset in a segment of one or two frames.
            packet.dts, packet.duration = number - encoder.reorder_frames, 1
            container.mux(packet)
    initialization, media = mp4.split_initialization(output.getvalue())
    return Coded(initialization, b"", media)


def _options(recipe: Recipe, qp: int, parameters: Mapping[str, object]) -> dict[str, str]:
    encoder, is_av1 = ENCODERS[recipe.codec], recipe.codec == "av1"
    quality = {"crf": qp} if recipe.is_crf else encoder.constant_qp | {"qp": qp}
    own = dict(each.split("=", 1) for each in recipe.encoder_params.split(":") if each)
    pairs = (f"{k}={v}" for k, v in {**encoder.parameters, **quality, **own, **parameters}.items())
    options = {
        "preset": str(SVT_PRESETS[recipe.preset]) if is_av1 else recipe.preset,
        encoder.option: ":".join(pairs),
    }
    # SVT-AV1 is tuned for PSNR unless it is told otherwise.
    return options | ({"tune": recipe.tune} if recipe.tune and not is_av1 else {})


def decode(coded: Coded, timeline: Timeline, width: int, height: int) -> Iterator[av.VideoFrame]:
    """What a player shows in each frame, scaled to the region that it fills.

    A frame that was left out repeats the one before it. A key frame alone repeats without end.
    """
    kind, record = mp4.configuration(coded.initialization)
    decoder = av.CodecContext.create(_DECODERS[kind], "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.extradata, decoder.thread_count = record, 1
    keys, samples = (mp4.samples_of(each) if each else [] for each in (coded.key, coded.media))
    scaler, packets = VideoReformatter(), (av.Packet(each.data) for each in (*keys, *samples))
    frames = (frame for packet in chain(packets, [None]) for frame in decoder.decode(packet))
    if not samples:
        (still,) = frames
        yield from repeat(bicubic(scaler, still, width, height))
    numbers = sorted(each.shown_at // timeline.frame_ticks for each in samples)
    lengths = np.diff(numbers, append=numbers[-1] + 1).tolist()
    for frame, length in zip(islice(frames, len(keys), None), lengths, strict=True):
        yield from repeat(bicubic(scaler, frame, width, height), length)


def decode_luma(coded: Coded, timeline: Timeline, shape: tuple[int, ...]) -> Pixels:
    """Shape: [frames, height, width]."""
    luma, frames = np.empty(shape, np.uint8), decode(coded, timeline, *shape[:0:-1])
    for target, frame in zip(luma, frames, strict=bool(coded.media)):
        target[:] = planes_of(frame)[0]
    return luma
