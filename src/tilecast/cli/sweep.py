import warnings
from typing import Any

from tilecast.cli.output import progress_bar
from tilecast.cli.parser import Parser
from tilecast.errors import RunError
from tilecast.experiments.sweep.run import SessionsFailed, SweepSettings, sweep
from tilecast.experiments.sweep.table import CSV


def add_arguments(parser: Parser) -> None:
    parser.add_argument("experiment", metavar="EXPERIMENT.toml")
    parser.add_argument(
        "--out", required=True, metavar="FOLDER", help="a new folder, or a sweep's to resume"
    )
    parser.add_settings(SweepSettings)


def run(experiment: str, out: str, **settings: Any) -> None:
    with warnings.catch_warnings(), progress_bar("playing") as progress:
        warnings.simplefilter("error", SessionsFailed)
        try:
            table = sweep(experiment, out, progress=progress, **settings)
        except SessionsFailed as failure:
            raise RunError(f"{failure}. All are listed in {out}/{CSV}.") from None
    print(f"{len(table)} sessions are in {out}/{CSV}. See them with `tilecast report {out}`.")
