"""Users' own code: an object, a class in a file (`my.py:Mine`), or an entry point."""

import inspect
import re
import traceback
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from importlib.metadata import EntryPoints, entry_points
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from tilecast import plugin_files
from tilecast.errors import InputError, RunError


def name_of(choice: object) -> str:
    if isinstance(choice, str | PathLike):
        return str(choice)
    return (choice if isinstance(choice, type) else type(choice)).__name__


def file_of(name: str) -> Path | None:
    return Path(parts[1]) if (parts := re.fullmatch(r"(.+\.py):\w+", name)) else None


def copied(choice: object) -> object:
    """A copy of a user's object, so that one session leaves nothing in it for the next."""
    try:
        return deepcopy(choice)
    except TypeError as error:
        raise InputError(f"{name_of(choice)} can't be copied: {error}. Give its class.") from None


@dataclass(frozen=True)
class Plugin:
    name: str
    instance: Any

    def attribute(self, name: str, default: Any) -> Any:
        return getattr(self.instance, name, default)

    def call(self, method: str, *arguments: object) -> Any:
        try:
            return getattr(self.instance, method)(*arguments)
        except (Exception, SystemExit) as error:
            raise RunError(f"{self.name} failed: {_cause(error)}") from error

    def wrong(self, wanted: str) -> RunError:
        return RunError(f"{self.name} must answer with {wanted}")


class PluginKind(NamedTuple):
    group: str  # of its entry points, after "tilecast."
    methods: Sequence[str]  # it needs one of these
    built_in: Collection[str]
    runs_anew: bool = False  # its file runs again for each instance, so that they share no state

    def installed(self) -> EntryPoints:
        return entry_points(group=f"tilecast.{self.group}")

    def make(self, choice: object, parameters: Mapping[str, Any] | None = None) -> Plugin | None:
        """None if the choice names no plug-in. A class is made anew, with the parameters."""
        with _loading(choice):
            found, package = self._locate(choice, self.runs_anew)
            instance = found(**parameters or {}) if isinstance(found, type) else found
        if found is None:
            return None
        if not any(callable(getattr(instance, method, None)) for method in self.methods):
            raise InputError(f"{name_of(choice)} has no method {' or '.join(self.methods)}")
        plugin = Plugin(name_of(choice), instance)
        if package and self.runs_anew:
            weakref.finalize(plugin, plugin_files.release, package)
        return plugin

    def takes(self, choice: object, keyword: str) -> bool:
        """Whether the choice is a class whose constructor takes that keyword."""
        with _loading(choice):
            found, _ = self._locate(choice, runs_anew=False)
        if not isinstance(found, type):
            return False
        try:
            inspect.signature(found).bind_partial(**{keyword: None})
        except (TypeError, ValueError):
            return False
        return True

    def _locate(self, choice: object, runs_anew: bool) -> tuple[Any, str | None]:
        """The class or object, and the private package that its file was imported into."""
        if not isinstance(choice, str | PathLike):
            return choice, None
        if (name := str(choice)) in self.built_in:
            return None, None
        if name.endswith(".py"):
            raise InputError(f"name the class too, like {name}:Mine")
        if not (path := file_of(name)):
            if name not in self.installed().names:
                return None, None
            entry = self.installed()[name]
            if not (runs_anew and entry.attr):
                return entry.load(), None
            return reduce(getattr, entry.attr.split("."), plugin_files.rerun(entry.module)), None
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        load = plugin_files.imported_anew if runs_anew else plugin_files.imported
        module, class_name = load(path.resolve()), name.rpartition(":")[2]
        if (found := getattr(module, class_name, None)) is None:
            raise InputError(f"{path} has no {class_name}")
        return found, module.__package__


@contextmanager
def _loading(choice: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{name_of(choice)} can't be loaded: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    """The error, and the user's own line at which it was raised."""
    ours = (__file__, plugin_files.__file__, "<frozen")
    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = [each for each in frames if not each.filename.startswith(ours)]
    own = [each for each in frames if each.filename == frames[0].filename]
    own = [] if isinstance(error, SyntaxError) else own  # it names its own line
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
