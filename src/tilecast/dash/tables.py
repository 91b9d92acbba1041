"""The sizes and distortions that a player knows. Ours are measured, and others' are declared."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from tilecast.dash.manifest import Ladder, StreamSet
from tilecast.dash.package import Package, PackageFiles
from tilecast.dash.recipe import Recipe
from tilecast.dash.sidecars import FallbackRates, KeyRates, Rates
from tilecast.dash.timeline import Timeline

Documents = dict[str, bytes | None]
"""The files that a headset must fetch before it can choose. One that no server has holds a body."""


class Tables(ABC):
    """Each method adds the files that it reads to `documents`, so the link is charged for them."""

    recipe: Recipe | None = None  # only our own packages have one, and can be scored

    @abstractmethod
    def rates(self, stream_set: StreamSet, documents: Documents) -> Rates: ...

    @abstractmethod
    def fallback(self, rates: Rates, documents: Documents) -> FallbackRates: ...

    def keys(self, documents: Documents) -> KeyRates | None:
        """None if the video has no shared key frames."""
        return None


def tables_of(files: PackageFiles) -> Tables:
    """The one place where a player tells our packages from other tools' manifests."""
    if isinstance(files.package, Package):
        return _Measured(files, files.package)
    return _Declared(files)


def declared_rates(ladders: Sequence[Ladder], timeline: Timeline) -> Rates:
    """Distortion is assumed inversely proportional to size, and is 1 at a tile's best quality."""
    rates_bps = np.array([[each.bandwidth_bps for each in ladder] for ladder in ladders], float)
    lengths_s = np.array(list(map(timeline.length_s, range(timeline.segments))))
    size_bytes = np.ceil(lengths_s[:, None, None] * rates_bps / 8).astype(np.int64)
    return Rates(size_bytes, np.broadcast_to(rates_bps[:, :1] / rates_bps, size_bytes.shape))


class _Measured(Tables):
    recipe: Recipe

    def __init__(self, files: PackageFiles, package: Package) -> None:
        self._files, self._package, self.recipe = files, package, package.recipe

    def rates(self, stream_set: StreamSet, documents: Documents) -> Rates:
        documents[path := self.recipe.rates_path(stream_set)] = None
        return self._package.rates(stream_set, self._files.read(path))

    def fallback(self, rates: Rates, documents: Documents) -> FallbackRates:
        """If the package lacks this table, it is computed from the package's other files."""
        documents[path := self.recipe.rates_path("fallback")] = None
        if (data := self._files.optional(path)) is None:
            gathered = FallbackRates.gather(self.recipe, self._package.manifest, self._files.read)
            data = documents[path] = gathered.to_bytes(self.recipe.has_packed_tables)
        return FallbackRates.parse(data, self.recipe)

    def keys(self, documents: Documents) -> KeyRates | None:
        if not (count := len(self._package.manifest.key_frames)):
            return None
        documents[path := self.recipe.rates_path("keys")] = None
        return KeyRates.parse(self._files.read(path), self.recipe, count)


class _Declared(Tables):
    def __init__(self, files: PackageFiles) -> None:
        self._manifest = files.package.manifest

    def rates(self, stream_set: StreamSet, documents: Documents) -> Rates:
        return declared_rates(self._manifest.ladders(stream_set), self._manifest.timeline)

    def fallback(self, rates: Rates, documents: Documents) -> FallbackRates:
        manifest = self._manifest
        sizes = declared_rates([(manifest.fallback,)], manifest.timeline).size_bytes[:, 0, 0]
        shortfall = rates.size_bytes[..., 0].sum(axis=1) / sizes
        return FallbackRates(sizes, shortfall[:, None] * rates.mse[..., 0])
