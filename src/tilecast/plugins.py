"""Users' own code: an object, a class in a file (`my.py:Mine`), or an entry point."""

import ast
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

_folders: set[Path] = set()  # that plug-ins were loaded from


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
    if not (path := file_of(name)):
        return installed(group)[name].load() if name in installed(group).names else None
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    class_name = name.rpartition(":")[2]
    found = getattr(_module(tuple(sources(path.resolve()).items())), class_name, None)
    if found is None:
        raise InputError(f"{path} has no {class_name}")
    return found


def file_of(name: str) -> Path | None:
    return Path(parts[1]) if (parts := re.fullmatch(r"(.+\.py):\w+", name)) else None


def installed(group: str) -> EntryPoints:
    return entry_points(group=f"tilecast.{group}")


def sources(path: Path) -> dict[Path, bytes]:
    """A file, and those beside it that it imports, however indirectly."""
    found, waiting = {}, [path]
    while waiting:
        if (file := waiting.pop()) in found:
            continue
        found[file] = file.read_bytes()
        for name in _imports(found[file], file.name):
            if name != "tilecast":
                waiting += [
                    *path.parent.glob(f"{name}.py"),
                    *sorted(path.parent.glob(f"{name}/**/*.py")),
                ]
    return found


@cache
def _imports(source: bytes, file_name: str) -> list[str]:
    names: list[str] = []
    for node in ast.walk(ast.parse(source, file_name)):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names += [node.module] if node.module else (alias.name for alias in node.names)
    return [name.partition(".")[0] for name in names]


@cache
def _module(files: tuple[tuple[Path, bytes], ...]) -> ModuleType:
    """Run once for each content, so that an edit counts at once in a notebook or on a worker."""
    path, source = files[0]
    # Another plug-in's folder may have a helper of the same name, or this one's may have changed.
    _folders.add(folder := path.parent)
    names = {file.relative_to(folder).parts[0].removesuffix(".py") for file, _ in files[1:]}
    for name, loaded in list(sys.modules.items()):
        home = Path(getattr(loaded, "__dict__", {}).get("__file__") or "")
        if name.partition(".")[0] in names and not _folders.isdisjoint(home.parents):
            del sys.modules[name]
    module = ModuleType(f"tilecast_plugin_{abs(hash(files))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    sys.path.insert(0, str(folder))
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # for later imports, and last, to shadow nothing
    return module


def _cause(error: BaseException) -> str:
    """With the first place in the traceback that is past this file: the user's own line."""
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if each.filename != __file__
    ]
    own = [each for each in frames if each.filename == frames[0].filename]
    own = [] if isinstance(error, SyntaxError) else own  # it names its own line
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
