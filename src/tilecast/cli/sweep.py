import warnings
from collections import Counter
from typing import Any

from tilecast.cli.output import progress_bar, say
from tilecast.cli.parser import Parser
from tilecast.errors import RunError
from tilecast.experiments.sweep.run import SessionsFailed, SweepSettings, sweep
from tilecast.experiments.sweep.table import CSV

MOST_NOTES = 20


def add_arguments(parser: Parser) -> None:
    parser.add_argument("experiment", metavar="EXPERIMENT.toml")
    parser.add_argument(
        "--out", required=True, metavar="FOLDER", help="a new folder, or a sweep's to resume"
    )
    parser.add_settings(SweepSettings)


def run(experiment: str, out: str, **settings: Any) -> None:
    with warnings.catch_warnings(record=True) as caught, progress_bar("playing") as progress:
        warnings.simplefilter("always", SessionsFailed)
        table = sweep(experiment, out, progress=progress, **settings)
    notes = Counter(note for each in table["notes"].drop_nulls() for note in each.splitlines())
    for note, sessions in notes.most_common(MOST_NOTES):
        say(f"note, for {sessions} of {len(table)} sessions: {note}")
    if len(notes) > MOST_NOTES:
        say(f"note: {len(notes) - MOST_NOTES} more are in the column `notes` of {out}/{CSV}")
    for warning in caught:
        if isinstance(failure := warning.message, SessionsFailed):
            raise RunError(f"{failure}. All are listed in {out}/{CSV}.") from failure
        say(f"warning: {warning.message}")
    print(f"{len(table)} sessions are in {out}/{CSV}. See them with `tilecast report {out}`.")
