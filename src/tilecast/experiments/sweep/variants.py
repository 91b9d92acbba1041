"""An experiment's variants: each policy, with each of its settings, on each link."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from tilecast.client.abr.registry import make_policy, unused_settings
from tilecast.client.settings import PLUGIN_KINDS, StreamSettings
from tilecast.experiments.sweep.entries import (
    FIELDS,
    SETTINGS,
    Input,
    axis,
    entries_of,
    matches,
    refuse_clash,
    settings_of,
)
from tilecast.options import flag
from tilecast.plugins import name_of
from tilecast.traces.profiles import is_profile

_LINK_SETTINGS = {name: SETTINGS[f"bandwidth_{name}"] for name in ("scale", "mean", "offset")}
# Properties of the network and the headset. Any other setting is a contender's own choice.
_CONDITIONS = (
    "rtt_ms",
    "queue_ms",
    "loss",
    "protocol",
    "connections",
    "fov_deg",
    "decoders",
    "decoder_memory_mb",
    "decoder_slowdown",
    "decoder_speed",
    "pose_latency_ms",
)


class SweptSettings(StreamSettings):
    solver: Literal["highs", "fast"] = "fast"


@dataclass(frozen=True, slots=True)
class Variant:
    contender: str
    condition: str
    link: str
    bandwidth: Input
    settings: Mapping[str, Any]  # without those that can't change its sessions
    own: frozenset[str]  # the settings that tell it from others, and so can't be overridden
    # Whether each setting that it was given has an effect. The key is the number of the policy
    # that the setting was written for, or 0 if it was for all, and the setting's name.
    is_used: Mapping[tuple[int, str], bool]


def checked(written: Mapping[str, Any], folder: Path) -> StreamSettings:
    """Paths count from the experiment's folder."""
    values = dict(written)
    for name in (*PLUGIN_KINDS, "crowd"):
        path = values.get(name)
        if isinstance(path, str | PathLike) and (name == "crowd" or "." in str(path)):
            values[name] = str(folder / Path(path).expanduser())
    return SweptSettings.checked(**values)


def variants(table: Mapping[str, Any], shared: dict[str, Any], folder: Path) -> Iterator[Variant]:
    """A setting that a policy does not use makes no axis for it, and so no identical contenders."""
    links = [
        (link, settings_of({_LINK_SETTINGS.get(key, key): value for key, value in own.items()}))
        for written, own in entries_of(table, "bandwidths", "trace")
        for link in _links(str(written), folder)
    ]
    worlds = [key for key in _CONDITIONS if key in shared and len(axis(key, shared[key])) > 1]
    for place, (policy, own) in enumerate(entries_of(table, "policies", "policy"), 1):
        name, own = own.pop("name", None), settings_of(own)
        refuse_clash(own, worlds, "for a policy, which could then be compared with no other")
        written = {
            *own,
            *(f"set.{key}" for each in axis("set", own.get("set", {})) for key in each),
        }
        for link, of_link in links:
            refuse_clash(own, of_link, "for both a policy and a link")
            axes = {key: axis(key, value) for key, value in (shared | of_link | own).items()}
            axes |= _parameter_axis(shared, of_link, own)
            varying = {key for key in axes if len(axes[key]) > 1}
            of_links = {key for key in axes if key.startswith("bandwidth_")}
            of_links |= {"seed"} & {*varying, *of_link, *own}  # another seed is another link
            conditions = (varying | set(of_link)) & set(_CONDITIONS) - set(own)
            choices = (varying if name else varying | set(own)) - conditions - of_links
            seen: dict[tuple[str, ...], tuple[Any, ...]] = {}
            for values in product(*axes.values()):
                given = {"policy": policy, **dict(zip(axes, values, strict=True))}
                settings, is_used = _effective(given, conditions, folder)
                labels = (
                    _label(str(name or name_of(policy)), settings, choices),
                    _label("", given, conditions),
                    _label(link.name, given, of_links),
                )
                if seen.setdefault(labels, values) is values or all(is_used.values()):
                    yield Variant(
                        *(*labels, link, settings),
                        own=frozenset({*varying, *own, *of_link, *of_links}),
                        is_used={(place * (k in written), k): v for k, v in is_used.items()},
                    )


def _parameter_axis(*tables: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The keywords of all the `set` tables together. Of two with one name, the later counts."""
    axes = [axis("set", table["set"]) for table in tables if "set" in table]
    merged = [dict(ChainMap(*reversed(each))) for each in product(*axes)]
    return {"set": list({repr(each): each for each in merged}.values())} if axes else {}


def _effective(
    given: dict[str, Any], conditions: set[str], folder: Path
) -> tuple[dict[str, Any], dict[str, bool]]:
    """The settings that can change a session, and whether each one that was given can."""
    whole = checked(given, folder)
    parameters = {key: value for key, value in whole.set.items() if whole.owners(key)}
    fitted = whole.model_copy(update={"set": parameters})
    unused = unused_settings(fitted, make_policy(fitted))
    settings = {key: value for key, value in given.items() if key not in (*unused, "set")}
    parameters = {k: v for k, v in parameters.items() if whole.owners(k)[0] not in unused}
    is_used = {key: key not in unused or key in conditions for key in given}
    is_used |= {f"set.{key}": key in parameters for key in whole.set}
    # The table states a condition for every policy, also where it changes nothing.
    settings |= {key: given[key] for key in conditions}
    return settings | ({"set": parameters} if parameters else {}), is_used


def _links(written: str, folder: Path) -> list[Input]:
    if is_profile(written) or written == "none":
        return [Input(written, written)]
    return matches(written, folder)


def _label(head: str, settings: Mapping[str, Any], shown: set[str]) -> str:
    words = [head]
    for name in (name for name in FIELDS if name in shown and name in settings):
        value, short = settings[name], flag(name)[2:].removeprefix("bandwidth-")
        if name == "set":
            words += (f"{key}={each}" for key, each in value.items())
            continue
        text = ("off", "on")[value] if isinstance(value, bool) else value
        text = "x".join(map(str, value)) if isinstance(value, list | tuple) else text
        words.append(name_of(value) if name in ("predictor", "rate_rule") else f"{short}={text}")
    return " ".join(filter(None, words))
