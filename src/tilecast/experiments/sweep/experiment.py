"""An experiment file, expanded into the viewers and the variants whose product is its grid."""

import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from os.path import normpath
from pathlib import Path
from typing import Any, Self

from tilecast.client.session import unused_note
from tilecast.client.settings import StreamSettings
from tilecast.errors import InputError
from tilecast.experiments.sweep.entries import Input, entries_of, matches, refuse_clash, settings_of
from tilecast.experiments.sweep.variants import Variant, checked, variants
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
    package: Input
    head: Input
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Experiment:
    folder: Path
    viewings: list[Viewing]
    variants: list[Variant]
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
        viewings = list(_viewings(table, folder))
        found, of_viewings = [], {name for each in viewings for name in each.settings}
        for variant in variants(table, shared, folder):
            found.append(variant)
            refuse_clash(variant.own, of_viewings, "for a package or head, and varies elsewhere")
            if len(found) * len(viewings) > MAX_SESSIONS:
                raise InputError(f"the grid passes the limit of {MAX_SESSIONS:,} sessions")
        used = {setting for each in found for setting, is_used in each.is_used.items() if is_used}
        unused = {setting for each in found for setting in each.is_used} - used
        for _, name in sorted(unused):
            if name.startswith("set."):
                raise InputError(f"{name}: the class of no plug-in there takes that keyword")
        _refuse_repeats([(each.package.name, each.head.name) for each in viewings], normpath)
        _refuse_repeats([(each.contender, each.link, each.condition) for each in found], str)
        return cls(folder, viewings, found, unused)

    def settings(self, viewing: Viewing, variant: Variant) -> StreamSettings:
        return checked({**variant.settings, **viewing.settings}, self.folder)

    def notes(self, variant: Variant) -> list[str]:
        """A note for each setting that changed none of the sessions that it was written for."""
        return [
            unused_note(name) for place, name in variant.is_used if (place, name) in self.unused
        ]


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
            yield Viewing(package, head, settings | own)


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
