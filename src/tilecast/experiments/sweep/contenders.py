"""The entries under `policies`, each with the package and the links that it names for itself."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tilecast.errors import InputError
from tilecast.experiments.sweep.entries import Input, axis, entries_of, matches, settings_of
from tilecast.experiments.sweep.videos import Videos
from tilecast.plugins import name_of

_OWN_KEYS = ("name", "package", "bandwidths")


@dataclass(frozen=True, slots=True)
class Contender:
    """One entry on one package, before its lists of settings are expanded."""

    place: int  # the entry's number, from 1
    policy: Any
    name: str
    is_named: bool  # by the experiment, so its fixed settings need not be part of its label
    settings: dict[str, Any]
    bandwidths: Any  # as written, or None for the shared ones
    package: Input | None  # None if it plays each of `packages`
    replaces: Input | None = None  # the one of `packages` that is of the same video as its own


def contenders(table: Mapping[str, Any], folder: Path) -> Iterator[Contender]:
    for place, (policy, own) in enumerate(entries_of(table, "policies", "policy"), 1):
        settings = settings_of({k: v for k, v in own.items() if k not in _OWN_KEYS}, _OWN_KEYS)
        name = own.get("name")
        entry = place, policy, str(name or name_of(policy)), bool(name), settings
        for package in _packages(own["package"], folder) if "package" in own else [None]:
            yield Contender(*entry, own.get("bandwidths"), package)


def matched(found: list[Contender], videos: Videos) -> Iterator[Contender]:
    """Each own package is given its video, and is added to the name where that is needed.

    An entry with one package for each of several videos keeps one name, so that it can be the
    baseline in all of them.
    """
    replaced = {each.package: videos.match(each.package) for each in found if each.package}
    rivals = Counter((each.place, replaced[each.package]) for each in found if each.package)
    namesakes = Counter(Path(package.name).name for package in replaced)
    for each in found:
        if each.package is None:
            yield each
            continue
        name, short = each.name, Path(each.package.name).name
        if not each.is_named or rivals[each.place, replaced[each.package]] > 1:
            name += f" package={short if short and namesakes[short] == 1 else each.package.name}"
        yield replace(each, name=name, replaces=replaced[each.package])


def _packages(written: Any, folder: Path) -> Iterator[Input]:
    for each in axis("package", written):
        if not each or not isinstance(each, str | Path):
            raise InputError("a contender's package is a folder, a pattern or a list of them")
        yield from matches(str(each), folder)
