from tilecast.cli.output import readable, say, show
from tilecast.cli.parser import Parser
from tilecast.experiments.describe import inspect


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "path", metavar="PATH", help="a package, results, a model, a trace or a link"
    )
    parser.add_json()


def run(path: str, as_json: bool) -> None:
    found = inspect(path)
    show({name: value for name, value in found.items() if as_json or name != "notes"}, as_json)
    for note in found.get("notes", ()):
        say(f"note: {readable(note)}")
