"""`--trace`: each plan and each request, in the Trace Event Format that Perfetto opens."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from tilecast.client.metrics.results import SegmentResult
from tilecast.client.player.outlook import Outlook, Plan
from tilecast.client.player.player import Played
from tilecast.client.player.requests import Request
from tilecast.dash.timeline import Timeline
from tilecast.stored import storable

_PLANS, _PLAYBACK = 1, 2  # the format calls its rows threads


class Tracer:
    """The file is a JSON array. The format lets its end be missing, so a killed run's opens too."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._ids = count()
        self._separator = "[\n"
        self._write("M", "process_name", 0, args={"name": "player"})
        for row, name in ((_PLANS, "plans"), (_PLAYBACK, "playback")):
            self._write("M", "thread_name", 0, tid=row, args={"name": name})

    def planned(self, outlook: Outlook, plan: Plan) -> None:
        first, now_s = outlook.segment, outlook.totals.now_s
        facts = {
            "requests": [[first + offset, *rest] for offset, *rest in plan.requests],
            "abandon": [[first + offset, tile] for offset, tile in plan.abandon],
            "wait_s": plan.wait_s,
            "playing": first,
            "throughput_bps": round(outlook.rate_bps),
            "budget": plan.budget and plan.budget._asdict(),
        }
        self._write("i", "plan", now_s, tid=_PLANS, s="t", args=facts | outlook.logged)
        self._write("C", "throughput", now_s, args={"Mb/s": outlook.rate_bps / 1e6})

    def played(self, played: Played, result: SegmentResult, timeline: Timeline) -> None:
        start_s, length_s = played.shown_s, timeline.length_s(played.segment)
        if played.stall_s:
            stall_s = played.stall_s
            self._write("X", "stall", start_s - stall_s, tid=_PLAYBACK, dur=int(stall_s * 1e6))
        facts = {"ws_psnr_db": result.ws_psnr_db, "qps": result.qps}
        name, duration = f"segment {played.segment}", int(length_s * 1e6) - 1
        self._write("X", name, start_s, tid=_PLAYBACK, dur=duration, args=facts)
        shown_s = {
            each: start_s + timeline.seconds(frame) for each, frame in played.shown_requests()
        }
        for request in played.requests:
            self._request(request, shown_s.get(request))
        self._file.flush()

    def _request(self, request: Request, shown_s: float | None) -> None:
        outcome = "lost" if request.is_lost else "abandoned" if request.is_abandoned else "done"
        first_byte_s = request.first_byte_s if request.first_byte_s <= request.ended_s else None
        facts = {
            "path": request.path.partition("?")[0],  # a query may hold a token
            "segment": request.segment,
            "tile": request.region,
            "bytes": request.charged_bytes,
            "outcome": outcome,
            "sent_s": request.sent_s,
            "first_byte_s": first_byte_s,
            "ended_s": request.ended_s,
            "shown_s": shown_s,
        }
        span = {"cat": "request", "id": next(self._ids)}
        self._write("b", "request", request.sent_s, args=facts, **span)
        if first_byte_s is not None:
            self._write("n", "first byte", first_byte_s, **span)
        self._write("n", outcome, request.ended_s, **span)
        self._write("e", "request", request.ended_s, **span)
        if shown_s is not None:
            self._write("i", "shown", shown_s, tid=_PLAYBACK, s="t", args={"path": facts["path"]})

    def _write(self, phase: str, name: str, time_s: float, **fields: Any) -> None:
        event = {"ph": phase, "name": name, "ts": round(time_s * 1e6), "pid": 1, "tid": _PLANS}
        self._file.write(self._separator + json.dumps(storable(event | fields)))
        self._separator = ",\n"


@contextmanager
def tracing(path: Path) -> Iterator[Tracer]:
    with path.open("w", encoding="utf-8") as file:
        try:
            yield Tracer(file)
        finally:
            file.write("\n]\n")


def is_trace(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(100).split()[:5] == b'[ {"ph": "M", "name": "process_name",'.split()
