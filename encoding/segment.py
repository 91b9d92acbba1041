"""One worker's task: decode a segment once, encode all its streams, and measure their errors."""

from tilecast.arrays import Pixels
from tilecast.dash.manifest import Representation
from tilecast.dash.mp4 import Coded
from tilecast.dash.recipe import Recipe
from tilecast.dash.writer import EncodedSegment
from tilecast.encoding import codec
from tilecast.encoding.dependent import encode_dependent, encode_independent
from tilecast.encoding.keys import KeyPicture, Task
from tilecast.encoding.pictures import Pictures
from tilecast.encoding.probe import Video
from tilecast.encoding.source import read_segment
from tilecast.encoding.thinning import thinned
from tilecast.errors import RunError
from tilecast.quality.error_table import ErrorMeter


def encode_segment(video: Video, recipe: Recipe, task: Task) -> EncodedSegment:
    manifest, timeline, segment = recipe.planned(), recipe.timeline, task.segment
    source, meter = read_segment(video, recipe, segment), ErrorMeter(recipe, manifest, segment)
    files: dict[str, bytes] = {}
    shared: dict[str, bytes] = {}
    plain: dict[object, Coded] = {}  # a 1x1 grid's tile is the whole picture

    def share(path: str, data: bytes) -> bool:
        """Returns whether it is new."""
        is_new = path not in shared
        if shared.setdefault(path, data) != data:
            raise RunError(f"the encoder wrote {path} differently for two streams that share it")
        return is_new

    def encode(
        original: Pictures, stream: Representation, key: KeyPicture | None
    ) -> tuple[Coded, Pixels]:
        """Also returns the luma that is shown in the stream's region."""
        pictures, colour = original.scaled(*stream.size), video.colour
        if not stream.key:
            if (kind := (stream.region, stream.size, stream.qp)) not in plain:
                plain[kind] = codec.encode(pictures, stream, recipe, colour, segment)
            return plain[kind], codec.decode_luma(plain[kind], timeline, original.luma.shape)
        if key:
            coded = encode_dependent(pictures, key, stream, recipe, colour, segment)
        else:
            coded = encode_independent(pictures, stream, recipe, colour, segment)
        shown = codec.decode_luma(coded, timeline, pictures.luma.shape)
        coded = thinned(coded, pictures.luma, shown, stream.qp, recipe, segment)
        if pictures is not original:
            shown = codec.decode_luma(coded, timeline, original.luma.shape)
        return coded, shown

    for place, ladder in enumerate(
        filter(None, [*manifest.tiles, [manifest.fallback], manifest.whole])
    ):
        original, key = source.cropped(ladder[0].region), task.keys.get(place)
        for stream in ladder:
            coded, decoded = encode(original, stream, key)
            files[stream.segment_path(segment)] = coded.media
            share(stream.initialization, coded.initialization)
            meter.measure(stream, original.luma, decoded)
            if key and stream.key and share(stream.key.segment_path(key.span.start), coded.key):
                meter.errors.key_starts[place] = key.span.start
                if stream is not manifest.fallback:
                    still = codec.decode_luma(
                        coded._replace(media=b""), timeline, decoded[:1].shape
                    )
                    meter.measure_still(place, stream.key, original.luma, still[0])
    files[recipe.errors_path(segment)] = meter.errors.to_bytes()
    return EncodedSegment(segment, files, shared)


def memory_bytes(recipe: Recipe) -> int:
    """A worker's rough peak memory: the segment, x265's look-ahead and references, and Python."""
    pixels = recipe.size[0] * recipe.size[1]
    return int(pixels * (2.5 * recipe.segment_frames + 110)) + (200 << 20)
