"""The entries of an experiment file: its inputs, and its settings by either of their names."""

import glob
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from tilecast.client.settings import PLUGIN_KINDS, StreamSettings
from tilecast.errors import InputError
from tilecast.options import flag

FIELDS = [name for name in StreamSettings.model_fields if name != "overwrite"]
# A setting goes by its Python name or by its flag's.
SETTINGS = {name: name for name in FIELDS} | {flag(n)[2:].replace("-", "_"): n for n in FIELDS}
SETTINGS |= {"predictors": "predictor", "rate_rules": "rate_rule", "seeds": "seed"}


class Input(NamedTuple):
    name: str  # as the experiment wrote it, so that tables hold no machine's paths
    source: str


def entries_of(
    table: Mapping[str, Any], key: str, main: str
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each is a value, or a table with that value under `main` and settings of its own."""
    entries = table.get(key)
    if not entries:
        raise InputError(f"{key} is missing or empty")
    for entry in entries if isinstance(entries, list | tuple) else [entries]:
        if not isinstance(entry, Mapping):
            yield entry, {}
            continue
        own = dict(entry)
        if (value := own.pop(main, None) or own.pop("name", None)) is None:
            raise InputError(f"a table in {key} needs the key {main}")
        if key != "policies" and main in entry and "name" in own:
            raise InputError(f"only a table in policies takes a name, not one in {key}")
        yield from ((each, dict(own)) for each in axis(main, value))


def matches(pattern: str, folder: Path) -> list[Input]:
    written = Path(pattern).expanduser()
    if (folder / written).exists() or not glob.has_magic(pattern):
        return [Input(pattern, str(folder / written))]
    names = sorted(glob.glob(str(written), root_dir=folder, recursive=True))  # noqa: PTH207
    if not names:
        raise InputError(f"nothing matches {pattern}")
    return [Input(Path(name).as_posix(), str(folder / name)) for name in names]


def settings_of(table: Mapping[str, Any], others: tuple[str, ...] = ()) -> dict[str, Any]:
    settings = {}
    for key, value in table.items():
        if (name := SETTINGS.get(key.replace("-", "_"))) is None:
            close = get_close_matches(key, [*others, *SETTINGS], 1)
            raise InputError(
                f"there is no setting {key}" + (f". Is it {close[0]}?" if close else "")
            )
        if name == "policy":
            raise InputError("list the policies under policies")
        if name in settings:
            raise InputError(f"{key} is given twice, under two names")
        settings[name] = value
    return settings


def axis(name: str, value: Any) -> list[Any]:
    """The values that a setting takes in turn."""
    if name == "set" and isinstance(value, str):
        value = StreamSettings.checked(set=value).set
    if name == "set" and isinstance(value, Mapping):
        flat: dict[str, Any] = {}
        for key, each in value.items():  # TOML reads policy.V as a table
            is_nested = key in PLUGIN_KINDS and isinstance(each, Mapping)
            flat |= {f"{key}.{k}": v for k, v in each.items()} if is_nested else {key: each}
        combinations = product(*(axis(f"set.{key}", each) for key, each in flat.items()))
        return [dict(zip(flat, each, strict=True)) for each in combinations]
    if not isinstance(value, list | tuple):
        if name == "set":
            raise InputError("set must be a table, like set = { V = [1, 2] }")
        return [value]
    if not value:
        raise InputError(f"{name} is an empty list")
    if name == "set":
        return [each for table in value for each in axis(name, table)]
    is_one_pair = name == "fov_deg" and isinstance(value[0], int | float)
    if is_one_pair and isinstance(value, list) and value != [value[0]] * 2:
        raise InputError(f'fov {value} may be one view or several. Write each like "110x90".')
    return [value] if is_one_pair else list(value)


def refuse_clash(these: Iterable[str], those: Iterable[str], where: str) -> None:
    if both := sorted(set(these).intersection(those)):
        raise InputError(f"{flag(both[0])[2:]} is set {where}")
