"""The segment index: what there is to fetch, its size, and its distortion."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.client.player.key_index import KeyIndex
from tilecast.dash.manifest import Ladder, Manifest, Representation, StreamSet
from tilecast.dash.tables import Documents, Tables, declared_rates


class Media(NamedTuple):
    """One segment of one stream."""

    segment: int
    region: int | None  # None for a stream that is shown behind the regions, like the fallback
    quality: int
    stream: Representation


@dataclass(frozen=True, slots=True)
class SegmentIndex:
    """A *region* is a tile, or the whole picture for a policy that uses no tiles."""

    manifest: Manifest
    ladders: tuple[Ladder, ...]
    size_bytes: Ints  # [segments, regions, QPs], with headers
    mse: Floats  # [segments, regions, QPs + 1]: the last is the fallback's
    fallback_bytes: Ints | None  # [segments], with headers, if the fallback is used
    base_bytes: Ints  # [segments, base tracks], with headers
    ladder_bps: Floats  # [segments, QPs]: all regions at each QP, and the fallback
    documents: Documents
    is_exact: bool  # False if the sizes are guessed from declared bitrates
    keys: KeyIndex | None  # if the video has shared key frames

    @classmethod
    def read(
        cls,
        manifest: Manifest,
        tables: Tables,
        stream_set: StreamSet,
        with_fallback: bool,
        header_bytes: int,
    ) -> Self:
        ladders, timeline, documents = manifest.ladders(stream_set), manifest.timeline, Documents()
        rates = tables.rates(stream_set, documents)
        size_bytes, fallback_bytes = rates.size_bytes + header_bytes, None
        base_bytes = np.zeros((timeline.segments, 0), int)
        if manifest.bases:
            base_bytes = declared_rates([manifest.bases], timeline).size_bytes[:, 0] + header_bytes
        total_bytes = size_bytes.sum(axis=1) + base_bytes.sum(axis=1, keepdims=True)
        streams = [*manifest.bases, *(each for ladder in ladders for each in ladder)]
        # With no fallback, a missing tile is far worse than any that can be fetched.
        missing_mse = np.full(size_bytes.shape[:2], 255.0**2)
        if with_fallback:
            streams.append(manifest.fallback)
            fallback = tables.fallback(rates, documents)
            fallback_bytes = fallback.size_bytes + header_bytes
            total_bytes += fallback_bytes[:, None]
            missing_mse = fallback.mse.reshape(*missing_mse.shape, -1).mean(axis=-1)
        documents |= dict.fromkeys(each.initialization for each in streams if each.initialization)
        keys = None
        if manifest.keys:
            # A player of the plain whole picture needs a key frame only if it loses a file.
            key_rates = tables.keys(documents) if any(each.key for each in streams) else None
            keys = KeyIndex.of(manifest, ladders, key_rates, header_bytes)
        mse = np.concatenate([rates.mse, missing_mse[..., None]], axis=-1)
        lengths_s = list(map(timeline.length_s, range(timeline.segments)))
        ladder_bps = 8 * total_bytes / np.array(lengths_s)[:, None]
        for shared in (size_bytes, mse, ladder_bps):
            shared.flags.writeable = False
        return cls(
            *(manifest, ladders, size_bytes, mse, fallback_bytes, base_bytes, ladder_bps),
            documents=documents,
            is_exact=tables.recipe is not None,
            keys=keys,
        )

    def tables(self, first: int, stop: int) -> tuple[Ints, Floats]:
        return self.size_bytes[first:stop], self.mse[first:stop]

    def dependencies(self, media: Media) -> list[tuple[str, int]]:
        """The other files that this media needs to be decoded, each with its size."""
        if media.region is None or not self.manifest.bases:
            return []
        paths = (base.segment_path(media.segment) for base in self.manifest.bases)
        return list(zip(paths, self.base_bytes[media.segment].tolist(), strict=True))
