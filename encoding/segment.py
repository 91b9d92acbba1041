"""One worker's task: decode a segment once, encode all its streams, and measure their errors."""

from tilecast.arrays import Pixels
from tilecast.dash.manifest import Representation
from tilecast.dash.mp4 import Coded
from tilecast.dash.recipe import Recipe
from tilecast.dash.writer import EncodedSegment, not_shared
from tilecast.encoding import codec
from tilecast.encoding.dependent import encode_dependent, encode_independent
from tilecast.encoding.keys import KeyPicture, Task
from tilecast.encoding.pictures import Pictures
from tilecast.encoding.probe import Colour, Video
from tilecast.encoding.source import read_segment
from tilecast.encoding.thinning import thinned
from tilecast.quality.error_table import ErrorMeter


def encode_segment(video: Video, recipe: Recipe, task: Task) -> EncodedSegment:
    manifest, segment = recipe.planned(), task.segment
    source, meter = read_segment(video, recipe, segment), ErrorMeter(recipe, manifest, segment)
    encoder = _StreamEncoder(recipe, video.colour, segment)
    files: dict[str, bytes] = {}
    shared: dict[str, bytes] = {}
    ladders = [*manifest.tiles, (manifest.fallback,), manifest.whole]
    for place, ladder in enumerate(filter(None, ladders)):
        original, key = source.cropped(ladder[0].region), task.keys.get(place)
        for stream in ladder:
            coded, shown = encoder.encode(original, stream, key)
            meter.measure(stream, original.luma, shown)
            files[stream.segment_path(segment)] = coded.media
            needed = {stream.initialization: coded.initialization}
            if key and stream.key:
                needed[path := stream.key.segment_path(key.span.start)] = coded.key
                meter.errors.key_starts[place] = key.span.start
                if path not in shared and stream is not manifest.fallback:
                    (still,) = encoder.decode(coded._replace(media=b""), shown[:1])
                    meter.measure_still(place, stream.key, original.luma, still)
            for path, data in needed.items():
                if shared.setdefault(path, data) != data:
                    raise not_shared(stream.id, path, recipe)
    files[recipe.errors_path(segment)] = meter.errors.to_bytes()
    return EncodedSegment(segment, files, shared)


class _StreamEncoder:
    def __init__(self, recipe: Recipe, colour: Colour, segment: int) -> None:
        self._recipe, self._segment = recipe, segment
        self._context = recipe, colour, segment
        self._plain: dict[object, Coded] = {}  # a 1x1 grid's tile is the whole picture

    def encode(
        self, original: Pictures, stream: Representation, key: KeyPicture | None
    ) -> tuple[Coded, Pixels]:
        """Also returns the luma that is shown in the stream's region."""
        pictures = original.scaled(*stream.size)
        if not stream.key:
            if (kind := (stream.region, stream.size, stream.qp)) not in self._plain:
                self._plain[kind] = codec.encode(pictures, stream, *self._context)
            return self._plain[kind], self.decode(self._plain[kind], original.luma)
        if key:
            coded = encode_dependent(pictures, key, stream, *self._context)
        else:
            coded = encode_independent(pictures, stream, *self._context)
        shown = self.decode(coded, pictures.luma)
        coded = thinned(coded, pictures.luma, shown, stream.qp, self._recipe, self._segment)
        return coded, shown if pictures is original else self.decode(coded, original.luma)

    def decode(self, coded: Coded, like: Pixels) -> Pixels:
        return codec.decode_luma(coded, self._recipe.timeline, like.shape)


def memory_bytes(recipe: Recipe) -> int:
    """A worker's rough peak memory: the segment, x265's look-ahead and references, and Python."""
    pixels = recipe.size[0] * recipe.size[1]
    return int(pixels * (2.5 * recipe.segment_frames + 110)) + (200 << 20)
