"""The decoder pool's schedule, compiled. player/decoders.py states the rules."""

from typing import Any

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.dash.timeline import INSTANT_S
from tilecast.jit import compiled

FALLBACK = -1  # in place of a region
WAITING, BEGUN, DROPPED = range(3)
Records = Any  # an array of one of the kinds of record below

# One stream's segment. Jobs are kept in the order of their arrival.
JOB = np.dtype(
    [(name, "i8") for name in ("segment", "region", "quality", "number")]
    + [(name, "f8") for name in ("arrived_s", "work_s", "picture_bytes")]
    + [(name, "f8") for name in ("first_s", "step_s", "done_s")]  # of its pictures, once begun
    + [("state", "i8")]
)
SEGMENT = np.dtype(
    [(name, "i8") for name in ("frames", "regions", "peak_decoders")]
    + [(name, "f8") for name in ("start_s", "end_s")]  # infinite until they are known
    + [(name, "f8") for name in ("tiles_ready_s", "fallback_ready_s", "work_s")]
    + [(name, "f8") for name in ("held_bytes", "frame_bytes", "peak_bytes")]
)


# The pool itself, as an array of one record: Numba takes that far faster than a named tuple.
POOL = np.dtype(
    [(name, "i8") for name in ("decoders", "first_segment", "jobs")]
    + [(name, "f8") for name in ("memory_bytes", "switch_s", "frame_s")]
    + [("fallback_bytes", "f8")]  # of the memory, kept free of tiles
    + [("clock_s", "f8")]  # all that happens before this has been worked out
)


@compiled()
def held_frames(memory_bytes: float, picture_bytes: float, frames: int) -> int:
    """A segment that would take over half of the memory is decoded in step with playback."""
    return max(1, int(min(frames, memory_bytes / 2 / picture_bytes)))


@compiled()
def add(jobs: Records, pools: Records, values: Floats) -> None:
    """`values` has the first seven fields of each new job."""
    for at in range(0, len(values), 7):
        job = jobs[pools[0].jobs]
        job.segment, job.region, job.quality = values[at], values[at + 1], values[at + 2]
        job.number, job.arrived_s, job.work_s = values[at + 3], values[at + 4], values[at + 5]
        job.picture_bytes, job.state = values[at + 6], WAITING
        pools[0].jobs += 1


@compiled()
def run(jobs: Records, segments: Records, pools: Records, now_s: float, up_to: int) -> float:
    """Begin the jobs that are due by `now_s`. Returns when the next one is due."""
    pool = pools[0]
    jobs, clock_s = jobs[: pool.jobs], pool.clock_s
    while True:
        head, busy, free_s, arrival_s = -1, 0, np.inf, np.inf
        for index, job in enumerate(jobs):
            if job.arrived_s > clock_s:
                arrival_s = job.arrived_s
                break
            if job.state == BEGUN and job.done_s > clock_s:
                busy, free_s = busy + 1, min(free_s, job.done_s)
            elif job.state == WAITING and (head < 0 or _rank(job) < _rank(jobs[head])):
                head = index
        start_s, needed_bytes = np.inf, 0.0
        segment = jobs[head].segment if head >= 0 else -1
        # A later segment's job can delay an earlier one's only by beginning before that arrives.
        if head >= 0 and (segment <= up_to or arrival_s < np.inf):
            needed_bytes = _needed_bytes(jobs, jobs[head], segments[segment], pool, clock_s)
            if needed_bytes < 0:
                jobs[head].state = DROPPED
                continue
            gate_s = 0.0 if segment == pool.first_segment else segments[segment - 1].start_s
            start_s = max(clock_s, gate_s, free_s if busy >= pool.decoders else 0.0)
            start_s = max(start_s, _room_s(segments, segment, needed_bytes, pool))
        if arrival_s <= start_s and arrival_s < np.inf:
            clock_s = arrival_s
        elif start_s > now_s or start_s == np.inf:
            pool.clock_s = clock_s
            return start_s
        else:
            clock_s = start_s
            _begin(jobs, jobs[head], segments, pool, start_s, needed_bytes)


@compiled()
def _rank(job: Any) -> int:
    return 2 * job.segment + (job.region != FALLBACK)


@compiled()
def _needed_bytes(jobs: Records, job: Any, segment: Any, pool: Any, now_s: float) -> float:
    """Negative if a better quality has arrived, or if its segment alone would pass the memory."""
    is_upgrade = False
    for other in jobs:
        if other.segment == job.segment and other.region == job.region:
            if other.quality < job.quality and other.arrived_s <= now_s:
                return -1.0
            is_upgrade |= other.state == BEGUN
    if is_upgrade:
        return 0.0  # it overwrites the pictures that it replaces
    frames = held_frames(pool.memory_bytes, job.picture_bytes, segment.frames)
    kept_bytes = pool.fallback_bytes * (segment.fallback_ready_s == np.inf)
    fits = segment.held_bytes + frames * job.picture_bytes + kept_bytes <= pool.memory_bytes
    return frames * job.picture_bytes if fits or job.region == FALLBACK else -1.0


