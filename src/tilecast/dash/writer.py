"""Writing a package, one segment at a time, so that it can be resumed after a kill."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import is_zipfile

import numpy as np

from tilecast.arrays import Ints
from tilecast.dash.manifest import KeyFrame, Manifest, Representation, StreamSet
from tilecast.dash.mpd import write_mpd
from tilecast.dash.package import (
    MANIFEST,
    MAPS,
    PREVIEW,
    PREVIEW_MARK,
    RECIPE,
    PackageFolder,
    is_package,
)
from tilecast.dash.recipe import Recipe, Table
from tilecast.dash.sidecars import Errors, FallbackRates, KeyRates, Maps, Rates
from tilecast.dash.signalling import signalled
from tilecast.errors import InputError, RunError
from tilecast.stored import PARTIAL, locked, publish, remove, require_own_folder


@dataclass(frozen=True, slots=True)
class EncodedSegment:
    segment: int
    files: Mapping[str, bytes]  # by path within the package
    shared: Mapping[str, bytes]  # initialisations and key frames, which other segments need too


def not_shared(what: str, path: object, recipe: Recipe) -> RunError:
    """The encoder gave other bytes for a file that several segments or qualities share."""
    way_out = ". Give other --encoder-params, or --keys segment." * (recipe.keys == "shared")
    return RunError(f"{what} can't be decoded with {path}{way_out}")


class PackageWriter:
    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self._folder = folder
        self._recipe = recipe
        self._stream_sets: list[StreamSet] = ["tiles", "whole"] if recipe.rungs else ["tiles"]

    def missing_segments(self) -> list[int]:
        """The segments to encode: those with a file that is absent, empty or of the wrong size."""
        self._remove_damaged_tables()
        streams, recorded = list(self._recipe.planned()), self._recorded_sizes()

        def is_whole(segment: int) -> bool:
            sizes = {each.id: self._size(each.segment_path(segment)) for each in streams}
            return (
                self._size(self._recipe.errors_path(segment)) > 0
                and all(sizes.values())
                and all(sizes[name] == column[segment] for name, column in recorded.items())
            )

        segments = range(self._recipe.timeline.segments)
        key_starts = self._key_starts(filter(is_whole, segments))
        whole = set(key_starts)
        for key in self._damaged_keys(key_starts):
            remove([self._folder / key.path])
            whole.discard(key.span.start)
        missing = [each for each in segments if each not in whole]
        if not missing and not all(self._size(each.initialization) for each in streams):
            return [0]  # encoding any segment writes all the initialisation files
        return missing

    def is_finished(self) -> bool:
        """Whether every file that `finish` writes exists."""
        try:
            manifest = PackageFolder(self._folder).package.manifest
        except InputError:
            return False
        names: list[Table] = [*self._stream_sets, "fallback"]
        names += ["keys"] if manifest.keys else []
        tables = [self._recipe.rates_path(name, form) for name in names for form in (False, None)]
        return all(map(self._size, {*tables, *(each.initialization for each in manifest)}))

    def add_preview(self, picture: bytes) -> None:
        if not self._size(PREVIEW):
            publish(self._folder / PREVIEW, picture)

    def add(self, encoded: EncodedSegment) -> None:
        target = self._folder / self._recipe.segment_folder(encoded.segment)
        partial = target.with_name(target.name + PARTIAL)
        remove([self._folder / MANIFEST, partial, target])  # incomplete until `finish`
        partial.mkdir(parents=True)
        for name, data in encoded.shared.items():
            path = self._folder / name
            if not self._size(name):
                publish(path, data)
            elif path.read_bytes() != data:
                raise not_shared(f"segment {encoded.segment}", path, self._recipe)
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
        """Gather the sizes and distortions, and write the MPD, which marks the package complete."""
        planned, timeline = self._recipe.planned(), self._recipe.timeline
        streams = list(planned)
        column = {each.id: index for index, each in enumerate(streams)}
        sizes = np.empty((timeline.segments, len(streams)), np.int64)
        mse, still_mse, key_starts = np.empty(sizes.shape), [], {}
        for segment in range(timeline.segments):
            paths = (self._folder / each.segment_path(segment) for each in streams)
            sizes[segment] = [path.stat().st_size for path in paths]
            errors = self._errors(planned, segment)
            mse[segment], key_starts[segment] = errors.stream_mse, errors.key_starts
            still_mse.append(errors.still_mse)

        for stream_set in self._stream_sets:
            columns = [
                [column[each.id] for each in ladder] for ladder in planned.ladders(stream_set)
            ]
            rates = Rates(sizes[:, columns], mse[:, columns])
            self._add_table(stream_set, rates)
        fallback = FallbackRates.gather(self._recipe, planned, self._read)
        self._add_table("fallback", fallback)

        keyed = _with_spans(planned, key_starts)
        if key_bytes := {key.path: self._size(key.path) for key in keyed.key_frames}:
            table = KeyRates(np.array([*key_bytes.values()]), np.array(still_mse))
            self._add_table("keys", table)

        def measured(each: Representation) -> Representation:
            files = [key_bytes[each.segment_path(span.start)] for span in each.spans]
            peak_bytes = max(files) if files else sizes[:, column[each.id]].max()
            # With @dependencyId, a stream's @bandwidth includes what it depends on.
            key_bps = each.key.bandwidth_bps if each.key else 0
            peak_bps = math.ceil(peak_bytes * 8 / timeline.segment_s)
            return replace(each, bandwidth_bps=peak_bps + key_bps)

        manifest, initializations = signalled(keyed.with_each(measured), self._read)
        for name, data in initializations.items():
            publish(self._folder / name, data)
        publish(self._folder / MANIFEST, write_mpd(manifest))

    def _add_table(self, name: Table, table: Rates | FallbackRates | KeyRates) -> None:
        """The plain form is always there, for people who read it with NumPy."""
        for is_packed in {False, self._recipe.has_packed_tables}:
            publish(
                self._folder / self._recipe.rates_path(name, is_packed), table.to_bytes(is_packed)
            )

    def _remove_damaged_tables(self) -> None:
        """`finish` gathers them again from the segments."""
        for path in (self._folder / self._recipe.media).glob("*.npz"):
            if not is_zipfile(path):
                remove([path])

    def _recorded_sizes(self) -> dict[str, Ints]:
        """Each stream's size in each segment, from any tables that an earlier run wrote."""
        recipe, planned = self._recipe, self._recipe.planned()
        sizes: dict[str, Ints] = {}
        for stream_set in self._stream_sets:
            if self._size(path := recipe.rates_path(stream_set)):
                ladders = planned.ladders(stream_set)
                streams = [each.id for ladder in ladders for each in ladder]
                shape = recipe.timeline.segments, len(ladders), len(ladders[0])
                table = Rates.parse(self._read(path), recipe, shape, self._folder / path).size_bytes
                sizes |= dict(zip(streams, table.reshape(len(table), -1).T, strict=True))
        if self._size(path := recipe.rates_path("fallback")):
            sizes[planned.fallback.id] = FallbackRates.parse(self._read(path), recipe).size_bytes
        return sizes

    def _key_starts(self, segments: Iterable[int]) -> dict[int, Ints]:
        """Of those segments whose error table can be read."""
        planned, starts = self._recipe.planned(), {}
        for segment in segments:
            with suppress(InputError):
                starts[segment] = self._errors(planned, segment).key_starts
        return starts

    def _damaged_keys(self, key_starts: Mapping[int, Ints]) -> list[KeyFrame]:
        """The key frames that are absent, empty or of the wrong size.

        The table of their sizes follows the order of all of them. The MPD gives that order, and so
        do the segments if none is missing.
        """
        recipe = self._recipe
        keys = _with_spans(recipe.planned(), key_starts).key_frames
        are_all = len(key_starts) == recipe.timeline.segments
        with suppress(InputError):
            keys, are_all = PackageFolder(self._folder).package.manifest.key_frames, True
        sizes = recorded = np.array([self._size(key.path) for key in keys])
        if are_all and self._size(path := recipe.rates_path("keys")):
            recorded = KeyRates.parse(self._read(path), recipe, len(keys)).size_bytes
        return [keys[each] for each in np.flatnonzero((sizes == 0) | (sizes != recorded))]

    def _errors(self, planned: Manifest, segment: int) -> Errors:
        table = self._read(self._recipe.errors_path(segment))
        return Errors.parse(table, self._recipe, planned, segment)

    def _size(self, name: str) -> int:
        path = self._folder / name
        return path.stat().st_size if path.is_file() else 0

    def _read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes()


