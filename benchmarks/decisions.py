"""The fast solver beside Pyomo and HiGHS, and `expected`'s time to decide, on real sessions."""

import argparse
import time

import numpy as np

import tilecast
from common import imt_traces, print_header, print_row
from tilecast.client.abr.expected import Expected
from tilecast.client.abr.ilp import Ilp
from tilecast.solvers import fast, ilp

LINKS = ["0.8M", "1.1M", "1.5M", "2M", "2.6M", "3.2M", "3.8M"]
EVERY = 3  # of the problems, since HiGHS takes long
PROOF = ilp.Limits(gap=1e-4, nodes=20_000)


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def problems(package, heads, nu):
    """Those in which there is a choice to make."""
    found = []
    policy = Ilp(nu, lambda problem: found.append(problem) or fast.solve(problem))
    for head, link in zip(heads, LINKS, strict=False):
        tilecast.stream(package, head=head, bandwidth=link, policy=policy, predictor="hsmf")
    return [
        p for p in found if p.size_bytes[:, -1].sum() < p.budget_bytes < p.size_bytes[:, 0].sum()
    ]


def solvers(package, heads):
    print_header("ν", "Problems", "HiGHS, ms", "Fast, ms", "Ratio", "Mean gap, %", "Worst gap, %")
    for nu in (0, 0.4, 1):
        chosen = problems(package, heads, nu)[::EVERY]
        ours, ours_s = zip(*(timed(fast.solve, each) for each in chosen), strict=True)
        theirs, theirs_s = zip(*(timed(ilp.solve, each) for each in chosen), strict=True)
        gaps = [
            100 * max(0, p.cost(a) / min(p.cost(b), p.cost(ilp.solve(p, PROOF))) - 1)
            for p, a, b in zip(chosen, ours, theirs, strict=True)
        ]
        times_ms = 1e3 * np.mean(theirs_s), 1e3 * np.mean(ours_s)
        ratio = f"{times_ms[0] / times_ms[1]:.0f}×"
        cells = *(f"{each:.3g}" for each in times_ms), ratio, f"{np.mean(gaps):.3f}"
        print_row(nu, len(chosen), *cells, f"{max(gaps):.2f}")


def decisions(package, heads):
    class Timed(Expected):
        def plan(self, outlook):
            _ = outlook.shares  # the prediction is made on first use, and is not timed here
            plan, taken_s = timed(super().plan, outlook)
            times_s.append(taken_s)
            return plan

    times_s = []
    for head, link in zip(heads, ["0.3M", *LINKS], strict=False):
        tilecast.stream(package, head=head, bandwidth=link, policy=Timed)
    median_ms, tail_ms = 1e3 * np.percentile(times_s, [50, 99])
    print(f"\nexpected, {len(times_s)} decisions: median {median_ms:.3f} ms, 99% {tail_ms:.3f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", help="Rhino")
    parser.add_argument("imt", help="the unpacked IMT traces")
    arguments = parser.parse_args()
    heads = imt_traces(arguments.imt, "test", "Rhino")
    decisions(arguments.package, heads)
    solvers(arguments.package, heads)


if __name__ == "__main__":
    main()
