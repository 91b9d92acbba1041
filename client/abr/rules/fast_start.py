"""The start-up that all the built-in rate rules share."""

from tilecast.client.abr.rules.interface import Conditions, RateRule


class FastStart(RateRule):
    """Keeps a rule from choosing the lowest quality only because the buffer is short.

    That happens at start-up, and where round trips, not bytes, keep the buffer from growing.
    """

    STARTUP_SHARE = 0.8  # of the sustainable rate; the rest fills the buffer

    def __init__(self, rule: RateRule) -> None:
        self._rule = rule
        self._is_starting = True
        self._last_buffer_s = 0.0

    def rate_bps(self, conditions: Conditions) -> float:
        own_bps = self._rule.rate_bps(conditions)
        startup_bps = self.STARTUP_SHARE * conditions.sustainable_bps
        # Start-up is over once the rule asks for as much, or the link fails to fill the buffer.
        is_shrinking = conditions.buffer_s < self._last_buffer_s - 1e-6
        self._is_starting &= own_bps < startup_bps and not is_shrinking
        self._last_buffer_s = conditions.buffer_s
        return max(startup_bps if self._is_starting else own_bps, conditions.cheap_bps)