def _with_spans(planned: Manifest, key_starts: Mapping[int, Ints]) -> Manifest:
    """Give each key stream the spans that the segments name. One with no span is left out."""
    spans: dict[str, tuple[range, ...]] = {}
    for place, ladder in enumerate((*planned.tiles, (planned.fallback,))):
        lasts = {row.item(place): segment for segment, row in key_starts.items()}
        found = tuple(range(start, last + 1) for start, last in lasts.items() if start >= 0)
        spans |= {each.key.id: found for each in ladder if each.key}

    def placed(stream: Representation) -> Representation:
        key = stream.key if stream.key and stream.key.spans else None
        return replace(stream, key=key, spans=spans.get(stream.id, ()))

    return planned.with_each(placed)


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
        is_same, picture = stored.media == recipe.media, folder / PREVIEW
        if not (is_same or overwrite):
            raise InputError(
                f"{folder} holds a package made {_difference(stored, recipe)}. "
                "Name another folder, or replace it with --overwrite."
            )
        if picture.exists() and (data := picture.read_bytes()) and PREVIEW_MARK not in data:
            raise InputError(f"{picture} is not Tilecast's preview. Move it out of the package.")
        if not overwrite:
            return
        # An interrupted overwrite leaves an unfinished package with the same recipe.
        resumes = is_same and not is_package(folder)
        remove([folder / MANIFEST, folder / MAPS, picture])
        if not resumes:
            remove([folder / stored.media])
    publish(folder / RECIPE, recipe.to_bytes())


def _difference(stored: Recipe, wanted: Recipe) -> str:
    if stored.source_sha256 != wanted.source_sha256:
        return f"from another video ({stored.source_name})"
    # The key frames come first, since other defaults follow from them.
    for name, value in (("keys", stored.keys), *stored):
        if name not in ("format", "media", "source_name", "tune") and value != getattr(
            wanted, name
        ):
            return f"with {name} {value}, not {getattr(wanted, name)}"
    return "by another version of Tilecast"
