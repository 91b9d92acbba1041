"""Compiling with Numba, with a cache that never gives old code."""

import ast
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(*, nogil: bool = False) -> Callable[[Function], Function]:
    """Use this in place of `njit(cache=True)`.

    Numba builds the functions and constants of other files into the code that it caches, but it
    watches only the function's own file. It names the cached files after the function, so the name
    is given a digest of every source that the function can reach.
    """

    def decorate(function: Function) -> Function:
        sources = _sources(function.__module__, set())
        function.__qualname__ += "_" + hashlib.sha256(b"".join(sources)).hexdigest()[:12]
        try:
            return cast(Function, njit(cache=True, nogil=nogil)(function))
        except RuntimeError:  # no folder can be written, so each process compiles for itself
            return cast(Function, njit(nogil=nogil)(function))

    return decorate


def _sources(module: str, seen: set[str]) -> list[bytes]:
    """A module's source, and those of the modules of its package that it imports, at any depth."""
    seen.add(module)
    found = [Path(str(sys.modules[module].__file__)).read_bytes()]
    for name in _imported(found[0]):
        if name.split(".")[0] == module.split(".")[0] and name in sys.modules and name not in seen:
            found += _sources(name, seen)
    return found


@cache
def _imported(source: bytes) -> list[str]:
    """The full names that a file imports at its top level. Some are not modules."""
    names: list[str] = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            names += (each.name for each in statement.names)
        elif isinstance(statement, ast.ImportFrom) and (origin := statement.module):
            names += [origin, *(f"{origin}.{each.name}" for each in statement.names)]
    return names
