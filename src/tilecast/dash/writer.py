"""Writing a package, one segment at a time, so that it can be resumed after a kill."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tilecast.dash.manifest import Representation
from tilecast.dash.mpd import write_mpd
from tilecast.dash.package import MANIFEST, MAPS, RECIPE
from tilecast.dash.recipe import Recipe
from tilecast.dash.sidecars import Errors, FallbackRates, Maps, Rates
from tilecast.dash.signalling import signalled
from tilecast.errors import InputError, RunError
from tilecast.stored import PARTIAL, locked, publish, remove, require_own_folder


@dataclass(frozen=True, slots=True)
class EncodedSegment:
    segment: int
    files: Mapping[str, bytes]  # by path within the package
    initializations: Mapping[str, bytes]


class PackageWriter:
    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self._folder = folder
        self._recipe = recipe

    def missing_segments(self) -> list[int]:
        segments = range(self._recipe.timeline.segments)
        return [s for s in segments if not (self._folder / self._recipe.errors_path(s)).exists()]

    def add(self, encoded: EncodedSegment) -> None:
        target = self._folder / self._recipe.segment_folder(encoded.segment)
        partial = target.with_name(target.name + PARTIAL)
        remove([partial, target])
        partial.mkdir(parents=True)
        for name, data in encoded.initializations.items():
            path = self._folder / name
            if not path.exists():
                publish(path, data)
            elif path.read_bytes() != data:
                raise RunError(f"segment {encoded.segment} can't be decoded with {path}")
        for name, data in encoded.files.items():
            (partial / Path(name).name).write_bytes(data)
        partial.rename(target)

    def needs_maps(self, saliency_source: str) -> bool:
        path = self._folder / MAPS
        if not path.exists():
            return True
        stored = Maps.parse(path.read_bytes(), self._recipe.timeline.duration_s, path)
        if stored.saliency_source != saliency_source:
            raise InputError(f"{path} has other saliency maps. Delete it to make new ones.")
        return False

    def add_maps(self, maps: Maps) -> None:
        publish(self._folder / MAPS, maps.to_bytes())

    def finish(self) -> None:
        """Gather the sizes and distortions, and write the MPD, which marks the package as whole."""
        planned, timeline = self._recipe.planned(), self._recipe.timeline
        streams = list(planned)
        column = {each.id: index for index, each in enumerate(streams)}
        sizes = np.empty((timeline.segments, len(streams)), np.int64)
        mse = np.empty(sizes.shape)
        for segment in range(timeline.segments):
            paths = (self._folder / each.segment_path(segment) for each in streams)
            sizes[segment] = [path.stat().st_size for path in paths]
            table = self._read(self._recipe.errors_path(segment))
            mse[segment] = Errors.parse(table, self._recipe, planned, segment).stream_mse

        for tiling in ("tiles", "whole"):
            columns = [[column[each.id] for each in ladder] for ladder in planned.ladders(tiling)]
            rates = Rates(sizes[:, columns], mse[:, columns])
            publish(self._folder / self._recipe.rates_path(tiling), rates.to_bytes())
        fallback = FallbackRates.gather(self._recipe, planned, self._read)
        publish(self._folder / self._recipe.rates_path("fallback"), fallback.to_bytes())

        def measured(each: Representation) -> Representation:
            peak_bps = sizes[:, column[each.id]].max() * 8 / timeline.segment_s
            return replace(each, bandwidth_bps=math.ceil(peak_bps))

        manifest, initializations = signalled(planned.with_each(measured), self._read)
        for name, data in initializations.items():
            publish(self._folder / name, data)
        publish(self._folder / MANIFEST, write_mpd(manifest))

    def _read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes()


@contextmanager
def writing_package(folder: Path, recipe: Recipe, overwrite: bool) -> Iterator[PackageWriter]:
    """Start a package or resume it. Only `overwrite` replaces one made in another way."""
    require_own_folder(folder, RECIPE, "package")
    with locked(folder, "prepare"):
        _claim(folder, recipe, overwrite)
        yield PackageWriter(folder, recipe)


def _claim(folder: Path, recipe: Recipe, overwrite: bool) -> None:
    if (folder / RECIPE).exists():
        stored = Recipe.parse((folder / RECIPE).read_bytes(), folder / RECIPE)
        if overwrite:
            remove([folder / MANIFEST, folder / MAPS, folder / stored.media])
        elif stored.media == recipe.media:
            return
        else:
            raise InputError(
                f"{folder} holds a package made {_difference(stored, recipe)}. "
                "Name another folder, or replace it with --overwrite."
            )
    publish(folder / RECIPE, recipe.to_bytes())


def _difference(stored: Recipe, wanted: Recipe) -> str:
    if stored.source_sha256 != wanted.source_sha256:
        return f"from another video ({stored.source_name})"
    for name, value in stored:
        if name not in ("media", "source_name") and value != getattr(wanted, name):
            return f"with {name} {value}, not {getattr(wanted, name)}"
    return "by another version of Tilecast"
