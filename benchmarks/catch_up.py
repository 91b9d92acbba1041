"""Would a key frame every 4 s beat shared key frames on some tiles, if a tile had to catch up?

The model has no network. A viewer needs a tile in each second in which the viewport touches it.
With long GOPs they also fetch the GOP's earlier seconds. Each request costs its HTTP/2 headers.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.interpolate import PchipInterpolator

from common import imt_traces, print_header, print_row
from tilecast.dash import mp4
from tilecast.dash.package import PackageFolder
from tilecast.encoding import codec
from tilecast.encoding.dependent import CHEAP_B_FRAMES, LONG_RUNS
from tilecast.encoding.probe import probe
from tilecast.encoding.source import read_frames
from tilecast.network.connections import H2_CMCD_BYTES, H2_HEADER_BYTES
from tilecast.predictors.prediction import touched
from tilecast.sphere.viewport import Viewport
from tilecast.traces.read import read_head

GOP = range(4, 8)  # the segments that are compared
QUALITIES = [1, 2, 3]
HEADER_BYTES = H2_HEADER_BYTES + H2_CMCD_BYTES
MOOF_BYTES, ENTRY_BYTES = 104, 8


def long_gop(pictures, stream, recipe, colour):
    """The bytes of each segment of one GOP, and its MSE."""
    parameters = {**LONG_RUNS, **CHEAP_B_FRAMES, "ipratio": 2.2}
    coded = codec.encode(pictures, stream, recipe, colour, 0, parameters)
    sizes = np.array([len(each.data) + ENTRY_BYTES for each in mp4.samples_of(coded.media)])
    shown = codec.decode_luma(coded, recipe.timeline, pictures.luma.shape)
    mse = np.square(shown - pictures.luma.astype(np.float32)).mean()
    return sizes.reshape(len(GOP), -1).sum(axis=1) + MOOF_BYTES + HEADER_BYTES, mse


def bd_rate(ours, theirs):
    """Each is a list of bytes and MSE. It is NaN if the curves share no range of quality."""
    # Two qualities of a still tile can have the same MSE, that of their key frame.
    cheapest = ({mse: size for size, mse in sorted(each, reverse=True)} for each in (ours, theirs))
    curves = [np.log(sorted(each.items())).T for each in cheapest]
    low, high = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    if low >= high:
        return np.nan
    our_area, their_area = (PchipInterpolator(*each).integrate(low, high) for each in curves)
    return 100 * np.expm1((our_area - their_area) / (high - low))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", type=Path, help="with shared key frames, and 1 s segments")
    parser.add_argument("video", type=Path)
    parser.add_argument("imt", help="the unpacked IMT traces, of which Rhino's are used")
    arguments = parser.parse_args()
    folder, video = PackageFolder(arguments.package), probe(arguments.video)
    recipe, manifest = folder.package.recipe, folder.package.manifest
    rates = folder.package.rates("tiles", folder.read(recipe.rates_path("tiles")))
    times_s = list(map(recipe.timeline.frame_times_s, range(recipe.timeline.segments)))
    heads = map(read_head, imt_traces(arguments.imt, "test", "Rhino"))
    needed = np.array(  # [viewers, segments, tiles]
        [
            [
                touched(head.at(each), recipe.tiling, Viewport(100, 100)).any(axis=0)
                for each in times_s
            ]
            for head in heads
        ]
    )
    frames = range(GOP.start * recipe.segment_frames, GOP.stop * recipe.segment_frames)
    source, gaps, weights = read_frames(video, recipe, frames), [], []
    for tile in np.flatnonzero(needed[:, GOP].mean(axis=(0, 1)) > 0.3):
        wanted, pictures = needed[:, GOP, tile], source.cropped(recipe.tiling.regions[tile])
        fetched = np.logical_or.accumulate(wanted[:, ::-1], axis=1)[:, ::-1]
        long, shared = [], []
        for quality in QUALITIES:
            stream = manifest.tiles[tile][quality]
            sizes, mse = long_gop(pictures, stream, recipe, video.colour)
            long.append(((fetched @ sizes).sum(), mse))
            total_bytes = (wanted @ (rates.size_bytes[GOP, tile, quality] + HEADER_BYTES)).sum()
            for span in stream.key.spans if stream.key else ():
                # A viewer's key frame is spread over all the seconds in which they use it.
                uses = needed[:, span, tile].sum(axis=1).clip(1)
                within = wanted[:, [each in span for each in GOP]].sum(axis=1)
                key_bytes = len(folder.read(stream.key_path(span.start))) + HEADER_BYTES
                total_bytes += key_bytes * (within / uses).sum()
            shared.append((total_bytes, rates.mse[GOP, tile, quality].mean()))
        gaps.append(bd_rate(long, shared))
        weights.append(shared[1][0])
    gaps, weights = np.array([gaps, weights])[:, ~np.isnan(gaps)]
    print_header(
        "Tiles", "Long GOPs win on", "Best, %", "On all, %", "Where they win, % of all bits"
    )
    means = (np.average(each, weights=weights) for each in (gaps, gaps.clip(max=0)))
    print_row(len(gaps), (gaps < 0).sum(), *(f"{each:+.1f}" for each in (gaps.min(), *means)))


if __name__ == "__main__":
    main()
