"""The recorder scores each segment as it ends, and sums up the session."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from tilecast.client.headset.costs import UNLIMITED, Headset
from tilecast.client.metrics.results import Run, SegmentResult, Summary
from tilecast.client.metrics.run_folder import RunWriter
from tilecast.client.metrics.scorer import Scorer, Seen, on_screen
from tilecast.client.metrics.trace import Tracer
from tilecast.client.player.index import SegmentIndex
from tilecast.client.player.player import Played
from tilecast.client.viewer import Viewer
from tilecast.network.connections import flow_time_s
from tilecast.network.network import Network
from tilecast.stored import legible

OnSegment = Callable[[SegmentResult], None]


class Recorder:
    """Set `writer`, `tracer` or `on_segment` to have each segment passed on as it ends."""

    writer: RunWriter | None = None
    tracer: Tracer | None = None
    on_segment: OnSegment | None = None

    def __init__(
        self,
        index: SegmentIndex,
        viewer: Viewer,
        network: Network,
        headset: Headset,
        scorer: Scorer | None,
        provenance: dict[str, Any],
        notes: list[str],
    ) -> None:
        self._index, self._viewer, self._network = index, viewer, network
        self._timeline = index.manifest.timeline
        self.scorer, self.provenance, self.notes = scorer, provenance, notes
        self.started_s = time.perf_counter()
        self._wall_s, self._header_bytes = 0.0, network.header_bytes
        # By region and quality. The last row is for the fallback and for stills.
        rows = [[each.qp for each in ladder] for ladder in index.ladders]
        self._qps = np.array([*rows, [None] * len(rows[0])])
        self._segments: list[SegmentResult] = []
        self._seen: list[Seen] = []
        self._media_bytes = self._peak_decoders = 0
        self._decoders, self._peak_decode_s, self._peak_picture_bytes = headset.decoders, 0.0, 0.0
        self._link_limited = False

    def add(self, played: Played) -> None:
        """If the scorer has not loaded its table, the segment is logged unscored."""
        showing, decision = on_screen(played.shown, played.segment, self._index), played.decision
        seen = self.scorer.see(played, showing) if self.scorer else None
        shown = played.shown
        qps = self._qps[np.where(shown.numbers < 0, -1, shown.regions), shown.qualities]
        requests, length_s = played.requests, self._timeline.length_s(played.segment)
        all_bytes = media_bytes = abandoned = retries = lost = 0
        for each in requests:
            all_bytes += (charged_bytes := each.received_bytes + each.retried_bytes)
            abandoned, retries, lost = (
                abandoned + each.is_abandoned,
                retries + each.retries,
                lost + each.is_lost,
            )
            if each.media:
                media_bytes += charged_bytes
            if each.media or each.key is not None:
                self._media_bytes += charged_bytes - (1 + each.retries) * self._header_bytes
        result = SegmentResult(
            segment=played.segment,
            ws_psnr_db=_rounded(seen.ws_psnr_db if seen else None, 4),
            bytes=all_bytes,
            wasted_bytes=media_bytes - seen.seen_bytes if seen else None,
            target_bps=round(decision.target_bps),
            throughput_bps=round(decision.throughput_bps),
            buffer_s=round(decision.buffer_s, 6),
            stall_s=round(played.stall_s, 6),
            decide_ms=round(decision.decide_s * 1000, 3),
            requested_s=round(decision.requested_s, 6),
            shown_s=round(played.shown_s, 6),
            over_budget=decision.over_budget,
            reads_future=self._viewer.reads_future,
            link_bps=self._link_bps(played.shown_s, length_s),
            playable_s=round(played.playable_s, 6),
            spread_db=_rounded(seen.spread_db if seen else None, 4),
            fallback_share=_rounded(seen.fallback_share if seen else None, 5),
            requests=len(requests),
            abandoned=abandoned,
            retries=retries,
            lost=lost,
            qps=tuple(qps[showing[-1]].tolist()),
        )
        self._link_limited = self._link_limited or self._was_limited(played)
        self._segments.append(result)
        self._seen += [seen] if seen else []
        self._peak_decoders = max(self._peak_decoders, played.decoding.peak_decoders)
        self._peak_decode_s = max(self._peak_decode_s, played.decoding.work_s)
        self._peak_picture_bytes = max(self._peak_picture_bytes, played.decoding.peak_picture_bytes)
        self._wall_s = round(time.perf_counter() - self.started_s, 3)
        if self.tracer:
            self.tracer.played(played, result, self._timeline)
        if self.writer:
            predicted_rad = self._viewer.predictions.poses_rad(decision.step, played.segment)
            frames_db = seen.frames_db if seen else None
            self.writer.add(played, result, self._viewer.head, predicted_rad, frames_db)
            self.writer.refresh_summary(lambda: self.run().summary)
        if self.on_segment:
            self.on_segment(result)

    def _was_limited(self, played: Played) -> bool:
        """Whether the link could not have carried the best quality in real time."""
        network, length_s = self._network, self._timeline.segment_s
        flow_s = flow_time_s(length_s, len(self._index.ladders), network.connections, network.rtt_s)
        if played.stall_s or flow_s <= 0:
            return True
        best_bps = self._index.ladder_bps[played.segment, 0]
        if keys := self._index.keys:
            best_bps += 8 * keys.best_share_bytes(played.segment, self._viewer.segments) / length_s
        needed_bps = best_bps * length_s / flow_s
        # The first segment also counts the wait before it was requested.
        requested_s = played.decision.requested_s
        starts_s = [requested_s, *([] if self._segments else np.arange(0, requested_s, length_s))]
        return any((self._link_bps(each, length_s) or 0) < needed_bps for each in starts_s)

    def _link_bps(self, from_s: float, length_s: float) -> int | None:
        if (capacity := self._network.capacity) is None:
            return None
        return round((capacity.bits_by(from_s + length_s) - capacity.bits_by(from_s)) / length_s)

    def run(self) -> Run:
        """The session so far."""
        rows, viewer = self._segments, self._viewer
        frames_db = np.concatenate([np.empty(0), *(each.frames_db for each in self._seen)])
        scored_db = frames_db[~np.isnan(frames_db)]
        frames = sum(len(self._timeline.frames_of(row.segment)) for row in rows)
        link_limited = self._link_limited if self._network.capacity and rows else None
        segments_db = [row.ws_psnr_db for row in rows if row.ws_psnr_db is not None]
        is_scored = scored_db.size > 0
        tails_db = np.percentile(scored_db, [1, 5]).round(4).tolist() if is_scored else [None] * 2
        load = self._peak_decode_s / (self._decoders * self._timeline.segment_s)
        summary = Summary(
            complete=len(self._seen if self.scorer else rows) == len(viewer.segments),
            ws_psnr_db=round(scored_db.mean(), 4) if is_scored else None,
            ws_psnr_p5_db=tails_db[1],
            stall_s=round(sum(row.stall_s for row in rows), 6),
            startup_s=rows[0].shown_s if rows else None,
            played_s=self._timeline.seconds(frames),
            bytes=sum(row.bytes for row in rows),
            wasted_bytes=sum(row.wasted_bytes or 0 for row in rows),
            wall_s=self._wall_s,
            peak_decoders=self._peak_decoders,
            peak_decoding_load=None if self._decoders == UNLIMITED else round(load, 4),
            peak_picture_mb=round(self._peak_picture_bytes / 1e6, 3),
            link_limited=link_limited,
            reads_future=viewer.reads_future,
            training_viewer=viewer.was_trained_on,
            notes=list(map(legible, self._notes(link_limited))),
            ws_psnr_p1_db=tails_db[0],
            spread_db=self._mean("spread_db"),
            switches_db=round(np.abs(np.diff(segments_db)).sum(), 4) if is_scored else None,
            fallback_share=self._mean("fallback_share"),
            still_share=self._mean("still_share"),
            media_bytes=self._media_bytes,
            requests=sum(row.requests for row in rows),
            abandoned=sum(row.abandoned for row in rows),
            retries=sum(row.retries for row in rows),
            lost=sum(row.lost for row in rows),
            **self.provenance,
        )
        return Run(summary, list(rows), frames_db)

    def _mean(self, name: str) -> float | None:
        """The mean over the frames that were scored."""
        scored = [each for each in self._seen if each.tracked_frames]
        values, weights = [getattr(s, name) for s in scored], [s.tracked_frames for s in scored]
        return round(float(np.average(values, weights=weights)), 5) if scored else None

    def _notes(self, link_limited: bool | None) -> list[str]:
        notes = list(self.notes)
        if lost := sum(row.lost for row in self._segments):
            notes.append(f"{lost} of the files never came, and others were shown in their place.")
        is_overloaded = self._peak_decode_s > self._decoders * self._timeline.segment_s
        if is_overloaded and any(row.stall_s for row in self._segments):
            notes.append(
                "The decoders had more work than time, so they may have caused the stalls."
            )
        if link_limited is False:
            notes.append(
                "The link was never the limit: it could have carried the best quality throughout. "
                "To compare policies, slow it with --bandwidth-mean or --bandwidth-scale."
            )
        return notes


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
