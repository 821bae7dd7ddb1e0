"""Crawl a tree under seeded faults, and compare what is stored with an undisturbed run.

python -m benchmarks.faults [--back-end NAME] [--seed N] [--pages N] [--kills N]
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from tests.support.faults import Plan, crawl_under_faults

BACK_ENDS = {
    "sqlite": {},
    "redis": {"server_kills": 3, "has_replica": True},
    "valkey": {"server_kills": 3, "has_replica": True},
    "kvrocks": {"server_kills": 10},
}
# With a kill every half second, these let workers commit pages between their start and their end.
PACE = {"latency": 0.15, "flush_seconds": 0.5, "lease_seconds": 5, "outage_seconds": 5}


def run(plan, folder, reference=None):
    result = crawl_under_faults(plan, folder)
    problems = result.problems()
    if reference and (result.index, result.archive) != (reference.index, reference.archive):
        problems.append("the index or the archive differs from the undisturbed run's")
    faults = ", ".join(f"{count} {kind}" for kind, count in result.struck.items()) or "no faults"
    print(
        f"{plan.back_end}, seed {plan.seed}, {faults}: {len(result.index):,} indexed, "
        f"{len(result.archive):,} archived, {result.repeats:,} fetched again, "
        f"{result.taken_for_dead} workers taken for dead, "
        f"{result.lost_writes} found writes lost, {result.seconds:.0f} s",
        flush=True,
    )
    if problems:
        sys.exit("\n".join(problems))
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--back-end", choices=BACK_ENDS, action="append")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pages", type=int, default=5000)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep logs and data here")
    arguments = parser.parse_args()
    plan = Plan("sqlite", arguments.seed, arguments.pages, workers=3, kills=arguments.kills)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).absolute()
        reference = run(replace(plan, workers=1, kills=0), folder / "undisturbed")
        for name in arguments.back_end or BACK_ENDS:
            disturbed = replace(plan, back_end=name, is_forked=True, **PACE, **BACK_ENDS[name])
            run(disturbed, folder / name, reference)


if __name__ == "__main__":
    main()
