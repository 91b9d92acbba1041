"""The part of the player that consults the policy, and lines up its requests."""

import math
from abc import ABC, abstractmethod

from tilecast.arrays import Ints
from tilecast.client.buffer import Buffer, Decision, Fetch
from tilecast.client.policies.interface import Situation
from tilecast.client.session import Session


class Planner(ABC):
    def __init__(self, session: Session, buffer: Buffer) -> None:
        self._session = session
        self._buffer = buffer
        self._link = buffer.link
        self._playback = buffer.playback
        self.wake_s = math.inf

    @property
    @abstractmethod
    def rate_bps(self) -> float:
        """Its estimate of the link."""

    @property
    @abstractmethod
    def has_asked_for_first(self) -> bool:
        """Whether all that it wants of the first segment has been sent for."""

    @abstractmethod
    def poll(self, now_s: float) -> Situation | None:
        """A question for the policy, if one is due. The driver has it answered, with `decide`."""

    def decide(self, qualities: Ints) -> None:
        raise NotImplementedError

    @abstractmethod
    def take(self, playing: int, only_urgent: bool) -> Fetch | None:
        """The next request. An urgent one goes before the deepening of the fallback."""

    @abstractmethod
    def drop(self, segment: int) -> None:
        """It is too late for this segment, and any before it."""

    def send_queued(self) -> bool:
        """Fill the free connections, if that is all that an arrival calls for. Tells if it was."""
        return False

    def admits(self, now_s: float) -> bool:
        """Whether to send anything more just now."""
        return True

    def undecided(self, segment: int) -> Decision:
        """What to log of a segment for which nothing was asked."""
        step = self._session.step_at(self._session.timeline.start_s(segment))
        return Decision(0.0, self.rate_bps, 0.0, 0.0, self._playback.starts_s[segment], step)
