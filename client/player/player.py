"""The player's state machine. A driver tells it the time and what has arrived."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tilecast.client.headset.costs import Capacity, Headset
from tilecast.client.player.buffer import Buffer
from tilecast.client.player.decoders import Decoders, Decoding, Shown
from tilecast.client.player.fallback import FallbackPrefetch
from tilecast.client.player.index import SegmentIndex
from tilecast.client.player.outlook import Outlook, Plan
from tilecast.client.player.planner import Decision, Planner
from tilecast.client.player.playback import Playback
from tilecast.client.player.recovery import Recovery
from tilecast.client.player.requests import Request, Requests
from tilecast.client.player.throughput import ThroughputEstimator
from tilecast.dash.package import MANIFEST
from tilecast.dash.tables import Documents
from tilecast.dash.timeline import INSTANT_S
from tilecast.errors import RunError
from tilecast.network.connections import Connections
from tilecast.predictors.cache import PredictionCache

LEAST_STARTUP_SHARE = 0.25  # of a segment's length
# The first segment also brings the shared key frames, and coarse ones would soon be replaced.
KEYED_STARTUP_FACTOR = 2.5
KEYED_STARTUP_S = 2.0  # at most; a player of 4 s segments waits longer
STARTUP_OVERRUN_S = 0.2  # so long a wait can't be left to an early guess of the link's rate


@dataclass(frozen=True, slots=True)
class PlayerOptions:
    segments: range  # those that are played
    documents: Documents  # what is fetched after the manifest, before anything is chosen
    headset: Headset
    capacity: Capacity
    may_skip: bool
    fallback_buffer_s: float
    throughput_window_s: float
    decision_s: float
    horizon_s: float  # an outlook has the segments that begin within this


@dataclass(frozen=True, slots=True)
class Played:
    """A segment that has been on screen, and how it was chosen."""

    segment: int
    requests: Sequence[Request]
    shown: Shown
    decision: Decision
    shown_s: float
    stall_s: float
    playable_s: float  # how much more could have played when it ended, with nothing new
    decoding: Decoding

    def shown_requests(self) -> list[tuple[Request, int]]:
        """Each with the frame of the segment from which it showed. Stills are left out."""
        pairs = zip(self.shown.numbers.tolist(), self.shown.from_frames.tolist(), strict=True)
        return [(self.requests[number], frame) for number, frame in pairs if number >= 0]


class Player:
    """Playback starts once all that the first plan asks for has arrived, or its time is up."""

    def __init__(
        self,
        index: SegmentIndex,
        predictions: PredictionCache,
        options: PlayerOptions,
        connections: Connections[Request],
    ) -> None:
        self._index, self._predictions, self._options = index, predictions, options
        self.connections, self._link = connections, connections.link
        timeline, first = index.manifest.timeline, options.segments[0]
        self.playback = Playback(timeline, first)
        self.throughput = ThroughputEstimator(options.throughput_window_s)
        self._buffer = Buffer(index)
        self._decoders = Decoders(options.headset, index, first)
        pixels = np.array([[each.pixels for each in ladder] for ladder in index.ladders])
        frames = np.array([len(timeline.frames_of(each)) for each in range(timeline.segments)])
        sizes, frames = index.size_bytes - self._link.header_bytes, frames[:, None, None]
        if keys := index.keys:
            key_bytes = keys.size_bytes[keys.by_level.take(keys.levels, axis=2)]
            sizes, frames = sizes + key_bytes, frames + (key_bytes > 0)
        self.decode_s = options.headset.decode_s(timeline, frames, pixels, sizes)
        self.decode_s.flags.writeable = False
        self._requests = Requests(index, connections)
        self._keys = self._requests.keys
        self._tables = (self._keys or index).tables
        self._planner = Planner(self._requests, self.playback, predictions, options.decision_s)
        self._recovery = Recovery(index, self._requests)
        self._fallback = None
        if index.fallback_bytes is not None:
            self._fallback = FallbackPrefetch(index, options.segments, options.fallback_buffer_s)
        self._starts_s = np.append(
            np.arange(timeline.segments) * timeline.segment_s, timeline.duration_s
        )
        self._window = 1 + max(1, math.ceil(options.horizon_s / timeline.segment_s - INSTANT_S))
        self._unreported = self._unexpired = self._uncovered = first
        # These were read already, to build the session. A headset would have to wait for them.
        self._documents = deque(
            deque(_document(first, *each) for each in group.items())
            for group in ({MANIFEST: None}, options.documents)
        )
        self.wake_s = 0.0  # when to poll, if nothing arrives sooner
        self._requests.playing, self._only_sends_until_s = first, 0.0
        self._start_by_s = math.inf
        self.finished = False

    def receive(self) -> bool:
        """Take in what has arrived. Returns whether to `poll`, which most arrivals don't need."""
        requests, ended = self._requests, self.connections.collect()
        for request in ended:
            requests.end(request)
            if not request.is_abandoned:
                self._take_in(request)
        now_s, planner = self._link.now_s, self._planner
        if not ended and now_s < self.wake_s:
            return False  # to act now would let the driver's timing change what the player does
        if now_s >= self._only_sends_until_s - INSTANT_S or planner.is_done:
            return True
        planner.wake_s = self._only_sends_until_s
        self._send(now_s)
        self.wake_s = planner.wake_s
        return planner.is_done

    def poll(self) -> Iterator[Outlook | Played]:
        """Answer an `Outlook` with `adopt`, at once or later."""
        now_s, playback = self._link.now_s, self.playback
        self.wake_s = math.inf
        if self._documents and not self._load_documents():
            return
        self._extend_playback(now_s)
        self._requests.playing = playing = playback.segment_at(now_s)
        self._expire(now_s)
        self._end_session(now_s)
        if self._fallback and playback.has_started:
            self._fallback.update(playing, self.throughput.rate_bps)
        if self._planner.is_due(now_s) and not playback.has_ended(self._options.segments, now_s):
            yield self._planner.ask(self._outlook(playing))
        next_plan_s = self._planner.wake_s
        self._send(now_s)
        if not playback.has_started and self._extend_playback(now_s):
            self.wake_s = now_s  # the plan wanted nothing more, so no arrival will wake the player
        while self._has_ended(self._unreported, now_s):
            yield self.outcome(self._unreported)
            del self._requests.ended[self._unreported]
            self._decoders.forget(self._unreported)
            self._unreported += 1
            self.finished = self._unreported == self._options.segments.stop
        # Until the next plan or segment, an arrival only makes room to send more. But while the
        # player waits to play, any arrival may end that wait, unless it needs a whole final plan.
        is_waiting = now_s >= playback.runs_dry_s and (self._fallback or not self._planner.is_final)
        ends_s = playback.runs_dry_s if now_s < playback.runs_dry_s else math.inf
        self._only_sends_until_s = 0.0 if is_waiting else min(self.wake_s, next_plan_s, ends_s)
        self.wake_s = math.inf if self.finished else min(self.wake_s, self._planner.wake_s)

    def adopt(self, plan: Plan, is_late: bool = False) -> None:
        """Take the plan for the last `Outlook`. It `is_late` if `poll` has gone on without it."""
        self._planner.adopt(plan)
        if is_late:
            self.wake_s = self._only_sends_until_s = self._link.now_s

    def do_without(self, request: Request) -> bool:
        """The server will not give this file. Returns whether playback can go on."""
        if request.is_abandoned:
            return True
        request.is_lost, self.wake_s = True, self._link.now_s
        self._requests.abandon(request)
        lost = [request] if request.key is None else self._requests.lose_key(request.key)
        return all(map(self._replace, lost))

    def buffer_s(self) -> float:
        """How long playback could go on if nothing more arrived."""
        end_s = self._starts_s.item(self._first_uncovered())
        return max(0.0, end_s - self.playback.position_s(self._link.now_s))

    def outcome(self, segment: int) -> Played:
        """What a segment will show if nothing more of it arrives. It must have a start."""
        start_s, ended = self.playback.starts_s[segment], self._requests.ended[segment]
        step = self._predictions.step_at(self._starts_s[segment])
        undecided = Decision(0.0, self.throughput.rate_bps, 0.0, 0.0, start_s, step)
        shown = self._decoders.shown(segment)
        if self._keys and self._fallback and shown.regions.item(0) < 0:
            is_bare = np.ones(len(self._index.ladders), bool)
            is_bare[shown.regions[1:][shown.from_frames[1:] == 0]] = False
            shown = shown.with_stills(self._keys.stills(segment, start_s, is_bare.nonzero()[0]))
        return Played(
            segment=segment,
            requests=ended,
            shown=shown,
            decision=self._planner.decisions.get(segment, undecided),
            shown_s=start_s,
            stall_s=self.playback.stalls_s[segment],
            playable_s=self.buffer_s(),
            decoding=self._decoders.decoding(segment),
        )

    def schedule(self, up_to: int) -> None:
        """Work out ahead of time when segments will start, given that no more of them is coming."""
        while (segment := self.playback.awaited) <= min(up_to, self._first_uncovered() - 1):
            self._decoders.advance(math.inf, up_to=segment)
            self._start(segment, self._decoders.ready_s(segment))

    def _take_in(self, arrived: Request) -> None:
        keys, now_s = self._index.keys, arrived.ended_s
        if keys and self._keys and arrived.key is not None:
            timeline, pixels = self._index.manifest.timeline, keys.frames[arrived.key].stream.pixels
            decode_s = self._options.headset.decode_s(timeline, 1, pixels, arrived.received_bytes)
            self._keys.add(arrived.key, now_s + decode_s)
        for request in self._requests.decodable(arrived):
            if (media := request.media) and media.segment >= self._unreported:
                self._buffer.add(media)
                size_bytes = request.received_bytes - self._link.header_bytes
                key_bytes = (
                    keys.size_bytes.item(keys.number(media.stream, media.segment)) if keys else 0
                )
                self._decoders.add(media, request.place, size_bytes, now_s, key_bytes)

    def _replace(self, lost: Request) -> bool:
        if lost.media and lost.segment < self._unexpired:
            return True  # it played without this, while a key frame was awaited
        return self._recovery.replace(lost, lost.segment < self._first_uncovered())

    def _first_uncovered(self) -> int:
        """The first segment that could not play with what has arrived."""
        missing = self._requests.missing_dependencies
        while self._buffer.covers(self._uncovered) and not missing[self._uncovered]:
            self._uncovered += 1
        return self._uncovered

    def _start(self, segment: int, ready_s: float) -> None:
        self.playback.add(ready_s)
        self._decoders.plays(segment, self.playback.starts_s[segment], self.playback.runs_dry_s)

    def _load_documents(self) -> bool:
        while self._documents and not (self._documents[0] or self._requests.open):
            self._documents.popleft()
            self.throughput.update(self.connections.totals())
            self.throughput.revise_first()
        while self._documents and self._documents[0] and self.connections.free:
            self._requests.send(self._documents[0].popleft())
        return not self._documents

    def _extend_playback(self, now_s: float) -> bool:
        """Start the next segment if it is due, has arrived, and is being decoded."""
        playback = self.playback
        if (segment := playback.awaited) >= self._first_uncovered():
            return playback.has_started
        if now_s < playback.runs_dry_s:
            self.wake_s = min(self.wake_s, playback.runs_dry_s)
        elif playback.has_started or self._may_start(now_s):
            next_s = self._decoders.advance(now_s)
            if (ready_s := self._decoders.ready_s(segment)) <= now_s:
                self._start(segment, now_s)
            else:
                self.wake_s = min(self.wake_s, ready_s, next_s)
        return playback.has_started

    def _may_start(self, now_s: float) -> bool:
        if self._planner.has_asked_for_first and not self._requests.open:
            return True
        if self._planner.is_final:
            return False
        if now_s < self._start_by_s:
            self.wake_s = min(self.wake_s, self._start_by_s)
        return now_s >= self._start_by_s

    def _expire(self, now_s: float) -> None:
        """Give up on a segment's tiles once they could no longer catch up."""
        playback, requests = self.playback, self._requests
        while (segment := self._unexpired) < playback.awaited:
            start_s, end_s = playback.starts_s[segment], playback.ends_s[segment]
            expires_s = start_s + (end_s - start_s) / self._options.capacity.lateness
            if expires_s > now_s + INSTANT_S:
                self.wake_s = min(self.wake_s, expires_s)
                return
            self._planner.drop(segment)
            for request in [each for each in requests.open if each.segment == segment]:
                if request.media:
                    requests.abandon(request)
            self._unexpired += 1

    def _end_session(self, now_s: float) -> None:
        """Key frames don't expire with a segment, so one may be in flight after the last frame."""
        playback, segments = self.playback, self._options.segments
        if playback.has_ended(segments, now_s):
            self._requests.abandon_keys()
        elif playback.awaited == segments.stop:
            self.wake_s = min(self.wake_s, playback.runs_dry_s)

    def _send(self, now_s: float) -> None:
        fallback, planner, urgent = self._fallback, self._planner, self._requests.urgent
        while self.connections.free:
            request = urgent.popleft() if urgent else fallback and fallback.take(only_urgent=True)
            if not request and planner.admits(now_s):
                request = (
                    planner.take(up_to=self._requests.playing)
                    or (fallback and fallback.take(only_urgent=False))
                    or planner.take()
                )
            if not request:
                return
            if not self._requests.lacks_key(request):
                self._requests.send(request)
            elif not self._replace(request):
                raise RunError(f"{request.path} can't be decoded, as its key frame never came")

    def _has_ended(self, segment: int, now_s: float) -> bool:
        """Whether it has played, and all its bytes are counted."""
        end_s = self.playback.ends_s.get(segment, math.inf)
        if end_s > now_s:
            self.wake_s = min(self.wake_s, end_s)
            return False
        return not self._requests.unended[segment]

    def _outlook(self, first: int) -> Outlook:
        index, options = self._index, self._options
        self.throughput.update(totals := self.connections.totals())
        position_s = self.playback.position_s(totals.now_s)
        step = self._predictions.step_at(position_s)
        stop = min(first + self._window, options.segments.stop)
        if not self.playback.has_started:
            startup_s = self._startup_s(first)
            stop, position_s = first + 1, position_s - startup_s
            if self._keys:
                self._start_by_s = totals.now_s + startup_s + STARTUP_OVERRUN_S
        coming, left_bytes, backlog_bytes = self._requests.in_flight(first, stop)
        reserved_bytes = np.full(stop - first, backlog_bytes)
        if self._fallback:
            self._fallback.reserve(reserved_bytes)
        size_bytes, mse = self._tables(first, stop)
        return Outlook(
            segment=first,
            starts_s=self._starts_s[first : stop + 1] - position_s,
            size_bytes=size_bytes,
            mse=mse,
            held=self._buffer.held[first:stop].copy(),
            coming=coming,
            left_bytes=left_bytes,
            reserved_bytes=reserved_bytes,
            edges_s=self._predictions.slot_edges_s(step, position_s),
            has_started=self.playback.has_started,
            rate_bps=self.throughput.rate_bps,
            totals=totals,
            rtt_s=self._link.rtt_s,
            connections=self.connections.limit,
            may_skip=options.may_skip,
            has_fallback=self._fallback is not None,
            decoders=options.capacity.tiles,
            decoder_count=options.headset.decoders,
            decode_s=self.decode_s[first:stop],
            queued_s=self._decoders.backlog_s(first, stop, totals.now_s),
            lateness=options.capacity.lateness,
            grid=index.manifest.tiling,
            view=self._predictions.view,
            keys=self._keys.outlook(first, stop, position_s) if self._keys else None,
            _tables_of=self._tables,
            _predictions=self._predictions,
            _step=step,
        )

    def _startup_s(self, first: int) -> float:
        """The time that the first segment is given: about that of all tiles at the lowest QP."""
        sizes, segment_s = self._tables(first, first + 1)[0][0, :, -1], self.playback.segment_s
        rounds = math.ceil(len(sizes) / self.connections.limit)
        lowest_s = max(8 * int(sizes.sum()) / self.throughput.rate_bps, rounds * self._link.rtt_s)
        most_s = segment_s
        if self._keys:
            lowest_s, most_s = KEYED_STARTUP_FACTOR * lowest_s, max(segment_s, KEYED_STARTUP_S)
        return self._link.rtt_s + min(max(lowest_s, LEAST_STARTUP_SHARE * segment_s), most_s)


def _document(segment: int, path: str, body: bytes | None) -> Request:
    request = Request(segment, None, document=path)
    request.body = body
    return request
