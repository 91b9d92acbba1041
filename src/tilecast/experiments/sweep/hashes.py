"""Digests of all that decides a session's result, so that a resumed sweep knows what is stale."""

import hashlib
import inspect
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path

import cloudpickle

import tilecast
from tilecast import plugin_files, plugins
from tilecast.client.settings import PLUGIN_KINDS, StreamSettings
from tilecast.traces.bandwidth import BandwidthTrace
from tilecast.traces.folder import read_folder
from tilecast.traces.head import HeadTrace

_DECISIVE_CODE = (
    "client",
    "dash",
    "network",
    "predictors",
    "quality",
    "solvers",
    "sphere",
    "traces",
)


def digest(parts: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(len(part).to_bytes(8))
        total.update(part)
    return total.hexdigest()[:16]


def of_code() -> str:
    folders = (Path(root, name) for name in _DECISIVE_CODE for root in tilecast.__path__)
    files = (path for folder in folders if folder.is_dir() for path in sorted(folder.rglob("*")))
    return digest(path.read_bytes() for path in files if path.suffix in (".py", ".onnx"))


def of_package(folder: Path) -> str:
    """A sweep reads a package's tables, and none of its media."""
    patterns = "*.mpd", "package.json", "*.npz", "media-*/*.npz", "media-*/*/errors.npz"
    return digest(path.read_bytes() for each in patterns for path in sorted(folder.glob(each)))


def of_head(head: HeadTrace) -> str:
    columns = head.times_s, head.angles_rad, head.positions_m, head.controllers_m
    values = (each.tobytes() for each in columns if each is not None)
    return digest([*values, repr(head.offset_s).encode()])


def of_link(link: BandwidthTrace) -> str:
    return digest([link.durations_s.tobytes(), link.rates_bps.tobytes()])


def of_own(settings: StreamSettings) -> str:
    """The digest of the user's plug-ins, model file and crowd. It is empty if there are none."""
    parts = [
        part
        for name, kind in PLUGIN_KINDS.items()
        for part in _sources(getattr(settings, name), kind)
    ]
    if settings.crowd:
        parts += (of_head(head).encode() for head in read_folder(settings.crowd).heads)
    return digest(parts) if parts else ""


def _sources(choice: object, kind: plugins.PluginKind) -> list[bytes]:
    if not isinstance(choice, str | PathLike):
        parts = [cloudpickle.dumps(choice)]
    elif path := plugins.file_of(str(choice)):
        return list(plugin_files.sources(path).values())
    elif "." in str(choice):
        return [Path(choice).read_bytes()]
    elif str(choice) in (installed := kind.installed()).names:
        parts, choice = [], installed[str(choice)].load()
    else:
        return []
    with suppress(TypeError, OSError):  # a notebook's class has no file, and is pickled whole
        file = inspect.getfile(choice if isinstance(choice, type) else type(choice))
        parts += plugin_files.sources(Path(file)).values()
    return parts
