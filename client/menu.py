"""What there is to fetch, what it costs and what it is worth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.dash.manifest import Ladder, Tiling
from tilecast.dash.package import Package, PackageFiles
from tilecast.dash.sidecars import FallbackRates, Rates
from tilecast.dash.timeline import Timeline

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
    is_exact: bool  # and not guessed from declared bitrates

    @classmethod
    def read(
        cls, files: PackageFiles, tiling: Tiling, with_fallback: bool, header_bytes: int
    ) -> Self:
        package, manifest = files.package, files.package.manifest
        ladders, documents = manifest.ladders(tiling), Documents()
        if isinstance(package, Package):
            documents[path := package.recipe.rates_path(tiling)] = None
            rates = package.rates(tiling, files.read(path))
        else:
            rates = _declared(ladders, manifest.timeline)
        size_bytes, fallback_bytes = rates.size_bytes + header_bytes, None
        total_bytes, streams = size_bytes.sum(axis=1), [*manifest.bases]
        for base in manifest.bases:
            total_bytes += _declared([(base,)], manifest.timeline).size_bytes[:, 0] + header_bytes
        streams += (each for ladder in ladders for each in ladder)
        # With no fallback, a missing tile is far worse than any that can be had.
        missing_mse = np.full(size_bytes.shape[:2], 255.0**2)
        if with_fallback:
            streams.append(manifest.fallback)
            fallback = _fallback_rates(files, rates, documents)
            fallback_bytes = fallback.size_bytes + header_bytes
            total_bytes += fallback_bytes[:, None]
            missing_mse = fallback.mse.reshape(*missing_mse.shape, -1).mean(axis=-1)
        documents |= dict.fromkeys(each.initialization for each in streams if each.initialization)
        mse = np.concatenate([rates.mse, missing_mse[..., None]], axis=-1)
        lengths_s = list(map(manifest.timeline.length_s, range(len(mse))))
        ladder_bps = 8 * total_bytes / np.array(lengths_s)[:, None]
        for shared in (size_bytes, mse, ladder_bps):
            shared.flags.writeable = False
        is_exact = isinstance(package, Package)
        return cls(ladders, size_bytes, mse, fallback_bytes, ladder_bps, documents, is_exact)

    def choices(self, segment: int, may_skip: bool) -> tuple[Ints, Floats]:
        """Sizes and distortions, by region and quality. To skip is one more quality."""
        sizes, mse = self.size_bytes[segment], self.mse[segment]
        if not may_skip:
            return sizes, mse[:, :-1]
        sizes = np.concatenate([sizes, np.zeros_like(sizes[:, :1])], axis=1)
        sizes.flags.writeable = False
        return sizes, mse


def _declared(ladders: Sequence[Ladder], timeline: Timeline) -> Rates:
    """Distortion is taken to fall in proportion to the bits, from 1 at each tile's best."""
    rates_bps = np.array([[each.bandwidth_bps for each in ladder] for ladder in ladders], float)
    lengths_s = np.array(list(map(timeline.length_s, range(timeline.segments))))
    size_bytes = np.ceil(lengths_s[:, None, None] * rates_bps / 8).astype(np.int64)
    return Rates(size_bytes, np.broadcast_to(rates_bps[:, :1] / rates_bps, size_bytes.shape))


def _fallback_rates(files: PackageFiles, rates: Rates, documents: Documents) -> FallbackRates:
    """A package need not have this table, since its other files hold all that is in it."""
    manifest = files.package.manifest
    if not isinstance(files.package, Package):
        sizes = _declared([(manifest.fallback,)], manifest.timeline).size_bytes[:, 0, 0]
        shortfall = rates.size_bytes[..., 0].sum(axis=1) / sizes
        return FallbackRates(sizes, shortfall[:, None] * rates.mse[..., 0])
    recipe = files.package.recipe
    path = recipe.rates_path("fallback")
    documents[path] = None
    if (data := files.optional(path)) is None:
        data = documents[path] = FallbackRates.gather(recipe, manifest, files.read).to_bytes()
    return FallbackRates.parse(data, recipe)
