from typing import Any

from tilecast.cli.evaluate import SCENE_HELP, show_evaluations
from tilecast.cli.parser import Parser
from tilecast.experiments.prefetch import PrefetchSettings, prefetch


def add_arguments(parser: Parser) -> None:
    parser.add_argument("scene", metavar="SCENE", help=SCENE_HELP)
    parser.add_argument(
        "--traces", required=True, metavar="FOLDER", help='6DoF traces, or "synthetic" walkers'
    )
    parser.add_argument(
        "--bandwidth",
        dest="bandwidths",
        required=True,
        action="append",
        metavar="LINK",
        help="a rate (20M), a log or a profile; give it again for more",
    )
    parser.add_argument("--out", metavar="FOLDER", help="keep the results, for `tilecast report`")
    parser.add_json()
    parser.add_settings(PrefetchSettings)


def run(as_json: bool, **options: Any) -> None:
    show_evaluations(prefetch(**options), "link", as_json)
