"""A package's files: which names belong to it, and reading them from a folder."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tilecast.dash.foreign import read_foreign
from tilecast.dash.manifest import Manifest, StreamSet
from tilecast.dash.mpd import MAX_MPD_BYTES, read_mpd
from tilecast.dash.recipe import Recipe, tiles_in_rows
from tilecast.dash.sidecars import Maps, Rates
from tilecast.errors import InputError
from tilecast.stored import require_file

MANIFEST = "manifest.mpd"
RECIPE = "package.json"
MAPS = "maps.npz"
PREVIEW = "preview.jpg"
PREVIEW_MARK = b"Tilecast preview"  # a JPEG comment, so that a user's picture is not replaced
MAX_TABLE_VALUES = 1 << 28

_MEMBER = re.compile(
    r"manifest\.mpd|package\.json|maps\.npz|preview\.jpg"
    r"|media-[0-9a-f]{8}/(\d{5}/)?[a-z0-9-]{1,32}\.(mp4|m4s|npz)",
    re.ASCII,
)


def is_package(folder: Path) -> bool:
    """The MPD is written last, so a package that has one is complete."""
    return (folder / MANIFEST).is_file() and (folder / RECIPE).is_file()


def locate(folder: Path, name: str) -> Path | None:
    """The package's file of that name. None if it is absent, not the package's, or a link."""
    if not _MEMBER.fullmatch(name):
        return None
    path = folder
    for part in name.split("/"):
        if (path := path / part).is_symlink():
            return None
    return path if path.is_file() else None


@dataclass(frozen=True)
class Presentation:
    """A video as a manifest describes it, whichever tool wrote the manifest."""

    manifest: Manifest

    @property
    def start_s(self) -> float:
        """The time in the source video at which it starts."""
        return 0.0


@dataclass(frozen=True)
class Package(Presentation):
    """A package that Tilecast made, which has tables of sizes and errors."""

    recipe: Recipe

    @property
    def start_s(self) -> float:
        return self.recipe.start_s

    @classmethod
    def parse(cls, mpd: bytes, recipe_json: bytes, origin: object) -> Self:
        return cls.of(read_mpd(mpd, f"{origin}/{MANIFEST}"), recipe_json, origin)

    @classmethod
    def of(cls, manifest: Manifest, recipe_json: bytes, origin: object) -> Self:
        recipe = Recipe.parse(recipe_json, f"{origin}/{RECIPE}")
        streams = *manifest, *manifest.keys
        paths = [path for each in streams for path in (each.initialization, each.segment_path(0))]
        if not (
            len(manifest.tiles) == sum(tiles_in_rows(recipe.grid))  # before they are laid out
            and (manifest.timeline, manifest.tiling) == (recipe.timeline, recipe.tiling)
            and recipe.table_values <= MAX_TABLE_VALUES
            and all(_MEMBER.fullmatch(path) and path.startswith(recipe.media) for path in paths)
            and _has_streams(manifest, recipe.planned())
        ):
            raise InputError(f"{origin}: {MANIFEST} and {RECIPE} are not of the same package")
        return cls(manifest, recipe)

    def rates(self, stream_set: StreamSet, data: bytes) -> Rates:
        """Read the file at `recipe.rates_path(stream_set)`."""
        ladders = self.manifest.ladders(stream_set)
        shape = (self.manifest.timeline.segments, len(ladders), len(ladders[0]))
        return Rates.parse(data, self.recipe, shape, self.recipe.rates_path(stream_set))


def _has_streams(manifest: Manifest, planned: Manifest) -> bool:
    """A tile whose key frames were never used has none in the MPD."""
    key_of = {each.id: each.key and each.key.id for each in planned}
    is_keyed = all(each.key.id == key_of.get(each.id) for each in manifest if each.key)
    return is_keyed and [each.id for each in manifest] == list(key_of)


class PackageFiles(ABC):
    """Access to a package's files, on disk or on a server."""

    package: Presentation
    name: str  # safe to print and to store
    has_media = True

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def optional(self, name: str) -> bytes | None: ...

    def maps(self) -> Maps | None:
        data = self.optional(MAPS) if isinstance(self.package, Package) else None
        return Maps.parse(data, self.package.manifest.timeline.duration_s, MAPS) if data else None


class PackageFolder(PackageFiles):
    """A finished package on disk, given by its folder or by its MPD."""

    package: Package

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.folder = path.parent if path.name == MANIFEST else path
        if not self.folder.exists():
            raise InputError(f"{path}: no such package")
        if not (self.folder / RECIPE).is_file():
            raise InputError(f"{path} is not a Tilecast package. Make one with `tilecast prepare`.")
        if not is_package(self.folder):
            raise InputError(f"{path} is unfinished. Run the same `tilecast prepare` again.")
        self.package = Package.parse(self.read(MANIFEST), self.read(RECIPE), self.folder)

    def read(self, name: str) -> bytes:
        path = locate(self.folder, name)
        if path is None:
            raise InputError(f"{self.folder / name} is missing, or is a link")
        return path.read_bytes()

    def optional(self, name: str) -> bytes | None:
        return self.read(name) if locate(self.folder, name) else None


class ManifestFile(PackageFiles):
    """Another tool's MPD on disk. It plays with its declared sizes, and no media is opened."""

    has_media = False

    def __init__(self, path: Path) -> None:
        require_file(path)
        with path.open("rb") as file:
            self._data = file.read(MAX_MPD_BYTES + 1)
        self.name = str(path)
        self.package = Presentation(read_foreign(self._data, path, "http://unused.invalid/"))

    def read(self, name: str) -> bytes:
        return self._data if name == MANIFEST else b""

    def optional(self, name: str) -> bytes | None:
        return None


def open_files(path: Path) -> PackageFiles:
    is_own = path.name == MANIFEST and (path.parent / RECIPE).exists()
    return (
        ManifestFile(path) if path.suffix.lower() == ".mpd" and not is_own else PackageFolder(path)
    )
