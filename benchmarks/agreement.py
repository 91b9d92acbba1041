"""How far the table is from the pixels, and HTTP from virtual time, on a package of your own."""

import argparse
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import tilecast
from common import print_header, print_row
from nginx_peer import nginx


def against_pixels(arguments, **session):
    with TemporaryDirectory() as out:
        run = tilecast.stream(arguments.package, out=out, **session)
        exact = tilecast.score(out, arguments.source)
    gaps = np.abs(np.subtract(exact.segments, [row.ws_psnr_db for row in run.segments]))
    share = f"{100 * run.summary.fallback_share:.1f}"
    return f"{exact.ws_psnr_db:.2f}", f"{gaps.mean():.3f}", f"{gaps.max():.3f}", share


def server(arguments, scratch):
    if arguments.protocol == "h2":
        return nginx("nginx", Path(arguments.package).resolve(), scratch, "h2")
    return tilecast.serving(arguments.package)


def against_http(arguments, **session):
    virtual = tilecast.stream(arguments.package, **session).summary
    with TemporaryDirectory() as scratch, server(arguments, Path(scratch)) as url:
        real = tilecast.stream(url, **session).summary
    return (
        f"{real.ws_psnr_db - virtual.ws_psnr_db:+.3f}",
        f"{100 * (real.bytes / virtual.bytes - 1):+.2f}",
        f"{real.stall_s:.2f}, {virtual.stall_s:.2f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package")
    parser.add_argument("head")
    parser.add_argument("links", nargs="+")
    parser.add_argument("--source", help="compare with the pixels of this video, and not with HTTP")
    parser.add_argument("--policies", nargs="+", default=["expected", "ilp", "monolithic"])
    parser.add_argument(
        "--protocol", choices=["http1", "h2"], default="http1", help="h2 is served by nginx"
    )
    arguments = parser.parse_args()
    if arguments.source:
        print_header(
            "Policy", "Link", "Pixel-exact, dB", "Mean gap, dB", "Worst, dB", "Fallback, %"
        )
    else:
        print_header("Policy", "Link", "Gap, dB", "Gap in bytes, %", "Stall, s: HTTP, virtual")
    compare = against_pixels if arguments.source else against_http
    for policy, link in product(arguments.policies, arguments.links):
        session = {"head": arguments.head, "bandwidth": link, "protocol": arguments.protocol}
        figures = compare(arguments, policy=policy, **session)
        print_row(policy, Path(link).name, *figures)


if __name__ == "__main__":
    main()
