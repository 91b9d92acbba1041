"""Bandwidth logs in rows of text. docs/traces.md describes each format."""

import math
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.traces.bandwidth import MOST_BPS, BandwidthTrace
from tilecast.traces.recordings import labels, recordings
from tilecast.traces.refusals import BANDWIDTH_CSV, NotATraceError
from tilecast.traces.table import TIME_UNITS, Table
from tilecast.traces.titles import RATE_UNITS, TIME_NAMES

RATE_NAMES = ("rate", "bandwidth", "throughput")
GNETTRACK_MARK = "DL_bitrate"
_PACKET_BYTES = 1500
# Medians of Pensieve's two columns. Above each, the rates are more likely to be kbit/s.
_USUAL_MBPS, _MOST_MBPS, _MOST_5G_MBPS = 100, 500, 2500


def read_csv(table: Table) -> BandwidthTrace:
    """A row's rate holds until the next row. The last lasts as long as the one before it."""
    times_s = table.quantity(TIME_NAMES, TIME_UNITS)
    found = recordings(table, times_s, table.find(RATE_NAMES))
    # One after another on one clock, as at a change from Wi-Fi to 4G, they are still one link.
    if any(times_s[then[0]] <= times_s[first[-1]] for first, then in pairwise(found)):
        title = next(table.header[n] for n in labels(table) if len(set(table.texts(n))) > 1)
        raise InputError(
            f'{table.path} has {len(found)} links, by its column "{title}". Give each its own file.'
        )
    table.check_times(times_s)
    starts_s, rates_bps = _by_time(times_s, _checked(table, table.quantity(RATE_NAMES, RATE_UNITS)))
    steps_s = np.diff(starts_s)
    trace = BandwidthTrace(np.append(steps_s, steps_s[-1]), rates_bps, "csv")
    if not (has_rtt := table.matching("(rtt|latency)_ms")):
        return trace
    last_rows = np.searchsorted(times_s, starts_s, side="right") - 1
    return trace.with_rtts(_numbers(table.texts(has_rtt[0]))[last_rows])


def read_pensieve(table: Table) -> BandwidthTrace:
    """As Pensieve's simulator reads it: a row's rate is that since the row before."""
    table.check_remarks("mbps")
    times_s, rates_bps = table.times_s(), table.column(1, "rate") * 1e6
    median_mbps, step_s = np.median(rates_bps) / 1e6, np.median(np.diff(times_s))
    is_named_5g = "5g" in table.path.name.lower()
    is_5g = is_named_5g or times_s[0] == step_s == 1  # Lumos5G counts its seconds from 1
    way_out = "a header line, such as time_ms,rate_kbps"
    if median_mbps > (_MOST_5G_MBPS if is_5g else _MOST_MBPS) or step_s >= 100:
        raise InputError(
            f"{table.path} does not look like seconds and Mbit/s. State its units in {way_out}."
        )
    note = f"The log states no units, so it is read as seconds and Mbit/s. If not, add {way_out}."
    notes = (note,) if median_mbps > _USUAL_MBPS and not is_named_5g else ()
    times_s, rates_bps = _by_time(times_s, _checked(table, rates_bps))
    return BandwidthTrace(np.diff(times_s), rates_bps[1:], "pensieve", notes=notes)


def read_commute_log(table: Table) -> BandwidthTrace:
    """The raw Norway 3G logs: the last two of six columns are bytes, and the ms that they took."""
    table.check_remarks("ms", "bytes")
    sizes_bytes, durations_s = table.column(4, "byte count"), table.column(5, "duration") / 1e3
    table.refuse((sizes_bytes < 0) | (durations_s < 0), "the bytes or the duration are negative")
    table.check_jumps(np.cumsum(durations_s))
    rates_bps = 8 * sizes_bytes / np.maximum(durations_s, 1e-9)
    _checked(table, rates_bps * (durations_s > 0))
    return BandwidthTrace(durations_s, rates_bps, "norway")


def read_gnettrack(table: Table) -> BandwidthTrace:
    """The UCC 5G logs. Rows that share a second are averaged, and hold until the next."""
    stamps, states = (table.texts(table.index(name)) for name in ("Timestamp", "State"))
    if 2 * states.count("I") > len(states):
        raise InputError(f"{table.path} is mostly idle, so it shows demand and not capacity")
    times_s = np.array([_seconds(stamp) for stamp in stamps])
    table.refuse(np.isnan(times_s), "the time is not written like 2019.12.16_11.49.59")
    table.check_times(times_s)
    rates_kbps = table.titled(GNETTRACK_MARK)[:, 0]
    _checked(table, rates_kbps * 1e3)
    seconds, second_of, rows = np.unique(times_s, return_inverse=True, return_counts=True)
    rates_bps = 1e3 * np.bincount(second_of, rates_kbps) / rows
    return BandwidthTrace(np.append(np.diff(seconds), 1.0), rates_bps, "gnettrack")


def read_mahimahi(path: Path, text: str) -> BandwidthTrace:
    """Each line is a millisecond at which a packet can cross. It flows from the time before."""
    times_ms = np.array(text.split(), np.int64)
    # The trace repeats, so its time 0 is also its end.
    ends_ms, packets = np.unique(np.where(times_ms, times_ms, times_ms[-1]), return_counts=True)
    steps_ms = np.diff(ends_ms, prepend=0)
    # A list of rates may rise too. As times, it has a few bursts or packets with long waits.
    is_few_bursts = len(packets) <= 20 and np.median(packets) >= 3 and np.median(steps_ms) >= 2
    is_sparse = np.median(steps_ms) >= 100 or steps_ms.max() > 3.6e6
    if (np.diff(times_ms) < 0).any() or times_ms[-1] == 0 or is_few_bursts or is_sparse:
        raise NotATraceError(
            f"{path} is one column of numbers that do not look like Mahimahi's packet times. "
            f"If they are rates, give them with their times, as {BANDWIDTH_CSV}."
        )
    durations_s = steps_ms / 1e3
    return BandwidthTrace(durations_s, 8 * _PACKET_BYTES * packets / durations_s, "mahimahi")


def _checked(table: Table, rates_bps: Floats) -> Floats:
    table.refuse(rates_bps < 0, "the rate is negative")
    table.refuse(rates_bps > MOST_BPS, "the rate is above 1 Tbit/s. Check it and its unit.")
    return rates_bps


def _by_time(times_s: Floats, rates_bps: Floats) -> tuple[Floats, Floats]:
    """Rows that share a time are averaged, unless they only draw the corners of steps."""
    shared = np.flatnonzero(np.diff(times_s) == 0)
    if shared.all() and (rates_bps[shared] == rates_bps[shared - 1]).all():
        return np.delete(times_s, shared), np.delete(rates_bps, shared)
    distinct_s, time_of, rows = np.unique(times_s, return_inverse=True, return_counts=True)
    return distinct_s, np.bincount(time_of, rates_bps) / rows


def _numbers(cells: list[str]) -> Floats:
    """NaN for a cell that is not a plain number, as where a ping got no answer."""
    return np.array([float(c) if c.replace(".", "", 1).isdecimal() else math.nan for c in cells])


def _seconds(stamp: str) -> float:
    try:
        return datetime.strptime(stamp, "%Y.%m.%d_%H.%M.%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return math.nan
