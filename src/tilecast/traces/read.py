"""Reading a trace of any kind. Its format is told from its content."""

import re
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from tilecast.errors import InputError
from tilecast.stored import legible, require_file
from tilecast.traces import bandwidth_formats, head_csv, head_formats, imt, series, sixdof_formats
from tilecast.traces.bandwidth import BandwidthTrace
from tilecast.traces.bandwidth_json import read_json
from tilecast.traces.head import HeadTrace
from tilecast.traces.layout import NUMBER
from tilecast.traces.profiles import LEAST_BPS, is_profile, parse_profile
from tilecast.traces.refusals import NotATraceError, UnknownFormatError
from tilecast.traces.synthetic import SYNTHETIC, synthetic_viewer
from tilecast.traces.table import Table
from tilecast.traces.titles import TIME_NAMES

MAX_FILE_BYTES = 64 << 20
_YEAR_2001 = 1e9  # in Unix time
_JSON = re.compile(r'\s*(\{|\[\s*([][{"]|[-\d.eE]+\s*,))')
_MAHIMAHI = re.compile(r"\s*+(?:[0-9]{1,15}[ \t]*+(?:\n\s*+|\Z))++")

Source = str | PathLike[str]
_Reader = Callable[[Table], HeadTrace | list[HeadTrace] | BandwidthTrace]
# Formats that are known by the title of one column.
_MARKED: dict[str, _Reader] = {
    bandwidth_formats.GNETTRACK_MARK: bandwidth_formats.read_gnettrack,
    sixdof_formats.QUESTSET_MARK: sixdof_formats.read_questset,
    sixdof_formats.EYENAVGS_MARK: sixdof_formats.read_eyenavgs,
    sixdof_formats.CWI_MARK: sixdof_formats.read_cwi,
}


def read_head(source: Source) -> HeadTrace:
    trace = read_trace(source)
    if not isinstance(trace, HeadTrace):
        raise InputError(f"{source} is a bandwidth trace ({trace.format}), not a head trace")
    return trace


def read_bandwidth(source: Source) -> BandwidthTrace:
    trace = read_trace(source)
    if not isinstance(trace, BandwidthTrace):
        raise InputError(f"{source} is a head trace ({trace.format}), not a bandwidth trace")
    return trace


def read_trace(source: Source) -> HeadTrace | BandwidthTrace:
    """A file, a bandwidth profile, or the word "synthetic" for the synthetic viewer.

    Of a file with several viewers, FILE#2 is the second.
    """
    if source == SYNTHETIC:
        return synthetic_viewer()
    path, number = Path(source), None
    if not path.exists() and (pick := re.fullmatch(r"(.+)#(\d+)", str(source))):
        path, number = Path(pick[1]), int(pick[2])
    is_text = isinstance(source, str) and is_profile(source)
    found = parse_profile(str(source)) if is_text else read_file(path)
    if isinstance(found, BandwidthTrace):
        if number not in (None, 1):
            raise InputError(f"{path} holds one link. Name it without #{number}.")
        if not (found.duration_s and found.mean_bps >= LEAST_BPS):
            raise InputError(f"{source} carries nothing, or under {LEAST_BPS} bit/s on average")
        return found
    if number is None and len(found) == 1:
        return found[0]
    if number is None or not 1 <= number <= len(found):
        raise InputError(f"{path} holds {len(found)} viewers. Name one, like {path.name}#1.")
    return found[number - 1]


def read_file(path: Path, heads_only: bool = False) -> list[HeadTrace] | BandwidthTrace:
    require_file(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES >> 20} MiB"
        raise NotATraceError(f"{path} is not a trace, or passes the limit of {limit}")
    text = path.read_text("utf-8-sig", "replace")
    if "\0" in text:
        raise UnknownFormatError.of(path, "it is not UTF-8 text")
    if _JSON.match(text) or _MAHIMAHI.fullmatch(text):
        if heads_only:
            raise UnknownFormatError.of(path, "it is not a table of poses")
        read_log = read_json if _JSON.match(text) else bandwidth_formats.read_mahimahi
        return read_log(path, text)
    table = Table.parse(path, text)
    reader = _reader_with_header(table) if table.header else _reader_without_header(table)
    if heads_only and reader.__module__ == bandwidth_formats.__name__:
        raise UnknownFormatError.of(path, "it is not a table of poses")
    table.check_width()
    found = reader(table)
    if isinstance(found, BandwidthTrace):
        return found
    heads = [found] if isinstance(found, HeadTrace) else found
    return [replace(h, viewer=legible(h.viewer), video=legible(h.video)) for h in heads]


def _reader_with_header(table: Table) -> _Reader:
    # A run's frames and exported predictions have angles too, and may lie among the traces.
    if table.find(["yaw", "pitch"]) and table.find(TIME_NAMES) and not table.find(["horizon"]):
        return head_csv.read_csv
    if table.has("PlaybackTime") and table.find(["unitquaternion"]):
        return head_formats.read_wu
    if all(map(table.matching, head_formats.DAVID_TITLES)):
        return head_formats.read_david
    for mark, reader in _MARKED.items():
        if table.has(mark):
            return reader
    if table.find(bandwidth_formats.RATE_NAMES):
        return bandwidth_formats.read_csv
    raise UnknownFormatError.of(table.path, "its columns are not a trace's")


def _reader_without_header(table: Table) -> _Reader:
    if series.is_series(table):
        return series.read_series
    # Prose may have numbers in it too.
    is_numeric = any(NUMBER.fullmatch(row.cells[0]) for row in table.rows[:2])
    match table.width if is_numeric else 0:
        case 2:
            return bandwidth_formats.read_pensieve
        # Four columns could hold any angles in any order. Only the name says that these are Jin's.
        case 4 if head_formats.JIN_NAME.fullmatch(table.path.stem):
            return head_formats.read_jin
        case 6 if np.median(table.column(0, "time")) > _YEAR_2001:
            return bandwidth_formats.read_commute_log
        case 6:
            return imt.read_imt
        case 8:
            return head_formats.read_nasrabadi
    raise UnknownFormatError.of(table.path, "it has no header that titles its columns")
