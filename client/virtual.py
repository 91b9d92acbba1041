"""The virtual-time driver: files come from a folder, and the clock jumps from event to event."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from tilecast.client.algorithms import make_policy
from tilecast.client.buffer import Fetch
from tilecast.client.emulation import Emulation
from tilecast.client.player import Played
from tilecast.client.policies.interface import Policy, Scheduler, Situation
from tilecast.client.rate import Bola
from tilecast.client.recorder import Recorder
from tilecast.client.session import Session
from tilecast.client.settings import POLICIES
from tilecast.client.stage import Stage

TABLES_AHEAD = 16


def play(stage: Stage, sessions: Sequence[Session], recorders: Sequence[Recorder]) -> None:
    """Sessions of one package, behind one link."""
    # Many sessions keep no media, and a manifest alone has none. Their sizes are enough.
    emulation = Emulation(sessions, by_size=stage.is_shared or not stage.files.has_media)
    read = stage.files.read
    # A session with tables of its own spends half its time on them, so another core reads ahead.
    unread = iter(() if stage.is_shared else sessions[0].viewer.segments)
    with ThreadPoolExecutor(1) as reader:
        readings = (reader.submit(recorders[0].scorer.ensure, each, read) for each in unread)
        ahead = deque(islice(readings, TABLES_AHEAD))
        for viewer, action in play_on(stage, emulation):
            if isinstance(action, Played):
                if ahead:
                    ahead.extend(islice(readings, 1))
                    ahead.popleft().result()
                recorders[viewer].scorer.ensure(action.segment, read)
                recorders[viewer].add(action)
            elif isinstance(policy := sessions[viewer].policy, Policy):
                emulation.players[viewer].decide(policy.choose(action))


def play_on(stage: Stage, emulation: Emulation) -> Iterator[tuple[int, Situation | Played]]:
    """To the end. Each `Situation` needs its answer before the next action is taken."""
    for viewer, action in emulation.advance(math.inf):
        if isinstance(action, Fetch):
            emulation.answer(action, stage.files.read(action.path))
        else:
            yield viewer, action


def rehearse(session: Session, to_the_end: bool = False) -> None:
    """Before a real clock starts: compile code, build tables, and perhaps make every prediction."""
    segments, timeline = session.viewer.segments, session.timeline
    first, last = (session.step_at(timeline.start_s(each)) for each in (segments[0], segments.stop))
    session.foresight.segment_shares(first, segments[0])
    if to_the_end and isinstance(session.policy, Scheduler):
        for step in range(first, last):
            session.foresight.ahead(step)
    if session.settings.policy not in POLICIES:
        return  # a plug-in might remember it
    policy = make_policy(session.settings, is_real_time=True)
    emulation = Emulation([replace(session, capacity=None, policy=policy, rule=Bola())])
    for _, action in emulation.advance(math.inf):
        if isinstance(action, Situation) and isinstance(policy, Policy):
            policy.choose(action)
        if not isinstance(action, Fetch) or action.region is not None:
            return
        emulation.link.answer(action, 0)
