"""Which packages are of the same video, so that their scores can be compared."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from tilecast.dash.package import PackageFolder
from tilecast.dash.recipe import PLAIN_READING
from tilecast.errors import InputError
from tilecast.experiments.sweep.entries import Input

# The fields of a recipe that decide the original frames, against which a package is scored.
# All others say how those frames were encoded.
SAME_VIDEO = (
    *("source_sha256", "projection", "stereo", *PLAIN_READING),
    *("size", "frame_rate", "start_frame", "frames"),
)


class Videos:
    """An experiment's `packages`, each of which stands for its video."""

    def __init__(self, packages: Iterable[Input]) -> None:
        self._packages = list(dict.fromkeys(packages))
        self._recipe = cache(lambda package: PackageFolder(Path(package.source)).package.recipe)

    def match(self, own: Input) -> Input:
        """The package whose place a contender's own package takes."""
        differences = {each: self._differences(own, each) for each in self._packages}
        same = [each for each, fields in differences.items() if not fields]
        if len(same) > 1:
            raise InputError(
                f"{own.name} could be compared with {same[0].name} or {same[1].name}, which are "
                "of the same video. Keep one in packages, and give the other to a contender."
            )
        if same:
            return same[0]
        of_source = [each for each, fields in differences.items() if "source_sha256" not in fields]
        if not of_source:
            raise InputError(
                f"{own.name} can't be compared with {' or '.join(p.name for p in self._packages)}: "
                f"it was made from another source file, {self._recipe(own).source_name}"
            )
        nearest = min(of_source, key=lambda each: len(differences[each]))
        causes = (
            f"its {field} is {self._text(own, field)}, not {self._text(nearest, field)}"
            for field in differences[nearest]
        )
        raise InputError(f"{own.name} can't be compared with {nearest.name}: {'; '.join(causes)}")

    def source_name(self, package: Input) -> str:
        return self._recipe(package).source_name

    def _differences(self, one: Input, other: Input) -> list[str]:
        ours, theirs = self._recipe(one), self._recipe(other)
        return [field for field in SAME_VIDEO if getattr(ours, field) != getattr(theirs, field)]

    def _text(self, package: Input, field: str) -> str:
        value = getattr(self._recipe(package), field)
        return "{}x{}".format(*value) if field == "size" else str(value)
