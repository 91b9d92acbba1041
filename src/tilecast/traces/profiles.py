"""Synthetic links, written as text: `10M`, `steps:8M,2M,every=5` or `fluctuating:4M,seed=1`."""

import math
import re

import numpy as np

from tilecast.errors import InputError
from tilecast.traces.bandwidth import MOST_BPS, BandwidthTrace

_RATE = re.compile(r"(\d+\.?\d*(?:e\d{1,2})?|\.\d+) ?(?:([kKmMG])?(?:bps|b/s|bit/s|bit)?)")
_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9}
_OPTIONS = {"steps": {"every": 10.0}, "fluctuating": {"seed": 0.0, "spread": 0.4}}
LEAST_BPS = 1000

FLUCTUATING_S = 600
FLUCTUATING_MEMORY = 0.8  # how much of a second's deviation is left in the next


def is_profile(text: str) -> bool:
    return bool(_RATE.fullmatch(text)) or text.partition(":")[0] in _OPTIONS


def parse_rate_bps(text: str) -> float:
    match = _RATE.fullmatch(text.strip())
    if not match:
        raise InputError(f'"{text}" is not a rate. Write bits a second, like 800k or 2.5M.')
    number, prefix = float(match[1]), match[2]
    if prefix is None and 0 < number < LEAST_BPS:
        raise InputError(f'the rate "{text}" has no unit. Did you mean {match[1]}M?')
    if (rate_bps := number * _PREFIXES[prefix.lower()] if prefix else number) > MOST_BPS:
        raise InputError(f'the rate "{text}" passes the limit of 1 Tbit/s')
    return rate_bps


def is_random(text: str) -> bool:
    return text.startswith("fluctuating:")


def parse_profile(text: str, seed: int = 0) -> BandwidthTrace:
    """Each `seed` gives another fluctuating link, also where the text has a seed of its own."""
    kind, _, rest = text.partition(":")
    if kind not in _OPTIONS:
        return BandwidthTrace(np.ones(1), np.array([parse_rate_bps(text)]), "constant")
    parts = rest.split(",")
    rates_bps = np.array([parse_rate_bps(part) for part in parts if "=" not in part])
    options = _options(text, [part for part in parts if "=" in part], _OPTIONS[kind])
    if kind == "steps" and len(rates_bps) and options["every"] > 0:
        return BandwidthTrace(np.full(len(rates_bps), options["every"]), rates_bps, kind)
    if kind == "fluctuating" and len(rates_bps) == 1 and options["spread"] <= 3:
        own = int(options["seed"])
        drawn = (own * 1_000_003 + seed) % 2**32 if seed else own
        return _fluctuating(rates_bps[0], drawn, options["spread"])
    raise InputError(f"{text}: write it like steps:8M,2M,every=5 or fluctuating:4M,spread=0.4")


def _options(text: str, parts: list[str], defaults: dict[str, float]) -> dict[str, float]:
    options = dict(defaults)
    for part in parts:
        name, _, value = part.strip().partition("=")
        if name not in defaults or not re.fullmatch(r"\d{1,9}(\.\d+)?", value):
            raise InputError(f'{text}: "{part}" should set {" or ".join(defaults)} to a number')
        options[name] = float(value)
    return options


def _fluctuating(mean_bps: float, seed: int, spread: float) -> BandwidthTrace:
    """A rate for each second, whose logarithm wanders about the mean with deviation `spread`."""
    # NumPy promises that this older generator, unlike the new, gives the same numbers for ever.
    shocks = np.random.RandomState(seed).standard_normal(FLUCTUATING_S)
    deviations = [shocks[0]]
    for shock in shocks[1:] * math.sqrt(1 - FLUCTUATING_MEMORY**2):
        deviations.append(FLUCTUATING_MEMORY * deviations[-1] + shock)
    rates = np.exp(spread * np.array(deviations))
    rates_bps = rates * mean_bps / rates.mean()
    return BandwidthTrace(
        np.ones(FLUCTUATING_S), rates_bps, "fluctuating", stated_mean_bps=mean_bps
    )
