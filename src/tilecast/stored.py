"""What packages, runs and sweeps share on disk: versioned JSON, locks, and atomic writes."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import rmtree
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tilecast.errors import InputError

PARTIAL = ".partial"
REPORT = "report"  # the folder that `tilecast report` writes by default, within its source
REPORT_FILES = "report.json"
SWEEP = "sweep.json"
_LOCK = ".lock"


class _Version(BaseModel):
    format: int


class Document(BaseModel):
    """A JSON file that states its format version."""

    model_config = ConfigDict(frozen=True)
    KIND: ClassVar[str]
    NEWEST: ClassVar[int] = 1

    format: int = NEWEST

    @classmethod
    def parse(cls, data: bytes, origin: object) -> Self:
        try:
            version = _Version.model_validate_json(data).format
            if version > cls.NEWEST:
                raise InputError(
                    f"{origin} has {cls.KIND} format {version}, and this Tilecast reads up to "
                    f"{cls.NEWEST}. Upgrade Tilecast."
                )
            return cls.model_validate_json(data)
        except ValidationError:
            raise InputError(f"{origin} is not a Tilecast {cls.KIND}'s, or is damaged") from None

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


class ReportFiles(Document):
    """The files that a report wrote, and so may replace."""

    KIND: ClassVar[str] = "report"

    files: list[Annotated[str, Field(pattern=r"^[a-z0-9-]+\.(html|png|pdf|tex)$")]]


def legible(name: object) -> str:
    """A file name's bytes that are not UTF-8 become escapes like \\xe9, which can be stored."""
    return str(name).encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def storable(value: Any) -> Any:
    """Any value of a user's, as JSON can hold it. What JSON lacks, such as NaN, becomes text."""
    match value.tolist() if hasattr(value, "tolist") else value:
        case dict(items):
            return {legible(key): storable(each) for key, each in items.items()}
        case list(items) | tuple(items):
            return list(map(storable, items))
        case float(number) if math.isfinite(number):
            return number
        case (None | int()) as plain:
            return plain
        case other:
            return legible(other)


def publish(path: Path, data: bytes) -> None:
    """Write a file so that it is either whole or absent."""
    partial = path.with_name(path.name + PARTIAL)
    partial.write_bytes(data)
    partial.replace(path)


def require_own_folder(folder: Path, marker: str, kind: str) -> None:
    """A folder must be new, empty, or hold the file that marks a package, a run or a sweep."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new folder for the {kind}.")
    folder.mkdir(parents=True, exist_ok=True)
    contents = {path.name for path in folder.iterdir()} - {_LOCK, marker + PARTIAL}
    if contents and marker not in contents:
        raise InputError(f"{folder} holds other files. Name a new or empty folder for the {kind}.")


@contextmanager
def locked(folder: Path, command: str) -> Iterator[None]:
    from filelock import FileLock, Timeout  # slow to load, and only writers need it

    try:
        lock = FileLock(folder / _LOCK, blocking=False).acquire()
    except Timeout:
        raise InputError(f"another `tilecast {command}` is writing {folder}") from None
    try:
        with lock:
            yield
    finally:
        remove([folder / _LOCK])


@contextmanager
def claimed(
    folder: Path, marker: str, document: type[Document], command: str, overwrite: bool
) -> Iterator[None]:
    """Lock an output folder. It must be new or empty, or hold results that may be replaced.

    The marker file is parsed, because a user's own file may have the same name.
    """
    is_new = not folder.exists()
    require_own_folder(folder, marker, document.KIND)
    try:
        with locked(folder, command):
            if (folder / marker).exists():
                document.parse((folder / marker).read_bytes(), folder / marker)
                if not overwrite:
                    raise InputError(
                        f"{folder} holds results. Name another, or replace them with --overwrite."
                    )
            yield
    finally:
        if is_new:
            _remove_if_empty(folder)


def remove_report(folder: Path) -> None:
    """Remove the files that `tilecast report` wrote in a folder, and keep any others."""
    if (listing := folder / REPORT_FILES).is_file():
        names = ReportFiles.parse(listing.read_bytes(), listing).files
        remove([*(folder / name for name in names), listing])
        _remove_if_empty(folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            rmtree(path)
        else:
            path.unlink(missing_ok=True)


def require_file(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file")
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty")