@compiled()
def _room_s(segments: Records, number: int, needed_bytes: float, pool: Any) -> float:
    """When enough pictures will have been shown to make room for more."""
    nearby, room_s = segments[max(number - 1, 0) : number + 2], 0.0
    excess_bytes = needed_bytes - pool.memory_bytes
    for segment in nearby:
        excess_bytes += segment.held_bytes
    for segment in nearby:
        if excess_bytes > 0 and segment.held_bytes and segment.end_s < np.inf:
            left_bytes = max(0.0, segment.held_bytes - excess_bytes)
            room_s = segment.end_s - left_bytes / segment.frame_bytes * pool.frame_s
            excess_bytes -= segment.held_bytes
    return room_s


@compiled()
def _begin(
    jobs: Records, job: Any, segments: Records, pool: Any, start_s: float, needed_bytes: float
) -> None:
    segment = segments[job.segment]
    job.done_s = start_s + job.work_s
    if job.done_s > segment.end_s - pool.frame_s + INSTANT_S:  # not even its last frame would show
        job.state = DROPPED
        return
    job.state, job.step_s = BEGUN, (job.work_s - pool.switch_s) / segment.frames
    job.first_s = start_s + pool.switch_s + job.step_s
    # The earliest start of the segment at which this stream misses no frame.
    ready_s = job.first_s + (segment.frames - 1) * max(0.0, job.step_s - pool.frame_s)
    if job.region == FALLBACK:
        segment.fallback_ready_s = min(segment.fallback_ready_s, ready_s)
    elif needed_bytes:
        segment.regions += 1
        segment.tiles_ready_s = max(segment.tiles_ready_s, ready_s)
    segment.work_s += job.work_s
    segment.held_bytes += needed_bytes
    segment.frame_bytes += job.picture_bytes * (needed_bytes > 0)
    waiting = segment.frames - held_frames(pool.memory_bytes, job.picture_bytes, segment.frames)
    if waiting:
        due_s = 0.0 if job.segment == pool.first_segment else segments[job.segment - 1].end_s
        due_s = segment.start_s if segment.start_s < np.inf else max(due_s, ready_s)
        job.done_s = max(job.done_s, due_s + waiting * pool.frame_s)

    busy, used_bytes = 0, 0.0
    for other in jobs:
        busy += other.state == BEGUN and other.done_s > start_s
    for each in segments[max(job.segment - 1, 0) : job.segment + 2]:
        if each.held_bytes:
            left_frames = max(0.0, each.end_s - start_s) / pool.frame_s
            used_bytes += min(each.held_bytes, each.frame_bytes * left_frames)
    segment.peak_decoders = max(segment.peak_decoders, busy)
    segment.peak_bytes = max(segment.peak_bytes, used_bytes)


@compiled()
def backlog_s(
    jobs: Records, segments: Records, pools: Records, first: int, stop: int, now_s: float
) -> Floats:
    run(jobs, segments, pools, now_s, len(segments))
    work_s = np.zeros(stop - first)
    for job in jobs[: pools[0].jobs]:
        for segment in range(first, stop):
            if job.state == BEGUN and job.done_s > now_s:
                work_s[segment - first] += job.done_s - now_s
            elif job.state == WAITING and first <= job.segment <= segment:
                work_s[segment - first] += job.work_s
    return work_s


@compiled()
def shown(jobs: Records, segments: Records, pools: Records, number: int, regions: int) -> Ints:
    """The shown jobs' numbers, regions, qualities and first frames, in the order of covering."""
    run(jobs, segments, pools, np.inf, number)
    jobs, segment, frame_s = jobs[: pools[0].jobs], segments[number], pools[0].frame_s
    on_time = np.full(regions + 1, -1)  # the last place is the fallback's
    from_frames = np.full(len(jobs), segment.frames)
    for index, job in enumerate(jobs):
        if job.segment == number and job.state == BEGUN:
            late_s, gain_s = job.first_s - segment.start_s - INSTANT_S, frame_s - job.step_s
            if late_s <= min(0.0, (segment.frames - 1) * gain_s):
                on_time[job.region] = index  # one that began later is a better one
            elif gain_s > 0 and job.region != FALLBACK:
                from_frames[index] = min(int(np.ceil(late_s / gain_s)), segment.frames)
    order, best, count = np.empty(len(jobs), np.int64), np.full(regions, 1 << 30), 0
    if on_time[FALLBACK] >= 0 and on_time[:FALLBACK].min() < 0:
        order[0], count = on_time[FALLBACK], 1
    for index in on_time[:FALLBACK]:
        if index >= 0:
            order[count], count, best[jobs[index].region] = index, count + 1, jobs[index].quality
    first_late = count
    for frame in range(from_frames.min(), segment.frames):
        for index, job in enumerate(jobs):
            if from_frames[index] == frame and job.quality < best[job.region]:
                order[count], count, best[job.region] = index, count + 1, job.quality
    rows = np.zeros((4, count), np.int64)
    for row in range(count):
        job = jobs[order[row]]
        rows[0, row], rows[1, row], rows[2, row] = job.number, job.region, job.quality
        rows[3, row] = from_frames[order[row]] * (row >= first_late)
    return rows


@compiled()
def drop_played(jobs: Records, pools: Records, segment: int) -> int:
    """Keep only the later segments' jobs. Returns their count."""
    count = 0
    for index in range(pools[0].jobs):
        if jobs[index].segment > segment:
            jobs[count], count = jobs[index], count + 1
    pools[0].jobs = count
    return count
