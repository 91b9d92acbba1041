"""Finding a policy or a rate rule by its name, or as a plug-in."""

import math
from collections.abc import Callable
from functools import partial

from tilecast.arrays import Ints
from tilecast.client.abr.checked import CheckedPolicy, CheckedRule, CheckedScheduler
from tilecast.client.abr.flare import Flare
from tilecast.client.abr.ilp import Ilp
from tilecast.client.abr.interface import Policy, Scheduler
from tilecast.client.abr.monolithic import Monolithic
from tilecast.client.abr.rules.bola import Bola
from tilecast.client.abr.rules.buffer import BufferRule
from tilecast.client.abr.rules.fast_start import FastStart
from tilecast.client.abr.rules.interface import RateRule
from tilecast.client.abr.rules.mpc import RobustMpc
from tilecast.client.abr.viewport import TwoTier, ViewportOnly
from tilecast.client.settings import POLICIES, RATE_RULES, StreamSettings
from tilecast.errors import InputError
from tilecast.solvers.allocation import Allocation


def make_policy(settings: StreamSettings, is_real_time: bool = False) -> Policy | Scheduler:
    if plugin := settings.plugin("policy"):
        is_scheduler = plugin.attribute("plan", None) is not None
        return CheckedScheduler(plugin) if is_scheduler else CheckedPolicy(plugin)
    margin = {} if settings.margin_deg is None else {"margin_deg": settings.margin_deg}
    match settings.policy:
        case "expected":
            from tilecast.client.abr.expected import Expected  # Numba is slow to load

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
    if plugin := settings.plugin("rate_rule"):
        return CheckedRule(plugin)
    match settings.rate_rule:
        case "buffer":
            return FastStart(BufferRule(target_s, settings.rate_floor_bps))
        case "bola":
            return FastStart(Bola())
        case "mpc":
            return FastStart(RobustMpc())
    raise InputError(_unknown("--rate-rule", settings.rate_rule, RATE_RULES))


def unused_settings(
    settings: StreamSettings, policy: Policy | Scheduler, is_real_time: bool = False
) -> list[str]:
    """The settings that were given, but that can't change a session of this policy."""
    name, has_rule = settings.policy, isinstance(policy, Policy)
    is_plugin, is_highs = name not in POLICIES, name == "ilp" and settings.solver == "highs"
    has_fallback = policy.fallback if settings.fallback is None else settings.fallback
    reads_shares = is_plugin or name == "expected" or (has_rule and has_fallback)
    is_used = {
        **dict.fromkeys(["predictor", "pose_latency_ms"], name != "monolithic"),
        **dict.fromkeys(["rate_rule", "buffer_max_s"], has_rule),
        **dict.fromkeys(
            ["buffer_target_s", "rate_floor_bps"], has_rule and settings.rate_rule == "buffer"
        ),
        **dict.fromkeys(["spare", "trust"], name == "flare"),
        **dict.fromkeys(["nu", "solver"], name == "ilp"),
        **dict.fromkeys(["solver_gap", "solver_nodes"], is_highs),
        "connections": settings.protocol == "http1",
        "solver_time_s": is_highs and is_real_time,
        "lead_s": name == "expected",
        "margin_deg": name in ("viewport", "two-tier"),
        "blur_deg": reads_shares and settings.predictor not in ("heatmap", "oracle"),
        "fallback_buffer_s": has_fallback,
        "decoder_slowdown": settings.decoder_speed is None,
    }
    given = settings.model_fields_set
    return [each for each in is_used if not is_used[each] and each in given]


def _unknown(option: str, name: object, known: tuple[str, ...]) -> str:
    return f"{option} {name}: name one of {', '.join(known)}, or a class like my.py:Mine"


def _solver(settings: StreamSettings, is_real_time: bool) -> Callable[[Allocation], Ints]:
    """Pyomo is slow to load, so it is imported only when it is used."""
    if settings.solver == "fast":
        from tilecast.solvers import fast

        return fast.solve
    from tilecast.solvers import ilp

    time_s = settings.solver_time_s if is_real_time else math.inf
    return partial(ilp.solve, limits=ilp.Limits(settings.solver_gap, settings.solver_nodes, time_s))
