"""Wrappers for users' algorithms. A wrong answer ends the session with a line that names it."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from tilecast.arrays import Ints
from tilecast.client.abr.interface import Choice, Policy, Scheduler, Situation
from tilecast.client.abr.rules.interface import Conditions, RateRule
from tilecast.client.player.outlook import Outlook, Plan
from tilecast.errors import InputError
from tilecast.plugins import Plugin

LEAST_WAIT_S = 0.001  # with less, a scheduler could be asked for ever at one moment


class _Checked:
    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin

    def _adopt(self, name: str, is_valid: Callable[[Any], bool]) -> None:
        value = self._plugin.attribute(name, getattr(self, name))
        if not is_valid(value):
            raise InputError(f"{self._plugin.name} can't have {name} = {value!r}")
        setattr(self, name, value)

    def _adopt_traits(self, tilings: tuple[str, ...]) -> None:
        self._adopt("tiling", lambda value: value in tilings)
        self._adopt("decision_ms", _is_amount)
        self._adopt("fallback", lambda value: isinstance(value, bool))

    def _indices(self, answer: object, limits: tuple[int, ...], wanted: str) -> Ints:
        """The answer as rows of whole numbers, each below its limit."""
        try:
            values = np.array(answer, float)
        except (TypeError, ValueError):
            raise self._plugin.wrong(wanted) from None
        values = values.reshape(-1, len(limits)) if values.size == 0 else values
        is_shaped = values.shape[-1:] == (len(limits),)
        if not (is_shaped and ((values >= 0) & (values < limits) & (values % 1 == 0)).all()):
            raise self._plugin.wrong(wanted)
        return values.astype(int).reshape(-1, len(limits))


def _is_amount(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


class CheckedPolicy(_Checked, Policy):
    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self._adopt_traits(("tiles", "whole"))

    def choose(self, situation: Situation) -> Choice:
        regions, qualities = situation.size_bytes.shape
        wanted = f'{regions} whole numbers from 0 to {qualities - 1}, or "wait"'
        choice = self._plugin.call("choose", situation)
        if isinstance(choice, str) and choice == "wait":
            return "wait"
        rows = self._indices(choice, (qualities,) * regions, wanted)
        if len(rows) != 1:
            raise self._plugin.wrong(wanted)
        return rows[0]


class CheckedScheduler(_Checked, Scheduler):
    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self._adopt_traits(("tiles",))
        self._adopt("horizon_s", _is_amount)

    def plan(self, outlook: Outlook) -> Plan:
        plan, limits = self._plugin.call("plan", outlook), outlook.size_bytes.shape
        wanted = f"a Plan whose requests are (segment, tile, quality), each below {limits}"
        if not isinstance(plan, Plan):
            raise self._plugin.wrong(wanted)
        # After the qualities and the fallback come the key frames alone.
        options = limits[2] + (1 + outlook.keys.still_mse.shape[2] if outlook.keys else 0)
        requests = self._indices(plan.requests, (*limits[:2], options), wanted)
        if (requests[:, 2] == limits[2]).any():
            raise self._plugin.wrong(wanted)
        abandon = self._indices(plan.abandon, limits[:2], wanted)
        if not outlook.has_fallback:
            # Playback would wait for ever for a tile that is never asked for.
            is_missing = np.minimum(outlook.held[0], outlook.coming[0]) == limits[2]
            is_missing[requests[(requests[:, 0] == 0) & (requests[:, 2] < limits[2]), 1]] = False
            if is_missing.any():
                raise self._plugin.wrong("every tile of a segment, as there is no fallback")
        if plan.wait_s is not None and not (
            _is_amount(plan.wait_s) and plan.wait_s >= LEAST_WAIT_S
        ):
            raise self._plugin.wrong(f"a wait_s of {LEAST_WAIT_S} s or more")
        return Plan(requests.tolist(), abandon.tolist(), plan.wait_s)


class CheckedRule(_Checked, RateRule):
    def rate_bps(self, conditions: Conditions) -> float:
        rate_bps = self._plugin.call("rate_bps", conditions)
        if not _is_amount(rate_bps):
            raise self._plugin.wrong("a rate of 0 bit/s or more")
        return float(rate_bps)
