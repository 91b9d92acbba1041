from typing import Any

from tilecast.cli.output import progress_bar
from tilecast.cli.parser import Parser
from tilecast.experiments.render import RenderSettings, render


def add_arguments(parser: Parser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="one, or two to show side by side")
    parser.add_argument("--out", required=True, metavar="VIDEO", help="an .mp4, .mkv or .mov file")
    parser.add_settings(RenderSettings)


def run(runs: list[str], **options: Any) -> None:
    with progress_bar("rendering") as progress:
        path = render(*runs, progress=progress, **options)
    print(path)
