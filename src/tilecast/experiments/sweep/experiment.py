"""An experiment file, expanded into the viewers and the variants whose product is its grid."""

import glob
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import product
from os import PathLike
from os.path import normpath
from pathlib import Path
from typing import Any, NamedTuple, Self

from tilecast.client.settings import StreamSettings
from tilecast.errors import InputError
from tilecast.options import flag
from tilecast.plugins import name_of
from tilecast.predictors.split import PARTS, SHIPPED, Split
from tilecast.stored import require_file
from tilecast.traces.folder import read_folder
from tilecast.traces.profiles import is_profile
from tilecast.traces.read import Source, read_head
from tilecast.traces.synthetic import SYNTHETIC

MAX_SESSIONS = 1_000_000
MAX_FILE_BYTES = 1 << 20

_FIELDS = [name for name in StreamSettings.model_fields if name != "overwrite"]
# A setting goes by its Python name or by its flag's.
_SETTINGS = {name: name for name in _FIELDS} | {flag(n)[2:].replace("-", "_"): n for n in _FIELDS}
_SETTINGS |= {"predictors": "predictor", "rate_rules": "rate_rule", "seeds": "seed"}
_LINK_SETTINGS = {name: _SETTINGS[f"bandwidth_{name}"] for name in ("scale", "mean", "offset")}
# What the world imposes. Any other setting is a contender's own choice.
_CONDITIONS = ("rtt_ms", "connections", "fov_deg", "decoders", "decoder_speed", "pose_latency_ms")
_OWN_KEYS = ("packages", "heads", "bandwidths", "policies", "split", "part", "settings")
_PATH_SETTINGS = ("policy", "predictor", "rate_rule", "crowd")


class Input(NamedTuple):
    name: str  # as the experiment wrote it, so that tables hold no machine's paths
    source: str


@dataclass(frozen=True, slots=True)
class Viewing:
    package: Input
    head: Input
    settings: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Variant:
    contender: str
    condition: str
    link: str
    bandwidth: Input
    settings: Mapping[str, Any]
    own: frozenset[str]  # the settings that tell it from others, and so can't be overridden


@dataclass(frozen=True)
class Experiment:
    folder: Path
    viewings: list[Viewing]
    variants: list[Variant]

    @classmethod
    def read(cls, source: Source | Mapping[str, Any]) -> Self:
        """Paths in a file count from its folder, and in a mapping from the working one."""
        if isinstance(source, Mapping):
            return cls.of(source, Path.cwd())
        require_file(path := Path(source))
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} passes the limit of 1 MiB for an experiment file")
        try:
            return cls.of(tomllib.loads(path.read_text("utf-8-sig")), path.absolute().parent)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def of(cls, table: Mapping[str, Any], folder: Path) -> Self:
        if not isinstance(nested := table.get("settings", {}), Mapping):
            raise InputError("settings must be a table")
        shared = _settings({k: v for k, v in table.items() if k not in _OWN_KEYS}, _OWN_KEYS)
        _refuse_clash(shared, nested := _settings(nested), "at the top and under [settings]")
        shared |= nested
        viewings = list(_viewings(table, folder))
        variants, of_viewings = [], {name for each in viewings for name in each.settings}
        for variant in _variants(table, shared, folder):
            variants.append(variant)
            _refuse_clash(variant.own, of_viewings, "for a package or head, and varies elsewhere")
            if len(variants) * len(viewings) > MAX_SESSIONS:
                raise InputError(f"the grid passes the limit of {MAX_SESSIONS:,} sessions")
        _refuse_repeats([(each.package.name, each.head.name) for each in viewings], normpath)
        _refuse_repeats([(each.contender, each.link, each.condition) for each in variants], str)
        return cls(folder, viewings, variants)

    def settings(self, viewing: Viewing, variant: Variant) -> tuple[StreamSettings, int]:
        """And the seed."""
        values = {"solver": "fast", **variant.settings, **viewing.settings}
        seed = values.get("seed", 0)
        if type(seed) is not int or not 0 <= seed < 2**32:
            raise InputError(f"the seed {seed!r} is not a whole number from 0")
        for name in _PATH_SETTINGS:
            written = values.get(name)
            if isinstance(written, str | PathLike) and (name == "crowd" or "." in str(written)):
                values[name] = str(self.folder / Path(written).expanduser())
        return StreamSettings.checked(**values), seed


def _viewings(table: Mapping[str, Any], folder: Path) -> Iterator[Viewing]:
    split = table.get("split")
    chosen = split and Split.read(split if split == SHIPPED else str(folder / str(split)))
    if (part := table.get("part", "test")) not in PARTS or ("part" in table and not split):
        raise InputError(f"part needs a split, and is one of {', '.join(PARTS)}")
    for written, extra in _entries(table, "packages", "path"):
        owner = extra if "heads" in extra else table
        heads = [
            (head, _settings(own))
            for pattern, own in _entries(owner, "heads", "trace")
            for head in _heads(str(pattern), folder)
            if not chosen or chosen.part_of(read_head(head.source)) == part
        ]
        if not heads:
            raise InputError(f"none of the heads is in the split's {part} part")
        settings = _settings({name: value for name, value in extra.items() if name != "heads"})
        for package, (head, own) in product(_matches(str(written), folder), heads):
            yield Viewing(package, head, settings | own)


