"""Scoring each segment as it plays, and summing up the session."""

import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from tilecast.arrays import Floats
from tilecast.client.player import Played
from tilecast.client.policies.interface import Scheduler
from tilecast.client.results import Run, SegmentResult, Summary
from tilecast.client.run_folder import RunWriter
from tilecast.client.scorer import Scorer
from tilecast.client.session import Session
from tilecast.dash.package import Package
from tilecast.delivery.link import flow_time_s

OnSegment = Callable[[SegmentResult], None]
_version = cache(version)


class Recorder:
    def __init__(
        self,
        session: Session,
        scorer: Scorer,
        writer: RunWriter | None = None,
        on_segment: OnSegment | None = None,
    ) -> None:
        self.scorer = scorer
        self._has_tables = isinstance(session.package, Package)
        self.keeps_media = self._has_tables and writer is not None
        self._session = session
        self._timeline = session.timeline
        self._writer = writer
        self._on_segment = on_segment
        self._started = time.perf_counter()
        self._wall_s = 0.0
        self._segments: list[SegmentResult] = []
        self._frames_db: list[Floats] = []
        self._media_bytes = 0
        self._peak_decoders = 0
        self._link_limited = False

    def add(self, played: Played) -> None:
        """If the scorer has not loaded its table, the segment is logged unscored."""
        showing, decision = self.scorer.on_screen(played), played.decision
        seen = self.scorer.see(played, showing)
        qps = [f.stream.qp if f.stream and f.region is not None else None for f, _ in played.shown]
        result = SegmentResult(
            segment=played.segment,
            ws_psnr_db=round(float(seen.frames_db.mean()), 4) if seen else None,
            bytes=sum(each.charged_bytes for each in played.fetched),
            wasted_bytes=seen.wasted_bytes if seen else None,
            target_bps=round(decision.target_bps),
            throughput_bps=round(decision.throughput_bps),
            buffer_s=round(decision.buffer_s, 6),
            stall_s=round(played.stall_s, 6),
            decide_ms=round(decision.decide_s * 1000, 3),
            requested_s=round(decision.requested_s, 6),
            shown_s=round(played.shown_s, 6),
            over_budget=decision.over_budget,
            reads_future=self._session.viewer.reads_future,
            link_bps=self._link_bps(played.segment, played.shown_s),
            playable_s=round(played.playable_s, 6),
            spread_db=round(seen.spread_db, 4) if seen else None,
            fallback_share=round(seen.fallback_share, 5) if seen else None,
            requests=len(played.fetched),
            abandoned=sum(each.is_abandoned for each in played.fetched),
            retries=sum(each.retries for each in played.fetched),
            lost=sum(each.is_lost for each in played.fetched),
            qps=tuple(qps[index] for index in showing[-1].tolist()),
        )
        self._segments.append(result)
        if seen:
            self._frames_db.append(seen.frames_db)
        media = (each for each in played.fetched if each.stream)
        self._media_bytes += sum(
            f.charged_bytes - (1 + f.retries) * self._session.header_bytes for f in media
        )
        self._peak_decoders = max(self._peak_decoders, len(played.shown))
        self._link_limited = self._link_limited or self._was_limited(played)
        self._wall_s = round(time.perf_counter() - self._started, 3)
        if self._writer:
            true_rad = self.scorer.angles_rad(played.segment)
            predicted_rad = self._session.foresight.poses_rad(decision.step, played.segment)
            frames_db = seen.frames_db if seen else None
            self._writer.add(played, result, (true_rad, predicted_rad), frames_db)
        if self._on_segment:
            self._on_segment(result)

    def _was_limited(self, played: Played) -> bool:
        """Whether the link could not have carried the best quality in real time."""
        session, capacity = self._session, self._session.capacity
        if capacity is None or played.stall_s:
            return True
        length_s, requests = self._timeline.segment_s, len(session.menu.ladders)
        flow_s = flow_time_s(length_s, requests, session.settings.connections, session.rtt_s)
        needed_bps = session.menu.ladder_bps[played.segment, 0] * length_s / max(flow_s, 1e-9)
        # The first segment also answers for the wait before it was requested.
        from_s = played.decision.requested_s if self._segments else 0.0
        starts_s = np.arange(from_s, played.decision.requested_s + 1e-9, length_s).tolist()
        return any((self._link_bps(played.segment, each) or 0) < needed_bps for each in starts_s)

    def _link_bps(self, segment: int, from_s: float) -> int | None:
        """The mean capacity over the length of a segment."""
        if (capacity := self._session.capacity) is None:
            return None
        length_s = self._timeline.length_s(segment)
        return round((capacity.bits_by(from_s + length_s) - capacity.bits_by(from_s)) / length_s)

    def run(self) -> Run:
        """The session so far."""
        session, rows = self._session, self._segments
        frames_db = np.concatenate([np.empty(0), *self._frames_db])
        frames = sum(len(self._timeline.frames_of(row.segment)) for row in rows)
        link_limited = self._link_limited if session.capacity and rows else None
        segments_db = [row.ws_psnr_db for row in rows if row.ws_psnr_db is not None]
        is_scored = frames_db.size > 0
        tails_db = np.percentile(frames_db, [1, 5]).round(4).tolist() if is_scored else [None] * 2
        provenance: dict[str, Any] = {
            **session.inputs,
            **session.settings.model_dump(mode="json"),
            "driver": session.driver,
            "media": session.package.recipe.media if isinstance(session.package, Package) else None,
            "header_bytes": session.header_bytes,
            "tilecast": _version("tilecast"),
        }
        summary = Summary(
            complete=len(self._frames_db if self._has_tables else rows)
            == len(session.viewer.segments),
            ws_psnr_db=round(frames_db.mean(), 4) if is_scored else None,
            ws_psnr_p5_db=tails_db[1],
            stall_s=round(sum(row.stall_s for row in rows), 6),
            startup_s=rows[0].shown_s if rows else None,
            played_s=self._timeline.seconds(frames),
            bytes=sum(row.bytes for row in rows),
            wasted_bytes=sum(row.wasted_bytes or 0 for row in rows),
            wall_s=self._wall_s,
            peak_decoders=self._peak_decoders,
            link_limited=link_limited,
            reads_future=self._session.viewer.reads_future,
            training_viewer=session.viewer.was_trained_on,
            notes=self._notes(link_limited),
            ws_psnr_p1_db=tails_db[0],
            spread_db=self._mean("spread_db"),
            switches_db=round(np.abs(np.diff(segments_db)).sum(), 4) if is_scored else None,
            fallback_share=self._mean("fallback_share"),
            media_bytes=self._media_bytes,
            requests=sum(row.requests for row in rows),
            abandoned=sum(row.abandoned for row in rows),
            retries=sum(row.retries for row in rows),
            lost=sum(row.lost for row in rows),
            **provenance,
        )
        return Run(summary, list(rows), frames_db)

    def _mean(self, column: str) -> float | None:
        """Over the frames that were scored."""
        values = [getattr(row, column) for row in self._segments if row.ws_psnr_db is not None]
        weights = list(map(len, self._frames_db))
        return round(float(np.average(values, weights=weights)), 5) if values else None

    def _notes(self, link_limited: bool | None) -> list[str]:
        viewer, timeline = self._session.viewer, self._timeline
        notes, segments = list(viewer.notes), viewer.segments
        settings = self._session.settings
        if isinstance(self._session.policy, Scheduler) and settings.rate_rule != "buffer":
            notes.append("This policy is its own rate control, so --rate-rule had no effect.")
        if not self._has_tables:
            notes.append(
                "The manifest has none of Tilecast's tables, so policies went by its declared "
                "bitrates, and there is no WS-PSNR. A tile's QP in the log is its rank, from 0."
            )
        if lost := sum(row.lost for row in self._segments):
            notes.append(f"{lost} of the files never came, and others were shown in their place.")
        if link_limited is False:
            notes.append(
                "The link was never the limit: it could have carried the best quality throughout. "
                "To compare policies, slow it with --bandwidth-mean or --bandwidth-scale."
            )
        if len(segments) < timeline.segments:
            end_s = timeline.start_s(segments[-1]) + timeline.length_s(segments[-1])
            notes.append(
                f"The head trace covers {timeline.start_s(segments[0]):.1f} to {end_s:.1f} s of "
                f"the package's {timeline.duration_s:.1f} s, so only that part is played."
            )
        return notes
