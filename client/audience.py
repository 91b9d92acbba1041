"""`tilecast stream --viewers`: many viewers at once, on links of their own or behind one."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from copy import deepcopy
from itertools import cycle, islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from tilecast.client import virtual
from tilecast.client.recorder import Recorder
from tilecast.client.results import Summary
from tilecast.client.session import Driver, Session
from tilecast.client.settings import StreamSettings
from tilecast.client.stage import UNSHAPED, Stage
from tilecast.client.stream import is_url
from tilecast.dash.package import PackageFiles, open_files
from tilecast.errors import InputError
from tilecast.options import Settings
from tilecast.stored import Document, publish, require_own_folder
from tilecast.traces.folder import sources_in
from tilecast.traces.read import Source

VIEWERS = "viewers.json"

_Seat = tuple[Stage, Session, Recorder]


class AudienceSettings(Settings):
    viewers: int = Field(1, ge=1, le=1000)
    """how many watch at once; --head may then be a folder, whose traces they take in turn"""
    shared: bool = False
    """the viewers share the link, and don't each have a copy of it"""


class Audience(Document):
    KIND: ClassVar[str] = "audience"

    viewers: int
    shared: bool
    ws_psnr_db: float | None  # the mean of the viewers'
    worst_ws_psnr_db: float | None
    stall_s: float  # in all
    bytes: int
    retries: int
    rate_fairness: float  # Jain's index: 1 is equal, and 1/viewers is one taking all
    sessions: list[Summary]


def stream_many(
    package: Source, *, head: Source, bandwidth: Source, out: Source | None = None, **settings: Any
) -> Audience:
    """As `stream`, with the fields of `AudienceSettings` too. Each viewer's summary is kept."""
    own = {name: settings.pop(name) for name in AudienceSettings.model_fields if name in settings}
    audience, chosen = AudienceSettings.checked(**own), StreamSettings.checked(**settings)
    if audience.shared and bandwidth == UNSHAPED:
        raise InputError("--shared needs a shaped link: a real network is shared already")
    if out and (Path(out) / VIEWERS).exists() and not chosen.overwrite:
        raise InputError(f"{out} holds results. Name another, or replace them with --overwrite.")
    heads = sources_in(head)[: audience.viewers]

    def arrange(files: PackageFiles, driver: Driver) -> list[list[_Seat]]:
        """The viewers of each link."""
        stages = [Stage(files, each, is_shared=True) for each in heads]
        seats: list[_Seat] = []
        for stage in islice(cycle(stages), audience.viewers):
            fresh = {name: deepcopy(getattr(chosen, name)) for name in ("policy", "rate_rule")}
            session = stage.session(driver, bandwidth, chosen.model_copy(update=fresh))
            if driver == "http" and len(seats) < len(stages):
                virtual.rehearse(session, to_the_end=True)
            seats.append((stage, session, Recorder(session, stage.scorer(session))))
        if out:
            require_own_folder(Path(out), VIEWERS, "results")
        return [seats] if audience.shared else [[each] for each in seats]

    async def over_http() -> list[list[_Seat]]:
        from tilecast.client import http, remote  # virtual time need not wait for aiohttp to load

        address = remote.manifest_url(str(package))
        async with AsyncExitStack() as stack:
            tables = await stack.enter_async_context(remote.connected(address, 1))
            links = await asyncio.to_thread(arrange, await tables.files(), "http")

            async def seat(session: Session, recorder: Recorder) -> http.Seat:
                media = remote.connected(address, chosen.connections, is_known=True)
                return http.Seat(session, await stack.enter_async_context(media), recorder)

            await http.play([[await seat(s, r) for _, s, r in each] for each in links], tables)
        return links

    if is_url(package):
        links = asyncio.run(over_http())
    else:
        for seats in (links := arrange(open_files(Path(package)), "virtual")):
            virtual.play(seats[0][0], [s for _, s, _ in seats], [r for _, _, r in seats])
    summaries = [recorder.run().summary for seats in links for _, _, recorder in seats]
    result = _summed(summaries, audience.shared)
    if out:
        publish(Path(out) / VIEWERS, result.to_bytes())
    return result


def _summed(summaries: Sequence[Summary], is_shared: bool) -> Audience:
    rates = np.array([each.bytes / each.played_s for each in summaries])
    scores_db = [each.ws_psnr_db for each in summaries if each.ws_psnr_db is not None]
    return Audience(
        viewers=len(summaries),
        shared=is_shared,
        ws_psnr_db=round(float(np.mean(scores_db)), 4) if scores_db else None,
        worst_ws_psnr_db=min(scores_db, default=None),
        stall_s=round(sum(each.stall_s for each in summaries), 6),
        bytes=sum(each.bytes for each in summaries),
        retries=sum(each.retries or 0 for each in summaries),
        rate_fairness=round(rates.sum() ** 2 / (len(rates) * (rates**2).sum()), 5),
        sessions=list(summaries),
    )