def _heads(pattern: str, folder: Path) -> Iterator[Input]:
    for found in [Input(pattern, pattern)] if pattern == SYNTHETIC else _matches(pattern, folder):
        if found.source == SYNTHETIC or not Path(found.source).is_dir():
            yield found
            continue
        for head in read_folder(found.source).heads:
            yield Input(*(f"{each.rstrip('/')}/{head.name}" for each in found))


def _variants(table: Mapping[str, Any], shared: dict[str, Any], folder: Path) -> Iterator[Variant]:
    links = [
        (link, _settings({_LINK_SETTINGS.get(key, key): value for key, value in own.items()}))
        for written, own in _entries(table, "bandwidths", "trace")
        for link in _links(str(written), folder)
    ]
    worlds = [key for key in _CONDITIONS if key in shared and len(_axis(key, shared[key])) > 1]
    for policy, own in _entries(table, "policies", "policy"):
        name, own = own.pop("name", None), _settings(own)
        for link, of_link in links:
            _refuse_clash(own, of_link, "for both a policy and a link")
            _refuse_clash(own, worlds, "for a policy, which could then be compared with no other")
            axes = shared | of_link | own
            for values in product(*(_axis(*item) for item in axes.items())):
                settings = dict(zip(axes, values, strict=True))
                varying = {key for key in axes if len(_axis(key, axes[key])) > 1}
                of_links = {key for key in axes if key.startswith("bandwidth_")}
                conditions = (varying | set(of_link)) & set(_CONDITIONS) - set(own)
                choices = (varying if name else varying | set(own)) - conditions - of_links
                yield Variant(
                    contender=_label(str(name or name_of(policy)), settings, choices),
                    condition=_label("", settings, conditions),
                    link=_label(link.name, settings, of_links),
                    bandwidth=link,
                    settings={"policy": policy, **settings},
                    own=frozenset({*varying, *own, *of_link, *of_links}),
                )


def _links(written: str, folder: Path) -> list[Input]:
    if is_profile(written) or written == "none":
        return [Input(written, written)]
    return _matches(written, folder)


def _entries(table: Mapping[str, Any], key: str, main: str) -> Iterator[tuple[Any, dict[str, Any]]]:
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
        yield from ((each, dict(own)) for each in _axis(main, value))


def _matches(pattern: str, folder: Path) -> list[Input]:
    written = Path(pattern).expanduser()
    if (folder / written).exists() or not glob.has_magic(pattern):
        return [Input(pattern, str(folder / written))]
    names = sorted(glob.glob(str(written), root_dir=folder, recursive=True))  # noqa: PTH207
    if not names:
        raise InputError(f"nothing matches {pattern}")
    return [Input(Path(name).as_posix(), str(folder / name)) for name in names]


def _settings(table: Mapping[str, Any], others: tuple[str, ...] = ()) -> dict[str, Any]:
    settings = {}
    for key, value in table.items():
        if (name := _SETTINGS.get(key.replace("-", "_"))) is None:
            close = get_close_matches(key, [*others, *_SETTINGS], 1)
            raise InputError(
                f"there is no setting {key}" + (f". Is it {close[0]}?" if close else "")
            )
        if name == "policy":
            raise InputError("list the policies under policies")
        if name in settings:
            raise InputError(f"{key} is given twice, under two names")
        settings[name] = value
    return settings


def _axis(name: str, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple):
        return [value]
    if not value:
        raise InputError(f"{name} is an empty list")
    is_one_pair = name == "fov_deg" and isinstance(value[0], int | float)
    if is_one_pair and isinstance(value, list) and value != [value[0]] * 2:
        raise InputError(f'fov {value} may be one view or several. Write each like "110x90".')
    return [value] if is_one_pair else list(value)


def _label(head: str, settings: Mapping[str, Any], shown: set[str]) -> str:
    words = [head]
    for name in (name for name in _FIELDS if name in shown):
        value, short = settings[name], flag(name)[2:].removeprefix("bandwidth-")
        text = ("off", "on")[value] if isinstance(value, bool) else value
        text = "x".join(map(str, value)) if isinstance(value, list | tuple) else text
        words.append(name_of(value) if name in ("predictor", "rate_rule") else f"{short}={text}")
    return " ".join(filter(None, words))


def _refuse_clash(these: Iterable[str], those: Iterable[str], where: str) -> None:
    if both := sorted(set(these).intersection(those)):
        raise InputError(f"{flag(both[0])[2:]} is set {where}")


def _refuse_repeats(names: list[tuple[str, ...]], plainly: Callable[[str], str]) -> None:
    """A repeat would count twice in every mean."""
    seen = set()
    for each in names:
        if (key := tuple(map(plainly, each))) in seen:
            raise InputError(f"{', '.join(filter(None, each))} is in the grid twice")
        seen.add(key)
