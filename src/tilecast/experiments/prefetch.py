"""`tilecast prefetch`: fetching an AR scene's objects ahead of the viewer, on the link model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tilecast.arrays import Floats, Ints
from tilecast.client.player.throughput import SHORT_WINDOW_S, ThroughputEstimator
from tilecast.errors import InputError
from tilecast.network.connections import HEADER_BYTES, Connections
from tilecast.network.link import Transfer
from tilecast.network.network import Network
from tilecast.options import written_like
from tilecast.predictors.ace.access import STEP_S, Visit
from tilecast.predictors.ace.patterns import Matcher, Patterns
from tilecast.predictors.ace.scene import ArScene
from tilecast.predictors.ace.study import ACE, PatternSettings, Study
from tilecast.predictors.corpus import CorpusSettings
from tilecast.predictors.evaluation.metrics import Viewers
from tilecast.predictors.evaluation.results import Evaluation, Evaluations
from tilecast.predictors.split import Part
from tilecast.solvers.deadlines import NOTHING, pack
from tilecast.traces.bandwidth import DEFAULT_RTT_MS, BandwidthTrace
from tilecast.traces.read import Source, read_bandwidth

CONNECTIONS = 6
AHEAD_STEPS = np.arange(0, 200, 5)  # 20 s
WORST_WORTH = 0.75  # of the coarsest version, where the best is worth 1 and nothing 0
DISCOUNT_S = 5.0  # what is needed later can be fetched later
SURPRISE = 0.3  # the chance, shared among the objects, that the patterns are wrong
FIRST_GUESS_BPS = 20e6
MEASURES = ("missing_s", "coarse_s", "worth", "megabytes")


class PrefetchSettings(PatternSettings, CorpusSettings):
    policies: Annotated[list[str], written_like("ace,nearest"), Field(min_length=1)] = [  # noqa: RUF012
        ACE,
        "nearest",
        "nearest-jump",
        "in-view",
    ]
    """ace, nearest, nearest-jump, in-view, or a model from `train ace`"""
    split: str | None = None
    """a split file, or "shipped" (default: viewers dealt at random)"""
    part: Part = "test"
    """the part of the split to measure on"""
    rtt_ms: float | None = Field(None, ge=0, le=10_000)
    """the round trip, in ms (default: the log's own, or 40)"""
    overwrite: bool = False
    """replace the results that are in the --out folder"""


@dataclass(frozen=True, slots=True)
class Moment:
    """What a prefetcher may know. Qualities run from the best, and one past the last is none."""

    watched: int
    in_view_m: Floats  # [objects]: the distance, or infinity
    distances_m: Floats  # [objects], to where each is or will appear
    have: Ints  # [objects]: the best quality that has arrived or is on its way
    takes_s: Floats  # [objects, qualities]: each request's time on the link


Prefetcher = Callable[[Moment], list[tuple[int, int]]]
"""Called at each step. It gives (object, quality) in the order of sending."""


def _worth(qualities: int) -> Floats:
    return np.append(np.linspace(1, WORST_WORTH, qualities), 0)


def in_turn(moment: Moment, only_in_view: bool, stepwise: bool) -> list[tuple[int, int]]:
    """The nearest first: each one's coarsest version, then each one's next, or else its best."""
    distances_m = moment.in_view_m if only_in_view else moment.distances_m
    order = [each for each in np.argsort(distances_m).tolist() if np.isfinite(distances_m[each])]
    qualities = range(moment.takes_s.shape[1])[::-1]
    passes = qualities if stepwise else (qualities[0], 0)
    return [(each, quality) for quality in passes for each in order]


BASELINES: dict[str, Prefetcher] = {
    "nearest": partial(in_turn, only_in_view=False, stepwise=True),
    "nearest-jump": partial(in_turn, only_in_view=False, stepwise=False),
    "in-view": partial(in_turn, only_in_view=True, stepwise=True),
}


class ByPattern:
    """The requests that add most to the expected worth of what is watched, for their time."""

    def __init__(self, patterns: Patterns) -> None:
        self._matcher = Matcher(patterns, AHEAD_STEPS)

    def __call__(self, moment: Moment) -> list[tuple[int, int]]:
        ahead_s, (objects, qualities) = AHEAD_STEPS * STEP_S, moment.takes_s.shape
        nearness = 1 / np.maximum(moment.distances_m, 0.5) ** 2
        chances = (
            self._matcher.chances(moment.watched)[:, :-1] + SURPRISE * nearness / nearness.sum()
        )
        needed = (chances * np.exp(-ahead_s / DISCOUNT_S)[:, None])[::-1].cumsum(axis=0)[::-1]
        arrives = np.minimum(np.searchsorted(ahead_s, moment.takes_s), len(ahead_s) - 1)
        worth = _worth(qualities)
        added = np.maximum(worth[:-1] - worth[moment.have, None], 0)
        gain = added * needed[arrives, np.arange(objects)[:, None]]
        # Room for any one request, so that a slow link is never left idle.
        room_s = np.array([max(DISCOUNT_S, moment.takes_s[gain > 0].min(initial=math.inf))])
        chosen, ratio, _ = pack(
            gain[None], moment.takes_s[None], room_s, np.zeros((1, objects), bool)
        )
        order = np.argsort(-ratio[0]).tolist()
        return [(each, int(chosen[0, each])) for each in order if chosen[0, each] != NOTHING]


def play(
    scene: ArScene, visit: Visit, capacity: BandwidthTrace, rtt_s: float, prefetcher: Prefetcher
) -> tuple[float, float, float, float]:
    """The `MEASURES` of one visit."""
    size_bytes = np.rint(1e6 * np.array([each.megabytes for each in scene.objects])).astype(int)
    objects, none = size_bytes.shape
    capacity = capacity.fitted(len(visit.watched) * STEP_S)
    link = Network(capacity, rtt_s, CONNECTIONS, cmcd=False).link()
    connections, estimator = (
        Connections[Transfer](link, CONNECTIONS),
        ThroughputEstimator(SHORT_WINDOW_S),
    )
    brings: dict[Transfer, tuple[int, int]] = {}
    held, have = np.full(objects, none), np.full(objects, none)
    steps = np.arange(len(visit.watched))
    places_m = scene.places_m(steps * STEP_S, visit.known_triggers_s(scene, steps), hides=False)
    distances_m = np.linalg.norm(places_m - visit.positions_m[:, None], axis=-1)
    shown: list[int] = []
    asked_bytes = 0
    for step, watched in enumerate(visit.watched.tolist()):
        shown += [held[watched]] * (watched >= 0)
        estimator.update(totals := connections.totals())
        bytes_per_s = (estimator.rate_bps if totals.carried_bytes else FIRST_GUESS_BPS) / 8
        takes_s = size_bytes / bytes_per_s
        moment = Moment(watched, visit.in_view_m[step], distances_m[step], have, takes_s)
        # Under any policy, what is watched and was never asked for does not wait its turn.
        urgent = [(watched, none - 1)] * bool(watched >= 0 and have[watched] == none)
        for thing, quality in urgent + prefetcher(moment):
            # Only enough to keep the link busy until the next step, which may know better.
            is_busy = asked_bytes - totals.carried_bytes > bytes_per_s * (rtt_s + STEP_S)
            if not connections.free or (is_busy and (thing, quality) not in urgent):
                break
            if quality < have[thing]:
                have[thing] = quality
                asked_bytes += size_bytes[thing, quality] + HEADER_BYTES
                brings[transfer := Transfer()] = thing, quality
                connections.send(transfer)
                link.answer(transfer, int(size_bytes[thing, quality]))
        while link.now_s < (step + 1) * STEP_S:
            link.advance((step + 1) * STEP_S)
            for thing, quality in map(brings.pop, connections.collect()):
                held[thing] = min(held[thing], quality)
    missing, below_best = shown.count(none), np.count_nonzero(shown)
    worth = float(_worth(none)[shown].mean())
    megabytes = connections.totals().carried_bytes / 1e6
    return missing * STEP_S, float(below_best - missing) * STEP_S, worth, megabytes


def prefetch(
    scene: Source,
    *,
    traces: Source,
    bandwidths: Source | Sequence[Source],
    out: Source | None = None,
    **settings: Any,
) -> list[Evaluation]:
    """Each policy's measures, by link. `settings` are the fields of `PrefetchSettings`."""
    chosen = PrefetchSettings.checked(**settings)
    sources = [bandwidths] if isinstance(bandwidths, str | PathLike) else bandwidths
    with Evaluations.claim(out, "prefetch", chosen.overwrite):
        results = _measure(scene, traces, sources, chosen)
        if out:
            Evaluations(by="link", entries=results).write(Path(out))
    return results


def _measure(
    scene: Source, traces: Source, sources: Sequence[Source], chosen: PrefetchSettings
) -> list[Evaluation]:
    is_told_apart = len({Path(each).name for each in sources}) == len(sources)
    links = {Path(s).name if is_told_apart else str(s): read_bandwidth(s) for s in sources}
    if chosen.rtt_ms is not None:
        links = {label: link.without_rtts() for label, link in links.items()}
    rtt_s = (DEFAULT_RTT_MS if chosen.rtt_ms is None else chosen.rtt_ms) / 1000
    study = Study.read(scene, traces, chosen, chosen.split, chosen)
    makers = {name: _maker(name, study) for name in chosen.policies}
    visits = [each for each in study.visits(chosen.part) if each.sees_anything]
    names = [each.head.viewer for each in visits]
    viewers, results = Viewers(np.unique(names, return_inverse=True)[1]), []
    for name, (make, fingerprints) in makers.items():
        measures: dict[str, dict[str, Any]] = {each: {} for each in MEASURES}
        for label, link in links.items():
            rows = [play(study.scene, each, link, rtt_s, make()) for each in visits]
            for measure, values in zip(MEASURES, np.transpose(rows), strict=True):
                measures[measure][label] = viewers.mean(values)
        seen = {each.head.viewer for each in visits if each.head.fingerprint in fingerprints}
        counts = len(set(names)), len(visits), sum(len(each.watched) for each in visits), len(seen)
        results.append(Evaluation(name, *counts, False, study.notes, measures))
    return results


def _maker(name: str, study: Study) -> tuple[Callable[[], Prefetcher], list[str]]:
    """What makes the policy anew for each visit, and the traces that it learnt from."""
    if name in BASELINES:
        return lambda: BASELINES[name], []
    if name != ACE and not Path(name).exists():
        raise InputError(f"{name} is no model file, and none of {', '.join([ACE, *BASELINES])}")
    patterns = study.patterns(name)
    return partial(ByPattern, patterns), patterns.fingerprints
