"""An experiment file, expanded into the viewers and the variants whose product is its grid."""

import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from os.path import normpath
from pathlib import Path
from typing import Any, Self

from tilecast.client.session import unused_note
from tilecast.client.settings import StreamSettings
from tilecast.errors import InputError
from tilecast.experiments.sweep.contenders import Contender, contenders, matched
from tilecast.experiments.sweep.entries import Input, entries_of, matches, refuse_clash, settings_of
from tilecast.experiments.sweep.variants import Variant, checked, variants
from tilecast.experiments.sweep.videos import Videos
from tilecast.predictors.split import PARTS, SHIPPED, Split
from tilecast.stored import require_file
from tilecast.traces.folder import read_folder
from tilecast.traces.read import Source, read_head
from tilecast.traces.synthetic import SYNTHETIC

MAX_SESSIONS = 1_000_000
MAX_FILE_BYTES = 1 << 20
_OWN_KEYS = ("packages", "heads", "bandwidths", "policies", "split", "part", "settings")


@dataclass(frozen=True, slots=True)
class Viewing:
    video: str
    package: Input  # for the contenders that have none of their own
    head: Input
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Experiment:
    folder: Path
    viewings: list[Viewing]
    variants: dict[Input, list[Variant]]  # of each viewing's package
    unused: set[tuple[int, str]]  # keys of `Variant.is_used` that no variant uses

    @classmethod
    def read(cls, source: Source | Mapping[str, Any]) -> Self:
        """Paths in a file count from its folder, and in a mapping from the working one."""
        if isinstance(source, Mapping):
            return cls.of(source, Path.cwd())
        require_file(path := Path(source))
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} passes the limit of 1 MiB for an experiment file")
        try:
            return cls.of(tomllib.loads(path.read_text("utf-8-sig")), path.absolute().parent)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from error.__cause__

    @classmethod
    def of(cls, table: Mapping[str, Any], folder: Path) -> Self:
        if not isinstance(nested := table.get("settings", {}), Mapping):
            raise InputError("settings must be a table")
        shared = settings_of({k: v for k, v in table.items() if k not in _OWN_KEYS}, _OWN_KEYS)
        refuse_clash(shared, nested := settings_of(nested), "at the top and under [settings]")
        shared |= nested
        viewings, entries = _matched_inputs(table, folder)
        viewers = Counter(each.package for each in viewings)
        by_package: dict[Input, list[Variant]] = {package: [] for package in viewers}
        found, sessions, of_viewings = [], 0, {name for each in viewings for name in each.settings}
        for variant in variants(entries, table.get("bandwidths"), shared, folder):
            found.append(variant)
            for package in [variant.replaces] if variant.replaces else viewers:
                by_package[package].append(variant)
                sessions += viewers[package]
            refuse_clash(variant.own, of_viewings, "for a package or head, and varies elsewhere")
            if sessions > MAX_SESSIONS:
                raise InputError(f"the grid passes the limit of {MAX_SESSIONS:,} sessions")
        used = {setting for each in found for setting, is_used in each.is_used.items() if is_used}
        unused = {setting for each in found for setting in each.is_used} - used
        for _, name in sorted(unused):
            if name.startswith("set."):
                raise InputError(f"{name}: the class of no plug-in there takes that keyword")
        _refuse_repeats([(each.package.name, each.head.name) for each in viewings], normpath)
        for package, played in by_package.items():
            if not played:
                raise InputError(f"no contender has a package of the same video as {package.name}")
            _refuse_repeats([(each.contender, each.link, each.condition) for each in played], str)
        return cls(folder, viewings, by_package, unused)

    def settings(self, viewing: Viewing, variant: Variant) -> StreamSettings:
        return checked({**variant.settings, **viewing.settings}, self.folder)

    def notes(self, variant: Variant) -> list[str]:
        """A note for each setting that changed none of the sessions that it was written for."""
        return [
            unused_note(name) for place, name in variant.is_used if (place, name) in self.unused
        ]


def _matched_inputs(
    table: Mapping[str, Any], folder: Path
) -> tuple[list[Viewing], list[Contender]]:
    found = list(contenders(table, folder))
    own = [each.package for each in found if each.package]
    if "packages" in table or len(own) < len(found):
        viewings = list(_viewings(table, folder))
        return viewings, list(matched(found, Videos(each.package for each in viewings)))
    # Without `packages` there is one video, and the first contender's package stands for it.
    videos = Videos(own[:1])
    viewings = [
        replace(each, video=videos.source_name(own[0]))
        for each in _viewings({**table, "packages": own[0].name}, folder)
    ]
    return viewings, list(matched(found, videos))


def _viewings(table: Mapping[str, Any], folder: Path) -> Iterator[Viewing]:
    split = table.get("split")
    chosen = split and Split.read(split if split == SHIPPED else str(folder / str(split)))
    if (part := table.get("part", "test")) not in PARTS or ("part" in table and not split):
        raise InputError(f"part needs a split, and is one of {', '.join(PARTS)}")
    for written, extra in entries_of(table, "packages", "path"):
        owner = extra if "heads" in extra else table
        heads = [
            (head, settings_of(own))
            for pattern, own in entries_of(owner, "heads", "trace")
            for head in _heads(str(pattern), folder)
            if not chosen or chosen.part_of(read_head(head.source)) == part
        ]
        if not heads:
            raise InputError(f"none of the heads is in the split's {part} part")
        settings = settings_of({name: value for name, value in extra.items() if name != "heads"})
        for package, (head, own) in product(matches(str(written), folder), heads):
            yield Viewing(package.name, package, head, settings | own)


def _heads(pattern: str, folder: Path) -> Iterator[Input]:
    for found in [Input(pattern, pattern)] if pattern == SYNTHETIC else matches(pattern, folder):
        if found.source == SYNTHETIC or not Path(found.source).is_dir():
            yield found
            continue
        for head in read_folder(found.source).heads:
            yield Input(*(f"{each.rstrip('/')}/{head.name}" for each in found))


def _refuse_repeats(names: list[tuple[str, ...]], plainly: Callable[[str], str]) -> None:
    """A repeat would count twice in every mean."""
    seen = set()
    for each in names:
        if (key := tuple(map(plainly, each))) in seen:
            name = ", ".join(filter(None, each))
            raise InputError(f"{name} is in the grid twice, apart from settings with no effect")
        seen.add(key)
