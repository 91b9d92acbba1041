"""The key pictures that each segment is encoded with.

They are chosen for one *chapter* of the video at a time, so memory does not grow with its length.
A chapter's sampled frames wait in a temporary file.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate, groupby, pairwise
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from tilecast.dash.recipe import Recipe
from tilecast.encoding.pictures import Pictures
from tilecast.encoding.probe import Video
from tilecast.encoding.renewal import key_spans, median, sampled_blocks
from tilecast.encoding.source import read_in_parts

CHAPTER_SEGMENTS = 128
MEDIAN_OF = 15  # frames at most


class KeyPicture(NamedTuple):
    span: range  # the segments that share it
    picture: Pictures


class Task(NamedTuple):
    """All that a worker needs to encode a segment, beside the source."""

    segment: int
    keys: dict[int, KeyPicture]  # by tile; the fallback is numbered after the last tile


class Chapter:
    def __init__(
        self, video: Video, recipe: Recipe, segments: range, file: IO[bytes], threads: int
    ) -> None:
        manifest, timeline = recipe.planned(), recipe.timeline
        self.segments, self._file = segments, file
        self._streams = [*(ladder[0] for ladder in manifest.tiles), manifest.fallback]
        self._offsets = [0, *accumulate(each.pixels * 3 // 2 for each in self._streams)]
        self._latest: dict[int, KeyPicture] = {}
        first, last = timeline.frames_of(segments[0]), timeline.frames_of(segments[-1])
        middles = range(first.start + len(last) // 2, last.stop, timeline.segment_frames)
        blocks = []
        for frame in read_in_parts(video, recipe, middles, 1, threads):
            parts = [frame.cropped(each.region).scaled(*each.size) for each in self._streams]
            file.writelines(each.data.tobytes() for each in parts)
            blocks.append([sampled_blocks(each.luma[0]) for each in parts])
        self.spans = [
            [segments[span.start : span.stop] for span in key_spans(np.stack(own))]
            for own in zip(*blocks, strict=True)
        ]

    def task(self, segment: int) -> Task:
        spans = ((n, span) for n, own in enumerate(self.spans) for span in own if segment in span)
        return Task(segment, {place: self._key(place, span) for place, span in spans})

    def _key(self, place: int, span: range) -> KeyPicture:
        if place not in self._latest or self._latest[place].span != span:
            count = min(len(span), MEDIAN_OF)
            samples = Pictures.blank(count, *self._streams[place].size).data
            for number, sample in enumerate(samples):
                frame = span[(2 * number + 1) * len(span) // (2 * count)] - self.segments.start
                self._file.seek(frame * self._offsets[-1] + self._offsets[place])
                self._file.readinto(sample.data)  # type: ignore[attr-defined]
            self._latest[place] = KeyPicture(span, Pictures(median(samples)[None]))
        return self._latest[place]


@contextmanager
def chapter_of(video: Video, recipe: Recipe, segment: int, threads: int) -> Iterator[Chapter]:
    with TemporaryFile() as file:
        yield Chapter(video, recipe, _chapter_segments(recipe, segment), file, threads)


def tasks(video: Video, recipe: Recipe, segments: Iterable[int], threads: int) -> Iterator[Task]:
    """A chapter is read when its first task is asked for. The segments must be in order."""
    if recipe.keys == "segment":
        yield from (Task(each, {}) for each in segments)
        return
    for whole, wanted in groupby(segments, lambda each: _chapter_segments(recipe, each)):
        with chapter_of(video, recipe, whole.start, threads) as chapter:
            yield from map(chapter.task, wanted)


def _chapter_segments(recipe: Recipe, segment: int) -> range:
    """Chapters are equally long, since a short last one would renew every key frame for little."""
    total = recipe.timeline.segments
    count = -(-total // CHAPTER_SEGMENTS)
    edges = (total * each // count for each in range(count + 1))
    return next(range(start, stop) for start, stop in pairwise(edges) if segment < stop)
