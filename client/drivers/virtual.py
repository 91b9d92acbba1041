"""The virtual-time driver: files come from a folder, and the clock jumps from event to event."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from tilecast.client.drivers.emulation import Emulation
from tilecast.client.player.outlook import Outlook
from tilecast.client.player.player import Played
from tilecast.client.player.requests import Request
from tilecast.client.session import Session
from tilecast.dash.package import PackageFiles

TABLES_AHEAD = 16


def play(files: PackageFiles, sessions: Sequence[Session], is_shared: bool) -> None:
    """Play sessions of one package behind one link. `is_shared` is their builder's."""
    # Shared sessions keep no media, and a manifest alone has none. Their sizes are enough.
    emulation = Emulation(sessions, by_size=is_shared or not files.has_media)
    # A session with tables of its own spends half its time on them, so another core reads ahead.
    scorer = None if is_shared else sessions[0].recorder.scorer
    with ThreadPoolExecutor(1) as reader:
        segments = sessions[0].viewer.segments
        loads = (reader.submit(scorer.ensure, each, files.read) for each in segments if scorer)
        ahead = deque(islice(loads, TABLES_AHEAD))
        for number, action in actions(files, emulation):
            session = sessions[number]
            if isinstance(action, Outlook):
                emulation.players[number].adopt(session.plan(action))
                continue
            if ahead:
                ahead.extend(islice(loads, 1))
                ahead.popleft().result()
            record(files, session, action)


def actions(files: PackageFiles, emulation: Emulation) -> Iterator[tuple[int, Outlook | Played]]:
    """Run to the end. Each `Outlook` needs its plan before the next action is taken."""
    for number, action in emulation.advance(math.inf):
        if isinstance(action, Request):
            emulation.answer(action, files.read(action.path))
        else:
            yield number, action


def record(files: PackageFiles, session: Session, played: Played) -> None:
    if scorer := session.recorder.scorer:
        scorer.ensure(played.segment, files.read)
    session.recorder.add(played)
