"""The traces that `train` and `evaluate` work on, with what is known of their videos."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from tilecast.dash.package import PackageFolder
from tilecast.dash.sidecars import Maps
from tilecast.errors import InputError
from tilecast.options import Settings, written_like
from tilecast.predictors.crowd import Crowd
from tilecast.predictors.interface import Scene
from tilecast.stored import legible
from tilecast.traces.folder import read_folder
from tilecast.traces.head import HeadTrace
from tilecast.traces.read import Source


class CorpusSettings(Settings):
    videos: Annotated[list[str], written_like("Rhino,Paris")] | None = None
    """only the videos whose names start like these, as Rhino,Paris"""
    maps: Annotated[list[str], written_like("Rhino=rhino,Paris=paris")] | None = None
    """packages made with --maps, by the start of their video's name, as Rhino=rhino,Paris=paris"""


class Corpus:
    def __init__(self, traces: Source, settings: CorpusSettings) -> None:
        folder = read_folder(traces)
        self.passed_over = list(map(legible, folder.passed_over))
        self._videos = sorted({head.video for head in folder.heads})
        wanted = {video for start in settings.videos or [""] for video in self._named(start)}
        self.heads = [replace(h, name=legible(h.name)) for h in folder.heads if h.video in wanted]
        self._maps = dict(map(self._read_maps, settings.maps or []))

    def maps_for(self, head: HeadTrace) -> Maps | None:
        """On the trace's clock. One that states no offset starts with the package."""
        maps = self._maps.get(head.video)
        if maps is None:
            return None
        return replace(maps, start_s=0 if head.offset_s is None else maps.start_s - head.offset_s)

    def scenes(self, heads: Sequence[HeadTrace], crowd: Sequence[HeadTrace] = ()) -> list[Scene]:
        watchers = by_video(crowd)
        return [Scene(self.maps_for(head), Crowd.of(watchers[head.video], head)) for head in heads]

    def _named(self, start: str) -> list[str]:
        found = [video for video in self._videos if video.startswith(legible(start))]
        if not found:
            raise InputError(f"no video's name starts with {start}. One is {self._videos[0]}.")
        return [start] if start in found else found

    def _read_maps(self, pair: str) -> tuple[str, Maps]:
        start, _, place = pair.partition("=")
        if not place or len(self._named(start)) != 1:
            raise InputError(f"--maps {pair}: write it as VIDEO=PACKAGE, naming just one video")
        folder = PackageFolder(Path(place))
        if (maps := folder.maps()) is None:
            raise InputError(f"{place} has no maps. Run its `tilecast prepare` again with --maps.")
        return self._named(start)[0], replace(maps, start_s=folder.package.recipe.start_s)


def by_video(heads: Sequence[HeadTrace]) -> defaultdict[str, list[HeadTrace]]:
    groups = defaultdict(list)
    for head in heads:
        groups[head.video].append(head)
    return groups
