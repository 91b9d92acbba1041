"""What there is to fetch, what it costs and what it is worth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.dash.manifest import Ladder, Tiling
from tilecast.dash.package import PackageFiles
from tilecast.dash.sidecars import FallbackRates
from tilecast.delivery.link import HEADER_BYTES

Documents = dict[str, bytes | None]
"""What a headset must fetch before it can choose, with the body of any that no server has."""


@dataclass(frozen=True, slots=True)
class Menu:
    ladders: tuple[Ladder, ...]
    size_bytes: Ints  # [segments, regions, QPs], with headers
    mse: Floats  # [segments, regions, QPs + 1]: the last is the fallback's
    fallback_bytes: Ints | None  # [segments], with headers, if the fallback is used
    ladder_bps: Floats  # [segments, QPs]: all regions at each, and the fallback
    documents: Documents

    @classmethod
    def read(cls, files: PackageFiles, tiling: Tiling, with_fallback: bool) -> Self:
        recipe, manifest = files.package.recipe, files.package.manifest
        ladders, path = manifest.ladders(tiling), recipe.rates_path(tiling)
        rates = files.package.rates(tiling, files.read(path))
        documents: Documents = dict.fromkeys([path, *(each[0].initialization for each in ladders)])
        size_bytes, fallback_bytes = rates.size_bytes + HEADER_BYTES, None
        total_bytes = size_bytes.sum(axis=1)
        # With no fallback, a missing tile is far worse than any that can be had.
        missing_mse = np.full(size_bytes.shape[:2], 255.0**2)
        if with_fallback:
            fallback = _fallback_rates(files, documents)
            documents[manifest.fallback.initialization] = None
            fallback_bytes = fallback.size_bytes + HEADER_BYTES
            total_bytes += fallback_bytes[:, None]
            missing_mse = fallback.mse.reshape(*missing_mse.shape, -1).mean(axis=-1)
        mse = np.concatenate([rates.mse, missing_mse[..., None]], axis=-1)
        lengths_s = list(map(manifest.timeline.length_s, range(len(mse))))
        ladder_bps = 8 * total_bytes / np.array(lengths_s)[:, None]
        for shared in (size_bytes, mse, ladder_bps):
            shared.flags.writeable = False
        return cls(ladders, size_bytes, mse, fallback_bytes, ladder_bps, documents)

    def choices(self, segment: int, may_skip: bool) -> tuple[Ints, Floats]:
        """Sizes and distortions, by region and quality. To skip is one more quality."""
        sizes, mse = self.size_bytes[segment], self.mse[segment]
        if not may_skip:
            return sizes, mse[:, :-1]
        sizes = np.concatenate([sizes, np.zeros_like(sizes[:, :1])], axis=1)
        sizes.flags.writeable = False
        return sizes, mse


def _fallback_rates(files: PackageFiles, documents: Documents) -> FallbackRates:
    """A package need not have this table, since its other files hold all that is in it."""
    recipe, manifest = files.package.recipe, files.package.manifest
    path = recipe.rates_path("fallback")
    documents[path] = None
    if (data := files.optional(path)) is None:
        data = documents[path] = FallbackRates.gather(recipe, manifest, files.read).to_bytes()
    return FallbackRates.parse(data, recipe)
