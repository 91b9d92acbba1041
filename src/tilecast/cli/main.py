"""Runs a command, and turns its failures into one line and an exit status."""

import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from types import FrameType

from tilecast.cli.parser import Parser
from tilecast.errors import InputError, RunError
from tilecast.process import take_over

# Each is a module here, imported only when it is run.
COMMANDS = {
    "demo": "Compare the policies over real HTTP, with no data needed.",
    "prepare": "Encode a 360° video into a package of DASH tiles.",
    "serve": "Serve a package, or a folder of them, over HTTP.",
    "stream": "Play a folder in virtual time, or a URL over HTTP, and measure the viewport.",
    "sweep": "Play a grid of sessions from an experiment file, into a table.",
    "report": "Turn a sweep or a run into a page, with figures and tables for a paper.",
    "render": "Make a video of what a run's viewer saw.",
    "score": "Measure a run again, from the decoded pixels of what it received.",
    "inspect": "Show how a package, result, model or trace is understood.",
    "train": "Train a viewport predictor on a folder of head traces.",
    "evaluate": "Measure viewport predictors on a folder of head traces.",
    "prefetch": "Fetch an AR scene's objects ahead of its viewers, and measure what they missed.",
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        take_over()
        signal.signal(signal.SIGTERM, _interrupt)
    if isinstance(sys.stdout, TextIOWrapper):
        # As stderr does: a letter that the console's encoding lacks is written as an escape.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(list(sys.argv[1:] if argv is None else argv))
    except InputError as error:
        return _fail(error, 2)
    except RunError as error:
        return _fail(error, 1)
    except BrokenPipeError:
        return 1
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except KeyboardInterrupt:
        return _fail("interrupted; what was finished is kept", 130)
    return 0


def _run(argv: list[str]) -> None:
    if not argv or argv[0] not in COMMANDS:
        _overview().parse_args(argv or ["--help"])
    command = import_module(f"tilecast.cli.{argv[0]}")
    parser = Parser(prog=f"tilecast {argv[0]}", description=COMMANDS[argv[0]])
    command.add_arguments(parser)
    parser.add_argument("--debug", action="store_true", help="show an error's traceback")
    options = vars(parser.parse_args(argv[1:]))
    is_debugging = options.pop("debug")
    try:
        command.run(**options)
    except (InputError, RunError) as error:
        if is_debugging:  # of a plug-in's own error, if that was the cause
            traceback.print_exception(error.__cause__ or error)
        raise


def _interrupt(_: int, frame: FrameType | None) -> None:
    """Stop as for Ctrl-C, so that files are closed. asyncio may have its own handler for that."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


def _overview() -> Parser:
    parser = Parser(prog="tilecast", description="A testbed for viewport-adaptive 360° video.")
    parser.add_version()
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _fail(cause: object, status: int) -> int:
    # A file's name may hold bytes that are not text, line breaks, or codes that a terminal obeys.
    text = str(cause).encode(errors="backslashreplace").decode()
    line = "".join(letter if letter.isprintable() else " " for letter in text)
    print(f"error: {line}", file=sys.stderr)
    return status
