"""Finding a policy or a rate rule by its name, or as a plug-in."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from tilecast.arrays import Ints
from tilecast.client.policies.baselines import Monolithic, TwoTier, ViewportOnly
from tilecast.client.policies.flare import Flare
from tilecast.client.policies.ilp import Ilp
from tilecast.client.policies.interface import Outlook, Plan, Policy, Scheduler, Situation
from tilecast.client.rate import Bola, BufferRule, Conditions, FastStart, RateRule, RobustMpc
from tilecast.client.settings import POLICIES, RATE_RULES, StreamSettings
from tilecast.delivery.allocation import Allocation
from tilecast.errors import InputError
from tilecast.plugins import Plugin


def make_policy(settings: StreamSettings, is_real_time: bool) -> Policy | Scheduler:
    if plugin := Plugin.find(settings.policy, "policies", ["choose", "plan"], POLICIES):
        is_scheduler = plugin.attribute("plan", None) is not None
        return _CheckedScheduler(plugin) if is_scheduler else _CheckedPolicy(plugin)
    margin = {} if settings.margin_deg is None else {"margin_deg": settings.margin_deg}
    match settings.policy:
        case "expected":
            from tilecast.client.policies.expected import Expected  # Numba is slow to load

            return Expected(settings.lead_s)
        case "ilp":
            return Ilp(settings.nu, _solver(settings, is_real_time))
        case "monolithic":
            return Monolithic()
        case "viewport":
            return ViewportOnly(**margin)
        case "two-tier":
            return TwoTier(**margin)
        case "flare":
            return Flare(settings.spare, settings.trust)
    raise InputError(_unknown("--policy", settings.policy, POLICIES))


def make_rule(settings: StreamSettings, target_s: float) -> RateRule:
    if plugin := Plugin.find(settings.rate_rule, "rate_rules", ["rate_bps"], RATE_RULES):
        return _CheckedRule(plugin)
    match settings.rate_rule:
        case "buffer":
            return FastStart(BufferRule(target_s, settings.rate_floor_bps))
        case "bola":
            return FastStart(Bola())
        case "mpc":
            return FastStart(RobustMpc())
    raise InputError(_unknown("--rate-rule", settings.rate_rule, RATE_RULES))


def _unknown(option: str, name: object, known: tuple[str, ...]) -> str:
    return f"{option} {name}: name one of {', '.join(known)}, or a class like my.py:Mine"


def _solver(settings: StreamSettings, is_real_time: bool) -> Callable[[Allocation], Ints]:
    """Numba and Pyomo are each slow to load, so only the one that is used is imported."""
    if settings.solver == "fast":
        from tilecast.delivery import fast

        return fast.solve
    from tilecast.delivery import ilp

    time_s = settings.solver_time_s if is_real_time else math.inf
    return partial(ilp.solve, limits=ilp.Limits(settings.solver_gap, settings.solver_nodes, time_s))


class _Checked:
    """A user's code, whose mistakes are named and not streamed."""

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
        """Rows of whole numbers, each below its limit."""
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


class _CheckedPolicy(_Checked, Policy):
    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self._adopt_traits(("tiles", "whole"))

    def choose(self, situation: Situation) -> Ints:
        regions, qualities = situation.size_bytes.shape
        wanted = f"{regions} whole numbers from 0 to {qualities - 1}"
        rows = self._indices(self._plugin.call("choose", situation), (qualities,) * regions, wanted)
        if len(rows) != 1:
            raise self._plugin.wrong(wanted)
        return rows[0]


class _CheckedScheduler(_Checked, Scheduler):
    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self._adopt_traits(("tiles",))
        self._adopt("horizon_s", _is_amount)

    def plan(self, outlook: Outlook) -> Plan:
        plan, limits = self._plugin.call("plan", outlook), outlook.size_bytes.shape
        wanted = f"a Plan whose requests are (segment, tile, quality), each below {limits}"
        if not isinstance(plan, Plan):
            raise self._plugin.wrong(wanted)
        requests = self._indices(plan.requests, limits, wanted)
        abandon = self._indices(plan.abandon, limits[:2], wanted)
        if not outlook.has_fallback:
            # Playback would wait for ever for a tile that is never asked for.
            is_missing = np.minimum(outlook.held[0], outlook.coming[0]) == limits[2]
            is_missing[requests[requests[:, 0] == 0, 1]] = False
            if is_missing.any():
                raise self._plugin.wrong("every tile of a segment, as there is no fallback")
        return Plan(requests.tolist(), abandon.tolist())


class _CheckedRule(_Checked, RateRule):
    def rate_bps(self, conditions: Conditions) -> float:
        rate_bps = self._plugin.call("rate_bps", conditions)
        if not _is_amount(rate_bps):
            raise self._plugin.wrong("a rate of 0 bit/s or more")
        return float(rate_bps)
