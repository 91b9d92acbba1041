"""Which packages a folder offers, and which file a URL's path means."""

from pathlib import Path
from urllib.parse import quote, unquote

from tilecast.dash.package import MANIFEST, RECIPE, is_package, locate
from tilecast.errors import InputError


def url_path(package: str, member: str = MANIFEST) -> str:
    """Percent-encoded. A name that is not UTF-8 keeps its own bytes."""
    return quote(f"/{package}/{member}" if package else f"/{member}", errors="surrogateescape")


class Catalog:
    """One package, or a folder of them. A package is offered as soon as it is whole."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(
                f"{root} is not a folder" if root.exists() else f"{root}: no such folder"
            )
        self._root = root
        self._is_single = (root / RECIPE).exists()
        self._known = self.packages()
        if not self._known:
            raise InputError(f"{root} holds no finished package. Run `tilecast prepare` first.")

    def packages(self) -> dict[str, Path]:
        """By name. A folder that is itself the package has the empty name."""
        if self._is_single:
            return {"": self._root} if is_package(self._root) else {}
        visible = (each for each in sorted(self._root.iterdir()) if not each.name.startswith("."))
        return {each.name: each for each in visible if is_package(each)}

    def file(self, encoded_path: str) -> Path | None:
        """The reverse of `url_path`."""
        path = unquote(encoded_path[1:], errors="surrogateescape")
        name, _, member = ("", "", path) if self._is_single else path.partition("/")
        if name not in self._known:
            self._known = self.packages()
        return locate(self._known[name], member) if name in self._known else None
