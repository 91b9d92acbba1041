"""The virtual-time driver: files come from a folder, and the clock jumps from event to event."""

import math
from collections.abc import Iterator
from dataclasses import replace

from tilecast.client.algorithms import make_policy
from tilecast.client.buffer import Fetch
from tilecast.client.emulation import Emulation
from tilecast.client.player import Played
from tilecast.client.policies.interface import Policy, Situation
from tilecast.client.rate import Bola
from tilecast.client.recorder import Recorder
from tilecast.client.session import Session
from tilecast.client.settings import POLICIES
from tilecast.client.stage import Stage
from tilecast.delivery.link import HEADER_BYTES


def play(stage: Stage, session: Session, recorder: Recorder) -> None:
    emulation = Emulation(session)
    for action in play_on(stage, emulation):
        if isinstance(action, Played):
            recorder.add(action, stage.files.read)
        elif isinstance(session.policy, Policy):
            emulation.player.decide(session.policy.choose(action))


def play_on(stage: Stage, emulation: Emulation) -> Iterator[Situation | Played]:
    """To the end. Each `Situation` needs its answer before the next action is taken."""
    for action in emulation.advance(math.inf):
        if not isinstance(action, Fetch):
            yield action
        elif stage.is_shared and action.size_bytes:
            # Many sessions keep no media, and the package's table has each file's size.
            emulation.link.answer(action, action.size_bytes - HEADER_BYTES)
        else:
            emulation.answer(action, stage.files.read(action.path))


def rehearse(session: Session) -> None:
    """Make a first decision, which compiles code and builds tables, before a real clock starts."""
    first = session.viewer.segments[0]
    session.foresight.segment_shares(session.step_at(session.timeline.start_s(first)), first)
    if session.settings.policy not in POLICIES:
        return  # a plug-in might remember it
    policy = make_policy(session.settings, is_real_time=True)
    emulation = Emulation(replace(session, capacity=None, policy=policy, rule=Bola()))
    for action in emulation.advance(math.inf):
        if isinstance(action, Situation) and isinstance(policy, Policy):
            policy.choose(action)
        if not isinstance(action, Fetch) or action.region is not None:
            return
        emulation.link.answer(action, 0)
