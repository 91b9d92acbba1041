from contextlib import ExitStack
from pathlib import Path

from tilecast.cli.output import progress_bar, say
from tilecast.cli.parser import Parser
from tilecast.cli.stream import BANDWIDTH_HELP, HEAD_HELP
from tilecast.client.metrics.results import Summary
from tilecast.client.parts import UNSHAPED
from tilecast.encoding.prepare import prepare
from tilecast.experiments.demo import (
    CONTENDERS,
    compare,
    link_within_ladder,
    manifest_at,
    unused_folder,
)
from tilecast.experiments.report.report import report
from tilecast.server.run import serving
from tilecast.traces.read import read_bandwidth, read_head
from tilecast.traces.synthetic import SYNTHETIC


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default="tilecast-demo",
        metavar="FOLDER",
        help="where the package and runs are kept (default: %(default)s)",
    )
    parser.add_argument("--url", help="play this package, in place of the synthetic scene")
    parser.add_argument("--head", default=SYNTHETIC, metavar="FILE", help=HEAD_HELP)
    parser.add_argument(
        "--bandwidth",
        default="auto",
        metavar="LINK",
        help=f"{BANDWIDTH_HELP} (default: auto, fluctuating within the package's ladder)",
    )


def run(out: Path, url: str | None, head: str, bandwidth: str) -> None:
    # A mistyped name should not wait for the encoding.
    read_head(head)
    if bandwidth not in ("auto", UNSHAPED):
        read_bandwidth(bandwidth)
    folder = unused_folder(out)
    with ExitStack() as stack:
        if url is None:
            say("preparing a synthetic scene")
            with progress_bar("encoding") as progress:
                package = prepare(SYNTHETIC, folder / "package", maps=True, progress=progress)
            url = stack.enter_context(serving(package))
        manifest = manifest_at(url)
        if bandwidth == "auto":
            bandwidth = link_within_ladder(manifest)
        say(f"streaming {len(CONTENDERS)} sessions over HTTP, in real time")
        summaries = {}
        for name, result in compare(url, manifest, head, bandwidth, folder):
            summaries[name] = result.summary
            say(f"{name}: done")
    print(f"\nViewer: {head}. Link: {bandwidth}.\n")
    _print_table(summaries)
    print(f"\nThe runs are in {folder}. To see them, open {report(folder)}")
    for note in dict.fromkeys(note for each in summaries.values() for note in each.notes):
        say(f"note: {note}")


def _print_table(summaries: dict[str, Summary]) -> None:
    print(f"{'policy':<12}{'WS-PSNR':>11}{'worst 5%':>11}{'rate':>13}{'start-up':>10}{'stalls':>9}")
    for name, each in summaries.items():
        print(
            f"{name:<12}{each.ws_psnr_db:8.2f} dB{each.ws_psnr_p5_db:8.2f} dB"
            f"{each.bytes * 8 / each.played_s / 1e6:8.2f} Mb/s"
            f"{each.startup_s:8.2f} s{each.stall_s:7.2f} s"
        )
