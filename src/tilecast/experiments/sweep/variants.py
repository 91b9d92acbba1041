"""An experiment's variants: each policy, with each of its settings, on each link."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from tilecast.client.abr.registry import make_policy, unused_settings
from tilecast.client.settings import PLUGIN_KINDS, StreamSettings
from tilecast.dash.manifest import StreamSet
from tilecast.experiments.sweep.contenders import Contender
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
    package: Input | None  # these two are the contender's
    replaces: Input | None
    tiling: StreamSet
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


def variants(
    contenders: Iterable[Contender], bandwidths: Any, shared: dict[str, Any], folder: Path
) -> Iterator[Variant]:
    """A setting that a policy does not use makes no axis for it, and so no identical contenders."""
    worlds = [key for key in _CONDITIONS if key in shared and len(axis(key, shared[key])) > 1]
    for contender in contenders:
        place, own = contender.place, contender.settings
        links = bandwidths if contender.bandwidths is None else contender.bandwidths
        refuse_clash(own, worlds, "for a policy, which could then be compared with no other")
        written = {
            *own,
            *(f"set.{key}" for each in axis("set", own.get("set", {})) for key in each),
        }
        for link, of_link in _links(links, folder):
            refuse_clash(own, of_link, "for both a policy and a link")
            axes = {key: axis(key, value) for key, value in (shared | of_link | own).items()}
            axes |= _parameter_axis(shared, of_link, own)
            varying = {key for key in axes if len(axes[key]) > 1}
            of_links = {key for key in axes if key.startswith("bandwidth_")}
            of_links |= {"seed"} & {*varying, *of_link, *own}  # another seed is another link
            conditions = (varying | set(of_link)) & set(_CONDITIONS) - set(own)
            choices = varying if contender.is_named else varying | set(own)
            choices = choices - conditions - of_links
            seen: dict[tuple[str, ...], tuple[Any, ...]] = {}
            for values in product(*axes.values()):
                given = {"policy": contender.policy, **dict(zip(axes, values, strict=True))}
                settings, is_used, tiling = _effective(given, conditions, folder)
                labels = (
                    _label(contender.name, settings, choices),
                    _label("", given, conditions),
                    _label(link.name, given, of_links),
                )
                if seen.setdefault(labels, values) is values or all(is_used.values()):
                    yield Variant(
                        *(*labels, link, contender.package, contender.replaces, tiling, settings),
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
) -> tuple[dict[str, Any], dict[str, bool], StreamSet]:
    """The settings that can change a session, whether each given one can, and what it fetches."""
    whole = checked(given, folder)
    parameters = {key: value for key, value in whole.set.items() if whole.owners(key)}
    fitted = whole.model_copy(update={"set": parameters})
    unused = unused_settings(fitted, policy := make_policy(fitted))
    settings = {key: value for key, value in given.items() if key not in (*unused, "set")}
    parameters = {k: v for k, v in parameters.items() if whole.owners(k)[0] not in unused}
    is_used = {key: key not in unused or key in conditions for key in given}
    is_used |= {f"set.{key}": key in parameters for key in whole.set}
    # The table states a condition for every policy, also where it changes nothing.
    settings |= {key: given[key] for key in conditions}
    return settings | ({"set": parameters} if parameters else {}), is_used, policy.tiling


def _links(bandwidths: Any, folder: Path) -> Iterator[tuple[Input, dict[str, Any]]]:
    for trace, own in entries_of({"bandwidths": bandwidths}, "bandwidths", "trace"):
        settings = settings_of({_LINK_SETTINGS.get(key, key): value for key, value in own.items()})
        is_file = not (is_profile(written := str(trace)) or written == "none")
        for link in matches(written, folder) if is_file else [Input(written, written)]:
            yield link, settings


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
