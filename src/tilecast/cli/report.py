from typing import Any

from tilecast.cli.parser import Parser
from tilecast.experiments.report.report import ReportSettings, report


def add_arguments(parser: Parser) -> None:
    parser.add_argument("source", metavar="FOLDER|RUN", help="a sweep, an evaluation or runs")
    parser.add_argument("--out", metavar="FOLDER", help="(default: report, within the source)")
    parser.add_settings(ReportSettings)


def run(**options: Any) -> None:
    print(report(**options))
