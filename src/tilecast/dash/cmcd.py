"""Common Media Client Data (CTA-5004): what a player tells a server with each request."""

import json
import re
from collections.abc import Mapping

QUERY = "CMCD"
HEADERS = ("CMCD-Object", "CMCD-Request", "CMCD-Session", "CMCD-Status")
_TOKENS = ("ot", "sf", "st")  # keys whose values are not quoted
_PAIR = re.compile(r'([\w.-]+)(?:=("(?:[^"\\]|\\.)*+"|[^,]*))?')

Value = str | int | float | bool


def written(values: Mapping[str, Value]) -> str:
    """The values as CMCD text, sorted by key.

    A true flag is written as its key alone, and a false flag is left out.
    """

    def pair(key: str, value: Value) -> str:
        return key if value is True else f"{key}={value if key in _TOKENS else json.dumps(value)}"

    return ",".join(pair(*each) for each in sorted(values.items()) if each[1] is not False)


def parsed(text: str) -> dict[str, Value]:
    def value(written: str) -> Value:
        if written.startswith('"'):
            return re.sub(r"\\(.)", r"\1", written[1:-1])
        if number := re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]{1,18})?", written):
            return float(written) if number[1] else int(written)
        return written or True

    return {key: value(written) for key, written in _PAIR.findall(text)}
