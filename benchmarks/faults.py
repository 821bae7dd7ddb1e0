"""Crawl a tree under seeded faults, and compare what is stored with an undisturbed run.

python -m benchmarks.faults [--back-end sqlite|redis] [--seed N] [--pages N] [--kills N]
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from tests.support.faults import Plan, crawl_under_faults


def run(plan, folder, reference=None):
    result = crawl_under_faults(plan, folder)
    problems = result.problems()
    if reference and (result.index, result.archive) != (reference.index, reference.archive):
        problems.append("the index or the archive differs from the undisturbed run's")
    faults = ", ".join(f"{count} {kind}" for kind, count in result.struck.items()) or "no faults"
    print(
        f"{plan.back_end}, seed {plan.seed}, {faults}: {len(result.index):,} indexed, "
        f"{len(result.archive):,} archived, {result.repeats:,} fetched again, "
        f"{result.taken_for_dead} workers taken for dead, {result.seconds:.0f} s",
        flush=True,
    )
    if problems:
        sys.exit("\n".join(problems))
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--back-end", choices=["sqlite", "redis"], action="append")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pages", type=int, default=5000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep logs and data here")
    arguments = parser.parse_args()
    plan = Plan("sqlite", arguments.seed, arguments.pages, workers=3, kills=arguments.kills)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).absolute()
        reference = run(replace(plan, workers=1, kills=0), folder / "undisturbed")
        for back_end in arguments.back_end or ["sqlite", "redis"]:
            run(replace(plan, back_end=back_end), folder / back_end, reference)


if __name__ == "__main__":
    main()
