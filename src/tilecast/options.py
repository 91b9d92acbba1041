"""Settings, declared once for both the Python API and the command line."""

import ast
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationError

from tilecast.errors import InputError
from tilecast.stored import storable


def flag(field: str) -> str:
    """The command-line name of a setting drops its unit: `rtt_ms` is `--rtt`."""
    return "--" + re.sub(r"_(s|ms|deg|bps|db|mb)$", "", field).replace("_", "-")


def written_like(example: str) -> BeforeValidator:
    """Let a pair be given as text such as "4x8", or a list as "22,27", as the example is."""
    is_pair = "," not in example

    def split(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        parts = re.split("[xX×]" if is_pair else ",", value)
        if is_pair and len(parts) != 2:
            raise ValueError(f"write it like {example}")
        return parts

    return BeforeValidator(split)


def read_parameters(value: Any) -> Any:
    """Let keywords be given as text such as "V=2". A value that is no Python literal stays text."""
    if isinstance(value, Mapping) or not isinstance(value, str | list | tuple):
        return value
    parameters = {}
    for pair in [value] if isinstance(value, str) else value:
        name, is_paired, text = str(pair).partition("=")
        if not is_paired or name.strip() in parameters:
            raise ValueError("give each name once, like V=2")
        try:
            found = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
        except (ValueError, SyntaxError):
            found = text
        parameters[name.strip()] = found
    return parameters


Parameters = Annotated[
    dict[str, Any], BeforeValidator(read_parameters), PlainSerializer(storable, when_used="json")
]
_Angle = Annotated[float, Field(ge=10, le=170)]
FieldOfView = Annotated[tuple[_Angle, _Angle], written_like("100x100")]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def checked(cls, **values: Any) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if not problem["loc"]:
                raise InputError(cause) from None
            field = str(problem["loc"][0])
            if field not in cls.model_fields:
                known = ", ".join(cls.model_fields)
                raise InputError(f"there is no setting {field}; there are {known}") from None
            raise InputError(f"{flag(field)} {values.get(field)}: {cause}") from None
