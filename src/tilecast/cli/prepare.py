from dataclasses import asdict
from typing import Any

from tilecast.cli.output import progress_bar, readable, say, show
from tilecast.cli.parser import Parser
from tilecast.dash.package import PREVIEW, PackageFolder
from tilecast.dash.recipe import AHEAD, WHOLE_SPHERE, Recipe, written_grid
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
        show(recipe.model_dump(mode="json") | {"preview": str(folder / PREVIEW)}, as_json)
        return
    print(f"Check the projection in {readable(str(folder / PREVIEW))}")
    print(
        f"{readable(str(folder))}: {recipe.timeline.duration_s:.1f} s from {recipe.start_s:g} s "
        f"of a {recipe.stereo} {recipe.projection} video{_reading(recipe)}, at "
        f"{recipe.size[0]}x{recipe.size[1]} in {written_grid(recipe.grid)} tiles and "
        f"{len(recipe.qps)} {'CRFs' if recipe.is_crf else 'QPs'}"
        + ", with shared key frames"
        * (recipe.keys == "shared")
    )
    if recipe.bounds != WHOLE_SPHERE:
        left, top, right, bottom = recipe.bounds
        say(
            f"note: the video covers {360 * (1 - left - right):.0f}x{180 * (1 - top - bottom):.0f} "
            "degrees. The rest is black, which has almost no error and raises the WS-PSNR of a "
            "viewer who looks there."
        )


def _reading(recipe: Recipe) -> str:
    """What else was done to the source."""
    steps = [
        (recipe.track > 0, f"track {recipe.track}"),
        (recipe.eye_is_turned, "eyes turned upright"),
        (recipe.padding_px > 0, f"{recipe.padding_px:g} pixels cut from each edge of its faces"),
        (recipe.front_deg != AHEAD, "front at {:g},{:g},{:g}".format(*recipe.front_deg)),
    ]
    done = ", ".join(text for applies, text in steps if applies)
    return f" ({done})" if done else ""
