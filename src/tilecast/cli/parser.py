"""An argument parser whose options come from the settings classes."""

import argparse
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Literal, NoReturn, get_args, get_origin

from tilecast.errors import InputError

if TYPE_CHECKING:
    from tilecast.options import Settings


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation in someone's script would break when a later option made it ambiguous.
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def add_version(self) -> None:
        self.add_argument("--version", action="version", version=version("tilecast"))

    def add_json(self) -> None:
        self.add_argument("--json", dest="as_json", action="store_true", help="print JSON")

    def add_settings(self, settings: "type[Settings]") -> None:
        """Add an option for each field. The class converts the values and fills in defaults."""
        from tilecast.options import flag

        for name, field in settings.model_fields.items():
            shared: dict[str, Any] = {"dest": name, "default": argparse.SUPPRESS}
            if field.annotation is bool and not field.default:
                self.add_argument(flag(name), action="store_true", help=field.description, **shared)
                continue
            if get_origin(field.annotation) is dict:
                shared |= {"action": "append", "metavar": "NAME=VALUE"}
                self.add_argument(flag(name), help=field.description, **shared)
                continue
            default = "" if field.default is None else f" (default: {_written(field.default)})"
            metavar = "|".join(_choices(field.annotation)) or name.rpartition("_")[2].upper()
            description = f"{field.description}{default}"
            self.add_argument(flag(name), metavar=metavar, help=description, **shared)


def _choices(annotation: Any) -> list[str]:
    if annotation is bool:
        return ["on", "off"]
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for member in get_args(annotation) for choice in _choices(member)]


def _written(value: object) -> str:
    if isinstance(value, bool):
        return ("off", "on")[value]
    if isinstance(value, tuple | list):
        return ("x" if isinstance(value, tuple) else ",").join(map(_written, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
