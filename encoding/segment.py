"""One worker's task: decode a segment once, encode all its streams, and measure their errors."""

from tilecast.dash.recipe import Recipe
from tilecast.dash.writer import EncodedSegment
from tilecast.encoding import codec
from tilecast.encoding.probe import Video
from tilecast.encoding.source import read_segment
from tilecast.errors import RunError
from tilecast.quality.error_table import ErrorMeter


def encode_segment(video: Video, recipe: Recipe, segment: int) -> EncodedSegment:
    source = read_segment(video, recipe, segment)
    manifest = recipe.planned()
    meter = ErrorMeter(recipe, manifest, segment)
    files: dict[str, bytes] = {}
    initializations: dict[str, bytes] = {}
    encoded: dict[object, tuple[bytes, bytes]] = {}  # a 1x1 grid's tile is the whole picture
    for ladder in (*manifest.tiles, (*manifest.whole, manifest.fallback)):
        region = ladder[0].region
        original = source.cropped(region)
        for each in ladder:
            key = region, each.size, each.qp
            if key not in encoded:
                pictures = original.scaled(*each.size)
                encoded[key] = codec.encode(pictures, each.qp, recipe, video.colour, segment)
            initialization, media = encoded[key]
            if initializations.setdefault(each.initialization, initialization) != initialization:
                raise RunError(f"{each.id} has other parameter sets than streams of its size")
            files[each.segment_path(segment)] = media
            decoded = codec.decode_luma(initialization, media, original.luma.shape)
            meter.measure(each, original.luma, decoded)
    files[recipe.errors_path(segment)] = meter.errors.to_bytes()
    return EncodedSegment(segment, files, initializations)


def memory_bytes(recipe: Recipe) -> int:
    """A worker's rough peak memory: the segment, x265's look-ahead and references, and Python."""
    pixels = recipe.size[0] * recipe.size[1]
    return int(pixels * (2.5 * recipe.segment_frames + 110)) + (200 << 20)
