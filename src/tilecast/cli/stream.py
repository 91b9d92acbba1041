from typing import Any

from tilecast.cli.output import readable, say, show
from tilecast.cli.parser import Parser
from tilecast.client.api import is_url, stream, stream_many
from tilecast.client.metrics.audience import Audience
from tilecast.client.metrics.results import SegmentResult
from tilecast.client.settings import AudienceSettings, StreamSettings
from tilecast.errors import InputError

HEAD_HELP = 'a head trace, or "synthetic"'
BANDWIDTH_HELP = "a rate (10M), a log, steps:8M,2M,every=5, fluctuating:4M,seed=1, or none"
HEADLINES = (
    *("policy", "predictor", "ws_psnr_db", "ws_psnr_p5_db", "stall_s", "startup_s", "played_s"),
    *("bytes", "wasted_bytes", "fallback_share", "wall_s"),
)


def add_arguments(parser: Parser) -> None:
    parser.add_argument("package", metavar="PACKAGE|URL")
    parser.add_argument("--head", required=True, metavar="FILE", help=HEAD_HELP)
    parser.add_argument("--bandwidth", required=True, metavar="LINK", help=BANDWIDTH_HELP)
    parser.add_argument("--out", metavar="RUN", help="a new folder for the run's logs")
    parser.add_argument(
        "--trace",
        nargs="?",
        const=True,
        default=False,
        metavar="FILE",
        help="log each plan and request, for Perfetto (default file: trace.json in --out)",
    )
    parser.add_json()
    parser.add_settings(AudienceSettings)
    parser.add_settings(StreamSettings)


def run(package: str, as_json: bool, trace: str | bool, **options: Any) -> None:
    if options.keys() & AudienceSettings.model_fields.keys():
        if trace:
            raise InputError("--trace follows one viewer, so it can't be used with --viewers")
        audience = stream_many(package, **options)
        show(audience.model_dump(mode="json") if as_json else _headlines(audience), as_json)
        for note in dict.fromkeys(note for each in audience.sessions for note in each.notes):
            say(f"note: {note}")
        return
    on_segment = _log if is_url(package) else None
    summary = stream(package, trace=trace, on_segment=on_segment, **options).summary
    values = summary.model_dump(mode="json")
    show(values if as_json else {name: values[name] for name in HEADLINES}, as_json)
    for note in summary.notes:
        say(f"note: {note}")


def _headlines(audience: Audience) -> dict[str, Any]:
    values = audience.model_dump(mode="json", exclude={"format", "sessions", "policies"})
    for name, means in audience.policies.items():
        values[f"policy {readable(name)}"] = (
            f"{means.viewers} of {audience.viewers}: {_quality(means.ws_psnr_db)}, "
            f"{means.rate_bps / 1e6:.2f} Mb/s, stalled {means.stall_s:.2f} s"
        )
    return values


def _quality(ws_psnr_db: float | None) -> str:
    return "unscored" if ws_psnr_db is None else f"{ws_psnr_db:5.2f} dB"


def _log(row: SegmentResult) -> None:
    quality = _quality(row.ws_psnr_db)
    stall = f"  stalled {row.stall_s:.2f} s" if row.stall_s else ""
    say(
        f"segment {row.segment:3}  {quality}  {row.bytes / 1e3:6.0f} kB  "
        f"link {row.throughput_bps / 1e6:6.2f} Mb/s  buffer {row.buffer_s:.1f} s{stall}"
        + ("  (oracle)" if row.reads_future else "")
    )
