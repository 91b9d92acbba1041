"""Importing a plug-in's file, and the files beside it that it imports.

Each import makes a private package of the file's folder. So two plug-ins may have helpers of the
same name, and an edited file counts at once in a notebook or on a worker.
"""

import ast
import builtins
import sys
from collections.abc import Collection, Sequence
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

_numbers = count()
_helpers: dict[str, Collection[str]] = {}  # by private package: the names of the files beside it


def sources(path: Path) -> dict[Path, bytes]:
    """A file, and those beside it that it imports, at any depth."""
    found, waiting = {}, [path]
    while waiting:
        if (file := waiting.pop()) in found:
            continue
        found[file] = file.read_bytes()
        for name in _imports(found[file], file.name):
            if name != "tilecast" and name not in sys.stdlib_module_names:
                waiting += path.parent.glob(f"{name}.py")
                waiting += _package_files(path.parent / name)
    return found


def _package_files(folder: Path) -> list[Path]:
    """As in Python, a folder with no __init__.py does not hide an installed package."""
    files = sorted(folder.rglob("*.py"))
    if files and folder / "__init__.py" not in files:
        installed = PathFinder.find_spec(folder.name)
        return [] if installed and installed.origin else files
    return files


@cache
def _imports(source: bytes, file_name: str) -> list[str]:
    names: list[str] = []
    for node in ast.walk(ast.parse(source, file_name)):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names += [node.module] if node.module else (alias.name for alias in node.names)
    return [name.partition(".")[0] for name in names]


def imported(path: Path) -> ModuleType:
    """Runs the file once for each content."""
    return _import(tuple(sources(path).items()))


def imported_anew(path: Path) -> ModuleType:
    """Runs the file again, so that nothing of an earlier run remains. `release` it after use."""
    return _import.__wrapped__(tuple(sources(path).items()))


def rerun(name: str) -> ModuleType:
    """A new copy of an installed module. The modules that it imports are not run again."""
    spec = import_module(name).__spec__
    assert spec is not None and spec.loader is not None
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def release(package: str) -> None:
    """Let a private package's memory be freed."""
    for name in [each for each in list(sys.modules) if each.partition(".")[0] == package]:
        del sys.modules[name]


@cache
def _import(files: tuple[tuple[Path, bytes], ...]) -> ModuleType:
    path, package = files[0][0], f"tilecast_plugin_{next(_numbers)}"
    folder = path.parent
    _helpers[package] = {
        file.relative_to(folder).parts[0].removesuffix(".py") for file, _ in files[1:]
    }
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # for pickles that name a helper; last, to shadow nothing
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[package] = module_from_spec(spec)
    PathFinder.invalidate_caches()
    # Not by its name, which need not be a module's: "my policy.v2.py".
    loader = _Loader(f"{package}.plugin", str(path))
    module = sys.modules[loader.name] = module_from_spec(spec_from_loader(loader.name, loader))  # type: ignore[arg-type]
    loader.exec_module(module)
    return module


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.partition(".")[0] in _helpers else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def path_stats(self, path: str) -> Any:
        raise OSError  # so no bytecode is cached, which would hide an edit within the same second

    def exec_module(self, module: ModuleType) -> None:
        package = self.name.partition(".")[0]

        def import_helper(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            if level or (top := name.partition(".")[0]) not in _helpers[package]:
                return __import__(name, globals, locals, fromlist, level)
            found = __import__(f"{package}.{name}", fromlist=fromlist)
            return found if fromlist else import_module(f"{package}.{top}")

        vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_helper}
        super().exec_module(module)
