"""Users' own code: an object, a class in a file (`my.py:Mine`), or an entry point."""

import hashlib
import re
import sys
import traceback
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from tilecast.errors import InputError, RunError

_IN_FILE = re.compile(r"(?P<path>.+\.py):(?P<name>\w+)")


def name_of(choice: object) -> str:
    if isinstance(choice, str | PathLike):
        return str(choice)
    return (choice if isinstance(choice, type) else type(choice)).__name__


@dataclass(frozen=True, slots=True)
class Plugin:
    name: str
    instance: Any

    @classmethod
    def find(
        cls, choice: object, group: str, methods: Sequence[str], built_in: Collection[str]
    ) -> Self | None:
        """None if the choice names no plug-in. It needs one of `methods`. A class is made anew."""
        name = name_of(choice)
        try:
            found = _locate(choice, group, built_in)
            instance = found() if isinstance(found, type) else found
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"{name} can't be loaded: {_cause(error)}") from error
        if found is None:
            return None
        if not any(callable(getattr(instance, method, None)) for method in methods):
            raise InputError(f"{name} has no method {' or '.join(methods)}")
        return cls(name, instance)

    def attribute(self, name: str, default: Any) -> Any:
        return getattr(self.instance, name, default)

    def call(self, method: str, *arguments: object) -> Any:
        try:
            return getattr(self.instance, method)(*arguments)
        except (Exception, SystemExit) as error:
            raise RunError(f"{self.name} failed: {_cause(error)}") from error

    def wrong(self, wanted: str) -> RunError:
        return RunError(f"{self.name} must answer with {wanted}")


def _locate(choice: object, group: str, built_in: Collection[str]) -> Any:
    if not isinstance(choice, str | PathLike):
        return choice
    name = str(choice)
    if name in built_in:
        return None
    if name.endswith(".py"):
        raise InputError(f"name the class too, like {name}:Mine")
    if not (parts := _IN_FILE.fullmatch(name)):
        installed = _installed(group)
        return installed[name].load() if name in installed.names else None
    path = Path(parts["path"])
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    found = getattr(_module(path.resolve(), path.read_bytes()), parts["name"], None)
    if found is None:
        raise InputError(f"{path} has no {parts['name']}")
    return found


def _installed(group: str) -> EntryPoints:
    return entry_points(group=f"tilecast.{group}")


@cache
def _module(path: Path, source: bytes) -> ModuleType:
    """Run once for each content, so that an edit counts at once in a notebook."""
    module = ModuleType("tilecast_plugin_" + hashlib.sha256(bytes(path) + source).hexdigest()[:12])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the files beside it, and last, to shadow nothing
    exec(compile(source, path, "exec"), module.__dict__)
    return module


def _cause(error: BaseException) -> str:
    """With the first place in the traceback that is past this file: the user's own line."""
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if each.filename != __file__
    ]
    own = [each for each in frames if each.filename == frames[0].filename]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
