"""The formats of bandwidth logs. docs/traces.md describes each."""

import math
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from tilecast.errors import InputError
from tilecast.traces.bandwidth import BandwidthTrace
from tilecast.traces.table import NotATraceError, Table

RATE_NAMES = ("rate", "bandwidth", "throughput")
GNETTRACK_MARK = "DL_bitrate"
_PACKET_BYTES = 1500
_RATE_UNITS = {"bps": 1.0, "kbps": 1e3, "mbps": 1e6}
_MOST_PENSIEVE_MBPS = 500  # a median above this is more likely kbit/s


def read_csv(table: Table) -> BandwidthTrace:
    """A row's rate holds until the next row. The last lasts as long as the one before it."""
    steps_s = np.diff(table.times_s())
    rates_bps = table.quantity(RATE_NAMES, _RATE_UNITS)
    table.refuse(rates_bps < 0, "the rate is negative")
    return BandwidthTrace(np.append(steps_s, steps_s[steps_s > 0][-1]), rates_bps, "csv")


def read_pensieve(table: Table) -> BandwidthTrace:
    """As Pensieve's simulator reads it: a row's rate is that since the row before."""
    steps_s, rates_mbps = np.diff(table.times_s()), table.column(1, "rate")
    table.refuse(rates_mbps < 0, "the rate is negative")
    if np.median(rates_mbps) > _MOST_PENSIEVE_MBPS or np.median(steps_s) >= 100:
        raise InputError(
            f"{table.path} does not look like seconds and Mbit/s. State its units in a header "
            "line, such as time_ms and rate_kbps."
        )
    return BandwidthTrace(steps_s, rates_mbps[1:] * 1e6, "pensieve")


def read_commute_log(table: Table) -> BandwidthTrace:
    """The raw Norway 3G logs: the last two of six columns are bytes, and the ms that they took."""
    sizes_bytes, durations_s = table.column(4, "byte count"), table.column(5, "duration") / 1e3
    table.refuse((sizes_bytes < 0) | (durations_s < 0), "the bytes or the duration are negative")
    return BandwidthTrace(durations_s, 8 * sizes_bytes / np.maximum(durations_s, 1e-9), "norway")


def read_gnettrack(table: Table) -> BandwidthTrace:
    """The UCC 5G logs. Rows that share a second are averaged, and hold until the next."""
    stamps, states = (table.texts(table.index(name)) for name in ("Timestamp", "State"))
    if 2 * states.count("I") > len(states):
        raise InputError(f"{table.path} is mostly idle, so it shows demand and not capacity")
    times_s = np.array([_seconds(stamp) for stamp in stamps])
    table.refuse(np.isnan(times_s), "the time is not written like 2019.12.16_11.49.59")
    table.refuse(np.diff(times_s, prepend=times_s[0]) < 0, "the time goes backwards")
    rates_kbps = table.titled(GNETTRACK_MARK)[:, 0]
    table.refuse(rates_kbps < 0, "the rate is negative")
    seconds, second_of, rows = np.unique(times_s, return_inverse=True, return_counts=True)
    rates_bps = 1e3 * np.bincount(second_of, rates_kbps) / rows
    return BandwidthTrace(np.append(np.diff(seconds), 1.0), rates_bps, "gnettrack")


def _seconds(stamp: str) -> float:
    try:
        return datetime.strptime(stamp, "%Y.%m.%d_%H.%M.%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return math.nan


def read_mahimahi(path: Path, text: str) -> BandwidthTrace:
    """Each line is a millisecond at which a packet can cross. It flows from the time before."""
    times_ms = np.array(text.split(), np.int64)
    if (np.diff(times_ms) < 0).any() or times_ms[-1] == 0:
        raise NotATraceError(
            f"{path} is one column of numbers that are not Mahimahi's rising times. For rates, "
            "give two columns under a header such as time_s,rate_mbps."
        )
    # The trace repeats, so its time 0 is also its end.
    ends_ms, packets = np.unique(np.where(times_ms, times_ms, times_ms[-1]), return_counts=True)
    durations_s = np.diff(ends_ms, prepend=0) / 1e3
    return BandwidthTrace(durations_s, 8 * _PACKET_BYTES * packets / durations_s, "mahimahi")


class _SabrePeriod(BaseModel):
    duration_ms: float = Field(ge=0, allow_inf_nan=False)
    bandwidth_kbps: float = Field(ge=0, allow_inf_nan=False)


def read_sabre(path: Path, text: str) -> BandwidthTrace:
    """Its `latency_ms` is a constant and not a measurement, so it is left to --rtt."""
    try:
        periods = TypeAdapter(list[_SabrePeriod]).validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        match problem["loc"]:
            case (int(index), field):
                cause = f"period {index + 1}, {field}: {problem['msg']}"
            case _:
                cause = f"not Sabre's JSON list of periods: {problem['msg']}"
        raise NotATraceError(f"{path}: {cause}") from None
    return BandwidthTrace(
        np.array([period.duration_ms / 1e3 for period in periods]),
        np.array([period.bandwidth_kbps * 1e3 for period in periods]),
        "sabre",
    )
