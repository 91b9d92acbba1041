"""Several policies in one audience, each with the settings that it uses."""

from collections.abc import Mapping
from typing import Any

from tilecast.client.abr.registry import make_policy, unused_settings
from tilecast.client.settings import StreamSettings
from tilecast.errors import InputError
from tilecast.plugins import file_of


def settings_by_policy(
    given: Mapping[str, Any], viewers: int, is_real_time: bool
) -> list[StreamSettings]:
    """A setting that no policy uses is left with them all, so it gets its usual note or refusal."""
    whole = StreamSettings.checked(**given)
    policies = _listed(whole.policy)
    if not policies or "" in policies:
        raise InputError("--policy lacks a name. Write several like expected,monolithic.")
    if len(policies) > viewers:
        count = len(policies)
        raise InputError(f"--policy names {count} policies, so it needs --viewers {count} or more")
    mix = [whole.model_copy(update={"policy": each}) for each in policies]
    if len(mix) == 1:
        return mix
    unused = [_unused(each, is_real_time) for each in mix]
    by_all = set.intersection(*unused)
    mix = [_without(each, names - by_all) for each, names in zip(mix, unused, strict=True)]
    stray = {key for key in whole.set if not any(each.owners(key) for each in mix)}
    return [_with_own_keywords(each, stray) for each in mix]


def _listed(policy: Any) -> list[Any]:
    if isinstance(policy, list | tuple):
        return list(policy)
    if not isinstance(policy, str) or ((path := file_of(policy)) and path.is_file()):
        return [policy]  # a file's name may have a comma in it
    return [each.strip() for each in policy.split(",")]


def _unused(settings: StreamSettings, is_real_time: bool) -> set[str]:
    policy = make_policy(_with_own_keywords(settings, set()))
    names = set(unused_settings(settings, policy, is_real_time))
    has_fallback = policy.fallback if settings.fallback is None else settings.fallback
    return names if has_fallback else names | {"skip"}


def _without(settings: StreamSettings, names: set[str]) -> StreamSettings:
    return StreamSettings(**{n: getattr(settings, n) for n in settings.model_fields_set - names})


def _with_own_keywords(settings: StreamSettings, also: set[str]) -> StreamSettings:
    kept = {
        key: value for key, value in settings.set.items() if key in also or settings.owners(key)
    }
    return settings.model_copy(update={"set": kept})
