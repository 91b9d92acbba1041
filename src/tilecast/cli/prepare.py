from dataclasses import asdict
from typing import Any

from tilecast.cli.output import progress_bar, show
from tilecast.cli.parser import Parser
from tilecast.dash.package import PackageFolder
from tilecast.encoding.estimate import estimate
from tilecast.encoding.prepare import prepare
from tilecast.encoding.settings import PrepareSettings


def add_arguments(parser: Parser) -> None:
    parser.add_argument("video", metavar="VIDEO", help='a video file, or "synthetic"')
    parser.add_argument("package", metavar="PACKAGE", help="a new folder, or one to resume")
    parser.add_argument(
        "--dry-run", action="store_true", help="estimate time, disk and files, and write nothing"
    )
    parser.add_json()
    parser.add_settings(PrepareSettings)


def run(video: str, package: str, dry_run: bool, as_json: bool, **settings: Any) -> None:
    if dry_run:
        show(asdict(estimate(video, **settings)), as_json)
        return
    with progress_bar("encoding") as progress:
        folder = prepare(video, package, progress=progress, **settings)
    recipe = PackageFolder(folder).package.recipe
    if as_json:
        show(recipe.model_dump(mode="json"), as_json)
        return
    print(
        f"{folder}: {recipe.timeline.duration_s:.1f} s from {recipe.start_s:g} s of a "
        f"{recipe.stereo} {recipe.projection} video, at {recipe.size[0]}x{recipe.size[1]} in "
        f"{recipe.grid[0]}x{recipe.grid[1]} tiles and {len(recipe.qps)} QPs"
    )
