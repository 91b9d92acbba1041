"""Bandwidth logs in JSON: Sabre's, E3PO's and iperf3's. docs/traces.md describes each."""

import json
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from tilecast.errors import InputError
from tilecast.traces.bandwidth import MOST_BPS, BandwidthTrace
from tilecast.traces.refusals import UnknownFormatError
from tilecast.traces.table import LONGEST_S

_NOT_SPACE = re.compile(r"\S")
_Model = TypeVar("_Model", bound=BaseModel)
_Milliseconds = Annotated[float, Field(ge=0, le=LONGEST_S * 1e3)]


class _SabrePeriod(BaseModel, allow_inf_nan=False):
    duration_ms: _Milliseconds
    rate: float = Field(ge=0, le=MOST_BPS / 1e3, alias="bandwidth_kbps")
    rtt_ms: _Milliseconds | None = Field(None, alias="latency_ms")


class _E3poPeriod(_SabrePeriod):
    rate: float = Field(ge=0, le=MOST_BPS / 8e6, alias="throughput_MBps")
    rtt_ms: _Milliseconds | None = None


class _IperfSum(BaseModel, allow_inf_nan=False):
    seconds: float = Field(ge=0, le=LONGEST_S)
    bits_per_second: float = Field(ge=0, le=MOST_BPS)
    start: float = 0
    end: float = math.inf
    omitted: bool = False
    lost_packets: int | None = None  # only the receiver of UDP knows it

    @property
    def counts(self) -> bool:
        """The interval in which --omit ends may have lost bytes. Its clock then starts again."""
        return not self.omitted and self.end - self.start >= 0.9 * self.seconds


class _IperfInterval(BaseModel):
    sum: _IperfSum
    sum_bidir_reverse: _IperfSum | None = None


class _IperfEvent(BaseModel):
    event: str
    data: Any = None


def read_json(path: Path, text: str) -> BandwidthTrace:
    match _documents(path, text):
        case [[{"throughput_MBps": _} as first, *_] as periods] if "bandwidth_kbps" not in first:
            return _read_periods(path, periods, _E3poPeriod, 8e6, "e3po")
        case [[{"bandwidth_kbps": _}, *_] as periods]:
            return _read_periods(path, periods, _SabrePeriod, 1e3, "sabre")
        case [{"intervals": list(intervals)} as test] if "start" in test or any(
            isinstance(each, dict) and "sum" in each for each in intervals
        ):
            return _read_iperf(path, test)
        case [{"start": _, "intervals": _}, *_] as tests:
            raise InputError(f"{path} holds {len(tests)} iperf3 tests. Give each its own file.")
        case [{"event": "start", "data": _}, *_] as events:
            return _read_iperf(path, _joined(path, events))
    raise UnknownFormatError.of(path, "this JSON is not a log of Sabre, E3PO or iperf3")


def _documents(path: Path, text: str) -> list[Any]:
    """iperf3 appends each test to its log file, and with --json-stream each interval."""
    documents, end, decoder = [], 0, json.JSONDecoder()
    try:
        while start := _NOT_SPACE.search(text, end):
            document, end = decoder.raw_decode(text, start.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}"
        raise UnknownFormatError.of(place, f"this is not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise UnknownFormatError.of(path, "this JSON is too deep, or a number too long") from None
    return documents


def _read_periods(
    path: Path, written: Any, model: type[_SabrePeriod], unit_bps: float, format: str
) -> BandwidthTrace:
    periods = _checked(path, written, model, "period")
    return BandwidthTrace(
        np.array([period.duration_ms / 1e3 for period in periods]),
        np.array([period.rate * unit_bps for period in periods]),
        format,
    ).with_rtts(np.array([period.rtt_ms for period in periods], float))


def _joined(path: Path, events: Any) -> dict[str, Any]:
    """The lines of --json-stream, as the one document that --json gives."""
    data = defaultdict(list)
    for event in _checked(path, events, _IperfEvent, "line"):
        data[event.event].append(event.data)
    if len(data["start"]) > 1:
        raise InputError(f"{path} holds {len(data['start'])} iperf3 tests. Give each its own file.")
    error = next(iter(data["error"]), None)
    return {"start": data["start"][0], "intervals": data["interval"], "error": error}


def _read_iperf(path: Path, test: dict[str, Any]) -> BandwidthTrace:
    intervals = _checked(path, test["intervals"], _IperfInterval, "interval")
    sums = [each.sum for each in intervals if each.sum.counts]
    if not sums:
        cause = test.get("error") or "it has no intervals"
        raise InputError(f"{path}: iperf3 measured nothing ({cause}). Run the test again.")
    notes = [f"iperf3 ended early: {test['error']}."] if test.get("error") else []
    match test:
        case {"start": {"test_start": dict(settings)}}:
            is_udp = settings.get("protocol") == "UDP"
        case _:
            settings, is_udp = {}, False
    if settings.get("bidir") or any(each.sum_bidir_reverse for each in intervals):
        raise InputError(f"{path} measures both directions. Run iperf3 with -R and no --bidir.")
    if is_udp and sums[0].lost_packets is None:
        raise InputError(
            f"{path} has what iperf3 sent over UDP, and not what arrived. Run it with -R, or give "
            "the receiver's log."
        )
    if is_udp or settings.get("target_bitrate"):
        notes.append("iperf3 sent at a limited rate (-b), so the link may be faster than its log.")
    return BandwidthTrace(
        np.array([each.seconds for each in sums]),
        np.array([each.bits_per_second for each in sums]),
        "iperf3",
        notes=tuple(notes),
    )


def _checked(path: Path, items: list[Any], model: type[_Model], item: str) -> list[_Model]:
    checked = []
    for number, each in enumerate(items, 1):
        try:
            checked.append(model.model_validate(each))
        except ValidationError as error:
            problem = error.errors()[0]
            place = ", ".join([f"{item} {number}", *map(str, problem["loc"])])
            cause = problem["msg"] if problem["loc"] else "this is not a JSON object"
            raise InputError(f"{path}: {place}: {cause}") from None
    return checked
