"""All the head traces in a folder, as it was downloaded."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from tilecast.errors import InputError
from tilecast.traces.head import HeadTrace
from tilecast.traces.read import Source, read_file
from tilecast.traces.refusals import HEAD_CSV, NotATraceError, UnknownFormatError

_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2", ".zst", ".7z", ".rar")


@dataclass(frozen=True, slots=True)
class HeadFolder:
    heads: list[HeadTrace]
    passed_over: list[str]  # files that are not head traces


def read_folder(source: Source) -> HeadFolder:
    """Other kinds of file are passed over, but a trace with a fault in it is an error."""
    root = Path(source)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder" if root.exists() else f"{root}: no such folder")
    heads, passed_over, causes = [], [], []
    for path in _visible_files(root):
        name = path.relative_to(root).as_posix()
        try:
            found = read_file(path, heads_only=True) if path.stat().st_size else None
        except UnknownFormatError:
            found = None
        except NotATraceError as error:
            found = None
            causes.append(str(error))
        if not isinstance(found, list):
            passed_over.append(name)
        elif len(found) == 1:
            heads.append(replace(found[0], name=name))
        else:
            heads += (replace(head, name=f"{name}#{n}") for n, head in enumerate(found, 1))
    if not heads:
        raise InputError(f"{root} holds no head traces. {_why_none(passed_over, causes)}")
    return HeadFolder(heads, passed_over)


def sources_in(source: Source) -> list[Source]:
    """A folder's traces, which must be of one video, or else the one trace."""
    if not Path(source).is_dir():
        return [source]
    found = read_folder(source).heads
    if len(videos := sorted({each.video for each in found})) > 1:
        raise InputError(f"{source} holds traces of {len(videos)} videos, such as {videos[0]}")
    return [f"{source}/{each.name}" for each in found]


def _why_none(names: list[str], causes: list[str]) -> str:
    if archives := [name for name in names if name.lower().endswith(_ARCHIVES)]:
        return f"If they are in the archive {archives[0]}, unpack it first."
    if not names:
        return "It is empty."
    if causes:
        return causes[0]
    return (
        f"Its files, such as {names[0]}, are of an unknown format or another kind. Give each head "
        f"trace as {HEAD_CSV}."
    )


def _visible_files(root: Path) -> list[Path]:
    files: list[Path] = []
    visited = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        files += (Path(folder, name) for name in names if not name.startswith("."))
    return sorted(path for path in files if path.is_file())
